"""Cells to numbers."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.io.cells import MISSING, UNIT
from tvnets.io.sheet import SHORT, BadCells, Column, Sheet, pieces

SAMPLE = 200  # cells of each column that show how it is written
VOTERS = 8  # columns whose samples are looked at together for the decimal mark
FIRST, LONG = 8, 1000  # cells on which a cast is tried first, if the column has more than that
POINT, COMMA = b".,"
_TO_FLOAT = pc.CastOptions.unsafe(pa.float64())
LARGEST = np.float64(1e100)  # sums of squares and their products must not overflow
NO_ROWS = np.zeros(0, dtype=np.int64)
INFINITE = f"the value is infinite, or beyond ±{LARGEST:g}"
INFINITE_ADVICE = "Correct it, or make it missing (NaN, or missing='inf,-inf')."


@dataclass(frozen=True)
class NumberFormat:
    """How a table writes its numbers. What is not known yet is left to the cells."""

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    """Further words and numbers that stand for a missing value."""
    units: Mapping[Hashable, str] = field(default_factory=dict)
    """What follows every number of a column, such as " kg", or "" for nothing."""


def is_text(cells: Column) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def sample(cells: Column) -> Column:
    """Evenly spaced cells."""
    return cells if len(cells) <= SAMPLE else cells.take(np.arange(SAMPLE) * (len(cells) - 1) // (SAMPLE - 1))


def present(cells: Column, missing: Sequence[str] = ()) -> Column:
    """Text without surrounding spaces, and null where it spells a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    spellings = pa.array([*MISSING, *(code.lower() for code in missing)], cells.type)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), spellings), None, cells)


def plain_numbers(cells: Column, missing: Sequence[str] = ()) -> Floats | None:
    """The column's numbers if all are written as a program would, which takes a cast or two."""
    if pa.types.is_temporal(cells.type):
        return None
    with suppress(pa.ArrowInvalid):
        return _floats(cells)
    with suppress(pa.ArrowInvalid):
        _floats(present(cells[:FIRST], missing))
        return _floats(present(cells, missing))
    return None


def comma_numbers(columns: Sequence[Column], missing: Sequence[str] = ()) -> list[Floats | None]:
    """`plain_numbers` for columns of text with decimal commas and no points. Short ones are converted together."""
    # A column's own cells decide whether a number in `missing` is NaN already, and types of text do not mix.
    together = columns[1:] and not missing and len({cells.type for cells in columns}) == 1
    step = SHORT // (len(columns[0]) + 1) + 1 if together else 1
    found: list[Floats | None] = []
    for group in (columns[start : start + step] for start in range(0, len(columns), step)):
        if (values := _with_points(group, missing)) is not None:
            found.extend(values.reshape(len(group), -1))
        else:
            found += [_with_points([cells], missing) for cells in group] if group[1:] else [None]
    return found


def _with_points(columns: Sequence[Column], missing: Sequence[str]) -> Floats | None:
    """The numbers of these columns, end to end."""
    whole = pa.concat_arrays([pa.nulls(0, columns[0].type), *pieces(columns)])  # in buffers of their own
    valid, offsets, data = whole.buffers()
    text = np.frombuffer(data, np.uint8)
    if (text == POINT).any():
        return None
    text = text + (text == COMMA).view(np.uint8) * (POINT - COMMA)  # far quicker than Arrow's replace_substring
    return plain_numbers(pa.Array.from_buffers(whole.type, len(whole), [valid, offsets, pa.py_buffer(text)]), missing)


def _floats(cells: Column) -> Floats:
    if len(cells) > LONG and is_text(cells):
        _floats(cells[:FIRST])  # a cast that fails is slow, so let it fail early
    if cells.type != pa.float64():
        cells = pc.call_function("cast", [cells], _TO_FLOAT)
    return np.asarray(cells.to_numpy(zero_copy_only=False))


