"""Residuals divided by their series' own volatility, whose correlations do not depend on who is loud when."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.compiled import compiled
from tvnets.core.model import Model
from tvnets.noise.imputation import fill
from tvnets.noise.tails import LARGEST_SIZE, StudentT, row_distances
from tvnets.noise.volatility import two_sided_variances


@dataclass(frozen=True)
class Residuals:
    """A model's one-step errors as (rows, series), in time order and in units of their usual standard deviations."""

    values: Floats
    informative: Floats
    """The same, with NaN in cells that say nothing about volatility: those that were filled in, or did not move."""
    filled: Bools | None

    @classmethod
    def of(cls, errors: Floats, lagged: Floats, filled: Bools | None, model: Model) -> Self:
        """`errors` are those of the `lagged` rows, in the data's units. They are overwritten."""
        informative = np.empty(errors.shape, np.float32)
        _rescale(errors, lagged, model.covariance.diagonal() ** -0.5, informative)
        if filled is not None:
            informative[filled] = np.nan
        return cls(errors, informative, filled)


@dataclass(frozen=True)
class Standardiser:
    """Divides each residual by the volatility of the rows on both sides of it, and weights the rows that result."""

    rates: Floats
    df: float
    """Of the filter."""
    units: Floats | float = 1.0
    """What gives the standardised residuals a variance of 1."""
    tails: StudentT | None = None

    def deviations(self, residuals: Residuals) -> Floats:
        """What to divide each cell by. Beside a jump in volatility the louder side prevails."""
        variances, backward = two_sided_variances(residuals.informative, self.rates, self.df)
        variances += backward
        np.sqrt(variances, out=variances)
        variances *= self.units
        return variances

    def root_weights(self, shocks: Floats, filled: Bools | None, precision: Floats) -> Floats:
        """The root of the weight of each row of standardised residuals, whose `precision` that is."""
        if self.tails is None:
            return np.ones(len(shocks))
        shocks = completed(shocks, filled, precision)
        return np.sqrt(
            self.tails.weights(*row_distances(shocks, shocks @ precision, filled, precision, self.tails.held))
        )


def unit_variance(shocks: Floats, filled: Bools | None) -> Floats:
    """Each series' root mean square over its observed cells, with the largest capped."""
    squares = np.minimum(shocks**2, LARGEST_SIZE)
    means = squares.mean(axis=0) if filled is None else (squares * ~filled).sum(axis=0) / (~filled).sum(axis=0).clip(1)
    return np.sqrt(np.where(means > 0, means, 1.0))


def completed(shocks: Floats, filled: Bools | None, precision: Floats) -> Floats:
    """With each filled cell at its mean given the row's other shocks, so that it adds nothing to the row's distance."""
    if filled is None:
        return shocks
    rows, n = shocks.shape
    model = Model(np.zeros((0, n, n)), np.zeros(n), precision)
    return fill(np.where(filled, np.nan, shocks), np.zeros(rows, int), model, np.zeros(n), np.ones(n))[0]


def unit_precision(model: Model) -> Floats:
    """The inverse of the innovations' correlations."""
    deviations = np.sqrt(model.covariance.diagonal())
    return np.asarray(model.precision * deviations * deviations[:, None])


@compiled
def _rescale(errors: Floats, lagged: Floats, units: Floats, informative: Floats) -> None:
    for t in range(len(errors)):
        row, before = lagged[t], lagged[max(t - 1, 0)]
        for j in range(len(units)):
            errors[t, j] *= units[j]
            informative[t, j] = np.nan if t > 0 and row[j] == before[j] else errors[t, j]
