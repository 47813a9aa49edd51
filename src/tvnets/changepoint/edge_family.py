"""A family of scores with one for each edge: how they drift, and how they may jump."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri, expit, logit

from tvnets.changepoint import kalman
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.curves import Curves
from tvnets.changepoint.drift import DriftModels
from tvnets.changepoint.families import (
    DRIFT_ODDS,
    LASTING,
    LOCAL_WINDOW,
    NEGLIGIBLE,
    NORMAL_DF,
    SPELL_DF,
    Jump,
    Setting,
)
from tvnets.changepoint.mixtures import (
    Sparsity,
    log_sum_exp,
    normal_jump_factors,
)
from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled

COLUMN_DF = 16.0  # for each row: 1/2ρ², where the whitened past has an autocorrelation ρ of about 0.2
SAMPLED_BINS = 64
CURVE_ODDS = 1e-4  # low, so that a break yields only to a curve that clearly fits better


@dataclass(frozen=True)
class EdgeFamily:
    """Many scores, each of which tells little, so that they share one model of the drift.

    Further models have no such drift, but smooth curves in a few units, too few to show in what all share.
    """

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
    curves: Curves | None = None
    """A stream has no such models, since a trend there deserves an alarm."""

    @classmethod
    def of(
        cls,
        binned: Binned,
        weight: float,
        horizon: int,
        sparsity: Sparsity,
        effects: Floats,
        odds: float = 1.0,
        inflates: bool = True,
    ) -> Self:
        """Estimate the noise from neighbouring bins, whose differences a break hardly moves."""
        steps, seen = binned.squared_steps()
        squares, counts = steps.sum(axis=0, dtype=float), seen.sum(axis=0)
        own, usual = squares / np.maximum(counts, 1), squares.sum() / max(counts.sum() * len(squares), 1) or 1.0
        chance = 3 / np.maximum(counts, 1e-9)  # the relative variance of such an estimate
        real = max(float(np.mean(((own / usual - 1) ** 2 - chance) * counts) / max(counts.mean(), 1)), 0.0)
        noise = (usual + (own - usual) * real / (real + chance)).astype(np.float32)

        inflation_df = _inflation_dfs(binned, noise) if inflates else np.full(3, 1e6)
        models = DriftModels.grid(horizon, weight, 1.0, odds)
        return cls(sparsity, effects, weight, models, noise, inflation_df, np.zeros_like(noise))

    def with_curves(self, n_bins: int) -> Self:
        return replace(self, curves=Curves.of(n_bins, self.effects * self.weight / self._mean_noise))

    def likelihood(self, binned: Binned, lengths: Floats) -> Floats:
        """(3, models): the squares, the log determinants and the degrees of freedom. Those of separate regimes add."""
        squares, determinants = kalman.likelihoods(binned, lengths, self.models, self.noise)
        members, df = len(self.noise), np.maximum(np.count_nonzero(binned.weights, axis=0) - 1, 0).sum()
        return np.array([squares.sum(axis=1), members * determinants.sum(axis=1), np.full(len(squares), members * df)])

    def add_curves(self, likelihood: Floats, binned: Binned) -> Floats:
        """The likelihood of these bins, whose first row goes on with the curves' log Bayes factors."""
        factors = self.curves.log_bayes_factors(binned, self.noise) if self.curves else np.empty(0)
        return np.hstack([likelihood, np.outer([1, 0, 0], factors)])

    def posterior(self, likelihood: Floats, curve_odds: float = 0.0) -> tuple[Floats, Floats]:
        """Each model's log weight, and the factor on the noise that suits it. Curves with any odds come last."""
        squares, determinants, df = likelihood[:, : len(self.models)]
        scales = np.maximum(squares / np.maximum(df, 1), 1e-9)
        logs = self.models.log_prior - (determinants + df * np.log(scales)) / 2
        if curve_odds and self.curves:
            gains = self.sparsity.log_bayes_factors(self._curve_factors(likelihood))
            logs = np.append(logs, logs[0] + np.log(curve_odds / len(gains)) + gains)
        return logs - log_sum_exp(logs), scales

    def as_noisy_as(self, other: Floats, own: Floats) -> Floats:
        """The likelihood of `other` regimes, with their noise raised to that of the `own` ones.

        Scores are noisier where the series are more persistent, and a noise pooled with calmer regimes makes breaks.
        """
        squares, _, df = np.array([own, other])[:, :, : len(self.models)].min(axis=2).T
        if min(squares.min(), df.min()) <= 0:
            return other
        raised = other.copy()
        raised[0, : len(self.models)] *= max(squares[0] / df[0] / (squares[1] / df[1]), 1.0)
        return raised

    def chance_alike(self, first: Floats, second: Floats) -> float:
        """That two likelihoods are of one model of the drift, at even prior odds."""
        return float(expit(log_sum_exp(self.posterior(first)[0] + self.posterior(second)[0] - self.models.log_prior)))

    def log_bayes_factors(self, binned: Binned, setting: Setting) -> Floats:
        """For a break at each of the setting's places.

        A jump that is left out looks like drift. So the models that suit the `split` count too, however unlikely
        they are without it.
        """
        shared = len(self.models)
        (logs, scales), (fitted, _) = (self.posterior(one, CURVE_ODDS) for one in (setting.null, setting.known))
        likely = {k for part in (logs, fitted) for k in np.argsort(-part[:shared])[:2] if part[k] > NEGLIGIBLE}
        curved = np.flatnonzero(np.maximum(logs, fitted)[shared:] > NEGLIGIBLE)
        tail_df = setting.tail_df(self.weight, float(np.exp(fitted[1:shared]).sum()))
        with_break, without = [], []
        for k in sorted(likely | {0} if setting.split is None or len(curved) else likely):
            factors, inflation = self._unit_factors(*self._jumps(binned, setting, k), scales[k])
            gain = self.sparsity.log_bayes_factors(factors) + inflation[:, 1] - inflation[:, 0]
            tails = tail_df[min(k, 1)]
            with_break.append(logs[k] + inflation[:, 0] + gain)
            without.append(with_break[-1] - np.minimum(gain, tails / 2 * np.log1p(2 * np.maximum(gain, 0) / tails)))
            for model in curved if k == 0 else ():
                without.append(np.full(len(gain), logs[shared + model]))
                with_break.append(without[-1] + self._amid_curves(self._curve_factors(setting.null)[model], factors))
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
        shifts = by_lag / (information[0] + self._mean_noise * scales[k] / self.effects[:, None, None])
        return Jump(factors, probabilities, probabilities * (shifts**2).sum(axis=0).ravel() / self._mean_noise)

    def drift_probability(self, likelihood: Floats) -> float:
        """Of drift that lasts."""
        chances = np.exp(self.posterior(likelihood, DRIFT_ODDS)[0])
        return float(1 - chances[: len(self.models)] @ (self.models.timescales <= LASTING))

    def _amid_curves(self, curves: Floats, jumps: Floats) -> Floats:
        """The log Bayes factors of jumps where some units follow curves, from each unit's for a curve and for a jump.

        A unit that follows a curve says nothing of a jump, since a steep stretch of it would pass for one.
        """
        rates = self.sparsity.rates[0] * (self.sparsity.probabilities(curves).sum() / self.sparsity.rates[0].sum())
        odds = curves + logit(rates.clip(1e-9, 0.5), dtype=np.float32)
        return self.sparsity.log_bayes_factors(np.logaddexp(jumps, odds) - np.logaddexp(0, odds))

    def _curve_factors(self, likelihood: Floats) -> Floats:
        return likelihood[0, len(self.models) :].reshape(-1, self.sparsity.hubs.shape[1]).astype(np.float32)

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
        effects, df = self.effects / (self._mean_noise * scale), _place_dfs(information, self.weight, self.inflation_df)
        normal_jump_factors(scores, information, noise, effects, self.vanishing, df, factors, inflation)
        return factors, inflation

    @cached_property
    def _mean_noise(self) -> float:
        return float(self.noise.mean())


