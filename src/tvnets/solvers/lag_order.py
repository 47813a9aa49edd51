"""The lag order of a sparse network."""

import numpy as np

from tvnets.moments import Moments
from tvnets.solvers.cutoff import critical
from tvnets.solvers.standardised import Standardised, statistic_scales
from tvnets.solvers.stepwise import OWN_FREE, Regressions, select

LAG_PRICE = 6.0  # in χ² units, beyond half a unit for each series: what one more lag must earn
LEAST_GAIN = 0.002  # of the innovations' variance, for each series; on long records anything is significant


def choose_lags(moments: Moments) -> int:
    """An order from 1 to the moments' own.

    A dense criterion charges a lag for N² coefficients, and misses lags that few edges use. Here each target picks
    single coefficients from all lags, and a lag earns what its picks explain beyond chance.
    """
    n, most = moments.n_series, moments.lags
    if most <= 1:
        return most
    data = Standardised.of(moments)
    problem = Regressions(data.gram, data.cross, data.present.diagonal().copy(), moments.rows, 1, OWN_FREE)
    cutoff = max(critical(1, 0.1 / (n * most)), LEAST_GAIN * moments.rows)
    found = select(
        problem, np.eye(n, n * most, dtype=bool), cutoff, cutoff, np.tile(statistic_scales(moments)[0], most)
    )
    earned = np.where(found.chosen, found.statistic - cutoff, 0).reshape(n, most, n).sum(axis=(0, 2))
    return int(np.argmax(np.cumsum(earned - LAG_PRICE - n / 2))) + 1
