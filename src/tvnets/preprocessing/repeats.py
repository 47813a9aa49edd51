"""Stretches of rows that repeat earlier ones exactly, as when an export is pasted twice. Tests would count them again.

Each run of rows gets a hash. A few of them, chosen by their content, show whether any run repeats.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from tvnets.core.arrays import Bools, Ints
from tvnets.data.clock import rows_since
from tvnets.data.panel import Block, Panel
from tvnets.data.table import Table
from tvnets.preprocessing.series_stats import Sample

RUN = 16  # rows, not counting those that only hold the one before
LEAST_DISTINCT = 12  # of them; the few states of switches and rare events do come again in the same order
PROBED_SERIES, PROBE_BITS = 2, 5  # one run in 2⁵ is a probe
MIXER = np.int64(0x5851F42D4C957F2D)  # odd, with mixed bits


def probes(block: Block, series: Ints) -> Ints:
    """The hashes of some of the block's runs, in the `probed` series. Their copies are among those of other blocks."""
    return np.array(_runs(series, PROBE_BITS, block)[0]) if len(block.values) == 1 else np.zeros(0, np.int64)


def probed(sample: Sample) -> Ints:
    """The series that move most often."""
    return np.argsort(-sample.stats.moves, kind="stable")[:PROBED_SERIES]


def without_repeats(table: Table, found: tuple[Ints, ...]) -> Table | None:
    """The table with no value in the rows that repeat, or None if none does. Equal probes cost a pass."""
    if np.diff(np.sort(np.concatenate(found))).all():
        return None
    panel = table.panel
    if not (repeated := repeated_rows(panel)).any():
        return None
    since = rows_since(np.union1d(0, np.flatnonzero(repeated[:-1]) + 1), panel.stop)
    valid_lags = np.where(repeated, -1, np.minimum(panel.valid_lags, since))
    note = f"Left out {repeated.sum():,} rows that repeat earlier ones exactly, the first at row {repeated.argmax():,}."
    return replace(table, panel=replace(panel, valid_lags=valid_lags), notes=(*table.notes, note))


def repeated_rows(panel: Panel) -> Bools:
    """One pass. Which rows lie in a run that came before."""
    hashes, firsts, lasts = np.concatenate(list(panel.map(partial(_runs, np.arange(panel.n_series), 0), RUN)), axis=1)
    again = np.ones(len(hashes), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    return _covered(firsts[again], lasts[again], panel.stop)


def _runs(series: Ints, bits: int, block: Block) -> Ints:
    """The hash, first row and last row of each run that ends in an own row whose hash starts with `bits` zeros."""
    cells, keys = np.asarray(block.values[0], float).view(np.int64), np.zeros(block.values.shape[1], np.int64)
    for j in series.tolist():
        keys += cells[:, j]
        keys ^= keys >> 32
        keys *= MIXER
    counted = block.valid_lags[0] >= 0
    counted[1:] &= keys[1:] != keys[:-1]
    rows = counted.nonzero()[0]
    keys = keys[rows]
    start, stop = rows.searchsorted([block.own.start, block.own.stop]).clip(min=RUN - 1)
    ends = start + (keys[start:stop].view(np.uint64) <= 2 ** (64 - bits) - 1).nonzero()[0]
    runs = keys[ends[:, None] - np.arange(RUN)]
    varied = np.count_nonzero(np.diff(np.sort(runs)), axis=1) + 1 >= LEAST_DISTINCT
    return np.array([runs @ MIXER ** np.arange(RUN), rows[ends - (RUN - 1)] + block.first, rows[ends] + block.first])[
        :, varied
    ]


def _covered(firsts: Ints, lasts: Ints, rows: int) -> Bools:
    return np.cumsum(np.bincount(firsts, minlength=rows + 1) - np.bincount(lasts + 1, minlength=rows + 1))[:-1] > 0
