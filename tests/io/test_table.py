"""Frames, arrays and recordings become one checked table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tvnets import DataError, read
from tvnets.data.limits import check_size
from tvnets.io.tables import as_table

VALUES = np.random.default_rng(1001).normal(size=(60, 3))
DATES = pd.bdate_range("2020-01-01", periods=60, name="date")
FRAME = pd.DataFrame(VALUES, DATES, ["a", "b", "c"])


def values(table):
    return table.panel.source.values


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME[::-1],
        FRAME.sample(frac=1, random_state=0),
        FRAME.reset_index(),
        FRAME.reset_index()[::-1],
        FRAME.reset_index().astype({"date": str}),
        FRAME.set_axis(DATES.strftime("%d/%m/%Y")),
        FRAME.set_axis(DATES.date),
        FRAME[::-1].reset_index().rename_axis("id"),
        FRAME.astype(object),
        FRAME.astype("Float64"),
        FRAME.stack().to_frame("value"),
        pl.from_pandas(FRAME.reset_index()),
        pl.from_pandas(FRAME.reset_index()).cast({"date": pl.Date}).lazy(),
    ],
)
def test_frames(data):
    before = data.copy() if isinstance(data, pd.DataFrame) else None
    table = as_table(data)
    assert table.names == ("a", "b", "c")
    assert list(table.times) == list(DATES)
    np.testing.assert_array_equal(values(table)[0], VALUES)
    np.testing.assert_array_equal(table.panel.valid_lags[0], range(60))
    assert before is None or (before.equals(data) and not data.attrs)


def test_row_numbers_are_not_times():
    frame = pd.DataFrame(VALUES)
    for data in (frame[::-1], pd.concat([frame, frame])):
        table = as_table(data)
        np.testing.assert_array_equal(values(table)[0], data)
        assert list(table.times) == list(range(len(data)))
    assert as_table(frame[10:]).times[0] == 10


def test_missing_cells():
    masked = np.ma.masked_greater(VALUES, 1)
    for data in (masked, pd.DataFrame(masked).astype("Float64"), masked.tolist()):
        np.testing.assert_array_equal(np.isnan(values(as_table(data))[0]), VALUES > 1)


def test_a_path_equals_what_read_returns(tmp_path):
    runs = pd.concat([FRAME, FRAME[:20]]).set_axis(["a", "a", "b"], axis=1)
    runs.to_csv(path := tmp_path / "runs.csv")
    first, second = as_table(path), as_table(read(path))
    assert (first.names, first.notes, first.recordings) == (second.names, second.notes, (0, 1))
    assert first.names == ("a", "a.1", "b")
    np.testing.assert_array_equal(first.panel.valid_lags, second.panel.valid_lags)


def test_days_without_trading_are_no_gaps():
    days = pd.bdate_range("2020-01-01", periods=200)
    holidays, closed = days.delete([30, 31, 32, 33, 34, 90]), days.delete(range(100, 130))
    for times, restarts in ((holidays, [0]), (closed, [0, 100]), (days.repeat(3), [0])):
        table = as_table(pd.DataFrame(np.ones((len(times), 2)), times))
        assert np.flatnonzero(table.panel.valid_lags[0] == 0).tolist() == restarts


def test_recordings_follow_one_another():
    parts = [FRAME[:40], FRAME[:25][["c", "a", "b"]]]
    stacked = pd.concat(parts, keys=["x", "y"])
    for data in (parts, dict(zip("xy", parts, strict=True)), stacked, stacked.droplevel(0), [VALUES[:40], VALUES[:25]]):
        table = as_table(data)
        assert table.recording_starts.tolist() == [0, 40]
        assert table.panel.valid_lags[0].tolist() == [*range(40), *range(25)]
        np.testing.assert_array_equal(values(table)[0, 40:], VALUES[:25])


def test_dates_sorted_as_text_are_not_recordings():
    frame = pd.DataFrame(VALUES, pd.date_range("2000", periods=60, freq="QS"))
    table = as_table(frame.iloc[np.argsort(frame.index.strftime("%m/%Y"))])
    assert not table.recordings
    np.testing.assert_array_equal(values(table)[0], VALUES)


def test_trials(tmp_path):
    trials = VALUES.reshape(4, 15, 3)
    np.save(tmp_path / "trials.npy", trials)
    for table in (as_table(trials), as_table(list(trials), align=True), as_table(read(tmp_path / "trials.npy"))):
        np.testing.assert_array_equal(values(table), trials)
    assert as_table(trials, align=False).recording_starts.tolist() == [0, 15, 30, 45]
    assert as_table([VALUES[:4], VALUES[:2]], align=True).panel.valid_lags.tolist() == [[0, 1, 2, 3], [0, 1, -1, -1]]


def test_trials_line_up_by_their_clock():
    frame = pd.DataFrame(VALUES[:6], pd.Index([-2, -1, 0, 1, 2, 3], name="ms"))
    table = as_table([frame[:5], frame[1:], frame.drop(0)], align=True)
    assert table.panel.valid_lags.tolist() == [[0, 1, 2, 3, 4, -1], [-1, 0, 1, 2, 3, 4], [0, 1, -1, 0, 1, 2]]
    np.testing.assert_array_equal(values(table)[1, 1:], VALUES[1:6])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.assign(b=[*VALUES[:59, 1], "broken"]), "'b', row 59: 'broken' is not a number"),
        (FRAME.assign(b="text"), "'b', row 0: 'text' is not a number"),
        (FRAME.assign(c=[1, 2, -1e200] * 20), "'c', row 2: the value is infinite, or beyond"),
        (FRAME.assign(c=[1, np.inf] * 30), "'c', row 1: the value is infinite"),
        (np.full((2, 5, 3), np.inf), "row 0 of recording 0"),
        (VALUES * 1j, "complex"),
        (VALUES[:, 0], r"shape \(60,\)"),
        (VALUES[:0], "empty"),
        (FRAME[:0], "empty"),
        ([], "shape"),
        (None, "NoneType"),
        ([[1, 2], [3]], "same number of rows"),
        ([FRAME, FRAME[["a", "b"]]], "only one has 'c'"),
        ([VALUES, VALUES[:0]], "Recording 1: .*empty"),
        (FRAME.T.reset_index(drop=True), "sideways"),
        (FRAME.set_axis(DATES.insert(3, pd.NaT)[:60]), "missing at row 3"),
    ],
)
def test_bad_input(data, message):
    with pytest.raises(DataError, match=message):
        as_table(data)


def test_limits():
    for n_series, lags, rows in ((2000, 3, 5000), (4028, 1, 67), (500, 1, 20), (300, 2, 100)):
        check_size(n_series, lags, rows)
    for size, message in (((1000, 1, 10), "sideways"), ((50_000, 0, 500), "sideways"), ((3000, 9, 9000), "fewer lags")):
        with pytest.raises(DataError, match=message):
            check_size(*size)
