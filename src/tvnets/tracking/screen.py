"""A cheap test of each block of a stream, which says when the monitor should look for a break.

It raises no alarm, so its constants decide only how soon one comes, and at what cost.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import chdtri

from tvnets.changepoint.bins import SIZE_VARIANCE
from tvnets.changepoint.monitor import BIN, optimism
from tvnets.changepoint.scores import Scorer
from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.core.design import Design
from tvnets.core.fast_math import f32

MEMORIES = (2, 6, 18)  # blocks, of the recent means
BASELINE = 64  # blocks, at most, of the means that they are compared with
LEVEL = 0.002  # the chance that one kind of statistic calls for a look, at one memory
RATE, SIZE_RATE = 1 / 128, 1 / 32  # at which variances are learned; volatility raises those of own sizes manyfold
SCREEN_START = 24 * BIN  # rows before a fresh fit, from which the baseline is learned
COMMON = 4  # statistics of all series together


@dataclass
class Screen:
    """Each statistic's recent departures from its baseline."""

    blocks: int
    baseline: Floats
    recent: Floats
    """(memories, statistics): the weighted means of the departures, scaled to unit variance."""
    variances: Floats
    """Of those, which real data make larger."""

    @classmethod
    def start(cls, scorer: Scorer, design: Design, stop: int) -> Self:
        """From the rows before `stop` that the `scorer` was fitted to."""
        recent = np.zeros((len(MEMORIES), _by_statistic(design.n_series, design.lags).shape[1]), np.float32)
        screen = cls(0, recent[0].copy(), recent, np.ones_like(recent))
        for row in range(stop - SCREEN_START, stop, BIN):
            if len((block := design.between(row, row + BIN)).rows):
                screen.add(scorer, block)
        cells = (2 * np.array(MEMORIES) - 1) * BIN * design.n_series
        screen.variances[:, 0] += optimism(scorer.model, design) ** 2 * cells / SIZE_VARIANCE
        return screen

    def add(self, scorer: Scorer, block: Design) -> int:
        """The shortest memory in which something has moved, or 0 if nothing has."""
        errors = scorer.model.residuals(block.values) / scorer.error_size
        shocks, statistics = errors @ scorer.whiten_errors, np.empty_like(self.baseline)
        _statistics(errors, shocks, scorer.past(block), scorer.vanishing, statistics)
        self.blocks += 1
        state, pairs = (self.baseline, self.recent, self.variances), block.n_series * (block.n_series - 1) // 2
        first = COMMON + 2 * block.n_series
        for k, edges in enumerate([slice(first, len(statistics) - pairs), slice(len(statistics) - pairs, None)]):
            statistics[2 + k] = _persistence(statistics[edges], self.baseline[edges], self.recent[1, edges])
        return _add(statistics, min(self.blocks, BASELINE), *state, _by_statistic(block.n_series, block.lags))


@cache
def _by_statistic(n: int, lags: int) -> Floats:
    """For each of `_statistics`, the limit on its square over its variance, that one's learning rate, and a floor.

    Departures that turn back are no sign of a change, so `_persistence` is not followed below zero.
    """
    sizes = np.array([2, 2, n, n, lags * n * n, n * (n - 1) // 2])
    rates, floors = [RATE, RATE, SIZE_RATE, RATE, RATE, RATE], [-np.inf, 0, -np.inf, -np.inf, -np.inf, -np.inf]
    return np.repeat([chdtri(1, LEVEL / np.maximum(sizes, 1)), rates, floors], sizes, axis=1).astype(np.float32)


@compiled
def _statistics(errors: Floats, shocks: Floats, past: Floats, vanishing: Floats, found: Floats) -> None:
    """Each has about unit variance. First come the log size of all shocks, and how far the edges have weakened.

    Two places are left for `_persistence`. Then come each series' own log size and its mean, and the correlations of
    the shocks with the past and with each other.
    """
    (rows, n), width = errors.shape, past.shape[1]
    sums, squares = np.zeros((3, n)), np.full(n + width, 1e-30)
    for t in range(rows):
        for i in range(n):
            sums[0, i] += abs(shocks[t, i])
            sums[1, i] += abs(errors[t, i])
            sums[2, i] += errors[t, i]
            squares[i] += shocks[t, i] ** 2
        for j in range(width):
            squares[n + j] += past[t, j] ** 2
    common = np.log(sums[0].mean() / rows + 1e-30)
    found[0] = common * np.sqrt(rows * n / SIZE_VARIANCE)
    for i in range(n):
        found[COMMON + i] = (np.log(sums[1, i] / rows + 1e-30) - common) * np.sqrt(rows / SIZE_VARIANCE)
        found[COMMON + n + i] = sums[2, i] / (sums[1, i] + 1e-30) * np.sqrt(2 * rows / np.pi)
    granger, pairs = shocks.T @ past, shocks.T @ shocks
    scales, at, along, length = np.sqrt(np.sqrt(rows) / squares), COMMON + 2 * n, 0.0, 1e-30
    for i in range(n):
        row = found[at + i * width :]
        for j in range(width):
            row[j] = granger[i, j] * scales[i] * scales[n + j]
            along, length = along + row[j] * vanishing[i, j], length + vanishing[i, j] ** 2
    found[1], at = along / np.sqrt(length), at + n * width
    for i in range(1, n):
        row = found[at + i * (i - 1) // 2 :]
        for j in range(i):
            row[j] = pairs[i, j] * scales[i] * scales[j]


@compiled
def _persistence(statistics: Floats, baseline: Floats, recent: Floats) -> float:
    """How far the departures go on in their recent direction. Many small changes show here, and in no single one."""
    along, length = f32(0), f32(1e-9)
    for k in range(len(statistics)):
        along, length = along + (statistics[k] - baseline[k]) * recent[k], length + recent[k] * recent[k]
    return float(along / np.sqrt(length))


@compiled
def _add(statistics: Floats, count: int, baseline: Floats, recent: Floats, variances: Floats, given: Floats) -> int:
    """Departures from the mean of the `count` − 1 blocks before are uncorrelated (Brown, Durbin and Evans, 1975)."""
    scale, limits, rates, floors, moved = f32(np.sqrt(1 - 1 / count)), given[0], given[1], given[2], 0
    for k in range(len(statistics)):
        departure = statistics[k] - baseline[k]
        baseline[k], statistics[k] = baseline[k] + departure / f32(count), departure * scale
    for m in range(len(MEMORIES) - 1, -1, -1):
        kept, beyond = f32(1 - 1 / MEMORIES[m]), 0
        fresh, means, usual = np.sqrt(f32(1) - kept * kept), recent[m], variances[m]
        for k in range(len(statistics)):
            means[k] = max(kept * means[k] + fresh * statistics[k], floors[k])
            square, limit = means[k] * means[k], limits[k] * max(usual[k], f32(1))
            usual[k] += rates[k] * (min(square, limit) - usual[k])
            beyond += square > limit
        moved = MEMORIES[m] if beyond else moved
    return moved
