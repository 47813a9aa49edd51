"""The moments at one half-life, and their fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.model import Estimate
from tvnets.moments import Moments
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.online import Online

REFITS = 4  # in a half-life, or in the memory's life so far
LONGEST_WAIT = 512  # rows between refits; the buffer must hold them


@dataclass
class Memory:
    """Rows `start` to `stop`, each weighted by a half for every `half_life` rows of its age."""

    half_life: float
    start: int
    stop: int
    moments: Moments
    ages: float = 0.0
    """The sum of the rows' weights times their ages."""
    estimate: Estimate | None = None
    fitted: int = 0
    """The row up to which `estimate` has seen."""
    online: Online | None = None

    @classmethod
    def empty(cls, half_life: float, start: int, n_series: int, lags: int) -> Self:
        return cls(half_life, start, start, Moments.empty(n_series, lags))

    @property
    def decay(self) -> float:
        return float(0.5 ** (1 / self.half_life))

    @property
    def mean_age(self) -> float:
        return self.ages / self.moments.count

    def is_due(self, row: int) -> bool:
        """Whether enough of the memory is new to be worth a refit."""
        return row - self.fitted >= min(self.half_life / REFITS, (self.fitted - self.start) / REFITS, LONGEST_WAIT)

    def fold(self, cleaner: Cleaner) -> None:
        """Take in the rows that have come since the last time."""
        if self.stop == cleaner.stop:
            return
        lines = cleaner.lagged(self.stop, cleaner.stop, self.moments.lags)
        self.stop = cleaner.stop
        # Only usable rows age the past, so that an outage does not erase it.
        ages = np.arange(len(lines.rows) - 1, -1, -1.0)
        if len(ages):
            kernel, left = self.decay**ages, self.decay ** len(ages)
            self.ages = left * (self.ages + len(ages) * self.moments.count) + float(kernel @ ages)
            self.moments = self.moments * left + lines.moments(kernel)
            if self.online:
                self.online.update(lines, self.moments)

    def shared_with(self, other: Memory) -> float:
        """The covariance of the two memories' means, for noise of unit variance and a common last row."""
        both = self.decay * other.decay
        rows = self.stop - max(self.start, other.start)
        total = (1 - both**rows) / (1 - both) if both < 1 else rows
        return float(total / (self.moments.count * other.moments.count))
