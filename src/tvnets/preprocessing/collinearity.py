"""Series that repeat another, or are a weighted sum of others. Either makes the covariance singular."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tvnets.core.arrays import Floats, Ints
from tvnets.preprocessing.series_stats import SeriesStats

EXACT = 1e-11  # unexplained share of variance at which least squares loses its digits
NEARLY = 1e-4  # the share that rounding to three or four digits leaves
ROUNDED = 0.05  # the most that is put down to coarser rounding; more would take in binary series and counts
COARSE = 0.5  # smallest over mean step, from which the values are categories and not rounded numbers
SPARE_ROWS = 12  # beyond the number of series, so that no dependence is an accident of too few rows
OUTLYING = 10  # times the median row's size, from which a row could fake a dependence by itself
FEWEST_MOVES = 8
MEMBER_T2 = 16  # the squared t statistic from which a series is part of a dependence
# Where gaps leave few complete rows, groups of these sizes are tried around this many of the best explained series.
GROUP_SIZES, GROUP_CENTRES = (3, 6, 9, 13), 8


@dataclass(frozen=True)
class Dependence:
    """A series to drop, and those that determine it."""

    series: int
    sources: Ints


def find_copies(rows: Floats, valid_lags: Ints, stats: SeriesStats, among: Ints) -> list[Dependence]:
    """Series that equal an earlier one but for units, sign and offset."""
    reach = np.maximum(stats.high - stats.mean, stats.mean - stats.low) + stats.step
    key = reach[among] / stats.std[among]  # equal for copies, so only neighbours in it are compared
    order = np.argsort(key, kind="stable")
    close = np.diff(key[order]) < 1e-7 * key[order[1:]]
    if not close.any():
        return []
    copies = []
    for group in np.split(among[order], np.flatnonzero(~close) + 1):
        group = np.sort(group)
        scores = _robust_scores(rows[:, group][valid_lags >= 0]) if len(group) > 1 else rows
        while len(group) > 1 and stats.count[group[0]] > SPARE_ROWS:
            equal = (np.isclose(scores, scores[:, :1] * sign, 1e-7, 1e-7, True).all(axis=0) for sign in (1, -1))
            same = np.any(list(equal), axis=0)
            copies += [Dependence(int(j), group[:1]) for j in group[same][1:]]
            group, scores = group[~same], scores[:, ~same]
    return copies


def _robust_scores(rows: Floats) -> Floats:
    """By medians: in units of the standard deviation, one huge row would make all series equal."""
    centred = rows - np.nanmedian(rows, axis=0)
    return np.asarray(centred / np.nanmedian(np.where(centred == 0, np.nan, np.abs(centred)), axis=0))


def find_sums(rows: Floats, valid_lags: Ints, stats: SeriesStats, among: Ints, exact: bool) -> list[Dependence]:
    """One series from each linear dependence: that which the others explain best, as a total is by its parts.

    It looks at steps, in which offsets, trends and levels cannot pass for a dependence. Unless `exact`, it allows for
    rounding.
    """
    at = np.flatnonzero(valid_lags > 0)
    if len(among) < 2 or len(at) < SPARE_ROWS + 2:
        return []
    has_gaps = stats.count[among].min() < np.count_nonzero(valid_lags >= 0)
    at = at[:: max(len(at) // max(3 * len(among), 2000 if has_gaps else 200), 1)]
    steps = (rows[at] - rows[at - 1])[:, among] / stats.step[among].clip(min=1e-300)
    rounding = np.zeros(len(among)) if exact else (stats.smallest_step / stats.step.clip(min=1e-300))[among]
    rounding = np.where(rounding < COARSE, rounding, 0) ** 2 / 6  # the variance that it adds to a step
    found: list[Dependence] = []
    left = np.ones(len(among), dtype=bool)
    for group in _groups(steps):
        group = group[left[group]]
        candidates = _dependent(steps[:, group], rounding[group], EXACT if exact else NEARLY)
        most = _most_sources(steps[:, group]) if candidates else 0
        for position, weights, error in candidates:
            members = np.flatnonzero(weights)
            if len(members) - 1 > most:
                continue
            series = among[group[members]]
            if _holds(rows[:, series], valid_lags, weights[members] / stats.step[series], error):
                if len(members) == 2 and np.ptp(stats.count[series]) > 0.1 * len(rows):  # the much fuller one stays
                    position = members[stats.count[series].argmin()]
                if left[group[members]].all() and _covers(rows[:, series], rows[:, among[group[position]]]):
                    left[group[position]] = False
                    found.append(Dependence(int(among[group[position]]), series[members != position]))
    return found


def _groups(steps: Floats) -> list[Ints]:
    """Sets of series that have enough complete rows: all of them, if they do."""
    count, n = steps.shape
    missing = np.isnan(steps)
    if not missing.any():
        return [np.arange(n)] if count >= n + SPARE_ROWS else []
    order = np.argsort(missing.sum(axis=0), kind="stable")
    complete = count - np.logical_or.accumulate(missing[:, order], axis=1).sum(axis=0)
    fullest = order[complete >= np.arange(1, n + 1) + 2 * SPARE_ROWS]
    if len(fullest) == n or count < n + SPARE_ROWS:
        return [np.sort(fullest)]
    # With zeros for the gaps a dependence is no longer exact, but its members still explain each other best.
    precision = _precision(np.nan_to_num(steps).clip(-OUTLYING, OUTLYING), 1e-6)[0]
    partial = np.abs(precision) / np.sqrt(precision.diagonal())
    best = np.argsort(-precision.diagonal())[:GROUP_CENTRES]
    related = [np.argsort(-partial[j])[:size] for j in best if precision[j, j] > 1.5 for size in GROUP_SIZES]
    return [np.sort(group) for group in (fullest, *related)]


def _precision(steps: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The inverse of the steps' correlations about zero, and their root mean squares."""
    products = steps.T @ steps
    scale = np.sqrt(products.diagonal()).clip(min=1e-150)
    products /= scale
    products /= scale[:, None]
    np.fill_diagonal(products, 1 + ridge)
    upper = lapack.dpotri(lapack.dpotrf(products.T, overwrite_a=True)[0], overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T, scale / np.sqrt(len(steps))


def _dependent(steps: Floats, rounding: Floats, tolerance: float) -> list[tuple[int, Floats, float]]:
    """Each series to drop, the weights whose sum with it vanishes, and the variance that rounding may leave in that."""
    size = np.abs(steps).sum(axis=1)
    moving = np.sort(size[size > 0])
    if steps.shape[1] < 2 or len(moving) < steps.shape[1] + SPARE_ROWS:
        return []
    steps = steps[(size > 0) & (size <= OUTLYING * moving[len(moving) // 2])]
    steps[:, np.count_nonzero(steps, axis=0) < FEWEST_MOVES] = 0
    count, n = steps.shape
    if count < n + SPARE_ROWS // 2:
        return []
    precision, scale = _precision(steps, tolerance / 100)
    if precision.diagonal().max() < 1 / ROUNDED:
        return []
    allowed = _drop(precision, rounding / scale**2 * (scale > 1e-100), tolerance, count)
    left, steps = np.flatnonzero(allowed == 0), steps / scale
    if len(left) == n:
        return []
    precision = _precision(steps[:, left], tolerance / 100)[0]
    found: list[tuple[int, Floats, float]] = []
    for j in np.flatnonzero(allowed):
        coef = precision @ (steps[:, j] @ steps[:, left]) / count
        variance = max(np.mean((steps[:, j] - steps[:, left] @ coef) ** 2), tolerance) / (count - len(left))
        share = coef**2 / precision.diagonal()  # of its variance, that only this source explains
        sources, weights = left[share > max(MEMBER_T2 * variance, allowed[j] / 10)], np.zeros(n)
        weights[j], weights[sources] = 1, -np.linalg.lstsq(steps[:, sources], steps[:, j])[0]
        found.append((int(j), weights / scale, float(allowed[j])))
    return found


def _drop(precision: Floats, rounding: Floats, tolerance: float, count: int) -> Floats:
    """Drop the best explained series until none is explained up to rounding. Each dropped one's allowance, or 0."""
    dropped = np.zeros(len(precision))
    while True:
        left = dropped == 0
        inflation = np.where(left, precision.diagonal(), 1) * (count - left.sum() + 1) / count
        close = np.flatnonzero(inflation > 1 / ROUNDED)
        weights = precision[close] / precision.diagonal()[close, None]
        allowed = tolerance + 1.5 * weights**2 @ rounding
        merit = np.where(inflation[close] * allowed > 1, inflation[close], 0)
        if not merit.any():
            return dropped
        best = np.flatnonzero(merit >= merit.max() * (1 - 1e-6))[-1]  # of two that are the same, the later goes
        precision -= np.outer(weights[best], precision[close[best]])
        dropped[close[best]] = allowed[best]


def _most_sources(steps: Floats) -> float:
    """How many series a sum may have and still be no accident.

    Band-limited rows have few degrees of freedom. If the series are as many, some are sums of others whatever they
    measure, and only a sum of far fewer means anything.
    """
    centred = np.nan_to_num(steps - np.nanmedian(steps, axis=0))
    size = np.abs(centred).mean(axis=0).clip(min=1e-300)
    spectrum = (np.abs(np.fft.rfft((centred / size).clip(-OUTLYING / 2, OUTLYING / 2), axis=0)[1:]) ** 2).mean(axis=1)
    # Neighbouring frequencies have independent errors, so their product is unbiased for the spectrum's square.
    freedom = len(steps) * spectrum.mean() ** 2 / max(np.mean(spectrum[1:] * spectrum[:-1]), 1e-300)
    return np.inf if freedom >= min(steps.shape[1] + SPARE_ROWS, len(steps) / 2) else freedom / 4


def _covers(members: Floats, series: Floats) -> bool:
    """Whether the members overlap through most of a series' life. A peg in its last years does not make it a copy."""
    together, seen = np.flatnonzero(~np.isnan(members).any(axis=1)), ~np.isnan(series)
    return bool(seen[together[0] : together[-1] + 1].sum() >= 0.6 * seen.sum())


def _holds(rows: Floats, valid_lags: Ints, weights: Floats, variance: float) -> bool:
    """Whether a dependence holds in all rows but a few bad ones, and not only in those where it was found."""
    error = np.abs(np.diff(rows, axis=0)[valid_lags[1:] > 0] @ weights)
    error = error[error >= 0]
    off, outlying = error > 6 * np.sqrt(variance), error > OUTLYING / 2
    return len(weights) > 1 and bool(np.mean(off & ~outlying) <= 0.002 and np.mean(outlying) <= 0.1)
