"""Rows made fit for the moments, one at a time and looking only back.

Outliers and stuck cells are treated as missing, missing cells get their conditional mean, and wild rows a low weight.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.design import Design, flat_inputs
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER, cholesky, cholesky_solve
from tvnets.core.model import Model
from tvnets.core.moments import Moments
from tvnets.noise.outlier_rule import (
    GAUSSIAN_LIMIT,
    LONGEST_SPIKE,
    ORDINARY_LIMIT,
    SD_PER_MEAN,
    SD_PER_MEDIAN,
    OutlierLimits,
    outlier_limit,
    row_square,
    shock_factor,
)
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.inputs import InputHistory, InputRows, regression_of
from tvnets.tracking.series_state import LEVEL_ROWS, SERIES, is_lacking, is_left_out, learn

GAP, RECORDING = 1, 2  # what can come between two rows

# Layers of `cells`: the cleaned value, the one-step error (NaN if unknown), its standard deviation, and 1 if filled in.
VALUE, ERROR, SIZE, FILLED = range(4)
WEIGHT, VALID_LAGS = range(2)  # columns of `rows`


_NO_INPUTS = np.zeros((0, 2, 0))

LEVEL_MEMORY = 16  # rows in a level that is followed, which inflates the tests by 1 / (2 × 16) at most


@dataclass(frozen=True)
class CleanedDesign(Design):
    """Lagged rows, with the cleaner's `cells` of their targets."""

    weights: Floats
    cells: Floats = field(kw_only=True)
    resting: tuple[int, ...] = field(kw_only=True, default=())


@dataclass
class Cleaner:
    """The recent rows of the analysed series, and what is needed to clean the next one."""

    cells: RowBuffer
    rows: RowBuffer
    series: NDArray[Any]
    """A `SERIES` record for each."""
    lost: int
    """Rows that differencing costs after each gap."""
    valid_lags: int = 0
    shock: float = np.inf
    resting: tuple[int, ...] = ()
    """The series that are flat for part of a cycle, as at night, which the rows no longer show once it is taken out."""
    serial: Floats | None = None
    """The rows' `serial_factors`, where the lags that were given leave errors that are not white."""
    known: KnownEdges | None = None
    exogenous: InputHistory | None = None

    @classmethod
    def start(cls, sample: Floats, boundaries: Ints, first: int, keep: int, lost: int, limits: OutlierLimits) -> Self:
        """Ready for row `first`, with levels and sizes guessed from a sample that may hold anything."""
        n = sample.shape[1]
        series = np.zeros(n, SERIES)
        for own, values in zip(series, sample.T, strict=True):
            seen = values[~np.isnan(values)]
            own["mean"] = own["last_value"] = np.median(seen)
            steps, sizes = np.abs(np.diff(seen)), np.abs(seen - own["mean"])
            own["step"], own["sd"] = np.median(steps[steps > 0]), SD_PER_MEDIAN * np.median(sizes[sizes > 0])
        series["variance"] = series["sd"] ** 2
        series["offset_rows"] = 0 if RECORDING in boundaries else LEVEL_ROWS  # of several, the first has a level too
        cleaner = cls(RowBuffer.blank(keep, (4, n), first), RowBuffer.blank(keep, (2,), first), series, lost)
        cleaner.set_limits(limits)
        return cleaner

    @property
    def stop(self) -> int:
        return self.rows.stop

    @property
    def oldest(self) -> int:
        return self.rows.oldest

    def copy(self) -> Cleaner:
        """One to try the next rows on. It shares the rows so far, and is good until this one takes in more."""
        exogenous = self.exogenous and replace(self.exogenous, columns=replace(self.exogenous.columns))
        return replace(
            self, cells=replace(self.cells), rows=replace(self.rows), series=self.series.copy(), exogenous=exogenous
        )

    def set_limits(self, limits: OutlierLimits) -> None:
        self.series["tail"], self.series["stuck"], self.shock = limits.tail, limits.stuck, limits.shock

    def follow_levels(self, series: Ints) -> None:
        """Take a moving level out of these. A drift too slight to see is large once a stop band is amplified."""
        self.series["offset_rows"][series] = np.minimum(self.series["offset_rows"][series], LEVEL_MEMORY)

    def watched(self, start: int, stop: int) -> Floats:
        """The cells in which to look for shifts. Inputs move the values, so there the errors stand in for those."""
        if not self.exogenous:
            return self.cells[start:stop]
        cells = self.cells[start:stop].copy()
        cells[:, VALUE], cells[:, FILLED] = np.nan_to_num(cells[:, ERROR]), np.isnan(cells[:, ERROR])
        return cells

    def naive_model(self) -> Model:
        """Every series at its level."""
        n = len(self.series)
        return Model(np.zeros((0, n, n)), self.series["mean"].copy(), np.diag(1 / self.series["variance"]))

    def add(
        self, inputs: Floats, detrended: Floats, boundaries: Ints, model: Model, exogenous: InputRows | None = None
    ) -> tuple[Floats, Ints]:
        """Clean and keep the `detrended` rows. Only the transformed `inputs` can show a series stuck.

        Returns the one-step errors, with those of outliers; and for each series that has just proved to be at a new
        level, the row of its jump, with −1 for the rest.
        """
        first, errors, jumps = self.stop, np.empty(inputs.shape), np.full(len(self.series), -1)
        at = self.rows.grow(len(inputs))
        self.cells.grow(len(inputs))
        expected = exogenous.expected if exogenous else _NO_INPUTS
        fit = (np.ascontiguousarray(model.stacked), model.intercept, model.precision, expected)
        resting = np.zeros(len(self.series), bool)
        resting[list(self.resting)] = True
        buffers, state = (
            (self.cells.data, self.rows.data),
            (self.series, resting, self.shock, self.lost, self.valid_lags),
        )
        self.valid_lags = _clean(inputs, detrended, boundaries, fit, buffers, at, first, *state, errors, jumps)
        if exogenous and self.exogenous:
            self.exogenous.columns.extend(exogenous.columns)
            weights = self.rows.data[at : at + len(inputs), WEIGHT]
            weights[:] = np.where(np.isnan(expected[:, 0, 0]), (weights > 0) & ~exogenous.missing, weights)
        return errors, jumps

    def lagged(self, start: int, stop: int, lags: int) -> CleanedDesign:
        """The rows in a range that have enough past and something observed, less what any inputs explain."""
        lagged = self.raw_lagged(start, stop, lags)
        if not self.exogenous:
            return lagged
        slopes = regression_of(self.input_moments(lags)).slopes
        return replace(lagged, values=lagged.values - flat_inputs(self.exogenous.beside(lagged)) @ slopes.T)

    def input_moments(self, lags: int) -> Moments:
        assert self.exogenous
        return self.exogenous.moments(self.raw_lagged, lags)

    def raw_lagged(self, start: int, stop: int, lags: int) -> CleanedDesign:
        start = min(max(start, self.oldest + lags), stop)
        layout, count = Layout(len(self.series), lags), stop - start
        rows, values, weights = np.empty(count, np.int64), np.empty((count, layout.width)), np.empty(count)
        at = start - self.cells.first
        usable, any_filled = _lag_usable(self.cells.data, at, self.rows[start:stop], lags, rows, values, weights)
        cells, filled, covariance = self.cells[start:stop], None, None
        if usable < count:
            rows, values, weights, cells = rows[:usable], values[:usable], weights[:usable], cells[rows[:usable]]
        if any_filled:
            # A filled cell has no noise of its own, which would make its series look too predictable.
            filled, covariance, own = cells[:, FILLED] > 0, np.zeros((layout.width,) * 2), np.arange(layout.n_series)
            covariance[own, own] = weights @ (filled * cells[:, SIZE] ** 2)
        return CleanedDesign(
            layout,
            rows + start,
            values,
            weights,
            filled,
            covariance,
            known=self.known,
            cells=cells,
            resting=self.resting,
        )


