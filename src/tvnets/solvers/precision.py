"""Contemporaneous edges: stepwise selection of each series' neighbours, then the likelihood's maximum on them."""

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.moments import Moments
from tvnets.solvers.cutoff import critical, edge_cutoff
from tvnets.solvers.restricted import restricted_precision
from tvnets.solvers.standardised import statistic_scales
from tvnets.solvers.stepwise import OWN_BARRED, SelectionProblem, select

CLOSE = 1e-5  # for a fitted correlation: far inside its standard error with any number of rows


def select_precision(residuals: Moments, fdr: float) -> tuple[Floats, Floats]:
    """A sparse precision for moments without lags, and a χ² statistic for every pair."""
    covariance = residuals.covariance()
    edges, statistic = select_neighbours(covariance, residuals.rows, fdr, statistic_scales(residuals)[1])
    return restricted_precision(covariance, edges, CLOSE), statistic


def select_neighbours(
    covariance: Floats, rows: float, fdr: float, scale: Floats, start: Bools | None = None
) -> tuple[Bools, Floats]:
    """The edges that hold the false discovery rate, and a χ² statistic for every pair."""
    n, problem = len(covariance), _neighbourhoods(covariance, rows)
    edges = np.zeros((n, n), bool) if start is None else start
    enter, stay = opening_cutoffs(n, 1, fdr)
    for _ in range(2):
        found = select(problem, edges, enter, stay, scale)
        statistic = _from_both_ends(found.statistic)
        enter = stay = edge_cutoff(statistic, 1, fdr, symmetric=True, rows=rows - 1)
        edges = statistic >= stay
        if (edges == found.chosen).all():
            break
    return edges, statistic


def neighbour_tests(covariance: Floats, rows: float, edges: Bools, scale: Floats) -> Floats:
    """A χ² statistic for every pair, given the other edges."""
    return _from_both_ends(select(_neighbourhoods(covariance, rows), edges, np.inf, -1.0, scale).statistic)


def opening_cutoffs(n_series: int, df: int, fdr: float) -> tuple[float, float]:
    """Cut-offs to enter and to stay, before the tests themselves can set one.

    Entry is easy, because each of a hub's many parents looks weak until the others are in. Staying takes what the
    step-up rule would ask if each series had one edge.
    """
    stay = critical(df, fdr / n_series)
    return min(critical(df, min(0.02, 0.5 / n_series)), stay), stay


def _neighbourhoods(covariance: Floats, rows: float) -> SelectionProblem:
    """Each series on all the others."""
    variance = covariance.diagonal()
    inverse = 1 / np.sqrt(np.where(variance > 0, variance, np.inf))
    correlation = covariance * inverse * inverse[:, None]
    return SelectionProblem(correlation, correlation, np.ones(len(covariance)), rows, 1, OWN_BARRED)


def _from_both_ends(statistic: Floats) -> Floats:
    """The geometric mean: a pair that only stands in for a missed neighbour looks strong from one end alone."""
    return np.asarray(np.sqrt(np.maximum(statistic * statistic.T, 0)))
