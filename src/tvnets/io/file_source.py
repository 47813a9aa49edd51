"""CSV and Parquet files too large to hold: each pass reads them again, a piece at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.threads import each, may_use_threads
from tvnets.data.source import Result, Source, Task
from tvnets.io import text
from tvnets.io.files import PARQUET, READERS, naming
from tvnets.io.options import Options
from tvnets.io.outline import Outline, frame_values, outline, outline_frame
from tvnets.io.schema import Schema
from tvnets.io.sheet import Sheet

LARGE = 2**28  # bytes of numbers from which a file stays on disk; loading takes about three times that
BATCH_CELLS = 2**20  # read from Parquet at a time
BUFFER = 2**16  # bytes for each Parquet column, which keeps Arrow from loading a whole row group
CHANGED = "The file changed while it was being read. Work on a copy."


class SharedPath(str):
    """The path of a file that the active Dask client's workers must read, whatever its size."""

    __slots__ = ()


def open_large(path: Path, options: Options, any_size: bool = False) -> tuple[File, Outline] | None:
    """None for a file that is small, or must be loaded because of its format or its layout."""
    suffix, least = path.suffix.lower(), 0 if any_size else LARGE
    with naming(path):
        if suffix in PARQUET:
            return ParquetFile.open(path, options, least) if path.is_file() else None
        # A number takes about twice its 8 bytes as text, and a third of that compressed.
        size = path.stat().st_size * (1.5 if suffix in text.COMPRESSED else 0.5)
        return TextFile.open(path, options) if size > least and suffix not in READERS and not path.is_dir() else None


def version(path: Path) -> tuple[int, int]:
    return path.stat().st_size, path.stat().st_mtime_ns


class File(Source):
    """Rows in pieces that can be read apart."""

    PASSES: ClassVar[int]
    """How often the file is read before a scratch copy of its numbers pays."""

    def __init__(self, path: Path, lengths: Sequence[int], schema: Schema) -> None:
        self.path, self.schema = path.absolute(), schema
        self.bounds, self.version = np.cumsum([0, *lengths]), version(path)
        self.shape = (1, int(self.bounds[-1]), len(schema.values))

    def batches(self, pieces: list[int]) -> Iterator[tuple[int, Floats]]:
        """The pieces' values in order, in batches, each with the number of its first row."""
        raise NotImplementedError

    def pieces(self, tasks: Sequence[Task[Result]]) -> list[int]:
        """The pieces that the tasks reach into."""
        needed = np.zeros(len(self.bounds) - 1, dtype=bool)
        for task in tasks:
            needed[self.bounds.searchsorted(task.start, "right") - 1 : self.bounds.searchsorted(task.stop)] = True
        return [int(piece) for piece in np.flatnonzero(needed)]

    def run(self, tasks: Sequence[Task[Result]]) -> Iterator[Result]:
        return each(lambda job: job[0].work(self._join(*job)), self._jobs(tasks))

    def _jobs(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[Task[Result], list[tuple[int, Floats]]]]:
        """Each task with the batches that it reaches into. Earlier batches are let go."""
        held: deque[tuple[int, Floats]] = deque()
        batches, end = self.batches(self.pieces(tasks)), 0
        with naming(self.path):
            if version(self.path) != self.version:
                raise DataError(CHANGED)
            for task in tasks:
                while True:
                    while held and held[0][0] + len(held[0][1]) <= task.start:
                        held.popleft()
                    if end >= task.stop or task.stop <= task.start:
                        break
                    if (batch := next(batches, None)) is None:
                        raise DataError(CHANGED)
                    held.append(batch)
                    end = batch[0] + len(batch[1])
                yield task, list(held)

    def _join(self, task: Task[Any], batches: list[tuple[int, Floats]]) -> Floats:
        values = np.empty((1, task.stop - task.start, self.shape[2]))
        for first, batch in batches:
            start, stop = max(first, task.start), min(first + len(batch), task.stop)
            if start < stop:
                values[0, start - task.start : stop - task.start] = batch[start - first : stop - first]
        return values


