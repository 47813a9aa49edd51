"""The healthy rows that a user hands to `track` or `Tracker`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from tvnets.api.options import Data
from tvnets.core.errors import DataError
from tvnets.data.limits import check_size
from tvnets.io.inputs import table_with_inputs
from tvnets.tracking.arrivals import positions
from tvnets.tracking.settings import Settings
from tvnets.tracking.watching.reference import Reference


def read_reference(data: Data, settings: Settings, read_options: Mapping[str, Any] | None = None) -> Reference:
    """Each table of a list is one mode of operation. Any inputs are among its columns."""
    tables = []
    try:
        for part in _parts(data):
            table = table_with_inputs(part, settings.inputs, align=False, read_options=read_options)
            check_size(len(table.names), settings.lags or settings.max_lags or 1, table.panel.n_rows)
            tables.append((table, table.panel.source.pick(np.arange(table.panel.stop))[0]))
        names = tables[0][0].names
        rows = [(values[:, positions(names, table.names)], table.panel.valid_lags[0]) for table, values in tables]
        inputs = [table.inputs for table, _ in tables if table.inputs]
    except DataError as error:
        raise DataError(f"In the reference: {error}") from error
    return Reference.of(names, rows, settings, inputs)


def _parts(data: Any) -> list[Any]:
    parts = list(data.values()) if isinstance(data, Mapping) else data if isinstance(data, list | tuple) else []
    if isinstance(data, np.ndarray) and data.ndim == 3:
        parts = list(data)
    are_tables = all(isinstance(part, str | PathLike) or np.ndim(part) == 2 for part in parts)
    return list(parts) if parts and are_tables else [data]
