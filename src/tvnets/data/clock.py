"""What the rows' times say: their order, where recordings restart, and where there are gaps."""

from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints

RECURRING = 0.9  # quantile of the steps: weekends are a sixth or a fifth of daily steps, so they lie above it
FAR = 4  # times the recurring step: 12 days in daily data, just above the longest market holidays
TWICE = 1.75  # usual steps that count as two: clocks jitter, and two months may have only 1.84 times the days of one
ON_GRID = 2 / 3  # of the shorter steps lie near the usual one: 0.77 with a random time in each slot, 0.5 with no slots
WEEK = 7
SHORTEST_RECORDING = 4  # rows; shuffled times rise for two rows on average


def longest_step(steps: Floats | Ints) -> float:
    """The longest step in time that is not an outage, far beyond the steps that recur. Repeated times do not count."""
    forward = steps[steps > 0]
    if not len(forward):
        return float("inf")
    rank = int(RECURRING * (len(forward) - 1))
    forward.partition(rank)
    return FAR * float(forward[rank])


def gap_limit(steps: Floats | Ints) -> float:
    """The longest step in time that lags may cross. On a regular grid that is any step short of two."""
    usual = grid_step(steps)
    if not usual:
        return longest_step(steps)
    # Longer steps say nothing of weekends: they may be those of a monthly file that reaches back further.
    return longest_step(steps[steps < WEEK * usual]) if _has_weekends(steps, usual) else TWICE * usual


def grid_step(steps: Floats | Ints, jitter: float = 0.5) -> float:
    """The step of the regular grid that the rows keep to, within `jitter` steps, though some may be absent. Or 0."""
    steps = steps[steps >= 0]
    if not steps.any():
        return 0.0
    if steps.max() == steps.min():
        return float(steps[0])
    tried = np.quantile(steps[steps > 0], [0.5, 0.25], method="lower")  # the second, if most rows are absent
    usual = float(max(tried, key=lambda step: np.count_nonzero(np.abs(steps - step) < step / 4)))
    near, shorter = np.abs(steps - usual) < jitter * usual, steps <= TWICE * usual
    return usual if np.count_nonzero(near) >= ON_GRID * np.count_nonzero(shorter) else 0.0


def _has_weekends(steps: Floats | Ints, usual: float) -> bool:
    """Whether most short gaps come again a week later. Where rows are absent at random, at most a quarter do."""
    if steps.max() <= TWICE * usual:
        return False
    days = np.rint(steps.clip(min=0) / usual)
    ends = np.cumsum(days)[(days > 1) & (days < WEEK)]
    return bool(2 * np.isin(ends + WEEK, ends).sum() >= max(len(ends) - 1, 1))


def ticks(times: pd.Index) -> Floats | Ints | None:
    """Times as numbers, or None for labels that are not on a scale."""
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        return np.asarray(times.asi8)
    if times.dtype.kind in "iuf":
        return np.asarray(times, dtype=float if times.dtype.kind == "f" else np.int64)
    return None


def count_valid_lags(times: pd.Index, starts: Ints) -> Ints:
    """For each row, how many rows lie between it and the last gap or start of a recording."""
    clock = None if isinstance(times, pd.RangeIndex) else ticks(times)
    if clock is not None:
        steps = np.diff(clock)
        steps[starts[1:] - 1] = -1
        starts = np.union1d(starts, np.flatnonzero(steps > gap_limit(steps)) + 1)
    return rows_since(starts, len(times))


def rows_since(starts: Ints, rows: int) -> Ints:
    """For each of that many rows, how many lie between it and the last of `starts`, which begin with 0."""
    counts = np.arange(rows, dtype=np.int32)
    if len(starts) > 1:
        counts -= np.repeat(starts.astype(np.int32), np.diff(starts, append=rows))
    return counts


def chronology(times: pd.Index) -> tuple[Ints | None, Ints, str | None]:
    """The order that puts rows oldest first (None if they are), where recordings then start, and a note."""
    one = np.zeros(1, dtype=np.int64)
    clock = ticks(times)
    if clock is None or not (clock[1:] < clock[:-1]).any():
        return None, one, None
    steps = np.diff(clock)
    backward = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    starts = np.append(0, np.flatnonzero(steps > 0 if backward else steps < 0) + 1)
    stops = np.append(starts[1:], len(clock))
    if len(starts) > 1 and not _restarts(times, clock, starts, stops):
        order = np.arange(len(clock))[:: -1 if backward else 1]
        return order[np.argsort(clock[order], kind="stable")], one, "The rows were sorted by time."
    notes = [f"Time restarts, so the rows are {len(starts)} separate recordings."] if len(starts) > 1 else []
    if not backward:
        return None, starts, notes[0]
    order = np.repeat(starts + stops - 1, stops - starts) - np.arange(len(clock))
    return order, starts, " ".join(["The rows came newest first, and were reversed.", *notes])


def _restarts(times: pd.Index, clock: Floats | Ints, starts: Ints, stops: Ints) -> bool:
    """Whether the ordered runs each cover the same stretch of time, as opposed to being pieces out of order."""
    if np.median(stops - starts) < SHORTEST_RECORDING:
        return False
    low, high = np.minimum.reduceat(clock, starts), np.maximum.reduceat(clock, starts)
    if (low[1:] - low[0] > (high - low).max() / 2).any() or (high[1:] < low[:-1]).any():
        return False
    # Dates sorted as text also make overlapping runs, but those share no date. Elapsed times may jitter.
    shared = sum(len(np.unique(run)) for run in np.split(clock, starts[1:])) - len(np.unique(clock))
    return bool(times.dtype.kind == "f" or shared >= (len(clock) - (stops - starts).max()) / 2)


def across_clock_changes(times: pd.Index) -> pd.Index:
    """Let local time stand still in the hour that repeats as summer time ends, so that rows keep their order."""
    if not isinstance(times, pd.DatetimeIndex) or times.tz is not None or times.is_monotonic_increasing:
        return times
    if times[0] > times[-1]:
        return across_clock_changes(times[::-1])[::-1]
    back = np.flatnonzero(times[1:] < times[:-1])
    before, after = times[back], times[back + 1]
    if not _repeat_an_hour(before, after).all() or not after.year.is_unique or times[0] >= after[0].floor("h"):
        return times
    return pd.DatetimeIndex(np.maximum.accumulate(times.to_numpy()), name=times.name)


def across_live_clock_changes(times: pd.Index, last: Any, first: Any) -> pd.Index:
    """The same for a stream's next times, given the `last` before them, and the `first` unless it is long ago."""
    if not isinstance(times, pd.DatetimeIndex) or times.tz is not None:
        return times
    if times.is_monotonic_increasing and (last is None or times[0] >= last):
        return times
    labels = times.tolist()
    for k, time in enumerate(labels):
        if last is not None and time < last and (first is None or first < time.floor("h")):
            labels[k] = last if _repeat_an_hour(last, time) else time
        last = labels[k]
    return pd.DatetimeIndex(labels, name=times.name).as_unit(times.unit)


def _repeat_an_hour(before: Any, after: Any) -> Any:
    """Whether steps back in time are those of a clock at the end of summer time, in either hemisphere."""
    return (before - after < pd.Timedelta(hours=1)) & (after.hour <= 3) & np.isin(after.month, (3, 4, 9, 10, 11))
