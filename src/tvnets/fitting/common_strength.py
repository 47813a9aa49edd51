"""The strength of the innovations' leading component over time.

A market's correlations rise and fall together. That is one number, so it can follow far faster than they can singly.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.fitting.bandwidth import variance_bandwidth
from tvnets.fitting.smoothing import Smoother
from tvnets.fitting.whole_correlation import leading_component


@dataclass(frozen=True)
class CommonStrength:
    smoother: Smoother
    squares: Floats
    """Each slice's sums of squares along that component and across it, over those of the slower correlations."""
    bandwidth: float

    @classmethod
    def of(cls, smoother: Smoother, covariances: Sequence[Floats], nearest: Ints) -> Self:
        """`smoother` has the standardised residuals, and slice k the correlations of `covariances[nearest[k]]`."""
        slices, n = smoother.slices, smoother.slices.layout.n_series
        values, vectors = (np.array(part)[nearest] for part in zip(*map(leading_component, covariances), strict=True))
        along = np.einsum("ki,kij,kj->k", vectors, slices.scatters, vectors)
        across = np.einsum("kii->k", slices.scatters) - along
        squares = np.column_stack([along / values, across / np.maximum(n - values, JITTER)]).clip(min=JITTER)
        relative = squares[:, :1] / squares[:, 1:] * slices.counts[:, None]
        return cls(smoother, squares, variance_bandwidth(smoother, relative))

    def settings(self, time: float) -> dict[str, float]:
        """The ratio of the component's variance to what the slower correlations give it, and the rows behind that."""
        kernel, counts = self.smoother.weights(np.array([time]), self.bandwidth)[0], self.smoother.slices.counts
        if not kernel @ counts:
            return {}
        along, across = kernel @ self.squares
        rows = (kernel @ counts) ** 2 / (kernel**2 @ counts)
        return {"bandwidth_common": self.bandwidth, "common_ratio": float(along / across), "common_rows": float(rows)}
