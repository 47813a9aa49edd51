"""Diebold and Yilmaz's connectedness along time: in total, by band, and for each series."""

from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.results.bands import Bands
from tvnets.results.decomposition import BAND_HORIZON, Groups
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.by_pair import frequency_unit, positions_of
from tvnets.views.charts.over_time import MOST_LANES, STRIPE, along_time, left_axis, series_axis, stripe_layer
from tvnets.views.charts.scene import MOST_PERIODS, Scene
from tvnets.views.charts.style import (
    CATEGORIES,
    POSITIVE,
    SIGNED_STRENGTH,
    Spec,
    band,
    complete,
    header,
    number,
    short_numbers,
    title,
    with_texts,
)
from tvnets.views.sampling import evenly_spaced

MOST_PANEL_ROWS = 8
LEAST_SPAN = 10  # percentage points on the total's axis, so that noise looks like noise
SIDES = {"to_others": "To others", "from_others": "From others", "net": "Net"}
_PERCENT = left_axis(labelExpr="datum.label + '%'", grid=True, tickCount=5)


def total_chart(
    scene: Scene,
    series: NetworkSeries,
    horizon: int = 10,
    method: str = "generalized",
    groups: Groups | None = None,
    interval: bool = False,
) -> Spec:
    return total_of(
        scene, series, series.connectedness(horizon, method, groups=groups, interval=interval), horizon, groups
    )


def total_of(
    scene: Scene, series: NetworkSeries, table: pd.DataFrame, horizon: int, groups: Groups | None = None
) -> Spec:
    """Diebold and Yilmaz's total, as a step for each network. `table` is the series' connectedness."""
    steps, interval = _total_steps(scene, table.drop_duplicates("row")), "total_low" in table
    known = table.filter(like="total").stack().dropna().tolist() or [0.0]
    low = float(np.clip((min(known) + max(known) - LEAST_SPAN) / 2, 0, 100 - LEAST_SPAN))
    scale = {"domain": [min(low, *known), max(low + LEAST_SPAN, *known)], "nice": True}
    x, y = scene.clock.x("time"), {"scale": scale, "axis": _PERCENT}
    mark = {"type": "line", "interpolate": "step-after", "color": POSITIVE, "strokeWidth": 2}
    layers = [band(x, y, interpolate="step-after")] * interval + [
        {"mark": mark, "encoding": {"x": x, "y": number("total", **y)}}
    ]
    layers.append(_step_tooltips(scene, [name for name in steps if name != "time"]))
    line = {"data": {"name": "steps"}, "transform": [{"flatten": list(steps)}], "layer": layers}
    others = "series" if groups is None else "groups"
    remark = f"The share of the variance of {horizon}-step forecast errors that comes from other {others}."
    last = series.networks[-1]
    if not (last.whole.adds_weak_effects or last.estimate.model.precision.all()):
        remark += " Sparse fits understate it, most where they have few rows."
    remark += " The band is a 95% interval." * interval + " A gap is an unstable fit." * (None in steps["total"])
    return along_time(scene, title("Total connectedness", remark), 160, line, {"steps": [steps]})


def _step_tooltips(scene: Scene, fields: list[str]) -> Spec:
    """An unseen column over each step, since a thin line is hard to point at."""
    ends = [{"window": [{"op": "lead", "field": "time", "as": "next"}]}, {"calculate": "datum.next", "as": "until"}]
    tooltip = [{"field": "since", "type": "nominal"}, *(number(name, format=".1f") for name in fields)]
    return {
        "transform": [*ends, {"filter": "datum.until != null"}, scene.clock.text("time", "since")],
        "mark": {"type": "rect", "opacity": 0, "aria": False},
        "encoding": {"x": scene.clock.x("time"), "x2": {"field": "until"}, "tooltip": tooltip},
    }


def bands_chart(
    scene: Scene,
    series: NetworkSeries,
    horizon: int = BAND_HORIZON,
    method: str = "generalized",
    bands: Bands | None = None,
    periods: Bands | None = None,
    sampling_rate: float | None = None,
    groups: Groups | None = None,
    interval: bool = False,
) -> Spec:
    """A line for each frequency band, and one for their whole."""
    if bands is None and periods is None:
        raise DataError('view="bands" needs the bands, as in periods=[5, 20].')
    table = series.connectedness(
        horizon, method, bands=bands, periods=periods, sampling_rate=sampling_rate, groups=groups, interval=interval
    )
    parts = dict(iter(table.drop_duplicates(["row", "band"]).groupby("band", sort=False)))
    steps = [_total_steps(scene, part) | {"band": k} for k, part in enumerate(parts.values())]
    unit = "Rows per cycle" if bands is None else frequency_unit(series.context, sampling_rate)
    legend = {"labelExpr": "bands[datum.value]", "title": unit}
    color = {"field": "band", "type": "nominal", "scale": {"range": CATEGORIES}, "legend": legend}
    x, y = scene.clock.x("time"), {"axis": _PERCENT}
    mark = {"type": "line", "interpolate": "step-after", "strokeWidth": 1.6}
    layers = [band(x, y, interpolate="step-after")] * interval + [
        {"mark": mark, "encoding": {"x": x, "y": number("total", **y)}}
    ]
    lines = {
        "data": {"name": "steps"},
        "transform": [{"flatten": ["time", "total", *["low", "high"] * interval]}],
        "layer": [layer | {"encoding": layer["encoding"] | {"color": color}} for layer in layers],
    }
    remark = "The share of the variance that comes from others, and its part in each band."
    remark += " Shades are 95% intervals." * interval + " A gap is an unstable fit." * bool(table["total"].isna().any())
    chart = along_time(scene, title("Connectedness by frequency", remark), 220, lines, {"steps": steps})
    return with_texts(chart, bands=list(parts))


