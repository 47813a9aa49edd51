"""A regression whose coefficients bₜ = β₁ + … + βₜ jump at unknown rows. It minimises

    (1/2n) Σₜ (yₜ − zₜᵀbₜ)² + Σₜ [groupₜ‖βₜ‖₂ + Σⱼ singleₜⱼ|βₜⱼ|] + (level/n) Σₜ ‖bₜ‖₁

on a growing set of rows (knots) and sources, until a duality gap over all of them is small.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import orth

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.solvers.convergence import warn_unconverged
from tvnets.solvers.fused_dual import dual_norms, residuals_of
from tvnets.solvers.fused_newton import GROUP, LEVEL, SINGLE, newton

MAX_ROUNDS = 100
JOINING = 16  # sources that may join in a round, or a quarter more; a step costs the cube of their number
MAX_CELLS = 2**27  # of the stretches' Gram matrices: with their inverses, 2 GB
FIRST_SMOOTHING = 3e-3  # for coefficients of order 1
LEAST_SMOOTHING = 1e-11
# These three gave about the fewest inverses and rounds on 20 and 60 series; halving or doubling them matters little.
FALL = 0.1  # the most by which a round lowers the smoothing
AHEAD = 0.01  # while knots still join, the smoothing stays at this share of their violation
SLACK = 0.5  # a round's Newton steps end when they gain less than this share of what smoothing adds to a norm


@dataclass(frozen=True)
class Penalty:
    """Row t pays `group[kinds[t]]` and `single[kinds[t]]` for a jump. An infinite price bars it."""

    kinds: Ints
    group: Floats
    single: Floats
    level: float = 0.0

    def __mul__(self, factor: float) -> Penalty:
        return Penalty(self.kinds, self.group * factor, self.single * factor, self.level * factor)

    @property
    def free_start(self) -> bool:
        return not (self.group[self.kinds[0]] or self.single[self.kinds[0]].any())


@dataclass(frozen=True)
class Path:
    """Coefficients that jump by `jumps[k]` at row `knots[k]`, to `values[k]`. The first knot is row 0."""

    knots: Ints
    jumps: Floats
    values: Floats
    gap: float
    """How far above its minimum the objective can be, as a share of the objective."""
    dual: Dual


@dataclass(frozen=True)
class Dual:
    """A feasible point of the dual problem, whose value (yᵀθ − ½θᵀθ)/n is a lower bound on the objective."""

    residuals: Floats
    """θ."""
    knots: Ints
    shrink: Floats
    """The subgradient of level·‖bₜ‖₁, from each of `knots` on."""


def fuse(sources: Floats, target: Floats, penalty: Penalty, tol: float) -> Path:
    """The minimiser, to a relative duality gap of `tol`."""
    problem = _Problem(sources, target, penalty)
    working, mu = _Working.empty(), FIRST_SMOOTHING
    for _ in range(MAX_ROUNDS):
        dual, excess, violators, gradients = problem.certify(working)
        path = problem.rounded(working, mu, dual)
        if path.gap <= tol:
            return path
        working = problem.grow(working, violators, gradients, mu)
        mu = max(min(mu, max(AHEAD * excess, FALL * mu)), LEAST_SMOOTHING)
        problem.descend(working, mu)
    warn_unconverged("The fused lasso", path.gap, tol)
    return path


@dataclass(frozen=True)
class _Working:
    """The knots and sources in play, with the smoothed problem's jumps and duals on them."""

    knots: Ints
    columns: Ints
    jumps: Floats
    duals: Floats

    @classmethod
    def empty(cls) -> _Working:
        return cls(np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros((1, 0)), np.zeros((3, 1, 0)))


