"""The data and the chart definitions that the page's script reads."""

from collections.abc import Iterator

from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.graph import most_edges
from tvnets.views.charts.groups import spread_chart
from tvnets.views.charts.lanes import series_chart
from tvnets.views.charts.matrix import MOST_CELLS
from tvnets.views.charts.panels import empty_panel
from tvnets.views.charts.scores import scores_chart
from tvnets.views.charts.states import state_lanes
from tvnets.views.charts.style import TITLES, Spec
from tvnets.views.charts.timeline import empty_timeline, leading_pairs
from tvnets.views.labels import DIRECT_KINDS
from tvnets.views.report.choices import Choices
from tvnets.views.report.edge_data import edge_data
from tvnets.views.report.tables import change_tables, further_tables
from tvnets.views.report.whole_models import connectedness
from tvnets.views.tables import Result


def page_data(result: Result, choices: Choices) -> Spec:
    scene = choices.scene
    charts, tables = connectedness(result, choices)
    return {
        "names": scene.names,
        "word": choices.word,
        "labels": choices.labels,
        "spans": choices.spans,
        "outlinesSpans": not isinstance(result, RecurringStates),  # a state's visits are too many
        "opening": _opening(result, choices),
        "networks": {kind: edges | _views(result, choices, kind) for kind, edges in edge_data(choices).items()},
        "overTime": [
            *(("over-time", *chart) for chart in _over_time(result, choices)),
            *(("flow-charts", *chart) for chart in charts.items()),
        ],
        "tables": {
            "changes": list(change_tables(result, choices)),
            "further": list(further_tables(result, choices)),
            "shares": tables,
        },
        "mostEdges": most_edges(len(scene.names)),
        "mostCells": MOST_CELLS,
    }


def _opening(result: Result, choices: Choices) -> Spec:
    """The latest network, in the kind of edge that explains more. A comparison opens where more edges differ."""
    if isinstance(result, Comparison):
        kind = max(DIRECT_KINDS, key=lambda kind: len(result.changes(kind)))
        return {"kind": kind, "period": 1, "against": 0, "chosen": -1}
    period = len(choices.labels) - 1 if choices.in_time else 0
    edges = {kind: choices.scene.edges(kind) for kind in DIRECT_KINDS}
    explained = {kind: (some["strength"][some["period"] == period] ** 2).sum() for kind, some in edges.items()}
    return {"kind": max(explained, key=explained.__getitem__), "period": period, "against": -1, "chosen": -1}


def _views(result: Result, choices: Choices, kind: str) -> Spec:
    """The charts of one kind of edge."""
    scene = choices.scene
    charts = {view: empty_panel(scene, kind, view) for view in ("graph", "matrix")}
    if choices.in_time:
        charts["timeline"] = empty_timeline(scene, kind)
    if isinstance(result, Group) and len(result.edges(kind)):
        charts["spread"] = spread_chart(result, kind, None)
    return {"title": TITLES[kind], "charts": charts, "leading": leading_pairs(scene, kind) if choices.in_time else {}}


def _over_time(result: Result, choices: Choices) -> Iterator[tuple[str, Spec]]:
    of_subjects = isinstance(result, Group) or (isinstance(result, Comparison) and not choices.spans)
    if result.context.preview is not None and not of_subjects:
        yield "series", series_chart(choices.scene)
    if isinstance(result, RecurringStates):
        yield "visits", state_lanes(choices.scene, result)
    elif isinstance(result, NetworkSeries) and result.row_scores:
        yield "scores", scores_chart(choices.scene, result)
