"""A hum that series share is taken out to test their edges, and a rhythm is not."""

import numpy as np
import pytest
from scipy import signal

import tvnets
from tvnets import simulate
from tvnets.data.panel import Panel
from tvnets.fitting.band_spectra import band_spectra
from tvnets.fitting.hum import HUM_NOTE, without_hums
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.preprocessing.spectral_lines import find_hums
from tvnets.simulate import edge_f1

MADE = simulate.stationary(12, 5000, random_state=2)


def hum(shape, seed, turn=1.2):
    rng = np.random.default_rng(seed)
    phases = np.cumsum(rng.normal(turn, 0.01, (shape[0], 1)), axis=0) + rng.uniform(0, 1, shape[1])
    return rng.uniform(1, 2, shape[1]) * np.sin(phases)


def rhythm(shape, seed, root=0.96):
    """Two broad sources, as of the brain's alpha."""
    rng = np.random.default_rng(seed)
    sources = signal.lfilter([0.3], [1, -2 * root * np.cos(0.5), root**2], rng.standard_normal((shape[0], 2)), axis=0)
    return sources @ rng.standard_normal((2, shape[1]))


@pytest.mark.parametrize("turn", [0.4, 1.2, 2.95])
def test_a_hum_is_found_at_its_frequency_and_taken_out(turn):
    added = hum(MADE.data.shape, 0, turn)
    hums = find_hums(MADE.data + added)
    assert hums == pytest.approx([turn / np.pi], abs=0.005)
    assert np.var(without_hums(hums, MADE.data + added) - MADE.data) < 0.02 * added.var()


def test_the_units_do_not_matter():
    data, units, hums = MADE.data + hum(MADE.data.shape, 0), 10.0 ** np.arange(-6, 6), np.array([1.2 / np.pi])
    np.testing.assert_allclose(without_hums(hums, data * units) / units, without_hums(hums, data), atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_neither_noise_nor_a_rhythm_is_a_hum(seed):
    noise = np.random.default_rng(seed).standard_normal((512 << seed, 20))
    assert not len(find_hums(noise)) and not len(find_hums(noise + rhythm(noise.shape, seed)))


def test_a_rhythm_stays_among_the_frequencies_that_count():
    panel = Panel.of(MADE.data + rhythm(MADE.data.shape, 0, 0.975))
    prewhitening = choose_prewhitening(panel, 3)
    assert band_spectra(prewhitening.applied(panel), prewhitening, 3, np.empty(0)) is None
    assert band_spectra(prewhitening.applied(panel), prewhitening, 3, np.array([0.5 / np.pi])) is not None


@pytest.mark.parametrize("period", [7, 52])
def test_a_cycle_whose_size_varies_makes_no_edges(period):
    false = 0
    for seed in range(4):
        made, days = simulate.stationary(8, 2000, random_state=seed), np.arange(2000)[:, None]
        phases = 2 * np.pi * (days / period + np.random.default_rng(seed).random(8))
        network = tvnets.fit(made.data + (2 + np.sin(days / 222)) * np.sin(phases))
        false += (network.coef.any(axis=0) & ~made.truth.coef.any(axis=0)).sum()
    assert false <= 4


def test_a_cycle_does_not_stand_in_the_way_of_the_test_for_drifting_levels():
    false = 0
    for seed in range(4):
        rng, made = np.random.default_rng(seed), simulate.stationary(12, 3000, random_state=seed)
        levels = signal.lfilter([0.04], [1, -0.999], rng.standard_normal((3000, 1)), axis=0) * rng.standard_normal(12)
        cycle = (2 + np.sin(np.arange(3000) / 300))[:, None] * np.sin(np.arange(3000)[:, None] * np.pi / 12 + range(12))
        false += (tvnets.fit(made.data + levels + cycle).coef.any(axis=0) & ~made.truth.coef.any(axis=0)).sum()
    assert false <= 10


def test_coupled_oscillators_keep_their_edges():
    coef = np.array([2 * 0.99 * np.cos(0.8) * np.eye(4), -(0.99**2) * np.eye(4)])
    coef[0, [1, 3], [0, 2]] = 0.05
    model = simulate.Model(coef, np.zeros(4), np.eye(4))
    scores = [edge_f1(tvnets.fit(simulate.run([model], 5000, random_state=seed).data).coef, coef) for seed in range(4)]
    assert np.mean(scores) > 0.7


@pytest.mark.parametrize("seed", range(6))
def test_a_short_records_pass_band_is_not_a_hum(seed):
    data = simulate.stationary(30, 800, random_state=seed).data + rhythm((800, 30), seed, 0.8)
    panel = Panel.of(signal.sosfiltfilt(signal.butter(6, [0.04, 0.4], "band", output="sos"), data, axis=0)[300:460])
    prewhitening = choose_prewhitening(panel, None)
    frequencies = band_spectra(prewhitening.applied(panel), prewhitening, 1, np.empty(0)).frequencies
    assert np.count_nonzero(frequencies < 0.4 * np.pi) >= 3


def test_a_hum_with_gaps_makes_no_edges():
    data = MADE.data + hum(MADE.data.shape, 1)
    data[np.random.default_rng(0).random(data.shape) < 0.1] = np.nan
    network = tvnets.fit(data)
    assert edge_f1(network.coef, MADE.truth.coef) > 0.97 and HUM_NOTE in " ".join(str(network.summary()).split())


def test_a_hum_costs_few_edges_where_many_mimic_each_other():
    data = MADE.data + rhythm(MADE.data.shape, 0)
    clean, humming = (tvnets.fit(rows).coef for rows in (data, data + hum(data.shape, 0)))
    assert edge_f1(humming, clean) > 0.8


@pytest.mark.parametrize("verb", [tvnets.segment, tvnets.smooth, tvnets.track])
def test_the_other_verbs_take_a_hum_out(verb):
    series = verb(MADE.data + hum(MADE.data.shape, 0), **({} if verb is tvnets.segment else {"every": 2500}))
    assert edge_f1(series.networks[-1].coef, MADE.truth.coef) > 0.9
