"""`tvnets track -`: CSV lines in, and a line of JSON out for each event."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
import typer

from tvnets.api.reference import read_reference
from tvnets.api.tracker import Tracker, stream_of
from tvnets.cli.notes import note
from tvnets.cli.stream.arriving import Arriving
from tvnets.cli.stream.checkpoint import WAY_OUT, Seen, State, reserved
from tvnets.cli.stream.events import LOOK, EdgeWatch, Event, finding_events, network_event
from tvnets.cli.stream.parsing import Parser
from tvnets.core.arrays import Ints
from tvnets.core.errors import DataError
from tvnets.core.threads import using_threads
from tvnets.core.wording import listed
from tvnets.data.lengths import Length, as_length, rows_in
from tvnets.io.arrange import elapsed
from tvnets.io.files import naming
from tvnets.io.options import Options
from tvnets.io.schema import STREAM_HEAD, Rows
from tvnets.views.records import jsonable

LINES = 1024  # worked on before their events are written
SAVE_SECONDS = 5.0  # between checkpoints, or more if saving would take over a twentieth of the time


def run_stream(options: dict[str, Any], read_options: dict[str, Any], checkpoint: Path | None) -> None:
    """`options` are `track`'s, with "-" or a path as `data`."""
    options = {name: value for name, value in options.items() if name != "keep_data"}
    path, every = options.pop("data"), options.pop("every", None)
    if not isinstance(path, str) or options.pop("align", None):
        raise DataError("A stream is one sequence of rows. Give one file or -, and leave out --align.")
    reference = options.pop("reference", None)
    tracker = Tracker(**options)
    reading = replace(Options.of(read_options), inputs=list(stream_of(tracker).settings.inputs) or None)
    if reference:
        with using_threads(tracker.n_jobs):
            stream_of(tracker).reference = read_reference(reference, stream_of(tracker).settings, read_options)
    state = State(tracker, sorted(map(str, reading.missing or ())))
    with reserved(checkpoint) if checkpoint else nullcontext():
        _run(state, path, reading, checkpoint, None if every is None else as_length("every", every))


def _run(state: State, path: str, reading: Options, checkpoint: Path | None, every: Length | None) -> None:
    if checkpoint and checkpoint.exists():
        state = state.resumed(checkpoint)
    stream = _Stream(state, reading, checkpoint, every)
    arriving = Arriving(path, reading.encoding)
    with arriving.stopping_on_signals(), using_threads(state.tracker.n_jobs):
        for lines in _named(arriving):
            for start in range(0, len(lines), LINES):
                stream.take(lines[start : start + LINES])
                stream.save_if_due()
            stream.save_if_due()
        if arriving.unfinished.strip() and not arriving.stopped_by:
            stream.take_unfinished(arriving.unfinished)
        stream.finish(interrupted=bool(arriving.stopped_by))
    if arriving.stopped_by:
        raise typer.Exit(128 + arriving.stopped_by)


def _named(arriving: Arriving) -> Iterator[list[str]]:
    with naming(Path(arriving.path)):
        yield from arriving.batches()


