"""Numbers such as -9999 that a logger or an archive writes in place of a missing value."""

import re

import numpy as np

from tvnets.core.arrays import Floats

NINES = re.compile(r"-(?:[67]9)?99+\.[09]+|999+\.[09]+")  # Campbell's loggers write -6999 and -7999
FILL = 1e30  # netCDF, float32 and instruments fill with 9.97e36, -3.4e38 and 9.9e37
FULL_SCALE = (99, 99.9, 99.99, 255, 888, 8888, 32767, 65535)  # other positive extremes that recur are caps and timeouts
REPEATS = 3  # times that any other code must occur, since a real extreme does not recur to the digit
LEVELS = 5  # distinct values that a series must have beside such a code, or it is a switch
STACKED = 3  # codes at one end, as where a survey tells skipped from refused and not asked
FAR = 3  # ranges between such a code and the other values, where nothing else speaks for it


def sentinels(columns: Floats, ends: Floats) -> list[str]:
    """The codes that stand far from the rest of some series, and lie amid the values of none. `ends` are each one's."""
    pairs = zip(columns, ends.tolist(), strict=True)
    found = {code for values, pair in pairs for end in pair for code in _codes(end, values)}
    ends = np.array([ends_of(values[~np.isin(values, list(found))]) for values in columns]) if found else ends
    return [
        str(code).removesuffix(".0")
        for code in sorted(found)
        if not any(low < code < high and code in values for values, (low, high) in zip(columns, ends, strict=True))
    ]


def ends_of(values: Floats) -> Floats:
    """The least and the greatest value along the last axis."""
    return np.array([each.reduce(values, axis=-1, initial=np.nan) for each in (np.fmin, np.fmax)]).T


def _codes(end: float, values: Floats) -> list[float]:
    """The least or greatest value if it is a code, with the negative ones next to it if they all are."""
    codes: list[float] = []
    while len(codes) < STACKED and _may_be_code(end, values):
        codes.append(end)
        values = values[np.isfinite(values) & (values != end)]
        if not len(values):
            break
        if _is_far(end, values):
            return codes + (_codes(float(values.min()), values) if end < 0 else [])
        if not any(map(_is_usual, codes)) or not end < values.min() < 0:
            break
        end = float(values.min())
    return []


def _is_usual(code: float) -> bool:
    return abs(code) >= 99 and (bool(NINES.fullmatch(str(code))) or FILL <= abs(code) < np.inf)


def _may_be_code(end: float, values: Floats) -> bool:
    possible = (end < 0 and end.is_integer()) or end in FULL_SCALE
    return _is_usual(end) or bool(possible and np.count_nonzero(values == end) >= REPEATS)


def _is_far(end: float, others: Floats) -> bool:
    low, high = others.min(), others.max()
    distance, alone = max(low - end, end - high), end < 0 <= low
    if abs(end) >= FILL:  # any value this large is a candidate, so it must be out by orders of magnitude
        return bool(max(-low, high) < np.sqrt(abs(end)))
    if _is_usual(end):
        return bool(low < high and (distance > high - low or alone))
    far = distance > FAR * (high - low) or (alone and distance > min(high - low, FAR * others.std()))
    return bool(far and len(np.unique(others)) >= LEVELS)
