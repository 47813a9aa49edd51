"""Which edges hold without the slowest frequencies, where those do not belong to the series' dynamics.

Drifting levels, shifts, a shared course and a high-pass all show there: the spectrum is flat, and then rises or falls
away towards 0. Series then help to predict each other's level, which makes false edges and a long lag order.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.fft import dct, idct
from scipy.special import chdtrc, fdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.known_edges import KnownEdges
from tvnets.core.model import Model
from tvnets.core.moments import centred_cells, standard_deviations
from tvnets.data.panel import Panel
from tvnets.data.source import Memory
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.em import LEAST_FIT_ROWS, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.hum import without_hums
from tvnets.fitting.lags import choose_order
from tvnets.solvers.cutoff import edge_cutoff

FALSE_ALARM = 0.01  # the chance of a suspect among series with short memories
# benchmarks/calibration/band.py shows what other values of these two would do.
SLOW_SHARE = 1 / 32  # of all frequencies
LEAST_RATIO = 4.0  # of powers, since on long records any departure from an AR(1) is significant
# A spectrum as steep as 1/f doubles from one octave to the next. An AR(1)'s then rises by half again on its way to 0.
STEEP, STILL_TO_RISE = 2.0, 1.5
SLOW_BAND_NOTE = (
    "The slowest frequencies do not fit the rest, as with drifting levels, a shift or a high-pass. "
    "So Granger edges had to hold without them too."
)


@dataclass(frozen=True)
class SlowBand:
    """Of a sample of a panel."""

    sample: Panel
    """Its trials are stretches of the panel's."""
    values: Floats
    share: float
    """Of the panel's rows."""
    disturbed: bool = False
    """Whether that is known already. Taking out a transient can hide it, and leave enough to make edges."""

    @classmethod
    def of(cls, panel: Panel, stretches: list[Ints], disturbed: bool = False) -> SlowBand | None:
        """From those of the equally long `stretches` that lie in the panel, or the part of the only one that does."""
        if len(stretches) == 1:
            stretches = [np.arange(panel.start, panel.stop)]
        stretches = [
            rows for rows in stretches if len(rows) * SLOW_SHARE > 1 and panel.start <= rows[0] <= rows[-1] < panel.stop
        ]
        if not stretches or panel.n_series < 2:
            return None
        (values, valid_lags), length = panel.joined(stretches), len(stretches[0])
        values, valid_lags = values.reshape(-1, length, panel.n_series), valid_lags.reshape(-1, length)
        inputs = panel.inputs
        if inputs is not None:
            inputs = inputs[:, np.concatenate(stretches)].reshape(-1, length, *inputs.shape[2:])
        sample = replace(panel, source=Memory(values), valid_lags=valid_lags, start=0, stop=length, inputs=inputs)
        return cls(sample, values, length * len(stretches) / panel.n_rows, disturbed)

    def without_hums(self, hums: Floats) -> SlowBand:
        """A hum lets series predict each other with or without the band, and so would keep false edges."""
        values = without_hums(hums, self.values) if len(hums) else None
        if values is None:
            return self
        return replace(self, values=values, sample=replace(self.sample, source=Memory(values)))

    @cached_property
    def suspects(self) -> Bools:
        """The series with a flat spectrum above the slow band, if that does not account for some one's power within it.

        The others are persistent, and their real edges may rest on the slow band alone.
        """
        block = round(1 / (8 * SLOW_SHARE))  # sums of blocks keep the three octaves above the band
        stretches, count = len(self.values), self.sample.n_rows // block
        values = centred_cells(self.values) if np.isnan(self.values.sum()) else self.values
        sums = np.einsum("sbtj->sbj", values[:, : count * block].reshape(stretches, count, block, -1))
        cosines, width, starts = dct(sums, axis=1)[:, 1:], _width(self.sample.n_rows), self._starts
        flat, apart = _screened(cosines, width, starts)
        if self.disturbed or apart.any() or flat.sum() < 2:
            return flat & (self.disturbed or apart.any())
        # A level that many share can be faint in each. Half of the cosines give its direction, and the rest test it.
        cosines = cosines[..., flat] / standard_deviations((cosines[:, width:, flat] ** 2).mean(axis=(0, 1)))
        direction = np.linalg.svd(cosines[:, :width:2].reshape(-1, flat.sum()), full_matrices=False)[2][0]
        return flat & _screened(cosines[:, 1::2] @ direction[:, None], width // 2, starts / 2)[1]

    @property
    def _starts(self) -> float:
        """Of recordings, in a stretch."""
        return float(np.count_nonzero(np.diff(self.sample.valid_lags, axis=1) < 0) / len(self.values))

    def edges(self, model: Model, lags: int | None, max_lags: int | None, fdr: float, factors: int) -> BandEdges | None:
        """Which Granger edges from the suspects fail without the slow band, as do all that the `model` lacks.

        Among many alike series a new fit loses edges by chance. So it is given the model's, and one fails only if it
        also loses its significance or half of its log p-value, against such fits with the band. None if not judged.
        """
        if not (model.lags and self.suspects.any()):
            return None
        apart, inputs, known = ~np.eye(model.n_series, dtype=bool), self.sample.inputs, self.sample.known
        if inputs is not None:
            inputs = _replaced(inputs.reshape(*inputs.shape[:2], -1)).reshape(inputs.shape)
        fast = replace(self.sample, source=Memory(_replaced(self.values)), inputs=inputs)
        lags, linked = lags or choose_order(fast, max_lags), model.coef.any(axis=0)
        if fast.usable(deepest := max(lags, model.lags)) < LEAST_FIT_ROWS + deepest:
            return None
        given, solver = KnownEdges(apart & ~linked, apart & linked), default_solver(fdr, factors)

        def tests(panel: Panel, order: int) -> Floats:
            return fit_em(replace(panel, known=given), order, solver, volatility=False).estimate.evidence.granger

        without = tests(fast, lags)
        whole = np.min([chdtrc(order, tests(self.sample, order)) for order in {lags, model.lags}], axis=0)
        statistics = without / self.share  # that of a real edge grows with the rows
        weakened = chdtrc(lags, without) > np.where(whole < fdr, np.minimum(np.sqrt(whole), fdr), np.sqrt(whole))
        failed = (statistics < edge_cutoff(without, lags, fdr)) & (weakened | ~linked)
        judged = self.suspects & (apart & ~known.required if known else apart)
        return BandEdges(chdtrc(lags, statistics) * (failed & judged), np.zeros(apart.shape))


def _screened(cosines: Floats, width: int, starts: float) -> tuple[Bools, Bools]:
    """Which series are flat above the first `width` of (stretches, cosines, series), and which of those differ."""
    totals = np.einsum("skj,skj->kj", cosines, cosines).cumsum(axis=0)
    ends = min(2 * width, len(totals)), min(4 * width, len(totals))
    first = (totals[ends[0] - 1] - totals[width - 1]) / (ends[0] - width)
    second = (totals[ends[1] - 1] - totals[ends[0] - 1]) / max(ends[1] - ends[0], 1)
    above, flat = (first + 2 * second) / 3, first < STEEP * second
    tops, low, high = _limits(len(cosines), width, len(first), starts, LEAST_RATIO)
    slow = totals[tops - 1] / tops[:, None]
    return flat, flat & ((slow > high * np.maximum(first, above)) | (slow < low * above)).any(axis=0)


@lru_cache
def _limits(stretches: int, width: int, n_series: int, starts: float, least: float) -> tuple[Ints, Floats, Floats]:
    """The cosines in the slow band, its lower half and so on, and the bounds on their power over that above them."""
    tops = width >> np.arange(width.bit_length())
    level, counts = FALSE_ALARM / (2 * len(tops) * n_series), tops[:, None]
    low, high = (fdtri(stretches * counts, stretches * 3 * width, q) for q in (level, 1 - level))
    low *= (1 - starts / counts).clip(min=0) ** 2  # taking out each recording's level empties as many cosines
    return tops, np.minimum(low / STILL_TO_RISE, 1 / least), np.maximum(high * STILL_TO_RISE, least)


def _width(rows: int) -> int:
    """The cosines in the slow band, without the constant."""
    return int(rows * SLOW_SHARE) + 1


def _replaced(values: Floats) -> Floats:
    """(stretches, rows, series) whose slow band is the mirror image of the next octave, which has a like covariance.

    An empty band would be a high-pass, and make false edges of its own.
    """
    missing, width, centred = np.isnan(values), _width(values.shape[1]) + 1, centred_cells(values)
    cosines = dct(centred, axis=1)
    if missing.any():  # at the level of their time, or each gap would be a spike
        cosines = dct(np.where(missing, idct(cosines[:, :width], n=values.shape[1], axis=1), centred), axis=1)
    cosines[:, 1:width] = cosines[:, width : 2 * width - 1][:, ::-1]
    return np.where(missing, np.nan, idct(cosines, axis=1))
