"""Cells to numbers."""

from collections.abc import Hashable, Sequence

import numpy as np

from tvnets.arrays import Floats
from tvnets.errors import DataError


def refuse_infinity(values: Floats, names: Sequence[Hashable], first_row: int = 0) -> None:
    """Name the first infinite cell of (rows, series) or (recordings, rows, series)."""
    if (infinite := np.isinf(values)).any():
        *recording, row, column = np.unravel_index(infinite.argmax(), values.shape)
        place = f"row {first_row + row}" + (f" of recording {recording[0]}" if recording else "")
        raise DataError(
            f"Column {names[column]!r} is infinite at {place}. Correct the cell, or make it missing "
            "(NaN, or `missing='inf,-inf'` when reading)."
        )
