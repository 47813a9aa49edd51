"""A stretch of rows, handed to passes one block at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.data.inputs import filled_forward, with_past
from tvnets.data.source import Excerpt, Memory, Selection, Source, Task

Result = TypeVar("Result")

BLOCK_CELLS = 2**19  # lagged cells in a block: it stays in cache
BLOCK_ROWS = 768  # but no fewer rows, or adding up wide moments costs more than forming them
MARGIN = 16  # rows on either side of a block, beyond its lags, that filling its gaps may look at
STRETCHES = 16  # pieces of a sample
SAMPLE_CELLS = 2**20  # the rounds of a fit run on a sample of this size, so that long data needs one full pass
SAMPLE_ROWS = 6000  # but never on fewer rows
PREVIEW_ROWS = 2000  # about two to a pixel in a wide chart
PREVIEW_CELLS = 500_000  # 4 MB, which thins wide tables further


@dataclass(frozen=True)
class Block:
    """Rows `start` to `stop`, with margins. `values[:, 0]` is row `first`."""

    values: Floats
    valid_lags: Ints
    first: int
    start: int
    stop: int
    floor: Floats | None = None
    known: KnownEdges | None = None
    inputs: Floats | None = None

    @property
    def own(self) -> slice:
        """Where the block's rows, without the margins, are in `values` and `valid_lags`."""
        return slice(self.start - self.first, self.stop - self.first)

    def cells(self) -> tuple[Floats, Bools]:
        """The own rows with zeros for what is missing, and which cells are not."""
        own = self.own
        seen = ~np.isnan(self.values[:, own]) & (self.valid_lags[:, own, None] >= 0)
        return np.where(seen, self.values[:, own], 0), seen


