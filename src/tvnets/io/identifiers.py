"""Columns that number people, days or rows, whatever they are called. They give recordings and times, and no series.

An identifier is a counter, a sorted label, or a whole number that is constant between a counter's restarts. Where the
table has times, they show where recordings and days end. Otherwise the counters do, and become the time.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats
from tvnets.data.clock import ticks
from tvnets.io.counting import FEWEST_TICKS, MOST, NEARLY_ALL, SCREENED_ROWS, Steps, are_whole, suspects
from tvnets.io.diary import DAY, has_few_rows_a_day
from tvnets.io.numeric_times import UNIX_SECONDS, is_unix_time
from tvnets.io.time_columns import is_rounded_clock
from tvnets.io.time_parts import PLACE, part_of

CALENDAR = re.compile(r"(?i)week|weekday|dow|day.?of.?week")
BYTE = 128  # rows from which a counter that restarts has more likely overflowed than begun a trial
ANSWERED = 1 / 3  # the least share of a diary's prompts that have a row
EVEN = 0.6  # how much the lengths of days and of recordings vary; between chance events it is near 1
EXACT = 0.15  # how much those of weeks and months do

Columns = Mapping[Hashable, Steps]


@dataclass(frozen=True)
class Identifiers:
    boundaries: Bools
    """Between each two rows, whether a recording or a day ends there."""
    recording: list[Hashable] = field(default_factory=list)
    time: list[Hashable] = field(default_factory=list)
    """Counters that make a time, the slowest first. Beside times, one that orders the rows of one date."""
    others: list[Hashable] = field(default_factory=list)
    restarts: bool = False
    """Whether a counter was seen to start again."""

    @property
    def names(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.recording, *self.time, *self.others]))


def identify(
    numbers: Mapping[Hashable, Floats],
    texts: Mapping[Hashable, Floats],
    times: pd.Index | None,
    known: Bools,
    complete: bool,
) -> Identifiers:
    """Look among columns of numbers, and of text as codes. `known` has the boundaries of recordings found by name.

    Unless the table is `complete`, a column that moves slowly is an identifier only on a counter's evidence.
    """
    clock = None if times is None else ticks(times)
    if times is not None and clock is not None and np.sign(np.diff(clock)).sum() < 0:
        numbers, texts = ({name: column[::-1] for name, column in some.items()} for some in (numbers, texts))
        times, clock, known = times[::-1], clock[::-1], known[::-1]
    counters = {name: Steps(numbers[name]) for name in suspects(numbers)}
    if not counters and not known.any() and (clock is None or (np.diff(clock) > 0).all()):
        return Identifiers(known)
    labels = {name: Steps(column, is_text=True) for name, column in texts.items()}
    labels |= {
        name: counters.get(name) or Steps(column)
        for name, column in numbers.items()
        if are_whole(column[:SCREENED_ROWS])
    }
    if clock is not None:
        found = _beside_times(np.diff(clock), labels, known)
        found.others.extend(_days_and_prompts(times, labels, found.boundaries))
    else:
        found = _without_times(counters, labels, _leading(numbers, counters), known, complete)
    spread = EVEN if clock is None else EXACT
    for name, steps in counters.items():
        if steps.counts_rows or is_unix_time(steps.values) or (complete and steps.counts_runs(spread)):
            found.others.append(name)
    if found.boundaries.any():
        constant = [name for name, steps in labels.items() if steps.share_of_changes_at(found.boundaries) == 1]
        found.others.extend(name for name in constant if labels[name].is_whole)
    return found


def _beside_times(steps: Floats, labels: Columns, known: Bools) -> Identifiers:
    """A label names recordings if time goes back where it changes, and a counter may order the rows of one time."""
    back = steps < 0
    back &= back.sum() <= (1 - MOST) * np.count_nonzero(steps)  # shuffled rows show nothing
    people = {
        name: label
        for name, label in labels.items()
        if label.names_runs and label.has_long_runs
        if (label.changes & back).sum() >= max(MOST * back.sum(), label.changes.sum() / 4)
    }
    recording, boundaries = _recording(people, known)
    boundaries = boundaries | back
    tied = (steps == 0) & ~boundaries
    if tied.mean() < ANSWERED:
        return Identifiers(boundaries, recording)
    most = np.diff(np.flatnonzero(~tied), prepend=-1, append=len(tied)).max()
    finer = [name for name, label in labels.items() if label.rises_within(~tied) and len(set(label.values)) <= 2 * most]
    return Identifiers(boundaries, recording, finer[:1])


def _days_and_prompts(times: pd.Index, labels: Columns, boundaries: Bools) -> list[Hashable]:
    """Counters that the dates give away, however many prompts were skipped: they move on or restart with the date."""
    if isinstance(times, pd.DatetimeIndex):
        new_day = np.diff(times.tz_localize(None).to_numpy("M8[D]")) != np.timedelta64(0)
        boundaries = boundaries | new_day if new_day.mean() < MOST else boundaries

    def counts_days(label: Steps) -> bool:
        daily = len(label.rises) >= MOST * boundaries.sum()
        return daily and label.rises_by_one(MOST) and label.share_of_changes_at(boundaries) == 1

    return [
        name
        for name, label in labels.items()
        if boundaries.any() and label.rises_by_one(ANSWERED) and label.starts_within(1)
        if label.rises_within(boundaries) or counts_days(label)
    ]


def _without_times(
    counters: Columns, labels: Columns, leading: list[Hashable], known: Bools, complete: bool
) -> Identifiers:
    """Prompts within days within people. Failing that, days within people, or else a clock and a sorted label."""
    restarting = {name: steps for name, steps in counters.items() if len(steps.falls) and len(steps.rises)}
    restarting |= {name: steps for name, steps in labels.items() if steps.alternates}
    nestings = [nesting for name, steps in restarting.items() if (nesting := _nested(name, steps, labels, known))]
    if nestings:
        # The one whose restarts are accounted for, and then the one with the most levels.
        found, _ = max(nestings, key=lambda nesting: (nesting[1], len(nesting[0].time)))
        if found.time or found.recording:
            return found
    for name, steps in counters.items():
        if steps.counts_runs(EVEN) and (found_days := _days(name, steps, labels, known)):
            return found_days
    clocks = [name for name, steps in counters.items() if _is_clock(steps, name in leading)]
    people = {
        name: steps
        for name, steps in counters.items()
        if complete and not nestings and _is_sorted_label(name, steps, name in leading)
    }
    recording, boundaries = _recording(people, known)
    time = sorted(clocks, key=lambda name: counters[name].is_whole)[:1]
    return Identifiers(boundaries, recording, time, clocks, restarts=bool(nestings))


def _nested(name: Hashable, counter: Steps, labels: Columns, known: Bools) -> tuple[Identifiers, bool] | None:
    """A counter with the slower columns that move when it restarts, and whether they account for all its restarts.

    None if it is not clearly a counter, and nothing slower shows it to be one.
    """
    likely = len(counter.rises) >= ANSWERED * len(counter.steps) and counter.rises_by_one(ANSWERED)
    if not (counter.counts_rows or likely):
        return None
    restarts = counter.boundaries(counter.steps <= 0)
    slower = {other: label for other, label in labels.items() if label.share_of_changes_at(restarts) >= MOST}
    counting = [other for other, label in slower.items() if not label.is_text and label.rises_by_one(MOST)]
    recording, ends = _recording(_people(slower), known)
    time, boundaries, left, wraps = [name], ends | restarts, restarts & ~ends, _wraps(name, counter)
    while left.any() and not wraps and counter.is_whole and 0 <= counter.values.min() <= counter.values.max() < PLACE:
        levels = [other for other in counting if other not in time and slower[other].changes[left].mean() >= NEARLY_ALL]
        if not levels:
            break
        level = min(levels, key=lambda other: len(slower[other].falls))
        counter = slower[level]
        time, boundaries = [level, *time], boundaries | counter.changes
        left = counter.boundaries(counter.steps < 0) & ~ends
    explained = bool(left.sum() <= (1 - NEARLY_ALL) * restarts.sum())
    if not (explained or len(time) > 1 or counter.counts_rows):
        return None
    if wraps and left.any():
        return Identifiers(ends, recording, others=[name], restarts=True), False
    return Identifiers(boundaries, recording, time, restarts=True), explained


def _days(name: Hashable, days: Steps, labels: Columns, known: Bools) -> Identifiers | None:
    """A counter with several rows at each count is the time if it restarts with each person, or counts days."""
    if len(days.values) < days.n_rows:
        return None
    restarts = days.boundaries(days.steps < 0)
    people = {other: label for other, label in _people(labels).items() if np.array_equal(label.changes, restarts)}
    recording, ends = _recording(people, known)
    with_people = restarts.any() and np.array_equal(ends, restarts)
    if with_people or (DAY.fullmatch(str(name)) and has_few_rows_a_day(days.changes)):
        return Identifiers(ends | days.changes, recording, [name], restarts=True)
    return None


def _wraps(name: Hashable, counter: Steps) -> bool:
    """Whether it runs on through its restarts, as a clock's hours or a byte do, and unlike the rows of trials."""
    if not len(counter.falls) or DAY.fullmatch(str(name)):
        return False
    if _is_calendar(name):
        return True
    high = counter.values.max()
    if not counter.is_whole or counter.values.min() != 0 or (counter.values[counter.falls] == high).mean() < MOST:
        return False
    cut_short = counter.values[0] != 0 or counter.values[-1] != high
    return bool(high + 1 == 24 or (high + 1 >= BYTE and (cut_short or np.log2(high + 1).is_integer())))


