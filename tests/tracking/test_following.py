"""The networks and alarms, against a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets import Tracker, simulate
from tvnets.simulate import edge_f1, nmsd


def mean_error(history, truth, rows):
    return np.mean([nmsd(history.at(row).coef, truth.at(row).coef) for row in rows])


@pytest.mark.parametrize("kind", ["jumping", "drifting"])
def test_choosing_the_memory_beats_any_fixed_one(kind):
    truth, rows = getattr(simulate, kind)(12, 4000, 1, changed=0.6, random_state=5), range(500, 4000, 50)
    fixed = [mean_error(tvnets.track(truth.data, lags=1, half_life=h), truth, rows) for h in (100, 400, 1600)]
    assert mean_error(tvnets.track(truth.data, lags=1), truth, rows) < min(fixed)


@pytest.mark.parametrize("method", ["subset", "obcd", "rrls"])
def test_every_method_finds_the_network_after_a_break(method):
    truth = simulate.jumping(8, 2500, 2, breaks=[900], random_state=6)
    network = Tracker(method=method).partial_fit(truth.data * 1e3 + 1e5).network_
    assert edge_f1(network.coef, truth.models[-1].coef) > 0.85
    assert edge_f1(network.precision, truth.models[-1].precision) > 0.85
    assert (network.edges()["strength"] > 0).all()


@pytest.mark.parametrize("kind", ["granger", "contemporaneous", "scale", "level"])
def test_each_kind_of_break_raises_its_alarm(kind):
    truth = simulate.jumping(10, 1200, 1, breaks=[900], kind=kind, random_state=7)
    [alarm] = Tracker().partial_fit(truth.data).breaks_.itertuples()
    assert kind in alarm.kind
    assert alarm.earliest <= 900 <= alarm.latest <= alarm.raised < 1020


def test_an_alarm_names_the_edge_or_series_that_changed():
    data = np.random.default_rng(8).standard_normal((1800, 8))
    data[600:, 5] += 0.7 * data[599:-1, 2]
    data[1400:, 0] *= 4
    history = tvnets.track(pd.DataFrame(data, columns=list("abcdefgh")))
    assert history.changes().iloc[0][["source", "target", "change"]].tolist() == ["c", "f", "appeared"]
    assert history.breaks.iloc[1][["kind", "series"]].tolist() == ["scale", ("a",)]


@pytest.mark.parametrize("noise", ["gaussian", "heavy", "garch", "autocorrelated"])
def test_false_alarms_come_no_more_often_than_asked(noise):
    if noise == "autocorrelated":
        data = lfilter([1, 0.9], [1], simulate.stationary(6, 8000, random_state=9).data, axis=0)
    else:
        data = simulate.stationary(6, 8000, noise=noise, random_state=9).data
    assert len(Tracker(1, 500, false_alarm_every=800).partial_fit(data).breaks_) <= 17  # 10 are allowed
    assert 1 <= len(Tracker(1, 500, false_alarm_every=200).partial_fit(data).breaks_) <= 52  # 40 are
    assert Tracker(1, 500).partial_fit(data).breaks_.empty


def test_only_the_latest_alarms_are_kept(monkeypatch):
    monkeypatch.setattr("tvnets.tracking.stream.KEPT_ALARMS", 2)
    data = np.random.default_rng(0).standard_normal((1500, 4)) * np.repeat([1, 6, 1, 6, 1], 300)[:, None]
    every = tvnets.track(data).breaks["raised"].tolist()
    assert len(every) > 2
    assert Tracker().partial_fit(data).breaks_["raised"].tolist() == every[-2:]


@pytest.fixture(scope="module")
def steady():
    return simulate.stationary(6, 2400, 2, random_state=10)


def spoiled(data, place, value):
    data = data.copy()
    data[place] = value(data[place]) if callable(value) else value
    return data


DAMAGE = {
    "spike": (np.s_[1000, 3], 1e300),
    "spike in the warm-up": (np.s_[30, 3], -1e12),
    "bad row": (np.s_[1000], 1e9),
    "sentinel": (np.s_[1000:1030, 3], -9999),
    "step": (np.s_[1000:, 3], lambda x: x + 100),
    "outage": (np.s_[500:900], np.nan),
    "late start": (np.s_[:900, :2], np.nan),
    "flat start": (np.s_[:900, 2], 7.0),
    "scattered gaps": (np.random.default_rng(0).random((2400, 6)) < 0.1, np.nan),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_harms_nothing_after_it(steady, damage):
    tracker = Tracker().partial_fit(spoiled(steady.data, *DAMAGE[damage]))
    assert nmsd(tracker.network_.coef, steady.truth.coef) < 0.03
    alarms = {"step": ["level"], "sentinel": ["stuck"], "outage": ["missing"]}
    assert tracker.breaks_["kind"].tolist() == alarms.get(damage, [])


def test_a_sensor_goes_flat_and_wakes():
    truth = simulate.stationary(4, 10_000, random_state=11)
    tracker = Tracker(lags=1).partial_fit(spoiled(truth.data, np.s_[500:9000, 1], 0.0)[:9000])
    assert not tracker.network_.coef[:, 1].any()
    assert "flat or missing: 1" in tracker.network_.summary()
    assert nmsd(tracker.partial_fit(truth.data[9000:]).network_.coef, truth.truth.coef) < 0.04


def test_constants_copies_and_totals_are_set_aside_and_still_forecast(steady):
    data = steady.data[:1000]
    tracker = Tracker().partial_fit(np.c_[data, np.full(1000, 3.0), 2 * data[:, 0], data.sum(axis=1)])
    np.testing.assert_allclose(tracker.network_.coef[:, :6, :6], Tracker().partial_fit(data).network_.coef, atol=1e-9)
    mean = tracker.forecast(1)["mean"].to_numpy()
    np.testing.assert_allclose(mean[6:], [3, 2 * mean[0], mean[:6].sum()], atol=1e-6)


def test_prices_with_a_split_are_differenced(steady):
    prices = spoiled(100 * np.exp(np.cumsum(0.01 * steady.data, axis=0)), np.s_[1500:, 2], lambda x: x / 2)
    tracker = Tracker().partial_fit(prices)
    assert nmsd(tracker.network_.coef, steady.truth.coef) < 0.03
    np.testing.assert_allclose(tracker.forecast(1)["mean"], prices[-1], rtol=0.03)


def test_a_poor_first_lag_order_does_not_last():
    truth = simulate.jumping(6, 2600, 1, breaks=[600], kind="lag-order", random_state=12)
    history = tvnets.track(truth.data)
    assert history.at(590).lags == 1
    assert nmsd(history.networks[-1].coef, truth.models[-1].coef) < 0.03


def test_levels_and_shared_responses_of_recordings_make_no_edges():
    trials = simulate.stationary(6, 2400, parents=0, random_state=14).data.reshape(40, 60, 6)
    levels = 5 * np.random.default_rng(0).standard_normal((40, 1, 1)) * np.ones(6)
    history = tvnets.track(list(trials + levels))
    assert history.networks[-1].edges().empty and history.breaks.empty
    np.testing.assert_allclose(history.networks[-1].forecast(20)["mean"][-6:], levels[-1, 0], atol=0.8)
    response = 3 * np.sin(np.arange(60)[:, None] / 5 + np.arange(6))
    assert tvnets.track(trials + response).networks[-1].edges().empty


def test_lags_do_not_reach_across_an_outage():
    data = np.random.default_rng(14).standard_normal((3000, 2))
    data[20::20, 1] = 3 * data[19:-1:20, 0]  # an effect only across the gaps
    times = pd.Index(np.arange(3000) + 1000 * (np.arange(3000) // 20), name="second")
    assert len(Tracker(1).partial_fit(data).network_.edges()) == 1
    assert Tracker(1).partial_fit(pd.DataFrame(data, times)).network_.edges().empty


def test_without_lags_only_the_contemporaneous_network_is_left():
    truth = simulate.stationary(6, 1000, 0, random_state=15)
    network = Tracker(0).partial_fit(truth.data).network_
    assert network.lags == 0 and edge_f1(network.precision, truth.truth.precision) == 1


def test_factors_are_held_fixed():
    random = np.random.default_rng(16)
    data = random.standard_normal((1500, 12)) + 2 * lfilter([1], [1, -0.6], random.standard_normal((1500, 1)), axis=0)
    plain, held = (Tracker(1, factors=factors).partial_fit(data).network_ for factors in (0, "auto"))
    assert len(held.edges("contemporaneous")) <= 2 < 10 < len(plain.edges("contemporaneous"))


def test_shared_trends_and_cycles_make_no_edges_and_are_forecast(tmp_path):
    rows = np.arange(2012)[:, None]
    course = 0.005 * rows + 3 * np.sin(2 * np.pi * rows / 24 + np.arange(6))
    data = simulate.stationary(6, 2012, parents=0, random_state=17).data + course
    frame = pd.DataFrame(data, pd.date_range("2024", periods=2012, freq="h"))
    frame = frame[:2000].drop(frame.index[1200:1231])  # an outage must not lose the phase
    Tracker().partial_fit(frame[:1500]).save(tmp_path / "state.npz")
    tracker = tvnets.load(tmp_path / "state.npz").partial_fit(frame[1500:])
    assert tracker.network_.edges().empty and tracker.breaks_.empty
    np.testing.assert_allclose(tracker.forecast(12)["mean"][-6:], course[-1], atol=0.5)
    pd.testing.assert_frame_equal(tracker.forecast(3), Tracker().partial_fit(frame).forecast(3), check_exact=True)


def test_heavy_tailed_days_on_which_all_move_together_keep_the_correlations_unbiased():
    random, n = np.random.default_rng(1017), 20
    data = (random.standard_normal((3000, 1)) + random.standard_normal((3000, n))) / random.gamma(
        3, 1, (3000, 1)
    ) ** 0.5
    covariance = tvnets.track(data, lags=1, transform="none").networks[-1].dynamics.covariance
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    assert correlation[np.triu_indices(n, 1)].mean() == pytest.approx(0.5, abs=0.03)


def test_held_values_near_zero_raise_no_alarm():
    for seed in range(5):
        moves = np.random.default_rng(seed).standard_normal((100, 6))
        moves[30::7, 0] *= 1e-4  # far smaller than its forecast, so that their difference is rounded
        assert tvnets.track(moves.repeat(30, axis=0), warm_up=600).breaks.empty
