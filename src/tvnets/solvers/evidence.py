"""Tests for any method's network, from a least-squares refit on its edges."""

import numpy as np

from tvnets.model import Evidence, Model
from tvnets.moments import Moments
from tvnets.solvers.precision import neighbour_tests
from tvnets.solvers.standardised import Standardised, statistic_scales
from tvnets.solvers.stepwise import select


def assess(model: Model, moments: Moments) -> Evidence:
    """Test each edge of `model` against its removal, and each absent one against its addition."""
    n, data = model.n_series, Standardised.of(moments.with_lags(model.lags))
    granger_scale, neighbour_scale = statistic_scales(moments)
    granger, error, coef = np.zeros((n, n)), np.zeros((n, n)), np.zeros((n, 0))
    if model.lags:
        found = select(data.regressions(), model.coef.any(axis=0), np.inf, -1.0, granger_scale)
        granger, coef = found.statistic, found.coef
        error = data.weight_error(found.sum_variance)
    rows = moments.rows - np.count_nonzero(coef) / n
    return Evidence(
        moments.rows,
        granger,
        error,
        neighbour_tests(data.residuals(coef)[1], rows, model.precision != 0, neighbour_scale),
    )
