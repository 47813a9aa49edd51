"""What a row of data looks like in one file."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tvnets.io.cells import Kind, kind_of

Row = Sequence[str]
HEAD = 300  # rows in which the data must start, unless `header` says where
JUDGED_ROWS, JUDGED_COLUMNS = 24, 40  # enough cells to tell each column's kind by majority
RUN = 5  # rows of data in a row that show that the titles are over
SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average|avg|median|min|max|count|std)\b")


@dataclass(frozen=True)
class Pattern:
    """The kind of each of the first columns that hold values."""

    kinds: dict[int, Kind]
    empty: tuple[int, ...] = ()
    """Columns that hold nothing so far, such as series that start late."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Pattern:
        filled = [row for row in rows if any(row)]
        # A title is one cell, but so is a lone series.
        several = [row for row in filled if any(islice(filter(None, row), 1, None))]
        filled = several if len(several) > RUN or (len(filled) < HEAD / 2 and len(several) > 1) else filled
        late = filled[len(filled) // 2 :]
        votes = defaultdict[int, Counter[Kind]](Counter)
        for row in late[:: len(late) // JUDGED_ROWS + 1]:
            for column, kind in enumerate(map(kind_of, row[:JUDGED_COLUMNS])):
                if kind is not Kind.MISSING:
                    votes[column][kind] += 1
        kinds = {column: votes[column].most_common(1)[0][0] for column in sorted(votes)}
        width = min(max(map(len, late), default=0), JUDGED_COLUMNS)
        empty = tuple(column for column in range(width) if column not in kinds)
        return cls({column: kind for column, kind in kinds.items() if kind is not Kind.TEXT}, empty)

    def values_under(self, names: Row) -> list[int]:
        """The columns of values, with the empty ones that have a name."""
        return sorted([*self.kinds, *(column for column in self.empty if column < len(names) and names[column])])

    def tally(self, row: Row) -> tuple[int, int]:
        """How many of the row's cells are of their column's kind, and how many are of another."""
        fits = [
            found is kind
            for column, kind in self.kinds.items()
            if column < len(row) and (found := kind_of(row[column])) is not Kind.MISSING
        ]
        return sum(fits), len(fits) - sum(fits)

    def dated(self, row: Row) -> bool | None:
        """Whether the row has a date where the others do. None if they have none."""
        dates = [column for column, kind in self.kinds.items() if kind is Kind.DATE]
        return any(kind_of(row[column]) is Kind.DATE for column in dates if column < len(row)) if dates else None

    def is_data(self, row: Row) -> bool:
        fitting, other = self.tally(row)
        return fitting > other or bool(self.dated(row)) or (not other and self.is_wide(row))

    def is_wide(self, row: Row) -> bool:
        """Whether the row fills most columns of values, as a header does and a title does not."""
        filled = {column for column, cell in enumerate(row[:JUDGED_COLUMNS]) if cell}
        return any(2 * len(filled.intersection(some)) > len(some) for some in (self.kinds, [*self.kinds, *self.empty]))

    def is_preamble(self, row: Row) -> bool:
        """Whether a row of numbers at the top, such as a station's position, is too short or too wordy to be data."""
        last = max(self.kinds)
        return not self.dated(row) and len(row) <= last and (2 * len(row) <= last or self.tally(row)[1] > 0)

    def is_footer(self, row: Row) -> bool:
        """Whether a row at the end is a remark or a summary of the rows above."""
        if self.dated(row):
            return False
        undated = [cell for column, cell in enumerate(row) if self.kinds.get(column) is Kind.DATE]
        if (undated and not re.search(r"\d", "".join(undated))) or any(map(SUMMARY.match, row[:JUDGED_COLUMNS])):
            return True
        return not self.is_data(row) and (bool(undated) or not self.tally(row)[0] or not self.is_wide(row))
