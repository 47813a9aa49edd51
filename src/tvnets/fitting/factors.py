"""The network that remains when common factors are held fixed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import eigh

from tvnets.arrays import Floats
from tvnets.model import Estimate, Model
from tvnets.moments import Moments
from tvnets.solvers.subset import fit_subset

MOST_FACTORS = 10

Solver = Callable[[Moments, Estimate | None], Estimate]
"""Any method: from moments, and a fit of similar ones to start from."""


def default_solver(fdr: float, factors: int = 0) -> Solver:
    return holding_factors(partial(_subset, fdr), factors)


def holding_factors(solver: Solver, factors: int) -> Solver:
    return partial(_fit_given_factors, solver, factors) if factors else solver


def _subset(fdr: float, moments: Moments, start: Estimate | None) -> Estimate:
    return fit_subset(moments, fdr, start)


def _fit_given_factors(solver: Solver, factors: int, moments: Moments, start: Estimate | None) -> Estimate:
    """Give every equation the leading principal components, present and past, without a penalty."""
    n, lags = moments.n_series, moments.lags
    combine = np.kron(np.eye(lags + 1), _components(moments, factors))
    shared = moments.scatter @ combine
    slopes = shared @ np.linalg.pinv(combine.T @ shared, hermitian=True)
    estimate = solver(replace(moments, scatter=moments.scatter - slopes @ shared.T), start)
    return replace(estimate, model=replace(estimate.model, with_factors=_add_back(estimate.model, moments, combine)))


def _components(moments: Moments, count: int) -> Floats:
    n = moments.n_series
    return np.asarray(eigh(_correlation(moments), subset_by_index=(n - count, n - 1))[1] / moments.scales()[:, None])


def _add_back(model: Model, moments: Moments, combine: Floats) -> Model:
    n, lags = model.n_series, model.lags
    past, gram = combine[n:, combine.shape[1] // (lags + 1) :], moments.scatter[n:, n:]
    left = (moments.scatter[:n, n:] - model.stacked @ gram) @ past
    stacked = model.stacked + left @ np.linalg.pinv(past.T @ gram @ past, hermitian=True) @ past.T
    coef = np.ascontiguousarray(stacked.reshape(n, lags, n).transpose(1, 0, 2))
    covariance = moments.residuals(coef).covariance()
    shrink = min(1.0, n / moments.rows) / 4
    covariance = (1 - shrink) * covariance + shrink * np.diag(
        np.maximum(covariance.diagonal(), 1e-11 * moments.scales() ** 2)
    )
    return Model(coef, moments.intercept(coef), np.linalg.inv(covariance))


def leading_share(moments: Moments) -> float:
    """The share of the standardised variance along the first principal component, where it is large."""
    correlation = _correlation(moments)
    direction = correlation[np.argmax(np.einsum("ij,ij->i", correlation, correlation))]
    for _ in range(5):  # power iteration converges at once when one factor dominates
        direction = correlation @ direction / max(float(np.linalg.norm(direction)), 1e-300)
    return float(np.linalg.norm(direction)) / moments.n_series


def choose_factors(moments: Moments) -> int:
    """How many components stand clear of the rest, by Onatski's rule.

    The eigenvalues that noise makes lie close together, near a curve in rank^(2/3). A factor is parted from the next
    eigenvalue by more than twice that curve's slope.
    """
    n = moments.n_series
    values = np.linalg.eigvalsh(_correlation(moments))[::-1]
    most = min(MOST_FACTORS, n // 4, int(moments.rows) // 4)
    count = most
    for _ in range(4):
        bulk = values[count : count + 5]
        if most == 0 or len(bulk) < 3:
            return 0
        slope = np.polyfit(np.arange(count, count + len(bulk)) ** (2 / 3), bulk, 1)[0]
        clear = np.flatnonzero(-np.diff(values[: most + 1]) >= -2 * slope)
        count = int(clear[-1]) + 1 if len(clear) else 0
    return count


def _correlation(moments: Moments) -> Floats:
    n, scales = moments.n_series, moments.scales()
    return np.asarray(moments.scatter[:n, :n] / (moments.count * np.outer(scales, scales)))
