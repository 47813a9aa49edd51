"""Which series' own past reaches further than the search for lags: filtered, humming or seasonal ones.

Other series would stand in for such a series' missing lags, as false edges, so it is prewhitened.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Panel
from tvnets.fitting.lags import search_limit
from tvnets.fitting.prewhitening import MOST_FLOOR, Prewhitening
from tvnets.fitting.sandwich import NEGLIGIBLE
from tvnets.fitting.serial import autocorrelations
from tvnets.solvers.autoregression import (
    Autoregressions,
    partial_autocorrelations,
    peak_heights,
    predictors,
    with_white_noise,
)
from tvnets.solvers.lag_order import LEAST_GAIN

FALSE_ALARM = 0.01  # the chance of prewhitening any series when none needs it
# benchmarks/calibration/unrelated.py shows what other values of these three, and of MOST_FLOOR, would do.
MOST_OWN_LAGS = 40
ROWS_PER_LAG = 4  # at least
LEAST_FLOOR = 1e-8  # of the variance, which keeps half of the digits
LONGEST_SEASON = 176  # rows: a week of hours, and a few more for what follows it
ECHO_ROWS = 1800  # ten such seasons
# Times the rows, the variance of a normal sample's mean square is 2, and that of the estimate from its median is this:
MEDIAN_VARIANCE = np.pi / 2 * np.exp(chdtri(1, 0.5)) / chdtri(1, 0.5)


def choose_prewhitening(panel: Panel, max_lags: int | None, breaks: Sequence[int] | None = ()) -> Prewhitening | None:
    """Prewhiten the series that need more lags of their own than the search would try, if any do.

    Breaks mimic long lags, so each regime is taken in its own units. If `breaks` is None they are yet to be sought,
    and prewhitening could hide them. It is then only for series with a stop band.
    """
    reach = max(search_limit(panel), max_lags or 0)
    most = search_limit(panel, min(MOST_OWN_LAGS, panel.usable(1) // ROWS_PER_LAG))
    if most <= reach:
        return None
    stretches = panel.stretches(panel.sample_rows)
    values, valid_lags = panel.joined(stretches)
    if breaks:
        values, valid_lags = _within_regimes(values, valid_lags, np.searchsorted(np.concatenate(stretches), breaks))
    values, valid_lags = values.reshape(-1, panel.n_series), valid_lags.ravel()
    mean, variance, partials, counts = _own_autoregressions(panel, values, valid_lags, reach, most)
    most = len(partials)
    depths = np.arange(1, most + 1)[:, None]
    partials *= 2 * counts >= ROWS_PER_LAG * depths  # gaps and short recordings leave few rows for the deep lags
    # Taking out the mean of a recording of T rows adds −1/(T − lag), which many short recordings make significant.
    # What `levels_and_course` puts back against that can overshoot by as much.
    centring = 1 / (panel.usable(0) / max(panel.usable(0) - panel.usable(1), 1) - depths).clip(min=ROWS_PER_LAG)
    gains = -np.log1p(-((partials - partials.clip(-centring, centring)) ** 2))
    gains[:, panel.slower] = 0.0
    candidates = np.flatnonzero(_reach_further(gains, counts, reach))
    if not len(candidates):
        return None

    orders = 1 + np.cumsum(gains * counts - 2, axis=0).argmax(axis=0)  # by Akaike's criterion
    partials *= depths <= orders
    slopes, left = predictors(partials[:, candidates])
    most_floor, floor, certain = MOST_FLOOR * (1 - partials[0] ** 2), np.zeros(len(mean)), np.zeros(len(mean), bool)
    for k, j in enumerate(candidates):
        taps = np.append(1.0, -slopes[-1, : orders[j], k])
        squares = np.convolve(values[:, j] - mean[j], taps)[: len(values)][valid_lags >= orders[j]] ** 2
        seen = ~np.isnan(squares)
        squares = squares[seen] / variance[j]
        inflation = _inflation(squares, most)
        # Closing many gaps brings distant rows together, which hides the volatility that deep lags share.
        counts[:, j] /= inflation if seen.mean() > 1 / 2 else np.maximum.accumulate(inflation)
        # White noise adds taps·taps times its variance to the errors'. So the spectrum's lowest level is about this:
        certain[j] = left[-1, k] / (taps @ taps) < most_floor[j]
        # A splice or a spike may be all that a stop band holds. Amplified, those few rows would decide every test.
        floor[j] = LEAST_FLOOR + min(_outlying_part(squares) / (taps @ taps) / (NEGLIGIBLE - 1), most_floor[j])
    needed = _reach_further(gains, counts, reach) & (certain | (breaks is not None))
    # Series that hum out of phase predict one another, as sources would. A peak in the lowest bin is a slow swing.
    certain[candidates] |= peak_heights(np.vstack([np.ones(len(candidates)), -slopes[-1]]), 16)[1:].max(axis=0) > 1
    if len(doubtful := np.flatnonzero(needed & ~certain)):
        own_errors = (left[-1] * variance[candidates])[np.searchsorted(candidates, doubtful)]
        needed[doubtful] = ~_are_driven(values - mean, valid_lags, doubtful, own_errors, reach, most)
    if not len(series := np.flatnonzero(needed)):
        return None
    kept = (depths <= orders[series])[: orders[series].max()]
    slopes, left = predictors(with_white_noise(partials[: len(kept), series], floor[series]) * kept)
    return Prewhitening(series, mean[series], slopes, left * variance[series], (floor * variance)[series])


def _own_autoregressions(panel: Panel, values: Floats, valid_lags: Ints, reach: int, most: int) -> Autoregressions:
    """With `most` lags, and more for the series that have a longer season.

    What a filter or a hum leaves fades with the lag, where a season stands out above all lags beyond `reach`.
    """
    deepest = search_limit(panel, min(LONGEST_SEASON, panel.usable(1) // ROWS_PER_LAG))
    if deepest <= most or not _has_echo(values[:ECHO_ROWS], most, deepest):
        return partial_autocorrelations(values, valid_lags, most)
    mean, variance, partials, counts = partial_autocorrelations(values, valid_lags, deepest)
    statistics = partials**2 * counts
    least = np.maximum(statistics[reach:most].max(axis=0), chdtri(1, FALSE_ALARM / statistics.size))
    seasonal = statistics[most:].max(axis=0) > least
    partials[most:] *= seasonal
    kept = deepest if seasonal.any() else most
    return Autoregressions(mean, variance, partials[:kept], counts[:kept])


def _has_echo(values: Floats, after: int, deepest: int) -> bool:
    """A quick look at the signs of the steps, which are free of volatility and of slow swings."""
    signs = np.nan_to_num(np.sign(np.diff(values, axis=0))).astype(np.float32)
    squares = autocorrelations(signs, deepest) ** 2
    bartlett = 1 + 2 * squares[:2].sum(axis=0)
    return bool((squares[after:] * len(signs) > bartlett * chdtri(1, FALSE_ALARM / squares.size)).any())


def _are_driven(centred: Floats, valid_lags: Ints, series: Ints, own_errors: Floats, reach: int, most: int) -> Bools:
    """Which of these series owe their long past to persistent sources, whose edges a filter would only blur.

    The last row of all series then leaves them no long past, and a smaller variance than their `own_errors`.
    """
    rows, n = np.flatnonzero(valid_lags[1:] > 0) + 1, centred.shape[1]
    if len(rows) < ROWS_PER_LAG * n:
        return np.zeros(len(series), bool)
    past, present = np.nan_to_num(centred[rows - 1]), centred[rows][:, series]
    past /= np.linalg.norm(past, axis=0).clip(min=1e-300)
    errors = np.full((len(centred), len(series)), np.nan)
    errors[rows] = present - past @ np.linalg.lstsq(past.T @ past, past.T @ np.nan_to_num(present))[0]
    _, variance, partials, counts = partial_autocorrelations(errors, valid_lags - 1, most)
    better = variance * len(rows) / (len(rows) - n) < own_errors
    return np.asarray(better & ~_reach_further(-np.log1p(-(partials**2)), counts, reach))


def _within_regimes(values: Floats, valid_lags: Ints, starts: Ints) -> tuple[Floats, Ints]:
    """Rows with each regime given the mean and variance of all, and no lag across the `starts` of regimes."""
    bounds = np.unique([0, *starts, values.shape[1]])
    regime = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    seen = ~np.isnan(values) & (valid_lags >= 0)[..., None]
    counts = np.add.reduceat(seen.sum(axis=0), bounds[:-1])

    def means(cells: Floats) -> tuple[Floats, Floats]:
        sums = np.add.reduceat(np.where(seen, cells, 0).sum(axis=0), bounds[:-1])
        return (sums / counts.clip(min=1))[regime], sums.sum(axis=0) / counts.sum(axis=0).clip(min=1)

    levels, level = means(values)
    variances, variance = means((values - levels) ** 2)
    values = level + (values - levels) * (np.sqrt(variance) / standard_deviations(variances, levels))
    return values, np.minimum(valid_lags, np.arange(len(regime)) - bounds[regime])


def _reach_further(gains: Floats, counts: Floats, reach: int) -> Bools:
    """For which series the lags beyond `reach` are significant, and gain enough to matter.

    `gains` is the fall in the errors' log variance at each lag, and `counts` the rows behind it.
    """
    statistic = np.cumsum((gains * counts)[reach:], axis=0)
    significant = statistic > chdtri(np.arange(1, len(statistic) + 1), FALSE_ALARM / statistic.size)[:, None]
    gained = np.cumsum((gains - 1 / counts.clip(min=1))[reach:], axis=0)
    return np.asarray((significant & (gained > LEAST_GAIN)).any(axis=0))


def _outlying_part(squares: Floats) -> float:
    """What the mean of squared errors has beyond that of normal ones with their median, by two standard errors."""
    usual = np.median(squares) / chdtri(1, 0.5) * (1 + 2 * np.sqrt((MEDIAN_VARIANCE - 2) / len(squares)))
    return max(float(squares.mean() - usual), 0.0)


def _inflation(squares: Floats, lags: int) -> Floats:
    """By what factor volatile spells raise the variance of the errors' autocorrelation at each lag."""
    shares = squares / max(squares.mean(), 1e-300)
    return np.maximum(np.correlate(np.append(shares[1:], np.ones(lags)), shares) / len(shares), 1.0)
