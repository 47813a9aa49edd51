"""MATLAB's .mat files: one matrix, or a vector for each series."""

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


def read_matlab(path: Path, options: Options) -> pd.DataFrame | np.ndarray[Any, Any]:
    """A 3-D array has its trials last, as MATLAB's toolboxes keep them."""
    from scipy.io import loadmat

    try:
        variables = dict(_flattened(loadmat(path, simplify_cells=True, appendmat=False)))
    except NotImplementedError:
        raise DataError("MAT-files of version 7.3 are not read. Save it in MATLAB with save(name, '-v7').") from None
    numeric = {name: value for name, value in variables.items() if value.dtype.kind in "fiub" and value.size}
    matrix = _matrix({name: value for name, value in numeric.items() if value.ndim > 1}, options)
    vectors = {name: value for name, value in numeric.items() if value.ndim == 1}
    if matrix is None and not vectors:
        raise DataError("No variable is an array of numbers. Save a matrix, or write a table to CSV with writetable.")
    if matrix is not None and matrix.ndim > 2:
        return np.moveaxis(matrix, -1, 0)
    if matrix is None:
        rows = max(map(len, vectors.values()))
        frame = pd.DataFrame({name: vector for name, vector in vectors.items() if len(vector) == rows})
    else:
        frame = _labelled(matrix, variables, options)
    rates = [float(value) for name, value in numeric.items() if not value.ndim and RATE.fullmatch(name)]
    if rates and 0 < rates[0] <= FASTEST and not options.rate and options.time is None:
        frame.index = elapsed(np.arange(len(frame)), rates[0])
    return frame.T if options.transpose else frame  # the option is applied later, to every format alike


def _flattened(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif not name.startswith("__") and isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)


def _matrix(matrices: dict[str, Any], options: Options) -> Any:
    """The one that `sheet` names, or else the only one that is not small beside the largest."""
    if options.sheet is not None:
        if options.sheet not in matrices:
            raise DataError(
                f"There is no matrix {options.sheet!r} for `sheet`. There are {listed(matrices) or 'none'}."
            )
        return matrices[str(options.sheet)]
    largest = max((matrix.size for matrix in matrices.values()), default=0)
    names = [name for name, matrix in matrices.items() if 10 * matrix.size > largest]
    if len(names) > 1:
        raise DataError(f"Several variables hold a matrix: {listed(names)}. Name one in `sheet`.")
    return matrices[names[0]] if names else None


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
        if columns not in times and rows not in times:
            raise DataError(
                f"The matrix has {rows:,} rows and {columns:,} columns. If time runs across it, use transpose=True. "
                "If time runs down it, use transpose=False."
            )
        across = columns in times
    matrix = matrix.T if across else matrix
    index = pd.Index(times[len(matrix)], name="time") if len(matrix) in times else None
    return pd.DataFrame(matrix, index, names.get(matrix.shape[1]))
