"""What a user hands over, checked once."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.data.clock import count_valid_lags, ticks
from tvnets.data.limits import SIDEWAYS, check_memory
from tvnets.data.panel import Panel
from tvnets.data.source import Memory, Source
from tvnets.data.table import Table
from tvnets.io import read_any
from tvnets.io.file_source import File, SharedPath, open_large
from tvnets.io.numbers import refuse_infinity
from tvnets.io.options import Options
from tvnets.io.outline import Outline
from tvnets.io.sideways import WIDE, refuse_sideways_trials
from tvnets.io.spool import Spooled

SHARED_CLOCK = 1.5  # trials are on one clock if all their times together are at most this many times the longest's


def as_table(
    data: Any,
    *,
    align: bool | None = None,
    read_options: Mapping[str, Any] | None = None,
    keep: list[Hashable] | None = None,
) -> Table:
    """Check a frame, an array, a path or a list of them. `align` puts recordings on one clock, as trials.

    The columns in `keep` are read as series, though they may look like labels or counters.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and data.ndim in (2, 3) and not read_options:
        return _of_array(data, align)
    options = replace(Options.of(read_options or {}), inputs=keep)
    if type(data).__module__.partition(".")[0] == "dask":
        return _of_dask(data, align, options)
    if isinstance(data, SharedPath):
        from tvnets.io import cluster

        return _of_source(*cluster.of_shared_path(Path(data).expanduser(), options))
    if isinstance(data, str | os.PathLike) and not align and (found := open_large(Path(data).expanduser(), options)):
        return _of_file(*found)
    return _in_memory(data, align, options)


def _of_file(file: File, outline: Outline) -> Table:
    source: Source = file
    if "distributed" in sys.modules:
        from tvnets.io import cluster

        source, outline = cluster.of_file(file, outline)
    return _of_source(Spooled(file) if source is file else source, outline)


def _of_dask(data: Any, align: bool | None, options: Options) -> Table:
    from tvnets.io import cluster

    is_frame = not cluster.is_array(data)
    if not is_frame and not options.given and (data.ndim == 2 or align is not False):
        return _of_numbers(cluster.of_array(data))
    if is_frame and data.ndim == 2 and not align and (found := cluster.of_frame(data, options)):
        return _of_source(*found)
    return _in_memory(cluster.gathered(data), align, options)


def _in_memory(data: Any, align: bool | None, options: Options) -> Table:
    frame = read_any(data, options)
    values = np.ascontiguousarray(frame.to_numpy(float))
    table = _of_source(Memory(values[None]), Outline.of(frame))
    aligned = frame.attrs.get("aligned", False) if align is None else align
    return _as_trials(table, values) if aligned and table.recordings else table


def _of_array(array: Any, align: bool | None) -> Table:
    if not array.size:
        raise DataError(f"The array is empty: its shape is {array.shape}. Give rows of time by columns of series.")
    if array.ndim == 3:
        refuse_sideways_trials(array)
    values = np.ascontiguousarray(np.ma.filled(array.astype(float, copy=False), np.nan))
    refuse_infinity(values, range(values.shape[-1]))
    table = _of_numbers(Memory(values if values.ndim == 3 else values[None]))
    if align is not False or not table.recordings:
        return table
    trials, rows, n_series = values.shape
    valid_lags = table.panel.valid_lags.ravel()
    panel = Panel.of(values.reshape(-1, n_series), valid_lags)
    return replace(table, times=pd.Index(valid_lags, np.int64), panel=panel, recording_starts=rows * np.arange(trials))


def _of_numbers(source: Source) -> Table:
    trials, rows, n_series = source.shape
    panel = Panel(source, np.tile(np.arange(rows, dtype=np.int32), (trials, 1)), 0, rows)
    recordings = tuple(range(trials)) if trials > 1 else ()
    return Table(tuple(range(n_series)), pd.RangeIndex(rows), panel, recordings, notes=_wide(trials * rows, n_series))


def _of_source(source: Source, outline: Outline) -> Table:
    times, recordings, starts = outline.index, (), np.zeros(1, dtype=np.int64)
    if isinstance(times, pd.MultiIndex):
        starts = np.append(0, np.flatnonzero(np.diff(times.codes[0])) + 1)
        recordings = tuple(times[starts].get_level_values(0).tolist()) if len(starts) > 1 else ()
        times = times.get_level_values(1)
    valid_lags = count_valid_lags(times, starts)
    notes = [*outline.notes, *_wide(*source.shape[1:])]
    if len(gaps := np.setdiff1d(np.flatnonzero(valid_lags == 0), starts)):
        count = "a gap" if len(gaps) == 1 else f"{len(gaps):,} gaps, the first"
        notes.append(f"Time has {count} before {times[gaps[0]]}. Lags do not reach across a gap.")
    names = tuple(outline.names)
    codes = {name: outline.codes[name] for name in names if name in outline.codes}
    return Table(names, times, Panel(source, valid_lags[None], 0, len(times)), recordings, starts, codes, tuple(notes))


def _wide(rows: int, n_series: int) -> tuple[str, ...]:
    return (f"There are {n_series:,} series and only {rows:,} rows. {SIDEWAYS}",) if n_series > WIDE * rows else ()


def _as_trials(table: Table, values: Floats) -> Table:
    """Lay recordings side by side: by time if they share a clock, and otherwise from their first rows."""
    spans = [slice(*span) for span in pairwise([*table.recording_starts, len(values)])]
    clocks = [table.times[span] for span in spans]
    times, union = max(clocks, key=len), table.times.unique()
    by_time = (
        table.times.name is not None
        and ticks(union) is not None
        and len(union) <= SHARED_CLOCK * len(times)
        and all(clock.is_unique for clock in clocks)
    )
    times = union.sort_values() if by_time else times
    shape = (len(spans), len(times), values.shape[1])
    check_memory(8.0 * np.prod(shape), f"Padding {shape[0]:,} trials to {shape[1]:,} rows", "Use align=False.")
    padded, valid_lags = np.full(shape, np.nan), np.full(shape[:2], -1, dtype=np.int32)
    for trial, (span, clock) in enumerate(zip(spans, clocks, strict=True)):
        rows = times.get_indexer(clock) if by_time else np.arange(len(clock))
        padded[trial, rows] = values[span]
        unbroken = rows - np.maximum.accumulate(np.where(np.diff(rows, prepend=-2) > 1, rows, 0))
        valid_lags[trial, rows] = np.minimum(table.panel.valid_lags[0, span], unbroken)
    return replace(table, times=times, panel=Panel.of(padded, valid_lags), recording_starts=np.zeros(1, dtype=np.int64))
