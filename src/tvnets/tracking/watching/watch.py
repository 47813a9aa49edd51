"""All that watches a stream row by row. Nothing here depends on how the rows are cut into blocks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.events import Break
from tvnets.core.model import Model
from tvnets.noise.outlier_rule import LONGEST_SPIKE
from tvnets.noise.switches import SWITCH_ROWS, are_unexpected
from tvnets.preprocessing.response import MEMORY
from tvnets.preprocessing.transforms import apply_transforms, rows_lost
from tvnets.tracking.alarms import LEAST_REFERENCE, Alarm
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.inputs import fit_response
from tvnets.tracking.reselection import Rows
from tvnets.tracking.settings import BUFFER, Settings
from tvnets.tracking.watching import changes
from tvnets.tracking.watching.changes import LONG_AGO, Told
from tvnets.tracking.watching.incidents import Incidents
from tvnets.tracking.watching.reference import Reference
from tvnets.tracking.watching.row_tests import SPIKE_ROWS, SPIKE_SIZE, RowTests, Tested
from tvnets.tracking.watching.sensors import Sensors

SCORE, LIMIT, IN_ALARM, SHARES = 0, 1, 2, slice(3, None)  # the columns of scored rows
LIMIT_EVERY = 512  # rows between estimates of the limit, without a reference


class Spike(NamedTuple):
    """Outliers in one series, from `row` on, after which it came back at the row `raised`."""

    row: int
    raised: int
    series: int
    size: float


class Findings(NamedTuple):
    """What the rows from `first` on showed. Series go by their positions in the input."""

    first: int
    scored: Floats
    alarms: list[Alarm]
    spikes: list[Spike]


class Cleaned(NamedTuple):
    """The latest rows of the analysed series, as a cleaner has just taken them in."""

    cleaner: Cleaner
    errors: Floats
    jumps: Ints
    kept: Ints
    model: Model


@dataclass
class Watch:
    scored: RowBuffer
    sensors: Sensors
    told: Told
    incidents: Incidents | None = None
    """With a reference."""
    tests: RowTests | None = None
    """For the present cleaner, once it has had rows to add."""
    raised_at: int = LONG_AGO

    @classmethod
    def start(cls, names: tuple[Hashable, ...], reference: Reference | None, earlier: Rows) -> Self:
        """Ready for the rows after the `earlier` ones."""
        scored = RowBuffer.blank(BUFFER, (SHARES.start + len(names),), earlier.first + len(earlier.values))
        sensors = Sensors.after([earlier.values])
        if reference:
            sensors.runs[:, reference.columns(names)] = reference.sensors.runs
        return cls(scored, sensors, Told.start(len(names)), Incidents.start(reference.modes) if reference else None)

    @property
    def stop(self) -> int:
        return self.scored.stop

    def copy(self) -> Watch:
        """One to try the next rows on. It shares the scored rows, and is good until this one takes in more."""
        return deepcopy(self, {id(self.scored): replace(self.scored)})

    def add(
        self,
        values: Floats,
        rows: Callable[[int], Rows],
        cleaned: Cleaned | None,
        settings: Settings,
        reference: tuple[Reference, Ints] | None,
    ) -> Findings:
        """Take in raw `values`. `rows` gives those held from a row on, and `reference` comes with its columns."""
        first, every = self.stop, settings.false_alarm_every
        at = self.scored.grow(len(values))
        scored = self.scored.data[at : at + len(values)]
        watched_from = 0 if reference else settings.warm_up
        down, found = self.sensors.add(values, first, watched_from, not reference) if every < np.inf else (None, [])
        tested = None
        if cleaned and self.tests:
            tested = self.tests.add(cleaned.cleaner.watched(first, self.stop), cleaned.errors, every)
        if reference:
            found += self._compare(scored, first, rows, down, *reference, every)
        else:
            self._score(scored, tested, cleaned)
            if cleaned and tested and every < np.inf and (tested.eventful or cleaned.jumps.max() >= 0):
                found += self._changes(tested, cleaned, first, rows, every)
            self._mark(scored, first, found, down)
        spikes = list(_spikes(tested, first, cleaned.kept)) if cleaned and tested and tested.eventful else []
        return Findings(first, scored, [Alarm(one) for one in sorted(found, key=lambda one: one.raised or 0)], spikes)

    def renew_limit(self, every: float) -> None:
        if self.tests and not self.incidents and self.stop % LIMIT_EVERY == 0:
            self.tests.set_limit(self.scored.held[:, SCORE] ** 2, every)

    def admit(self, alarm: Alarm, rows: Callable[[int], Rows], kept: Ints, every: float) -> bool:
        """Whether the monitor's alarm, which comes at the end of a block, is to be reported. If so, it is noted."""
        if self.incidents or self.told.covers(alarm):
            return False
        found = alarm.found
        # Any recurring jump explains a new level. Edges and scales are swayed only by those of a busy switch.
        every = every if "level" in found.kinds else min(every, SWITCH_ROWS)
        if found.series and not _unexpected(found, rows, kept, every)[found.series[0]]:
            return False
        self.told.note(found)
        self.raised_at, self.scored.last(1)[0, IN_ALARM] = self.stop - 1, 1.0
        return True

    def _compare(
        self,
        scored: Floats,
        first: int,
        rows: Callable[[int], Rows],
        down: Bools | None,
        reference: Reference,
        columns: Ints,
        every: float,
    ) -> list[Break]:
        assert self.incidents
        lost = rows_lost(reference.forms)
        recent = rows(max(first - lost - 1, 0))
        values = apply_transforms(recent.values[:, columns], reference.forms)[first - recent.first :]
        valid_lags = recent.valid_lags[first - recent.first :] - lost
        if reference.inputs and (earlier := rows(first - MEMORY)).inputs is not None:
            values = reference.inputs.left_of(values, earlier.inputs, earlier.valid_lags)
        values[valid_lags < 0] = np.nan
        down = None if down is None else down[:, columns]
        scores, in_alarm, shares, found = self.incidents.add(
            reference.modes, values, valid_lags <= 0, down, first, every
        )
        scored[:] = 0.0
        scored[:, SCORE], scored[:, LIMIT], scored[:, IN_ALARM] = scores, 1.0 if every < np.inf else every, in_alarm
        scored[:, SHARES.start + columns] = shares
        return [Alarm(one).among(columns).found for one in found]

    def _score(self, scored: Floats, tested: Tested | None, cleaned: Cleaned | None) -> None:
        if not (tested and cleaned and self.tests):
            scored[:] = np.nan
            return
        scored[:, SCORE], scored[:, LIMIT] = np.sqrt(tested.squares), self.tests.limit**0.5
        if len(cleaned.kept) == len(self.told.level):
            scored[:, SHARES] = tested.shares
        else:
            scored[:, SHARES] = 0.0
            scored[:, SHARES.start + cleaned.kept] = tested.shares

    def _changes(
        self, tested: Tested, cleaned: Cleaned, first: int, rows: Callable[[int], Rows], every: float
    ) -> Iterator[Break]:
        sizes, kept = np.sqrt(tested.shares * tested.squares[:, None] * len(cleaned.kept)), cleaned.kept
        bursts, jumps = list(changes.bursts(tested, first)), list(changes.jumps(cleaned.jumps, sizes, first))
        candidates = [*bursts, *changes.shifts(tested, first, cleaned.cleaner), *jumps]
        for found in sorted(candidates, key=lambda one: one.raised or 0):
            series, is_news, own = np.array(found.series), True, found not in bursts
            if own:
                unexpected = _unexpected(found, rows, kept, every)[kept[series]]
                if not (unexpected.any() if found in jumps else unexpected[0]):
                    continue
                series = series[unexpected]
                if found in jumps:
                    is_news = self.told.level[kept[series[0]]] < found.row
                else:
                    is_news = not self.told.explains(found, series[0], kept, cleaned.model)
            found = replace(found, series=tuple(kept[series].tolist()))
            self.told.note(found, own and is_news)
            if is_news:
                yield found

    def _mark(self, scored: Floats, first: int, found: list[Break], down: Bools | None) -> None:
        """A row is in alarm beyond its limit, while a sensor is down, and until the monitor knows a new regime."""
        beyond = scored[:, SCORE] > scored[:, LIMIT]
        scored[:, IN_ALARM] = beyond if down is None else beyond | down.any(axis=1)
        for raised in (self.raised_at, *(one.raised or 0 for one in found)):
            if raised + LEAST_REFERENCE > first:
                scored[max(raised - first, 0) : raised + LEAST_REFERENCE - first, IN_ALARM] = 1.0
                self.raised_at = max(self.raised_at, raised)


def _unexpected(found: Break, rows: Callable[[int], Rows], kept: Ints, every: float) -> Bools:
    """For each input series, whether a new level would be news, by the rows before a break."""
    held = rows((found.raised or 0) - BUFFER // 2)
    unexpected = np.ones(held.values.shape[1], bool)
    earlier = held.values[: max(found.row - held.first, 0), kept]
    if held.inputs is not None and len(earlier):  # jumps that inputs made say nothing of a series' nature
        earlier = earlier - fit_response(earlier, held.inputs[: len(earlier)]).at(np.arange(len(earlier)))[0]
    unexpected[kept] = are_unexpected(earlier, every)
    return unexpected


def _spikes(tested: Tested, first: int, kept: Ints) -> Iterator[Spike]:
    for t, k in np.argwhere(tested.marks[:, SPIKE_ROWS]).tolist():
        length, size = tested.marks[t, [SPIKE_ROWS, SPIKE_SIZE], k].tolist()
        yield Spike(first + t - min(int(length), LONGEST_SPIKE), first + t, int(kept[k]), size)
