import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError
from tvnets.core.events import Break, Change
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.preprocessing.recipe import Recipe
from tvnets.results.context import Context
from tvnets.results.store import Store

DAYS = pd.date_range("2020-01-01", periods=20, freq="2D", unit="s")


def estimate(weight, n=3, lags=1):
    coef = np.zeros((lags, n, n))
    coef[-1, 1, 0] = weight
    evidence = EdgeTests(400.0, np.full((n, n), 30.0), np.abs(coef[-1]) / 9, np.ones((n, n)), np.abs(coef[-1]))
    return Estimate(Model(coef, np.zeros(n), np.eye(n)), evidence)


def series_over(times, rows=(0, 10), events=(), **context):
    context = Context(("a", "b", "c"), np.arange(3), pd.Index(times), **context)
    return tvnets.NetworkSeries([estimate(0.1), estimate(0.2, lags=2)], rows, context, *events)


@pytest.mark.parametrize(
    ("times", "last_before", "first_after"),
    [
        (DAYS, "2020-01-20 23:59:59.5", "2020-01-21"),
        (DAYS, dt.date(2020, 1, 20), np.datetime64("2031")),
        (DAYS.tz_localize("Asia/Tokyo"), pd.Timestamp("2020-01-20 14:59Z"), "2020-01-21"),
        (DAYS.date, "2020-01-20", dt.date(2020, 1, 21)),
        (pd.period_range("2000Q1", periods=20, freq="Q"), "2002-06-30", "2002Q3"),
        (pd.to_timedelta(np.arange(20), unit="s"), "9500ms", dt.timedelta(seconds=10)),
        (pd.to_timedelta(np.arange(20), unit="s"), "9.5", "10"),
        (pd.to_timedelta(np.arange(20), unit="s").as_unit("ns"), "9s", "10s"),
        (pd.RangeIndex(20), 9.9, np.int64(10)),
        (np.arange(20) / 4, 2, "2.5"),
        ([f"t{k}" for k in range(20)], "t9", "t10"),
        (pd.MultiIndex.from_product([["x", "y"], range(10)]), ("x", 9), ("y", 0)),
    ],
)
def test_at_finds_the_last_row_at_or_before(times, last_before, first_after):
    series = series_over(times)
    assert (series.at(last_before).lags, series.at(first_after).lags) == (1, 2)
    assert (series.at(row=9).lags, series.at(row=10).lags, series.at(row=-1).lags) == (1, 2, 2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ({}, "either"),
        ({"time": "2020-02-01", "row": 5}, "either"),
        ({"time": "soon"}, "not a time"),
        ({"time": pd.NaT}, "not a time"),
        ({"time": 7}, "row="),
        ({"time": "2019"}, "before the data"),
        ({"row": 20}, "0 to 19"),
        ({"row": 1.5}, "whole number"),
        ({"row": 3}, "first is at row 4"),
        ({"row": 5, "recording": 0}, "one clock"),
    ],
)
def test_at_says_what_is_wrong(ask, message):
    with pytest.raises(DataError, match=message):
        series_over(DAYS, rows=(4, 10)).at(**ask)


def test_recordings_that_share_their_times():
    events = [Break(10, 9, 12, ("granger", "scale"), 1e-3, series=(2,))], [Change(10, "granger", 0, 1, 0, 0.2, 1e-4)]
    series = series_over(
        [*range(8), *range(12)], events=events, recordings=("rest", "task"), recording_starts=np.array([0, 8])
    )
    assert (series.at(1, recording="task").lags, series.at(row=2, recording="task").lags) == (1, 2)
    with pytest.raises(DataError, match="recording="):
        series.at(3)
    with pytest.raises(DataError, match="no recording 'nap'"):
        series.at(3, recording="nap")
    assert series.breaks.loc[0, ["time", "recording", "kind", "series"]].tolist() == [
        2,
        "task",
        "granger, scale",
        ("c",),
    ]
    assert series.changes().loc[0, ["source", "target", "change"]].tolist() == ["a", "b", "appeared"]
    assert series.changes("contemporaneous").empty


def test_empty_tables_have_all_their_columns():
    full = series_over(DAYS, events=([Break(10, 9, 12, ("scale",), 0.0, 14)], [Change(10, "granger", 0, 1, 1, 2, 0)]))
    empty = series_over(DAYS)
    pd.testing.assert_frame_equal(empty.breaks, full.breaks[:0])
    pd.testing.assert_frame_equal(empty.changes(), full.changes()[:0])


def test_tables_over_time_equal_each_network_s_own(tmp_path):
    """The lags, the transforms and the analysed series all change, as they may in a stream."""
    early, late, store = Recipe(("none",) * 4, np.array([0, 2, 3])), Recipe(("diff",) * 4, np.arange(4)), Store()
    repeated = estimate(0.5)
    for item in ((estimate(0.3), early), (repeated, early), (repeated, early), (estimate(0.4, 4, 2), late)):
        store.append(*item)
    tvnets.NetworkSeries(store, [2, 4, 6, 8], Context.plain("abcd", DAYS)).save(tmp_path / "series.npz")
    series = pickle.loads(pickle.dumps(tvnets.load(tmp_path / "series.npz")))
    assert series.edges()["target"].tolist() == ["c", "c", "c", "b"]
    assert [network.transforms["a"] for network in series.networks[2:]] == ["none", "diff"]
    assert series.networks[0].p_values().isna().to_numpy().sum() == 5
    for row, network in zip(series.rows, series.networks, strict=True):
        for kind in ("granger", "contemporaneous", "long_run"):
            part = series.edges(kind).query(f"row == {row}").drop(columns=["row", "time"]).reset_index(drop=True)
            pd.testing.assert_frame_equal(part, network.edges(kind))
        net = series.connectedness().query(f"row == {row}").set_index("series")["net"]
        np.testing.assert_allclose(net, network.connectedness().net[net.index])


def test_a_long_sparse_series_is_small(tmp_path):
    store = Store(estimate(k / 1000, n=60) for k in range(1, 500))
    series = tvnets.NetworkSeries(store, range(499), Context.plain(range(60)))
    store.append(estimate(1.0, n=60))
    series.save(tmp_path / "long.npz")
    assert (tmp_path / "long.npz").stat().st_size < 499 * 60 * 60 * 8 / 10
    np.testing.assert_array_equal(series.edges()["weight"], np.arange(1, 500) / 1000)
