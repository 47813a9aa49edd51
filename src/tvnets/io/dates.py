"""Text to dates and times of day."""

from __future__ import annotations

import re
import warnings
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tvnets.core.arrays import Ints
from tvnets.core.errors import DataError
from tvnets.io.cells import CLOCK, DATE, UNTIL
from tvnets.io.numbers import is_text, present, sample
from tvnets.io.sheet import Column
from tvnets.io.time_parts import LAST_SHORT_YEAR

Order = bool | Literal["guess"] | None
"""Whether the day comes first. None demands proof, and "guess" is for rows that will be read again."""

DAY_AND_MONTH = r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d+)"
NO_MONTH = r"(?:1[3-9]|[2-9]\d)"
OTHER_ORDER = {True: rf"\d\d?[-/.] ?{NO_MONTH}[-/.] ?\d", False: rf"{NO_MONTH}[-/.] ?\d\d?[-/.] ?\d"}
NUMERIC_PATTERN = re.compile(r"(?:%[dmY][-/.]?){3}(?:[ T]%H:%M(?::%S)?)?")
SECONDS_COMMA = re.compile(r"(:\d\d),(\d)")
OFFSET = r"(?<=\d)\s?(?:z|utc|[-+]\d\d(?::?\d\d)?)$"
STYLES = {
    "week": r"\d{4}[-: ]?w\d\d?",
    "quarter": r"\d{4}[-: ]?q\d|q\d.?\d{4}",
    "month": r"\d{4}(?:[-: ]?m|:)\d\d?",
    "year and month name": r"\d{4}[a-z]+",
    "month name and year": r"[a-z]+[- ]\d\d",
    "utc": rf".*:\d\d.*{OFFSET}",
}
"""Ways to write a date that need more than a `strptime` format. `_respelled` handles each."""


def looks_like(cells: Column, pattern: str = DATE) -> bool:
    """Whether most of a column is dates, or matches another pattern."""
    if not is_text(cells):
        return pattern == DATE and bool(pa.types.is_temporal(cells.type))
    shown = present(pc.utf8_normalize(sample(cells), "NFKC")).drop_null().to_pylist()
    matches = re.compile(pattern, re.ASCII).match  # Arrow would compile it at every call, which takes longer
    return 2 * len(list(filter(matches, shown))) > len(shown)