class _Problem:
    """The objective times n."""

    def __init__(self, sources: Floats, target: Floats, penalty: Penalty) -> None:
        self.sources, self.target = sources, target
        self.n, self.d = sources.shape
        self.size = float(target @ target) / self.n
        length = float(np.linalg.norm(sources))
        self.unit = np.sqrt(self.size * sources.size) / length if length and self.size else 1.0
        """The size of a coefficient that carries a typical source over to the target in full."""
        # No gradient at the minimum reaches this, so a higher price bars no more and only costs digits.
        bar = 2 * np.sqrt(self.size * self.n) * length + 2 * penalty.level * sources.size
        self.penalty = replace(penalty * self.n, level=penalty.level)
        self.group, self.single = np.minimum(self.penalty.group, bar), np.minimum(self.penalty.single, bar)
        self.free = penalty.free_start
        prices = self.group + self.single.min(axis=1, initial=bar)
        self.price = prices[prices > 0].min(initial=bar)
        self._kept: dict[tuple[int, int], tuple[Floats, Floats]] = {}

    def descend(self, working: _Working, mu: float) -> None:
        """Newton steps on the working set, in place, with norms smoothed by `mu`."""
        count, d = working.jumps.shape
        if count * d * d > MAX_CELLS:
            raise DataError(f"A path with {count:,} jumps in {d:,} coefficients is too large. Use a larger penalty.")
        gram, cross = self._products(working)
        kinds = self.penalty.kinds[working.knots]
        prices = self.group[kinds], self.single[kinds].take(working.columns, axis=1)
        level = self.penalty.level * self._lengths(working.knots)
        mu *= self.unit
        newton(gram, cross, *prices, level, mu, SLACK * mu * self.price, working.jumps, working.duals)

    def _products(self, working: _Working) -> tuple[Floats, Floats]:
        """Each stretch's ZᵀZ and Zᵀy on the working columns.

        A round splits few stretches. So once most sources are in, the products of all are kept for the next round,
        while they take no more room than the sources do.
        """
        (count, d), columns = working.jumps.shape, working.columns
        keep = 2 * d > self.d and count * self.d <= self.n
        sources = self.sources if keep or d == self.d else self.sources.take(columns, axis=1)
        known, self._kept = self._kept if keep else {}, {}
        gram, cross = np.empty((count, d, d)), np.empty((count, d))
        for k, span in enumerate(pairwise([*working.knots.tolist(), self.n])):
            part = sources[slice(*span)]
            square, product = known.get(span) or (part.T @ part, self.target[slice(*span)] @ part)
            if keep:
                self._kept[span] = square, product
            if len(product) > d:
                square, product = square.take(columns, axis=0).take(columns, axis=1), product[columns]
            gram[k], cross[k] = square, product
        return gram, cross

    def certify(self, working: _Working) -> tuple[Dual, float, Ints, Floats]:
        """A dual point, the share by which it was scaled down to be feasible, and what `dual_norms` found."""
        knots, penalty = working.knots, self.penalty
        values, shrink = self._widened(working.jumps.cumsum(axis=0), working), np.zeros((len(knots), self.d))
        residuals, scale = residuals_of(self.sources, self.target, knots, values), 1.0
        if self.free and penalty.level:  # a free start has no gradient, and the subgradients can make up the difference
            shrink = penalty.level * self._widened(working.duals[LEVEL], working)
            shrink += (residuals @ self.sources - self._lengths(knots) @ shrink) / self.n
            scale = np.abs(shrink).max(initial=0.0) / penalty.level
        elif self.free:
            residuals -= self._basis @ (residuals @ self._basis)
        gradients, violators = np.zeros((len(knots), 2, self.d)), np.empty_like(knots)
        prices = penalty.kinds, penalty.group, penalty.single
        greatest = dual_norms(self.sources, residuals, knots, shrink, *prices, int(self.free), gradients, violators)
        scale = max(scale, greatest)
        return Dual(residuals / scale, knots, shrink / scale), scale - 1, violators, gradients

    def rounded(self, working: _Working, mu: float, dual: Dual) -> Path:
        """The path with exact zeros. Smoothing leaves about μ of what should be zero, and μ^⅔ of a near tie."""
        least, penalty = self.unit * mu ** (2 / 3), self.penalty
        jumps, kinds = self._widened(working.jumps, working), penalty.kinds[working.knots]
        values, single = jumps.cumsum(axis=0), penalty.single[kinds]
        jumps[((np.abs(jumps) < least) & (single > 0)) | np.isinf(single)] = 0.0
        jumps[(np.einsum("kj,kj->k", jumps, jumps) < least**2) & (penalty.group[kinds] > 0)] = 0.0
        kept = jumps.any(axis=1) | (working.knots == 0)
        knots, kinds, jumps = working.knots[kept], kinds[kept], jumps[kept]
        if penalty.level:
            values = np.where(np.abs(values[kept]) < least, 0.0, values[kept])
            jumps = np.diff(values, axis=0, prepend=0.0)
        else:
            values = jumps.cumsum(axis=0)
        left = residuals_of(self.sources, self.target, knots, values)
        objective = left @ left / 2 + penalty.level * self._lengths(knots) @ np.abs(values).sum(axis=1)
        objective += self.group[kinds] @ np.linalg.norm(jumps, axis=1) + np.vdot(self.single[kinds], np.abs(jumps))
        bound = dual.residuals @ (self.target - dual.residuals / 2)
        gap = (objective - bound) / max(objective, 1e-8 * self.size * self.n, 1e-300)
        return Path(knots, jumps, values, float(gap), dual)

    def grow(self, working: _Working, violators: Ints, gradients: Floats, mu: float) -> _Working:
        """Add each stretch's row that most violates optimality, and the sources that violate it at any knot."""
        rows = np.column_stack([working.knots, violators]).ravel()
        places = np.flatnonzero(rows >= 0)
        rows, old, gradients = rows[places], places % 2 == 0, gradients.reshape(-1, self.d)[places]
        kinds = self.penalty.kinds[rows]
        single = self.single[kinds]
        over = gradients - np.clip(gradients, -single, single)
        norms = np.linalg.norm(over, axis=1, keepdims=True)
        columns = self._columns(working.columns, np.abs(over[norms[:, 0] > self.group[kinds]]).max(axis=0, initial=0))
        # New duals start where the gradients put them, so that a new jump leaves zero at once.
        state = np.zeros((4, len(rows), self.d))  # the three duals, then the jumps
        state[GROUP] = over / np.maximum(norms, np.maximum(self.group[kinds, None], 1e-300))
        state[SINGLE] = (gradients - over) / np.maximum(single, 1e-300)
        state[3, ~old] = 3 * mu * self.unit * over[~old] / np.maximum(norms[~old], 1e-300)
        state[:, np.flatnonzero(old)[:, None], working.columns] = [*working.duals, working.jumps]
        state[LEVEL] = state[LEVEL, old][old.cumsum() - 1]
        state = state.take(columns, axis=2)
        return _Working(rows, columns, state[3], state[:3])

    def _columns(self, old: Ints, violation: Floats) -> Ints:
        """The old sources and the worst new violators. Correlated sources all violate until a few are in."""
        if self.free or not self.penalty.single.min():
            return np.arange(self.d)
        violation[old] = np.inf
        best = np.argsort(-violation, kind="stable")[: len(old) + max(JOINING, len(old) // 4)]
        return np.sort(best[violation[best] > 0])

    @cached_property
    def _basis(self) -> Floats:
        """Orthonormal columns that span the sources."""
        return np.asarray(orth(self.sources))

    def _lengths(self, knots: Ints) -> Floats:
        return np.asarray(np.concatenate([knots[1:], [self.n]]) - knots, float)

    def _widened(self, values: Floats, working: _Working) -> Floats:
        wide = np.zeros((len(values), self.d))
        wide[:, working.columns] = values
        return wide
