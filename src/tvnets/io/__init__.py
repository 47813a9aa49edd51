"""Files and frames to one shape: time down, oldest first, and a column of numbers for each series."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.io.arrange import arrange
from tvnets.io.codes import remember_values
from tvnets.io.files import naming, open_file
from tvnets.io.frames import as_frame, read_frame
from tvnets.io.options import Options, selected
from tvnets.io.several import joined, stacked
from tvnets.io.sheet import Sheet
from tvnets.io.sideways import refuse_sideways_trials
from tvnets.io.signals import is_mne, mne_frame

Names = Hashable | Sequence[Hashable] | None


def read(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    *,
    time: Names = None,
    columns: Names = None,
    exclude: Names = None,
    series: Names = None,
    value: Names = None,
    recording: Names = None,
    header: int | Sequence[int] | str | None = None,
    missing: Names = None,
    sheet: str | int | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    rate: float | None = None,
    transpose: bool | None = None,
) -> pd.DataFrame:
    """Read a table of time series from text, Parquet, Feather, Excel, Stata, SPSS, MATLAB, EDF, BDF or .npy.

    Most files need no option. Where a file can be read in two ways, a `DataError` names the option that settles it.
    Options that name columns take a name, a list, names joined by commas, or a pattern such as `"Close *"`.

    Parameters
    ----------
    path : path or list of paths
        A file, a folder of Parquet parts, or several files. Files with different series are joined on their times,
        and files with the same series are separate recordings.
    time : str, list of str or False, optional
        The column of times, or several that make one (a date and a time of day; year, month, day). False if there is
        none.
    columns : str or list of str, optional
        The series to keep.
    exclude : str or list of str, optional
        Columns or series to leave out.
    series : str or list of str, optional
        In a long table, the columns that name each row's series.
    value : str or list of str, optional
        In a long table, the column of values. With a file for each ticker or station, the column to take from each.
    recording : str or list of str, optional
        The columns that name each row's recording.
    header : int, list of int or False, optional
        The line of the column names, counted from 1, or several lines to join. False if there is none.
    missing : str, float, list or False, optional
        Further numbers or words that stand for a missing value. False keeps a code such as -9999 as a number.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1, or a MAT-file's variable.
    dayfirst : bool, optional
        Whether 04/01/2000 is the 4th of January.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The text's encoding, if it is not UTF-8, UTF-16 or cp1252.
    rate : float, optional
        Rows per second, for evenly spaced rows without times. Each recording then starts at 0 seconds.
    transpose : bool, optional
        Whether time runs across the columns, so that each row is a series. A 3-D array is then (trials, series, rows).

    Returns
    -------
    pandas.DataFrame
        Floats with a column for each series and a row for each time, oldest first. The index holds the times, the row
        numbers if there are none, or (recording, time). `attrs["notes"]` says what was skipped or assumed, and
        `attrs["transform"]` holds the transforms that the file asks for.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import tvnets
    >>> lines = ["Spot prices", "date;oil;gas", "31.01.2024;81,7;n/a", "30.01.2024;82,9;2,1", "29.01.2024;82,4;2,5"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder) / "prices.csv"
    ...     _ = path.write_text("\\n".join(lines))
    ...     prices = tvnets.read(path)
    >>> prices.reset_index()
            date   oil  gas
    0 2024-01-29  82.4  2.5
    1 2024-01-30  82.9  2.1
    2 2024-01-31  81.7  NaN
    >>> prices.attrs["notes"]
    ['Skipped above the data: line 1.', 'The rows came newest first, and were reversed.']
    """
    options = dict(locals())
    frame = read_any(options.pop("path"), Options.of(options))
    frame.attrs.pop("constants", None)
    return remember_values(frame)


def read_any(data: Any, options: Options) -> pd.DataFrame:
    """`read`, for data in memory too."""
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        with naming(path):
            content = open_file(path, options)
            if isinstance(content, Sheet):
                return arrange(content, options, in_file=True)
            return (
                read_frame(content, options, True) if isinstance(content, pd.DataFrame) else read_any(content, options)
            )
    if is_mne(data):
        return read_frame(mne_frame(data, options), options)
    if isinstance(data, np.ndarray) and data.ndim == 3 and len(data):
        if options.transpose is None:
            refuse_sideways_trials(data)
        frame = _several(dict(enumerate(data)), options)
        frame.attrs["aligned"] = True
        return frame
    if isinstance(data, Mapping) and any(map(_is_table, data.values())):
        return _several(data, options)
    if isinstance(data, list | tuple) and data and _is_table(data[0]):
        return _several(dict(zip(_names(data), data, strict=True)), options)
    return read_frame(as_frame(data), options)


def _names(parts: Sequence[Any]) -> Sequence[Hashable]:
    """The files' names up to the first point, or up to the last (BRK.A.csv), if these differ. Otherwise numbers."""
    paths = [Path(part) for part in parts if isinstance(part, str | os.PathLike)]
    short, long = [path.name.partition(".")[0] for path in paths], [path.stem for path in paths]
    return next((names for names in (short, long) if len(set(names)) == len(parts)), range(len(parts)))


def _is_table(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], list | tuple | np.ndarray)
    return isinstance(data, str | os.PathLike) or is_mne(data) or len(getattr(data, "shape", ())) == 2


def _several(parts: Mapping[Hashable, Any], options: Options) -> pd.DataFrame:
    if len(parts) == 1:
        return next(iter(_each(parts, options).values()))
    try:
        frames = _each(parts, options)
    except DataError:
        # `columns` and `exclude` may name series that only the joined table has.
        unselected = replace(options, columns=None, exclude=None)
        if unselected == options or (table := joined(_each(parts, unselected), options)) is None:
            raise
        return table[selected(table.columns.tolist(), (), options)]
    table = joined(frames, options)
    return stacked(frames) if table is None else table


def _each(parts: Mapping[Hashable, Any], options: Options) -> dict[Hashable, pd.DataFrame]:
    frames = {}
    for name, part in parts.items():
        try:
            frames[name] = read_any(part, options)
        except DataError as error:
            raise DataError(
                str(error) if isinstance(part, str | os.PathLike) else f"Recording {name!r}: {error}"
            ) from None
    return frames
