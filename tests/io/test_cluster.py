"""Dask frames and arrays, on worker processes, give what the same rows give in memory."""

import json
import os
from contextlib import contextmanager, suppress
from functools import partial

import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from typer.testing import CliRunner

import tvnets
from tvnets import DataError, simulate
from tvnets.cli import app
from tvnets.core import threads
from tvnets.data import panel
from tvnets.data.source import Task
from tvnets.fitting.passes import accumulate, design
from tvnets.io import file_source as files
from tvnets.io import text
from tvnets.io.cluster import Cluster, Partitions, SharedFile
from tvnets.io.spool import Spooled
from tvnets.io.tables import as_table

ROWS = 3000
VALUES = simulate.jumping(5, ROWS, breaks=[1400], random_state=1003).data
FRAME = pd.DataFrame(VALUES, pd.date_range("2020-01-01", periods=ROWS, name="day"), list("abcde"))
CHUNKS = ((700, 0, 1, 2, 1297, 1000), (2, 3))


@contextmanager
def two_workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.fixture
def doomed():
    """A cluster of its own for a test that kills a worker, so that no other test waits for a restart."""
    with two_workers() as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(client, monkeypatch):
    monkeypatch.setattr(panel, "BLOCK_CELLS", 1)
    monkeypatch.setattr(panel, "BLOCK_ROWS", 300)


@pytest.mark.parametrize(
    ("spread", "whole"),
    [
        (da.from_array(VALUES, CHUNKS), VALUES),
        (da.from_array(VALUES.reshape(3, -1, 5), (2, 300, 5)), VALUES.reshape(3, -1, 5)),
        (dd.from_pandas(FRAME, 7), FRAME),
        (
            dd.from_pandas(FRAME.reset_index(), 7).query("a > -1 and day > '2022'"),
            FRAME.query("a > -1 and day > '2022'"),
        ),
        (dd.from_pandas(pd.DataFrame(VALUES), 3).reset_index(drop=True), VALUES),
    ],
)
def test_same_as_in_memory(client, spread, whole):
    found, expected = as_table(spread), as_table(whole)
    assert isinstance(found.panel.source, Partitions)
    assert found.names == expected.names
    assert found.times.equals(expected.times)
    np.testing.assert_allclose(accumulate(found.panel, 3).scatter, accumulate(expected.panel, 3).scatter, atol=1e-8)
    tasks = [Task(start, stop, np.array) for start, stop in ((0, 5), (3, 900), (699, 704), (701, 702), (800, 1000))]
    for rows, same_rows in zip(found.panel.source.run(tasks), expected.panel.source.run(tasks), strict=True):
        np.testing.assert_array_equal(rows, same_rows)


def test_verbs(client):
    spread = dd.from_pandas(FRAME, 4)
    np.testing.assert_allclose(tvnets.fit(spread).coef, tvnets.fit(FRAME).coef, atol=1e-9)
    found, expected = tvnets.segment(spread, lags=1), tvnets.segment(FRAME, lags=1)
    assert len(expected.breaks) == 1
    assert found.breaks["time"].tolist() == expected.breaks["time"].tolist()
    np.testing.assert_allclose(*(tvnets.states(rows, n_states=2).probabilities for rows in (spread, FRAME)), atol=1e-6)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.csv.gz"])
def test_workers_read_a_large_file_themselves(client, tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "LARGE", 0)
    monkeypatch.setattr(text, "CHUNK", 15_000)
    path = tmp_path / name
    FRAME.to_parquet(path, row_group_size=400) if "parquet" in name else FRAME.to_csv(path)
    table = as_table(path)
    assert isinstance(table.panel.source, Spooled if "gz" in name else SharedFile)
    assert len(table.notes) == ("gz" in name)
    np.testing.assert_allclose(accumulate(table.panel, 2).scatter, accumulate(as_table(FRAME).panel, 2).scatter)


def test_bad_input(client):
    with pytest.raises(DataError, match="'c', row 2500: the value is infinite"):
        accumulate(as_table(dd.from_pandas(FRAME.replace(VALUES[2500, 2], np.inf), 4)).panel, 1)


def test_a_frame_out_of_order_is_gathered(client):
    table = as_table(dd.from_pandas(FRAME[::-1].reset_index(), 3))
    np.testing.assert_array_equal(table.panel.source.values[0], VALUES)


def test_a_worker_dies_in_mid_run(doomed, tmp_path):
    def moments_or_death(marker, block):
        if block.start == 1500 and not marker.exists():
            marker.touch()
            os._exit(1)
        return design(block, 2).moments()

    spread = as_table(da.from_array(VALUES, (250, 5))).panel
    moments = spread.total(partial(moments_or_death, tmp_path / "died"), 2)
    assert (tmp_path / "died").exists()
    assert moments.count == ROWS - 2
    np.testing.assert_allclose(moments.scatter, accumulate(as_table(VALUES).panel, 2).scatter, atol=1e-8)


def calls_by_worker(stream):
    return pd.Series([task["worker"] for task in stream.data if str(task["key"]).startswith("call-")]).value_counts()


