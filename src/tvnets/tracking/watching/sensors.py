"""Sensors that have stopped reporting, or that repeat one value, for far longer than they ever did."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tvnets.core.arrays import Bools, Floats
from tvnets.core.compiled import compiled
from tvnets.core.events import Break
from tvnets.noise.outlier_rule import FEWEST_MOVES, GAUSSIAN_RATE, SHORTEST_STUCK

FAILURES = ("missing", "stuck")
MISSING, STUCK = range(2)

RUNS = np.dtype(
    [
        (name, float)
        for name in (
            "length",  # of the run that is going on
            "count",  # of those that have ended, with any of no length
            "total",  # their rows, beyond the first of equal values
            "longest",  # of the ordinary ones
            "failure",  # the length of the last one that was not
            "down",  # 1 while a run is too long
            "value",  # that is being repeated
            "jitter",  # how far readings may stray from that
        )
    ]
)


@dataclass
class Sensors:
    runs: NDArray[Any]
    """A `RUNS` record for each of `FAILURES` and each series."""

    @classmethod
    def after(cls, tables: list[Floats], healthy: bool = False) -> Self:
        """Knowing the runs in these rows as ordinary ones. If they are `healthy`, far smaller moves count as none."""
        runs = np.zeros((len(FAILURES), tables[0].shape[1]), RUNS)
        if healthy:
            runs["jitter"] = np.min([[_jitter(own) for own in values.T] for values in tables], axis=0)
        for values in tables:
            _follow(np.array(values, order="C"), runs, len(values), False)
            runs["longest"], runs["length"] = np.maximum(runs["longest"], runs["length"]), 0
        return cls(runs)

    def add(self, values: Floats, first: int, watched_from: int, adapt: bool) -> tuple[Bools | None, list[Break]]:
        """Which cells of the rows from `first` on come from a sensor that is down, if any do, and the alarms.

        With `adapt`, the length of a failure that has come twice is taken as ordinary.
        """
        lengths, any_down = _follow(values, self.runs, watched_from - first, adapt)
        if not any_down:
            return None, []
        alarms = []
        for t, kind in np.argwhere((lengths > 0).any(axis=2)).tolist():
            series, raised = np.flatnonzero(lengths[t, kind] > 0), first + t
            row = raised + 1 - int(lengths[t, kind].max())
            alarms.append(Break(row, row, row, (FAILURES[kind],), np.nan, raised, tuple(series.tolist())))
        return np.asarray(lengths.any(axis=1)), alarms


def _jitter(values: Floats) -> float:
    """Half the least range of three readings between moves. So healthy runs stay short, and delay no alarm."""
    seen = values[~np.isnan(values)]
    moved = seen[np.diff(seen, prepend=np.nan) != 0]
    return float(np.ptp(sliding_window_view(moved, 3), axis=1).min()) / 2 if len(moved) > FEWEST_MOVES else 0.0


@compiled
def _follow(values: Floats, runs: NDArray[Any], unwatched: int, adapt: bool) -> tuple[Floats, bool]:
    """For each row, kind and series: the length of a run that has just become too long, and −1 from then on."""
    lengths, any_down = np.zeros((len(values), 2, values.shape[1]), np.float32), False
    for t in range(len(values)):
        for i in range(values.shape[1]):
            value, missing, stuck = values[t, i], runs[MISSING, i], runs[STUCK, i]
            if np.isnan(value):
                missing["length"] += missing["count"] > 0  # a series that has yet to begin is not missing
            else:
                _end(missing, 0, adapt)
                if abs(value - stuck["value"]) > stuck["jitter"]:
                    _end(stuck, 1, adapt)
                    stuck["value"] = value
                stuck["length"] += 1
            for kind in range(2):
                run = runs[kind, i]
                if run["length"] < SHORTEST_STUCK or t < unwatched:
                    continue
                if run["down"]:
                    lengths[t, kind, i], any_down = -1, True
                elif _is_too_long(run):
                    lengths[t, kind, i], run["down"], any_down = run["length"], 1, True
    return lengths, any_down


@compiled
def _is_too_long(run: Any) -> bool:
    """By the rule of `stuck_limit`, with the longest run as the 99th percentile; and by the chance of such a length,
    were lengths exponential, given how few have been seen."""
    if run["count"] <= FEWEST_MOVES or run["length"] < SHORTEST_STUCK * run["longest"] / 2:
        return False
    return bool((run["total"] / (run["total"] + run["length"])) ** run["count"] < GAUSSIAN_RATE)


@compiled
def _end(run: Any, least: int, adapt: bool) -> None:
    length = run["length"]
    if run["down"]:
        length, run["failure"] = min(length, run["failure"]) * adapt, length
    run["longest"], run["count"] = max(run["longest"], length), run["count"] + 1
    run["total"] += max(length - least, 0)
    run["length"] = run["down"] = 0
