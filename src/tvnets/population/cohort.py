"""Subjects' own estimates of every edge, in a form that can be averaged over any of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.layout import Value
from tvnets.core.linalg import JITTER, partial_correlation
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.fitting.em import RobustFit
from tvnets.population.regressions import Regressions, by_edge, inverses, regress
from tvnets.population.subjects import Subject, within
from tvnets.solvers.random_effects import Effects
from tvnets.solvers.standardised import Standardised

FALSE_LAG = 0.05  # the chance of keeping any lag that is not needed
MOST_WORTH = 4  # pooled rows for one of a subject's: a rating that seldom leaves its floor only seems free of noise
MOST_CORRELATION = 0.99  # a few rows can give more, and Fisher's z would make it an outlier


@dataclass(frozen=True)
class Cohort:
    """The `pilot` is a fit of all the rows. Its edges are held fixed in each subject's regressions.

    Until edges are `added`, nothing depends on which group a subject is in, so groups can be permuted.
    """

    pilot: RobustFit
    subjects: list[Subject]
    members: Ints
    """The subjects' positions among all recordings."""
    added: Bools | bool = False
    """Granger edges that are held fixed besides."""

    @property
    def n_series(self) -> int:
        return self.pilot.moments.n_series

    @property
    def lags(self) -> int:
        return self.pilot.moments.lags

    @cached_property
    def pooled(self) -> Standardised:
        return Standardised.of(within([one.data for one in self.subjects]), self.subjects[0].data.scales)

    @cached_property
    def coef(self) -> Floats:
        return self.pooled.stack(self.pilot.estimate.model.coef)

    @cached_property
    def parents(self) -> Bools:
        return np.asarray(self.pilot.estimate.model.coef.any(axis=0) | self.added | np.eye(self.n_series, dtype=bool))

    @cached_property
    def neighbours(self) -> Bools:
        return np.asarray((self.pilot.estimate.model.precision != 0) & ~np.eye(self.n_series, dtype=bool))

    @cached_property
    def regressions(self) -> Regressions:
        """Of the pooled rows."""
        pooled = self.pooled
        return regress(pooled.gram, pooled.cross, pooled.present.diagonal(), self.pilot.moments.rows, self.parents)

    @cached_property
    def axes(self) -> Floats:
        """(edges, lags, axes): the coefficients that one unit along each axis of `granger` stands for.

        One of the pooled rows has an error of one unit along each.
        """
        noise = self.regressions.noise.repeat(self.n_series)[:, None, None]
        values, vectors = np.linalg.eigh(self.regressions.information / noise)
        return np.asarray(vectors / np.sqrt(values.clip(min=JITTER))[:, None])

    @cached_property
    def _to_axes(self) -> Floats:
        return inverses(self.axes)

    @cached_property
    def _row_information(self) -> Floats:
        return np.asarray(self._to_axes.mT @ self._to_axes)

    def on_axes(self, edges: Floats) -> Floats:
        return np.asarray(np.einsum("eab,eb->ea", self._to_axes, edges))

    def from_axes(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("eab,eb->ea", self.axes, values))

    @cached_property
    def contrasts(self) -> Floats:
        """What turns values on the `axes` into weights, which are sums over lags in the data's units."""
        scales = self.pooled.scales
        return np.asarray(self.axes.sum(axis=1) * (scales[:, None] / scales).reshape(-1, 1))

    @cached_property
    def granger(self) -> Effects:
        """Of all pairs and own lags, by target and then by source."""
        values, variances, _ = self._fitted
        return Effects(values, variances, (self.parents.astype(int) + np.eye(self.n_series, dtype=int)).ravel())

    @property
    def noise(self) -> Floats:
        """(subjects, series): the variances of the errors, allowing for the rows that each regression spent."""
        if self.lags:
            return self._fitted[2]
        return np.array([one.data.present.diagonal() * one.rows / max(one.rows - 1, 1) for one in self.subjects])

    @cached_property
    def _fitted(self) -> list[Floats]:
        found = steps(each(self._fit, self.subjects), "Fitting subjects", len(self.subjects))
        return [np.array(part) for part in zip(*found, strict=True)]

    def _fit(self, subject: Subject) -> tuple[Floats, Floats, Floats]:
        left, covariance = subject.residuals(self.coef)
        found = regress(subject.data.gram, left, covariance.diagonal(), subject.rows, self.parents)
        return *self.estimates(subject, self.coef, found), found.noise

    def estimates(self, subject: Subject, start: Floats, found: Regressions) -> tuple[Floats, Floats]:
        """One unit of `granger`, from a regression of what the coefficients `start` leave."""
        values = self.on_axes(by_edge(start) + _unfilled(found.coef, subject.shares.reshape(-1, 1)))
        unit = np.einsum("eab,eab->e", inverses(found.information), self._row_information) / self.lags
        unit = np.maximum(np.abs(unit) * found.noise.repeat(self.n_series), 1 / MOST_WORTH)
        return values, _per_row(unit, subject.rows * subject.scales[0])

    def lags_in_use(self) -> int:
        """The deepest lag at which some coefficient's mean is surely not zero, and at least 1.

        Least squares in T rows is biased by up to about 1/T for each source, which many subjects make significant.
        """
        effects = self.granger
        bias = self.parents.sum(axis=1).repeat(self.n_series) / np.mean([subject.rows for subject in self.subjects])
        for lag in range(self.lags, 1, -1):
            axes = self.axes[:, lag - 1]
            values = np.einsum("ea,uea->ue", axes / np.linalg.norm(axes, axis=1, keepdims=True), effects.values)
            mean = replace(effects, values=values[..., None]).mean
            beyond = replace(mean, value=(np.abs(mean.value) - bias[:, None]).clip(min=0))
            if beyond.p_values.min() < FALSE_LAG / axes.size:
                return lag
        return min(self.lags, 1)

    def contemporaneous(self, covariances: list[Floats]) -> Effects:
        """Fisher's z of each pair below the diagonal, given the covariance of each subject's residuals."""
        found = each(lambda pair: self._contemporaneous(*pair), list(zip(self.subjects, covariances, strict=True)))
        values, variances = map(np.array, zip(*found, strict=True))
        return Effects(values[..., None], variances, self.neighbours[self.pairs].astype(int))

    @cached_property
    def pairs(self) -> Bools:
        return np.tri(self.n_series, k=-1, dtype=bool)

    @cached_property
    def _pooled_correlations(self) -> Floats:
        return partial_correlation(self.pilot.estimate.model.precision)

    def _contemporaneous(self, subject: Subject, covariance: Floats) -> tuple[Floats, Floats]:
        n, roots, pooled = self.n_series, np.sqrt(covariance.diagonal()), self._pooled_correlations
        correlation = covariance / np.outer(roots, roots)
        found = regress(correlation, correlation, np.ones(n), subject.rows, self.neighbours)
        slopes = found.coef.reshape(n, n) * np.sqrt(found.noise / found.noise[:, None])
        partial = pooled + _unfilled((slopes + slopes.T) / 2 - pooled, subject.shares)
        degrees = self.neighbours.sum(axis=1)
        rows = np.maximum(subject.rows - 3 - (degrees + degrees[:, None]) / 2, 1) * subject.scales[1]
        return np.arctanh(partial.clip(-MOST_CORRELATION, MOST_CORRELATION))[self.pairs], _per_row(1, rows[self.pairs])

    def symmetric(self, pairs: NDArray[Value]) -> NDArray[Value]:
        """The matrix of values that were listed for `pairs`."""
        matrix = np.zeros(self.pairs.shape, pairs.dtype)
        matrix[self.pairs] = pairs
        return np.asarray(matrix + matrix.T)


def _unfilled(deviations: Floats, shares: Floats) -> Floats:
    """Filled cells follow the pooled fit, so a subject that was seen in part shows only that part of its deviation."""
    return np.divide(deviations, shares, out=np.zeros_like(deviations), where=shares > 0)


def _per_row(variances: Floats | float, rows: Floats) -> Floats:
    return np.asarray(np.divide(variances, rows.ravel(), out=np.full(rows.size, np.inf), where=rows.ravel() > 0))
