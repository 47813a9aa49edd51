"""From candidate rows to the breaks that stand up between their neighbours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tvnets.breaks.dating import date
from tvnets.breaks.judge import Judge
from tvnets.breaks.labels import describe, evenly_observed
from tvnets.breaks.record import Record, Window
from tvnets.breaks.search import candidates, scan_scores
from tvnets.breaks.significance import compare
from tvnets.breaks.volatility import Swings
from tvnets.events import Break
from tvnets.progress import steps
from tvnets.threads import each

ROUNDS = 4  # of scanning the new regimes; one that finds nothing ends the search sooner
LENIENT = 1.0  # expected false candidates that a first look, without refits, lets through


class Tested(NamedTuple):
    """A candidate, as the window that shows it best. The least is the strongest."""

    p_value: float
    window: Window


Examine = Callable[[Window, Window], Tested]
"""Judges a candidate from the window between its neighbours, and from the part of it that showed it before."""


def find_breaks(
    record: Record, significance: float, max_breaks: int | None = None, near: Sequence[int] | None = None
) -> list[Break]:
    """Screened, dated and labelled breaks: from anywhere in the record, or only from candidates `near` some rows."""
    if max_breaks == 0 or not record.can_split(record.start, record.stop):
        return []
    screen, ends = Screen(record, significance), (record.start, record.stop)
    found: list[Tested] = []
    scanned: set[tuple[int, int]] = set()
    for _ in range(ROUNDS):
        fresh = [rows for rows in pairwise(_edges(found, ends)) if rows not in scanned]
        scanned.update(fresh)
        parts = each(partial(screen.propose, near), fresh, screen.operations)
        new = [candidate for part in steps(parts, "Scanning for breaks", len(fresh)) for candidate in part]
        if not new:
            break
        found = sorted(found + new, key=lambda candidate: candidate.window[1])
        found = _sweep(found, ends, screen.locate, screen.operations)
        found = _prune(found, ends, screen.examine, significance, screen.operations)
    breaks = steps(each(screen.describe, found, screen.operations), "Labelling breaks", len(found))
    strongest = sorted((each for each in breaks if each.p_value <= significance), key=lambda each: each.p_value)
    return sorted(strongest[:max_breaks], key=lambda each: each.row)


def _edges(found: list[Tested], ends: tuple[int, int]) -> list[int]:
    return [ends[0], *(candidate.window[1] for candidate in found), ends[1]]


def _sweep(found: list[Tested], ends: tuple[int, int], examine: Examine, operations: float) -> list[Tested]:
    """Examine every other candidate, and then the rest, so that no two neighbours move at once."""
    found = list(found)
    for first in (0, 1):
        edges, jobs = _edges(found, ends), []
        for k in range(first, len(found), 2):
            start, split, stop = found[k].window
            jobs.append(((edges[k], split, edges[k + 2]), (max(edges[k], start), split, min(edges[k + 2], stop))))
        found[first::2] = list(each(lambda job: examine(*job), jobs, operations))
    return found


def _prune(
    found: list[Tested], ends: tuple[int, int], examine: Examine, level: float, operations: float
) -> list[Tested]:
    """Drop each failing candidate that is weaker than both neighbours, which gives them more rows, until none fails."""
    while True:
        found = _sweep(found, ends, examine, operations)
        p = [-1.0, *(candidate.p_value for candidate in found), -1.0]
        kept = [each for k, each in enumerate(found, 1) if not (p[k] > level and p[k - 1] < p[k] >= p[k + 1])]
        if len(kept) == len(found):
            return found
        found = kept


class Screen:
    """The steps of the search on one record. It remembers each window's date and test."""

    def __init__(self, record: Record, significance: float) -> None:
        self.record, self.significance = record, significance
        self.operations = float(record.lines[-1]) * (record.n_series * (record.lags + 1)) ** 2
        self._date = cache(partial(date, record))
        whole = scan_scores(record, record.start, record.stop)
        self._ready = {(record.start, record.stop): whole}
        self.judge = Judge(record, Swings.of(whole))
        self._pooled = cache(self.judge.pooled)

    def propose(self, near: Sequence[int] | None, rows: tuple[int, int]) -> list[Tested]:
        """Candidates within one regime that survive a first look at its block sums."""
        record, judge = self.record, self.judge
        if not record.can_split(*rows):
            return []
        scores = self._ready.pop(rows, None) or scan_scores(record, *rows)

        @cache
        def test(blocks: Window) -> Tested:
            return Tested(judge.searched(scores.rows(blocks), compare(scores, blocks, judge.swings)), blocks)

        found = [Tested(np.inf, blocks) for blocks in candidates(scores, record.min_length, near)]
        found = _prune(found, (0, len(scores.edges) - 1), lambda *both: min(map(test, both)), LENIENT, 0)
        return [Tested(p_value, scores.rows(blocks)) for p_value, blocks in found]

    def locate(self, _wide: Window, narrow: Window) -> Tested:
        """A first date, so that no candidate is tested beside a neighbour that is off by part of a block."""
        return Tested(np.inf, self._dated(narrow))

    def examine(self, wide: Window, narrow: Window) -> Tested:
        """All rows between the neighbours give the best date. But slow change in them must not hide a sharp break."""
        tested = self._test(self._dated(wide))
        if tested.p_value <= self.significance or narrow == wide:
            return tested
        return min(tested, self._test(self._dated(narrow)))

    def describe(self, found: Tested) -> Break:
        judge, window, pooled = self.judge, found.window, self._pooled(found.window)
        even = evenly_observed(self.record, window)
        if len(even) < self.record.n_series:
            judge = judge.of_series(even)
            pooled = judge.pooled(window)
        kinds, series = describe(judge, window, pooled)
        row, dates, p_value = window[1], self._date(window), max(judge.searched(window, pooled), found.p_value)
        return Break(row, min(dates.earliest, row), max(dates.latest, row), kinds, p_value, series=series)

    def _dated(self, window: Window) -> Window:
        return window[0], self._date(window).row, window[2]

    def _test(self, window: Window) -> Tested:
        start, split, stop = window
        if not (self.record.admits(start, split) and self.record.admits(split, stop)):
            return Tested(np.inf, window)
        return Tested(self.judge.searched(window, self._pooled(window)), window)
