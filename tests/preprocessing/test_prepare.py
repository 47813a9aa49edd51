"""What is done to untidy numbers, against the damage that was put in."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import lfilter

import tvnets
from tvnets import DataError, simulate
from tvnets.data import panel as panel_module
from tvnets.io.tables import as_table
from tvnets.preprocessing import prepare as prepare_module
from tvnets.preprocessing.prepare import prepare
from tvnets.preprocessing.source import materialised, preprocessed

ROWS, N = 1500, 12
CASE = simulate.stationary(N, ROWS, random_state=1000)
TIME = np.arange(ROWS)[:, None]
SIZES = np.linspace(0.6, 1.4, N)


def fresh():
    return CASE.data.copy()


def run(data, **options):
    return prepare(as_table(data), **options)


def values(prepared):
    return prepared.panel.source.values[0]


def aside(prepared):
    return {prepared.table.names[one.series]: one.reason for one in prepared.recipe.aside}


def filtered(taps, shocks):
    return lfilter([1], [1, *-np.atleast_1d(taps)], shocks, axis=0)


def noise(*shape, seed=1001):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("kind", ["gaussian", "garch"])
def test_clean_data_is_left_alone(kind):
    data = simulate.stationary(N, ROWS, 2, noise=kind, random_state=1001).data
    prepared = run(data)
    assert prepared.notes == ()
    np.testing.assert_array_equal(values(prepared), data)


def test_differencing_does_not_cross_recordings():
    prepared = run([fresh()[:100], fresh()[100:200]], transform="diff2", clean=False)
    assert list(np.flatnonzero(prepared.panel.valid_lags[0] < 0)) == [0, 1, 100, 101]
    np.testing.assert_allclose(values(prepared)[102:], np.diff(CASE.data[100:200], 2, axis=0))


def test_useless_series_are_set_aside_by_name():
    frame = pd.DataFrame(fresh()).add_prefix("x")
    frame = frame.assign(flat=0.1, blank=np.nan, twin=frame.x3, fahrenheit=32 + 1.8 * frame.x4)
    frame = frame.assign(flag=(frame.index > 700) * 1.0, rare=frame.x0.where(frame.index < 5) ** 2)
    prepared = run(frame)
    reasons = ["constant", "empty", "copy", "copy", "still", "sparse"]
    assert aside(prepared) == dict(zip(frame.columns[N:], reasons, strict=True))
    assert all(name in " ".join(prepared.notes) for name in frame.columns[N:])
    np.testing.assert_array_equal(values(prepared), CASE.data)
    assert aside(run(np.column_stack([fresh(), 0.3 * TIME]))) == {N: "counter"}  # in a frame, it would be the time


@pytest.mark.parametrize(("decimals", "missing"), [(15, 0), (1, 0), (4, 0.15)])
def test_a_total_is_set_aside_wherever_it_stands(decimals, missing):
    frame = pd.DataFrame(fresh()).add_prefix("x").assign(total=CASE.data[:, :4].sum(axis=1)).round(decimals)
    frame = frame.mask(np.random.default_rng(1002).random(frame.shape) < missing)
    for columns in (frame.columns, frame.columns[::-1]):
        prepared = run(frame[columns])
        assert aside(prepared) == {"total": "sum"}
        assert set(columns[prepared.recipe.aside[0].sources]) == {"x0", "x1", "x2", "x3"}


def test_average_reference_in_whole_numbers_loses_the_same_channel_in_any_order():
    frame = pd.DataFrame(20 * (CASE.data - CASE.data.mean(axis=1, keepdims=True))).round().add_prefix("x")
    found = aside(run(frame))
    assert len(found) == 1
    assert aside(run(frame.sample(frac=1, axis=1, random_state=1))) == found


@pytest.mark.parametrize(
    "data",
    [
        noise(30, 80),
        noise(45, 30),
        np.where(TIME == 700, -1e9, CASE.data),
        CASE.data + 1e4 * (TIME > 700),
        np.sign(noise(ROWS, 1) + 0.1 * noise(ROWS, N, seed=1002)),
    ],
    ids=["wide", "nearly wide", "a wild row", "a huge shift", "votes"],
)
def test_no_dependence_is_invented(data):
    assert aside(run(data)) == {}


def test_series_that_agree_only_briefly_both_stay():
    data = fresh()
    data[:1000, 0], data[1100:, 1], data[1000:1100, 1] = np.nan, np.nan, data[1000:1100, 0]
    assert aside(run(data)) == {}


def test_bad_cells_become_missing():
    bad = np.random.default_rng(1003).random((ROWS, N)) < 0.002
    bad[0, 0] = bad[-1, 1] = bad[40:43, 2] = bad[[90, 92, 95], 3] = True
    np.testing.assert_array_equal(np.isnan(values(run(CASE.data + 50 * bad))), bad)


def test_a_bad_price_costs_two_returns_and_a_split_one():
    prices = 100 * np.exp(0.01 * CASE.data.cumsum(axis=0))
    prices[300, 2] *= 10
    prices[800:, 5] /= 1.5
    assert np.argwhere(np.isnan(values(run(prices))[1:])).tolist() == [[299, 2], [300, 2], [799, 5]]


@pytest.mark.parametrize("walks", [False, True])
def test_a_row_that_a_logger_zeroed_becomes_missing(walks):
    data = (fresh().cumsum(axis=0) if walks else fresh()) + np.geomspace(200 if walks else 30, 3000, N)
    data[700] = 0
    assert np.isnan(values(run(data, transform="diff" if walks else "none"))[700 : 701 + walks]).all()


@pytest.mark.parametrize("length", [4, 12, 19, 20, 25])
@pytest.mark.parametrize("series", [1, N])
def test_a_dropout_of_any_length_becomes_missing(length, series):
    data, lost = fresh() + 300, np.zeros((ROWS, N), dtype=bool)
    lost[700 : 700 + length, :series] = True
    np.testing.assert_array_equal(np.isnan(values(run(np.where(lost, 0, data)))), lost)


@pytest.mark.parametrize("spread", [0, 3])
def test_trials_of_unequal_length_get_no_level_from_their_response(spread):
    trials = noise(30, 80, 4) + spread * noise(30, 1, 4, seed=1002)
    response = 20 * np.sin(np.arange(80) / 9)[:, None]

    def left(data):
        panel = prepare(as_table([trial[: 50 + k] for k, trial in enumerate(data)], align=True)).panel
        rows = panel.source.values[panel.valid_lags >= 0]
        return rows - rows.mean(axis=0)

    np.testing.assert_allclose(left(trials + response), left(trials), atol=1e-8)
    assert left(trials).std() == pytest.approx(1, abs=0.04)


def test_real_shocks_survive():
    shocks = noise(ROWS, N)
    shocks[200, 0], shocks[400], shocks[600, 1] = 30, 25 * shocks[400], 40
    shocks[1200:, 3] *= 15
    data = np.column_stack([filtered(0.5, shocks[:, 0]), shocks[:, 1:]])
    data[1:, 2] += 0.4 * filtered(0.5, data[:-1, 1])
    data[1:, 5] += 0.5 * data[:-1, 0]
    data[900:, 4] += 40
    assert not np.isnan(values(run(data))).any()


def test_stuck_stretches_become_missing_but_coarse_series_are_real():
    data = fresh()
    data[500:800, 0] = data[500, 0]
    data[:, 1], data[:, 2] = np.sign(data[:, 1] + 1.5), np.repeat(data[::5, 2], 5)
    data[:, 3], data[:, 4] = np.round(filtered(0.95, noise(ROWS)) / 4), np.maximum(data[:, 4] - 1, 0)
    assert np.argwhere(np.isnan(values(run(data)))).tolist() == [[row, 0] for row in range(500, 800)]


def test_ols_only_loses_what_least_squares_cannot_take():
    data = np.column_stack([CASE.data + 3 * np.sin(TIME), CASE.data[:, 0] + 3 * np.sin(TIME[:, 0]), np.ones(ROWS)])
    data[:, 1] = data[:, 2] + 1e-3 * noise(ROWS)
    data[70, 5] = 500
    prepared = run(data, clean=False)
    assert aside(prepared) == {N: "copy", N + 1: "constant"}
    np.testing.assert_array_equal(values(prepared), data[:, :N])


@pytest.mark.parametrize("length", [10, 30, 300])
def test_levels_are_removed_only_where_they_differ(length):
    assert run(np.split(fresh(), ROWS // length)).notes == ()
    alone = simulate.stationary(N, ROWS, parents=0, random_state=1001).data
    levels = np.repeat(2 * noise(ROWS // length, 1), length, axis=0)
    found = values(run(np.split(alone + levels, ROWS // length)))
    np.testing.assert_allclose(found.mean(axis=0), (alone + levels).mean(axis=0), atol=0.02)

    def persistence(data):
        runs = (data - data.mean(axis=0)).reshape(-1, length, N)
        return np.mean(runs[:, 1:] * runs[:, :-1]) / np.mean(runs**2)

    assert persistence(found) == pytest.approx(persistence(alone), abs=0.04)  # plain demeaning loses 0.13 at 10 rows


@pytest.mark.parametrize("trials", [2, 15])
def test_the_evoked_response_is_removed_and_the_noise_keeps_its_size(trials):
    shocks = noise(trials, ROWS // trials, N)
    prepared = run(shocks + 4 * np.sin(TIME[: ROWS // trials] / 7) * SIZES)
    left = prepared.panel.source.values[prepared.panel.valid_lags >= 0]
    assert len(left) == (trials - 1) * (ROWS // trials)
    assert np.abs(np.cov(left.T) - np.eye(N)).max() < 0.2


SHAPES = {
    "line": 5 * TIME / ROWS,
    "growth": np.exp(3 * TIME / ROWS),
    "daily": 2 * np.sin(2 * np.pi * TIME / 24 + SIZES),
    "odd period": 20 * np.sin(2 * np.pi * TIME / 17.3),
    "yearly on a trend": 3 * np.sin(2 * np.pi * TIME / 365.25) + 8 * TIME / ROWS,
    "weekends": 3.0 * (TIME % 7 > 4),
}


@pytest.mark.parametrize("name", SHAPES)
def test_trends_and_cycles_are_removed_and_the_mean_is_kept(name):
    data = CASE.data + SHAPES[name] * SIZES
    data[::37, 3] = np.nan
    found = values(run(data))
    assert np.nanstd(found - CASE.data, axis=0).max() < 0.25
    np.testing.assert_allclose(np.nanmean(found, axis=0), np.nanmean(data, axis=0))


@pytest.mark.parametrize("shifted", [slice(None), slice(2)])
def test_a_shift_on_a_trend_is_left_whole(shifted):
    data = fresh()
    data[610:, shifted] += 3
    assert np.std(values(run(data + 6 * TIME / ROWS * SIZES)) - data, axis=0).max() < 0.25


def test_cycles_follow_the_calendar_across_holes():
    days = pd.bdate_range("2012", periods=ROWS + 100).delete(range(600, 700))
    season = 3 * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365.25) + 2 * (days.day_of_week == 0)
    prepared = run(pd.DataFrame(CASE.data + season[:, None] * SIZES, days))
    assert "1 year and 1 week" in prepared.notes[0]
    assert np.std(values(prepared) - CASE.data, axis=0).max() < 0.25


@pytest.mark.parametrize(
    "shape",
    [
        3.0 * (TIME > 700),
        2.0 * (TIME * 4 // ROWS),
        2.0 * (TIME * 6 // ROWS % 2),
        filtered([1.94 * np.cos(0.6), -0.94], noise(ROWS, 1)),
        filtered(0.97, noise(ROWS, 1)),
    ],
    ids=["shift", "stairs", "regimes in turn", "rhythm", "wandering"],
)
def test_shifts_and_rhythms_are_not_removed(shape):
    assert run(CASE.data + shape * SIZES).notes == ()


def untidy():
    data = (
        simulate.stationary(N, 4 * ROWS, random_state=1002).data + 3 * np.sin(np.arange(4 * ROWS) * np.pi / 12)[:, None]
    )
    data[:, 0] = 80 * np.exp(0.01 * noise(len(data)).cumsum())
    data[np.random.default_rng(1004).random(data.shape) < 0.001] += 90
    data[2950:3100, 4], data[::41, 5] = 1.0, np.nan
    return np.column_stack([data, data[:, 7], np.ones(len(data))])


@pytest.mark.parametrize("layout", ["one", "recordings", "trials"])
def test_blocks_give_what_the_whole_table_gives(monkeypatch, layout):
    data = untidy()
    data[:, 1:4] += 5 * (np.arange(len(data)) // 1000 % 2)[:, None] * (layout != "one")
    whole = run({"one": data, "recordings": np.split(data, 6), "trials": data.reshape(6, 1000, -1)}[layout])
    assert whole.recipe.baseline
    assert whole.recipe.blanked.any(axis=1).all()
    monkeypatch.setattr(panel_module, "BLOCK_CELLS", 1)
    monkeypatch.setattr(panel_module, "BLOCK_ROWS", 53)
    recipe, raw, valid_lags = whole.recipe, whole.table.panel, whole.panel.valid_lags
    pieces = materialised(preprocessed(raw, recipe, valid_lags, np.arange(float(raw.n_rows))))
    np.testing.assert_allclose(
        pieces.source.values[valid_lags >= 0], whole.panel.source.values[valid_lags >= 0], atol=1e-10
    )


def test_a_sample_decides_as_all_rows_do(monkeypatch):
    data = untidy()
    data[:, -1] = np.where((np.arange(len(data)) > 300) & (np.arange(len(data)) < 370), noise(len(data)), np.nan)
    whole = run(data)
    monkeypatch.setattr(prepare_module, "SAMPLE_CELLS", 1)
    sampled = run(data)
    assert aside(sampled) == aside(whole) == {N: "copy"}
    assert sampled.recipe.forms == whole.recipe.forms == ("log-diff",) + ("none",) * (N + 1)
    np.testing.assert_array_equal(sampled.recipe.blanked, whole.recipe.blanked)
    assert np.nanmax(np.abs(values(sampled) - values(whole))) < 0.3


def test_units_and_order_change_nothing():
    data = untidy()[:, :N]
    units, order = 10.0 ** np.linspace(-12, 12, N), np.random.default_rng(1005).permutation(N)
    found = values(run((data * units)[:, order]))[:, np.argsort(order)]
    np.testing.assert_allclose(found[:, 1:] / units[1:], values(run(data))[:, 1:], atol=1e-6)


def test_damage_costs_the_fit_little():
    data = CASE.data + 2 * np.sin(2 * np.pi * TIME / 24) + 4 * TIME / ROWS
    data[np.random.default_rng(1006).random(data.shape) < 0.001] = 99
    data[200:500, 6] = 0
    assert simulate.edge_f1(tvnets.fit(data).coef, CASE.truth.coef) > 0.95


@pytest.mark.parametrize(
    ("data", "message"),
    [(noise(3, 2), "only 3 usable rows"), (np.ones((50, 3)), "No series"), (noise(50, 1) * [1, 2], "duplicates")],
)
def test_too_little_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        run(data)


CELLS = st.sampled_from([np.nan, 0.0, 1.0, -1.0, 1e12]) | st.floats(-100, 100, width=16)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    arrays(float, st.tuples(st.integers(1, 3), st.integers(1, 90), st.integers(1, 4)), elements=CELLS),
    st.sampled_from(["auto", "diff", "pct-diff"]),
    st.booleans(),
)
def test_any_table_is_prepared_or_refused(data, transform, align):
    before = data.copy()
    try:
        prepared = prepare(as_table(data, align=align), transform)
    except DataError:
        return
    finally:
        np.testing.assert_array_equal(data, before)
    assert len(prepared.recipe.kept) + len(prepared.recipe.aside) == data.shape[2]
    assert not np.isinf(prepared.panel.source.values).any()


def test_one_slow_series_under_fast_noise_has_no_levels_in_short_recordings():
    for seed in range(5):
        data = noise(2000, 12, seed=seed)
        data[:, 0] += 0.4 * filtered(0.93, noise(2000, 1, seed=seed + 10)[:, 0])
        assert run(np.split(data, 200)).recipe.baseline.levels is None
    data[:, 1] += np.repeat(2 * noise(200, 1)[:, 0], 10)
    assert np.flatnonzero(run(np.split(data, 200)).recipe.baseline.levels.any(axis=0)).tolist() == [1]
