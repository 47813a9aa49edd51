"""What the online solvers share: the lags of a stream, and a default penalty."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.core.design import fill_lagged

LARGEST = 1e40  # the solvers square sums of squares, which must stay far from overflow
PIECE = 128  # rows lagged at a time: enough to hide Python's calls, and few enough to stay in cache
FALSE_PARENTS = 0.2  # per target, at the default penalty; see `default_penalty`


@dataclass
class OnlineState(ABC):
    """All that an online solver remembers. Any cutting of the rows into calls gives the same state, bit for bit."""

    penalty_share: ClassVar[float] = 1.0
    """The share of `default_penalty` that suits this solver."""

    alpha: float
    forgetting: float
    recent: Floats
    """The latest rows, newest first."""
    history: int
    """How many of them follow one another without a gap."""
    updates: int

    @property
    @abstractmethod
    def coef(self) -> Floats:
        """A copy of the coefficients, as (lags, targets, sources)."""

    @abstractmethod
    def absorb(self, lagged: Floats) -> None:
        """Update once for each lagged row [yₜ, yₜ₋₁, …]."""

    def lagged(self, rows: Floats) -> Iterator[Floats]:
        """Move on through the rows, and yield in pieces those that have a whole past.

        A row that holds a NaN, or a number beyond `LARGEST`, is skipped and restarts the lags.
        """
        if rows.shape[1:] != self.recent.shape[1:]:
            raise ValueError(f"Expected rows of {self.recent.shape[1]} series, not an array of shape {rows.shape}.")
        for first in range(0, len(rows), PIECE):
            piece = np.array(rows[first : first + PIECE], dtype=float, order="C")
            lagged, self.history = _advance(piece, self.recent, self.history)
            yield lagged

    def restart(self) -> None:
        """Mark a gap in time, across which no lag reaches."""
        self.history = 0


def default_penalty(n_series: int, lags: int, forgetting: float, rows: float = np.inf) -> float:
    """A penalty for series of unit variance, after `rows` rows. Without forgetting, `rows` must be finite.

    An unrelated source's gradient has a squared norm of about Σγ²ᵗ times a χ² on `lags` degrees of freedom. The penalty
    is the level that `FALSE_PARENTS` of a target's sources pass by chance. In simulations that gave the best edges;
    the best coefficients came at half of it, where about half of the edges are false.
    """
    squares = rows if forgetting == 1 else (1 - forgetting ** (2 * rows)) / (1 - forgetting**2)
    return float(np.sqrt(squares * chdtri(lags, FALSE_PARENTS / max(n_series - 1, 1))))


@compiled
def _advance(rows: Floats, recent: Floats, history: int) -> tuple[Floats, int]:
    """Move `recent` on. Returns the lagged rows of those that have a whole past, and the new `history`."""
    lags, n = recent.shape
    values, whole = np.empty((lags + len(rows), n)), np.empty(len(rows), np.int64)
    for k in range(lags):
        for j in range(n):
            values[lags - 1 - k, j] = recent[k, j]
    held, count = lags, 0
    for t in range(len(rows)):
        unusable = 0
        for j in range(n):
            values[held, j] = rows[t, j]
            unusable += not abs(rows[t, j]) <= LARGEST
        if unusable:
            history = 0
            continue
        whole[count] = held
        count += history == lags
        held, history = held + 1, min(history + 1, lags)
    for k in range(lags):
        for j in range(n):
            recent[k, j] = values[held - 1 - k, j]
    lagged = np.empty((count, (lags + 1) * n))
    fill_lagged(values, whole[:count], whole, lags, lagged)
    return lagged, history
