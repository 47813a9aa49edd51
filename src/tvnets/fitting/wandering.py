"""How much less sure a contemporaneous edge's weight is where volatility makes it wander.

A shock that two series share ties them more closely while it is loud. Their partial correlation's scores are then
autocorrelated for as long as volatility lasts, and a variance that treats the rows as independent is too small.
"""

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import Estimate

BATCHES = 8  # few, so that each outlasts the volatility; the edges together give the degrees of freedom
MOST_EDGES = 64  # the strongest, which estimate the excess to within 7%


def wandering(shocks: Floats, weights: Floats, precision: Floats) -> float:
    """The long-run variance of the edges' scores over their plain variance, less 1, for each unit of squared weight.

    It is estimated from the means of batches of (rows, series). An edge wanders in proportion to its weight.
    """
    sizes = np.triu(partial_correlation(precision), 1) ** 2
    strongest = np.argsort(-sizes, axis=None)[: min(np.count_nonzero(sizes), MOST_EDGES)]
    if not len(strongest) or (rows := len(shocks) // BATCHES * BATCHES) < BATCHES**2:
        return 0.0
    series, ends = np.unique(np.divmod(strongest, len(precision)), return_inverse=True)
    given_others = precision[series] @ shocks[:rows].T * np.sqrt(weights[:rows])
    given_others /= np.linalg.norm(given_others, axis=1, keepdims=True).clip(min=1e-300)
    first, second = given_others[ends.reshape(2, -1)]
    scores = first * second
    scores -= scores.sum(axis=1, keepdims=True) / 2 * (first**2 + second**2)
    batches = scores.reshape(len(scores), BATCHES, -1).sum(axis=2)
    ratios = BATCHES * batches.var(axis=1, ddof=1) / np.einsum("et,et->e", scores, scores).clip(min=1e-300)
    return max(float((ratios - 1).sum() / sizes.ravel()[strongest].sum()), 0.0)


def with_wandering(estimate: Estimate, excess: float) -> Estimate:
    """With the tests, and so the intervals, of its contemporaneous edges allowing for it. The edges stay."""
    if not excess:
        return estimate
    tests, factors = estimate.evidence, 1 + excess * partial_correlation(estimate.model.precision) ** 2
    return replace(estimate, evidence=replace(tests, contemporaneous=tests.contemporaneous / factors))
