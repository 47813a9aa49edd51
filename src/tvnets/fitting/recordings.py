"""Tests of one network for several recordings, allowing for the differences between them.

A test takes the sum of a score over all rows. Where recordings differ, the scores of one recording share a part, and
their sum varies more than independent rows would make it. The recordings' own sums show by how much.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.data.panel import Block, Panel
from tvnets.fitting.em import RobustFit, solved_again
from tvnets.fitting.factors import Solver
from tvnets.fitting.passes import WorkingModel, design, lagged_places
from tvnets.solvers.random_effects import variance_prior

MOST_CLUSTERS = 32  # more recordings are taken several at a time, which leaves the variance of the sum as it is
MOST_CELLS = 2**24
FALSE_ALARM = 0.01  # the chance of widening the tests of like recordings


def allowing_for_recordings(panel: Panel, starts: Ints, fit: RobustFit, solver: Solver) -> RobustFit:
    """`fit`, or where the recordings that begin at `starts` differ, the solver's fit under wider tests."""
    lags, n, recordings = fit.moments.lags, panel.n_series, max(len(starts), panel.n_trials)
    if recordings < 2 or n < 2:
        return fit
    count = min(recordings, MOST_CLUSTERS, max(MOST_CELLS // (n * n * (lags + 1)), 2))
    numbers = np.arange(recordings) % count
    clusters = numbers[:, None] if panel.n_trials > 1 else numbers.repeat(np.diff(starts, append=panel.stop))[None]
    clusters = np.broadcast_to(clusters.astype(np.int8), panel.valid_lags.shape)
    usual = np.ones((2, n, n)) if fit.moments.sandwich is None else fit.moments.sandwich
    is_long = panel.n_rows > panel.sample_rows
    sampled = clusters[:, np.concatenate(panel.stretches(panel.sample_rows, lags))] if is_long else clusters
    ratios, df = _variance_ratios(panel.sample(lags), sampled, count, fit)
    differ = [_exceed(ratios[k] / usual[k], df[k], _pairs(n, k)) for k in range(2)]
    if not any(differ):
        return fit
    if is_long:
        ratios, df = _variance_ratios(panel, clusters, count, fit)
    sandwich = usual.copy()
    for k in np.flatnonzero(differ).tolist():
        sandwich[k:][: 1 + k] = np.maximum(usual[k:][: 1 + k], _moderated(ratios[k], df[k], _pairs(n, k)))
    return solved_again(panel, solver, replace(fit, working=replace(fit.working, sandwich=sandwich)))


def _pairs(n: int, symmetric: int) -> Bools:
    return np.tri(n, k=-1, dtype=bool) if symmetric else ~np.eye(n, dtype=bool)


def _variance_ratios(panel: Panel, clusters: Ints, count: int, fit: RobustFit) -> tuple[Floats, Floats]:
    """For Granger and then contemporaneous pairs: the variance of the clusters' sums over that of independent rows.

    Also the degrees of freedom of each kind.
    """
    lags, n = fit.moments.lags, panel.n_series
    sums = panel.total(partial(_sums, fit.working, fit.moments.mean, clusters, count), lags)
    sums = sums[sums[:, -1, -1] > 0]
    products, errors, columns, rows = sums[:, :-1, :-1], sums[:, :-1, -1], sums[:, -1, :-1], sums[:, -1, -1]
    shares = rows / rows.sum()
    if len(rows) < 2:
        return np.ones((2, n, n)), np.zeros(2)
    # Each cluster's sum is expected to be its share of the whole, which grows with its own variances.
    expected = errors[:, :, None] * (columns / rows[:, None])[:, None]
    parts = np.sqrt(expected * rows[:, None, None]) + JITTER
    parts /= parts.sum(axis=0)
    squares = ((products - parts * products.sum(axis=0)) ** 2 / (1 - parts).clip(min=JITTER)).sum(axis=0)
    seen, due = (part.reshape(n, lags + 1, n) for part in (squares, expected.sum(axis=0) + JITTER))
    granger = (seen[:, 1:] / due[:, 1:]).mean(axis=1) if lags else np.ones((n, n))
    df = max(1 / (shares @ shares) - 1, 1.0)
    return np.array([granger, seen[:, 0] / due[:, 0]]), np.array([df * lags, df])


def _sums(working: WorkingModel, mean: Floats, clusters: Ints, count: int, block: Block) -> Floats:
    """For each cluster, the errors' products with each other and with the past. The borders have their squares."""
    model = working.model
    lagged, (_, trials) = design(block, model.lags, working), lagged_places(block, model.lags)
    errors = model.residuals(lagged.values) @ (model.precision / np.sqrt(model.precision.diagonal()))
    past = (lagged.values - mean)[:, lagged.layout.past] / np.tile(working.scales, model.lags)
    columns = np.hstack([errors, past])
    if lagged.weights is not None:
        columns *= np.sqrt(lagged.weights)[:, None]
    n, owners = model.n_series, clusters[trials, lagged.rows]
    sums = np.zeros((count, n + 1, columns.shape[1] + 1))
    for cluster in np.unique(owners):
        own = columns[owners == cluster]
        squares = np.einsum("tj,tj->j", own, own)
        sums[cluster, :n] = np.column_stack([own[:, :n].T @ own, squares[:n]])
        sums[cluster, n] = np.append(squares, len(own))
    return sums


def _exceed(ratios: Floats, df: float, pairs: Bools) -> bool:
    """Whether the ratios are over 1 on average, or any is by itself."""
    if not df:
        return False
    alone, level = ratios[pairs], FALSE_ALARM / 4
    together = df * len(alone)
    return bool(alone.mean() * together > chdtri(together, level) or alone.max() * df > chdtri(df, level / len(alone)))


def _moderated(ratios: Floats, df: float, pairs: Bools) -> Floats:
    """Each ratio, drawn towards those of all the pairs."""
    dfs = np.full(pairs.sum(), df)
    scale, prior_df = (part[0] for part in variance_prior(ratios[pairs], dfs, np.zeros(len(dfs), int)))
    return np.asarray((df * ratios + prior_df * scale) / (df + prior_df))
