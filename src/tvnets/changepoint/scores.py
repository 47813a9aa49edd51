"""Scores: quantities of each observation whose means stay put as long as one network holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.compiled import compiled
from tvnets.core.design import Design
from tvnets.core.linalg import inverse_root
from tvnets.core.model import Model
from tvnets.noise.volatility import filtered_variances

# These trade power between kinds of record. benchmarks/calibration/break_constants.py finds no better values.
VOLATILITY_RATE = 0.06  # not estimated, because a change in scale would set it
TAIL_DF = 6.0
MEAN_RATE = 0.125
SURPRISE_RATE = 0.04  # slower, since what it takes from the shocks is part of any change in a lagged effect
CLIP = 2.7  # standard deviations
GROSS = 2 * CLIP
RIDGE = 0.02  # whitening lifts no direction by more than 1/√RIDGE, or collinear series would drown the rest in noise
LEANING = 0.02  # of a series' error variance
FILTER_MEMORY = int(8 / VOLATILITY_RATE)  # rows after which the filters have forgotten their start, to e⁻⁸


class Sizes(NamedTuple):
    """Non-negative numbers whose means are scales. Each is 0 where it is not `seen`."""

    seen: Bools
    errors: Floats
    swings: Floats
    """Of the series about their recent means: a fit can absorb a new oscillation or ramp, and leave no errors."""
    common: Floats
    """The mean size of each row's whitened errors, as one column."""


class FilterState(NamedTuple):
    """What a stream carries from one block to the next."""

    error_variance: Floats
    past_variance: Floats
    shock_mean: Floats
    level: Floats


class Scores(NamedTuple):
    """Each is (observations, ...), and free of units."""

    sizes: Sizes
    shocks: Floats
    """The errors over their local volatility, whitened and bounded."""
    sparse_shocks: Floats
    """The same under the sparse fit. A dense one predicts a shift in several levels from those series' own past."""
    surprises: Floats
    """The shocks less their recent mean. A slow part that the fit missed would correlate by chance with slow series."""
    past: Floats
    """The lagged values, whitened, over their local size and bounded."""
    coupling: Floats
    """Each shock times its prediction from the others, then the squares of both.

    Their correlation moves when a series joins or leaves the rest.
    """
    coupling_seen: Floats
    """The share of that prediction's variance that comes from cells that are seen, or 0 if the shock is not."""
    levels: Floats
    """The series themselves: a fit mistakes a large shift in level for persistence, which hides it from the errors."""
    variances: Floats


