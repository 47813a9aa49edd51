"""The series that drive a table's others. They are few, so they are held in memory whatever the table's size."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tvnets.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Inputs:
    names: tuple[Hashable, ...]
    values: Floats
    """(trials, rows, inputs), untransformed, and NaN where missing."""


def with_past(values: Floats, lags: int) -> Floats:
    """(trials, rows, inputs) as (trials, rows, lags from 0, inputs), at the memory of one lag.

    Before the first row, its values hold.
    """
    padded = np.pad(values, ((0, 0), (lags, 0), (0, 0)), "edge")
    return sliding_window_view(padded, lags + 1, axis=1)[..., ::-1].swapaxes(2, 3)


def filled_forward(values: Floats) -> Floats:
    """(…, rows, inputs), with each gap at the last value before it, or at 0."""
    if not (missing := np.isnan(values)).any():
        return values
    last = np.maximum.accumulate(np.where(missing, 0, np.arange(values.shape[-2])[:, None]), axis=-2)
    return np.nan_to_num(np.take_along_axis(values, last, axis=-2))
