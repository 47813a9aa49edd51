"""Recurring states along time, above their networks."""

import numpy as np
import pandas as pd

from tvnets.results.decomposition import Groups
from tvnets.results.recurring import RecurringStates
from tvnets.views.charts.layout import Positions
from tvnets.views.charts.over_time import along_time, left_axis
from tvnets.views.charts.panels import panels
from tvnets.views.charts.scene import MOST_PERIODS, Scene
from tvnets.views.charts.style import CATEGORIES, Spec, number, title
from tvnets.views.tables import edge_table

LANE = 24  # pixels


def states_chart(
    result: RecurringStates, kind: str, max_edges: int | None, positions: Positions | None, groups: Groups | None = None
) -> Spec:
    """A lane for each state, and then a graph of each."""
    shares = np.bincount(result.labels) / len(result.labels)
    edges = [state.edges(kind) for state in result.states]
    scene = Scene(result.states[0], _edges_of_all(result), positions, groups)
    parts = [
        (f"State {k}: {share:.0%} of the rows", scene.by_position(own, scene.starts))
        for k, (share, own) in enumerate(zip(shares, edges, strict=True))
    ]
    graphs = panels(scene, kind, "graph", parts, max_edges)
    lanes = state_lanes(scene, result)
    signals = {signal["name"]: signal for chart in (lanes, graphs) for signal in chart.pop("params")}
    shared = {"params": list(signals.values()), "datasets": lanes.pop("datasets") | graphs.pop("datasets")}
    del lanes["config"]
    return {"config": graphs.pop("config"), "concat": [lanes, graphs], "columns": 1, "spacing": 30, **shared}


def state_lanes(scene: Scene, result: RecurringStates) -> Spec:
    """Where visits are too many to draw, a lane is as dark as the state's share of each stretch."""
    clock, labels, n = scene.clock, result.labels, len(result.state_store)
    every_visit = len(result) <= MOST_PERIODS
    starts = result.rows if every_visit else np.linspace(0, len(labels), MOST_PERIODS, endpoint=False).astype(int)
    shares = np.add.reduceat(labels[:, None] == np.arange(n), starts, dtype=float)
    shares /= shares.sum(axis=1, keepdims=True)
    ends = clock.place(np.append(starts, len(labels) - 1)).tolist()
    cells = [
        {"state": k, "from": ends[t], "to": ends[t + 1], "share": round(float(shares[t, k]), 2)}
        for t, k in np.argwhere(shares).tolist()
    ]
    lanes = {"field": "state", "type": "ordinal"}
    axis = left_axis(labelExpr="'State ' + datum.value")
    remarks = [] if every_visit else ["A darker stretch spends more of its rows in that state."]
    if len(result.context.recording_starts) > 1:
        remarks.append("The recordings follow one another.")
    marks = {
        "data": {"name": "visits"},
        "mark": {"type": "rect", "aria": False},
        "encoding": {
            "x": clock.x("from"),
            "x2": {"field": "to"},
            "y": lanes | {"axis": axis, "scale": {"paddingInner": 0.15}},
            "color": lanes | {"scale": {"range": CATEGORIES[1:]}, "legend": None},
            "fillOpacity": number("share", scale=None),
        },
    }
    return along_time(scene, title("The states along time", " ".join(remarks)), LANE * n, marks, {"visits": cells})


def _edges_of_all(result: RecurringStates) -> pd.DataFrame:
    """One layout and one scale of strength serve every state."""
    return pd.concat([edge_table(state) for state in result.states], ignore_index=True)
