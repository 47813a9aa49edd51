"""Rows in a Dask frame or array, or in a file that workers share. Tasks go to the rows."""

from __future__ import annotations

import operator
import sys
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import cycle, groupby
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import delayed

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.threads import Item, using_threads
from tvnets.data.limits import check_memory
from tvnets.data.source import Result, Source, Task
from tvnets.io.file_source import File, open_large, version
from tvnets.io.files import naming
from tvnets.io.numbers import refuse_infinity
from tvnets.io.options import Options
from tvnets.io.outline import Outline, frame_values, outline_frame
from tvnets.io.schema import Schema
from tvnets.io.text import COMPRESSED

FAN_IN = 4  # sums added by one task: a worker then holds few at a time, and the tree is shallow
WAVE = 64  # partitions whose results are fetched together, where results line up and may be large
JOBS_PER_THREAD = 4  # on a file: enough to balance the load, and few borders, where a piece is read twice
HEAD = 10_000  # rows by which a frame's columns get their roles


@dataclass(frozen=True)
class Cluster:
    """The workers of a `distributed` client."""

    client: Any

    @classmethod
    def active(cls) -> Cluster | None:
        try:
            return cls(sys.modules["distributed"].default_client())
        except (KeyError, ValueError):
            return None

    @property
    def threads(self) -> int:
        return sum(self.client.nthreads().values())

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        # A task's result, unlike scattered data, is rebuilt if the worker that holds it dies.
        with _large_graphs():
            shared = self.client.submit(partial(_same, work), key=f"shared-{uuid4().hex}")
        # Left alone, Dask queues every item on the one worker that has the shared input.
        places = [worker for worker, count in self.client.nthreads().items() for _ in range(count)]
        futures = [
            self.client.submit(operator.call, shared, item, pure=False, workers=place, allow_other_workers=bool(place))
            for item, place in zip(items, cycle(places or [None]))
        ]
        return (future.result() for future in futures)

    def can_read(self, path: Path) -> bool:
        """Whether every worker sees the same file there, and can start in the middle of it."""
        with naming(path):
            here = version(path)
        seen = self.client.run(version, path.absolute(), on_error="return").values()
        return path.suffix.lower() not in COMPRESSED and bool(seen) and all(found == here for found in seen)


def _same(item: Item) -> Item:
    return item


class DaskSource(Source):
    """Runs a pass as Dask jobs, each with some consecutive tasks."""

    def workers(self) -> Cluster | None:
        return Cluster.active()

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        jobs = self._jobs(tasks, list)
        for first in range(0, len(jobs), WAVE):
            for results in _compute(*jobs[first : first + WAVE]):
                yield from results

    def total(self, tasks: Sequence[Task[Result]]) -> Result:
        sums = self._jobs(tasks, partial(reduce, operator.add))
        while len(sums) > 1:
            sums = [delayed(_add)(*sums[first : first + FAN_IN]) for first in range(0, len(sums), FAN_IN)]
        total: Result = _compute(*sums)[0]
        return total

    def _jobs(self, tasks: Sequence[Task[Result]], collect: Callable[[Iterator[Result]], Any]) -> list[Any]:
        """Delayed values of `collect`, on each job's results."""
        raise NotImplementedError


