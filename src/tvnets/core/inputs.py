"""What inputs explain. Solvers never see inputs: by Frisch and Waugh's theorem, they fit what the inputs leave."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.layout import Layout


@dataclass(frozen=True, eq=False)
class InputRegression:
    """The least-squares fit of a lagged row's targets and past on its inputs."""

    layout: Layout
    slopes: Floats
    """(columns of the series, columns of the inputs)."""
    root: Floats
    """R, where RRᵀ is the inverse covariance of the inputs' columns. A flat one has a row of zeros."""

    def coef(self, stacked: Floats) -> Floats:
        """The inputs' coefficients, as (targets, their columns), that go with these of the past."""
        n, width = stacked.shape
        return np.asarray(self.slopes[:n] - stacked @ self.slopes[n : n + width])

    def with_lags(self, lags: int) -> InputRegression:
        """For lagged rows of another order. Inputs explain nothing of the lags that are added."""
        layout = self.layout.with_lags(lags)
        slopes = np.zeros((layout.inputs.start, self.slopes.shape[1]))
        slopes[: len(self.slopes)] = self.slopes[: len(slopes)]
        return replace(self, layout=layout, slopes=slopes)


@dataclass(frozen=True, eq=False)
class InputEffects:
    """Both arrays are (lags from 0, targets, inputs)."""

    weight: Floats
    error: Floats
    """Standard errors. NaN where an input did not vary, and its weight is then 0."""

    @property
    def stacked(self) -> Floats:
        """The weights as (targets, the inputs' columns of a lagged row)."""
        return np.hstack(list(self.weight))
