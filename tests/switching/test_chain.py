"""The chain's recursions against a sum over every path."""

from itertools import groupby, pairwise, product

import numpy as np
import pytest

from tvnets.switching.chain import Chain

ROWS, STATES, START = 7, 3, np.zeros(1, int)


def case(min_length, spread=1.0):
    random = np.random.default_rng(min_length)
    chain = Chain(random.dirichlet(np.ones(STATES), STATES), random.dirichlet(np.ones(STATES)), min_length)
    return chain, spread * random.standard_normal((ROWS, STATES))


def every_path(chain, densities):
    """Each path that is allowed, its joint probability with the rows, and the moves that were drawn along it."""
    for path in product(range(STATES), repeat=len(densities)):
        if any(len(list(visit)) < chain.min_length for visit in [list(v) for _, v in groupby(path)][1:-1]):
            continue
        moves, age = np.zeros((STATES, STATES)), chain.min_length
        for old, new in pairwise(path):
            moves[old, new] += age >= chain.min_length
            age = age + 1 if old == new else 1
        prior = chain.first[path[0]] * np.prod(chain.moves**moves)
        yield np.eye(STATES)[list(path)], prior * np.exp(densities[range(len(path)), path].sum()), moves


def enumerated(chain, densities):
    paths, weights, moves = map(np.array, zip(*every_path(chain, densities), strict=True))
    return np.average(paths, 0, weights), np.average(moves, 0, weights), np.log(weights.sum())


@pytest.mark.parametrize("spread", [1.0, 40.0])
@pytest.mark.parametrize("min_length", [1, 2, 3, 9])
def test_forward_backward_agrees_with_enumeration(min_length, spread):
    chain, densities = case(min_length, spread)
    for found, expected in zip(chain.smoothed(densities, START), enumerated(chain, densities), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("min_length", [1, 3])
def test_the_filter_is_the_last_row_of_an_enumeration_of_the_past(min_length):
    chain, densities = case(min_length)
    expected = [enumerated(chain, densities[: row + 1])[0][-1] for row in range(ROWS)]
    np.testing.assert_allclose(chain.filtered(densities), expected, atol=1e-10)


@pytest.mark.parametrize("min_length", [1, 2, 3])
def test_the_labels_are_the_best_path_that_is_allowed(min_length):
    chain, densities = case(min_length, 3.0)
    chances = np.exp(densities) / np.exp(densities).sum(axis=1, keepdims=True)
    best = max((path for path, *_ in every_path(chain, densities)), key=lambda path: (path * chances).sum())
    assert chain.labels(chances, START).tolist() == best.argmax(axis=1).tolist()


def test_recordings_are_independent():
    chain, densities = case(2)
    both, parts = chain.smoothed(densities, np.array([0, 3])), [enumerated(chain, d) for d in np.split(densities, [3])]
    np.testing.assert_allclose(both.probabilities, np.vstack([part[0] for part in parts]), atol=1e-10)
    assert both.log_likelihood == pytest.approx(parts[0][2] + parts[1][2])


def test_transitions_give_the_mean_stay():
    chain = Chain(np.array([[0.9, 0.1], [0.5, 0.5]]), np.full(2, 0.5), min_length=5)
    np.testing.assert_allclose(1 / (1 - chain.transitions.diagonal()), [4 + 10, 4 + 2])
    np.testing.assert_allclose(chain.transitions.sum(axis=1), 1)
