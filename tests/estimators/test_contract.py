"""What every estimator promises. The registry of methods says which there are."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

import tvnets
from tvnets.estimators.registry import METHODS

ESTIMATORS = [
    *(
        getattr(tvnets, method.estimator)(**{} if method.lags == "none" else {"lags": 1})
        for method in METHODS.values()
        if method.estimator
    ),
    tvnets.KernelSmoothed(tvnets.LassoVAR(lags=1), bandwidth=100),
]

# scikit-learn's checks are all run, apart from those that assume what a time series lacks.
NOT_FOR_TIME_SERIES = {
    "check_methods_sample_order_invariance": "rows are in time order",
    "check_methods_subset_invariance": "a row's prediction needs the rows before it",
}

pytestmark = pytest.mark.parametrize("template", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)


@pytest.fixture
def frame():
    data = tvnets.simulate.stationary(5, 400, random_state=1000).data
    return pd.DataFrame(data * [1, 2, 0.5, 3, 1] + 0.2, columns=list("abcde"))


def networks(estimator):
    return list(estimator.series_.networks) if hasattr(estimator, "series_") else [estimator.network_]


def numbers(estimator):
    return np.concatenate([np.r_[each.coef.ravel(), each.precision.ravel()] for each in networks(estimator)])


def settings(estimator):
    return {name: value for name, value in estimator.get_params().items() if not isinstance(value, BaseEstimator)}


def test_fitting_gives_valid_networks_and_changes_no_input(template, frame):
    estimator, before = clone(template), frame.copy()
    assert estimator.fit(frame) is estimator
    assert settings(estimator) == settings(template)
    pd.testing.assert_frame_equal(frame, before)
    assert np.isfinite(numbers(estimator)).all()
    for network in networks(estimator):
        assert np.linalg.eigvalsh(network.precision)[0] > 0
        assert len(network.edges("granger")) + len(network.edges("contemporaneous")) > 0


def test_a_clone_is_unfitted_and_a_refit_forgets(template, frame):
    used = clone(template).fit(frame.iloc[::-1, :3].reset_index(drop=True))
    fresh = clone(used)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)
    np.testing.assert_array_equal(numbers(used.fit(frame)), numbers(fresh.fit(frame)))


def test_pickling_keeps_the_networks(template, frame):
    fitted = clone(template).fit(frame)
    np.testing.assert_array_equal(numbers(pickle.loads(pickle.dumps(fitted))), numbers(fitted))


def test_it_ends_a_pipeline(template, frame):
    scaler = StandardScaler().set_output(transform="pandas")
    last = make_pipeline(scaler, clone(template)).fit(frame)[-1]
    np.testing.assert_array_equal(numbers(last), numbers(clone(template).fit(scaler.transform(frame))))
    assert list(networks(last)[0].names) == list(frame)


def test_feature_names_come_only_from_frames(template, frame):
    named, plain = clone(template).fit(frame), clone(template).fit(frame.to_numpy())
    assert list(named.feature_names_in_) == list(frame)
    assert named.n_features_in_ == plain.n_features_in_ == 5
    assert not hasattr(plain, "feature_names_in_")
    np.testing.assert_array_equal(numbers(named), numbers(plain))


@pytest.mark.parametrize("cell", [np.inf, "text"])
def test_a_bad_cell_is_a_data_error(template, frame, cell):
    rows = frame.to_numpy(dtype=object, copy=True)
    rows[7, 2] = cell
    with pytest.raises(tvnets.DataError):
        clone(template).fit(rows)


def test_scikit_learn_checks(template):
    results = estimator_checks.check_estimator(
        template, expected_failed_checks=NOT_FOR_TIME_SERIES, on_fail=None, on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) >= 30
    assert not {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


def test_the_latest_network_predicts_and_scores(template, frame):
    frame = frame.set_axis(pd.date_range("2020", periods=len(frame))).set_axis(range(5), axis=1)
    fitted = clone(template).fit(frame[:300])
    network, lags = networks(fitted)[-1], fitted.lags_
    errors = (frame[300:] - fitted.predict(frame[300:]))[lags:]
    density = multivariate_normal(cov=np.linalg.inv(network.precision))
    assert fitted.score(frame[300:]) == pytest.approx(density.logpdf(errors).mean())
    assert lags == network.lags and network.forecast(1)["time"][0] == frame.index[300]
    with pytest.raises(tvnets.DataError, match="order that they had"):
        fitted.score(frame[[1, 0, 2, 3, 4]])
    with pytest.raises(tvnets.DataError, match="named by text"):
        clone(template).fit(frame.rename(columns={0: "a"}))
    for backward in [frame[::-1], frame.set_axis(frame.index.astype(str))[::-1]] if lags else []:
        with pytest.raises(tvnets.DataError, match="time order"):
            clone(template).fit(backward)