def written_numbers(
    cells: Column, decimal: str, missing: Sequence[str] = (), unit: str | None = None
) -> tuple[Floats, Ints, str]:
    """The numbers in text as people write it, the rows that hold something else, and the unit that was dropped.

    Unless the `unit` is given, it is the one that all cells have.
    """
    if decimal == "," and not unit and (values := _with_points([cells], missing)) is not None:
        return values, NO_ROWS, ""
    cells = pc.utf8_lower(present(pc.utf8_normalize(cells, "NFKC"), missing))
    if unit is None:
        units = pc.struct_field(pc.extract_regex(cells, rf"\d\)?(?P<unit>{UNIT})$"), "unit")
        found = pc.unique(units.drop_null()).to_pylist() if units.null_count == cells.null_count else []
        unit = found[0] if len(found) == 1 else ""
    if unit:
        cells = pc.if_else(pc.ends_with(cells, unit), pc.utf8_slice_codeunits(cells, 0, -len(unit)), "no unit")
    for pattern, replacement in (
        ("−", "-"),
        (r"^([-+(]?)[$€£¥] ?", r"\1"),
        (r"^\((.*)\)$|^(.*)-$", r"-\1\2"),
        (r"(\d)d([-+]\d+)$", r"\1e\2"),  # Fortran's exponent
        ("^true$", "1"),
        ("^false$", "0"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    group = "[, '’]" if decimal == "." else "[. '’]"
    digits = rf"(?:\d+|[1-9]\d?\d?(?:{group}\d\d\d)+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    valid = pc.match_substring_regex(cells, rf"^[-+]?(?:(?:{digits})(?:e[-+]?\d+)?|inf|infinity)$")
    cells = pc.replace_substring_regex(pc.if_else(valid, cells, None), group, "")
    return _floats(pc.replace_substring(cells, ",", ".")), np.flatnonzero(~np.asarray(valid.fill_null(True))), unit


def decimal_mark(sheet: Sheet, names: Iterable[Hashable]) -> str:
    """Point or comma, by the cells that can be read in only one way. Columns are looked at until enough have voted."""
    texts = [name for name in names if is_text(sheet.columns[name])]
    points = commas = 0
    unclear: list[str] = []
    for start in range(0, len(texts), VOTERS):
        shown = (sample(sheet.columns[name]).cast(pa.string()) for name in texts[start : start + VOTERS])
        cells = pa.concat_arrays([pa.nulls(0, pa.string()), *pieces(shown)])
        cells = cells.filter(pc.match_substring_regex(cells, r"^\W*\d[\d.,\pZ'’]*(?:[eE][-+]?\d+)?[^\d.,]*$"))
        points, commas = points + _votes(cells, ".", ","), commas + _votes(cells, ",", ".")
        if abs(commas - points) >= VOTERS * SAMPLE // 2:
            break
        marked = pc.match_substring_regex(cells, r"[.,]\d{3}" if sheet.semicolons else ",")
        unclear += cells.filter(marked)[:1].to_pylist()
    if points or commas or not unclear:
        return "," if commas > points else "."
    name = next(name for name in texts if unclear[0] in sample(sheet.columns[name]).to_pylist())
    raise DataError(
        f"Column {name!r} has {unclear[0]!r}, whose mark may stand before decimals or between thousands. "
        "Give the decimal mark: decimal=',' or decimal='.'."
    )


def _votes(cells: Column, mark: str, other: str) -> int:
    decimal = rf"^[^{mark}]*[{mark}](?:\d\d?|\d{{4,}})(?:[^\d.,].*)?$|(?:^\D*0|\d{{4}}|[{other}\pZ]\d+)[{mark}]\d"
    return int(pc.sum(pc.match_substring_regex(cells, rf"{decimal}|[{other}]\d{{3}}[{other}]"), min_count=0).as_py())


def without_codes(values: Floats, missing: Sequence[str]) -> Floats:
    """NaN in place of the numbers that stand for a missing value, however they are written."""
    codes = []
    for code in missing:
        with suppress(ValueError):
            codes.append(float(code))
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def not_a_number(sheet: Sheet, name: Hashable, rows: Ints) -> BadCells:
    cell = str(sheet.columns[name][int(rows[0])].as_py())
    mark = ", give the decimal mark in `decimal`" if set(cell) <= set("0123456789.,-+ ") else ""
    advice = f"Correct it{mark}, list it in `missing`, or leave the column out with `exclude`."
    return sheet.bad_cells(name, rows, "{cell} is not a number", advice)


def too_large(values: Floats, largest: np.float64 = LARGEST) -> Bools:
    return np.asarray((values > largest) | (values < -largest))


def refuse_infinity(
    values: Floats, names: Sequence[Hashable], first_row: int = 0, largest: np.float64 = LARGEST
) -> None:
    """Name the first infinite cell of (rows, series) or (recordings, rows, series)."""
    if (found := too_large(values, largest)).any():
        *recording, row, column = np.unravel_index(found.argmax(), values.shape)
        within = f" of recording {recording[0]}" if recording else ""
        raise DataError(f"Column {names[int(column)]!r}, row {first_row + row}{within}: {INFINITE}. {INFINITE_ADVICE}")
