"""A stretch of rows, handed to passes one block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.data.source import Memory, Source, Task

Result = TypeVar("Result")

BLOCK_CELLS = 2**19  # lagged cells in a block: it stays in cache
BLOCK_ROWS = 1536  # but no fewer rows, or adding up wide moments costs more than forming them
MARGIN = 16  # rows on either side of a block, beyond its lags, that filling its gaps may look at
STRETCHES = 16  # pieces of a sample


@dataclass(frozen=True)
class Block:
    """Rows `start` to `stop`, with margins. `values[:, 0]` is row `first`."""

    values: Floats
    age: Ints
    first: int
    start: int
    stop: int


@dataclass(frozen=True)
class Panel:
    """Rows `start` to `stop` of a source. Lags may reach back before `start`.

    `age[trial, row]` counts the unbroken earlier rows that can serve as that row's past. It is 0 where a recording
    starts or time has a gap, and negative where the row has no value, as when it is lost to differencing.
    """

    source: Source
    age: Ints
    start: int
    stop: int

    @classmethod
    def of(cls, values: Floats, age: Ints | None = None) -> Self:
        """A panel in memory, from (rows, series) or (trials, rows, series)."""
        values = values if values.ndim == 3 else values[None]
        trials, rows, _ = values.shape
        age = np.tile(np.arange(rows, dtype=np.int32), (trials, 1)) if age is None else age.reshape(trials, rows)
        return cls(Memory(values), age, 0, rows)

    @property
    def n_trials(self) -> int:
        return self.source.shape[0]

    @property
    def n_rows(self) -> int:
        return self.stop - self.start

    @property
    def n_series(self) -> int:
        return self.source.shape[2]

    def usable(self, lags: int) -> int:
        """How many rows, over all trials, have that much past."""
        return int(np.count_nonzero(self.age[:, self.start : self.stop] >= lags))

    def between(self, start: int, stop: int) -> Self:
        return replace(self, start=start, stop=stop)

    def map(self, work: Callable[[Block], Result], lags: int) -> Iterator[Result]:
        """One pass, whose results line up. The blocks depend on neither the source nor the number of threads."""
        return self.source.run(self._tasks(work, lags))

    def total(self, work: Callable[[Block], Result], lags: int) -> Result:
        """One pass, whose results add up."""
        return self.source.total(self._tasks(work, lags))

    def sample(self, rows: int, lags: int = 0) -> Panel:
        """At most about `rows` rows in memory: all of them, or evenly spaced stretches, each with its past."""
        if self.n_rows <= rows and isinstance(self.source, Memory):
            return self
        length = self.n_rows if self.n_rows <= rows else max(rows // STRETCHES, 1)
        starts = np.linspace(self.start, self.stop - length, 1 if length == self.n_rows else STRETCHES).astype(int)
        tasks = [Task(max(start - lags, 0), start + length, np.array) for start in starts]
        ages = [np.minimum(self.age[:, task.start : task.stop], np.arange(task.stop - task.start)) for task in tasks]
        return Panel.of(np.concatenate(list(self.source.run(tasks)), axis=1), np.concatenate(ages, axis=1))

    def _tasks(self, work: Callable[[Block], Result], lags: int) -> list[Task[Result]]:
        rows = max(BLOCK_ROWS, BLOCK_CELLS // (self.n_series * (lags + 1))) / self.n_trials
        count = max(1, min(self.n_rows, int(np.ceil(self.n_rows / rows))))
        tasks = []
        for start, stop in pairwise(self.start + self.n_rows * k // count for k in range(count + 1)):
            first, last = max(start - lags - MARGIN, 0), min(stop + lags + MARGIN, self.source.shape[1])
            tasks.append(Task(first, last, partial(_on_block, work, self.age[:, first:last], first, start, stop)))
        return tasks


def _on_block(work: Callable[[Block], Result], age: Ints, first: int, start: int, stop: int, values: Floats) -> Result:
    return work(Block(values, age, first, start, stop))
