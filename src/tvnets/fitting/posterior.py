"""What the rows leave uncertain about a whole model, as draws of it and as the error of its forecasts.

The weak effects have their normal posterior. The edges have the error of least squares, scaled to the standard errors
that they are reported with, which allow for gaps and volatility. The covariance has a Wishart's error, and
a prewhitened series' filter that of its own autoregression.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, by_lag
from tvnets.core.moments import standard_deviations
from tvnets.core.own_filter import error_roots, with_filter, without_filter
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.slow_effects import with_slow_effects
from tvnets.fitting.weak_effects import support_inverses
from tvnets.fitting.whole_model import WholeModel
from tvnets.solvers.roots import companion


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

    def draws(
        self, count: int, random: np.random.Generator, excess: bool = False
    ) -> tuple[Floats, Floats, Floats | None]:
        """That many coefficients, covariances and any filters.

        Noise raises any sum of squares. With `excess`, it does so in these draws by as much as the plain draws' sums
        exceed the truth: once for the noise in the draws, and once more for any that the estimate has not shrunk.
        """
        (coef, covariances, taps), slow = self._short_draws(count, random, excess), self.whole.slow
        effects = self.whole.slow_mean if excess or not slow else slow.draws(count, random)
        return coef if effects is None else with_slow_effects(coef, effects), covariances, taps

    def _short_draws(
        self, count: int, random: np.random.Generator, excess: bool
    ) -> tuple[Floats, Floats, Floats | None]:
        """In pairs on opposite sides of the estimate."""
        model, weak, kept, correlation = self.whole.model, self.whole.weak, self.residuals, self.whole.correlation
        n, half = model.n_series, count // 2
        shocks = random.standard_normal((2, half, *weak.gains.shape)) / np.sqrt(kept.rows)
        scores = weak.targets @ (shocks[0] * np.sqrt(1 - weak.gains)) @ (kept.gram @ weak.past).T
        errors = np.zeros(scores.shape)
        for targets, columns, inverses in self._inverses:
            at = slice(None), targets[:, None], columns
            errors[at] = (scores[at].swapaxes(0, 1) @ inverses).swapaxes(0, 1)
        unshrunk = np.sqrt(2) if excess else 1.0
        errors *= self._edge_scales * unshrunk
        if not excess:
            errors += kept.allowed(weak.targets @ (shocks[1] * np.sqrt(weak.gains)) @ weak.past.T)
        coef = without_filter(self.whole.short.coef, kept.taps) + by_lag(np.concatenate([errors, -errors]))

        size = (1 - correlation.sample_share) * (1 + correlation.fitted_share) if excess else 1.0
        turns = random.standard_normal((half, n, n)) * np.sqrt(size / (8 * kept.pair_rows))
        root = np.linalg.cholesky(model.covariance)
        turns = root @ (turns + turns.mT)
        roots = np.concatenate([root + turns, root - turns])
        covariances = roots @ roots.mT / (1 + size * (n + 1) / (4 * kept.pair_rows))
        if kept.taps is None:
            return coef, covariances, None

        moves = (self._filter_roots @ random.standard_normal((n, len(kept.taps) - 1, half))).T * unshrunk
        taps = np.tile(kept.taps, (2 * half, 1, 1))
        taps[:, 1:] += np.concatenate([moves, -moves])
        beyond = self._next_lag_errors * random.standard_normal((2 * half, n, n))
        return with_filter(np.concatenate([coef, beyond[:, None]], axis=1), taps), covariances, taps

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
        known = (variances > 0) & (reported > 0)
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