@compiled
def _place_dfs(information: Floats, weight: float, inflation_df: Floats) -> Floats:
    """(places, 2), as `normal_jump_factors` takes them."""
    df = np.empty((len(information), 2))
    for t in range(len(df)):
        total = 0.0
        for j in range(information.shape[1]):
            total += information[t, j]
        rows = max(total / information.shape[1], SPELL_DF)
        longer = max(rows / (weight * LOCAL_WINDOW / 2), 1.0)  # longer means average out what inflates the local ones
        df[t, 0] = longer * inflation_df[0]
        # Few rows also inflate a column by chance, as far as the lagged values resemble those of the next row.
        df[t, 1] = 1 / (1 / (longer * inflation_df[1]) + 1 / (COLUMN_DF * rows) + 1 / inflation_df[2])
    return df


def _inflation_dfs(binned: Binned, noise: Floats) -> Floats:
    """As `EdgeFamily.inflation_df` has them."""
    scores, information = kalman.contrasts(binned, LOCAL_WINDOW, range(len(binned.means) - 1))
    energy = np.einsum("tmj,tmj,mj->tj", scores, scores, 1 / noise) / (information + 1e-6)
    known = information > 0
    total = energy.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    by_column = _inflation_df((energy / np.maximum(total, 1e-9))[known], len(noise)) if len(noise) > 1 else np.inf
    return np.array([_inflation_df(total[known.any(axis=1)], noise.size), by_column, _correlated_df(binned)])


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
