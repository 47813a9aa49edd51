"""What counts as an outlier, for a table and for a stream.

An error is an outlier if Gaussian noise of its series' usual size would not give it, and the series' own heavy tails
would hardly give it at the present volatility. The errors are steps in a table, and forecast errors in a stream.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import log, pi, sqrt
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.noise.tails import DFS
from tvnets.noise.volatility import update_variance

# Error rates. The limits follow from these.
GAUSSIAN_RATE = 1e-9  # of the cells of Gaussian noise are outliers, and of runs of equal values are called stuck
TAIL_RATE = 1e-4  # of the cells of heavy-tailed noise are outliers
SHOCK_RATE = 1e-6  # of the rows of Gaussian noise are shocks at most, however the series are correlated
ORDINARY_RATE = 0.003  # of the returns from a spike are missed because of noise

# What the words mean.
SIDE = (
    32  # "local": the filter's memory, in rows. The tails are measured after the filter, so any value keeps the rates
)
FILTER_DF = 15.0  # one error raises the local variance by half at most
LASTING = 4 * SIDE  # rows over which turbulence is a regime, and no longer a run of shocks
LEFT_OVER = 0.25  # "came back": at most this share of a move is left
HELD_SHARE = 0.25  # "held": this share of a series' rows repeat the one before, so that its errors are of two sizes
FEWEST_RESTS, MANY_RESTS = 3, 10  # long runs of one value that are a habit: if they begin gently, and if not
LONGEST_STUCK_LIMIT = 256  # rows; a series that would need longer is never called stuck, which bounds a block's margin

_normal = NormalDist().inv_cdf
GAUSSIAN_LIMIT = -_normal(GAUSSIAN_RATE / 2)
LIGHT_TAIL_LIMIT = -_normal(TAIL_RATE / 2)
SHOCK_LIMIT = -_normal(SHOCK_RATE / 2)
ORDINARY_LIMIT = -_normal(ORDINARY_RATE / 2)
SD_PER_MEAN = sqrt(pi / 2)  # of Gaussian noise: the standard deviation over the mean size
SD_PER_MEDIAN = 1 / _normal(0.75)
SD_PER_SCALE = sqrt(FILTER_DF / (FILTER_DF - 2))
FEWEST_MOVES = 20  # which a 95th percentile needs
SHORTEST_STUCK = round(log(GAUSSIAN_RATE) / log(0.1))
LONGEST_SPIKE = SHORTEST_STUCK - 1  # so that a dropout of any length is one or the other
FAULT_JUMPS = 2  # a fault jumps out and back, so a series that jumps more often is a switch


@dataclass(frozen=True)
class OutlierLimits:
    """Each series' limits, which are infinite where nothing is looked for."""

    orders: Ints
    """How often the series was differenced."""
    drift: Floats
    """The usual value of a differenced series."""
    sd: Floats
    """The usual standard deviation of a step."""
    tail: Floats
    """The limit in local standard deviations."""
    stuck: Floats
    """How many equal values in a row."""
    shock: float
    """The limit of `row_square`."""

    @property
    def margin(self) -> int:
        """How many rows on each side of a cell can bear on it. Half of a stuck run may be missing."""
        return 2 * int(self.stuck[np.isfinite(self.stuck)].max(initial=0)) + LASTING + 3 * LONGEST_SPIKE


@compiled
def next_sd(sd: float, error: float) -> float:
    """The local standard deviation after one more error."""
    ratio = min(abs(error) / sd, 1e100) * SD_PER_SCALE  # in the filter's own units, so that no square overflows
    return sd * np.sqrt(update_variance(1.0, ratio, 1 / SIDE, FILTER_DF)) if error == error else sd


@compiled
def outlier_limit(usual_sd: float, local_sd: float, tail: float) -> float:
    return max(GAUSSIAN_LIMIT * usual_sd, tail * local_sd)


@compiled
def is_negligible(rest: float, move: float, sd: float) -> bool:
    """Whether what is left of a move is a small part of it, or only noise."""
    return abs(rest) < max(LEFT_OVER * abs(move), ORDINARY_LIMIT * sd)


@compiled
def row_square(errors: Floats, sd: Floats) -> float:
    """The sum of a row's squared standardised errors. Each is capped, so that only many together make a shock."""
    total = 0.0
    for j in range(len(errors)):
        square = (errors[j] / sd[j]) ** 2
        total += min(square, GAUSSIAN_LIMIT**2) if square == square else 0.0
    return total


@compiled
def shock_factor(square: float, n_series: int, shock: float) -> float:
    """How far a shock raises the usual standard deviations in its row.

    It is at most about GAUSSIAN_LIMIT, so that a logger's error code across a row is still an outlier in each series.
    """
    return np.sqrt(square / n_series) if square > shock else 1.0


