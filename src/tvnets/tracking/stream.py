"""A tracked stream: its options, state, labels and alarms. `Tracker`, `track` and the command each drive one."""

from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats
from tvnets.core.errors import DataError
from tvnets.core.known_edges import KnownEdges
from tvnets.core.model import Estimate
from tvnets.data.inputs import Inputs
from tvnets.data.lengths import rows_in
from tvnets.data.limits import check_size
from tvnets.io.inputs import input_places
from tvnets.io.options import find
from tvnets.noise.outlier_records import OutlierList
from tvnets.preprocessing.recipe import Recipe
from tvnets.tracking.alarms import Alarm
from tvnets.tracking.arrivals import Timeline
from tvnets.tracking.inputs import with_effects
from tvnets.tracking.intake import Intake
from tvnets.tracking.notes import tracking_notes
from tvnets.tracking.outlier_log import SETTLE_EVERY, UNSETTLED, OutlierLog, StreamOutliers
from tvnets.tracking.reselection import asked_forms
from tvnets.tracking.settings import BUFFER, Settings, check_half_life
from tvnets.tracking.state import TrackerState
from tvnets.tracking.watching.reference import Reference
from tvnets.tracking.watching.watch import SHARES, Findings

KEPT_ALARMS = 1000
MOMENT_COPIES = 48  # a tracker's peak memory, as measured, over that of one matrix of moments
_TOO_FLAT = " So far, too few rows in a row hold a series that varies. Check the columns."
_BACKWARD = (
    "The rows come newest first, or most start a new recording, so hardly any has a past. Give a new tracker the "
    "rows oldest first, as `sort_index` does."
)
_TOO_WIDE = " Least squares needs more rows in memory than series × (lags + 1). Use fewer lags or a longer half_life."


class DatedAlarm(NamedTuple):
    alarm: Alarm
    times: list[Any]
    """The labels of its `row`, `earliest` and `latest`, which the timeline forgets."""


class RecentRows(NamedTuple):
    times: pd.Index
    values: Floats
    """As they came."""
    ends_after_gap: bool
    """Whether a gap in time lies before the last row."""


