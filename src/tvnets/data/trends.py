"""Smooth trends that series share, told apart from level shifts and from slow wandering."""

from __future__ import annotations

import numpy as np

from tvnets.arrays import Floats, Ints

BLOCKS = 32  # the means of this many stretches are nearly independent unless a series wanders
FEWEST_ROWS = 2 * BLOCKS
STRONG = 40  # the F statistic of a clear trend
PRESENT = 8  # and of one worth removing, or of its curvature, once the table is known to have trends
STEADY = 1.2  # Durbin and Watson's statistic of what a trend leaves: 2 for noise, near 0 for wandering
OVERWHELMING = 0.98  # the share of the means' variance from which wandering around the trend is beside the point
SHIFTS = 5  # the most level shifts that are tried in a trend's place
SHIFT_COST = 6.0  # what a shift with a free date gains on pure noise, in χ² units


def trend_terms(position: Floats, span: float) -> Floats:
    """A line and a parabola over the grid from 0 to `span`. Outside it, the parabola goes straight on."""
    line = 2 * position / span - 1
    inside = line.clip(-1, 1)
    return np.column_stack([line, inside * (2 * line - inside) - 1 / 3])


def find_trends(scores: Floats, seen: Floats | None, position: Floats) -> Ints:
    """The degree of each series' trend, or 0. `scores` are centred (rows, series), and 0 where `seen` is."""
    degree = np.zeros(scores.shape[1], dtype=np.int64)
    if len(scores) < FEWEST_ROWS:
        return degree
    size = len(scores) // BLOCKS

    def by_block(values: Floats) -> Floats:
        return np.asarray(np.full(size, 1 / size) @ values[len(values) - size * BLOCKS :].reshape(BLOCKS, size, -1))

    means, centres = by_block(scores), by_block(position)[:, 0]
    terms = np.column_stack([np.ones(BLOCKS), trend_terms(centres, position[-1])])
    explained = ((terms.T @ means) ** 2 / (terms**2).sum(axis=0)[:, None]).sum(axis=0)
    total = (means**2).sum(axis=0)
    if np.count_nonzero(explained > (0.5 if seen is None else 0.15) * total) < 2:
        return degree
    weights = np.ones(means.shape) if seen is None else by_block(seen)
    tried = np.flatnonzero((np.count_nonzero(weights, axis=0) >= BLOCKS // 3) & (total > 0))
    degree[tried] = _degrees(means[:, tried] / weights[:, tried].clip(min=1e-9), weights[:, tried], terms)
    return degree


def _degrees(means: Floats, weights: Floats, terms: Floats) -> Ints:
    blocks = np.count_nonzero(weights, axis=0)
    flat, straight, curved = (_residuals(means, weights, terms[:, :size]) for size in (1, 2, 3))
    bends = (straight**2 - curved**2).sum(axis=0) * (blocks - 3) > PRESENT * (curved**2).sum(axis=0)
    left = np.where(bends, curved, straight)
    total = (flat**2).sum(axis=0)
    error = (left**2).sum(axis=0) + 1e-12 * total + 1e-300
    strength = (total / error - 1) * (blocks - 2) / (1 + bends)
    steadiness = (np.diff(left, axis=0) ** 2).sum(axis=0) / error
    shifts = blocks * np.log(_shift_errors(means, weights).clip(min=1e-9 * error) / error)
    lead = (shifts + SHIFT_COST * np.arange(1, SHIFTS + 1)[:, None]).min(axis=0) - 2 - 4 * bends
    overwhelming, strong = error < (1 - OVERWHELMING) * total, strength > STRONG
    # Among many wandering series a few look like trends, so the typical strong one must.
    steady = strong.sum() >= 2 and (np.median(steadiness[strong]) > STEADY + 0.2 or overwhelming[strong].mean() > 0.5)
    if not steady or np.median(lead[strong]) < 0:
        return np.zeros(len(total), dtype=np.int64)
    found = (strength > PRESENT) & (lead > -2 * SHIFT_COST) & ((steadiness > STEADY / 2) | overwhelming)
    return np.asarray(found * (1 + bends))


def _residuals(means: Floats, weights: Floats, terms: Floats) -> Floats:
    """Each series' weighted residuals on the terms."""
    gram = np.einsum("bj,bk,bl->jkl", weights, terms, terms)
    coef = np.linalg.solve(gram, ((weights * means).T @ terms)[..., None])[..., 0]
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
