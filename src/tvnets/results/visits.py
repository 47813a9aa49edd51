"""The visits that make up a path through states, and the switches between them."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.core.events import KINDS, Break, Change
from tvnets.results.context import Context
from tvnets.switching.labelling import Labelling

TAIL = 0.025  # of a switch's date, on each side of its interval
MOST_SERIES = 5


def visit_starts(labels: Ints, context: Context) -> Ints:
    """A new recording starts a new visit."""
    return np.union1d(context.recording_starts, np.flatnonzero(np.diff(labels)) + 1)


def occupancy_table(labels: Ints, n_states: int, context: Context) -> pd.DataFrame:
    """A line for each recording and state."""
    lengths = np.diff(context.recording_starts, append=len(labels))
    cells = labels + n_states * np.repeat(np.arange(len(lengths)), lengths)
    rows, visits = (
        np.bincount(some, minlength=n_states * len(lengths)) for some in (cells, cells[visit_starts(labels, context)])
    )
    recordings = context.recording_of(context.recording_starts.repeat(n_states))
    return pd.DataFrame(
        {
            **({} if recordings is None else {"recording": pd.Index(recordings, tupleize_cols=False)}),
            "state": np.tile(np.arange(n_states), len(lengths)),
            "share": rows / lengths.repeat(n_states),
            "visits": visits,
            "mean_stay": rows / np.where(visits > 0, visits, np.nan),
        }
    )


def switches(found: Labelling, changes: Mapping[tuple[int, int], Sequence[Change]], context: Context) -> list[Break]:
    """The changes of state within recordings.

    An interval starts after the new state was last ruled out, and ends when the old one first is.
    """
    starts, chances = visit_starts(found.labels, context), found.probabilities
    within = np.flatnonzero(~np.isin(starts, context.recording_starts))
    rows, previous, following = starts[within], starts[within - 1], np.append(starts, len(chances))[within + 1]
    old, new, earliest, latest = found.labels[rows - 1], found.labels[rows], rows.copy(), rows.copy()
    for k, column in enumerate(chances.T):
        absent = np.concatenate([[-1], np.flatnonzero(column < TAIL), [len(column)]])
        earliest[new == k] = absent[absent.searchsorted(rows[new == k]) - 1] + 1
        latest[old == k] = absent[absent.searchsorted(rows[old == k])]
    earliest, latest = np.maximum(earliest, previous + 1), np.minimum(latest, following - 1)
    traits = {pair: _traits(between) for pair, between in changes.items()}
    breaks = []
    for row, low, high, a, b in np.column_stack([rows, earliest, latest, old, new]).tolist():
        kinds, series = traits[min(a, b), max(a, b)]
        breaks.append(Break(row, low, high, kinds, np.nan, None, series, float(found.distances[a, b])))
    return breaks


def _traits(changes: Sequence[Change]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The kinds of edge that differ, and the series that have most of them."""
    direct = [change for change in changes if change.kind in KINDS]
    ends = Counter(end for change in direct for end in (change.source, change.target))
    kinds = tuple(kind for kind in KINDS if any(change.kind == kind for change in direct))
    return kinds, tuple(series for series, _ in ends.most_common(MOST_SERIES))
