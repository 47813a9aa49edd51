"""A family of scores with one for each series: how they drift, and how they may jump."""

from __future__ import annotations

from dataclasses import dataclass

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
from tvnets.changepoint.mixtures import (
    Sparsity,
    cauchy_jump_factors,
    log_mean_exp,
    log_sum_exp,
    mixing_shares,
)
from tvnets.core.arrays import Floats

LEAST_RATIO = 4.0  # a break is at least twice as large as what the drift and the noise do in the same time
NEGLIGIBLE_UNPLACED = -15.0  # until a break is placed, the models that would suit it look unlikely
PRIOR_SERIES = 0.2
EM_STEPS = 10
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
        logs = self._log_likelihoods(setting.null)
        if setting.split is None:  # a prior learned without the break would learn that its series drift
            logs = fitted = _posterior(logs, self.models.log_prior)
        else:
            fitted = self._log_likelihoods(setting.split)
            prior = (_learned_prior if self.is_scale else _learned_odds)(fitted, self.models.log_prior)
            logs, fitted = _posterior(logs, prior), _posterior(fitted, prior)
        likely = np.maximum(logs, fitted) > (NEGLIGIBLE_UNPLACED if setting.split is None else NEGLIGIBLE)
        likely[0] = True
        filters = np.array(np.nonzero(likely))
        shapes = [Shape(), Shape(RAMP)]
        lasting = self.models.timescales[filters[0]] > LASTING
        if self.is_scale and lasting.any():
            shapes += [shape._replace(stays=False) for shape in shapes]
        found = kalman.jumps(binned, setting.lengths, self.models, filters, setting.places, shapes)
        possible = np.array([shape.stays for shape in shapes])[:, None] | lasting
        weights = np.where(possible, logs[likely] - np.log(possible.sum(axis=0)), -1e4)
        noise = np.array([self._squares(setting.null)[likely], setting.null[2][likely]], np.float32)
        factors = np.empty((len(setting.places), logs.shape[1]), np.float32)
        tail_df = setting.tail_df(self.weight, self.drift_probability(setting.known))
        weights = weights.astype(np.float32)
        cauchy_jump_factors(*found, filters, noise, weights, self.effect, LEAST_RATIO, tail_df, factors)
        return factors, fitted

    def drift_probability(self, likelihood: Floats) -> float:
        """That the scores drift by amounts that matter, at prior odds of `DRIFT_ODDS`."""
        logs = self._log_likelihoods(likelihood)
        return float(expit(np.sum(log_mean_exp(logs) - logs[0]) + np.log(DRIFT_ODDS)))

    def chance_alike(self, first: Floats, second: Floats) -> Floats:
        """By series, that two likelihoods are of one noise and one drift. A second noise costs Schwarz's penalty."""
        both = np.stack([first, second, first + second], axis=1)
        df = np.maximum(both[2, :, 0], 1)
        logs = log_sum_exp(self._log_likelihoods(both) + self.models.log_prior[:, None], axis=1)
        logs += both[2, :, 0] * np.log(df) / 2
        return np.asarray(expit(logs[2] - logs[0] - logs[1] + np.log(df[0] * df[1] / df[2]) / 2))

    def _log_likelihoods(self, likelihood: Floats) -> Floats:
        _, determinants, df = likelihood
        return np.asarray(-(determinants + df * np.log(self._squares(likelihood))) / 2)

    def _squares(self, likelihood: Floats) -> Floats:
        return np.asarray(np.maximum(likelihood[0], self.least_noise * likelihood[2]) + 1e-12)


def _posterior(logs: Floats, log_prior: Floats) -> Floats:
    logs = logs + log_prior[:, None]
    return logs - log_sum_exp(logs)


def _learned_prior(logs: Floats, log_prior: Floats) -> Floats:
    """The shares of the models among the series, by EM. The fixed prior counts as `PRIOR_SERIES` more."""
    if logs.shape[1] == 1:
        return log_prior
    prior = np.exp(log_prior)
    return np.log(mixing_shares(np.exp(logs - logs.max(axis=0)), prior, PRIOR_SERIES, EM_STEPS))


def _learned_odds(logs: Floats, log_prior: Floats) -> Floats:
    """Only the share of the series that drift. How one level does, such as a temperature, says little of the next."""
    drifting = log_sum_exp(log_prior[1:])
    within = log_prior[1:] - drifting
    either = np.array([logs[0], log_sum_exp(logs[1:] + within[:, None])])
    shares = _learned_prior(either, np.array([log_prior[0], drifting]))
    return np.append(shares[0], shares[1] + within)
