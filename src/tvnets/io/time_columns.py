"""Which columns tell the time or count the rows."""

from __future__ import annotations

import re
from collections.abc import Hashable
from contextlib import suppress
from itertools import pairwise, takewhile

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.io import dates
from tvnets.io.counting import FEWEST_TICKS, NEARLY_ALL, are_whole
from tvnets.io.numbers import is_text, present
from tvnets.io.numeric_times import YEARS, packed_encoding
from tvnets.io.sheet import UNNAMED, BadCells, Column, Sheet
from tvnets.io.time_format import TimeFormat
from tvnets.io.time_parts import PARTS, part_of
from tvnets.io.values import Numbers

_UNIT = r"(?:[ _]?[(\[].*[)\]]|[ _](?:s|ms|us|ns|secs?|seconds|mins?|minutes|h|hrs?|hours|d|days|utc|start|end))?"
TIME = re.compile(
    rf"(?i)<(?:date|time)>|(?:\w+[ _]|sas)?(?:date|datetime|timestamp){_UNIT}"
    rf"|(?:time|time.?(?:period|point|step)|year|datum|zeit){_UNIT}"
)
COUNTER = re.compile(
    rf"(?i)(?:t|ts|index|idx|id|no\.?|row|obs|step|tick|sample(?:.?(?:index|no|number))?|frame|period|times|elapsed.*|{UNNAMED}\d+"
    rf"|(?:second|minute|hour|day|week|month|quarter)s?){_UNIT}"
)
ELAPSED = re.compile(rf"(?i)(?:\w+[ _]time|(?-i:t)|ts|elapsed.*|millis|micros|epoch|unix|(?:second|day|week)s?){_UNIT}")
"""Names that series have too, so that the numbers must rise as only a clock's do."""
SHOWN = 10  # first cells that show whether dates have a time of day
BEFORE_YEAR = 3  # columns that may stand before an unnamed year
CALENDAR_PARTS = 6
RISING = 0.8  # share of such a column's steps that must rise, which leaves room for restarts and repeats
ORDERED = 0.7  # share of a time column's steps that go one way; the rest are restarts


def named_like_time(name: Hashable) -> bool:
    return isinstance(name, str) and bool(TIME.fullmatch(name) or COUNTER.fullmatch(name) or ELAPSED.fullmatch(name))


def time_columns(sheet: Sheet, names: list[Hashable], numbers: Numbers, guess: bool) -> list[Hashable]:
    parts = {part_of(name): name for name in names if name not in numbers.dates}
    if dated := [name for name in numbers.dates if name in names]:
        clocks = [name for name in dated if dates.is_clock(sheet.columns[name])]
        if clocks == dated:
            dated += [name for name in names if _is_packed_date(name, numbers)]
        hours = [parts[part] for part in PARTS[-3:] if part in parts and parts[part] in numbers]
        time = _dated(sheet, [name for name in dated if name not in clocks], clocks, hours)
        _refuse_own_dates(sheet, time[0], dated, numbers)
        return time
    if calendar := _calendar(sheet, names, numbers):
        return calendar
    if (
        "year" in parts
        and parts["year"] in numbers
        and (finer := [part for part in ("month", "quarter", "doy") if part in parts])
    ):
        unused = {*finer[1:], *(["day"] if finer[0] == "doy" else [])}
        return [parts[part] for part in PARTS if part in parts and part not in unused]
    for name in filter(named_like_time, names):
        if name not in numbers and re.search("(?i)date|datum", str(name)):
            raise DataError(
                f"{sheet.place(name, 0)}: {sheet.columns[name][0].as_py()!r} is not a known way to write a date. Write "
                "dates as 2024-01-31, or take the rows in the order they stand with time=False."
            )
        if name in numbers and TIME.fullmatch(str(name)) and (_ordered(numbers[name]) or _shuffled(numbers[name])):
            return [name]
    counters = [name for name in names if named_like_time(name) and name in numbers]
    for name in sorted(counters, key=lambda name: str(name).startswith(UNNAMED)):
        if _keeps_time(name, numbers[name]) or (COUNTER.fullmatch(str(name)) and _repeats(numbers[name])):
            return [name]
    first = next(iter(sheet.columns))
    guess = guess and first in names and first in numbers
    return [first] if guess and (_counts(numbers[first], 1) or is_rounded_clock(numbers[first])) else []


def _calendar(sheet: Sheet, names: list[Hashable], numbers: Numbers) -> list[Hashable]:
    """A column of years and those after it, whatever their names, if they give each row its own place on a grid."""
    for start, year in enumerate(names[: BEFORE_YEAR + 1]):
        if year not in numbers or len(years := numbers[year]) < FEWEST_TICKS or not YEARS[0] < years[0] < YEARS[1]:
            continue
        if not are_whole(years) or not (years[1:] == years[:-1]).any():
            continue
        after = list(takewhile(lambda name: _may_be_part(name, numbers), names[start + 1 :][:CALENDAR_PARTS]))
        if after[2:] and (day := _assembled(sheet, [year, after[0]], numbers)) is not None:
            # Some stations give the day of the year, and then the same as month and day.
            after = [after[0], *after[3:]] if day.equals(_assembled(sheet, [year, *after[1:3]], numbers)) else after
        for time in ([year, *after[:count]] for count in range(1, len(after) + 1)):
            if (times := _assembled(sheet, time, numbers)) is not None:
                steps = np.diff(times.to_numpy()).astype(float)
                if (steps > 0).mean() >= NEARLY_ALL and steps[steps > 0].mean() < 2 * np.median(steps):
                    return time
    return []


