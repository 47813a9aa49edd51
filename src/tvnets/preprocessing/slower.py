"""Series with a new value in only some rows. All are brought to one form, in which a value holds until the next.

A held series is a regression's fair target and source: it moves by news alone. Interpolated cells would tell of later
rows, and cells that are missing between all values would hide the series' own dynamics, and leave no differences.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.data.clock import TWICE, grid_step
from tvnets.data.panel import Panel
from tvnets.data.source import Derived
from tvnets.noise.outlier_rule import HELD_SHARE, LONGEST_SPIKE
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.source import materialised
from tvnets.preprocessing.stale import are_stale, find_stale

FEWEST_VALUES = 12  # that can show a spacing
LEAST_INTERPOLATED = 0.05  # of a series' cells
JITTER = 0.25  # of the spacing: months have 19 to 23 working days, and a few dozen random spacings vary more
ARITHMETIC = 1e-4  # of a step: the error that single precision leaves
PROBES = 128  # rows at which every series is first looked at
MOST_ROWS = 8192  # that are examined of a series that looks interpolated


@dataclass(frozen=True)
class SlowerSeries:
    """Those whose cells between values are missing, interpolated or stale."""

    series: Ints
    tolerance: Floats
    """The second difference up to which a cell is interpolated, or 0 if none is."""
    reach: Ints
    """The rows for which a value holds after its own. With 0, the values come irregularly, and the rest are missing."""
    stale: Ints
    """As `find_stale` gives it."""

    @classmethod
    def find(cls, sample: Sample) -> Self:
        rows, tolerance = sample.rows, np.zeros(sample.rows.shape[1])
        for j in np.flatnonzero(_look_interpolated(rows)):
            first = int(np.isnan(rows[:, j]).argmin())
            tolerance[j] = _tolerance(rows[first : first + MOST_ROWS, j])
        reach = np.zeros(len(tolerance), int)
        for j in np.flatnonzero((tolerance > 0) | (sample.stats.count < len(rows) / TWICE)):
            reach[j] = _reach(~np.isnan(_without_interpolated(rows[None, :, j, None], tolerance[j]).ravel()))
        stale = find_stale(sample) * (reach == 0)
        if stale.any():
            stale *= find_spacings(sample) == 1
        series = np.flatnonzero((tolerance > 0) | (reach > 0) | (stale > 0))
        return cls(series, tolerance[series], reach[series], stale[series])

    def __bool__(self) -> bool:
        return len(self.series) > 0

    @property
    def margin(self) -> int:
        """How many rows on each side of a cell bear on it."""
        return max(int(self.reach.max()), LONGEST_SPIKE * bool(self.stale.any())) + 1

    def held(self, panel: Panel) -> Panel:
        return materialised(replace(panel, source=_HeldSource(panel, self)))

    def apply(self, valid_lags: Ints, values: Floats) -> Floats:
        """A copy of (trials, rows, series), in which no value holds across a gap in time."""
        own, rows = _without_interpolated(values[..., self.series], self.tolerance), np.arange(values.shape[1])[:, None]
        if self.stale.any():
            own[are_stale(own, valid_lags, self.stale)] = np.nan
        latest = np.maximum.accumulate(np.where(np.isnan(own), 0, rows), axis=1)
        holds = rows - latest <= np.minimum(self.reach, valid_lags[..., None])
        values = np.array(values, float)
        values[..., self.series] = np.where(holds, np.take_along_axis(own, latest, axis=1), np.nan)
        return values


class _HeldSource(Derived):
    def __init__(self, raw: Panel, slower: SlowerSeries) -> None:
        super().__init__(raw.source, slower.margin)
        self.slower, self.valid_lags = slower, raw.valid_lags

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        return partial(self.slower.apply, self.valid_lags[:, first:last])


def find_held(raw: Sample, cleaned: Sample) -> Bools:
    """Which series often repeat their last value, in the cells that are `cleaned` and not left out as stuck."""
    held = _seldom_move(raw)
    for j in np.flatnonzero(held).tolist():
        steps = np.where(np.isnan(cleaned.rows[1:, j]), np.nan, _steps(raw, j))
        held[j] = np.count_nonzero(steps == 0) > HELD_SHARE * np.count_nonzero(steps == steps)
    return held


def find_spacings(raw: Sample) -> Ints:
    """The rows from one value of each series to its next, if it is held for a regular time. Otherwise 1."""
    spacings = np.ones(raw.rows.shape[1], int)
    for j in np.flatnonzero(_seldom_move(raw)).tolist():
        moves = np.abs(steps := _steps(raw, j)) > 0
        if np.count_nonzero(steps == 0) > HELD_SHARE * np.count_nonzero(steps == steps):
            spacings[j] = _reach(moves) + 1
    return spacings


def _seldom_move(raw: Sample) -> Bools:
    """A quick test, which also passes series whose steps are lost to gaps."""
    return np.asarray((raw.stats.longest_run > 0) & (raw.stats.moves < (1 - HELD_SHARE) * raw.stats.count))


def _steps(raw: Sample, series: int) -> Floats:
    return np.where(raw.valid_lags[1:] > 0, np.diff(raw.rows[:, series]), np.nan)


def _look_interpolated(rows: Floats) -> Bools:
    """A quick test: under 1% of the cells of noise lie this near the line between their neighbours."""
    at = np.arange(1, len(rows) - 1)
    if len(at) > PROBES:
        at = 1 + (np.arange(PROBES) * (5**0.5 - 1) / 2 % 1 * len(at)).astype(int)  # in step with no period
    middle = rows[at]
    before, after = middle - rows[at - 1], rows[at + 1] - middle
    straight = np.abs(after - before) < np.abs(before) / 100
    return np.asarray(straight.sum(axis=0) > LEAST_INTERPOLATED * np.count_nonzero(before == before, axis=0))


def _tolerance(values: Floats) -> float:
    """What rounding leaves of an interpolated cell's second difference, if such cells stand clearly apart. Or 0."""
    steps = np.diff(values)
    moving = (np.abs(steps[1:]) > 0) & (np.abs(steps[:-1]) > 0)
    bends = np.abs(np.diff(steps))[moving]
    tolerance = ARITHMETIC * float(np.abs(steps[1:][moving]).sum()) / max(len(bends), 1)
    real = bends[bends > tolerance]
    rounding = 2.5 * float(real.min(initial=np.inf))  # of three cells moves a second difference by up to two units
    if np.count_nonzero(real <= rounding) > LEAST_INTERPOLATED * len(bends):
        tolerance = rounding
    straight, kinks = np.count_nonzero(bends <= tolerance), bends[bends > tolerance]
    if straight < LEAST_INTERPOLATED * len(bends) or len(kinks) < FEWEST_VALUES:
        return 0.0
    # A smooth series has about as many that are a little larger, and a partly coarse one as many of some other size.
    next_larger = np.count_nonzero(kinks <= 2 * tolerance)
    commonest = np.unique(np.rint(kinks / tolerance), return_counts=True)[1].max()
    return tolerance if 3 * max(next_larger, commonest) < min(int(straight), len(kinks)) else 0.0


def _without_interpolated(values: Floats, tolerance: Floats | float) -> Floats:
    steps, values = np.diff(values, axis=1), np.array(values, float)
    straight = (np.abs(np.diff(steps, axis=1)) < tolerance) & (steps[:, 1:] != 0)
    values[:, 1:-1][straight] = np.nan
    return values


def _reach(observed: Bools) -> int:
    """The most rows between two values, if these come regularly and not in every row. Otherwise 0."""
    spacing = np.diff(np.flatnonzero(observed))
    usual = grid_step(spacing, JITTER) if len(spacing) + 1 >= FEWEST_VALUES else 0
    return int(spacing[spacing <= TWICE * usual].max()) - 1 if usual >= 2 else 0
