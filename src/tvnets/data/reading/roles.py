"""Which column is the time, which names the recording or the series, and which hold values."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tvnets.arrays import Floats, Ints
from tvnets.data.clock import SHORTEST_RECORDING
from tvnets.data.reading import dates
from tvnets.data.reading.numbers import (
    NO_ROWS,
    decimal_mark,
    infinite,
    is_text,
    not_a_number,
    plain_numbers,
    without_codes,
    written_numbers,
)
from tvnets.data.reading.options import Options, find, listed
from tvnets.data.reading.sheet import UNNAMED, Sheet
from tvnets.errors import DataError

_UNIT = r"(?:[ _]?[(\[].*[)\]]|[ _](?:s|ms|us|ns|sec|seconds|min|h|hours|days|utc))?"
TIME = re.compile(
    rf"(?i)(?:\w+[ _]|sas)?(?:date|datetime|timestamp){_UNIT}"
    rf"|(?:time|time.?(?:period|point|step)|year|datum|zeit){_UNIT}"
)
COUNTER = re.compile(
    rf"(?i)(?:t|ts|index|idx|id|no\.?|row|obs|step|tick|sample(?:.?(?:index|no|number))?|frame|period|times|elapsed.*|{UNNAMED}\d+"
    rf"|(?:second|minute|hour|day|week|month|quarter)s?){_UNIT}"
)
RECORDING = re.compile(
    r"(?i)(?:recording|trial|run|session|subject|epoch|episode|replicate|experiment)(?:[ _]?(?:id|no|number))?"
)
KEY = re.compile(r"(?i)(?:.*[ _])?(?:id|code|key)|series|variable|sensor|channel|station|permno")
VALUE = re.compile(r"(?i)(?:obs[ _])?value")
LABEL = re.compile(r"(?i)anomaly|change.?point|label|class|outlier|fault|attack|is_\w+")

NUMERIC = 0.2  # a column with this share of numbers is a series with faulty cells, and not a column of text
ORDERED = 0.7  # share of a time column's steps that go one way; the rest are restarts
LONG = 0.95  # share of rows that a long table's time and keys must tell apart; the rest are reported


def has_role(name: Hashable) -> bool:
    """Whether a column of numbers with this name may be something other than a series."""
    return isinstance(name, str) and any(role.fullmatch(name) for role in (TIME, COUNTER, RECORDING))


class Numbers:
    """A sheet's columns as numbers, each converted once."""

    def __init__(self, sheet: Sheet, names: Iterable[Hashable], options: Options) -> None:
        self.sheet, self.missing = sheet, [*sheet.missing, *map(str, options.missing or ())]
        plain = {name: plain_numbers(sheet.columns[name], self.missing) for name in names}
        odd = [name for name, values in plain.items() if values is None and not dates.looks_like(sheet.columns[name])]
        self.dates = [name for name, values in plain.items() if values is None and name not in odd]
        commas = any(pc.any(pc.match_substring(sheet.columns[name], ",")).as_py() for name in odd)
        self.decimal = options.decimal or (
            decimal_mark(sheet, [name for name in plain if name not in self.dates])
            if commas or sheet.semicolons
            else "."
        )
        self.found: dict[Hashable, tuple[Floats, Ints]] = {}
        for name, values in plain.items():
            if name in odd or (self.decimal == "," and values is not None and is_text(sheet.columns[name])):
                self.found[name] = written_numbers(sheet.columns[name], self.decimal, self.missing)
            elif values is not None:
                self.found[name] = values, NO_ROWS

    def __contains__(self, name: Hashable) -> bool:
        if name not in self.found:
            return False
        values, faulty = self.found[name]
        return not len(faulty) or bool(np.count_nonzero(~np.isnan(values)) * (1 - NUMERIC) >= NUMERIC * len(faulty))

    def __getitem__(self, name: Hashable) -> Floats:
        return self.found[name][0]

    def checked(self, name: Hashable) -> Floats:
        """A series: finite numbers, or NaN where missing."""
        if name not in self.found:
            raise not_a_number(self.sheet, name, np.flatnonzero(np.asarray(self.sheet.columns[name].is_valid())))
        values, faulty = self.found[name]
        if len(faulty):
            raise not_a_number(self.sheet, name, faulty)
        values = without_codes(values, self.missing)
        if (found := np.isinf(values)).any():
            raise infinite(self.sheet.place(name, int(found.argmax())))
        return values


@dataclass(frozen=True)
class Roles:
    time: list[Hashable]
    recording: list[Hashable]
    series: list[Hashable]
    """The columns that name each row's series, if the table is long."""
    values: list[Hashable]
    notes: list[str]


