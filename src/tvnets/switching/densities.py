"""How likely each row is in a state: its errors, over each series' volatility, are a multivariate t."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.design import Design, flat_inputs
from tvnets.core.inputs import InputRegression
from tvnets.core.linalg import cholesky, cholesky_solve
from tvnets.core.model import Model


@dataclass(frozen=True)
class Equations:
    """A model, with the effects of any inputs as (targets, their columns)."""

    model: Model
    input_coef: Floats | None = None

    @classmethod
    def of(cls, model: Model, inputs: InputRegression | None) -> Self:
        """For a model of what the inputs leave."""
        return cls(model, inputs.coef(model.stacked) if inputs else None)

    def errors(self, lagged: Design) -> Floats:
        errors = self.model.residuals(lagged.values)
        if lagged.inputs is not None and self.input_coef is not None:
            errors -= flat_inputs(lagged.inputs) @ self.input_coef.T
        return errors


class Errors(NamedTuple):
    """One state's view of some rows."""

    values: Floats
    """The one-step errors, over their volatility."""
    distances: Floats
    """Their squared Mahalanobis distances, in the cells that count."""
    densities: Floats
    """Logs, up to a term that all states share."""


@dataclass(frozen=True)
class Observations:
    """Lagged rows, with what all states share: each cell's volatility, and which cells do not count."""

    lagged: Design
    deviations: Floats | None
    hidden: Bools | None
    observed: Floats
    """How many cells count in each row."""

    def values_alone(self) -> Observations:
        """For the distribution of the rows' values, whatever their past."""
        return replace(self, lagged=self.lagged.with_lags(0), deviations=None)

    def __getitem__(self, rows: Ints) -> Observations:
        values, inputs = self.lagged.values.take(rows, axis=0), self.lagged.inputs
        lagged = replace(
            self.lagged, rows=self.lagged.rows[rows], values=values, inputs=inputs if inputs is None else inputs[rows]
        )
        deviations = None if self.deviations is None else self.deviations[rows]
        hidden = None if self.hidden is None else self.hidden[rows]
        return Observations(lagged, deviations, hidden, self.observed[rows])

    def standardised(self, equations: Equations) -> Floats:
        """The errors over their volatility."""
        errors = equations.errors(self.lagged)
        return errors if self.deviations is None else np.divide(errors, self.deviations, out=errors)

    def under(self, equations: Equations, df: float) -> Errors:
        """Their model's precision is the inverse scale of the t."""
        errors, model = self.standardised(equations), equations.model
        determinants = np.full(len(errors), np.linalg.slogdet(model.precision)[1])
        if self.hidden is not None:
            _marginalise(errors, self.hidden, np.ascontiguousarray(model.precision), determinants)
        distances = np.einsum("ti,ti->t", errors @ model.precision, errors).clip(min=0)
        return Errors(errors, distances, (determinants - (df + self.observed) * np.log1p(distances / df)) / 2)


@compiled
def _marginalise(errors: Floats, hidden: Bools, precision: Floats, determinants: Floats) -> None:
    """Put each hidden cell at its mean given the rest of its row, and take its part out of the log determinant."""
    n = len(precision)
    cells, packed, shift = np.empty(n, np.int64), np.empty(n * (n + 1) // 2), np.empty(n)
    for t in range(len(errors)):
        count = 0
        for j in range(n):
            if hidden[t, j]:
                cells[count], errors[t, j] = j, 0.0
                count += 1
        cholesky(precision, cells[:count], 0.0, 1e-12, packed)
        for a in range(count):
            determinants[t] -= 2 * np.log(packed[a * (a + 3) // 2])
            shift[a] = 0.0
            for j in range(n):
                shift[a] -= precision[cells[a], j] * errors[t, j]
        cholesky_solve(packed, shift[:count])
        for a in range(count):
            errors[t, cells[a]] = shift[a]
