"""Cells that were filled forward are missing, and those that repeat for other reasons are not."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from benchmarks.calibration import edges
from benchmarks.calibration.scenarios import Scenario
from tvnets.data import panel as panel_module
from tvnets.io.tables import as_table
from tvnets.preprocessing.prepare import prepare


def filled(data, stale):
    return pd.DataFrame(np.where(stale, np.nan, data)).ffill().bfill().to_numpy(copy=True)


def scattered(data, rng):
    return filled(data, rng.random(data.shape) < 0.2)


def holidays(data, rng):
    """Each of three markets has its own."""
    return filled(data, (rng.random((len(data), 3)) < 0.15).repeat(3, axis=1))


def walks(data):
    return np.cumsum(data - data.mean(axis=0), axis=0)


STALE = [
    Scenario("scattered", observe=scattered),
    Scenario("rounded", observe=lambda data, rng: scattered(data, rng).round(1)),
    Scenario("holidays", observe=holidays),
    Scenario("prices", observe=lambda data, rng: holidays(walks(data), rng), options={"transform": "diff"}),
    Scenario("returns", observe=lambda data, rng: np.diff(scattered(walks(data), rng), axis=0)),
]
RNG = np.random.default_rng(1060)
NOISE = RNG.standard_normal((1500, 5))
FRESH = {
    "rounded": NOISE.round(1),
    "prices in ticks": (100 + walks(NOISE) / 10).round(2),
    "prices that gained decimals": np.vstack([walks(NOISE)[:700].round(), walks(NOISE)[700:]]),
    "prices on days when no time passed": np.cumsum(NOISE * (np.arange(1500) % 17 > 0)[:, None], 0),
    "prices adjusted after rounding": (walks(NOISE) * 3).round() * np.repeat(1 + np.arange(30) / 1e4, 50)[:, None]
    + 100,
    "saturated": NOISE.clip(max=0.3),
    "counts": RNG.poisson(3, NOISE.shape) * 1.0,
    "set points": filled(NOISE, RNG.random(NOISE.shape) < 0.9),
    "returns on days when no time passed": NOISE * (RNG.random((1500, 1)) > 0.15),
    "the same in a volatile spell": np.vstack([NOISE[:1000], 3 * NOISE[1000:] * (RNG.random((500, 1)) > 0.15)]),
}


@pytest.mark.parametrize("scenario", STALE, ids=lambda scenario: scenario.name)
def test_edges_and_intervals_keep_their_rates(scenario):
    for found in edges.recovery(scenario, 12, 1061).values():
        assert found.false_shares.mean() <= 0.05
        assert found.found.sum() >= 0.9 * found.real.sum()
        assert found.covered.sum() >= 0.9 * found.found.sum()


@pytest.mark.parametrize("name", FRESH)
def test_other_repeats_are_not_stale(name):
    assert not any("stale" in note for note in prepare(as_table(FRESH[name])).notes)


def test_exactly_the_filled_cells_are_missing_in_any_blocks(monkeypatch):
    stale = np.random.default_rng(1062).random(NOISE.shape) < 0.2
    stale[0] = False
    monkeypatch.setattr(panel_module, "BLOCK_CELLS", 1)
    monkeypatch.setattr(panel_module, "BLOCK_ROWS", 53)
    np.testing.assert_array_equal(np.isnan(prepare(as_table(filled(NOISE, stale))).panel.source.values[0]), stale)


def test_a_stale_series_can_still_be_stuck():
    data = scattered(NOISE, np.random.default_rng(1063))
    data[600:700, 2] = 0.123
    assert tvnets.fit(data).outliers.query("kind == 'stuck'")[["row", "series"]].to_numpy().tolist() == [[600, 2]]


def test_a_tracker_leaves_stale_cells_out_in_any_chunks_and_after_saving(tmp_path):
    data = holidays(tvnets.simulate.stationary(9, 1500, parents=0, random_state=1064).data, np.random.default_rng(1064))
    whole = tvnets.Tracker().partial_fit(data)
    assert len(whole.network_.edges()) + len(whole.network_.edges("contemporaneous")) <= 1
    assert whole.breaks_.empty
    assert any("stale" in note for note in whole.network_.context.notes)
    tvnets.Tracker().partial_fit(data[:1003]).save(tmp_path / "state.npz")
    resumed = tvnets.load(tmp_path / "state.npz").partial_fit(data[1003:])
    np.testing.assert_array_equal(resumed.network_.coef, whole.network_.coef)


def test_prices_that_were_filled_over_weekends_get_the_transform_of_their_trading_days():
    for seed in range(1065, 1070):
        steps = np.random.default_rng(seed).standard_normal((140, 7))
        prices = pd.DataFrame(50 * np.exp(walks(steps) / 100), pd.bdate_range("2024", periods=140))
        by_day = prepare(as_table(prices.resample("D").ffill()))
        assert by_day.recipe.forms == prepare(as_table(prices)).recipe.forms
