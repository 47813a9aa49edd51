"""One table gives the same numbers and times by every way in."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, Tracker
from tvnets.api.tracker import stream_of
from tvnets.cli.stream import run_stream
from tvnets.data.source import Memory, Task
from tvnets.io import file_source, text
from tvnets.io.tables import as_table

ROWS, WARM_UP = 130, 24
NAMES = ["a", "b", "c"]
HOURS = pd.date_range("2024-01-12 12:00", periods=ROWS, freq="h", unit="us")
DAYS = pd.date_range("2024-02-01", periods=ROWS, unit="us")
MONTHS = pd.date_range("1995-01-01", periods=ROWS, freq="MS", unit="us")
COUNT = pd.Index(np.arange(ROWS))
CLOCK = pd.timedelta_range("20:00:00", periods=ROWS, freq="5min", unit="us")
LAYOUTS = {
    "counted": ({"time": COUNT}, COUNT),
    "seconds": ({"t": COUNT / 4}, COUNT / 4),
    "growing into years": ({"time": COUNT + 1650}, COUNT + 1650),
    "iso": ({"date": HOURS.astype(str)}, HOURS),
    "typed": ({"when": HOURS}, HOURS),
    "day first": ({"date": DAYS.strftime("%d/%m/%Y")}, DAYS),
    "month first": ({"date": HOURS.strftime("%m/%d/%y %H:%M")}, HOURS),
    "offsets": ({"stamp": HOURS.strftime("%Y-%m-%dT%H:%M:%S+00:00")}, HOURS.tz_localize("UTC")),
    "date and clock": ({"day": HOURS.strftime("%d.%m.%Y"), "clock": HOURS.strftime("%I:%M %p")}, HOURS),
    "time of day": ({"clock": (pd.Timestamp(0) + CLOCK).strftime("%H:%M:%S")}, CLOCK),
    "year and month": ({"year": MONTHS.year, "month": MONTHS.month}, MONTHS),
    "packed": ({"date": 100 * MONTHS.year + MONTHS.month}, MONTHS),
    "unix": ({"timestamp": HOURS.as_unit("ms").asi8}, HOURS),
    "counter and date": ({"id": COUNT, "date": DAYS.astype(str)}, DAYS),
    "day and HHMM": ({"Year": HOURS.year, "Day": HOURS.day_of_year, "HHMM": 100 * HOURS.hour}, HOURS),
    "any name": ({"k": COUNT}, COUNT),
    "diary": ({"dayno": COUNT // 5, "beep": COUNT % 5}, COUNT // 5 * 1000 + COUNT % 5),
    "recordings": ({"run": np.repeat(["x", "y"], ROWS // 2), "time": COUNT}, COUNT),
}


def numbers(seed):
    random = np.random.default_rng(seed)
    values = random.standard_normal((ROWS, 3)).round(3)
    values[random.random(values.shape) < 0.03] = np.nan
    return values


def table_of(layout, seed=0):
    return pd.DataFrame(LAYOUTS[layout][0] | dict(zip(NAMES, numbers(seed).T, strict=True)))


def of_table(data):
    table = as_table(data)
    [values] = table.panel.source.run([Task(0, ROWS, np.array)])
    return table.names, values[0], table.times, table.recording_starts


def of_tracker(tracker):
    stream = stream_of(tracker)
    recent = stream.recent()
    return stream.names, recent.values, recent.times, np.append(0, np.flatnonzero(stream.state.steps.last(ROWS) < 0))


def in_chunks(frame, random, path):
    """Frames of any length, rows as mappings and as Series, and saving both before and after the schema is settled."""
    tracker, start = Tracker(warm_up=WARM_UP), 0
    while start < ROWS:
        way = random.integers(4) if start else 0
        part = frame.iloc[start : start + (random.integers(1, 12) if way > 1 else 1)]
        tracker.partial_fit([part.to_dict("records")[0], part.iloc[0], part, part.iloc[:, ::-1]][way])
        if start <= 5 < start + len(part) or start <= 60 < start + len(part):
            tracker.save(path)
            tracker = tvnets.load(path)
        start += len(part)
    return tracker.partial_fit(frame[:0])


@pytest.mark.parametrize(("seed", "layout"), list(enumerate(LAYOUTS)))
def test_every_way_in_gives_the_same_table(seed, layout, tmp_path, monkeypatch):
    frame, random, path = table_of(layout, seed), np.random.default_rng(seed), tmp_path / "table.csv"
    separator = random.choice([",", ";", "\t"])
    frame.to_csv(path, index=False, sep=separator, decimal="," if separator == ";" else ".")
    frame.to_parquet(tmp_path / "table.parquet", row_group_size=random.integers(20, 60))
    monkeypatch.setattr("tvnets.cli.stream.LINES", int(random.choice([1, 7, 1024])))
    run_stream({"data": str(path), "warm_up": WARM_UP}, {"decimal": "," if separator == ";" else None}, tmp_path / "s")
    found = {
        "frame": of_table(frame),
        "file": of_table(path),
        "dask": of_table(dd.from_pandas(frame, npartitions=int(random.integers(2, 5)))),
        "stream": of_tracker(tvnets.load(tmp_path / "s")),
        "tracker": of_tracker(Tracker(warm_up=WARM_UP).partial_fit(frame)),
        "chunks": of_tracker(in_chunks(frame, random, tmp_path / "state.npz")),
    }
    monkeypatch.setattr(file_source, "LARGE", 0)
    monkeypatch.setattr(text, "CHUNK", 600)
    monkeypatch.setattr("tvnets.io.heading.HEAD", 20)
    for large in (path, tmp_path / "table.parquet"):
        assert not isinstance(as_table(large).panel.source, Memory)
        found[large.name] = of_table(large)
    for way, (names, values, times, starts) in found.items():
        assert list(names) == NAMES, way
        np.testing.assert_array_equal(values, numbers(seed), err_msg=way)
        assert times.tolist() == LAYOUTS[layout][1].tolist(), way
        assert starts.tolist() == ([0, ROWS // 2] if layout == "recordings" else [0]), way


def test_a_tracker_and_track_give_the_same_network():
    frame = pd.DataFrame(tvnets.simulate.stationary(3, ROWS).data, columns=NAMES).assign(time=COUNT)
    frame.attrs["transform"] = {"a": "diff"}
    tracked, expected = Tracker().partial_fit(frame).network_, tvnets.track(frame).networks[-1]
    assert tracked.names == NAMES and tracked.context.recipe.forms[0] == "diff" and tracked.coef.any()
    np.testing.assert_array_equal(tracked.coef, expected.coef)


def test_a_series_that_is_named_like_a_time_stays_one():
    frame = pd.DataFrame(numbers(0), columns=["a", "t", "day"])
    tracker = Tracker(warm_up=WARM_UP)
    for row in frame.to_dict("records"):
        tracker.partial_fit(row)
    names, values, *_ = of_tracker(tracker)
    assert names == as_table(frame).names == ("a", "t", "day")
    np.testing.assert_array_equal(values, frame)


def test_a_tracker_of_the_first_format_keeps_time_as_a_series():
    """The file holds the first 5 rows. Never make it again: users have files like it."""
    frame = table_of("counted")
    tracker = tvnets.load(Path(__file__).with_name("time_as_series_1.npz")).partial_fit(frame[5:])
    assert tracker.network_.names == ["time", *NAMES] and tracker.n_rows_ == ROWS


def test_a_time_of_zero_needs_no_log():
    frame = table_of("counted").assign(**dict(zip(NAMES, np.exp(numbers(0)).T, strict=True)))
    tracker = Tracker(transform="log").partial_fit(frame[:1]).partial_fit(frame[1:])
    assert tracker.network_.names == NAMES


@pytest.mark.parametrize("seen", [10, 100])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(date="soon"), "'soon' is not a time"),
        (lambda rows: rows.assign(a="x"), "'x' is not a number"),
        (lambda rows: rows.assign(a=np.inf), "infinite"),
        (lambda rows: rows.drop(columns="b"), "lack 'b'"),
        (lambda rows: rows.assign(d=1.0), "add 'd'"),
    ],
)
def test_a_refused_row_is_forgotten(seen, spoil, message):
    frame = table_of("iso")
    tracker = Tracker().partial_fit(frame[:seen])
    with pytest.raises(DataError, match=message):
        tracker.partial_fit(spoil(frame[seen : seen + 1]))
    _, values, times, _ = of_tracker(tracker.partial_fit(frame[seen:]))
    np.testing.assert_array_equal(values, numbers(0))
    assert times.equals(HOURS)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table_of("iso")[::-1], "newest first"),
        (table_of("iso").melt("date").sort_values("date"), "is long"),
        (table_of("counted").assign(time=COUNT // 2, run=["x", "y"] * (ROWS // 2)), "alternate"),
        (table_of("iso").assign(date=(HOURS - pd.Timedelta(days=9)).strftime("%d/%m/%Y %H:%M")), "told apart"),
    ],
)
def test_a_tracker_refuses_what_only_a_whole_table_can_settle(frame, message):
    with pytest.raises(DataError, match=message):
        Tracker().partial_fit(frame)


def test_a_stream_starts_a_recording_whenever_a_label_returns(tmp_path):
    table_of("counted").assign(run=np.where(COUNT // 30 % 2, "task", "rest")).to_csv(tmp_path / "feed.csv", index=False)
    run_stream({"data": str(tmp_path / "feed.csv")}, {"recording": "run"}, tmp_path / "state.npz")
    assert of_tracker(tvnets.load(tmp_path / "state.npz"))[3].tolist() == [0, 30, 60, 90, 120]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_streams_and_large_files_from_windows(encoding, tmp_path, monkeypatch):
    table_of("iso").rename(columns={"a": "°C"}).to_csv(path := tmp_path / "feed.csv", index=False, encoding=encoding)
    run_stream({"data": str(path)}, {}, tmp_path / "state.npz")
    monkeypatch.setattr(file_source, "LARGE", 0)
    monkeypatch.setattr(text, "CHUNK", 600)
    monkeypatch.setattr("tvnets.io.heading.HEAD", 20)
    for names, values, *_ in (of_tracker(tvnets.load(tmp_path / "state.npz")), of_table(path)):
        assert names == ("°C", "b", "c")
        np.testing.assert_array_equal(values, numbers(0))


def test_dask_may_partition_the_times_apart_from_the_values(tmp_path):
    dd.from_pandas(table_of("typed"), npartitions=4).to_parquet(tmp_path, write_index=False)
    _, values, times, _ = of_table(dd.read_parquet(tmp_path).repartition(partition_size=2000))
    np.testing.assert_array_equal(values, numbers(0))
    assert times.equals(HOURS)


def test_a_stream_keeps_to_the_formats_of_its_first_lines(tmp_path, capsys, monkeypatch):
    frame = table_of("day first").assign(a=[f"{value:.2f} kg" for value in np.cos(COUNT**2)])
    frame.loc[100, "date"], frame.loc[110, "a"], frame.loc[120, "a"] = "05/13/2024", "3", "3 g"
    frame.to_csv(tmp_path / "feed.csv", index=False)
    monkeypatch.setattr("tvnets.cli.stream.LINES", 1)
    run_stream({"data": str(tmp_path / "feed.csv")}, {}, tmp_path / "state.npz")
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["row"] == ROWS - 1
    assert "line 102: '05/13/2024' is not a time" in err and "missing rows: 3" in err
    values = of_tracker(tvnets.load(tmp_path / "state.npz"))[1]
    assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == [100, 110, 120]
