import numpy as np
import pytest
from scipy.signal import lfilter

from tvnets.population import permutation
from tvnets.population.memory import discounted_for_memory, prewhitened
from tvnets.population.sides import Sides
from tvnets.solvers.random_effects import Effects

RUNS, MOST = 300, 23  # at 5%, more has a chance of 2%
STRETCHES = np.arange(16) >= 5


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(permutation, "DRAWS", 199)


def effects_of(values, variance=1.0):
    return Effects(values[..., None], np.full(values.shape, variance), np.zeros(values.shape[1], int))


def rejects(effects, second, seed):
    return permutation.p_values(Sides(second).tails({"any": effects}, seed), ("any",))[0] <= 0.05


def autoregression(random, root, columns):
    return lfilter([np.sqrt(1 - root**2)], [1, -root], random.standard_normal((60, columns)), axis=0)[-16:]


@pytest.mark.parametrize(("size", "ratio"), [(5, 3.0), (60, 3.0), (5, 0.3)])
def test_a_small_side_that_varies_otherwise_is_seldom_told_apart(size, ratio):
    random, second = np.random.default_rng(0), np.arange(35) >= 6
    draws = random.standard_normal((RUNS, 35, size)) * np.where(second, 1, ratio)[:, None]
    assert sum(rejects(effects_of(values), second, run) for run, values in enumerate(draws)) <= MOST


def test_a_volatility_that_all_series_share_is_seldom_a_step_and_one_series_still_shows():
    random, false, found = np.random.default_rng(1), 0, 0
    for run in range(RUNS):
        values = autoregression(random, 0.6, 1) + random.standard_normal((16, 16))
        false += rejects(discounted_for_memory(effects_of(values), STRETCHES, shared=True), STRETCHES, run)
        if run < 20:
            values[STRETCHES, 0] += 5
            found += rejects(discounted_for_memory(effects_of(values), STRETCHES, shared=True), STRETCHES, run)
    assert false <= MOST and found >= 16


def test_a_step_in_white_noise_is_kept_whole_and_a_series_that_a_side_lacks_is_left():
    values = np.random.default_rng(2).standard_normal((16, 30)) + 2 * STRETCHES[:, None]
    effects = effects_of(values)
    effects.variances[STRETCHES, 0] = np.inf
    moves = discounted_for_memory(effects, STRETCHES, shared=False).values[..., 0] - values
    assert not moves[:, 0].any() and abs(moves[STRETCHES].mean()) < 0.1


def test_prewhitening_gives_the_step_the_variance_that_the_stretches_imply():
    contrast = (STRETCHES - STRETCHES.mean()) / np.linalg.norm(STRETCHES - STRETCHES.mean())
    scores = prewhitened(autoregression(np.random.default_rng(3), 0.3, 20_000), STRETCHES)
    assert (contrast @ scores).var() / scores.var(axis=0, ddof=1).mean() == pytest.approx(1, abs=0.06)
