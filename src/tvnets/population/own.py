"""Each subject's own network: the common edges with its own weights, and the edges that only it has."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER, sparse_product
from tvnets.core.model import EdgeTests, Estimate
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.fitting.input_effects import with_input_effects
from tvnets.noise.garch import with_volatility
from tvnets.population.cohort import Cohort
from tvnets.population.common import CommonNetwork, strengths
from tvnets.population.deviations import OwnEdges, metric_of, posterior_coef
from tvnets.population.regressions import by_edge, regress
from tvnets.population.subjects import Subject
from tvnets.solvers.precision import CLOSE
from tvnets.solvers.restricted import restricted_precision


@dataclass(frozen=True)
class OwnNetworks:
    """`common` is the network of all the cohort's subjects."""

    cohort: Cohort
    common: CommonNetwork
    fdr: float

    def estimates(self) -> list[Estimate]:
        count = len(self.cohort.subjects)
        return list(steps(each(self._estimate, range(count)), "Fitting each subject's network", count))

    def _estimate(self, k: int) -> Estimate:
        cohort, subject = self.cohort, self.cohort.subjects[k]
        coef, (statistic, error, strength) = self._granger(k)
        precision, pair_statistic = self._contemporaneous(k, subject.residuals(coef)[1])
        evidence = EdgeTests(subject.rows, statistic, error, pair_statistic, strength)
        estimate = Estimate(subject.data.model(coef, precision), evidence, {"fdr": self.fdr})
        return with_volatility(with_input_effects(estimate, subject.data.moments), cohort.pilot.working.garch)

    def _granger(self, k: int) -> tuple[Floats, Floats]:
        """The coefficients, and the Granger matrices of `EdgeTests`."""
        cohort, common, subject, n = self.cohort, self.common, self.cohort.subjects[k], self.cohort.n_series
        if common.granger is None:
            return common.coef, np.zeros((3, n, n))
        prior = self._granger_prior(common.granger.values[k], common.granger.variances[k])
        first = posterior_coef(cohort, subject, common.coef, prior)
        values, variances = self._given_neighbours(subject, first, common.parents | (prior > 0).reshape(n, n))
        prior = self._granger_prior(values, variances)
        coef = posterior_coef(cohort, subject, common.coef, prior)
        error = np.sqrt(prior / (1 + prior / variances)) * np.linalg.norm(cohort.contrasts, axis=1)
        tests = (values**2).sum(axis=1) / variances, error, strengths(cohort.on_axes(by_edge(coef)))
        return coef, np.reshape(tests, (3, n, n))

    def _granger_prior(self, values: Floats, variances: Floats) -> Floats:
        inside = self.common.parents.ravel()
        own = self._own_parents.select(values, variances, ~inside, inside.sum() - self.cohort.n_series, self.fdr)
        assert self.common.granger
        return np.where(inside, self.common.granger.about_mean, own)

    def _given_neighbours(self, subject: Subject, coef: Floats, parents: Bools) -> tuple[Floats, Floats]:
        """The subject's estimates again, with the noise taken out that each target shares with its neighbours."""
        left, covariance = subject.residuals(coef)
        metric = metric_of(self.cohort, covariance)
        metric /= metric.diagonal().copy()[:, None]
        noise = np.einsum("ij,ij->i", sparse_product(metric, covariance), metric)
        found = regress(subject.data.gram, sparse_product(metric, left), noise, subject.rows, parents)
        return self.cohort.estimates(subject, coef, found)

    def _contemporaneous(self, k: int, covariance: Floats) -> tuple[Floats, Floats]:
        """The precision, whose correlations move from the common ones to the subject's as far as its rows justify."""
        effects, inside = self.common.contemporaneous, self._neighbours
        values, variances = effects.values[k], effects.variances[k]
        own = self._own_neighbours.select(values, variances, ~inside, inside.sum(), self.fdr)
        prior = np.where(inside, effects.about_mean, own)
        edges = inside | (own > 0)
        share = prior.sum() / max((prior + variances)[edges & np.isfinite(variances)].sum(), prior.sum() + JITTER)
        roots, usual = np.sqrt(covariance.diagonal()), np.sqrt(self.common.covariance.diagonal())
        blend = share * covariance + (1 - share) * self.common.covariance * np.outer(roots / usual, roots / usual)
        precision = restricted_precision(blend, self.cohort.symmetric(edges), CLOSE)
        return precision, self.cohort.symmetric(values[:, 0] ** 2 / variances)

    @cached_property
    def _neighbours(self) -> Bools:
        return np.asarray(self.common.estimate.model.precision[self.cohort.pairs] != 0)

    @cached_property
    def _own_parents(self) -> OwnEdges:
        assert self.common.granger
        return OwnEdges.of(self.common.granger, ~self.common.parents.ravel())

    @cached_property
    def _own_neighbours(self) -> OwnEdges:
        return OwnEdges.of(self.common.contemporaneous, ~self._neighbours)
