"""A stream's saved state, and which rows it has already seen."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from tvnets.api.tracker import Tracker, load_tracker, stream_of
from tvnets.cli.stream.events import EdgeWatch
from tvnets.core.errors import DataError
from tvnets.data.clock import across_live_clock_changes
from tvnets.io.schema import Rows
from tvnets.results import archive
from tvnets.results.atomic import drafts_of
from tvnets.results.checkpoint import SETTINGS, dump_stream
from tvnets.results.codec import Record

KEPT_RECORDINGS = 10_000
WAY_OUT = "It was left as it is. Run with what it was made with, or name another file."


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other streams from a checkpoint, and clear away the drafts of one that was killed as it saved."""
    target = path.resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise DataError(f"Another stream is using {path}. Stop it first, or name another file.") from None
    try:
        for draft in drafts_of(target):
            draft.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


@dataclass
class State:
    """`tvnets.load` opens the file as a `Tracker`, and a file from `Tracker.save` serves as a checkpoint."""

    tracker: Tracker
    missing: list[str]
    """The codes that were read as missing values."""
    watch: EdgeWatch | None = None
    head: list[str] = field(default_factory=list)
    """The first lines ever read, so that a resumed stream need not wait for enough to show its layout."""
    recordings: list[Hashable] = field(default_factory=list)

    def resumed(self, path: Path) -> State:
        """The saved state, which must have been made with the options of this fresh one."""
        kind, content = archive.read(path)
        if kind != "tracker":
            raise DataError(f"{path} holds a result, not a checkpoint. It was left as it is. Name another file.")
        try:
            tracker = load_tracker(content)
            state = COMMAND.load(content.get("command"), tracker=tracker) or State(tracker, self.missing)
        except archive.MALFORMED as error:
            raise archive.unreadable(path) from error
        saved, given = state._options(), self._options()
        for name in (name for name in given if saved[name] != given[name]):
            raise DataError(
                f"{path} was made with {name}={saved[name]}, and this run has {name}={given[name]}. {WAY_OUT}"
            )
        state.tracker.n_jobs = self.tracker.n_jobs
        return state

    def _options(self) -> dict[str, Any]:
        settings = SETTINGS.dump(stream_of(self.tracker).settings) or {}
        options = {name: _shown(name, value) for name, value in settings.items() if name != "codes"}
        reference = stream_of(self.tracker).reference
        return options | {"missing": self.missing, "reference": f"<rows {reference.digest}>" if reference else "none"}

    def save(self, path: Path) -> None:
        command = COMMAND.dump(replace(self, recordings=self.recordings[-KEPT_RECORDINGS:]))
        archive.write(path, "tracker", dump_stream(stream_of(self.tracker)) | {"command": command})


COMMAND = Record(State, "missing head recordings", edges=("watch", Record(EdgeWatch, "shown streak")))


def _shown(name: str, value: Any) -> Any:
    if value is None:
        return "none" if name in ("refit", "max_lags", "forbid", "require") else "auto"
    return value.tolist() if isinstance(value, np.ndarray) else value


class Seen:
    """Skips the start of a resumed stream, up to the first row that the checkpoint lacks."""

    def __init__(self, state: State) -> None:
        stream = stream_of(state.tracker)
        times, values, after_gap = stream.recent()
        self.count, self.last = 0, times[-1:]
        self._timeline = stream.timeline
        self._recordings, self._recording = set(state.recordings), state.recordings[-1:]
        self._repeats = not state.recordings and not times[~np.isnan(values).all(axis=1)].is_unique
        self._from_last = list(zip(times[times >= times[-1]], values[times >= times[-1]], strict=True))
        self._latest = times[-1] if (times[-2:] == times[-1]).sum() == 2 and not np.isnan(values[-1]).all() else None
        # If a wrong clock dated the last row far ahead, the rows that it leapt over are still to come.
        leapt = after_gap and not np.isnan(values[-2]).all()
        self._passed = times[-2] if leapt else times[-1]

    def in_order(self, batch: Rows) -> Rows:
        """With the times that the checkpoint has for an hour that summer time repeats."""
        assert batch.times is not None
        self._timeline.check(batch.times)
        times = across_live_clock_changes(batch.times, self._latest, None)
        self._latest = times[-1]
        return replace(batch, times=times)

    def leading(self, batch: Rows) -> int:
        """How many of the batch's first rows have been seen."""
        assert batch.times is not None
        earlier = np.asarray((batch.times < self.last[0]) & (batch.times <= self._passed))
        for row in range(len(earlier)):
            if batch.recordings is not None and [batch.recordings[row]] != self._recording:
                seen = batch.recordings[row] in self._recordings
            else:
                seen = earlier[row] or self._has(batch.times[row], batch.values[row])
            if not seen:
                return row
            self.count += 1
        return len(earlier)

    def _has(self, time: Any, row: Any) -> bool:
        """Where times repeat, as malformed lines' do, or were out of order, the values tell which have been seen."""
        for k, (when, known) in enumerate(self._from_last):
            if when == time and np.array_equal(known, row, equal_nan=True):
                del self._from_last[k]
                self._repeats = True  # a further row at that time is new
                return True
        return time == self.last[0] and not self._repeats and not np.isnan(row).all()
