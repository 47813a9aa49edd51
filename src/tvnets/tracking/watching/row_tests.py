"""Without a reference: each row's score, and what a few rows show: a spike, a burst, a shift or more noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.noise.outlier_rule import FEWEST_MOVES, LONGEST_SPIKE, ORDINARY_LIMIT
from tvnets.tracking.cleaning import ERROR, FILLED, SIZE, VALUE, Cleaner
from tvnets.tracking.watching.limits import extrapolated_limit, gaussian_limit
from tvnets.tracking.watching.spreads import DELAY, FAST, MEMORY, SLOW, SPREADS, find_louder, follow_spread

# A burst is this many gross rows, less the ordinary ones among them. A spike makes two, as it comes and as it goes.
BURST = 3
WIDESPREAD = 3  # a row is gross only through more series than this

TESTED_SERIES = np.dtype(
    [
        (name, float)
        for name in (
            "sd",  # of the errors, held while a burst builds up
            "outliers",  # in a row
            "peak",  # the largest of them
            "last_error",
            "count",  # of the values that are in the means
            "moves",
            "last_value",
            "fast",
            "slow",
            "recent_step",  # the mean size of the moves over the last FAST rows
            "step",  # and over MEMORY
            "variance",  # of the difference between the means
            "rows",  # on which that rests
            "widest",  # the largest such difference, with its sign
            "later_variance",  # these two are `variance` and `rows` since that swing ended
            "later_rows",
            "step_1",  # these four are `step` and `variance` as they were FAST rows apart
            "variance_1",
            "step_2",
            "variance_2",
            "usual_step",  # these two are at least DELAY rows old
            "usual_variance",
            "muted",  # rows until the series is tested again
        )
    ]
)

# The layers of `Tested.marks`
SPIKE_ROWS, SPIKE_SIZE, SHIFT_SIZE, SPREAD_SIZE = range(4)


class Tested(NamedTuple):
    squares: Floats
    """The mean of each row's squared standardised errors."""
    shares: Floats
    bursts: Floats
    """Not zero in a row that completes a burst."""
    marks: Floats
    """(rows, 4, series): the length and size of a spike that has just ended, and t statistics of level and noise."""
    eventful: bool


@dataclass
class RowTests:
    series: NDArray[Any]
    """A `TESTED_SERIES` record for each analysed series."""
    spreads: NDArray[Any]
    """And a `SPREADS` record."""
    limit: float = np.inf
    """Of `Tested.squares`."""
    gross_rows: int = 0
    rows: int = 0

    @classmethod
    def start(cls, cleaner: Cleaner, every: float) -> Self:
        """Having seen the rows that the cleaner holds."""
        n, cells = len(cleaner.series), cleaner.watched(cleaner.oldest, cleaner.stop)
        tests = cls(np.zeros(n, TESTED_SERIES), np.zeros(n, SPREADS))
        tests.set_limit(tests.add(cells, np.ascontiguousarray(cells[:, ERROR]), every).squares, every)
        return tests

    def set_limit(self, squares: Floats, every: float) -> None:
        """From the stream's own recent rows, whose tail may be far longer than a normal's."""
        self.limit, squares = gaussian_limit(len(self.series), 1 / every), squares[~np.isnan(squares)]
        if len(squares) and every < np.inf:
            self.limit = max(self.limit, float(extrapolated_limit(squares, 1 / every)))

    def add(self, cells: Floats, errors: Floats, every: float) -> Tested:
        """Take in a cleaner's `cells`, with their `errors` as they were before outliers were left out."""
        limits = _shift_limits(every * len(self.series))
        found = _test(cells, errors, self.series, self.spreads, self.limit, self.gross_rows, self.rows, limits)
        self.gross_rows, self.rows = found[0], self.rows + len(cells)
        return Tested(*found[1:])


