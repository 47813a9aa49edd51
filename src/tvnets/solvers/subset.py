"""The default estimator: count edges instead of shrinking them, and refit on those that pass a test."""

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER, sparse_product
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.core.moments import Moments
from tvnets.solvers.cutoff import edge_cutoff, lag_cutoffs
from tvnets.solvers.precision import CLOSE, opening_cutoffs, select_neighbours
from tvnets.solvers.restricted import joint_variance, restricted_coef, restricted_precision
from tvnets.solvers.standardised import Standardised, observed_share, search_scale
from tvnets.solvers.stepwise import OWN_KEPT, SelectionProblem, select

# Added to the precision's diagonal, as a share of it, when targets borrow from their neighbours' residuals. It costs
# about 1% of the gain, and keeps nearly collinear series from passing each other's errors around.
DAMPING = 0.1
ROUGH_COEF, CLOSE_COEF = 0.05, 0.005  # standard errors: for fits that only guide a search, and for the last
ROUGH_PRECISION = 1e-4
LEAST_SHARE = 0.1  # of a pair's rows that are taken to be observed; it bounds how far EM is extrapolated


def fit_subset(moments: Moments, fdr: float, start: Estimate | None = None) -> Estimate:
    """Select Granger and contemporaneous edges at the false discovery rate `fdr`, and fit them by likelihood.

    `start` is a fit of similar moments. It stands in for the first search, which treats each target alone.
    """
    n, lags, data = moments.n_series, moments.lags, Standardised.of(moments)
    parents, neighbours = np.eye(n, dtype=bool), np.eye(n, dtype=bool)
    if start is not None:
        parents, neighbours = parents | start.model.coef.any(axis=0), start.model.precision != 0
    granger_scale, neighbour_growth, required = search_scale(moments), 1.0, None
    if moments.known:
        parents, required = parents & ~moments.known.forbidden, moments.known.required
    if start is not None and moments.unsettled:
        ahead = _still_to_grow(data, start.model)
        granger_scale, neighbour_growth = granger_scale * ahead[0], ahead[1]

    def contemporaneous(coef: Floats, edges: Bools, tol: float = CLOSE) -> tuple[Floats, Floats]:
        """The precision of the residuals of `coef`, searched for from `edges`, and every pair's test."""
        covariance, scale = data.without_volatility(_residual_covariance(data, coef))
        spent = np.count_nonzero(coef, axis=1)
        edges, statistic = select_neighbours(
            covariance, moments.rows - spent.mean(), fdr, scale * neighbour_growth, edges
        )
        unbias = np.sqrt(np.maximum(1 - (spent + 1) / moments.rows, 0.25))
        return restricted_precision(covariance, edges, tol) * np.outer(unbias, unbias), statistic

    if lags == 0:
        precision, statistic = contemporaneous(np.zeros((n, 0)), neighbours)
        evidence = EdgeTests(moments.rows, np.zeros((n, n)), np.zeros((n, n)), statistic, np.zeros((n, n)))
        return Estimate(data.model(np.zeros((n, 0)), precision), evidence, {"fdr": fdr})

    enter, stay = opening_cutoffs(n, lags, fdr)
    if start is not None and start.model.lags == lags:
        chosen, coef, precision = (
            parents,
            data.stack(start.model.coef),
            start.model.precision * np.outer(data.scales, data.scales),
        )
    else:
        found = select(data.regressions(), parents, enter, stay, granger_scale, required=required)
        chosen, coef, precision = found.chosen, found.coef, contemporaneous(found.coef, neighbours, ROUGH_PRECISION)[0]
        enter = stay = edge_cutoff(found.statistic, lags, fdr, rows=moments.rows - lags - 1)
    if moments.shocks is not None:  # targets borrow each other's residuals as they are, not standardised
        precision = restricted_precision(_residual_covariance(data, coef), precision != 0, ROUGH_PRECISION)
    metric, trim = damped(precision), None
    for last in (False, True):
        coef = restricted_coef(data.gram, data.cross, metric, coef, moments.rows, ROUGH_COEF)
        problem, noise, most = _given_neighbours(data, coef, metric)
        joint = np.minimum(joint_variance(metric, noise, chosen), most)
        found = select(problem, chosen, enter, stay, granger_scale / joint, trim, required)
        if not last:
            chosen, coef = found.chosen, found.coef
            enter = stay = edge_cutoff(found.statistic, lags, fdr, rows=moments.rows - lags - 1)
            if lags > 1:
                scores = found.coef_statistic * moments.layout.across_past(granger_scale)
                trim = lag_cutoffs(scores, lags, np.log(moments.rows) + 4)
    if (found.chosen != chosen).any():
        joint = np.minimum(joint_variance(metric, noise, found.chosen), most)
    coef = restricted_coef(data.gram, data.cross, metric, found.coef, moments.rows, CLOSE_COEF)
    precision, statistic = contemporaneous(coef, precision != 0)
    own_noise = noise.diagonal() / metric.diagonal() ** 2
    error, strength = data.weight_error(found.sum_variance * joint), found.strength(own_noise * most[:, 0])
    evidence = EdgeTests(moments.rows, found.statistic, error, statistic, strength)
    return Estimate(data.model(coef, precision), evidence, {"fdr": fdr})