class SharedFile(DaskSource):
    """A file that every worker can open. Each reads its own pieces, so no rows travel."""

    def __init__(self, file: File, threads: int) -> None:
        self.file, self.shape = file, file.shape
        self.pieces_per_job = -(-(len(file.bounds) - 1) // (JOBS_PER_THREAD * threads))

    def _jobs(self, tasks: Sequence[Task[Result]], collect: Callable[[Iterator[Result]], Any]) -> list[Any]:
        starts = self.file.bounds[:: self.pieces_per_job]
        groups = groupby(tasks, lambda task: starts.searchsorted(task.start, "right"))
        return [_job(partial(_read, self.file, list(group), collect)) for _, group in groups]


class Partitions(DaskSource):
    """Delayed arrays of shape (trials, rows, series), which follow one another in time."""

    def __init__(self, parts: Sequence[Any], lengths: Sequence[int], trials: int, n_series: int) -> None:
        self.parts, self.bounds = parts, np.cumsum([0, *lengths])
        self.shape = (trials, int(self.bounds[-1]), n_series)

    def _jobs(self, tasks: Sequence[Task[Result]], collect: Callable[[Iterator[Result]], Any]) -> list[Any]:
        """One job for the tasks that start in each partition. Only the rows that it needs cross a border."""
        jobs, last = [], len(self.parts) - 1
        for home, group in groupby(tasks, lambda task: min(self.bounds.searchsorted(task.start, "right") - 1, last)):
            mine = list(group)
            start, stop = mine[0].start, max(task.stop for task in mine)
            parts = range(home, max(home + 1, self.bounds.searchsorted(stop)))
            spans = [(max(start - int(self.bounds[part]), 0), stop - int(self.bounds[part])) for part in parts]
            rows = [delayed(_rows)(self.parts[part], *span) for part, span in zip(parts, spans, strict=True)]
            jobs.append(_job(partial(_work, mine, collect), *rows))
        return jobs


def _job(work: Callable[..., Any], *inputs: Any) -> Any:
    return delayed(work, name=f"pass-{uuid4().hex}")(*inputs)


def _read(file: File, tasks: list[Task[Result]], collect: Callable[[Iterator[Result]], Any]) -> Any:
    with using_threads(1):
        return collect(file.run(tasks))


def _rows(values: Floats, start: int, stop: int) -> Floats:
    """A few rows are copied, so that they do not keep their partition in memory."""
    rows = values[:, start:stop]
    return rows.copy() if 2 * rows.size < values.size else rows


def _work(tasks: list[Task[Result]], collect: Callable[[Iterator[Result]], Any], *parts: Floats) -> Any:
    bounds = tasks[0].start + np.cumsum([0, *(part.shape[1] for part in parts)])

    def result(task: Task[Result]) -> Result:
        reach = zip(parts, np.maximum(task.start - bounds, 0), np.maximum(task.stop - bounds, 0), strict=False)
        return task.work(np.ascontiguousarray(np.concatenate([part[:, a:b] for part, a, b in reach], axis=1)))

    with using_threads(1):  # Dask runs a task on each core already
        return collect(map(result, tasks))


def _add(*sums: Any) -> Any:
    return reduce(operator.add, sums)


def _compute(*jobs: Any) -> tuple[Any, ...]:
    with _large_graphs():
        return tuple(compute(*jobs))


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Dask advises scattering what a graph carries, but scattered data is lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def of_file(file: File, outline: Outline) -> tuple[Source, Outline]:
    """Hand a large file to the active client's workers, if there is one and they can read it."""
    if (cluster := Cluster.active()) is None:
        return file, outline
    if not cluster.can_read(file.path):
        note = "The file was read here and not on the Dask workers, who need it uncompressed and at the same path."
        return file, replace(outline, notes=[*outline.notes, note])
    return SharedFile(file, cluster.threads), outline


def of_shared_path(path: Path, options: Options) -> tuple[Source, Outline]:
    """Hand a file to the active client's workers, or say why they cannot take it."""
    if (cluster := Cluster.active()) is None or not (threads := cluster.threads):
        raise DataError("The cluster has no workers. Start some with `dask worker`.")
    if not cluster.can_read(path):
        raise DataError(
            f"The workers cannot read {path.absolute()}. Put it, uncompressed, in a folder that all of them have at "
            "the same path, or run without the cluster."
        )
    if not (found := open_large(path, options, any_size=True)):
        raise DataError(
            f"The workers cannot read {path.name} in pieces. That takes CSV or Parquet, with a column for each series "
            "and rows from oldest to newest. Save tvnets.read's table as Parquet, or run without the cluster."
        )
    return SharedFile(found[0], threads), found[1]


def is_array(data: Any) -> bool:
    return type(data).__module__.startswith("dask.array")  # importing it to ask would be slow


def of_array(array: Any) -> Partitions:
    if array.ndim not in (2, 3) or array.dtype.kind not in "fiub" or 0 in array.shape:
        raise DataError(f"The Dask array is {array.dtype} of shape {array.shape}. Give numbers as (rows, series).")
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    array = (array if array.ndim == 3 else array[None]).rechunk({0: -1, 2: -1})
    lengths = array.chunks[1]
    firsts = np.cumsum([0, *lengths]).tolist()
    parts = [delayed(_checked)(part, first) for part, first in zip(array.to_delayed().ravel(), firsts, strict=False)]
    return Partitions(parts, lengths, array.shape[0], array.shape[2])


def _checked(block: Any, first_row: int) -> Floats:
    values = np.asarray(np.ma.filled(block.astype(float, copy=False), np.nan))
    refuse_infinity(values if len(values) > 1 else values[0], range(values.shape[2]), first_row)
    return values


def of_frame(frame: Any, options: Options) -> tuple[Source, Outline] | None:
    """None if the frame is long or out of order. The times come to this process, and the values stay where they are."""
    lengths: list[int] = []
    partitions = frame.to_delayed()

    def whole(names: list[Hashable]) -> pd.DataFrame:
        # Dask may partition frame[names] differently from the frame, whose partitions give the values.
        sides = _compute(*(delayed(operator.getitem)(part, names) for part in partitions))
        lengths.extend(map(len, sides))
        return pd.concat(sides)

    head = frame.head(0)
    for partition in partitions:
        if len(head := _compute(delayed(pd.DataFrame.head)(partition, HEAD))[0]):
            break
    if not (found := outline_frame(head, whole, options, in_file=False)):
        return None
    schema, outline = found
    convert = partial(_frame_part, schema)
    firsts = np.cumsum([0, *lengths[:-1]]).tolist()
    parts = [delayed(convert)(part, first) for part, first in zip(partitions, firsts, strict=True)]
    return Partitions(parts, lengths, 1, len(schema.values)), outline


def _frame_part(schema: Schema, frame: pd.DataFrame, first_row: int) -> Floats:
    return frame_values(frame, schema, first_row)[None]


def gathered(data: Any) -> Any:
    """The whole of a frame or an array in this process."""
    size = data.size if is_array(data) else data.size.compute()
    check_memory(24.0 * size, "Rearranging the table", "Give it wide and oldest first, so that it can stay in Dask.")
    return data.compute()
