import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

from tvnets.population.permutation import p_values, permutation_tails, relabellings
from tvnets.population.regressions import regress
from tvnets.solvers.random_effects import Effects, variance_prior


def alone(values, variances=None):
    """One effect, which has no others to borrow from."""
    values = values.reshape(len(values), 1, -1)
    return Effects(values, np.ones((len(values), 1)) if variances is None else variances[:, None], np.zeros(1, int))


def test_one_effect_gets_the_textbook_tests():
    random = np.random.default_rng(0)
    first, second, vectors = random.normal(0.5, 1, 9), random.normal(0, 3, 14), random.normal(0.4, 1, (12, 3))
    assert alone(first).mean.p_values[0] == pytest.approx(stats.ttest_1samp(first, 0).pvalue)
    welch = stats.ttest_ind(first, second, equal_var=False).pvalue
    assert (alone(first).mean - alone(second).mean).p_values[0] == pytest.approx(welch)
    mean = vectors.mean(axis=0)
    hotelling = 12 * mean @ np.linalg.solve(np.cov(vectors.T), mean)
    assert alone(vectors).mean.p_values[0] == pytest.approx(stats.f.sf(hotelling * 9 / 33, 3, 9))


def test_the_weighted_mean_is_dersimonian_and_lairds():
    random = np.random.default_rng(1)
    variances = random.uniform(0.1, 2, 20)
    values = random.normal(1, np.sqrt(variances + 1))
    assert alone(values, variances).mean.value[0, 0] == pytest.approx(
        combine_effects(values, variances, method_re="dl").mean_effect_re
    )


def test_the_prior_of_variances_is_recovered():
    random = np.random.default_rng(2)
    variances = 3 * 10 / random.chisquare(10, 20_000) * random.chisquare(6, 20_000) / 6
    scale, df = variance_prior(variances, np.full(20_000, 6.0), np.zeros(20_000, int))
    assert (scale[0], df[0]) == pytest.approx((3, 10), rel=0.1)


def test_every_edge_is_estimated_as_by_least_squares_with_it_added():
    random = np.random.default_rng(3)
    past = random.standard_normal((200, 8)) @ random.standard_normal((8, 8))
    present, support = random.standard_normal((200, 4)), random.random((4, 4)) < 0.5
    found = regress(past.T @ past, present.T @ past, (present**2).sum(axis=0), 1e9, support)
    for target, source in np.ndindex(4, 4):
        sources = [source, *(j for j in np.flatnonzero(support[target]) if j != source)]
        coef = np.linalg.lstsq(past[:, [j + 4 * lag for j in sources for lag in range(2)]], present[:, target])[0]
        np.testing.assert_allclose(found.coef[4 * target + source], coef[:2], rtol=1e-4, atol=1e-8)


def test_permutations_give_the_exact_p_value_of_sides_that_do_not_overlap():
    scores = np.array([-1.2, -1.0, -0.8, 0.9, 1.0, 1.1]).reshape(6, 1, 1)
    tails = permutation_tails(scores, relabellings(np.arange(6) > 2, np.random.default_rng(0)))
    assert p_values({"kind": tails}, ("kind",))[0] == pytest.approx(2 / 20, abs=0.02)
