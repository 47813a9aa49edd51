"""The even grid in time on which trends and cycles are laid out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.data.clock import gap_limit

YEAR = 365.2425  # days
FULLEST = 3  # grid points per row, above which the dates are too sparse to serve


@dataclass(frozen=True)
class Grid:
    """Dates that are `step` days apart from `origin`, some of which may be absent. With a step of 0, row numbers."""

    origin: float = 0.0
    step: float = 0.0

    @classmethod
    def of(cls, times: pd.Index) -> Self:
        days = _days(times)
        if days is None or len(days) < 3 or not times.is_monotonic_increasing:
            return cls()
        steps = np.diff(days[:2000])
        step = float(np.median(steps[steps <= gap_limit(steps)]))
        if step >= 28:  # months differ in length
            step = YEAR / 12 * round(step / (YEAR / 12))
        if step <= 0 or not 0.9 * len(days) <= (days[-1] - days[0]) / step + 1 <= FULLEST * len(days):
            return cls()
        return cls(float(days[0]), step)

    def positions(self, times: pd.Index) -> Floats | None:
        """Where dates fall on the grid, or None if either has no dates."""
        days = _days(times) if self.step else None
        return None if days is None else np.rint((days - self.origin) / self.step)


def _days(times: pd.Index) -> Floats | None:
    """Days since 2000 by the clock on the wall, which daily habits follow."""
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if not isinstance(times, pd.DatetimeIndex):
        return None
    dates = (times if times.tz is None else times.tz_localize(None)).to_numpy()
    return np.asarray((dates - np.datetime64("2000-01-01")) / np.timedelta64(1, "D"))
