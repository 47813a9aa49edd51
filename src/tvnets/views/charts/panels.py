"""Graphs or matrices of one kind of edge, side by side."""

from collections.abc import Sequence

import pandas as pd

from tvnets.views.charts.graph import graph, graph_size, most_edges, node_rows
from tvnets.views.charts.matrix import MOST_CELLS, matrix
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import TITLES, Spec, complete, rounded, title, with_texts


def empty_panel(scene: Scene, kind: str, view: str) -> Spec:
    """A chart for the report, whose script fills its data set `edges`."""
    return _completed(scene, kind, view, _panel(scene, kind, view, "edges"), {"edges": []})


def panels(scene: Scene, kind: str, view: str, parts: Sequence[tuple[str, pd.DataFrame]], most: int | None) -> Spec:
    """A panel for each heading and its edges."""
    most = most or (most_edges(len(scene.names)) if view == "graph" else MOST_CELLS)
    charts, datasets = [], {}
    for number, (heading, edges) in enumerate(parts):
        shown = rounded(edges[["source", "target", "weight", "strength"]].head(most))
        datasets[name := f"edges{number}"] = shown.to_dict("records")
        if len(parts) == 1:
            heading = f"{TITLES[kind]}, {heading}" if heading else TITLES[kind]
        charts.append(_panel(scene, kind, view, name) | {"title": title(heading, _count(len(shown), len(edges)))})
    columns = 3 if graph_size(scene.layout(kind)) < 450 else 2
    grid = {"title": title(TITLES[kind]), "concat": charts, "columns": columns, "spacing": {"row": 20, "column": 50}}
    chart = charts[0] if len(charts) == 1 else grid
    return _completed(scene, kind, view, chart, datasets)


def _panel(scene: Scene, kind: str, view: str, edges: str) -> Spec:
    layout, size = scene.layout(kind), graph_size(scene.layout(kind))
    return graph(layout, size, edges) if view == "graph" else matrix(layout, size, edges, kind == "granger")


def _completed(scene: Scene, kind: str, view: str, chart: Spec, datasets: dict[str, list[Spec]]) -> Spec:
    if view == "graph":
        datasets = {**datasets, "nodes": node_rows(scene.layout(kind), scene.names, graph_size(scene.layout(kind)))}
    signals = {"directed": kind == "granger", "strongest": scene.strongest(kind), "chosen": -1}
    return complete(with_texts(chart, groups=scene.groups), scene.names, datasets, **signals)


def _count(shown: int, found: int) -> str:
    if shown < found:
        return f"The {shown:,} strongest of {found:,} edges"
    return {0: "No edges", 1: "1 edge"}.get(found, f"{found:,} edges")
