"""The data and the chart definitions that the page's script reads."""

from base64 import b64encode

import numpy as np

from tvnets.arrays import Ints
from tvnets.results.edges import EDGE_KINDS
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.graph import most_edges
from tvnets.views.charts.matrix import MOST_CELLS
from tvnets.views.charts.over_time import connectedness_chart, series_chart, timeline_chart
from tvnets.views.charts.panels import empty_panel
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import Spec

MOST_EDGES = 250_000
"""At 37 bytes each, these keep a page under 15 MB."""
_FIELDS = ["source", "target", "weight", "strength", "low", "high", "p_value"]  # as in edges.js


def page_data(scene: Scene) -> Spec:
    counts = {kind: np.bincount(scene.edges(kind)["period"], minlength=len(scene.starts)) for kind in EDGE_KINDS}
    most = _most_per_network(np.concatenate(list(counts.values())))
    return {
        "names": scene.names,
        "periods": [span | {"label": label} for span, label in zip(scene.periods, scene.period_labels, strict=True)],
        "periodWord": "Regime" if scene.has_regimes else "Time",
        "networks": {kind: _networks(scene, kind, counts[kind], most) for kind in EDGE_KINDS},
        "overTime": _over_time(scene),
        "mostEdges": most_edges(len(scene.names)),
        "mostCells": MOST_CELLS,
    }


def _most_per_network(counts: Ints) -> int:
    """The highest cap on one network's edges under which all of them fit the page."""
    counts = np.sort(counts)
    room = (MOST_EDGES - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    return int(room.max())


def _networks(scene: Scene, kind: str, counts: Ints, most: int) -> Spec:
    edges = scene.edges(kind)
    charts = {view: empty_panel(scene, kind, view) for view in ("graph", "matrix")}
    if len(scene.starts) > 1:
        charts["timeline"] = timeline_chart(scene, kind)
    rank = np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges["period"]]
    return {
        "packed": b64encode(edges[_FIELDS].to_numpy("<f4")[rank < most].tobytes()).decode(),
        "offsets": [0, *np.cumsum(np.minimum(counts, most)).tolist()],
        "counts": counts.tolist(),
        "charts": charts,
    }


def _over_time(scene: Scene) -> dict[str, Spec]:
    charts = {}
    if scene.result.context.preview is not None:
        charts["series-chart"] = series_chart(scene)
    if isinstance(scene.result, NetworkSeries) and len(scene.starts) > 1:
        charts["connectedness-chart"] = connectedness_chart(scene, scene.result)
    return charts
