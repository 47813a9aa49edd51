"""The limits of a mode's distances, from its held-out rows.

Those are far fewer than the rows between false alarms, so healthy rows will go beyond all that they show. How far is
extrapolated from a model of the errors: a t distribution, times a volatility that is followed with a lognormal error.
benchmarks/calibration/reference.py measures the rates that follow.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, fdtri, ndtri, stdtrit

from tvnets.core.arrays import Floats
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT, ORDINARY_LIMIT
from tvnets.noise.tails import DFS
from tvnets.tracking.watching import distances as ds
from tvnets.tracking.watching.distances import Filters, Fit, Mode, Tails
from tvnets.tracking.watching.limits import RESOLUTION, extrapolated_limit, gaussian_limit, tail_scale
from tvnets.tracking.watching.wandering import Wandering

BULK, TAIL = 0.1, 0.01  # the shares of a departure's sizes above the two quantiles that give its tail
RECURRING = 3  # times that a departure must come in the reference to count as that series' habit
MEANS, OWNS = slice(ds.SPREAD, ds.OWN_SPREAD), slice(ds.OWN_SPREAD, None)  # each a spread and then a shift
MEAN_ROWS = round((2 - ds.RATE) / ds.RATE)  # a plain mean of as many rows varies as much as a moving one


def calibrated(mean: Floats, unit: Floats, fit: Fit, departures: Floats, rate: float) -> Mode:
    """The mode with false alarms at `rate`, of which each distance gets an equal share."""
    followed, volatility = Wandering.of(departures[:, ds.ERRORS], rate)
    n, rate, departures = len(mean), rate / ds.N_DISTANCES, departures / volatility[:, None]
    sizes = np.abs(np.where(np.isnan(departures).all(axis=0), 1.0, departures))
    knee, high = np.maximum(np.nanquantile(sizes, [1 - BULK, 1 - TAIL], axis=0), RESOLUTION)
    tails, divisors = _tails(sizes, knee, high), np.ones((ds.N_DISTANCES - ds.SPREAD, n))
    unlimited = np.full(ds.N_DISTANCES, np.inf)
    mode = Mode(mean, unit, fit, Wandering.steady(n), tails, divisors, unlimited, unlimited)

    parts, least = ds.parts_of(departures, mode, Filters.start(mode))[0], _gaussian_limits(n, rate)
    divisors[1::2] = np.maximum(parts[:, [ds.SHIFT, ds.OWN_SHIFT]].mean(axis=0), 1 / MEAN_ROWS)
    squares, spreads = np.minimum(parts[:, ds.ROW], ds.CLIP**2), parts[:, ds.OWN_SPREAD]
    wandering = _wandering(squares.mean(axis=1, keepdims=True), spreads.mean(axis=1, keepdims=True))
    common = _widening(least[MEANS, None], wandering, rate)
    own = _widening(least[OWNS, None], _wandering(squares, spreads), rate / n)
    divisors *= np.vstack([np.broadcast_to(common, own.shape), own])
    loudest = least[OWNS] * (own.max(axis=1) - 1) / n  # what one series' loud spell adds to a mean over all
    least[MEANS] += loudest / common[:, 0]
    least[ds.RANGE] *= _widening(least[ds.RANGE], wandering[0], rate)
    heavy = tails.at_knee * _heavy_row(high / knee, len(sizes), rate) ** tails.power[ds.ERRORS]
    least[ds.ROW] = np.mean(heavy**2) + loudest[-1]

    filters = Filters.start(mode)
    distances = ds.distances_of(ds.parts_of(departures, mode, filters)[0], filters.earlier)
    limits = np.maximum(_extrapolated(distances, rate), least)
    return replace(mode, wandering=followed, limits=limits, calm=(1 + np.median(distances, axis=0) / limits) / 2)


def _tails(sizes: Floats, knee: Floats, high: Floats) -> Tails:
    """Each departure's tail is matched to a normal's, and a size that recurs in the reference to no outlier's."""
    recurring = np.partition(np.nan_to_num(sizes), -RECURRING, axis=0)[-RECURRING]
    at_knee, power = -float(ndtri(BULK / 2)), np.ones(knee.shape)
    for size, normal in ((high, -ndtri(TAIL / 2)), (recurring, GAUSSIAN_LIMIT)):
        ratio = normal / at_knee
        power = np.minimum(power, np.log(ratio) / np.log(np.maximum(size / knee, ratio)))
    return Tails(knee, power, at_knee)


