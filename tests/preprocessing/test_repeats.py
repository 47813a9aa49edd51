"""What repeats: pasted rows, and cycles that are too long or too sharp for a sample's harmonics."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets.io.tables import as_table
from tvnets.preprocessing import prepare as prepare_module
from tvnets.preprocessing.prepare import prepare

NOISE = np.random.default_rng(1040).standard_normal((30_000, 5))


@pytest.fixture(params=["whole", "sampled"])
def size(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(prepare_module, "SAMPLE_CELLS", 1)


def used(data):
    return np.flatnonzero(prepare(as_table(data), "none").panel.valid_lags[0] >= 0)


@pytest.mark.usefixtures("size")
def test_rows_that_were_pasted_again_are_left_out():
    np.testing.assert_array_equal(used(np.r_[NOISE[:5000], NOISE[3000:7000]]), np.r_[:5000, 7000:9000])
    export = pd.DataFrame(NOISE[:2000].round(1), pd.date_range("2024", periods=2000, freq="h"))
    np.testing.assert_array_equal(used(pd.concat(3 * [export])), np.arange(2000))


@pytest.mark.parametrize("data", [1.0 * (NOISE[:, :2] > 0), np.cumsum(NOISE > 2, axis=0) % 2.0, NOISE[:, :2].round()])
def test_coarse_rows_that_repeat_by_chance_stay(data):
    assert len(used(data)) == len(data)


MINUTES = np.arange(len(NOISE) + 100)[:, None]
CYCLES = {
    "smooth": 2 * np.sin(2 * np.pi * MINUTES / 1440 + np.arange(5)),
    "odd": 2 * np.sin(MINUTES / 311.3) + np.zeros(5),
    "sharp": 4.0 * (abs(MINUTES % 1440 - 1500) < 300) + 4.0 * (abs(MINUTES % 1440 - 1250) < 20) + np.zeros(5),
}


@pytest.mark.usefixtures("size")
@pytest.mark.parametrize("name", CYCLES)
def test_a_long_cycle_makes_no_edges_and_is_forecast(name, tmp_path):
    times = pd.date_range("2024", periods=len(NOISE), freq="min")
    tvnets.fit(pd.DataFrame(NOISE + CYCLES[name][:-100], times)).save(tmp_path / "network.npz")
    network = tvnets.load(tmp_path / "network.npz")
    assert len(network.edges()) + len(network.edges("contemporaneous")) <= 1
    np.testing.assert_allclose(network.forecast(100)["mean"], CYCLES[name][-100:].ravel(), atol=0.9)
