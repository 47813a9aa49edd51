"""Where rows come from. Memory, a file and a cluster all run the same tasks on ranges of rows."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Generic, TypeVar

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.threads import WORTH_THREADS, Workers, each

Result = TypeVar("Result")


@dataclass(frozen=True)
class Task(Generic[Result]):
    """Work on rows `start` to `stop`, which it gets as (trials, rows, series) and must not modify."""

    start: int
    stop: int
    work: Callable[[Floats], Result]


class Source:
    """Numbers of shape (trials, rows, series), NaN where missing. Only aligned recordings make several trials."""

    shape: tuple[int, int, int]

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        """One pass: the tasks' results in order. Their starts ascend, and their ranges may overlap."""
        raise NotImplementedError

    def total(self, tasks: Sequence[Task[Result]]) -> Result:
        """One pass: the sum of the tasks' results."""
        return reduce(operator.add, self.run(tasks))

    def pick(self, rows: Ints) -> Floats:
        """One pass: a copy of those rows, which ascend."""
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        return np.concatenate(list(self.run([Task(int(run[0]), int(run[-1]) + 1, np.array) for run in runs])), axis=1)

    def workers(self) -> Workers | None:
        """The cluster that runs the passes, if one does."""
        return None


class Memory(Source):
    """Rows held in an array."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1], values.shape[2])

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        operations = WORTH_THREADS if len(tasks) > 1 else 0
        return each(lambda task: task.work(self.values[:, task.start : task.stop]), tasks, operations)

    def pick(self, rows: Ints) -> Floats:
        return np.ascontiguousarray(self.values[:, rows])


class Derived(Source):
    """Rows that are worked out in each pass from those of another source, and from `margin` more on either side."""

    def __init__(self, source: Source, margin: int) -> None:
        self.source, self.margin, self.shape = source, margin, source.shape

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        """What turns those rows of the other source into the same rows of this one. It may be sent to a worker."""
        raise NotImplementedError

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        return self.source.run([self._widened(task) for task in tasks])

    def total(self, tasks: Sequence[Task[Result]]) -> Result:
        return self.source.total([self._widened(task) for task in tasks])

    def _widened(self, task: Task[Result]) -> Task[Result]:
        first, last = max(task.start - self.margin, 0), min(task.stop + self.margin, self.shape[1])
        own = slice(task.start - first, task.stop - first)
        return Task(first, last, partial(_derive_then, self.derivation(first, last), own, task.work))


class Selection(Derived):
    """Some of another source's series."""

    def __init__(self, source: Source, series: Ints) -> None:
        super().__init__(source, 0)
        self.series, self.shape = series, (*source.shape[:2], len(series))

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        return partial(np.take, indices=self.series, axis=2)


def _derive_then(
    derive: Callable[[Floats], Floats], own: slice, work: Callable[[Floats], Result], raw: Floats
) -> Result:
    return work(derive(raw)[:, own])


class Excerpt(Source):
    """A source with some of its rows in memory. A pass that needs no others reads nothing."""

    def __init__(self, source: Source, rows: Ints) -> None:
        self.source, self.shape = source, source.shape
        self.rows, self.memory = rows, Memory(source.pick(rows))

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        held = self._held(tasks)
        return self.memory.run(held) if held else self.source.run(tasks)

    def total(self, tasks: Sequence[Task[Result]]) -> Result:
        held = self._held(tasks)
        return self.memory.total(held) if held else self.source.total(tasks)

    def _held(self, tasks: Sequence[Task[Result]]) -> list[Task[Result]] | None:
        """The same tasks on the rows in memory, if all of theirs are there."""
        held = []
        for task in tasks:
            start, stop = self.rows.searchsorted([task.start, task.stop]).tolist()
            if stop - start < task.stop - task.start:
                return None
            held.append(Task(start, stop, task.work))
        return held
