"""Lagged rows: the observations of a vector autoregression."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.moments import Moments


def lag(values: Floats, trials: Ints | int, rows: Ints, layout: Layout) -> Floats:
    """Lagged rows from (trials, rows, series). A past that is not there repeats the oldest row that is."""
    if values.shape[2] != layout.require_plain().n_series:
        raise ValueError(f"{layout} does not describe {values.shape[2]} series.")
    flat = np.ascontiguousarray(values, float).reshape(-1, values.shape[2])
    flat.flags.writeable = False  # as some sources are; each kind of array would be compiled for separately
    rows, lagged = np.array(rows, np.int64), np.empty((len(rows), layout.width))
    places = rows + trials * values.shape[1]
    fill_lagged(flat, places, rows, layout.lags, lagged)
    return lagged


@compiled
def fill_lagged(values: Floats, rows: Ints, earlier: Ints, lags: int, lagged: Floats) -> None:
    """`lag` for compiled callers. `values` is (rows, series), and each of `rows` has that many `earlier` ones."""
    n_series = values.shape[1]
    for t in range(len(rows)):
        for k in range(lags + 1):
            row, first = rows[t] - min(k, earlier[t]), k * n_series
            for j in range(n_series):
                lagged[t, np.uintp(first + j)] = values[row, j]


@dataclass(frozen=True)
class Design:
    """Lagged rows in time order, without NaN. Aligned trials repeat each row number."""

    layout: Layout
    rows: Ints
    values: Floats
    weights: Floats | None = None
    filled: Bools | None = None
    """Which of the targets' cells were missing. Inputs are never filled."""
    gap_covariance: Floats | None = None
    """The conditional covariance of the filled cells, summed over the lagged rows."""
    efficiency: float = 1.0
    """The share of the rows that tests may count, where the weights come from the residuals."""
    sizes: Floats | None = None
    """Where there are weights, each innovation's squared Mahalanobis distance, with the largest capped."""
    shocks: Floats | None = None
    """(2, rows, series), whose products `Moments.shocks` sums."""
    floor: Floats | None = None
    """As `Panel.floor`."""
    known: KnownEdges | None = None
    inputs: Floats | None = None
    """(rows, lags from 0, inputs). They are no part of `layout` or `values`."""
    input_slopes: Floats | None = None
    """The multiples of the inputs that were taken out of `values`, as `InputRegression.slopes`."""

    @property
    def lags(self) -> int:
        return self.layout.lags

    @property
    def n_series(self) -> int:
        return self.layout.n_series

    def with_inputs(self) -> Design:
        """The rows as they were before the inputs were taken out, with those as further columns."""
        if self.inputs is None:
            return self
        layout, inputs, covariance = self.layout.with_inputs(self.inputs), flat_inputs(self.inputs), self.gap_covariance
        values = self.values if self.input_slopes is None else self.values + inputs @ self.input_slopes.T
        covariance = None if covariance is None else np.pad(covariance, (0, inputs.shape[1]))
        whole = replace(self, layout=layout, values=np.hstack([values, inputs]), gap_covariance=covariance)
        return replace(whole, inputs=None, input_slopes=None)

    def moments(self, kernel: Floats | None = None) -> Moments:
        """Sums that add up. With inputs they have those as columns, and a solver needs `Moments.given_inputs`."""
        if self.inputs is not None:
            return self.with_inputs().moments(kernel)
        moments = Moments.of(self.values, self.layout, self.weights, kernel).with_floor(self.floor)
        shocks = self.shocks if self.shocks is None or kernel is None else self.shocks * np.sqrt(kernel)[:, None]
        products = None if shocks is None else np.array([part.T @ part for part in shocks])
        moments = replace(
            moments, count_squares=moments.count_squares / self.efficiency, shocks=products, known=self.known
        )
        scatter, missing = self.gaps(kernel)
        return replace(moments, scatter=moments.scatter + scatter, missing=missing) if np.ndim(missing) else moments

    def gaps(self, kernel: Floats | None = None) -> tuple[Floats | float, Floats | float]:
        """What filled cells add to `Moments.scatter` beyond their values, and `Moments.missing`."""
        if self.filled is None or self.gap_covariance is None:
            return 0.0, 0.0
        kernel = np.ones(len(self.rows)) if kernel is None else kernel
        gaps = self.filled * np.sqrt(kernel)[:, None]
        both = gaps.T @ gaps
        each: Floats = np.diag(both).astype(float)
        return self._gap_covariance_of(each, kernel.sum()), each + each[:, None] - both

    def between(self, start: int, stop: int) -> Design:
        """The lagged rows whose numbers are from `start` up to `stop`."""
        part = slice(*np.searchsorted(self.rows, [start, stop]))
        rows, filled, covariance = self.rows[part], None if self.filled is None else self.filled[part], None
        weights, sizes = (None if values is None else values[part] for values in (self.weights, self.sizes))
        if filled is not None and self.gap_covariance is not None:
            covariance = self._gap_covariance_of(filled.sum(axis=0), len(rows))
        shocks = None if self.shocks is None else self.shocks[:, part]
        noise = self.efficiency, sizes, shocks, self.floor
        given = self.known, None if self.inputs is None else self.inputs[part], self.input_slopes
        return Design(self.layout, rows, self.values[part], weights, filled, covariance, *noise, *given)

    def with_lags(self, lags: int) -> Design:
        """The same rows with fewer lags."""
        layout = self.layout.with_lags(lags)
        return self._with_columns(layout, self.layout.columns_of(layout))

    def subset(self, series: Ints) -> Design:
        """Some of the series, and all inputs."""
        filled = None if self.filled is None else self.filled[:, series]
        floor = None if self.floor is None else self.floor[:, series]
        return replace(
            self._with_columns(*self.layout.subset(series)),
            filled=filled,
            floor=floor,
            known=self.known and self.known.subset(series),
        )

    def noise(self) -> Floats:
        """The sum of `sizes`, without and with the weights. Their ratio is the variance that the weights took out."""
        if self.weights is None or self.sizes is None:
            return np.ones(2)
        return np.array([self.sizes.sum(), self.weights @ self.sizes])

    def _with_columns(self, layout: Layout, columns: slice | Ints) -> Design:
        covariance = None if self.gap_covariance is None else self.gap_covariance[columns][:, columns]
        slopes = None if self.input_slopes is None else self.input_slopes[columns]
        return replace(
            self,
            layout=layout,
            values=self.values[:, columns],
            gap_covariance=covariance,
            shocks=None,
            input_slopes=slopes,
        )

    def _gap_covariance_of(self, gaps: Floats, count: float) -> Floats:
        """The part of `gap_covariance` that goes with `count` rows, which have that many gaps in each series."""
        assert self.filled is not None and self.gap_covariance is not None
        total = self.filled.sum(axis=0)
        share = np.where(total > 0, gaps / np.maximum(total, 1), count / max(len(self.rows), 1))
        root = self.layout.per_column(np.append(np.sqrt(share), np.zeros(self.layout.n_inputs)))
        return np.asarray(self.gap_covariance * root * root[:, None])


def join(parts: list[Design]) -> Design:
    """Designs that follow one another, as one."""
    first = parts[0]
    if len(parts) == 1:
        return first
    covariances = [part.gap_covariance for part in parts if part.gap_covariance is not None]
    filled = [np.zeros((len(part.rows), part.n_series), bool) if part.filled is None else part.filled for part in parts]
    return Design(
        first.layout,
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.values for part in parts]),
        None if first.weights is None else np.concatenate([part.weights for part in parts]),
        np.concatenate(filled) if any(part.filled is not None for part in parts) else None,
        np.sum(covariances, axis=0) if covariances else None,
        first.efficiency,
        None if first.sizes is None else np.concatenate([part.sizes for part in parts]),
        None if first.shocks is None else np.concatenate([part.shocks for part in parts], axis=1),
        first.floor,
        first.known,
        None if first.inputs is None else np.concatenate([part.inputs for part in parts]),
        first.input_slopes,
    )


def flat_inputs(inputs: Floats) -> Floats:
    """(…, lags from 0, inputs) as the inputs' columns of lagged rows."""
    return inputs.reshape(*inputs.shape[:-2], inputs.shape[-2] * inputs.shape[-1])
