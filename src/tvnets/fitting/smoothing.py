"""A drifting network: the same solver on kernel-weighted moments at many times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.errors import DataError
from tvnets.fitting.factors import Solver
from tvnets.fitting.robust import LEAST_ROWS
from tvnets.model import Estimate
from tvnets.moments import Moments
from tvnets.passes.design import Guide
from tvnets.passes.slices import Slices
from tvnets.progress import steps
from tvnets.threads import each

# Each takes the distance in bandwidths, and says how many bandwidths it reaches.
KERNELS: dict[str, tuple[Callable[[Floats], Floats], float]] = {
    "epanechnikov": (lambda u: 1 - u**2, 1.0),
    "tricube": (lambda u: (1 - u**3) ** 3, 1.0),
    "uniform": (np.ones_like, 1.0),
    "gaussian": (lambda u: np.exp(-(u**2) / 2), 4.0),
}
SLICES = 128  # at least, where memory allows; the kernel is constant within a slice
SLICES_PER_BANDWIDTH = 6  # with fewer, the kernel's steps begin to show
SLICE_BYTES = 2**30
FOLDS = 24
NARROWING = 1.6  # from one candidate bandwidth to the next; the error is flat within such a factor
CHAIN = 13  # fits in a row that start from one another; the chains run side by side
BATCH_CELLS = 2**23

Tuner = Callable[[Moments], Solver]
"""Gives a solver for many moments like these."""


@dataclass(frozen=True)
class Smoother:
    """Slices of the rows, evenly spaced in time. Times are `positions`: in mean steps from the first row."""

    slices: Slices
    centres: Floats
    kernel: str

    @classmethod
    def of(
        cls, panel: Panel, lags: int, guide: Guide | None, positions: Floats, kernel: str, bandwidth: float | None
    ) -> Self:
        size = 8 * (panel.n_series * (lags + 1)) ** 2
        count = max(min(SLICES, SLICE_BYTES // size), 2 * SLICES_PER_BANDWIDTH)
        if bandwidth is not None:
            count = max(count, int(SLICES_PER_BANDWIDTH * (positions[-1] + 1) / bandwidth))
        grid = np.linspace(-0.5, positions[-1] + 0.5, min(count, 4 * len(positions)) + 1)
        bounds = np.unique(np.searchsorted(positions, grid))
        check_memory(2.0 * size * len(bounds), "Smoothing this finely", "Use a wider bandwidth, or a window.")
        centres = np.add.reduceat(positions, bounds[:-1]) / np.diff(bounds)
        return cls(Slices.of(panel, lags, guide, bounds), centres, kernel)

    def estimates(self, times: Floats, bandwidth: float, tune: Tuner) -> Iterator[Estimate]:
        kernels = (self._weights(times[k : k + CHAIN], bandwidth) for k in range(0, len(times), CHAIN))
        solver = tune(self._typical(bandwidth))
        chains = each(lambda weights: list(self._chain(weights, solver, bandwidth)), kernels)
        return steps(chain.from_iterable(chains), "Smoothing", len(times))

    def cross_validate(self, tune: Tuner) -> float:
        """The bandwidth whose fits, made without a slice, give that slice the highest likelihood."""
        filled = np.flatnonzero(self.slices.totals[:, 1] > 0)
        held_out = np.unique(filled[((np.arange(FOLDS) + 0.5) * len(filled) / FOLDS).astype(int)])
        span, reach = self.centres[-1] - self.centres[0] + 1, KERNELS[self.kernel][1]
        best, highest, bandwidth = 2 * span, -np.inf, 2 * span
        # One step past a fall, in case it was noise.
        while bandwidth * np.sqrt(reach) >= 3 * span / len(self.slices) and bandwidth > best / NARROWING**2.5:
            try:
                score = self._held_out_likelihood(held_out, bandwidth, tune(self._typical(bandwidth)))
            except DataError:  # too few rows for this method, and narrower kernels have fewer still
                break
            if score > highest:
                best, highest = bandwidth, score
            bandwidth /= NARROWING if bandwidth < span else NARROWING**2
        return float(best)

    def _held_out_likelihood(self, held_out: Ints, bandwidth: float, solver: Solver) -> float:
        def score(folds: Ints) -> float:
            weights = self._weights(self.centres[folds], bandwidth)
            weights[np.arange(len(folds)), folds] = 0.0
            # Cold starts: a warm one would carry what its neighbour learnt from this slice.
            fits = (solver(moments, None).model.whole for moments in self._pooled(weights, bandwidth))
            return sum(
                self.slices[k].count * fit.log_likelihood(self.slices[k]) for k, fit in zip(folds, fits, strict=True)
            )

        return sum(each(score, np.array_split(held_out, min(4, len(held_out)))))

    def _chain(self, weights: Floats, solver: Solver, bandwidth: float) -> Iterator[Estimate]:
        estimate = None
        for moments in self._pooled(weights, bandwidth):
            estimate = solver(moments, estimate)
            yield estimate

    def _typical(self, bandwidth: float) -> Moments:
        return next(self._pooled(self._weights(self.centres[len(self.centres) // 2, None], bandwidth), bandwidth))

    def _weights(self, times: Floats, bandwidth: float) -> Floats:
        shape, reach = KERNELS[self.kernel]
        distance = np.abs(times[:, None] - self.centres) / bandwidth
        return np.where(distance < reach, shape(np.minimum(distance, reach)), 0.0)

    def _pooled(self, weights: Floats, bandwidth: float) -> Iterator[Moments]:
        if (weights @ self.slices.totals[:, 1]).min() < LEAST_ROWS:
            raise DataError(f"A bandwidth of {bandwidth:.3g} rows leaves too few rows near some times. Widen it.")
        step = max(BATCH_CELLS // self.slices.scatters[0].size, 1)
        for first in range(0, len(weights), step):
            used = np.flatnonzero(weights[first : first + step].any(axis=0))
            yield from self.slices.pooled(weights[first : first + step, used[0] : used[-1] + 1], int(used[0]))
