"""Which columns name each row's recording or, in a long table, its series."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import SHORTEST_RECORDING
from tvnets.io.cells import tidy
from tvnets.io.numbers import is_text, plain_numbers
from tvnets.io.numeric_times import YEARS
from tvnets.io.sheet import Sheet
from tvnets.io.time_columns import is_counter
from tvnets.io.values import Numbers

RECORDING = re.compile(
    r"(?i)(?:recording|trial|run|session|subject|epoch|episode|replicate|experiment)(?:[ _]?(?:id|no|number))?"
)
PERSON = re.compile(
    r"(?i)id|pp|subj|participant|respondent"
    r"|(?:p|pp|subj|participant|respondent|person|pat|patient|user)[ _.]?(?:id|no|nr|num|number|code)"
)
KEY = re.compile(r"(?i)(?:.*[ _])?(?:id|code|key)|series|variable|sensor|channel|station|permno")
VALUE = re.compile(r"(?i)(?:obs[ _])?value")
LONG = 0.95  # share of rows that a long table's time and keys must tell apart; the rest are reported


def is_recording(sheet: Sheet, name: Hashable, times: pd.Index | None) -> bool:
    """Its name says so, and each label has one stretch of rows, or a row at each time."""
    if not RECORDING.fullmatch(str(name)):
        return False
    labels = _codes(sheet, name)
    count = labels.max() + 1
    if count * SHORTEST_RECORDING > len(labels):
        return False
    stretches = np.count_nonzero(np.diff(labels)) + 1
    repeats = times is not None and times.nunique() * 2 <= len(times)
    if repeats and count > 1:  # a label that goes with the time, such as a session's number, counts and does not name
        moments = pd.factorize(times)[0]
        repeats = _joint(moments, labels).max() > moments.max()
    return bool(stretches == count or (repeats and not (is_text(sheet.columns[name]) and count == 1)))


def is_person(sheet: Sheet, name: Hashable, numbers: Numbers) -> bool:
    """Its name says so, and it has a few labels or whole numbers, in any order: a survey lists answers as they came."""
    if not PERSON.fullmatch(str(name)) or sheet.columns[name].null_count:
        return False
    is_label = name not in numbers or not (numbers[name] % 1).any()
    return is_label and 1 < len(sheet.columns[name].unique()) <= len(sheet.lines) / SHORTEST_RECORDING


def series_columns(
    sheet: Sheet, names: list[Hashable], numbers: Numbers, times: pd.Index, recording: list[Hashable]
) -> list[Hashable]:
    """The fewest columns of labels that tell apart the rows of one time, if there are such."""
    rows = np.asarray(pd.factorize(times)[0])
    for name in recording:
        rows = _joint(rows, _codes(sheet, name))
    most = np.bincount(rows).max()
    numeric = [name for name in names if name in numbers]
    keys = {}
    for name in names:
        named = name not in numbers or KEY.fullmatch(str(name))
        if name not in numbers.dates and (named or (len(numeric) == 2 and not (numbers[name] % 1).any())):
            labels = _codes(sheet, name)
            filled = 2 * sheet.columns[name].null_count < len(rows)
            if filled and labels.max() < (len(rows) / 2 if named else 1.5 * most):
                keys[name] = labels
    chosen, start = list[Hashable](), rows.max() + 1
    while keys and rows.max() + 1 < len(rows):
        joint = {name: _joint(rows, labels) for name, labels in keys.items()}
        best = max(joint, key=lambda name: joint[name].max())
        if joint[best].max() - rows.max() <= (1 - LONG) * len(rows) * (not chosen):
            break
        rows = joint[best]
        chosen.append(best)
        del keys[best]
    is_long = rows.max() + 1 >= LONG * len(rows) or (len(numeric) == 1 and rows.max() + 1 > start)
    return [name for name in names if name in chosen] if is_long else []


def numbers_people(series: list[Hashable], others: list[Hashable], numbers: Numbers, times: pd.Index) -> bool:
    """Whether a table that looks long is a panel: numbered people, counted visits, and several measures of each."""
    measures = [name for name in others if name in numbers and not is_counter(name, numbers)]
    counted = times.dtype.kind in "if" and times.min() < YEARS[0]
    several = len(measures) > 1 and not any(VALUE.fullmatch(str(name)) for name in measures)
    return counted and several and len(series) == 1 and series[0] in numbers


def refuse_unclear_recording(sheet: Sheet, recording: list[Hashable], series: list[Hashable]) -> None:
    """In a long table, a column called `subject` whose labels are not numbered may as well say what was measured."""
    for name in recording:
        if (
            len(found := labels(sheet, [name]).unique().astype(str)) > 1
            and found.str.replace(r"\d", "", regex=True).nunique() > 1
        ):
            both = ",".join(str(column) for column in sheet.columns if column in series or column == name)
            raise DataError(
                f"Column {name!r} holds {listed(found, 3)}. If these are things that were measured, use "
                f"series={both!r}. If they are separate recordings, use recording={name!r}."
            )


def label_codes(sheet: Sheet, names: Sequence[Hashable]) -> Ints:
    """A number for each row's labels, in the order in which they first occur."""
    return reduce(_joint, (_codes(sheet, name) for name in names), np.zeros(len(sheet.lines), dtype=np.int64))


def value_column(names: list[Hashable], numbers: Numbers, series: list[Hashable]) -> list[Hashable]:
    numeric = [name for name in names if name in numbers and not np.isnan(numbers[name]).all()]
    numeric = [name for name in numeric if not is_counter(name, numbers)]
    value = [name for name in numeric if VALUE.fullmatch(str(name))] or numeric
    if len(value) > 1:
        raise DataError(
            f"Each time has several rows, told apart by {listed(series)}, and there are several columns of numbers: "
            f"{listed(value)}. If {listed(series)} names the series, say in `value` which column to use. If it names "
            "separate recordings, give it as `recording`."
        )
    return value


def labels(sheet: Sheet, names: Sequence[Hashable]) -> pd.Index:
    """Each row's label from one column, or from several joined by spaces."""
    parts = []
    for name in names:
        cells = sheet.columns[name]
        codes, found = pd.factorize(cells.to_pandas())
        if (codes < 0).any():
            raise sheet.bad_cells(name, np.flatnonzero(codes < 0), "the label is missing", "Fill it in on every row.")
        if is_text(cells):
            found = pd.Index([tidy(text) for text in found])
            if plain_numbers(cells) is not None and found.str.fullmatch(r"0|[1-9]\d{0,17}").all():
                found = found.astype(int)
        parts.append(found.take(codes))
    if len(parts) == 1:
        return parts[0].rename(names[0])
    return parts[0].astype(str).str.cat([part.astype(str) for part in parts[1:]], sep=" ").rename("recording")


def _codes(sheet: Sheet, name: Hashable) -> Ints:
    return np.asarray(pd.factorize(sheet.columns[name].to_pandas(), use_na_sentinel=False)[0])


def _joint(first: Ints, second: Ints) -> Ints:
    return np.asarray(pd.factorize(first * (second.max() + 1) + second)[0])
