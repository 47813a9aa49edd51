"""What a user can say about a table's layout."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any, Literal

from tvnets.core.errors import DataError
from tvnets.core.wording import listed

FASTEST = 1e9  # rows per second; times are kept in nanoseconds
OFF = {"time": ("false", "none"), "header": ("false", "none"), "missing": ("false",)}


@dataclass(frozen=True)
class Options:
    """`read`'s options. Those that take several values hold lists."""

    time: list[Hashable] | Literal[False] | None = None
    columns: list[Hashable] | None = None
    exclude: list[Hashable] | None = None
    series: list[Hashable] | Literal[False] | None = None
    value: list[Hashable] | None = None
    recording: list[Hashable] | None = None
    header: list[int] | Literal[False] | None = None
    missing: list[Hashable] | Literal[False] | None = None
    sheet: str | int | None = None
    dayfirst: bool | Literal["guess"] | None = None
    decimal: str | None = None
    encoding: str | None = None
    rate: float | None = None
    transpose: bool | None = None
    inputs: list[Hashable] | None = None
    """Columns that stay series whatever they look like. It is an option of the verbs, and not of `read`."""

    @property
    def given(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def guessing_dates(self) -> Options:
        """For first rows that will be read again, and need not prove the order of day and month."""
        return replace(self, dayfirst="guess") if self.dayfirst is None else self

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """Check options from Python, or from the command line, where all are text."""
        known = [field.name for field in fields(cls) if field.name != "inputs"]
        for name in set(given) - set(known):
            raise DataError(f"There is no read option {name!r}. The options are {', '.join(known)}.")
        options = {name: value for name, value in given.items() if value is not None}
        for name in set(options) - {"sheet", "dayfirst", "decimal", "encoding", "rate", "transpose"}:
            options[name] = _several(name, options[name])
        if options.get("decimal", ".") not in (".", ","):
            raise DataError(f"decimal must be '.' or ',', not {options['decimal']!r}.")
        for name in ("dayfirst", "transpose"):
            if options.get(name, True) not in (True, False):
                raise DataError(f"{name} must be True or False, not {options[name]!r}.")
        if not (isinstance(rate := options.get("rate", 1), Real) and 0 < float(rate) <= FASTEST):
            raise DataError(f"rate must be the number of rows per second, such as 256, not {rate!r}.")
        try:
            "".encode(options.get("encoding", "utf-8"))
        except (LookupError, TypeError):
            raise DataError(f"There is no encoding {options['encoding']!r}. Try 'cp1252' or 'utf-16'.") from None
        return cls(**{name: value for name, value in options.items() if value != []})


def _several(name: str, value: Any) -> Any:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if len(values) == 1 and str(values[0]).lower() in OFF.get(name, ()):
        return False
    if name == "header":
        lines = "1" if value is True else ",".join(map(str, values))
        if not all(line.strip().isdecimal() and int(line) > 0 for line in lines.split(",")):
            raise DataError(f"header must be line numbers, counted from 1, or False for no header, not {value!r}.")
        return sorted(map(int, lines.split(",")))
    if name == "missing":
        return [part.strip() for item in values for part in str(item).split(",")]
    return values


def find(option: str, wanted: Iterable[Hashable] | None, names: Iterable[Hashable]) -> list[Hashable]:
    """The columns that an option names. Text that names none is tried as a list with commas, and as a pattern."""
    if not wanted:
        return []
    by_text = {str(name): name for name in names}
    found = []
    for item in map(str, wanted):
        for text in [item] if item in by_text else map(str.strip, item.split(",")):
            matches = [text] if text in by_text else [name for name in by_text if fnmatchcase(name, text)]
            if not matches:
                close = get_close_matches(text, by_text, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"There are {listed(by_text)}."
                raise DataError(f"`{option}` names {text!r}, but there is no such column. {hint}")
            found += [by_text[match] for match in matches]
    return list(dict.fromkeys(found))


def known(wanted: list[Hashable] | None, names: Iterable[Hashable]) -> list[Hashable] | None:
    """`columns` and `exclude` name either the file's columns or, if none of those, the series of a long table."""
    return wanted if present(wanted, names) else None


def present(wanted: Iterable[Hashable] | None, names: Iterable[Hashable]) -> list[Hashable]:
    """`find`, without the items that name no column."""
    found = []
    for item in wanted or ():
        with suppress(DataError):
            found += find("", [item], names)
    return found


def selected(series: Sequence[Hashable], columns: Iterable[Hashable], options: Options) -> list[Hashable]:
    """Apply `columns` and `exclude` to the series. A name that is neither a series nor a column is an error."""
    known, among = [*series, *columns], set(series)
    chosen = [name for name in find("columns", options.columns, known) if name in among]
    chosen += [name for name in present(options.inputs, series) if chosen and name not in chosen]
    excluded = set(find("exclude", options.exclude, known))
    return [name for name in chosen or series if name not in excluded]
