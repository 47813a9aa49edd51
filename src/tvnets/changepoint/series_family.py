"""A family of scores with one for each series: how they drift, and how they may jump."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
from scipy.special import chdtri, expit

from tvnets.changepoint import kalman
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.drift import DriftModels
from tvnets.changepoint.families import (
    DRIFT_ODDS,
    LASTING,
    LOCAL_WINDOW,
    NEGLIGIBLE,
    Jump,
    Setting,
)
from tvnets.changepoint.kalman import Shape
from tvnets.changepoint.mixtures import Sparsity, cauchy_jump_factors
from tvnets.changepoint.posteriors import (
    drift_evidence,
    learned_odds,
    learned_prior,
    likely_filters,
    log_likelihoods,
    posterior,
)
from tvnets.core.arrays import Bools, Floats

LEAST_RATIO = 4.0  # a break is at least twice as large as what the drift and the noise do in the same time
NEGLIGIBLE_UNPLACED = -15.0  # until a break is placed, the models that would suit it look unlikely
OWN_LASTING = 16.0  # as LASTING, for one series among several: one large shock can set off so long a burst
RAMP = 2  # bins over which a jump may build up; with more, the smooth swings of a persistent series would pass for one


@dataclass(frozen=True)
class SeriesFamily:
    """One score for each series, with a noise and a model of the drift of its own."""

    sparsity: Sparsity
    effect: float
    """The squared scale of a jump's prior, over the noise of one observation."""
    information: float
    """Fisher's, of one observation on a score's mean."""
    is_scale: bool
    """A jump in a scale may fade. Otherwise the scores are levels."""
    least_noise: float
    """Scores of discrete series can be all but constant, and then any start-up would pass for a jump."""
    weight: float
    models: DriftModels

    def likelihood(self, binned: Binned, lengths: Floats) -> Floats:
        """(3, models, series): the squares, the log determinants and the degrees of freedom."""
        found = np.empty((3, len(self.models), binned.weights.shape[1]))
        found[:2] = kalman.likelihoods(binned, lengths, self.models, np.ones_like(binned.means[0]))
        found[2] = np.maximum(np.count_nonzero(binned.weights, axis=0) - 1, 0)
        return found

    def log_bayes_factors(self, binned: Binned, setting: Setting) -> Floats:
        factors, fitted = self._unit_factors(binned, setting)
        if not self.is_scale and setting.split is not None:
            # Linked series share the slow swings of their levels, so of those that drift only the strongest counts.
            others = np.minimum(factors, factors * np.exp(fitted[0]).astype(np.float32))
            factors = np.where(factors == factors.max(axis=1, keepdims=True), factors, others)
        return self.sparsity.log_bayes_factors(factors)

    def local_log_bayes_factors(self, binned: Binned) -> Floats:
        """From the few bins on each side alone, against the usual size of such contrasts.

        Several steps raise that size for a long window, and a short one misses small steps, so both are tried.
        """
        found = []
        for window in (LOCAL_WINDOW // 2, 2 * LOCAL_WINDOW):
            scores, information = kalman.contrasts(binned, window, range(len(binned.means) - 1))
            squares = scores[:, 0] ** 2 / (information + 1e-6)
            squares /= np.maximum(np.median(squares, axis=0) / chdtri(1, 0.5), self.least_noise)
            gain = squares * LEAST_RATIO / (1 + LEAST_RATIO)
            found.append(self.sparsity.log_bayes_factors(((gain - np.log1p(LEAST_RATIO)) / 2).astype(np.float32)))
        return np.asarray(np.max(found, axis=0))

    def jump(self, binned: Binned, setting: Setting) -> Jump:
        """At the setting's one place."""
        (factors,), fitted = self._unit_factors(binned, setting)
        probabilities, filters = self.sparsity.probabilities(factors), [fitted.argmax(axis=0), np.arange(len(factors))]
        scores, information = kalman.jumps(binned, setting.lengths, self.models, np.array(filters), setting.places)
        shifts = scores[0, 0] / (information[0, 0] + 1e-6)
        return Jump(factors, probabilities, self.information * probabilities * shifts**2)

    def _unit_factors(self, binned: Binned, setting: Setting) -> tuple[Floats, Floats]:
        """The log Bayes factors (places, series), and the log weights (models, series) with the break."""
        logs = known = log_likelihoods(setting.null, self.least_noise)
        if setting.split is None:  # a prior learned without the break would learn that its series drift
            logs = fitted = posterior(logs, self.models.log_prior)[0]
        else:
            known = log_likelihoods(setting.split, self.least_noise)
            prior = (learned_prior if self.is_scale else learned_odds)(known, self.models.log_prior)
            logs, fitted = posterior(logs, prior)[0], posterior(known, prior)[0]
        likely = np.maximum(logs, fitted) > (NEGLIGIBLE_UNPLACED if setting.split is None else NEGLIGIBLE)
        filters, noise, weights = likely_filters(likely, logs, setting.null, self.least_noise, self._may_fade, 2)
        shapes = [Shape(), Shape(RAMP), Shape(0, False), Shape(RAMP, False)][: len(weights)]
        found = kalman.jumps(binned, setting.lengths, self.models, filters, setting.places, shapes)
        factors = np.empty((len(setting.places), logs.shape[1]), np.float32)
        tail_df = setting.tail_df(self.weight, _drift_probability(known))
        cauchy_jump_factors(*found, filters, noise, weights, self.effect, LEAST_RATIO, tail_df, factors)
        return factors, fitted

    def drift_probability(self, likelihood: Floats) -> float:
        """That the scores drift by amounts that matter, at prior odds of `DRIFT_ODDS`."""
        return _drift_probability(log_likelihoods(likelihood, self.least_noise))

    def chance_alike(self, first: Floats, second: Floats) -> Floats:
        """By series, that two likelihoods are of one noise and one drift. A second noise costs Schwarz's penalty."""
        parts = first, second, first + second
        logs = np.array([posterior(log_likelihoods(one, self.least_noise), self.models.log_prior)[1] for one in parts])
        counts = np.array([one[2, 0] for one in parts])
        log_df = np.log(np.maximum(counts, 1))
        logs += (counts - 1) * log_df / 2
        return np.asarray(expit(logs[2] - logs[0] - logs[1]))

    @cached_property
    def _may_fade(self) -> Bools:
        lasting = LASTING if self.sparsity.hubs.shape[1] == 1 else OWN_LASTING
        return (self.models.timescales > lasting) & self.is_scale


def _drift_probability(logs: Floats) -> float:
    return float(expit(drift_evidence(logs) + log(DRIFT_ODDS)))
