"""What a table's first rows say about all of them. Frames, files, Dask partitions and streams are parsed by it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import ticks
from tvnets.io.key_columns import labels
from tvnets.io.numbers import NumberFormat
from tvnets.io.options import Options, selected
from tvnets.io.roles import Roles, assign
from tvnets.io.sheet import Sheet
from tvnets.io.time_format import TimeFormat
from tvnets.io.values import Numbers

STREAM_HEAD = 96  # rows that settle a stream's schema, at most: the default warm-up, before which nothing is fitted


@dataclass(frozen=True)
class Rows:
    """Parsed rows, in the order in which they came."""

    values: Floats
    times: pd.Index | None = None
    recordings: pd.Index | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Rows:
        times, recordings = (None if index is None else index[rows] for index in (self.times, self.recordings))
        return Rows(self.values[rows], times, recordings)


@dataclass(frozen=True)
class Schema:
    """The columns' roles and formats. Parsing by it guesses nothing, so it does not matter how the rows are cut."""

    columns: tuple[Hashable, ...]
    """All of the table's, whether they have a role or not."""
    values: tuple[Hashable, ...]
    time: TimeFormat | None
    recording: tuple[Hashable, ...]
    series: tuple[Hashable, ...]
    """The columns that name each row's series, if the table is long."""
    numbers: NumberFormat
    codes: Mapping[Hashable, str]
    """The transforms that the table asks for."""
    notes: tuple[str, ...]

    @classmethod
    def infer(cls, head: Sheet, options: Options, in_file: bool) -> Schema:
        return cls._of(assign(head, options, in_file, complete=len(head.lines) > STREAM_HEAD), head, options)

    @classmethod
    def read(cls, sheet: Sheet, options: Options, in_file: bool) -> tuple[Schema, Rows]:
        """`infer` and `parse` on one sheet, whose cells are converted only once."""
        roles = assign(sheet, options, in_file)
        schema = cls._of(roles, sheet, options)
        return schema, Rows(roles.numbers.table(schema.values), roles.times, schema.parse_recordings(sheet))

    @classmethod
    def _of(cls, roles: Roles, head: Sheet, options: Options) -> Schema:
        values = roles.values if roles.series or not roles.values else selected(roles.values, head.columns, options)
        keys = tuple(roles.recording), tuple(roles.series)
        numbers = roles.numbers.format(values)
        return cls(tuple(head.columns), tuple(values), roles.time, *keys, numbers, head.codes, tuple(roles.notes))

    @property
    def keys(self) -> list[Hashable]:
        """The columns that give each row its time and its recording."""
        return [*(self.time.names if self.time else ()), *self.recording]

    def parse(self, sheet: Sheet, previous: Any = None) -> Rows:
        """Any of the table's rows, of which the one before had the time `previous`. Raises `BadCells`."""
        return Rows(self.parse_values(sheet), self.parse_times(sheet, previous), self.parse_recordings(sheet))

    def parse_values(self, sheet: Sheet) -> Floats:
        return Numbers(sheet, self.values, self.numbers).table(self.values)

    def parse_times(self, sheet: Sheet, previous: Any = None) -> pd.Index | None:
        return self.time.parse(sheet, previous) if self.time else sheet.index

    def parse_recordings(self, sheet: Sheet) -> pd.Index | None:
        return labels(sheet, self.recording) if self.recording else None

    def for_stream(self, head: Sheet, way_out: str) -> Schema:
        """Refuse a layout whose rows cannot be used as they come, and settle a decimal mark that is still open."""
        if self.series:
            raise DataError(
                f"The table is long: {listed(self.series)} names the series. A stream needs a column for each series. "
                f"{way_out}"
            )
        if not self.values:
            raise DataError("There is no column of numbers. Give a column for each series, and a row for each time.")
        clock = ticks(self.time.parse(head)) if self.time else None
        if clock is not None and np.sign(np.diff(clock)).sum() < 0:
            raise DataError(f"The rows come newest first, and a stream must be oldest first. {way_out}")
        recordings = self.parse_recordings(head)
        if recordings is not None and not recordings.is_unique and (recordings[1:] != recordings[:-1]).all():
            raise DataError(
                f"The recordings in {listed(self.recording)} alternate row by row, so in a stream no row has a past. "
                f"{way_out}"
            )
        return replace(self, numbers=replace(self.numbers, decimal=self.numbers.decimal or "."))