def is_clock(cells: Column) -> bool:
    """Whether a column holds times of day or elapsed times. 18.00.00 is one, since no date has a month 00."""
    short = cells[:3600].filter(pc.less_equal(pc.binary_length(cells[:3600]), 8)) if is_text(cells) else ()
    dotted = len(short) and pc.any(pc.match_substring_regex(short, r"^\d\d?\.00\.\d\d$")).as_py()
    return bool(dotted) or looks_like(cells, f"(?i)^{CLOCK}$")


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its dates."""

    style: str = ""
    """A key of `STYLES`, or "local" if offsets from UTC are dropped."""
    pattern: str = "mixed"
    dayfirst: bool = False
    short_years: bool = False

    @classmethod
    def infer(cls, cells: Column, name: Hashable, dayfirst: Order) -> DateFormat:
        """The first date gives the layout, and the whole column the order of day and month."""
        shown = _without_suffix(_normalised(present(sample(cells)).drop_null()[:1].to_pylist()))
        first = shown.iloc[0]
        style = next((style for style, regex in STYLES.items() if re.fullmatch(regex, first, re.IGNORECASE)), "")
        # Dates at local midnight stay dates: in UTC some would fall on the day before.
        if style == "utc" and _at_midnight(shown) and _at_midnight(_without_suffix(_distinct(cells)[1])):
            style = "local"
        order = _day_first(cells, name, dayfirst)
        pattern = "%G %V %u" if style == "week" else _pattern(_respelled(shown[:1], style).iloc[0], order)
        return cls(style, pattern, order, style != "utc" and not re.search(r"\d{4}", first.split(":")[0]))

    def parse(self, cells: Column) -> pd.Index:
        """NaT where a cell is no date, or has day and month in the other order."""
        if self.style != "utc":
            with suppress(pa.ArrowInvalid):
                cells[:8].cast(pa.timestamp("us"))  # a cast that fails is slow, so let it fail early
                return _as_index(cells.cast(pa.timestamp("us")))
        if not (self.style or self.short_years) and NUMERIC_PATTERN.fullmatch(self.pattern):
            with suppress(ValueError):  # any cell that does not fit the pattern needs the steps below
                return _by_pattern(cells, self.pattern)
        codes, texts = _distinct(cells)
        texts = _without_suffix(texts)
        next_day = pd.to_timedelta(texts.str.contains(r"[T ]24:00").to_numpy(int), unit="D")
        texts = _respelled(texts.str.replace(r"(?<=[T ])24:00", "00:00", regex=True), self.style)
        times = _parsed(texts.mask(texts.str.match(OTHER_ORDER[self.dayfirst]), ""), self.pattern, self.dayfirst)
        times = times if self.style == "utc" else times.tz_localize(None)
        return _for_each_row((_in_their_century(times) if self.short_years else times) + next_day, codes)


def clock_times(cells: Column) -> pd.Index:
    """Times of day or elapsed times, as durations. NaT where a cell is neither."""
    codes, texts = _distinct(cells)
    twelve_hours = "2000-01-01 " + texts[texts.str.contains("(?i)[ap]m")]
    texts = texts.drop(twelve_hours.index)
    for pattern, replacement in (
        (r"^(\d+)\.(\d\d)\.", r"\1:\2:"),
        (r"^(\d+:\d\d)$", r"\1:00"),
        (r"^(\d+:\d\d\.)", r"0:\1"),  # a spreadsheet's minutes and seconds
    ):
        texts = texts.str.replace(pattern, replacement, regex=True)
    times = pd.to_timedelta(texts.where(texts.str.fullmatch(CLOCK)), errors="coerce")
    if len(twelve_hours):
        moments = _parsed(twelve_hours, _pattern(twelve_hours.iloc[0], False), False)
        times = pd.concat([times, pd.Series(moments - moments.normalize(), twelve_hours.index)]).sort_index()
    return _for_each_row(pd.TimedeltaIndex(times), codes)


def _by_pattern(cells: Column, pattern: str) -> pd.Index:
    """Arrow is quick, but it may read 31 February as 3 March and 24 as a year. So pandas checks such dates."""
    times = _as_index(pc.strptime(cells, pattern, "us"))
    doubtful = ((times.day <= 3) & times.month.isin((3, 5, 7, 10, 12))) | (times.year < 1000)
    if doubtful.any():
        pd.to_datetime(cells.filter(doubtful).to_numpy(zero_copy_only=False), format=pattern)
    return times


def _as_index(times: Column) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.to_numpy(zero_copy_only=False))


def _distinct(cells: Column) -> tuple[Ints, pd.Series]:
    """Each row's position among the distinct texts (-1 if it is missing), and those texts."""
    codes, texts = pd.factorize(present(cells).to_pandas())
    return codes, _normalised(texts.tolist())


def _normalised(texts: list[str]) -> pd.Series:
    normal = (normalize("NFKC", text) for text in texts or [""])
    return pd.Series([SECONDS_COMMA.sub(r"\1.\2", text) for text in normal], dtype=object)


def _for_each_row(times: pd.Index, codes: Ints) -> pd.Index:
    return (times if times.unit == "ns" else times.as_unit("us")).take(codes, fill_value=pd.NaT)


def _without_suffix(texts: pd.Series) -> pd.Series:
    """Drop the end of an interval, and a zone's abbreviation, which is ambiguous."""
    return texts.str.replace(rf"(?: [A-Z]{{1,2}}[SDE]T|{UNTIL})$", "", regex=True)


def _at_midnight(texts: pd.Series) -> bool:
    return bool(_respelled(texts, "local").str.contains(r"[T ](?:00|24):00(?::00)?$").all())


