"""The lagged effects that a sparse fit leaves out, shrunk by a Minnesota prior whose tightness the data chooses.

Each series is in units of its innovation, and lag k is divided by k. Along eigenvector i of the innovations'
correlations (eigenvalue sᵢ) and j of the past's covariance (gⱼ), the least-squares fit of the sparse fit's residuals
has independent errors. The prior makes its ratio of signal to noise λ² · rows · gⱼᵇ · sᵢᶜ, and λ, b and c are averaged
over by their marginal likelihood. Minnesota's own prior has b = 1, and a larger b favours the past's common factors.
The innovations' common factors have a prior of their own, since a market is not predictable as its members are.

Where effects are dense, the edges are only those that noise happened to favour. So the same prior is also tried on all
effects between series.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.special import betaln

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.moments import standard_deviations
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.whole_correlation import Correlation, leading_component, shrunk_correlation
from tvnets.solvers.restricted import restricted_coef

PAST_POWERS = (0.5, 1.0, 2.0, 3.0)  # b
NOISE_POWERS = (-1.0, 0.0)  # c: independent coefficients, and the conjugate prior's, which covary as the noise does
TIGHTNESSES = 2.0 ** np.arange(-14, 0.1, 1 / 3)  # λ
# Its log prior: uniform in λ for the series' own innovations, and in log λ for the common ones. Those are too few to
# overrule a prior that expects effects, and noise that is fitted to them is lost to the correlations.
LOG_PRIORS = (np.log(TIGHTNESSES), np.zeros(len(TIGHTNESSES)))
BINS_PER_OCTAVE = 2  # eigenvalues this close share one ratio, so that the averaging costs the same at any size


@dataclass(frozen=True)
class WeakEffects:
    stacked: Floats
    """What to add to the coefficients of the past."""
    support: Bools
    """The coefficients that are not shrunk."""
    covariance: Floats
    """Of the residuals that then remain, with what they lose by fitting noise put back."""
    gram: Floats
    """The covariance of the past."""
    targets: Floats
    """The directions i, as columns, scaled to turn independent unit shocks into innovations."""
    past: Floats
    """The directions j, as columns, scaled to turn the centred past into uncorrelated unit regressors."""
    gains: Floats
    """The share of the least-squares fit that is kept in each pair of directions."""

    @classmethod
    def none(cls, residuals: ResidualMoments) -> Self:
        """The directions alone, for a fit that is its own whole model."""
        scales = standard_deviations(residuals.covariance.diagonal())
        targets = _directions(residuals.covariance, scales)[1]
        past = _directions(residuals.gram, standard_deviations(residuals.gram.diagonal()))[2]
        gains = np.zeros((targets.shape[1], past.shape[1]))
        return cls(
            np.zeros(residuals.cross.shape),
            residuals.support,
            residuals.covariance,
            residuals.gram,
            targets,
            past,
            gains,
        )

    @classmethod
    def candidates(cls, residuals: ResidualMoments) -> list[WeakEffects]:
        """Those beside the edges and those in their place, the likelier first."""
        gram, rows, scales = residuals.gram, residuals.rows, standard_deviations(residuals.covariance.diagonal())
        spread, loadings, past = _directions(gram, np.outer(np.arange(1, residuals.lags + 1), scales).ravel())
        if not len(spread):
            return [cls.none(residuals)]
        shocks = shrunk_correlation(residuals.covariance, rows)
        noise, targets, rotation = _directions(shocks.matrix * np.outer(scales, scales), scales)
        parts = list(zip(np.split(np.arange(len(noise)), [len(noise) - shocks.factors]), LOG_PRIORS, strict=True))

        def variances(base: ResidualMoments) -> Floats:
            return np.asarray(np.einsum("ij,ij->j", rotation, base.covariance @ rotation).clip(min=JITTER))

        def beside(base: ResidualMoments) -> tuple[float, WeakEffects]:
            """The log marginal likelihood, and the weak effects, beside the coefficients of `base`."""
            slopes, totals = rotation.T @ _allowed_cross(base, past) @ past, variances(base)
            free = np.clip(1 - np.einsum("ij,ij->j", loadings, mean_inverse(gram, base.support) @ loadings), 0, 1)
            found = [
                _gains(slopes[k] ** 2 / totals[k, None], free, noise[k], spread, rows, prior)
                for k, prior in parts
                if len(k)
            ]
            gains = np.vstack([part for _, part in found])
            if shocks.factors and not (base.support & ~_own_lags(base)).any():
                gains[-1, -1] = 1.0  # the leading factor's own lag, which no edges stand in for
            kept = gains * slopes
            unexplained = np.maximum(totals - np.einsum("ij,ij->i", kept, slopes), 0)
            change = np.diag(unexplained * (gains @ free) / rows) + (kept - 2 * slopes) @ kept.T
            covariance = base.covariance + targets @ (change + change.T) @ targets.T / 2
            stacked = residuals.allowed(base.stacked - residuals.stacked + targets @ kept @ past.T)
            evidence = sum(part for part, _ in found) - rows * np.log(totals).sum() / 2
            return evidence, cls(stacked, base.support, covariance, gram, targets, past, gains)

        evidence, with_edges = beside(residuals)
        if not (edges := residuals.support & ~_own_lags(residuals)).any():
            return [with_edges]
        bare = _without_edges(residuals, shocks)
        other, without = beside(bare)
        explained = rows * np.log(variances(bare) / variances(residuals)).sum()
        return [with_edges, without][:: 1 if evidence - _price(edges, explained) > other else -1]

    @cached_property
    def prediction_root(self) -> Floats:
        """A root of the coefficients' covariance times the rows, for the directions j, and a mean over the targets."""
        gains = self.gains.mean(axis=0)
        loadings = self.gram @ self.past * np.sqrt(1 - gains)
        variance = loadings.T @ mean_inverse(self.gram, self.support) @ loadings
        return np.linalg.cholesky(variance + np.diag(gains + JITTER**0.5))


