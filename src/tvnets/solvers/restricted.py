"""Maximum likelihood when the edges are given: for the coefficients, and for the precision."""

import numpy as np
from scipy.linalg import eigvalsh
from scipy.linalg.lapack import dpotrf

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.linalg import JITTER, add_scaled, cholesky, cholesky_solve
from tvnets.core.moments import standard_deviations

MOST_STEPS = 200
LOADING = 1e-9  # on the correlations' diagonal, so that collinear series leave the precision finite


def restricted_coef(
    gram: Floats, cross: Floats, metric: Floats, start: Floats, rows: float, tol: float = 1e-4
) -> Floats:
    """Minimise tr(metric · residual covariance) over coefficients that are zero where `start` is zero.

    This is seemingly unrelated regression. Conjugate gradients solve it, with each target's own least squares as
    the preconditioner, so the order of the series does not matter. They stop within about `tol` standard errors.
    """
    targets, columns = np.nonzero(start)
    bounds = np.searchsorted(targets, np.arange(len(start) + 1))
    coef, tolerance = np.zeros(start.shape), tol**2 * len(columns) / rows
    columns, values = np.ascontiguousarray(columns), start[targets, columns]
    _conjugate_gradients(gram, cross, metric, bounds, columns, values, tolerance)
    coef[targets, columns] = values
    return coef


def restricted_precision(covariance: Floats, edges: Bools, tol: float = 1e-7) -> Floats:
    """The positive definite precision of highest likelihood among those that are zero off the symmetric `edges`.

    It stops when a sweep moves no fitted correlation by more than `tol`.
    """
    scales = standard_deviations(covariance.diagonal())
    units = np.outer(scales, scales)
    correlation = np.ascontiguousarray(covariance / units)
    np.fill_diagonal(correlation, 1 + LOADING)
    return np.asarray(positive_definite(_complete(correlation, np.ascontiguousarray(edges), tol)) / units)


def positive_definite(precision: Floats) -> Floats:
    """The same matrix, or with its partial correlations shrunk just enough. Zeros stay zero."""
    root = np.sqrt(precision.diagonal())
    unit = precision / root / root[:, None]
    if np.abs(unit).sum(axis=1).max() < 2 or dpotrf(unit, lower=True, clean=False)[1] == 0:
        return precision
    lowest = eigvalsh(unit, subset_by_index=(0, 0))[0]
    shrunk = precision / (1 - 2 * min(lowest, 0) + 1e-8)
    np.fill_diagonal(shrunk, precision.diagonal())
    return np.asarray(shrunk)


