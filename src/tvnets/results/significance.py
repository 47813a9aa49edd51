"""From test statistics to p-values and intervals."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from tvnets.arrays import Floats

Z_95 = 1.959963984540054
SMALLEST_P = 1e-290  # leaves room above the smallest float to divide by any statistic
ALMOST_ONE = 1 - 1e-15


def p_value(statistic: Floats, freedom: Any = 1) -> Floats:
    """The upper tail of χ². Where that would round to 0, a bound that keeps falling, so that ranks survive."""
    statistic = np.clip(statistic, 0, 1e17)
    return np.asarray(np.maximum(chdtrc(np.maximum(freedom, 1), statistic), SMALLEST_P / (1 + statistic)))


def discovery_cutoff(p_values: Floats, tests: int, fdr: float) -> float:
    """Benjamini and Hochberg's largest p-value that counts as a finding, or 0. Tests not given have p = 1."""
    ordered = np.sort(p_values[p_values <= fdr])
    return float(ordered[ordered * tests <= fdr * np.arange(1, len(ordered) + 1)].max(initial=0))


def correlation_interval(correlation: Floats, error: Floats) -> tuple[Floats, Floats]:
    """A 95% interval, given the standard error of Fisher's z = atanh(correlation)."""
    centre = fisher(correlation)
    return np.tanh(centre - Z_95 * error), np.tanh(centre + Z_95 * error)


def fisher(correlation: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(correlation, -ALMOST_ONE, ALMOST_ONE)))
