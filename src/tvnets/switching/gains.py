"""Recordings in other units than the rest, which would be a state of their own though their networks are alike."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Block, Panel
from tvnets.data.source import Derived

STEP = 4.0  # gains are its powers: what is left, a factor of 2 at most, is volatility like any other


@dataclass(frozen=True)
class Units:
    """Each series' mean and standard deviation over all recordings. A recording's gain is one factor for all series."""

    mean: Floats
    scales: Floats

    @classmethod
    def equalised(cls, panel: Panel, starts: Ints) -> tuple[Self | None, Panel]:
        """One pass. The panel with every recording in these units, or None and the same panel if all of them are."""
        origin = np.nan_to_num(np.fmax.reduce(panel.source.pick(starts + np.diff(starts, append=panel.stop) // 2)[0]))
        sums = panel.total(partial(_sums, starts, origin), 0)
        means, variances = _moments(sums, origin)
        units = cls(
            _moments(sums.sum(axis=1), origin)[0], standard_deviations(np.average(variances, 0, sums[0] + 1e-9))
        )
        gains = STEP ** np.round(np.log(units._gains(variances)) / np.log(STEP))
        if (gains == 1).all():
            return None, panel
        levels = np.where(gains[:, None] == 1, units.mean, means)
        return units, replace(panel, source=_Rescaled(panel, starts, levels, gains, units.mean))

    def applied(self, values: Floats) -> Floats:
        """One recording's (rows, series) in these units, by the mean and the gain of the rows up to each."""
        seen = ~np.isnan(values)
        origin = np.nan_to_num(values[seen.argmax(axis=0), np.arange(len(self.mean))])
        centred = np.where(seen, values - origin, 0.0)
        means, variances = _moments(np.cumsum([seen, centred, centred**2], axis=1), origin)
        return np.asarray(self.mean + (values - means) / self._gains(variances)[:, None])

    def _gains(self, variances: Floats) -> Floats:
        """The geometric mean over the series that vary."""
        logs = np.log(np.where(variances > 0, variances / self.scales**2, 1.0))
        return np.asarray(np.exp(logs.sum(axis=1) / (variances > 0).sum(axis=1).clip(min=1) / 2))


class _Rescaled(Derived):
    def __init__(self, panel: Panel, starts: Ints, levels: Floats, gains: Floats, mean: Floats) -> None:
        super().__init__(panel.source, 0)
        self.starts, self.levels, self.gains, self.mean = starts, levels, gains, mean

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        return partial(_rescale, self.starts - first, self.levels, self.gains, self.mean)


def _rescale(starts: Ints, levels: Floats, gains: Floats, mean: Floats, values: Floats) -> Floats:
    recordings = starts.searchsorted(np.arange(values.shape[1]), "right") - 1
    return np.asarray(mean + (values - levels[recordings]) / gains[recordings, None])


def _sums(starts: Ints, origin: Floats, block: Block) -> Floats:
    """The counts, sums and squares of the cells about `origin`, as (3, recordings, series)."""
    (values,), (seen,) = block.cells()
    centred, sums = (values - origin) * seen, np.zeros((3, len(starts), len(origin)))
    present, firsts = np.unique(starts.searchsorted(np.arange(block.start, block.stop), "right") - 1, return_index=True)
    sums[:, present] = np.add.reduceat([seen, centred, centred**2], firsts, axis=1)
    return sums


def _moments(sums: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The means and variances. A mean within two standard errors of 0 is 0: prewhitening would magnify its error."""
    offsets, squares = sums[1:] / sums[0].clip(min=1)
    means, variances = origin + offsets, squares - offsets**2
    return np.where(sums[0] * means**2 > 4 * variances, means, 0.0), variances
