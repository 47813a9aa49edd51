"""How much a pair's test overstates its evidence where a few large values may coincide by chance.

Between unrelated series the sum of products Σuv / √rows has unit variance, but its third and fourth cumulants are the
products of the two series' own, over √rows and over rows. Its tail is taken to be that of a sum of jumps of ±c with
those cumulants, which is exact for rare events. benchmarks/calibration/unrelated.py counts the false edges left.
"""

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.core.linalg import JITTER

NOT_NORMAL = 0.001  # the level of Jarque and Bera's test over all series. Short of it, nothing changes.
FALSE_EDGE = 0.05  # the factors are right for the cut-off at which any false edge has this chance
NEWTON_STEPS = 6


@compiled
def own_errors(lagged: Floats, coef: Floats, mean: Floats) -> Floats:
    """What each series' own lags leave of it. A fit's residuals would lack the values that its false edges explain."""
    n = len(mean)
    errors, row = np.empty((len(lagged), n), np.float64), np.empty(n)
    for t in range(len(lagged)):
        for j in range(n):
            row[j] = lagged[t, j] - mean[j]
        for k in range(len(coef)):
            past = lagged[t, (k + 1) * n :]
            for j in range(n):
                row[j] -= coef[k, j] * (past[j] - mean[j])
        for j in range(n):
            errors[t, j] = row[j]
    return errors


def coincidence_factors(errors: Floats, weights: Floats) -> Floats | float:
    """What to divide each pair's likelihood ratio by. `errors` are `own_errors`, with NaN for filled cells."""
    (rows, n), (counts, skewness, kurtosis) = errors.shape, _shapes(errors, weights)
    if counts @ (skewness**2 / 6 + kurtosis**2 / 24) < chdtri(2 * n, NOT_NORMAL):
        return 1.0
    third, fourth = np.abs(skewness) / counts**0.25, kurtosis.clip(min=0) / counts**0.5
    return _factors(third, fourth, float(chdtri(1, FALSE_EDGE / n**2)), float(rows))


@compiled
def _shapes(errors: Floats, weights: Floats) -> Floats:
    """The count, skewness and excess kurtosis of each series' weighted errors."""
    n = errors.shape[1]
    sums, found = np.zeros((7, n)), np.zeros((3, n))
    for t in range(len(errors)):
        for j in range(n):
            seen = errors[t, j] == errors[t, j]
            sums[0, j] += seen
            sums[1, j] += weights[t] if seen else 0.0
            sums[2, j] += weights[t] * errors[t, j] if seen else 0.0
            sums[3, j] += abs(errors[t, j]) if seen else 0.0
    for j in range(n):  # the mean, and a unit that keeps fourth powers in range
        sums[2, j], sums[3, j] = sums[2, j] / max(sums[1, j], JITTER), 1 / sums[3, j] if sums[3, j] > 0 else 0.0
    for t in range(len(errors)):
        root = np.sqrt(weights[t])
        for j in range(n):
            value = root * (errors[t, j] - sums[2, j]) * sums[3, j] if errors[t, j] == errors[t, j] else 0.0
            sums[4, j] += value * value
            sums[5, j] += value * value * value
            sums[6, j] += value * value * value * value
    for j in range(n):
        count = found[0, j] = max(sums[0, j], 1.0)
        if sums[4, j] > 0:
            found[1, j] = np.sqrt(count) * sums[5, j] / sums[4, j] ** 1.5
            found[2, j] = count * sums[6, j] / sums[4, j] ** 2 - 3
    return found


@compiled
def _factors(third: Floats, fourth: Floats, cutoff: float, rows: float) -> Floats:
    """The likelihood ratio that is as rare as `cutoff` is for normal series, over `cutoff`.

    With a third cumulant δc, the sum's cumulant function at φ/c is K(φ)/c², where K = cosh φ − 1 + δ(sinh φ − φ).
    The saddlepoint solves 2(φK′ − K) = c² cutoff, and the sum is then K′/c.
    """
    n, normal = len(third), 1 - np.exp(-cutoff / rows)  # the squared correlation at the cut-off
    factors = np.ones((n, n))
    for i in range(n):
        for j in range(i):
            size = max(np.sqrt(fourth[i] * fourth[j]), third[i] * third[j], 1e-3)
            tilt, goal = third[i] * third[j] / size, size**2 * cutoff
            point, slope = min(np.sqrt(goal), max(np.log(goal), 2.0)), 0.0  # from above, so that Newton's is safe
            for _ in range(NEWTON_STEPS):
                rise = np.exp(point)
                cosh, sinh = (rise + 1 / rise) / 2, (rise - 1 / rise) / 2
                slope, value = sinh + tilt * (cosh - 1), cosh - 1 + tilt * (sinh - point)
                point -= (point * slope - value - goal / 2) / (point * (cosh + tilt * sinh))
            left = max(1 - normal * slope**2 / goal, 1e-300)  # where none is left, no fit could prove the edge
            factors[i, j] = factors[j, i] = max(-rows * np.log(left) / cutoff, 1.0)
    return factors
