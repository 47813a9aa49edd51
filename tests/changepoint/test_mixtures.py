"""Bayes factors against enumeration and ratios of densities, and their means where nothing changes."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from tvnets.changepoint.evidence import GROUP_PRIOR, combined
from tvnets.changepoint.mixtures import Sparsity, cauchy_jump_factors, normal_jump_factors

UNITS = 6
RATES = np.random.default_rng(0).uniform(0.01, 0.5, (3, UNITS)).astype(np.float32)
SPARSITIES = {
    "pairs": Sparsity(RATES, np.array(np.triu_indices(4, 1)), 0.25),
    "one or many series": Sparsity(RATES[:1], np.arange(UNITS)[None], 1.0),
    "one series": Sparsity(RATES[:0], np.arange(UNITS)[None], 1.0),
}
STEADY = 1e9  # degrees of freedom that allow the variances no inflation


def enumerated(sparsity, factors):
    """Every subset of the units, and the log of its prior times its Bayes factor."""
    subsets = np.array(list(product([False, True], repeat=UNITS)))

    def prior(rates):
        return np.where(subsets, rates, 1 - rates).prod(axis=1)

    by_hub = [prior(sparsity.hub_rate * (sparsity.hubs == hub).any(axis=0)) for hub in np.unique(sparsity.hubs)]
    priors = np.mean([*map(prior, sparsity.rates.astype(float)), np.mean(by_hub, axis=0)], axis=0)
    return subsets[priors > 0], np.log(priors[priors > 0]) + subsets[priors > 0] @ factors.astype(float)


@pytest.mark.parametrize("size", [0.5, 5.0, 200.0])
@pytest.mark.parametrize("name", SPARSITIES)
def test_sparsity_sums_over_all_subsets(name, size):
    sparsity = SPARSITIES[name]
    factors = np.maximum(size * np.random.default_rng(1).standard_normal((8, UNITS)), -10).astype(np.float32)
    for at_place, found in zip(factors, sparsity.log_bayes_factors(factors), strict=True):
        subsets, logs = enumerated(sparsity, at_place)
        np.testing.assert_allclose(found, logsumexp(logs), rtol=1e-5, atol=1e-4)
        posterior = np.exp(logs - logsumexp(logs))
        np.testing.assert_allclose(sparsity.probabilities(at_place), posterior @ subsets, atol=1e-4)


def test_groups_combine_over_the_subsets_in_which_any_changed():
    logs = 3 * np.random.default_rng(2).standard_normal((4, 10))
    groups = np.array([logs[0], logsumexp(logs[1:3], axis=0, b=0.5), logs[3]])
    subsets = np.array(list(product([False, True], repeat=3)))[1:]
    prior = np.where(subsets, GROUP_PRIOR, 1 - GROUP_PRIOR).prod(axis=1)
    found = combined(dict(zip(["granger", "pairs", "coupling", "level"], logs, strict=True)))
    np.testing.assert_allclose(found, np.log(prior @ np.exp(subsets @ groups) / prior.sum()))


def normal_factors(scores, information, noise, effects, df, vanishing=0):
    places, members, columns = scores.shape
    factors, inflation = np.zeros((places, members // len(effects) * columns), np.float32), np.empty((places, 2))
    parts = (np.ascontiguousarray(part, np.float32) for part in (scores, information, noise))
    vanishing = np.full(noise.shape, vanishing, np.float32)
    normal_jump_factors(*parts, np.array(effects), vanishing, np.full((places, 2), df), factors, inflation)
    return factors, inflation


def test_normal_factors_are_ratios_of_densities():
    rng, effects = np.random.default_rng(3), np.array([0.2, 0.05])
    information, noise = rng.uniform(1, 50, (5, 1, 3)), rng.uniform(0.5, 2, (6, 3))
    estimates = rng.standard_normal((5, 6, 3))
    without = noise / information
    with_jump = without + noise * effects.repeat(3)[:, None]
    ratios = stats.norm.logpdf(estimates, 0, with_jump**0.5) - stats.norm.logpdf(estimates, 0, without**0.5)
    found, _ = normal_factors(estimates * information, information[:, 0], noise, effects, STEADY)
    np.testing.assert_allclose(found, ratios.reshape(5, 2, 9).sum(axis=1), rtol=1e-3, atol=1e-3)

    vanishing = np.zeros((6, 3))
    vanishing[[1, 4], 2] = -0.4, 0.1  # from source 1 to target 2, at both lags
    gone = stats.norm.logpdf(estimates, vanishing, without**0.5) - stats.norm.logpdf(estimates, 0, without**0.5)
    expected = found.copy()
    expected[:, 5] = np.logaddexp(found[:, 5], gone.sum(axis=(1, 2))) - np.log(2)
    found, _ = normal_factors(estimates * information, information[:, 0], noise, effects, STEADY, vanishing)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("df", "least"), [(STEADY, 0.97), (10.0, 0.8)])
def test_normal_factors_average_at_most_one_on_noise(df, least):
    scores = np.random.default_rng(4).standard_normal((40_000, 3, 2))
    factors, inflation = normal_factors(scores, np.ones((len(scores), 2)), np.ones((3, 2)), [0.6], df)
    logs = SPARSITIES["pairs"].log_bayes_factors(factors) + inflation[:, 1] - inflation[:, 0]
    assert least < np.exp(logs).mean() < 1.02


def test_scores_that_are_all_noisier_do_not_pass_for_jumps():
    scores = 2 * np.random.default_rng(5).standard_normal((50, 20, 20))
    steady, inflated = (
        normal_factors(scores, np.ones((50, 20)), np.ones((20, 20)), [10.0], df)[0].mean() for df in (STEADY, 4.0)
    )
    assert inflated < 0 < steady


def cauchy_factors(t, df, tail_df, information=30.0, effect=0.5, least_ratio=4.0, weights=(1.0,)):
    """For jumps with these t statistics (places, models), in a score that leaves `df` degrees of freedom."""
    t, squares, factors = t.reshape(1, len(t), -1), 7.0, np.empty((len(t), 1), np.float32)
    scores = np.sqrt(information * squares * t**2 / (t**2 + df - 1)).astype(np.float32)
    known, count = np.full(t.shape, information, np.float32), len(weights)
    filters, noise = np.array([range(count), [0] * count]), np.float32([[squares] * count, [df] * count])
    tails = np.full((2, len(factors)), tail_df)
    cauchy_jump_factors(
        scores, known, filters, noise, np.log(np.float32([weights])), effect, least_ratio, tails, factors
    )
    return factors[:, 0]


@pytest.mark.parametrize("tail_df", [4.0, 30.0, 1000.0])
def test_cauchy_factors_are_ratios_of_densities(tail_df):
    t, df = np.linspace(0, 12, 25), 2000
    deviate = np.sqrt(df * np.log1p(t**2 / (df - 1)))  # the root of the likelihood ratio statistic
    without = stats.t.logpdf(deviate, tail_df) - stats.t.logpdf(0, tail_df) + stats.norm.logpdf(0)
    expected = stats.cauchy.logpdf(t, scale=np.sqrt(4 + 0.5 * 30)) - without
    np.testing.assert_allclose(cauchy_factors(t, df, tail_df), expected, atol=2e-3)
    added = cauchy_factors(np.c_[t, t[::-1]], df, tail_df, weights=(0.25, 0.75))
    with_jump = expected + without - stats.norm.logpdf(deviate)  # both are relative to normal tails and no jump
    sides = [np.log(0.25 * np.exp(side) + 0.75 * np.exp(side[::-1])) for side in (with_jump, with_jump - expected)]
    np.testing.assert_allclose(added, sides[0] - sides[1], atol=2e-3)


@pytest.mark.parametrize("df", [5, 20, 200])
def test_cauchy_factors_average_at_most_one_on_noise(df):
    """By quadrature, since the mean rests on values too rare to draw."""
    t = np.append(0, np.geomspace(1e-3, 300, 3000))
    mean = 2 * np.trapezoid(np.exp(cauchy_factors(t, df, 1000.0) + stats.t.logpdf(t, df - 1)), t)
    assert 0.5 < mean <= 1
