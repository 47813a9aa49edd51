"""A whole sheet to a frame: time down, oldest first, and a column of numbers for each series."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import across_clock_changes, chronology, count_valid_lags, ticks
from tvnets.data.limits import check_memory
from tvnets.io.cells import Kind, kind_of
from tvnets.io.diary import numbered_in_days
from tvnets.io.key_columns import labels
from tvnets.io.options import Options, selected
from tvnets.io.schema import Rows, Schema
from tvnets.io.sheet import BadCells, Sheet
from tvnets.io.sideways import as_long, is_sideways
from tvnets.io.time_format import NO_TIME


def arrange(sheet: Sheet, options: Options, in_file: bool) -> pd.DataFrame:
    if not len(sheet.lines):
        raise DataError("The table has no rows. Give a row for each time and a column for each series.")
    columns = list(sheet.columns)
    if is_sideways(sheet, options):
        sheet, options = as_long(sheet, options)
    sheet, schema, rows = _with_times(sheet, options, in_file)
    values, times, recordings = rows.values, rows.times, rows.recordings
    if not schema.values:
        raise DataError(
            f"There is no column of numbers among {listed(sheet.columns)}. Give a column for each series, or say how "
            "to read the file with `header`, `decimal` or `missing`."
        )
    notes = [*sheet.notes, *schema.notes]
    names: Sequence[Hashable] = schema.values
    if schema.series:
        values, names, times, recordings = _widen(sheet, schema, rows, notes)
    order, index = ordered(times, recordings, len(values), notes)
    values = values if order is None else values[order]
    frame = pd.DataFrame(values, at_rate(numbered_in_days(index, values, notes), options.rate), list(names), copy=False)
    if schema.series and (options.columns or options.exclude):
        frame = frame[selected(names, columns, options)]
    frame.attrs = {"transform": {name: schema.codes[name] for name in names if name in schema.codes}, "notes": notes}
    if kept := list(map(str, frame.columns)) if options.columns or options.value else sheet.kept:
        frame.attrs["kept"] = kept
    if options.value and not schema.series:
        frame.attrs["constants"] = _constants(sheet, schema)
    return frame


def _with_times(sheet: Sheet, options: Options, in_file: bool) -> tuple[Sheet, Schema, Rows]:
    """Read the sheet without the rows that lack a time, if they are the first or hold no values."""
    try:
        return sheet, *Schema.read(sheet, options, in_file)
    except BadCells as bad:
        if bad.problem != NO_TIME or len(bad.rows) == len(sheet.lines):
            raise
        timed = sheet.take(np.setdiff1d(np.arange(len(sheet.lines)), bad.rows))
        timed, schema, rows = _with_times(timed, options, in_file)
        if not np.isnan(schema.parse_values(sheet.take(bad.rows[bad.rows > 0]))).all():
            raise
        first = f"{sheet.unit} {sheet.lines[bad.rows[0]]}"
        skipped = first if len(bad.rows) == 1 else f"{len(bad.rows):,} rows without values, from {first} on"
        return timed.noting(f"Skipped for want of a time in {bad.column!r}: {skipped}."), schema, rows


def _constants(sheet: Sheet, schema: Schema) -> dict[Hashable, Hashable]:
    """The columns that hold one label throughout, such as a ticker, by which several files can be told apart."""
    found = {name: cells.unique() for name, cells in sheet.columns.items() if name not in schema.values}
    labels = {name: cells[0].as_py() for name, cells in found.items() if len(cells) == 1 and not cells.null_count}
    return dict(sorted(labels.items(), key=lambda item: kind_of(str(item[1])) is not Kind.TEXT))


def _widen(
    sheet: Sheet, schema: Schema, long: Rows, notes: list[str]
) -> tuple[Floats, list[Hashable], pd.Index, pd.Index | None]:
    """Give each series of a long table its own column."""
    values, times, recordings = long.values, long.times, long.recordings
    columns, series = pd.factorize(labels(sheet, schema.series))
    groups = np.zeros(len(columns), dtype=int) if recordings is None else pd.factorize(recordings)[0]
    if times is None:
        times = pd.Index(pd.Series(columns).groupby([groups, columns]).cumcount())
    moments = pd.factorize(times, sort=ticks(times) is not None)[0]
    _, firsts, rows = np.unique(groups * len(times) + moments, return_index=True, return_inverse=True)
    columns, series = _merge_spellings(columns, series, rows, notes)
    shape = (len(firsts), values.shape[1], len(series))
    check_memory(8.0 * np.prod(shape), f"A table of {shape[0]:,} times by {shape[2]:,} series", "Check `series`.")
    wide = np.full(shape, np.nan)
    wide[rows, :, columns] = values
    kept = wide[rows, :, columns]
    if len(clashes := np.flatnonzero(((kept != values) & ~np.isnan(values)).any(axis=1))):
        row = clashes[0]
        other = np.flatnonzero((rows == rows[row]) & (columns == columns[row]))[-1]
        raise DataError(
            f"Series {series[columns[row]]!r} has two values at {times[row]}, on {sheet.unit}s {sheet.lines[row]} and "
            f"{sheet.lines[other]}. Remove one, or name the column that tells them apart in `series` or `recording`."
        )
    names = series.tolist() if shape[1] == 1 else [f"{value} {name}" for value in schema.values for name in series]
    return wide.reshape(len(wide), -1), names, times[firsts], None if recordings is None else recordings[firsts]


def _merge_spellings(columns: Ints, series: pd.Index, rows: Ints, notes: list[str]) -> tuple[Ints, pd.Index]:
    """Labels that differ only in case, width or a final period, and never share a time, are one series."""
    plain = series.astype(str).str.normalize("NFKC").str.casefold().str.replace(r"\.( |$)", r"\1", regex=True)
    target = np.arange(len(series))
    for spelling in plain[plain.duplicated()].unique():
        alike = np.flatnonzero(plain == spelling)
        if pd.Index(rows[np.isin(columns, alike)]).is_unique:
            target[alike] = alike[np.bincount(columns)[alike].argmax()]
            notes.append(f"The labels {listed(series[alike])} were taken as one series.")
    columns, kept = pd.factorize(target[columns])
    return columns, series[kept]


def ordered(
    times: pd.Index | None, recordings: pd.Index | None, rows: int, notes: list[str]
) -> tuple[Ints | None, pd.Index]:
    """The order that puts each recording together and oldest first (None if they are), and the rows' index then."""
    if recordings is None:
        if times is None:
            return None, pd.RangeIndex(rows)
        order, times, runs = _oldest_first(times, notes)
        return order, times if runs is None else pd.MultiIndex.from_arrays(
            [runs, times], names=["recording", times.name]
        )
    codes = pd.factorize(recordings)[0]
    order, clocks, runs = np.argsort(codes, kind="stable"), [], np.zeros(rows, dtype=int)
    for start, stop in pairwise([0, *np.bincount(codes).cumsum()]):
        own = order[start:stop]
        within, clock, restarts = _oldest_first(pd.RangeIndex(len(own)) if times is None else times[own], notes)
        order[start:stop] = own if within is None else own[within]
        runs[start:stop] = 0 if restarts is None else restarts
        clocks.append(clock)
    level, times = recordings[order], clocks[0].append(clocks[1:])
    if runs.any():
        level = level.astype(str) + "." + runs.astype(str).astype(object)
    index = pd.MultiIndex.from_arrays([level, times], names=[recordings.name or "recording", times.name])
    return (None if (np.diff(order) == 1).all() else order), index


