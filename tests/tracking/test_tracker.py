"""The tracker's state: causal, the same for any chunks, and the same after saving."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvnets
from tvnets import DataError, Tracker, simulate
from tvnets.api.tracker import stream_of
from tvnets.results.checkpoint import dump_stream
from tvnets.results.encoding import encode


@pytest.fixture(scope="module")
def frame():
    """With a break, missing cells, a spike, an outage and a series that starts late."""
    data = simulate.jumping(5, 700, 2, breaks=[400], random_state=1).data.copy()
    data[np.random.default_rng(0).random(data.shape) < 0.02] = np.nan
    data[150, 1], data[:200, 4] = 1e6, np.nan
    times = pd.date_range("2024-01-01", periods=800, freq="h", name="time").delete(slice(250, 350))
    return pd.DataFrame(data, times, list("abcde"))


def state(tracker):
    arrays = {}
    header = encode(dump_stream(stream_of(tracker)), "", arrays)
    return header, {name: array.tobytes() for name, array in arrays.items()}


@pytest.fixture(scope="module")
def whole(frame):
    tracker = Tracker().partial_fit(frame)
    assert len(tracker.breaks_) and tracker.network_.coef[:, :, 4].any()
    return state(tracker)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, 699), min_size=1, max_size=12))
def test_any_chunks_give_the_same_state(frame, whole, cuts):
    tracker = Tracker()
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 700], strict=True):
        tracker.partial_fit(frame.iloc[start:stop])
    assert state(tracker) == whole


def test_single_rows_with_shuffled_columns_give_the_same_state(frame, whole):
    tracker = Tracker().partial_fit(frame.iloc[:1])
    for _, row in frame.iloc[1:, ::-1].iterrows():
        tracker.partial_fit(row)
    assert state(tracker) == whole


@pytest.mark.parametrize(
    "options", [{}, {"method": "obcd"}, {"method": "rrls"}, {"factors": 1}, {"refit": "ols", "half_life": "5D"}]
)
def test_saving_and_asking_change_nothing(frame, options, tmp_path):
    tracker = Tracker(**options)
    for start, stop in [(0, 0), (0, 50), (50, 333), (333, 450), (450, 700)]:
        tracker.partial_fit(frame.iloc[start:stop]).save(tmp_path / "state.npz")
        tracker = tvnets.load(tmp_path / "state.npz")
        if stop > 100:
            assert np.isfinite(tracker.forecast(2)["mean"]).all()
    assert state(tracker) == state(Tracker(**options).partial_fit(frame))


def test_a_long_stream_keeps_its_size_and_resumes_exactly(tmp_path):
    data = simulate.stationary(3, 9000, random_state=2).data
    tracker = Tracker(lags=1).partial_fit(data[:4503])
    tracker.save(tmp_path / "early.npz")
    tracker.partial_fit(data[4503:]).save(tmp_path / "late.npz")
    assert (tmp_path / "late.npz").stat().st_size < 1.01 * (tmp_path / "early.npz").stat().st_size
    assert state(tvnets.load(tmp_path / "early.npz").partial_fit(data[4503:])) == state(tracker)


def test_track_is_the_tracker_and_sees_no_later_row(frame):
    history = tvnets.track(frame, every=7)
    for row in (98, 420, 699):
        live = Tracker().partial_fit(frame.iloc[: row + 1]).network_
        np.testing.assert_array_equal(history.at(row=row).coef, live.coef)
        np.testing.assert_array_equal(history.at(row=row).precision, live.precision)
    tracker = Tracker().partial_fit(frame)
    pd.testing.assert_frame_equal(history.breaks, tracker.breaks_)
    pd.testing.assert_frame_equal(history.changes(), tracker.changes_)
    assert set(np.diff(history.rows[1:-1])) == {7}


def test_a_fixed_half_life_is_weighted_least_squares():
    data = np.random.default_rng(3).uniform(size=(3000, 3)) + 1e6  # bounded noise: no row is down-weighted
    data[1:, 1] += 0.1 * (data[:-1, 0] - 1e6)
    tracker = Tracker(1, 64, refit="ols", transform="none").partial_fit(data[:2992])
    root = np.sqrt(0.5 ** (np.arange(2991)[::-1] / 64))[:, None]
    past = np.c_[data[:2991] - 1e6, np.ones(2991)]
    expected = np.linalg.lstsq(past * root, (data[1:2992] - 1e6) * root)[0]
    np.testing.assert_allclose(tracker.network_.coef[0], expected[:3].T, atol=5e-3)


@pytest.mark.parametrize("options", [{}, {"half_life": 10_000}])
def test_the_network_is_never_over_128_rows_old(options):
    history = tvnets.track(simulate.stationary(3, 4000, random_state=3).data, every=16, **options)
    own = np.array([network.coef[0].diagonal() for network in history.networks])
    renewed = history.rows[1:][(own[1:] != own[:-1]).any(axis=1)]
    assert np.diff(renewed).max() <= 128 and renewed[-1] >= 4000 - 128


def test_slow_switches_get_a_network_and_no_alarm():
    history = tvnets.track(np.cumsum(np.random.default_rng(0).random((6000, 8)) < 0.002, axis=0) % 2 * 1.0)
    assert history.rows[0] < 500 and history.breaks.empty


def test_a_tracker_too_large_for_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=4e9))
    with pytest.raises(DataError, match="this machine has 4"):
        Tracker().partial_fit(np.zeros(2000))


def test_units_and_column_order_change_no_edge():
    data = simulate.jumping(6, 900, 1, breaks=[500], random_state=4).data
    order, units = np.array([3, 0, 5, 1, 4, 2]), 10.0 ** np.arange(-3, 3)
    plain, other = (Tracker().partial_fit(rows) for rows in (data, (data * units + 50)[:, order]))
    expected = (plain.network_.coef * units[:, None] / units)[:, order][:, :, order]
    np.testing.assert_allclose(other.network_.coef, expected, rtol=1e-3)
    assert other.breaks_["raised"].tolist() == plain.breaks_["raised"].tolist() != []


@pytest.mark.parametrize("transform", ["log-diff", {1: "log-diff"}])
def test_a_cell_without_a_log_does_not_end_a_stream(transform):
    prices = np.exp(0.01 * simulate.stationary(3, 500, random_state=1).data.cumsum(axis=0))
    bad, missing = prices.copy(), prices.copy()
    bad[200, 1], missing[200, 1] = 0.0, np.nan
    tracker = Tracker(transform=transform).partial_fit(bad[:50])
    with pytest.raises(DataError, match="has no log"):
        tracker.partial_fit(-bad[50:])  # in the warm-up it shows a wrong option
    expected = Tracker(transform=transform).partial_fit(missing)
    np.testing.assert_array_equal(tracker.partial_fit(bad[50:]).network_.coef, expected.network_.coef)
    with pytest.raises(DataError, match="has no log"):
        tvnets.track(bad, transform=transform)


def test_warm_up_says_how_many_rows_remain(frame):
    tracker = Tracker(warm_up=50).partial_fit(frame.iloc[:20])
    with pytest.raises(DataError, match="30 more rows"):
        _ = tracker.network_
    assert tracker.breaks_.empty
    assert tracker.partial_fit(frame.iloc[20:50]).network_.names == list("abcde")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.drop(columns="b"), "lack 'b'"),
        (lambda rows: rows.assign(a=np.inf), "infinite"),
        (lambda rows: rows.assign(a="x"), "not all numbers"),
        (lambda rows: rows.to_numpy(), "no times"),
        (lambda rows: rows.to_numpy()[:, :3], "has 3 series"),
    ],
)
def test_refused_rows_leave_the_tracker_as_it_was(frame, spoil, message):
    tracker = Tracker().partial_fit(frame.iloc[:40])
    before = state(tracker)
    with pytest.raises(DataError, match=message):
        tracker.partial_fit(spoil(frame.iloc[40:50]))
    assert state(tracker) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"half_life": "3D"}, "no dates"),
        ({"half_life": 2}, "too few"),
        ({"method": "obcd", "lags": 0}, "at least one lag"),
        ({"false_alarm_every": 0}, "false_alarm_every"),
        ({"transform": "cube"}, "not known"),
        ({"warm_up": 500}, "has 200 rows"),
        ({"refit": "ols", "half_life": 4, "lags": 8}, "Least squares needs"),
        ({"factors": 3}, "leaves no network"),
    ],
)
def test_impossible_options_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        tvnets.track(simulate.stationary(3, 200).data, **options)


def test_durations_count_as_rows():
    data = simulate.stationary(3, 300).data
    timed = tvnets.track(pd.DataFrame(data, pd.date_range("2024", periods=300, freq="h")), half_life="2D", every="1D")
    plain = tvnets.track(data, half_life=48, every=24)
    np.testing.assert_array_equal(timed.rows, plain.rows)
    np.testing.assert_array_equal(timed.networks[-1].coef, plain.networks[-1].coef)


def test_rows_that_come_newest_first_are_named_as_the_cause():
    frame = pd.DataFrame(tvnets.simulate.stationary(3, 200).data, pd.date_range("2020", periods=200))
    with pytest.raises(tvnets.DataError, match="newest first"):
        tvnets.Tracker().partial_fit(frame[::-1]).forecast(1)


def test_a_calm_stream_spares_the_shortest_member_and_a_change_wakes_it():
    data = np.random.default_rng(0).standard_normal((3264, 4))
    data[3200:, 1] += 1.5 * data[3199:-1, 0]
    tracker, refits = Tracker(1, n_jobs=1).partial_fit(data[:1600]), set()
    for block in data[1600:].reshape(-1, 16, 4):
        refits.add(stream_of(tracker.partial_fit(block)).state.fitted.ensemble.members[0].stop)
    assert sum(1600 < row <= 3200 for row in refits) <= 8  # half of what its half-life of 100 asks for
    assert tracker.network_.coef[0, 1, 0] > 0.5
