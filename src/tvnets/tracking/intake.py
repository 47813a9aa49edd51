"""Gives the columns of a tracker's chunks the roles that they would have in one table.

A single row cannot show whether `time` is a clock or a series. So the first rows are held, and are read again with each
chunk until there are enough to settle the schema. No network is fitted before that.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tvnets.core.arrays import Bools, Floats
from tvnets.core.errors import DataError
from tvnets.io.codes import codes_of
from tvnets.io.counting import FEWEST_TICKS, are_whole
from tvnets.io.frames import is_numeric
from tvnets.io.key_columns import RECORDING
from tvnets.io.options import Options
from tvnets.io.roles import has_role
from tvnets.io.schema import STREAM_HEAD, Schema
from tvnets.io.sheet import Sheet, arrow_column
from tvnets.tracking.arrivals import (
    Chunk,
    Names,
    Timeline,
    as_chunk,
    checked_rows,
    checked_values,
    positions,
    times_of,
)
from tvnets.tracking.settings import Settings

WAY_OUT = "Give the whole table to `track`, or its rows as `tvnets.read` returns them."


class Arrival(NamedTuple):
    """Checked rows, and the intake that holds once they are accepted."""

    names: Names
    values: Floats
    times: pd.Index | None
    new_recording: bool | Bools
    """For the first row, or for each."""
    intake: Intake
    from_start: bool = False
    """Whether these are all the rows so far, which replace those taken before."""
    codes: Mapping[Hashable, str] | None = None


@dataclass(frozen=True)
class Intake:
    schema: Schema | None = None
    """None while it is not settled, and where every column is a series of plain numbers."""
    recording: Hashable = None
    """The latest row's label, if columns name the recordings."""
    head: pd.DataFrame | None = None
    """All the rows so far, until they settle the schema."""
    starts: tuple[int, ...] = ()
    """The rows of `head` that came with `new_recording`."""

    def take(
        self, rows: Any, new_recording: bool, names: Names | None, timeline: Timeline, settings: Settings
    ) -> Arrival:
        """`names` and `timeline` are those of the rows taken so far."""
        chunk, seen = as_chunk(rows), timeline.stop
        if isinstance(chunk, pd.DataFrame) and not len(chunk):
            return Arrival(names or (), np.empty((0, 0)), None, False, self)
        if self.head is not None and len(self.head) == seen:  # the command may have added rows since
            head = _appended(self.head, chunk)
            starts = (*self.starts, seen) if new_recording and len(head) > seen else self.starts
            return self._from_head(head, starts, settings)
        if not seen and isinstance(chunk, pd.DataFrame | pd.Series) and len(chunk):
            frame = _as_frame(chunk)
            codes = codes_of(frame)
            if not _is_plain(frame) or _may_count(frame):
                return self._from_head(frame, (0,) if new_recording else (), settings)._replace(codes=codes)
            return Arrival(*checked_rows(chunk, None, 0), new_recording, self, True, codes)
        if self.schema and isinstance(chunk, pd.DataFrame | pd.Series) and len(chunk):
            own = chunk.keys().tolist()
            if all(name in own for name in self.schema.keys):
                flags = np.zeros(1 if chunk.ndim == 1 else len(chunk), dtype=bool)
                flags[0] = new_recording
                return self._parsed(self.schema, chunk, flags, timeline)
        return Arrival(*checked_rows(chunk, names, seen), new_recording, self)

    def _from_head(self, frame: pd.DataFrame, starts: tuple[int, ...], settings: Settings) -> Arrival:
        own = tuple(frame.columns.tolist())
        positions(own, own)  # refuses a repeated name
        flags, enough = np.isin(np.arange(len(frame)), starts), min(STREAM_HEAD, settings.warm_up)
        if len(frame) < enough and _is_plain(frame):
            return Arrival(*checked_rows(frame, None, 0), flags, Intake(head=frame.copy(), starts=starts), True)
        sheet, options = _sheet(frame, own, 0), Options(inputs=list(settings.inputs) or None)
        if len(frame) < enough:
            arrival = self._parsed(_provisional_schema(frame, sheet, options), frame, flags, Timeline())
            if settings.transform != "auto":  # a column that turns out to be the time needs no log
                arrival.values[(arrival.values <= 0) & np.array([has_role(name) for name in arrival.names])] = np.nan
            return arrival._replace(intake=Intake(head=frame.copy(), starts=starts), from_start=True)
        schema = _settled_schema(_sheet(frame.iloc[:enough], own, 0), sheet, options)
        arrival = Intake()._parsed(schema, frame, flags, Timeline())._replace(from_start=True)
        return arrival._replace(intake=Intake()) if schema.values == own and is_numeric(frame) else arrival

    def _parsed(self, schema: Schema, chunk: pd.DataFrame | pd.Series, starts: Bools, timeline: Timeline) -> Arrival:
        own, seen = tuple(chunk.keys().tolist()), timeline.stop
        unused = tuple(set(schema.columns).intersection(own).difference(schema.values))
        places = positions((*schema.values, *unused), own)[: len(schema.values)]
        cells = np.atleast_2d(chunk.to_numpy())
        values = _plain_values(schema, cells[:, places])
        if schema.time and not schema.recording and values is not None and cells.dtype.kind in "fi":
            # Taking a column from pandas costs more than all the rest of a row.
            columns = {name: pa.array(cells[:, own.index(name)]) for name in schema.keys}
            sheet = Sheet(columns, range(seen, seen + len(cells)), "row")
        else:
            sheet = _sheet(chunk, schema.columns if values is None else schema.keys, seen)
        values = checked_values(schema.parse_values(sheet) if values is None else values, schema.values, seen)
        times, labels = schema.parse_times(sheet, timeline.last), schema.parse_recordings(sheet)
        if labels is None:
            return Arrival(schema.values, values, times, starts, Intake(schema))
        recordings = labels.to_numpy(object)
        starts[0] |= seen > 0 and recordings[0] != self.recording
        starts[1:] |= recordings[1:] != recordings[:-1]
        return Arrival(schema.values, values, times, starts, Intake(schema, recordings[-1]))


