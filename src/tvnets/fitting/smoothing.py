"""A drifting network: the same solver on kernel-weighted moments at many times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.data.clock import longest_step
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.fitting.em import LEAST_FIT_ROWS
from tvnets.fitting.factors import Solver
from tvnets.fitting.input_effects import with_input_effects
from tvnets.fitting.passes import WorkingModel
from tvnets.fitting.slices import Slices
from tvnets.fitting.whole_model import with_residuals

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
CHAIN = 13  # fits in a row that start from one another; the chains run side by side
BATCH_CELLS = 2**23

Tuner = Callable[[Moments], Solver]
"""Gives a solver for many moments like these."""


@dataclass(frozen=True)
class Smoother:
    """Slices of the rows, evenly spaced in the time outside gaps. Times are `positions`: in mean steps from row 0."""

    slices: Slices
    centres: Floats
    kernel: str
    covered: float
    """The time that the rows span, less the gaps."""
    keep_residuals: bool = False
    """Whether the networks get whole models. The many fits of cross-validation need none."""

    @classmethod
    def of(
        cls,
        panel: Panel,
        lags: int,
        working: WorkingModel | None,
        positions: Floats,
        kernel: str,
        bandwidth: float | None,
    ) -> Self:
        """One pass. Without a `bandwidth`, the slices are fine enough for any that cross-validation will try."""
        size = 8 * Layout(panel.n_series, lags).width ** 2
        count = max(min(SLICES, SLICE_BYTES // size), 2 * SLICES_PER_BANDWIDTH)
        waits = np.diff(positions, prepend=0.0)
        gaps = waits > longest_step(waits)
        closed = positions - np.cumsum(np.where(gaps, waits - 1, 0.0))
        covered = float(closed[-1] + 1)
        if bandwidth is not None:
            count = max(count, int(SLICES_PER_BANDWIDTH * covered / bandwidth))
        grid = np.linspace(-0.5, covered - 0.5, min(count, 4 * len(positions)) + 1)
        cuts = np.flatnonzero(waits > max(covered / count, longest_step(waits)))  # gaps too long to lie within a slice
        if bandwidth is None:
            cuts = cuts[np.argsort(-waits[cuts], kind="stable")[:count]]
        bounds = np.union1d(np.searchsorted(closed, grid), cuts)
        check_memory(2.0 * size * len(bounds), "Smoothing this finely", "Use a wider bandwidth, or a window.")
        centres = np.add.reduceat(positions, bounds[:-1]) / np.diff(bounds)
        return cls(Slices.of(panel, lags, working, bounds), centres, kernel, covered)

    @property
    def widest(self) -> float:
        """A bandwidth that gives all rows much the same weight."""
        return 2 * float(self.centres[-1] - self.centres[0] + 1)

    def half_width(self, bandwidth: float) -> float:
        """About the bandwidth of a bounded kernel that smooths as much."""
        return float(bandwidth * np.sqrt(KERNELS[self.kernel][1]))

    def runs(self, duration: float) -> tuple[list[slice], Floats]:
        """The slices, grouped into runs of about that duration, and the time of each run."""
        firsts = np.unique(self.centres // duration, return_index=True)[1].tolist()
        runs = [slice(*ends) for ends in pairwise([*firsts, len(self.centres)])]
        return runs, np.array([self.centres[run].mean() for run in runs])

    def reaches(self, times: Floats, bandwidth: float) -> Bools:
        """Which times have enough rows near them for a fit. A few stray rows between gaps have not."""
        rows = [self.weights(time[None], bandwidth)[0] @ self.slices.counts for time in times]
        enough: Bools = np.array(rows) >= LEAST_FIT_ROWS
        if enough.mean() < 0.5:
            raise _too_narrow(bandwidth)
        return enough

    def estimates(self, times: Floats, bandwidth: float, tune: Tuner) -> Iterator[Estimate]:
        """The network at each of `times`."""
        kernels = (self.weights(times[k : k + CHAIN], bandwidth) for k in range(0, len(times), CHAIN))
        solver = tune(self.typical(bandwidth))
        chains = each(lambda weights: list(self._chain(weights, solver, bandwidth)), kernels)
        return steps(chain.from_iterable(chains), "Smoothing", len(times))

    def _chain(self, weights: Floats, solver: Solver, bandwidth: float) -> Iterator[Estimate]:
        estimate = None
        for moments in self.pooled(weights, bandwidth):
            estimate = solver(moments, estimate)
            yield (with_residuals if self.keep_residuals else with_input_effects)(estimate, moments)

    def typical(self, bandwidth: float) -> Moments:
        """The moments at the middle of the record, taken at a full slice, which is not among stray rows."""
        rows = self.slices.counts
        full = np.flatnonzero(rows >= np.median(rows))
        middle = full[np.argmin(np.abs(full - len(rows) // 2))]
        return next(self.pooled(self.weights(self.centres[middle, None], bandwidth), bandwidth))

    def weights(self, times: Floats, bandwidth: float) -> Floats:
        """The kernel's weight for each time and slice."""
        shape, reach = KERNELS[self.kernel]
        distance = np.abs(times[:, None] - self.centres) / bandwidth
        return np.where(distance < reach, shape(np.minimum(distance, reach)), 0.0)

    def pooled(self, weights: Floats, bandwidth: float) -> Iterator[Moments]:
        """The moments under each row of kernel weights, a batch at a time."""
        if (weights @ self.slices.counts).min() < LEAST_FIT_ROWS:
            raise _too_narrow(bandwidth)
        step = max(BATCH_CELLS // self.slices.scatters[0].size, 1)
        for first in range(0, len(weights), step):
            used = np.flatnonzero(weights[first : first + step].any(axis=0))
            yield from self.slices.pooled(weights[first : first + step, used[0] : used[-1] + 1], int(used[0]))


def _too_narrow(bandwidth: float) -> DataError:
    return DataError(f"A bandwidth of {bandwidth:.3g} rows leaves too few rows near some times. Widen it.")
