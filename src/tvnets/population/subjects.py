"""Each subject's moments, with rows weighted and gaps filled under one fit of all the subjects."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER
from tvnets.core.model import by_lag
from tvnets.core.moments import Moments
from tvnets.core.own_filter import OwnFilter
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.fitting.em import LEAST_FIT_ROWS, RobustFit
from tvnets.fitting.gains import Gains
from tvnets.fitting.slices import Slices, noise_level
from tvnets.solvers.restricted import restricted_coef
from tvnets.solvers.roots import are_stable
from tvnets.solvers.standardised import Standardised, observed_share, search_scale, statistic_scales

ROUNDS = 3  # each leaves a small share of the bias, about the lags over the rows
HORIZON = 50  # steps for which a shock is followed into a subject's mean; a root of 0.95 has 8% left by then


@dataclass(frozen=True)
class Subject:
    """All subjects are in the same units, those in which the pooled series have unit variance."""

    data: Standardised
    centring: Floats
    """What taking out the subject's own mean is expected to have taken from `data.cross`, which is Nickell's bias."""

    @property
    def rows(self) -> float:
        return self.data.moments.rows

    @property
    def shares(self) -> Floats:
        """Of the rows in which both of a pair were observed, or 0 if the subject says nothing of the pair."""
        moves = self.data.present.diagonal() > JITTER
        return np.asarray(observed_share(self.data.moments) * np.outer(moves, moves))

    @property
    def scales(self) -> Floats:
        """The shares of the rows that a Granger and a contemporaneous test may count. A forbidden edge has none."""
        moments = self.data.moments
        return np.asarray(np.array([search_scale(moments), statistic_scales(moments)[1]]) * (self.shares > 0))

    def residuals(self, coef: Floats) -> tuple[Floats, Floats]:
        """The residuals' covariance with the past, and with each other."""
        left, covariance = self.data.residuals(coef)
        np.fill_diagonal(covariance, covariance.diagonal().clip(min=JITTER))
        return left + self.centring, covariance


def long_enough(panel: Panel, bounds: Ints, lags: int) -> Ints:
    """The subjects that have the rows for a fit. Subject k has those from `bounds[k]` up to `bounds[k + 1]`."""
    usable = np.append(0, np.cumsum(panel.valid_lags[0] >= lags))
    return np.flatnonzero(np.diff(usable[bounds]) >= LEAST_FIT_ROWS + lags)


def subjects_of(
    panel: Panel, pilot: RobustFit, bounds: Ints, members: Ints, gains: Gains, own_filter: OwnFilter | None
) -> list[Subject]:
    """One pass over the panel that `gains` equalised, and `own_filter` then prewhitened."""
    scales, lags = pilot.moments.scales(), pilot.moments.lags
    cells = len(bounds) * Layout(panel.n_series, lags).width ** 2
    check_memory(32.0 * cells, f"The moments of {len(bounds) - 1:,} subjects", "Use fewer series or lags.")
    slices = Slices.of(panel, lags, replace(pilot.working, standardiser=None), bounds)
    slices.scatters[...] *= noise_level(slices.totals)[:, None, None]
    _restore(slices, gains, gains.starts.searchsorted(bounds[:-1], "right") - 1, own_filter)
    parts = [Standardised.of(slices[k], scales) for k in members]
    if not lags:
        return [Subject(data, np.zeros(data.cross.shape)) for data in parts]
    pairs = np.array([_pairs(panel.valid_lags[0, bounds[k] : bounds[k + 1]] >= lags, lags) for k in members])
    usual = np.average(pairs, axis=0, weights=slices.counts[members])
    bias = _centring_bias(Standardised.of(within(parts), scales), pilot, usual)
    return [Subject(data, bias(own) @ data.gram) for data, own in zip(parts, pairs, strict=True)]


def _restore(slices: Slices, gains: Gains, owners: Ints, own_filter: OwnFilter | None) -> None:
    """Put the gains of the recordings that own the slices back in, in place."""
    levels, factors = np.array([gains.levels, gains.centres])[:, owners], gains.factors[owners, None]
    levels = (levels - own_filter.mean) * own_filter.gain if own_filter else levels
    (levels, centres), series = np.tile(levels, slices.lags + 1), slice(slices.layout.inputs.start)
    slices.means[:, series] = centres + (slices.means[:, series] - levels) * factors
    slices.scatters[:, series] *= factors[:, None]
    slices.scatters[:, :, series] *= factors[:, None]


def within(subjects: list[Standardised]) -> Moments:
    """The sum of moments, without the differences between their means, or between their overall sizes."""
    parts = [one.moments for one in subjects]
    weights = [part.weight for part in parts]
    mean = np.average([part.mean for part in parts], axis=0, weights=weights)
    sizes = np.array([one.present.diagonal().mean() + JITTER for one in subjects])
    factors = np.exp(np.average(np.log(sizes), weights=weights)) / sizes
    pairs = zip(parts, factors, strict=True)
    return reduce(operator.add, (replace(part, mean=mean, scatter=part.scatter * factor) for part, factor in pairs))


def _pairs(usable: Bools, lags: int) -> Floats:
    """(lags, HORIZON): the share of all pairs of usable rows in which one is lag + step rows after the other."""
    shares = np.correlate(np.append(usable, np.zeros(HORIZON + lags)), usable.astype(float)) / usable.sum() ** 2
    return np.asarray(shares[np.arange(1, lags + 1)[:, None] + np.arange(HORIZON)])


def _centring_bias(pooled: Standardised, pilot: RobustFit, usual: Floats) -> Callable[[Floats], Floats]:
    """From a subject's `_pairs`, how much its coefficients lose when its own mean is taken out.

    That mean answers the mean of its shocks through the moving-average matrices. Those come from the coefficients
    within subjects, which have the same bias, so the two are found in turn.
    """
    n, rows = len(pooled.present), pooled.moments.rows
    inverse = np.linalg.inv(pooled.gram + np.eye(len(pooled.gram)) / rows)
    start = pooled.stack(pilot.estimate.model.coef)
    coef = restricted_coef(pooled.gram, pooled.cross, np.eye(n), start, rows)
    covariance = pooled.residuals(coef)[1]
    responses: Floats = np.eye(n)[None]

    def bias(pairs: Floats) -> Floats:
        of_means = np.tensordot(pairs[:, : len(responses)], responses, 1).reshape(-1, n)
        return np.asarray(covariance @ (inverse @ of_means).T)

    for _ in range(ROUNDS):
        if not are_stable(by_lag(coef)[None])[0]:
            break
        responses = _responses(by_lag(coef))
        coef = restricted_coef(pooled.gram, pooled.cross + bias(usual) @ pooled.gram, np.eye(n), start, rows)
    return bias


def _responses(coef: Floats) -> Floats:
    """The moving-average matrices Ψ₀, Ψ₁, …, until they have died out."""
    responses: list[Floats] = [np.eye(coef.shape[1])]
    while len(responses) < HORIZON and np.abs(responses[-len(coef) :]).max() > 1e-3:
        responses.append(np.sum([matrix @ last for matrix, last in zip(coef, responses[::-1], strict=False)], axis=0))
    return np.array(responses)
