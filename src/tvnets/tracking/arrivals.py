"""Rows as a user hands them over: their checks, and the labels of the latest."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import across_live_clock_changes, ticks
from tvnets.io.frames import as_pandas, native_times
from tvnets.io.numbers import refuse_infinity
from tvnets.tracking.settings import BUFFER

Names = tuple[Hashable, ...]
Chunk = Any
"""A DataFrame, one row as a Series, or anything that NumPy takes as numbers."""

LARGEST = np.finfo(np.float64).max  # only infinity is refused: a wild reading must not stop a live feed
MOST_PIECES = 256  # of labels, before they are joined and the old ones dropped


def as_chunk(rows: Any) -> Chunk:
    if isinstance(rows, np.ndarray | list | tuple):
        return rows
    if isinstance(rows, Mapping):
        return pd.Series(rows) if all(np.ndim(cell) == 0 for cell in rows.values()) else pd.DataFrame(rows)
    return as_pandas(rows)


def checked_rows(rows: Chunk, names: Names | None, first_row: int) -> tuple[Names, Floats, pd.Index | None]:
    """The series' names, the rows with their columns in that order, and their times if they have any."""
    own, cells, times = _parts(rows)
    try:
        values = np.ma.filled(cells.astype(float), np.nan) if np.ma.isMaskedArray(cells) else np.asarray(cells, float)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The rows from row {first_row} on are not all numbers ({error}). Give a column of numbers for each "
            "series, NaN for a missing cell, and times as the index."
        ) from error
    if values.ndim not in (1, 2) or not values.shape[-1]:
        raise DataError(f"Give one row, or rows of time by columns of series, not an array of shape {values.shape}.")
    values = np.atleast_2d(values)
    if own is not None and own != names:
        values = values[:, positions(names or own, own)]
    names = names or own or tuple(range(values.shape[1]))
    if values.shape[1] != len(names):
        raise DataError(f"Row {first_row} has {values.shape[1]} series, and the earlier rows have {len(names)}.")
    return names, checked_values(values, names, first_row), times


def checked_values(values: Floats, names: Names, first_row: int) -> Floats:
    refuse_infinity(values, names, first_row, LARGEST)
    return values


def _parts(rows: Chunk) -> tuple[Names | None, Any, pd.Index | None]:
    if isinstance(rows, pd.Series):
        return tuple(rows.index.tolist()), rows.to_numpy(na_value=np.nan), times_of(rows)
    if not isinstance(rows, pd.DataFrame):
        return None, rows, None
    values = rows.to_numpy()
    if values.dtype == object:  # a column of timestamps can stand in for the index that earlier rows had
        dated = [name for name, dtype in rows.dtypes.items() if dtype.kind in "Mm"]
        rows = rows.set_index(dated[0]) if dated else rows
        values = rows.astype(object).to_numpy(na_value=np.nan)
    return tuple(rows.columns.tolist()), values, times_of(rows)


def times_of(rows: pd.DataFrame | pd.Series) -> pd.Index | None:
    """A frame's index, or a row's name. Whole numbers without a name only count the rows of their own chunk."""
    if isinstance(rows, pd.Series) and rows.name is None:
        return None
    index = pd.Index([rows.name], tupleize_cols=False) if isinstance(rows, pd.Series) else rows.index
    return None if index.dtype.kind in "iu" and index.name is None else native_times(index.to_flat_index())


def positions(names: Names, own: Names) -> list[int]:
    """Where each of `names` is among a chunk's `own`, which must be the same in any order."""
    places = {name: k for k, name in enumerate(own)}
    if len(places) < len(own):
        raise DataError(f"Some columns share a name, among {listed(own)}. Give each its own.")
    if places.keys() != set(names):
        lacking, extra = [n for n in names if n not in places], [n for n in own if n not in names]
        faults = [f"{verb} {listed(some)}" for verb, some in (("lack", lacking), ("add", extra)) if some]
        raise DataError(
            f"The rows {' and '.join(faults)}. Give the same series each time, with NaN where one is missing."
        )
    return [places[name] for name in names]


