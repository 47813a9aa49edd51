"""Tells a file's titles, header and codes from its data, by the first rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.io.cells import Kind, kind_of, tidy
from tvnets.io.options import Options
from tvnets.io.pattern import HEAD, RUN, Pattern, Row

FRED_CODES = dict(enumerate(["none", "diff", "diff2", "log", "log-diff", "log-diff2", "pct-diff"], 1))
SCALE = 10  # rising steps that chance does not give, where the other rows rise in about half of theirs
MIXED = 0.7  # share of rising steps below which rows count as such
CODE = re.compile(r"\d(?:[.,]0+)?(?:[eE][-+]?0+)?")
FACT = re.compile(r"\D+\d?")  # in place of a date, such as .GEO or Series code
TIME_NAME = re.compile(r"(?i)(?:\w+[ _])?(?:dates?|datum|time|datetime|timestamp|year|month|day|t)")
TRANSFORM = re.compile(r"(?i)\W*(?:tran?s?f|trans\b|t.?code)")


@dataclass(frozen=True)
class Heading:
    """What stands above the data. Names are None where there is no header."""

    first: int
    """How many rows that is."""
    width: int
    names: list[str] | None
    pattern: Pattern
    codes: dict[int, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def head_length(options: Options) -> int:
    return HEAD + (options.header[-1] if options.header else 0)


def find_heading(rows: Sequence[Row], options: Options) -> Heading:
    """Read the top of a table, whose cells are stripped."""
    given = [line - 1 for line in options.header or ()]
    top = given[-1] + 1 if given else 0
    if not any(map(any, rows[top:])):
        below = f" below line {top}, which `header` names" if given else ""
        raise DataError(f"There is no data{below}. Give a table with a row for each time and a column for each series.")
    pattern = Pattern.of(rows[top:])
    if not pattern.kinds:
        raise DataError(
            f"There are no rows of numbers up to line {len(rows):,}. Give a table with a row for each time and "
            "a column for each series, or the line of its header in `header`."
        )
    first = _first_data(rows, top, pattern)
    lines = given if options.header is not None else _header_lines(rows, first, pattern)
    if options.header is None and not lines and _names_are_numbers(rows[first], rows[first + 1 :], pattern):
        lines, first = [first], first + 1
    first, codes = _below_codes(rows, first, pattern, rows[lines[0]]) if lines else (first, {})
    width = Counter(len(row) for row in rows[first : first + HEAD] if any(row)).most_common(1)
    if not width:
        raise DataError("There is a header, but no rows of data below it. Check the export that made the file.")
    names, used = _names(rows, lines, first, pattern, bool(given)) if lines else (None, [])
    if names is not None:
        names = _padded(names, rows[first:], pattern, used[0] + 1)
    skipped = [line for line in range(first) if any(rows[line]) and line not in used and (line, 0) not in codes]
    notes = [f"Skipped above the data: {_span(skipped)}."] if skipped else []
    if names is None:
        notes.append("There is no header, so the columns are numbered from 0.")
    elif not given and pattern.is_data(rows[used[0]]):
        notes.append(f"Line {used[0] + 1} holds numbers, and was taken as the header. If it is data, use header=False.")
    missing = _declared_missing([rows[line] for line in skipped])
    if missing:
        notes.append(f"As the file says, {' and '.join(missing)} mark missing values.")
    forms = {column: form for (_, column), form in codes.items() if form}
    return Heading(
        first, max(width[0][0], len(names or ()), max(pattern.kinds) + 1), names, pattern, forms, missing, notes
    )


def _span(lines: list[int]) -> str:
    return f"line {lines[0] + 1}" if len(lines) == 1 else f"{len(lines)} lines from {lines[0] + 1} to {lines[-1] + 1}"


def _first_data(rows: Sequence[Row], top: int, pattern: Pattern) -> int:
    """The start of the first run of data. Titles can hold numbers too, but a header follows them."""
    run: list[int] = []
    for line in range(top, len(rows)):
        if pattern.is_data(rows[line]):
            run.append(line)
            if len(run) == RUN:
                break
        elif not pattern.tally(rows[line])[0] and pattern.is_wide(rows[line]):
            run = []
    if not run:
        raise DataError("There is a header, but no rows of data below it. Give its line in `header`.")
    first = run[0]
    full = [line for line in run if not pattern.is_preamble(rows[line])]
    if full and not top and not _header_lines(rows, first, pattern):
        return full[0]
    # A row that mixes text and numbers under a header is faulty data, to be reported and not skipped.
    while first > top and pattern.tally(rows[first - 1])[0] and (top or _header_lines(rows, first - 1, pattern)):
        first -= 1
    return first


def _header_lines(rows: Sequence[Row], first: int, pattern: Pattern) -> list[int]:
    """The unbroken block of full rows nearest above the data."""
    line = first - 1
    while line >= 0 and not pattern.is_wide(rows[line]):
        line -= 1
    lines: list[int] = []
    while line >= 0 and pattern.is_wide(rows[line]):
        lines.insert(0, line)
        line -= 1
    if not lines:
        return lines
    # Statistical offices list facts on each series, some blank. A release date or a shared unit is not the names.
    columns = pattern.values_under(rows[lines[-1]])
    if len(columns) > 2 and all(_is_fact(rows[line], pattern, columns) for line in lines) and line > 0:
        lines = _header_lines(rows, line, pattern) or lines
    # A title that happens to hold the separator is narrower than the header, and a logger's own line is wider.
    last = len(rows[lines[-1]])
    if last < max(pattern.kinds) and kind_of(rows[lines[-1]][0]) is Kind.NUMBER:
        return []  # too few for names, and more likely a station's position
    least, most = min(last, max(pattern.kinds)), max(last, len(rows[first])) + 1
    return [line for line in lines if len(rows[line]) >= least and _filled_width(rows[line]) <= most]


def _is_fact(row: Row, pattern: Pattern, columns: list[int]) -> bool:
    """Whether a row gives all series the same word, gives each a date, or has a label such as .GEO."""
    cells = {row[column] for column in columns if 0 < column < len(row) and pattern.kinds.get(column) is not Kind.DATE}
    return len(cells) == 1 or all(kind_of(cell) is Kind.DATE for cell in cells) or row[0].startswith(".")


def _names_are_numbers(row: Row, below: Sequence[Row], pattern: Pattern) -> bool:
    """Whether a first row of numbers is a header such as 0,1,2 or date,1,5,10."""
    if (dated := pattern.dated(row)) is not None:
        return not dated
    cells = {column: row[column] for column in pattern.kinds if column < len(row)}
    if not cells or (kind_of(row[0]) is Kind.TEXT and 0 in cells):
        return bool(cells)
    cells = {column: cell for column, cell in cells.items() if cell or column}
    whole = re.compile(r"\d+(?:[.,]0)?").fullmatch
    if len(cells) < 2 or len(set(cells.values())) < len(cells):
        return False
    if not all(map(whole, cells.values())):
        return _is_scale(row, [line for line in below[:RUN] if len(line) == len(row)])
    numbers = [int(re.split("[.,]", cell)[0]) for cell in cells.values()]
    later = [bool(whole(line[column].lstrip("-"))) for line in below[:RUN] for column in cells if column < len(line)]
    return 4 * sum(later) < len(later) or (len(numbers) > 3 and max(numbers) - min(numbers) == len(numbers) - 1)


def _is_scale(row: Row, below: Sequence[Row]) -> bool:
    """Whether a first row of decimals names maturities, depths or wavelengths: it rises, and the others do not."""
    start = int(not row[0])  # an empty corner stands above row numbers
    texts = [[cell.replace(",", ".") for cell in line[start : _filled_width(row)]] for line in (row, *below)]
    try:
        values = np.array(texts, dtype=float)
    except ValueError:
        return False
    steps = np.diff(np.nan_to_num(values, posinf=0, neginf=0))
    if steps.shape[1] < 2 or not (steps[0] > 0).all() or (steps > 0).all():
        return False
    if (steps.shape[1] >= SCALE and (steps[1:] > 0).mean() < MIXED) or (
        start and all(line[0].isdecimal() for line in below)
    ):
        return True
    decimals = [max(len(cell.partition(".")[2]) for cell in line) for line in texts]
    even, fewer = np.allclose(steps[0], steps[0, 0]), min(decimals[1:]) - decimals[0]
    if fewer > 1 or (even and (fewer > 0 or steps.shape[1] > 2)):
        raise DataError(
            f"The first row, {listed(row)}, may be names or values. Give its line in `header`, or use header=False."
        )
    return False


def _below_codes(
    rows: Sequence[Row], first: int, pattern: Pattern, header: Row
) -> tuple[int, dict[tuple[int, int], str]]:
    """Skip dashes, codes and labelled facts under a header. Returns FRED-MD's transforms, by row and column."""
    codes: dict[tuple[int, int], str] = {}
    for line in range(first, len(rows)):
        row = rows[line]
        numbers = {column: float(cell.replace(",", ".")) for column, cell in enumerate(row) if CODE.fullmatch(cell)}
        undated = pattern.dated(row) is False
        # FRED-MD is known by its name for the dates, whatever became of the label. FRED-QD's factors are 0 or 1.
        fred = undated and "sasdate" in map(str.lower, header) and max(numbers.values(), default=0) > 1
        if (fred and not codes) or any(map(TRANSFORM.match, row if undated else row[:1])):
            for column, cell in enumerate(row):
                coded = pattern.kinds.get(column) is Kind.NUMBER and not TRANSFORM.match(cell)
                if coded and kind_of(cell) is not Kind.MISSING and numbers.get(column) not in FRED_CODES:
                    raise DataError(f"Line {line + 1} has the transform code {cell!r}. Use FRED-MD's codes, 1 to 7.")
            codes = {(line, column): FRED_CODES.get(int(numbers.get(column, 0)), "") for column in range(len(row))}
        elif "".join(row).strip("-–—="):
            others = "".join(cell for column, cell in enumerate(row) if column not in numbers)
            label = "".join(cell for column, cell in enumerate(row) if pattern.kinds.get(column) is Kind.DATE)
            fact = FACT.fullmatch(label) if undated else FACT.fullmatch(row[0]) and row[0].startswith(".")
            if not (fact and kind_of(label or row[0]) is Kind.TEXT) and (not undated or re.search(r"\d", others)):
                return line, codes
    return len(rows), codes


