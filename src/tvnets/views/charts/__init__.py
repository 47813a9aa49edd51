"""Pictures of results. Each is defined once, in Vega-Lite, for notebooks, image files and the report."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tvnets.errors import DataError
from tvnets.results.edges import check_kind
from tvnets.results.network import Network
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.over_time import connectedness_chart, series_chart, timeline_chart
from tvnets.views.charts.panels import panels
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import Spec

_MOST_PANELS = 6


def plot_network(network: Network, kind: str = "granger", view: str = "graph", *, max_edges: int | None = None) -> Any:
    """An Altair chart of one network: a `"graph"` or a `"matrix"` of at most `max_edges` edges, the strongest."""
    _check(kind, view, ("graph", "matrix"), max_edges)
    scene = Scene(network)
    return _as_altair(panels(scene, kind, view, [("", scene.edges(kind))], max_edges))


def plot_series(
    series: NetworkSeries,
    kind: str = "granger",
    view: str | None = None,
    *,
    at: Any = None,
    max_edges: int | None = None,
) -> Any:
    """An Altair chart of networks over time.

    Args:
        kind: The kind of edge, for the views that show edges.
        view: `"breaks"` (the series under their breaks), `"timeline"` (the leading edges), `"connectedness"`, or
            `"graph"` or `"matrix"` (a panel for each of several times, all with one layout). The default is `"graph"`
            given `at`, `"breaks"` where breaks were looked for and the series were kept, and otherwise `"timeline"`.
        at: The time of the panel, or a list of them. The default is up to six, spread over the record.
        max_edges: The most edges in a panel or in the timeline.
    """
    if view is None:
        has_breaks = series.found_breaks is not None and series.context.preview is not None
        view = "graph" if at is not None else "breaks" if has_breaks else "timeline"
    _check(kind, view, ("breaks", "timeline", "connectedness", "graph", "matrix"), max_edges)
    scene = Scene(series)
    if view in ("graph", "matrix"):
        return _as_altair(panels(scene, kind, view, _moments(scene, series, kind, at), max_edges))
    if at is not None:
        raise DataError(f"view={view!r} shows all times. Drop at=, or use view='graph' or 'matrix'.")
    if view == "timeline":
        return _as_altair(timeline_chart(scene, kind, max_edges))
    return _as_altair(series_chart(scene) if view == "breaks" else connectedness_chart(scene, series))


def _check(kind: str, view: str, views: tuple[str, ...], max_edges: int | None) -> None:
    if kind in views:
        raise DataError(f"{kind!r} is a view, and the first argument is a kind of edge. Write plot(view={kind!r}).")
    check_kind(kind)
    if view not in views:
        raise DataError(f"view must be one of {', '.join(map(repr, views))}, not {view!r}.")
    if max_edges is not None and not (isinstance(max_edges, Integral) and max_edges > 0):
        raise DataError(f"max_edges must be a whole number above 0, not {max_edges!r}.")


def _moments(scene: Scene, series: NetworkSeries, kind: str, at: Any) -> list[tuple[str, pd.DataFrame]]:
    """The heading and the edges of each panel."""
    if at is None:
        periods = np.unique(np.linspace(0, len(scene.starts) - 1, _MOST_PANELS).round().astype(int))
        edges = scene.edges(kind)
        return [(scene.period_labels[period], edges[edges["period"] == period]) for period in periods]
    times = list(at) if pd.api.types.is_list_like(at) else [at]
    if not times:
        raise DataError("at= is empty. Give a time, or a list of times.")
    return [(str(time), scene.by_position(series.at(time).edges(kind), scene.starts)) for time in times]


def _as_altair(spec: Spec) -> Any:
    import altair
    from altair.utils.schemapi import debug_mode

    # Altair would otherwise validate every nested part anew. It still validates the whole when it shows or saves it.
    with debug_mode(False):
        return (altair.ConcatChart if "concat" in spec else altair.LayerChart).from_dict(spec, validate=False)
