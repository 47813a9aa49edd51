"""`tvnets track -`. Most tests feed it a file in this process; those about pipes and signals start the command."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, Tracker, simulate
from tvnets.cli.stream import run_stream
from tvnets.cli.stream.checkpoint import reserved
from tvnets.results.atomic import replacing

COMMAND = [sys.executable, "-c", "from tvnets.cli import main; main()", "track", "-"]


@pytest.fixture(scope="module")
def frame():
    times = pd.date_range("2024-01-13 20:00", periods=900, freq="min", name="time", unit="us")
    return pd.DataFrame(simulate.jumping(5, 900, breaks=[500], random_state=1).data, times, list("abcde")).round(4)


@pytest.fixture(scope="module")
def lines(frame):
    return frame.to_csv().splitlines()


@pytest.fixture
def run(tmp_path, capsys):
    def run(lines, checkpoint=None, read_options=None, end="\n", **options):
        (tmp_path / "feed.csv").write_text("\n".join(lines) + end, encoding="utf-8")
        run_stream({"data": str(tmp_path / "feed.csv"), **options}, read_options or {}, checkpoint)
        out, err = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()], err

    return run


def test_events_tell_the_story_of_the_tracker(run, frame, lines):
    events, _ = run(lines)
    tracker = Tracker().partial_fit(frame)
    [alarm] = [event for event in events if event["event"] == "alarm"]
    assert (alarm["row"], alarm["raised"]) == tuple(tracker.breaks_.iloc[0][["row", "raised"]])
    assert alarm["time"] == frame.index[alarm["row"]].isoformat() and alarm["edges"]
    assert alarm["size"] == tracker.breaks_["size"].item()
    weights = [edge["weight"] for edge in events[-1]["edges"] if edge["kind"] == "granger"]
    assert events[-1]["event"] == "network" and weights == tracker.network_.edges()["weight"].tolist()
    turns = Counter((e["kind"], e["source"], e["target"]) for e in events if e["event"].startswith("edge"))
    assert max(turns.values()) == 2  # some came and went, and none came back


def test_malformed_lines_are_reported_and_count_as_missing_rows(run, frame, lines, tmp_path):
    bad, expected = list(lines), frame.copy()
    faults = {3: "garbage", 30: lines[29] + ",1", 200: lines[199][:30], 201: "x" + lines[200], 400: '"open'}
    faults |= {600: lines[599] + "kg", 601: lines[600].rsplit(",", 1)[0] + ",inf"}
    for number, line in faults.items():
        bad[number - 1], expected.iloc[number - 2] = line, np.nan
    _, err = run([*bad[:700], "", lines[0], *bad[700:]], tmp_path / "state.npz")
    assert all(f"line {number}" in err.lower() for number in faults) and "missing rows: 7" in err
    saved = tvnets.load(tmp_path / "state.npz")
    assert saved.n_rows_ == 900
    np.testing.assert_array_equal(saved.network_.coef, Tracker().partial_fit(expected).network_.coef)


@pytest.mark.parametrize(("stop", "again"), [(40, 1), (300, 301), (520, 100)])
def test_resuming_gives_the_same_events(run, lines, tmp_path, stop, again):
    first, _ = run(lines[: stop + 1], tmp_path / "state.npz")
    second, err = run([lines[0], *lines[again:]], tmp_path / "state.npz")
    assert first[:-1] + second == run(lines)[0]
    assert f"Skipped {stop + 1 - again} rows" in err


def test_rows_that_share_the_last_time_are_not_lost(run, frame, tmp_path):
    lines = frame.set_axis(frame.index.floor("3min")).to_csv().splitlines()
    run(lines[:302], tmp_path / "state.npz")
    run([lines[0], *lines[302:]], tmp_path / "state.npz")
    assert tvnets.load(tmp_path / "state.npz").n_rows_ == 900


@pytest.mark.parametrize("wrong", [250, 299])
@pytest.mark.parametrize("again", [1, 301])
def test_a_row_dated_far_ahead_neither_loses_nor_repeats_rows(run, lines, tmp_path, wrong, again):
    lines = [line.replace("2024", "2042", 1) if k == wrong + 1 else line for k, line in enumerate(lines)]
    first, _ = run(lines[:301], tmp_path / "state.npz")
    second, _ = run([lines[0], *lines[again:]], tmp_path / "state.npz")
    assert first[:-1] + second == run(lines)[0]


def test_times_of_another_kind_are_refused_on_resuming(run, frame, lines, tmp_path):
    run(lines[:200], path := tmp_path / "state.npz")
    saved, numbered = path.read_bytes(), frame.reset_index(drop=True)
    for other in (numbered.rename_axis("t"), numbered.rename_axis("time"), frame.tz_localize("UTC").rename_axis("t")):
        with pytest.raises(DataError, match=r"Label all alike|is written as"):
            run(other.to_csv().splitlines(), path)
    assert path.read_bytes() == saved


def test_a_rate_gives_times_that_run_on_after_resuming(run, frame, lines, tmp_path):
    bare, path, rate = frame.to_csv(index=False).splitlines(), tmp_path / "state.npz", {"rate": 256}
    first, _ = run(bare[:301], path, rate, half_life="1s")
    with pytest.raises(DataError, match="not made with rate=100"):
        run(bare, path, {"rate": 100}, half_life="1s")
    second, _ = run([bare[0], *bare[301:]], path, rate, half_life="1s")
    assert first[:-1] + second == run(bare, None, rate, half_life="1s")[0]
    table = tvnets.track(tmp_path / "feed.csv", half_life="1s", read_options=rate)
    np.testing.assert_array_equal(tvnets.load(path).network_.coef, table.networks[-1].coef)
    assert tvnets.load(path).forecast(1)["time"][0].total_seconds() == pytest.approx(900 / 256)
    with pytest.raises(DataError, match="times of its own"):
        run(lines, None, rate)


def test_a_checkpoint_of_the_first_format_opens_and_resumes(run, tmp_path):
    """The file was made from the first 130 of these rows. Never make it again: users have files like it."""
    random, data = np.random.RandomState(0), np.zeros((600, 3))  # this generator's stream is frozen
    for row in range(1, 600):
        data[row] = random.standard_normal(3) + np.array([0, 0.8 * data[row - 1, 0], 0])
    lines = pd.DataFrame(data, columns=list("abc")).round(3).rename_axis("time").to_csv().splitlines()
    path = tmp_path / "state.npz"
    path.write_bytes(Path(__file__).with_name("checkpoint_1.npz").read_bytes())
    assert tvnets.load(path).n_rows_ == 130 and tvnets.load(path).network_.granger.loc["b", "a"] > 0.6
    events, err = run(lines, path)
    assert "Skipped 130 rows" in err and events[-1]["row"] == 599
    assert tvnets.load(path).network_.granger.loc["b", "a"] == pytest.approx(0.8, abs=0.1)


def test_without_times_input_is_new(run, frame, tmp_path):
    for _ in range(2):
        _, err = run(frame[:150].to_csv(index=False).splitlines(), tmp_path / "state.npz")
    assert "taken as new" in err and tvnets.load(tmp_path / "state.npz").n_rows_ == 300


def test_a_checkpoint_for_something_else_is_refused_and_left(run, frame, lines, tmp_path):
    path = tmp_path / "state.npz"
    run(lines[:200], path)
    before = path.read_bytes()
    for feed, options, message in [
        (lines, {"lags": 3}, "lags=auto, and this run has lags=3"),
        (lines, {"read_options": {"missing": "0"}}, "made with missing="),
        ([lines[0].replace("e", "z").replace("timz", "time"), *lines[1:]], {}, "other columns"),
        (frame.to_csv(index=False).splitlines(), {}, "has a time column"),
    ]:
        with pytest.raises(DataError, match=message):
            run(feed, path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("batch", [1, 1024])
@pytest.mark.parametrize(
    "style",
    [
        {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y %H:%M"},
        {"sep": "\t", "date_format": "%H:%M:%S", "quoting": 1},
        {"date_format": "%Y-%m-%dT%H:%M:%S+00:00"},
    ],
)
def test_dialects_read_alike_in_batches_of_any_size(run, frame, style, batch, monkeypatch):
    part = frame[130:260]  # passes midnight
    expected = run(part.to_csv().splitlines())[0][-1]["edges"]
    monkeypatch.setattr("tvnets.cli.stream.LINES", batch)
    assert run(["\ufeffA title", "", *part.to_csv(**style).splitlines()])[0][-1]["edges"] == expected != []


def test_a_recording_column_restarts_levels_and_resumes(run, frame, tmp_path):
    parts = {f"run{k}": frame[150 * k : 150 * k + 150].reset_index(drop=True) + 9 * k for k in range(3)}
    lines = pd.concat(parts, names=["recording", "time"]).to_csv().splitlines()
    run(lines[:200], tmp_path / "state.npz")
    run(lines, tmp_path / "state.npz")
    expected = tvnets.track(list(parts.values())).networks[-1].coef
    np.testing.assert_array_equal(tvnets.load(tmp_path / "state.npz").network_.coef, expected)


def test_unusable_input_is_refused(run, lines):
    for feed, message in [([], "no data"), (lines[:50], "47 more rows"), ([lines[0], *lines[:0:-1]], "newest first")]:
        with pytest.raises(DataError, match=message):
            run(feed)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_events_come_while_the_pipe_is_open_and_a_signal_saves(lines, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, "--checkpoint", tmp_path / "state.npz"], **pipes) as process:
        process.stdin.write("\n".join(lines[:201]) + "\n2024-01-13 23:2")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["event"] == "edge_added"
        process.send_signal(signal.SIGTERM)
        last = json.loads(process.stdout.readlines()[-1])
        assert process.wait() == 143
    assert last["event"] == "network" and tvnets.load(tmp_path / "state.npz").n_rows_ == last["row"] + 1 == 200


def test_incidents_sensors_and_spikes_are_events_once_each(run, frame, tmp_path):
    frame[:450].to_csv(healthy := tmp_path / "healthy.csv")
    data, options = frame[:450].copy(), {"reference": [str(healthy)]}
    data.iloc[201, 1] += 50
    data.iloc[300:340, 3] = np.nan
    lines = data.to_csv().splitlines()
    events = [event for event in run(lines, **options)[0] if "raised" in event]
    assert [(event["event"], event.get("kind"), event["series"][0]) for event in events] == [
        ("alarm", "level", "b"),
        ("outlier", None, "b"),
        ("ended", "ended", "b"),
        ("alarm", "missing", "d"),
        ("ended", "ended", "d"),
    ]
    first, _ = run(lines[:203], tmp_path / "state.npz", **options)
    assert first[-2] == events[0] and events[0]["raised"] == 201  # in the middle of a block
    second, _ = run(lines, tmp_path / "state.npz", **options)
    assert [event for event in first + second if "raised" in event] == events
    with pytest.raises(DataError, match="reference=none"):
        run(lines, tmp_path / "state.npz")


def test_a_half_written_line_waits_for_the_next_run(run, lines, tmp_path):
    first, err = run([*lines[:300], lines[300][:-3]], tmp_path / "state.npz", end="")
    assert "half written" in err and tvnets.load(tmp_path / "state.npz").n_rows_ == 299
    assert first[:-1] + run(lines, tmp_path / "state.npz")[0] == run(lines)[0] == run(lines, end="")[0]


@pytest.mark.parametrize(("stop", "again"), [(300, 1), (330, 1), (330, 331)])
def test_the_hour_that_summer_time_repeats_is_as_in_the_file(run, frame, tmp_path, stop, again):
    local = pd.date_range("2024-10-26 22:00", periods=900, freq="min", tz="Europe/Berlin").tz_localize(None)
    lines = frame.set_axis(local.rename("time")).to_csv().splitlines()
    run(lines)
    expected = tvnets.track(tmp_path / "feed.csv")
    run(lines[: stop + 1], tmp_path / "state.npz")
    run([lines[0], *lines[again:]], tmp_path / "state.npz")
    by_row = Tracker()
    for chunk in np.array_split(np.arange(900), 70):
        by_row.partial_fit(frame.set_axis(local).iloc[chunk])
    for tracker in (tvnets.load(tmp_path / "state.npz"), by_row):
        np.testing.assert_array_equal(tracker.network_.coef, expected.networks[-1].coef)
        np.testing.assert_array_equal(tracker.scores_.index, expected.scores.index)


def test_a_checkpoint_serves_one_stream_which_clears_its_drafts(run, lines, tmp_path):
    path = tmp_path / "state.npz"
    with reserved(path), pytest.raises(DataError, match="Another stream"):
        run(lines, path)
    with replacing(path):
        [draft] = tmp_path.glob("*.tmp")
    path.rename(draft)  # as after a kill
    with replacing(tmp_path / "other.npz"):
        run(lines[:200], path)
        assert not draft.exists() and len(list(tmp_path.glob("*.tmp"))) == 1