def _names(
    rows: Sequence[Row], lines: list[int], first: int, pattern: Pattern, given: bool
) -> tuple[list[str], list[int]]:
    """The first header row that tells the columns apart, or else all of them joined. Also the rows used."""

    columns = pattern.values_under(rows[lines[-1]])

    def distinct(line: int) -> bool:
        optional = {0, *(column for column, kind in pattern.kinds.items() if kind is Kind.DATE)}
        cells = [
            cell for column, cell in enumerate(rows[line]) if column in columns and (cell or column not in optional)
        ]
        return all(cells) and len(set(cells)) == len(cells)

    if not given:
        if alone := list(filter(distinct, lines)):
            if len(columns) <= 2:  # too few for a group's name to repeat, but only the header names the time
                alone = [line for line in alone if TIME_NAME.fullmatch(rows[line][0])][-1:] or alone
            lines = [min(alone, key=lambda line: _is_fact(rows[line], pattern, columns))]
        elif above := [line for line in range(lines[0]) if any(rows[line])]:
            # Merged cells that name groups. Beyond a blank line, one such cell is more likely a title's.
            groups = sum(map(bool, rows[above[-1]][1:])) > (above[-1] < lines[0] - 1)
            lines = [above[-1], *lines] if groups else lines
    width = max(len(rows[line]) for line in lines)
    levels = [[*map(tidy, rows[line]), *[""] * (width - len(rows[line]))] for line in lines]
    for level in levels[:-1]:
        for column in range(1, width):
            if not level[column] and (levels[-1][column] or column not in pattern.empty):  # or it parts two groups
                level[column] = level[column - 1]
    names = [" ".join(filter(None, parts)) for parts in zip(*levels, strict=True)]
    named = max(_filled_width(rows[line]) for line in lines)
    names[named:] = [""] * (width - named)  # a trailing separator belongs to no group
    names[0] = names[0].lstrip("# ")
    # pandas writes the name of the index on a row of its own, below columns that have several levels.
    below = rows[first - 1]
    if first - 2 in range(1, lines[-1] + 2) and first - 1 > lines[-1] and below and below[0] and not any(below[1:]):
        return [tidy(below[0]), *names[1:]], [*lines, first - 1]
    return names, lines


def _filled_width(row: Row) -> int:
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def _padded(names: list[str], rows: Sequence[Row], pattern: Pattern, line: int) -> list[str]:
    """A name for each column. R gives its row names none."""
    if max(map(len, rows[:HEAD])) <= len(names):
        return names
    filled = Counter(_filled_width(row) for row in rows[:HEAD] if any(row))
    width = filled.most_common(1)[0][0]
    if width <= len(names):
        return names
    split_number = pattern.kinds.get(0) is Kind.DATE and re.search("(?i)date|time", names[0])
    if width > len(names) + 1 or (split_number and pattern.kinds.get(1) is not Kind.DATE):
        raise DataError(
            f"The header on line {line} has {len(names)} names, but the rows below have {width} cells. Put quotes "
            "around cells that hold the separator, or give the header's line in `header`."
        )
    return ["", *names]


def _declared_missing(titles: Sequence[Row]) -> list[str]:
    """Codes that a title such as 'Missing data are indicated by -99.99 or -999' announces."""
    lines = [line for row in titles if "missing" in (line := " ".join(row).lower())]
    return [code for line in lines for code in re.findall(r"(?<!\w)-9{2,}(?:\.\d+)?", line)]
