"""Quantile regression by the simplex method, for windows that each start from the last one's solution.

It minimises Σₜ uₜ(τ − 1[uₜ < 0]). A solution fits as many rows exactly as it has coefficients: the basis. Each pivot
frees one of them and moves along that edge to its minimum, past any rows that change sign (Barrodale and Roberts).
"""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled

TIE_BREAK = 1e-10  # noise of this size in the standardised targets keeps ties from stalling the search
FLAT = 1e-9  # a slope or a pivot under this is rounding
FRESH_INVERSE = 64  # pivots, after which rounding is cleared from the basis' inverse
MOST_PIVOTS = 1000  # for each coefficient; about ten are needed


def quantile_regressions(past: Floats, targets: Floats, firsts: Ints, stops: Ints, quantile: float) -> Floats:
    """The coefficients of standardised `targets` (rows, series) on `past`, as (windows, series, columns).

    The windows must ascend. One without a unique solution gets NaN.
    """
    solutions = np.empty((targets.shape[1], len(firsts), past.shape[1]))
    noise = TIE_BREAK * np.random.default_rng(0).standard_normal(len(past))
    for target, solution in zip(np.ascontiguousarray(targets.T), solutions, strict=True):
        _follow(np.ascontiguousarray(past), target, target + noise, firsts, stops, quantile, solution)
    return solutions.swapaxes(0, 1)


@compiled
def _follow(x: Floats, exact: Floats, y: Floats, firsts: Ints, stops: Ints, quantile: float, solutions: Floats) -> None:
    """A row of the basis that lies before the window costs nothing, and so goes first. At the start all are such."""
    k = x.shape[1]
    basis, matrix, inverse, fitted, pivots = np.full(k, -1), np.eye(k), np.eye(k), np.zeros(k), 0
    for window in range(len(firsts)):
        first, rows = firsts[window], x[firsts[window] : stops[window]]
        errors = y[first : stops[window]] - rows @ (inverse @ fitted)
        solutions[window] = np.nan
        for _ in range(MOST_PIVOTS * k):
            pulls = np.where(errors < 0, quantile - 1, quantile)
            for j in range(k):
                if basis[j] >= first:
                    errors[basis[j] - first] = pulls[basis[j] - first] = 0.0
            leaving, sign, slope = _steepest_edge((pulls @ rows) @ inverse, inverse, basis, first, quantile)
            if leaving < 0:
                values = exact[basis]
                solutions[window] = inverse @ values
                solutions[window] += inverse @ (values - matrix @ solutions[window])
                break
            rates = rows @ (sign * inverse[:, leaving])
            entering = _line_search(errors, rates, slope)
            if entering < 0:
                break
            errors -= errors[entering] / rates[entering] * rates
            basis[leaving], matrix[leaving], fitted[leaving] = first + entering, rows[entering], y[first + entering]
            _exchange(inverse, rows[entering] @ inverse, leaving)
            pivots += 1
            if pivots % FRESH_INVERSE == 0:
                inverse = np.ascontiguousarray(np.linalg.inv(matrix))


@compiled
def _steepest_edge(
    pulls: Floats, inverse: Floats, basis: Ints, first: int, quantile: float
) -> tuple[int, float, float]:
    """Which row of the basis to free, or −1 at the minimum; which way its fit then moves; and the loss's slope."""
    leaving, sign, slope, steepest = -1, 1.0, 0.0, 0.0
    for j in range(len(basis)):
        if basis[j] < first:
            return j, 1.0 if pulls[j] > 0 else -1.0, -abs(pulls[j])
        up, down = 1 - quantile - pulls[j], quantile + pulls[j]
        if min(up, down) < -FLAT:
            length = 0.0
            for i in range(len(basis)):
                length += inverse[i, j] ** 2
            if min(up, down) ** 2 / length > steepest:
                leaving, sign, slope, steepest = (
                    j,
                    1.0 if up < down else -1.0,
                    min(up, down),
                    min(up, down) ** 2 / length,
                )
    return leaving, sign, slope


@compiled
def _line_search(errors: Floats, rates: Floats, slope: float) -> int:
    """The row at whose change of sign the slope stops being negative, by a weighted quickselect, or else −1."""
    rows, steps, count = np.empty(len(errors), np.int64), np.empty(len(errors)), 0
    for t in range(len(errors)):
        if errors[t] * rates[t] > 0 and abs(rates[t]) > FLAT:
            rows[count], steps[count] = t, errors[t] / rates[t]
            count += 1
    low, high, best = 0, count, -1
    while low < high:
        middle = (low + high) // 2
        row, step, split, gained = rows[middle], steps[middle], low, 0.0
        high -= 1
        rows[middle], steps[middle] = rows[high], steps[high]
        for a in range(low, high):
            if steps[a] < step:
                gained += abs(rates[rows[a]])
                rows[a], rows[split], steps[a], steps[split] = rows[split], rows[a], steps[split], steps[a]
                split += 1
        if slope + gained + abs(rates[row]) >= -FLAT:
            best, high = row, split
        else:
            slope, low = slope + gained + abs(rates[row]), split
    return best


@compiled
def _exchange(inverse: Floats, shares: Floats, leaving: int) -> None:
    """Update the basis' inverse for a new row, which is `shares` times the old ones."""
    for i in range(len(inverse)):
        pivot = inverse[i, leaving] / shares[leaving]
        for j in range(len(inverse)):
            inverse[i, j] -= pivot * shares[j]
        inverse[i, leaving] = pivot
