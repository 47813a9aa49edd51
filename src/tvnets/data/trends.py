"""Smooth trends that series share, told apart from level shifts and from slow wandering."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from tvnets.arrays import Bools, Floats, Ints

BLOCKS = 32  # the means of this many stretches are nearly independent unless a series wanders
FEWEST_ROWS = 2 * BLOCKS
STRONG = 40  # the F statistic of a clear trend
PRESENT = 6  # and of one worth removing, once the table is known to have trends
DEGREE = 5  # enough for growth by a factor of a hundred
SWEEPING = 0.9  # the share of the means' variance that a parabola must explain before more terms are tried
TERM_COST = 8.0  # of each term beyond the line, in χ² units
STEADY = 1.4  # Durbin and Watson's statistic of what a trend leaves: 2 for noise, near 0 for wandering
OVERWHELMING = 0.98  # the share of the means' variance from which wandering around the trend is beside the point
SHIFTS = 5  # the most level shifts that are tried in a trend's place
SHIFT_COST = 6.0  # what a shift with a free date gains on pure noise, in χ² units

_GATE = np.linalg.qr(legvander(np.linspace(-1, 1, BLOCKS), 2))[0].T  # projects on parabolas


def trend_terms(position: Floats, span: float) -> Floats:
    """Legendre's polynomials of degree 1 and up, over the grid from 0 to `span`. Outside it they go straight on."""
    line = 2 * position / span - 1
    inside, degree = line.clip(-1, 1), np.arange(1, DEGREE + 1)
    terms = legvander(inside, DEGREE)[:, 1:]
    return np.asarray(terms + ((line - inside) * inside)[:, None] * terms * degree * (degree + 1) / 2)


def find_trends(scores: Floats, seen: Floats | None, position: Floats) -> Ints:
    """The degree of each series' trend, or 0. `scores` are centred (rows, series), and 0 where `seen` is."""
    degree = np.zeros(scores.shape[1], dtype=np.int64)
    if len(scores) < FEWEST_ROWS:
        return degree
    size = len(scores) // BLOCKS

    def by_block(values: Floats) -> Floats:
        return np.asarray(np.full(size, 1 / size) @ values[len(values) - size * BLOCKS :].reshape(BLOCKS, size, -1))

    means = by_block(scores)
    explained, total = ((_GATE @ means) ** 2).sum(axis=0), (means**2).sum(axis=0)
    if np.count_nonzero(explained > (0.5 if seen is None else 0.15) * total) < 2:
        return degree
    terms = np.column_stack([np.ones(BLOCKS), by_block(trend_terms(position, position[-1]))])
    weights = np.ones(means.shape) if seen is None else by_block(seen)
    tried = np.flatnonzero((np.count_nonzero(weights, axis=0) >= BLOCKS // 3) & (total > 0))
    means, weights = means[:, tried] / weights[:, tried].clip(min=1e-9), weights[:, tried]
    fits = Fits.of(means, weights, terms)
    strong = fits.strength > STRONG
    # Among many wandering series a few look like trends, so the typical strong one must.
    if strong.sum() < 2 or (np.median(fits.steadiness[strong]) < STEADY and fits.overwhelming[strong].mean() <= 0.5):
        return degree
    # Shifts that series share stand out in the pattern that they have in common.
    pattern = np.linalg.svd((means * weights)[:, strong], full_matrices=False)[0][:, :1]
    lead, common = fits.lead_over_shifts(), Fits.of(pattern, np.ones((BLOCKS, 1)), terms)
    if np.median(lead[strong]) < 0 or common.lead_over_shifts()[0] < 0:
        return degree
    found = (fits.strength > PRESENT) & (lead > -2 * SHIFT_COST) & ((fits.steadiness > STEADY / 2) | fits.overwhelming)
    degree[tried] = found * np.maximum(fits.degree, common.degree)
    return degree


@dataclass(frozen=True)
class Fits:
    """The polynomial that suits each column of (blocks, series) means."""

    means: Floats
    weights: Floats
    degree: Ints
    error: Floats
    strength: Floats
    steadiness: Floats
    overwhelming: Bools

    @classmethod
    def of(cls, means: Floats, weights: Floats, terms: Floats) -> Self:
        blocks, series = np.count_nonzero(weights, axis=0), np.arange(means.shape[1])
        left = np.array([_residuals(means, weights, terms[:, : size + 1]) for size in range(DEGREE + 1)])
        errors = (left**2).sum(axis=1)
        errors += 1e-12 * errors[0] + 1e-300
        cost = blocks * np.log(errors[1:]) + TERM_COST * np.arange(DEGREE)[:, None]
        cost[2:, errors[2] > (1 - SWEEPING) * errors[0]] = np.inf
        degree = 1 + cost.argmin(axis=0)
        error, total = errors[degree, series], errors[0]
        strength = (total / error - 1) * (blocks - 1 - degree) / degree
        steadiness = (np.diff(left[degree, :, series], axis=1) ** 2).sum(axis=1) / error
        return cls(means, weights, degree, error, strength, steadiness, error < (1 - OVERWHELMING) * total)

    def lead_over_shifts(self) -> Floats:
        """Twice the log-likelihood by which each trend beats the best level shifts, after both pay for their terms."""
        ratio = (_shift_errors(self.means, self.weights) / self.error).clip(min=1e-9)
        shifts = np.count_nonzero(self.weights, axis=0) * np.log(ratio) + SHIFT_COST * np.arange(1, SHIFTS + 1)[:, None]
        return np.asarray(shifts.min(axis=0) - 2 - 4 * (self.degree - 1))


def _residuals(means: Floats, weights: Floats, terms: Floats) -> Floats:
    """Each series' weighted residuals on the terms."""
    gram = np.einsum("bj,bk,bl->jkl", weights, terms, terms)
    coef = np.linalg.solve(gram + 1e-12 * np.eye(terms.shape[1]), ((weights * means).T @ terms)[..., None])[..., 0]
    return np.asarray((means - terms @ coef.T) * np.sqrt(weights))


def _shift_errors(means: Floats, weights: Floats) -> Floats:
    """The least squared error of 1 to SHIFTS level shifts, by dynamic programming."""
    count, total = (np.pad(part.cumsum(axis=0), ((1, 0), (0, 0))) for part in (weights, weights * means))
    later = np.tri(BLOCKS + 1, dtype=bool)[:, :, None]
    gain = np.where(later, (total[:, None] - total) ** 2 / (count[:, None] - count).clip(min=1e-9), -np.inf)
    best, errors = gain[:, 0], []
    for _ in range(SHIFTS):
        best = (gain + best).max(axis=1)
        errors.append((weights * means**2).sum(axis=0) - best[-1])
    return np.array(errors)
