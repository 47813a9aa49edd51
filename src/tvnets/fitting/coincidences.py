"""How much a pair's test overstates its evidence where a few large values may coincide by chance.

Between unrelated series the sum of products Σuv / √rows has unit variance, but its third and fourth cumulants are the
products of the two series' own, over √rows and over rows. Its tail is taken to be that of a sum of jumps of ±c with
those cumulants, which is exact for rare events. benchmarks/calibration/unrelated.py counts the false edges left.
"""

from functools import cache

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.core.linalg import JITTER
from tvnets.core.moments import FADED

NOT_NORMAL = 0.001  # the level of Jarque and Bera's test over all series. Short of it, nothing changes.
FALSE_EDGE = 0.05  # the factors are right for the cut-off at which any false edge has this chance
NEWTON_STEPS = 6  # at most
CLOSE = 1e-3  # a step of this share of the saddlepoint is the last
POWERS = (1.0, 2.0, 1.0, 1.5, 2.0)  # of the kernel, in each of the sums of `add_powers`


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
    powers = np.zeros((len(POWERS), errors.shape[1]))
    add_powers(errors, *_centres_and_units(errors, weights), weights, np.ones(len(errors)), 0.0, powers)
    return factors_of(powers, len(errors))


def factors_of(powers: Floats, rows: float) -> Floats | float:
    """The same from the sums of `add_powers`, for a fit that is worth that many rows."""
    limit, cutoff = _limits(powers.shape[1])
    statistic, third, fourth = _shapes(powers)
    return 1.0 if statistic < limit else _factors(third, fourth, cutoff, float(rows))


@compiled
def add_powers(
    errors: Floats, centres: Floats, units: Floats, weights: Floats, kernel: Floats, left: float, powers: Floats
) -> None:
    """Let `powers` decay to the share `left`, and add rows. The `units` keep fourth powers in range.

    For each series they sum the kernel, its square, and the weighted errors' second to fourth powers.
    """
    n, scales = errors.shape[1], 1 / units
    for k in range(len(POWERS)):
        share = left ** POWERS[k]
        for j in range(n):
            powers[k, j] *= share
    for t in range(len(errors)):
        root = np.sqrt(weights[t] * kernel[t])
        for j in range(n):
            seen = errors[t, j] == errors[t, j]
            value = root * (errors[t, j] - centres[j]) * scales[j] if seen else 0.0
            powers[0, j] += kernel[t] if seen else 0.0
            powers[1, j] += kernel[t] * kernel[t] if seen else 0.0
            powers[2, j] += value * value
            powers[3, j] += value * value * value
            powers[4, j] += value * value * value * value


@cache
def _limits(n_series: int) -> tuple[float, float]:
    return float(chdtri(2 * n_series, NOT_NORMAL)), float(chdtri(1, FALSE_EDGE / n_series**2))


@compiled
def _centres_and_units(errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    n = errors.shape[1]
    sums = np.zeros((3, n))
    for t in range(len(errors)):
        for j in range(n):
            seen = errors[t, j] == errors[t, j]
            sums[0, j] += weights[t] if seen else 0.0
            sums[1, j] += weights[t] * errors[t, j] if seen else 0.0
            sums[2, j] += abs(errors[t, j]) if seen else 0.0
    for j in range(n):
        sums[1, j], sums[2, j] = sums[1, j] / max(sums[0, j], JITTER), sums[2, j] if sums[2, j] > 0 else 1.0
    return sums[1], sums[2]


@compiled
def _shapes(powers: Floats) -> tuple[float, Floats, Floats]:
    """Jarque and Bera's statistic, and each series' part of a pair's third and fourth cumulants."""
    n = powers.shape[1]
    statistic, third, fourth = 0.0, np.zeros(n), np.zeros(n)
    for j in range(n):
        if powers[1, j] > FADED and powers[2, j] > FADED:
            count = powers[0, j] ** 2 / powers[1, j]
            skewness = np.sqrt(count) * powers[3, j] / powers[2, j] ** 1.5
            kurtosis = count * powers[4, j] / powers[2, j] ** 2 - 3
            statistic += count * (skewness**2 / 6 + kurtosis**2 / 24)
            third[j], fourth[j] = abs(skewness) / count**0.25, max(kurtosis, 0.0) / count**0.5
    return statistic, third, fourth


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
                step = (point * slope - value - goal / 2) / (point * (cosh + tilt * sinh))
                if abs(step) < CLOSE * point:
                    break
                point -= step
            left = max(1 - normal * slope**2 / goal, 1e-300)  # where none is left, no fit could prove the edge
            factors[i, j] = factors[j, i] = max(-rows * np.log(left) / cutoff, 1.0)
    return factors
