"""The scores' means in bins of a few rows. They are all that the tests see of the data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from tvnets.changepoint.scores import Scores
from tvnets.core.arrays import Bools, Floats, Ints

LEAST_IN_BIN = 3  # observations, for their correlation or the log of their mean size to be near normal
SIZE_VARIANCE = np.pi / 2 - 1  # of the log of a normal's mean size, times the observations
LOG_BIAS = SIZE_VARIANCE / 2  # the log of a mean of k normal sizes is low by this over k


@dataclass(frozen=True)
class Binned:
    """One family of scores. Scores in the same column of a bin have the same weight."""

    means: Floats
    """(bins, members, columns)."""
    weights: Floats
    """(bins, columns): the number of observations, where each is equally noisy."""
    drift_scales: Floats
    """(bins, columns): a factor on the variance of the drift."""

    @classmethod
    def of(cls, means: Floats, weights: Floats, drift_scales: Floats | None = None) -> Self:
        scales = np.ones(weights.shape, np.float32) if drift_scales is None else drift_scales
        means = means if means.ndim == 3 else means[:, None]
        return cls(*(np.ascontiguousarray(part, np.float32) for part in (means, weights, scales)))

    def __getitem__(self, bins: slice) -> Binned:
        return Binned(self.means[bins], self.weights[bins], self.drift_scales[bins])

    def squared_steps(self) -> tuple[Floats, Bools]:
        """The squared differences of neighbouring bins, as variances of one observation, and where both have weight."""
        earlier, later = self.weights[:-1], self.weights[1:]
        weights = earlier * later / np.maximum(earlier + later, 1e-30)
        squares = np.diff(self.means, axis=0)
        squares *= squares
        squares *= weights[:, None]
        return squares, weights > 0


Bins = dict[str, Binned]
"""By family."""


@dataclass(frozen=True)
class BinSums:
    """Sums over each bin's observations. Those of trials add."""

    count: Floats
    seen: Floats
    pairs_seen: Floats
    granger: Floats
    pairs: Floats
    coupling: Floats
    coupling_seen: Floats
    shocks: Floats
    shock_squares: Floats
    errors: Floats
    swings: Floats
    swings_seen: Floats
    surprise_squares: Floats
    common: Floats
    levels: Floats
    variances: Floats

    @classmethod
    def of(cls, scores: Scores, places: Ints, n_bins: int, length: int) -> Self:
        """`places` are the observations' rows, counted from the first bin's first. Those outside the bins are left."""
        inside = slice(*np.searchsorted(places, [0, n_bins * length]))

        def by_bin(values: Floats | Bools) -> Floats:
            padded = np.zeros((n_bins * length, values.shape[1]), np.float32)
            padded[places[inside]] = values[inside]
            return padded.reshape(n_bins, length, values.shape[1])

        sizes, ones = scores.sizes, np.ones(length, np.float32)
        seen, shocks, surprises = by_bin(sizes.seen), by_bin(scores.shocks), by_bin(scores.surprises)
        first, second = np.triu_indices(seen.shape[2], 1)
        common = sizes.common * sizes.seen.mean(axis=1, keepdims=True)
        summed = {
            "count": np.ones_like(common),
            "coupling": scores.coupling,
            "coupling_seen": scores.coupling_seen,
            "shocks": scores.sparse_shocks,
            "errors": sizes.errors,
            "swings": sizes.swings,
            "swings_seen": sizes.swings > 0,
            "common": common,
            "levels": scores.levels,
            "variances": scores.variances * sizes.seen,
        }
        return cls(
            seen=ones @ seen,
            pairs_seen=(seen.mT @ seen)[:, first, second],
            granger=by_bin(scores.past).mT @ surprises,
            pairs=(shocks.mT @ shocks)[:, first, second],
            shock_squares=ones @ shocks**2,
            surprise_squares=ones @ surprises**2,
            **{name: ones @ by_bin(values) for name, values in summed.items()},
        )

    def __add__(self, other: BinSums) -> BinSums:
        return BinSums(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))

    def means(self) -> Bins:
        """The families that these series and lags have."""
        seen, n = self.seen, self.seen.shape[1]
        count, rows = np.maximum(seen, 1), seen.mean(axis=1, keepdims=True)
        sizes, variances = np.maximum(self.errors, self.swings) / count, np.where(seen > 0, self.variances / count, 1)
        levels = self.levels / np.maximum(self.count, 1)
        log_errors = _log_mean(self.errors, seen)
        shared = (log_errors * seen).sum(axis=1, keepdims=True) / np.maximum(n * rows, 1)
        bins = {
            "common_scale": Binned.of(_log_mean(self.common, rows, LOG_BIAS / n), _enough(n * rows) / n),
            "swing_scale": Binned.of(_log_mean(self.swings, self.swings_seen) - shared, _enough(self.swings_seen)),
            "shock_mean": Binned.of(self.shocks / count, seen),
            # A bin's level is as uncertain as its errors or its swings are large.
            "level": Binned.of(levels, seen / np.maximum(variances, np.pi / 2 * sizes**2), variances),
        }
        # Products become correlations. In a few rows a shock's size varies by chance, alike for all the edges of its
        # series, which would add up to a break among many series.
        if self.granger.size:
            settled = seen * (self.surprise_squares > 0)
            roots = np.sqrt(settled * self.surprise_squares) + 1e-9
            bins["granger"] = Binned.of(self.granger / roots[:, None], settled)
        if n > 1:
            bins["own_scale"] = Binned.of(log_errors - shared, _enough(seen))
            roots = np.sqrt(self.shock_squares / count)[:, np.triu_indices(n, 1)].prod(axis=1)
            bins["pairs"] = Binned.of(self.pairs / (self.pairs_seen * roots + 1e-9), _enough(self.pairs_seen))
        if n > 2:
            products, own, predicted = np.hsplit(self.coupling, 3)
            bins["coupling"] = Binned.of(products / (np.sqrt(own * predicted) + 1e-9), _enough(self.coupling_seen))
        return bins


def concatenate(parts: Iterable[Bins]) -> Bins:
    """Bins that follow one another, as one."""
    parts = list(parts)
    return {
        name: Binned(*(np.concatenate([getattr(part[name], field.name) for part in parts]) for field in fields(Binned)))
        for name in parts[0]
    }


def half_difference(first: Bins, second: Bins) -> Bins:
    """From two independent halves of the trials: bins with the noise of their mean, and nothing that they share."""
    return {
        name: Binned.of(
            (one.means - other.means) / 2,
            4 * one.weights * other.weights / np.maximum(one.weights + other.weights, 1e-30),
            (one.drift_scales + other.drift_scales) / 2,
        )
        for (name, one), other in zip(first.items(), second.values(), strict=True)
    }


def _enough(counts: Floats) -> Floats:
    return np.where(counts.round() >= LEAST_IN_BIN, counts, 0.0)


def _log_mean(sums: Floats, count: Floats, bias: float = LOG_BIAS) -> Floats:
    return np.log(np.divide(sums, count, out=np.ones_like(sums), where=sums > 0)) + bias / np.maximum(count, 1)
