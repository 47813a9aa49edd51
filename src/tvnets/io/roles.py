"""Which column is the time, which names the recording or the series, and which hold values."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tvnets.core.wording import listed
from tvnets.io.key_columns import (
    PERSON,
    RECORDING,
    is_person,
    is_recording,
    label_codes,
    numbers_people,
    refuse_unclear_recording,
    series_columns,
    value_column,
)
from tvnets.io.numbers import NumberFormat
from tvnets.io.options import Options, find, known, present
from tvnets.io.row_keys import Keys, with_identifiers
from tvnets.io.sheet import UNNAMED, Sheet
from tvnets.io.time_columns import is_counter, named_like_time, time_columns
from tvnets.io.time_format import TimeFormat
from tvnets.io.values import Numbers

LABEL = re.compile(r"(?i)anomaly|change.?point|label|class|outlier|fault|attack|is_\w+")


def has_role(name: Hashable) -> bool:
    """Whether a column of numbers with this name may be something other than a series."""
    return named_like_time(name) or bool(RECORDING.fullmatch(str(name)) or PERSON.fullmatch(str(name)))


@dataclass(frozen=True)
class Roles:
    """The columns of each role, and the cells that were converted to find them."""

    time: TimeFormat | None
    recording: list[Hashable]
    series: list[Hashable]
    """The columns that name each row's series, if the table is long."""
    values: list[Hashable]
    notes: list[str]
    numbers: Numbers
    times: pd.Index | None


def assign(sheet: Sheet, options: Options, in_file: bool, complete: bool = True) -> Roles:
    """Follow the options, and work out the rest. `complete` is False for the few first rows of a stream."""
    time, recording, series, value = (
        find(option, getattr(options, option) or None, sheet.columns)
        for option in ("time", "recording", "series", "value")
    )
    excluded = find("exclude", known(options.exclude, sheet.columns), sheet.columns)
    chosen = find("columns", known(options.columns, sheet.columns), sheet.columns)
    kept = find("columns", set(sheet.kept).intersection(map(str, sheet.columns)), sheet.columns)
    inputs = present(options.inputs, sheet.columns)
    kept, chosen = [*kept, *inputs], chosen and list(dict.fromkeys([*chosen, *inputs]))

    def free(*also: Hashable) -> list[Hashable]:
        taken = {*time, *recording, *series, *excluded, *also}
        return [name for name in sheet.columns if name not in taken]

    written = NumberFormat(options.decimal, (*sheet.missing, *map(str, options.missing or ())))
    numbers, notes = Numbers(sheet, [*time, *free()], written), []
    if options.time is None and (sheet.index is None or (numbers.dates and not hasattr(sheet.index, "freq"))):
        time = time_columns(sheet, free(*value, *kept), numbers, guess=in_file and not chosen)
    time_format, times = None, sheet.index
    if time:
        time_format, times = TimeFormat.read(sheet, time, options.dayfirst, numbers.decimal)
    recording = recording or [name for name in free(*chosen, *kept) if is_recording(sheet, name, times)]
    if not series and options.series is not False and times is not None and not times.is_unique:
        series = series_columns(sheet, free(*value), numbers, times, recording)
        if not value and len(chosen) != 1 and numbers_people(series, free(), numbers, times):
            series = []
        if series and not options.recording:
            refuse_unclear_recording(sheet, recording, series)
            recording = [name for name in recording if label_codes(sheet, [name]).any()]
    identifiers: list[Hashable] = []
    if not series:
        # The columns of an array are all series.
        names = [name for name in free(*chosen, *value, *kept) if in_file or not isinstance(name, int)]
        people = recording or [name for name in names if is_person(sheet, name, numbers)][:1]
        names = [name for name in names if name not in people]
        keys = with_identifiers(Keys(time_format, times, people), sheet, names, numbers, options, complete)
        time_format, times, identifiers = keys.time, keys.times, keys.identifiers
        time, found, recording = time_format.names if time_format else [], keys.recording != recording, keys.recording
        if found and options.series is None and sum(name in numbers for name in free(*identifiers)) == 1:
            series, recording = recording, []
    if time and time[0] in numbers and not options.time and not str(time[0]).startswith(UNNAMED):
        assert times is not None
        notes.append(f"The time is taken from the numbers in {listed(time)}. The first row's is {times[0]}.")
    if recording and not options.recording:
        notes.append(f"Column {listed(recording)} names separate recordings.")
    left = free(*identifiers)
    value = value or list(filter(set(left).__contains__, chosen))
    if series and not (options.series and options.value):
        value = value or value_column(left, numbers, series)
        notes.append(f"The table is long: {listed(series)} names the series, and {listed(value)} holds the values.")
    value = value or _wide_values(free(), identifiers, set(kept), numbers, in_file, notes)
    if in_file and options.missing is not False and len(sheet.lines) and (codes := numbers.add_sentinels(value)):
        notes.append(f"Taken as missing, being far from all other values: {', '.join(codes)} (see `missing`).")
    return Roles(time_format, recording, series, value, notes, numbers, times)


def _wide_values(
    names: list[Hashable],
    identifiers: list[Hashable],
    kept: set[Hashable],
    numbers: Numbers,
    in_file: bool,
    notes: list[str],
) -> list[Hashable]:
    values, left = [], dict[str, list[Hashable]]()
    for name in names:
        if name in kept:
            values.append(name)
        elif name in numbers.dates or (name in numbers and is_counter(name, numbers)):
            left.setdefault("they count rows or time", []).append(name)
        elif name in identifiers:
            left.setdefault("they number or label the rows (name them in `columns` to keep them)", []).append(name)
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
