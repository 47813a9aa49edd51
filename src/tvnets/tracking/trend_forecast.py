"""Trends and cycles that series share: found on the recent rows, and extrapolated into the next ones."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.cycles import wave
from tvnets.preprocessing.grid import FULLEST, Grid
from tvnets.preprocessing.input_cycles import without_input_cycles
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.spectral_lines import LONGEST_HUM
from tvnets.preprocessing.trends import DEGREE

FEWEST_ROWS = 150  # fewer give curves that do not extrapolate well
# A cell is a spike beyond so many times this quantile of the deviations. Their median is 0 if nights are flat.
CLIP, CLIP_QUANTILE = 3.3, 0.9
STRONG = 0.1  # a new trend with this share of a series' variance has the ensemble rebuilt


@dataclass(frozen=True)
class TrendForecast:
    past: Floats
    """Its values at the rows on which it was found."""
    ahead: DeterministicTerms
    """A line and waves that continue it, as a function of the row number."""
    rest: Floats
    """The mean of each series without it."""
    strong: Bools

    @classmethod
    def find(cls, values: Floats, skipped: Floats, first: int, inputs: Floats | None = None) -> TrendForecast | None:
        """`skipped` counts the rows that an outage left out before each of the rows from `first` on.

        The cycles of any centred `inputs` are not taken.
        """
        position, seen = np.arange(len(values)) + np.cumsum(skipped) - skipped[0], ~np.isnan(values)
        if (
            min(values.shape) < 2
            or seen.sum(axis=0).min() < 2
            or not FEWEST_ROWS <= len(values) > position[-1] / FULLEST
        ):
            return None
        if not seen.all():
            values = np.where(seen, values, np.nanmean(values, axis=0))
        centre = np.median(values, axis=0)
        reach = CLIP * np.quantile(np.abs(values - centre), CLIP_QUANTILE, axis=0)
        values = np.where(reach > 0, np.clip(values, centre - reach, centre + reach), values)
        mean = np.sum(values * seen, axis=0) / seen.sum(axis=0)
        scores = (values - mean) * seen
        scale = np.sqrt(np.sum(scores**2, axis=0) / seen.sum(axis=0)).clip(min=np.finfo(float).tiny)
        curves = DeterministicTerms.find(scores / scale, None if seen.all() else seen, position, Grid(), len(values))
        curves = curves if inputs is None else without_input_cycles(curves, inputs, position)
        if curves is None:
            return None
        past, curves = curves.at(position), replace(curves, weights=curves.weights * scale)
        ahead = shifted(_straightened(curves), position[-1] - (first + len(values) - 1))
        return cls(past * scale, ahead, mean, past.var(axis=0) > STRONG)


def shifted(curves: DeterministicTerms, rows: float) -> DeterministicTerms:
    """A line and waves whose value at p is that of `curves` at p + rows."""
    weights, turn = curves.weights.copy(), wave(np.array([rows]), curves.frequencies).view(complex).T
    waves = (weights[DEGREE:-1:2] - 1j * weights[DEGREE + 1 : -1 : 2]) * turn
    weights[DEGREE:-1:2], weights[DEGREE + 1 : -1 : 2] = waves.real, -waves.imag
    weights[-1] += weights[0] * 2 * rows / curves.span
    return replace(curves, weights=weights)


def has_terms(curves: DeterministicTerms | None, n_series: int) -> Bools:
    """Which series have more than a constant taken out."""
    return np.zeros(n_series, bool) if curves is None else np.asarray(curves.weights[:-1].any(axis=0))


def was_hum(old: DeterministicTerms | None, trend: TrendForecast | None, values: Floats) -> bool:
    """Whether a strong, quick cycle of `old` is found no more, as when a hum has had time to drift in phase."""
    if old is None or (trend and (trend.ahead.frequencies > 1 / LONGEST_HUM).any()):
        return False
    waves = old.weights[DEGREE:-1][(old.frequencies > 1 / LONGEST_HUM).repeat(2)]
    return bool(((waves**2).sum(axis=0) / 2 > STRONG * Sample.of(values, np.arange(len(values))).stats.std ** 2).any())


def succeeding(old: DeterministicTerms, trend: TrendForecast | None, level: Floats, row: int) -> DeterministicTerms:
    """The curves that take over from `old`, with constants that leave the series at the `level` that they have had."""
    at = np.array([float(row)])
    if trend is None:
        line = replace(old, frequencies=np.zeros(0), weights=old.weights[[*range(DEGREE), -1]])
        return replace(line, weights=np.vstack([np.zeros((DEGREE, len(level))), line.at(at)]))
    weights = trend.ahead.weights.copy()
    # Waves average zero, so they keep the old constant. Following the noisy `level` would make the series wander.
    sloping = (old.weights[0] != 0) | (weights[0] != 0)
    weights[-1] = np.where(sloping, weights[-1] + trend.rest - level, old.weights[-1])
    return replace(trend.ahead, weights=weights)


def _straightened(curves: DeterministicTerms) -> DeterministicTerms:
    """Past its span a trend goes straight on, and that line is all that later rows need."""
    weights, degree = curves.weights.copy(), np.arange(1, DEGREE + 1)
    slope = (degree * (degree + 1) / 2) @ weights[:DEGREE]
    weights[-1] += weights[:DEGREE].sum(axis=0) - slope
    weights[0], weights[1:DEGREE] = slope, 0.0
    return replace(curves, weights=weights)
