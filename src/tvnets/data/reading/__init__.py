"""Files and frames to one shape: time down, oldest first, and a column of numbers for each series."""

import os
from typing import Any

import numpy as np
import pandas as pd

from tvnets.data.clock import chronology
from tvnets.data.reading.numbers import refuse_infinity
from tvnets.data.reading.options import Options


def read(path: Any, **options: Any) -> pd.DataFrame:
    """Read a table of time series."""
    return read_any(path, Options.of(options))


def read_any(data: Any, options: Options) -> pd.DataFrame:
    if isinstance(data, list | tuple) and (isinstance(data[0], str | os.PathLike) or np.ndim(data[0]) == 2):
        return pd.concat([read_any(part, options) for part in data], keys=range(len(data)))
    if isinstance(data, str | os.PathLike):
        data = pd.read_parquet(data) if str(data).endswith(".parquet") else pd.read_csv(data)
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    if frame.dtypes.iloc[0].kind not in "fiub":
        frame = frame.iloc[:, 1:].set_axis(pd.DatetimeIndex(frame.iloc[:, 0]))
        order = chronology(frame.index)[0]
        frame = frame if order is None else frame.iloc[order]
    refuse_infinity(frame.to_numpy(float), frame.columns)
    return frame
