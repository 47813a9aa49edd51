"""Dask frames and arrays, on worker processes, give what the same rows give in memory."""

import os
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tvnets
from tvnets import DataError, simulate
from tvnets.data import large, panel
from tvnets.data.cluster import Partitions, SharedFile
from tvnets.data.reading import text
from tvnets.data.source import Task
from tvnets.data.spool import Spooled
from tvnets.data.table import as_table
from tvnets.passes.design import accumulate, design

ROWS = 3000
VALUES = simulate.jumping(5, ROWS, breaks=[1400], random_state=1003).data
FRAME = pd.DataFrame(VALUES, pd.date_range("2020-01-01", periods=ROWS, name="day"), list("abcde"))
CHUNKS = ((700, 0, 1, 2, 1297, 1000), (2, 3))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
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


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.csv.gz"])
def test_workers_read_a_large_file_themselves(client, tmp_path, monkeypatch, name):
    monkeypatch.setattr(large, "LARGE", 0)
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


def test_a_worker_dies_in_mid_run(client, tmp_path):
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
