"""Frames and arrays that are already in memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.io import dates
from tvnets.io.arrange import arrange, ordered
from tvnets.io.codes import codes_of
from tvnets.io.counting import SCREENED_ROWS, may_count, suspects
from tvnets.io.numbers import refuse_infinity
from tvnets.io.options import Options
from tvnets.io.roles import has_role
from tvnets.io.sheet import Sheet, distinct_names, of_frame
from tvnets.io.sideways import times_across
from tvnets.io.time_format import TimeFormat


def as_pandas(data: Any) -> Any:
    """Another library's table, such as polars' or Arrow's, as pandas'. Anything else is returned as it is."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    data = data.collect() if hasattr(data, "collect") else data
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def as_frame(data: Any) -> pd.DataFrame:
    """A pandas frame from another library's, a mapping of columns, or anything that NumPy takes as rows."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(table := as_pandas(data), pd.DataFrame | pd.Series) and table is not data:
        return pd.DataFrame(table)
    try:
        if isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
            return pd.DataFrame(data)
        array = data if isinstance(data, np.ndarray) else np.asarray(data)
    except ValueError as error:
        raise DataError(f"The data is not a table ({error}). Give every series the same number of rows.") from None
    if array.ndim != 2:
        what = f"has the shape {array.shape}" if array.ndim else f"is of type {type(data).__name__}"
        raise DataError(
            f"The data {what}. Give a table with a row for each time and a column for each series: a DataFrame, a 2-D "
            "array or a path, or a list of them."
        )
    return pd.DataFrame(array)


def read_frame(frame: pd.DataFrame, options: Options, in_file: bool = False) -> pd.DataFrame:
    refuse_empty(frame)
    if options.transpose and is_numeric(frame) and not times_across(frame.columns):
        frame, options = frame.T, replace(options, transpose=False)
    frame, options = flattened(frame, options)
    times, notes = own_times(frame.index, options), list(frame.attrs.get("notes", ()))
    if in_file or options.given or not is_numeric(frame) or _may_have_roles(frame, times):
        result = arrange(of_frame(frame, times), options, in_file)
    else:
        values = finite_values(frame)
        order, index = ordered(times, None, len(frame), notes)
        result = pd.DataFrame(values if order is None else values[order], index, frame.columns, copy=False)
        result.attrs = {"transform": codes_of(frame), "notes": notes}
    if isinstance(result.index, pd.RangeIndex) and rising(frame.index) and len(result) == len(frame):
        result.index = frame.index
    if frame.attrs.get("aligned"):
        result.attrs["aligned"] = True
    return result


def _may_have_roles(frame: pd.DataFrame, times: pd.Index | None) -> bool:
    """Whether a frame of numbers may hold more than series."""
    if isinstance(frame.columns, pd.RangeIndex):
        return False
    if any(map(has_role, frame.columns)) or times_across(frame.columns):
        return True
    if times is not None and not ((times.is_monotonic_increasing or times.is_monotonic_decreasing) and times.is_unique):
        return True
    passed = may_count(frame.iloc[:SCREENED_ROWS].to_numpy(float, na_value=np.nan))
    if not passed.any():
        return False
    return bool(suspects(dict(enumerate(frame.iloc[:, passed].to_numpy(float, na_value=np.nan).T))))


def is_numeric(frame: pd.DataFrame) -> bool:
    return all(dtype.kind in "fiub" for dtype in set(frame.dtypes))


def finite_values(frame: pd.DataFrame, first_row: int = 0) -> Floats:
    values = np.asarray(frame.to_numpy(float, na_value=np.nan))
    refuse_infinity(values, frame.columns, first_row)
    return values


def refuse_empty(frame: pd.DataFrame) -> None:
    if not frame.size:
        raise DataError(f"The table is empty: its shape is {frame.shape}. Give rows of time by columns of series.")


def rising(index: pd.Index) -> bool:
    return bool(index.dtype.kind in "iu" and index.is_monotonic_increasing and index.is_unique)


def flattened(frame: pd.DataFrame, options: Options) -> tuple[pd.DataFrame, Options]:
    """Give the columns plain, distinct names, and make the outer levels of the index columns of recordings."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, name)).strip() for name in frame.columns], axis=1)
    if not frame.columns.is_unique:
        names, notes = distinct_names(frame.columns.tolist())
        frame = frame.set_axis(names, axis=1)
        frame.attrs["notes"] = [*frame.attrs.get("notes", ()), *notes]
    if options.time and frame.index.name in options.time and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    if isinstance(frame.index, pd.MultiIndex):
        outer = [
            f"level {k}" if name is None or name in frame else name for k, name in enumerate(frame.index.names[:-1])
        ]
        frame = frame.rename_axis([*outer, frame.index.names[-1]])
        if frame.index.levels[0].dtype.kind == "M" and frame.index.levels[-1].dtype.kind == "O":
            return frame.reset_index(), options  # (date, name) is a long table
        if not options.series:
            options = replace(options, recording=options.recording or list(outer))
        frame = frame.reset_index(outer)
    return frame, options


def own_times(index: pd.Index, options: Options) -> pd.Index | None:
    """The index as times. Unnamed whole numbers are only what sorting or slicing left of the row numbers."""
    if options.time is not None or (index.dtype.kind in "iub" and index.name is None):
        return None
    name = "index" if index.name is None else index.name
    if index.hasnans:
        raise DataError(f"The {name!r} is missing at row {index.isna().argmax()}. Give every row a time, or drop it.")
    if index.dtype.kind == "O" and not isinstance(index, pd.PeriodIndex):
        cells = pa.array(index.astype(str))
        if dates.looks_like(cells):
            sheet = Sheet({name: cells}, range(len(index)), "row")
            return TimeFormat.read(sheet, [name], options.dayfirst)[1].rename(index.name)
    return native_times(index)


def native_times(index: pd.Index) -> pd.Index:
    """Dates and durations that Arrow holds, as pandas' own kinds of index. Any other index is returned as it is."""
    if not isinstance(index.dtype, pd.ArrowDtype) or index.dtype.kind not in "Mm":
        return index
    return pd.Index(pa.array(index.array).to_pandas(date_as_object=False), name=index.name)
