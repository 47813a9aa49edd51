"""A block's lagged rows, with gaps filled and rows weighted under a current fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvnets.arrays import Bools, Floats, Ints
from tvnets.data.panel import Block, Panel
from tvnets.moments import Moments


@dataclass(frozen=True)
class Design:
    """Lagged rows [yₜ, yₜ₋₁, …] in time order, without NaN. Aligned trials repeat each row number."""

    lags: int
    rows: Ints
    values: Floats
    weights: Floats | None = None
    filled: Bools | None = None
    """Which cells of yₜ were missing."""

    def moments(self, kernel: Floats | None = None) -> Moments:
        return Moments.of(self.values, self.lags, self.weights, kernel)

    def between(self, start: int, stop: int) -> Design:
        """The lines whose row numbers are from `start` up to `stop`."""
        part = slice(*np.searchsorted(self.rows, [start, stop]))
        weights, filled = (None if lines is None else lines[part] for lines in (self.weights, self.filled))
        return replace(self, rows=self.rows[part], values=self.values[part], weights=weights, filled=filled)


def design(block: Block, lags: int, guide: None = None) -> Design:
    rows, trials = np.nonzero(block.age[:, block.start - block.first : block.stop - block.first].T >= lags)
    back = (rows + block.start - block.first)[:, None] - np.arange(lags + 1)
    values = block.values[trials[:, None], back].reshape(len(rows), block.values.shape[2] * (lags + 1))
    return Design(lags, rows + block.start, values)


def _block_moments(block: Block, lags: int, guide: None) -> Moments:
    return design(block, lags, guide).moments()


def accumulate(panel: Panel, lags: int, guide: None = None) -> Moments:
    """The panel's moments, in one pass."""
    return panel.total(partial(_block_moments, lags=lags, guide=guide), lags)
