"""Results as values that JSON can hold, and times as text."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def time_texts(times: pd.Index) -> list[str]:
    """Dates all to one precision, and elapsed times in seconds, as on the axis of a chart."""
    if isinstance(times, pd.TimedeltaIndex):
        return [f"{seconds:.12g} s" for seconds in times.total_seconds()]
    return [str(text) for text in times.astype(str)]


def jsonable(value: Any) -> Any:
    """Tables become lists of records, times become text, and whatever is missing or infinite becomes None."""
    if isinstance(value, pd.DataFrame):
        columns = [_column(column) for _, column in value.items()]
        keys = [str(key) for key in value.columns]
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, Mapping | pd.Series):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [jsonable(item) for item in value]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if pd.isna(value):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _column(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "f":
        return list(column.astype(object).where(np.isfinite(column), None))
    codes, distinct = pd.factorize(column)  # names and times repeat
    converted = [*map(jsonable, distinct), None]
    return [converted[code] for code in codes.tolist()]
