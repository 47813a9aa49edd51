"""Streams of filtered and humming series, and long delays."""

import numpy as np
import pytest
from scipy import signal

import tvnets
from tvnets import Tracker, simulate
from tvnets.api.tracker import stream_of
from tvnets.results.checkpoint import dump_stream


def band(rng, rows):
    sections = signal.butter(4, [0.02, 0.15], "band", fs=1, output="sos")
    return signal.sosfiltfilt(sections, rng.standard_normal((rows + 400, 6)), axis=0)[200:-200]


def spoiled(rng, rows):
    data = band(rng, rows)
    data[rng.integers(0, rows, 6), np.arange(6)] += 15 * data.std()
    return np.where(rng.random(data.shape) < 0.02, np.nan, data)


def humming(rng, rows):
    hum = signal.lfilter([0.3], [1, -2 * 0.98 * np.cos(1.2), 0.98**2], rng.standard_normal((rows, 6)), axis=0)
    return hum + rng.standard_normal((rows, 6))


def count_edges(network):
    return len(network.edges()) + len(network.edges("contemporaneous"))


@pytest.mark.parametrize("make", [band, spoiled, humming])
def test_unrelated_series_get_no_edges_and_no_alarms(make):
    history = tvnets.track(make(np.random.default_rng(0), 2000))
    assert np.mean([count_edges(network) for network in history.networks[::8]]) < 1
    assert not len(history.breaks) and "looks filtered" in history.summary()


def test_recordings_at_different_levels_get_no_edges():
    rng = np.random.default_rng(0)
    assert count_edges(tvnets.track([band(rng, 300) + 5 * rng.standard_normal(6) for _ in range(6)]).at(row=-1)) <= 1


def test_a_low_passed_network_is_recovered_and_predicts():
    made = simulate.stationary(6, 3500, random_state=1)
    data = 100 + signal.sosfilt(signal.butter(2, 0.15, fs=1, output="sos"), made.data, axis=0)
    network = Tracker().partial_fit(data[:3000]).network_
    assert simulate.edge_f1(network.coef, made.truth.coef) > 0.85 and network.lags < len(network.coef)
    errors = (data - network.predict(data))[3000:]
    np.testing.assert_allclose(np.mean(errors**2, axis=0), np.linalg.inv(network.precision).diagonal(), rtol=0.4)
    np.testing.assert_allclose(network.forecast(1)["mean"], network.predict(data)[3000])


def test_chunks_checkpoints_and_later_rows_change_nothing(tmp_path):
    data, tracker = spoiled(np.random.default_rng(1), 900), Tracker()
    history, whole = tvnets.track(data), Tracker().partial_fit(data)
    for chunk in np.split(data, [50, 101, 102, 333, 400]):
        tracker.partial_fit(chunk).save(tmp_path / "state.npz")
        tracker = tvnets.load(tmp_path / "state.npz")
        if tracker.n_rows_ == 400:
            np.testing.assert_array_equal(tracker.network_.coef, history.at(row=399).coef)
    np.testing.assert_equal(dump_stream(stream_of(tracker))["state"], dump_stream(stream_of(whole))["state"])
    history.save(tmp_path / "history.npz")
    assert tvnets.load(tmp_path / "history.npz").at(row=-1).forecast(2).equals(history.at(row=-1).forecast(2))


def test_a_long_stream_gains_and_loses_its_filters():
    rng, tracker = np.random.default_rng(0), Tracker(false_alarm_every=np.inf)
    for data, filtered in (rng.standard_normal((3100, 6)), False), (humming(rng, 7200), True):
        assert (len(tracker.partial_fit(data).network_.coef) > tracker.network_.lags) == filtered
    assert len(tracker.partial_fit(rng.standard_normal((8200, 6))).network_.coef) == 1


def test_steps_in_level_raise_alarms_and_are_not_filtered_away():
    data = np.random.default_rng(0).standard_normal((3000, 6)) + 2 * (np.arange(3000) // 700 % 2)[:, None]
    assert tvnets.track(data).breaks["row"].tolist() == pytest.approx([700, 1400, 2100, 2800], abs=5)


def test_a_delay_of_20_rows_is_found():
    data = np.random.default_rng(0).standard_normal((1000, 5))
    data[20:, 1] += 0.5 * data[:-20, 0]
    assert tvnets.track(data).at(row=-1).coef[19, 1, 0] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("rise", [0.3, 2.0])
def test_a_shared_trend_in_the_stop_band_gives_no_edges(rise):
    sections = signal.butter(4, [0.07, 0.12], "band", fs=1, output="sos")
    data = signal.sosfiltfilt(sections, np.random.default_rng(1).standard_normal((2000, 10)), axis=0)[250:-250]
    history = tvnets.track(data / data.std() + np.linspace(0, rise, 1500)[:, None])
    assert np.mean([count_edges(network) for network in history.networks[::8]]) < 1.5


def test_large_values_that_coincide_give_no_edges():
    for seed in range(2):
        network = Tracker().partial_fit(np.random.default_rng(seed).lognormal(size=(300, 80))).network_
        assert count_edges(network) <= 1 and network.lags == 1


def test_given_lags_give_the_same_tests_after_saving(tmp_path):
    data = band(np.random.default_rng(2), 900)
    Tracker(lags=1).partial_fit(data[:603]).save(tmp_path / "state.npz")
    resumed, whole = tvnets.load(tmp_path / "state.npz").partial_fit(data[603:]), Tracker(lags=1).partial_fit(data)
    np.testing.assert_array_equal(resumed.network_.p_values(), whole.network_.p_values())