def directional_chart(
    scene: Scene,
    series: NetworkSeries,
    sources: Any = None,
    horizon: int = 10,
    method: str = "generalized",
    groups: Groups | None = None,
    interval: bool = False,
) -> Spec:
    """A row of panels for each series or group: what it gives, what it receives, and the difference."""
    table = series.connectedness(horizon, method, groups=groups, interval=interval)
    codes, names = pd.factorize(table["series"])
    remark = f"In percent of the variance of {horizon}-step forecast errors." + " Bands are 95% intervals." * interval
    shown = sorted(table["net"].abs().groupby(codes).mean().nlargest(MOST_PANEL_ROWS).index.tolist())
    if sources is not None:
        shown = positions_of("sources", sources, names.tolist())
    elif len(shown) < len(names):
        remark += f" These are the {len(shown)} of {len(names):,} that are furthest from balance."
    fields = {"y": ""} | ({"low": "_low", "high": "_high"} if interval else {})
    cells = [
        _steps(scene, table[codes == code], **{field: side + suffix for field, suffix in fields.items()})
        | {"row": row, "column": column}
        for row, code in enumerate(shown)
        for column, side in enumerate(SIDES)
    ]
    x, y = scene.clock.x("time"), {"title": None, "axis": {"tickCount": 4}}
    x["axis"]["tickCount"] = 4
    filled = {"type": "line" if interval else "area", "color": POSITIVE, "interpolate": "step-after"}
    layers = [band(x, y, interpolate="step-after")] * interval + [
        {"mark": filled, "encoding": {"x": x, "y": number("y", **y)}}
    ]
    sides = header("column", [])
    sides["header"]["labelExpr"] = f"{list(SIDES.values())}[datum.value]"
    chart = {
        "title": title("Directional connectedness", remark),
        "data": {"name": "cells"},
        "transform": [{"flatten": ["time", *fields]}],
        "facet": {"row": header("row", shown), "column": sides},
        "spec": {"width": 290, "height": 90, "layer": layers},
        "spacing": 16,
    }
    return complete(chart, [str(name) for name in names], {"cells": cells})


def _total_steps(scene: Scene, table: pd.DataFrame) -> Spec:
    ends = {end: f"total_{end}" for end in ("low", "high") if f"total_{end}" in table}
    return _steps(scene, table, total="total", **ends)


def _steps(scene: Scene, table: pd.DataFrame, **columns: str) -> Spec:
    """The `time` of each of the table's rows and of the data's end, and these columns' values from then on."""
    rows, at = np.append(table["row"], scene.result.context.n_rows - 1), np.append(np.arange(len(table)), -1)
    values = {field: short_numbers(table[column].to_numpy()[at]) for field, column in columns.items()}
    return {"time": scene.clock.place(rows).tolist(), **values}


def net_chart(scene: Scene, series: NetworkSeries, horizon: int = 10, method: str = "generalized") -> Spec:
    return net_of(scene, series.connectedness(horizon, method), horizon)


def net_of(scene: Scene, table: pd.DataFrame, horizon: int) -> Spec:
    """One stripe for each series: what it gives to the others less what it receives. The largest giver is on top."""
    context, starts = scene.result.context, table["row"].unique()
    starts = starts[evenly_spaced(len(starts), MOST_PERIODS)]
    lanes = table.assign(lane=context.labels.get_indexer(table["series"].array))
    sides = lanes.pivot(index="row", columns="lane", values=list(SIDES)).reindex(starts).fillna(0).round(1)
    net, lengths = sides["net"], np.diff(starts, append=context.n_rows)
    shown = (lengths @ net.abs()).nlargest(MOST_LANES).index
    order = (lengths @ net[shown]).sort_values(ascending=False).index.tolist()
    rows = [
        {"lane": lane, "period": list(range(len(net)))} | {side: sides[side, lane].tolist() for side in SIDES}
        for lane in order
    ]
    label = "Net connectedness, in percentage points"
    fill = SIGNED_STRENGTH | {"field": "net", "title": label, "scale": SIGNED_STRENGTH["scale"] | {"type": "linear"}}
    steps: list[Spec] = [{"flatten": ["period", *SIDES]}, {"calculate": "names[datum.lane]", "as": "series"}]
    tooltip = [{"field": "series", "type": "nominal"}, *(number(side, title=name) for side, name in SIDES.items())]
    cells = stripe_layer(scene, steps, "lane", order, series_axis(), fill, tooltip)
    remark = f"Blue series give more to the others' {horizon}-step forecast errors than they receive."
    if len(order) < len(scene.names):
        remark += f" These are the {len(order)} of {len(scene.names):,} that are furthest from balance."
    datasets = {"stripes": rows, "periods": scene.clock.spans(starts)}
    strongest = float(net[order].abs().to_numpy().max(initial=1))
    heading = title("Net connectedness", remark)
    return along_time(scene, heading, STRIPE * len(order), cells, datasets, strongest=strongest)
