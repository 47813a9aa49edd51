"""How much shared volatility inflates each pair's test, once rows are weighted.

A test of a pair takes the mean of a product uv, and assumes that its variance is E[u²]E[v²]. Series whose turbulent
spells coincide make it E[u²v²] instead. Row weights undo what all series share; this undoes what only some do.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.compiled import compiled
from tvnets.core.threads import each
from tvnets.noise.tails import StudentT, row_distances

NEGLIGIBLE = 1.15  # under this factor a 5% test keeps a size below 7%, and no refit is made for it
NORMAL_VARIANCE = 2.0  # of the square of a standard normal
NOISE_MARGIN = 2 * 2**0.5  # two standard errors of a mean of n² such squares, as a share of it, times n


@dataclass(frozen=True)
class Squares:
    """For each row, the innovation's size as a whole and in each series."""

    distances: Floats
    observed: Floats
    present: Floats
    """The square of each series' innovation given the others', with NaN where it was filled in."""

    @classmethod
    def of(cls, residuals: Floats, filled: Bools | None, precision: Floats, held: tuple[int, ...] = ()) -> Self:
        scores = residuals @ precision
        present = np.empty(scores.shape, np.float32)
        _square_present(scores, 1 / precision.diagonal(), present)
        if filled is not None:
            present[filled] = np.nan
        return cls(*row_distances(residuals, scores, filled, precision, held), present)

    @classmethod
    def joined(cls, parts: list[Squares]) -> Self:
        return cls(*(np.concatenate(field) for field in zip(*(vars(part).values() for part in parts), strict=True)))


def past_squares(lagged: Floats, mean: Floats, scales: Floats) -> Floats:
    """For each lagged row, the sum of squares of each series' standardised past."""
    squares = np.zeros((len(lagged), len(mean)), np.float32)
    _square_past(lagged, mean, scales**-2.0, squares)
    return squares


def sandwich_ratios(products: Floats, left: Floats, right: Floats, rows: float) -> Floats:
    """E[u²v²] / E[u²]E[v²], from Σk²u²v², Σku² and Σkv² under kernel weights k that are worth that many rows."""
    return np.asarray(products * rows / (left[..., None] * right[..., None, :]))


def sandwich_factors(squares: Squares, past: Floats | None, tails: StudentT | None, precision: Floats) -> Floats:
    """E[u²v²] / E[u²]E[v²] for each Granger pair if there is a `past`, then for each contemporaneous one.

    It overwrites `squares.present` and `past`.
    """
    present, (rows, n) = squares.present, squares.present.shape
    weights = tails.weights(squares.distances, squares.observed) if tails else np.ones(rows)
    others = [present] if past is None else [past, present]
    mean_squares = [_standardise(other, weights) for other in others]
    products = np.array(list(each(lambda other: present.T @ other, others, 4.0 * rows * n * n)), float)
    sums = np.full(n, float(rows))
    ratios = sandwich_ratios(products + rows, sums, sums, rows) - 1  # the products are of deviations from means of 1
    root = np.sqrt(precision.diagonal())
    ratios[-1] = (1 + ratios[-1]) / (1 + 2 * (precision / root / root[:, None]) ** 2) - 1  # as for a Gaussian pair
    if tails and past is not None:
        ratios[0] = tails.sandwich(1 + ratios[0], n) - 1
    np.fill_diagonal(ratios[-1], 0.0)
    for excess, mean_square in zip(ratios, mean_squares, strict=True):
        # Keep the share of the excess that sampling noise under light tails does not explain.
        noise, seen = NORMAL_VARIANCE * min(mean_square, NORMAL_VARIANCE) / rows, float(np.vdot(excess, excess)) / n**2
        excess *= max(1 - (1 + NOISE_MARGIN / n) * noise / seen, 0.0) if seen > 0 else 0.0
    return 1 + np.maximum(ratios, 0)


@compiled
def _square_present(scores: Floats, variances: Floats, present: Floats) -> None:
    """`scores` are the residuals times the precision. The cap keeps products within single precision."""
    for t in range(len(scores)):
        for j in range(len(variances)):
            present[t, j] = min(scores[t, j] ** 2 * variances[j], 1e15)


@compiled
def _square_past(lagged: Floats, mean: Floats, units: Floats, squares: Floats) -> None:
    n = len(mean)
    for t in range(len(lagged)):
        for first in range(n, lagged.shape[1], n):
            row = lagged[t, first:]
            for j in range(n):
                squares[t, j] += (row[j] - mean[j]) ** 2 * units[j]


@compiled
def _standardise(squares: Floats, weights: Floats) -> float:
    """Weight the squares, and turn them into deviations from their means, as shares. Returns their mean square."""
    rows, n = squares.shape
    totals, counts, mean_square = np.zeros(n), np.zeros(n), 0.0
    for t in range(rows):
        for j in range(n):
            seen = squares[t, j] == squares[t, j]
            totals[j] += weights[t] * squares[t, j] if seen else 0.0
            counts[j] += seen
    for j in range(n):
        totals[j] = counts[j] / totals[j] if totals[j] > 0 else np.nan
    for t in range(rows):
        for j in range(n):
            deviation = weights[t] * squares[t, j] * totals[j] - 1
            deviation = deviation if deviation == deviation else 0.0
            squares[t, j] = deviation
            mean_square += deviation * deviation
    return mean_square / squares.size
