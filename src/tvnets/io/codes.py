"""The transforms that a file asks for, which hold for its own values and not for what is computed from them.

pandas carries `attrs` through arithmetic as it does through slicing. So the values that were read go along with the
codes, and a code is followed only where a series still consists of them.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd

UNCHANGED = 0.8  # share of a series' values that must be the file's; the rest may have been filled in or corrected


class _Values(str):
    """Text, since pandas copies `attrs` at every step and writes them to Parquet as JSON."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "<values>"

    def __deepcopy__(self, _: object) -> Self:
        return self


def remember_values(frame: pd.DataFrame) -> pd.DataFrame:
    if codes := {name: form for name, form in frame.attrs["transform"].items() if name in frame}:
        frame.attrs["transform_for"] = {
            name: [form, _Values(b64encode(np.unique(_rounded(frame[name])).tobytes()).decode())]
            for name, form in codes.items()
        }
    return frame


def codes_of(frame: pd.DataFrame) -> dict[Hashable, str]:
    """The codes in `attrs["transform"]` that still hold. One that the user put there always does."""
    read = frame.attrs.get("transform_for", {})

    def holds(name: Hashable, form: str) -> bool:
        if name not in read or name not in frame or read[name][0] != form:
            return True
        found = np.isin(_rounded(frame[name]), np.frombuffer(b64decode(read[name][1]), "<f4"))
        return bool(found.sum() >= UNCHANGED * len(found))

    return {name: form for name, form in frame.attrs.get("transform", {}).items() if holds(name, form)}


def _rounded(series: pd.Series) -> Any:
    with np.errstate(over="ignore"):
        return pd.to_numeric(series, errors="coerce").dropna().to_numpy(float).astype("<f4")
