"""Find the states on a sample of the rows, and then label all rows in one pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.changepoint.scan import scanned_lags
from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import Panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import Solver
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.switching.chain import Chain
from tvnets.switching.densities import Equations
from tvnets.switching.em import SwitchingEM
from tvnets.switching.model import Pooled, SwitchingModel
from tvnets.switching.search import find_states
from tvnets.switching.state import least_rows

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread over (0, 1) most evenly
STRETCH_ROWS = 512  # of a sample: many times the memory of the volatility filter and of prewhitening
STRETCH_VISITS = 4


@dataclass(frozen=True)
class Labelling:
    """The states, most visited first, and where they hold."""

    model: SwitchingModel
    probabilities: Floats
    labels: Ints
    distances: Floats
    """Between each two states, the root of Jeffreys' divergence in one row: to first order, the Fisher distance."""


def finely_sampled(panel: Panel, min_length: int) -> Panel:
    """The panel with samples of many short stretches, between which no long visit can hide."""
    length = max(STRETCH_ROWS, STRETCH_VISITS * min_length)
    return replace(panel, n_stretches=max(panel.sample_rows // length, 1))


def pooled_fit(filtered: Panel, prewhitening: Prewhitening | None, lags: int, solver: Solver) -> Pooled:
    """At the order at which states are sought, where `lags` suits all the rows."""
    lags = scanned_lags(lags, filtered.n_series)
    working = fit_em(replace(filtered.sample(lags), lags_given=False), lags, solver, volatility=False).working
    return Pooled(
        Equations.of(working.model, working.inputs), working.mean, np.array(filtered.held, np.int64), prewhitening
    )


def label_rows(
    panel: Panel, starts: Ints, pooled: Pooled, lags: int, solver: Solver, n_states: int | None, min_length: int
) -> Labelling:
    """`panel` is not prewhitened, and its recordings begin at `starts`.

    A state with too few rows for a fit with `lags` is dropped.
    """
    model = _search(panel, starts, pooled, solver, n_states, min_length)
    if len(model.autoregressions) == 1:
        return Labelling(model, np.ones((panel.n_rows, 1)), np.zeros(panel.n_rows, np.int64), np.zeros((1, 1)))
    densities, usable = model.densities(panel), panel.valid_lags[0] >= lags
    while True:
        posterior = model.chain.smoothed(densities, starts)
        labels, n = model.chain.labels(posterior.probabilities, starts), densities.shape[1]
        rows = np.minimum(
            *(np.bincount(each[usable], minlength=n) for each in (labels, drawn(posterior.probabilities)))
        )
        if n == 1 or rows.min() >= least_rows(lags):
            break
        kept = np.delete(np.arange(n), rows.argmin())
        model, densities = model.of_states(kept), densities[:, kept]
    order = np.argsort(-np.bincount(labels, minlength=n), kind="stable")
    model = replace(model, chain=Chain.fitted(posterior, min_length)).of_states(order)
    means = posterior.probabilities.T @ densities / (usable @ posterior.probabilities)[:, None]
    losses = (means.diagonal()[:, None] - means)[np.ix_(order, order)]
    distances = np.sqrt((losses + losses.T).clip(min=0))
    return Labelling(model, posterior.probabilities.take(order, axis=1), order.argsort()[labels], distances)


def rows_of_states(panel: Panel, probabilities: Floats, lags: int) -> list[Panel]:
    """For each state, the panel in which only its rows have an equation. Any row may be their past."""
    states, without = drawn(probabilities), np.minimum(panel.valid_lags, lags - 1)
    return [
        replace(panel, valid_lags=np.where(states == k, panel.valid_lags, without))
        for k in range(probabilities.shape[1])
    ]


def drawn(probabilities: Floats) -> Ints:
    """A state for each row, which is each state as often as its probability says, with no random numbers.

    Rows are then distributed within these states as within the true ones. The likeliest states would not do: a row is
    given to the state that it resembles, which exaggerates their differences.
    """
    cuts = np.arange(1, len(probabilities) + 1) * GOLDEN % 1
    return np.asarray((probabilities[:, :-1].cumsum(axis=1) < cuts[:, None]).sum(axis=1))


def _search(
    panel: Panel, starts: Ints, pooled: Pooled, solver: Solver, n_states: int | None, min_length: int
) -> SwitchingModel:
    sample = panel.sample(pooled.reach)
    if panel.n_rows > panel.sample_rows:
        rows = np.concatenate(panel.stretches(panel.sample_rows, pooled.reach))
        starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | np.isin(rows, starts))
    (pooled,) = sample.map_ranges([(0, sample.stop, pooled.with_volatility)], pooled.reach)
    (observations,) = sample.map_ranges([(0, sample.stop, pooled.observations)], pooled.reach)
    found = find_states(SwitchingEM(sample.stop, starts, min_length, solver), observations, n_states)
    autoregressions, *marginals = (tuple(fit.equations for fit in term) for term in zip(*found.states, strict=True))
    return SwitchingModel(pooled, autoregressions, marginals[0] if marginals else (), found.df, found.chain)
