"""Smooth drift in a single edge's scores, as a sum of cosines with normal amplitudes.

A random walk can imitate a jump at little cost, and a smooth curve cannot, so the two can be told apart in one edge.
The bins must be equally long.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from tvnets.changepoint.bins import Binned
from tvnets.changepoint.families import LASTING
from tvnets.core.arrays import Floats

MOST_COSINES = 64
PASSED = 3  # times a model's corner frequency, beyond which lies under 2% of its variance


@dataclass(frozen=True)
class Curves:
    """Models with the spectrum 1/(1 + (f/corner)²)², which is that of a line with a few bends."""

    spectra: Floats
    """(models, cosines of the whole record): each one's prior variance, over that of a jump."""
    n_bins: int
    variances: Floats
    """Of a jump at each lag, over the noise of a usual bin."""

    @classmethod
    def of(cls, n_bins: int, jump_variances: Floats) -> Self:
        """The first model varies as much as a straight rise by a jump's size, and the rest as a jump halfway."""
        cosines = min(max(int(PASSED * n_bins / (2 * LASTING)), PASSED), MOST_COSINES)
        corners = 2.0 ** np.arange(-1, int(np.log2(cosines / PASSED)) + 1)[:, None]
        spectra = (1 + (np.arange(1, cosines + 1) / corners) ** 2) ** -2
        spectra *= n_bins * np.where(corners < 1, 1 / 12, 1 / 4) / spectra.sum(axis=1, keepdims=True)
        return cls(spectra, n_bins, jump_variances)

    def log_bayes_factors(self, binned: Binned, noise: Floats) -> Floats:
        """(models, units): for a curve against a constant. Those of separate regimes add."""
        length, weights, lags = len(binned.means), binned.weights, len(self.variances)
        scores = binned.means - np.einsum("tmj,tj->mj", binned.means, weights) / (weights.sum(axis=0) + 1e-9)
        scores *= np.sqrt(weights[:, None])  # so that they are white noise where nothing changes, whatever is missing
        turns = np.arange(1, min(ceil(self.spectra.shape[1] * length / self.n_bins), length - 1) + 1)
        cosines = np.cos(np.outer(turns * np.pi / length, np.arange(length) + 0.5).astype(np.float32))
        squares = np.square(cosines @ scores.reshape(length, -1)) * (2 / length / noise.ravel())
        by_lag = squares.reshape(len(turns), lags, noise.size // lags).swapaxes(0, 1)
        nearest = np.minimum(np.rint(turns * self.n_bins / length).astype(int), self.spectra.shape[1]) - 1
        ratios = (self.variances[:, None, None] * self.spectra[:, nearest]).astype(np.float32)
        return np.asarray(((ratios / (1 + ratios)) @ by_lag - np.log1p(ratios).sum(axis=2, keepdims=True)).sum(0) / 2)
