"""Series that switch on and off. They jump all the time, so their jumps are neither outliers nor news."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.noise.outlier_rule import FAULT_JUMPS, GAUSSIAN_LIMIT, LEFT_OVER, LONGEST_SPIKE, OutlierLimits, usual_sd

SWITCH_ROWS = 256  # a series that jumps once in so many rows does so by nature


def are_unexpected(earlier: Floats, every: float) -> Bools:
    """For each series, whether its `earlier` rows lead one to expect less than one jump in `every` rows.

    Where most series jump, at more times than one fault explains, any may be a switch whose turn has yet to come.
    """
    jumps = [lasting_jumps(values) for values in earlier.T]
    rows, counts = max(len(earlier), 1), np.array([len(at) for at in jumps])
    expected = (counts > FAULT_JUMPS) * counts / rows
    times = np.count_nonzero(np.diff(np.sort(np.concatenate(jumps)), prepend=-np.inf) > LONGEST_SPIKE)
    if times > FAULT_JUMPS and 2 * np.count_nonzero(counts) > len(counts):
        rate = counts.mean() / rows
        # The odds of a switch at that rate, against a steady series each of whose jumps was a fault
        chance = expit(counts * np.log(rate * every) - rate * rows)
        expected = np.maximum(expected, chance * rate)
    return np.asarray(expected * every < 1)


def switch_limits(values: Floats, limits: OutlierLimits) -> Floats:
    """For a series that jumps once in SWITCH_ROWS or more often, a limit that such jumps do not reach. Or 0."""
    sizes, found = np.abs(np.diff(values, axis=0)) / limits.sd, np.zeros(len(limits.sd))
    often = np.count_nonzero(sizes > GAUSSIAN_LIMIT, axis=0) * SWITCH_ROWS >= len(values)
    for j in np.flatnonzero(often & (limits.orders == 0)):
        lasting = sizes[lasting_jumps(values[:, j]) - 1, j]
        if len(lasting := lasting[~np.isnan(lasting)]) * SWITCH_ROWS >= len(values):
            found[j] = 2 * np.median(lasting)
    return found


def lasting_jumps(values: Floats) -> Ints:
    """The rows that gross steps lead to, between two levels that each lasted longer than a spike."""
    seen, reach = np.flatnonzero(~np.isnan(values)), LONGEST_SPIKE
    steps = np.diff(values[seen])
    limit = GAUSSIAN_LIMIT * np.nan_to_num(usual_sd(steps), posinf=0.0)  # where moves are few, any is gross
    at = np.flatnonzero(np.abs(steps) > limit)
    if not len(at):
        return at
    around = sliding_window_view(np.pad(np.abs(steps), reach), 2 * reach + 1)[at]
    beside = np.delete(around, reach, axis=1).max(axis=1)
    return np.asarray(seen[at[beside < LEFT_OVER * around[:, reach]] + 1])
