"""The network that subjects have in common, with tests that count subjects and not rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.inputs import InputEffects
from tvnets.core.linalg import JITTER
from tvnets.core.model import EdgeTests, Estimate
from tvnets.core.moments import Moments
from tvnets.fitting.input_effects import with_input_effects
from tvnets.fitting.whole_model import with_residuals
from tvnets.noise.garch import with_volatility
from tvnets.population.cohort import Cohort
from tvnets.population.regressions import by_target
from tvnets.population.subjects import Subject, within
from tvnets.solvers.cutoff import edge_cutoff
from tvnets.solvers.precision import CLOSE
from tvnets.solvers.random_effects import Effects
from tvnets.solvers.restricted import restricted_coef, restricted_precision


@dataclass(frozen=True)
class CommonNetwork:
    """Of some of a cohort's subjects. `coef` and `covariance` are in the cohort's units."""

    estimate: Estimate
    coef: Floats
    parents: Bools
    covariance: Floats
    """The subjects' mean, of which the precision keeps the entries on its edges."""
    granger: Effects | None
    contemporaneous: Effects

    @classmethod
    def of(cls, cohort: Cohort, pairs: Effects, covariances: list[Floats], members: Ints, fdr: float) -> Self:
        """`pairs` are the cohort's contemporaneous effects, which came from those `covariances`."""
        n, lags, pairs = cohort.n_series, cohort.lags, pairs.of_units(members)
        subjects = [cohort.subjects[k] for k in members]
        granger, coef, parents = None, cohort.coef, np.eye(n, dtype=bool)
        none: Floats = np.zeros((n, n))
        statistic, error, strength = none, none, none
        if lags:
            granger = cohort.granger.of_units(members)
            statistic = granger.mean.statistic.reshape(n, n) * ~parents
            parents = parents | (statistic >= edge_cutoff(statistic, lags, fdr))
            parents |= cohort.pilot.moments.known.required if cohort.pilot.moments.known else False
            coef = _on_parents(cohort, granger.mean.value, parents)
            # Results take a normal interval, so the error carries the t distribution's wider one.
            error = granger.mean.margin(cohort.contrasts).reshape(n, n) / ndtri(0.975) * parents
            strength = strengths(granger.mean.value).reshape(n, n) * parents

        pair_statistic = cohort.symmetric(pairs.mean.statistic)
        edges = pair_statistic >= edge_cutoff(pair_statistic, 1, fdr, symmetric=True)
        covariance = _mean_covariance([covariances[k] for k in members], pairs)
        moments = replace(within([subject.data for subject in subjects]), inputs=cohort.pilot.moments.inputs)
        data = replace(cohort.pooled, moments=moments)
        model = data.model(coef, restricted_precision(covariance, edges, CLOSE))
        evidence = EdgeTests(data.moments.rows, statistic, error, pair_statistic, strength)
        estimate = with_residuals(Estimate(model, evidence, {"fdr": fdr}), _discounted(data.moments, granger, pairs))
        estimate = _with_mean_input_effects(estimate, subjects)
        return cls(with_volatility(estimate, cohort.pilot.working.garch), coef, parents, covariance, granger, pairs)


def strengths(values: Floats) -> Floats:
    """The partial correlations of edges that are given on the cohort's axes."""
    gains = (values**2).sum(axis=1)
    return np.asarray(np.sqrt(gains / (1 + gains)))


def _on_parents(cohort: Cohort, values: Floats, parents: Bools) -> Floats:
    """The mean coefficients, which are given the pooled edges, fitted again with `parents` in place of those."""
    n, gram, mean = cohort.n_series, cohort.pooled.gram, cohort.from_axes(values)
    inside = cohort.parents.reshape(-1, 1)
    beyond = np.einsum("eab,eb->ea", cohort.regressions.information, mean) * ~inside
    cross = by_target(mean * inside, n) @ gram + by_target(beyond, n)
    start = by_target(np.where(mean == 0, JITTER, mean) * parents.reshape(-1, 1), n)
    return restricted_coef(gram, cross, np.eye(n), start, cohort.pilot.moments.rows)


def _mean_covariance(covariances: list[Floats], pairs: Effects) -> Floats:
    """Correlations and variances are averaged apart, so that a loud subject counts no more than a quiet one."""
    edges = pairs.classes == pairs.classes.max(initial=0)
    weights = pairs.weights[:, edges].sum(axis=1) + JITTER
    variances = np.array([covariance.diagonal() for covariance in covariances])
    parts = zip(covariances, weights[:, None] ** 0.5 / np.sqrt(variances), strict=True)
    correlation = sum(covariance * np.outer(units, units) for covariance, units in parts) / weights.sum()
    roots = np.sqrt(weights @ variances / weights.sum())
    return np.asarray(correlation * np.outer(roots, roots))


def _with_mean_input_effects(estimate: Estimate, subjects: list[Subject]) -> Estimate:
    """The mean of the subjects' own effects. No error is under the pooled one, which has that of the edges in it."""
    if not (pooled := estimate.inputs):
        return estimate
    own = [with_input_effects(estimate, subject.data.moments).inputs for subject in subjects]
    weights, errors = np.stack([(one.weight, one.error) for one in own if one], axis=1).reshape(2, len(own), -1)
    units = np.nan_to_num(pooled.error.ravel(), nan=1.0)
    variances = np.nan_to_num((errors / units) ** 2, nan=np.inf, posinf=np.inf)
    mean = Effects((weights / units)[..., None], variances, np.arange(len(units))).mean
    error = np.maximum(mean.margin(units[:, None]) / ndtri(0.975), units)
    parts = mean.value[:, 0] * units, np.where(mean.df > 0, error, np.nan)
    return replace(estimate, inputs=InputEffects(*(part.reshape(pooled.weight.shape) for part in parts)))


def _discounted(moments: Moments, granger: Effects | None, pairs: Effects) -> Moments:
    """The rows are worth as much less to the whole model as the subjects' differences widen the usual test."""
    factors = [1.0 if effects is None else _design_effect(effects) for effects in (granger, pairs)]
    sandwich = np.ones((2, moments.n_series, moments.n_series)) if moments.sandwich is None else moments.sandwich[:2]
    return replace(moments, sandwich=sandwich * np.reshape(factors, (2, 1, 1)))


def _design_effect(effects: Effects) -> float:
    ratios = effects.mean.variance * (1 / effects.variances).sum(axis=0)
    return max(float(ratios.sum() / max(np.count_nonzero(ratios), 1)), 1.0)
