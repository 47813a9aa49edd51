"""Pictures of results. Each is defined once, in Vega-Lite, for notebooks, image files and the report."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import pandas as pd

from tvnets.core.checks import whole_number
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.results.comparison import Comparison
from tvnets.results.decomposition import Groups
from tvnets.results.edges import check_kind
from tvnets.results.group import Group
from tvnets.results.network import Network
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.by_pair import responses_chart, spectra_chart
from tvnets.views.charts.composable import as_altair
from tvnets.views.charts.connectedness import bands_chart, directional_chart, net_chart, total_chart
from tvnets.views.charts.groups import comparison_chart, spread_chart
from tvnets.views.charts.lanes import series_chart
from tvnets.views.charts.layout import Positions
from tvnets.views.charts.panels import panels
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.scores import scores_chart
from tvnets.views.charts.spillover import spillover_chart
from tvnets.views.charts.states import states_chart
from tvnets.views.charts.style import Spec
from tvnets.views.charts.timeline import timeline_chart
from tvnets.views.sampling import evenly_spaced

_MOST_PANELS = 6
# The views of the whole model. Each one's function takes its options by name.
_OF_NETWORK: dict[str, Callable[..., Spec]] = {
    "responses": responses_chart,
    "spectra": spectra_chart,
    "spillover": spillover_chart,
}
_OVER_TIME: dict[str, Callable[..., Spec]] = {
    "connectedness": total_chart,
    "bands": bands_chart,
    "directional": directional_chart,
    "net": net_chart,
}


def plot_network(
    network: Network,
    kind: str = "granger",
    view: str = "graph",
    *,
    max_edges: int | None = None,
    positions: Positions | None = None,
    **options: Any,
) -> Any:
    """An Altair chart of one network. `Network.plot` describes the options."""
    _check(kind, view, ("graph", "matrix", *_OF_NETWORK), max_edges, positions, options)
    if view == "spillover":
        options |= {"max_edges": max_edges, "positions": positions}
    if view in _OF_NETWORK:
        return as_altair(_OF_NETWORK[view](network, **options))
    scene = Scene(network, positions=positions, groups=options.get("groups"))
    return as_altair(panels(scene, kind, view, [("", scene.edges(kind))], max_edges))


def plot_series(
    series: NetworkSeries,
    kind: str = "granger",
    view: str | None = None,
    *,
    at: Any = None,
    row: Any = None,
    max_edges: int | None = None,
    positions: Positions | None = None,
    **options: Any,
) -> Any:
    """An Altair chart of networks over time. `NetworkSeries.plot` describes the options."""
    picked = at is not None or row is not None
    own = ("states",) if isinstance(series, RecurringStates) else ()
    if view is None and own and not picked:
        view = "states"
    if view is None:
        has_breaks = series.found_breaks is not None and series.context.preview is not None
        of_nodes = picked or positions is not None or "groups" in options
        view = "graph" if of_nodes else "breaks" if has_breaks else "timeline"
    _check(
        kind,
        view,
        (*own, "breaks", "timeline", "scores", *_OVER_TIME, "graph", "matrix", *_OF_NETWORK),
        max_edges,
        positions,
        options,
    )
    if view in _OF_NETWORK:
        networks = [network for _, network in _picked(series, at, row)] if picked else [series.networks[-1]]
        if len(networks) > 1:
            raise DataError(f"view={view!r} shows one network. Give one time or one row.")
        return plot_network(networks[0], kind, view, max_edges=max_edges, positions=positions, **options)
    scene = Scene(series, positions=positions, groups=None if view in _OVER_TIME else options.get("groups"))
    if view in ("graph", "matrix"):
        parts = _picked_panels(scene, series, kind, at, row) if picked else _evenly_spaced_panels(scene, kind)
        return as_altair(panels(scene, kind, view, parts, max_edges))
    if picked:
        raise DataError(f"view={view!r} shows all times. Drop at= and row=, or use view='graph' or 'matrix'.")
    if view == "states" and isinstance(series, RecurringStates):
        return as_altair(states_chart(series, kind, max_edges, positions, **options))
    if view == "timeline":
        return as_altair(timeline_chart(scene, kind, max_edges))
    if view == "scores":
        return as_altair(scores_chart(scene, series))
    if view == "breaks":
        return as_altair(series_chart(scene))
    return as_altair(_OVER_TIME[view](scene, series, **options))


def plot_group(
    group: Group, kind: str, view: str, max_edges: int | None, positions: Positions | None, groups: Groups | None
) -> Any:
    """An Altair chart of a group. `Group.plot` describes the options."""
    options: Spec = {} if groups is None else {"groups": groups}
    _check(kind, view, ("spread", "graph", "matrix"), max_edges, positions, options)
    if view == "spread":
        return as_altair(spread_chart(group, kind, max_edges))
    return plot_network(group.common, kind, view, max_edges=max_edges, positions=positions, **options)


def plot_comparison(
    sides: Comparison, kind: str, view: str, max_edges: int | None, positions: Positions | None, groups: Groups | None
) -> Any:
    """An Altair chart of two networks and their difference. `Comparison.plot` describes the options."""
    _check(kind, view, ("graph", "matrix"), max_edges, positions, {})
    return as_altair(comparison_chart(Scene(sides, positions=positions, groups=groups), sides, kind, view, max_edges))


def _check(
    kind: str, view: str, views: tuple[str, ...], max_edges: int | None, positions: Positions | None, options: Spec
) -> None:
    if kind in views:
        raise DataError(f"{kind!r} is a view, and the first argument is a kind of edge. Write plot(view={kind!r}).")
    check_kind(kind)
    if view not in views:
        raise DataError(f"view must be one of {', '.join(map(repr, views))}, not {view!r}.")
    if positions is not None and view not in ("graph", "spillover", "states"):
        raise DataError(f"positions places the nodes of a graph. Drop it, or use view='graph' in place of {view!r}.")
    if max_edges is not None:
        whole_number("max_edges", max_edges, 1)
    chart = (_OF_NETWORK | _OVER_TIME).get(view)
    known = [name for name, one in signature(chart).parameters.items() if one.default is not one.empty] if chart else []
    known += ["groups"] * (view in ("graph", "matrix", "states"))
    if unknown := [name for name in options if name not in known]:
        raise DataError(
            f"view={view!r} has no option {unknown[0]}. It has {listed(known, prose=True) if known else 'none'}."
        )


def _evenly_spaced_panels(scene: Scene, kind: str) -> list[tuple[str, pd.DataFrame]]:
    """The heading and the edges of each panel."""
    periods = evenly_spaced(len(scene.starts), _MOST_PANELS)
    edges = scene.edges(kind)
    return [(scene.period_labels[period], edges[edges["period"] == period]) for period in periods]


def _picked_panels(scene: Scene, series: NetworkSeries, kind: str, at: Any, row: Any) -> list[tuple[str, pd.DataFrame]]:
    networks = _picked(series, at, row)
    return [(heading, scene.by_position(network.edges(kind), scene.starts)) for heading, network in networks]


def _picked(series: NetworkSeries, at: Any, row: Any) -> list[tuple[str, Network]]:
    networks = [(heading, series.at(time)) for heading, time in _headed(at, "")]
    networks += [(heading, series.at(row=number)) for heading, number in _headed(row, "Row ")]
    if not networks:
        raise DataError("at= is empty. Give a time, or a list of times.")
    return networks


def _headed(given: Any, prefix: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(heading), value) for heading, value in given.items()]
    values = [] if given is None else given if pd.api.types.is_list_like(given) else [given]
    return [(f"{prefix}{value}", value) for value in values]