@dataclass(frozen=True)
class Scorer:
    """A fixed model, and the scalings that make its scores nearly uncorrelated.

    The model need not be right. While nothing changes, its scores are stationary all the same.
    """

    model: Model
    mean: Floats
    """Of a lagged row."""
    error_size: Floats
    swing_size: Floats
    """In typical errors."""
    whiten_errors: Floats
    predict_errors: Floats
    """Column i predicts series i's standardised error from the others', with unit variance."""
    whiten_past: Floats
    walks: tuple[int, ...] = ()
    """Series with no mean. Their errors stand in for their levels."""
    sparse: Model | None = None
    """A sparse fit of the same rows, unless `model` is one."""

    @classmethod
    def of(cls, model: Model, sample: Design, walks: tuple[int, ...] = (), sparse: Model | None = None) -> Self:
        mean, errors = sample.values.mean(axis=0), model.residuals(sample.values) * informative(sample)
        error_size = _typical_size(errors)
        standardised = standardise(errors / error_size)[0]
        whiten_errors = whitening(standardised)
        precision = whiten_errors @ whiten_errors.T
        predict = np.diag(precision.diagonal()) - precision
        predict /= _root_mean_square(standardised @ predict)
        past, targets = sample.layout.past, sample.layout.targets
        levels = (sample.values[:, targets] - mean[targets]) / error_size
        levels[:, walks] = (errors / error_size)[:, walks]
        swing_size = _typical_size(_less_recent_mean(levels, errors != 0, _first_level(levels), MEAN_RATE))
        whiten_past = whitening(sample.values[:, past] - mean[past])
        return cls(model, mean, error_size, swing_size, whiten_errors, predict, whiten_past, walks, sparse)

    @cached_property
    def vanishing(self) -> Floats:
        """(series, past): how the means of the shocks' products with the past would move, were the edges to vanish."""
        effects = self.whiten_errors.T @ (self.model.stacked / self.error_size[:, None])
        return np.ascontiguousarray(-np.linalg.solve(self.whiten_past, effects.T).T)

    def sizes(self, design: Design) -> Sizes:
        """Of one trial's observations."""
        errors, levels, filled = self._errors_and_levels(design)
        return self._sizes(errors, filled, levels, _first_level(levels), _forward_variances(errors, None))

    def first_state(self, design: Design) -> FilterState:
        """For `scores` of the rows that it was made from."""
        errors, levels, _ = self._errors_and_levels(design)
        own, past = (_forward_variances(values[:FILTER_MEMORY], None)[0] for values in (errors, self.past(design)))
        return FilterState(own, past, np.zeros(design.n_series), _first_level(levels))

    def scores(self, design: Design, state: FilterState | None = None) -> tuple[Scores, FilterState]:
        """The scores of one trial's observations. Given the `state` after earlier ones, none uses a later row."""
        errors, levels, filled = self._errors_and_levels(design)
        level = state.level.copy() if state else _first_level(levels)
        standardised, variances, forward = standardise(errors, state.error_variance if state else None)
        sizes = self._sizes(errors, filled, levels, level, forward)
        shocks = sparse_shocks = _bounded((standardised + filled) @ self.whiten_errors * sizes.seen)
        if self.sparse:
            others = _bounded(
                self.sparse.residuals(design.values) * sizes.seen / (self.error_size * np.sqrt(variances))
            )
            sparse_shocks = _bounded((others + filled) @ self.whiten_errors * sizes.seen)
        predicted = np.clip((standardised + filled) @ self.predict_errors, -CLIP, CLIP) * sizes.seen
        coupling = np.hstack([standardised * predicted, standardised**2, predicted**2])
        shares = self.predict_errors**2
        coupling_seen = (standardised + filled != 0) @ (shares / (shares.sum(axis=0) + 1e-30)) * sizes.seen

        # Only earlier rows may scale the past, or its size would tell of the shock that it is multiplied by.
        past = self.past(design)
        past_variances = _forward_variances(past, state.past_variance if state else None)
        past = _bounded(past / np.sqrt(past_variances[1:]))

        shock_mean = state.shock_mean.copy() if state else np.zeros(design.n_series)
        surprises = _less_recent_mean(shocks, sizes.seen, shock_mean, SURPRISE_RATE)
        if state is None:  # the recent means are still settling, alike in every trial
            surprises[: int(1 / MEAN_RATE)] = sizes.swings[: int(4 / MEAN_RATE)] = 0.0
        scores = Scores(sizes, shocks, sparse_shocks, surprises, past, coupling, coupling_seen, levels, variances)
        return scores, FilterState(forward[-1], past_variances[-1], shock_mean, level)

    def _errors_and_levels(self, design: Design) -> tuple[Floats, Floats, Floats | float]:
        """In typical errors: the errors, zero where not informative; the series; and the filled cells' errors.

        Filled cells are smoothed from their neighbours in the network. In a long gap that would pass for a change, so
        series that lean on an absent one count as absent too.
        """
        targets, seen = design.layout.targets, informative(design)
        errors = self.model.residuals(design.values) / self.error_size
        levels = (design.values[:, targets] - self.mean[targets]) / self.error_size
        levels[:, self.walks] = errors[:, self.walks]
        if (absent := _absent(design)) is None:
            return errors * seen, levels, 0.0
        shares = (self.model.coef**2).sum(axis=0) * (self.error_size / self.error_size[:, None]) ** 2
        absent = absent | (absent @ shares.T > LEANING)
        return errors * (seen & ~absent), levels, np.clip(errors, -CLIP, CLIP) * absent

    def past(self, design: Design) -> Floats:
        past = design.layout.past
        centred = design.values[:, past] - self.mean[past]
        if (absent := _absent(design)) is None:
            return np.asarray(centred @ self.whiten_past)
        present = design.layout.across_past(~absent)
        return np.asarray((centred * present) @ self.whiten_past * present)

    def _sizes(self, errors: Floats, filled: Floats | float, levels: Floats, recent: Floats, forward: Floats) -> Sizes:
        """`recent` is the series' recent mean, and `forward` the errors' variances from earlier rows."""
        seen, whitened = errors != 0, (errors + filled) @ self.whiten_errors
        common = (np.abs(whitened) * seen).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
        # Against a fixed limit, every move of a loud spell would be a shift, and swing more than its errors do.
        limits = GROSS * self.swing_size * np.sqrt(np.maximum(forward[:-1], 1))
        swings = np.abs(_less_recent_mean(levels, seen, recent, MEAN_RATE, limits)) / self.swing_size
        return Sizes(seen, np.abs(errors), swings, common[:, None])


