"""Diebold and Yilmaz's connectedness along time: in total, and net for each series."""

import numpy as np

from tvnets.results.series import NetworkSeries
from tvnets.views.charts.over_time import MOST_LANES, along_time, left_axis, stripe_layer
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import POSITIVE, SIGNED_STRENGTH, Spec, number, title


def total_chart(scene: Scene, series: NetworkSeries) -> Spec:
    """Diebold and Yilmaz's total, as a step for each network."""
    totals = series.connectedness().drop_duplicates("row")
    rows, total = np.append(totals["row"], series.context.n_rows - 1), np.round(totals["total"].to_numpy(), 2)
    steps = {
        "time": scene.clock.place(rows).tolist(),
        "total": [value if value == value else None for value in np.append(total, total[-1]).tolist()],
    }
    line = {
        "data": {"name": "steps"},
        "transform": [{"flatten": ["time", "total"]}],
        "mark": {"type": "line", "interpolate": "step-after", "color": POSITIVE, "strokeWidth": 2},
        "encoding": {
            "x": scene.clock.x("time"),
            "y": number(
                "total", scale={"zero": False}, axis=left_axis(labelExpr="datum.label + '%'", grid=True, tickCount=5)
            ),
        },
    }
    remark = "The share of the variance of ten-step forecast errors that comes from other series."
    last = series.networks[-1]
    if not (last.whole.adds_weak_effects or last.estimate.model.precision.all()):
        remark += " Sparse fits understate it, most where they have few rows."
    if np.isnan(total).any():
        remark += " A gap is an unstable fit."
    return along_time(scene, title("Total connectedness", remark), 160, line, {"steps": [steps]})


def net_chart(scene: Scene, series: NetworkSeries) -> Spec:
    """One stripe for each series: what it gives to the others less what it receives. The largest giver is on top."""
    table = series.connectedness()
    table = table[table["row"].isin(scene.starts)]
    lanes = table.assign(lane=series.context.labels.get_indexer(table["series"].array))
    net = lanes.pivot(index="row", columns="lane", values="net").reindex(scene.starts).fillna(0).round(1)
    lengths = np.diff(scene.starts, append=series.context.n_rows)
    shown = (lengths @ net.abs()).nlargest(MOST_LANES).index
    order = (lengths @ net[shown]).sort_values(ascending=False).index.tolist()
    rows = [{"lane": lane, "period": list(range(len(net))), "signed": net[lane].tolist()} for lane in order]
    label = "Net connectedness, in percentage points"
    fill = SIGNED_STRENGTH | {"title": label, "scale": SIGNED_STRENGTH["scale"] | {"type": "linear"}}
    steps, tooltip = [{"flatten": ["period", "signed"]}], [number("signed", title=label)]
    cells = stripe_layer(scene, steps, "lane", order, "labels[datum.value]", fill=fill, tooltip=tooltip)
    remark = "Blue series give more to the others' ten-step forecast errors than they receive."
    if len(order) < len(scene.names):
        remark += f" These are the {len(order)} of {len(scene.names):,} that are furthest from balance."
    datasets = {"stripes": rows, "periods": scene.periods}
    strongest = float(net[order].abs().to_numpy().max(initial=1))
    return along_time(scene, title("Net connectedness", remark), 17 * len(order), cells, datasets, strongest=strongest)
