"""Error rates stay within binomial bounds of what was asked for, and power stays where it is.

Only scenarios that keep their promise are here. docs/calibration.md has the rest.
"""

import numpy as np
import pytest
from scipy.stats import binom

import tvnets
from benchmarks.calibration import alarms, breaks, edges
from benchmarks.calibration.rates import Rate
from benchmarks.calibration.scenarios import BREAK_KINDS, SCENARIOS

SEED = 1  # not that of the docs' tables, from which the scenarios and the floors of power were chosen
CHANCE = 0.005  # that a bound fails on new draws when the rate is exactly as promised


def assert_at_most(rate, promised):
    assert rate.hits <= binom.isf(CHANCE, rate.trials, promised), repr(rate)


def assert_at_least(rate, promised):
    assert rate.hits >= max(binom.ppf(CHANCE, rate.trials, promised), 1), repr(rate)


def pooled(rates):
    rates = list(rates)
    return Rate(sum(rate.hits for rate in rates), sum(rate.trials for rate in rates))


def test_independent_series_seldom_get_an_edge():
    names = ["gaussian", "multivariate-t", "persistent", "rounded", "trials"]
    found = [edges.any_edge(SCENARIOS[name], 50, SEED) for name in names]
    for kind in ("granger", "contemporaneous"):
        assert_at_most(pooled(each[kind] for each in found), edges.FDR)


@pytest.mark.parametrize(
    ("name", "runs", "power"),
    [("gaussian", 40, 0.99), ("multivariate-t", 40, 0.99), ("gaps", 20, 0.99), ("wide", 10, 0.75)],
)
def test_edges_are_real_found_and_covered(name, runs, power):
    for counts in edges.recovery(SCENARIOS[name], runs, SEED).values():
        assert_at_most(counts.false, edges.FDR)
        assert_at_least(counts.power, power)
        assert_at_least(counts.coverage, 0.95)


@pytest.mark.parametrize("name", ["gaussian", "multivariate-t", "independent-t", "persistent", "too-few-lags", "stale"])
def test_false_breaks_are_as_rare_as_asked(name):
    assert_at_most(breaks.false_breaks(SCENARIOS[name], 40, SEED, 0.1), 0.1)


def test_volatility_clustering_gives_no_more_false_breaks_than_asked():
    """This rate is close to its promise, so it is the first to show a correction that has gone."""
    assert_at_most(breaks.false_breaks(SCENARIOS["brief-garch"], 350, SEED, 0.03), 0.03)


@pytest.mark.parametrize("kind", BREAK_KINDS)
def test_breaks_are_found_and_named(kind):
    found = breaks.detection(SCENARIOS["gaussian"], 20, SEED, kind)
    assert_at_least(found.power, 0.97)
    assert_at_least(found.named, 0.95)
    assert_at_least(found.coverage, 0.95)


def test_breaks_between_brief_regimes_are_found_and_covered():
    """With few rows for each parameter, a fit's in-sample optimism decides whether the interval covers."""
    found = breaks.detection(SCENARIOS["brief"], 120, SEED, "granger")
    assert_at_least(found.power, 0.8)
    assert_at_least(found.coverage, 0.95)


def test_breaks_survive_trimming():
    assert_at_least(breaks.survival(SCENARIOS["gaussian"], 15, SEED, "granger"), 0.97)


def test_false_alarms_are_as_rare_as_asked():
    names = ["gaussian", "multivariate-t", "persistent"]
    assert_at_most(pooled(alarms.false_alarms(SCENARIOS[name], 4, SEED, 1000) for name in names), 1 / 1000)


@pytest.mark.parametrize(("kind", "delay"), [("granger", 130), ("scale", 80)])
def test_alarms_come_soon(kind, delay):
    found = alarms.response(SCENARIOS["gaussian"], 12, SEED, kind)
    assert_at_least(Rate(int((found.delays <= delay).sum()), found.power.trials), 0.75)


def test_many_series_get_no_break_at_the_ends_of_a_record_and_no_early_alarm():
    """The chance sizes of a few rows are shared by all of a series' edges, and must not add up."""
    for seed in range(2):
        assert tvnets.segment(tvnets.simulate.stationary(200, 300, random_state=seed).data, lags=1).breaks.empty
    assert tvnets.track(tvnets.simulate.stationary(100, 700, lags=2, random_state=3).data, every=700).breaks.empty


@pytest.mark.parametrize("noise", [0.0, 0.02])
@pytest.mark.parametrize("kind", ["events", "switches"])
def test_series_that_seldom_move_get_no_breaks(kind, noise):
    found = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        events = rng.random((1500, 7)) < 0.025
        values = events if kind == "events" else events.cumsum(axis=0) % 2
        found += len(tvnets.segment(np.c_[np.zeros(1500), values + noise * rng.standard_normal(events.shape)]).breaks)
    assert found <= 1
