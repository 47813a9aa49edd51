"""A stream's inputs. Its fits and its monitor see what a regression on these leaves of the recent rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.design import Design, flat_inputs
from tvnets.core.inputs import InputRegression
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import FADED, Moments
from tvnets.data.inputs import filled_forward, with_past
from tvnets.fitting.input_effects import with_input_effects
from tvnets.preprocessing.response import Response
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.settings import BUFFER

# Beyond this leverage, the error of the inputs' effects makes over a fifth of the variance of a row's errors.
MOST_LEVERAGE = 0.25
OUTDATED = 1 / BUFFER  # the weight of rows from before a break: they decide only what later ones have yet to show
SETTLE_EVERY = BUFFER // 4

Lagger = Callable[[int, int, int], Design]
"""Gives the lagged rows from a first up to a stop, with that many lags, and with nothing taken out."""


class InputRows(NamedTuple):
    """The inputs in some rows, and what is expected of them."""

    columns: Floats
    """(rows, lags from 0, inputs), centred."""
    missing: Bools
    expected: Floats
    """(rows, 2, series): what they add to each equation, and to each series. NaN where that cannot be foreseen."""

    @classmethod
    def of(cls, values: Floats, valid_lags: Ints, lags: int, n_series: int) -> InputRows:
        """From centred (rows, inputs), with nothing expected."""
        missing = with_past(np.isnan(values[None]), lags)[0].any(axis=(1, 2)) | (valid_lags < lags)
        return cls(with_past(filled_forward(values[None]), lags)[0], missing, np.zeros((len(values), 2, n_series)))

    def part(self, rows: slice) -> InputRows:
        return InputRows(self.columns[rows], self.missing[rows], self.expected[rows])

    def expecting(self, in_equations: Floats, in_series: Floats, unforeseen: Bools | bool = False) -> InputRows:
        expected = np.stack([in_equations, in_series], axis=1)
        expected[self.missing | unforeseen] = np.nan
        return self._replace(expected=expected)


@dataclass
class InputHistory:
    """The inputs in a cleaner's rows."""

    columns: RowBuffer
    half_life: float | None = None
    since: int = 0
    """The first row of the present regime."""
    older: Moments | None = None
    """Those of the rows before `settled`. Without them, the effect of a step would be lost as it left the buffer."""
    settled: int = 0
    _latest: tuple[tuple[int, ...], Moments] | None = field(default=None, init=False)

    @property
    def lags(self) -> int:
        return int(self.columns.data.shape[1]) - 1

    def beside(self, lagged: Design) -> Floats:
        return self.columns.data[lagged.rows - self.columns.first]

    def moments(self, lagged: Lagger, lags: int) -> Moments:
        """Of the rows so far, with the inputs as columns."""
        key = self.columns.stop, self.since, self.settled, lags
        if not (self._latest and self._latest[0] == key):
            older = self.older.with_lags(lags) if self.older and self.older.lags >= lags else None
            recent = self._summed(lagged(self.settled if older else 0, self.columns.stop, lags))
            self._latest = key, older + recent if older else recent
        return self._latest[1]

    def begin_regime(self, row: int) -> None:
        self.since, self.older = row, self.older and self.older * OUTDATED

    def settle(self, lagged: Lagger, lags: int) -> None:
        """Every so often, add the older half of the buffer to `older`."""
        if self.columns.stop % SETTLE_EVERY or (stop := self.columns.stop - BUFFER // 2) <= self.columns.oldest:
            return
        rows = replace(self._summed(lagged(self.settled, stop, lags)), missing=0.0, known=None)
        decay = 0.5 ** (SETTLE_EVERY / BUFFER)
        self.older, self.settled = self.older.with_lags(lags) * decay + rows if self.older else rows, stop

    def _summed(self, lagged: Design) -> Moments:
        kernel = np.where(lagged.rows < self.since, OUTDATED, 1.0)
        if self.half_life:
            kernel *= np.maximum(0.5 ** ((self.columns.stop - lagged.rows) / self.half_life), OUTDATED)
        return replace(lagged, inputs=self.beside(lagged)).moments(kernel)


def regression_of(moments: Moments) -> InputRegression:
    regression = moments.given_inputs().inputs
    assert regression
    return regression


def expected_under(model: Model, moments: Moments, rows: InputRows, fitted: bool = False) -> InputRows:
    """`rows` with what the regression in `moments` expects. Unless it was `fitted` to them, some may be too far."""
    regression, columns, inputs = regression_of(moments), flat_inputs(rows.columns), moments.layout.inputs
    unforeseen = (
        not fitted and _leverages(columns - moments.mean[inputs], moments.scatter[inputs, inputs]) > MOST_LEVERAGE
    )
    slopes = regression.coef(model.stacked), regression.slopes[moments.layout.targets]
    in_equations, in_series = (np.einsum("tk,ik->ti", columns, part) for part in slopes)  # the same for any chunks
    return rows.expecting(in_equations, in_series, unforeseen)


def _leverages(apart: Floats, scatter: Floats) -> Floats:
    """Huge where an input makes its first move. Each row has a ridge of its own, so later rows change nothing."""
    scales = np.sqrt(scatter.diagonal() + apart**2 + FADED)
    ridged = scatter / scales[:, :, None] / scales[:, None] + JITTER**0.5 * np.eye(len(scatter))
    return np.asarray(
        np.einsum("ti,ti->t", apart / scales, np.linalg.solve(ridged, (apart / scales)[..., None])[..., 0])
    )


def with_effects(estimate: Estimate, moments: Moments) -> Estimate:
    """An estimate from what the regression in `moments` left, with the inputs' effects."""
    given, kept = moments.given_inputs(), estimate.residuals
    assert given.inputs
    if kept:
        kept = replace(kept, input_slopes=given.inputs.slopes[given.layout.past], input_root=given.inputs.root)
    return with_input_effects(replace(estimate, residuals=kept), given)


def fit_response(values: Floats, inputs: Floats, others: Floats | None = None) -> Response:
    """Of (rows, series) to centred (rows, inputs)."""
    values = np.where(np.isnan(inputs).any(axis=1, keepdims=True), np.nan, values)
    return Response.fit(filled_forward(inputs[None]), np.arange(len(values)), values[None], others=others)