@dataclass
class Stream:
    settings: Settings
    reference: Reference | None = None
    state: TrackerState | None = None
    """None until the first row."""
    timeline: Timeline = field(default_factory=Timeline)
    alarms: deque[DatedAlarm] = field(default_factory=lambda: deque(maxlen=KEPT_ALARMS))
    intake: Intake = field(default_factory=Intake)
    settled_outliers: OutlierLog = field(default_factory=OutlierLog)
    planned: Inputs | None = None
    """The inputs of all rows to come, if they are not among their columns."""
    columns: tuple[Hashable, ...] | None = None
    """The series and any inputs among them, in the order in which they come."""

    @property
    def names(self) -> tuple[Hashable, ...] | None:
        return self.state.names if self.state else None

    @property
    def n_rows(self) -> int:
        return self.state.n_rows if self.state else 0

    @property
    def next_stop(self) -> int:
        """The number of rows at which there is next any work to do."""
        return self.state.next_stop if self.state else 0

    @property
    def rows_to_go(self) -> int:
        """How many more rows must come, at least, before there is a network."""
        state = self.state
        if not (state and state.fitted):
            return (state.reselect_at if state else self.settings.warm_up) - self.n_rows
        if not self.settings.refit:
            return 0
        moments = state.fitted.ensemble.dense_member().moments
        return max(int(np.floor(len(moments.mean) - moments.rows)) + 1, 0)

    def series_among(self, columns: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
        inputs = () if self.planned else self.settings.inputs
        return tuple(columns[k] for k in input_places(inputs, columns)[0]) if inputs else columns

    def use_codes(self, codes: Mapping[Hashable, str]) -> None:
        """Let `transform="auto"` use the transforms that a file asks for. A stream that has begun keeps its own."""
        if not self.state:
            self.settings = replace(self.settings, codes=dict(codes))

    def follow(
        self, names: tuple[Hashable, ...], values: Floats, times: pd.Index | None, new_recording: bool | Bools = False
    ) -> Iterator[Findings | None]:
        """Take in checked rows. It pauses after the last row, and after each block to give what that showed."""
        if not len(values):
            return
        state = self.state or self._start(names)
        settings, (values, inputs) = state.settings, self._split(state, names, values)
        if state.n_rows < settings.warm_up:
            asked_forms(
                settings, state.names, values[: settings.warm_up - state.n_rows]
            )  # refuses before anything changes
        if settings.half_life and state.n_rows < settings.warm_up <= state.n_rows + len(values):
            known = self.timeline.followed_by(times, len(values))[: settings.warm_up]
            state.half_life = check_half_life(rows_in("half_life", settings.half_life, known))
        steps = self.timeline.extend(times, len(values))
        if new_recording is not False:  # a flag for the first row, or one for each
            steps[np.flatnonzero(new_recording)] = -1
        self.state, self.columns, done = state, names, 0
        while done < len(values):
            part = slice(done, done + state.next_stop - state.n_rows)
            findings, done = state.feed(values[part], steps[part], None if inputs is None else inputs[part]), part.stop
            if findings:
                self.alarms.extend(map(self._dated, findings.alarms))
            if state.fitted and state.n_rows % SETTLE_EVERY == 0:
                held = (state.rows(state.raw.oldest), state.fitted.recipe, self.timeline)
                self.settled_outliers = self.settled_outliers.until(state.n_rows - UNSETTLED, *held)
            yield findings

    def pending(self) -> Findings | None:
        """What the rows since the last block show."""
        return self.state.pending() if self.state else None

    def all_alarms(self) -> list[DatedAlarm]:
        """The latest, up to the very last row."""
        pending = self.pending()
        return [*self.alarms, *map(self._dated, pending.alarms if pending else ())][-KEPT_ALARMS:]

    def scored(self) -> tuple[pd.Index, Floats]:
        """The labels and the scores of the rows that are still held."""
        if not self.state:
            return self.timeline.at([]), np.empty((0, SHARES.start))
        pending, held = self.pending(), self.state.watching().scored.held
        scored = np.concatenate([held, pending.scored])[-BUFFER:] if pending else held
        return self.timeline.at(np.arange(self.n_rows - len(scored), self.n_rows)), scored

    def current(self, with_residuals: bool = True) -> tuple[Estimate, Recipe]:
        """The network now, as bare arrays, and the transforms and series that it is about.

        Only its whole model needs the residuals' moments.
        """
        state = self.state
        if left := self.rows_to_go:
            if state and self.n_rows > 2 and (state.steps.last(min(self.n_rows, BUFFER)) < 0).mean() > 1 / 2:
                raise DataError(_BACKWARD)
            cause = "" if self.n_rows < self.settings.warm_up else _TOO_WIDE if state and state.fitted else _TOO_FLAT
            raise DataError(f"The tracker is warming up, and needs {left:,} more rows for a network.{cause}")
        assert state and state.fitted
        ensemble, sparse_only = state.fitted.ensemble, state.fitted.sparse_only
        if self.settings.refit:
            estimate = ensemble.dense_member().least_squares(robust=not sparse_only)
        else:
            estimate = state.fitted.estimate()
            if with_residuals and not sparse_only:
                estimate = replace(estimate, residuals=ensemble.residuals())
        if state.inputs:
            estimate = with_effects(estimate, state.fitted.cleaner.input_moments(estimate.model.lags))
        return state.in_data_units(estimate), state.fitted.recipe

    @property
    def lags(self) -> int:
        """The rows that a forecast needs."""
        assert self.state and self.state.fitted
        fitted = self.state.fitted
        lags = fitted.ensemble.model.lags + (fitted.prewhitening.order if fitted.prewhitening else 0)
        return max(lags, fitted.input_lags)

    def last_inputs(self, count: int) -> Inputs | None:
        state = self.state
        return Inputs(state.settings.inputs, state.inputs.last(count)[None].copy()) if state and state.inputs else None

    def notes(self) -> tuple[str, ...]:
        assert self.state
        return tracking_notes(self.state)

    def outliers(self) -> OutlierList | StreamOutliers:
        """All so far. Those of the last rows are as they look now."""
        if not (self.state and self.state.fitted):
            return OutlierList(times=self.timeline.at([]))
        rows, timeline = self.state.rows(self.state.raw.oldest), replace(self.timeline, pieces=[*self.timeline.pieces])
        rows = replace(rows, values=rows.values.copy(), inputs=None if rows.inputs is None else rows.inputs.copy())
        return StreamOutliers(self.settled_outliers, rows, self.state.fitted.recipe, timeline)

    def recent(self) -> RecentRows:
        """All the rows that are still held."""
        assert self.state
        raw = self.state.raw
        after_gap = bool(self.state.steps.last(1)[0] > self.state.longest_step)
        values = raw.held
        if self.state.inputs and self.columns and not self.planned:
            names = self.state.names + self.state.settings.inputs
            values = np.hstack([values, self.state.inputs.held])[:, [names.index(name) for name in self.columns]]
        return RecentRows(self.timeline.at(np.arange(raw.oldest, raw.stop)), values, after_gap)

    def tail(self, count: int) -> tuple[pd.Index, Floats]:
        """The labels of up to `count` last rows, and the values of the latest recording's, missing before a gap."""
        assert self.state
        rows = self.state.rows(max(self.state.raw.oldest, self.n_rows - count))
        values = rows.values.copy()
        values[: -1 - rows.valid_lags[-1]] = np.nan
        return self.timeline.at(np.arange(rows.first, self.n_rows)), values[-1 - rows.unbroken[-1] :]

    def _dated(self, alarm: Alarm) -> DatedAlarm:
        rows = np.maximum([alarm.found.row, alarm.found.earliest, alarm.found.latest], self.n_rows - BUFFER)
        return DatedAlarm(alarm, self.timeline.at(rows).tolist())

    def _split(self, state: TrackerState, names: tuple[Hashable, ...], values: Floats) -> tuple[Floats, Floats | None]:
        """The series and the inputs of the next rows."""
        if not state.inputs:
            return values, None
        if not self.planned:
            series, inputs = ([names.index(name) for name in own] for own in (state.names, state.settings.inputs))
            return values[:, series], values[:, inputs]
        if (stop := state.n_rows + len(values)) > (rows := self.planned.values.shape[1]):
            raise DataError(
                f"The table of inputs has {rows:,} rows, and the stream would have {stop:,}. For a stream without an "
                "end, send the inputs as columns, and give their names as `inputs`."
            )
        return values, self.planned.values[0, state.n_rows : stop]

    def _start(self, names: tuple[Hashable, ...]) -> TrackerState:
        settings = self.settings
        if settings.inputs and not self.planned:
            names, settings = (
                self.series_among(names),
                replace(settings, inputs=tuple(find("inputs", settings.inputs, names))),
            )
        if (
            self.reference
            and self.reference.inputs
            and (self.reference.inputs.names != settings.inputs or set(settings.inputs) & set(names))
        ):
            raise DataError(
                "The reference must have the inputs as columns, named and ordered as they are for the data."
            )
        KnownEdges.of(settings.forbid, settings.require, names)  # refuses before anything changes
        check_size(len(names), settings.lags or settings.max_lags or 1, BUFFER, MOMENT_COPIES)
        if (settings.factors or 0) > max(len(names) - 2, 0):
            raise DataError(
                f"factors={settings.factors} leaves no network among {len(names)} series. Hold fewer fixed."
            )
        return TrackerState.start(names, settings, self.reference)
