import numpy as np

from tvnets.population.permutation import p_values
from tvnets.population.sides import Sides
from tvnets.solvers.random_effects import Effects


def test_a_small_side_that_varies_more_is_seldom_told_apart():
    random, sides, rejected = np.random.default_rng(0), Sides(np.arange(32) >= 8), 0
    for run in range(200):
        values = random.standard_normal((32, 60, 1)) * np.where(sides.second, 1, 3)[:, None, None]
        tails = sides.tails({"granger": Effects(values, np.ones((32, 60)), np.zeros(60, int))}, run)
        rejected += p_values(tails, ("granger",))[0] < 0.05
    assert rejected <= 16  # at 5%, more has a chance of 2%