def _is_plain(frame: pd.DataFrame) -> bool:
    """Whether neither a column's type nor its name suggests that it is no series."""
    return is_numeric(frame) and not any(map(has_role, frame.columns))


def _may_count(frame: pd.DataFrame) -> bool:
    """Whether a named column starts with whole numbers, as a counter would."""
    if isinstance(frame.columns, pd.RangeIndex):
        return False
    first = frame.iloc[:FEWEST_TICKS].to_numpy(float, na_value=np.nan)
    return bool((are_whole(first) & ~np.isnan(first).all(axis=0)).any())


def _provisional_schema(frame: pd.DataFrame, sheet: Sheet, options: Options) -> Schema:
    """Enough to refuse bad cells now. What so few rows cannot prove is taken on trust."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).columns
    recording = [name for name in texts if RECORDING.fullmatch(str(name))]
    return Schema.infer(
        sheet, replace(options, series=False, recording=recording or None).guessing_dates(), in_file=False
    )


def _settled_schema(head: Sheet, whole: Sheet, options: Options) -> Schema:
    """By the head alone, so that the cutting of the rows does not matter, unless only further rows can tell."""
    try:
        return Schema.infer(head, options, in_file=False).for_stream(head, WAY_OUT)
    except DataError:
        try:
            schema = Schema.infer(whole, options, in_file=False)
        except DataError as error:
            raise DataError(f"{error} Such options are for `tvnets.read`: a Tracker takes none.") from None
        return schema.for_stream(whole, WAY_OUT)


def _plain_values(schema: Schema, cells: Any) -> Floats | None:
    """The series without a detour through text, or None if their cells need parsing."""
    if schema.numbers.decimal == "," or any(schema.numbers.units.values()):
        return None
    try:
        return np.asarray(cells, float)
    except (TypeError, ValueError):
        return None


def _sheet(chunk: pd.DataFrame | pd.Series, names: Iterable[Hashable], first_row: int) -> Sheet:
    one_row = isinstance(chunk, pd.Series)
    columns = {
        name: arrow_column(name, pd.Series([chunk[name]]) if one_row else chunk[name])
        for name in names
        if name in chunk
    }
    return Sheet(columns, range(first_row, first_row + (1 if one_row else len(chunk))), "row", times_of(chunk))


def _as_frame(chunk: pd.DataFrame | pd.Series) -> pd.DataFrame:
    if isinstance(chunk, pd.DataFrame):
        return chunk
    frame = pd.DataFrame([chunk.tolist()], times_of(chunk), chunk.index)
    frame.attrs = chunk.attrs
    return frame


def _appended(head: pd.DataFrame, chunk: Chunk) -> pd.DataFrame:
    names = tuple(head.columns.tolist())
    if isinstance(chunk, pd.DataFrame | pd.Series):
        frame = _as_frame(chunk)
    else:
        frame = pd.DataFrame(checked_rows(chunk, names, len(head))[1], columns=head.columns)
    if not len(frame):
        return head
    Timeline.resumed(times_of(head), len(head)).check(times_of(frame))
    frame = frame.iloc[:, positions(names, tuple(frame.columns.tolist()))]
    return pd.concat([head, frame]).rename_axis(head.index.names)
