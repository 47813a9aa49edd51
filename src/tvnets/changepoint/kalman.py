"""The likelihood of each model of the drift, and what a jump would explain under it.

One Kalman filter gives the likelihood. One pass back gives, for a jump before every bin at once, the score r and the
information N of its size, so that r/N estimates it with variance R/N (de Jong and Penzer, 1998).

A filter's steps depend on one another, so the inner loops run over `LANES` separate filters, in single precision.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tvnets.changepoint.bins import Binned
from tvnets.changepoint.drift import DriftModels
from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.fast_math import f32, fast_log
from tvnets.core.threads import in_ranges


class Shape(NamedTuple):
    """Of a jump."""

    ramp: int = 0
    """The bins over which it builds up, an even number."""
    stays: bool = True
    """Or else it fades as the drift does."""


ROUNDING = 1e-5  # where μ leaves less than this share of a jump's N, as before the first data, r and N are only noise
LANES = 32
TURNS = 4
RUN = 8  # bins through which a score is filtered at once, so that its state stays in registers
DECAY, REST, FRESH, FIRST = range(4)  # the rows of a transition
DOUBT, CONSTANT, INFORMATION, DETERMINANT = range(4)  # what the filters of a column share
DRIFT, PRODUCTS, SQUARES = range(3)  # and what each score has to itself


def likelihoods(binned: Binned, lengths: Floats, models: DriftModels, noise: Floats) -> tuple[Floats, Floats]:
    """The weighted squares over each score's `noise`, and the log determinants. Both are (models, columns).

    With k bins that have weight, a score's −2·log L = determinant + (k − 1)·log R + squares/R. `lengths` are in usual
    bins. The squares of a column's members are added.
    """
    found = np.empty((2, len(models), binned.means.shape[2]))
    parts = binned.means, binned.weights, binned.drift_scales
    work = partial(_likelihoods, *parts, *_transitions(lengths, models.timescales, models.variances), noise, found)
    in_ranges(work, found.shape[2], 4.0 * LANES * binned.means.size)
    return found[0], found[1]


def jumps(
    binned: Binned,
    lengths: Floats,
    models: DriftModels,
    filters: Ints,
    places: range,
    shapes: Sequence[Shape] = (Shape(),),
) -> tuple[Floats, Floats]:
    """r and N, both (shapes, places, filters). Place 0 is a jump before bin 1.

    Each of the `filters` (2, filters) is a model and a score, which is numbered by member and then by column.
    """
    found = np.zeros((2, len(shapes), len(places), filters.shape[1]), np.float32)
    parts = binned.means.reshape(len(lengths), -1), binned.weights, binned.drift_scales
    _jumps(
        *parts,
        *_transitions(lengths, models.timescales, models.variances),
        filters,
        np.array(shapes, int),
        places.start,
        found,
    )
    return found[0], found[1]


def contrasts(binned: Binned, window: int, places: range) -> tuple[Floats, Floats]:
    """r (places, members, columns) and N (places, columns) without drift, from `window` bins on either side."""
    scores = np.empty((len(places), *binned.means.shape[1:]), np.float32)
    information = np.empty((len(places), binned.means.shape[2]), np.float32)
    _contrasts(binned.means, binned.weights, window, places.start, scores, information)
    return scores, information


@compiled
def _transitions(lengths: Floats, timescales: Floats, variances: Floats) -> tuple[Floats, Ints]:
    """The distinct steps from a bin's mean drift to the next one's (steps, 4, models), and each bin's step.

    A step has the slope, one less the slope, the variance that it adds, and the variance that it starts from.
    """
    steps, count = np.zeros(len(lengths), np.int64), 0
    for t in range(1, len(lengths)):
        count += lengths[t - 1] != lengths[t] or lengths[t] != lengths[min(t + 1, len(lengths) - 1)]
        steps[t] = count
    transitions = np.zeros((count + 1, 4, len(timescales) + LANES), np.float32)
    for t in range(len(lengths)):
        if t and steps[t] == steps[t - 1]:
            continue
        this, later = lengths[t], lengths[min(t + 1, len(lengths) - 1)]
        share = later_share = decay = 0.0
        for k in range(len(timescales)):
            if k == 0 or timescales[k] != timescales[k - 1]:
                share, later_share = _share(this, timescales[k]), _share(later, timescales[k])
                decay = np.exp(-(this + later) / (2 * timescales[k])) * np.sqrt(later_share / share)
            step = transitions[steps[t], :, k]
            step[DECAY], step[REST] = decay, 1 - decay
            step[FRESH], step[FIRST] = variances[k] * (later_share - decay * decay * share), variances[k] * share
    return transitions, steps


@compiled
def _share(length: float, timescale: float) -> float:
    """Of the drift's variance, in its mean over a bin of that length."""
    span = (length - 1) / timescale
    return 2 * (span + np.expm1(-span)) / span**2 if span > 1e-6 else 1.0


