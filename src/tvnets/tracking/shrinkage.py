"""Moves a network's weights towards what newer rows say, each edge by as much as the evidence for its change allows.

An edge with weights β has an estimated move d with variances V. Its true move is N(gain·β, ratio·V), from a mixture
over (gain, ratio) whose shares are fitted to all the edges, so steady edges keep their precise old weights.
"""

from dataclasses import dataclass

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.layout import Layout
from tvnets.core.linalg import gauss_jordan, sparse_product
from tvnets.solvers.mixture import fit_shares

STEPS = 12  # of EM, from the prior's shares
OWN, KNOWN, NEW = range(3)  # kinds of edge, each with its own shares


@dataclass(frozen=True)
class Mixture:
    gains: Floats
    variance_ratios: Floats
    prior: Floats
    """For each kind of edge, the prior's pseudo-counts for each part."""


def scores(stacked: Floats, precision: Floats, scatter: Floats, layout: Layout) -> Floats:
    """The errors times the past, with the neighbours' errors held fixed, which removes the noise that they share."""
    cross, gram = scatter[layout.targets, layout.past], np.ascontiguousarray(scatter[layout.past, layout.past])
    left = cross - sparse_product(np.ascontiguousarray(stacked), gram)
    return sparse_product(precision / precision.diagonal()[:, None], left)


def shrunk_moves(
    stacked: Floats, free: Bools, gram: Floats, score: Floats, noise: Floats, mixture: Mixture, gone: int = -1
) -> tuple[Floats, Bools]:
    """Move the `free` coefficients, given that gram·d = score, with covariance noise·gram⁻¹ for each target.

    Edges that most likely belong to the part `gone` are set to zero, and marked in the second result.
    """
    free = free & (gram.diagonal() > 0)
    parts = mixture.gains, mixture.variance_ratios, mixture.prior
    return _move(np.ascontiguousarray(stacked), free, np.ascontiguousarray(gram), score, noise, *parts, gone)


@compiled
def _move(
    stacked: Floats,
    free: Bools,
    gram: Floats,
    score: Floats,
    noise: Floats,
    gains: Floats,
    variance_ratios: Floats,
    prior: Floats,
    gone: int,
) -> tuple[Floats, Bools]:
    n, width = stacked.shape
    columns, sizes, most = np.empty((n, width), np.int64), np.zeros(n, np.int64), 0
    for i in range(n):
        for c in range(width):
            if free[i, c]:
                columns[i, sizes[i]] = c
                sizes[i] += 1
        most = max(most, sizes[i])
    work, ridge, right = np.empty((most + 1, most)), np.zeros(most), np.empty(most)
    variance, sums = np.zeros((n, most)), np.zeros((n, n, 4))  # of d²/V, dβ/V and β²/V, and the count
    for i in range(n):
        k = sizes[i]
        for a in range(k):
            right[a] = score[i, columns[i, a]]
        _solve(gram, right, columns[i], k, ridge, work)
        for a in range(k):
            variance[i, a] = max(work[a, a], 1 / gram[columns[i, a], columns[i, a]])
            move, weight, unit = work[k, a], stacked[i, columns[i, a]], 1 / (variance[i, a] * noise[i])
            edge = sums[i, columns[i, a] % n]
            edge[0], edge[1] = edge[0] + move * move * unit, edge[1] + move * weight * unit
            edge[2], edge[3] = edge[2] + weight * weight * unit, edge[3] + 1
    gain, share, vanished = _posteriors(sums, gains, variance_ratios, prior, gone)
    moved = stacked.copy()
    for i in range(n):
        k = sizes[i]
        for a in range(k):
            c, j = columns[i, a], columns[i, a] % n
            expected = -stacked[i, c] if vanished[i, j] else gain[i, j] * stacked[i, c]
            moved[i, c] += expected
            # Some slack about the expected move lets collinear sources keep cancelling each other.
            prior_variance = variance[i, a] * share[i, j] / (1 - share[i, j]) + 0.02 * expected**2 / noise[i]
            ridge[a] = 1 / max(0.0 if vanished[i, j] else prior_variance, 1e-12 / gram[c, c])
        for a in range(k):
            right[a] = score[i, columns[i, a]]
            for b in range(k):
                right[a] -= gram[columns[i, a], columns[i, b]] * (moved[i, columns[i, b]] - stacked[i, columns[i, b]])
        _solve(gram, right, columns[i], k, ridge, work)
        for a in range(k):
            moved[i, columns[i, a]] += 0.0 if vanished[i, columns[i, a] % n] else work[k, a]
    return moved, vanished


@compiled
def _solve(gram: Floats, right: Floats, columns: Ints, k: int, ridge: Floats, work: Floats) -> None:
    """Leave the inverse in the first k rows of `work`, and the solution in row k."""
    for a in range(k):
        for b in range(k):
            work[a, b] = gram[columns[a], columns[b]]
        work[a, a] = work[a, a] * (1 + 1e-9) + ridge[a]
        work[k, a] = -right[a]
    gauss_jordan(work, k, k + 1)


@compiled
def _posteriors(
    sums: Floats, gains: Floats, variance_ratios: Floats, prior: Floats, gone: int
) -> tuple[Floats, Floats, Bools]:
    """For each edge: its mean gain, the mean share of its move that is real, and whether it has gone."""
    n, parts = len(sums), len(gains)
    places, count = np.empty((n * n, 3), np.int64), 0
    for i in range(n):
        for j in range(n):
            if sums[i, j, 3]:
                places[count, 0], places[count, 1] = i, j
                places[count, 2] = OWN if i == j else KNOWN if sums[i, j, 2] else NEW
                count += 1
    likelihood = np.empty((count, parts))
    for e in range(count):
        edge, best = sums[places[e, 0], places[e, 1]], -np.inf
        for m in range(parts):
            misfit = edge[0] - 2 * gains[m] * edge[1] + gains[m] ** 2 * edge[2]
            likelihood[e, m] = -(misfit / (1 + variance_ratios[m]) + edge[3] * np.log1p(variance_ratios[m])) / 2
            best = max(best, likelihood[e, m])
        for m in range(parts):
            likelihood[e, m] = np.exp(max(likelihood[e, m] - best, -200.0))
    gain, share, vanished = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, n), np.bool_)
    shares, member = prior.copy(), np.empty(count)
    for kind in range(len(prior)):
        for e in range(count):
            member[e] = places[e, 2] == kind
        fit_shares(likelihood, member, prior[kind], STEPS - 1, shares[kind])
    for e in range(count):
        i, j, kind, total = places[e, 0], places[e, 1], places[e, 2], 0.0
        for m in range(parts):
            total += shares[kind, m] * likelihood[e, m]
        for m in range(parts):
            chance = shares[kind, m] * likelihood[e, m] / total
            gain[i, j] += chance * gains[m]
            share[i, j] += chance * variance_ratios[m] / (1 + variance_ratios[m])
            vanished[i, j] |= m == gone and chance > 0.5
    return gain, share, vanished
