"""Edges that rest only on the slowest frequencies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import tvnets
from tvnets import simulate
from tvnets.fitting import slow_band

MADE = simulate.stationary(20, 3000, random_state=1)
TRUE = MADE.truth.coef.any(axis=0)
NOTE = "slowest frequencies"


def drifting(values, walks=20):
    random = np.random.default_rng(1)
    levels = signal.lfilter([0.04], [1, -0.999], random.standard_normal((len(values), walks)), axis=0)
    return values + levels * random.choice([-1, 1], 20)


def together(values):
    return drifting(values, 1)


def shifted(values):
    return values + (np.arange(len(values)) > 1000)[:, None] * np.random.default_rng(1).standard_normal(20)


def with_gaps(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.1, np.nan, drifting(values))


def false_edges(network):
    found = network.coef.any(axis=0)
    assert found[TRUE].mean() > 0.95
    return found[~TRUE].sum()


@pytest.mark.parametrize("moved", [drifting, together, shifted, with_gaps])
def test_moving_levels_make_few_false_edges(moved, monkeypatch):
    network = tvnets.fit(moved(MADE.data))
    assert false_edges(network) <= 4 and NOTE in network.summary()
    monkeypatch.setattr(slow_band, "SLOW_SHARE", 0)
    untested = tvnets.fit(moved(MADE.data))
    assert false_edges(untested) >= 8
    np.testing.assert_allclose(network.dynamics.coef, untested.dynamics.coef)


def test_a_filter_that_is_longer_than_the_record():
    false = 0
    for seed in range(5):
        made = simulate.stationary(10, 200, random_state=seed)
        filtered = signal.sosfiltfilt(signal.butter(4, 0.005, "high", output="sos"), made.data, axis=0)
        false += (tvnets.fit(filtered).coef.any(axis=0) & ~made.truth.coef.any(axis=0)).sum()
    assert false <= 5


def test_a_drift_that_passes_for_transients():
    made, random = simulate.stationary(12, 4000, random_state=3), np.random.default_rng(0)
    level = signal.lfilter([0.04], [1, -0.999], random.standard_normal((4000, 1)), axis=0)
    network = tvnets.fit(made.data + level * random.choice([-1, 1], 12))
    assert "dies away" in network.summary() and simulate.edge_f1(network.coef, made.truth.coef) > 0.9


def test_a_shared_drift_that_is_faint_in_each_series():
    made, random = simulate.stationary(12, 4000, random_state=3), np.random.default_rng(0)
    level = signal.lfilter([0.04], [1, -0.999], random.standard_normal((4000, 1)), axis=0)
    subjects = np.split(made.data + level * random.choice([-1, 1], 12), 8)
    assert simulate.edge_f1(tvnets.group(subjects).common.coef, made.truth.coef) > 0.9


def test_no_edge_is_lost_to_the_second_fit_itself(monkeypatch):
    random = np.random.default_rng(0)
    alike = drifting(MADE.data[:400] @ (np.eye(20) + random.standard_normal((20, 20))))
    monkeypatch.setattr(slow_band, "_replaced", lambda values: values)
    monkeypatch.setattr(slow_band.SlowBand, "suspects", np.ones(20, bool))
    tested = tvnets.fit(alike)
    monkeypatch.setattr(slow_band, "SLOW_SHARE", 0)
    np.testing.assert_array_equal(tested.coef, tvnets.fit(alike).coef)


def test_steady_levels_are_not_tested():
    assert NOTE not in tvnets.fit(MADE.data).summary()
    assert NOTE not in tvnets.fit([part + k for k, part in enumerate(np.split(MADE.data, 10))]).summary()


def test_a_persistent_source_keeps_its_slow_effect():
    coef = np.diag([0.97, 0.97, *[0.3] * 18])[None]
    coef[0, 1, 0] = 0.025
    data = simulate.run([replace(MADE.truth, coef=coef, precision=np.eye(20))], 3000, random_state=0).data
    network = tvnets.fit(drifting(data), transform="none")
    assert network.coef[:, 1, 0].any() and NOTE in network.summary()


def test_inputs_and_required_edges_stay():
    pulses = np.random.default_rng(0).standard_normal((3000, 1))
    target, source = np.argwhere(~TRUE)[0].tolist()
    network = tvnets.fit(drifting(MADE.data) + pulses, inputs=pulses, require=[(source, target)])
    assert false_edges(network) <= 5 and network.coef[:, target, source].any()


@pytest.mark.parametrize("verb", [tvnets.segment, tvnets.smooth, tvnets.track])
def test_networks_over_time_have_few_false_edges(verb):
    assert false_edges(verb(pd.DataFrame(together(MADE.data))).at(row=2900)) <= 4


def test_a_resumed_tracker_keeps_its_test(tmp_path):
    tracker = tvnets.Tracker().partial_fit(together(MADE.data)[:2100])
    tracker.save(tmp_path / "tracker.tvn")
    resumed = tvnets.load(tmp_path / "tracker.tvn")
    assert NOTE in resumed.network_.summary()
    np.testing.assert_array_equal(resumed.network_.coef, tracker.network_.coef)
