"""Brings a long memory's weights up to date, for those edges that are seen to drift."""

from dataclasses import replace

import numpy as np

from tvnets.arrays import Floats
from tvnets.compiled import kernel
from tvnets.model import Model
from tvnets.moments import Moments
from tvnets.solvers.restricted import sparse_product

DRIFTS = np.array([0.0, 1.0, 4.0, 16.0, 64.0])  # variances of an edge's drift, in those of its estimate
PRIOR_COUNTS = np.array([6.0, 0.1, 0.1, 0.1, 0.1])  # imagined edges of each size: no drift, until the data show some


def brought_forward(model: Model, moments: Moments, recent: Moments, overlap: float, reach: float) -> Model:
    """Move each edge along the line from its weight on `moments` to its weight on the more `recent` ones.

    The difference d between the two is shrunk by empirical Bayes, so that steady edges keep the long memory's
    precision. `overlap` is the share of the recent weights' variance that is not in d, and `reach` is how many
    times d it takes to get from the long memory's mean row to the present.
    """
    n, lags, stacked = model.n_series, model.lags, np.ascontiguousarray(model.stacked)
    gram = np.ascontiguousarray(recent.scatter[n:, n:])
    diagonal = model.precision.diagonal()
    # Holding the neighbours' residuals fixed removes the noise that they share.
    scores = sparse_product(model.precision / diagonal[:, None], recent.scatter[:n, n:] - sparse_product(stacked, gram))
    noise = (1 - overlap) * recent.count / recent.rows / diagonal
    stacked = stacked + reach * _shrunk_moves(stacked, gram, scores, noise, lags, DRIFTS, PRIOR_COUNTS)
    coef = np.ascontiguousarray(stacked.reshape(n, lags, n).transpose(1, 0, 2))
    return replace(model, coef=coef, intercept=moments.intercept(coef))


@kernel
def _shrunk_moves(
    stacked: Floats, gram: Floats, scores: Floats, noise: Floats, lags: int, drifts: Floats, prior: Floats
) -> Floats:
    n = len(stacked)
    columns, sizes = np.empty(stacked.shape, np.int64), np.zeros(n, np.int64)
    for i in range(n):
        for c in range(n * lags):
            if stacked[i, c] != 0 and gram[c, c] > 0:
                columns[i, sizes[i]] = c
                sizes[i] += 1
    most = sizes.max()
    work, variance = np.empty((most + 1, most + 1)), np.zeros((n, most))
    statistic, freedom = np.zeros((n, n)), np.zeros((n, n))
    for i in range(n):
        k = sizes[i]
        _invert(gram, scores[i], columns[i], k, np.zeros(k), work)
        for a in range(k):
            variance[i, a] = -work[a, a]
            statistic[i, columns[i, a] % n] += work[k, a] ** 2 / (variance[i, a] * noise[i])
            freedom[i, columns[i, a] % n] += 1
    share = _shares(statistic, freedom, drifts, prior)
    moves = np.zeros(stacked.shape)
    for i in range(n):
        k = sizes[i]
        ridge = np.empty(k)
        for a in range(k):
            ridge[a] = (1 / max(share[i, columns[i, a] % n], 1e-9) - 1) / variance[i, a]
        _invert(gram, scores[i], columns[i], k, ridge, work)
        for a in range(k):
            moves[i, columns[i, a]] = work[k, a]
    return moves


@kernel
def _invert(gram: Floats, score: Floats, columns: Floats, k: int, ridge: Floats, work: Floats) -> None:
    """Sweep: leaves minus the inverse in the first k rows of `work`, and the ridge solution in row k."""
    for a in range(k):
        for b in range(k):
            work[a, b] = gram[columns[a], columns[b]]
        work[a, a] = work[a, a] * (1 + 1e-9) + ridge[a]
        work[k, a] = score[columns[a]]
    for p in range(k):
        pivot = 1 / work[p, p]
        for a in range(k + 1):
            if a != p:
                factor = work[a, p] * pivot
                for b in range(k):
                    work[a, b] -= factor * work[p, b]
                work[a, p] = factor
        for b in range(k):
            work[p, b] *= pivot
        work[p, p] = -pivot


@kernel
def _shares(statistic: Floats, freedom: Floats, drifts: Floats, prior: Floats) -> Floats:
    """The posterior mean share of each edge's difference that is drift, under a mixture fitted to all edges."""
    n, parts = len(statistic), len(drifts)
    likelihood, places, count = np.empty((np.count_nonzero(freedom), parts)), np.empty(n * n, np.int64), 0
    for place in range(n * n):
        i, j = place // n, place % n
        if freedom[i, j]:
            for m in range(parts):
                fit = min(statistic[i, j], 1000.0) * (1 / (1 + drifts[m]) - 1 / (1 + drifts[-1]))
                likelihood[count, m] = np.exp(-(fit + freedom[i, j] * np.log1p(drifts[m])) / 2)
            places[count] = place
            count += 1
    mixture, share = np.ones(parts), np.zeros((n, n))
    for _ in range(12):
        counts = prior.copy()
        for e in range(count):
            total = drifting = 0.0
            for m in range(parts):
                total += mixture[m] * likelihood[e, m]
            for m in range(parts):
                chance = mixture[m] * likelihood[e, m] / total
                counts[m] += chance
                drifting += chance * drifts[m] / (1 + drifts[m])
            share[places[e] // n, places[e] % n] = drifting
        mixture = counts
    return share
