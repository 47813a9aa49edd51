"""A subject's coefficients: the group's, plus deviations whose prior all the subjects estimate."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import sparse_product
from tvnets.population.cohort import Cohort
from tvnets.population.regressions import by_target
from tvnets.population.subjects import Subject
from tvnets.solvers.mixture import fit_shares
from tvnets.solvers.random_effects import Effects
from tvnets.solvers.subset import damped

SIZES = np.array([0.0, 4.0, 16.0, 64.0])  # variances, in sampling variances; a smaller one cannot be told from 0
MOST_CELLS = 50_000  # from which the shares of the sizes are estimated
MIXTURE_STEPS = 200
MOST_STEPS, TOLERANCE = 100, 1e-3  # of conjugate gradients


@dataclass(frozen=True)
class OwnEdges:
    """The prior of subjects' effects where the group has no edge: a mixture of normals about zero."""

    variances: Floats
    shares: Floats

    @classmethod
    def of(cls, effects: Effects, absent: Bools) -> Self:
        cells = np.flatnonzero(np.isfinite(effects.variances) & absent)
        if not len(cells):
            return cls(SIZES, np.where(SIZES, 0.0, 1.0))
        some = np.unravel_index(cells[:: len(cells) // MOST_CELLS + 1], effects.variances.shape)
        sizes, shares = SIZES * np.median(effects.variances[some]), 1 / (1 + SIZES)
        likelihood = _likelihood(effects.values[some], effects.variances[some], sizes)
        fit_shares(likelihood, np.ones(len(likelihood)), np.where(SIZES, 1e-9, 1.0), MIXTURE_STEPS, shares)
        return cls(sizes, shares / shares.sum())

    def select(self, values: Floats, variances: Floats, absent: Bools, common: int, fdr: float) -> Floats:
        """For each of a subject's own edges, the variance of the normal prior that shrinks it as the mixture does.

        Other pairs get 0. An edge must be likelier than not, and keep the expected share of false ones among the
        subject's edges, with the `common` ones, under `fdr`.
        """
        cells = np.flatnonzero(absent & ((values**2).mean(axis=1) > variances))
        posterior = _likelihood(values[cells], variances[cells], self.variances) * self.shares
        posterior /= posterior.sum(axis=1, keepdims=True)
        doubts = posterior[:, 0]
        order = np.flatnonzero(doubts < 0.5)
        order = order[np.argsort(doubts[order])]
        order = order[np.cumsum(doubts[order]) <= fdr * (common + np.arange(1, len(order) + 1))]
        own, prior = variances[cells[order]], np.zeros(len(values))
        kept = (posterior[order] * self.variances / (self.variances + own[:, None])).sum(axis=1)
        prior[cells[order]] = own * kept / (1 - kept)
        return prior


def _likelihood(values: Floats, variances: Floats, sizes: Floats) -> Floats:
    """(cells, sizes), up to a factor for each cell."""
    total = variances[:, None] + sizes
    logs = -(values.shape[1] * np.log(total) + (values**2).sum(axis=1, keepdims=True) / total) / 2
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))


def metric_of(cohort: Cohort, covariance: Floats) -> Floats:
    """The precision in which a subject's targets are weighed together: the pooled one, at the subject's own scales."""
    model = cohort.pilot.estimate.model
    units = np.sqrt(model.covariance.diagonal() / covariance.diagonal())
    return damped(model.precision * np.outer(units, units))


def posterior_coef(cohort: Cohort, subject: Subject, mean: Floats, variances: Floats) -> Floats:
    """The subject's posterior mean, if each edge has a normal prior with that variance on the cohort's axes.

    The targets are fitted together, so each gains from the noise that it shares with its neighbours.
    """
    n, cells, (left, covariance) = cohort.n_series, np.flatnonzero(variances), subject.residuals(mean)
    axes, roots = cohort.axes[cells], np.sqrt(variances[cells])[:, None]
    metric, (targets, sources) = metric_of(cohort, covariance) * subject.rows, np.divmod(cells, n)

    def spread(deviations: Floats) -> Floats:
        coef = np.zeros((n, cohort.lags, n))
        coef[targets, :, sources] = np.einsum("eab,eb->ea", axes, deviations.reshape(len(cells), -1) * roots)
        return coef.reshape(n, -1)

    def gathered(products: Floats) -> Floats:
        scores = sparse_product(metric, products).reshape(n, -1, n)[targets, :, sources]
        return np.asarray(np.einsum("eab,ea->eb", axes, scores) * roots).ravel()

    shape, diagonal = (len(cells) * cohort.lags,) * 2, (1 + subject.rows * variances[cells]).repeat(cohort.lags)
    curvature = LinearOperator(shape, lambda x: x + gathered(sparse_product(spread(x), subject.data.gram)), dtype=float)
    scaling = LinearOperator(shape, lambda x: x / diagonal, dtype=float)
    return mean + spread(cg(curvature, gathered(left), rtol=TOLERANCE, maxiter=MOST_STEPS, M=scaling)[0])


def residual_covariances(cohort: Cohort) -> list[Floats]:
    """Of each subject, under its own weights on the pooled edges."""
    if not cohort.lags:
        return [subject.residuals(cohort.coef)[1] for subject in cohort.subjects]
    effects, inside = cohort.granger, cohort.parents.ravel()
    mean = by_target(np.where(inside[:, None], cohort.from_axes(effects.mean.value), 0), cohort.n_series)
    variances = effects.about_mean * inside
    return [subject.residuals(posterior_coef(cohort, subject, mean, variances))[1] for subject in cohort.subjects]