def assign(
    sheet: Sheet, options: Options, in_file: bool, guess_order: bool = False
) -> tuple[Roles, Numbers, pd.Index | None]:
    """Follow the options, and work out the rest. Also returns the numbers and the times found on the way."""
    time, recording, series, value = (
        find(option, getattr(options, option) or None, sheet.columns)
        for option in ("time", "recording", "series", "value")
    )
    excluded = find("exclude", _known(options.exclude, sheet), sheet.columns)
    chosen = find("columns", _known(options.columns, sheet), sheet.columns)
    taken = {*time, *recording, *series, *excluded}
    free = [name for name in sheet.columns if name not in taken]
    numbers = Numbers(sheet, [*time, *free], options)
    open_ = [name for name in free if name not in {*value}]
    if options.time is None and sheet.index is None:
        # A column listed among the series can still be the time, but only by its name or its dates.
        time = _time_columns(sheet, open_, numbers, in_file and not chosen)
    times = (
        dates.times_of(sheet, time, "guess" if guess_order else options.dayfirst, numbers.decimal)
        if time
        else sheet.index
    )
    free = [name for name in free if name not in time]
    recording = recording or [name for name in free if name not in chosen and _is_recording(sheet, name, times)]
    free = [name for name in free if name not in recording]
    if not series and times is not None and not times.is_unique:
        series = _series_columns(sheet, [name for name in free if name not in value], numbers, times, recording)
    free = [name for name in free if name not in series]
    notes: list[str] = []
    if time and time[0] in numbers and not options.time and not str(time[0]).startswith(UNNAMED):
        notes.append(f"The time is taken from column {listed(time)}.")
    if series:
        value = value or [name for name in chosen if name in free] or _value_column(free, numbers, series)
        notes.append(f"The table is long: {listed(series)} names the series, and {listed(value)} holds the values.")
    elif not value:
        value = [name for name in chosen if name in free] or _wide_values(free, numbers, in_file, notes)
    if recording and not options.recording:
        notes.append(f"Column {listed(recording)} names separate recordings.")
    return Roles(time, recording, series, value, notes), numbers, times


def _known(wanted: list[Hashable] | None, sheet: Sheet) -> list[Hashable] | None:
    """`columns` and `exclude` name either the file's columns or, if none of those, the series of a long table."""
    for item in wanted or ():
        try:
            find("", [item], sheet.columns)
        except DataError:
            continue
        return wanted
    return None


def _time_columns(sheet: Sheet, names: list[Hashable], numbers: Numbers, guess: bool) -> list[Hashable]:
    parts = {dates.part_of(name): name for name in names if name not in numbers.dates}
    if dated := [name for name in numbers.dates if name in names]:
        return _dated(
            sheet, dated, [parts[part] for part in dates.PARTS[4:] if part in parts and parts[part] in numbers]
        )
    if "year" in parts and parts["year"] in numbers and ("month" in parts or "quarter" in parts):
        return [parts[part] for part in dates.PARTS if part in parts and (part != "quarter" or "month" not in parts)]
    for name in filter(has_role, names):
        if name not in numbers and re.search("(?i)date|datum", str(name)):
            raise DataError(
                f"{sheet.place(name, 0)}: {sheet.columns[name][0].as_py()!r} is not a known way to write a date. Write "
                "dates as 2024-01-31, or take the rows in the order they stand with time=False."
            )
        if name in numbers and TIME.fullmatch(str(name)) and (_ordered(numbers[name]) or _shuffled(numbers[name])):
            return [name]
    counters = [name for name in names if COUNTER.fullmatch(str(name)) and name in numbers]
    for name in sorted(counters, key=lambda name: str(name).startswith(UNNAMED)):
        if _counts(numbers[name], ORDERED) or _repeats(numbers[name]):
            return [name]
    first = next(iter(sheet.columns))
    guess = guess and first in names and first in numbers and not RECORDING.fullmatch(str(first))
    return [first] if guess and _counts(numbers[first], 1) else []


def _dated(sheet: Sheet, names: list[Hashable], hours: list[Hashable]) -> list[Hashable]:
    """The column of dates that varies most, unlike the time of the last update, and its time of day if that is apart."""
    clocks = [name for name in names if dates.is_clock(sheet.columns[name])]
    days = [name for name in names if name not in clocks]
    if not days:
        return clocks[:1]
    best = max(days, key=lambda name: len(pc.unique(sheet.columns[name]))) if days[1:] else days[0]
    shown = " ".join(map(str, sheet.columns[best][:3].to_pylist()))
    return [best] if re.search(r"\d:\d\d", re.sub(r"00:00:00\S*", "", shown)) else [best, *(clocks[:1] or hours)]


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
    return bool(even) or (_ordered(values) and dates.packed_dates(values) is not None)


