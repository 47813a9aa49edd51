"""The graph of net pairwise connectedness."""

import numpy as np
import pandas as pd

from tvnets.results.decomposition import Groups
from tvnets.results.network import Network
from tvnets.views.charts.graph import graph, graph_size, node_rows
from tvnets.views.charts.layout import NodeLayout, Positions
from tvnets.views.charts.style import NEGATIVE, POSITIVE, Spec, complete, number, rounded, title

ARROWS_PER_SERIES = 2


def spillover_chart(
    network: Network,
    horizon: int = 10,
    method: str = "generalized",
    groups: Groups | None = None,
    max_edges: int | None = None,
    positions: Positions | None = None,
) -> Spec:
    shares = network.connectedness(horizon, method, groups=groups)
    names, pairwise, net = shares.table.index.tolist(), shares.pairwise.to_numpy(), shares.net.to_numpy()
    target, source = np.nonzero(pairwise > 0)
    given = pairwise[target, source]
    edges = pd.DataFrame({"source": source, "target": target, "weight": given, "strength": given})
    shown = rounded(edges.nlargest(max_edges or ARROWS_PER_SERIES * len(names), "weight"))
    layout = NodeLayout.of(names, source, target, given / given.max(initial=1e-300), positions)
    size = graph_size(layout)
    nodes = [
        node | {"net": abs(round(value, 2)), "role": "gives" if value >= 0 else "receives"}
        for node, value in zip(node_rows(layout, [str(name) for name in names], size), net.tolist(), strict=True)
    ]
    lines = {
        "stroke": {"value": POSITIVE},
        "strokeDash": {"value": [1, 0]},
        "strokeWidth": number("strength", title="Net, in points", scale={"range": [0.5, 5]}, legend={"tickCount": 3}),
    }
    roles = {"domain": ["gives", "receives"], "range": [POSITIVE, NEGATIVE]}
    dots = {
        "color": {"field": "role", "type": "nominal", "scale": roles, "title": "On balance"},
        "size": number("net", scale={"range": [30, 330 if layout.is_ring else 150]}, legend=None),
    }
    remark = "An arrow starts at the one that gives more to the other."
    if len(shown) < len(edges):
        remark += f" The {len(shown):,} largest of {len(edges):,}."
    chart = graph(layout, size, "edges", lines, dots) | {"title": title("Net pairwise connectedness", remark)}
    datasets = {"edges": shown.to_dict("records"), "nodes": nodes}
    signals = {"directed": True, "strongest": float(given.max(initial=0.01)), "chosen": -1}
    return complete(chart, [str(name) for name in names], datasets, **signals)
