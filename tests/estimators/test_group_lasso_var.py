"""`GroupLassoVAR` as its users call it."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from tvnets import DataError, GroupLassoVAR, simulate
from tvnets.solvers.group_lasso import GroupLasso

MADE = simulate.stationary(6, 300, lags=2, random_state=3)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_the_stated_objective_at_the_default_tolerance(fit_intercept):
    data, alpha = 3 * MADE.data + 2, 1.0
    fitted = GroupLassoVAR(2, alpha, standardize=False, fit_intercept=fit_intercept).fit(data)
    assert 6 < fitted.coef_.any(axis=0).sum() < 36
    for i in range(6):
        a, level = cp.Variable((2, 6)), cp.Variable()
        errors = data[2:, i] - data[1:-1] @ a[0] - data[:-2] @ a[1] - level * fit_intercept
        objective = cp.sum_squares(errors) / (2 * 298) + alpha * sum(cp.norm(a[:, j]) for j in range(6) if j != i)
        best = cp.Problem(cp.Minimize(objective)).solve()
        a.value, level.value = fitted.coef_[:, i], fitted.intercept_[i]
        assert objective.value == pytest.approx(best, rel=1e-6)


def test_the_path_is_a_fit_at_each_penalty():
    estimator, alphas = GroupLassoVAR(2, tol=1e-12), [0.05, 0.3, 0.0, 0.1]
    path = estimator.path(MADE.data, alphas)
    assert not hasattr(estimator, "n_features_in_")
    for alpha, coef in zip(alphas, path, strict=True):
        np.testing.assert_allclose(GroupLassoVAR(2, alpha, 1e-12).fit(MADE.data).coef_, coef, atol=1e-5)


def test_units_and_column_order_do_not_matter():
    units, order = np.logspace(-6, 6, 6), [3, 0, 5, 1, 4, 2]
    plain = GroupLassoVAR(2, tol=1e-12).fit(MADE.data)
    other = GroupLassoVAR(2, tol=1e-12).fit(pd.DataFrame((MADE.data[:, order] + 100) * units, columns=list("abcdef")))
    assert other.alpha_ == pytest.approx(plain.alpha_)
    np.testing.assert_allclose(other.coef_ * units / units[:, None], plain.coef_[:, order][:, :, order], atol=1e-5)
    assert list(other.network_.granger.columns) == list("abcdef")


@pytest.mark.parametrize(("n_series", "rows"), [(10, 1000), (40, 150)])
def test_cross_validation_comes_near_the_best_penalty(n_series, rows):
    made = simulate.stationary(n_series, rows, lags=2, random_state=4)
    fitted = GroupLassoVAR(2).fit(made.data)
    best = min(simulate.nmsd(coef, made.truth.coef) for coef in fitted.path(made.data, np.geomspace(0.5, 0.01, 20)))
    assert simulate.nmsd(fitted.coef_, made.truth.coef) < 1.25 * best


def test_unconnected_series_get_few_edges():
    assert GroupLassoVAR(1).fit(simulate.stationary(20, 500, parents=0).data).coef_.any(axis=0).sum() < 30


def test_stopping_short_warns_with_the_gap(monkeypatch):
    solve = GroupLasso.path
    monkeypatch.setattr(GroupLasso, "path", lambda self, alphas, tol, start: solve(self, alphas, 0.1, start))
    with pytest.warns(ConvergenceWarning, match=r"gap of \d\.\de-0[12]"):
        GroupLassoVAR(2, 0.02).fit(MADE.data)


@pytest.mark.parametrize("alphas", [[-1.0], [np.nan], ["a"], None])
def test_bad_penalties_are_refused(alphas):
    with pytest.raises(DataError, match="alphas"):
        GroupLassoVAR(1).path(MADE.data, alphas)