class ParquetFile(File):
    """Its pieces are row groups."""

    PASSES = 8  # decoding costs about as much as writing a copy, and only `segment` needs more passes

    @classmethod
    def open(cls, path: Path, options: Options, least: int) -> tuple[File, Outline] | None:
        with _open_parquet(path) as file:
            about = file.metadata
            if 8 * about.num_rows * about.num_columns <= least:
                return None

            def whole(names: list[Hashable]) -> pd.DataFrame:
                frame = file.read(list(map(str, names)), use_threads=False, use_pandas_metadata=True).to_pandas()
                return frame if len(frame) else pd.DataFrame(index=pd.RangeIndex(about.num_rows))

            head = _frame(next(_batches(file, None)))
            found = outline_frame(head, whole, options, in_file=True)
            lengths = [about.row_group(group).num_rows for group in range(about.num_row_groups)]
        if not found:
            return None
        pa.default_memory_pool().release_unused()  # or the column of times stays in memory twice
        return cls(path, lengths, found[0]), found[1]

    def batches(self, pieces: list[int]) -> Iterator[tuple[int, Floats]]:
        def decoded(file: Any) -> Iterator[tuple[int, Any]]:
            for group in pieces:
                first = int(self.bounds[group])
                for batch in _batches(file, [group]):
                    yield first, batch
                    first += len(batch)

        with _open_parquet(self.path) as file:
            yield from each(lambda item: (item[0], frame_values(_frame(item[1]), self.schema, item[0])), decoded(file))


def _open_parquet(path: Path) -> Any:
    # With a buffer, Arrow 18 fails on some sound files: "Cannot shrink read buffer".
    return pq.ParquetFile(path, buffer_size=0 if pa.__version__.startswith("18.") else BUFFER, pre_buffer=False)


def _batches(file: Any, groups: list[int] | None) -> Any:
    rows = BATCH_CELLS // file.metadata.num_columns + 1
    return file.iter_batches(rows, groups, use_threads=may_use_threads(pa.cpu_count()))


def _frame(batch: Any) -> pd.DataFrame:
    return pa.Table.from_batches([batch]).to_pandas(use_threads=False)


class TextFile(File):
    """Its pieces are chunks of lines, found by a first pass that also collects the times."""

    PASSES = 0  # parsing costs far more than writing a copy, and every verb makes several passes
    options: Options
    dialect: text.Dialect
    chunks: list[text.Chunk]

    @classmethod
    def open(cls, path: Path, options: Options) -> tuple[File, Outline] | None:
        chunks, lengths = [], []
        with text.open_text(path, options) as file:
            dialect, lines = text.Dialect.of(file, options)
            items = text.chunks(file, dialect, lines)
            first = next(items)
            head = _sheet(dialect, *first)

            def whole(names: list[Hashable]) -> Sheet:
                parts = []
                later = each(lambda item: (item[0], _sheet(dialect, *item)), items)
                for chunk, sheet in chain([(first[0], head)], later):
                    chunks.append(chunk)
                    lengths.append(len(sheet.lines))
                    parts.append(replace(sheet, columns={name: sheet.columns[name] for name in names}))
                    if sheet.ends_table:
                        break
                columns = {
                    name: pa.chunked_array(
                        [cells for part in parts for cells in part.columns[name].chunks], pa.string()
                    )
                    for name in names
                }
                lines = np.concatenate([np.asarray(part.lines, dtype=np.int64) for part in parts])
                notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
                return replace(head, columns=columns, lines=lines, notes=notes)

            found = outline(head, whole, options, in_file=True)
        if not found:
            return None
        source = cls(path, lengths, found[0])
        source.options, source.dialect, source.chunks = options, dialect, chunks
        return source, found[1]

    def batches(self, pieces: list[int]) -> Iterator[tuple[int, Floats]]:
        def texts(file: IO[str]) -> Iterator[tuple[int, str]]:
            for piece in pieces:
                chunk = self.chunks[piece]
                if file.tell() != chunk.position:  # seeking back, even a little, restarts a decompressor
                    file.seek(chunk.position)
                yield piece, file.read(chunk.length)[chunk.skip :]

        def values(item: tuple[int, str]) -> tuple[int, Floats]:
            piece, lines = item
            sheet = _sheet(self.dialect, self.chunks[piece], lines)
            if len(sheet.lines) != self.bounds[piece + 1] - self.bounds[piece]:
                raise DataError(CHANGED)
            return int(self.bounds[piece]), self.schema.parse_values(sheet)

        with text.open_text(self.path, self.options) as file:
            yield from each(values, texts(file))


def _sheet(dialect: text.Dialect, chunk: text.Chunk, lines: str) -> Sheet:
    return dialect.sheet(dialect.columns(lines, chunk.first_line), chunk.first_line, chunk.last)
