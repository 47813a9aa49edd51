"""From candidate rows to the breaks that stand up between their neighbours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

import numpy as np

from tvnets.breaks.dating import date
from tvnets.breaks.labels import describe, evenly_observed
from tvnets.breaks.record import Record
from tvnets.breaks.scores import Lens
from tvnets.breaks.search import candidates, scan_scores
from tvnets.breaks.significance import Comparison, Window, compare, compare_rows, searched
from tvnets.events import Break
from tvnets.progress import steps
from tvnets.threads import each

ROUNDS = 4  # of scanning the new regimes; one that finds nothing ends the search sooner
LENIENT = 1.0  # expected false candidates that a first look, without refits, lets through


def find_breaks(
    record: Record, significance: float, max_breaks: int | None = None, near: Sequence[int] | None = None
) -> list[Break]:
    """Screened, dated and labelled breaks: from anywhere in the record, or only from candidates `near` some rows."""
    screen, edges, scanned = Screen(record), [record.start, record.stop], set()
    for _ in range(ROUNDS):
        fresh = [rows for rows in pairwise(edges) if rows not in scanned]
        scanned.update(fresh)
        parts = each(lambda rows: screen.propose(*rows, near), fresh, screen.operations)
        found = [row for part in steps(parts, "Scanning for breaks", len(fresh)) for row in part]
        if not found:
            break
        edges = prune(sorted(edges + found), screen.p_values, significance, screen.redate)
    breaks = list(each(screen.describe, windows(edges), screen.operations))
    strongest = sorted((found for found in breaks if found.p_value <= significance), key=lambda found: found.p_value)
    return sorted(strongest[:max_breaks], key=lambda found: found.row)


def windows(edges: list[int]) -> list[Window]:
    """Each inner edge between its neighbours."""
    return list(zip(edges, edges[1:], edges[2:], strict=False))


def prune(
    edges: list[int],
    p_values: Callable[[list[Window]], list[float]],
    level: float,
    move: Callable[[list[int]], list[int]] = list,
) -> list[int]:
    """Drop each failing edge that is weaker than both neighbours, until none fails. The others may then pass."""
    while True:
        edges = move(edges)
        p = [-1.0, *p_values(windows(edges)), -1.0]
        failing = {k for k in range(1, len(edges) - 1) if p[k] > level and p[k - 1] < p[k] >= p[k + 1]}
        if not failing:
            return edges
        edges = [edge for k, edge in enumerate(edges) if k not in failing]


class Screen:
    """The steps of the search on one record. It remembers each window's date and test."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.operations = float(record.lines[-1]) * (record.n_series * (record.lags + 1)) ** 2
        self._date = cache(partial(date, record))
        self._compare = cache(partial(_compare_pooled, record))

    def propose(self, start: int, stop: int, near: Sequence[int] | None) -> list[int]:
        """Candidates within one regime that survive a first look at its block sums."""
        record = self.record
        if not (stop - start >= 2 * record.min_length and record.admits(start, stop)):
            return []
        scores = scan_scores(record, start, stop)

        @cache
        def p_value(window: Window) -> float:
            first, split, last = scores.edges[list(window)].tolist()
            return searched(record, (first, split, last), compare(scores, window))

        edges = [0, *candidates(scores, record.min_length, near), len(scores.edges) - 1]
        kept = prune(edges, lambda some: list(map(p_value, some)), LENIENT)
        return [int(scores.edges[edge]) for edge in kept[1:-1]]

    def redate(self, edges: list[int]) -> list[int]:
        """Move every other edge to its likeliest row, then the rest, and once more with the better fits."""
        edges = list(edges)
        for first in (0, 1, 0, 1):
            dates = each(self._date, windows(edges)[first::2], self.operations)
            edges[first + 1 : -1 : 2] = [found.row for found in dates]
        return edges

    def p_values(self, some: list[Window]) -> list[float]:
        return list(steps(each(self._p_value, some, self.operations), "Testing breaks", len(some)))

    def describe(self, window: Window) -> Break:
        record, pooled = self.record, self._compare(window)
        if even := evenly_observed(record, window):
            record, pooled = even, _compare_pooled(even, window)
        kinds, series = describe(record, window, pooled)
        row, found = window[1], self._date(window)
        p_value = max(searched(record, window, pooled), self._p_value(window))
        return Break(row, min(found.earliest, row), max(found.latest, row), kinds, p_value, series=series)

    def _p_value(self, window: Window) -> float:
        start, split, stop = window
        if not (self.record.admits(start, split) and self.record.admits(split, stop)):
            return np.inf
        return searched(self.record, window, self._compare(window))


def _compare_pooled(record: Record, window: Window) -> Comparison:
    return compare_rows(record, window, {window[0]: Lens.of(record.stretch(window[0], window[2]))})
