"""A network as nodes and edges.

The chart reads the data sets `nodes` and `edges`, and the signals `directed`, `strongest` and `chosen`. An edge that is
`unproven` is drawn faint.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.views.charts.layout import NodeLayout
from tvnets.views.charts.style import (
    CATEGORIES,
    DESCRIBE_EDGE,
    EDGE_TOOLTIP,
    FOLLOWED,
    INK,
    NEGATIVE,
    POSITIVE,
    Spec,
    number,
    short_labels,
)

Placing = Callable[[str, str], Spec]
"""From the names of two fields to the encodings x and y."""

_MOST_NAMES = 70
_MOST_WEIGHT_LABELS = 12
_SIGNS = ["positive", "negative"]
_GROUP_COLOURS = [*CATEGORIES[3:], INK, "#F0E442", "#882255", "#999933", "#332288", "#AAAAAA", POSITIVE, NEGATIVE]


def most_edges(n_series: int) -> int:
    """How many edges can still be told apart. All the pairs of twelve series can."""
    return int(np.clip(2 * n_series, 66, 1000))


def graph_size(layout: NodeLayout) -> int:
    return int(np.clip(260 + 8 * len(layout.affinity), 440 if layout.on_scalp else 300, 720))


def node_rows(layout: NodeLayout, names: Sequence[str], size: int) -> list[Spec]:
    """Each node's place in pixels, and where its name goes: on the side away from its edges."""
    pixels = np.round((layout.points + 1) * size / 2, 1)
    if layout.is_ring:
        labels = [_ring_label(x, y) for x, y in layout.points.tolist()]
    else:
        heights = layout.points[:, 1]
        shift = np.where(layout.affinity @ heights < layout.affinity.sum(axis=1) * heights, 12, -11)
        named = _room_for_names(pixels + np.outer(shift, [0, 1]), layout, short_labels(names))
        labels = [
            {"dx": 0, "dy": dy, "align": "center", "named": show}
            for dy, show in zip(shift.tolist(), named.tolist(), strict=True)
        ]
    if layout.group_of is not None:
        labels = [label | {"group": group} for label, group in zip(labels, layout.group_of.tolist(), strict=True)]
    return [{"id": i, "x": x, "y": y, **labels[i]} for i, (x, y) in enumerate(pixels.tolist())]


def _ring_label(x: float, y: float) -> Spec:
    align = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
    return {"dx": round(12 * x), "dy": round(16 * y), "align": align, "named": True}


def _room_for_names(pixels: Floats, layout: NodeLayout, labels: Sequence[str]) -> Bools:
    """Name the most linked series, and skip any whose name would cover another's."""
    half_width = np.array([3.5 * len(label) + 3 for label in labels])
    named = np.zeros(len(labels), dtype=bool)
    for hub in layout.hubs[:_MOST_NAMES]:
        across, down = np.abs(pixels[named] - pixels[hub]).T
        named[hub] = not np.any((across < half_width[named] + half_width[hub]) & (down < 14))
    return named


def graph(layout: NodeLayout, size: int, edges: str, lines: Spec | None = None, dots: Spec | None = None) -> Spec:
    """`lines` and `dots` are encodings that take the place of the usual ones, for the edges and the nodes."""
    radius = round(float(np.clip(32 / np.sqrt(len(layout.affinity)), 2.2, 6)), 1)
    height = size + 16 + size // 10 * bool(layout.points[:, 1].max() > 1)  # keeps the lowest name off the legend
    at = partial(_at, size, height)
    line, arrow, weights = _edge_layers(radius, at)
    line["encoding"] |= lines or {}
    nodes = _nodes(radius, layout.is_ring, dots or _by_group(layout), at)
    layers = [line, *[_head(size, at)] * layout.on_scalp, nodes, arrow, weights]  # a name must not hide an arrow's head
    return {
        "width": size,
        "height": height,
        "data": {"name": edges},
        "transform": _geometry(radius),
        "layer": layers,
    }


def _at(width: int, height: int, x: str, y: str) -> Spec:
    """The fields are in pixels. They have scales so that an interactive chart can zoom."""
    across, down = ({"domain": domain, "nice": False} for domain in ([0, width], [height, 0]))
    return {"x": number(x, scale=across, axis=None), "y": number(y, scale=down, axis=None)}


def _by_group(layout: NodeLayout) -> Spec:
    if layout.group_of is None:
        return {}
    scale = {"domain": list(range(layout.group_of.max() + 1)), "range": _GROUP_COLOURS}
    legend = {"labelExpr": "groups[datum.value]", "orient": "right", "symbolSize": 100}
    return {"color": {"field": "group", "type": "nominal", "scale": scale, "legend": legend, "title": "Group"}}


def _head(size: int, at: Placing) -> Spec:
    """A circle, with a nose on top."""
    turns = np.radians(np.arange(0, 361, 5))
    reach = size / 2 * np.where(np.cos(turns) == 1, 1.08, 1)
    outline = np.round(size / 2 + reach * [np.sin(turns), -np.cos(turns)], 1).T.tolist()
    return {
        "data": {"values": [{"step": k, "x": x, "y": y} for k, (x, y) in enumerate(outline)]},
        "mark": {"type": "line", "color": "#BBBBBB", "strokeWidth": 1.2, "aria": False},
        "encoding": {**at("x", "y"), "order": number("step")},
    }