def _residual_covariance(data: Standardised, coef: Floats) -> Floats:
    covariance = data.residuals(coef)[1]
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), JITTER))
    return covariance


def damped(precision: Floats) -> Floats:
    """The metric in which the targets' residuals are weighed together."""
    return np.asarray(precision + DAMPING * np.diag(precision.diagonal()))


def _still_to_grow(data: Standardised, imputer: Model) -> Floats:
    """By what factor each pair's statistics will have grown when EM has settled.

    With a share f of a pair's rows observed, a round takes its weight f of the way from the imputer's value to the
    final one. Judged on less than the whole way, an edge that the imputer lacks could never enter, or would not stay.
    """
    n, before, precision = (
        imputer.n_series,
        data.stack(imputer.coef),
        imputer.precision * np.outer(data.scales, data.scales),
    )
    after = restricted_coef(data.gram, data.cross, damped(precision), before, data.moments.rows, ROUGH_COEF)
    covariance = data.without_volatility(_residual_covariance(data, after))[0]
    refitted = restricted_precision(covariance, precision != 0, ROUGH_PRECISION)
    sizes = [np.linalg.norm(coef.reshape(n, imputer.lags, n), axis=1) for coef in (before, after)]
    links = [
        np.abs(matrix) / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal())) for matrix in (precision, refitted)
    ]
    done = np.minimum(np.array([sizes[0], links[0]]) / np.maximum([sizes[1], links[1]], JITTER), 1.0)
    return np.asarray((done + (1 - done) / np.maximum(observed_share(data.moments), LEAST_SHARE)) ** 2)


def _given_neighbours(data: Standardised, coef: Floats, metric: Floats) -> tuple[SelectionProblem, Floats, Floats]:
    """Each target's regression with its neighbours' residuals held fixed, which removes the noise that they share.

    Also the covariance of the residuals times `metric`, and the factor by which each target's noise fell.
    """
    left, covariance = data.residuals(coef)
    diagonal = metric.diagonal()
    noise = sparse_product(metric, np.ascontiguousarray(sparse_product(metric, covariance).T))
    own_noise = np.maximum(noise.diagonal() / diagonal**2, JITTER)
    borrowed = sparse_product(metric, left) / diagonal[:, None]
    cross = borrowed + data.cross - left
    variance = own_noise + np.einsum("ij,ij->i", coef, borrowed + cross)
    problem = SelectionProblem(data.gram, cross, variance, data.moments.rows, data.moments.lags, OWN_KEPT)
    return problem, noise, np.maximum(covariance.diagonal() / own_noise, 1.0)[:, None]
