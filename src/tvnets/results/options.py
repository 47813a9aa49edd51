"""Checks of the options that results take."""

from numbers import Real
from typing import Any

import numpy as np

from tvnets.core.checks import whole_number
from tvnets.core.errors import DataError
from tvnets.results.context import Context

MAX_HORIZON = 10_000  # steps; each costs a matrix product per lag


def check_horizon(horizon: Any, least: int) -> int:
    if whole_number("horizon", horizon, least) > MAX_HORIZON:
        raise DataError(f"horizon must be at most {MAX_HORIZON:,} steps, not {horizon:,}.")
    return int(horizon)


def check_rate(sampling_rate: Any, context: Context) -> float:
    """Rows per unit of time, which is 1 if frequencies are in cycles per row."""
    if sampling_rate is None:
        return (not context.sparse_only and context.sampling_rate) or 1.0
    if not isinstance(sampling_rate, Real) or not 0 < float(sampling_rate) < np.inf:
        raise DataError(f"sampling_rate must be a positive number of rows per second, not {sampling_rate!r}.")
    return float(sampling_rate)


def check_frequencies(name: str, values: Any, rate: float) -> Any:
    """`values` as a flat array of frequencies that rows at this rate can show."""
    problem = DataError(
        f"{name} must list frequencies from 0 to {rate / 2:g}, not {values!r}. "
        "They are in cycles per row (1 / period), or in Hz if the data has a sampling rate or is given one."
    )
    try:
        frequencies = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise problem from error
    if frequencies.ndim != 1 or not len(frequencies) or not np.all((frequencies >= 0) & (frequencies <= rate / 2)):
        raise problem
    return frequencies
