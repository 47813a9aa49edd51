"""Effects that are spread thinly over many lags, which neither the search for lags nor a prior for single lags finds.

A model's whitened errors u may follow uₜ = Σₖ Sₖ uₜ₋ₖ + noise, and the sample's Sₖ have independent errors. Under the
prior, a share of the pairs have an effect, which is a normal size times one of a few smooth shapes over the lags. That
share and the sizes' variance are averaged over by their marginal likelihood.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER, inverse_root
from tvnets.core.model import Model
from tvnets.core.moments import standard_deviations
from tvnets.fitting.delays import CLIP
from tvnets.fitting.lags import MOST_COLUMNS, ROWS_PER_LAG
from tvnets.fitting.whole_correlation import unit_diagonal

DEPTHS = (6, 9, 12, 17, 24)
RATIOS = np.array([4.0, 16.0, 128.0], np.float32)  # of an effect's prior variance to its estimate's
GAINS = RATIOS / (1 + RATIOS)
FAINT = 1  # the ratio for an effect that does not show: the least that leaves its interval about unshrunk
N_SHARES = 4  # from one pair to all
FALSE_ALARM = 0.05  # where there are none, the Bayes factor passes its inverse at most this often (Markov's inequality)


@dataclass(frozen=True)
class SlowEffects:
    shapes: Floats
    """(shapes, lags), each of unit length."""
    statistics: Floats
    """(shapes, targets, sources): the sample's sizes over their standard errors."""
    errors: Floats
    """Those standard errors, or 0 for a pair of which the rows tell too little."""
    whitening: Floats
    shocks: Floats
    """The whitened errors, with 0 for the unknown."""
    targets: Bools
    """Those that may have any."""

    @classmethod
    def of(cls, errors: Floats, model: Model, targets: Bools) -> Self | None:
        """From the model's one-step errors, with NaN for the unknown. None if they are too few for any depth."""
        n, seen, back = model.n_series, ~np.isnan(errors), DEPTHS[0]
        # The products' counts and variances are measured at one lag, and stand for all.
        pairs = seen[back:].T.astype(np.float32) @ seen[:-back].astype(np.float32)
        most = min(int(np.median(pairs)) // ROWS_PER_LAG, MOST_COLUMNS // n)
        depths = [depth for depth in DEPTHS if depth <= most]
        if not depths or n < 2:
            return None
        whitening = inverse_root(unit_diagonal(model.covariance), JITTER) / np.sqrt(model.covariance.diagonal())
        shocks, counts = (np.where(seen, errors, 0.0) @ whitening.T).clip(-CLIP, CLIP) * seen, seen.sum(axis=0).clip(1)
        shocks = (shocks - shocks.sum(axis=0) / counts) * seen
        sizes = standard_deviations((shocks**2).sum(axis=0) / counts)
        shocks, whitening = (shocks / sizes).astype(np.float32), whitening / sizes[:, None]
        # A source that is all but flat in these rows says nothing of what its usual shocks do.
        shapes, squares, enough = _shapes(depths), shocks**2, (pairs >= ROWS_PER_LAG * back) & (sizes > 1 / CLIP)
        products = np.array([shocks[lag:].T @ shocks[:-lag] for lag in range(1, depths[-1] + 1)])
        roots = np.sqrt(np.maximum(squares[back:].T @ squares[:-back], pairs.clip(1)))  # volatile spells raise these
        statistics = np.tensordot(shapes, products, 1) * (enough / roots)
        return cls(shapes, statistics, enough * roots / pairs.clip(1), whitening, shocks, targets)

    @property
    def are_clear(self) -> bool:
        return bool(self._posterior[0] > -np.log(FALSE_ALARM))

    @cached_property
    def mean(self) -> Floats:
        """Their posterior mean, as (lags, targets, sources)."""
        return self.in_units(self._sizes / self._overlap)

    @cached_property
    def _overlap(self) -> Floats:
        """For each target, how many times its effects explain the same variance.

        Each was measured as if the shocks were uncorrelated over time, which slow effects belie.
        """
        effects, predicted = (self._sizes * self.errors).astype(np.float32), np.zeros_like(self.shocks)
        for back, effect in enumerate(effects, 1):
            predicted[back:] += self.shocks[:-back] @ effect.T
        credited = np.maximum((effects**2).sum(axis=(0, 2)) * self.shocks.any(axis=1).sum(), JITTER)
        return np.asarray(np.maximum((predicted**2).sum(axis=0) / credited, 1.0)[:, None])

    @cached_property
    def _sizes(self) -> Floats:
        """The same in whitened units and standard errors, before any overlap."""
        kept = np.einsum("rp,r,rpij->rij", self._posterior[1], GAINS, self._included)
        sizes = np.einsum("rij,rsij->sij", kept, self._fits[1]) * self.statistics
        return np.tensordot(self.shapes.T, sizes, 1)

    def draws(self, count: int, random: np.random.Generator, excess: bool) -> tuple[Floats, Floats]:
        """Those that show, and the faint ones of the other pairs, in the form that `in_units` takes.

        An effect that does not show need not be zero, so it is drawn all but as the rows measure it. With `excess`
        the faint ones are shuffled among the pairs, which leaves their noise alone.
        """
        weights, n = self._posterior[1], len(self.errors)
        ratio, share = np.unravel_index(random.choice(weights.size, count, p=weights.ravel()), weights.shape)
        some = random.logistic(size=(count, 1, 1)) < self._posterior[0]  # at even prior odds
        shown = some & (random.random((count, n, n)) < self._included[ratio, share])
        ratio, (target, source) = np.where(shown, ratio[:, None, None], FAINT), np.indices((n, n), sparse=True)
        below = self._shape_steps[ratio, target, source] < random.random((count, n, n, 1), np.float32)
        shape = np.count_nonzero(below, axis=3)
        sizes = GAINS[ratio] * self.statistics[shape, target, source] / self._overlap
        sizes += np.sqrt(GAINS[ratio]) * random.standard_normal(sizes.shape)
        found, faint = (self.shapes[shape] * (sizes * pairs).astype(np.float32)[..., None] for pairs in (shown, ~shown))
        if excess:
            faint = np.array([random.permutation(draw.reshape(n * n, -1)) for draw in faint]).reshape(faint.shape)
            faint[shown] = 0.0
        return np.moveaxis(found, 3, 1), np.moveaxis(faint, 3, 1)

    @cached_property
    def _shape_steps(self) -> Floats:
        """The cumulative chances of the shapes, as (ratios, targets, sources, shapes but the last)."""
        return np.ascontiguousarray(np.moveaxis(self._fits[1].cumsum(axis=1)[:, :-1], 1, 3))

    def in_units(self, statistics: Floats) -> Floats:
        """Effects in standard errors of the whitened errors, (…, lags, targets, sources), in the series' own units."""
        return np.asarray(
            (np.linalg.inv(self.whitening) * self.targets[:, None]) @ (statistics * self.errors) @ self.whitening
        )

    @cached_property
    def _fits(self) -> tuple[Floats, Floats]:
        """For each ratio: each pair's log Bayes factor, and the chances of its shapes if it has an effect."""
        halves = self.statistics**2 / 2
        best = halves.max(axis=0)
        factors = GAINS[:, None, None, None] * (halves - best)
        np.exp(factors, out=factors)
        total = factors.sum(axis=1)
        logs = GAINS[:, None, None] * best + np.log(total / len(halves) / np.sqrt(1 + RATIOS)[:, None, None])
        return logs, np.divide(factors, total[:, None], out=factors)

    @cached_property
    def _shares(self) -> Floats:
        n = len(self.errors)
        return np.geomspace(1 / (n * (n - 1)), 1, N_SHARES)[:, None, None]

    @cached_property
    def _included(self) -> Floats:
        """The chance that a pair has an effect, as (ratios, shares, targets, sources). A series' own past has none."""
        others = ~np.eye(len(self.errors), dtype=bool)
        return np.asarray(others / (1 + (1 / self._shares - 1) * np.exp(-self._fits[0][:, None])))

    @cached_property
    def _posterior(self) -> tuple[float, Floats]:
        """The log Bayes factor against none, and the weights of the (ratios, shares)."""
        others = ~np.eye(len(self.errors), dtype=bool)
        logs = (self._fits[0][:, None, others] + np.log(self._shares[:, 0] / self._included[..., others])).sum(axis=2)
        logs[0, :-1] = -np.inf  # effects that faint show only where all pairs have them
        weights = np.exp(logs - logs.max())
        return float(logs.max() + np.log(weights[logs > -np.inf].mean())), weights / weights.sum()


def with_slow_effects(coef: Floats, effects: Floats) -> Floats:
    """The coefficients of a model whose errors follow `effects`: the product of the two lag polynomials.

    Both are (…, lags, targets, sources).
    """
    lags, depth = coef.shape[-3], effects.shape[-3]
    found = np.zeros((*coef.shape[:-3], lags + depth, *coef.shape[-2:]))
    found[..., :lags, :, :] = coef
    found[..., :depth, :, :] += effects
    for back in range(lags):
        found[..., back + 1 : back + 1 + depth, :, :] -= effects @ coef[..., back, None, :, :]
    return found


def inputs_with_slow_effects(input_coef: Floats, n_inputs: int, effects: Floats) -> Floats:
    """The same product for the inputs' coefficients, which are stacked by lag from 0."""
    found = np.pad(input_coef, ((0, 0), (0, len(effects) * n_inputs)))
    for back, effect in enumerate(effects, 1):
        found[:, back * n_inputs : back * n_inputs + input_coef.shape[1]] -= effect @ input_coef
    return found


def _shapes(depths: list[int]) -> Floats:
    """For each depth: even, falling, rising, and a hump."""
    along = (np.arange(depths[-1]) + 0.5) / np.array(depths)[:, None]
    shapes = np.concatenate([along < 1, 1 - along, along * (along < 1), along * (1 - along)]).clip(min=0)
    return np.asarray(shapes / np.linalg.norm(shapes, axis=1, keepdims=True), np.float32)