def standardise(errors: Floats, start: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """Errors of about unit size over their local volatility, bounded; the local variances; and the forward ones.

    Zeros are missing. The volatility comes from both sides of a row, or, given a `start`, from earlier rows alone.
    """
    forward = _forward_variances(errors, start)
    variances = forward[:-1]
    if start is None:
        variances = np.sqrt(variances * filtered_variances(errors, VOLATILITY_RATE, TAIL_DF, forward[-1], True))
    return _bounded(errors / np.sqrt(variances)), variances, forward


def whitening(values: Floats) -> Floats:
    """The symmetric inverse root of the columns' correlations about zero, which favours no column order."""
    size = _root_mean_square(values)
    correlation = values.T @ values / size / size[:, None]
    seen = np.sqrt(np.maximum(np.count_nonzero(values, axis=0), 1))
    ridge = RIDGE + 2 * len(size) / len(values)  # few rows understate the smallest eigenvalues
    return np.asarray(inverse_root(correlation / seen / seen[:, None], ridge) * np.sqrt(1 + ridge) / size[:, None])


def informative(design: Design) -> Bools:
    """Which cells tell of the noise. One that was filled in does not, nor one that only repeats the last."""
    layout, present = design.layout, design.values[:, design.layout.targets]
    last = design.values[:, layout.at_lags(1, 1)] if layout.lags else np.vstack([present[:1] * np.nan, present[:-1]])
    return np.asarray(present != last if design.filled is None else (present != last) & ~design.filled)


def _absent(design: Design) -> Bools | None:
    """Where a series is in a run of filled cells, if any is."""
    filled = design.filled
    if filled is None or not (absent := filled & np.vstack([filled[1:2], filled[:-1]])).any():
        return None
    return absent


def _typical_size(values: Floats) -> Floats:
    """The geometric mean of each column's sizes, which gross values hardly move, as a normal's standard deviation."""
    seen = values != 0
    logs = np.log(np.abs(values), out=np.zeros(values.shape), where=seen)
    return np.asarray(np.exp(logs.sum(axis=0) / np.maximum(seen.sum(axis=0), 1) + (np.euler_gamma + np.log(2)) / 2))


def _root_mean_square(values: Floats) -> Floats:
    """Of the cells that are not zero, or 1 if none is."""
    squares = np.einsum("ti,ti->i", values, values) / np.maximum(np.count_nonzero(values, axis=0), 1)
    return np.sqrt(np.where(squares > 0, squares, 1.0))


def _forward_variances(values: Floats, start: Floats | None) -> Floats:
    """Each row's variance from the rows before it, and one more row's. With no `start`, later rows give the first."""
    if start is None:
        start = filtered_variances(_padded(values[:FILTER_MEMORY])[::-1], VOLATILITY_RATE, TAIL_DF, 1.0)[-1]
    return filtered_variances(_padded(values), VOLATILITY_RATE, TAIL_DF, start)


def _padded(values: Floats) -> Floats:
    return np.vstack([values, np.zeros(values.shape[1])])


def _first_level(levels: Floats) -> Floats:
    first = levels[: int(1 / MEAN_RATE)]
    return np.asarray(first.sum(axis=0) / max(len(first), 1))


@compiled
def _bounded(values: Floats) -> Floats:
    """Shorten long rows as a multivariate t would weight them, and clip each cell. Zeros are missing."""
    bounded = np.empty(values.shape)
    for t in range(len(values)):
        squares = seen = 0.0
        for j in range(values.shape[1]):
            squares += min(values[t, j] ** 2, 4 * CLIP**2)  # one gross cell does not silence its row
            seen += values[t, j] != 0
        factor = np.sqrt((TAIL_DF + seen) / (TAIL_DF + squares))
        for j in range(values.shape[1]):
            bounded[t, j] = min(max(values[t, j] * factor, -CLIP), CLIP)
    return bounded


def _less_recent_mean(values: Floats, seen: Bools, mean: Floats, rate: float, limits: Floats | None = None) -> Floats:
    """Each cell that is seen, less the exponentially weighted `mean` of earlier ones, which is updated in place.

    The mean follows a move beyond the `limits` at once, or a shift in level would go on swinging for many rows.
    """
    return _follow(values, seen, mean, rate, np.full(values.shape, np.inf) if limits is None else limits)


@compiled
def _follow(values: Floats, seen: Bools, mean: Floats, rate: float, limits: Floats) -> Floats:
    rest = np.empty(values.shape)
    for t in range(len(values)):
        for j in range(len(mean)):
            rest[t, j] = values[t, j] - mean[j] if seen[t, j] else 0.0
            mean[j] += rest[t, j] * (rate if abs(rest[t, j]) < limits[t, j] else 1.0)
    return rest
