from dataclasses import replace

import numpy as np
import pytest
from statsmodels.tsa.api import VAR

import tvnets
from tvnets.core.design import Design, join, lag
from tvnets.core.layout import Layout
from tvnets.core.moments import Moments
from tvnets.fitting.factors import default_solver
from tvnets.solvers.lag_order import choose_lags
from tvnets.solvers.least_squares import fit_least_squares

LAYOUTS = [Layout(3, 0), Layout(3, 2), Layout(3, 2, 2, 0), Layout(3, 1, 2, 5)]
ROWS = np.arange(5, 200)
every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=str)


def variables(layout):
    return np.random.default_rng(0).standard_normal((200, layout.n_series + layout.n_inputs)) + 3


def literal(values, layout):
    y, x = values[:, : layout.n_series], values[:, layout.n_series :]
    own, driving = range(layout.lags + 1), range(layout.input_lags + 1)
    return np.array([np.concatenate([y[t - k] for k in own] + [x[t - k] for k in driving]) for t in ROWS])


def design(layout):
    return Design(layout, ROWS, literal(variables(layout), layout))


def assert_moments_of(moments, rows, weights=None):
    assert moments.layout.width == rows.shape[1]
    np.testing.assert_allclose(moments.mean, np.average(rows, axis=0, weights=weights))
    np.testing.assert_allclose(moments.covariance(), np.cov(rows.T, bias=True, aweights=weights), atol=1e-12)


@every_layout
def test_columns_are_where_the_layout_says(layout):
    values, lagged = variables(layout), design(layout).values
    parts = layout.targets, layout.past, layout.inputs
    np.testing.assert_array_equal(np.hstack([lagged[:, part] for part in parts]), lagged)
    earlier, t = values[::-1, 1], -1  # series 1, from the last row backwards
    np.testing.assert_array_equal(lagged[t, layout.source_columns(1)], earlier[1 : layout.lags + 1])
    np.testing.assert_array_equal(lagged[t, layout.inputs][: layout.n_inputs], values[t, 3:])
    np.testing.assert_array_equal(layout.across_past(values[0, :3]), layout.per_column(values[0])[layout.past])
    np.testing.assert_array_equal(lagged * layout.per_column(values[0]), literal(values * values[0], layout))


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if not layout.n_inputs], ids=str)
def test_lags_stay_inside_trials(layout):
    values = variables(layout)
    trials = np.stack([np.full_like(values, np.nan), values])
    lagged = lag(trials, np.ones(200, int), np.arange(200), layout)
    np.testing.assert_array_equal(lagged[ROWS], literal(values, layout))
    np.testing.assert_array_equal(lagged[0], layout.per_column(values[0]))
    assert lag(trials, 0, ROWS[:0], layout).shape == (0, layout.width)


@every_layout
def test_parts_join_add_and_decay(layout):
    rows, parts = literal(variables(layout), layout), [design(layout).between(*ends) for ends in [(0, 70), (70, 200)]]
    assert_moments_of(join(parts).moments(), rows)
    pooled = Moments.empty(layout) + parts[0].moments() * 0.3 + parts[1].moments()
    assert_moments_of(pooled, rows, np.where(ROWS < 70, 0.3, 1.0))


@pytest.mark.parametrize(
    ("layout", "fewer"),
    [
        (Layout(3, 2), Layout(3, 1)),
        (Layout(3, 3, 2, 1), Layout(3, 1, 2, 1)),
    ],
)
def test_fewer_lags_keep_the_inputs(layout, fewer):
    rows = literal(variables(layout), fewer)
    assert design(layout).moments().with_lags(1).layout == fewer
    assert_moments_of(design(layout).moments().with_lags(1), rows)
    assert_moments_of(design(layout).with_lags(1).moments(), rows)
    with pytest.raises(ValueError, match="no lag 9"):
        design(layout).moments().with_lags(9)


@every_layout
def test_a_subset_keeps_the_inputs_and_the_gaps(layout):
    series, values = np.array([2, 0]), variables(layout)
    rows = literal(np.hstack([values[:, series], values[:, 3:]]), replace(layout, n_series=2))
    assert_moments_of(design(layout).moments().subset(series), rows)
    filled = np.random.default_rng(1).random((len(ROWS), 3)) < 0.2
    covariance = np.diag(layout.per_column(np.array([1.0, 2.0, 3.0] + [0.0] * layout.n_inputs)))
    gappy = replace(design(layout), filled=filled, gap_covariance=covariance)
    np.testing.assert_allclose(gappy.moments().scatter, design(layout).moments().scatter + covariance)
    np.testing.assert_allclose(gappy.subset(series).moments().scatter, gappy.moments().subset(series).scatter)
    np.testing.assert_allclose(gappy.subset(series).moments().missing, gappy.moments().subset(series).missing)


def test_moments_given_inputs_give_statsmodels_var_with_exog():
    layout = Layout(3, 2, n_inputs=2, input_lags=1)
    values, moments = variables(layout), design(layout).moments().given_inputs()
    fit = VAR(values[3:, :3], exog=np.hstack([values[3:, 3:], values[2:-1, 3:]])).fit(2)
    model = fit_least_squares(moments).model
    np.testing.assert_allclose(model.coef, fit.coefs)
    np.testing.assert_allclose(moments.inputs.coef(model.stacked), fit.coefs_exog[:, 1:])
    np.testing.assert_allclose(model.intercept, fit.coefs_exog[:, 0])
    np.testing.assert_allclose(model.covariance, fit.sigma_u)


def test_solvers_refuse_columns_that_they_cannot_use():
    moments = design(Layout(3, 2, n_inputs=3)).moments()
    estimators = [tvnets.LassoVAR(lags=2), tvnets.GroupLassoVAR(lags=2, alpha=0.1), tvnets.NETS(lags=2)]
    solvers = [lambda moments, factors=factors: default_solver(0.05, factors)(moments, None) for factors in (0, 1)]
    for solve in [fit_least_squares, choose_lags, *solvers, *(estimator.estimate for estimator in estimators)]:
        with pytest.raises(ValueError, match="cannot use inputs"):
            solve(moments)
    with pytest.raises(ValueError, match="Cannot add"):
        moments + design(Layout(3, 3)).moments()
