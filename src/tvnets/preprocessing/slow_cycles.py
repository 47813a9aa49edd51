"""Cycles of a long table that are too slow to show in the stretches of its sample, such as a day of minutes.

They are found in the means of consecutive bins of rows, which span the whole record.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.data.panel import Panel
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.cycles import FEWEST_CYCLES, peaks, wave, without_drift
from tvnets.preprocessing.grid import Grid
from tvnets.preprocessing.trends import DEGREE

MOST_BINS = 2**15


def has_peaks(scores: Floats, position: Floats) -> bool:
    """Whether evenly thinned rows, which are centred and scaled, show a cycle. Any period does, if only as an alias."""
    places = np.rint(position * ((len(position) - 1) / max(position[-1], 1)))
    return bool(places[-1] > 0 and peaks(without_drift(np.nan_to_num(scores), None, places), places))


def find_slow(panel: Panel, position: Floats, grid: Grid, bins: int) -> DeterministicTerms | None:
    """One pass. The terms that the panel's rows have, at their places on the grid, from at most that many bins."""
    bins = min(bins, MOST_BINS)
    width = int(position[-1]) // bins + 1
    totals = panel.sums_by((position // width).astype(np.int64), bins)
    filled = np.flatnonzero((2 * totals[0] >= width).any(axis=1))
    if len(filled) < 2:
        return None
    counts, sums = totals[:, filled]
    seen = 2 * counts >= width
    scores = (sums / counts.clip(min=1) - sums.sum(axis=0) / counts.sum(axis=0).clip(min=1)) * seen
    scale = np.sqrt((scores**2).mean(axis=0)).clip(min=1e-300)
    coarse = replace(grid, step=grid.step * width)
    found = DeterministicTerms.find(scores / scale, None if seen.all() else seen, filled * 1.0, coarse, len(filled))
    if found is None:
        return None
    frequencies, weights = found.frequencies / width, found.weights * scale
    # A bin's mean scales and turns each wave, by the mean of its phases.
    response = wave(np.arange(float(width)), frequencies).view(complex).mean(axis=0)[:, None]
    waves = (weights[DEGREE:-1:2] - 1j * weights[DEGREE + 1 : -1 : 2]) / response
    weights[DEGREE:-1:2], weights[DEGREE + 1 : -1 : 2] = waves.real, -waves.imag
    return DeterministicTerms(grid.origin, grid.step, float(position[-1]), frequencies, weights)


def without_aliases(found: DeterministicTerms, rows: Floats, position: Floats, unbroken: int) -> DeterministicTerms:
    """Less the lines that a sample's rows lack though its stretches would show them, since bins alias fast cycles."""
    weights = found.weights[DEGREE:-1].reshape(-1, 2, rows.shape[1])
    products = (wave(position, found.frequencies).T @ rows).reshape(weights.shape)
    present = (weights * products).sum(axis=(1, 2)) > (weights**2).sum(axis=(1, 2)) * len(rows) / 4  # half of the line
    kept = present | (found.frequencies * unbroken < FEWEST_CYCLES)
    terms = np.concatenate([np.ones(DEGREE, bool), kept.repeat(2), [True]])
    return replace(found, frequencies=found.frequencies[kept], weights=found.weights[terms])
