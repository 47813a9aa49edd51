"""The edges that differ between two regimes, by a test."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from tvnets.core.arrays import Bools, Floats
from tvnets.core.events import Change
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import Model
from tvnets.core.moments import Moments, standard_deviations
from tvnets.fitting.em import RobustFit
from tvnets.solvers.cutoff import edge_cutoff
from tvnets.solvers.restricted import restricted_precision
from tvnets.solvers.standardised import Standardised, statistic_scales

RIDGE = 1e-9  # on correlations, so that a flat or collinear source gets a huge variance and not an error


def find_changes(row: int, fits: list[RobustFit], moments: list[Moments], fdr: float) -> list[Change]:
    """Refit both regimes on the edges that either has, and test each edge's difference.

    `moments` have the larger of the two lag orders. The step-up rule counts all pairs, because the edges were chosen
    on the same rows.
    """
    n, lags, models = moments[0].n_series, moments[0].lags, [fit.estimate.model for fit in fits]
    changes: list[Change] = []
    if lags:
        edges = models[0].coef.any(axis=0) | models[1].coef.any(axis=0) | np.eye(n, dtype=bool)
        weights = [model.coef.sum(axis=0) for model in models]
        changes += significant_changes(row, "granger", _granger(edges, moments), lags, weights, fdr)
    weights = [partial_correlation(model.precision) for model in models]
    statistic = _contemporaneous(models, moments, max(fit.working.wandering for fit in fits))
    return [*changes, *significant_changes(row, "contemporaneous", statistic, 1, weights, fdr)]


def significant_changes(
    row: int, kind: str, statistic: Floats, df: int, weights: list[Floats], fdr: float
) -> Iterator[Change]:
    """The pairs whose χ² statistics pass at the false discovery rate."""
    n, symmetric = len(statistic), kind != "granger"
    once = np.tri(n, k=-1, dtype=bool) if symmetric else ~np.eye(n, dtype=bool)
    pairs = np.nonzero(once & (statistic >= edge_cutoff(statistic, df, fdr, symmetric)))
    columns = [pairs[1], pairs[0], weights[0][pairs], weights[1][pairs], chdtrc(df, statistic[pairs])]
    return (Change(row, kind, *line) for line in zip(*(column.tolist() for column in columns), strict=True))


def _granger(edges: Bools, moments: list[Moments]) -> Floats:
    """Wald statistics over all lags of each edge. Targets with equally many sources are solved together."""
    n, lags = len(edges), moments[0].lags
    statistic, counts = np.zeros((n, n)), edges.sum(axis=1)
    scales = np.sqrt(moments[0].scales() * moments[1].scales())
    covariances = [side.scaled_covariance(scales) for side in moments]
    shares = [
        statistic_scales(side)[0].clip(min=RIDGE) / (1 + _persistence(side, covariance) / (lags * side.rows))
        for side, covariance in zip(moments, covariances, strict=True)
    ]
    for count in np.unique(counts):
        dfs = np.maximum([side.rows - count * lags - 1 for side in moments], 1)
        targets = np.flatnonzero(counts == count)[:, None]
        sources = np.nonzero(edges[targets[:, 0]])[1].reshape(-1, count)
        columns = moments[0].layout.require_plain().source_columns(sources).reshape(len(targets), -1)
        apart, variance = np.zeros((len(targets), count, lags, 1)), np.zeros((len(targets), count, lags, lags))
        for sign, df, covariance, share in zip((-1, 1), dfs, covariances, shares, strict=True):
            inverse = np.linalg.inv(covariance[columns[:, :, None], columns[:, None]] + RIDGE * np.eye(count * lags))
            cross = covariance[targets, columns][:, :, None]
            coef = inverse @ cross
            noise = np.maximum(covariance[targets, targets] - (coef * cross).sum(axis=1), RIDGE)
            noise = noise / df / share[targets, sources]
            blocks = np.einsum("tjajb->tjab", inverse.reshape(-1, count, lags, count, lags))
            apart += sign * coef.reshape(apart.shape)
            variance += blocks * noise[:, :, None, None]
        # As a likelihood ratio with Welch's degrees of freedom, since the noise is estimated.
        wald, df = (apart * np.linalg.solve(variance, apart)).sum(axis=(2, 3)), (1 / dfs).sum() ** 2 / (dfs**-3.0).sum()
        statistic[targets, sources] = df * np.log1p(wald / df)
    return statistic


def _persistence(moments: Moments, covariance: Floats) -> Floats:
    """By how much, times the rows, a source's squared t ratio exceeds 1 on average: Bartlett's correction.

    It is the term in 1/rows for independent first-order series, whose roots are a in the target and b in the source.
    """
    roots, present, last = (
        standard_deviations(covariance.diagonal()),
        moments.layout.targets,
        moments.layout.at_lags(1, 1),
    )
    b = (covariance[present, last].diagonal() / roots[present] / roots[last]).clip(0, 1 - 1 / max(moments.rows, 1))
    a = b[:, None]
    return np.asarray(2 * b / (1 - a * b) * (1 + 3 * a - b * (1 - a**2) / (1 - a * b)))


def _contemporaneous(models: list[Model], moments: list[Moments], wandering: float) -> Floats:
    """Squared standard differences of Fisher's z, with each series' volatility divided out as a fit does."""
    edges = (models[0].precision != 0) | (models[1].precision != 0)
    correlations, variance = [], np.zeros(edges.shape)
    for model, side in zip(models, moments, strict=True):
        data = Standardised.of(side)
        covariance, share = data.without_volatility(side.residuals(model.coef).scaled_covariance(data.scales))
        correlations.append(partial_correlation(restricted_precision(covariance, edges)).clip(RIDGE - 1, 1 - RIDGE))
        spent = (np.count_nonzero(model.coef) + edges.sum()) / len(edges)
        variance += 1 / (share.clip(min=RIDGE) * max(side.rows - spent - 2, 1))
    variance *= 1 + wandering * np.mean(correlations, axis=0) ** 2
    return np.asarray(np.diff(np.arctanh(correlations), axis=0)[0] ** 2 / variance)
