"""Give every row its state, and every state its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import Panel
from tvnets.switching.chain import Chain
from tvnets.switching.model import SwitchingModel
from tvnets.switching.state import least_rows

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread over (0, 1) most evenly


@dataclass(frozen=True)
class Labelling:
    """The states, most visited first, and where they hold."""

    model: SwitchingModel
    probabilities: Floats
    labels: Ints
    distances: Floats
    """Between each two states, the root of Jeffreys' divergence in one row: to first order, the Fisher distance."""


def label_rows(panel: Panel, starts: Ints, model: SwitchingModel, lags: int) -> Labelling:
    """One pass over a panel that is not prewhitened, and whose recordings begin at `starts`.

    A state with too few rows for a fit with `lags` is dropped.
    """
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
    model = replace(model, chain=Chain.fitted(posterior, model.chain.min_length)).of_states(order)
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
