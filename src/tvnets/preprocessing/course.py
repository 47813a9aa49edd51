"""The course that recordings share from their first rows on, such as a scanner's drift or a diary's first days."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.preprocessing.trends import DEGREE, trend_terms

LEVEL = 0.01  # the share of tables without a course in which one is found, at most


@dataclass(frozen=True)
class Course:
    """A polynomial in the row within a recording. Past `span` it stays where it ended."""

    span: float
    weights: Floats
    """The rows go with the trend's terms, and 1."""

    @classmethod
    def find(cls, counts: Floats, sums: Floats, ages: Floats) -> Self | None:
        """From (recordings, pieces, series) totals, and the pieces' middle rows. Recordings are the test's units."""
        span, roots = float(ages.max() + ages.min()), np.sqrt(counts)[..., None]
        terms = trend_terms(ages.ravel(), span).reshape(*ages.shape, 1, DEGREE)
        columns = np.empty((*counts.shape, DEGREE + 1))
        columns[..., :-1], columns[..., -1] = terms, sums / counts.clip(min=1)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
        columns = roots * (columns - np.einsum("rpj,rpjk->rjk", shares, columns)[:, None])
        by_series = np.ascontiguousarray(columns.transpose(2, 0, 1, 3)).reshape(counts.shape[2], -1, DEGREE + 1)
        design, values = by_series[..., :-1], by_series[..., -1:]
        gram = design.transpose(0, 2, 1) @ design + JITTER * counts.sum() * np.eye(DEGREE)
        to_weights = np.linalg.inv(np.linalg.cholesky(gram)).transpose(0, 2, 1)
        effects, t, df = _tested(design @ to_weights, values, len(counts))
        # One series' course makes no edge. Whatever their dependence, two of m p-values are under 2α/m in α at most.
        p_values = np.sort(np.where(df >= 1, 2 * stdtr(df.clip(min=1), -np.abs(t)), 1).min(axis=1))
        if len(p_values) < 2 or p_values[1] > 2 * LEVEL / t.size:
            return None
        gains = 1 - 1 / (t**2).mean(axis=0).clip(min=1)  # James and Stein's, for each term
        weights = np.einsum("jkl,jl->kj", to_weights, gains * effects)
        total = np.einsum("rpj,rpk,kj->j", counts, terms[:, :, 0], weights, optimize=True)
        return cls(span, np.vstack([weights, -total / counts.sum(axis=(0, 1)).clip(min=1)]))

    def terms(self, ages: Floats | Ints) -> Floats:
        return trend_terms(np.minimum(ages, self.span), self.span)

    def at(self, ages: Floats | Ints) -> Floats:
        return np.asarray(self.terms(ages) @ self.weights[:-1] + self.weights[-1])


def _tested(basis: Floats, values: Floats, recordings: int) -> tuple[Floats, Floats, Floats]:
    """Each series' effect along each orthonormal term, its jackknife t, and Satterthwaite's degrees of freedom."""
    effects = basis.transpose(0, 2, 1) @ values
    scores, leverages = (
        (basis * other).reshape(len(basis), recordings, -1, DEGREE).sum(axis=2)
        for other in (values - basis @ effects, basis)
    )
    errors = np.linalg.norm(scores / (1 - leverages).clip(min=JITTER), axis=1)
    t = effects[..., 0] / np.maximum(errors, JITTER * np.linalg.norm(values, axis=1) + np.finfo(float).tiny)
    return effects[..., 0], t, leverages.sum(axis=1) ** 2 / (leverages**2).sum(axis=1).clip(min=JITTER) - 1