@compiled
def _step(
    doubt: np.float32, constant: np.float32, weight: np.float32, decay: np.float32, rest: np.float32
) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """From the predicted drift's variance, and the innovation of the constant 1 whose coefficient is μ.

    Returns one over the innovations' variance, the Kalman gain, and the next two inputs before fresh drift.
    """
    shrinkage = f32(1) / (f32(1) + doubt * weight)
    precision, kept = weight * shrinkage, decay * shrinkage
    return precision, decay * doubt * precision, decay * doubt * kept, rest + kept * constant


@compiled
def _origin(means: Floats, weights: Floats) -> np.float32:
    """A score's first mean. It is taken off all, since a large μ would cost the squares their digits."""
    for t in range(len(means)):
        if weights[t] > 0:
            return f32(means[t])
    return f32(0)


@compiled
def _likelihoods(
    means: Floats, weights: Floats, scales: Floats, transitions: Floats, steps: Ints,
    noise: Floats, found: Floats, first_column: int, end: int,
) -> None:  # fmt: skip
    """The lanes are models. A few columns take turns, so that none waits for its own last step.

    It does those from `first_column` up to `end`. Bins without weight fill up the last run.
    """
    (n_bins, members, _), n_models = means.shape, found.shape[1]
    shared, origins = np.empty((3, RUN, LANES), np.float32), np.empty((TURNS, members), np.float32)
    decay, rest, fresh, values = shared[0], shared[1], shared[2], np.empty(RUN, np.float32)
    by_bin = np.empty((3, TURNS, RUN, LANES), np.float32)
    gains, precisions, weighted = by_bin[0], by_bin[1], by_bin[2]
    by_column, by_score = np.empty((TURNS, 4, LANES), np.float32), np.empty((TURNS, members, 3, LANES), np.float32)
    for start in range(first_column, end, TURNS):
        turns = min(TURNS, end - start)
        for first in range(0, n_models, LANES):
            by_score.fill(0)
            for i in range(turns):
                for m in range(members):
                    origins[i, m] = _origin(means[:, m, start + i], weights[:, start + i])
                for k in range(LANES):
                    by_column[i, DOUBT, k] = transitions[0, FIRST, first + k] * scales[0, start + i]
                    by_column[i, CONSTANT, k], by_column[i, INFORMATION, k], by_column[i, DETERMINANT, k] = 1, 0, 0
            for begin in range(0, n_bins, RUN):
                for u in range(RUN):
                    t = min(begin + u, n_bins - 1)
                    if begin == 0 or steps[t] != steps[begin + u - RUN]:
                        step = transitions[steps[t], :, first:]
                        for k in range(LANES):
                            decay[u, k], rest[u, k], fresh[u, k] = step[DECAY, k], step[REST, k], step[FRESH, k]
                    for i in range(turns):
                        weight = weights[t, start + i] if t == begin + u else f32(0)
                        scale = scales[min(t + 1, n_bins - 1), start + i]
                        for k in range(LANES):
                            doubt, constant = by_column[i, DOUBT, k], by_column[i, CONSTANT, k]
                            precision, gain, left, later = _step(doubt, constant, weight, decay[u, k], rest[u, k])
                            gains[i, u, k], precisions[i, u, k] = gain, precision
                            weighted[i, u, k] = precision * constant
                            by_column[i, DOUBT, k], by_column[i, CONSTANT, k] = left + fresh[u, k] * scale, later
                            by_column[i, INFORMATION, k] += precision * constant * constant
                            by_column[i, DETERMINANT, k] += fast_log(f32(1) + doubt * weight)
                for m in range(members):
                    for i in range(turns):
                        for u in range(RUN):
                            values[u] = means[min(begin + u, n_bins - 1), m, start + i] - origins[i, m]
                        own = by_score[i, m]
                        for k in range(LANES):
                            drift, products, total = own[DRIFT, k], own[PRODUCTS, k], own[SQUARES, k]
                            for u in range(RUN):
                                error = values[u] - drift
                                drift = decay[u, k] * drift + gains[i, u, k] * error
                                products += weighted[i, u, k] * error
                                total += precisions[i, u, k] * error * error
                            own[DRIFT, k], own[PRODUCTS, k], own[SQUARES, k] = drift, products, total
            for i in range(turns):
                for k in range(min(LANES, n_models - first)):
                    information, squares = by_column[i, INFORMATION, k] or f32(1), 0.0
                    for m in range(members):
                        left = by_score[i, m, SQUARES, k] - by_score[i, m, PRODUCTS, k] ** 2 / information
                        squares += max(left, f32(0)) / noise[m, start + i]
                    found[0, first + k, start + i] = squares
                    found[1, first + k, start + i] = by_column[i, DETERMINANT, k] + fast_log(information)


