"""How a column of numbers moves from row to row, which tells a counter or a label from a series."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.data.clock import SHORTEST_RECORDING

FEWEST_TICKS = 10  # fewer values of a series can rise throughout, or lie on a line, by chance
MOST = 0.7  # share of a counter's steps that are of one; the rest skip rows
NEARLY_ALL = 0.95
LOPSIDED = 1.2  # rises for each fall: about one in a series, and more in a counter that reaches 3 and often skips
SCREENED_ROWS = 200


def suspects(columns: Mapping[Hashable, Floats]) -> list[Hashable]:
    """The columns that could be counters or sorted labels, judged by their first rows and then by all."""
    if not columns:
        return []
    passed = may_count(np.array([column[:SCREENED_ROWS] for column in columns.values()]).T)
    return [
        name
        for (name, column), may in zip(columns.items(), passed, strict=True)
        if may and may_count(column[:, None])[0] and np.nanmax(column) > np.nanmin(column)
    ]


def may_count(columns: Floats) -> Bools:
    """Which of (rows, columns) could be counters or sorted labels. It is cheap, and lets few series through."""
    first = columns[:FEWEST_TICKS]
    with np.errstate(invalid="ignore", over="ignore"):
        may: Bools = are_whole(first) | (np.abs(np.nansum(np.sign(np.diff(first, axis=0)), axis=0)) > FEWEST_TICKS / 2)
        if not may.any():
            return may
        columns = columns[:, may]
        steps = np.diff(columns, axis=0)
        sizes = np.abs(steps)
        rises, falls, known = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0), np.isfinite(steps).sum(axis=0)
        steady = (np.abs(np.diff(sizes, axis=0)) < 0.01 * sizes[1:]).sum(axis=0) > MOST * known
    lopsided = np.maximum(rises, falls) >= LOPSIDED * np.minimum(rises, falls)
    by_one = are_whole(columns) & lopsided & ((sizes <= 1).sum(axis=0) >= known / 4)
    may[may] = (known >= FEWEST_TICKS - 1) & (by_one | steady | (rises == known))
    return may


def are_whole(columns: Floats) -> Bools:
    """Which columns hold no fraction."""
    return np.asarray(~(np.floor(columns) < columns).any(axis=0))


class Steps:
    """The steps between a column's values, past those that are missing.

    An array of `boundaries` has a flag for each two neighbouring rows, which is set where a run of rows ends.
    """

    def __init__(self, column: Floats, is_text: bool = False) -> None:
        self.n_rows, self.is_text = len(column), is_text
        self.rows = np.flatnonzero(np.isfinite(column))
        self.values = column[self.rows]
        self.steps = np.diff(self.values)
        self.rises, self.falls = self.steps[self.steps > 0], np.flatnonzero(self.steps < 0)

    @cached_property
    def is_whole(self) -> bool:
        return bool(are_whole(self.values))

    @cached_property
    def changes(self) -> Bools:
        return self.boundaries(self.steps != 0)

    @cached_property
    def run_lengths(self) -> Floats:
        return np.diff(np.flatnonzero(self.steps) + 1.0, prepend=0, append=len(self.values))

    def boundaries(self, steps: Bools) -> Bools:
        boundaries = np.zeros(self.n_rows - 1, dtype=bool)
        boundaries[self.rows[1:][steps] - 1] = True
        return boundaries

    def crosses(self, boundaries: Bools) -> Bools:
        """For each step, whether it passes a boundary."""
        return np.diff(np.append(0, boundaries.cumsum())[self.rows]) > 0

    def share_of_changes_at(self, boundaries: Bools) -> float:
        """The share of its changes that lie at boundaries. 0 if it is not seen to hold still between them."""
        crosses = self.crosses(boundaries)
        held = 4 * np.count_nonzero(~crosses) >= len(crosses) and self.steps.any()
        return float(crosses[self.steps != 0].mean()) if held else 0.0

    def rises_within(self, boundaries: Bools) -> bool:
        """Whether it is a whole number that rises from each row to the next, but for the boundaries."""
        within = self.steps[~self.crosses(boundaries)]
        return not self.is_text and self.is_whole and len(within) >= FEWEST_TICKS and (within > 0).mean() >= NEARLY_ALL

    @cached_property
    def names_runs(self) -> bool:
        """Whether each value has one run of rows, as a person's number does."""
        runs = len(self.run_lengths)
        return self.is_whole and 1 < runs <= len(self.values) / 2 and runs == len(np.unique(self.values))

    @property
    def has_long_runs(self) -> bool:
        return bool(np.quantile(self.run_lengths, 0.25) >= SHORTEST_RECORDING)

    @property
    def run_spread(self) -> float:
        """The standard deviation of the runs' lengths over their mean. Of many, the first and last may be cut short."""
        lengths = self.run_lengths[1:-1] if len(self.run_lengths) >= FEWEST_TICKS else self.run_lengths
        return float(lengths.std() / lengths.mean())

    @property
    def alternates(self) -> bool:
        """Morning and evening: 1, 2, 1, 2."""
        two_values = not self.is_text and len(self.steps) >= FEWEST_TICKS and np.ptp(self.values) == 1
        return bool(two_values and self.steps.all())

    def starts_within(self, step: float) -> bool:
        """Whether its least value is zero or the first step from it."""
        return bool(0 <= self.values.min() <= 1.01 * step)

    def rises_by_one(self, share: float) -> bool:
        return bool(len(self.rises) and np.mean(self.rises == 1) >= share)

    @property
    def falls_to_start(self) -> bool:
        """Whether it falls only to start again."""
        starts = self.values[self.falls + 1]
        return not len(starts) or bool(np.median(starts) - self.values.min() <= np.ptp(self.values) / 4)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it moves on at every row by the same step. A cumulative count or a population moves unevenly."""
        moves = self.rises if len(self.rises) else -self.steps[self.falls]
        if len(self.values) < max(FEWEST_TICKS, self.n_rows / 2) or not len(moves):
            return False
        usual, restarts = float(np.median(moves)), len(self.falls) if len(self.rises) else 0
        # A controller's ramp is nearly even too, so only a clock that starts from zero may be rounded.
        even = float(np.mean(np.abs(moves - usual) < usual * (0.01 if self.starts_within(usual) else 1e-6)))
        always = len(moves) + restarts >= NEARLY_ALL * len(self.steps)
        if not restarts:
            return always and even >= NEARLY_ALL
        always &= bool(self.values[0] <= self.values[1:].max() + usual)  # it did not just fall from a wild first value
        return always and even >= MOST and len(moves) >= LOPSIDED * restarts and self.falls_to_start

    def counts_runs(self, spread: float) -> bool:
        """Whether it counts from 0 or 1 in runs whose lengths vary by less than `spread`, unlike rare events."""
        onward = len(self.rises) >= max(2, LOPSIDED * len(self.falls)) and self.rises_by_one(MOST)
        even = onward and 2 * len(self.run_lengths) <= len(self.values) and self.run_spread < spread
        return even and self.starts_within(1) and self.falls_to_start
