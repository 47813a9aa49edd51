"""The lag order of a sparse network."""

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.linalg import JITTER
from tvnets.core.model import by_lag
from tvnets.core.moments import Moments
from tvnets.solvers.cutoff import critical
from tvnets.solvers.standardised import Standardised, search_scale
from tvnets.solvers.stepwise import OWN_FREE, SelectionProblem, select

LAG_PRICE = 6.0  # in χ² units, beyond half a unit for each series: what one more lag must earn
LEAST_GAIN = 0.002  # of the innovations' variance, for each series; on long records anything is significant


def choose_lags(moments: Moments, least: int = 1) -> int:
    """An order from `least` to the moments' own."""
    return moments.lags if moments.lags <= least else len(pick_coefficients(moments, least))


def pick_coefficients(moments: Moments, least: int = 1) -> Floats:
    """Rough coefficients as (lags, targets, sources), with as many lags as earn their price, and at least `least`.

    A dense criterion charges a lag for N² coefficients, and misses lags that few edges use. Here each target picks
    single coefficients from all lags, and a lag earns what its picks explain beyond chance.
    """
    n, most = moments.n_series, moments.lags
    data, price = Standardised.of(moments), LAG_PRICE + n / 2
    problem = SelectionProblem(data.gram, data.cross, data.present.diagonal().copy(), moments.rows, 1, OWN_FREE)
    cutoff = max(critical(1, 0.1 / (n * most)), LEAST_GAIN * moments.rows)
    scale = moments.layout.across_past(search_scale(moments))
    found = select(problem, np.eye(n, n * most, dtype=bool), cutoff, cutoff, scale)
    earned = np.where(found.chosen, found.statistic - cutoff, 0).reshape(n, most, n).sum(axis=(0, 2))
    deepest = int(np.argmax(np.cumsum(earned - price)[least - 1 :])) + least

    # A smooth source may be picked at a deep lag where an earlier one would do, so take lags away one by one.
    best, lowest = found.coef[:, : deepest * n], np.inf
    for order in range(deepest, least - 1 if deepest > least else least, -1):
        scale[:, order * n :] = 0.0
        found = select(problem, found.chosen & (scale > 0), cutoff, cutoff, scale)
        left = np.maximum(problem.variance - np.einsum("ij,ij->i", found.coef, data.cross), JITTER)
        cost = moments.rows * np.log(left).sum() + cutoff * found.chosen.sum()
        if cost + price * order < lowest:
            best, lowest = found.coef[:, : order * n], cost + price * order
        elif cost + price > lowest:
            break
    return np.asarray(by_lag(best) * (data.scales[:, None] / data.scales))
