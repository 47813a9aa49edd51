"""A healthy mode's volatility, followed as fast as it moves in the reference, and as far as that cannot rule out.

A reference of a few loud spells cannot show how loud the next will be, but it does show how fast they come and go.
benchmarks/calibration/reference.py measures the error rates that follow.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri, stdtrit

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.noise.outlier_rule import LONGEST_SPIKE
from tvnets.tracking.watching.limits import RESOLUTION

DELAY = LONGEST_SPIKE  # rows before an error counts, so that a fault is judged by the volatility before it
GAINS = 2.0 ** np.arange(-10, 1 - np.log2(DELAY))  # a higher one would overtake the delay
STRIDE = 4 * DELAY  # rows over which the volatility's moves are measured, so that the filter's own jitter adds little
LARGEST = 5.0  # mean sizes, which is 4 standard deviations: a larger error counts for no more
FEWEST_SPELLS = 3  # as many as a random walk seems to have
SIZE, PAUSE = range(2)  # the filter's state: each series' volatility, and the rows for which it takes in nothing


class Wandering(NamedTuple):
    """A filter of each series' volatility, which is 1 on average in the reference."""

    step: Floats
    """The mean size of the difference between successive errors, which a shift in their mean does not raise."""
    own_gain: Floats
    common_gain: float
    loudest: Floats
    """In the reference. A stream starts from this, since it may begin in a loud spell."""
    bound: Floats

    @classmethod
    def steady(cls, n_series: int) -> Self:
        return cls(np.ones(n_series), np.zeros(n_series), 0.0, np.ones(n_series), np.ones(n_series))

    @classmethod
    def of(cls, errors: Floats, rate: float) -> tuple[Wandering, Floats]:
        """From a reference's errors, for false alarms at `rate`. Also their volatility, each from earlier rows."""
        n = errors.shape[1]
        steps, sizes = delayed_steps(errors, np.full((DELAY + 1, n), np.nan)), np.abs(errors)
        step, sizes = _mean_size(steps), sizes / _mean_size(sizes)

        def unbounded(own: Floats | float, common: float) -> Wandering:
            return cls(step, np.full(n, own), common, np.ones(n), np.full(n, np.inf))

        def losses(own: Floats | float, common: float) -> Floats:
            """Each series' quasi-likelihood loss. Forecasts go half way to the mean, or a weak wandering, which keeps
            turning back, would lose to none."""
            expected = (1 + _path(steps, unbounded(own, common))) / 2
            return np.asarray(np.nansum(np.log(expected) + np.minimum(sizes / expected, LARGEST), axis=0))

        own = np.zeros(n)
        for _ in range(2):
            common = float(GAINS[np.argmin([losses(own, gain).sum() for gain in GAINS])])
            by_gain = np.array([losses(gain, common) for gain in GAINS])
            # Few rows can hide one series' wandering, so none has a lower gain than suits the median one.
            own = GAINS[np.maximum(by_gain.argmin(axis=0), np.median(by_gain - by_gain[0], axis=1).argmin())]
        found = unbounded(own, common)
        path = _path(steps, found)
        return found._replace(loudest=path.max(axis=0), bound=_bound(path, rate)), path


def delayed_steps(errors: Floats, earlier: Floats) -> Floats:
    """For each row, how far the errors moved DELAY rows before. The `earlier` DELAY + 1 are updated in place."""
    latest = np.concatenate([earlier, errors])
    earlier[:] = latest[-len(earlier) :]
    return np.abs(latest[1 : len(errors) + 1] - latest[: len(errors)])


@compiled
def follow(steps: Floats, wandering: Wandering, state: Floats, surprises: Floats) -> None:
    """Take one row's `steps` into the `state`. `surprises` is work space."""
    for i in range(len(steps)):
        ratio = steps[i] / (wandering.step[i] * state[SIZE, i])
        surprises[i] = 0.0 if np.isnan(ratio) or state[PAUSE, i] else min(ratio, LARGEST) - 1
        state[PAUSE, i] = max(state[PAUSE, i] - 1, 0)
    common = 1 + wandering.common_gain * surprises.sum() / len(steps)
    for i in range(len(steps)):
        size = state[SIZE, i] * (common + wandering.own_gain[i] * surprises[i])
        state[SIZE, i] = min(max(size, 1 / LARGEST), wandering.bound[i])


@compiled
def _path(steps: Floats, wandering: Wandering) -> Floats:
    n = steps.shape[1]
    path, state, work = np.empty(steps.shape), np.zeros((2, n)), np.empty(n)
    state[SIZE] = 1.0
    for t in range(len(steps)):
        for i in range(n):
            path[t, i] = state[SIZE, i]
        follow(steps[t], wandering, state, work)
    return path


def _mean_size(sizes: Floats) -> Floats:
    """Of each column, where an error code would swamp a plain mean."""
    sizes = np.where(np.isnan(sizes).all(axis=0), 1.0, sizes)
    highest = LARGEST * np.nanquantile(sizes, 0.9, axis=0)
    return np.asarray(np.maximum(np.nanmean(np.minimum(sizes, highest), axis=0), RESOLUTION))


def _bound(path: Floats, rate: float) -> Floats:
    """The volatility that loud spells pass at `rate`, by a t with a degree of freedom for each spell in the `path`.

    An autoregression's squared moves add up to twice its variance in each spell. With few spells the t's tail is long,
    but a volatility that forgets within the reference's length goes no farther than a random walk in that time.
    """
    logs = np.log(path)
    variance = np.maximum(logs.var(axis=0), RESOLUTION)
    moves = ((logs[STRIDE:] - logs[:-STRIDE]) ** 2).mean(axis=0) * len(path) / STRIDE
    variance = np.maximum(variance, np.median(variance))
    spells = np.maximum(moves / (2 * variance), FEWEST_SPELLS)
    chance = np.minimum(rate * len(path) / spells, 0.5)
    variance *= (spells + 1) / (spells - 1)  # the path's own mean errs: that is lost to it, and added for new rows
    reach = np.minimum(-stdtrit(spells, chance) * np.sqrt(variance), -ndtri(chance) * np.sqrt(moves))
    return np.asarray(np.maximum(np.exp(reach), path.max(axis=0)))
