"""Subjects' overall sizes, which a scanner's gain or a person's use of a rating scale can set far apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Panel
from tvnets.data.source import Derived
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.fitting.slices import Slices
from tvnets.preprocessing.source import materialised


@dataclass(frozen=True)
class Gains:
    """One factor for all of a subject's series. It changes no edge's weight.

    In a pooled fit, unequal gains would pass for heavy tails and shared volatility, and discount everyone's rows.
    """

    bounds: Ints
    mean: Floats
    centres: Floats
    """(subjects, series): the values that `equalised` moves to `mean`."""
    factors: Floats
    prewhitening: Prewhitening | None

    @classmethod
    def of(cls, panel: Panel, bounds: Ints, prewhitening: Prewhitening | None) -> Self:
        """One pass over the panel as it is before any `prewhitening`."""
        slices = Slices.of(replace(panel, inputs=None), 0, None, bounds)
        squares, counts = np.einsum("kii->ki", slices.scatters), slices.counts
        pooled = standard_deviations(squares.sum(axis=0) / counts.sum()) ** 2
        sizes, mean = (squares / pooled).mean(axis=1) / counts.clip(min=1), counts @ slices.means / counts.sum()
        # A filter answers an offset with a transient in all series, and what is slight for most may drown a quiet one.
        centres = slices.means if prewhitening else np.tile(mean, (len(counts), 1))
        return cls(bounds, mean, centres, np.sqrt(np.where(sizes > JITTER, sizes, 1.0)), prewhitening)

    def equalised(self, panel: Panel) -> Panel:
        """That panel without the gains, and then prewhitened."""
        panel = materialised(replace(panel, source=_Equalised(panel, self)))
        return self.prewhitening.applied(panel) if self.prewhitening else panel

    def restore(self, slices: Slices) -> None:
        """Put the gains back, in place, in the subjects' moments from the `equalised` panel."""
        levels, series = np.vstack([self.mean, self.centres]), slice(slices.layout.inputs.start)
        if self.prewhitening:
            own_filter = self.prewhitening.own_filter(len(self.mean))
            levels = (levels - own_filter.mean) * own_filter.gain
        levels = np.tile(levels, slices.lags + 1)
        slices.means[:, series] = levels[1:] + (slices.means[:, series] - levels[0]) * self.factors[:, None]
        slices.scatters[:, series] *= self.factors[:, None, None]
        slices.scatters[:, :, series] *= self.factors[:, None, None]


class _Equalised(Derived):
    def __init__(self, panel: Panel, gains: Gains) -> None:
        super().__init__(panel.source, 0)
        self.gains = gains

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        gains = self.gains
        owners = np.searchsorted(gains.bounds, np.arange(first, last), side="right") - 1
        return partial(_divided, gains.mean, gains.centres[owners], gains.factors[owners])


def _divided(mean: Floats, centres: Floats, factors: Floats, values: Floats) -> Floats:
    return np.asarray(mean + (values - centres) / factors[:, None])