def _leading(names: Iterable[Hashable], counters: Columns) -> list[Hashable]:
    """The columns up to the first that does not count the rows."""
    leading = []
    for name in names:
        leading.append(name)
        if name not in counters or not counters[name].counts_rows:
            break
    return leading


def _is_clock(steps: Steps, leads: bool) -> bool:
    """Skipped rows and rounding are allowed for where the place or the first value speaks for a clock."""
    if len(steps.falls):
        return False
    skips_rows = len(steps.rises) == len(steps.steps) >= FEWEST_TICKS and steps.rises_by_one(MOST)
    likely = leads or steps.starts_within(steps.rises.max()) or steps.values[0] > UNIX_SECONDS[0]
    return steps.counts_rows or (leads and skips_rows) or (likely and is_rounded_clock(steps.values))


def _is_sorted_label(name: Hashable, steps: Steps, leads: bool) -> bool:
    """Long runs of rising numbers that stand before the series, or whose runs are of even length."""
    if not _people({name: steps}) or len(steps.falls) or not steps.has_long_runs:
        return False
    if steps.values[-1] <= 1 or not (steps.rises % 5).any():  # a dummy, or the round steps of a setting or a price
        return False
    return bool(leads and steps.values[0] > 0) or steps.run_spread <= (EVEN if steps.starts_within(1) else 0)


def _is_calendar(name: Hashable) -> bool:
    return bool(part_of(name) or DAY.fullmatch(str(name)) or CALENDAR.fullmatch(str(name)))


def _people(labels: Columns) -> Columns:
    return {name: label for name, label in labels.items() if label.names_runs and not _is_calendar(name)}


def _recording(people: Columns, known: Bools) -> tuple[list[Hashable], Bools]:
    """The label that names the recordings, unless they are `known`, and their boundaries.

    It is the one with the most runs, since people are nested in groups. A sorted one comes before an age or a score.
    """
    if known.any() or not people:
        return [], known
    name = min(people, key=lambda name: (-len(people[name].run_lengths), len(people[name].falls) > 0))
    return [name], people[name].changes
