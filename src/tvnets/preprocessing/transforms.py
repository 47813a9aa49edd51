"""The seven transforms (those of FRED-MD's codes), and which of them each series gets."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.preprocessing.series_stats import SeriesStats, flat_rows, flat_valid_lags
from tvnets.preprocessing.unit_root import find_walks

Transform = str | Mapping[Any, str]

ROWS_LOST = {"none": 0, "log": 0, "diff": 1, "log-diff": 1, "diff2": 2, "log-diff2": 2, "pct-diff": 2}


def rows_lost(forms: Sequence[str]) -> int:
    """How many earlier rows a transformed row needs."""
    return max(ROWS_LOST[form] for form in set(forms))


def orders_of(forms: Sequence[str]) -> Ints:
    """How often each series was differenced."""
    return np.array([ROWS_LOST[form] for form in forms])


def choose_transforms(
    values: Floats,
    transform: Transform = "auto",
    names: Sequence[Hashable] | None = None,
    valid_lags: Ints | None = None,
    codes: Mapping[Hashable, str] | None = None,
    stats: SeriesStats | None = None,
) -> tuple[str, ...]:
    """A form for each series of (rows, series) or (trials, rows, series).

    "auto", which is also what a mapping leaves unsaid, follows `codes` and otherwise differences random walks.
    `valid_lags` counts each row's unbroken past, as in a `Panel`. `stats` saves a sweep if the caller has it.
    """
    names = range(values.shape[-1]) if names is None else names
    asked = _asked(transform, names)
    rows = flat_rows(values)
    if any(form.startswith("log") for form in set(asked)):
        _refuse_logs(rows, asked, names)
    if codes:
        asked = [codes.get(name, form) if form == "auto" else form for name, form in zip(names, asked, strict=True)]
    if "auto" not in asked:
        return tuple(asked)
    valid_lags = flat_valid_lags(np.arange(len(rows)) % values.shape[-2] if valid_lags is None else valid_lags)
    found = find_walks(rows, valid_lags, stats or SeriesStats.of(rows, valid_lags))
    return tuple(guess if form == "auto" else form for form, guess in zip(asked, found, strict=True))


def are_automatic(transform: Transform, names: Sequence[Hashable], codes: Mapping[Hashable, str] | None) -> list[bool]:
    """Which series' forms are chosen from the data."""
    return [
        form == "auto" and name not in (codes or ()) for name, form in zip(names, _asked(transform, names), strict=True)
    ]


def _refuse_logs(rows: Floats, asked: list[str], names: Sequence[Hashable]) -> None:
    low = np.fmin.reduce(rows, initial=np.inf)
    for j in np.flatnonzero(low <= 0).tolist():
        if asked[j].startswith("log"):
            raise DataError(
                f"Series {names[j]!r} falls to {low[j]:g}, which has no log, so it cannot take transform={asked[j]!r}. "
                f"Give it a form without logs, as in transform={{{names[j]!r}: 'diff'}}, or mark such cells as missing."
            )


def _asked(transform: Transform, names: Sequence[Hashable]) -> list[str]:
    given = dict(transform) if isinstance(transform, Mapping) else {}
    for form in given.values() if isinstance(transform, Mapping) else [transform]:
        if not isinstance(form, str) or (form != "auto" and form not in ROWS_LOST):
            raise DataError(
                f"transform={form!r} is not known. Use auto, {', '.join(ROWS_LOST)}, or a mapping from series to these."
            )
    if isinstance(transform, str):
        return [transform] * len(names)
    if unknown := given.keys() - set(names):
        raise DataError(f"transform names {min(unknown, key=str)!r}, which is not a series. Check its spelling.")
    return [given.get(name, "auto") for name in names]


def apply_transforms(values: Floats, forms: Sequence[str]) -> Floats:
    """Transformed rows of the same shape, (rows, series) or (trials, rows, series).

    A cell is NaN where it lacks the past that its form needs, or where its form is undefined, as is the log of 0.
    Where every form is "none", the result is `values` itself.
    """
    distinct = set(forms)
    if len(distinct) == 1:
        return _in_form(values, forms[0])
    result, labels = np.empty(values.shape), np.array(forms)
    for form in distinct:
        result[..., labels == form] = _in_form(values[..., labels == form], form)
    return result


def _in_form(values: Floats, form: str) -> Floats:
    if form.startswith("log"):
        values = np.log(np.where(values > 0, values, np.nan))
    for step in range(ROWS_LOST[form]):
        now, before = values[..., 1:, :], values[..., :-1, :]
        values = np.empty(values.shape)
        values[..., :1, :] = np.nan
        np.subtract(now, before, out=values[..., 1:, :])
        if form == "pct-diff" and step == 0:
            values[..., 1:, :] /= np.where(before == 0, np.nan, before)
    return values
