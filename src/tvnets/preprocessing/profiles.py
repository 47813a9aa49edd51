"""The sharp parts of a long cycle, such as a plant's start at eight, which no fair number of harmonics can follow."""

from __future__ import annotations

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.data.panel import Panel
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.cycles import MOST_ABSENT, MOST_LINES

# The means of m periods take one in m of the degrees of freedom, which tests do not know.
FEWEST_PERIODS = 4  # for a cycle that has used up most of the lines
CHEAP_PERIODS = 20  # for any with many harmonics


def sharp_period(curves: DeterministicTerms) -> int:
    """The period in rows of the cycle with the most harmonics, if it needs a profile. Otherwise 0."""
    periods = np.unique(np.rint(1 / curves.frequencies))
    periods = periods[periods * FEWEST_PERIODS <= curves.span + 1]
    if not len(periods):
        return 0
    multiples = np.multiply.outer(periods, curves.frequencies)
    harmonics = (np.abs(multiples - np.rint(multiples)) * curves.span < periods[:, None] / 2).sum(axis=1)
    period, most = int(periods[harmonics.argmax()]), harmonics.max()
    least = MOST_ABSENT if period * CHEAP_PERIODS <= curves.span else MOST_LINES // 2
    return period if least < most < period // 2 else 0


def find_profile(panel: Panel, position: Floats, period: int) -> Floats:
    """One pass. The series' means at each phase, about their overall means, as (period, series)."""
    counts, sums = panel.sums_by((position % period).astype(np.int64), period)
    return np.asarray((sums - counts * sums.sum(axis=0) / counts.sum(axis=0).clip(min=1)) / counts.clip(min=1))
