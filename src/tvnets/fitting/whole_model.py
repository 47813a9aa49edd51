"""The model that forecasts and responses come from: a sparse fit with the weak effects that are no edges.

Zeroing every weak effect is right for a list of edges, and wrong for anything that sums over them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.linalg import invert_each, sparse_product
from tvnets.core.model import Estimate, Model, by_lag
from tvnets.core.moments import Moments, standard_deviations
from tvnets.core.own_filter import without_filter
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.input_effects import with_input_effects
from tvnets.fitting.slow_effects import SlowEffects, inputs_with_slow_effects, with_slow_effects
from tvnets.fitting.weak_effects import WeakEffects
from tvnets.fitting.whole_correlation import (
    Correlation,
    leading_component,
    shrunk_correlation,
    stretched,
    unit_diagonal,
)
from tvnets.solvers.roots import are_stable, stabilising_move
from tvnets.solvers.standardised import statistic_scales

LEAST_ROWS = 2.0  # that gaps and volatility can discount a fit's rows to


def with_residuals(estimate: Estimate, moments: Moments, published: bool = False) -> Estimate:
    """The estimate of `moments`, keeping what its whole model and its intervals need of them."""
    layout, model = moments.layout, estimate.model.whole
    to_errors = np.hstack([np.eye(layout.require_plain().n_series), -model.stacked])
    product = np.matmul if estimate.model.with_factors else sparse_product
    products = product(to_errors, np.ascontiguousarray(moments.scatter))
    covariance = product(to_errors, np.ascontiguousarray(products.T))
    rows, pair_rows = (max(moments.rows * float(scale.mean()), LEAST_ROWS) for scale in statistic_scales(moments))
    residuals = ResidualMoments(
        moments.mean[layout.past].copy(),
        moments.scatter[layout.past, layout.past] / moments.count,
        products[:, layout.past] / moments.count,
        (covariance + covariance.T) / (2 * moments.count),
        model.stacked,
        estimate.model.stacked != 0,
        rows,
        pair_rows,
        published,
        forbidden=layout.across_past(moments.known.forbidden) if moments.known else None,
        input_slopes=moments.inputs.slopes[layout.past] if moments.inputs else None,
        input_root=moments.inputs.root if moments.inputs else None,
    )
    return with_input_effects(replace(estimate, residuals=residuals), moments)


@dataclass(frozen=True)
class WholeModel:
    """Its parts are worked out when they are first needed."""

    estimate: Estimate
    known: list[WeakEffects] | None = None
    """The `candidates`, if another network has the same."""
    errors: Callable[[Model, Floats | None], Floats] | None = None
    """Gives the fitted rows' errors under a model and its `input_coef`. Without it, no slow effects are sought."""

    @classmethod
    def each(cls, estimates: Iterable[Estimate]) -> Iterator[Self]:
        """Neighbours in a series often rest on the same rows, and then share the work on them."""
        last, cross = None, None
        for estimate in estimates:
            kept = estimate.residuals
            last = cls(estimate, last.candidates if last and kept and kept.cross is cross else None)
            cross = kept.cross if kept else None
            yield last

    @property
    def adds_weak_effects(self) -> bool:
        return bool(self.estimate.residuals and not self.estimate.residuals.published)

    @cached_property
    def candidates(self) -> list[WeakEffects]:
        kept = self.estimate.residuals
        assert kept
        return self.known or (WeakEffects.candidates(kept) if self.adds_weak_effects else [WeakEffects.none(kept)])

    @cached_property
    def _stable(self) -> WeakEffects | None:
        return next((weak for weak in self.candidates if are_stable(self._unit_coef(weak)[None])[0]), None)

    @property
    def weak(self) -> WeakEffects:
        """The likeliest that leave the model stable, or else the likeliest."""
        return (self.adds_weak_effects and self._stable) or self.candidates[0]

    @cached_property
    def correlation(self) -> Correlation:
        kept, sparse = self.estimate.residuals, self.estimate.model
        if not (kept and self.adds_weak_effects):
            return Correlation(unit_diagonal(sparse.whole.covariance), 0, 0.0, 1.0)
        covariance = self.weak.covariance if kept.innovations is None else kept.innovations
        found = shrunk_correlation(covariance, kept.pair_rows, sparse)
        if ratio := self.estimate.settings.get("common_ratio"):  # from `CommonStrength`
            return found._replace(matrix=stretched(found.matrix, leading_component(covariance)[1], ratio))
        return found

    @cached_property
    def slow(self) -> SlowEffects | None:
        """They act on the errors, which hold the past of all series. So a target with a forbidden source has none."""
        kept = self.estimate.residuals
        if not (self.errors and kept and self.adds_weak_effects and kept.lags):
            return None
        free = np.ones(self.short.n_series, bool) if kept.forbidden is None else np.sum(kept.forbidden, axis=1) == 0
        return SlowEffects.of(self.errors(self.short, self.short_input_coef), self.short, free) if free.any() else None

    @cached_property
    def slow_mean(self) -> Floats | None:
        """The slow effects that are part of `model`. They make it far deeper, so they must be clear."""
        if not (self.slow and self.slow.are_clear):
            return None
        scales = np.sqrt(self.short.covariance.diagonal())
        return self.slow.mean if are_stable(self.slow.mean[None] * (scales / scales[:, None]))[0] else None

    def for_spectra(self) -> WholeModel:
        """The one to draw spectra from. They follow from the coefficients, which have only the clear slow effects."""
        return self.without_slow_effects() if self.slow_mean is None else self

    def without_slow_effects(self) -> WholeModel:
        return WholeModel(self.estimate, self.candidates) if self.errors and self.adds_weak_effects else self

    @cached_property
    def model(self) -> Model:
        short, effects = self.short, self.slow_mean
        if effects is None:
            return short
        explained = np.einsum("kij,kij->i", effects @ short.covariance, effects)
        left = 1 / np.sqrt(1 + explained / short.covariance.diagonal())  # to first order, and never zero
        intercept = short.intercept - effects.sum(axis=0) @ short.intercept
        return Model(with_slow_effects(short.coef, effects), intercept, short.precision / np.outer(left, left))

    @cached_property
    def short(self) -> Model:
        """Without the slow effects."""
        kept, sparse = self.estimate.residuals, self.estimate.model.whole
        if not (kept and self.adds_weak_effects):
            return sparse
        left, before = (standard_deviations(part.covariance.diagonal()) for part in (self.weak, kept))
        scales = np.sqrt(sparse.covariance.diagonal()) * left / before
        added = self._added
        coef, intercept = sparse.coef + by_lag(kept.on_lags(added)), sparse.intercept - added @ kept.mean
        precision = invert_each(self.correlation.matrix)
        return Model(coef, intercept, (precision + precision.T) / (2 * np.outer(scales, scales)))

    @cached_property
    def input_coef(self) -> Floats | None:
        """The inputs' coefficients that go with `model`, as `InputEffects.stacked`."""
        short, inputs = self.short_input_coef, self.estimate.inputs
        if short is None or inputs is None or self.slow_mean is None:
            return short
        return inputs_with_slow_effects(short, inputs.weight.shape[2], self.slow_mean)

    @cached_property
    def short_input_coef(self) -> Floats | None:
        """Those that go with `short`."""
        kept, effects = self.estimate.residuals, self.estimate.inputs
        if not (effects and kept and self.adds_weak_effects and kept.input_slopes is not None):
            return effects.stacked if effects else None
        return np.asarray(effects.stacked - self._added @ kept.input_slopes)

    @cached_property
    def _added(self) -> Floats:
        kept = self.estimate.residuals
        assert kept
        return self.weak.stacked + (0.0 if self._stable else self._to_stability(kept))

    def _unit_coef(self, weak: WeakEffects) -> Floats:
        """With these weak effects, in units of the innovations, and for the series as they were prewhitened."""
        kept, sparse = self.estimate.residuals, self.estimate.model.whole
        assert kept
        scales = standard_deviations(kept.covariance.diagonal())
        return np.asarray((without_filter(sparse.coef, kept.taps) + by_lag(weak.stacked)) * (scales / scales[:, None]))

    def _to_stability(self, kept: ResidualMoments) -> Floats | float:
        """What to add to the weak effects so that the model is stable, if the data allows it."""
        weak, coef, scales = self.weak, self._unit_coef(self.weak), standard_deviations(kept.covariance.diagonal())
        past = weak.past.T * np.tile(scales, len(coef))
        move = stabilising_move(coef, weak.targets / scales[:, None], past, weak.gains, kept.rows)
        return 0.0 if move is None else kept.allowed(weak.targets @ move @ weak.past.T)
