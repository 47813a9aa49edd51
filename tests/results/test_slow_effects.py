"""Effects that are spread thinly over many lags, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.results.context import Context


def thin(size, rows, seed):
    """Series 0 moves series 1 by `size` at each of 12 lags. Gives the rows and the true network."""
    shocks = np.random.default_rng(seed).standard_normal((rows, 4))
    shocks[:, 1] += lfilter([0, *[size] * 12], [1, -0.4], shocks[:, 0])
    coef = np.zeros((12, 4, 4))
    coef[0], coef[:, 1, 0] = 0.4 * np.eye(4), size
    estimate = Estimate(Model(coef, np.zeros(4), np.eye(4)), EdgeTests(100.0, *np.zeros((4, 4, 4))))
    return lfilter([1], [1, -0.4], shocks, axis=0) + 10, tvnets.Network(estimate, Context.plain(range(4)))


def response(network, **options):
    table = network.impulse_response(24, "isolated", standardize=False, cumulative=True, **options)
    return table.query("source == 0 and target == 1").iloc[-1]


@pytest.mark.parametrize(("size", "least"), [(0.012, 0.85), (0.025, 0.8), (0.04, 0.8)])
def test_intervals_cover(size, least):
    """Only the largest effect is often clear. A model that ends at `lags` covers none in any run."""
    covered = []
    for seed in range(20):
        data, truth = thin(size, 800, seed)
        network = tvnets.fit(data)
        found, shares = response(network, interval=True), network.connectedness(20, interval=True)
        low, real, high = (part.table.iloc[1, 0] for part in (shares.low, truth.connectedness(20), shares.high))
        covered.append([found["low"] < response(truth)["response"] < found["high"], low < real < high])
    assert (np.mean(covered, axis=0) >= least).all()


def test_without_any_the_model_stays_short():
    networks = [tvnets.fit(thin(0.0, 800, seed)[0]) for seed in range(20)]
    assert sum(len(network.dynamics.coef) > len(network.coef) for network in networks) <= 1


@pytest.fixture(scope="module")
def clear():
    data, truth = thin(0.04, 1500, 20)
    network = tvnets.fit(data, lags=1)
    assert len(network.dynamics.coef) > 12
    return data, truth, network


def test_a_clear_one_is_in_the_responses_and_the_predictions(clear):
    data, truth, network = clear
    assert response(network)["response"] == pytest.approx(response(truth)["response"], rel=0.3)
    new, whole = thin(0.04, 5000, 21)[0], network.dynamics
    errors = [
        new[30:, 1] - network.predict(new)[30:, 1],
        new[30:, 1] - network.intercept[1] - new[29:-1] @ network.coef[0, 1],
    ]
    assert errors[0].var() < 0.98 * errors[1].var()
    expected = whole.intercept + np.einsum("kij,kj->i", whole.coef, data[::-1][: len(whole.coef)])
    np.testing.assert_allclose(network.forecast(1)["mean"], expected)
    np.testing.assert_allclose(network.predict(np.vstack([data, expected]))[-1], expected)
    assert not network.diagnostics().problems


def test_a_short_past_is_still_enough(clear):
    data, _, network = clear
    np.testing.assert_allclose(network.forecast(1, data[:1])["mean"], network.predict(data)[1])
    assert np.isfinite(network.impute(np.where(np.eye(6, 4), np.nan, data[:6]))).all()


def test_units_and_saving_change_nothing(clear, tmp_path):
    data, _, network = clear
    other = tvnets.fit(data * [1e4, 1e-3, 1, 7], lags=1)
    np.testing.assert_allclose(other.connectedness().table, network.connectedness().table, atol=1e-3)
    network.save(tmp_path / "network.npz")
    tables = [found.pdc(3, interval=True) for found in (tvnets.load(tmp_path / "network.npz"), network)]
    pd.testing.assert_frame_equal(*tables)


def test_each_regime_has_its_own(clear):
    data = np.vstack([clear[0], 4 * thin(0.0, 600, 22)[0]])
    history = tvnets.segment(data, lags=1, transform="none")
    assert [len(network.dynamics.coef) > 12 for network in history.networks] == [True, False]
    totals = history.connectedness().groupby("row")["total"].first()
    assert totals.tolist() == pytest.approx([network.connectedness().total for network in history.networks])


@pytest.mark.parametrize("spoil", ["quiet", "gaps"])
def test_rows_that_tell_little_leave_intervals_narrow(spoil):
    random = np.random.default_rng(23)
    if spoil == "quiet":  # in all the rows that the result keeps
        data, factors = random.standard_normal((60_000, 4)), 0
        data[27_000:, 0] *= 1e-3
    else:
        data, factors = random.standard_normal((600, 4)), 1
        data[300:, 0] = data[random.random(data.shape) < 0.2] = np.nan
    assert tvnets.fit(data, factors=factors).connectedness(interval=True).high.total < 5


def test_they_are_found_beside_an_input_and_carry_none_of_its_effect(tmp_path):
    """The input moves series 0, and series 1 answers only that series' own shocks."""
    data, truth = thin(0.04, 3000, 20)
    stimulus = np.random.default_rng(0).standard_normal(3000)
    data[:, 0] += lfilter([3], [1, -0.4], stimulus)
    network = tvnets.fit(data[:2000], lags=1, inputs=stimulus[:2000])
    assert response(network)["response"] == pytest.approx(response(truth)["response"], rel=0.35)
    predicted = network.predict(data, inputs=stimulus)
    assert np.var(data[2000:] - predicted[2000:], axis=0) == pytest.approx(np.ones(4), abs=0.12)
    network.save(tmp_path / "network.npz")
    ahead = tvnets.load(tmp_path / "network.npz").forecast(1, inputs=stimulus[2000:2001])
    np.testing.assert_allclose(ahead["mean"], predicted[2000])
    stimulus[1995] = np.nan  # too far back to matter without them
    ahead = network.forecast(1, data=data[:2000], inputs=stimulus[:2001])
    np.testing.assert_allclose(ahead["mean"], network.predict(data, inputs=stimulus)[2000])


def test_a_forbidden_edge_stays_zero_beside_them(clear):
    data, truth, _ = clear
    network = tvnets.fit(data, lags=1, forbid=[(1, 2)])
    assert response(network)["response"] == pytest.approx(response(truth)["response"], rel=0.3)
    assert not network.dynamics.coef[:, 2, 1].any()
