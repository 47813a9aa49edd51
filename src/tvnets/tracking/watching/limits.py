"""How large a healthy row's statistic gets, from a sample that is far shorter than the time between false alarms."""

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Floats

RESOLUTION = 1e-6  # of a series' size: smaller departures are rounding
MIDDLE, HIGH = 0.5, 0.05  # the shares of a sample above the two quantiles that give its tail


def tail_scale(sample: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and the scale of an exponential tail above it. A few bad rows move neither."""
    ranks = [int((1 - share) * (len(sample) - 1)) for share in (MIDDLE, HIGH)]
    middle, high = np.partition(sample, ranks, axis=0)[ranks]
    return middle, (high - middle) / np.log(MIDDLE / HIGH)


def extrapolated_limit(sample: Floats, rate: float) -> Floats:
    """What each column exceeds at `rate`. Sums of squares have exponential tails."""
    middle, scale = tail_scale(sample)
    return np.asarray(middle + scale * np.log(MIDDLE / rate))


def gaussian_limit(n_series: int, rate: float) -> float:
    """What the mean square of independent normal errors exceeds at `rate`. No limit on such a mean is lower."""
    return float(chdtri(n_series, rate)) / n_series
