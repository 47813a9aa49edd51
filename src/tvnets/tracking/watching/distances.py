"""How far each row is from one healthy mode of operation, in seven ways."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.linalg import JITTER, cholesky, cholesky_solve
from tvnets.core.model import Model
from tvnets.noise.outlier_rule import LONGEST_SPIKE
from tvnets.tracking.watching.wandering import DELAY, PAUSE, SIZE, Wandering, delayed_steps, follow

# A row's departures: its one-step errors, the same whitened, and the row itself whitened.
ERRORS, SHOCKS, LEVELS = range(3)
# The distances. Each has a part for every series, and is their mean, or for the last two their largest.
ROW, BURST, RANGE, SPREAD, SHIFT, OWN_SPREAD, OWN_SHIFT = range(7)
N_DISTANCES = 7

RATE = 0.1  # of the moving means; benchmarks/calibration/reference.py measures the error rates that follow
CLIP = 4.0  # standard deviations: one wild row takes no moving mean to its limit
CEILING = 2.0  # times its limit, at which a moving mean is held, so that it comes back soon after a fault
HOLD = 16  # normal rows that end a fault, so that a score near its limit does not flicker
RECENT = 32  # rows whose errors say what a fault is
FARTHEST = 1e12  # standard deviations, so that no square overflows


@dataclass(frozen=True)
class Fit:
    """A VAR of standardised rows, and what whitens its errors and the rows themselves."""

    model: Model
    centre: Floats
    whiten_errors: Floats
    whiten_levels: Floats

    @cached_property
    def _arrays(self) -> tuple[Floats, ...]:
        whiten = np.array([self.whiten_errors.T, self.whiten_levels.T], order="C")
        precisions, variances = whiten.swapaxes(1, 2) @ whiten, self.model.covariance.diagonal()
        parts = (self.model.stacked, self.model.intercept, variances, self.centre, whiten, precisions)
        return tuple(np.array(part, order="C") for part in parts)

    def blank_past(self) -> Floats:
        """The last rows, newest first and NaN where there are none; and the variances of their filled cells."""
        return np.full((2, self.model.lags * self.model.n_series), np.nan)

    def departures(self, values: Floats, restarts: Bools, past: Floats) -> Floats:
        """(rows, 3, series), NaN where unknown. `restarts` marks rows with no `past`, which is updated in place."""
        return _departures(np.clip(values, -FARTHEST, FARTHEST, order="C"), restarts, self._arrays, past)


class Tails(NamedTuple):
    """Makes each departure about standard normal: it is scaled up to its `knee`, and beyond that raised to a power."""

    knee: Floats
    power: Floats
    at_knee: float


@dataclass(frozen=True)
class Mode:
    """One healthy way of operating. Its `fit` is of the transformed rows, less `mean` and over `unit`."""

    mean: Floats
    unit: Floats
    fit: Fit
    wandering: Wandering
    tails: Tails
    divisors: Floats
    """Of each series' part in `SPREAD` and the distances after it."""
    limits: Floats
    """Of each distance."""
    calm: Floats
    """The share of each limit that is half way to it from the healthy median."""


@dataclass
class Filters:
    """What a mode carries from row to row."""

    past: Floats
    volatility: Floats
    """The state of `Mode.wandering`."""
    waiting: Floats
    """The last errors, which that has yet to take in."""
    means: Floats
    """The moving means behind `SPREAD` and the distances after it."""
    errors: Floats
    """The last `RECENT` rows' normalised errors, oldest first, with 0 for the unknown."""
    earlier: Floats
    """The last rows' distances, each of its own row alone."""

    @classmethod
    def start(cls, mode: Mode) -> Self:
        n = len(mode.mean)
        volatility, waiting = np.array([mode.wandering.loudest, np.zeros(n)]), np.full((DELAY + 1, n), np.nan)
        means = np.repeat([[1.0], [0.0], [1.0], [0.0]], n, axis=1)
        earlier = np.zeros((LONGEST_SPIKE, N_DISTANCES))
        return cls(mode.fit.blank_past(), volatility, waiting, means, np.zeros((RECENT, n)), earlier)


def parts_of(departures: Floats, mode: Mode, filters: Filters) -> tuple[Floats, Floats, Floats]:
    """Each series' part in each distance, (rows, distances, series); the normalised errors; and their volatility.

    The `filters` are updated in place.
    """
    steps, state = delayed_steps(departures[:, ERRORS], filters.waiting), (filters.volatility, filters.means)
    return _parts(departures, steps, mode.wandering, mode.tails, mode.divisors, mode.limits, mode.calm, *state)


