"""A fitted switching model, which gives any rows their densities in each state."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.design import Design
from tvnets.data.panel import Block, Panel
from tvnets.fitting.gains import Gains
from tvnets.fitting.passes import design
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.noise.garch import Garch, fit_garch
from tvnets.noise.shocks import Residuals
from tvnets.noise.volatility import filtered_variances, two_sided_variances
from tvnets.switching.chain import Chain
from tvnets.switching.densities import Equations, Observations

MOST_DOUBT = 1e6  # keeps the variance of a long gap finite


@dataclass(frozen=True)
class Pooled:
    """One fit of all the states together. It fills the gaps and gives the volatility, so no state can move either."""

    equations: Equations
    mean: Floats
    held: Ints
    """These series do not count, or a state could be the rows in which they stand still."""
    prewhitening: Prewhitening | None
    """The models are of the series after it. It is applied as to a stream, which leaves the rows themselves white."""
    garch: Garch | None = None

    @property
    def reach(self) -> int:
        """How many earlier rows an observation needs."""
        return self.equations.model.lags + (self.prewhitening.order if self.prewhitening else 0)

    def with_volatility(self, block: Block) -> Self:
        return replace(self, garch=fit_garch(self._informative(self._lagged(block)[0])))

    def observations(self, block: Block, causal: bool = False) -> Observations:
        """With `causal`, a row's volatility comes from earlier rows alone."""
        lagged, variances = self._lagged(block)
        if garch := self.garch:
            errors = self._informative(lagged)
            if causal:
                moving = filtered_variances(errors, garch.rate, garch.df, 1 - 2 / garch.df)
            else:
                moving = np.add(*two_sided_variances(errors, garch.rate, garch.df)) / 2
            variances = moving if variances is None else variances * moving
        (rows, n), hidden = (len(lagged.rows), lagged.n_series), lagged.filled
        if 0 < len(self.held) < n:
            hidden = np.isin(range(n), self.held) | (np.zeros((rows, n), bool) if hidden is None else hidden)
        observed = np.full(rows, float(n)) if hidden is None else n - hidden.sum(axis=1, dtype=float)
        deviations = None if variances is None else np.sqrt(variances)
        return Observations(replace(lagged, filled=None), deviations, hidden, observed)

    def _lagged(self, block: Block) -> tuple[Design, Floats | None]:
        """The lagged rows and, with gaps, the factor by which a filled past raises each error's variance."""
        model, values = self.equations.model, block.values
        if self.prewhitening:
            values = self.prewhitening.live_errors(values[0], block.valid_lags[0], block.first)[None]
        gaps = np.isnan(values)
        lagged = design(replace(block, values=np.where(gaps, self.mean, values)), model.lags)
        if not gaps[block.valid_lags >= 0].any():
            return lagged, None
        filled, noise = gaps[0, lagged.rows - block.first], model.covariance.diagonal().copy()
        errors, factors = self.equations.errors(lagged), np.ones(filled.shape)
        _predict_gaps(lagged.values, lagged.rows, filled, errors, np.ascontiguousarray(model.stacked), noise, factors)
        return replace(lagged, filled=filled), factors

    def _informative(self, lagged: Design) -> Floats:
        return Residuals.of(
            self.equations.errors(lagged), lagged.values, lagged.filled, self.equations.model
        ).informative


@dataclass(frozen=True)
class SwitchingModel:
    """The precision of each model is the inverse scale of a t with `df` degrees of freedom."""

    pooled: Pooled
    autoregressions: tuple[Equations, ...]
    marginals: tuple[Equations, ...]
    """Where faster phases run within the states, the distribution of each state's values. Otherwise empty."""
    df: float
    chain: Chain
    gains: Gains | None = None
    """Those of the recordings that the models were fitted to, if they had unlike units."""

    def densities(self, panel: Panel) -> Floats:
        """One pass. Log densities as (rows, states), which are 0 in the rows that lack a past."""
        return np.concatenate(list(panel.map(partial(self._densities, False), self.pooled.reach)))

    def filtered(self, recording: Block) -> Floats:
        """Each row's probabilities, given itself and those before it."""
        if self.gains:
            recording = replace(recording, values=self.gains.equalised_so_far(recording.values[0])[None])
        return self.chain.filtered(self._densities(True, recording))

    def of_states(self, states: Ints) -> Self:
        """Some of the states, in that order."""
        parts = [
            tuple(models[k] for k in states) if models else () for models in (self.autoregressions, self.marginals)
        ]
        return replace(self, autoregressions=parts[0], marginals=parts[1], chain=self.chain.of_states(states))

    def _densities(self, causal: bool, block: Block) -> Floats:
        seen = self.pooled.observations(block, causal)
        densities = np.zeros((block.stop - block.start, len(self.autoregressions)))
        for term, models in ((seen, self.autoregressions), (replace(seen, deviations=None), self.marginals)):
            for k, equations in enumerate(models):
                densities[seen.lagged.rows - block.start, k] += term.under(equations, self.df).densities
        return densities


@compiled
def _predict_gaps(
    lagged: Floats, rows: Ints, filled: Bools, errors: Floats, stacked: Floats, noise: Floats, factors: Floats
) -> None:
    """Put the missing targets at their predictions, in place. `errors` are those of the rows as they come.

    A value filled in from both sides would tell the next row about itself, and a state could be the rows after gaps.
    The errors of different predictions are taken as independent.
    """
    n, width = stacked.shape
    moved, doubts = np.empty(width), np.zeros(width + n)  # the variance of each cell of the last lagged row
    for t in range(len(rows)):
        follows = t > 0 and rows[t] == rows[t - 1] + 1
        for c in range(width - 1, -1, -1):
            moved[c] = lagged[t - 1, c] - lagged[t, n + c] if follows else 0.0
            lagged[t, n + c] += moved[c]
            doubts[n + c] = doubts[c] if follows else 0.0
        for j in range(n):
            shift = doubt = 0.0
            for c in range(width):
                shift, doubt = shift + stacked[j, c] * moved[c], doubt + stacked[j, c] ** 2 * doubts[n + c]
            factors[t, j] = min(1 + doubt / noise[j], MOST_DOUBT)
            doubts[j] = noise[j] * factors[t, j] if filled[t, j] else 0.0
            lagged[t, j] += shift - errors[t, j] if filled[t, j] else 0.0
