"""Numbers such as -9999 that a logger or an archive writes in place of a missing value."""

import re
from collections.abc import Sequence

import numpy as np

from tvnets.core.arrays import Floats

NINES = re.compile(r"-99+\.[09]+|999+\.[09]+")
FILL = 1e30  # netCDF, float32 and instruments fill with 9.97e36, -3.4e38 and 9.9e37
FULL_SCALE = (99, 255, 888, 8888, 32767, 65535)  # other positive extremes that recur are caps and timeouts
REPEATS = 3  # times that any other code must occur, since a real extreme does not recur to the digit
LEVELS = 5  # distinct values that a series must have beside such a code, or it is a switch
FAR = 3  # ranges between such a code and the other values, where nothing else speaks for it


def sentinels(columns: Sequence[Floats]) -> list[str]:
    """The codes that stand far from the rest of some series, and lie amid the values of none."""
    ends = [(float(np.fmin.reduce(values)), float(np.fmax.reduce(values))) for values in columns]
    found = {end for values, pair in zip(columns, ends, strict=True) for end in pair if _is_code(end, values)}
    return [
        str(code).removesuffix(".0")
        for code in sorted(found)
        if not any(low < code < high and code in values for values, (low, high) in zip(columns, ends, strict=True))
    ]


def _is_code(end: float, values: Floats) -> bool:
    usual = bool(NINES.fullmatch(str(end))) or FILL <= abs(end) < np.inf
    possible = (end < 0 and end.is_integer()) or end in FULL_SCALE
    if not (usual or (possible and np.count_nonzero(values == end) >= REPEATS)):
        return False
    others = values[np.isfinite(values) & (values != end)]
    if not len(others):
        return False
    low, high = others.min(), others.max()
    distance, alone = max(low - end, end - high), end < 0 <= low
    if abs(end) >= FILL:  # any value this large is a candidate, so it must be out by orders of magnitude
        return bool(max(-low, high) < np.sqrt(abs(end)))
    if usual:
        return bool(low < high and (distance > high - low or alone))
    far = distance > FAR * (high - low) or (alone and distance > min(high - low, FAR * others.std()))
    return bool(far and len(np.unique(others)) >= LEVELS)