def _assembled(sheet: Sheet, names: list[Hashable], numbers: Numbers) -> pd.Index | None:
    with suppress(BadCells):
        return TimeFormat.read(sheet, names, None, numbers.decimal)[1]
    return None


def _may_be_part(name: Hashable, numbers: Numbers) -> bool:
    return name in numbers and bool(are_whole(numbers[name]))


def _dated(sheet: Sheet, days: list[Hashable], clocks: list[Hashable], hours: list[Hashable]) -> list[Hashable]:
    """The dates that vary most, unlike the time of the last update, and their time of day if that is apart."""
    if not days:
        return clocks[:1]
    best = max(days, key=lambda name: len(pc.unique(sheet.columns[name]))) if days[1:] else days[0]
    if days[1:] and (missing := _filled(sheet.columns[best]).isna()).any():
        # Times of answers have gaps where those of the prompts do not.
        filled = {name: _filled(sheet.columns[name]) for name in days}
        changes = {name: (cells[~missing] != cells[~missing].shift()).sum() for name, cells in filled.items()}
        best = next((name for name in days if filled[name].notna().all() and changes[name] >= changes[best]), best)
    shown = " ".join(map(str, sheet.columns[best][:SHOWN].to_pylist()))
    return [best] if re.search(r"\d:\d\d", re.sub(r"00:00:00\S*", "", shown)) else [best, *(clocks[:1] or hours)]


def _filled(cells: Column) -> pd.Series:
    return (present(cells) if is_text(cells) else cells).to_pandas()


def _is_packed_date(name: Hashable, numbers: Numbers) -> bool:
    return bool(TIME.fullmatch(str(name))) and name in numbers and packed_encoding(numbers[name]) is not None


def _refuse_own_dates(sheet: Sheet, time: Hashable, dated: list[Hashable], numbers: Numbers) -> None:
    """Terminals export a column of dates for each series. Where holidays differ, a row then mixes days."""
    names, times = list(sheet.columns), sheet.columns[time]
    heads = [name for name, after in pairwise(names) if name in dated and after in numbers]
    for name in heads if time in heads else ():
        cells = sheet.columns[name]
        if cells.type != times.type or not pc.any(differs := pc.not_equal(cells, times)).as_py():
            continue
        if 2 * pc.sum(pc.is_in(pc.unique(cells), pc.unique(times))).as_py() > len(cells):
            raise DataError(
                f"{sheet.place(name, pc.index(differs, True).as_py())}: the date differs from that in {time!r}, so the "
                "series seem to have dates of their own. Join them on one column of dates, or, if the rows do belong "
                "together, name that column in `time`."
            )


def is_counter(name: Hashable, numbers: Numbers) -> bool:
    """Row numbers, or a second way to write the time."""
    if not named_like_time(name):
        return False
    values = numbers[name]
    if str(name).startswith(UNNAMED) and not (values % 1).any() and len(np.unique(values)) == len(values):
        return True
    return _keeps_time(name, values) or bool(TIME.fullmatch(str(name)) and _ordered(values))


def _keeps_time(name: Hashable, values: Floats) -> bool:
    """Whether the numbers count evenly or, under a name for elapsed time, fall only to start again."""
    if _counts(values, ORDERED):
        return True
    steps = np.diff(values)
    if not ELAPSED.fullmatch(str(name)) or np.count_nonzero(steps > 0) <= RISING * max(len(steps), FEWEST_TICKS):
        return False
    return bool((steps[steps < 0] < -np.ptp(values) / 2).all())


def is_rounded_clock(values: Floats) -> bool:
    """Whether these are even times cut to a few digits, such as 256 a second in milliseconds."""
    if len(values) < FEWEST_TICKS or not np.isfinite(values).all():
        return False
    line, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    if not (np.abs(values - line) < step / 2).all():
        return False
    # A trend stays so near a line only for a few rows, and a clock that jitters does for good.
    return len(values) >= FEWEST_TICKS**2 or len(np.unique(np.round(np.diff(values) / step, 3))) <= 2


def _ordered(values: Floats) -> bool:
    steps = np.diff(values)
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(up, down) > ORDERED * (up + down))


def _repeats(values: Floats) -> bool:
    """Whether a counter rises with several rows at each count, as in a long table."""
    return bool((np.diff(values) >= 0).all()) and _shuffled(values)


def _shuffled(values: Floats) -> bool:
    """Whether these are evenly spaced times in any order, each about as frequent as the others."""
    found, counts = np.unique(values, return_counts=True)
    return bool(counts.max() <= 1.25 * np.median(counts)) and _counts(found, ORDERED)


def _counts(values: Floats, share: float) -> bool:
    """Whether that share of the steps are the same, or the numbers spell dates."""
    rows, values = len(values), values[np.isfinite(values)]
    steps = np.diff(values)
    if len(steps) < max(2, rows / 2):
        return False
    usual = np.median(steps)
    even = np.count_nonzero(np.abs(steps - usual) < 0.01 * abs(usual)) >= share * len(steps)
    return bool(even) or (_ordered(values) and packed_encoding(values) is not None)