def _allowed_cross(residuals: ResidualMoments, whitening: Floats) -> Floats:
    """`cross` without what only forbidden coefficients could explain, so that least squares leaves those at zero."""
    if residuals.forbidden is None:
        return residuals.cross
    inverse, cross = whitening @ whitening.T, residuals.cross.copy()
    dense = cross @ inverse
    for targets, columns, inverses in support_inverses(inverse, residuals.forbidden):
        cross[targets[:, None], columns] -= (dense[targets[:, None], columns][:, None] @ inverses)[:, 0]
    return cross


def _own_lags(residuals: ResidualMoments) -> Bools:
    return np.tile(np.eye(len(residuals.cross), dtype=bool), residuals.lags)


def _without_edges(residuals: ResidualMoments, shocks: Correlation) -> ResidualMoments:
    """The same rows under own lags alone, fitted beside the leading factor, for whose own lag they would stand in.

    Other correlations would fit own lags to the differences between near copies, and such lags forecast badly.
    """
    metric = np.eye(len(shocks.matrix))
    if shocks.factors:
        size, direction = leading_component(shocks.matrix)
        rest = max(len(metric) - size, JITTER) / (len(metric) - 1)
        metric -= (1 - rest / size) * np.outer(direction, direction)
    support = residuals.support & _own_lags(residuals)
    raw = residuals.cross + residuals.stacked @ residuals.gram
    scales, past = (standard_deviations(part.diagonal()) for part in (residuals.covariance, residuals.gram))
    units = scales[:, None] / past
    gram, cross = residuals.gram / np.outer(past, past), raw / np.outer(scales, past)
    stacked = units * restricted_coef(gram, cross, metric, residuals.stacked * support / units, residuals.rows)
    dropped = residuals.stacked - stacked
    cross = residuals.cross + dropped @ residuals.gram
    covariance = residuals.covariance + dropped @ residuals.cross.T + cross @ dropped.T
    return replace(residuals, cross=cross, covariance=covariance, stacked=stacked, support=support)


