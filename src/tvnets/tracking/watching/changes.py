"""Without a reference: the alarms that a few rows raise, and which of them tell something new."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, stdtr

from tvnets.changepoint.dating import date_of
from tvnets.changepoint.scores import TAIL_DF
from tvnets.core.arrays import Floats, Ints
from tvnets.core.events import Break
from tvnets.core.model import Model
from tvnets.noise.outlier_rule import LONGEST_SPIKE
from tvnets.tracking.alarms import Alarm
from tvnets.tracking.cleaning import ERROR, FILLED, VALUE, Cleaner
from tvnets.tracking.watching.row_tests import BURST, SHIFT_SIZE, SPREAD_SIZE, Tested, shift_freedom
from tvnets.tracking.watching.spreads import FAST, SLOW

SETTLING = 2 * SLOW  # rows in which a series' level, and those that follow it, may still be moving after an alarm
LONG_AGO = -(10**9)


@dataclass
class Told:
    """The last row at which an alarm told of each input series' level or own noise, and of the scale of all."""

    level: Ints
    scale: int = LONG_AGO
    began: int = LONG_AGO
    """The row of the last break that was told of."""

    @classmethod
    def start(cls, n_series: int) -> Self:
        return cls(np.full(n_series, LONG_AGO))

    def note(self, found: Break, own: bool = False) -> None:
        """With `own`, even a change of scale is one of its series alone."""
        assert found.raised is not None
        if own or "level" in found.kinds:
            self.level[list(found.series)] = found.raised
        if "scale" in found.kinds:
            self.scale = found.raised
        self.began = self.began if self.began_with(found) else found.row

    def began_with(self, found: Break) -> bool:
        """Whether a break is too near to the last to be told apart from it."""
        return found.earliest - FAST // 2 <= self.began <= found.latest + FAST // 2

    def covers(self, alarm: Alarm) -> bool:
        """Whether a quicker alarm has told of the same break. Edges are news, unless one series mimics them."""
        found = alarm.found
        same_series = bool(found.series) and self.level[found.series[0]] >= found.earliest
        if self.began_with(found) and (self.level >= found.earliest).any():
            return True
        if "level" in found.kinds:
            return bool(same_series or self.began_with(found))
        return not alarm.changes and bool(same_series or self.scale >= found.earliest)

    def explains(self, found: Break, series: int, kept: Ints, model: Model) -> bool:
        """Whether a shift belongs to the last break, or its series or one that drives it has just had an alarm."""
        moving = self.level[kept] > (found.raised or 0) - SETTLING
        if "scale" in found.kinds and self.scale >= found.earliest:
            return True
        return bool(self.began_with(found) or moving[series] or model.coef[:, series][:, moving].any())


def bursts(tested: Tested, first: int) -> Iterator[Break]:
    """The series are those with more than an even share of the errors."""
    for t in np.flatnonzero(tested.bursts).tolist():
        shares, row, raised = tested.shares[t], first + t + 1 - BURST, first + t
        series = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares > 1 / len(shares))]
        square = float(tested.squares[t]) * len(shares)
        p_value = float(chdtrc(len(shares), square))
        yield Break(row, row - BURST, row, ("scale",), p_value, raised, tuple(series.tolist()), square**0.5)


def shifts(tested: Tested, first: int, cleaner: Cleaner) -> Iterator[Break]:
    """Of level or of scale. Each is dated as one step in its leading series' values, or in its errors' sizes."""
    for t, is_scale in np.argwhere(tested.marks[:, SHIFT_SIZE : SPREAD_SIZE + 1].any(axis=2)).tolist():
        statistics, stop = tested.marks[t, SHIFT_SIZE + is_scale], first + t + 1
        series = np.argsort(-statistics, kind="stable")[: np.count_nonzero(statistics)]
        start = max(stop - SETTLING, cleaner.cells.first)
        cells = cleaner.watched(start, stop)[:, :, series[0]]
        values = np.sqrt(np.abs(cells[:, ERROR])) if is_scale else cells[:, VALUE]  # such roots are about normal
        step, noise, likelihood = _steps(_filled_back(np.where(cells[:, FILLED], np.nan, values)))
        date, kind = date_of(np.arange(start + 1, stop), likelihood), "scale" if is_scale else "level"
        p_value = float(2 * stdtr(shift_freedom(stop // FAST), -statistics.max()))
        yield Break(*date, (kind,), p_value, stop - 1, tuple(series.tolist()), step / noise)


def jumps(rows: Ints, errors: Floats, first: int) -> Iterator[Break]:
    """From the row of each series' jump, or −1, and the standardised errors.

    The p-value is that of one such error under heavy tails.
    """
    for row in np.unique(rows[rows >= 0]).tolist():
        series, raised = np.flatnonzero(rows == row), row + LONGEST_SPIKE
        sizes = np.nan_to_num(errors[raised - first, series])
        p_value, order = float(2 * stdtr(TAIL_DF, -sizes.max())), np.argsort(-sizes, kind="stable")
        size = float(np.linalg.norm(sizes))
        yield Break(row, row, raised, ("level",), p_value, raised, tuple(series[order].tolist()), size)


def _filled_back(values: Floats) -> Floats:
    """A large change is at first left out as outliers, so each gap gets the value after it, or else the last."""
    known = np.flatnonzero(~np.isnan(values))
    return (
        values[known.take(np.searchsorted(known, np.arange(len(values))), mode="clip")]
        if len(known)
        else np.zeros(len(values))
    )


def _steps(values: Floats) -> tuple[float, float, Floats]:
    """The size of the likeliest step, the noise around it, and the log-likelihood of a step before each later value."""
    centred, before = values - values.mean(), np.arange(1, len(values))
    sums, weights = np.cumsum(centred)[:-1], len(values) / (before * before[::-1])
    explained, total = sums**2 * weights, centred @ centred
    best = explained.argmax()
    variance = max(total - explained[best], 1e-12 * total) / len(values) or 1.0
    return float(abs(sums[best]) * weights[best]), float(np.sqrt(variance)), explained / (2 * variance)
