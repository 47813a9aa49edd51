"""The columns of a sheet that hold numbers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from math import isnan, prod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvnets.core.arrays import Floats, Ints
from tvnets.io import dates
from tvnets.io.numbers import (
    INFINITE,
    INFINITE_ADVICE,
    NO_ROWS,
    NumberFormat,
    comma_numbers,
    decimal_mark,
    is_text,
    not_a_number,
    plain_numbers,
    sample,
    too_large,
    without_codes,
    written_numbers,
)
from tvnets.io.sentinels import ends_of, sentinels
from tvnets.io.sheet import Column, Sheet

NUMERIC = 0.2  # a column with this share of numbers is a series with faulty cells, and not a column of text


class Numbers:
    """A sheet's columns as numbers, each converted once."""

    def __init__(self, sheet: Sheet, names: Iterable[Hashable], known: NumberFormat) -> None:
        self.sheet, self.missing, self._known = sheet, list(known.missing), known
        self._stack: tuple[list[Hashable], Floats, Floats] | None = None
        columns = {name: sheet.columns[name] for name in names}
        bare = {name: cells for name, cells in columns.items() if not (known.units.get(name) and is_text(cells))}
        likely = {name: cells for name, cells in bare.items() if self._starts_with_comma(cells)}
        converted = zip(likely, comma_numbers(list(likely.values()), self.missing), strict=True)
        commas = {name: values for name, values in converted if values is not None}
        plain = {
            name: plain_numbers(cells, self.missing) if name in bare and name not in commas else None
            for name, cells in columns.items()
        }
        odd = [name for name, values in plain.items() if values is None]
        self.dates = [
            name
            for name in odd
            if not (name in commas or (name in known.units and is_text(columns[name])))
            and dates.looks_like(columns[name])
        ]
        odd = [name for name in odd if name not in self.dates]
        self.decimal = known.decimal or "."
        if not known.decimal and (
            sheet.semicolons or any(pc.any(pc.match_substring(columns[name], ",")).as_py() for name in odd)
        ):
            self.decimal = decimal_mark(sheet, [name for name in plain if name not in self.dates])
        self.found: dict[Hashable, tuple[Floats, Ints, str]] = {}
        for name, values in plain.items():
            reread = self.decimal == "," and is_text(columns[name])  # a point is then no decimal mark
            if name in commas and self.decimal == ",":
                self.found[name] = commas[name], NO_ROWS, ""
            elif name not in self.dates and (values is None or reread):
                self.found[name] = written_numbers(columns[name], self.decimal, self.missing, known.units.get(name))
            elif values is not None:
                self.found[name] = values, NO_ROWS, ""

    def _starts_with_comma(self, cells: Column) -> bool:
        if not is_text(cells) or not len(cells):
            return False
        first = cells[0].as_py() or next(filter(None, sample(cells).to_pylist()), "")  # a series may start late
        return "," in first and first.strip() not in self.missing

    def format(self, names: Sequence[Hashable]) -> NumberFormat:
        """What these cells showed. A decimal point stays open, except in a file with semicolons."""
        decimal = self.decimal if self.sheet.semicolons or self.decimal == "," else self._known.decimal
        units = {name: self.found[name][2] for name in names if name in self.found and _has_number(self[name])}
        return NumberFormat(decimal, tuple(self.missing), units)

    def __contains__(self, name: Hashable) -> bool:
        if name not in self.found:
            return False
        values, faulty, _ = self.found[name]
        return not len(faulty) or bool(np.count_nonzero(~np.isnan(values)) * (1 - NUMERIC) >= NUMERIC * len(faulty))

    def __getitem__(self, name: Hashable) -> Floats:
        return self.found[name][0]

    def table(self, names: Sequence[Hashable]) -> Floats:
        """These series side by side: finite numbers, or NaN where missing."""
        for name in names:
            self._check(name)
        table, ends = self._stacked(list(names))
        if len(beyond := np.flatnonzero(too_large(ends).any(axis=1))):
            rows = np.flatnonzero(too_large(table[beyond[0]]))
            raise self.sheet.bad_cells(names[beyond[0]], rows, INFINITE, INFINITE_ADVICE)
        return table.T

    def add_sentinels(self, names: Sequence[Hashable]) -> list[str]:
        """Count as missing the codes that these series give away, and return them."""
        if found := sentinels(*self._stacked([name for name in names if name in self.found])):
            self.missing, self._stack = self.missing + found, None
        return found

    def _stacked(self, names: list[Hashable]) -> tuple[Floats, Floats]:
        """A row for each series, and its extremes. Both are kept, since `table` follows the search for codes."""
        if self._stack is None or self._stack[0] != names:
            shape = len(names), len(self.sheet.lines)
            # Arrow has pages left over from reading, and fresh ones from the system cost as much as the copy.
            table = np.frombuffer(pa.allocate_buffer(8 * prod(shape))).reshape(shape)
            for name, values in zip(names, table, strict=True):
                values[:] = without_codes(self[name], self.missing)
            self._stack = names, table, ends_of(table)
        return self._stack[1:]

    def _check(self, name: Hashable) -> None:
        if name not in self.found:
            raise not_a_number(self.sheet, name, np.flatnonzero(np.asarray(self.sheet.columns[name].is_valid())))
        if len(faulty := self.found[name][1]):
            raise not_a_number(self.sheet, name, faulty)


def _has_number(values: Floats) -> bool:
    return bool(len(values)) and not (isnan(values[0]) and np.isnan(values).all())
