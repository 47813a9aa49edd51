"""The graphical lasso: minimise −log det Θ + tr(SΘ) + alpha Σ_{i≠j} |Θᵢⱼ|, by block ascent on its dual."""

from itertools import pairwise

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.compiled import kernel
from tvnets.errors import DataError
from tvnets.solvers.convergence import warn_unconverged
from tvnets.solvers.lasso import spreads
from tvnets.solvers.lasso_kernels import sweep_columns
from tvnets.threads import each

MAX_SWEEPS = 2000
SMALLEST_BLOCK = 32  # smaller components are solved together, as a call costs more than their arithmetic
LOOSEST = 1e-2  # the tolerance of the first sweep's lassos
AHEAD = 3e-3  # later ones are this share of the last residual: a sweep gains up to two digits


def graphical_lasso(covariance: Floats, alpha: float, tol: float = 1e-5, start: Floats | None = None) -> Floats:
    """The precision Θ, once no column of WΘ − I, on the scale of correlations, is longer than `tol`.

    To penalise the diagonal too, add alpha to that of `covariance`. `start` is the precision of a similar problem.
    """
    covariance, spread = np.ascontiguousarray(covariance), spreads(covariance)
    precision = np.diag(1 / spread**2)
    order, bounds = _components(covariance, float(alpha))
    start = precision if start is None else np.ascontiguousarray(start)

    def solve(members: Ints) -> float:
        size, scale = len(members), 1 / spread[members]
        # A row length of 8 mod 16 keeps the entries of a column in different cache sets.
        sample, dual, coef = np.empty((size, size)), np.empty((size, size + (8 - size) % 16)), np.empty((size, size))
        _begin(covariance, start, members, scale, float(alpha), sample, dual, coef)
        noise, root, residual = np.ones(size), np.sqrt(alpha) * scale, np.inf
        for _ in range(MAX_SWEEPS):
            accuracy = min(LOOSEST, AHEAD * residual)
            residual = sweep_columns(sample, root, dual, coef, noise, accuracy)
            if not np.isfinite(residual):
                raise DataError(
                    f"The graphical lasso has no solution at alpha={alpha:g}, because some series are (nearly) "
                    "combinations of others. Raise alpha, or leave it as None."
                )
            if max(residual, accuracy) <= tol or accuracy == 0:
                break
        _finish(coef, noise, members, scale, precision)
        return residual

    blocks = [np.sort(order[first:stop]) for first, stop in pairwise(bounds)]
    residual = max(each(solve, blocks, 100.0 * len(order) ** 2 * (len(blocks) > 1)), default=0.0)
    if residual > tol:
        warn_unconverged("The graphical lasso", residual, tol)
    return precision


@kernel
def _components(covariance: Floats, alpha: float) -> tuple[Ints, Ints]:
    """The series that have an edge, in blocks, and the blocks' bounds.

    The solution's connected components are those of |S| > alpha (Witten, Friedman and Simon; Mazumder and Hastie).
    """
    n = len(covariance)
    order, bounds, waiting = np.empty(n, np.int64), np.zeros(n + 1, np.int64), np.arange(n)
    placed = blocks = 0
    while n > 0:
        n -= 1
        first = reached = placed
        order[placed] = waiting[n]
        placed += 1
        while reached < placed:
            row, left = order[reached], 0
            for m in range(n):
                other = waiting[m]
                if abs(covariance[row, other]) > alpha:
                    order[placed] = other
                    placed += 1
                else:
                    waiting[left] = other
                    left += 1
            n, reached = left, reached + 1
        if placed == first + 1:
            placed = first
        if placed - bounds[blocks] >= (SMALLEST_BLOCK if n > 0 else 1):
            blocks += 1
            bounds[blocks] = placed
    return order[:placed], bounds[: blocks + 1]


@kernel
def _begin(
    covariance: Floats,
    start: Floats,
    members: Ints,
    scale: Floats,
    alpha: float,
    sample: Floats,
    dual: Floats,
    coef: Floats,
) -> None:
    """Fill a block's correlations, the regressions that `start` implies, and a first W.

    W shrinks S towards its diagonal as far as alpha allows, so it is positive definite even where S is singular.
    """
    largest = alpha
    for a in range(len(members)):
        i = members[a]
        own, factor = scale[a], -scale[a] / start[i, i]
        for b in range(len(members)):
            j = np.uint64(members[b])
            sample[a, b] = covariance[i, j] * own * scale[b]
            coef[a, b] = start[i, j] * factor / scale[b] if start[i, j] != 0 else 0.0
            if b < a and abs(covariance[i, j]) > largest:
                largest = abs(covariance[i, j])
        coef[a, a] = 0.0
    keep = 1 - alpha / largest
    for a in range(len(members)):
        for b in range(len(members)):
            dual[a, b] = keep * sample[a, b]
        dual[a, a] = 1.0


@kernel
def _finish(coef: Floats, noise: Floats, members: Ints, scale: Floats, precision: Floats) -> None:
    """Write a block's Θ. Each entry comes from two regressions, which agree within the tolerance."""
    for a in range(len(members)):
        i = members[a]
        precision[i, i] = scale[a] ** 2 / noise[a]
        for b in range(a):
            if coef[a, b] != 0 and coef[b, a] != 0:
                entry = -(coef[a, b] / noise[a] + coef[b, a] / noise[b]) / 2 * scale[a] * scale[b]
                precision[i, members[b]] = precision[members[b], i] = entry
