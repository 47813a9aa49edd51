"""Recordings' overall sizes, which their units, a scanner's gain or a person's use of a scale can set far apart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Block, Panel
from tvnets.data.source import Derived
from tvnets.preprocessing.levels import SHORT
from tvnets.preprocessing.source import materialised

UNLIKE = 8.0  # units differ by 10 or more, and a smaller step between recordings may be a real break in scale
STILL = 1e-14  # a variance under this share of the others' is rounding


@dataclass(frozen=True)
class Gains:
    """One factor for all of a recording's series. It changes no edge's weight.

    Pooled, unequal gains would pass for heavy tails, breaks or states, and a loud recording would decide the filters.
    """

    starts: Ints
    factors: Floats
    centres: Floats
    levels: Floats
    """Both (recordings, series). A value x becomes level + (x − centre) / factor."""
    scales: Floats
    """The series' standard deviations after that."""

    @classmethod
    def of(cls, panel: Panel, starts: Ints) -> Self:
        """One pass. The unit is the mean of the recordings', in which a pooled effect of inputs keeps its size."""
        _, mean, centres, factors, scales = _sizes(panel, starts)
        # An offset is not magnified with its recording: it may be the error of a mean over far louder ones.
        return cls(starts, factors, centres, mean + (centres - mean) / factors.clip(min=1)[:, None], scales)

    @classmethod
    def if_unlike(cls, panel: Panel, starts: Ints, ratio: float) -> Self | None:
        """None unless a sample shows gains that far apart. The last, which forecasts continue, stays as it is."""
        stretches = panel.stretches(panel.sample_rows)
        sample = Panel.of(*panel.joined(stretches))
        counts, *_, factors, _ = _sizes(sample, np.concatenate(stretches).searchsorted(starts))
        if not len(factors := factors[counts >= SHORT]) or factors.max() < ratio * factors.min():
            return None
        gains = cls.of(panel, starts)
        unit, levels = gains.factors[-1], gains.levels - gains.levels[-1]
        return cls(starts, gains.factors / unit, gains.centres, gains.centres[-1] + unit * levels, gains.scales * unit)

    def equalised(self, panel: Panel) -> Panel:
        return materialised(replace(panel, source=_Equalised(panel, self)))

    def equalised_so_far(self, values: Floats) -> Floats:
        """A new recording's (rows, series), by the mean and the gain of the rows up to each."""
        seen = ~np.isnan(values)
        origin = np.nan_to_num(values[seen.argmax(axis=0), np.arange(len(self.scales))])
        centred = np.where(seen, values - origin, 0.0)
        means, variances = _moments(np.cumsum([seen, centred, centred**2], axis=1), origin)
        factors = _factors(variances, self.scales)
        return np.asarray(self.levels.mean(axis=0) + (values - means) / np.nan_to_num(factors, nan=1.0)[:, None])


class _Equalised(Derived):
    def __init__(self, panel: Panel, gains: Gains) -> None:
        super().__init__(panel.source, 0)
        self.gains = gains

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        gains = self.gains
        owners = gains.starts.searchsorted(np.arange(first, last), "right") - 1
        return partial(_divided, gains.levels[owners], gains.centres[owners], gains.factors[owners])


def _divided(levels: Floats, centres: Floats, factors: Floats, values: Floats) -> Floats:
    return np.asarray(levels + (values - centres) / factors[:, None])


def _sizes(panel: Panel, starts: Ints) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The recordings' rows, the mean of all, their own means, their factors, and the scales that those leave."""
    middles = panel.source.pick(np.minimum(starts + np.diff(starts, append=panel.stop) // 2, panel.stop - 1))[0]
    origins = np.where(np.isnan(middles), np.nan_to_num(np.fmax.reduce(middles)), middles)
    sums = panel.total(partial(_sums, starts, origins), 0)
    counts, (centres, variances) = sums[0].max(axis=1), _moments(sums, origins)
    scales = standard_deviations(np.average(variances, 0, sums[0] + JITTER))
    factors = _factors(variances, scales)
    moves = ~np.isnan(factors)
    unit = np.average(factors[moves], weights=counts[moves]) if moves.any() else 1.0
    mean = (origins * sums[0] + sums[1]).sum(axis=0) / sums[0].sum(axis=0).clip(min=1)
    return counts * moves, mean, centres, np.where(moves, factors / unit, 1.0), scales * unit


def _factors(variances: Floats, scales: Floats) -> Floats:
    """For each row of `variances`, their root mean square in `scales`. NaN where nothing moves."""
    sizes = (variances / scales**2).sum(axis=1) / (variances > 0).sum(axis=1).clip(min=1)
    return np.sqrt(np.where(sizes > STILL, sizes, np.nan))


def _sums(starts: Ints, origins: Floats, block: Block) -> Floats:
    """The counts, sums and squares of the cells about `origins`, as (3, recordings, series)."""
    ((values,), (seen,)), owners = block.cells(), starts.searchsorted(np.arange(block.start, block.stop), "right") - 1
    centred, sums = (values - origins[owners]) * seen, np.zeros((3, *origins.shape))
    present, firsts = np.unique(owners, return_index=True)
    sums[:, present] = [np.add.reduceat(part, firsts, dtype=float) for part in (seen, centred, centred**2)]
    return sums


def _moments(sums: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The means and variances. A mean within two standard errors of 0 is 0: prewhitening would magnify its error."""
    offsets, squares = sums[1:] / sums[0].clip(min=1)
    means, variances = origin + offsets, (squares - offsets**2).clip(min=0)
    return np.where(sums[0] * means**2 > 4 * variances, means, 0.0), variances
