"""What the rows leave uncertain about a whole model, as draws of it and as the error of its forecasts.

The weak effects have their normal posterior. The edges have the error of least squares, scaled to the standard errors
that they are reported with, which allow for gaps and volatility. The covariance has a Wishart's error, and
a prewhitened series' filter that of its own autoregression.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, by_lag
from tvnets.core.moments import standard_deviations
from tvnets.core.own_filter import error_roots, with_filter, without_filter
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.slow_effects import with_slow_effects
from tvnets.fitting.weak_effects import support_inverses
from tvnets.fitting.whole_correlation import leading_component
from tvnets.fitting.whole_model import WholeModel
from tvnets.solvers.roots import companion

Excess = Literal["draws", "estimate"]
"""Noise raises any sum of squares. This says whose: that which drawing adds, or that which the fit has not shrunk."""


class Draws(NamedTuple):
    """Each has a first axis over the draws."""

    coef: Floats
    covariance: Floats
    taps: Floats | None
    moving: Floats | None = None
    """Slow effects that are not clear, as a moving average of the innovations, which no noise can make unstable."""


@dataclass(frozen=True)
class Posterior:
    whole: WholeModel
    residuals: ResidualMoments

    @classmethod
    def of(cls, whole: WholeModel) -> Self:
        estimate = whole.estimate
        if estimate.residuals:
            return cls(whole, estimate.residuals)
        implied = _implied_residuals(estimate)
        return cls(WholeModel(replace(estimate, residuals=implied)), implied)

    def draws(self, count: int, random: np.random.Generator, excess: Excess | None = None) -> Draws:
        """That many models. With `excess` they have only that noise, and so show how far it raises a measure."""
        short, slow, mean = self._short_draws(count, random, excess), self.whole.slow, self.whole.slow_mean
        if not slow or excess == "estimate":
            return short if mean is None else short._replace(coef=with_slow_effects(short.coef, mean))
        shown, faint = slow.draws(count, random, bool(excess))
        faint[:, : self.residuals.lags] = 0.0  # the weak effects have these lags
        if mean is None:
            return short._replace(moving=slow.in_units(faint if excess else faint + shown))
        coef = with_slow_effects(short.coef, mean if excess else slow.in_units(shown))
        return short._replace(coef=coef, moving=slow.in_units(faint))

    def _short_draws(self, count: int, random: np.random.Generator, excess: Excess | None) -> Draws:
        def normal(*shape: int) -> Floats:
            """The draws of the excess come in opposite pairs, which steadies a mean and would not a width."""
            values = random.standard_normal((count // 2 if excess else count, *shape))
            return np.concatenate([values, -values]) if excess else values

        model, weak, kept, correlation = self.whole.model, self.whole.weak, self.residuals, self.whole.correlation
        n, shape = model.n_series, weak.gains.shape
        scores = weak.targets @ (normal(*shape) * np.sqrt((1 - weak.gains) / kept.rows)) @ (kept.gram @ weak.past).T
        errors = np.zeros(scores.shape)
        for targets, columns, inverses in self._inverses:
            at = slice(None), targets[:, None], columns
            errors[at] = (scores[at].swapaxes(0, 1) @ inverses).swapaxes(0, 1)
        errors *= self._edge_scales
        if not excess and weak.gains.any():
            errors += kept.allowed(weak.targets @ (normal(*shape) * np.sqrt(weak.gains / kept.rows)) @ weak.past.T)
        coef = without_filter(self.whole.short.coef, kept.taps) + by_lag(errors)

        size = 1 - correlation.sample_share if excess else 1.0
        size *= correlation.fitted_share if excess == "estimate" else 1.0
        turns = normal(n, n) * np.sqrt(size / (8 * kept.pair_rows))
        root = np.linalg.cholesky(model.covariance)
        roots = root + root @ (turns + turns.mT)
        if not excess and (rows := self.whole.estimate.settings.get("common_rows", np.inf)) < kept.pair_rows:
            roots += normal(1, 1) * np.sqrt((1 / rows - 1 / kept.pair_rows) / 2) * self._common @ root
        covariances = roots @ roots.mT / (1 + size * (n + 1) / (4 * kept.pair_rows))
        if kept.taps is None:
            return Draws(coef, covariances, None)

        moves = (self._filter_roots @ normal(len(kept.taps) - 1, n).T).T
        taps = np.tile(kept.taps, (count, 1, 1))
        taps[:, 1:] += moves
        beyond = self._next_lag_errors * normal(n, n) * (excess != "estimate")
        return Draws(with_filter(np.concatenate([coef, beyond[:, None]], axis=1), taps), covariances, taps)

    def leverages(self, past: Floats, inputs: Floats | None = None) -> Floats:
        """For rows of the past, a root of the covariance of their predictions' errors, in units of the innovations'.

        It is the same for all targets, which is exact for least squares and otherwise their mean.
        """
        weak, kept = self.whole.weak, self.residuals
        past = past[:, : self.whole.short.stacked.shape[1]]
        whitened = past @ kept.on_lags(weak.past.T).T - kept.mean @ weak.past
        parts = []
        if inputs is not None and kept.input_slopes is not None and kept.input_root is not None:
            inputs = inputs[:, : kept.input_slopes.shape[1]]
            whitened -= inputs @ kept.input_slopes.T @ weak.past
            parts.append(inputs @ kept.input_root / np.sqrt(kept.rows))
        parts.append(whitened @ weak.prediction_root / np.sqrt(kept.rows))
        if kept.taps is not None and kept.lags:
            n, order = len(kept.covariance), len(kept.taps) - 1
            mean = kept.mean[:n] / kept.taps.sum(axis=0)
            own = (past.reshape(len(past), -1, n)[:, :order] - mean) / np.sqrt(
                n * self.whole.model.covariance.diagonal()
            )
            parts += list(own.transpose(2, 0, 1) @ self._filter_roots)
        return np.hstack(parts)

    @cached_property
    def _next_lag_errors(self) -> Floats:
        """A source's filter carries its effects beyond the last lag, where no row has checked them.

        At the next lag they are in doubt by the standard error below which the search for lags misses an effect.
        """
        kept, n = self.residuals, len(self.residuals.covariance)
        assert kept.taps is not None
        if not kept.lags:
            return np.zeros((n, n))
        carried = kept.support.reshape(n, -1, n).any(axis=1) & kept.taps[1:].any(axis=0)
        noise = np.sqrt(kept.covariance.diagonal() / kept.rows)
        return np.asarray(carried * noise[:, None] / standard_deviations(kept.gram.diagonal()[:n]))

    @cached_property
    def _common(self) -> Floats:
        """The projection of the innovations on their leading component, whose strength may rest on fewer rows."""
        covariance = self.whole.model.covariance
        direction, scales = leading_component(covariance)[1], np.sqrt(covariance.diagonal())
        return np.outer(direction * scales, direction / scales)

    @cached_property
    def _filter_roots(self) -> Floats:
        kept = self.residuals
        assert kept.taps is not None
        return np.asarray(error_roots(kept.taps, kept.lags) / np.sqrt(kept.rows))

    @cached_property
    def _inverses(self) -> list[tuple[Ints, Ints, Floats]]:
        return support_inverses(self.residuals.gram, self.whole.weak.support)

    @cached_property
    def _edge_scales(self) -> Floats:
        """For each coefficient, its edge's reported standard error over that of least squares."""
        kept, reported = self.residuals, self.whole.estimate.evidence.weight_error
        n, variances = len(reported), np.zeros(reported.shape)
        sums = np.ones(n) if kept.taps is None else kept.taps.sum(axis=0)
        for targets, columns, inverses in self._inverses:
            of_source = (np.arange(n)[:, None] == columns[:, None] % n) * sums[:, None]
            variances[targets] = np.einsum("tij,tij->ti", of_source @ inverses, of_source)
        variances *= kept.covariance.diagonal()[:, None] / kept.rows
        sparse = self.whole.estimate.model  # if given lags cut its filters off, the errors are of other weights
        known = (variances > 0) & (reported > 0) & (sparse.lags == sparse.whole.lags)
        return np.tile(np.sqrt(np.divide(reported**2, variances, out=np.ones((n, n)), where=known)), kept.lags)


def _implied_residuals(estimate: Estimate) -> ResidualMoments:
    """For a fit that kept none, those to expect of as many rows from the model itself."""
    model, rows = estimate.model.whole, max(estimate.evidence.rows, 2.0)
    n, power = model.n_series, companion(model.coef)
    latest = np.zeros(power.shape)
    latest[:n, :n] = model.covariance[: len(power), : len(power)]
    gram, length = latest, 1
    while length < rows and np.abs(power).max(initial=0) < 1 / JITTER:  # each round doubles the rows that are averaged
        gram = (gram + latest + power @ gram @ power.T) / 2
        latest, power, length = latest + power @ latest @ power.T, power @ power, 2 * length
    support, pair_rows = estimate.model.stacked != 0, rows / estimate.settings.get("pair_inflation", 1.0)
    none = np.zeros(support.shape)
    return ResidualMoments(
        np.zeros(len(gram)), gram, none, model.covariance, model.stacked, support, rows, pair_rows, True
    )
