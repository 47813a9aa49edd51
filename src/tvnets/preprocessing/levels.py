"""Levels that differ between recordings, and the response that aligned trials share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import betaincinv, fdtrc

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.data.panel import Block, Panel
from tvnets.preprocessing.course import Candidates, Course

PARTS = 12  # pieces of a recording, whose means give the long-run variance of its own mean
SHORT = 50  # rows, below which taking out a recording's mean biases its lags noticeably (Nickell's bias)
EXCESS = 2.0  # observed over expected variance of short recordings' means; networks with equal levels reach 1.6
ROUNDS = 3  # of levels given the response, where trials differ in length; each leaves about a fifth of the error
MOST_AUTOCORRELATION = 0.95  # the cap on the autocorrelation of the pieces' means


@dataclass(frozen=True)
class Pieces:
    """Counts and sums, each (recordings, pieces, series), of the recordings that a block touches.

    Aligned trials are taken less their shared response, judged given the `levels` so far. Otherwise a trial that ends
    early would seem to have a level of its own.
    """

    first: int
    totals: Floats

    @classmethod
    def of(cls, starts: Ints, rows: int, parts: int, levels: Floats | None, block: Block) -> Self:
        at = np.arange(block.start, block.stop)
        recording = np.searchsorted(starts, at, side="right") - 1
        piece = recording * parts + (at - starts[recording]) * parts // np.diff(starts, append=rows)[recording]
        edges = np.flatnonzero(np.diff(piece, prepend=-1))
        values, seen = block.cells()
        trials, _, n = values.shape
        if trials > 1:
            level = values if levels is None else values - levels[:, None] * seen
            values -= seen * (level.sum(axis=0) / seen.sum(axis=0).clip(min=1))
        totals = np.zeros((2, trials, (recording[-1] - recording[0] + 1) * parts, n))
        totals[:, :, piece[edges] - recording[0] * parts] = np.add.reduceat(np.stack([seen, values]), edges, axis=2)
        return cls(int(recording[0]), totals.reshape(2, -1, parts, n))


def levels_and_course(panel: Panel, starts: Ints, candidates: Candidates | None) -> tuple[Floats | None, Course | None]:
    """What to take from each recording and series, and from each of a recording's rows.

    There are no levels if the means differ no more than the dynamics explain. With no `candidates` there is no course.
    """
    lengths = np.diff(starts, append=panel.n_rows)
    length = float(np.median(lengths))
    parts = int(min(PARTS, length - max(-panel.valid_lags.min(), 0) * (panel.n_trials == 1)))
    if parts < 4:
        return None, None
    counts, sums = _totals(panel, starts, parts, None)
    if panel.n_trials > 1 and np.ptp(np.count_nonzero(panel.valid_lags >= 0, axis=1)):
        for _ in range(ROUNDS - 1):
            counts, sums = _totals(panel, starts, parts, sums.sum(axis=1) / counts.sum(axis=1).clip(min=1))
    bounds = np.ceil(np.outer(lengths, np.arange(parts + 1)) / parts)
    course = Course.find(counts, sums, bounds, candidates) if candidates else None
    if course:
        course.weights[..., panel.walks] = 0  # a walk's drift is no course
        sums -= counts * course.in_pieces(bounds)
    return _levels(counts, sums, panel.n_trials, length < SHORT), course


def _levels(counts: Floats, sums: Floats, trials: int, short: bool) -> Floats | None:
    rows = counts.sum(axis=1)
    overall = sums.sum(axis=(0, 1)) / rows.sum(axis=0).clip(min=1)
    sums -= counts * overall
    levels = sums.sum(axis=1) / rows.clip(min=1)
    with np.errstate(invalid="ignore"):
        means = sums / counts
    if trials > 1:  # the shared response took one trial's worth of the noise with it
        means *= np.sqrt(trials / (trials - 1))
    differ, share = _differ(means, levels, rows, short)
    if not differ.any():
        return None
    if short:
        levels -= share * np.roll(_half_contrast(counts, sums), 1, axis=0)
    return np.asarray(levels * differ)


def _totals(panel: Panel, starts: Ints, parts: int, levels: Floats | None) -> Floats:
    totals = np.zeros((2, len(starts) * panel.n_trials, parts, panel.n_series))
    for pieces in panel.map(partial(Pieces.of, starts, panel.n_rows, parts, levels), 0):
        totals[:, pieces.first : pieces.first + pieces.totals.shape[1]] += pieces.totals
    return totals


def _differ(means: Floats, levels: Floats, rows: Floats, short: bool) -> tuple[Bools, Floats]:
    """Which series' levels differ, and the standard deviation of a recording's mean over that of its half contrast.

    Differences between pieces are blind to the level. They give a first-order model of the pieces' means, and that
    gives the variance that a recording's mean would have if all levels were equal.
    """
    parts = means.shape[1]
    variance, rho, pairs = _first_order(means, rows, 1, short)
    lagged = rho[:, None, None] ** np.abs(np.subtract.outer(np.arange(parts), np.arange(parts)))
    halves = np.sign(np.arange(parts) - (parts - 1) / 2)
    of_mean, of_contrast = lagged.mean(axis=(1, 2)), lagged @ halves @ halves / (halves @ halves) ** 2
    recordings = ((rows > 0).sum(axis=0) - 1).clip(min=1)
    observed, expected = (rows * levels**2).sum(axis=0) / recordings, variance * of_mean

    def chance(expected: Floats) -> Floats:
        excess = observed / np.maximum(expected, 1e-12 * observed + 1e-300)
        return np.asarray(fdtrc(recordings, (pairs / 2).clip(min=1), excess / (EXCESS if short else 1)))

    p_value, level = chance(expected), 0.01 / len(observed)
    differ = p_value < level
    # Short recordings' p-values are cautious enough for their median to be judged as that of independent ones.
    usual = betaincinv(half := (len(p_value) + 1) / 2, half, 0.05) if short else 0.05
    if differ.mean() > 0.2 or np.median(p_value) < usual:  # it is how the recordings were made, so it holds for all
        differ[:] = True
    elif short:  # a few series may move slowly under fast noise, which only distant pieces tell from a level
        slow = _first_order(means, rows, (parts - 1) // 2, short)[0] - variance
        differ &= chance(expected + slow) < level
    return differ, np.sqrt(of_mean / of_contrast)


def _first_order(means: Floats, rows: Floats, step: int, short: bool) -> tuple[Floats, Floats, Ints]:
    """The pieces' variance and their autocorrelation `step` apart, from differences alone, and how many those were."""
    squares = [(means[:, k:] - means[:, :-k]) ** 2 * rows[:, None] for k in (step, 2 * step)]
    pairs = [np.isfinite(square).sum(axis=(0, 1)) for square in squares]
    near, far = (
        np.nansum(square, axis=(0, 1)) / count.clip(min=1) for square, count in zip(squares, pairs, strict=True)
    )
    near = near.clip(min=1e-300)
    rho = (far / near - 1).clip(0, MOST_AUTOCORRELATION)
    own = pairs[0] / (pairs[0] + 100)  # one series' estimate is noisy, so it shrinks to the median
    rho = own * rho + (1 - own) * np.median(rho)
    # Short recordings take its upper bound, at two standard errors.
    rho = np.minimum(rho + short * 2 * own / np.sqrt(pairs[0] + 1), MOST_AUTOCORRELATION)
    return near / (2 * (1 - rho)), rho, pairs[0]


