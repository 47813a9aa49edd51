"""Where rows come from. Memory, a file and a cluster all run the same tasks on ranges of rows."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, TypeVar

from tvnets.arrays import Floats
from tvnets.threads import WORTH_THREADS, each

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


class Memory(Source):
    """Rows held in an array."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1], values.shape[2])

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        operations = WORTH_THREADS if len(tasks) > 1 else 0
        return each(lambda task: task.work(self.values[:, task.start : task.stop]), tasks, operations)
