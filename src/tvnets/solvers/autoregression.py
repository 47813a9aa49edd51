"""Each series on its own past: Burg's partial autocorrelations, and the predictors that follow from them."""

import functools
from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.threads import in_ranges

LINE = 3.0  # benchmarks/calibration/band.py shows what other values would do
MOST_PARTIAL = 1 - 1e-12  # an exactly periodic series would reach 1, and leave no variance to divide by


class Autoregressions(NamedTuple):
    """Each array has a last axis over series."""

    mean: Floats
    variance: Floats
    partial: Floats
    """The partial autocorrelations, from lag 1 on."""
    counts: Floats
    """The rows behind each of them."""


def partial_autocorrelations(values: Floats, valid_lags: Ints, order: int) -> Autoregressions:
    """Burg's estimates for (rows, series). No lag reaches across a NaN.

    Unlike sample autocovariances, they leak no power from a pass band into a stop band.
    """
    found = Autoregressions(*np.zeros((2, values.shape[1])), *np.zeros((2, order, values.shape[1])))
    work = functools.partial(_burg, np.array(values.T, float, order="C"), np.array(valid_lags, np.int32), *found)
    in_ranges(work, values.shape[1], 8.0 * order * values.size)
    return found


def predictors(partial: Floats) -> tuple[Floats, Floats]:
    """The best linear predictor of each order from 0 up, and its error's variance as a share of the series'.

    `slopes[m, k, j]` is the weight of lag k + 1 in the predictor of order m for series j.
    """
    order, n = partial.shape
    slopes = np.zeros((order + 1, order, n))
    for m in range(order):
        slopes[m + 1, :m], slopes[m + 1, m] = slopes[m, :m] - partial[m] * slopes[m, :m][::-1], partial[m]
    return slopes, np.vstack([np.ones(n), 1 - partial**2]).cumprod(axis=0, dtype=float)


def peak_heights(taps: Floats, count: int) -> Floats:
    """The peak in each of `count` bins of the spectra that these filters whiten, over what a line must reach.

    That is `LINE` times the level on its higher side, a sixteenth of all frequencies away. So 0 and π have none.
    """
    spectra = 1 / (np.abs(np.fft.rfft(taps, 2 * count * len(taps), axis=0)[:-1]) ** 2).clip(min=1e-300)
    places, apart = np.arange(len(spectra)), len(spectra) // 16
    sides = np.maximum(spectra[(places - apart).clip(min=0)], spectra[(places + apart).clip(max=places[-1])])
    return np.asarray((spectra / (LINE * sides)).reshape(count, len(taps), -1).max(axis=1))


def with_white_noise(partial: Floats, share: Floats) -> Floats:
    """The partial autocorrelations after white noise of that share of each series' variance is added."""
    # Both ways go through the lattice (Schur's recursion), since Levinson's loses all digits on a band-limited series.
    correlations, noisy, backward = np.zeros((3, *partial.shape))
    backward[0] = 1.0
    for m in range(len(partial)):
        forward = np.cumsum((partial * backward)[::-1], axis=0)[::-1]
        correlations[m], backward = forward[0], np.vstack([forward[0], (backward - partial * forward)[:-1]])
    forward, backward = correlations, np.vstack([1 + share, correlations[:-1]])
    for m in range(len(partial)):
        noisy[m] = forward[0] / backward[0]
        forward, backward = (forward - noisy[m] * backward)[1:], (backward - noisy[m] * forward)[:-1]
    return np.asarray(noisy)


@compiled
def _burg(
    series: Floats, valid_lags: Ints, mean: Floats, variance: Floats,
    partial: Floats, counts: Floats, first: int, end: int,
) -> None:  # fmt: skip
    """Overwrites `series`, which is (series, rows). At order m, `backward[t]` is the error that ends at row t + m."""
    backward, bounds = np.empty(series.shape[1]), np.empty((series.shape[1], 2), np.int64)
    for j in range(first, end):
        forward, last = series[j], 0.0
        runs = bounds[: _unbroken_runs(forward, valid_lags, bounds)]
        total = rows = 0.0
        for run in runs:
            rows += run[1] - run[0]
            for value in forward[run[0] : run[1]]:
                total += value
        mean[j] = level = total / max(rows, 1.0)
        for t in range(len(forward)):
            forward[t] = backward[t] = forward[t] - level
        for m in range(len(partial)):
            products = squares = 0.0
            for k in range(len(runs)):
                start, stop = runs[k, 0], runs[k, 1]
                if stop - start > m + 1:
                    ahead, behind = forward[start + m : stop], backward[start : stop - m]
                    for t in range(len(ahead)):
                        ahead[t], behind[t] = ahead[t] - last * behind[t], behind[t] - last * ahead[t]
                    ahead = ahead[1:]
                    for t in range(len(ahead)):
                        products += ahead[t] * behind[t]
                        squares += ahead[t] * ahead[t] + behind[t] * behind[t]
                    counts[m, j] += len(ahead)
            if not 0 < squares < np.inf:
                break
            if m == 0:
                variance[j] = squares / (2 * counts[0, j])
            partial[m, j] = last = min(max(2 * products / squares, -MOST_PARTIAL), MOST_PARTIAL)


@compiled
def _unbroken_runs(values: Floats, valid_lags: Ints, bounds: Ints) -> int:
    """Write where each run of observed rows starts and stops into `bounds`, and return their number."""
    runs, unbroken = 0, False
    for t in range(len(values)):
        seen = valid_lags[t] >= 0 and values[t] == values[t]
        if seen:
            if not (unbroken and valid_lags[t] > 0):
                bounds[runs, 0] = t
                runs += 1
            bounds[runs - 1, 1] = t + 1
        unbroken = seen
    return runs
