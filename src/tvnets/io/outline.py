"""A table's names and times without its values, for tables that are not held in memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.io.arrange import at_rate, ordered
from tvnets.io.diary import is_diary
from tvnets.io.frames import finite_values, flattened, is_numeric, own_times, refuse_empty, rising
from tvnets.io.key_columns import KEY
from tvnets.io.options import Options
from tvnets.io.schema import Schema
from tvnets.io.sheet import BadCells, Sheet, of_frame
from tvnets.io.sideways import is_sideways
from tvnets.io.time_format import NO_TIME, TimeFormat


@dataclass(frozen=True)
class Outline:
    names: Sequence[Hashable]
    index: pd.Index
    codes: Mapping[Hashable, str]
    notes: Sequence[str]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Outline:
        """The outline of what `read` returns."""
        return cls(frame.columns.tolist(), frame.index, frame.attrs["transform"], frame.attrs["notes"])


def outline(
    head: Sheet, whole: Callable[[list[Hashable]], Sheet], options: Options, in_file: bool
) -> tuple[Schema, Outline] | None:
    """Infer the schema from the first rows, and get the `whole` of the columns that hold times and recordings.

    Returns None if the rows cannot be used where they stand, because the table is long, sideways or out of order,
    has rows without a time, or is a diary with only days for times.
    """
    if is_sideways(head, options):
        return None
    try:
        return _outline(head, whole, options, in_file)
    except BadCells as bad:
        if bad.problem != NO_TIME:
            raise
        return None


def _outline(
    head: Sheet, whole: Callable[[list[Hashable]], Sheet], options: Options, in_file: bool
) -> tuple[Schema, Outline] | None:
    schema = Schema.infer(head, options.guessing_dates(), in_file)
    if schema.series or not schema.values:
        return None
    sheet = whole(schema.keys)
    times = sheet.index
    if schema.time:  # only the whole column may show whether the day comes first
        time, times = TimeFormat.read(sheet, schema.time.names, options.dayfirst, schema.numbers.decimal or ".")
        schema = replace(schema, time=time)
    notes = [*sheet.notes, *schema.notes]
    order, index = ordered(times, schema.parse_recordings(sheet), len(sheet.lines), notes)
    unused = len(schema.columns) > len(schema.values) + len(schema.keys)
    may_be_long = unused or len(schema.values) <= 2 or any(KEY.fullmatch(str(name)) for name in schema.values)
    if (
        order is not None
        or is_diary(index)
        or (may_be_long and not schema.recording and times is not None and not times.is_unique)
    ):
        return None
    return schema, Outline(schema.values, at_rate(index, options.rate), schema.codes, notes)


def outline_frame(
    head: pd.DataFrame, whole: Callable[[list[Hashable]], pd.DataFrame], options: Options, in_file: bool
) -> tuple[Schema, Outline] | None:
    """`outline` for a table that comes as frames."""
    refuse_empty(head)
    flat, flat_options = flattened(head, options)
    indexes = []

    def whole_sheet(names: list[Hashable]) -> Sheet:
        frame, _ = flattened(whole([name for name in names if name in head.columns]), options)
        frame.attrs = flat.attrs
        indexes.append(frame.index)
        return of_frame(frame, own_times(frame.index, flat_options))

    times = own_times(flat.index, flat_options.guessing_dates())
    found = outline(of_frame(flat, times), whole_sheet, flat_options, in_file)
    if found and isinstance(found[1].index, pd.RangeIndex) and rising(indexes[0]):
        return found[0], replace(found[1], index=indexes[0])
    return found


def frame_values(frame: pd.DataFrame, schema: Schema, first_row: int) -> Floats:
    """The series in a piece of such a table."""
    frame = flattened(frame, Options())[0][list(schema.values)]
    if schema.numbers.missing or not is_numeric(frame):
        return schema.parse_values(of_frame(frame, None, first_row))
    return finite_values(frame, first_row)