@dataclass(frozen=True)
class Panel:
    """Rows `start` to `stop` of a source. Lags may reach back before `start`.

    `valid_lags[trial, row]` counts the unbroken earlier rows that can serve as that row's past. It is 0 where a
    recording starts or time has a gap, and negative where the row has no value, as when it is lost to differencing.
    """

    source: Source
    valid_lags: Ints
    start: int
    stop: int
    table_width: int = 0
    """The series before any were set aside. Samples are sized by it, so that they lie within the table's first."""
    walks: tuple[int, ...] = ()
    """The series that are random walks in levels, and so have no mean."""
    held: tuple[int, ...] = ()
    """The series that move in only some rows, so that the size of their errors tells only whether they moved."""
    slower: tuple[int, ...] = ()
    """Those of them that hold a level for a regular time. Their own past shows that rhythm, which is no lag order."""
    pulsed: tuple[int, ...] = ()
    """The differences of such series, which are 0 between their steps."""
    floor: Floats | None = None
    """The autocovariances, as (lags from 0, series), of noise that is not in the rows and that moments must add."""
    lags_given: bool = False
    """Whether the order was fixed in advance, so that a fit's residuals may be far from white."""
    known: KnownEdges | None = None
    inputs: Floats | None = None
    """(trials, rows, lags from 0, inputs) for all of the source's rows: centred, and never missing."""
    n_stretches: int = STRETCHES
    """The pieces of its samples."""

    @classmethod
    def of(cls, values: Floats, valid_lags: Ints | None = None) -> Self:
        """A panel in memory, from (rows, series) or (trials, rows, series)."""
        values = values if values.ndim == 3 else values[None]
        trials, rows, _ = values.shape
        valid_lags = (
            np.tile(np.arange(rows, dtype=np.int32), (trials, 1))
            if valid_lags is None
            else valid_lags.reshape(trials, rows)
        )
        return cls(Memory(values), valid_lags, 0, rows)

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
        return int(np.count_nonzero(self.valid_lags[:, self.start : self.stop] >= lags))

    def between(self, start: int, stop: int) -> Self:
        return replace(self, start=start, stop=stop)

    def with_inputs(self, inputs: Floats, input_lags: int, lagged: bool = True) -> Self:
        """With centred (trials, rows, inputs), up to that lag.

        A row that lacks one is no observation. If the fit is `lagged`, it still serves as the past of later rows.
        """
        unknown = with_past(np.isnan(inputs), input_lags).any(axis=(2, 3)) | (self.valid_lags < input_lags)
        valid_lags = np.where(unknown, np.minimum(self.valid_lags, 0 if lagged else -1), self.valid_lags)
        return replace(self, valid_lags=valid_lags, inputs=with_past(filled_forward(inputs), input_lags))

    def without_slower(self) -> Panel:
        kept = np.delete(np.arange(self.n_series), self.slower)
        kinds = {kind: np.isin(kept, getattr(self, kind)) for kind in ("walks", "held", "slower", "pulsed")}
        moved: dict[str, Any] = {kind: tuple(np.flatnonzero(among).tolist()) for kind, among in kinds.items()}
        floor = None if self.floor is None else self.floor[:, kept]
        return replace(
            self,
            source=Selection(self.source, kept),
            floor=floor,
            known=self.known and self.known.subset(kept),
            **moved,
        )

    def map(self, work: Callable[[Block], Result], lags: int) -> Iterator[Result]:
        """One pass, whose results line up. The blocks depend on neither the source nor the number of threads."""
        return self.source.run(self._tasks(work, lags))

    def total(self, work: Callable[[Block], Result], lags: int, margin: int = 0) -> Result:
        """One pass, whose results add up. Blocks get any wider `margin`, but their length still follows the `lags`."""
        return self.source.total(self._tasks(work, lags, margin))

    def map_ranges(self, jobs: Sequence[tuple[int, int, Callable[[Block], Result]]], lags: int) -> Iterator[Result]:
        """One pass over blocks of the caller's choice, each with its own work. Their starts ascend."""
        tasks = [self._task(max(start, self.start), min(stop, self.stop), work, lags) for start, stop, work in jobs]
        return self.source.run(tasks)

    def sums_by(self, groups: Ints, n_groups: int) -> Floats:
        """One pass. The count and the sum of the cells in each group of rows, as (2, groups, series)."""
        totals, starts = np.zeros((2, n_groups, self.n_series)), range(self.start, self.stop, self.block_rows(0))
        jobs = [(row, row + starts.step, partial(_group_sums, groups[row : row + starts.step])) for row in starts]
        for present, sums in self.map_ranges(jobs, 0):
            totals[:, present] += sums
        return totals

    @property
    def sample_rows(self) -> int:
        return max(SAMPLE_ROWS, SAMPLE_CELLS // max(self.n_series, self.table_width)) // self.n_trials + 1

    def stretches(self, rows: int, before: int = 0, after: int = 0) -> list[Ints]:
        """The numbers of about `rows` rows, in evenly spaced runs with margins. Fewer rows lie within those of more."""
        length, count = (
            (self.n_rows, 1) if self.n_rows <= rows else (max(rows // self.n_stretches, 1), self.n_stretches)
        )
        starts = np.linspace(self.start, self.stop - length, count).astype(int)
        return [np.arange(max(row - before, 0), min(row + length + after, self.source.shape[1])) for row in starts]

    def joined(self, stretches: list[Ints]) -> tuple[Floats, Ints]:
        """The values and valid lags of runs of rows, end to end. No run is the past of the next."""
        tasks = [Task(int(run[0]), int(run[-1]) + 1, np.asarray) for run in stretches]
        past = [
            np.minimum(self.valid_lags[:, task.start : task.stop], np.arange(task.stop - task.start)) for task in tasks
        ]
        parts = list(self.source.run(tasks))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1), np.concatenate(past, axis=1)

    def sample(self, lags: int, most: int | None = None) -> Panel:
        """About `sample_rows` rows in memory, or `most`: this panel if it has no more, or stretches with their past."""
        if self.n_rows > (most := most or self.sample_rows):
            return self.of_stretches(self.stretches(most, lags))
        return self.holding(self.stretches(self.n_rows, lags + MARGIN, lags + MARGIN))

    def of_stretches(self, stretches: list[Ints]) -> Self:
        """The panel of those rows alone, `joined` in memory."""
        values, valid_lags = self.joined(stretches)
        inputs = None if self.inputs is None else self.inputs[:, np.concatenate(stretches)]
        rows = replace(self, source=Memory(values), valid_lags=valid_lags, inputs=inputs)
        return replace(rows, start=0, stop=values.shape[1], table_width=0)

    def holding(self, rows: list[Ints]) -> Self:
        """The same panel, after one read that puts those rows in memory."""
        if isinstance(self.source, Memory):
            return self
        return replace(self, source=Excerpt(self.source, np.unique(np.concatenate(rows))))

    def preview_rows(self) -> Ints:
        """Evenly spaced rows, enough for a chart."""
        most = min(PREVIEW_ROWS, max(PREVIEW_CELLS // self.n_series, 1))
        return np.arange(self.start, self.stop, -(-self.n_rows // most))

    def block_rows(self, lags: int) -> int:
        """The most rows in a block."""
        return max(max(BLOCK_ROWS, BLOCK_CELLS // Layout(self.n_series, lags).width) // self.n_trials, 1)

    def _tasks(self, work: Callable[[Block], Result], lags: int, margin: int = 0) -> list[Task[Result]]:
        count = max(-(-self.n_rows // self.block_rows(lags)), 1)
        bounds = pairwise(self.start + self.n_rows * k // count for k in range(count + 1))
        return [self._task(start, stop, work, max(lags, margin)) for start, stop in bounds]

    def _task(self, start: int, stop: int, work: Callable[[Block], Result], lags: int) -> Task[Result]:
        first, last = max(start - lags - MARGIN, 0), min(stop + lags + MARGIN, self.source.shape[1])
        block = partial(Block, valid_lags=self.valid_lags[:, first:last], first=first, start=start, stop=stop)
        inputs = None if self.inputs is None else self.inputs[:, first:last]
        return Task(
            first, last, partial(_on_block, work, partial(block, floor=self.floor, known=self.known, inputs=inputs))
        )


def _group_sums(groups: Ints, block: Block) -> tuple[Ints, Floats]:
    order = np.argsort(groups, kind="stable")
    present, firsts = np.unique(groups[order], return_index=True)
    values, seen = block.cells()
    return present, np.add.reduceat(np.stack([seen, values]).sum(axis=1)[:, order], firsts, axis=1)


def _on_block(work: Callable[[Block], Result], block: Callable[[Floats], Block], values: Floats) -> Result:
    return work(block(values))
