"""Means of many effects over units such as subjects, with errors from how much the units disagree."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri, digamma, fdtrc, polygamma, stdtrit

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER

SIZE_ROUNDS = 2
PRIOR_EFFECTS = 2  # of the usual size, so that a unit with few effects keeps more than their signs
_HALF_DFS = np.geomspace(1e5, 1e-2, 400)
_TRIGAMMAS = polygamma(1, _HALF_DFS)


@dataclass(frozen=True)
class Effects:
    """Each unit's own estimate of each effect. An effect is a vector, such as the lags of an edge."""

    values: Floats
    """(units, effects, size), on axes along which the sampling errors are about equal and uncorrelated."""
    variances: Floats
    """(units, effects): the sampling variance along each axis, which is infinite where a unit cannot tell."""
    classes: Ints
    """Effects of one class, such as the edges, share what is known of their spread."""

    def of_units(self, units: Ints | slice) -> Effects:
        return replace(self, values=self.values[units], variances=self.variances[units])

    def __sub__(self, other: Effects) -> Effects:
        """The differences within pairs of units."""
        return replace(self, values=self.values - other.values, variances=self.variances + other.variances)

    @cached_property
    def weights(self) -> Floats:
        """Inverse variances, with DerSimonian and Laird's estimate of each class's variance between units."""
        precisions = 1 / self.variances
        total = precisions.sum(axis=0).clip(min=JITTER)
        squares = (precisions * (self._deviations(precisions) ** 2).mean(axis=2)).sum(axis=0)
        excess = squares - (np.count_nonzero(precisions, axis=0) - 1).clip(min=0)
        slope = total - (precisions**2).sum(axis=0) / total
        between = np.bincount(self.classes, excess) / np.bincount(self.classes, slope).clip(min=JITTER)
        return np.asarray(1 / (self.variances + between.clip(min=0)[self.classes]))

    def standardised(self, centred: bool = True) -> tuple[Floats, Floats]:
        """The values, or their deviations from the mean, with like variances. Also each unit's mean weight.

        A unit may vary more than the weights say in all its effects, so each is divided by its own size in them.
        """
        weights, counts = self.weights, np.count_nonzero(self.weights, axis=1) * self.values.shape[2]
        for _ in range(SIZE_ROUNDS):
            values = self._deviations(weights) if centred else self.values
            squares = np.einsum("ue,uea,uea->u", self.weights, values, values)
            usual = max(squares.sum() / max(counts.sum(), 1), JITTER)
            weights = self.weights * ((counts + PRIOR_EFFECTS) / (squares / usual + PRIOR_EFFECTS))[:, None]
        values = self._deviations(weights) if centred else self.values
        return values * weights[..., None] ** 0.5, (weights / weights.sum(axis=0).clip(min=JITTER)).mean(axis=1)

    @cached_property
    def mean(self) -> Mean:
        """The weighted mean. Its covariance is a sandwich, which holds even if the weights are wrong."""
        total = self.weights.sum(axis=0).clip(min=JITTER)
        shares = self.weights / total
        influence = self._deviations(shares) * (shares / np.sqrt((1 - shares).clip(min=JITTER)))[..., None]
        df = np.where(shares.any(axis=0), 1 / (shares**2).sum(axis=0).clip(min=JITTER) - 1, 0.0)
        covariance = np.einsum("uea,ueb->eab", influence, influence)
        return Mean(np.einsum("ue,uea->ea", shares, self.values), covariance, 1 / total, df, self.classes)

    @cached_property
    def between(self) -> Floats:
        """The variance of each effect between units, along each axis, without the part that sampling explains."""
        mean, known = self.mean, self.weights > 0
        sampling = (self.weights * np.where(known, self.variances, 0)).sum(axis=0)
        return np.asarray(np.maximum(known.sum(axis=0) * mean.variance - sampling * mean.nominal, 0) * (mean.df > 0))

    @cached_property
    def about_mean(self) -> Floats:
        """The variance of a unit's true effect about the estimated mean, along each axis."""
        return np.asarray((self.between + self.mean.variance) * (self.mean.df > 0))

    def _deviations(self, weights: Floats) -> Floats:
        mean = np.einsum("ue,uea->ea", weights, self.values) / weights.sum(axis=0).clip(min=JITTER)[:, None]
        return np.asarray(self.values - mean)


