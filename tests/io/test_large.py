"""A file read in pieces gives what it gives when loaded."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, simulate
from tvnets.core.threads import using_threads
from tvnets.data.source import Memory, Task
from tvnets.fitting.passes import accumulate
from tvnets.io import file_source as files
from tvnets.io import text
from tvnets.io.spool import Spooled
from tvnets.io.tables import as_table

ROWS = 4000
TIMES = pd.date_range("2020-01-01", periods=ROWS + 50, freq="h", name="time").delete(range(2000, 2050))
FRAME = pd.DataFrame(simulate.stationary(4, ROWS, random_state=1002).data.round(5), TIMES, list("abcd"))
FRAME.iloc[::97, 2] = np.nan
RUNS = FRAME.reset_index(drop=True).assign(run=np.repeat(["x", "y"], ROWS // 2))


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(files, "LARGE", 0)
    monkeypatch.setattr(files, "BATCH_CELLS", 2000)
    monkeypatch.setattr(text, "CHUNK", 12_000)


def with_titles(path):
    body = FRAME.to_csv(sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", lineterminator="\r\n")
    path.write_bytes(f"\ufeffMesuré à Paris\r\n\r\n{body}\r\nSource: a logger\r\n".encode())


WRITERS = {
    "plain.csv": FRAME.to_csv,
    "packed.csv.gz": FRAME.to_csv,
    "titles.csv": with_titles,
    "bare.txt": lambda path: np.savetxt(path, FRAME),
    "runs.csv": RUNS.to_csv,
    "remarks.csv": FRAME.assign(remark="two\nlines").to_csv,
    "index.parquet": lambda path: FRAME.to_parquet(path, row_group_size=700),
    "column.parquet": FRAME.reset_index().to_parquet,
    "bare.parquet": pd.DataFrame(FRAME.to_numpy()).to_parquet,
    "runs.parquet": RUNS.to_parquet,
    "levels.parquet": pd.concat([FRAME[:2000], FRAME[:2000]], keys=["x", "y"]).to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_same_as_in_memory(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    streamed, loaded = as_table(path), as_table(tvnets.read(path))
    assert isinstance(streamed.panel.source, Spooled)
    assert (streamed.names, streamed.notes, streamed.recordings) == (loaded.names, loaded.notes, loaded.recordings)
    assert streamed.times.equals(loaded.times)
    np.testing.assert_array_equal(streamed.panel.valid_lags, loaded.panel.valid_lags)
    tasks = [Task(start, stop, np.array) for start, stop in ((0, 5), (3, 1500), (10, 20), (3100, 3101), (3900, ROWS))]
    with using_threads(2):
        for found, expected in zip(streamed.panel.source.run(tasks), loaded.panel.source.run(tasks), strict=True):
            np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(accumulate(streamed.panel, 2).scatter, accumulate(loaded.panel, 2).scatter)


def test_fit_is_the_same(tmp_path):
    FRAME.to_parquet(path := tmp_path / "a.parquet")
    streamed, loaded = tvnets.fit(path), tvnets.fit(FRAME)
    assert np.count_nonzero(loaded.coef) > 4
    np.testing.assert_allclose(streamed.coef, loaded.coef, atol=1e-10)


@pytest.mark.parametrize(
    ("verb", "options"), [("segment", {}), ("track", {}), ("states", {"n_states": 2}), ("smooth", {"bandwidth": 600})]
)
def test_changing_networks_are_the_same(tmp_path, verb, options):
    FRAME.to_csv(path := tmp_path / "a.csv")
    streamed, loaded = (getattr(tvnets, verb)(data, lags=1, **options) for data in (path, FRAME))
    assert list(streamed.times) == list(loaded.times)
    np.testing.assert_allclose(streamed.at(row=ROWS - 1).coef, loaded.at(row=ROWS - 1).coef, atol=1e-10)


def test_only_needed_row_groups_are_read(tmp_path, monkeypatch):
    FRAME.to_parquet(path := tmp_path / "a.parquet", row_group_size=500)
    source, read, frames = as_table(path).panel.source, [], files._batches
    monkeypatch.setattr(files, "_batches", lambda file, groups: read.extend(groups) or frames(file, groups))
    list(source.run([Task(500, 1000, np.sum), Task(2900, 3100, np.sum)]))
    assert read == [1, 5, 6]


def test_a_file_is_read_a_bounded_number_of_times(tmp_path, monkeypatch):
    FRAME.to_parquet(path := tmp_path / "a.parquet")
    source, read, frames = as_table(path).panel.source, [], files._batches
    monkeypatch.setattr(files, "_batches", lambda file, groups: read.extend(groups) or frames(file, groups))
    for start in range(0, ROWS, 100):
        np.testing.assert_array_equal(next(source.run([Task(start, start + 70, np.array)]))[0], FRAME[start:][:70])
    assert len(read) == files.ParquetFile.PASSES + 1


@pytest.mark.parametrize("frame", [FRAME[::-1], FRAME.reset_index().melt("time")], ids=["newest first", "long"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_tables_that_need_rearranging_are_loaded(tmp_path, frame, suffix):
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"a.{suffix}")
    source = as_table(path).panel.source
    assert isinstance(source, Memory)
    np.testing.assert_array_equal(source.values[0], FRAME)


@pytest.mark.parametrize(("suffix", "cell"), [("csv", "broken"), ("csv", np.inf), ("parquet", np.inf)])
def test_same_errors(tmp_path, suffix, cell):
    frame = FRAME.astype({"b": type(cell)})
    frame.iloc[3333, 1] = cell
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"a.{suffix}")
    with pytest.raises(DataError, match=r"'b', (line 3335|row 3333)") as loaded:
        tvnets.read(path)
    with pytest.raises(DataError) as streamed, using_threads(2):
        accumulate(as_table(path).panel, 1)
    assert str(streamed.value) == str(loaded.value)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_changes_between_passes(tmp_path, suffix):
    getattr(FRAME, f"to_{suffix}")(path := tmp_path / f"a.{suffix}")
    panel = as_table(path).panel
    getattr(-FRAME, f"to_{suffix}")(path)
    with pytest.raises(DataError, match="changed"):
        accumulate(panel, 1)
