"""Frequency bands, given by frequencies or by periods."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from tvnets.core.errors import DataError
from tvnets.results.options import check_frequencies

Bands = Iterable[float] | Mapping[str, tuple[float, float]]
Limits = dict[str, tuple[float, float]]
"""Each band's lowest and highest frequency, in cycles per row."""


def band_limits(bands: Bands | None, periods: Bands | None, rate: float) -> Limits:
    """`bands` are in cycles for every `rate` rows, and `periods` in rows. With neither, there is no band."""
    if bands is not None and periods is not None:
        raise DataError("Give either bands, as frequencies, or periods, as rows, not both.")
    if bands is None and periods is None:
        return {}
    name, given = ("bands", bands) if periods is None else ("periods", periods)
    if periods is None:
        limits = {key: pair / rate for key, pair in _by_frequency(bands, rate).items()}
    else:
        limits = {key: np.minimum(1 / pair[::-1], 0.5) for key, pair in _by_period(periods).items()}
    if not limits or "all" in limits or any(len(pair) != 2 or pair[0] >= pair[1] for pair in limits.values()):
        raise DataError(f"{name} must list cut points, or map names other than 'all' to (low, high), not {given!r}.")
    return {key: (float(low), float(high)) for key, (low, high) in limits.items()}


def _by_frequency(bands: Any, rate: float) -> dict[str, Any]:
    if isinstance(bands, Mapping):
        return {str(name): check_frequencies(f"Band {name!r}", pair, rate) for name, pair in bands.items()}
    cuts = np.unique([0, *check_frequencies("bands", bands, rate), rate / 2])
    return {f"{low:g}-{high:g}": np.array([low, high]) for low, high in pairwise(cuts)}


def _by_period(periods: Any) -> dict[str, Any]:
    if isinstance(periods, Mapping):
        return {str(name): _check_periods(pair) for name, pair in periods.items()}
    cuts = np.unique([2, *_check_periods(periods).clip(min=2), np.inf])
    return {f"{low:g}-{high:g}": np.array([low, high]) for low, high in pairwise(cuts)}


def _check_periods(values: Any) -> Any:
    problem = DataError(f"periods must be numbers of rows, from 1 up to inf, not {values!r}.")
    try:
        periods = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise problem from error
    if periods.ndim != 1 or not len(periods) or not np.all(periods >= 1):
        raise problem
    return periods