def labels_of(sheet: Sheet, name: Hashable) -> Ints:
    return np.asarray(pd.factorize(sheet.columns[name].to_pandas(), use_na_sentinel=False)[0])


def _joint(first: Ints, second: Ints) -> Ints:
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])


def _is_recording(sheet: Sheet, name: Hashable, times: pd.Index | None) -> bool:
    """Its name says so, and each label has one stretch of rows, or a row at each time."""
    if not RECORDING.fullmatch(str(name)):
        return False
    labels = labels_of(sheet, name)
    count = labels.max() + 1
    if count * SHORTEST_RECORDING > len(labels):
        return False
    stretches = np.count_nonzero(np.diff(labels)) + 1
    repeats = times is not None and times.nunique() * 2 <= len(times)
    return bool(stretches == count or (repeats and not (is_text(sheet.columns[name]) and count == 1)))


def _series_columns(
    sheet: Sheet, names: list[Hashable], numbers: Numbers, times: pd.Index, recording: list[Hashable]
) -> list[Hashable]:
    """The fewest columns of labels that tell apart the rows of one time, if there are such."""
    rows = np.asarray(pd.factorize(times)[0])
    for name in recording:
        rows = _joint(rows, labels_of(sheet, name))
    most = np.bincount(rows).max()
    numeric = [name for name in names if name in numbers]
    keys = {}
    for name in names:
        named = name not in numbers or KEY.fullmatch(str(name))
        if name not in numbers.dates and (named or (len(numeric) == 2 and not (numbers[name] % 1).any())):
            labels = labels_of(sheet, name)
            if labels.max() < (len(rows) / 2 if named else 1.5 * most) and 2 * sheet.columns[name].null_count < len(
                rows
            ):
                keys[name] = labels
    chosen, start = list[Hashable](), rows.max() + 1
    while keys and rows.max() + 1 < len(rows):
        joint = {name: _joint(rows, labels) for name, labels in keys.items()}
        best = max(joint, key=lambda name: joint[name].max())
        if joint[best].max() - rows.max() <= (1 - LONG) * len(rows) * (not chosen):
            break
        rows = joint[best]
        chosen.append(best)
        del keys[best]
    is_long = rows.max() + 1 >= LONG * len(rows) or (len(numeric) == 1 and rows.max() + 1 > start)
    return [name for name in names if name in chosen] if is_long else []


def _value_column(names: list[Hashable], numbers: Numbers, series: list[Hashable]) -> list[Hashable]:
    numeric = [name for name in names if name in numbers and not np.isnan(numbers[name]).all()]
    numeric = [name for name in numeric if not _is_counter(name, numbers)]
    value = [name for name in numeric if VALUE.fullmatch(str(name))] or numeric
    if len(value) > 1:
        raise DataError(
            f"Each time has several rows, told apart by {listed(series)}, and there are several columns of numbers: "
            f"{listed(value)}. If {listed(series)} names the series, say in `value` which column to use. If it names "
            "separate recordings, give it as `recording`."
        )
    return value


def _is_counter(name: Hashable, numbers: Numbers) -> bool:
    """Row numbers, or a second way to write the time."""
    if not has_role(name):
        return False
    values = numbers[name]
    if str(name).startswith(UNNAMED) and not (values % 1).any() and len(np.unique(values)) == len(values):
        return True
    return _counts(values, ORDERED) or bool(TIME.fullmatch(str(name)) and _ordered(values))


def _wide_values(names: list[Hashable], numbers: Numbers, in_file: bool, notes: list[str]) -> list[Hashable]:
    values, left = [], dict[str, list[Hashable]]()
    for name in names:
        if name in numbers.dates or (name in numbers and _is_counter(name, numbers)):
            left.setdefault("they count rows or time", []).append(name)
        elif name not in numbers and in_file:
            left.setdefault("they hold text", []).append(name)
        elif in_file and LABEL.fullmatch(str(name)) and np.isin(numbers[name], (0, 1)).all():
            left.setdefault("they look like labels (name them in `columns` to keep them)", []).append(name)
        elif not (
            in_file and (isinstance(name, int) or str(name).startswith(UNNAMED)) and np.isnan(numbers[name]).all()
        ):
            values.append(name)
    notes += [f"Columns left out because {reason}: {listed(found)}." for reason, found in left.items()]
    return values
