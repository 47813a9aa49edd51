"""The outliers that results list, against what was planted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import Tracker, simulate
from tvnets.data import panel as panel_module
from tvnets.io.tables import as_table
from tvnets.noise import outlier_records
from tvnets.preprocessing import prepare as prepare_module
from tvnets.preprocessing.prepare import prepare

COLUMNS = ["row", "time", "series", "value", "size", "kind"]
PLANTED = {(300, "a", "spike"), (700, "b", "jump"), (1100, "c", "stuck"), (1900, "price", "jump")}
SHOCK_ROW = 1500


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.fixture(scope="module")
def frame():
    data = noise(2600, 8)
    data[300, 0], data[1100:1200, 2] = 60, data[1100, 2]
    data[700:, 1] += 30
    data[SHOCK_ROW] = 7
    data[:, 7] = 100 * np.exp(0.01 * data[:, 7].cumsum())
    data[1900:, 7] /= 2
    return pd.DataFrame(data, pd.date_range("2020", periods=len(data)), [*"abcdefg", "price"])


def assert_planted(table, frame):
    assert list(table.columns) == COLUMNS
    shocks = table["kind"] == "shock"
    assert set(table[~shocks][["row", "series", "kind"]].itertuples(index=False, name=None)) == PLANTED
    assert set(table["row"][shocks]) == {SHOCK_ROW}
    assert table["time"].tolist() == frame.index[table["row"]].tolist()
    assert table["value"].tolist() == [frame.at[cell.time, cell.series] for cell in table.itertuples()]


def blanked(data, **options):
    return np.isnan(prepare(as_table(data), **options).panel.source.values[0])


@pytest.mark.parametrize("verb", [tvnets.fit, tvnets.segment, tvnets.smooth, tvnets.track])
def test_every_verb_lists_each_kind_and_saves_the_list(frame, verb, tmp_path):
    result = verb(frame)
    assert_planted(result.outliers, frame)
    result.save(tmp_path / "result.npz")
    pd.testing.assert_frame_equal(tvnets.load(tmp_path / "result.npz").outliers, result.outliers)


def test_a_tracker_lists_them_for_any_chunks_and_after_saving(frame, tmp_path):
    whole = Tracker().partial_fit(frame)
    assert_planted(whole.outliers_, frame)
    Tracker().partial_fit(frame[:1105]).save(tmp_path / "state.npz")
    resumed = tvnets.load(tmp_path / "state.npz").partial_fit(frame[1105:])
    resumed.network_.save(tmp_path / "network.npz")
    for table in (resumed.outliers_, tvnets.load(tmp_path / "network.npz").outliers):
        pd.testing.assert_frame_equal(table, whole.outliers_)
    assert "at 2021-12-01, a jump in b" in " ".join(whole.network_.findings())


def test_jumps_and_shocks_are_findings_and_the_rest_preparation(frame):
    findings, preparation = " ".join(tvnets.fit(frame).summary().split()).split("The data, and what was done")
    assert "at 2025-03-15, a jump in price" in findings and "at 2024-02-09, a shock to" in findings
    assert "Spikes: a at 2020-10-27 (60)" in preparation and "Stuck: c from 2023-01-05" in preparation


def test_results_without_outliers_have_the_columns():
    data = noise(300, 3)
    for table in (tvnets.fit(data).outliers, tvnets.LassoVAR().fit(data).network_.outliers, Tracker().outliers_):
        assert table.empty and list(table.columns) == COLUMNS


def test_a_step_that_ends_a_turbulent_spell_is_a_jump_and_stays_in_the_fit():
    steps = np.random.default_rng(1010).standard_t(3, (3000, 4))
    steps[1400:1500, 0] = 6 * np.random.default_rng(1011).standard_normal(100)
    steps[1500, 0] = 33
    network = tvnets.fit(np.cumsum(steps, axis=0), transform="diff")
    assert network.outliers.query("row == 1500 and series == 0")["kind"].tolist() == ["jump"]
    assert 1500 not in network.context.recipe.blanks.table[:, 0]


def test_the_end_of_the_francs_floor_is_the_largest_jump():
    table = tvnets.fit(Path(__file__).parents[2] / "examples/euro_rates.csv").outliers
    largest = table.loc[table["size"].idxmax()]
    assert (largest["time"], largest["series"], largest["kind"]) == (pd.Timestamp("2015-01-15"), "CHF", "jump")


@pytest.mark.parametrize("common", [0, 1, 5])
@pytest.mark.parametrize(("rows", "n"), [(40, 5), (200, 2), (3000, 20)])
def test_gaussian_records_list_nothing(common, rows, n):
    records = (noise(rows, n, seed=k) + common * noise(rows, 1, seed=100 + k) for k in range(20))
    assert not any(len(prepare(as_table(data)).outliers) for data in records)


def test_a_shock_is_found_though_no_series_is_extreme():
    returns = noise(2000, 40)
    returns[900] -= 3
    assert np.abs(returns[900]).max() < 6
    prices = 100 * np.exp(0.01 * returns.cumsum(axis=0))
    table = tvnets.fit(prices).outliers
    assert set(table["row"]) == {900} and set(table["kind"]) == {"shock"}
    assert table["size"].iloc[0] == pytest.approx(np.linalg.norm(returns[900]), rel=0.05)
    assert not blanked(prices)[1:].any()


@pytest.mark.parametrize("walks", [False, True])
@pytest.mark.parametrize("series", [1, 6])
@pytest.mark.parametrize("factor", [4, 30, 1000])
def test_a_lasting_rise_in_volatility_is_not_blanked(walks, series, factor):
    data = noise(1500, 6)
    data[1300:, :series] *= factor
    assert not blanked(data.cumsum(axis=0) if walks else data, transform="diff" if walks else "none")[1:].any()


def test_a_price_that_drifts_back_has_jumped():
    returns = noise(1000, 3)
    returns[500:506, 1] = [20, -4, -4, -4, -4, -4]
    prices = 100 * np.exp(0.01 * returns.cumsum(axis=0))
    assert tvnets.fit(prices).outliers[["row", "kind"]].to_numpy().tolist() == [[500, "jump"]]
    assert blanked(prices)[1:].sum() == 1


def test_where_the_record_starts_changes_nothing(frame):
    whole = prepare(as_table(frame)).outliers
    trimmed = prepare(as_table(frame[37:])).outliers
    assert (trimmed["row"] + 37).tolist() == whole["row"].tolist()
    np.testing.assert_allclose(trimmed["size"], whole["size"], rtol=0.01)


def test_blocks_list_what_the_whole_table_does(frame, monkeypatch):
    whole = prepare(as_table(frame))
    for module, name, value in [
        (prepare_module, "SAMPLE_CELLS", 1),
        (prepare_module, "SAMPLE_ROWS", 2400),
        (panel_module, "BLOCK_CELLS", 1),
        (panel_module, "BLOCK_ROWS", 50),
    ]:
        monkeypatch.setattr(module, name, value)
    pieces = prepare(as_table(frame))
    assert pieces.outliers[["row", "series", "kind"]].tolist() == whole.outliers[["row", "series", "kind"]].tolist()
    np.testing.assert_array_equal(np.isnan(pieces.panel.source.values), np.isnan(whole.panel.source.values))


def test_only_the_largest_are_listed_and_all_are_blanked(monkeypatch):
    monkeypatch.setattr(outlier_records, "MOST_LISTED", 3)
    data, rows = noise(2000, 4), np.arange(100, 2000, 200)
    data[rows, 1] = rows
    assert tvnets.fit(data).outliers["row"].tolist() == rows[-3:].tolist()
    assert blanked(data).sum() == len(rows)


@pytest.mark.parametrize("seed", range(5))
def test_a_stuck_series_is_called_stuck_and_no_change(seed):
    data = simulate.stationary(6, 2000, random_state=seed).data.copy()
    data[1000:1100, 2] = data[1000, 2]
    tracker = Tracker(lags=1).partial_fit(data[:1000])
    earlier = len(tracker.breaks_)
    tracker.partial_fit(data[1000:])
    assert tracker.breaks_[["row", "kind", "series"]][earlier:].to_numpy().tolist() == [[1000, "stuck", (2,)]]
    assert tracker.outliers_[["row", "series", "kind"]].to_numpy().tolist() == [[1000, 2, "stuck"]]


def test_a_tracker_sets_a_row_counter_aside():
    network = Tracker().partial_fit(np.c_[noise(500, 3), 0.5 * np.arange(500)]).network_
    assert network.context.kept.tolist() == [0, 1, 2]
    assert "same amount in every row: 3" in network.summary()


@pytest.mark.parametrize(("level", "length", "series"), [(20, 5, 8), (5, 5, 8), (10, 1, 8), (20, 3, 4)])
def test_a_loggers_zeros_are_spikes_and_no_shock(level, length, series):
    data = level + np.random.default_rng(1012).standard_normal((1000, 8))
    data[400 : 400 + length, :series] = 0
    network = tvnets.fit(data)
    assert network.outliers[["row", "kind"]].values.tolist() == [[400, "spike"]] * series
    assert network.context.recipe.blanked[1].sum() == length * series
