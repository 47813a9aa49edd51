"""A table's columns as they came, before any is given a role."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tvnets.core.arrays import Ints
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.io.cells import tidy
from tvnets.io.codes import codes_of
from tvnets.io.heading import Heading
from tvnets.io.pattern import Row

Column = Any
"""An Arrow array of text, numbers or times."""

UNNAMED = "Unnamed: "  # as pandas calls a column without a name
SHORT = 2**15  # rows below which copying a column costs less than a call to pandas or Arrow for it


class BadCells(DataError):
    """Cells of one column that cannot be read. The message is about the first, and a stream skips them all."""

    column: Hashable
    rows: Ints
    problem: str


@dataclass(frozen=True)
class Sheet:
    columns: dict[Hashable, Column]
    lines: Ints | range
    """Where each row stands: its line in a file, from 1, or its row in a frame, from 0."""
    unit: str = "line"
    index: pd.Index | None = None
    """The times, if a frame came with them."""
    codes: dict[Hashable, str] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    semicolons: bool = False
    """Such files mostly come from countries where 1.234 is over a thousand."""
    ends_table: bool = False
    """Whether another table starts below these rows."""
    kept: Sequence[str] = ()
    """The series that `columns` named when the frame was read. They stay series, however they count."""

    def place(self, name: Hashable, row: int) -> str:
        return f"Column {name!r}, {self.unit} {self.lines[row]}"

    def fault(self, name: Hashable, row: int, problem: str) -> str:
        """What is wrong with a cell, whose text takes the place of {cell} in `problem`."""
        return f"{self.place(name, row)}: {problem.replace('{cell}', repr(str(self.columns[name][row].as_py())[:60]))}."

    def bad_cells(self, name: Hashable, rows: Ints, problem: str, advice: str) -> BadCells:
        error = BadCells(f"{self.fault(name, int(rows[0]), problem)} {advice}")
        error.column, error.rows, error.problem = name, rows, problem
        return error

    def take(self, rows: Ints) -> Sheet:
        if len(rows) == len(self.lines):
            return self
        prefix = not len(rows) or rows[-1] == len(rows) - 1
        columns = {name: cells[: len(rows)] if prefix else cells.take(rows) for name, cells in self.columns.items()}
        index = None if self.index is None else self.index[rows]
        return replace(self, columns=columns, lines=np.asarray(self.lines)[rows], index=index)

    def noting(self, *notes: str) -> Sheet:
        return replace(self, notes=(*self.notes, *notes))

    def row(self, row: int) -> list[str]:
        return [(cells[row].as_py() or "").strip() for cells in self.columns.values()]


def pieces(columns: Iterable[Column]) -> list[Column]:
    """The unchunked arrays that make up these columns, in order."""
    return [piece for cells in columns for piece in getattr(cells, "chunks", [cells])]


def distinct_names(names: Sequence[Hashable]) -> tuple[list[Hashable], tuple[str, ...]]:
    """Give a repeated name a number, and say so."""
    taken, seen = set(names), Counter[Hashable]()
    if len(taken) == len(names):
        return list(names), ()
    result = []
    for name in names:
        new = name
        while seen[name] and new in taken:
            new = f"{name}.{seen[name]}"
            seen[name] += new in taken
        seen[name] += 1
        taken.add(new)
        result.append(new)
    repeated = listed(name for name, count in seen.items() if count > 1)
    return result, (f"Columns that repeat a name got .1, .2 and so on after it: {repeated}.",)


def of_frame(frame: pd.DataFrame, index: pd.Index | None, first_row: int = 0) -> Sheet:
    """The frame's names must be distinct."""
    if (rows := len(frame)) < SHORT and len(dtypes := set(frame.dtypes)) == 1 and _is_numpy_number(*dtypes):
        cells = _of_numbers(frame.to_numpy().ravel("F"))
        columns = {name: cells.slice(k * rows, rows) for k, name in enumerate(frame.columns.tolist())}
    else:
        columns = {name: arrow_column(name, series) for name, series in frame.items()}
    codes, notes = codes_of(frame), tuple(frame.attrs.get("notes", ()))
    lines = range(first_row, first_row + rows)
    return Sheet(columns, lines, "row", index, codes, notes=notes, kept=frame.attrs.get("kept", ()))


def arrow_column(name: Hashable, series: pd.Series) -> Column:
    if series.dtype.kind == "c":
        raise DataError(f"Column {name!r} holds complex numbers. Give their real part or their size.")
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if _is_numpy_number(series.dtype):  # Arrow spends longer on looking at a series than on converting a short one
        return _of_numbers(series.to_numpy())
    return pa.array(series if series.dtype.kind in "fiubMm" else series.astype("string"), from_pandas=True)