def _day_first(cells: Column, name: Hashable, given: Order) -> bool:
    """Whether dates such as 04/01/2000 have the day first. Only what the whole column proves is assumed."""
    cells = cells.filter(pc.not_equal(pc.find_substring(cells, "-"), len("2000")))  # ISO dates tell nothing
    if not len(cells):
        return False
    hours = pc.list_element(pc.split_pattern(cells, ":", max_splits=1), 0)
    cells = cells.take(pc.index_in(pc.unique(hours), hours))  # minutes tell nothing either, and patterns are slow
    proving = (pc.index(pc.match_substring_regex(cells, f"^ *{regex}"), True).as_py() for regex in OTHER_ORDER.values())
    if rows := sorted(row for row in proving if row >= 0):  # the first cell that proves each order speaks for all
        cells = pa.array([cells[row].as_py() for row in rows])
    texts = pc.utf8_normalize(present(cells), "NFKC")
    found = pc.extract_regex(texts, DAY_AND_MONTH)
    if found.null_count == len(found):
        return False
    texts = texts.filter(found.is_valid())
    first, marks, second, years = found.drop_null().flatten()
    first, second = (np.asarray(field.cast(pa.int64())) for field in (first, second))
    proofs = {
        order: texts[field.argmax()].as_py() for order, field in ((True, first), (False, second)) if field.max() > 12
    }
    if len(proofs) == 2 or (given in (True, False) and (not given) in proofs):
        shown = " and ".join(f"{text!r} has the {'day' if order else 'month'} first" for order, text in proofs.items())
        raise DataError(f"In column {name!r}, {shown}. Write all dates in one order, and let `dayfirst` match it.")
    if proofs or given is not None:
        return next(iter(proofs), bool(given))
    if pc.all(pc.equal(marks, ".")).as_py() or (first == second).all():
        return True
    # Monthly or quarterly dates: the other reading is the first days of one month, year after year.
    if len(pc.unique(years)) > 1 and (np.ptp(first) == 0) != (np.ptp(second) == 0):
        return bool(np.ptp(first) == 0)
    raise DataError(
        f"In column {name!r}, day and month cannot be told apart, as in {texts[(first != second).argmax()].as_py()!r}. "
        "Say which comes first: dayfirst=True or dayfirst=False."
    )


def _respelled(texts: pd.Series, style: str) -> pd.Series:
    """The dates in a form that pandas reads."""
    match style:
        case "week":
            return texts.str.replace(r"\D+", " ", regex=True) + " 1"
        case "quarter":
            texts = texts.str.replace(r"(?i)^(q\d).?(\d{4})$", r"\2\1", regex=True)
            return texts.str.replace(r"(?i)[-: ]?q([1-4])$", lambda match: f"-{3 * int(match[1]) - 2:02}", regex=True)
        case "month":
            return texts.str.replace(r"\D+", "-", regex=True)
        case "year and month name":
            return texts.str[:4] + " " + texts.str[4:]
        case "month name and year":
            return "1 " + texts.str.replace("-", " ")  # a spreadsheet's Jan-24 is a month
        case "local":
            return texts.str.replace(f"(?i){OFFSET}", "", regex=True)
    return texts


def _pattern(text: str, dayfirst: bool) -> str:
    with warnings.catch_warnings(action="ignore"):  # pandas warns when a date settles the order by itself
        return guess_datetime_format(text, dayfirst=dayfirst) or "mixed"


def _parsed(texts: pd.Series, pattern: str, dayfirst: bool) -> pd.DatetimeIndex:
    """In UTC: by the pattern, and one by one where that does not fit. NaT for what is no date."""
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(texts, format=pattern, dayfirst=dayfirst, errors="coerce", utc=True)
        odd = texts[times.isna()]
        odd = odd[odd.str.match(DATE)]
        for year_first, group in odd.groupby(odd.str.match(r"\d{4}")):
            order = dayfirst and not year_first
            times = times.combine_first(
                pd.to_datetime(group, format="mixed", dayfirst=order, errors="coerce", utc=True)
            )
    return pd.DatetimeIndex(times)


def _in_their_century(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Years of two digits form one stretch, which ends before the longest run of years that do not occur."""
    years = np.unique(times.dropna().year % 100)
    if not len(years):
        return times
    last = years[np.argmax(np.diff(years, append=years[0] + 100))]
    last = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - last) % 100
    times = times.where(times.year <= last, times - pd.DateOffset(years=100))
    return times.where(times.year > last - 100, times + pd.DateOffset(years=100))
