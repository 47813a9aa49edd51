"""Whether two sets of units differ in families of effects, by dealing the units to the sides at random."""

from collections.abc import Mapping

import numpy as np

from tvnets.core.arrays import Bools, Floats

DRAWS = 1999  # a p-value of 0.05 then has a standard error of 0.005
PART = 512  # numbers of each unit that are worked on at a time
PRIOR_UNITS = 8  # any number gives a valid test; these keep an error that is small by chance from deciding it
LARGEST = 1e6  # keeps a fourth power within single precision
TIE = 1 - 1e-4  # equal statistics may differ by this much in single precision


def relabellings(second: Bools, random: np.random.Generator) -> Floats:
    """(draws, units): the contrast between the sides, first as they are and then with the units dealt at random."""
    contrast = second - second.mean()
    return np.vstack([contrast, random.permuted(np.tile(contrast, (DRAWS, 1)), axis=1)])


def sign_flips(pairs: int, random: np.random.Generator) -> Floats:
    """The same for differences within pairs."""
    return np.vstack([np.ones(pairs), random.choice([-1.0, 1.0], (DRAWS, pairs))])


def permutation_tails(scores: Floats, contrasts: Floats) -> Floats:
    """For each draw, the smaller p-value of two statistics: one for many small differences, and one for a few large.

    `scores` are (units, effects, size), of like variance in all units. Each contrast is divided by its own sandwich
    error, so that a small side may be noisier than a large one. That is drawn towards the draw's mean error, and
    further where few units carry the contrast, or such a draw would have longer tails than the rest.
    """
    contrasts = (contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)).astype(np.float32)
    totals = np.zeros((2, len(contrasts)))
    units, effects, size = scores.shape
    weights = contrasts**2
    explained = (weights**2).sum(axis=1, keepdims=True)  # by the difference, for its square; 1 / effective units
    sizes = np.einsum("ues,ues->u", scores, scores) / max(effects * size, 1)
    prior = (PRIOR_UNITS * explained * (weights @ sizes)[:, None] + 1e-30).astype(np.float32)
    for first in range(0, effects, step := max(PART // size, 1)):
        part = scores[:, first : first + step].reshape(units, -1).astype(np.float32)
        squares = (contrasts @ part) ** 2
        squares /= np.maximum(weights @ part**2 - explained * squares, 0) + prior
        squares = np.minimum(squares, LARGEST, out=squares)
        squares = squares if size == 1 else squares.reshape(len(contrasts), -1, size).sum(axis=2)
        totals[0] += squares.sum(axis=1)
        squares *= squares
        totals[1] += np.einsum("de,de->d", squares, squares)
    totals *= (1 + PRIOR_UNITS * explained.T) ** [[1], [4]]  # so that the errors are means with the prior, not sums
    below = np.max([np.searchsorted(np.sort(total), total * TIE) for total in totals], axis=0)
    return np.asarray(1 - below / len(contrasts))


def p_values(tails: Mapping[str, Floats], edges: tuple[str, ...]) -> tuple[float, dict[str, float]]:
    """That of any difference in the families `edges`, and each family's own, from their `permutation_tails`."""
    together = np.min([tails[kind] for kind in edges if kind in tails], axis=0)
    return float(np.mean(together <= together[0])), {kind: float(np.mean(own <= own[0])) for kind, own in tails.items()}