@dataclass
class Timeline:
    """The labels of the latest rows, up to row `stop`. Rows without times are labelled by their numbers."""

    pieces: list[pd.Index] = field(default_factory=list)
    stop: int = 0

    @classmethod
    def resumed(cls, times: pd.Index | None, stop: int) -> Timeline:
        return cls([] if times is None else [times], stop)

    @property
    def timed(self) -> bool:
        return bool(self.pieces)

    @property
    def last(self) -> Any:
        """The latest row's time, or None."""
        return self.pieces[-1][-1] if self.pieces else None

    def followed_by(self, times: pd.Index | None, count: int) -> pd.Index:
        """The labels held and those of `count` more rows."""
        self.check(times)
        return pd.RangeIndex(self.stop + count) if times is None else _joined([*self.pieces, times])

    def extend(self, times: pd.Index | None, count: int) -> Floats:
        """Add rows. Returns the time from each one's predecessor, or 0 where that is not known."""
        self.check(times)
        steps = np.zeros(count)
        if times is not None:
            if len(self.pieces) > MOST_PIECES or (self.pieces and len(self.pieces[-1]) > BUFFER):
                self.pieces = [_joined(self.pieces)[-BUFFER:].copy(deep=True)]
            if (clock := _clock(times)) is not None:
                before = _clock(self.pieces[-1][-1:]) if self.pieces else None
                steps[1:], steps[0] = clock[1:] - clock[:-1], 0 if before is None else clock[0] - before[0]
                if steps.min() < 0 and not (kept := self._in_order(times)).equals(times):
                    return self.extend(kept, count)
            self.pieces.append(times.rename(self.pieces[0].name) if self.pieces else times)  # a single row has no name
        self.stop += count
        return steps

    def _in_order(self, times: pd.Index) -> pd.Index:
        """As in a table, local time stands still in the hour that summer time repeats."""
        early = times[: max(BUFFER - self.stop, 0)]
        if len(early):
            early = across_live_clock_changes(early, self.last, self.pieces[0][0] if self.pieces else times[0])
        if len(early) == len(times):
            return early
        return early.append(
            across_live_clock_changes(times[len(early) :], early[-1] if len(early) else self.last, None)
        )

    def at(self, rows: Any) -> pd.Index:
        rows = np.asarray(rows, dtype=np.int64)
        if not self.pieces:
            return pd.Index(rows)
        self.pieces = [_joined(self.pieces)]
        return self.pieces[0][np.maximum(rows - self.stop, -len(self.pieces[0]))]

    def check(self, times: pd.Index | None) -> None:
        """Refuse labels that cannot follow those held."""
        if times is not None and times.hasnans:
            raise DataError(f"Row {self.stop + int(times.isna().argmax())} has no time. Give it one, or leave it out.")
        if self.stop and (now := _kind(times)) != (before := _kind(self.pieces[-1] if self.pieces else None)):
            raise DataError(f"Row {self.stop} comes with {now}, and the earlier rows with {before}. Label all alike.")


def _joined(pieces: list[pd.Index]) -> pd.Index:
    return pieces[0].append(pieces[1:]) if len(pieces) > 1 else pieces[0]


def _clock(times: pd.Index) -> Any:
    """In one unit, whatever each chunk's own is."""
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        unit = times.unit
        return times.asi8 // 1000 if unit == "ns" else times.asi8 * {"s": 10**6, "ms": 1000, "us": 1}[unit]
    return ticks(times)


def _kind(times: pd.Index | None) -> str:
    if times is None:
        return "no times"
    if isinstance(times, pd.DatetimeIndex):
        return "dates" if times.tz is None else f"dates in {times.tz}"
    if isinstance(times, pd.TimedeltaIndex | pd.PeriodIndex):
        return "durations" if times.dtype.kind == "m" else str(times.dtype)
    return "numbers as times" if times.dtype.kind in "iuf" else "labels"
