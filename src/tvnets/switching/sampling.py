"""The switching model of a panel, from a sample of its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tvnets.changepoint.scan import scanned_lags
from tvnets.core.arrays import Ints
from tvnets.data.panel import Panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import Solver
from tvnets.fitting.passes import accumulate
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.solvers.lag_order import choose_lags
from tvnets.switching.densities import Equations
from tvnets.switching.em import Mixture, SwitchingEM
from tvnets.switching.labelling import rows_of_states
from tvnets.switching.model import Pooled, SwitchingModel
from tvnets.switching.search import find_states

STRETCH_ROWS = 512  # of a sample: many times the memory of the volatility filter and of prewhitening
STRETCH_VISITS = 4


def finely_sampled(panel: Panel, min_length: int) -> Panel:
    """The panel with samples of many short stretches, between which no long visit can hide."""
    length = max(STRETCH_ROWS, STRETCH_VISITS * min_length)
    return replace(panel, n_stretches=max(panel.sample_rows // length, 1))


@dataclass(frozen=True)
class StateSample:
    """Rows in memory, before any `prewhitening`, and the EM that runs on them."""

    rows: Panel
    prewhitening: Prewhitening | None
    em: SwitchingEM

    @classmethod
    def of(
        cls, panel: Panel, starts: Ints, prewhitening: Prewhitening | None, lags: int, min_length: int, solver: Solver
    ) -> StateSample:
        """The chain starts anew with each recording, and with each stretch."""
        panel = finely_sampled(replace(panel, lags_given=False), min_length)
        sample = panel.sample(lags)
        if panel.n_rows > panel.sample_rows:
            rows = np.concatenate(panel.stretches(panel.sample_rows, lags))
            starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | np.isin(rows, starts))
        return cls(sample, prewhitening, SwitchingEM(sample.stop, starts, min_length, solver))

    def model(self, n_states: int | None, lags: int, least_lags: int) -> tuple[SwitchingModel, int]:
        """Also the states' own lag order. Switches mimic deep lags, so it may be less than the `lags` of all rows."""
        searched = scanned_lags(lags, self.rows.n_series)
        pooled, found = self._search(n_states, searched, None)
        if len(found.states) > 1 and lags > max(least_lags, 1):
            panels = rows_of_states(self._filtered, found.posterior.probabilities, lags)
            lags = max(least_lags, *(choose_lags(accumulate(rows, lags)) for rows in panels if rows.usable(lags) > 1))
        if lags < searched:
            pooled, found = self._search(n_states, lags, found)
        autoregressions, *marginals = (tuple(fit.equations for fit in term) for term in zip(*found.states, strict=True))
        return SwitchingModel(pooled, autoregressions, marginals[0] if marginals else (), found.df, found.chain), lags

    @cached_property
    def _filtered(self) -> Panel:
        return self.prewhitening.applied(self.rows) if self.prewhitening else self.rows

    def _search(self, n_states: int | None, lags: int, known: Mixture | None) -> tuple[Pooled, Mixture]:
        rows, working = self.rows, fit_em(self._filtered, lags, self.em.solver, volatility=False).working
        equations = Equations.of(working.model, working.inputs)
        pooled = Pooled(equations, working.mean, np.array(rows.held, np.int64), self.prewhitening)
        (pooled,) = rows.map_ranges([(0, rows.stop, pooled.with_volatility)], lags)
        (observations,) = rows.map_ranges([(0, rows.stop, pooled.observations)], lags)
        return pooled, find_states(self.em, observations, n_states, known)
