"""Delimited text, plain or compressed, read in chunks of whole lines."""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from tvnets.core.errors import DataError
from tvnets.core.threads import each
from tvnets.core.wording import listed
from tvnets.data.limits import check_memory
from tvnets.io.cells import Kind, kind_of
from tvnets.io.heading import Heading, find_heading, head_length
from tvnets.io.options import Options
from tvnets.io.pattern import JUDGED_COLUMNS, JUDGED_ROWS
from tvnets.io.sheet import Column, Sheet, of_text, pieces, text_columns

CHUNK = 2**23  # characters
BLOCK, BLOCK_COLUMN = 2**20, 2**13  # bytes that Arrow splits at once: few, for the cache, but this many for each column
ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
ENCODING_SAMPLE = 2**22  # bytes
CELL_LINES = 100  # a quote that stays open for longer is a stray one
STREAM = "A verb reads it in pieces if it is given the path, and the table is wide and oldest first."
MOST = 0.6  # share of the lines; in a short file the rest can be a footer
SEPARATORS = "\t;|,"  # in the order that settles a tie
OTHER_SEPARATOR = re.compile("[\t;|]")


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"The archive holds {listed(names) or 'nothing'}. Unpack it, and name the files to read.")
        return archive.open(names[0])


COMPRESSED: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def open_text(path: Path, options: Options) -> IO[str]:
    opener: Callable[[Path, str], Any] = COMPRESSED.get(path.suffix.lower(), Path.open)
    file = io.BufferedReader(opener(path, "rb"), ENCODING_SAMPLE)
    try:
        return io.TextIOWrapper(file, encoding=options.encoding or encoding_of(file.peek()))
    except BaseException:
        file.close()
        raise


def encoding_of(start: bytes) -> str:
    """The first of `ENCODINGS` that fits the start of a text, which may be cut inside a character."""
    from charset_normalizer import from_bytes

    if start[1:4:2] == b"\0\0":  # UTF-16 without its opening mark, which would pass for UTF-8
        return "utf-16-le"
    # Any UTF-8 also passes for cp1252, and a table has too few words for the library's own ranking.
    matches = from_bytes(start.rstrip(bytes(range(128, 256))), cp_isolation=list(ENCODINGS), threshold=1)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    return next((codec for name, codec in ENCODINGS.items() if name in fitting), "utf-8-sig")


def _whole_lines(file: IO[str]) -> str:
    text = file.read(CHUNK) + file.readline()
    return text + "".join(_to_closing_quote(text, file))


def _to_closing_quote(text: str, file: IO[str]) -> Iterator[str]:
    """The further lines of a quoted cell in which the text ends."""
    if '"' in text and text.count('"') % 2:
        for line in islice(iter(file.readline, ""), CELL_LINES):
            yield line
            if line.count('"') % 2:
                return


