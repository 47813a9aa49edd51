"""Evidence that edges have changed, from the correlations of a fixed model's errors with each other and the past."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.arrays import Floats
from tvnets.compiled import kernel
from tvnets.model import Model
from tvnets.tracking.cleaning import FILLED, SIZE, Lines
from tvnets.tracking.tape import Tape
from tvnets.tracking.whitening import whitening, whitening_of_past

CLIP = 3.5  # standard deviations
EFFECT = 0.1  # the expected squared change in an edge's correlations, summed over its lags
KNOWN = 12.0  # how many times likelier an edge is to change than an absent one is to appear
HORIZON = 16  # lags of autocorrelation that count towards a sum's variance
SLOW_SHARE, SLOW_ROWS = 0.05, 25  # the share of the errors' variance that is taken to be slow, and how slow
OWN_INFLATION = 2.0  # a short window biases a series' correlation with its own past by about one standard error


@dataclass
class Links:
    """Whitened lagged rows f = [errors, past], in which a change of one edge moves about one correlation per lag.

    The model and the whitening stay fixed, so while nothing changes the rows are stationary, however poor the model.
    """

    model: Model
    whiten_errors: Floats
    whiten_past: Floats
    mean: Floats
    """Of the past in a lagged row."""
    gain: Floats
    """Scales each column of f to a mean square of 1."""
    inflation: Floats
    """The variance of each correlation, over what independent Gaussian rows would give."""
    edges: Floats
    """The correlations that would appear if each edge vanished."""
    recent: Tape
    products: Floats
    powers: Floats
    """The sums of f and of its squares."""
    count: int

    @classmethod
    def of(cls, model: Model, lines: Lines, longest: int) -> Self:
        n, count = model.n_series, len(lines.rows)
        errors, mean = _errors(model, lines), lines.values[:, n:].mean(axis=0)
        past = lines.values[:, n:] - mean
        whiten_errors, _ = whitening(errors.T @ errors / count, count)
        whiten_past, coef = whitening_of_past(past.T @ past / count, count, model.coef)
        size, diagonal = np.sqrt(np.mean(lines.cells[:, SIZE] ** 2, axis=0)), np.sqrt(model.precision.diagonal())
        edges = np.hstack(
            [model.precision / np.outer(diagonal, diagonal), -coef * (whiten_errors.diagonal() / size)[:, None]]
        )
        own = np.tile(np.eye(n, dtype=bool), model.lags + 1)
        edges[own] = 0.0
        rows = _bounded(errors @ whiten_errors, past @ whiten_past, lines.cells, np.ones(own.shape[1]))
        gain = 1 / np.sqrt(np.maximum(np.mean(rows**2, axis=0), 1e-6))
        rows *= gain
        inflation = _inflation(rows, n) * np.where(own, OWN_INFLATION, 1.0)
        recent, totals = Tape.blank(longest, (len(gain),)), (np.zeros(own.shape), np.zeros((2, len(gain))))
        recent.extend(rows[-longest:])
        _accumulate(rows, *totals)
        return cls(model, whiten_errors, whiten_past, mean, gain, inflation, edges, recent, *totals, count)

    def whitened(self, lines: Lines) -> Floats:
        n = self.model.n_series
        errors = _errors(self.model, lines) @ self.whiten_errors
        return _bounded(errors, (lines.values[:, n:] - self.mean) @ self.whiten_past, lines.cells, self.gain)

    def add(self, lines: Lines) -> None:
        rows = self.whitened(lines)
        _accumulate(rows, self.products, self.powers)
        self.recent.extend(rows)
        self.count += len(rows)

    def evidence(self, windows: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
        """For ascending windows of the last rows: the log Bayes factors, and the mean χ² of a correlation.

        Both are (windows, 2), for Granger and contemporaneous edges, and so is `dispersion`, which divides each χ².
        """
        return _scan(self.recent.last(int(windows[-1])), windows, dispersion, *self._reference)[:2]

    def explain(self, window: int, dispersion: Floats) -> tuple[Floats, Floats, Floats]:
        """For one window: the two log Bayes factors, and each edge's odds of having changed, and its χ²."""
        found = _scan(self.recent.last(window), np.array([float(window)]), dispersion[None], *self._reference)
        return found[0][0], found[2], found[3]

    @property
    def _reference(self) -> tuple[Floats, Floats, int, Floats, Floats]:
        return self.products, self.powers, self.count, self.inflation, self.edges