def _price(edges: Bools, explained: float) -> float:
    """What these coefficients cost in log marginal likelihood, if their χ² statistics sum to `explained`.

    Their prior is normal with the variance that they show, and it also costs to say which pairs have them.
    """
    n, count = len(edges), np.count_nonzero(edges)
    pairs = np.count_nonzero(edges.reshape(n, -1, n).any(axis=1))
    return float(count * (1 + np.log(max(explained / count, 1))) / 2 - betaln(pairs + 1, n * (n - 1) - pairs + 1))


def support_inverses(gram: Floats, support: Bools) -> list[tuple[Ints, Ints, Floats]]:
    """For each size of a row of `support`: the targets that have it, each one's columns, and their inverse `gram`.

    Where those targets all have the same columns, as in a dense fit, the last two are given once.
    """
    roots, sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf)), support.sum(axis=1)
    found: list[tuple[Ints, Ints, Floats]] = []
    for size in np.unique(sizes):
        targets = np.flatnonzero(sizes == size)
        columns = np.nonzero(support[targets])[1].reshape(len(targets), size)
        columns = columns[:1] if (columns == columns[0]).all() else columns
        left, right = columns[:, :, None], columns[:, None]
        units = roots[left] * roots[right]
        found.append((targets, columns, np.linalg.inv(gram[left, right] / units + JITTER * np.eye(size)) / units))
    return found


def mean_inverse(gram: Floats, support: Bools) -> Floats:
    """The mean over targets of `support_inverses`, each laid out over all columns."""
    mean = np.zeros(gram.size)
    for targets, columns, inverses in support_inverses(gram, support):
        cells, share = columns[:, :, None] * len(gram) + columns[:, None], len(targets) / len(columns) / len(support)
        np.add.at(mean, cells.ravel(), share * inverses.ravel())
    return mean.reshape(gram.shape)


def _directions(covariance: Floats, scales: Floats) -> tuple[Floats, Floats, Floats]:
    """In units of `scales`, the eigenvalues that are more than rounding, ascending.

    Also a root R of the covariance along their vectors, and the W that whitens it: WᵀR = I.
    """
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    real = values > len(values) * np.finfo(float).eps * values.max(initial=JITTER)
    sizes = np.outer(scales, np.sqrt(values[real]))
    return values[real], vectors[:, real] * sizes, vectors[:, real] / sizes


def _gains(
    squares: Floats, free: Floats, noise: Floats, spread: Floats, rows: float, log_prior: Floats
) -> tuple[float, Floats]:
    """The log Bayes factor, and the posterior mean of ratio / (1 + ratio), from directions' squared correlations.

    The noise's variances are integrated out. The sparse fit has used up all but the share `free` of each direction j.
    """
    (left, left_counts, s), (right, right_counts, g) = _bins(noise), _bins(spread)
    sums = np.add.reduceat(np.add.reduceat(squares, left, axis=0), right, axis=1) / left_counts[:, None]
    df = np.add.reduceat(free, right)
    shapes = np.array([np.outer(s**c, g**b) for b, c in product(PAST_POWERS, NOISE_POWERS)])
    ratios = rows * TIGHTNESSES[:, None, None, None] ** 2 * shapes
    gains = ratios / (1 + ratios)
    unexplained = np.maximum(1 - (gains * sums).sum(axis=-1), JITTER)
    deviance = np.log1p(ratios) @ df + rows * np.log(unexplained)
    log_posterior = log_prior[:, None] - deviance @ left_counts / 2
    weights = np.exp(log_posterior - log_posterior.max())
    gains = np.tensordot(weights / weights.sum(), gains, 2)
    evidence = float(log_posterior.max() + np.log(weights.sum()))
    return evidence, gains.repeat(left_counts, axis=0).repeat(right_counts, axis=1)


def _bins(values: Floats) -> tuple[Ints, Ints, Floats]:
    """Where each bin of ascending values starts, how many it has, and their mean."""
    _, starts, counts = np.unique(np.rint(BINS_PER_OCTAVE * np.log2(values)), return_index=True, return_counts=True)
    return starts, counts, np.add.reduceat(values, starts) / counts