@compiled
def joint_variance(metric: Floats, noise: Floats, chosen: Bools) -> Floats:
    """By what factor each edge's variance under `restricted_coef` exceeds its variance with the others known.

    The targets S of one source estimate its effects together, with covariance M⁻¹KM⁻¹, where M and K are the metric
    and the covariance `noise` of the weighted residuals on S. Alone, a target has K_ii / M_ii².
    """
    n = len(metric)
    factor, targets = np.ones((n, n)), np.empty(n, np.int64)
    packed, space = np.empty(n * (n + 1) // 2), np.empty(n)
    for source in range(n):
        count = 0
        for i in range(n):
            if chosen[i, source]:
                targets[count] = i
                count += 1
        cholesky(metric, targets[:count], JITTER, 0.0, packed)
        for a in range(count):
            row, variance, i = space[:count], 0.0, targets[a]
            for b in range(count):
                row[b] = 1.0 if a == b else 0.0
            cholesky_solve(packed, row)
            for b in range(count):
                if row[b] != 0.0:
                    for c in range(count):
                        variance += row[b] * noise[targets[b], targets[c]] * row[c]
            factor[i, source] = max(variance * metric[i, i] ** 2 / max(noise[i, i], JITTER), 1.0)
    return factor


@compiled
def _conjugate_gradients(
    gram: Floats, cross: Floats, metric: Floats, bounds: Ints, columns: Ints, coef: Floats, tolerance: float
) -> None:
    """Improve `coef` in place. Target i's entries of it and of `columns` are at `bounds[i] : bounds[i + 1]`."""
    n, total = len(cross), len(coef)
    places = np.zeros(n + 1, np.int64)
    for i in range(n):
        depth = bounds[i + 1] - bounds[i]
        places[i + 1] = places[i] + depth * (depth + 1) // 2
    factors, product = np.empty(places[n]), np.empty(len(gram))
    for i in range(n):
        cholesky(gram, columns[bounds[i] : bounds[i + 1]], JITTER, 0.0, factors[places[i] :])

    residual, direction, image, solved = np.zeros(total), np.zeros(total), np.empty(total), np.empty(total)
    size = 1.0
    for step in range(MOST_STEPS):
        # The first product gives the gradient at the start, and the later ones the curvature along `direction`.
        vector = coef if step == 0 else direction
        for a in range(total):
            image[a] = 0.0
        for j in range(n):
            for c in range(len(product)):
                product[c] = -cross[j, c] if step == 0 else 0.0
            for a in range(bounds[j], bounds[j + 1]):
                add_scaled(product, vector[a], gram[columns[a]])
                product[columns[a]] += JITTER * vector[a]
            for i in range(n):
                if metric[j, i] != 0.0:
                    for a in range(bounds[i], bounds[i + 1]):
                        image[a] += metric[j, i] * product[columns[a]]
        length = 1.0
        if step > 0:
            curvature = 0.0
            for a in range(total):
                curvature += direction[a] * image[a]
            if curvature <= 0:
                return
            length = size / curvature
            add_scaled(coef, length, direction)
        add_scaled(residual, -length, image)

        before, size = size, 0.0
        for i in range(n):
            for a in range(bounds[i], bounds[i + 1]):
                solved[a] = residual[a] / metric[i, i]
            cholesky_solve(factors[places[i] :], solved[bounds[i] : bounds[i + 1]])
        for a in range(total):
            size += residual[a] * solved[a]
        if size <= tolerance:
            return
        for a in range(total):
            direction[a] = solved[a] + size / before * direction[a]


@compiled
def _complete(correlation: Floats, edges: Bools, tol: float) -> Floats:
    """Regress each series on its neighbours under the fitted correlations, and refill its row, until they settle."""
    n = len(correlation)
    fitted, precision = correlation.copy(), np.zeros((n, n))
    neighbours, degrees = np.empty((n, n), np.int64), np.zeros(n, np.int64)
    for i in range(n):
        for j in range(n):
            if edges[i, j] and i != j:
                neighbours[i, degrees[i]] = j
                degrees[i] += 1
    packed, slopes, row = np.empty(n * (n + 1) // 2), np.empty(n), np.empty(n)
    for _ in range(MOST_STEPS):
        moved = 0.0
        for i in range(n):
            index, beta = neighbours[i, : degrees[i]], slopes[: degrees[i]]
            for a in range(len(index)):
                beta[a] = correlation[i, index[a]]
            cholesky(fitted, index, JITTER, 0.0, packed)
            cholesky_solve(packed, beta)
            for j in range(n):
                row[j] = 0.0
            for a in range(len(index)):
                add_scaled(row, beta[a], fitted[index[a]])
            precision[i, i] = 1 / max(correlation[i, i] - row[i], LOADING)
            for a in range(len(index)):
                precision[i, index[a]] = -beta[a] * precision[i, i]
            row[i] = correlation[i, i]
            for j in range(n):
                change = abs(row[j] - fitted[i, j])
                if change > 0.01 * tol:  # writing a column is slow, and most of it does not move
                    moved = max(moved, change)
                    fitted[i, j] = fitted[j, i] = row[j]
        if moved < tol:
            break
    for i in range(n):
        for j in range(i):
            precision[i, j] = precision[j, i] = (precision[i, j] + precision[j, i]) / 2
    return precision