def _errors(model: Model, lines: Lines) -> Floats:
    """Each error over its series' recent size, so that volatility drops out."""
    return np.asarray(model.residuals(lines.values) / lines.cells[:, SIZE])


def _inflation(rows: Floats, n: int) -> Floats:
    """Bartlett's factor for autocorrelation, times the factor for sizes that rise and fall together.

    A fit hides a slow part of its errors from the rows that it has seen, and slow series then correlate with that part
    by chance. So the errors are assumed to have one.
    """
    count, squares = len(rows), rows**2
    ahead = np.array([np.einsum("tj,tj->j", rows[h:], rows[:-h]) for h in range(1, HORIZON + 1)]) / count
    # Short rows understate an autocorrelation, but a noisy estimate would hide real changes in quick series.
    slow = np.abs(ahead[HORIZON // 2 :].mean(axis=0)) * (1 + 4 * HORIZON / count) - 2 / np.sqrt(HORIZON * count / 2)
    slow = np.maximum(slow, 0)
    slow[n:] = np.tile(np.minimum(slow[n:].reshape(-1, n).sum(axis=0), 1), rows.shape[1] // n - 1)  # lags share it
    serial = np.maximum(1 + 2 * ahead[:, :n].T @ ahead, 1) + 2 * SLOW_ROWS * (SLOW_SHARE + 1 / np.sqrt(count)) * slow
    together = squares[:, :n].T @ squares / count - 3 / np.sqrt(count)  # less its own standard error
    return np.asarray(serial * np.maximum(together, 1) * (1 + n / count))  # the whitening fits its own rows too well


@kernel
def _bounded(errors: Floats, past: Floats, cells: Floats, gain: Floats) -> Floats:
    """Join the two parts, give each row a bounded length, and clip each cell."""
    n, width = errors.shape[1], len(gain)
    rows = np.empty((len(errors), width))
    for t in range(len(rows)):
        for j in range(width):
            rows[t, j] = past[t, j - n] if j >= n else 0.0 if cells[t, FILLED, j] else errors[t, j]
        for start, stop in ((0, n), (n, width)):
            total = 0.0
            for j in range(start, stop):
                total += rows[t, j] ** 2
            factor = np.sqrt((5 + stop - start) / (5 + total))
            for j in range(start, stop):
                rows[t, j] = gain[j] * min(max(rows[t, j] * factor, -CLIP), CLIP)
    return rows


@kernel
def _accumulate(rows: Floats, products: Floats, powers: Floats) -> None:
    n, width = products.shape
    errors = np.empty((n, len(rows)))
    for t in range(len(rows)):
        for j in range(width):
            powers[0, j] += rows[t, j]
            powers[1, j] += rows[t, j] ** 2
        for i in range(n):
            errors[i, t] = rows[t, i]
    more = np.dot(errors, rows)
    for i in range(n):
        for j in range(width):
            products[i, j] += more[i, j]


@kernel
def _scan(
    rows: Floats,
    windows: Floats,
    dispersion: Floats,
    all_products: Floats,
    all_powers: Floats,
    count: int,
    inflation: Floats,
    edges: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Compare each window's correlations with those of the rows before it. The last two results are the last's."""
    n, width = all_products.shape
    products, powers, done = np.zeros((n, width)), np.zeros((2, width)), 0
    evidence, typical = np.full((len(windows), 2), -np.inf), np.ones((len(windows), 2))
    chance, statistic = np.zeros((2, n, n)), np.zeros((2, n, n))
    inside, outside, scores = np.empty((2, width)), np.empty((2, width)), np.empty((n, width))
    for w in range(len(windows)):
        size = int(windows[w])
        _accumulate(rows[len(rows) - size : len(rows) - done], products, powers)
        done, variance = size, 1 / (size - 2.0) + 1 / (count - size - 2.0)
        for j in range(width):
            inside[0, j], inside[1, j] = _standardising(powers[0, j], powers[1, j], size)
            outside[0, j], outside[1, j] = _standardising(
                all_powers[0, j] - powers[0, j], all_powers[1, j] - powers[1, j], count - size
            )
        for i in range(n):
            for j in range(width):
                now = products[i, j] * inside[0, i] * inside[0, j] - inside[1, i] * inside[1, j]
                rest = all_products[i, j] - products[i, j]
                before = rest * outside[0, i] * outside[0, j] - outside[1, i] * outside[1, j]
                scores[i, j] = now * (1 + now * now / 4) - before * (1 + before * before / 4)  # about Fisher's z
        for kind in range(2):
            first, last = (1, width // n) if kind == 0 else (0, 1)
            if n > kind and last > first:
                evidence[w, kind], typical[w, kind] = _mixture(
                    scores, inflation, edges, first, last, variance, dispersion[w, kind], chance[kind], statistic[kind]
                )
    return evidence, typical, chance, statistic


@kernel
def _standardising(total: float, squares: float, count: int) -> tuple[float, float]:
    """A column's a and b, with which its correlation with another is Σxy·a·a′ − b·b′. A flat one has none."""
    factor = 1 / np.sqrt(max(squares - total**2 / count, 0.1 * count))
    return factor, factor * total / np.sqrt(count)


@kernel
def _mixture(
    scores: Floats,
    inflation: Floats,
    edges: Floats,
    first: int,
    last: int,
    variance: float,
    dispersion: float,
    chance: Floats,
    statistic: Floats,
) -> tuple[float, float]:
    """The log Bayes factor that a few, some or many edges changed, and the mean χ² with outliers capped.

    A changed edge's correlations move by a normal amount. One that exists may also just vanish.
    """
    n, lags = len(scores), last - first
    pairs = n * n if first else n * (n - 1) // 2
    vanish, known = np.zeros((n, n)), np.zeros((n, n))
    typical = 0.0
    for i in range(n):
        reach = n if first else i
        for j in range(reach):
            statistic[i, j] = 0.0
        for k in range(first, last):
            score, factor, edge = scores[i, k * n :], inflation[i, k * n :], edges[i, k * n :]
            for j in range(reach):
                weight = 1 / (variance * factor[j])
                statistic[i, j] += weight * score[j] ** 2
                vanish[i, j] += weight * edge[j] * (score[j] - edge[j] / 2)
                known[i, j] += abs(edge[j])
        for j in range(reach):
            typical += min(statistic[i, j], lags + 3 * np.sqrt(2.0 * lags)) / (lags * pairs)
    dispersion = max(dispersion, typical - 0.25 - 2 / np.sqrt(pairs * lags))
    ratio = EFFECT / (lags * variance * dispersion)
    slope, price = ratio / (1 + ratio) / (2 * dispersion), lags * np.log1p(ratio) / 2
    shares = (min(0.3 / pairs, 0.02), min(0.3 * np.sqrt(n) / pairs, 0.05), min(0.45 * n / pairs, 0.1))
    totals, running = np.zeros(3), np.ones(3)
    for i in range(n):
        for j in range(n if first else i):
            odds, likelier = np.exp(min(slope * statistic[i, j] - price, 100.0)), 1.0
            if known[i, j]:
                odds, likelier = (odds + np.exp(min(vanish[i, j] / dispersion, 100.0))) / 2, KNOWN
            for m in range(3):
                running[m] *= 1 + min(likelier * shares[m], 0.3) * (odds - 1)
                if not 1e-100 < running[m] < 1e100:
                    totals[m], running[m] = totals[m] + np.log(running[m]), 1.0
            chance[i, j] = odds * min(likelier * shares[1], 0.3)
            statistic[i, j] /= dispersion
    best, total = -np.inf, 0.0
    for m in range(3):
        totals[m] += np.log(running[m])
        best = max(best, totals[m])
    for m in range(3):
        total += np.exp(totals[m] - best) / 3
    return best + np.log(total), typical