def at_rate(index: pd.Index, rate: float | None) -> pd.Index:
    """Elapsed times in place of row or sample numbers, if the rows per second are given."""
    if rate is None:
        return index
    times, outer = index.get_level_values(-1), isinstance(index, pd.MultiIndex)
    starts = np.flatnonzero(np.diff(index.codes[0], prepend=-1)) if outer else np.zeros(1, dtype=int)
    rows = count_valid_lags(times, starts)
    if times.dtype.kind in "Mm" or np.count_nonzero(rows == 0) > len(starts):
        raise DataError("The rows have dates, times or gaps of their own. Leave out `rate`, or add time=False.")
    times = elapsed(rows, rate)
    return pd.MultiIndex.from_arrays([index.get_level_values(0), times]) if outer else times


def elapsed(rows: Ints, rate: float) -> pd.Index:
    return pd.TimedeltaIndex(np.round(rows * (1e9 / rate)).astype("timedelta64[ns]"), name="time")


def _oldest_first(times: pd.Index, notes: list[str]) -> tuple[Ints | None, pd.Index, Ints | None]:
    """The order of the rows, their times in that order, and the number of each row's run if time restarts."""
    times = across_clock_changes(times)
    order, starts, note = chronology(times)
    notes += [note] if note and note not in notes else []
    runs = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(times))) if len(starts) > 1 else None
    return order, times if order is None else times[order], runs
