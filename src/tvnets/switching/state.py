"""One state's part of an EM step: the sparse fit of the rows, each weighted by its chance of being in that state."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.design import Design
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.fitting.em import LEAST_FIT_ROWS
from tvnets.fitting.factors import Solver
from tvnets.noise.imputation import fill
from tvnets.switching.densities import Equations, Errors, Observations

LEAST_CHANCE = 0.01  # rows that are less likely to be in a state are left out of its fit, which saves most of the work


@dataclass(frozen=True)
class StateFit:
    """`lagged` is the fit of the state's rows, and `present` that of their errors over their volatility."""

    observations: Observations
    priors: tuple[Moments, Moments]
    """For those two fits, the average errors of as many rows as a lagged row has columns, so that no state fits its
    rows exactly. Whole rows would bring in the steps between the states' levels, as persistence."""
    lagged: Estimate
    present: Estimate
    equations: Equations
    """The coefficients of the first, with the precision of the second."""
    errors: Errors

    @classmethod
    def of(cls, observations: Observations, df: float, solver: Solver) -> Self:
        """The fit of all the rows."""
        rows, deviations = observations.lagged, observations.deviations
        sums = replace(rows, weights=None if deviations is None else 1 / np.mean(deviations**2, axis=1)).moments()
        moments = sums.given_inputs()
        estimate = solver(moments, None)
        equations = Equations.of(estimate.model.whole, moments.inputs)
        shocks = Design(Layout(rows.n_series, 0), rows.rows, observations.standardised(equations)).moments()
        share = rows.layout.width / sums.count
        prior, targets = sums * share, rows.layout.targets
        scatter = np.zeros(prior.scatter.shape)
        scatter[targets, targets] = moments.residuals(equations.model.coef).scatter * share
        priors = replace(prior, scatter=scatter), shocks * share
        return cls(observations, priors, estimate, estimate, equations, observations.under(equations, df))

    @property
    def model(self) -> Model:
        return self.equations.model

    @property
    def parameters(self) -> int:
        precision, inputs = self.present.model.precision, self.equations.input_coef
        edges = np.count_nonzero(self.lagged.model.coef) + np.count_nonzero(np.tril(precision))
        return int(edges + len(precision) + (0 if inputs is None else inputs.size))

    def refitted(self, chances: Floats, df: float, solver: Solver) -> StateFit:
        """A state with too few rows for a fit stays as it is."""
        rows = np.flatnonzero(chances > LEAST_CHANCE)
        own, chances = self.observations[rows], chances[rows]
        if chances.sum() < least_rows(own.lagged.lags):
            return replace(self, errors=self.observations.under(self.equations, df))
        weights = (df + own.observed) / (df + self.errors.distances[rows])
        weights *= chances.sum() / (chances @ weights)  # the same fixed point, reached far sooner
        unseen = self._complete(own, chances)
        steadied = weights if own.deviations is None else weights / np.mean(own.deviations**2, axis=1)
        moments = _moments(replace(own.lagged, weights=steadied), chances, unseen, self.priors[0])
        lagged = present = solver(moments, self.lagged)
        equations = Equations.of(lagged.model.whole, moments.inputs)
        if own.deviations is not None:
            shocks = Design(Layout(moments.n_series, 0), rows, own.standardised(equations), weights)
            start = None if self.present is self.lagged else self.present
            present = solver(_moments(shocks, chances, unseen, self.priors[1]).about_zero(), start)
            equations = replace(equations, model=replace(equations.model, precision=present.model.whole.precision))
        return StateFit(
            self.observations, self.priors, lagged, present, equations, self.observations.under(equations, df)
        )

    def with_scales_of(self, other: StateFit, df: float) -> StateFit:
        """The same network, with the other's variance in each series."""
        units = np.sqrt(self.model.covariance.diagonal() / other.model.covariance.diagonal())
        equations = replace(
            self.equations, model=replace(self.model, precision=self.model.precision * np.outer(units, units))
        )
        return replace(self, equations=equations, errors=self.observations.under(equations, df))

    def _complete(self, own: Observations, chances: Floats) -> Floats | float:
        """Put the hidden targets at their means in this state, in place, and give the sum of their covariances."""
        if own.hidden is None:
            return 0.0
        errors, n, counted = own.standardised(self.equations), self.model.n_series, chances > 0.5
        given = Model(np.zeros((0, n, n)), np.zeros(n), self.model.precision)
        gaps = np.where(own.hidden, np.nan, errors)
        expected, covariance = fill(gaps, np.zeros(len(errors), int), given, np.zeros(n), np.ones(n), counted)
        own.lagged.values[:, own.lagged.layout.targets] += (expected - errors) * (
            1 if own.deviations is None else own.deviations
        )
        return np.asarray(covariance * chances.sum() / max(counted.sum(), 1))


def least_rows(lags: int) -> int:
    """The fewest that a state may have: twice those of any fit."""
    return 2 * (LEAST_FIT_ROWS + lags)


def _moments(lagged: Design, chances: Floats, unseen: Floats | float, prior: Moments) -> Moments:
    """In EM a row with probability p counts as p rows, where under a kernel it would count for more."""
    moments = lagged.moments(chances)
    moments = moments + replace(prior, mean=moments.mean)
    moments.scatter[lagged.layout.targets, lagged.layout.targets] += unseen
    return replace(moments, count_squares=moments.count).given_inputs()
