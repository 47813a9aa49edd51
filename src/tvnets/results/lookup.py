"""From a time, as a user writes it, to a row."""

import datetime as dt
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.results.context import Context

_UNREADABLE = (KeyError, TypeError, ValueError, OverflowError)


def find_row(context: Context, time: Any, row: Any, recording: Hashable | None) -> int:
    """The last row at or before `time`, or `row` itself. Either may count within one recording."""
    if (time is None) == (row is None):
        raise DataError("Give either a time, as in at('2015-06-01'), or a position, as in at(row=100).")
    start, stop = _span(context, recording)
    if row is not None:
        if not isinstance(row, Integral) or not start - stop <= int(row) < stop - start:
            raise DataError(f"row must be a whole number from 0 to {stop - start - 1}, not {row!r}.")
        return start + int(row) % (stop - start)
    start = max(start, context.first_row)
    times = context.times[start - context.first_row : stop - context.first_row]
    if recording is None and len(context.recording_starts) > 1 and not _ascend_across_recordings(context):
        raise DataError(
            f"The recordings share their times, so {time!r} does not name one row. "
            f"Add recording=, such as recording={context.recordings[0]!r}, or give row=."
        )
    try:
        position = _position(times, time)
    except _UNREADABLE as error:
        raise _not_a_time(times, time, "Give a label like those, or a position with row=.") from error
    if position < 0:
        raise DataError(f"{time!r} is before the data, which starts at {times[0]}. Give a later time.")
    return start + position


def first_row_from(times: pd.Index, time: Any) -> int:
    """How many of a recording's rows come before `time`."""
    try:
        last = _position(times, time)
        point = _as_point(times, time)
    except _UNREADABLE as error:
        raise _not_a_time(times, time, "Give a label like those.") from error
    return int(times.searchsorted(point)) if point is not None and times.is_monotonic_increasing else last


def _not_a_time(times: pd.Index, time: Any, advice: str) -> DataError:
    return DataError(f"{time!r} is not a time of this data, whose labels run from {times[0]} to {times[-1]}. {advice}")


def _span(context: Context, recording: Hashable | None) -> tuple[int, int]:
    if recording is None:
        return 0, context.n_rows
    if len(context.recording_starts) < 2:
        raise DataError("recording= is for recordings that follow one another, and this data has one clock. Drop it.")
    if recording not in context.recordings:
        first, last = context.recordings[0], context.recordings[-1]
        raise DataError(f"There is no recording {recording!r}. Give one of those from {first!r} to {last!r}.")
    k, bounds = context.recordings.index(recording), [*context.recording_starts, context.n_rows]
    return int(bounds[k]), int(bounds[k + 1])


def _ascend_across_recordings(context: Context) -> bool:
    return bool(context.times.is_monotonic_increasing and context.times.is_unique)


def _position(times: pd.Index, time: Any) -> int:
    """Clocks and numbers have an order between their labels. Other labels must match."""
    point = _as_point(times, time)
    if point is not None and pd.isna(point):
        raise ValueError(time)
    if point is not None and times.is_monotonic_increasing:
        return int(times.searchsorted(point, side="right")) - 1
    found = times.get_loc(time if point is None else point)
    return int(found if isinstance(found, Integral) else np.arange(len(times))[found][-1])


def _as_point(times: pd.Index, time: Any) -> Any:
    """`time` as the type of `times`, or None if that type has no order to rely on."""
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        if isinstance(time, Real) and not isinstance(time, np.timedelta64):
            raise TypeError(time)  # pandas would read it as nanoseconds since 1970
        if isinstance(times, pd.PeriodIndex):
            return pd.Period(time, times.freq)
        if isinstance(times, pd.TimedeltaIndex):
            if isinstance(time, str) and time.lstrip("-").replace(".", "", 1).strip().isdigit():
                time += "s"  # as the command prints elapsed times; pandas would take nanoseconds
            return pd.Timedelta(time).as_unit("ns").floor(times.unit).as_unit(times.unit)
        stamp = time.start_time if isinstance(time, pd.Period) else pd.Timestamp(time)
        if stamp.tz is None:
            stamp = stamp.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")
        return stamp if stamp is pd.NaT else stamp.as_unit(times.unit)
    if pd.api.types.is_numeric_dtype(times.dtype):
        return int(time) if isinstance(time, Integral) else float(time)
    if isinstance(times[0], dt.date) and times.inferred_type == "date":
        return pd.Timestamp(time).date()
    return None
