"""Columns that number people, days or rows, whatever they are called. They give recordings and times, and no series."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats
from tvnets.data.clock import ticks
from tvnets.io.counting import FEWEST_TICKS, MOST, NEARLY_ALL, SCREENED_ROWS, Steps, are_whole, may_count
from tvnets.io.numeric_times import UNIX_SECONDS
from tvnets.io.time_columns import is_rounded_clock
from tvnets.io.time_parts import PLACE, part_of

DAY = re.compile(r"(?i)(?:\w*[ _.]|study)?(?:day|tag|dag|jour)(?:[ _.]?(?:no|nr|num|number|id|index|count|var))?")
CALENDAR = re.compile(r"(?i)week|weekday|dow|day.?of.?week")
BYTE = 128  # rows from which a counter that restarts has more likely overflowed than begun a trial
ANSWERED = 1 / 3  # the least share of a prompt counter's steps that rise, and of those that rise by one


@dataclass(frozen=True)
class Identifiers:
    recording: list[Hashable] = field(default_factory=list)
    time: list[Hashable] = field(default_factory=list)
    """Counters that make a time, the slowest first. Beside a clock, one that orders the rows of one date."""
    every: list[Hashable] = field(default_factory=list)
    """Those, and the ones that have no further use."""
    restart: bool = False
    """Whether a counter was seen to start again."""


def suspects(columns: Mapping[Hashable, Floats]) -> list[Hashable]:
    """The columns that are worth a closer look, by their first rows and then by all."""
    if not columns:
        return []
    passed = may_count(np.column_stack([column[:SCREENED_ROWS] for column in columns.values()]))
    names = [name for name, may in zip(columns, passed, strict=True) if may]
    return [
        name
        for name in names
        if may_count(columns[name][:, None])[0] and np.nanmax(columns[name]) > np.nanmin(columns[name])
    ]


def identify(
    numbers: Mapping[Hashable, Floats],
    texts: Mapping[Hashable, Floats],
    times: pd.Index | None,
    edges: Bools,
    whole: bool,
) -> Identifiers:
    """Look among columns of numbers, and of labels as codes. `edges` part the recordings that are known already.

    Unless the `whole` table is at hand, a column that moves slowly is an identifier only on a counter's evidence.
    """
    clock = None if times is None else ticks(times)
    if times is not None and clock is not None and np.sign(np.diff(clock)).sum() < 0:
        numbers, texts = ({name: column[::-1] for name, column in some.items()} for some in (numbers, texts))
        times, clock, edges = times[::-1], clock[::-1], edges[::-1]
    counters = {name: Steps(numbers[name]) for name in suspects(numbers)}
    if not counters and not edges.any() and (clock is None or (np.diff(clock) > 0).all()):
        return Identifiers()
    labels = {name: Steps(column, is_text=True) for name, column in texts.items()}
    labels |= {
        name: counters.get(name) or Steps(column)
        for name, column in numbers.items()
        if are_whole(column[:SCREENED_ROWS])
    }
    if clock is None:
        found, edges = _without_clock(counters, labels, _leading(numbers, counters), edges, whole)
    else:
        found, edges = _beside_clock(np.diff(clock), labels, edges)
        found = replace(found, every=_counting_days(times, labels, edges))
    every = [name for name, steps in counters.items() if steps.counts_rows or (whole and steps.counts_runs)]
    every += [name for name, steps in labels.items() if steps.is_whole and edges.any() and steps.changes_at(edges) == 1]
    return replace(found, every=list(dict.fromkeys([*found.recording, *found.time, *found.every, *every])))


def _leading(names: Iterable[Hashable], counters: Mapping[Hashable, Steps]) -> list[Hashable]:
    """The columns up to the first that does not count the rows."""
    leading = []
    for name in names:
        leading.append(name)
        if name not in counters or not counters[name].counts_rows:
            break
    return leading


def _beside_clock(steps: Floats, labels: Mapping[Hashable, Steps], edges: Bools) -> tuple[Identifiers, Bools]:
    """A label names recordings if time goes back where it changes."""
    back, recording = steps < 0, []
    back &= back.sum() <= (1 - MOST) * np.count_nonzero(steps)  # shuffled rows show nothing
    if back.any() and not edges.any():
        people = {
            name: label
            for name, label in labels.items()
            if label.names_runs and label.has_long_runs
            if (label.changes & back).sum() >= max(MOST * back.sum(), label.changes.sum() / 4)
        }
        recording = _person(people)
    edges = edges | back | (labels[recording[0]].changes if recording else False)
    tied = (steps == 0) & ~edges
    if tied.mean() < ANSWERED:
        return Identifiers(recording), edges
    most = np.diff(np.flatnonzero(~tied), prepend=-1, append=len(tied)).max()
    finer = [name for name, label in labels.items() if label.rises_within(~tied) and len(set(label.values)) <= 2 * most]
    return Identifiers(recording, finer[:1]), edges


def _counting_days(times: pd.Index, labels: Mapping[Hashable, Steps], edges: Bools) -> list[Hashable]:
    """Numbers of days and of prompts, which the dates give away however many prompts were skipped."""
    if isinstance(times, pd.DatetimeIndex):
        dates = np.diff(times.tz_localize(None).to_numpy("M8[D]")) != np.timedelta64(0)
        edges = edges | dates if dates.mean() < MOST else edges
    return [
        name
        for name, label in labels.items()
        if edges.any() and label.rises_by_one(ANSWERED) and label.starts_within(1)
        if label.rises_within(edges)
        or (label.changes_at(edges) == 1 and label.rises_by_one(MOST) and (label.steps > 0).sum() >= MOST * edges.sum())
    ]


def _without_clock(
    counters: Mapping[Hashable, Steps],
    labels: Mapping[Hashable, Steps],
    leading: list[Hashable],
    edges: Bools,
    whole: bool,
) -> tuple[Identifiers, Bools]:
    """The counter that restarts most often, where slower columns account for that, is the finest part of the time."""
    restarting = {name: steps for name, steps in counters.items() if len(steps.falls) and len(steps.rises)}
    restarting |= {name: steps for name, steps in labels.items() if _alternates(steps)}
    nestings = [nesting for name, steps in restarting.items() if (nesting := _nested(name, steps, labels, edges))]
    nestings.sort(key=lambda nesting: (not nesting.explained, -len(nesting.found.time)))
    if nestings and (nestings[0].found.time or nestings[0].found.recording):
        return nestings[0].found, nestings[0].edges
    clocks = [name for name, steps in counters.items() if _is_clock(steps, name in leading)]
    time = sorted(clocks, key=lambda name: counters[name].is_whole)[:1]
    people = {
        name: steps for name, steps in counters.items() if whole and _is_sorted_label(name, steps, name in leading)
    }
    recording = [] if edges.any() or nestings else _person(people)
    edges = edges | (people[recording[0]].changes if recording else False)
    return Identifiers(recording, time, clocks, restart=bool(nestings)), edges


def _alternates(steps: Steps) -> bool:
    """Morning and evening: 1, 2, 1, 2."""
    return (
        not steps.is_text and len(steps.steps) >= FEWEST_TICKS and np.ptp(steps.values) == 1 and bool(steps.steps.all())
    )


def _is_clock(steps: Steps, leads: bool) -> bool:
    """Skipped rows and rounding are allowed for where the place or the first value speaks for a clock."""
    if len(steps.falls) or steps.counts_rows:
        return not len(steps.falls)
    likely = leads or steps.starts_within(steps.rises.max()) or steps.values[0] > UNIX_SECONDS[0]
    return (leads and steps.numbers_rows) or (likely and is_rounded_clock(steps.values))


def _is_sorted_label(name: Hashable, steps: Steps, leads: bool) -> bool:
    """Long runs of rising numbers that count from 0 or 1, or stand before the series. A step from 0 to 1 is a dummy."""
    if not steps.names_runs or len(steps.falls) or not steps.has_long_runs or _tells_time(name):
        return False
    if steps.starts_within(1):
        return steps.values[-1] > 1 and ((leads and steps.values[0] == 1) or steps.has_even_runs)
    return leads or np.ptp(steps.run_lengths) == 0


def _tells_time(name: Hashable) -> bool:
    return bool(part_of(name) or DAY.fullmatch(str(name)) or CALENDAR.fullmatch(str(name)))


def _person(labels: Mapping[Hashable, Steps]) -> list[Hashable]:
    """The label with the most runs, since people are nested in groups. A sorted one comes before an age or a score."""
    return sorted(labels, key=lambda name: (-len(labels[name].run_lengths), len(labels[name].falls) > 0))[:1]


@dataclass(frozen=True)
class _Nesting:
    found: Identifiers
    edges: Bools
    explained: bool
    """Whether a recording or a slower counter moves on at every restart."""


def _nested(name: Hashable, counter: Steps, labels: Mapping[Hashable, Steps], known: Bools) -> _Nesting | None:
    """A counter within days within people. None if it is not clearly a counter, and nothing slower shows it to be."""
    likely = len(counter.rises) >= ANSWERED * len(counter.steps) and counter.rises_by_one(ANSWERED)
    if not (counter.counts_rows or likely):
        return None
    restarts = counter.edges(counter.steps <= 0)
    slower = {
        other: label
        for other, label in labels.items()
        if other != name and label.changes_at(restarts) >= MOST and (label.names_runs or label.rises_by_one(MOST))
    }
    people = {other: label for other, label in slower.items() if label.names_runs and not _tells_time(other)}
    recording = [] if known.any() else _person(people)
    edges = known | (people[recording[0]].changes if recording else False)
    time, runs, left = [name], edges | restarts, restarts & ~edges
    wraps = _wraps(name, counter)
    while left.any() and not wraps and counter.is_whole and 0 <= counter.values.min() <= counter.values.max() < PLACE:
        levels = {
            other: label
            for other, label in slower.items()
            if other not in time and not label.is_text and label.edges(label.steps > 0)[left].mean() >= 1 / 2
            if label.changes[left].mean() >= NEARLY_ALL
        }
        if not levels:
            break
        level = min(levels, key=lambda other: len(levels[other].falls))
        counter = levels[level]
        time, runs, left = [level, *time], runs | counter.changes, counter.edges(counter.steps < 0) & ~edges
    explained = left.sum() <= (1 - NEARLY_ALL) * restarts.sum()
    if not explained and not (len(time) > 1 or counter.counts_rows):
        return None
    if wraps and left.any():
        return _Nesting(Identifiers(recording, [], [name], restart=True), edges, False)
    return _Nesting(Identifiers(recording, time, restart=True), runs, bool(explained))


def _wraps(name: Hashable, counter: Steps) -> bool:
    """Whether it runs on through its restarts, as a clock's hours or a byte do, and unlike the rows of trials."""
    if not len(counter.falls) or DAY.fullmatch(str(name)):
        return False
    low, high = counter.values.min(), counter.values.max()
    period, cut = high - low + 1, counter.values[0] != low or counter.values[-1] != high
    if _tells_time(name) or not counter.is_whole or (counter.values[counter.falls] == high).mean() < MOST:
        return _tells_time(name)
    overflows = low == 0 and period >= BYTE and (cut or np.log2(period).is_integer())
    return bool(overflows or (low == 0 and period == 24))
