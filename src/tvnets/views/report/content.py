"""The data and the chart definitions that the page's script reads."""

from base64 import b64encode

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.results.edges import EDGE_KINDS
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.connectedness import total_chart
from tvnets.views.charts.graph import most_edges
from tvnets.views.charts.matrix import MOST_CELLS
from tvnets.views.charts.over_time import series_chart, timeline_chart
from tvnets.views.charts.panels import empty_panel
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.scores import scores_chart
from tvnets.views.charts.style import Spec

MOST_EDGES = 400_000
"""At 27 bytes each, these keep a page under 15 MB."""

MOST_WHOLE_MODELS, FEWEST_WHOLE_MODELS = 60, 10
WHOLE_MODEL_WORK = 10**9  # their number times the cube of a lagged row's width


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
        "packed": _packed(edges[rank < most]),
        "offsets": [0, *np.cumsum(np.minimum(counts, most)).tolist()],
        "counts": counts.tolist(),
        "charts": charts,
    }


def _packed(edges: pd.DataFrame) -> dict[str, str]:
    """Each column in as few bytes as the page's three digits need. `edgesOf` in edges.js undoes it."""
    surprise = -np.log10(np.maximum(edges["p_value"].to_numpy(), 1e-31))
    columns = {
        **{name: edges[name].to_numpy("<u2") for name in ("source", "target")},
        **{name: edges[name].to_numpy("<f4") for name in ("weight", "low", "high")},
        "strength": np.round(1e4 * np.nan_to_num(edges["strength"].to_numpy())).astype("<u2"),
        "surprise": np.round(1e3 * np.nan_to_num(surprise, nan=65)).astype("<u2"),
    }
    return {name: b64encode(column.tobytes()).decode() for name, column in columns.items()}


def _over_time(scene: Scene) -> dict[str, Spec]:
    charts = {}
    if scene.result.context.preview is not None:
        charts["series-chart"] = series_chart(scene)
    if isinstance(scene.result, NetworkSeries) and scene.result.row_scores:
        charts["scores-chart"] = scores_chart(scene, scene.result)
    if isinstance(scene.result, NetworkSeries) and len(scene.starts) > 1 and (shown := _affordable(scene.result)):
        charts["connectedness-chart"] = total_chart(scene, shown)
    return charts


def _affordable(series: NetworkSeries) -> NetworkSeries | None:
    """Evenly spaced networks whose whole models take about a second in all, or None if that is too few for a chart."""
    width = max((sum(kept.cross.shape) for kept in series.store.residuals.items if kept), default=0)
    count = min(len(series), MOST_WHOLE_MODELS, WHOLE_MODEL_WORK // width**3) if width else len(series)
    if count < min(len(series), FEWEST_WHOLE_MODELS):
        return None
    picked = np.linspace(0, len(series) - 1, count).round().astype(int)
    return NetworkSeries(series.store.frozen(picked.tolist()), series.rows[picked], series.context)
