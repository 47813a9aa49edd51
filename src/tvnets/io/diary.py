"""Diaries, which have a few rows each day and none at night."""

import re

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats
from tvnets.data.clock import rows_since, ticks
from tvnets.io.counting import MOST
from tvnets.io.time_parts import PLACE

DAY = re.compile(r"(?i)(?:\w*[ _.]|study)?(?:day|tag|dag|jour)(?:[ _.]?(?:no|nr|num|number|id|index|count|var))?")
ROWS_A_DAY = (1.5, 24)  # the median: fewer are daily rows, and with more they may well go round the clock


def has_few_rows_a_day(new_day: Bools) -> bool:
    """`new_day` has a flag between each two rows."""
    lengths = np.diff(np.flatnonzero(new_day), prepend=-1, append=len(new_day))
    return bool(len(lengths) > 2 and ROWS_A_DAY[0] < np.median(lengths) < ROWS_A_DAY[1])


def is_diary(index: pd.Index) -> bool:
    """Whether the times are only days, mostly one after another, and each has a few rows."""
    times = index.get_level_values(-1)
    is_dated = isinstance(times, pd.DatetimeIndex)
    if not (is_dated or (times.dtype.kind == "i" and DAY.fullmatch(str(times.name)))):
        return False
    clock = ticks(times)
    if clock is None or (clock[1:] != clock[:-1]).all() or (is_dated and not times.is_normalized):
        return False
    steps = np.diff(times.tz_localize(None).to_numpy("M8[D]").astype(int) if is_dated else times)
    return has_few_rows_a_day(steps != 0) and bool((steps == 1).sum() > MOST * (steps > 0).sum())


def numbered_in_days(index: pd.Index, values: Floats, notes: list[str]) -> pd.Index:
    """A diary's times as if it numbered its prompts, so that each night is a gap. Any other index stays as it is."""
    if not is_diary(index):
        return index
    times, repeated = index.get_level_values(-1), index.duplicated()
    if np.array_equal(values[1:][repeated[1:]], values[:-1][repeated[1:]], equal_nan=True):
        return index  # copies of daily rows
    prompts = rows_since(np.flatnonzero(~repeated), len(index)) + 1
    if times.dtype.kind == "M":
        times = (times + pd.to_timedelta(prompts, unit="s")).rename(times.name)
    else:
        times = pd.Index(PLACE * times.to_numpy(np.int64) + prompts, name=times.name)
    notes.append("Each day has several rows and no time of day. They were numbered in order, and each night is a gap.")
    return pd.MultiIndex.from_arrays([index.get_level_values(0), times]) if index.nlevels > 1 else times
