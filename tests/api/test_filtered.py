"""Filtered, humming and seasonal series."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from scipy import signal
from scipy.stats import chi2
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.stattools import levinson_durbin, pacf_burg

import tvnets
from tvnets import simulate
from tvnets.core.events import Change
from tvnets.core.model import Model
from tvnets.core.own_filter import OwnFilter, without_filter
from tvnets.data.panel import Panel
from tvnets.fitting import band_edges
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.fitting.passes import accumulate, gather
from tvnets.fitting.serial import serial_factors
from tvnets.simulate import edge_f1
from tvnets.solvers.autoregression import partial_autocorrelations, predictors, with_white_noise
from tvnets.solvers.roots import moduli


def band(values, low=0.02, high=0.15):
    return signal.sosfiltfilt(signal.butter(4, [low, high], "band", fs=1, output="sos"), values, axis=0)


def low_passed(values):
    return signal.sosfilt(signal.butter(2, 0.15, fs=1, output="sos"), values, axis=0)


def count_edges(network):
    return len(network.edges()) + len(network.edges("contemporaneous"))


def humming(rng):
    phase = np.cumsum(1.2 + 0.01 * rng.standard_normal((2000, 8)), axis=0)
    return rng.standard_normal((2000, 8)) + 2 * np.sin(phase)


UNRELATED = {
    "short": lambda rng: band(rng.standard_normal((900, 12)))[400:560],
    "narrow": lambda rng: band(rng.standard_normal((2000, 8)), 0.08, 0.12),
    "humming": humming,
    "spliced": lambda rng: np.vstack([band(rng.standard_normal((900, 8)))[200:700] for _ in range(4)]),
    "epochs": lambda rng: [band(rng.standard_normal((100, 8))) for _ in range(12)],
    "gaps": lambda rng: np.where(rng.random((1000, 8)) < 0.02, np.nan, band(rng.standard_normal((1000, 8)))),
}


def test_burg_agrees_with_statsmodels_and_reaches_across_no_gap():
    values = low_passed(np.random.default_rng(0).standard_normal((300, 2))) + 5
    found = partial_autocorrelations(values, np.arange(300), 6)
    np.testing.assert_allclose(found.partial[:, 1], pacf_burg(values[:, 1], 6)[0][1:], atol=1e-8)
    twice = np.vstack([values, np.full((1, 2), np.nan), values])
    np.testing.assert_allclose(partial_autocorrelations(twice, np.arange(601), 6).partial, found.partial)


def test_white_noise_is_added_to_the_autocovariances():
    covariances = arma_acovf([1, -1.2, 0.6], [1, 0.9], 9)
    partial = levinson_durbin(covariances, 8, isacov=True)[2][1:, None]
    noisy = with_white_noise(partial, np.array([0.1]))
    variance, slopes, *_ = levinson_durbin(covariances / covariances[0] + 0.1 * np.eye(9)[0], 8, isacov=True)
    np.testing.assert_allclose(predictors(noisy)[0][-1, :, 0], slopes)
    np.testing.assert_allclose(1.1 * predictors(noisy)[1][-1], variance)


def test_a_model_has_the_same_errors_before_and_after_the_filter():
    rng = np.random.default_rng(0)
    values, own = rng.standard_normal((50, 3)), OwnFilter(np.vstack([np.ones(3), rng.random((4, 3))]), rng.random(3))
    filtered = np.column_stack([signal.lfilter(own.taps[:, j], 1, values[:, j] - own.mean[j]) for j in range(3)])
    model = Model(rng.standard_normal((2, 3, 3)), rng.random(3), np.eye(3))
    errors = own.unfiltered_model(model).residuals(gather(Panel.of(values), 6).values)
    np.testing.assert_allclose(errors, model.residuals(gather(Panel.of(filtered), 6).values))
    np.testing.assert_allclose(without_filter(own.unfiltered_model(model).coef, own.taps), model.coef)
    for target in (0, 1):
        change = own.unfiltered_change(Change(0, "granger", 0, target, 0.0, model.coef[:, target, 0].sum(), 0.0))
        assert change.after == pytest.approx(own.unfiltered_model(model).coef[:, target, 0].sum())


def test_rows_and_floor_together_are_white():
    rng = np.random.default_rng(0)
    values = band(rng.standard_normal((4000, 2)))
    values[::500] += 0.2
    panel = Panel.of(values)
    white = choose_prewhitening(panel, None).applied(panel)
    moments = accumulate(white, 3)
    np.testing.assert_allclose(moments.scaled_covariance(moments.scales()), np.eye(8), atol=0.1)
    np.testing.assert_allclose(gather(white, 3).moments().scatter, moments.scatter)


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_series_get_no_edges(kind):
    networks = [tvnets.fit(UNRELATED[kind](np.random.default_rng(seed))) for seed in range(3)]
    assert sum(map(count_edges, networks)) <= 1
    assert all("looks filtered" in network.summary() for network in networks)


def test_a_low_passed_network_is_recovered_predicts_and_is_saved(tmp_path):
    made = simulate.stationary(8, 3000, random_state=1)
    data = 100 + low_passed(made.data)
    network = tvnets.fit(data[:2500])
    assert edge_f1(network.coef, made.truth.coef) > 0.9 and edge_f1(network.precision, made.truth.precision) > 0.9
    assert network.lags < 6 < len(network.coef)
    errors = (data - network.predict(data))[2500:]
    np.testing.assert_allclose(errors.var(axis=0), np.linalg.inv(network.precision).diagonal(), rtol=0.25)
    np.testing.assert_allclose(network.diagnostics().roots[:10], moduli(network.dynamics.coef)[:10], atol=1e-4)
    tests = network.estimate.evidence.granger
    np.testing.assert_allclose(network.p_values().to_numpy()[tests < 20], chi2.sf(tests, network.lags)[tests < 20])
    network.save(tmp_path / "network.npz")
    loaded = tvnets.load(tmp_path / "network.npz")
    assert loaded.lags == network.lags and loaded.edges().equals(network.edges())
    assert loaded.forecast(3).equals(network.forecast(3))


def test_a_file_on_disk_gives_the_same_fit(tmp_path, monkeypatch):
    made = simulate.stationary(4, 3000, random_state=1)
    frame = tvnets.read(low_passed(made.data)).rename(columns="x{}".format)
    frame.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr("tvnets.io.file_source.LARGE", 0)
    monkeypatch.setattr("tvnets.data.panel.BLOCK_CELLS", 1)
    monkeypatch.setattr("tvnets.preprocessing.prepare.SAMPLE_CELLS", 1)
    monkeypatch.setattr("tvnets.preprocessing.prepare.SAMPLE_ROWS", 1600)
    on_disk = tvnets.fit(tmp_path / "rows.parquet")
    assert len(on_disk.coef) > on_disk.lags
    np.testing.assert_allclose(on_disk.coef, tvnets.fit(frame).coef, atol=1e-6)


def test_a_season_is_forecast():
    data = signal.lfilter([1], np.r_[1, np.zeros(11), -0.8], np.random.default_rng(0).standard_normal((800, 4)), axis=0)
    network = tvnets.fit(data[:600])
    assert network.lags == 1 and not count_edges(network)
    assert np.var((data - network.predict(data))[600:]) < 1.15


@pytest.mark.parametrize("noise", ["gaussian", "heavy", "garch"])
def test_ordinary_data_is_left_alone(noise):
    for seed in range(5):
        data = simulate.stationary(10, 1000, 2, noise=noise, random_state=seed).data
        assert choose_prewhitening(Panel.of(data), None) is None


def test_given_lags_and_the_textbook_method_cap_the_coefficients():
    data = low_passed(np.random.default_rng(0).standard_normal((1000, 3)))
    assert len(tvnets.fit(data, lags=2).coef) == 2
    textbook = tvnets.fit(data, method="ols")
    assert len(textbook.coef) == textbook.lags


def test_the_other_verbs_find_no_edges_either():
    data = band(np.random.default_rng(0).standard_normal((1500, 6)))
    assert tvnets.stability(data, draws=20)["frequency"].max() < 0.5 or not len(tvnets.stability(data, draws=20))
    for series in (tvnets.segment(data), tvnets.smooth(data), tvnets.smooth(data, window=500, every=250)):
        assert np.mean([count_edges(network) for network in series.networks]) <= 0.5
        assert np.isfinite(series.networks[-1].forecast(2)["mean"]).all()


def test_a_break_is_found_in_band_passed_series():
    data = np.random.default_rng(0).standard_normal((3000, 5))
    data[1500:, 1] += data[1496:-4, 0]
    series = tvnets.segment(band(data, 0.01, 0.25))
    assert series.breaks["row"].tolist() == pytest.approx([1500], abs=40)
    change = series.changes("granger").query("source == 0 and target == 1").iloc[0]
    assert change["before"] == 0 and change["after"] == pytest.approx(series.networks[1].granger.iat[1, 0])


def test_steps_in_level_are_breaks_and_not_long_lags():
    data = np.random.default_rng(0).standard_normal((900, 4)) + 3 * (np.arange(900) // 150 % 2)[:, None]
    assert choose_prewhitening(Panel.of(data), None, None) is None
    assert choose_prewhitening(Panel.of(data), None, [150, 300, 450, 600, 750]) is None


def test_regimes_of_humming_series_have_no_edges():
    data = humming(np.random.default_rng(0))
    series = tvnets.segment(data)
    assert "looks filtered" in series.summary() and not sum(map(count_edges, series.networks))


def test_band_limited_series_are_not_sums_of_each_other():
    rng = np.random.default_rng(0)
    data = np.fft.irfft(np.fft.rfft(rng.standard_normal((160, 70)), axis=0)[:25], 160, axis=0)
    network = tvnets.fit(data)
    assert len(network.context.kept) == 70 and count_edges(network) <= 1
    long = band(rng.standard_normal((2000, 20)))
    assert len(tvnets.fit(long - long.mean(axis=1, keepdims=True)).context.kept) == 19


def test_a_series_whose_long_past_comes_from_a_persistent_source_is_not_prewhitened():
    noise = np.random.default_rng(0).standard_normal((4000, 4))
    source = signal.lfilter([1], [1, -0.99], noise[:, 0])
    data = np.c_[source, noise[:, 1:]]
    data[1:, 1] += 0.05 * source[:-1]
    network = tvnets.fit(data, transform="none")
    assert network.coef.shape == (1, 4, 4)
    assert network.edges()[["source", "target"]].to_numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize("lags", [0, 1, 4])
@pytest.mark.parametrize("name", ["short", "narrow", "humming"])
def test_unrelated_series_get_no_edges_with_lags_given(name, lags):
    networks = [tvnets.fit(UNRELATED[name](np.random.default_rng(seed)), lags=lags) for seed in range(3)]
    assert sum(map(count_edges, networks)) <= 2
    assert all(len(network.coef) == lags for network in networks)


def test_given_lags_keep_the_edges_of_a_filtered_network_and_fit_them_by_least_squares():
    made = simulate.stationary(8, 2000, random_state=3)
    data = low_passed(made.data)
    network = tvnets.fit(data, lags=1)
    assert edge_f1(network.coef, made.truth.coef) > 0.9
    assert "stops at the lags" in " ".join(network.context.notes)
    sources = np.flatnonzero(network.coef[0, 0])
    expected = np.linalg.lstsq(np.c_[data[:-1, sources], np.ones(1999)], data[1:, 0])[0][:-1]
    np.testing.assert_allclose(network.coef[0, 0, sources], expected, atol=0.01)


@pytest.mark.parametrize("verb", [tvnets.segment, tvnets.smooth, tvnets.track])
def test_the_other_verbs_allow_for_given_lags_too(verb):
    assert count_edges(verb(UNRELATED["narrow"](np.random.default_rng(0)), lags=2).networks[-1]) <= 2


@pytest.mark.parametrize(("period", "rows"), [(52, 1500), (96, 4000), (168, 8000)])
def test_a_long_season_that_varies_makes_no_edges(period, rows):
    made = simulate.stationary(8, rows, random_state=1)
    network = tvnets.fit(signal.lfilter([1], np.r_[1, np.zeros(period - 1), -0.8], made.data, axis=0))
    assert edge_f1(network.coef, made.truth.coef) > 0.9 and len(network.coef) > period


@pytest.mark.parametrize("method", ["piecewise-nets", "sparse-group", "parsimonious"])
def test_a_penalised_methods_regimes_are_fitted_again_after_prewhitening(method):
    white = np.random.default_rng(0).standard_normal((900, 3))
    series = tvnets.segment(signal.lfilter([1], np.r_[1, np.zeros(11), -0.7], white, axis=0), method=method)
    assert all(len(network.coef) > 12 for network in series.networks)


def test_serial_factors_are_bartletts():
    white = np.random.default_rng(0).standard_normal((8000, 4))
    assert serial_factors(white, white, np.ones(8000)) is None
    errors = signal.lfilter([1], [1, -0.7], white, axis=0)
    found = serial_factors(errors, errors, np.ones(8000))[:, ~np.eye(4, dtype=bool)]
    np.testing.assert_allclose(found.mean(axis=1), (1 + 0.7**2) / (1 - 0.7**2), rtol=0.05)


def shared_hum(values):
    rng = np.random.default_rng(0)
    return values + rng.uniform(1, 3, 6) * np.sin(np.cumsum(rng.normal(1.2, 0.01, (len(values), 1)), axis=0))


def ideal(values):
    kept = np.abs(np.fft.rfftfreq(len(values))[:, None] - 0.11) < 0.09
    return np.fft.irfft(np.fft.rfft(values, axis=0) * kept, axis=0)


FILTERS = {
    "zero-phase": band,
    "ideal": ideal,
    "noisy": lambda values: band(values, 0.02, 0.2) + 0.1 * np.random.default_rng(0).standard_normal(values.shape),
    "epochs": lambda values: [band(epoch, 0.02, 0.2) for epoch in np.split(values, 10)],
    "hum": shared_hum,
}
LINKED = simulate.stationary(6, 3000, random_state=4)


@pytest.mark.parametrize("name", FILTERS)
def test_a_filtered_network_keeps_its_edges_and_gains_none(name):
    network = tvnets.fit(FILTERS[name](LINKED.data))
    found, true = network.coef.any(axis=0), LINKED.truth.coef.any(axis=0)
    assert not found[~true].any() and len(network.edges()) >= {"ideal": 8, "noisy": 11}.get(name, 12)
    assert not network.precision[(LINKED.truth.precision == 0) & ~true & ~true.T].any()


def test_the_band_says_nothing_of_edges_between_unfiltered_series():
    weak = simulate.run([replace(LINKED.truth, coef=LINKED.truth.coef / 4)], 3000, random_state=0).data
    both = np.hstack([band(LINKED.data), weak])
    network = tvnets.fit(both)
    with patch.object(BandEdges, "of", return_value=None):
        untested = tvnets.fit(both)
    assert network.coef[:, :6, :6].any(axis=0).sum() < untested.coef[:, :6, :6].any(axis=0).sum()
    np.testing.assert_array_equal(network.coef[:, 6:, 6:], untested.coef[:, 6:, 6:])


def test_series_that_hum_out_of_phase_do_not_drive_one_another():
    rng, wide = np.random.default_rng(0), simulate.stationary(20, 3000, random_state=0)
    phases = np.cumsum(rng.normal(1.2, 0.01, (3000, 1)), axis=0) + rng.uniform(0, 2 * np.pi, 20)
    network = tvnets.fit(wide.data + rng.uniform(1, 3, 20) * np.sin(phases))
    assert edge_f1(network.coef, wide.truth.coef) > 0.95


@pytest.mark.parametrize("verb", [tvnets.segment, tvnets.smooth, tvnets.track])
def test_the_other_verbs_find_a_band_passed_network_within_the_lags_given(verb, tmp_path):
    data = band(LINKED.data, 0.02, 0.2)
    series = verb(data, lags=2, **({} if verb is tvnets.segment else {"every": 1000}))
    network = series.networks[-1]
    assert network.lags == len(network.coef) == 2 and edge_f1(network.coef, LINKED.truth.coef) > 0.9
    assert verb is not tvnets.segment or not len(series.breaks)  # the filter rings at both ends
    assert np.var((data - network.predict(data))[100:-100]) < 1e-3 * data.var()  # with the whole filter
    series.save(tmp_path / "series.npz")
    assert tvnets.load(tmp_path / "series.npz").networks[-1].forecast(2).equals(network.forecast(2))


def test_a_narrow_band_gives_a_contemporaneous_link_no_direction():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        data = signal.lfilter([1], [1, -0.6], rng.standard_normal((3000, 3)), axis=0)
        data[:, 1] += data[:, 0]
        network = tvnets.fit(band(data, 0.03, 0.08) + [0.001, 0.03, 0.001] * rng.standard_normal(data.shape))
        assert not len(network.edges()) and len(network.edges("contemporaneous")) == 1


def test_what_a_stop_band_spreads_is_not_stable():
    table = tvnets.stability(band(LINKED.data), draws=10).query("kind == 'granger' and frequency > 0.8")
    assert len(table) == 12 and LINKED.truth.coef[0, table["target"], table["source"]].all()


def test_known_edges_hold_in_a_pass_band():
    absent = tuple(np.argwhere(~LINKED.truth.coef.any(axis=0))[0].tolist())
    assert tvnets.fit(band(LINKED.data), require=[absent[::-1]]).coef[:, *absent].any()


def test_the_capped_weights_of_a_drifting_network_are_those_of_least_squares():
    data = 5 + shared_hum(LINKED.data)
    network = tvnets.smooth(data, lags=1, bandwidth=10_000, every=3000).networks[0]
    sources = np.flatnonzero(network.coef[0, 0])
    expected = np.linalg.lstsq(np.c_[data[:-1, sources], np.ones(2999)], data[1:, 0])[0]
    np.testing.assert_allclose(network.coef[0, 0, sources], expected[:-1], atol=0.02)
    assert network.estimate.model.intercept[0] == pytest.approx(5 * (1 - network.coef[0, 0].sum()), abs=0.1)


def test_group_and_compare_find_a_band_passed_network_within_the_lags_given():
    data = band(simulate.run([LINKED.truth], 7200, random_state=1).data, 0.02, 0.2)
    subjects = [part * (1 + k % 3) + k for k, part in enumerate(np.split(data, 12))]
    found = tvnets.group(subjects, lags=1)
    comparisons = [
        tvnets.compare(subjects[:6], subjects[6:], lags=1),
        tvnets.compare(subjects, at=300, lags=1),
        tvnets.compare(data, at=3600, lags=1),
    ]
    sides = [side for comparison in comparisons for side in comparison.networks]
    for network in (found.common, found.subjects[3], *sides):
        assert len(network.coef) == 1 and edge_f1(network.coef, LINKED.truth.coef) > 0.85
    assert all(comparison.changes().empty for comparison in comparisons)
    assert not np.array_equal(sides[2].coef, sides[3].coef)
    sources = np.flatnonzero(found.subjects[3].coef[0, 0])
    expected = np.linalg.lstsq(np.c_[subjects[3][:-1, sources], np.ones(599)], subjects[3][1:, 0])[0]
    np.testing.assert_allclose(found.subjects[3].coef[0, 0, sources], expected[:-1], atol=0.05)


def test_past_the_most_pairs_the_strongest_are_proven_and_the_rest_have_no_edge(monkeypatch):
    monkeypatch.setattr(band_edges, "MOST_PAIRS", 11)
    found, true = tvnets.fit(band(LINKED.data)).coef.any(axis=0), LINKED.truth.coef.any(axis=0)
    assert found[~true].sum() <= 1 and found[true].mean() > 0.8


def test_too_many_band_passed_series_are_refused_unless_no_lags_are_asked_for(monkeypatch):
    monkeypatch.setattr(band_edges, "MOST_SERIES", 5)
    with pytest.raises(tvnets.DataError, match="at most 5, not 6"):
        tvnets.fit(band(LINKED.data))
    assert tvnets.fit(band(LINKED.data), lags=0).lags == 0


def band_passed_subjects(seed, blank=0.0):
    random, data = np.random.default_rng(seed), simulate.run([LINKED.truth], 3600, random_state=seed).data
    return np.split(np.where(random.random((3600, 1)) < blank, np.nan, band(data, 0.02, 0.2)), 12)


def test_band_passed_subjects_with_scrubbed_rows_are_still_prewhitened():
    common = tvnets.group(band_passed_subjects(0, 0.07)).common
    assert len(common.coef) > common.lags and edge_f1(common.coef, LINKED.truth.coef) > 0.9


def test_more_scrubbed_rows_in_one_band_passed_group_are_no_difference():
    found = [tvnets.compare(band_passed_subjects(seed), band_passed_subjects(9 + seed, 0.05)) for seed in range(3)]
    assert np.median([each.p_value for each in found]) > 0.05
    assert sum(len(each.changes()) for each in found) <= 2


@pytest.mark.parametrize("seed", range(2))
def test_a_response_that_a_zero_phase_filter_moved_before_its_input_gives_no_edges(seed):
    random = np.random.default_rng(seed)
    task = (random.random(700) < 0.3).repeat(5) * 1.0
    driven = random.standard_normal((3500, 6)) + np.outer(task, [2, 0, 2, 0, 0, 2])
    data = band(signal.lfilter([1], [1, -0.3], driven, axis=0), 0.02, 0.2)
    assert count_edges(tvnets.fit(np.c_[data, task], inputs=[6])) <= 1