def _is_numpy_number(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def _of_numbers(values: NDArray[Any]) -> Column:
    return pa.array(values, from_pandas=isnan(values.min(initial=0)))


def text_columns(rows: Sequence[Row], heading: Heading, first_line: int, ragged: bool = True) -> list[Column]:
    """Turn rows into columns. Some exports leave out the empty cells that end a row, so short rows are padded.

    That is refused where another cell may be the absent one: between spaces, and in a lone row amid full ones.
    """
    width, pattern = heading.width, heading.pattern
    odd = [k for k, row in enumerate(rows) if any(row[width:]) or 0 < len(row) <= max(pattern.kinds)]
    odd = [k for k in odd if pattern.is_data(rows[k]) and not pattern.is_footer(rows[k])]
    for k in odd:
        if len(rows[k]) > width or not ragged or (len(odd) == 1 and 0 < k < len(rows) - 1 and any(rows[k + 1])):
            raise DataError(
                f"Line {first_line + k} has {len(rows[k])} cells, and the others have {width}. Put quotes around a "
                "cell that holds the separator, and write a missing value as NA."
            )
    padded = zip_longest(*(row[:width] for row in rows), [""] * width, fillvalue="")
    columns = [pa.array(cells[:-1], pa.string()) for cells in padded]
    return [pc.if_else(pc.equal(cells, ""), None, cells) for cells in columns]


def of_text(columns: list[Column], heading: Heading, first_line: int, last: bool = True) -> Sheet:
    """Name columns of text, and keep their rows of data. Only a file's `last` rows can be a footer."""
    given = [*heading.names, *[""] * heading.width] if heading.names else None
    names, notes = distinct_names([given[k] or f"{UNNAMED}{k}" if given else k for k in range(len(columns))])
    sheet = Sheet(
        dict(zip(names, columns, strict=True)),
        range(first_line, first_line + len(columns[0])),
        codes={names[column]: form for column, form in heading.codes.items()},
        missing=tuple(heading.missing),
        notes=(*heading.notes, *notes),
    )
    sheet = _first_table(_without_blanks(sheet), heading)
    return _without_footer(sheet, heading) if last else sheet


def _without_blanks(sheet: Sheet) -> Sheet:
    first, *others = sheet.columns.values()
    comment = np.asarray(pc.starts_with(first, "# ").fill_null(False))
    blank = np.flatnonzero(np.asarray(pc.equal(pc.utf8_trim_whitespace(first), "").fill_null(True)))
    for cells in others:
        if len(blank):
            blank = blank[np.asarray(pc.equal(pc.utf8_trim_whitespace(cells.take(blank)), "").fill_null(True))]
    comment = comment.copy()
    comment[blank] = True
    return sheet.take(np.flatnonzero(~comment))


def _first_table(sheet: Sheet, heading: Heading) -> Sheet:
    """Drop the header where it is repeated, and stop where a title or other names start another table."""
    pattern, columns = heading.pattern, list(sheet.columns.values())
    cells, repeats = columns[max(pattern.kinds)], []
    # Values do not start with a letter, so this leaves few cells to look at.
    starts = pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(cells), 0, 1)
    rows = np.flatnonzero(np.asarray(pc.utf8_is_alpha(starts).fill_null(False)))
    words = pc.unique(cells.take(rows)).to_pylist()
    words = [word for word in words if pattern.tally([*[""] * max(pattern.kinds), word])[1]]
    for row in rows[np.asarray(pc.is_in(cells.take(rows), pa.array(words, cells.type)))].tolist():
        names = sheet.row(row)
        if pattern.tally(names)[0] or not pattern.is_wide(names):
            break
        same = list(map(tidy, names)) == (heading.names or [])[: len(names)]
        titled = row > 0 and not pattern.is_data(sheet.row(row - 1))
        if same and not titled:
            repeats.append(row)
            continue
        if row + 1 < len(cells) and pattern.is_data(sheet.row(row + 1)):
            if not row or (not titled and sheet.lines[row] == sheet.lines[row - 1] + 1):
                break
            line = sheet.lines[row]
            note = f"Only the first table was read. For the next, which starts on line {line}, use header={line}."
            table = _without_footer(sheet.take(np.setdiff1d(np.arange(row), repeats)), heading)
            return replace(table.noting(note), ends_table=True)
    if not repeats:
        return sheet
    note = f"The header is repeated among the rows, first on line {sheet.lines[repeats[0]]}, and was skipped there."
    return sheet.take(np.setdiff1d(np.arange(len(cells)), repeats)).noting(note)


def _without_footer(sheet: Sheet, heading: Heading) -> Sheet:
    stop = len(sheet.lines)
    while stop > 1 and heading.pattern.is_footer(sheet.row(stop - 1)):
        stop -= 1
    if stop == len(sheet.lines):
        return sheet
    text = next(filter(None, sheet.row(stop)), "")[:40]
    return sheet.take(np.arange(stop)).noting(f"Skipped below the data: line {sheet.lines[stop]} on ({text!r}).")