def _edge_layers(radius: float, at: Placing) -> tuple[Spec, Spec, Spec]:
    widest = 0.6 * radius + 2.4
    sign = {"field": "sign", "type": "nominal", "title": "Weight"}
    line = {
        "mark": {"type": "rule", "opacity": {"expr": "datum.opacity"}},
        "encoding": {
            **at("x1", "y1"),
            "x2": {"field": "x2"},
            "y2": {"field": "y2"},
            "stroke": {**sign, "scale": {"domain": _SIGNS, "range": [POSITIVE, NEGATIVE]}},
            "strokeDash": {**sign, "scale": {"domain": _SIGNS, "range": [[1, 0], [6, 3]]}},
            "strokeWidth": number(
                "strength",
                title="Strength",
                scale={"type": "pow", "exponent": 1.5, "domain": {"expr": "[0, strongest]"}, "range": [0.7, widest]},
                legend={"tickCount": 3, "symbolStrokeColor": INK, "symbolSize": 250},
            ),
            "tooltip": EDGE_TOOLTIP,
        },
    }
    colour = {"expr": f"datum.weight < 0 ? '{NEGATIVE}' : '{POSITIVE}'"}
    arrow = {
        "transform": [{"filter": "directed"}],
        "mark": {
            "type": "point",
            "shape": "M0,-1.6L0.8,0.4L-0.8,0.4Z",
            "filled": True,
            "fill": colour,
            "opacity": {"expr": "datum.opacity"},
            "angle": {"expr": "atan2(datum.uy, datum.ux) * 180 / PI + 90"},
            "size": {"expr": "datum.head * datum.head"},
        },
        "encoding": at("x2", "y2"),
    }
    weights = {
        "transform": [{"filter": f"datum.count <= {_MOST_WEIGHT_LABELS}"}],
        "encoding": {**at("labelX", "labelY"), "text": number("weight", format=".2~g")},
        "layer": _outlined({"type": "text", "fontSize": 12, "fill": INK, "opacity": {"expr": "datum.opacity"}}),
    }
    return line, arrow, weights


def _geometry(radius: float) -> list[Spec]:
    """An edge stops short of its nodes. An arrow keeps to its right, so that A → B and B → A both show."""
    nodes = {"data": {"name": "nodes"}, "key": "id", "fields": ["x", "y"]}
    # The more edges there are, the more the weak ones fade.
    usual = "min(clamp(25 / datum.count, 0.27, 0.85) + pow(datum.strength / strongest, 2), 0.9)"
    singled_out = "chosen >= 0 || isValid(datum.unproven)"
    steps = {
        "sign": "datum.weight < 0 ? 'negative' : 'positive'",
        "opacity": f"!({FOLLOWED}) ? 0.08 : datum.unproven ? 0.2 : {singled_out} ? 1 : {usual}",
        "span": "max(hypot(datum.tx - datum.sx, datum.ty - datum.sy), 0.01)",
        "ux": "(datum.tx - datum.sx) / datum.span",
        "uy": "(datum.ty - datum.sy) / datum.span",
        "head": f"directed ? {radius} * (1.7 + 1.1 * datum.strength / strongest) + 1.5 : 0",
        "sideways": f"directed ? {0.6 * radius} : 0",
        "stop": f"min(directed ? {1.6 * radius} + 0.8 * datum.head : 0, datum.span)",
        "x1": "datum.sx - datum.uy * datum.sideways",
        "y1": "datum.sy + datum.ux * datum.sideways",
        "x2": "datum.x1 + datum.ux * (datum.span - datum.stop)",
        "y2": "datum.y1 + datum.uy * (datum.span - datum.stop)",
        # Off the middle, where the chords of a ring cross.
        "labelX": "datum.x1 + 0.38 * datum.ux * datum.span - 4 * datum.uy * datum.sideways",
        "labelY": "datum.y1 + 0.38 * datum.uy * datum.span + 3 * datum.ux * datum.sideways",
    }
    return [
        {"lookup": "source", "from": nodes, "as": ["sx", "sy"]},
        {"lookup": "target", "from": nodes, "as": ["tx", "ty"]},
        {"joinaggregate": [{"op": "count", "as": "count"}]},
        *DESCRIBE_EDGE,
        *({"calculate": formula, "as": name} for name, formula in steps.items()),
    ]


def _nodes(radius: float, is_ring: bool, dots: Spec, at: Placing) -> Spec:
    dot = {
        "type": "circle",
        "color": INK if is_ring else "#555555",
        "opacity": 1,
        "cursor": "pointer",
        "clip": False,
        "size": {"expr": f"pow({2 * radius + 3 * bool(dots)} + (datum.id == chosen ? 6 : 0), 2)"},
    }
    name = {
        "type": "text",
        "fill": INK,
        "clip": False,
        "fontSize": 13 if is_ring else 11,
        "fontWeight": {"expr": "datum.id == chosen ? 'bold' : 'normal'"},
        **{option: {"expr": f"datum.{option}"} for option in ("dx", "dy", "align")},
    }
    return {
        "data": {"name": "nodes"},
        "transform": [
            {"calculate": "names[datum.id]", "as": "series"},
            {"calculate": "labels[datum.id]", "as": "label"},
        ],
        "encoding": {**at("x", "y"), "tooltip": {"field": "series", "type": "nominal"}},
        "layer": [
            {"mark": dot, "encoding": dots},
            {
                "transform": [{"filter": "datum.named || datum.id == chosen"}],
                "encoding": {"text": {"field": "label", "type": "nominal"}},
                "layer": _outlined(name),
            },
        ],
    }


def _outlined(text: Spec) -> list[Spec]:
    """Text on a white outline of itself, which stays readable over edges."""
    return [{"mark": {**text, "stroke": "white", "strokeWidth": 4, "strokeJoin": "round"}}, {"mark": text}]
