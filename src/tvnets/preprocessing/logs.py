"""Whether a random walk's steps scale with its level, so that it should be logged."""

from __future__ import annotations

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled

BLOCKS = 16  # stretches of rows, long enough for volatility to differ about independently between them
NARROW = 1e-3  # range over level, below which a log is only a change of units
CLEAR_GAIN = 0.15  # log-likelihood per row by which a series overrules the rest; prices lose up to 0.11 by chance
MOST_NON_POSITIVE = 0.01  # the share of cells at or below zero that can be errors in a price
STEADY_VARIANCE = 0.85  # a block's count times the variance of its log step size: 0.57 for Gaussian steps
STANDARD_ERRORS = 3  # by which the slope of log step size on log level must be under 1, and a price has a drift
MOST_PERCENT = 25  # that a rate of interest, inflation or unemployment reaches, outside a crisis of the currency
PERSISTENT = 2.33  # standard errors of the steps' autocorrelation, which 1 table of prices in 100 passes


def scale_with_level(rows: Floats, valid_lags: Ints) -> Bools:
    """Positive walks get logs, unless their steps clearly keep one size: their own, or all of theirs together.

    Over a narrow range the two forms are nearly the same and the rows cannot tell, and most such walks are prices.
    """
    sums, extent = np.zeros((4, BLOCKS, rows.shape[1])), np.zeros((3, rows.shape[1]))
    _steps_and_levels(rows, valid_lags, sums, extent)
    low, high, non_positive = extent
    pairs, steps = sums[:2].sum(axis=1)
    usual_step = steps / np.maximum(pairs, 1)
    # A few zeros are errors if the walk was never near zero.
    apart = (non_positive <= MOST_NON_POSITIVE * pairs) & (low > 5 * usual_step)
    logged: Bools = ((non_positive == 0) | apart) & (high - low > NARROW * high) & (steps > 0)
    if not logged.any():
        return logged
    count, size, relative, level = sums[:, :, logged]
    seen = size > 0
    count = count * seen
    log_level = np.log(np.where(seen, level, 1) / np.maximum(count, 1))
    mean_level = (log_level * count).sum(axis=0) / count.sum(axis=0)
    gain = np.log(size.sum(axis=0) / relative.sum(axis=0)) - mean_level  # of logs, for Laplace steps
    log_size = np.log(np.where(seen, size, 1) / np.maximum(count, 1))
    log_size -= (log_size * count).sum(axis=0) / count.sum(axis=0)
    # Volatility that rises as a price falls also evens out the steps' size, but leaves it more variable than this.
    steady = (count * log_size**2).sum() < STEADY_VARIANCE * seen.sum()
    additive = steady and _additive((log_level - mean_level) * seen, log_size * seen)
    # A rate can come within a step of zero, where a price has been only if it has grown since.
    rates = logged & (low < usual_step)
    rates[rates] = [not _outgrows_root(rows[:, j], valid_lags) for j in np.flatnonzero(rates)]
    percentages = logged.copy()
    percentages[logged] = _are_percentages(rows, valid_lags, np.flatnonzero(logged), high[logged])
    like_rates = np.exp(mean_level) < high[rates].max(initial=0)  # in the same units, to all appearances
    logged[logged] = gain > np.where(additive | like_rates, CLEAR_GAIN, -CLEAR_GAIN)
    return np.asarray(logged & ~rates & ~percentages)


def _are_percentages(rows: Floats, valid_lags: Ints, series: Ints, high: Floats) -> Bools:
    """Which of these positive walks are rates by the way they are quoted: small, in hundredths, and with no drift.

    Far from zero a rate's steps grow with its level just as a price's do, so they cannot tell. Cheap shares are quoted
    alike, but they come with dearer ones, and their steps do not persist.
    """
    found, autocorrelations = high < MOST_PERCENT, []
    for k in np.flatnonzero(found).tolist():
        hundredths = 100 * rows[:, series[k]]
        if np.nanmax(np.abs(hundredths - np.rint(hundredths))) > 1e-3:  # single precision leaves less
            found[k] = False
            continue
        steps = np.diff(hundredths)[valid_lags[1:] > 0]
        steps = steps[~np.isnan(steps)]
        centred = steps - steps.mean()
        squares = max(centred @ centred, 1e-300)
        follow = centred[1:] @ centred[:-1] / squares
        found[k] = steps.sum() ** 2 * (1 - follow) < STANDARD_ERRORS**2 * squares * (1 + follow)
        if found[k]:
            autocorrelations.append(follow * np.sqrt(len(steps)))
    return found & bool(found.all() or (found.any() and np.mean(autocorrelations) > PERSISTENT))


def _outgrows_root(values: Floats, valid_lags: Ints) -> bool:
    """Whether steps in proportion to the level are likelier than steps in proportion to its root, as a rate's are."""
    at = np.flatnonzero((valid_lags[1:] > 0) & (values[1:] > 0) & (values[:-1] > 0))
    size, root = np.abs(values[at + 1] - values[at]), np.sqrt((values[at + 1] + values[at]) / 2)
    return bool(np.log((size / root).sum() / (size / root**2).sum()) > np.log(root).mean())


def _additive(level: Floats, size: Floats) -> bool:
    """Whether log step size on log level, over (blocks, series), has a slope near 0 and clearly under 1."""
    variation = float((level**2).sum())
    if variation == 0:
        return False
    slope = (level * size).sum() / variation
    by_block = (level * (size - slope * level)).sum(axis=1)  # series share volatility, so only blocks are independent
    error = np.sqrt(by_block @ by_block) / variation
    return bool(abs(slope) < 0.5 and slope + STANDARD_ERRORS * error < 1)


@compiled
def _steps_and_levels(rows: Floats, valid_lags: Ints, sums: Floats, extent: Floats) -> None:
    """By block, over steps between positive cells: their count, size, relative size and level.

    `extent` gets the least and greatest positive value, and the count of cells that are not positive.
    """
    low, high, non_positive = extent[0], extent[1], extent[2]
    n = rows.shape[1]
    for j in range(n):
        low[j] = np.inf
    for t in range(len(rows)):
        for j in range(n):
            value = rows[t, j]
            low[j] = value if (value > 0) & (value < low[j]) else low[j]
            high[j] = value if value > high[j] else high[j]
            non_positive[j] += 1.0 if value <= 0 else 0.0
        if valid_lags[t] < 1:
            continue
        block = t * BLOCKS // len(rows)
        for j in range(n):
            now, before = rows[t, j], rows[t - 1, j]
            if now > 0 and before > 0 and now < 4 * before and before < 4 * now:  # a bad cell says nothing of either
                sums[0, block, j] += 1.0
                sums[1, block, j] += abs(now - before)
                sums[2, block, j] += abs(now - before) / (0.5 * (now + before))
                sums[3, block, j] += 0.5 * (now + before)
