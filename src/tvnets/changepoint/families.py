"""The families of scores: what each says has changed, how its scores drift, and how they may jump."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, expit

from tvnets.changepoint import kalman
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.drift import DriftModels
from tvnets.changepoint.mixtures import (
    Sparsity,
    cauchy_jump_factors,
    log_mean_exp,
    log_sum_exp,
    mixing_shares,
    normal_jump_factors,
)
from tvnets.core.arrays import Floats

# benchmarks/calibration/break_constants.py shows what each of these is worth.
SPELL = 30.0  # observations
SPELL_DF = 4.0
LASTING = 8.0  # bins: a jump in drift that fades more slowly than this is a break, and not a passing shock
LEAST_RATIO = 4.0  # a break is at least twice as large as what the drift and the noise do in the same time
NEGLIGIBLE = -5.0  # the log posterior weight under which a model of the drift is left out
NEGLIGIBLE_UNPLACED = -15.0  # until a break is placed, the models that would suit it look unlikely

LOCAL_WINDOW = 6  # bins on each side of the contrasts that need no model of the drift
COLUMN_DF = 16.0  # for each row: 1/2ρ², where the whitened past has an autocorrelation ρ of about 0.2
PRIOR_SERIES = 0.2
NORMAL_DF = 1e4  # as good as infinite, within single precision
DRIFT_ODDS = 0.01  # real drift soon overcomes this, and a lone step should not pass for it
EM_STEPS = 10
SAMPLED_BINS = 64


class Jump(NamedTuple):
    """One family's part in a break."""

    factors: Floats
    """Each unit's log Bayes factor."""
    probabilities: Floats
    """That each unit changed, given that the family did."""
    sizes: Floats
    """Each unit's expected part in the squared Fisher distance between the two sides."""


class Setting(NamedTuple):
    """What a family's test knows beyond its bins."""

    lengths: Floats
    null: Floats
    """The likelihood of the whole record, without the break in question."""
    split: Floats | None
    """The same with it, or None while its place is unknown."""
    volatile: float
    """The chance that the record's volatility drifts."""
    spell: float
    """The observations in a passing spell."""
    beyond: tuple[int, int]
    """The bins before the first and after the last for which the family goes on as it is there."""
    places: range
    """Those to test. Place 0 is a break before the second bin."""

    @property
    def known(self) -> Floats:
        return self.null if self.split is None else self.split

    def tail_df(self, weight: float, drifting: float) -> Floats:
        """(2, places): the degrees of freedom of an estimated jump, without drift and with it.

        Real drift has heavy tails, and so have all scores where volatility drifts. If one side is short, a passing
        spell can fill it, and only more rows average it out. `drifting` is the chance that the family drifts at all.
        """
        before = np.cumsum(self.lengths)
        sides = before + self.beyond[0], before[-1] - before + self.beyond[1]
        shorter = np.minimum(*sides)[self.places.start : self.places.stop]
        df = SPELL_DF + (weight * shorter / self.spell) ** 2
        return np.asarray(np.minimum(df / np.maximum([[self.volatile], [drifting]], 1e-9), NORMAL_DF))


