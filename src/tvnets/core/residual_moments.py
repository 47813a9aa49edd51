"""What a fit keeps of its rows, so that the whole model and its intervals can wait until they are asked for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvnets.core.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class ResidualMoments:
    """The covariances of a fit's residuals and of the past that all its targets share."""

    mean: Floats
    """Of the past."""
    gram: Floats
    cross: Floats
    """Of the residuals with the past."""
    covariance: Floats
    stacked: Floats
    """The coefficients that left these residuals, with any factors added back."""
    support: Bools
    """Those of them that are edges or own lags."""
    rows: float
    """The effective number, allowing for gaps and volatility."""
    pair_rows: float
    """The same for the correlations."""
    published: bool = False
    """Whether the fit is a published method's, and so its own whole model."""
    innovations: Floats | None = None
    """The covariance that gives the correlations, where those come from other rows than the coefficients do."""
    taps: Floats | None = None
    """If the past is that of filtered series, each one's filter, as (lags from 0, series)."""
    forbidden: Bools | None = None
    """The coefficients that are held at zero, laid out as `support` is."""
    input_slopes: Floats | None = None
    """Those of the past on any inputs, which all the other moments are given."""
    input_root: Floats | None = None
    """As `InputRegression.root`."""

    @property
    def lags(self) -> int:
        return len(self.gram) // len(self.covariance)

    def allowed(self, stacked: Floats) -> Floats:
        """Coefficients of this past, on the last axis, without the forbidden ones."""
        return stacked if self.forbidden is None else np.where(self.forbidden, 0.0, stacked)

    def on_lags(self, stacked: Floats) -> Floats:
        """Coefficients of this past, on the last axis, as those of the series' own lags."""
        if self.taps is None:
            return stacked
        n, width = len(self.covariance), stacked.shape[-1]
        spread = np.zeros((*stacked.shape[:-1], width + n * (len(self.taps) - 1)))
        for back, taps in enumerate(np.tile(self.taps, self.lags)):
            spread[..., back * n : back * n + width] += stacked * taps
        return spread
