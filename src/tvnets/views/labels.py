"""Rows, series, edges and counts as sentences name them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tvnets.results.context import Context
from tvnets.views.records import time_texts

LONGEST_NAME = 40
DIRECT_KINDS = ("granger", "contemporaneous")  # long-run edges follow from these
KIND_WORDS = {"granger": "Granger", "contemporaneous": "contemporaneous", "long_run": "long-run"}
LINKS = {"granger": "→", "contemporaneous": "↔", "long_run": "↔"}


def is_dated(context: Context) -> bool:
    """Whether labels say more than row numbers do. Those that restart with each recording say less."""
    times = context.times
    if len(context.recording_starts) > 1 and not times.is_unique:
        return False
    return len(times) > 0 and not times.equals(pd.RangeIndex(context.first_row, context.n_rows))


def row_texts(context: Context, rows: Sequence[int], times: pd.Index | None = None) -> list[str]:
    """Rows as the user knows them, all to one precision. `times` are their labels, if the context lacks them."""
    if not is_dated(context):
        return [f"row {row}" for row in rows]
    times = context.time_of(rows) if times is None else times
    if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
        return time_texts(times)
    return [f"time {time:.15g}" if isinstance(time, int | float) else name_text(time) for time in times.tolist()]


def name_text(name: Any) -> str:
    """A name on one line, with nothing in it that a terminal would obey."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME // 2]}…{text[1 - LONGEST_NAME // 2 :]}"


def edge_text(source: Any, target: Any, kind: str) -> str:
    return f"{name_text(source)} {LINKS[kind]} {name_text(target)}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
