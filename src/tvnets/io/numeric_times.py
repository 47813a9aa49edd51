"""Numbers that stand for dates: 20240131, a spreadsheet's day numbers and Unix time."""

import re

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats

YEARS = (1700, 2200)
SPREADSHEET_DAYS = (366, 73_051)  # 1901 to 2100
UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
SESSION = 1e-4  # of a Unix time: two days
PER_SECOND = {"unix s": 1, "unix ms": 1e3, "unix us": 1e6, "unix ns": 1e9}
PACKED = {
    "YYYY.MM": (100, 1),
    "YYYYMM": (1, 1),
    "YYYYMMDD": (1, 2),
    "YYYYMMDDhhmm": (1, 4),
    "YYYYMMDDhhmmss": (1, 5),
}
"""The factor that makes the number whole, and how many fields of two digits then follow the year."""


def infer_encoding(numbers: Floats, name: str) -> str:
    """Numbers stay numbers ("integer" or "float"), unless their size and the column's name show them to be dates."""
    low, high = numbers.min(), numbers.max()
    if packed := packed_encoding(numbers):
        return packed
    if re.search("(?i)date|datum", name) and _within(SPREADSHEET_DAYS, low, high) and not _within(YEARS, low, high):
        return "spreadsheet"
    if re.search("(?i)date|stamp|epoch|unix|time$|^ts$", name):
        for encoding, per_second in PER_SECOND.items():
            if _within(UNIX_SECONDS, low / per_second, high / per_second):
                return encoding
    return "integer" if _are_integers(numbers) else "float"


def is_unix_time(numbers: Floats) -> bool:
    """Whether these are the time stamps of one session, which may come in bursts. No series is that flat."""
    low, high = numbers.min(), numbers.max()
    is_sized = any(_within(UNIX_SECONDS, low / per_second, high / per_second) for per_second in PER_SECOND.values())
    return is_sized and bool(high - low < SESSION * low and (np.diff(numbers) >= 0).all())


def packed_encoding(numbers: Floats) -> str | None:
    """The key of `PACKED` under which all these numbers are dates, if there is one."""
    low, high = numbers.min(), numbers.max()
    for encoding, (factor, fields) in PACKED.items():
        first, last = (end * factor / 100**fields for end in (low, high))
        if _within(YEARS, first, last) and (factor == 1 or low < high) and not _unpacked(numbers, encoding).hasnans:
            return encoding
    return None


def decoded(numbers: Floats, encoding: str) -> pd.Index:
    """The times that the numbers stand for, missing where one does not fit the encoding."""
    if encoding in PACKED:
        return _unpacked(numbers, encoding)
    if encoding == "spreadsheet":
        days = _only(SPREADSHEET_DAYS, numbers)
        return pd.to_datetime(days, unit="D", origin="1899-12-30").round("ms").as_unit("us")
    if per_second := PER_SECOND.get(encoding):
        numbers = _only((UNIX_SECONDS[0] * per_second, UNIX_SECONDS[1] * per_second), numbers)
        return pd.DatetimeIndex(np.round(numbers * (1e6 / per_second)).astype("datetime64[us]"))
    return pd.Index(numbers.astype(np.int64) if encoding == "integer" and _are_integers(numbers) else numbers)


def _within(bounds: tuple[float, float], low: float, high: float) -> bool:
    return bool(bounds[0] < low <= high < bounds[1])


def _only(bounds: tuple[float, float], numbers: Floats) -> Floats:
    return np.where((bounds[0] < numbers) & (numbers < bounds[1]), numbers, np.nan)


def _are_integers(numbers: Floats) -> bool:
    return bool((numbers == np.rint(numbers)).all() and np.abs(numbers).max() <= 2**62)


def _unpacked(numbers: Floats, encoding: str) -> pd.DatetimeIndex:
    factor, fields = PACKED[encoding]
    numbers = numbers if factor == 1 else np.round(factor * numbers, 6)
    valid = _only((YEARS[0] * 100**fields, YEARS[1] * 100**fields), numbers) == np.rint(numbers)
    digits = np.where(valid, numbers, 0).astype(np.int64) * 100 ** (5 - fields)
    month, day, hour, minute, second = (digits // 100**place % 100 for place in range(4, -1, -1))
    months = (12 * (digits // 100**5 - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1 if fields > 1 else 0)
    valid &= (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    valid &= (hour < 24) & (minute < 60) & (second <= 60)
    times = days.astype("datetime64[us]") + (3600 * hour + 60 * minute + second).astype("timedelta64[s]")
    return pd.DatetimeIndex(times).where(valid)
