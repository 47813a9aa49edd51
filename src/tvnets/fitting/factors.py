"""The network that remains when common factors are held fixed."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular

from tvnets.core.arrays import Floats
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, Model, by_lag
from tvnets.core.moments import Moments
from tvnets.solvers.cutoff import critical
from tvnets.solvers.subset import fit_subset

MOST_FACTORS = 10
FACTOR_ROUNDS = 4
NULL_QUANTILE = 2 / 3  # of the tests; it is among the absent edges unless a third of all pairs are linked
LEAST_OWN = 0.01  # share of a series' variance that is its own at first, so that no factor collapses onto one series

Solver = Callable[[Moments, Estimate | None], Estimate]
"""Any method: from moments, and a fit of similar ones to start from."""


def default_solver(fdr: float, factors: int = 0) -> Solver:
    """Stepwise selection at that false discovery rate."""
    return holding_factors(partial(_subset, fdr), factors)


def holding_factors(solver: Solver, factors: int) -> Solver:
    """`solver`, for the network that remains given that many common factors."""
    return partial(_fit_given_factors, solver, factors) if factors else solver


def factor_free_moments(moments: Moments, estimate: Estimate, factors: int) -> Moments:
    """The moments with common factors taken out, as a solver would get them after `estimate`, which has their lags."""
    rest = _without_factors_past(moments, factors)[0]
    return _without_common_shocks(rest, estimate.model, factors, estimate.settings.get("inflation", 1.0))


def _subset(fdr: float, moments: Moments, start: Estimate | None) -> Estimate:
    return fit_subset(moments, fdr, start)


def _fit_given_factors(solver: Solver, factors: int, moments: Moments, start: Estimate | None) -> Estimate:
    """Every equation gets the factors' past without a penalty, and EM takes their present out of the innovations."""
    rest, slopes, directions = _without_factors_past(moments, factors)
    layout = moments.layout
    estimate = start if start and start.model.lags == moments.lags else None
    discount = estimate.settings.get("inflation", 1.0) if estimate else 1.0
    for _ in range(1 if estimate else FACTOR_ROUNDS):
        model = estimate.model if estimate else _first_guess(rest, factors, moments.scales())
        estimate = solver(_without_common_shocks(rest, model, factors, discount), estimate)
        discount = _row_discount(estimate, discount)
    assert estimate is not None
    sparse = estimate.model
    through_factors = (slopes[layout.targets] - sparse.stacked @ slopes[layout.past]) @ directions[layout.past].T
    coef = by_lag(sparse.stacked + through_factors)
    if moments.known:
        coef[:, moments.known.forbidden] = 0.0
    loadings = _loadings(moments.residuals(coef).covariance(), sparse.precision, factors)
    weighted = sparse.precision @ loadings
    precision = sparse.precision - weighted @ np.linalg.solve(np.eye(factors) + loadings.T @ weighted, weighted.T)
    whole = Model(coef, moments.intercept(coef), (precision + precision.T) / 2)
    model = replace(sparse, intercept=moments.intercept(sparse.coef), with_factors=whole)
    return Estimate(model, estimate.evidence, {**estimate.settings, "inflation": discount})


def _without_factors_past(moments: Moments, factors: int) -> tuple[Moments, Floats, Floats]:
    """What a regression on the leading principal components' lags leaves, its slopes, and those lags' directions."""
    n, scales = moments.layout.require_plain().n_series, moments.scales()
    components = eigh(_correlation(moments), subset_by_index=(n - factors, n - 1))[1] / scales[:, None]
    directions = np.kron(np.eye(moments.lags + 1), components)[:, factors:]
    shared = moments.scatter @ directions
    slopes = shared @ np.linalg.pinv(directions.T @ shared, hermitian=True)
    # The standardised residuals still hold the factors.
    return replace(moments, scatter=moments.scatter - slopes @ shared.T, shocks=None), slopes, directions


