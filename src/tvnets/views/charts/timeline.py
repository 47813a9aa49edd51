"""A stripe for each leading edge, coloured where it exists. A pair is numbered source × series + target."""

import numpy as np
import pandas as pd

from tvnets.views.charts.over_time import STRIPE, along_time, left_axis, stripe_layer
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import DESCRIBE_EDGE, EDGE_TOOLTIP, SIGNED_STRENGTH, TITLES, Spec, rounded, title
from tvnets.views.labels import LINKS

MOST_STRIPES = 25
_BLANK = "A stripe is blank where the edge was not found."


def timeline_chart(scene: Scene, kind: str, max_edges: int | None = None) -> Spec:
    edges, ranked = scene.edges(kind), _ranked_pairs(scene, kind)
    order, pair = ranked[: max_edges or MOST_STRIPES].tolist(), _pairs(scene, kind)
    leading = pair.isin(order)
    stripes = rounded(edges.loc[leading, ["period", "weight", "strength"]])
    columns = {name: column.to_numpy() for name, column in stripes.items()}
    pairs = pair[leading].to_numpy()
    rows = [{"pair": key} | {name: column[pairs == key].tolist() for name, column in columns.items()} for key in order]
    which = f"The {len(order)} leading edges of {len(ranked):,}. " if len(order) < len(ranked) else ""
    return _chart(scene, kind, order, rows, which + _BLANK if order else "No edge was found at any time.")


def empty_timeline(scene: Scene, kind: str) -> Spec:
    """A chart for the report, whose script fills its data set `stripes` and its signal `order`."""
    return _chart(scene, kind, [], [], f"Up to {MOST_STRIPES} leading edges. {_BLANK}")


def leading_pairs(scene: Scene, kind: str) -> dict[int, list[int]]:
    """The stripes to show while each series is chosen, and under -1 while none is."""
    ranked = _ranked_pairs(scene, kind).to_numpy()
    ends = np.column_stack(np.divmod(ranked, len(scene.names))).ravel()
    own = pd.Series(ranked.repeat(2), ends).groupby(level=0).head(MOST_STRIPES).groupby(level=0)
    return {-1: ranked[:MOST_STRIPES].tolist()} | {series: pairs.tolist() for series, pairs in own}


def _ranked_pairs(scene: Scene, kind: str) -> pd.Index:
    """By their squared strength, summed over rows."""
    edges, lengths = scene.edges(kind), np.diff(scene.starts, append=scene.result.context.n_rows)
    weight = (edges["strength"] ** 2 * lengths[edges["period"]]).groupby(_pairs(scene, kind)).sum()
    return weight.sort_values(ascending=False, kind="stable").index


def _pairs(scene: Scene, kind: str) -> pd.Series:
    edges = scene.edges(kind)
    return edges["source"] * len(scene.names) + edges["target"]


def _chart(scene: Scene, kind: str, order: list[int], rows: list[Spec], remark: str) -> Spec:
    n = len(scene.names)
    steps: list[Spec] = [
        {"flatten": ["period", "weight", "strength"]},
        {"calculate": f"floor(datum.pair / {n})", "as": "source"},
        {"calculate": f"datum.pair % {n}", "as": "target"},
        *DESCRIBE_EDGE,
    ]
    axis = left_axis(labelExpr=f"labels[floor(datum.value / {n})] + ' {LINKS[kind]} ' + labels[datum.value % {n}]")
    cells = stripe_layer(scene, steps, "pair", {"expr": "order"}, axis, SIGNED_STRENGTH, EDGE_TOOLTIP)
    heading = title(f"{TITLES[kind]}: edges over time", remark)
    datasets = {"stripes": rows, "periods": scene.periods}
    signals: Spec = {"directed": kind == "granger", "strongest": scene.strongest(kind), "order": order}
    return along_time(scene, heading, STRIPE * max(len(order), 2), cells, datasets, **signals)
