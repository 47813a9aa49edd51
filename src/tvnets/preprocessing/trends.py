"""Smooth trends that series share, told apart from level shifts and from persistent noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.moments import standard_deviations

BLOCKS = 32  # the means of this many stretches are nearly independent unless a series is persistent
FEWEST_ROWS = 2 * BLOCKS
STRONG_F = 40  # the F statistic of a clear trend
PRESENT_F = 6  # and of one worth removing, once the table is known to have trends
DEGREE = 5  # enough for growth by a factor of a hundred
PARABOLA_SHARE = 0.9  # the share of the means' variance that a parabola must explain before more terms are tried
TERM_COST = 8.0  # of each term beyond the line, in χ² units
LEAST_DURBIN_WATSON = 1.4  # of a trend's residuals: it is 2 for white noise, and near 0 for a random walk
DOMINANT_SHARE = 0.98  # the share of the means' variance from which a trend counts even with persistent residuals
SHIFTS = 5  # the most level shifts that are tried in a trend's place
SHIFT_COST = 6.0  # what a shift with a free date gains on pure noise, in χ² units
CLEAR_SHIFT = 28.0  # and what it must gain in some series to be allowed for beside a trend

_PARABOLAS = np.linalg.qr(legvander(np.linspace(-1, 1, BLOCKS), 2))[0].T  # projects on parabolas


def trend_terms(position: Floats, span: float) -> Floats:
    """Legendre's polynomials of degree 1 and up, over the grid from 0 to `span`. Outside it they go straight on."""
    line = 2 * position / span - 1
    inside, degree = line.clip(-1, 1), np.arange(1, DEGREE + 1)
    terms = legvander(inside, DEGREE)[:, 1:]
    return np.asarray(terms + ((line - inside) * inside)[:, None] * terms * degree * (degree + 1) / 2)


@dataclass(frozen=True)
class Trends:
    degree: Ints
    """Of each series' trend, or 0."""
    shifts: Floats
    """(rows, terms) that stand for level shifts, so that a trend fitted beside them leaves the shifts whole."""


