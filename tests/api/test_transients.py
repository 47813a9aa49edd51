"""The swings that a low high-pass leaves at a recording's ends."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import tvnets
from tvnets import simulate
from tvnets.preprocessing import prepare

MADE = simulate.stationary(20, 3000, random_state=0)
NOTE = "dies away"


def zero_phase(values, cutoff=0.003):
    return signal.sosfiltfilt(signal.butter(4, cutoff, "high", output="sos"), values, axis=0)


def windowed(values):
    padded = np.pad(values, ((400, 400), (0, 0)), "reflect", reflect_type="odd")
    return signal.fftconvolve(padded, signal.firwin(801, 0.004, pass_zero=False)[:, None], "valid", axes=0)


def causal(values):
    offsets = np.random.default_rng(0).normal(0, 10, values.shape[1])
    return signal.sosfilt(signal.butter(1, 0.002, "high", output="sos"), values + offsets, axis=0)


def with_gaps(values):
    return np.where(np.random.default_rng(0).random(values.shape) < 0.05, np.nan, zero_phase(values))


def by_recording(values):
    return [zero_phase(part) for part in np.split(values, 2)]


def false_edges(network):
    found, true = network.coef.any(axis=0), MADE.truth.coef.any(axis=0)
    assert found[true].mean() > 0.95
    return found[~true].sum()


@pytest.mark.parametrize("high_pass", [zero_phase, windowed, causal, with_gaps, by_recording])
def test_a_high_pass_makes_no_false_edges(high_pass):
    network = tvnets.fit(high_pass(MADE.data))
    assert false_edges(network) <= 3 and NOTE in network.summary()


@pytest.mark.parametrize("high_pass", [zero_phase, causal])
def test_a_high_pass_makes_no_break(high_pass):
    history = tvnets.segment(high_pass(MADE.data))
    assert history.breaks.empty and false_edges(history.networks[0]) <= 3


def test_transients_are_found_in_the_sample_of_a_long_table(monkeypatch):
    monkeypatch.setattr(prepare, "SAMPLE_CELLS", 20 * 12_000)
    data = zero_phase(simulate.run([MADE.truth], 15_000, random_state=1).data)
    network = tvnets.fit(pd.DataFrame(data))
    assert false_edges(network) <= 3 and NOTE in network.summary()


def test_transients_are_found_beside_an_input():
    pulses = np.random.default_rng(0).standard_normal((3000, 1))
    network = tvnets.fit(zero_phase(MADE.data) + pulses, inputs=pulses)
    assert false_edges(network) <= 3 and NOTE in network.summary()


def test_an_input_keeps_its_effect_when_it_dies_away():
    warming = np.exp(-np.arange(3000) / 100)[:, None]
    network = tvnets.fit(MADE.data + 5 * warming, inputs=warming)
    assert NOTE not in network.summary() and (network.input_effects()["p_value"] < 0.001).sum() >= 15


@pytest.mark.parametrize("rows", [(0, 150), (0, 700), (100, 400), (2850, 3000)])
def test_an_early_or_a_late_shift_in_level_stays(rows):
    data = MADE.data.copy()
    data[slice(*rows)] += np.random.default_rng(0).normal(0, 1, 20)
    history = tvnets.segment(data)
    assert NOTE not in history.summary()
    np.testing.assert_allclose(history.breaks["row"], [row for row in rows if 0 < row < 3000], atol=10)


def test_a_fault_that_is_setting_in_stays():
    swing = np.exp(np.arange(-3000, 0) / 100)[:, None] * np.random.default_rng(0).normal(0, 3, 20)
    assert NOTE not in tvnets.fit(MADE.data + swing).summary()