@dataclass(frozen=True)
class Mean:
    """Means over units. Their tests borrow degrees of freedom from the other effects of a class, as Smyth's do."""

    value: Floats
    sandwich: Floats
    nominal: Floats
    """The variance that the weights imply."""
    df: Floats
    classes: Ints

    def __sub__(self, other: Mean) -> Mean:
        """The difference between independent groups, with Welch's degrees of freedom."""
        parts = np.array([np.einsum("eaa->e", side.sandwich) for side in (self, other)])
        dfs = np.array([self.df, other.df])
        df = parts.sum(axis=0) ** 2 / (parts**2 / dfs.clip(min=JITTER)).sum(axis=0).clip(min=1e-300)
        sums = self.sandwich + other.sandwich, self.nominal + other.nominal
        return Mean(self.value - other.value, *sums, df * (dfs.min(axis=0) > JITTER), self.classes)

    @cached_property
    def _moderated(self) -> tuple[Floats, Floats]:
        size = self.value.shape[1]
        ratios = np.einsum("eaa->e", self.sandwich) / (size * self.nominal)
        scale, prior_df = variance_prior(ratios, size * self.df, self.classes)
        df = self.df + prior_df / size
        share = (self.df / df.clip(min=JITTER))[:, None, None]
        prior = (self.nominal * scale)[:, None, None] * np.eye(size)
        return share * self.sandwich + np.maximum(1 - share, JITTER) * prior, df

    @property
    def variance(self) -> Floats:
        """Of the mean, along each axis."""
        return np.asarray(np.einsum("eaa->e", self._moderated[0]) / self.value.shape[1])

    @cached_property
    def p_values(self) -> Floats:
        """Of Hotelling's test that an effect's mean is zero. They are 1 where the units are too few."""
        (covariance, df), size = self._moderated, self.value.shape[1]
        squares = (self.value * np.linalg.solve(covariance, self.value[..., None])[..., 0]).sum(axis=1)
        left = df - size + 1
        tails = fdtrc(size, left.clip(min=JITTER), (squares * left / (df.clip(min=JITTER) * size)).clip(min=0))
        return np.where((self.df > JITTER) & (left > 0), tails.clip(min=1e-300), 1.0)

    @property
    def statistic(self) -> Floats:
        """The χ² that has the same p-value."""
        return np.asarray(chdtri(self.value.shape[1], self.p_values))

    def margin(self, contrasts: Floats) -> Floats:
        """Half the width of the 95% interval for `contrasts` · `value`."""
        covariance, df = self._moderated
        variance = np.einsum("ea,eab,eb->e", contrasts, covariance, contrasts)
        return np.asarray(stdtrit(df.clip(min=1), 0.975) * np.sqrt(variance))


def variance_prior(variances: Floats, df: Floats, classes: Ints) -> tuple[Floats, Floats]:
    """For each estimated variance, the scale and degrees of freedom of its class's scaled inverse χ² prior.

    They match the mean and variance of the logs. The prior is worth no more than the class's other members together.
    """
    scale, prior_df = np.ones(len(df)), np.zeros(len(df))
    usable = (df >= 0.5) & (variances > JITTER)
    for label in np.unique(classes[usable]):
        members = classes == label
        half = df[members & usable] / 2
        logs = np.log(variances[members & usable]) - digamma(half) + np.log(half)
        if len(logs) > 1:
            prior = float(np.interp(logs.var(ddof=1) - polygamma(1, half).mean(), _TRIGAMMAS, _HALF_DFS))
            prior = min(prior, half.sum() - half.mean())
            scale[members], prior_df[members] = np.exp(logs.mean() + digamma(prior) - np.log(prior)), 2 * prior
    return scale, prior_df
