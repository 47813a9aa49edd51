"""Two networks beside their difference, and the edges' spread across subjects."""

import numpy as np

from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.views.charts.panels import panels
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import (
    FAINT,
    FOLLOWED,
    INK,
    POSITIVE,
    TITLES,
    Spec,
    complete,
    number,
    short_numbers,
    title,
)
from tvnets.views.labels import LINKS

MOST_EDGES = 20
MOST_SUBJECTS = 300  # more dots only cover one another
ROW_HEIGHT = 24


def comparison_chart(scene: Scene, comparison: Comparison, kind: str, view: str, most: int | None) -> Spec:
    edges, changes = scene.edges(kind), scene.by_position(comparison.changes(kind).loc[:, "kind":], scene.starts)
    moves = changes["after"] - changes["before"]
    sizes = moves.abs()
    if kind == "granger":  # as the partial correlation that an edge of that weight would have
        scales = np.mean([network.precision.diagonal() ** -0.5 for network in comparison.networks], axis=0)
        sizes = np.sin(np.arctan(sizes * scales[changes["source"]] / scales[changes["target"]]))
    parts = [(side.capitalize(), edges[edges["side"] == side]) for side in comparison.sides]
    heading = "Differences that pass a test: {1} − {0}".format(*(side for side, _ in parts))
    changes = changes.assign(weight=moves, strength=sizes.clip(upper=scene.strongest(kind)))
    return panels(scene, kind, view, [*parts, (heading, changes)], most) | {"columns": 3}


def spread_chart(group: Group, kind: str, most: int | None) -> Spec:
    """A row for each of the strongest common edges."""
    scene = Scene(group.common)
    edges = scene.edges(kind)
    count, found = min(most or MOST_EDGES, len(edges)), len(edges)
    edges = edges.head(count)
    weights = group.subject_weights(kind)["weight"].to_numpy().reshape(len(group.subjects), found)[:, :count]
    weights = weights[:: -(-len(weights) // MOST_SUBJECTS)]
    columns = {name: short_numbers(edges[name].to_numpy()) for name in ("weight", "low", "high")}
    datasets = {
        "common": [{"edge": k} | {name: column[k] for name, column in columns.items()} for k in range(count)],
        "subjects": [
            {"edge": k, "weight": weight, "shift": round(ROW_HEIGHT * (place / len(weights) - 0.5) / 2, 1)}
            for place, own in enumerate(weights)
            for k, weight in enumerate(short_numbers(own))
        ],
    }
    ends = {end: edges[end].tolist() for end in ("source", "target")}
    source, target = (f"labels[{series}[datum.value]]" for series in ends.values())
    placed = [{"calculate": f"{series}[datum.edge]", "as": end} for end, series in ends.items()]
    axis = {"labelExpr": f"{source} + ' {LINKS[kind]} ' + {target}", "title": None, "ticks": False, "labelLimit": 320}
    y = {"field": "edge", "type": "ordinal", "axis": axis | {"grid": True, "domain": False, "labelPadding": 8}}
    x = number("weight", title="Weight", axis={"tickCount": 7, "grid": False})
    dots = {"type": "circle", "color": POSITIVE, "size": 22, "yOffset": {"expr": "datum.shift"}}
    dots["opacity"] = {"expr": f"{FOLLOWED} ? 0.45 : 0.04"}
    mean = {"color": INK, "opacity": {"expr": f"{FOLLOWED} ? 1 : 0.15"}}
    tooltip = [number(name, format=".3~g") for name in columns]
    layers: list[Spec] = [
        {"data": {"values": [{}]}, "mark": {"type": "rule", "color": FAINT}, "encoding": {"x": {"datum": 0}}},
        {"data": {"name": "subjects"}, "mark": dots, "encoding": {"x": x, "y": y}},
        {
            "data": {"name": "common"},
            "mark": {"type": "rule", "strokeWidth": 2, **mean},
            "encoding": {"x": x | {"field": "low"}, "x2": {"field": "high"}, "y": y},
        },
        {
            "data": {"name": "common"},
            "mark": {"type": "point", "shape": "diamond", "filled": True, "size": 80, **mean},
            "encoding": {"x": x, "y": y, "tooltip": tooltip},
        },
    ]
    layers[1:] = [layer | {"transform": placed} for layer in layers[1:]]
    shown = f"The {count:,} strongest of {found:,} common edges. " if count < found else ""
    meaning = "Black: the mean and its 95% interval. Blue: each subject." if found else "No common edges"
    heading = title(f"{TITLES[kind]} across {len(group.subjects):,} subjects", shown + meaning)
    chart = {"title": heading, "width": 520, "height": ROW_HEIGHT * max(count, 1), "layer": layers}
    return complete(chart, scene.names, datasets, chosen=-1)
