"""From test statistics to p-values and intervals."""

import numpy as np
from scipy.special import chdtrc, erfc

from tvnets.core.arrays import Bools, Floats

Z_95 = 1.959963984540054
SMALLEST_P = 1e-290  # leaves room above the smallest float to divide by any statistic
HUB_EVIDENCE = 4.0  # standard errors by which the variance of the out-degrees must exceed a random graph's
ALMOST_ONE = 1 - 1e-15


def p_value(statistic: Floats, freedom: int = 1) -> Floats:
    """The upper tail of χ². Where that would round to 0, a bound that keeps falling, so that ranks survive."""
    statistic = np.clip(statistic, 0, 1e17)
    tail = erfc(np.sqrt(statistic / 2)) if freedom <= 1 else chdtrc(freedom, statistic)
    return np.asarray(np.maximum(tail, SMALLEST_P / (1 + statistic)))


def source_weights(present: Bools) -> Floats:
    """How much likelier than the average pair each one is to be linked, judged by its source's other edges.

    Dividing p-values by weights that average 1 keeps their error rates (Genovese, Roeder and Wasserman), and a pair's
    own test has no say in its weight. The weights are all 1 unless out-degrees differ by more than chance would make
    them; then they are a beta-binomial's posterior means.
    """
    n = present.shape[-1]
    degrees = present.sum(axis=-2, keepdims=True)
    density = np.clip(degrees.mean(axis=-1, keepdims=True) / max(n - 1, 1), 1e-9, 1 - 1e-9)
    excess = degrees.var(axis=-1, keepdims=True) / (max(n - 1, 1) * density * (1 - density)) - 1
    excess = np.where(excess > HUB_EVIDENCE * np.sqrt(2 / n), excess, 0.0)
    return np.asarray(1 + excess / (1 + excess) * ((degrees - present) / (max(n - 2, 1) * density) - 1))


def correlation_interval(correlation: Floats, error: Floats) -> tuple[Floats, Floats]:
    """A 95% interval, given the standard error of Fisher's z = atanh(correlation)."""
    centre = fisher(correlation)
    return np.tanh(centre - Z_95 * error), np.tanh(centre + Z_95 * error)


def implied_rows(correlation: Floats, statistic: Floats, rows: Floats) -> Floats:
    """How many rows partial correlations are worth, as their tests tell: fewer with gaps, and more in a sparse graph.

    The statistic is −log(1 − r²) for each row. Near r = 0 that ratio is noise, and the fit's `rows` stand.
    """
    information = -np.log1p(-np.clip(correlation**2, 1e-6, ALMOST_ONE))
    return np.asarray(np.where(correlation**2 > 1e-6, statistic / information, rows))


def fisher(correlation: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(correlation, -ALMOST_ONE, ALMOST_ONE)))
