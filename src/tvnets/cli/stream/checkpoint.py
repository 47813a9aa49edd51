"""A stream's saved state, and which rows it has already seen."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tvnets.cli.stream.events import EdgeWatch
from tvnets.cli.stream.parsing import Batch
from tvnets.errors import DataError
from tvnets.results import archive
from tvnets.workflows.tracker import Tracker

KEPT_RECORDINGS = 10_000
WAY_OUT = "It was left as it is. Run with what it was made with, or name another file."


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
            state = State(Tracker.from_content(content), self.missing)
            if stream := content.get("stream"):
                watch = EdgeWatch(*stream["watch"])
                state = State(state.tracker, stream["missing"], watch, stream["head"], stream["recordings"])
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
        options = {name: _shown(name, value) for name, value in vars(self.tracker.settings).items() if name != "codes"}
        return options | {"missing": self.missing}

    def save(self, path: Path) -> None:
        assert self.watch
        watch = [self.watch.shown, self.watch.streak]
        stream = {
            "missing": self.missing,
            "watch": watch,
            "head": self.head,
            "recordings": self.recordings[-KEPT_RECORDINGS:],
        }
        archive.write(path, "tracker", self.tracker.to_content() | {"stream": stream})


def _shown(name: str, value: Any) -> Any:
    return value if value is not None else "none" if name in ("refit", "max_lags") else "auto"


class Seen:
    """Skips the start of a resumed stream, up to the first row that the checkpoint lacks."""

    def __init__(self, state: State) -> None:
        engine, timeline = state.tracker.engine, state.tracker.timeline
        assert engine
        times, values = timeline.at(np.arange(engine.raw.oldest, engine.n_rows)), engine.raw.last(engine.raw.keep)
        self.count, self.last = 0, times[-1:]
        self._recordings, self._recording = set(state.recordings), state.recordings[-1:]
        self._repeats = not state.recordings and not times[~np.isnan(values).all(axis=1)].is_unique
        self._at_last = list(values[times == times[-1]])

    def leading(self, batch: Batch) -> int:
        """How many of the batch's first rows have been seen."""
        assert batch.times is not None
        earlier, same = np.asarray(batch.times < self.last[0]), np.asarray(batch.times == self.last[0])
        for row in range(len(earlier)):
            if batch.recordings and [batch.recordings[row]] != self._recording:
                seen = batch.recordings[row] in self._recordings
            else:
                seen = earlier[row] or (same[row] and self._has(batch.values[row]))
            if not seen:
                return row
            self.count += 1
        return len(earlier)

    def _has(self, row: Any) -> bool:
        """Where several rows share a time, as malformed lines do, their values tell which have been seen."""
        for k, known in enumerate(self._at_last):
            if np.array_equal(known, row, equal_nan=True):
                del self._at_last[k]
                return True
        return not self._repeats and not np.isnan(row).all()
