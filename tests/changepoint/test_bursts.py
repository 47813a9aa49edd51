import numpy as np

import tvnets


def with_one_large_shock(seed):
    random = np.random.default_rng(seed)
    shocks, variance = random.standard_t(6, (1500, 10)) / 1.5**0.5, np.ones(10)
    shocks[700, 0] = 20.0
    for row in shocks:
        row *= np.sqrt(variance)
        variance = 0.04 + 0.08 * row**2 + 0.88 * variance
    return shocks


def test_the_burst_that_one_shock_sets_off_is_seldom_a_break():
    assert sum(not tvnets.segment(with_one_large_shock(seed)).breaks.empty for seed in range(30)) <= 4
