"""The kept coefficients again, with each target's rows weighted by that target's own volatility.

The search needs one weight for each row. With the edges known, a target has few enough columns for weights of its own.
Each target takes one least-squares step under either weighting, on the cells of the sample that no gap touches, and its
coefficients move by the difference of the two steps, times those cells' share of all. So other cells keep their say.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, by_lag
from tvnets.core.moments import Moments
from tvnets.data.panel import Block, Panel
from tvnets.fitting.passes import WorkingModel, design, missing_cells, trial_order
from tvnets.noise.shocks import Residuals, unit_precision

ROWS_PER_COLUMN = 10  # with fewer, a regression's residuals understate its variance by more than a tenth
PART_CELLS = 2**17  # worked on at a time, so that they stay in cache


class _Rows(NamedTuple):
    """Everything has rows on its last axis. A first axis of two is for weights by row, then by cell."""

    past: Floats
    complete: Bools
    """For each target, whether its equation has no filled cell."""
    roots: Floats
    """Of the weights."""
    responses: Floats
    """Each target's residual given the others', times `roots`."""


def reweighted(sample: Panel, estimate: Estimate, moments: Moments, working: WorkingModel) -> Estimate:
    """`estimate` is that of `moments`, whose rows include the sample's. Its edges and tests stay as they are."""
    model = estimate.model
    if working.standardiser is None or model.with_factors or not model.lags:
        return estimate
    parts = sample.map(partial(_rows, replace(working, model=model)), model.lags)
    rows = _Rows(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
    stacked, errors = model.stacked.copy(), estimate.evidence.weight_error.copy()
    for target, coef in enumerate(stacked):
        columns, count = np.flatnonzero(coef), np.count_nonzero(rows.complete[target])
        if not len(columns) or count < ROWS_PER_COLUMN * (len(columns) + 1):
            continue
        sources, source_of = np.unique(columns % model.n_series, return_inverse=True)
        steps, variances = _steps(
            rows.past[columns],
            rows.roots[:, target] * rows.complete[target],
            rows.responses[:, target],
            np.equal.outer(np.arange(len(sources)), source_of),
        )
        if not np.all(variances > 0) or np.log(variances[1] / variances[0]).mean() >= 0:
            continue
        share = count / moments.count
        coef[columns] += share * (steps[1] - steps[0])
        errors[target, sources] *= np.sqrt(1 - share + share * variances[1] / variances[0])
    coef = by_lag(stacked)
    model = replace(model, coef=coef, intercept=moments.intercept(coef))
    return replace(estimate, model=model, evidence=replace(estimate.evidence, weight_error=errors))


def _steps(past: Floats, roots: Floats, responses: Floats, sums: Bools) -> tuple[Floats, Floats]:
    """For both weightings, the least-squares slopes, and the sandwich variances of those `sums` of them."""
    weights, grams = roots**2, np.zeros((2, len(past), len(past)))
    means = weights @ past.T / weights.sum(axis=1, keepdims=True)
    slopes, step = np.zeros((2, len(past))), max(PART_CELLS // len(past), 1)
    for part in (slice(row, row + step) for row in range(0, past.shape[1], step)):
        columns = past[:, part] - means[:, :, None]
        columns *= roots[:, None, part]
        grams += columns @ columns.mT
        slopes += (columns @ responses[:, part, None])[..., 0]
    diagonal = np.einsum("kii->ki", grams)
    diagonal += np.where(diagonal > 0, JITTER * diagonal, 1.0)
    inverses = np.linalg.inv(grams)
    contrasts = (sums @ inverses).reshape(-1, len(past))
    influence = (contrasts @ past).reshape(2, len(sums), -1) - contrasts.reshape(2, len(sums), -1) @ means[:, :, None]
    influence *= (roots * responses)[:, None]
    return np.einsum("kij,kj->ki", inverses, slopes), np.einsum("kit,kit->ki", influence, influence)


def _rows(working: WorkingModel, block: Block) -> _Rows:
    model, standardiser = working.model, working.standardiser
    assert standardiser is not None
    lagged, order = design(block, model.lags, working), trial_order(block, model.lags)
    values, filled = lagged.values[order], None if lagged.filled is None else lagged.filled[order]
    residuals = Residuals.of(model.residuals(values), values, filled, model)
    complete = np.ones(residuals.values.shape, bool)
    if filled is not None:
        complete = ~filled & (missing_cells(block, model.lags)[order, model.layout.past] @ (model.stacked != 0).T == 0)
    deviations, precision = standardiser.deviations(residuals), unit_precision(model)
    by_row = np.ones(len(values)) if lagged.weights is None else np.sqrt(lagged.weights[order])
    by_cell = standardiser.root_weights(residuals.values / deviations, filled, precision)[:, None] / deviations
    roots = np.array([np.broadcast_to(by_row[:, None], by_cell.shape), by_cell])
    given_others = precision * (np.sqrt(model.covariance.diagonal()) / precision.diagonal())
    responses = (roots * residuals.values * complete) @ given_others
    return _Rows(values[:, model.layout.past].T.copy(), complete.T, roots.mT.copy(), responses.mT.copy())
