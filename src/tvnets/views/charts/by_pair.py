"""A grid of curves, with targets in rows and sources in columns: impulse responses, and spectra."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.checks import one_of
from tvnets.core.errors import DataError
from tvnets.results.context import Context
from tvnets.results.intervals import has_intervals
from tvnets.results.network import Network
from tvnets.views.charts.style import FAINT, POSITIVE, Spec, band, complete, header, number, short_numbers, title

MOST_SERIES = 6
SPECTRA = {
    "granger": ("spectral_granger", "Spectral Granger causality"),
    "pdc": ("pdc", "Partial directed coherence"),
    "dtf": ("dtf", "Directed transfer function"),
}


def responses_chart(
    network: Network,
    sources: Any = None,
    targets: Any = None,
    horizon: int = 10,
    method: str = "generalized",
    standardize: bool = True,
    cumulative: bool = False,
    interval: bool | None = None,
) -> Spec:
    interval = has_intervals(network.estimate) if interval is None else interval
    table = network.impulse_response(horizon, method, standardize=standardize, cumulative=cumulative, interval=interval)
    heading = f"{'Cumulative responses' if cumulative else 'Responses'} to {method.replace('chol', 'Chol')} shocks"
    units = "standard deviations of its innovation" if standardize else "its transformed units"
    x = number("x", title="Step", axis={"grid": False, "tickMinStep": 1, "tickCount": 4}, scale={"nice": False})
    return _grid(network, table, sources, targets, x, heading, [f"Each row is a target, in {units}."], own=True)


def spectra_chart(
    network: Network,
    sources: Any = None,
    targets: Any = None,
    measure: str = "granger",
    frequencies: Any = 65,
    sampling_rate: float | None = None,
    interval: bool = False,
) -> Spec:
    one_of("measure", measure, SPECTRA)
    method, heading = SPECTRA[measure]
    table = getattr(network, method)(frequencies, sampling_rate=sampling_rate, interval=interval)
    unit = frequency_unit(network.context, sampling_rate)
    x = number("x", title=unit, axis={"grid": False, "tickCount": 4}, scale={"nice": False})
    return _grid(network, table, sources, targets, x, heading, ["Each row is a target."], own=False)


def frequency_unit(context: Context, sampling_rate: float | None) -> str:
    return "Hz" if sampling_rate or context.sampling_rate else "Cycles per row"


def positions_of(option: str, given: Any, names: Sequence[Hashable]) -> list[int]:
    """Where one series or several are among `names`. Text stands for any name that is written so."""
    places = {str(name): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
    wanted = (
        list(given)
        if pd.api.types.is_list_like(given) and not (isinstance(given, tuple) and given in places)
        else [given]
    )
    if not wanted or (unknown := [name for name in wanted if not isinstance(name, Hashable) or name not in places]):
        raise DataError(f"{option} must name series of the result, and {unknown[0] if wanted else given!r} is none.")
    return list(dict.fromkeys(places[name] for name in wanted))


def _grid(
    network: Network,
    table: pd.DataFrame,
    sources: Any,
    targets: Any,
    x: Spec,
    heading: str,
    remarks: list[str],
    own: bool,
) -> Spec:
    """With `own`, a series' effect on itself is drawn, and each target has its own scale."""
    n, fields = len(network.names), {"y": table.columns[3]} | {end: end for end in ("low", "high") if end in table}
    curves = {field: table[column].to_numpy().reshape(-1, n, n) for field, column in fields.items()}
    sizes = (curves["y"] ** 2).sum(axis=0)
    sizes = (sizes / sizes.sum(axis=1, keepdims=True).clip(min=1e-300) if own else sizes) * (1 - np.eye(n))
    leading = sorted(np.argsort(-(sizes + sizes.T).sum(axis=0), kind="stable")[:MOST_SERIES].tolist())
    columns, rows = (
        leading if given is None else positions_of(option, given, network.names)
        for option, given in (("sources", sources), ("targets", targets))
    )
    if n > MOST_SERIES and (sources is None or targets is None):
        remarks.append(f"The {MOST_SERIES} most linked of {n:,} series are shown.")
    if "low" in fields:
        remarks.append("Bands are 95% intervals.")
    points = table.iloc[:: n * n, 0].tolist()
    cells = [
        {"row": row, "column": column, "x": points}
        | {field: short_numbers(values[:, i, j] * (1 if own or i != j else np.nan)) for field, values in curves.items()}
        for row, i in enumerate(rows)
        for column, j in enumerate(columns)
    ]
    apart = np.not_equal.outer(rows, columns)
    highest = curves.get("high", curves["y"])[:, rows][:, :, columns]
    top = None if own else float(np.max(highest, where=apart, initial=0))
    charts = [_row(rows, row, columns, x, "low" in fields, top) for row in range(len(rows))]
    chart = {"title": title(heading, " ".join(remarks)), "concat": charts, "columns": 1, "spacing": 10}
    return complete(chart, [str(name) for name in network.names], {"cells": cells})


def _row(rows: list[int], row: int, columns: list[int], x: Spec, banded: bool, top: float | None) -> Spec:
    """One target's panels. The first row names the sources, and the last has the horizontal axis' labels."""
    if row < len(rows) - 1:
        x = x | {"title": None, "axis": x["axis"] | {"labels": False}}
    y = {
        "title": None,
        "axis": {"tickCount": 4, "format": "~g", "minExtent": 50},
        "scale": {"domain": [0, top]} if top else {},
    }
    zero = {"type": "rule", "color": FAINT, "strokeWidth": 0.5}
    layers: list[Spec] = [
        {"mark": zero, "transform": [{"sample": 1}], "encoding": {"y": {"datum": 0, **y}}},
        {"mark": {"type": "line", "color": POSITIVE, "strokeWidth": 1.6}, "encoding": {"x": x, "y": number("y", **y)}},
    ]
    if banded:
        layers.insert(0, band(x, y))
    sources = header("column", columns, None if row else "Source")
    sources["header"]["labels"] = not row
    return {
        "data": {"name": "cells"},
        "transform": [{"filter": f"datum.row == {row}"}, {"flatten": ["x", "y", *["low", "high"] * banded]}],
        "facet": {"row": header("row", rows), "column": sources},
        "spec": {"width": int(np.clip(800 // len(columns), 120, 260)), "height": 100, "layer": layers},
        "spacing": 16,
    }