def _row_discount(estimate: Estimate, discount: float) -> float:
    """The factor by which to discount the rows, given tests that were already discounted by `discount`.

    Factors are estimated from the series, so each real edge leaks a little into all other pairs, and with enough rows
    the leaks are significant. Most pairs have no edge, so their tests show the leaks' size: an empirical null, taken
    as χ²(lags) + leak · χ²(1). The discount moves the usual cut-off to that null's.
    """
    n, lags = estimate.model.n_series, estimate.model.lags
    if not lags:
        return 1.0
    tests = discount * estimate.evidence.granger[~np.eye(n, dtype=bool)]
    chance = critical(lags, 1 - NULL_QUANTILE - 0.5 / n)  # one standard error up, so that noise discounts nothing
    leak = max(float(np.quantile(tests, NULL_QUANTILE)) - chance, 0.0) / critical(1, 1 - NULL_QUANTILE)
    level = 0.05 / n
    return min(1 + leak * critical(1, level) / critical(lags, level), max(estimate.evidence.rows * discount / 100, 1.0))


def _first_guess(moments: Moments, factors: int, scales: Floats) -> Model:
    """No edges: each series follows its own last value, and has the variance that the factors leave it."""
    n = moments.n_series
    coef = np.zeros((moments.lags, n, n))
    if moments.lags:
        targets, last, scatter = moments.layout.targets, moments.layout.at_lags(1, 1), moments.scatter
        squares = scatter.diagonal()[last] + JITTER * moments.count * scales**2
        coef[0] = np.diag(scatter[targets, last].diagonal() / squares)
    covariance = moments.residuals(coef).covariance()
    total = variance = np.maximum(covariance.diagonal(), JITTER * scales**2)
    for _ in range(FACTOR_ROUNDS):
        common = (_loadings(covariance, np.diag(1 / variance), factors) ** 2).sum(axis=1)
        variance = np.maximum(total - common, LEAST_OWN * total)
    return Model(coef, np.zeros(n), np.diag(1 / variance))


def _loadings(covariance: Floats, precision: Floats, factors: int) -> Floats:
    """The likeliest Λ in covariance = ΛΛᵀ + precision⁻¹."""
    n, root = len(covariance), cholesky(precision)
    values, vectors = eigh(root @ covariance @ root.T, subset_by_index=(n - factors, n - 1))
    return np.asarray(solve_triangular(root, vectors * np.sqrt(np.maximum(values - 1, 0))))


def _without_common_shocks(moments: Moments, model: Model, factors: int, discount: float) -> Moments:
    """The expected moments of yₜ − Λuₜ, given the residuals eₜ = Λuₜ + the series' own innovations.

    Their rows are discounted by `discount`.
    """
    n, targets = moments.n_series, moments.layout.targets
    loadings = _loadings(moments.residuals(model.coef).covariance(), model.precision, factors)
    weighted = loadings.T @ model.precision
    posterior = np.linalg.inv(np.eye(factors) + weighted @ loadings)
    shocks = posterior @ weighted @ np.hstack([np.eye(n), -model.stacked])
    scatter = moments.scatter.copy()
    scatter[targets] -= loadings @ (shocks @ scatter)
    scatter[:, targets] -= (scatter @ shocks.T) @ loadings.T
    scatter[targets, targets] += moments.count * loadings @ posterior @ loadings.T
    return replace(moments, scatter=scatter, count_squares=moments.count_squares * discount)


def factor_covariance(moments: Moments, factors: int) -> Floats:
    """The covariance of moments without lags, as that many factors and independent remainders give it."""
    own = _first_guess(moments, factors, moments.scales()).precision
    loadings = _loadings(moments.covariance(), own, factors)
    return np.asarray(loadings @ loadings.T + np.diag(1 / own.diagonal()))


def leading_share(moments: Moments) -> float:
    """The share of the standardised variance along the first principal component, where it is large.

    Every fit asks for it. `eigvalsh` takes cubic time, and importing `eigsh` takes longer than a small fit.
    """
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
    return moments.scaled_blocks(moments.scales(), (moments.layout.targets, moments.layout.targets))[0]
