"""A score's mean as a constant plus mean-reverting drift.

In bin t a score is xₜ = μ + aₜ + εₜ. The noise ε has variance R/wₜ, the drift a is a stationary AR(1) process, and μ
is unknown.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats

SHORTEST_TIMESCALE = 3.0  # bins; anything quicker is the noise of one bin
TIMESCALE_RATIO = 4.0
PARSIMONY = 1.0
WINDOW_RATIO = 2.0
WINDOWS_PER_TIMESCALE = 32  # beyond this the drift looks like a random walk, which the longest timescale covers


@dataclass(frozen=True)
class DriftModels:
    """The models to average over. The first has no drift."""

    timescales: Floats
    """In bins: the time in which the drift's autocorrelation falls to 1/e."""
    variances: Floats
    """The drift's stationary variance over R."""
    log_prior: Floats

    @classmethod
    def grid(cls, n_bins: float, weight: float, shortest_window: float, odds: float = 1.0) -> Self:
        """For bins of that usual `weight`, with these prior `odds` on any drift.

        A model's *window* is the number of bins that its filter averages.
        """
        models, timescale = [(1.0, 0.0)], SHORTEST_TIMESCALE
        while timescale <= TIMESCALE_RATIO * max(n_bins, 1):
            window, longest = min(timescale, n_bins / 2), timescale > n_bins
            while window >= max(shortest_window, 0 if longest else timescale / WINDOWS_PER_TIMESCALE):
                models.append((timescale, drift_variance(timescale, window, weight)))
                window /= WINDOW_RATIO
            timescale *= TIMESCALE_RATIO
        timescales, variances = np.array(models).T.copy()
        shares = (timescales * variances)[1:] ** -PARSIMONY
        return cls(timescales, variances, np.log(np.append(1, odds * shares / shares.sum()) / (1 + odds)))

    def __len__(self) -> int:
        return len(self.timescales)


def drift_variance(timescale: float, window: float, weight: float) -> float:
    """A random walk with steps of variance q·R/w is best followed by a mean of 1/√q bins."""
    return timescale / (2 * window**2 * weight)
