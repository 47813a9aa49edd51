"""Stretches of rows that repeat earlier ones exactly, as when an export is pasted twice. Tests would count them again.

Each run of rows gets a hash. A few of them, chosen by their content, show whether any run repeats.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.data.clock import rows_since
from tvnets.data.panel import Block
from tvnets.data.table import Table

RUN = 16  # rows, not counting those that only hold the one before
LEAST_DISTINCT = 12  # of them; the few states of switches and rare events do come again in the same order
PROBED_SERIES, PROBE_BITS = 8, 4  # one run in 2⁴ is a probe


def probes(block: Block) -> Ints:
    """The hashes of some of the block's runs, over some of its series. Their copies are among those of other blocks."""
    if len(block.values) > 1:
        return np.zeros(0, np.int64)
    some = block.values[0, :, :: -(-block.values.shape[2] // PROBED_SERIES)]
    return np.array(_runs(some, block, PROBE_BITS)[0])


def without_repeats(table: Table, found: tuple[Ints, ...]) -> Table | None:
    """The table with no value in the rows that repeat, or None if none does. Equal probes cost a pass."""
    if np.diff(np.sort(np.concatenate(found))).all():
        return None
    panel = table.panel
    hashes, firsts, lasts = np.concatenate(list(panel.map(_all_runs, RUN)), axis=1)
    again = np.ones(len(hashes), bool)
    again[np.unique(hashes, return_index=True)[1]] = False
    if not again.any():
        return None
    repeated = _covered(firsts[again], lasts[again], panel.stop)
    since = rows_since(np.union1d(0, np.flatnonzero(repeated[:-1]) + 1), panel.stop)
    valid_lags = np.where(repeated, -1, np.minimum(panel.valid_lags, since))
    note = f"Left out {repeated.sum():,} rows that repeat earlier ones exactly, the first at row {repeated.argmax():,}."
    return replace(table, panel=replace(panel, valid_lags=valid_lags), notes=(*table.notes, note))


def _all_runs(block: Block) -> Ints:
    return _runs(block.values[0], block, 0)


def _runs(values: Floats, block: Block, bits: int) -> Ints:
    """The hash, first row and last row of each run that ends in an own row whose hash starts with zero bits."""
    cells = np.ascontiguousarray(values, float).view(np.int64)
    keys = (cells ^ (cells >> 32)) @ _multipliers(cells.shape[1])
    rows = np.flatnonzero((np.diff(keys, prepend=0) != 0) & (block.valid_lags[0] >= 0))
    keys, rows = keys[rows], rows + block.first
    ends = np.flatnonzero(
        (keys.view(np.uint64) <= np.uint64(2 ** (64 - bits) - 1)) & (block.start <= rows) & (rows < block.stop)
    )
    ends = ends[ends >= RUN - 1]
    runs = keys[ends[:, None] - np.arange(RUN)]
    varied = np.count_nonzero(np.diff(np.sort(runs)), axis=1) + 1 >= LEAST_DISTINCT
    return np.array([runs @ _multipliers(RUN), rows[ends - (RUN - 1)], rows[ends]])[:, varied]


@cache
def _multipliers(count: int) -> Ints:
    return np.random.default_rng(0).integers(-(2**63), 2**63, count, dtype=np.int64) | 1


def _covered(firsts: Ints, lasts: Ints, rows: int) -> Bools:
    return np.cumsum(np.bincount(firsts, minlength=rows + 1) - np.bincount(lasts + 1, minlength=rows + 1))[:-1] > 0
