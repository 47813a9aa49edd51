"""The verbs, on series whose volatilities wander apart."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tvnets
from benchmarks.calibration import edges
from benchmarks.calibration.scenarios import SCENARIOS
from tvnets import simulate
from tvnets.core.linalg import partial_correlation
from tvnets.data import panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver

N = 8
TRUTH = simulate.stationary(N, 10, 1, random_state=1100).truth
LINKED = np.triu(TRUTH.precision != 0, 1)


def volatile(rows, seed, sizes=None):
    """The data and its innovations."""
    random = np.random.default_rng([1100, seed])
    if sizes is None:
        sizes = np.exp(lfilter([0.09], [1, -0.99], random.standard_normal((rows, N)), axis=0))
    errors = random.multivariate_normal(np.zeros(N), TRUTH.covariance, rows) * sizes
    data = errors.copy()
    for t in range(1, rows):
        data[t] += TRUTH.coef[0] @ data[t - 1]
    return data, errors


DATA, ERRORS = volatile(4000, 0)


def strength(network):
    """The partial correlations, as a multiple of the true ones."""
    true = partial_correlation(TRUTH.precision)[LINKED]
    return network.contemporaneous.to_numpy()[LINKED] @ true / (true @ true)


def widths(forecast):
    return (forecast["high"] - forecast["low"]).to_numpy().reshape(-1, N)


def test_the_contemporaneous_network_is_that_of_the_standardised_shocks_in_the_datas_units():
    network = tvnets.fit(DATA)
    assert strength(tvnets.fit(DATA, lags=1, method="ols")) < 0.75
    assert strength(network) == pytest.approx(1, abs=0.07)
    assert simulate.edge_f1(network.precision, TRUTH.precision) == 1
    np.testing.assert_allclose(np.linalg.inv(network.precision).diagonal(), ERRORS.var(axis=0), rtol=0.2)


def test_each_targets_own_weights_sharpen_the_coefficients_and_their_intervals_cover():
    errors, covered = [], []
    for seed in range(1, 13):
        data = volatile(1500, seed)[0]
        network, plain = tvnets.fit(data, lags=1), np.zeros((N, N))
        for target, parents in enumerate(TRUTH.coef[0] != 0):
            plain[target, parents] = np.linalg.lstsq(data[:-1, parents], data[1:, target])[0]
        errors.append([simulate.nmsd(coef, TRUTH.coef) for coef in (network.coef, plain[None])])
        edges = network.edges()
        true = TRUTH.coef[0][edges["target"].astype(int), edges["source"].astype(int)]
        covered += list(((edges["low"] <= true) & (true <= edges["high"]))[true != 0])
    assert np.divide(*np.mean(errors, axis=0)) < 0.6
    assert 0.92 < np.mean(covered) < 0.99


@pytest.mark.parametrize("damage", ["scattered", "late"])
def test_gaps_leave_the_links_as_strong(damage):
    data = DATA.copy()
    if damage == "scattered":
        data[np.random.default_rng(0).random(data.shape) < 0.15] = np.nan
    else:
        data[:2000, :3] = np.nan
    network = tvnets.fit(data)
    assert strength(network) == pytest.approx(1, abs=0.1)
    assert simulate.edge_f1(network.precision, TRUTH.precision) > 0.93


def test_each_of_aligned_trials_is_filtered_along_its_own_rows():
    aligned, joined = (fit_em(panel.Panel.of(v), 1, default_solver(0.05)) for v in (DATA.reshape(10, -1, N), DATA))
    np.testing.assert_allclose(*(partial_correlation(f.estimate.model.precision) for f in (aligned, joined)), atol=0.01)


def test_smooth_and_stability_use_the_standardised_shocks():
    smoothed = tvnets.smooth(DATA, bandwidth=2000).at(2000)
    assert strength(smoothed) == pytest.approx(1, abs=0.1)
    assert smoothed.settings["volatility_rate"] == tvnets.fit(DATA).settings["volatility_rate"]
    table = tvnets.stability(DATA, draws=20).query("kind == 'contemporaneous' and frequency > 0.7")
    assert sorted(zip(table["source"], table["target"], strict=True)) == list(zip(*np.nonzero(LINKED), strict=True))


def test_a_near_total_of_volatile_series_keeps_its_links():
    parts = volatile(3000, 20)[1][:, :4]
    total = parts.sum(axis=1) + 0.2 * np.random.default_rng(0).standard_normal(3000)
    network = tvnets.fit(np.column_stack([parts, total]))
    assert "volatility_rate" in network.settings
    assert network.contemporaneous.to_numpy()[4, :4].min() > 0.95


def test_series_that_are_held_together_get_no_edge_from_it():
    random = np.random.default_rng(1)
    data = np.exp(lfilter([0.09], [1, -0.99], random.standard_normal((3000, N)), axis=0)) * random.normal(
        0.3, 1, (3000, N)
    )
    data[np.arange(3000) % 300 < 100, :2] = 0.0
    assert abs(tvnets.SubsetVAR(lags=1).fit(data).partial_correlation_[0, 1]) < 0.06


def test_long_data_gives_one_result_from_a_file_on_any_threads_and_in_any_units(tmp_path, monkeypatch):
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 2**15)
    monkeypatch.setattr(panel, "BLOCK_CELLS", 2**15)
    monkeypatch.setattr("tvnets.io.file_source.LARGE", 0)
    frame = pd.DataFrame(volatile(14_000, 21)[0]).add_prefix("s")
    frame.to_parquet(path := tmp_path / "a.parquet")
    network, streamed = tvnets.fit(frame, n_jobs=1), tvnets.fit(path, n_jobs=2)
    assert strength(network) == pytest.approx(1, abs=0.07)
    np.testing.assert_array_equal(streamed.precision, network.precision)
    np.testing.assert_array_equal(streamed.coef, network.coef)
    rescaled = tvnets.fit(frame * 10.0 ** np.arange(-12, 12, 3))
    np.testing.assert_allclose(rescaled.contemporaneous, network.contemporaneous, atol=1e-5)


def test_intervals_follow_the_last_rows_and_revert(tmp_path):
    network = tvnets.fit(DATA)
    sizes = np.ones((400, N))
    sizes[-150:, 0], sizes[-150:, 1] = 5.0, 0.3
    ahead = widths(network.forecast(8000, data=volatile(400, 22, sizes)[0])) / (2 * 1.96)
    np.testing.assert_allclose(ahead[0, :2], sizes[-1, :2] * TRUTH.covariance.diagonal()[:2] ** 0.5, rtol=0.45)
    np.testing.assert_allclose(ahead[-1], widths(network.forecast(8000))[-1] / (2 * 1.96), rtol=0.01)
    np.testing.assert_allclose(ahead[-1], DATA.std(axis=0), rtol=0.15)

    network.save(tmp_path / "a.npz")
    for same in (network.forecast(5, data=DATA), tvnets.load(tmp_path / "a.npz").forecast(5)):
        pd.testing.assert_frame_equal(same, network.forecast(5))


def test_the_intervals_are_those_of_a_covariance_that_reverts_at_the_fitted_persistence():
    network = tvnets.fit(DATA, lags=1)
    estimate = replace(network.estimate, residuals=None)  # which leaves out weak effects and the coefficients' error
    variances = (widths(tvnets.Network(estimate, network.context).forecast(30)) / (2 * 1.959964)) ** 2
    usual = np.linalg.inv(network.precision)
    ratios = np.sqrt(variances[0] / usual.diagonal())
    error = np.zeros((N, N))
    for step, expected in enumerate(variances):
        kept = network.settings["volatility_persistence"] ** step
        error = network.coef[0] @ error @ network.coef[0].T + usual * (1 + kept * (np.outer(ratios, ratios) - 1))
        np.testing.assert_allclose(error.diagonal(), expected, rtol=1e-5)
    np.testing.assert_allclose(widths(network.forecast(30)), 2 * 1.959964 * np.sqrt(variances), rtol=0.02)


def test_steady_series_and_least_squares_keep_constant_intervals():
    for network in (tvnets.fit(volatile(4000, 23, 1.0)[0]), tvnets.fit(DATA, lags=1, method="ols")):
        assert "volatility_rate" not in network.settings
        # Both end in the same rows, since the coefficients' error counts for more after unusual ones.
        loud, calm = (np.vstack([size * DATA[:900], DATA[900 : 900 + network.lags]]) for size in (5, 1))
        np.testing.assert_allclose(widths(network.forecast(3, data=loud)), widths(network.forecast(3, data=calm)))


def test_a_trackers_intervals_widen_within_a_few_loud_rows_and_survive_a_checkpoint(tmp_path):
    tracker = tvnets.Tracker(lags=1).partial_fit(DATA[:1600])
    before = widths(tracker.forecast(1))[0]
    loud = np.zeros((12, N))
    loud[:, 0] = before[0] * (-1) ** np.arange(12)
    tracker.partial_fit(DATA[1600:1612] + loud).save(tmp_path / "a.npz")
    assert widths(tracker.forecast(1))[0, 0] > 2 * before[0]
    pd.testing.assert_frame_equal(tvnets.load(tmp_path / "a.npz").forecast(4), tracker.forecast(4))


def test_intervals_cover_where_volatile_shocks_make_correlations_wander():
    found = edges.recovery(SCENARIOS["own-garch"], 60, 1)["contemporaneous"]
    assert 0.915 < found.covered.sum() / found.found.sum() < 0.98
