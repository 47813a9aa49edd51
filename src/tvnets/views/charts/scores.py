"""A tracked stream's score against its limit, over the series that make it up."""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.over_time import WIDTH, along_time, left_axis, series_axis
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import INK, NEGATIVE, POSITIVE, Spec, number, title

MOST_LANES = 12
MOST_SPANS = WIDTH // 2
SCORE_HEIGHT, GAP, LANE = 170, 14, 18  # pixels


def scores_chart(scene: Scene, series: NetworkSeries) -> Spec:
    """Where rows are too many to draw, each span shows the one that is highest over its limit."""
    scores, shares = series.scores, series.contributions.to_numpy()
    score, limit, n_rows = scores["score"].to_numpy(), scores["limit"].to_numpy(), len(scores)
    starts = np.arange(0, n_rows, -(-n_rows // MOST_SPANS))
    parts = np.split(np.nan_to_num(score / np.where(np.isinf(limit), 1.0, limit)), starts[1:])
    rows = starts + [part.argmax() for part in parts]
    held = rows - (n_rows - len(shares))
    heights = np.nan_to_num(np.minimum(score[rows] / np.where(np.isinf(limit), score, limit)[rows], 1.0))
    weights = np.nan_to_num(shares[np.maximum(held, 0)]) * ((held >= 0) * heights**2)[:, None]
    shown = _leading(series, weights)
    spans = {
        "from": scene.clock.place(starts).tolist(),
        "to": scene.clock.place(np.append(starts[1:], n_rows - 1)).tolist(),
        "score": _listed(score[rows]),
        "limit": _listed(limit[rows]),
        "in_alarm": np.logical_or.reduceat(scores["in_alarm"].to_numpy(), starts).tolist(),
    }
    lanes = [{"series": k, "share": weights[:, k].round(2).tolist()} for k in shown.tolist()]
    height = SCORE_HEIGHT + GAP + LANE * len(shown)
    marks = {
        "layer": [_score_layer(scene, list(spans)), _lane_layer(scene, shown, height)],
        "resolve": {"scale": {"y": "independent"}},
    }
    which = f"the {len(shown)} leading series'" if len(shown) < len(scene.names) else "each series'"
    remark = (
        f"The dashes are the limit, and shaded rows are in alarm. Below is {which} share, faded where the score is low."
    )
    heading = title("The score and its contributions", remark)
    return along_time(
        scene, heading, height, marks, {"spans": [spans], "lanes": lanes}, starts=spans["from"], stops=spans["to"]
    )


def _leading(series: NetworkSeries, weights: Floats) -> Ints:
    """Those that alarms name first, in that order, and then those with the largest shares."""
    named = [found.series[0] for found in series.found_breaks or () if found.series]
    order = dict.fromkeys([*named[: MOST_LANES // 2], *np.argsort(-weights.sum(axis=0), kind="stable").tolist()])
    return np.array(list(order)[:MOST_LANES])


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.3g}") if 0 < value < np.inf else None for value in values.tolist()]


def _score_layer(scene: Scene, fields: list[str]) -> Spec:
    x = scene.clock.x("from")
    y = {
        "scale": {"type": "log", "range": [SCORE_HEIGHT, 0], "nice": False},
        "axis": left_axis(orient="left", tickCount=4, labelOverlap=True),
    }
    alarm = {
        "transform": [{"filter": "datum.in_alarm"}],
        "mark": {"type": "rect", "color": "#FBE3D1", "stroke": "#FBE3D1", "strokeWidth": 0.8, "aria": False},
        "encoding": {"x": x, "x2": {"field": "to"}, "y": {"value": 0}, "y2": {"value": SCORE_HEIGHT}},
    }
    styles: dict[str, Spec] = {"limit": {"color": NEGATIVE, "strokeDash": [5, 3]}, "score": {"color": INK}}
    lines = [
        {
            "mark": {"type": "line", "strokeWidth": 1.1, "aria": False, **style},
            "encoding": {"x": x, "y": number(field, **y)},
        }
        for field, style in styles.items()
    ]
    return {"data": {"name": "spans"}, "transform": [{"flatten": fields}], "layer": [alarm, *lines]}


def _lane_layer(scene: Scene, shown: Ints, height: int) -> Spec:
    scale = {"domain": shown.tolist(), "paddingInner": 0.15, "range": [SCORE_HEIGHT + GAP, height]}
    axis = series_axis(orient="left")
    return {
        "data": {"name": "lanes"},
        "transform": [
            {"calculate": "starts", "as": "from"},
            {"calculate": "stops", "as": "to"},
            {"flatten": ["from", "to", "share"]},
            {"filter": "datum.share > 0"},
        ],
        "mark": {"type": "rect", "aria": False},
        "encoding": {
            "x": scene.clock.x("from"),
            "x2": {"field": "to"},
            "y": {"field": "series", "type": "ordinal", "scale": scale, "axis": axis},
            "fill": number(
                "share", scale={"interpolate": "rgb", "domain": [0, 1], "range": ["white", POSITIVE]}, title="Share"
            ),
        },
    }
