"""How two groups of subjects differ, or the same subjects in two conditions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tvnets.changepoint.changes import significant_changes
from tvnets.core.arrays import Floats
from tvnets.core.events import Change
from tvnets.core.linalg import partial_correlation
from tvnets.population.cohort import Cohort
from tvnets.population.common import CommonNetwork
from tvnets.population.deviations import residual_covariances
from tvnets.population.permutation import p_values
from tvnets.population.sides import EDGES, Differences, Sides, scale_and_level
from tvnets.solvers.cutoff import edge_cutoff
from tvnets.solvers.random_effects import Mean

MOST_ADDED = 3  # to each target, one at a time


def between_groups(cohort: Cohort, sides: Sides, means: Floats, fdr: float, seed: int) -> Differences:
    """Subjects are the units. `means` are those of their series."""
    covariances = residual_covariances(cohort)
    pairs = cohort.contemporaneous(covariances)
    rows = np.array([subject.rows * subject.shares.diagonal() for subject in cohort.subjects])
    edges = ({"granger": cohort.granger} if cohort.lags else {}) | {"contemporaneous": pairs}
    others = scale_and_level(cohort.noise, means / cohort.pooled.scales, rows)
    series = {kind: sides.differing(effects, fdr) for kind, effects in others.items()}
    overall, tests = p_values(sides.tails(edges | others, seed), EDGES)

    if (wider := _with_changed_edges(cohort, sides, fdr)) is not cohort:
        cohort, covariances = wider, residual_covariances(wider)
        edges = {"granger": cohort.granger, "contemporaneous": (pairs := cohort.contemporaneous(covariances))}
    networks = [CommonNetwork.of(cohort, pairs, covariances, members, fdr) for members in sides.members]
    changes = [one for kind in edges for one in _changes(cohort, networks, kind, sides.difference(edges[kind]), fdr)]
    return Differences([network.estimate for network in networks], overall, tests, series, changes)


def _with_changed_edges(cohort: Cohort, sides: Sides, fdr: float) -> Cohort:
    """An edge may cancel in the pooled fit. Unless it is held fixed, sources that resemble its own differ too."""
    n = cohort.n_series
    for _ in range(MOST_ADDED if cohort.lags else 0):
        statistic = sides.difference(cohort.granger).statistic.reshape(n, n)
        statistic *= (statistic >= edge_cutoff(statistic, cohort.lags, fdr)) & ~cohort.parents
        if not statistic.any():
            break
        cohort = replace(cohort, added=cohort.added | ((statistic > 0) & (statistic == statistic.max(axis=1)[:, None])))
    return cohort


def _changes(cohort: Cohort, networks: list[CommonNetwork], kind: str, apart: Mean, fdr: float) -> Iterator[Change]:
    """An edge that neither network has can still differ, and then has the two sides' means as its weights."""
    n, models = cohort.n_series, [network.estimate.model for network in networks]
    if kind == "granger":
        statistic, weights = apart.statistic.reshape(n, n), np.array([model.coef.sum(axis=0) for model in models])
        means = [(side.granger.mean.value * cohort.contrasts).sum(axis=1) for side in networks if side.granger]
    else:
        statistic = cohort.symmetric(apart.statistic)
        weights = np.array([partial_correlation(model.precision) for model in models])
        means = [cohort.symmetric(np.tanh(side.contemporaneous.mean.value[:, 0])) for side in networks]
    weights = np.where(weights.any(axis=0), weights, np.reshape(means, weights.shape))
    return significant_changes(0, kind, statistic, apart.value.shape[1], list(weights), fdr)