@compiled
def _jumps(
    means: Floats, weights: Floats, scales: Floats, transitions: Floats, steps: Ints,
    filters: Ints, shapes: Ints, first_place: int, found: Floats,
) -> None:  # fmt: skip
    """The lanes are filters. Each filters a regressor that is 1 from bin t on, too.

    If that one's predicted drift at t is a, its innovations' products are with the residuals' innovations A − B·a,
    with the constant's C − D·a, and with themselves E − 2F·a + G·a². All seven follow backward recursions. A jump that
    fades is the part that goes with a alone.
    """
    n_bins, (_, _, n_places, n_filters) = len(means), found.shape
    passed, state = np.empty((n_bins, 5, LANES), np.float32), np.empty((15, LANES), np.float32)
    level, level_information, r, N = state[0], state[1], state[2], state[3]
    A, B, C, D, E, F, G = state[4], state[5], state[6], state[7], state[8], state[9], state[10]
    predicted, early, with_constant, with_itself = state[11], state[12], state[13], state[14]
    lanes = np.empty((3, LANES), np.uint32)
    for first in range(0, n_filters, LANES):
        for k in range(LANES):
            model, score = filters[0, min(first + k, n_filters - 1)], filters[1, min(first + k, n_filters - 1)]
            lanes[0, k], lanes[1, k], lanes[2, k] = model, score, score % weights.shape[1]
        state.fill(0)
        _filter(means, weights, scales, transitions, steps, lanes, passed, level, level_information)
        for t in range(n_bins - 1, first_place, -1):
            for k in range(LANES):
                error, precision, gain, constant = passed[t, 0, k], passed[t, 1, k], passed[t, 2, k], passed[t, 3, k]
                kept, residual = passed[t, 4, k] - gain, precision * (error - level[k] * constant)
                A[k], B[k] = A[k] + residual - B[k] * gain, residual + B[k] * kept
                C[k], D[k] = C[k] + precision * constant - D[k] * gain, precision * constant + D[k] * kept
                E[k] += precision + gain * (G[k] * gain - f32(2) * F[k])
                F[k], G[k] = precision + (F[k] - G[k] * gain) * kept, precision + G[k] * kept * kept
            for shape in range(len(shapes)):
                ramp = shapes[shape, 0]
                place, stays = t - 1 - ramp // 2 - first_place, f32(shapes[shape, 1])
                if t <= ramp or not 0 <= place < n_places:
                    continue
                for k in range(LANES):
                    predicted[k] = early[k] = with_constant[k] = with_itself[k] = 0
                for at in range(t - ramp, t):
                    height = f32((at - t + ramp + 0.5) / ramp)
                    for k in range(LANES):
                        innovation, constant = height - predicted[k], passed[at, 3, k]
                        weighted = passed[at, 1, k] * innovation
                        early[k] += weighted * (passed[at, 0, k] - level[k] * constant)
                        with_constant[k] += weighted * constant
                        with_itself[k] += weighted * innovation
                        predicted[k] = passed[at, 4, k] * predicted[k] + passed[at, 2, k] * innovation
                for k in range(LANES):
                    a = predicted[k] + stays - f32(1)
                    own = with_itself[k] + stays * (E[k] - f32(2) * F[k] * a) + G[k] * a * a
                    shared = with_constant[k] + stays * C[k] - D[k] * a
                    left = own - shared * shared / level_information[k]
                    known = f32(left > f32(ROUNDING) * own)
                    N[k], r[k] = known * left, known * (early[k] + stays * A[k] - B[k] * a)
                scores, information = found[0, shape, place, first:], found[1, shape, place, first:]
                for k in range(min(LANES, n_filters - first)):
                    scores[k], information[k] = r[k], N[k]


