"""Tables and arrays in which time runs across, and each row is a series."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import ticks
from tvnets.io import dates
from tvnets.io.cells import Kind, kind_of, tidy
from tvnets.io.numbers import NumberFormat, is_text, plain_numbers
from tvnets.io.options import Options, find, known
from tvnets.io.sheet import UNNAMED, Sheet, pieces
from tvnets.io.time_columns import TIME
from tvnets.io.values import Numbers

YEAR = re.compile(r"(?:[A-Za-z]{1,4}_?)?((?:1[789]|2[01])\d\d)(?:\.0| ?[\[(].*[\])])?")  # 1990, X1990, 1990 [YR1990]
FLAGGED = r"^\s*(:|-?[\d.]+) (?:[bcdefimnprsuz]{1,3}|@[A-Z])\s*$"  # Eurostat's 12.3 p, for provisional
FEWEST_TIMES = 4
LABELS = 16  # columns that may stand before the times, or after them
WIDE = 5  # series per row from which a table may well be sideways
SAMPLE_TRIALS = 16


def times_across(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """The time that each name stands for, if most names are dates or evenly spaced years. Otherwise nothing."""
    names = [name for name in names if not str(name).startswith(UNNAMED)]  # flags may stand beside each time
    if len(names) < FEWEST_TIMES or not any(map(_time_in, names[len(names) // 2 :][:LABELS])):
        return {}
    times = {name: time for name in names if (time := _time_in(name))}
    years = [int(time) for time in times.values() if time.isdecimal()]
    steps = np.abs(np.diff(years))
    even = not years or (len(years) == len(times) > 1 and 2 * np.count_nonzero(steps == steps.min()) > len(steps))
    enough = len(times) >= max(FEWEST_TIMES, len(names) - LABELS) and len(set(times.values())) == len(times)
    return times if even and enough else {}


def _time_in(name: Hashable) -> str | None:
    year = YEAR.fullmatch(str(name))
    return str(name) if kind_of(str(name)) is Kind.DATE else year[1] if year else None


def is_sideways(sheet: Sheet, options: Options) -> bool:
    """Whether `transpose` says so, or the columns are named by times and the rows have none."""
    if options.transpose is not None or options.time is not None:
        return bool(options.transpose)
    times = times_across(sheet.columns)
    if not times or (sheet.index is not None and ticks(sheet.index) is not None):
        return False
    others = [cells for name, cells in sheet.columns.items() if name not in times and _may_be_time(name, cells)]
    return not any(2 * len(cells.unique()) > len(cells) > 1 for cells in others)


def _may_be_time(name: Hashable, cells: Any) -> bool:
    return dates.looks_like(cells) or (bool(TIME.fullmatch(str(name))) and plain_numbers(cells) is not None)


def as_long(sheet: Sheet, options: Options) -> tuple[Sheet, Options]:
    """A sideways sheet as a long one, with a row for each cell, and the options that read it."""
    times = times_across(sheet.columns)
    named, recording = (find(name, getattr(options, name) or None, sheet.columns) for name in ("series", "recording"))
    taken = {*named, *recording, *find("exclude", known(options.exclude, sheet.columns), sheet.columns)}
    free = [name for name in sheet.columns if name not in taken and name not in times]
    numbers = Numbers(sheet, free, NumberFormat(options.decimal or ".", sheet.missing))
    across = [name for name in times if name not in taken] or [name for name in free if name in numbers]
    if not across:
        raise DataError("There is no column of numbers to transpose. Give a row of numbers for each series.")
    spare = set(free).difference(across)
    candidates = sorted((name for name in free if name in spare), key=numbers.__contains__)
    labels = _labels(sheet, named or _naming_columns(sheet, candidates, recording))
    if labels is None and options.transpose is None:
        raise DataError(
            f"The columns are named by times: {listed(across[:3])} and so on, but nothing names the rows. If the "
            "table is sideways, with a row for each series, use transpose=True. Otherwise use transpose=False."
        )
    rows = np.tile(np.arange(len(sheet.lines)), len(across))
    cells = [sheet.columns[name] for name in across]
    cells = cells if len({column.type for column in cells}) == 1 else [column.cast(pa.string()) for column in cells]
    columns = {name: sheet.columns[name].take(rows) for name in recording}
    columns["series"] = pa.array(rows) if labels is None else pa.array(labels, pa.string()).take(rows)
    columns["value"] = pa.chunked_array(pieces(cells))
    if is_text(columns["value"]) and pc.any(pc.match_substring_regex(columns["value"], FLAGGED)).as_py():
        columns["value"] = pc.replace_substring_regex(columns["value"], FLAGGED, r"\1")
        sheet = sheet.noting("Flags after the values, such as p for provisional, were dropped.")
    if times:
        columns["time"] = pa.array([times[name] for name in across]).take(np.arange(len(rows)) // len(sheet.lines))
    long = replace(sheet, columns=columns, lines=np.asarray(sheet.lines)[rows], index=None)
    options = replace(options, series=["series"], value=["value"], time=["time"] if times else False)
    return long.noting("Time runs across the columns, so each row was taken as a series."), options


def _naming_columns(sheet: Sheet, candidates: list[Hashable], recording: list[Hashable]) -> list[Hashable]:
    """The fewest columns that tell the rows apart, with text preferred to numbers, and the first to later ones."""
    table = pd.DataFrame({name: sheet.columns[name].to_pandas() for name in [*candidates, *recording]})
    texts = [name for name in candidates if not pd.to_numeric(table[name], errors="coerce").notna().any()]
    chosen: list[Hashable] = []
    left = [name for name in texts or candidates if table[name].notna().any()]
    while left and (table[chosen].isna().all(axis=1).any() or table.duplicated([*chosen, *recording]).any()):
        left.sort(key=lambda name: (table.duplicated([*chosen, *recording, name]).sum(), candidates.index(name)))
        chosen.append(left.pop(0))
    return [name for name in candidates if name in chosen]


def _labels(sheet: Sheet, names: list[Hashable]) -> list[str] | None:
    """Each row's name: from a frame's index, and from those columns, some of whose cells may be empty."""
    parts = [sheet.columns[name].to_pylist() for name in names]
    parts = parts if sheet.index is None else [sheet.index.tolist(), *parts * (not sheet.index.is_unique)]
    rows = [tidy(" ".join(str(part) for part in row if part is not None)) for row in zip(*parts, strict=True)]
    return [row or f"{UNNAMED}{number}" for number, row in enumerate(rows)] or None


def refuse_sideways_trials(trials: Any) -> None:
    """An array of (trials, rows, series) with more series than rows may be in MNE's order, (trials, series, rows).

    Neighbours in time resemble each other, so the order is in doubt where neighbouring columns do so more than
    neighbouring rows, or where the array is very wide and its rows do so no more than its columns.
    """
    _, rows, n_series = trials.shape
    if not 1 < rows < n_series or trials.dtype.kind not in "fiub":
        return
    sample = np.ma.masked_invalid(trials[:SAMPLE_TRIALS]).astype(float)
    signs = np.sign((sample - sample.mean(axis=0 if len(sample) > 2 else None)).filled(0))
    down, across = (signs[:, 1:] * signs[:, :-1]).mean(), (signs[..., 1:] * signs[..., :-1]).mean()
    chance = 4 * np.sqrt(2 / signs.size)  # four standard errors of the difference
    if across - down > (-chance if n_series > WIDE * rows else chance):
        raise DataError(
            f"The array has the shape {trials.shape}, which would be {n_series:,} series of {rows:,} rows each. "
            "If it is (trials, series, rows), as MNE's arrays are, give the read option transpose=True. If it is "
            "(trials, rows, series), give transpose=False."
        )
