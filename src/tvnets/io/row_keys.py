"""Each row's recording and time, once the identifiers among the other columns are known."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.data.clock import chronology
from tvnets.io.counting import FEWEST_TICKS
from tvnets.io.diary import DAY
from tvnets.io.identifiers import Identifiers, identify
from tvnets.io.key_columns import label_codes
from tvnets.io.options import Options
from tvnets.io.sheet import BadCells, Sheet
from tvnets.io.time_columns import ELAPSED, TIME
from tvnets.io.time_format import TimeFormat
from tvnets.io.values import Numbers

PROMPT = re.compile(r"(?i).*(?:beep|prompt|ping|signal|occasion|moment|notif|survey|assess|measure).*")


@dataclass(frozen=True)
class Keys:
    time: TimeFormat | None
    times: pd.Index | None
    recording: list[Hashable]
    identifiers: list[Hashable] = field(default_factory=list)


def with_identifiers(
    keys: Keys, sheet: Sheet, names: list[Hashable], numbers: Numbers, options: Options, complete: bool
) -> Keys:
    """The keys that options and names gave, completed by how the columns `names` count."""
    if len(sheet.lines) < FEWEST_TICKS:
        return keys
    time = keys.time.names if keys.time else []
    only_counts = not options.time and _only_counts(keys, names)
    names = [*time, *names] if only_counts else names
    has_times = keys.times is not None and not only_counts
    found = _identify(keys, has_times, sheet, names, numbers, complete)
    if only_counts and DAY.fullmatch(str(time[0])) and found.time in ([], time):  # the days may have times of day
        has_times, found = True, _identify(keys, True, sheet, names[len(time) :], numbers, complete)
    keys = replace(keys, recording=keys.recording or found.recording)
    if options.time is None and has_times:
        keys = _within_days(keys, found.time, sheet, numbers, options) if found.time and time else keys
    elif options.time is None and (found.restarts or not time or time == found.recording):
        counters = found.time[-1:] if options.rate else found.time
        keys = _timed(replace(keys, time=None, times=None), counters, sheet, numbers, options)
    columns = {name: numbers[name] for name in names if name in numbers}
    keys = replace(keys, identifiers=[*found.names, *_parts_of_dates(keys.times, columns)])
    return replace(keys, identifiers=[*keys.identifiers, *_leading_constants(keys, sheet, columns)])


def _identify(
    keys: Keys, has_times: bool, sheet: Sheet, names: list[Hashable], numbers: Numbers, complete: bool
) -> Identifiers:
    """Look at the rows recording by recording, since those may take turns."""
    rows, boundaries = _by_recording(sheet, keys.recording)
    columns = {name: numbers[name][rows] for name in names if name in numbers}
    texts = [name for name in names if name not in numbers and name not in numbers.dates]
    codes = {name: label_codes(sheet, [name])[rows] * 1.0 for name in texts if not sheet.columns[name].null_count}
    times = keys.times[rows] if has_times and keys.times is not None else None
    return identify(columns, codes, times, boundaries, complete)


def _only_counts(keys: Keys, others: list[Hashable]) -> bool:
    """Whether the time so far is a mere count of rows, days or prompts, which others may complete or replace."""
    if keys.time is None or keys.times is None or keys.times.dtype.kind != "i":
        return False
    name = str(keys.time.names[0])
    if DAY.fullmatch(name):
        return bool((keys.times[1:] == keys.times[:-1]).any())
    return not (TIME.fullmatch(name) or ELAPSED.fullmatch(name)) or any(DAY.fullmatch(str(other)) for other in others)


def _by_recording(sheet: Sheet, recording: list[Hashable]) -> tuple[Ints | slice, Bools]:
    """The order that puts each recording's rows together, and then where one ends and the next begins."""
    codes = label_codes(sheet, recording)
    rows = np.argsort(codes, kind="stable") if (codes[1:] < codes[:-1]).any() else slice(None)
    codes = codes[rows]
    return rows, codes[1:] != codes[:-1]


def _timed(keys: Keys, time: list[Hashable], sheet: Sheet, numbers: Numbers, options: Options) -> Keys:
    """With those columns as the time, unless they make none, or one that would put the rows in another order."""
    if not time:
        return keys
    try:
        time_format, times = TimeFormat.read(sheet, time, options.dayfirst, numbers.decimal)
    except BadCells:
        return keys
    order, boundaries = _by_recording(sheet, keys.recording)
    runs = np.split(np.arange(len(times))[order], np.flatnonzero(boundaries) + 1)
    if keys.times is None and any(chronology(times[rows])[0] is not None for rows in runs):
        return keys
    return replace(keys, time=time_format, times=times)


def _within_days(keys: Keys, counter: list[Hashable], sheet: Sheet, numbers: Numbers, options: Options) -> Keys:
    """A counter that tells apart the rows of one date is the time of day, or else numbers people who take turns."""
    assert keys.time and keys.times is not None
    time, times = [*keys.time.names, *counter], keys.times
    if times.dtype.kind != "i" and not (times.dtype.kind == "M" and times.is_normalized):
        return keys
    timed = _timed(keys, time, sheet, numbers, options)
    if timed.time and timed.time.columns[-1].part not in ("counter", ""):
        return timed
    if keys.recording or PROMPT.fullmatch(str(counter[0])):
        return timed
    raise DataError(
        f"Each time has several rows, numbered by {counter[0]!r}. If they follow one another, use "
        f"time={','.join(map(str, time))!r}. If they are separate recordings, use recording={counter[0]!r}."
    )


def _parts_of_dates(times: pd.Index | None, columns: dict[Hashable, Floats]) -> list[Hashable]:
    """Columns that repeat the year, the month or the day of the rows' dates, or give them as years with decimals."""
    if not isinstance(times, pd.DatetimeIndex):
        return []
    first = {part: getattr(times[0], part) for part in ("year", "month", "day", "day_of_year")}

    def repeats(column: Floats) -> bool:
        if 0 <= column[0] - first["year"] < 1 and (np.abs(column - times.year - times.day_of_year / 365) < 0.1).all():
            return True
        parts = [part for part, value in first.items() if column[0] == value and (column != value).any()]
        return any((column == getattr(times, part)).all() for part in parts)

    return [name for name, column in columns.items() if repeats(column)]


def _leading_constants(keys: Keys, sheet: Sheet, columns: dict[Hashable, Floats]) -> list[Hashable]:
    """Columns of one whole number that stand before a counter, such as the one person of a file."""
    time = keys.time.names if keys.time else []
    counters = {*keys.identifiers, *time * (len(time) > 1)}

    def is_constant(name: Hashable) -> bool:
        return name in columns and columns[name][0].is_integer() and bool((columns[name] == columns[name][0]).all())

    leading = list(takewhile(lambda name: name in counters or name not in columns or is_constant(name), sheet.columns))
    last = max((place for place, name in enumerate(leading) if name in counters), default=0)
    return [name for name in leading[:last] if is_constant(name)]
