"""What the charts along time share: their frame, their left axis, and the breaks.

The report puts the chosen times in the data set `period`, which is outlined, and the chosen series in the signal
`chosen`. On a narrow page it also sets `pixels`, which is the plot's width, and `gutter`.
"""

from bisect import bisect

import numpy as np

from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import FAINT, NEGATIVE, Spec, complete, number, short_numbers, with_texts

WIDTH = 960
MOST_LANES = 20
STRIPE = 17  # pixels
_GUTTER = 150  # pixels left of every chart, so that their time axes line up
_DATE_PITCH = 15  # pixels between the slanted dates of breaks; any closer and the smaller break's is left out
_MOST_DATES = 25
_DARK = "#A34700"


def stripe_layer(
    scene: Scene, steps: list[Spec], field: str, order: object, axis: Spec, fill: Spec, tooltip: list[Spec]
) -> Spec:
    """A stripe for each value of `field`. `steps` turn the data set `stripes` into one row for each cell."""
    spans = {"lookup": "period", "from": {"data": {"name": "periods"}, "key": "id", "fields": ["from", "to"]}}
    scale = {"domain": order, "paddingInner": 0.2, "paddingOuter": 0.1}
    return {
        "data": {"name": "stripes"},
        "transform": [*steps, spans, scene.clock.text("from", "since")],
        # The overlap closes the hairline gaps between neighbouring periods.
        "mark": {"type": "rect", "x2Offset": 0.8, "aria": False},
        "encoding": {
            "x": scene.clock.x("from"),
            "x2": {"field": "to"},
            "y": {"field": field, "type": "ordinal", "scale": scale, "axis": axis},
            "fill": fill,
            "tooltip": [*tooltip, {"field": "since", "type": "nominal"}],
        },
    }


def left_axis(**options: object) -> Spec:
    plain = {"title": None, "grid": False, "ticks": False, "domain": False, "labelPadding": 6, "labelOverlap": False}
    return plain | {"minExtent": {"expr": "gutter"}, "labelLimit": 0} | options


def series_axis(series: str = "datum.value", **options: object) -> Spec:
    """A left axis of names, with the chosen one in bold. `series` is the formula of a tick's series."""
    weight = {"expr": f"{series} == chosen ? 'bold' : 'normal'"}
    return left_axis(labelExpr=f"labels[{series}]", labelFontWeight=weight, **options)


def along_time(
    scene: Scene, heading: Spec, height: int, marks: Spec, datasets: Spec, dated: bool = False, **signals: object
) -> Spec:
    """`marks` under the chosen times and the breaks, which are faint unless they are `dated`."""
    span = {"x": scene.clock.x("from"), "x2": {"field": "to"}}
    outline = {"type": "rect", "stroke": "#56B4E9", "strokeWidth": 2, "aria": False}
    shade = {"fill": "#56B4E9", "fillOpacity": 0.14} if dated else {"filled": False}
    layers = [marks, {"data": {"name": "period"}, "mark": outline | shade, "encoding": span}, _breaks(scene, dated)]
    chart = {"title": heading, "width": WIDTH, "height": height, "layer": layers}
    rows = [found.row for found in scene.breaks]
    raised = [found.raised for found in scene.breaks if found.raised is not None]
    chart = with_texts(chart, dates=scene.clock.labels(rows), raisedDates=scene.clock.labels(raised))
    datasets = {**datasets, "period": [], "breaks": _break_rows(scene)}
    return complete(chart, scene.names, datasets, chosen=-1, pixels=WIDTH, gutter=_GUTTER, **signals)


def _breaks(scene: Scene, dated: bool) -> Spec:
    x, word = scene.clock.x, scene.break_words[0]
    widest = float(np.clip(100 / max(len(scene.breaks), 1), 0.3, 4.5))  # hundreds of thick lines would hide the rest
    weight = {"expr": f"{widest if dated else widest / 3} * (0.15 + 0.85 * datum.share) * sqrt(pixels / {WIDTH})"}
    rule = {"type": "rule", "color": NEGATIVE if dated else FAINT, "strokeWidth": weight}
    parts: list[Spec] = [{"mark": rule, "encoding": {"x": x("time")}}]
    tooltip = [{"field": name, "type": "nominal"} for name in (word, "kind", *["raised"] * (word == "alarm"))]
    if dated:
        interval = {"x": x("from"), "x2": {"field": "to"}}
        parts = [{"mark": {"type": "rect", "color": NEGATIVE, "opacity": 0.2}, "encoding": interval}, *parts]
        parts.append(_dates(x("time"), word))
    if dated and word == "alarm":
        top = {"color": _DARK, "y": 0, "opacity": 1}
        delay = {"x": x("time"), "x2": {"field": "noticed"}}
        parts.append({"mark": {"type": "rule", "strokeWidth": 2, **top}, "encoding": delay})
        parts.append({"mark": {"type": "circle", "size": 60, **top}, "encoding": {"x": x("noticed")}})
    return {
        "data": {"name": "breaks"},
        "transform": [
            {"calculate": "dates[datum.id]", "as": word},
            {"calculate": "raisedDates[datum.id]", "as": "raised"},
        ],
        "encoding": {"tooltip": [*tooltip, number("size", format=".2~f")]},
        "layer": parts,
    }


def _dates(x: Spec, field: str) -> Spec:
    slanted = {"type": "text", "angle": 315, "align": "left", "dx": 6, "dy": -3, "y": 0, "limit": 150, "clip": False}
    return {
        "transform": [{"filter": f"datum.room * pixels >= {_DATE_PITCH}"}],
        "mark": slanted | {"color": _DARK},
        "encoding": {"x": x, "text": {"field": field, "type": "nominal"}},
    }


def _break_rows(scene: Scene) -> list[Spec]:
    """A break's `share` is of the largest size, and its `room` the part of the axis up to the nearest larger one."""
    breaks, context = scene.breaks, scene.result.context
    first, last = scene.clock.place([context.first_row, context.n_rows - 1]).tolist()
    rows = [row for found in breaks for row in (found.row, found.earliest, found.latest, found.raised or found.row)]
    places = scene.clock.place(rows).reshape(-1, 4).tolist()
    sizes = np.array([found.size for found in breaks])
    shares = np.nan_to_num(sizes / np.nanmax(sizes, initial=1e-9), nan=0.3).round(2).tolist()
    rooms, taken = [0.0] * len(breaks), [2 * first - last, 2 * last - first + 1]
    for k in np.argsort(-sizes, kind="stable")[:_MOST_DATES].tolist():
        taken.insert(at := bisect(taken, time := places[k][0]), time)
        rooms[k] = round(min(time - taken[at - 1], taken[at + 1] - time) / max(last - first, 1e-9), 4)
    return [
        dict(zip(("time", "from", "to", "noticed"), places[k], strict=True))
        | {"id": k, "kind": ", ".join(breaks[k].kinds), "size": size, "share": shares[k], "room": rooms[k]}
        for k, size in enumerate(short_numbers(sizes))
    ]
