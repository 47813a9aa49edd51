"""A table with its inputs, which are some of its own columns, or another table on the same rows."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.inputs import Inputs
from tvnets.data.panel import Block
from tvnets.data.source import Memory, Selection
from tvnets.data.table import Table
from tvnets.io import read_any
from tvnets.io.frames import as_frame, as_pandas, finite_values, is_numeric
from tvnets.io.options import Options, find
from tvnets.io.tables import as_table


def table_with_inputs(
    data: Any, inputs: Any, *, align: bool | None = None, read_options: Mapping[str, Any] | None = None
) -> Table:
    """`as_table`, with the inputs set apart from the series, and a note of the rows that lack one."""
    table = _read_with_inputs(data, inputs, align, read_options)
    if not table.inputs:
        return table
    missing = np.isnan(table.inputs.values[table.panel.valid_lags >= 0])
    if not (lacking := np.count_nonzero(missing.any(axis=1))):
        return table
    which = listed(table.inputs.names[k] for k in np.flatnonzero(missing.any(axis=0)))
    if lacking == len(missing):
        raise DataError(f"No row has a value of every input. Fill or leave out those with gaps: {which}.")
    note = (
        f"Left out {lacking:,} of the {len(missing):,} rows, for want of an input: {which}. Fill the gaps to use them."
    )
    return replace(table, notes=(*table.notes, note))


def _read_with_inputs(data: Any, inputs: Any, align: bool | None, read_options: Mapping[str, Any] | None) -> Table:
    def read(data: Any, keep: Sequence[Hashable] = ()) -> Table:
        return as_table(data, align=align, read_options=read_options, keep=list(keep) or None)

    if inputs is None or (names := input_names(inputs)) == []:
        return read(data)
    if names:
        return split_inputs(read(data, names), names)
    parts, frames = _parts(data), [input_frame(part) for part in _parts(inputs)]
    own = frames[0].columns.tolist()
    if any(set(frame.columns) != set(own) for frame in frames):
        raise DataError("The recordings' inputs have different columns. Give each recording the same inputs.")
    frames = [frame[own] for frame in frames]
    if len(parts) == len(frames) and all(map(_same_rows, parts, frames)):
        # The reader may sort the rows, and the inputs must go with them.
        labels = [f"input {k} of {len(own)}" for k in range(len(own))]
        joined = [
            part.assign(**dict(zip(labels, frame.to_numpy().T, strict=True)))
            for part, frame in zip(parts, frames, strict=True)
        ]
        several = dict(zip(data, joined, strict=True)) if isinstance(data, Mapping) else joined
        table = split_inputs(read(joined[0] if isinstance(data, pd.DataFrame) else several, labels), labels)
        assert table.inputs
        return replace(table, inputs=replace(table.inputs, names=tuple(own)))
    table = read(data)
    return replace(table, inputs=Inputs(tuple(own), _on_rows(pd.concat(frames), table)))


def input_names(inputs: Any) -> list[Hashable] | None:
    """The columns that `inputs` names, or None if it is a table."""
    if isinstance(inputs, str | int | np.integer):
        return (
            None
            if isinstance(inputs, str) and Path(inputs).suffix and Path(inputs).expanduser().is_file()
            else [inputs]
        )
    if not isinstance(inputs, list | tuple | range | pd.Index):
        return None
    are_names = all(isinstance(item, str | int | np.integer) and input_names(item) for item in inputs)
    return list(inputs) if are_names and len(set(inputs)) == len(inputs) else None


def input_frame(inputs: Any, keep: list[Hashable] | None = None) -> pd.DataFrame:
    """Floats with a column for each input. One input may come as a single sequence."""
    inputs = as_pandas(inputs)
    if isinstance(inputs, str | os.PathLike):
        frame = read_any(inputs, Options(inputs=keep))
    elif isinstance(inputs, pd.Series):
        frame = inputs.to_frame()
    else:
        inputs = [inputs] if np.isscalar(inputs) else inputs
        flat = isinstance(inputs, list | tuple | np.ndarray) and len(inputs) and np.ndim(inputs[0]) == 0
        frame = as_frame(np.asarray(inputs)[:, None] if flat else inputs)
    if keep and (named := [name for name in keep if name in frame.columns]) == keep:
        frame = frame[named]
    if not is_numeric(frame):
        name = next(name for name, kind in frame.dtypes.items() if kind.kind not in "fiub")
        raise DataError(f"Input {name!r} does not hold numbers. Give a category as columns of 0 and 1.")
    if not (frame.size and frame.columns.is_unique):
        raise DataError("The table of inputs is empty, or repeats a name. Give one column for each input.")
    return pd.DataFrame(finite_values(frame), frame.index, frame.columns)


def input_places(wanted: Sequence[Hashable], names: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """The positions among `names` of the series, and of the inputs."""
    inputs = [names.index(name) for name in find("inputs", wanted, names)]
    if len(inputs) == len(names):
        raise DataError("`inputs` names every column, which leaves no series. Name only those that get no equation.")
    return [k for k in range(len(names)) if k not in inputs], inputs


def split_inputs(table: Table, wanted: Sequence[Hashable]) -> Table:
    """The table with those columns as its inputs. It takes one pass."""
    (series, inputs), panel = input_places(wanted, table.names), table.panel
    values = np.concatenate(list(replace(panel, source=Selection(panel.source, np.array(inputs))).map(_own, 0)), axis=1)
    if isinstance(panel.source, Memory):
        panel = replace(panel, source=Memory(panel.source.values.take(series, axis=2)))
    else:
        panel = replace(panel, source=Selection(panel.source, np.array(series)))
    names, own = (tuple(table.names[k] for k in places) for places in (series, inputs))
    return replace(table, names=names, panel=panel, inputs=Inputs(own, values))


def _own(block: Block) -> Floats:
    return np.array(block.values[:, block.own], float)


def _parts(data: Any) -> list[Any]:
    """The tables of several recordings, or the one table."""
    parts = list(data.values()) if isinstance(data, Mapping) else data
    if isinstance(parts, np.ndarray) and parts.ndim == 3:
        return list(parts)
    if isinstance(parts, list | tuple) and parts:
        least = 2 if isinstance(data, Mapping) else 1  # a mapping of sequences is a table's columns
        if all(isinstance(part, str | os.PathLike) or len(getattr(part, "shape", ())) >= least for part in parts):
            return list(parts)
    return [data]


def _has_times(frame: pd.DataFrame) -> bool:
    return frame.index.dtype.kind not in "iu" or frame.index.name is not None


def _same_rows(data: Any, inputs: pd.DataFrame) -> bool:
    if not isinstance(data, pd.DataFrame) or len(data) != len(inputs):
        return False
    return bool(data.index.equals(inputs.index) or not _has_times(inputs))


def _on_rows(frame: pd.DataFrame, table: Table) -> Floats:
    """(trials, rows, inputs): by time if both have times, and otherwise in order. Recordings may share their inputs."""
    panel, values = table.panel, frame.to_numpy()
    if (
        _has_times(frame)
        and frame.index.is_unique
        and frame.index.nlevels == 1
        and not isinstance(table.times, pd.RangeIndex)
    ):
        if not table.times.isin(frame.index).any():
            raise DataError(
                f"The inputs and the data share no time: the inputs start at {frame.index[0]}, and the data at "
                f"{table.times[0]}. Give them the same times, or give the inputs as an array."
            )
        return np.tile(frame.reindex(table.times).to_numpy(), (panel.n_trials, 1, 1))
    held = panel.valid_lags >= 0
    lengths = set(held.sum(axis=1) if panel.n_trials > 1 else np.diff([*table.recording_starts, panel.n_rows]))
    if lengths == {len(values)}:
        values = np.tile(values, (held.sum() // len(values), 1))
    if len(values) != held.sum():
        repeat = " Their times repeat, so they cannot be matched by time." * (
            _has_times(frame) and frame.index.has_duplicates
        )
        raise DataError(
            f"The inputs have {len(values):,} rows, and the data {held.sum():,}.{repeat} Give them the same rows."
        )
    placed = np.full((*held.shape, values.shape[1]), np.nan)
    placed[held] = values
    return placed