@compiled
def _lag_usable(
    cells: Floats, at: int, about: Floats, lags: int, rows: Ints, values: Floats, weights: Floats
) -> tuple[int, bool]:
    """Fill the last three with the usable rows from `cells[at]` on. Gives their number, and whether any had a gap."""
    n, count, filled = cells.shape[2], 0, 0.0
    for t in range(len(about)):
        if about[t, VALID_LAGS] >= lags and about[t, WEIGHT] > 0:
            rows[count], weights[count] = t, about[t, WEIGHT]
            for k in range(lags + 1):
                for j in range(n):
                    values[count, np.uintp(k * n + j)] = cells[at + t - k, VALUE, j]
            for j in range(n):
                filled += cells[at + t, FILLED, j]
            count += 1
    return count, filled > 0


@compiled
def _clean(
    inputs: Floats,
    detrended: Floats,
    boundaries: Ints,
    fit: tuple[Floats, Floats, Floats, Floats],
    buffers: tuple[Floats, Floats],
    at: int,
    first: int,
    series: NDArray[Any],
    resting: Bools,
    shock: float,
    lost: int,
    valid_lags: int,
    errors: Floats,
    jumps: Ints,
) -> int:
    (stacked, intercept, precision, expected), (cells, rows), n = fit, buffers, len(series)
    lags = stacked.shape[1] // n
    past, forecast, error, usual = np.empty(n * lags), np.empty(n), np.empty(n), np.empty(n)
    missing, work, typical = np.empty(n, np.int64), np.empty(n * (n + 3) // 2), np.empty(n)
    for t in range(len(inputs)):
        cell = cells[at + t]
        valid_lags = 0 if boundaries[t] else valid_lags
        unforeseen = len(expected) > 0 and np.isnan(expected[t, 0, 0])
        driven, known = len(expected) > 0 and not unforeseen, valid_lags - lost >= lags and not unforeseen
        for k in range(lags if known else 0):
            for j in range(n):
                past[k * n + j] = cells[at + t - k - 1, VALUE, j]
        for i in range(n):
            own, value = series[i], np.nan
            level = own["mean"] + (expected[t, 1, i] if driven else 0.0)
            if boundaries[t] == RECORDING:
                own["offset_rows"] = own["equal_inputs"] = own["outlier_run"] = 0
            was_held = own["equal_inputs"] > 1
            if valid_lags >= lost and not is_lacking(inputs[t, i], own):
                # A night's zeros tell nothing, and the cycle's waves would leave them a ripple that all series share.
                value = np.nan if resting[i] and inputs[t, i] == 0 and own["equal_inputs"] > 1 else detrended[t, i]
            if own["offset_rows"] == 0 and not np.isnan(value):
                own["offset"] = value - level
            total, reach = intercept[i] if known else level, 10 * np.sqrt(own["variance"])
            total += expected[t, 0, i] if known and driven else 0.0
            for j in range(n * lags if known else 0):
                total += stacked[i, j] * past[j]
            forecast[i] = min(max(total, level - reach), level + reach)  # an unstable fit must not run away
            cell[VALUE, i] = value - own["offset"]
            error[i], usual[i] = cell[VALUE, i] - forecast[i], SD_PER_MEAN * own["step"]
            cell[SIZE, i] = own["sd"] if known else np.sqrt(own["variance"])
            # Flat rows lower the volatility, and a held series' moves are the only rows that tell of its sources.
            typical[i] = max(cell[SIZE, i], usual[i]) if was_held else cell[SIZE, i]
            cell[ERROR, i] = errors[t, i] = error[i] if known else np.nan
        factor = shock_factor(row_square(error, usual), n, shock)
        for i in range(0 if unforeseen else n):
            dropout = factor > 1 and inputs[t, i] == 0  # no real shock lands on exactly zero
            excuse = ORDINARY_LIMIT / GAUSSIAN_LIMIT if dropout else factor
            if abs(error[i]) > outlier_limit(excuse * usual[i], cell[SIZE, i], series[i]["tail"]):
                if is_left_out(
                    error[i], forecast[i] - (expected[t, 1, i] if driven else 0.0), cell[SIZE, i], series[i]
                ):
                    error[i] = cell[ERROR, i] = np.nan
                    jumps[i] = jumps[i] if series[i]["outlier_run"] else first + t - LONGEST_SPIKE
            elif not np.isnan(error[i]):
                series[i]["outlier_run"] = 0
        rows[at + t, VALID_LAGS], rows[at + t, WEIGHT] = valid_lags - lost, _weight(error, typical, cell)
        _fill(error, cell, precision, missing, work)
        for i in range(n):
            if cell[FILLED, i]:  # in any other cell, the sum's rounding would make a held value move
                cell[VALUE, i] = forecast[i] + error[i]
            if not (cell[FILLED, i] or unforeseen):
                learn(cell[VALUE, i] - (expected[t, 1, i] if driven else 0.0), cell[ERROR, i], series[i])
        valid_lags += 1
    return valid_lags


@compiled
def _weight(error: Floats, typical: Floats, cell: Floats) -> float:
    """1, unless the errors are larger than Gaussian ones get, and 0 if nothing was observed.

    Weights from a fitted t, as a table has, would mute the very rows that follow a change.
    """
    seen = 0
    for i in range(len(error)):
        cell[FILLED, i] = 1.0 if np.isnan(error[i]) else 0.0
        seen += not np.isnan(error[i])
    return min(1.0, (seen + ORDINARY_LIMIT * np.sqrt(2.0 * seen)) / max(row_square(error, typical), 1.0))


@compiled
def _fill(error: Floats, cell: Floats, precision: Floats, missing: Ints, work: Floats) -> None:
    """Give missing errors their mean given the observed ones."""
    n, count = len(error), 0
    for i in range(n):
        if cell[FILLED, i]:
            error[i], missing[count], count = 0.0, i, count + 1
    if count == 0 or count == n:
        return
    means, factor = work[:count], work[n:]
    for a in range(count):
        total = 0.0
        for j in range(n):
            total -= precision[missing[a], j] * error[j]
        means[a] = total
    cholesky(precision, missing[:count], 0.0, JITTER, factor)
    cholesky_solve(factor, means)
    for a in range(count):
        reach = GAUSSIAN_LIMIT * cell[SIZE, missing[a]]  # what is filled in must be no outlier itself
        error[missing[a]] = min(max(means[a], -reach), reach)
