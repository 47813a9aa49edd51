"""How a table writes its times: in one column, as a date and a time of day, or as year, month and so on."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tvnets.core.arrays import Floats, Ints
from tvnets.io.dates import DateFormat, Order, clock_times, is_clock, looks_like
from tvnets.io.numbers import is_text, plain_numbers, present, written_numbers
from tvnets.io.numeric_times import decoded, infer_encoding
from tvnets.io.sheet import UNNAMED, Column, Sheet
from tvnets.io.time_parts import assemble, infer_parts

DAY = pd.Timedelta(days=1)
NO_TIME = "the time is missing"


@dataclass(frozen=True)
class TimeColumn:
    """How one column's cells turn into times, or into a part of them."""

    name: Hashable
    encoding: str
    """One of "date", "clock", "label" and those of `numeric_times`."""
    dates: DateFormat = field(default_factory=DateFormat)
    decimal: str = "."
    unit: str = ""
    part: str = ""
    """What it counts, if it is one of several: see `time_parts`."""

    @classmethod
    def read(cls, cells: Column, name: Hashable, dayfirst: Order, decimal: str) -> tuple[TimeColumn, pd.Index]:
        """The format that the cells show, and their times."""
        if pa.types.is_temporal(cells.type):
            column = cls(name, "date")
        elif looks_like(cells):
            column = (
                cls(name, "clock") if is_clock(cells) else cls(name, "date", DateFormat.infer(cells, name, dayfirst))
            )
        else:
            numbers, faulty, unit = _numbers(cells, decimal, None)
            if 2 * len(faulty) <= len(numbers):
                column = cls(name, infer_encoding(numbers, str(name)), decimal=decimal, unit=unit)
                return column, decoded(numbers, column.encoding)
            column = cls(name, "label")
        return column, column.parse(cells)

    def parse(self, cells: Column) -> pd.Index:
        """Missing where a cell does not fit."""
        if pa.types.is_temporal(cells.type):
            return pd.Index(cells.to_pandas(date_as_object=False))
        if self.encoding not in ("date", "clock", "label"):
            return decoded(_numbers(cells, self.decimal, self.unit)[0], self.encoding)
        cells = cells if is_text(cells) else cells.cast(pa.string())
        if self.encoding == "label":
            return pd.Index(present(cells).to_pandas())
        return clock_times(cells) if self.encoding == "clock" else self.dates.parse(cells)


def _numbers(cells: Column, decimal: str, unit: str | None) -> tuple[Floats, Ints | tuple[()], str]:
    plain = plain_numbers(cells) if (decimal == "." and not unit) or not is_text(cells) else None
    numbers, faulty, unit = written_numbers(cells, decimal, unit=unit) if plain is None else (plain, (), "")
    return np.where(np.isinf(numbers), np.nan, numbers), faulty, unit


@dataclass(frozen=True)
class TimeFormat:
    columns: tuple[TimeColumn, ...]

    @classmethod
    def read(
        cls, sheet: Sheet, names: Sequence[Hashable], dayfirst: Order, decimal: str = "."
    ) -> tuple[TimeFormat, pd.Index]:
        """The format that these columns show, and their times."""
        found = [TimeColumn.read(sheet.columns[name], name, dayfirst, decimal) for name in names]
        times = [part for _, part in found]
        parts = infer_parts(names, times) if names[1:] else [""]
        time_format = cls(tuple(replace(column, part=part) for (column, _), part in zip(found, parts, strict=True)))
        return time_format, time_format._joined(sheet, times)

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    def parse(self, sheet: Sheet, previous: Any = None) -> pd.Index:
        """The times of further rows. A bare time of day is put on the day nearest to the `previous` time."""
        times = self._joined(sheet, [column.parse(sheet.columns[column.name]) for column in self.columns])
        if self._is_time_of_day and isinstance(previous, pd.Timedelta):
            return times + DAY * round((previous - times[0]) / DAY)
        return times

    @property
    def _is_time_of_day(self) -> bool:
        return [column.encoding for column in self.columns] == ["clock"]

    def _joined(self, sheet: Sheet, parts: list[pd.Index]) -> pd.Index:
        names = self.names
        for column, part in zip(self.columns, parts, strict=True):
            if part.hasnans:
                name = column.name
                rows = np.flatnonzero(part.isna())
                cells = sheet.columns[name].take(rows)
                empty = np.asarray((present(cells) if is_text(cells) else cells).is_null(nan_is_null=True))
                if empty.all() and column.part == "counter" and column is self.columns[-1]:
                    continue  # its place among the rows gives the count
                problem = NO_TIME if empty[0] else "{cell} is not a time"
                advice = "Correct the row, or name another column in `time`."
                raise sheet.bad_cells(name, rows[empty == empty[0]], problem, advice)
        if len(parts) == 1:
            times = _past_midnight(parts[0]) if self._is_time_of_day else parts[0]
            return times.rename("time" if str(names[0]).startswith(UNNAMED) or isinstance(names[0], int) else names[0])
        rows = np.arange(len(sheet.lines))
        with suppress(ValueError, TypeError, KeyError, OverflowError):
            times = assemble([column.part for column in self.columns], parts)
            if not times.hasnans:
                return times.rename("time")
            rows = rows[times.isna()]
        advice = (
            "In `time`, name one column, or several from the coarsest to the finest, such as year, day and HHMM. "
            "A column that numbers people or trials belongs in `recording`."
        )
        raise sheet.bad_cells(names[0], rows, f"the columns {names} do not make a time", advice)


def _past_midnight(times: pd.Index) -> pd.Index:
    """A time of day that falls by more than half a day has moved on to the next."""
    falls = np.append(False, (times[1:] - times[:-1]) < -DAY / 2)
    return times + pd.to_timedelta(falls.cumsum(), unit="D")