def usual_sd(steps: Floats) -> float:
    """From the mean size of the steps that are neither zero nor outliers."""
    sizes = np.abs(steps[np.abs(steps) > 0])
    if len(sizes) < FEWEST_MOVES:
        return np.inf
    return SD_PER_MEAN * float(sizes[sizes < GAUSSIAN_LIMIT * SD_PER_MEDIAN * np.median(sizes)].mean())


def tail_limit(steps: Floats, sd: float) -> float:
    """The size in local standard deviations that the share TAIL_RATE of a series' steps exceed.

    It extrapolates the t distribution with their median and 95th percentile, which bad cells hardly move.
    """
    sizes = _local_sizes(np.ascontiguousarray(steps[np.abs(steps) > 0]), sd)
    median, high = _quantiles(sizes, 0.5, 0.95)
    return high * float(np.interp(high / median, *_t_ratios()))


def shock_limit(n_series: int, correlation_norm: float = 0.0) -> float:
    """The limit of `row_square`, given the Frobenius norm of the errors' correlations, which is at least √n.

    That norm fixes the variance. The tail is longest if one factor carries all of it, and is then that of a χ²₁.
    """
    return n_series + max(correlation_norm, sqrt(n_series)) * (SHOCK_LIMIT**2 - 1) if n_series > 1 else np.inf


@compiled
def correlation_norm(errors: Floats, sd: Floats) -> float:
    """For independent rows u and v, the mean of (u·v)² is the squared norm of their covariance."""
    apart, products, squares, count = min(len(errors) // 2, 2 * LASTING), 0.0, 0.0, 0
    for t in range(apart, len(errors)):
        product = 0.0
        for j in range(len(sd)):
            term = errors[t, j] / sd[j] * (errors[t - apart, j] / sd[j])
            product += term if abs(term) < GAUSSIAN_LIMIT**2 else 0.0
        if product:
            products, squares, count = products + product**2, squares + row_square(errors[t], sd), count + 1
    return np.sqrt(products * count) / squares * np.isfinite(sd).sum() if count else 0.0


def stuck_limit(values: Floats) -> float:
    """The length that runs of equal values reach at GAUSSIAN_RATE, if their tail is geometric.

    Runs may be of two sorts, as in solar power by day and by night, so the tail is drawn through two percentiles.
    """
    values = values[~np.isnan(values)]
    runs = np.diff(np.flatnonzero(values[1:] != values[:-1]), prepend=-1, append=len(values) - 1)
    common, rare = _quantiles(runs, 0.9, 0.99)
    limit = SHORTEST_STUCK * max(common, rare / 2)
    return limit if len(runs) > 1 and limit <= LONGEST_STUCK_LIMIT and not _rests(values, runs, limit) else np.inf


def _rests(values: Floats, runs: Ints, limit: float) -> bool:
    """Whether a series spends much of its time in long runs of one value, as solar power by the minute does at night.

    Outages do that too, but they are few and begin abruptly.
    """
    starts, long = (np.cumsum(runs) - runs)[runs >= limit], runs[runs >= limit]
    if len(long) < FEWEST_RESTS:
        return False
    same = values[starts] == np.sort(values[starts])[len(long) // 2]
    if same.sum() < FEWEST_RESTS or long[same].sum() < HELD_SHARE * len(values):
        return False
    steps = np.diff(values, prepend=values[0])
    return bool(same.sum() >= MANY_RESTS or np.median(np.abs(steps[starts[same]])) < ORDINARY_LIMIT * usual_sd(steps))


def _quantiles(values: Floats | Ints, *levels: float) -> list[float]:
    """Rounded down, so that none is the largest value."""
    ranks = [int(level * (len(values) - 1)) for level in levels]
    return list(np.partition(values, ranks)[ranks].tolist())


@cache
def _t_ratios() -> tuple[Floats, Floats]:
    """For t distributions from light to heavy, of the size: 95th percentile over median, and limit over the former."""
    median, high, limit = stdtrit(np.append(1e6, DFS), np.array([[0.75], [0.975], [1 - TAIL_RATE / 2]]))
    return high / median, limit / high


@compiled
def _local_sizes(steps: Floats, sd: float) -> Floats:
    """Each step over the larger of the local standard deviations before and after it."""
    sizes, before, after = np.empty(len(steps)), sd, sd
    for t in range(len(steps)):
        sizes[t], before = before, next_sd(before, steps[t])
    for t in range(len(steps) - 1, -1, -1):
        sizes[t], after = abs(steps[t]) / max(sizes[t], after), next_sd(after, steps[t])
    return sizes
