"""How shocks travel through a stack of whole models."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.own_filter import without_filter
from tvnets.results.rebuilding import Rebuilding
from tvnets.results.stack import multiplier
from tvnets.solvers.roots import are_stable


@dataclass(frozen=True)
class Systems:
    """Each series in units of its innovation's standard deviation, so that the user's units cost no digits.

    Arrays have a first axis over networks, and span the analysed series and those that are rebuilt from them.
    """

    coef: Floats
    correlation: Floats
    scales: Floats
    """Those standard deviations."""
    rebuilding: Rebuilding
    taps: Floats | None
    """Each network's `Estimate.taps`."""
    moving: Floats | None = None
    """In a draw, the effects of past innovations beside those through `coef`, and laid out as it is."""

    @classmethod
    def of(
        cls,
        coef: Floats,
        covariance: Floats,
        rebuilding: Rebuilding,
        taps: Floats | None = None,
        moving: Floats | None = None,
    ) -> Self:
        """From stacked models of the analysed series, which may share their `taps`."""
        if len(rebuilding.rebuilt):
            coef, covariance = rebuilding.extended(coef), rebuilding.mixing @ covariance @ rebuilding.mixing.T
            moving = (
                None
                if moving is None
                else rebuilding.mixing @ moving @ np.equal.outer(rebuilding.kept, rebuilding.series)
            )
        scales = np.sqrt(np.einsum("tii->ti", covariance))
        units = (scales[:, None, :] / scales[:, :, None])[:, None]
        coef, moving = coef * units, None if moving is None else moving * units
        taps = None if taps is None else np.broadcast_to(taps, (len(coef), *taps.shape[-2:]))
        return cls(coef, covariance / (scales[:, :, None] * scales[:, None, :]), scales, rebuilding, taps, moving)

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, part: slice) -> Self:
        taps, moving = (None if arrays is None else arrays[part] for arrays in (self.taps, self.moving))
        return type(self)(self.coef[part], self.correlation[part], self.scales[part], self.rebuilding, taps, moving)

    @property
    def series(self) -> Ints:
        """Their positions among all input series."""
        return self.rebuilding.series

    def prewhitened(self) -> Floats:
        """The coefficients of the analysed series without their filters, which change neither stability nor spectra."""
        return without_filter(self._analysed(self.coef), self.taps)

    def analysed_correlation(self) -> Floats:
        """Without the rebuilt series, which have no shocks of their own."""
        return self._analysed(self.correlation)

    def responses(self, method: str, steps: int) -> Iterator[Floats]:
        """The responses at each step to generalized, Cholesky or isolated shocks."""
        if method == "generalized":
            return moving_average(self.coef, self.correlation, steps, moving=self.moving)
        mixing = self.rebuilding.mixing * self.scales[:, None, self._own] / self.scales[:, :, None]
        impact = np.zeros_like(self.correlation)
        impact[:, :, self._own] = (
            mixing @ np.linalg.cholesky(self.analysed_correlation()) if method == "cholesky" else mixing
        )
        return moving_average(self.coef, impact, steps, moving=self.moving)

    def stable(self) -> Bools:
        return are_stable(self.prewhitened())

    def _analysed(self, matrices: Floats) -> Floats:
        return matrices[..., self._own[:, None], self._own] if len(self.rebuilding.rebuilt) else matrices

    @property
    def _own(self) -> Ints:
        return np.searchsorted(self.series, self.rebuilding.kept)


def moving_average(
    coef: Floats, impact: Floats, steps: int, forcing: Floats | None = None, moving: Floats | None = None
) -> Iterator[Floats]:
    """Θₕ = Σₖ Aₖ Θₕ₋ₖ + `forcing`[h] · `impact` for h < steps, where the forcing is by default 1 and then 0.

    `moving` adds Mₕ · `impact` from step 1. It, `coef` and `impact` have a first axis over networks.
    """
    recent: deque[Floats] = deque(maxlen=coef.shape[1])
    by_lag = [multiplier(matrices) for matrices in coef.swapaxes(0, 1)]
    for step in range(steps):
        response = by_lag[0](recent[0]) if recent else impact * (forcing is None and step == 0)
        for lag in range(1, len(recent)):
            response += by_lag[lag](recent[lag])
        if forcing is not None:
            response += forcing[step] * impact
        if moving is not None and 0 < step <= moving.shape[1]:
            response += moving[:, step - 1] @ impact
        recent.appendleft(response)
        yield response


def unstable(consequence: str) -> DataError:
    return DataError(
        f"This network is unstable: its shocks never die out, so {consequence}. The usual cause is series that trend "
        "or wander. Fit again with transform='diff' or 'log-diff', or with more rows or fewer lags."
    )