@compiled
def _filter(
    means: Floats, weights: Floats, scales: Floats, transitions: Floats, steps: Ints,
    lanes: Ints, passed: Floats, level: Floats, information: Floats,
) -> None:  # fmt: skip
    """Estimate μ, as `level`, for `lanes` of a model, a score and its column.

    Each bin of `passed` gets the innovation, one over its variance, the gain, the constant's innovation and the slope.
    """
    n_bins, state = len(means), np.zeros((12, LANES), np.float32)
    drift, doubt, constant, origin, products, total = state[0], state[1], state[2], state[3], state[4], state[5]
    value, weight, scale, decay, rest, fresh = state[6], state[7], state[8], state[9], state[10], state[11]
    for k in range(LANES):
        doubt[k], constant[k] = transitions[0, FIRST, lanes[0, k]] * scales[0, lanes[2, k]], 1
        origin[k] = _origin(means[:, lanes[1, k]], weights[:, lanes[2, k]])
    for t in range(n_bins):
        if t == 0 or steps[t] != steps[t - 1]:
            step = transitions[steps[t]]
            for k in range(LANES):
                decay[k], rest[k], fresh[k] = (
                    step[DECAY, lanes[0, k]],
                    step[REST, lanes[0, k]],
                    step[FRESH, lanes[0, k]],
                )
        these_means, these_weights, next_scales = means[t], weights[t], scales[min(t + 1, n_bins - 1)]
        for k in range(LANES):
            value[k], weight[k], scale[k] = (
                these_means[lanes[1, k]],
                these_weights[lanes[2, k]],
                next_scales[lanes[2, k]],
            )
        for k in range(LANES):
            precision, gain, left, later = _step(doubt[k], constant[k], weight[k], decay[k], rest[k])
            error = value[k] - origin[k] - drift[k]
            passed[t, 0, k], passed[t, 1, k], passed[t, 2, k] = error, precision, gain
            passed[t, 3, k], passed[t, 4, k] = constant[k], decay[k]
            products[k] += precision * constant[k] * error
            total[k] += precision * constant[k] * constant[k]
            drift[k], doubt[k], constant[k] = decay[k] * drift[k] + gain * error, left + fresh[k] * scale[k], later
    for k in range(LANES):
        information[k] = total[k] if total[k] > 0 else f32(1)
        level[k] = products[k] / information[k]


@compiled
def _contrasts(
    means: Floats, weights: Floats, window: int, first_place: int, scores: Floats, information: Floats
) -> None:
    """Each side's sums move with the place. They are in double precision, so that old bins leave no trace."""
    n_bins, members, columns = means.shape
    sums, totals = np.zeros((2, members, columns)), np.zeros((2, columns))
    for t in range(max(first_place - window, 0), min(first_place + window, n_bins)):
        _add(means[t], weights[t], 1.0, sums[int(t >= first_place)], totals[int(t >= first_place)])
    share = np.empty(columns)
    for place in range(len(scores)):
        t = first_place + place
        _add(means[t], weights[t], 1.0, sums[0], totals[0])
        _add(means[t], weights[t], -1.0, sums[1], totals[1])
        if t >= window:
            _add(means[t - window], weights[t - window], -1.0, sums[0], totals[0])
        if t + window < n_bins:
            _add(means[t + window], weights[t + window], 1.0, sums[1], totals[1])
        for j in range(columns):
            share[j] = totals[1, j] / (totals[0, j] + totals[1, j]) if min(totals[0, j], totals[1, j]) > 1e-9 else 0.0
            information[place, j] = totals[0, j] * share[j]
        for m in range(members):
            for j in range(columns):
                scores[place, m, j] = (sums[1, m, j] - (sums[0, m, j] + sums[1, m, j]) * share[j]) * (share[j] > 0)


@compiled
def _add(means: Floats, weights: Floats, sign: float, sums: Floats, totals: Floats) -> None:
    for j in range(len(weights)):
        totals[j] += sign * weights[j]
    for m in range(len(means)):
        for j in range(len(weights)):
            sums[m, j] += sign * weights[j] * means[m, j]