class _Stream:
    def __init__(self, state: State, reading: Options, checkpoint: Path | None, every: Length | None) -> None:
        self.state, self.tracker, self.reading = state, state.tracker, reading
        self.tracked = stream_of(state.tracker)
        self.checkpoint, self.every = checkpoint, every
        self.parser: Parser | None = None
        self.seen: Seen | None = None
        self.head: list[str] = []
        self.lines, self.malformed = 0, 0
        self.saved_rows, self.save_at = self.tracker.n_rows_, monotonic() + SAVE_SECONDS
        self.known = self._parser(state.head) if state.head else None

    def take(self, lines: list[str]) -> None:
        if not self.parser:
            self.head += lines
            enough = min(STREAM_HEAD, self.tracker.warm_up) + (self.reading.header or [0])[-1]
            if self.known and self.known.above and self.head[: len(self.known.above)] == self.known.above:
                self._begin(self.known)
            elif len(self.head) >= enough:
                self._begin(self._parser(self.head[:enough]), self.head[:enough])
            return
        events = [event for batch in self.parser.parse(lines, self.lines + 1) for event in self._follow(batch)]
        self.lines += len(lines)
        _write(events)

    def take_unfinished(self, line: str) -> None:
        """The input ended without a line break. A file may, but so does a feed that is cut off within a number."""
        if self.checkpoint:
            note("The last line has no line break and may be half written, so it is left for the next run.")
        else:
            note("The last line has no line break. It was taken as whole, as in a file.")
            self.take([line])

    def save_if_due(self, now: bool = False) -> None:
        if self.checkpoint and self.tracker.n_rows_ > self.saved_rows and (now or monotonic() >= self.save_at):
            start = monotonic()
            self.state.save(self.checkpoint)
            self.saved_rows, self.save_at = (
                self.tracker.n_rows_,
                monotonic() + max(SAVE_SECONDS, 20 * (monotonic() - start)),
            )

    def finish(self, interrupted: bool) -> None:
        if not self.parser and (len(self.head) > 1 or not (interrupted or self.tracker.n_rows_)):
            self._begin(self._parser(self.head), self.head)
        self._stop_skipping()
        self.save_if_due(now=True)
        if self.malformed:
            note(f"Malformed lines counted as missing rows: {self.malformed:,}.")
        try:
            _write([network_event(self.tracker)])
        except DataError as error:
            if not (self.checkpoint or interrupted):
                raise
            note(str(error))

    def _parser(self, head: list[str]) -> Parser:
        with naming(Path("The stream")):
            return Parser(head, self.reading, self._report)

    def _report(self, fault: str) -> None:
        self.malformed += 1
        note(fault)
        if self.seen and self.parser and self.parser.latest is None and self.malformed >= STREAM_HEAD:
            raise DataError(
                f"None of the first {STREAM_HEAD} lines is written as those in {self.checkpoint} were. {WAY_OUT}"
            )

    def _begin(self, parser: Parser, head: list[str] | None = None) -> None:
        """Check the columns against the checkpoint's, and work on the lines that have waited."""
        names = self.tracked.columns
        if names and names != parser.schema.values:
            odd = sorted(set(names) ^ set(parser.schema.values), key=str)
            fault = f"only one of the two has {listed(odd)}" if odd else "they come in another order"
            raise DataError(f"{self.checkpoint} was made for other columns than these: {fault}. {WAY_OUT}")
        if self.reading.rate:
            self._check_rate(parser)
        elif names and self.tracked.timeline.timed != parser.has_times:
            raise DataError(f"Only one of {self.checkpoint} and this stream has a time column. {WAY_OUT}")
        for text in parser.notes:
            note(text)
        if names and parser.has_clock:
            self.seen = Seen(self.state)
            parser.previous_time = self.seen.last[0]
        elif self.checkpoint and not parser.has_clock:
            note("There is no time column, so all input is taken as new, even rows that the checkpoint has seen.")
        self.parser, self.lines, self.state.head = parser, len(parser.above), head or self.state.head
        self.state.watch = self.state.watch or EdgeWatch.blank(len(self.tracked.series_among(parser.schema.values)))
        self.tracked.use_codes(parser.schema.codes)
        self.take(self.head[self.lines :])

    def _check_rate(self, parser: Parser) -> None:
        if parser.has_times:
            raise DataError("The stream has times of its own. Drop --rate, or add --time none.")
        last = np.arange(max(self.tracker.n_rows_ - 2, 0), self.tracker.n_rows_)
        if len(last) and not self.tracked.timeline.at(last).equals(self._elapsed(last)):
            raise DataError(f"{self.checkpoint} was not made with rate={self.reading.rate:g}. {WAY_OUT}")

    def _elapsed(self, rows: Ints) -> pd.Index:
        assert self.reading.rate
        return elapsed(rows, self.reading.rate)

    def _stop_skipping(self) -> None:
        if self.seen:
            note(
                f"Resumed after {self.tracker.n_rows_:,} rows. Skipped {self.seen.count:,} rows that were already seen."
            )
        self.seen = None

    def _follow(self, batch: Rows) -> Iterator[Event]:
        if self.seen:
            batch = self.seen.in_order(batch)
            batch = batch[self.seen.leading(batch) :]
            if not len(batch.values):
                return
            self._stop_skipping()
        start, known = 0, self.state.recordings
        for recording, rows in groupby([None] * len(batch) if batch.recordings is None else batch.recordings.tolist()):
            stop, is_new = start + len(list(rows)), recording is not None and known[-1:] != [recording]
            known += [recording] if is_new else []
            yield from self._events(batch[start:stop], is_new and self.tracker.n_rows_ > 0)
            start = stop

    def _events(self, batch: Rows, new_recording: bool) -> Iterator[Event]:
        assert self.parser and self.state.watch
        tracker, names = self.tracker, self.parser.schema.values
        times = self._elapsed(tracker.n_rows_ + np.arange(len(batch.values))) if self.reading.rate else batch.times
        reported = tracker.n_rows_
        for findings in self.tracked.follow(names, batch.values, times, new_recording):
            series = self.tracked.names or ()
            if findings := findings or self.tracked.pending():
                yield from finding_events(findings, reported, self.tracked, series)
            if tracker.n_rows_ % LOOK or tracker.rows_to_go:
                continue
            yield from self.state.watch.look(self.tracked, series)
            if self.every:
                recent = np.arange(max(tracker.n_rows_ - LINES, 0), tracker.n_rows_)
                if tracker.n_rows_ % rows_in("every", self.every, self.tracked.timeline.at(recent)) < LOOK:
                    yield network_event(tracker)


def _write(events: list[Event]) -> None:
    if events:
        print("\n".join(json.dumps(jsonable(event)) for event in events), flush=True)
