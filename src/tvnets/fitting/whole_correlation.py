"""The innovations' correlations with the weak ones left in: the sample's, shrunk towards a sparse fit or factors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from tvnets.core.arrays import Floats
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER
from tvnets.core.model import Model
from tvnets.core.moments import Moments, standard_deviations
from tvnets.fitting.factors import choose_factors, default_solver, factor_covariance

FDR = 0.05  # of the links beside the factors, which nobody sees, so that the user's own rate does not matter


class Correlation(NamedTuple):
    matrix: Floats
    factors: int
    sample_share: float
    """The weight of the sample's correlations."""
    fitted_share: float
    """The parameters of what they are shrunk towards, as a share of all pairs."""


def shrunk_correlation(covariance: Floats, rows: float, sparse: Model | None = None) -> Correlation:
    """Shrink towards the correlations of `sparse`, or towards common factors beside a sparse network of their own.

    Without `sparse` it is rough and quick, and neither has any links. The sample gets James and Stein's weight: the
    share of its distance from the one chosen that chance does not explain.
    """
    n, sample = len(covariance), unit_diagonal(covariance)
    moments, pairs = Moments(Layout(n, 0), np.zeros(n), sample * rows, rows, rows, rows), max(n * (n - 1) / 2, 1)
    structures = [_Structure.of(sparse, int(bool(sparse.with_factors))) if sparse else _Structure(np.eye(n), 0, 0.0)]
    if factors := choose_factors(moments):
        structures.append(
            _Structure.of(default_solver(FDR, factors)(moments, None).model, factors, 1 / rows)
            if sparse
            else _Structure(unit_diagonal(factor_covariance(moments, factors)), factors, n * factors)
        )
    # Chains of sparse links also give large eigenvalues, so factors must earn their place.
    best = min(structures, key=lambda structure: structure.bic(sample, rows)) if factors else structures[0]
    apart, free = sample - best.matrix, max(1 - best.fitted / pairs, 1 / pairs)
    whitened = np.linalg.solve(best.matrix, apart)
    # Each distance, with what chance would make it. Whitening hides a misfit along the factors, which the other shows.
    distances = (np.vdot(whitened, whitened.T), 2 * pairs), (np.vdot(apart, apart), ((1 - sample**2) ** 2).sum())
    share = max(
        float(1 - free * chance / max(rows * distance, free * chance, JITTER)) for distance, chance in distances
    )
    return Correlation(best.matrix + share * apart, best.factors, share, min(best.fitted / pairs, 1.0))


class _Structure(NamedTuple):
    matrix: Floats
    factors: int
    fitted: float
    """Its number of parameters."""

    @classmethod
    def of(cls, model: Model, factors: int, spent: float = 0.0) -> _Structure:
        """A fit with factors enlarges their remainders alone by the share of the rows that it has `spent`."""
        covariance = model.whole.covariance - spent * model.covariance
        links = (np.count_nonzero(model.precision) - model.n_series) / 2
        return cls(unit_diagonal(covariance), factors, links + model.n_series * factors)

    def bic(self, sample: Floats, rows: float) -> float:
        misfit = np.trace(np.linalg.solve(self.matrix, sample)) + np.linalg.slogdet(self.matrix)[1]
        return float(rows * misfit + np.log(rows) * self.fitted)


def leading_component(covariance: Floats) -> tuple[float, Floats]:
    """The largest eigenvalue of the correlations, and its vector."""
    values, vectors = eigh(unit_diagonal(covariance), subset_by_index=(len(covariance) - 1,) * 2)
    return float(values[0]), vectors[:, 0]


def stretched(matrix: Floats, direction: Floats, ratio: float) -> Floats:
    """The correlations when the variance along a unit vector is multiplied by `ratio`."""
    stretch = np.eye(len(matrix)) + (np.sqrt(ratio) - 1) * np.outer(direction, direction)
    return unit_diagonal(stretch @ matrix @ stretch)


def unit_diagonal(covariance: Floats) -> Floats:
    """The correlations. A flat series has none."""
    scales = standard_deviations(covariance.diagonal())
    correlation = (covariance + covariance.T) / (2 * np.outer(scales, scales))
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(correlation)