def test_targets_run_on_the_workers(client, monkeypatch):
    values = simulate.stationary(20, 600, 2, random_state=1005).data
    spread, expected = da.from_array(values, (300, 20)), tvnets.fit(values, lags=2)
    with get_task_stream() as small:
        tvnets.fit(spread, lags=2, n_jobs=1)
    monkeypatch.setattr(threads, "WORTH_WORKERS", 0)
    with get_task_stream() as elsewhere:
        tvnets.fit(spread, lags=2, n_jobs=2)  # as many threads here as there
        tvnets.fit(values, lags=2, n_jobs=1)
    with get_task_stream() as stream:
        found = tvnets.fit(spread, lags=2, n_jobs=1)
    assert [len(calls_by_worker(tasks)) for tasks in (small, elsewhere, stream)] == [0, 0, 2]
    np.testing.assert_array_equal(found.coef, expected.coef)
    for kind in ("granger", "contemporaneous"):
        pd.testing.assert_frame_equal(found.edges(kind), expected.edges(kind), check_exact=True)


def test_draws_run_on_the_workers(client):
    with get_task_stream() as stream:
        table = tvnets.stability(da.from_array(VALUES, (500, 5)), draws=40, lags=1)
    assert calls_by_worker(stream).sum() == 3
    assert len(calls_by_worker(stream)) == 2
    pd.testing.assert_frame_equal(table, tvnets.stability(VALUES, draws=40, lags=1))


def test_shared_inputs_are_sent_once_and_outlive_their_worker(doomed, tmp_path, monkeypatch):
    def squares_or_death(marker, shared, start, stop, output):
        if start == 0 and not marker.exists():
            marker.touch()
            os._exit(1)
        output[start:stop] = shared[start:stop] ** 2

    monkeypatch.setattr(threads, "WORTH_WORKERS", 0)
    sent, submit, output = [], doomed.submit, np.zeros(VALUES.shape)
    monkeypatch.setattr(doomed, "submit", lambda *call, **options: sent.append(call) or submit(*call, **options))
    with threads.using_threads(1):
        threads.use_workers(Cluster(doomed))
        threads.fill_rows(partial(squares_or_death, tmp_path / "died", VALUES), [output], 1.0)
    assert (tmp_path / "died").exists()
    assert sum(len(cloudpickle.dumps(call)) for call in sent) < 1.2 * VALUES.nbytes
    np.testing.assert_array_equal(output, VALUES**2)


def command(*words):
    return json.loads(CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout)


def assert_same_edges(found, expected):
    assert expected["edges"]
    pd.testing.assert_frame_equal(pd.DataFrame(found["edges"]), pd.DataFrame(expected["edges"]))


@pytest.mark.parametrize("verb", ["fit", "segment"])
def test_with_a_scheduler_the_workers_read_even_a_small_file(client, tmp_path, monkeypatch, verb):
    FRAME.to_csv(path := tmp_path / "a.csv")
    monkeypatch.setattr(files.File, "run", None)  # in this process
    found = command(verb, path, "--lags", 1, "--scheduler", client.scheduler.address, "-o", tmp_path / "out")
    assert_same_edges(found, command(verb, path, "--lags", 1))
    assert tvnets.load(tmp_path / "out" / "result.npz").context.call == f"tvnets.{verb}('a.csv', lags=1)"


def test_with_a_scheduler_a_worker_may_die(doomed, tmp_path, monkeypatch):
    def die_in_a_later_pass(marker):
        run = files.File.run

        def run_or_die(file, tasks):
            if tasks[0].work is not np.array:
                with suppress(FileExistsError):  # so only one worker dies
                    marker.touch(exist_ok=False)
                    os._exit(1)
            return run(file, tasks)

        files.File.run = run_or_die

    monkeypatch.setattr("tvnets.preprocessing.prepare.SAMPLE_CELLS", 1)
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 1)
    frame = pd.DataFrame(simulate.stationary(5, 30_000, random_state=1005).data, columns=list("abcde"))
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=4000)
    doomed.run(die_in_a_later_pass, tmp_path / "died")
    found = command("fit", path, "--scheduler", doomed.scheduler.address)
    assert (tmp_path / "died").exists()
    assert_same_edges(found, command("fit", path))


@pytest.mark.parametrize(
    ("name", "frame", "more", "message"),
    [
        ("a.csv.gz", FRAME, [], "uncompressed"),
        ("a.csv", FRAME[::-1], [], "oldest to newest"),
        ("a.csv", FRAME[:0], [], "no rows"),
        ("a.csv", FRAME, ["--align"], "one file"),
    ],
)
def test_with_a_scheduler_other_files_are_refused(client, tmp_path, name, frame, more, message):
    frame.to_csv(path := tmp_path / name)
    with pytest.raises(DataError, match=message):
        command("fit", path, *more, "--scheduler", client.scheduler.address)


def test_series_with_volatilities_of_their_own_are_standardised_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 2**12)
    values = simulate.stationary(5, 8000, random_state=1003).data
    values *= np.exp(np.sin(np.arange(8000)[:, None] / [70, 90, 110, 130, 150]))
    remote, local = tvnets.fit(da.from_array(values, chunks=(3000, 5))), tvnets.fit(values)
    assert "volatility_rate" in local.settings
    np.testing.assert_allclose(remote.precision, local.precision, atol=1e-10)
    np.testing.assert_allclose(remote.coef, local.coef, atol=1e-10)