@dataclass(frozen=True)
class Dialect:
    """How a file's lines turn into columns."""

    separator: str
    heading: Heading
    above: tuple[str, ...]
    """The lines before the data."""

    @classmethod
    def of(cls, file: IO[str], options: Options) -> tuple[Dialect, str]:
        """Also returns the lines of data that were read on the way."""
        lines = list(islice(iter(file.readline, ""), head_length(options)))
        lines += _to_closing_quote("".join(lines), file)
        declared = re.fullmatch(r'(?i)"?sep=(.)"?\s*', lines[0]) if lines else None
        separator = declared[1] if declared else _separator(lines[options.header[-1] if options.header else 0 :])
        reader, rows, ends = split_cells(lines, separator), [], [0]
        for row in reader:
            rows.append(list(map(str.strip, row)))
            ends.append(reader.line_num)
        if separator == " " and rows:
            # In aligned text a name can hold single spaces.
            width = len(rows[len(rows) // 2])
            aligned = (re.split(r"\s{2,}", lines[end].strip()) for end in ends[:-1])
            rows = [cells if len(cells) == width < len(row) else row for row, cells in zip(rows, aligned, strict=True)]
        heading = find_heading(rows, options)
        return cls(separator, heading, tuple(lines[: ends[heading.first]])), "".join(lines[ends[heading.first] :])

    def sheet(self, columns: list[Column], first_line: int, last: bool = True) -> Sheet:
        return replace(of_text(columns, self.heading, first_line, last), semicolons=self.separator == ";")

    def columns(self, text: str, first_line: int) -> list[Column]:
        """Arrow splits lines that all have the full width. Ragged ones, or spaced quotes, need the csv module."""
        if self.separator == " ":
            text = "\n".join("" if line.startswith("#") else " ".join(line.split()) for line in text.split("\n"))
        if f'{self.separator} "' not in text[:4096] and (even := self.even_columns(text)):
            return even
        rows = list(split_cells(io.StringIO(text), self.separator))
        if rows and "".join(rows[-1]).count("\n") > 1:
            raise DataError(f"Line {first_line + len(rows) - 1} opens a quote that is never closed. Correct the line.")
        columns = text_columns(rows, self.heading, first_line, ragged=self.separator != " ")
        return [pa.chunked_array([cells]) for cells in columns]

    def even_columns(self, text: str) -> list[Column] | None:
        """The columns, if all lines have the full width."""
        names, data = [str(k) for k in range(self.heading.width)], text.encode()
        # Arrow cuts blocks at any line break, even a quoted one.
        block = len(data) + 1 if '"' in text else max(BLOCK, BLOCK_COLUMN * len(names))
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(data),
                pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
                pa.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return list(table.columns)


def split_cells(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ").removeprefix("% ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The one that turns the largest share of the cells into values. csv.Sniffer trips over titles and 1,5;2,5."""
    filled = [line[: 32 * JUDGED_COLUMNS] for line in lines if line.strip(SEPARATORS + " \n")]
    late = filled[len(filled) // 2 :][:JUDGED_ROWS]

    def share(separator: str) -> float:
        if separator != " " and not any(separator in line for line in late):
            return 0
        rows = [row[:JUDGED_COLUMNS] for line in late for row in split_cells([line], separator) if len(row) > 1]
        # A cell that holds another separator is several cells that were not split, however it starts.
        cells = [OTHER_SEPARATOR.split(cell) for row in rows for cell in row if cell]
        kinds = [Kind.TEXT if cell[1:] else kind_of(piece) for cell in cells for piece in cell]
        if not kinds:
            return 0
        # A footer need not be split, but most lines must.
        return sum(kind is not Kind.TEXT for kind in kinds) / len(kinds) * min(1, len(rows) / (MOST * len(late)))

    shares = {separator: share(separator) for separator in SEPARATORS}
    best = max(shares, key=shares.__getitem__)  # a tab if none splits the lines
    # Dates and labels hold spaces too, so spaces must do much better to win.
    return " " if shares[best] < 0.9 and share(" ") > (shares[best] and max(shares[best] + 0.1, 0.9)) else best


@dataclass(frozen=True)
class Chunk:
    """Where some whole lines of a file are: read `length` characters from `position`, and `skip` the first."""

    position: int
    skip: int
    length: int
    first_line: int
    last: bool


def chunks(file: IO[str], dialect: Dialect, head: str) -> Iterator[tuple[Chunk, str]]:
    """The lines of data, from the `head` that `Dialect.of` read. A short last chunk is joined, for its footer."""
    position, skip, line = 0, sum(map(len, dialect.above)), dialect.heading.first + 1
    lines = head + _whole_lines(file)
    while lines:
        next_position, following = file.tell() if file.seekable() else 0, _whole_lines(file)
        if len(following) < CHUNK:
            lines, following = lines + following, ""
        yield Chunk(position, skip, skip + len(lines), line, not following), lines
        position, skip, line, lines = next_position, 0, line + (lines.count("\n") if following else 0), following


def read_text(path: Path, options: Options) -> Sheet:
    with open_text(path, options) as file:
        dialect, head = Dialect.of(file, options)

        def within_memory() -> Iterator[tuple[str, int]]:
            size = 0
            for chunk, lines in chunks(file, dialect, head):
                size += len(lines)
                check_memory(3 * size, "Holding the file in memory", STREAM)
                yield lines, chunk.first_line

        parts = list(each(lambda item: dialect.columns(*item), within_memory()))
    columns = [pa.chunked_array(pieces(one), pa.string()) if parts[1:] else one[0] for one in zip(*parts, strict=True)]
    sheet = dialect.sheet(columns, dialect.heading.first + 1)
    assumed = getattr(file, "encoding", None) == "cp1252" and not options.encoding
    return sheet.noting("The text is not UTF-8, and was read as cp1252 (see `encoding`).") if assumed else sheet