def _gaussian_limits(n_series: int, rate: float) -> Floats:
    """Of each distance, under independent normal errors."""
    limits = np.full(ds.N_DISTANCES, gaussian_limit(n_series, rate))
    limits[ds.SPREAD] = gaussian_limit(n_series * MEAN_ROWS, rate)
    limits[OWNS] = gaussian_limit(MEAN_ROWS, rate / n_series), chdtri(1, rate / n_series)
    return limits


def _heavy_row(ratios: Floats, rows: int, rate: float) -> Floats:
    """The root mean square, in knees, that a row of t errors with one scale exceeds at `rate`. Its square is an F.

    The degrees of freedom are those that give the `ratios` of the two quantiles. Beyond the knee, sizes are taken as
    Pareto's for the standard error.
    """
    dfs, logs = np.geomspace(1e4, DFS.min(), 64), np.log(ratios[ds.ERRORS])
    knee, high = stdtrit(dfs, 1 - np.array([[BULK], [TAIL]]) / 2)
    errors = np.abs(logs) / np.log(BULK / TAIL) / np.sqrt(TAIL * rows)
    logs = np.minimum(_pooled(logs, errors), logs + ORDINARY_LIMIT * errors)
    far = np.log(fdtri(len(logs), dfs, 1 - rate)) / 2 - np.log(knee)
    return np.asarray(np.exp(np.interp(logs, np.log(high / knee), far)))


def _wandering(squares: Floats, moving_means: Floats) -> Floats:
    """The standard deviation of each column's log variance, from how its squares covary with their earlier mean.

    It is what the filter of the volatility misses. Heavy tails alone give no such covariance.
    """
    mean = np.maximum(squares.mean(axis=0), RESOLUTION)
    now, before = squares[1:] / mean - 1, moving_means[:-1] / mean - 1
    covariance = _pooled((now * before).mean(axis=0), now.std(axis=0) * before.std(axis=0) / np.sqrt(len(now)))
    # The error of the reference's own mean counts twice: it is lost to the covariance, and added for new rows.
    halves = np.mean((now[: len(now) // 2].mean(axis=0)) ** 2)
    return np.asarray(np.sqrt(np.log1p(np.maximum(covariance, 0) + 2 * halves)))


def _pooled(estimates: Floats, errors: Floats) -> Floats:
    """Few rows can hide a trait of one series, so each has the median of all, unless its own is surely larger."""
    median = np.median(estimates)
    return np.where(estimates > median + ORDINARY_LIMIT * errors, estimates, median)


def _widening(limit: Floats, wandering: Floats, rate: float) -> Floats:
    """The factor by which a lognormal variance raises a limit. On the log scale, the two add about as normals do."""
    return np.asarray(np.exp(np.hypot(np.log(limit), ndtri(rate) * wandering)) / limit)


def _extrapolated(distances: Floats, rate: float) -> Floats:
    """Each distance's limit by its own values, which also hold what the model of the errors leaves out."""
    limits = extrapolated_limit(distances, rate)
    # These wander with slow drift, of which a reference shows few turns, so their tail starts at their highest level.
    slow, highest = [ds.RANGE, ds.SHIFT, ds.OWN_SPREAD, ds.OWN_SHIFT], distances.max(axis=0)
    beyond = tail_scale(distances)[1] * max(-np.log(rate * len(distances)), 0.0)
    limits[slow] = np.maximum(limits, highest + beyond)[slow]
    return limits
