"""Lines to rows. The first give the schema, as they would for a file. After that, a bad line is a missing row."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from tvnets.core.errors import DataError
from tvnets.data.clock import ticks
from tvnets.io.options import Options
from tvnets.io.pattern import Row
from tvnets.io.schema import Rows, Schema
from tvnets.io.sheet import BadCells, Sheet, of_text, text_columns
from tvnets.io.text import Dialect, split_cells


class Parser:
    """Reads lines that are laid out as `head` is. `report` is told of each malformed one."""

    def __init__(self, head: list[str], options: Options, report: Callable[[str], None]) -> None:
        self._report = report
        self._dialect, _ = Dialect.of(io.StringIO("".join(f"{line}\n" for line in head)), options)
        self.above = head[: len(self._dialect.above)]
        if "\ufffd" in "".join(self.above):
            raise UnicodeError
        if options.transpose:
            raise DataError("A stream needs a line for each time, and cannot be transposed. Give the file's name.")
        sheet = self._sound_rows(head[len(self.above) :])
        self.schema = Schema.infer(sheet, options, in_file=True).for_stream(
            sheet, "Give the file's name instead, without --checkpoint."
        )
        self.notes = [*sheet.notes, *self.schema.notes]
        times = self.schema.parse_times(sheet)
        self.has_times, self.has_clock = times is not None, times is not None and ticks(times) is not None
        self.previous_time: Any = None
        """A time shortly before the next row's, which says what day a bare time of day is on."""
        self.latest: Rows | None = None
        """The latest sound row, whose time and recording a malformed line takes."""
        used = {*self.schema.values, *self.schema.keys}
        self._positions = {name: k for k, name in enumerate(self.schema.columns) if name in used}
        self._waiting = 0  # malformed lines that have no time to take yet
        if self._parsed(sheet, {}) is None:
            self.schema.parse(sheet)  # no row is sound, so the fault is in the layout, and this raises it

    def parse(self, lines: list[str], first_line: int) -> Iterator[Rows]:
        """Blank lines, comments and a repeated header are no rows."""
        blank = f' \t"{self._dialect.separator}'
        numbered = {
            number: line
            for number, line in enumerate(lines, first_line)
            if line.strip(blank) and not line.startswith("# ") and line not in self.above
        }
        faults: dict[int, str] = {}
        rows = self._parsed(self._plain_sheet(numbered) or self._sheet(numbered, faults), faults)
        start = 0
        for malformed, run in groupby(numbered, faults.__contains__):
            numbers = list(run)
            if malformed:
                for number in numbers:
                    self._report(f"{faults[number]} It counts as a missing row.")
                self._waiting += len(numbers)
                if self.latest or not self.has_times:
                    yield self._missing(self.latest or Rows(np.empty((1, 0))))
                continue
            assert rows
            sound, start = rows[start : start + len(numbers)], start + len(numbers)
            if self._waiting:
                yield self._missing(sound[:1])
            self.latest, self.previous_time = sound[-1:], None if sound.times is None else sound.times[-1]
            yield sound

    def _missing(self, neighbour: Rows) -> Rows:
        """A row of NaN for each malformed line that waits, with the time and recording of a sound one."""
        count, self._waiting = self._waiting, 0
        return replace(neighbour[np.zeros(count, dtype=int)], values=np.full((count, len(self.schema.values)), np.nan))

    def _parsed(self, sheet: Sheet, faults: dict[int, str]) -> Rows | None:
        """The sound rows, if there are any. What is wrong with the others is added to `faults`, by line."""
        while len(sheet.lines):
            try:
                rows = self.schema.parse(sheet, self.previous_time)
            except BadCells as bad:
                faults |= {int(sheet.lines[row]): sheet.fault(bad.column, row, bad.problem) for row in bad.rows}
                sheet = sheet.take(np.setdiff1d(np.arange(len(sheet.lines)), bad.rows))
            else:
                return rows if rows.recordings is None else replace(rows, recordings=rows.recordings.astype(str))
        return None

    def _plain_sheet(self, lines: dict[int, str]) -> Sheet | None:
        """All lines split at once, if they are plain and have the full width."""
        text = "\n".join(lines.values())
        if not self._is_plain(text) or not (columns := self._dialect.even_columns(text)):
            return None
        return Sheet({name: columns[k] for name, k in self._positions.items()}, np.fromiter(lines, np.int64))

    def _is_plain(self, text: str) -> bool:
        """Whether no cell is quoted, or has spaces around it."""
        if self._dialect.separator == " " or '"' in text:
            return False
        cells = f"\n{text}\n".replace(self._dialect.separator, "\n") if " " in text else ""
        return " \n" not in cells and "\n " not in cells

    def _sheet(self, lines: dict[int, str], faults: dict[int, str]) -> Sheet:
        """The lines that have enough cells, and not too many. The others are added to `faults`."""
        least, width, rows = max(self._positions.values()) + 1, self._dialect.heading.width, {}
        for number, line in lines.items():
            if len(row := self._cells(line)) < least or any(row[width:]):
                faults[number] = f"Line {number} has {len(row)} cells, and the others have {width}."
            else:
                rows[number] = row
        cells = [[cell or None for cell in column] for column in zip(*rows.values(), strict=False)]
        columns = {name: pa.array(cells[k] if rows else (), pa.string()) for name, k in self._positions.items()}
        return Sheet(columns, np.fromiter(rows, np.int64))

    def _cells(self, line: str) -> Row:
        separator = self._dialect.separator
        if self._is_plain(line):
            return line.split(separator)
        try:
            return [cell.strip() for cell in next(split_cells([line], separator), ())]
        except csv.Error:
            return [line]

    def _sound_rows(self, lines: list[str]) -> Sheet:
        """The lines that look like whole rows, so that a malformed one does not sway the schema."""
        heading, first_line = self._dialect.heading, len(self.above) + 1
        pattern, width = heading.pattern, heading.width
        rows = [
            row
            for row in map(self._cells, lines)
            if len(row) >= max(max(pattern.kinds) + 1, width - 1) and any(row) and not any(row[width:])
            if not pattern.tally(row)[1] and pattern.dated(row) is not False
        ]
        rows = [row for row in rows if row[0]] or rows
        if not rows:
            raise DataError(
                "None of the first lines is a whole row of numbers. Give a header, then a line for each time."
            )
        return of_text(text_columns(rows, heading, first_line), heading, first_line, last=False)
