"""Series that move in only some rows: held, interpolated and slower ones, events, and those that rest at night."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets.data import panel as panel_module
from tvnets.io.tables import as_table
from tvnets.noise.switches import are_unexpected
from tvnets.preprocessing.prepare import prepare

ROWS = 2000


def noise(rows=ROWS, root=0.8, seed=1030):
    return lfilter([1], [1, -root], np.random.default_rng(seed).standard_normal((rows, 6)), axis=0)


def linked(rows=ROWS, root=0.8):
    """Series 0 drives series 1."""
    data = noise(rows, root)
    data[1:, 1] += lfilter([0.4], [1, -root], data[:-1, 0])
    return data


def spaced(data, every=5):
    return pd.DataFrame(np.repeat(data, every, axis=0))[::every].reindex(range(len(data) * every))


def events():
    rng = np.random.default_rng(1031)
    data = 1.0 * (rng.random((ROWS, 6)) < 0.05)
    data[1:, 1] = np.maximum(data[1:, 1], data[:-1, 0] * (rng.random(ROWS - 1) < 0.3))
    return data


def sun(rows, day):
    return np.sin(np.arange(rows) * 2 * np.pi / day).clip(min=0)[:, None]


def pairs(network):
    return [pair for kind in ("granger", "contemporaneous") for pair in network.edges(kind).iloc[:, :2].values.tolist()]


def prepared_rows(data):
    return prepare(as_table(data), "none").panel.source.values[0]


LINKED = {
    "held": lambda: spaced(linked(400)).ffill(),
    "held for long": lambda: spaced(linked(200), 30).ffill(),
    "held walks": lambda: spaced(np.cumsum(linked(400, 0), axis=0)).ffill(),
    "missing between": lambda: spaced(linked(400)),
    "interpolated": lambda: spaced(linked(400)).interpolate(),
    "interpolated and rounded": lambda: spaced(linked(400)).interpolate().round(2),
    "events": events,
    "zero at night, by the hour": lambda: sun(ROWS, 24) * (20 + linked()),
    "zero at night, by the minute": lambda: sun(7200, 1440) * (20 + linked(7200)),
}


@pytest.mark.parametrize("name", LINKED)
def test_the_one_edge_is_found(name):
    found = pairs(tvnets.fit(LINKED[name]()))
    assert found[0] == [0, 1]
    assert len(found) <= 2  # of 45 tests, at a false discovery rate of 5%


def test_interpolated_cells_give_way_to_the_last_value_in_any_blocks(monkeypatch):
    data, slow = noise(), spaced(noise(400, seed=1032))[0]
    data[:, 0] = slow.interpolate()
    monkeypatch.setattr(panel_module, "BLOCK_CELLS", 1)
    monkeypatch.setattr(panel_module, "BLOCK_ROWS", 53)
    np.testing.assert_array_equal(prepared_rows(data), np.c_[slow.ffill(), data[:, 1:]])


def test_holes_that_were_interpolated_are_missing_again():
    holed = pd.DataFrame(noise()).mask(np.random.default_rng(1033).random((ROWS, 6)) < 0.3)
    assert np.mean(np.isnan(prepared_rows(holed.interpolate())) == holed.isna()) > 0.995


@pytest.mark.parametrize("decimals", [0, 1, 2, 12])
@pytest.mark.parametrize("smoothing", [1, 2, 3])
def test_coarse_and_smooth_series_are_not_taken_for_interpolated(decimals, smoothing):
    data = noise()
    for _ in range(smoothing - 1):
        data = lfilter([0.2], [1, -0.95], data, axis=0)
    assert not any("interpolated" in note for note in prepare(as_table(data.round(decimals))).notes)


def test_an_index_that_gained_decimals_is_not_taken_for_interpolated():
    index = 30 + np.cumsum(0.2 + 0.05 * noise(800), axis=0)
    index[:600], index[600:] = index[:600].round(1), index[600:].round(3)
    assert not any("interpolated" in note for note in prepare(as_table(index)).notes)


def test_quarterly_walks_are_forecast_beside_monthly_ones():
    walks = pd.DataFrame(np.cumsum(noise(600, 0), axis=0), pd.date_range("1970", periods=600, freq="MS"))
    table = walks.copy()
    table.loc[table.index.month % 3 > 0, [4, 5]] = np.nan
    network = tvnets.fit(table)
    assert network.context.forms == ("diff",) * 6
    np.testing.assert_allclose(network.forecast(1)["mean"], walks.iloc[-1], atol=0.5)


def test_bad_rows_still_lose_weight_beside_a_held_series():
    data = noise(root=0) * np.random.default_rng(1034).chisquare(3, (ROWS, 1)) ** -0.5
    data[:, 0] = spaced(noise(400))[0].ffill()
    assert any("heavy tails" in note for note in tvnets.fit(data).context.notes)


@pytest.mark.parametrize("name", ["held", "missing between", "interpolated"])
def test_a_tracker_holds_slower_series_in_any_chunks_and_after_saving(name, tmp_path):
    data = LINKED[name]().to_numpy()
    whole = tvnets.Tracker().partial_fit(data)
    assert pairs(whole.network_) == [[0, 1]]
    assert whole.breaks_.empty
    tvnets.Tracker().partial_fit(data[:1003]).save(tmp_path / "state.npz")
    resumed = tvnets.load(tmp_path / "state.npz").partial_fit(data[1003:1010]).partial_fit(data[1010:])
    np.testing.assert_array_equal(resumed.network_.coef, whole.network_.coef)


def test_a_tracker_raises_no_alarm_for_a_loggers_zeros_or_a_noisy_switch():
    data = 20 + noise(root=0.5)
    data[700:705] = 0
    switch = np.arange(ROWS) // 41 % 3 // 2 + 0.02 * noise(root=0, seed=1035)[:, 0]
    assert tvnets.track(data).breaks.empty
    # Its first move is news, since nothing yet shows that it will recur.
    assert set(tvnets.track(np.c_[noise(root=0.5), switch]).breaks["row"]) <= {82}


def resumed_at(row, data, path):
    tvnets.Tracker().partial_fit(data[:row]).save(path)
    return tvnets.load(path).partial_fit(data[row:])


@pytest.mark.parametrize("day", [24, 96])
def test_a_tracker_finds_the_real_edge_and_few_others_among_series_that_are_zero_at_night(tmp_path, day):
    daylight, others = np.maximum(np.sin(np.arange(ROWS) * 2 * np.pi / day), 0)[:, None], []
    for seed in range(1040, 1046):
        data = noise(root=0.5, seed=seed)
        data[1:, 1] += 0.5 * data[:-1, 0]
        data = daylight * (8 + data)
        whole = tvnets.Tracker().partial_fit(data)
        found = {*map(tuple, pairs(whole.network_))}
        assert (0, 1) in found
        assert whole.breaks_.query("row > 2 * @day or kind != 'stuck'").empty  # a long first night is a standstill
        others.append(len(found) - 1 + len(whole.network_.edges("contemporaneous")))
    assert np.mean(others) <= 1
    resumed = resumed_at(1003, data, tmp_path / "state.npz")
    np.testing.assert_array_equal(resumed.network_.p_values(), whole.network_.p_values())


def test_a_tracker_does_not_count_pasted_rows_again(tmp_path):
    data = np.tile(linked(700, root=0.5), (4, 1))
    whole = tvnets.Tracker().partial_fit(data)
    assert pairs(whole.network_) == [[0, 1]]
    assert whole.breaks_.empty
    assert any("repeat" in note for note in whole.network_.context.notes)
    np.testing.assert_array_equal(resumed_at(1003, data, tmp_path / "state.npz").network_.coef, whole.network_.coef)


def test_a_first_move_is_no_news_once_most_series_have_switched_at_times_of_their_own():
    rows, faint = np.arange(150)[:, None], 0.02 * noise(150, 0)
    starts = np.array([10, 30, 50, 70, 90, 200])
    assert not are_unexpected(faint + (starts <= rows) * (rows < starts + 50), 10_000).any()
    assert are_unexpected(faint + (rows >= 40) * (rows < 90), 10_000).all()  # one fault in all of them


@pytest.mark.parametrize("every", [7, 20])
def test_a_tracker_keeps_a_modest_edge_among_held_series(every):
    data = noise(300, 0.5)
    data[1:, 1] += 0.5 * data[:-1, 0]
    assert [0, 1] in pairs(tvnets.Tracker().partial_fit(np.repeat(data, every, axis=0)).network_)


def test_a_tracker_does_not_link_series_that_are_mostly_zero():
    rng = np.random.default_rng(1036)
    data = (rng.random((ROWS, 8)) < 0.04) * rng.gamma(1, 3, (ROWS, 8))
    assert len(pairs(tvnets.Tracker().partial_fit(data).network_)) <= 1
