"""Cells that were filled forward at irregular times. In a continuous series an exact repeat is no measurement.

Taken for one, it tells of an error that the series then seems to correct, and any series that moved on seems to cause
that. Among returns the same cell is an exact zero, and the next return covers two rows.
"""

from __future__ import annotations

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.noise.outlier_rule import HELD_SHARE, LONGEST_SPIKE, ORDINARY_LIMIT
from tvnets.preprocessing.series_stats import Sample

REPEATS, ZEROS = 1, 2  # how a series shows its stale cells
CONTINUOUS = 0.1  # of a series' moves, at most, would round to nothing
STRETCH = 128  # moves that share one resolution, which changes as prices are adjusted
MOST_ROWS = 8192  # that are examined
FEWEST = ORDINARY_LIMIT**2  # stale cells that can be told from none
CLEAR = np.log(19)  # log odds by which a zero is stale, or a repeat is not


def find_stale(sample: Sample) -> Ints:
    """For each series REPEATS, ZEROS or 0. One that stands still in most rows is held, and not stale."""
    rows, stats, follows = sample.rows[:MOST_ROWS], sample.stats, sample.valid_lags[1:MOST_ROWS] > 0
    found = np.zeros(rows.shape[1], int)
    if (zeros := rows == 0).any():
        for j in np.flatnonzero((zeros.sum(axis=0) > FEWEST) & (stats.low < 0) & (stats.high > 0)):
            found[j] = ZEROS * (_stands_still(rows[:, j]) and _catching_up(rows[:, j]) > CLEAR)
    for j in np.flatnonzero((stats.longest_run > 0) & (stats.count - stats.moves > FEWEST) & (found == 0)):
        steps = np.diff(rows[:, j])[follows]
        if _stands_still(steps, rows[1:, j][follows]):
            # So many repeats, as over weekends, would make it pass for a held series even if no time passed.
            found[j] = REPEATS * (np.mean(steps == 0) > HELD_SHARE or _catching_up(steps) > -CLEAR)
    return found


def are_stale(values: Floats, valid_lags: Ints, kinds: Ints) -> Bools:
    """Which cells of (trials, rows, series) are. The rest of a long run is left, to show that a series is stuck."""
    follows, rows = valid_lags[:, 1:, None] > 0, np.arange(values.shape[1])[:, None]
    still = (values == 0) & (kinds == ZEROS)
    still[:, 1:] |= (values[:, 1:] == values[:, :-1]) & follows & (kinds == REPEATS)
    stale = still & (rows - np.maximum.accumulate(np.where(still, -1, rows), axis=1) <= LONGEST_SPIKE)
    stale[:, 1:] |= still[:, :-1] & ~still[:, 1:] & follows & (kinds == ZEROS)
    return np.asarray(stale)


def _stands_still(steps: Floats, values: Floats | None = None) -> bool:
    """Whether most runs of zero steps are due neither to rounding, nor to one of the `values` that a series rests at.

    Rounding gives half as many steps of zero as of one unit, up or down.
    """
    still, sizes = steps == 0, np.abs(steps[np.abs(steps) > 0])
    starts = np.flatnonzero(still[1:] & ~still[:-1]) + 1
    if len(starts) <= FEWEST or np.count_nonzero(still) >= len(sizes):
        return False
    firsts = np.arange(0, max(len(sizes) - STRETCH // 2, 1), STRETCH)
    units = np.minimum.reduceat(sizes, firsts).repeat(np.diff(firsts, append=len(sizes)))
    rounded = (np.count_nonzero(sizes < 1.5 * units) - len(firsts)) / 2
    resting = 0 if values is None else np.unique(values[starts], return_counts=True)[1].max() - 1
    excess = len(starts) - 2 * (rounded + resting)
    return bool(rounded <= CONTINUOUS * len(sizes) and excess > ORDINARY_LIMIT * np.sqrt(len(starts)))


def _catching_up(steps: Floats) -> float:
    """The log odds that the step after a standstill has the size of two rows' steps, and not of one row's.

    A rounded price has the latter, and so has one for which no time passed. In white noise the two sizes are alike.
    """
    sizes, firsts = np.abs(steps), np.arange(0, len(steps), STRETCH)
    moved = sizes > 0
    local = np.add.reduceat(np.where(moved, sizes, 0), firsts) / np.add.reduceat(moved, firsts, dtype=int).clip(min=1)
    steps = steps / np.where(local > 0, local, 1).repeat(np.diff(firsts, append=len(steps)))
    fresh, steps, late = moved[1:] & moved[:-1], steps[1:], moved[1:] & (sizes[:-1] == 0)
    one, two = np.abs(steps[fresh]), np.abs(steps[1:] + steps[:-1])[fresh[1:] & fresh[:-1]]
    if not len(two) or not one.var():
        return 0.0
    return float((two.mean() - one.mean()) * (np.abs(steps[late]) - (two.mean() + one.mean()) / 2).sum() / one.var())
