"""Evidence that the errors have changed in size or in mean, judged against how much they wander anyway."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.arrays import Floats
from tvnets.compiled import kernel
from tvnets.tracking.cleaning import ERROR, SIZE, Lines
from tvnets.tracking.tape import Tape

LENGTHS = 2 ** np.arange(3, 10)  # windows whose spread is measured
LEAST_WINDOWS = 4  # of a length, to measure it
CLUSTERED = 5.0  # degrees of freedom of the variance that wandering adds: volatile spells have heavy tails
RISE = 8.0  # the expected squared score of a slight rise in all the errors
EFFECT = 2.0  # the expected squared shift, in variances of one row


@dataclass
class Sizes:
    """Rows of [log size of each error, their mean, each error], the last over its series' recent size."""

    usual: Floats
    """Each series' typical error."""
    mean: Floats
    noise: Floats
    """The variance of each column."""
    wander: Floats
    """For each of `LENGTHS`, the variance of each column's sum over such a window, per row."""
    windows: Floats
    """How many separate windows of each length that was measured on."""
    slack: float
    """A shift in log size that a young fit's learning can explain."""
    recent: Tape
    totals: Floats
    count: int

    @classmethod
    def of(cls, lines: Lines, spent: float, longest: int, before: Sizes | None) -> Self:
        """`spent` is the number of coefficients in an average equation. The spreads of `before` count as a prior."""
        usual, count, blank = np.median(lines.cells[:, SIZE], axis=0), len(lines.rows), np.empty(0)
        width = 2 * len(usual) + 1
        rows = _features(lines.cells, usual, np.full(width, np.nan))
        seen = ~np.isnan(rows)
        mean = np.where(seen, rows, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        rows = _features(lines.cells, usual, mean)
        tape = Tape.blank(longest, (width,))
        sizes = cls(usual, mean, blank, blank, blank, 2 * spent / count, tape, rows.sum(axis=0), count)
        tape.extend(rows[-longest:])
        sizes._measure(rows - rows.mean(axis=0), before)
        return sizes

    def _measure(self, rows: Floats, before: Sizes | None) -> None:
        count, n = len(rows), len(self.usual)
        least = np.concatenate([np.full(n, 0.25), [0.25 / n], np.full(n, 0.5)])  # half of what Gaussian errors give
        self.noise = np.maximum(np.mean(rows**2, axis=0), least)
        sums = np.vstack([np.zeros(rows.shape[1]), np.cumsum(rows, axis=0)])
        self.wander = np.zeros((len(LENGTHS), rows.shape[1]))
        self.windows = np.where(count >= LEAST_WINDOWS * LENGTHS, count / LENGTHS - 1, 0.0)
        for k, length in enumerate(LENGTHS[self.windows > 0]):
            moving = sums[length :: length // 4] - sums[: -length : length // 4]
            self.wander[k] = np.mean(moving**2, axis=0) / (length * (1 - length / count))
        if before:
            carried = np.maximum(before.windows - self.windows, 0)[:, None] / 2
            total = self.windows[:, None] + carried
            self.wander = (self.windows[:, None] * self.wander + carried * before.wander) / np.maximum(total, 1)
            self.windows = total[:, 0]
        self.wander = np.maximum.accumulate(np.maximum(self.wander, self.noise), axis=0)

    def add(self, lines: Lines) -> None:
        rows = _features(lines.cells, self.usual, self.mean)
        self.recent.extend(rows)
        self.totals += rows.sum(axis=0)
        self.count += len(rows)

    def evidence(self, windows: Floats) -> tuple[Floats, Floats]:
        """For ascending windows of the last rows, log Bayes factors: of scale, level and a rise, and of each column."""
        rows = self.recent.last(int(windows[-1]))
        return _scan(rows, windows, self.totals, self.count, self.noise, self.wander, self.windows, self.slack)


@kernel
def _features(cells: Floats, usual: Floats, mean: Floats) -> Floats:
    """Unknown errors get the mean. The logarithm is softened near 0, which keeps most of a square's power."""
    n = len(usual)
    rows = np.empty((len(cells), 2 * n + 1))
    for t in range(len(rows)):
        total = 0.0
        for i in range(n):
            error = cells[t, ERROR, i]
            rows[t, i], rows[t, n + 1 + i] = mean[i], mean[n + 1 + i]
            if not np.isnan(error):
                rows[t, i] = np.log(0.3 + min((error / usual[i]) ** 2, 100.0))
                rows[t, n + 1 + i] = min(max(error / cells[t, SIZE, i], -3.0), 3.0)
            total += rows[t, i]
        rows[t, n] = total / n
    return rows


@kernel
def _scan(
    rows: Floats,
    windows: Floats,
    totals: Floats,
    count: int,
    noise: Floats,
    wander: Floats,
    measured: Floats,
    slack: float,
) -> tuple[Floats, Floats]:
    """Bayes factors are averaged over the series, not multiplied, which holds however the series depend."""
    width = len(totals)
    n, sums, done = width // 2, np.zeros(width), 0
    evidence, each = np.full((len(windows), 3), -np.inf), np.full((len(windows), width), -np.inf)
    for w in range(len(windows)):
        size = int(windows[w])
        for t in range(len(rows) - size, len(rows) - done):
            for j in range(width):
                sums[j] += rows[t, j]
        done, level = size, 0
        while level + 1 < len(measured) and 8 << level < size:
            level += 1
        if measured[level] < LEAST_WINDOWS - 1:
            continue
        scale = shift = 0.0
        for j in range(width):
            now = sums[j] / size
            apart = abs(now - (totals[j] - sums[j]) / (count - size))
            apart = max(apart - slack, 0.0) if j <= n else min(apart, abs(now))  # errors that return to 0 are no news
            variance = wander[level, j] * (1 / size + 1 / (count - size))
            excess = 1 - noise[j] / wander[level, j]
            freedom = 1 / (1 / (2 * measured[level]) + excess**2 / CLUSTERED)
            score = (freedom - 0.5) * np.log1p(apart**2 / (variance * freedom))  # Student's t, as a normal's square
            ratio = max(EFFECT * noise[j] / variance, 9.0)
            each[w, j] = min((score * ratio / (1 + ratio) - np.log1p(ratio)) / 2, 300.0)
            if j == n and now > totals[j] / count:
                evidence[w, 2] = np.log(2) + min(score * RISE / (1 + RISE) - np.log1p(RISE), 600.0) / 2
            if j <= n:
                scale += np.exp(each[w, j]) * (0.5 if j == n else 0.5 / n)
            else:
                shift += np.exp(each[w, j]) / n
        evidence[w, 0], evidence[w, 1] = np.log(scale), np.log(shift)
    return evidence, each