@dataclass(frozen=True)
class EdgeFamily:
    """Many scores, each of which tells little, so that they share one model of the drift."""

    sparsity: Sparsity
    effects: Floats
    """The prior variance of a jump at each lag."""
    weight: float
    """Of a usual bin."""
    models: DriftModels
    noise: Floats
    """Each score's variance in one observation."""
    inflation_df: Floats
    """How little the variance of the scores varies in time: of all together, and of each column's.

    Last comes the part of a column's that is from correlated members, which longer means do not average out.
    """
    vanishing: Floats
    """The jump in each score if its edge vanished. It is zero unless the edge is known from before the break."""

    @classmethod
    def of(
        cls, binned: Binned, weight: float, horizon: int, sparsity: Sparsity, effects: Floats, odds: float = 1.0
    ) -> Self:
        """Estimate the noise from neighbouring bins, whose differences a break hardly moves."""
        size = binned.means[0].size
        steps, seen = binned.squared_steps()
        squares, counts = steps.sum(axis=0, dtype=float), seen.sum(axis=0)
        own, usual = squares / np.maximum(counts, 1), squares.sum() / max(counts.sum() * len(squares), 1) or 1.0
        chance = 3 / np.maximum(counts, 1e-9)  # the relative variance of such an estimate
        real = max(float(np.mean(((own / usual - 1) ** 2 - chance) * counts) / max(counts.mean(), 1)), 0.0)
        noise = (usual + (own - usual) * real / (real + chance)).astype(np.float32)

        scores, information = kalman.contrasts(binned, LOCAL_WINDOW, range(len(binned.means) - 1))
        energy = np.einsum("tmj,tmj,mj->tj", scores, scores, 1 / noise) / (information + 1e-6)
        known = information > 0
        total = energy.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        by_column = _inflation_df((energy / np.maximum(total, 1e-9))[known], len(noise)) if len(noise) > 1 else np.inf
        inflation_df = np.array([_inflation_df(total[known.any(axis=1)], size), by_column, _correlated_df(binned)])
        models = DriftModels.grid(horizon, weight, 1.0, odds)
        return cls(sparsity, effects, weight, models, noise, inflation_df, np.zeros_like(noise))

    def likelihood(self, binned: Binned, lengths: Floats) -> Floats:
        """(3, models): the squares, the log determinants and the degrees of freedom. Those of separate regimes add."""
        squares, determinants = kalman.likelihoods(binned, lengths, self.models, self.noise)
        members, df = len(self.noise), np.maximum(np.count_nonzero(binned.weights, axis=0) - 1, 0).sum()
        return np.array([squares.sum(axis=1), members * determinants.sum(axis=1), np.full(len(squares), members * df)])

    def posterior(self, likelihood: Floats) -> tuple[Floats, Floats]:
        """Each model's log weight, and the factor on the noise that suits it."""
        squares, determinants, df = likelihood
        scales = np.maximum(squares / np.maximum(df, 1), 1e-9)
        logs = self.models.log_prior - (determinants + df * np.log(scales)) / 2
        return logs - log_sum_exp(logs), scales

    def log_bayes_factors(self, binned: Binned, setting: Setting) -> Floats:
        """For a break at each of the setting's places.

        A jump that is left out looks like drift. So the models that suit the `split` count too, however unlikely
        they are without it.
        """
        (logs, scales), fitted = self.posterior(setting.null), self.posterior(setting.known)[0]
        likely = [k for weights in (logs, fitted) for k in np.argsort(-weights)[:2] if weights[k] > NEGLIGIBLE]
        with_break, without, tail_df = [], [], setting.tail_df(self.weight, -np.expm1(fitted[0]))
        for k in sorted({*likely, *([0] if setting.split is None else [])}):
            scores, information = self._jumps(binned, setting, k)
            factors, inflation = self._unit_factors(scores, information, scales[k])
            gain = self.sparsity.log_bayes_factors(factors) + inflation[:, 1] - inflation[:, 0]
            tails = tail_df[min(k, 1)]
            with_break.append(logs[k] + inflation[:, 0] + gain)
            without.append(with_break[-1] - np.minimum(gain, tails / 2 * np.log1p(2 * np.maximum(gain, 0) / tails)))
        return np.asarray(log_sum_exp(with_break) - log_sum_exp(without))

    def local_log_bayes_factors(self, binned: Binned) -> Floats:
        """From the few bins on each side alone. A brief episode is lost in longer means until its ends are known."""
        found = kalman.contrasts(binned, LOCAL_WINDOW, range(len(binned.means) - 1))
        factors, inflation = self._unit_factors(*found, 1.0)
        return np.asarray(self.sparsity.log_bayes_factors(factors) + inflation[:, 1] - inflation[:, 0])

    def jump(self, binned: Binned, setting: Setting) -> Jump:
        """At the setting's one place."""
        logs, scales = self.posterior(setting.known)
        k = int(logs.argmax())
        scores, information = self._jumps(binned, setting, k)
        factors = self._unit_factors(scores, information, scales[k])[0][0]
        probabilities = self.sparsity.probabilities(factors)
        by_lag = scores[0].reshape(len(self.effects), -1, scores.shape[-1])
        shifts = by_lag / (information[0] + self.noise.mean() * scales[k] / self.effects[:, None, None])
        return Jump(factors, probabilities, probabilities * (shifts**2).sum(axis=0).ravel() / self.noise.mean())

    def drift_probability(self, likelihood: Floats) -> float:
        """Of drift that lasts."""
        return float(np.exp(self.posterior(likelihood)[0])[self.models.timescales > LASTING].sum())

    def _jumps(self, binned: Binned, setting: Setting, model: int) -> tuple[Floats, Floats]:
        """As `kalman.contrasts` gives them."""
        if model == 0:
            return kalman.contrasts(binned, len(binned.means), setting.places)
        filters = np.array([np.full(self.noise.size, model), np.arange(self.noise.size)])
        found = kalman.jumps(binned, setting.lengths, self.models, filters, setting.places)
        scores, information = (part.reshape(-1, *self.noise.shape) for part in found)
        return scores, information[:, 0].copy()

    def _unit_factors(self, scores: Floats, information: Floats, scale: float) -> tuple[Floats, Floats]:
        places, noise = len(scores), self.noise * np.float32(scale)
        factors, inflation = np.zeros((places, self.sparsity.hubs.shape[1]), np.float32), np.empty((places, 2))
        effects = self.effects / float(noise.mean())
        # Longer means average out what inflates the local ones.
        rows = np.maximum(information.mean(axis=1), SPELL_DF)
        df = np.outer(np.maximum(rows / (self.weight * LOCAL_WINDOW / 2), 1.0), self.inflation_df[:2])
        # Few rows also inflate a column by chance, as far as the lagged values resemble those of the next row.
        df[:, 1] = 1 / (1 / df[:, 1] + 1 / (COLUMN_DF * rows) + 1 / self.inflation_df[2])
        normal_jump_factors(scores, information, noise, effects, self.vanishing, df, factors, inflation)
        return factors, inflation


