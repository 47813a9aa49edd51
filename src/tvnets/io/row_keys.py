"""Each row's recording and time, once the identifiers among the other columns are known."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats
from tvnets.core.errors import DataError
from tvnets.data.clock import chronology
from tvnets.io.counting import FEWEST_TICKS
from tvnets.io.identifiers import DAY, identify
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
    keys: Keys, sheet: Sheet, names: list[Hashable], numbers: Numbers, options: Options, whole: bool
) -> Keys:
    """The keys that options and names gave, completed by how the columns `names` count."""
    if len(sheet.lines) < FEWEST_TICKS:
        return keys
    time = keys.time.names if keys.time else []
    only_counts = not options.time and _only_counts(keys, names)
    names = [*time, *names] if only_counts else names
    columns = {name: numbers[name] for name in names if name in numbers}
    texts = [name for name in names if name not in numbers and name not in numbers.dates]
    codes = {name: label_codes(sheet, [name]).astype(float) for name in texts if not sheet.columns[name].null_count}
    has_clock, edges = keys.times is not None and not only_counts, _edges(sheet, keys.recording)
    found = identify(columns, codes, keys.times if has_clock else None, edges, whole)
    if only_counts and DAY.fullmatch(str(time[0])) and not found.time:  # the days may have times of day instead
        others = {name: column for name, column in columns.items() if name not in time}
        has_clock, found = True, identify(others, codes, keys.times, edges, whole)
    keys = replace(keys, recording=keys.recording or found.recording, identifiers=found.every)
    if options.time is None and has_clock:
        keys = _within_days(keys, found.time, sheet, numbers, options) if found.time and time else keys
    elif options.time is None and (found.restart or not time or time == found.recording):
        counters = found.time[-1:] if options.rate else found.time
        keys = _timed(replace(keys, time=None, times=None), counters, sheet, numbers, options)
    keys = replace(keys, identifiers=[*keys.identifiers, *_parts_of_dates(keys.times, columns)])
    return replace(keys, identifiers=[*keys.identifiers, *_leading_constants(keys, sheet, columns)])


def _only_counts(keys: Keys, others: list[Hashable]) -> bool:
    """Whether the time so far is a mere count of rows, days or prompts, which others may complete or replace."""
    if keys.time is None or keys.times is None or keys.times.dtype.kind != "i":
        return False
    name = str(keys.time.names[0])
    if DAY.fullmatch(name):
        return bool((keys.times[1:] == keys.times[:-1]).any())
    return not (TIME.fullmatch(name) or ELAPSED.fullmatch(name)) or any(DAY.fullmatch(str(other)) for other in others)


def _edges(sheet: Sheet, recording: list[Hashable]) -> Bools:
    """Where one recording ends and the next begins. Nowhere if they take turns."""
    edges = np.diff(label_codes(sheet, recording)) != 0
    return np.asarray(edges & (2 * edges.sum() <= len(edges)))


def _timed(keys: Keys, time: list[Hashable], sheet: Sheet, numbers: Numbers, options: Options) -> Keys:
    """With those columns as the time, unless they make none, or one that would put the rows in another order."""
    if not time:
        return keys
    try:
        time_format, times = TimeFormat.read(sheet, time, options.dayfirst, numbers.decimal)
    except BadCells:
        return keys
    runs = np.split(np.arange(len(times)), np.flatnonzero(_edges(sheet, keys.recording)) + 1)
    if keys.times is None and any(chronology(times[rows])[0] is not None for rows in runs):
        return keys
    return replace(keys, time=time_format, times=times)


def _within_days(keys: Keys, counter: list[Hashable], sheet: Sheet, numbers: Numbers, options: Options) -> Keys:
    """A counter that tells apart the rows of one date is the time of day, or else numbers people who take turns."""
    assert keys.time and keys.times is not None
    time, times = [*keys.time.names, *counter], keys.times
    if times.dtype.kind != "i" and not (times.dtype.kind == "M" and (times == times.normalize()).all()):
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
    """Columns that repeat the year, the month or the day of the rows' dates."""
    if not isinstance(times, pd.DatetimeIndex):
        return []
    first = {part: getattr(times[0], part) for part in ("year", "month", "day", "day_of_year")}
    return [
        name
        for name, column in columns.items()
        for part, value in first.items()
        if column[0] == value and (column != value).any() and (column == getattr(times, part)).all()
    ]


def _leading_constants(keys: Keys, sheet: Sheet, columns: dict[Hashable, Floats]) -> list[Hashable]:
    """Columns of one whole number that stand before a counter, such as the one person of a file."""
    time = keys.time.names if keys.time else []
    counters = {*keys.identifiers, *time * (len(time) > 1)}

    def is_constant(name: Hashable) -> bool:
        return name in columns and columns[name][0].is_integer() and bool((columns[name] == columns[name][0]).all())

    leading = list(takewhile(lambda name: name in counters or name not in columns or is_constant(name), sheet.columns))
    last = max((place for place, name in enumerate(leading) if name in counters), default=0)
    return [name for name in leading[:last] if is_constant(name)]