def find_trends(scores: Floats, seen: Floats | None, position: Floats) -> Trends:
    """`scores` are centred (rows, series), and 0 where `seen` is."""
    none, size = Trends(np.zeros(scores.shape[1], dtype=np.int64), np.zeros((len(scores), 0))), len(scores) // BLOCKS
    if len(scores) < FEWEST_ROWS:
        return none

    def by_block(values: Floats) -> Floats:
        return np.asarray(np.full(size, 1 / size) @ values[len(values) - size * BLOCKS :].reshape(BLOCKS, size, -1))

    means = by_block(scores)
    explained, total = ((_PARABOLAS @ means) ** 2).sum(axis=0), (means**2).sum(axis=0)
    smooth = explained > (0.5 if seen is None else 0.15) * total
    if np.count_nonzero(smooth) < 2:
        return none
    terms, weights = (
        by_block(trend_terms(position, position[-1])),
        np.ones(means.shape) if seen is None else by_block(seen),
    )
    means = means / weights.clip(min=1e-9)
    fixed = _common_shifts(means[:, smooth & (weights.min(axis=0) > 0)], terms)
    tried = np.flatnonzero((np.count_nonzero(weights, axis=0) >= BLOCKS // 2) & (total > 0))
    degree = none.degree.copy()
    degree[tried] = _degrees(means[:, tried], weights[:, tried], fixed, terms)
    block = ((np.arange(len(scores)) - len(scores) % BLOCKS) // size).clip(min=0)
    return Trends(degree, fixed[block, 1:]) if degree.any() else none


def plain_trends(values: Floats, rows: Ints) -> Bools:
    """Which series have a trend in these rows of one recording. None counts beside level shifts."""
    seen = ~np.isnan(values)
    scores = np.where(seen, values - np.nansum(values, axis=0) / seen.sum(axis=0).clip(min=1), 0)
    scores /= standard_deviations((scores**2).sum(axis=0) / max(len(rows), 1))
    found = find_trends(scores, None if seen.all() else seen.astype(float), (rows - rows[:1]).astype(float))
    return np.asarray((found.degree > 0) & (not found.shifts.shape[1]))


def _common_shifts(means: Floats, terms: Floats) -> Floats:
    """A constant, and two terms for each clear shift that no trend explains: the block it falls in, and all later."""
    fixed = np.ones((BLOCKS, 1))
    options = np.stack([np.eye(BLOCKS), np.tri(BLOCKS, k=-1).T], axis=2)[1:-1]

    def cost(designs: Floats) -> Floats:
        basis = np.linalg.qr(np.concatenate([designs, np.tile(terms, (len(designs), 1, 1))], axis=2))[0]
        errors = (means**2).sum(axis=0) * (1 + 1e-12) - ((basis.transpose(0, 2, 1) @ means) ** 2).cumsum(axis=1)
        costs = BLOCKS * np.log(errors[:, -DEGREE:].clip(min=1e-300)) + TERM_COST * np.arange(DEGREE)[:, None]
        return np.asarray(costs.min(axis=1))

    while means.size and fixed.shape[1] < 2 * SHIFTS:
        designs = np.concatenate([np.tile(fixed, (len(options), 1, 1)), options], axis=2)
        gain = cost(fixed[None]) - cost(designs)
        best = (gain - SHIFT_COST).clip(min=0).sum(axis=1).argmax()
        if gain[best].max() < CLEAR_SHIFT and np.median(gain[best]) < CLEAR_SHIFT / 2.5:
            break
        fixed, options = designs[best], np.delete(options, slice(max(best - 1, 0), best + 2), axis=0)
    return fixed


def _degrees(means: Floats, weights: Floats, fixed: Floats, terms: Floats) -> Ints | int:
    fits = TrendFits.of(means, weights, fixed, terms)
    strong = fits.f_statistic > STRONG_F
    # Among many persistent series a few look like trends, so the typical strong one must.
    if strong.sum() < 2 or (
        np.median(fits.durbin_watson[strong]) < LEAST_DURBIN_WATSON and fits.dominant[strong].mean() <= 0.5
    ):
        return 0
    # Shifts that series share stand out in the pattern that they have in common.
    pattern = np.linalg.svd((means * weights)[:, strong], full_matrices=False)[0][:, :1]
    common, paid = TrendFits.of(pattern, np.ones((BLOCKS, 1)), fixed, terms), SHIFT_COST * (fixed.shape[1] - 1)
    lead = fits.lead_over_shifts() - paid
    if np.median(lead[strong]) < 0 or common.lead_over_shifts()[0] < paid:
        return 0
    found = (fits.f_statistic > PRESENT_F) & (lead > -2 * SHIFT_COST - paid)
    found &= (fits.durbin_watson > LEAST_DURBIN_WATSON / 2) | fits.dominant
    return np.asarray(found * np.maximum(fits.degree, common.degree))


@dataclass(frozen=True)
class TrendFits:
    """The polynomial that suits each column of (blocks, series) means, beside some fixed terms."""

    means: Floats
    weights: Floats
    degree: Ints
    error: Floats
    f_statistic: Floats
    durbin_watson: Floats
    dominant: Bools

    @classmethod
    def of(cls, means: Floats, weights: Floats, fixed: Floats, terms: Floats) -> Self:
        blocks, series = np.count_nonzero(weights, axis=0), np.arange(means.shape[1])
        left = np.array([_residuals(means, weights, np.hstack([fixed, terms[:, :size]])) for size in range(DEGREE + 1)])
        errors = (left**2).sum(axis=1)
        errors += 1e-12 * errors[0] + 1e-300
        cost = blocks * np.log(errors[1:]) + TERM_COST * np.arange(DEGREE)[:, None]
        cost[2:, errors[2] > (1 - PARABOLA_SHARE) * errors[0]] = np.inf
        degree = 1 + cost.argmin(axis=0)
        error, total = errors[degree, series], errors[0]
        f_statistic = (total / error - 1) * (blocks - fixed.shape[1] - degree) / degree
        durbin_watson = (np.diff(left[degree, :, series], axis=1) ** 2).sum(axis=1) / error
        return cls(means, weights, degree, error, f_statistic, durbin_watson, error < (1 - DOMINANT_SHARE) * total)

    def lead_over_shifts(self) -> Floats:
        """Twice the log-likelihood ratio of each trend to the best level shifts, both penalised for their terms."""
        ratio = (shift_errors(self.means, self.weights) / self.error).clip(min=1e-9)
        shifts = np.count_nonzero(self.weights, axis=0) * np.log(ratio) + SHIFT_COST * np.arange(1, SHIFTS + 1)[:, None]
        return np.asarray(shifts.min(axis=0) - 2 - 4 * (self.degree - 1))


def _residuals(means: Floats, weights: Floats, terms: Floats) -> Floats:
    """Each series' weighted residuals on the terms."""
    gram = np.einsum("bj,bk,bl->jkl", weights, terms, terms)
    coef = np.linalg.solve(gram + 1e-10 * np.eye(terms.shape[1]), ((weights * means).T @ terms)[..., None])[..., 0]
    return np.asarray((means - terms @ coef.T) * np.sqrt(weights))


def shift_errors(means: Floats, weights: Floats) -> Floats:
    """The least squared error of 1 to SHIFTS level shifts, by dynamic programming."""
    count, total = (np.pad(part.cumsum(axis=0), ((1, 0), (0, 0))) for part in (weights, weights * means))
    later = np.tri(BLOCKS + 1, dtype=bool)[:, :, None]
    gain = np.where(later, (total[:, None] - total) ** 2 / (count[:, None] - count).clip(min=1e-9), -np.inf)
    best, errors = gain[:, 0], []
    for _ in range(SHIFTS):
        best = (gain + best).max(axis=1)
        errors.append((weights * means**2).sum(axis=0) - best[-1])
    return np.array(errors)