def shift_freedom(stretches: Any) -> Any:
    """Of a shift's t, by the stretches of FAST rows that its variance rests on. The moves that scale it are few too."""
    return 1 / (1 / np.clip(stretches, 1, MEMORY // FAST) + 1 / (2 * FAST - 1))


@cache
def _shift_limits(every: float) -> Floats:
    return np.asarray(np.abs(stdtrit(shift_freedom(np.arange(MEMORY // FAST + 1)), 0.5 / every)))


@compiled
def _test(
    cells: Floats,
    errors: Floats,
    series: NDArray[Any],
    spreads: NDArray[Any],
    limit: float,
    gross_rows: int,
    first: int,
    shift_limits: Floats,
) -> tuple[int, Floats, Floats, Floats, Floats, bool]:
    rows, n = errors.shape
    squares, shares, bursts, marks = np.empty(rows), np.zeros((rows, n)), np.zeros(rows), np.zeros((rows, 4, n))
    shifts, eventful = np.empty(n), False
    for t in range(rows):
        total = bounded = seen = 0.0
        shifted = False
        for i in range(n):
            own, shifts[i] = series[i], 0.0
            if gross_rows <= 0:
                own["sd"] = cells[t, SIZE, i]
            if not np.isnan(errors[t, i]):
                size = min(abs(errors[t, i]) / own["sd"], 1e12)
                shares[t, i], total, seen = size**2, total + size**2, seen + 1
                # While a step is left out as outliers, it is in every row's error, and is news only in the first.
                news = min(size, abs(errors[t, i] - own["last_error"]) / own["sd"]) if own["outliers"] else size
                if cells[t, VALUE, i] != own["last_value"]:  # a held value is not calm
                    follow_spread(np.copysign(min(news, ORDINARY_LIMIT) * own["sd"], errors[t, i]), spreads[i])
                bounded, own["last_error"] = bounded + min(news**2, n * limit / WIDESPREAD), errors[t, i]
                if cells[t, FILLED, i]:
                    own["outliers"], own["peak"] = own["outliers"] + 1, max(own["peak"], size)
                elif own["outliers"]:
                    # The cleaner lets the row after the longest spike through, whether or not it came back.
                    if own["outliers"] + (size > ORDINARY_LIMIT) <= LONGEST_SPIKE:
                        marks[t, SPIKE_ROWS, i], marks[t, SPIKE_SIZE, i], eventful = own["outliers"], own["peak"], True
                    own["outliers"] = own["peak"] = 0
            if not cells[t, FILLED, i]:
                shifts[i] = _shift(cells[t, VALUE, i], own, shift_limits)
                if shifts[i] > ORDINARY_LIMIT**2:
                    shifted |= shifts[i] > _limit(own["rows"] + FAST - DELAY, shift_limits) ** 2
        if (first + t + 1) % FAST == 0:
            eventful |= find_louder(spreads, shift_limits, marks[t, SHIFT_SIZE], marks[t, SPREAD_SIZE])
        squares[t] = total / seen if seen else np.nan
        for i in range(n if total else 0):
            shares[t, i] /= total
        gross = bounded > 1.000001 * n * limit  # not by the rounding of WIDESPREAD bounded squares
        if gross_rows < 0:  # after a burst, it counts up through the ordinary rows that must come before the next
            gross_rows = -FAST if gross else gross_rows + 1
        else:
            gross_rows = gross_rows + 1 if gross else max(gross_rows - 1, 0)
        if gross_rows == BURST:
            bursts[t], gross_rows, eventful = 1.0, -FAST, True
        for i in range(n if shifted else 0):
            if shifts[i] > ORDINARY_LIMIT**2:  # those that move with it start again from their new level too
                own, marks[t, SHIFT_SIZE, i], eventful = series[i], np.sqrt(shifts[i]), True
                own["variance"] = own["variance_1"] = own["variance_2"] = own["usual_variance"]  # as before the shift
                own["muted"], own["widest"], own["later_rows"] = SLOW, 0, 0
    return gross_rows, squares, shares, bursts, marks, eventful


@compiled
def _shift(value: float, own: Any, limits: Floats) -> float:
    """Follow a series, and give the squared t statistic of the difference between its means."""
    count = own["count"] = own["count"] + 1
    start = 1 / count
    reach = ORDINARY_LIMIT * own["step"] if count >= FAST else np.inf  # so that a few large shocks make no shift
    bounded = min(max(value, own["fast"] - reach), own["fast"] + reach)
    own["fast"] += (bounded - own["fast"]) * max(1 / FAST, start)
    own["slow"] += (bounded - own["slow"]) * max(1 / SLOW, start)
    apart, step = own["fast"] - own["slow"], abs(value - own["last_value"]) if count > 1 else 0.0
    own["last_value"], own["moves"] = value, own["moves"] + (step > 0)
    own["recent_step"] += (step - own["recent_step"]) * max(1 / FAST, start)
    own["step"] += (step - own["step"]) * max(1 / MEMORY, start)
    if own["muted"]:
        if own["muted"] > SLOW - DELAY:  # the fast mean is still on its way, and the rest would pass for noise
            own["slow"] = own["fast"]
        own["muted"] -= 1
        return 0.0
    if count > FAST:
        _learn_variance(apart, own, limits)
    if int(count) % FAST == 0:
        own["usual_step"], own["step_2"], own["step_1"] = own["step_2"], own["step_1"], own["step"]
        own["usual_variance"], own["variance_2"] = own["variance_2"], own["variance_1"]
        own["variance_1"] = own["variance"]
    if count < SLOW + DELAY or own["moves"] < FEWEST_MOVES + DELAY or not own["usual_variance"]:
        return 0.0
    # Louder noise parts the means too. A shift is a single move, so it hardly raises the moves' mean size.
    louder = max(own["recent_step"], own["usual_step"])
    return float(apart**2 / own["usual_variance"] * (own["usual_step"] / louder) ** 2)


@compiled
def _learn_variance(apart: float, own: Any, limits: Floats) -> None:
    """A shift that came too early to be tested would pass for noise, and hide the next. So the widest swing is tested
    against the rows after it, and if it was a shift, only those count."""
    own["rows"] += 1
    own["variance"] += (apart**2 - own["variance"]) / min(own["rows"], MEMORY)
    discounted = apart * own["step"] / own["recent_step"] if own["recent_step"] > own["step"] else apart
    if abs(discounted) > abs(own["widest"]) or own["later_rows"] == MEMORY:
        own["widest"], own["later_rows"] = discounted, 0
    elif own["later_rows"] or apart * own["widest"] < 0:
        own["later_rows"] += 1
        own["later_variance"] += (apart**2 - own["later_variance"]) / own["later_rows"]
        if own["widest"] ** 2 > own["later_variance"] * _limit(own["later_rows"], limits) ** 2 > 0:
            own["variance"], own["rows"] = own["later_variance"], own["later_rows"]
            own["widest"] = own["later_rows"] = 0


@compiled
def _limit(rows: float, limits: Floats) -> float:
    """Of a t whose variance rests on so many rows."""
    return float(limits[int(min(max(rows, 0), MEMORY)) // FAST])
