"""Format 1 files open with the answers that the version which wrote them gave, and their streams go on."""

import json
import runpy
import tarfile
from pathlib import Path

import numpy as np
import pytest

import tvnets
from tvnets.cli.stream import run_stream

FORMAT_1 = runpy.run_path(str(Path(__file__).with_name("format_1.py")))
TRACKERS, RESULTS, answers = (FORMAT_1[name] for name in ("TRACKERS", "RESULTS", "answers"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(FORMAT_1["BUNDLE"]) as bundle:
        bundle.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def recorded(folder):
    return json.loads((folder / "answers.json").read_text())


def table(folder, name):
    with np.load(folder / "tables.npz") as tables:
        return FORMAT_1["table"](name, tables[name])


def assert_answers(result, expected):
    """Columns that tables have gained since are not compared."""
    found = answers(result)
    assert found.keys() == expected.keys()
    for name, columns in expected.items():
        for key, cells in columns.items():
            close = [pytest.approx(cell, nan_ok=True) if isinstance(cell, float) else cell for cell in cells]
            assert found[name][key] == close, (name, key)


@pytest.mark.parametrize("name", [*TRACKERS, *RESULTS, "command"])
def test_a_file_answers_as_it_did(folder, recorded, name, tmp_path):
    loaded = tvnets.load(folder / f"{name}.npz")
    assert_answers(loaded, recorded[name])
    loaded.save(tmp_path / "again.npz")
    assert_answers(tvnets.load(tmp_path / "again.npz"), recorded[name])


@pytest.mark.parametrize("name", TRACKERS)
def test_a_stream_resumes(folder, recorded, name):
    data, rows, _ = TRACKERS[name]
    frame, expected = table(folder, data), recorded[f"{name} resumed"]
    tracker = tvnets.load(folder / f"{name}.npz").partial_fit(frame.iloc[rows:])
    assert tracker.n_rows_ == len(frame)
    assert list(tracker.network_.transforms.values()) == expected["series 0"]["form"]
    np.testing.assert_allclose(tracker.network_.coef.ravel(), expected["model 0"]["coef"], atol=0.1)
    assert tracker.breaks_["row"].tolist() == pytest.approx(list(map(int, expected["breaks"]["row"])), abs=20)


def test_a_resumed_stream_watches_from_its_first_block(folder):
    frame = table(folder, "plain")
    tracker = tvnets.load(folder / "mid_block.npz").partial_fit(4 * frame.iloc[203:251])
    assert tracker.breaks_["row"].tolist() == [pytest.approx(203, abs=10)]


def test_the_command_resumes(folder, recorded, tmp_path, capsys):
    frame, checkpoint = table(folder, "broken"), tmp_path / "checkpoint.npz"
    checkpoint.write_bytes((folder / "command.npz").read_bytes())
    frame.to_csv(tmp_path / "feed.csv")
    run_stream({"data": str(tmp_path / "feed.csv"), "lags": 1}, {}, checkpoint)
    out, err = capsys.readouterr()
    assert f"Skipped {FORMAT_1['COMMAND_ROWS']} rows" in err
    events = [json.loads(line) for line in out.splitlines()]
    assert [event["row"] for event in events if event["event"] == "alarm"] == [pytest.approx(600, abs=20)]
    added = [(event["kind"], event["source"], event["target"]) for event in events if event["event"] == "edge_added"]
    assert ("granger", "a", "c") not in added  # it was announced before the checkpoint
    tracker = tvnets.load(checkpoint)
    assert tracker.n_rows_ == len(frame)
    assert tracker.breaks_["row"].tolist() == pytest.approx([300, 600], abs=20)
