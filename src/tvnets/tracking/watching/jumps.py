"""Whether a jump is news. A series that switches on and off jumps all the time."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from tvnets.core.arrays import Bools, Floats
from tvnets.noise.outlier_rule import FAULT_JUMPS, GAUSSIAN_LIMIT, LEFT_OVER, LONGEST_SPIKE, usual_sd


def are_unexpected(earlier: Floats, every: float) -> Bools:
    """For each series, whether its `earlier` rows lead one to expect less than one jump in `every` rows.

    Where most series jump, one that has not kept jumping may be a switch too, whose turn has yet to come.
    """
    rows, counts = max(len(earlier), 1), np.array([_count(values) for values in earlier.T])
    switches = counts > FAULT_JUMPS
    expected = switches * counts / rows
    if switches.any() and 2 * np.count_nonzero(counts) > len(counts):
        rate = counts.mean() / rows
        # The odds of a switch at that rate, against a steady series each of whose jumps was a fault
        chance = expit(counts * np.log(rate * every) - rate * rows)
        expected = np.maximum(expected, chance * rate)
    return np.asarray(expected * every < 1)


def _count(values: Floats) -> int:
    """The gross steps between two levels that each lasted longer than a spike."""
    values, reach = values[~np.isnan(values)], LONGEST_SPIKE
    steps = np.diff(values)
    limit = GAUSSIAN_LIMIT * np.nan_to_num(usual_sd(steps), posinf=0.0)  # where moves are few, any is gross
    at = np.flatnonzero(np.abs(steps) > limit)
    if not len(at):
        return 0
    around = sliding_window_view(np.pad(np.abs(steps), reach), 2 * reach + 1)[at]
    beside = np.delete(around, reach, axis=1).max(axis=1)
    return int(np.count_nonzero(beside < LEFT_OVER * around[:, reach]))
