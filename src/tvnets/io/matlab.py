"""MATLAB's .mat files: one matrix, a cell array with one for each recording, or a vector for each series."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.io.arrange import elapsed
from tvnets.io.options import FASTEST, Options

RATE = re.compile(r"(?i)(?:.*\.)?(?:fs|srate|sfreq|fsample|sampl(?:e|ing)_?(?:rate|freq(?:uency)?))")
TIME = re.compile(r"(?:.*\.)?(?:t|[Tt]imes?)")


def read_matlab(path: Path, options: Options) -> pd.DataFrame | list[pd.DataFrame] | np.ndarray[Any, Any]:
    """A 3-D array has its trials last, as MATLAB's toolboxes keep them."""
    from scipy.io import loadmat

    try:
        variables = dict(_flattened(loadmat(path, simplify_cells=True, appendmat=False)))
    except NotImplementedError:
        raise DataError("MAT-files of version 7.3 are not read. Save it in MATLAB with save(name, '-v7').") from None
    numeric = {name: value for name, value in variables.items() if _is_numeric(value)}
    vectors = {name: value for name, value in numeric.items() if value.ndim == 1}
    rates = [float(value) for name, value in numeric.items() if not value.ndim and RATE.fullmatch(name)]
    matrices = _matrices(variables, max(map(len, vectors.values()), default=0), options)
    if not matrices and not vectors:
        raise DataError("No variable is an array of numbers. Save a matrix, or write a table to CSV with writetable.")
    if matrices and matrices[0].ndim > 2:
        return np.moveaxis(matrices[0], -1, 0)
    frames = [_labelled(matrix, variables, options) for matrix in matrices]
    if not matrices:
        rows = max(map(len, vectors.values()))
        frames = [pd.DataFrame({name: vector for name, vector in vectors.items() if len(vector) == rows})]
    if rates and 0 < rates[0] <= FASTEST and not options.rate and options.time is None:
        frames = [frame.set_axis(elapsed(np.arange(len(frame)), rates[0])) for frame in frames]
    # The option is applied later, to every format alike.
    frames = [frame.T if options.transpose else frame for frame in frames]
    return frames if frames[1:] else frames[0]


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size > 0


def _flattened(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list) and all(isinstance(item, Mapping) and "labels" in item for item in value):
            yield prefix + name, np.array([str(item["labels"]) for item in value])  # EEGLAB's channels
        elif not name.startswith("__") and isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)


def _matrices(variables: dict[str, Any], longest_vector: int, options: Options) -> list[Any]:
    """Those of the variable that `sheet` names, or else of the only one that is not small beside the largest."""
    found = {name: [value] for name, value in variables.items() if _is_numeric(value) and value.ndim > 1}
    found |= {
        name: list(value)
        for name, value in variables.items()
        if value.dtype.kind == "O" and value.ndim == 1 and all(_is_numeric(cell) and cell.ndim == 2 for cell in value)
    }
    if options.sheet is not None:
        if options.sheet not in found:
            raise DataError(f"There is no matrix {options.sheet!r} for `sheet`. There are {listed(found) or 'none'}.")
        return found[str(options.sheet)]
    sizes = {name: sum(matrix.size for matrix in matrices) for name, matrices in found.items()}
    names = [name for name, size in sizes.items() if 10 * size > max(sizes.values()) and size >= longest_vector]
    if len(names) > 1:
        raise DataError(f"Several variables hold a matrix: {listed(names)}. Name one in `sheet`.")
    return found[names[0]] if names else []


def _labelled(matrix: Any, variables: dict[str, Any], options: Options) -> pd.DataFrame:
    """With time down the rows, and with the names and times that other variables hold."""
    lists = {name: value for name, value in variables.items() if value.ndim == 1}
    times = {len(value): value for name, value in lists.items() if TIME.fullmatch(name) and value.dtype.kind in "fiu"}
    names = {
        len(value): [name.strip() for name in value]
        for value in lists.values()
        if all(isinstance(name, str) for name in value) and len(set(value)) == len(value)
    }
    rows, columns = matrix.shape
    across = options.transpose
    if across is None and rows < columns:
        across = columns in times or (rows in names and rows not in times)
        if not across and rows not in times:
            raise DataError(
                f"The matrix has {rows:,} rows and {columns:,} columns. If time runs across it, use transpose=True. "
                "If time runs down it, use transpose=False."
            )
    matrix = matrix.T if across else matrix
    index = pd.Index(times[len(matrix)], name="time") if len(matrix) in times else None
    return pd.DataFrame(matrix, index, names.get(matrix.shape[1]))