@dataclass(frozen=True)
class SeriesFamily:
    """One score for each series, with a noise and a model of the drift of its own."""

    sparsity: Sparsity
    effect: float
    """The squared scale of a jump's prior, over the noise of one observation."""
    information: float
    """Fisher's, of one observation on a score's mean."""
    may_fade: bool
    least_noise: float
    """Scores of discrete series can be all but constant, and then any start-up would pass for a jump."""
    weight: float
    models: DriftModels

    def likelihood(self, binned: Binned, lengths: Floats) -> Floats:
        """(3, models, series), as for an `EdgeFamily`."""
        found = np.empty((3, len(self.models), binned.weights.shape[1]))
        found[:2] = kalman.likelihoods(binned, lengths, self.models, np.ones_like(binned.means[0]))
        found[2] = np.maximum(np.count_nonzero(binned.weights, axis=0) - 1, 0)
        return found

    def log_bayes_factors(self, binned: Binned, setting: Setting) -> Floats:
        return self.sparsity.log_bayes_factors(self._unit_factors(binned, setting)[0])

    def local_log_bayes_factors(self, binned: Binned) -> Floats:
        """From the few bins on each side alone, against the usual size of such contrasts."""
        scores, information = kalman.contrasts(binned, 2 * LOCAL_WINDOW, range(len(binned.means) - 1))
        squares = scores[:, 0] ** 2 / (information + 1e-6)
        squares /= np.maximum(np.median(squares, axis=0) / chdtri(1, 0.5), self.least_noise)
        gain = squares * LEAST_RATIO / (1 + LEAST_RATIO)
        return self.sparsity.log_bayes_factors(((gain - np.log1p(LEAST_RATIO)) / 2).astype(np.float32))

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
            prior = _learned_prior(fitted, self.models.log_prior)
            logs, fitted = _posterior(logs, prior), _posterior(fitted, prior)
        likely = np.maximum(logs, fitted) > (NEGLIGIBLE_UNPLACED if setting.split is None else NEGLIGIBLE)
        likely[0] = True
        filters = np.array(np.nonzero(likely))
        shapes = np.where(self.models.timescales[filters[0]] > LASTING, 2 + 2 * self.may_fade, 2)
        found = kalman.jumps(binned, setting.lengths, self.models, filters, setting.places, shapes.max())
        weights = np.where(np.arange(shapes.max())[:, None] < shapes, logs[likely] - np.log(shapes), -1e4)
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


def _correlated_df(binned: Binned) -> float:
    """Of the inverse χ² that makes a column's sum of squares vary as much as its members' correlations do.

    Each column estimates those correlations, and their noise drops out of the products of different columns' estimates.
    """
    _, members, columns = binned.means.shape
    if min(members, columns) < 2:
        return NORMAL_DF
    steps = np.diff(binned.means[:: -(-len(binned.means) // SAMPLED_BINS)], axis=0).transpose(2, 0, 1).copy()
    stacked, diagonals = steps.reshape(-1, members), np.einsum("jtm,jtm->jm", steps, steps)
    products = np.square(stacked.T @ stacked).sum() - np.square(steps @ steps.mT).sum()
    own, traces = (
        np.square(part.sum(axis=0)).sum() - np.square(part).sum() for part in (diagonals, diagonals.sum(axis=1))
    )
    return float(1 / max((products - own) / (traces + 1e-30), 1 / NORMAL_DF))


def _inflation_df(energies: Floats, size: int) -> float:
    """Of the inverse χ² that makes sums of `size` squared normals vary as these do. Quantiles leave the breaks out.

    Only what lies a standard error beyond chance counts, since a tail that is not there caps the evidence for a break.
    """
    if not energies.size:
        return NORMAL_DF
    levels = np.array([0.16, 0.5, 0.84])
    found, chance = (
        float((high - low) / max(2 * middle, 1e-9)) ** 2
        for low, middle, high in (np.quantile(energies, levels), chdtri(size, 1 - levels))
    )
    error = 2 / np.sqrt(energies.size / LOCAL_WINDOW)  # relative, with neighbouring windows overlapping
    return 2 / max(found - chance * (1 + float(error)), 2 / NORMAL_DF)