def distances_of(parts: Floats, earlier: Floats) -> Floats:
    """(rows, distances), from the `parts_of` them. `Filters.earlier` is updated in place."""
    distances = np.concatenate([parts[:, :OWN_SPREAD].mean(axis=2), parts[:, OWN_SPREAD:].max(axis=2)], axis=1)
    distances[:, BURST] -= parts[:, BURST].max(axis=1) / parts.shape[2]  # one loud series makes no burst
    latest = np.concatenate([earlier, distances])
    earlier[:] = latest[-len(earlier) :]
    windows = sliding_window_view(latest, len(earlier) + 1, axis=0)
    # A burst lasts two rows, unlike one wild shock, and stands out from the rows before, unlike a loud spell.
    before = np.sort(windows[:, ROW, :-2], axis=1)[:, len(earlier) // 2 - 1]
    distances[:, BURST] = windows[:, BURST, -2:].min(axis=1) / np.maximum(before, 1.0)
    distances[:, RANGE] = windows[:, RANGE].min(axis=1)  # so that its limit need not allow for spikes
    return distances


@compiled
def _parts(
    departures: Floats,
    steps: Floats,
    wandering: Wandering,
    tails: Tails,
    divisors: Floats,
    limits: Floats,
    calm: Floats,
    volatility: Floats,
    means: Floats,
) -> tuple[Floats, Floats, Floats]:
    rows, n = len(departures), departures.shape[2]
    parts, errors, sizes = np.zeros((rows, N_DISTANCES, n)), np.zeros((rows, n)), np.empty((rows, n))
    normal, work = np.empty(3), np.empty(n)
    for t in range(rows):
        for i in range(n):
            sizes[t, i] = max(volatility[SIZE, i], 1.0)  # a quiet spell may end at once
            for source in range(3):
                size = abs(departures[t, source, i]) / (tails.knee[source, i] * sizes[t, i])
                size = size ** tails.power[source, i] if size > 1 else size
                normal[source] = np.copysign(tails.at_knee * size, departures[t, source, i])
            errors[t, i] = 0.0 if np.isnan(normal[ERRORS]) else normal[ERRORS]
            for distance, source in ((ROW, ERRORS), (BURST, ERRORS), (RANGE, LEVELS)):
                parts[t, distance, i] = 0.0 if np.isnan(normal[source]) else normal[source] ** 2
            for k, source in enumerate((SHOCKS, ERRORS)):
                known = not np.isnan(normal[source])
                value = min(max(normal[source], -CLIP), CLIP) if known else 0.0
                means[2 * k, i] += RATE * ((value**2 if known else 1.0) - means[2 * k, i])
                means[2 * k + 1, i] += RATE * (value - means[2 * k + 1, i])
                parts[t, SPREAD + 2 * k, i] = means[2 * k, i] / divisors[2 * k, i]
                parts[t, SHIFT + 2 * k, i] = means[2 * k + 1, i] ** 2 / divisors[2 * k + 1, i]
        for distance in (ROW, SPREAD, SHIFT, OWN_SPREAD, OWN_SHIFT):
            mean = parts[t, distance].sum() / n
            for i in range(n):
                ratio = (mean if distance < OWN_SPREAD else parts[t, distance, i]) / limits[distance]
                # A fault is not learned as a loud spell, even while it dips below the limit.
                at_fault = calm[distance] if volatility[PAUSE, i] else 1.0
                if min(ratio, parts[t, distance, i] / limits[distance]) > at_fault:
                    volatility[PAUSE, i] = HOLD
                excess = ratio / CEILING
                if distance != ROW and excess > 1:
                    means[distance - SPREAD, i] /= np.sqrt(excess) if distance in (SHIFT, OWN_SHIFT) else excess
        follow(steps[t], wandering, volatility, work)
    return parts, errors, sizes


@compiled
def _departures(values: Floats, restarts: Bools, fit: tuple[Floats, ...], past: Floats) -> Floats:
    (stacked, intercept, variances, centre, whiten, precisions), n = fit, values.shape[1]
    found, width = np.full((len(values), 3, n), np.nan), stacked.shape[1]
    errors, levels, forecast, doubt = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for t in range(len(values)):
        missing = np.flatnonzero(np.isnan(values[t]))
        if restarts[t]:
            past[:] = np.nan
        for i in range(n):
            forecast[i], doubt[i] = intercept[i], variances[i]
            for j in range(width):
                forecast[i] += stacked[i, j] * past[0, j]
                doubt[i] += stacked[i, j] ** 2 * past[1, j]
            # A forecast from filled cells is worse, so its error counts for less.
            errors[i] = (values[t, i] - forecast[i]) * np.sqrt(variances[i] / doubt[i])
            levels[i] = values[t, i] - centre[i]
        _complete(errors, missing, precisions[0])
        _complete(levels, missing, precisions[1])
        for j in range(width - 1, n - 1, -1):
            past[0, j], past[1, j] = past[0, j - n], past[1, j - n]
        for i in range(n):
            value, variance = values[t, i], 0.0
            if not np.isnan(value):
                shock = level = 0.0
                for j in range(n):
                    shock, level = shock + whiten[0, i, j] * errors[j], level + whiten[1, i, j] * levels[j]
                found[t, ERRORS, i], found[t, SHOCKS, i], found[t, LEVELS, i] = errors[i], shock, level
            elif doubt[i] < 1:
                value, variance = forecast[i] + errors[i], doubt[i]
            else:  # the past says no more than the series' own variance, which is 1
                value, variance = centre[i] + levels[i], 1.0
            if width:
                past[0, i], past[1, i] = value, variance
    return found


@compiled
def _complete(values: Floats, missing: Ints, precision: Floats) -> None:
    """Give the `missing` of centred values their mean given the others."""
    count = len(missing)
    if count == 0:
        return
    means, factor = np.zeros(count), np.empty(count * (count + 1) // 2)
    for a in range(count):
        values[missing[a]] = 0.0
    for a in range(count):
        for j in range(len(values)):
            means[a] -= precision[missing[a], j] * values[j]
    cholesky(precision, missing, 0.0, JITTER, factor)
    cholesky_solve(factor, means)
    for a in range(count):
        values[missing[a]] = means[a]