def _half_contrast(counts: Floats, sums: Floats) -> Floats:
    """Half the difference between the means of each recording's halves.

    Taking out a short recording's mean also takes the part that its dynamics made, which biases every lag. This
    contrast is blind to the level and varies as that part does, within and between series, so it stands in for it:
    that of the previous recording, since a recording's own is correlated with its rows.
    """
    half = counts.shape[1] // 2
    with np.errstate(invalid="ignore"):
        early, late = (sums[:, part].sum(1) / counts[:, part].sum(1) for part in (slice(half), slice(-half, None)))
    contrast = (late - early) / 2
    rows = counts.sum(axis=1) * np.isfinite(contrast)
    contrast = np.nan_to_num(contrast)
    return np.asarray((contrast - (contrast * rows).sum(axis=0) / rows.sum(axis=0).clip(min=1)) * (rows > 0))


def evoked_response(panel: Panel, levels: Floats | None) -> Floats:
    """What to take from every trial at each row, about the overall mean. The last trial is used up by it.

    Less their plain mean, K trials would hold only K − 1 trials' worth of noise, and tests would count too many rows.
    Less (√K·mean + last)/(√K + 1), a Householder reflection, the first K − 1 are independent and keep their variance.
    """
    parts = list(panel.map(partial(_shared, levels), 0))
    response, count = (np.concatenate(part) for part in zip(*parts, strict=True))
    return np.asarray((response - (response * count).sum(axis=0) / count.sum(axis=0).clip(min=1)) * (count > 0))


def _shared(levels: Floats | None, block: Block) -> tuple[Floats, Floats]:
    values, seen = block.cells()
    if levels is not None:
        values -= levels[:, None] * seen
    count = seen.sum(axis=0)
    mean = values.sum(axis=0) / count.clip(min=1)
    return mean + seen[-1] * (values[-1] - mean) / (np.sqrt(count) + 1), count
