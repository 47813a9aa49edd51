"""Several columns that make one time: year, day and HHMM; a date and an hour; a diary's day and prompt."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tvnets.io.numeric_times import YEARS

PARTS = ("year", "quarter", "month", "doy", "day", "hour", "minute", "second")
SHORT_PARTS = {"YYYY": "year", "YY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute", "ss": "second"}
SHORT_PARTS |= {"yr": "year", "qtr": "quarter", "mo": "month", "dy": "day", "hr": "hour"}
SLOTS = {24: "hour", 48: "half hour", 96: "quarter hour", 288: "five minutes"}  # by how many a day has
SECONDS = {"day": 86400, "hour": 3600, "half hour": 1800, "quarter hour": 900, "five minutes": 300, "minute": 60}
SECONDS |= {"second": 1, "counter": 1}
NEXT = {"month": "day", "hour": "minute", "minute": "second", "hhmm": "second"}
PLACE = 1000  # prompt 4 of day 12 is at time 12004, so that each night is a gap
LAST_SHORT_YEAR = 2049  # a table whose years have two digits is taken to end no later


def part_of(name: Hashable) -> str | None:
    """Which part of a time a column's name stands for."""
    part = SHORT_PARTS.get(str(name)) or SHORT_PARTS.get(str(name).lower(), str(name).lower())
    return part if part in PARTS else None


def infer_parts(names: Sequence[Hashable], columns: Sequence[pd.Index]) -> list[str]:
    """What each column counts. Where its name does not say, it is the next finer unit that its values fit."""
    named = list(map(part_of, names))
    parts: list[str] = []
    for k, (part, column) in enumerate(zip(named, columns, strict=True)):
        if column.dtype.kind in "Mm":
            part = "date" if column.dtype.kind == "M" else "clock"
        elif part is None or (part == "hour" and column.dtype.kind != "O" and column.max() >= 100):
            part = _finer(parts[-1] if parts else None, column, columns[k + 1] if columns[k + 1 :] else None)
        parts.append(part)
    if "year" in parts and "day" in parts and not {"month", "quarter"}.intersection(parts):
        parts[parts.index("day")] = "doy"
    return parts


def _finer(previous: str | None, column: pd.Index, following: pd.Index | None) -> str:
    if column.dtype.kind not in "iuf":
        return "quarter" if str(column[0]).lower().startswith("q") else "month"
    low, high = column.min(), column.max()
    if previous is None:
        return "year" if YEARS[0] < low <= high < YEARS[1] else "counter"
    if previous == "year":
        if following is None:
            return "quarter" if high == 4 else "month" if high <= 12 else "week" if high in (52, 53) else "doy"
        is_day = following.dtype.kind in "iuf" and following.min() >= 1 and following.max() <= 31
        return "month" if high <= 12 and is_day else "doy"
    if previous not in ("date", "day", "doy"):
        return NEXT.get(previous, "counter")
    if (slot := SLOTS.get(high - low + 1)) and low in (0, 1):
        return slot
    if high >= 100 and (column.dropna() % 100 < 60).all():
        return "hhmm" if high <= 2400 else "hhmmss"
    return "hour" if following is not None and high <= 24 else "counter"


def assemble(parts: Sequence[str], columns: Sequence[pd.Index]) -> pd.Index:
    """Dates, durations or, from counters alone, numbers. Missing where a row's parts make no time.

    Raises ValueError, TypeError or KeyError if the columns cannot make one at all.
    """
    if "counter" in parts and set(parts) <= {"counter", "day"}:
        return _counted(columns)
    fields: dict[str, Any] = dict(zip(parts, columns, strict=True))
    if len(fields) < len(parts):
        raise ValueError
    if "counter" in fields:
        fields["counter"] = _filled_in(fields["counter"], columns[parts.index("counter") - 1])
    start = fields.pop("date") if "date" in fields else _day_in_year(fields) if "year" in fields else pd.Timedelta(0)
    times = sum((_duration(part, column) for part, column in fields.items()), start)
    return times if times.unit == "ns" and "second" in fields else times.as_unit("us")


def _day_in_year(fields: dict[str, Any]) -> pd.Index:
    """Takes the fields that it uses. A quarter may be written Q1, and a month M01 or Jan."""
    year = fields.pop("year")
    year = year.where(year >= 100, LAST_SHORT_YEAR - (LAST_SHORT_YEAR - year) % 100)
    month = 3 * _number(fields.pop("quarter")) - 2 if "quarter" in fields else 1
    month = _number(fields.pop("month")) if "month" in fields else month
    days = pd.DataFrame({"year": year, "month": month, "day": fields.pop("day", 4 if "week" in fields else 1)})
    dates = pd.DatetimeIndex(pd.to_datetime(days, errors="coerce"))
    if "week" in fields:  # the first week holds the 4th of January
        return dates + pd.to_timedelta(7 * (fields.pop("week") - 1) - dates.day_of_week, unit="D")
    later = dates + pd.to_timedelta(fields.pop("doy", 1) - 1, unit="D")
    return later.where(later.year == dates.year)


def _number(column: pd.Index) -> pd.Index:
    if column.dtype.kind != "O":
        return column
    numbers = column.str.extract(r"(?i)^[qm](\d+)$", expand=False).astype(float)
    return numbers.where(numbers.notna(), pd.to_datetime(column.str[:3], format="%b", errors="coerce").month)


def _duration(part: str, column: pd.Index) -> pd.Index:
    if part == "clock":
        return column
    if part not in ("hhmm", "hhmmss"):
        return pd.to_timedelta(column.astype(float) * SECONDS["day" if part == "doy" else part], unit="s")
    digits = column.astype(float) * (100 if part == "hhmm" else 1)
    hours, minutes, seconds = digits // 10_000, digits // 100 % 100, digits % 100
    valid = (digits >= 0) & (hours <= 24) & (minutes < 60) & (seconds <= 60)
    return pd.to_timedelta((3600 * hours + 60 * minutes + seconds).where(valid), unit="s")


def _counted(columns: Sequence[pd.Index]) -> pd.Index:
    times = columns[0].astype(float)
    for column in columns[1:]:
        count = _filled_in(column, times)
        times = PLACE * times + count.where((count >= 0) & (count < PLACE))
    return times if (times % 1 != 0).any() else times.astype(np.int64)


def _filled_in(counter: pd.Index, days: pd.Index) -> pd.Index:
    """A row without a count follows the one before it on the same day, or else precedes the next."""
    if not counter.hasnans:
        return counter.astype(float)
    rows, day = np.arange(len(counter)), np.append(0, days[1:] != days[:-1]).cumsum()
    offsets = pd.Series(counter - rows).groupby(day).ffill().groupby(day).bfill()
    return pd.Index((offsets + rows).fillna(offsets.groupby(day).cumcount()).clip(lower=0))
