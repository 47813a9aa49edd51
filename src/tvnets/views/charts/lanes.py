"""The series as given, each in a lane of its own, with their breaks, jumps and shocks."""

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.noise.outlier_records import JUMP, KINDS, SHOCK
from tvnets.views.charts.over_time import MOST_LANES, along_time, series_axis
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import INK, POSITIVE, Spec, number, short_numbers, title, with_texts

MOST_MOVES = 60  # more marks would hide the series


def series_chart(scene: Scene) -> Spec:
    context = scene.result.context
    if context.preview is None:
        raise DataError("This result holds no copy of its series (keep_data=False). Try view='timeline'.")
    shown = _telling_series(scene)
    lanes = [{"lane": k, "level": _levels(context.preview[:, series])} for k, series in enumerate(shown)]
    y = number(
        "y",
        scale={"domain": [len(shown) - 0.5, -0.5], "nice": False},
        axis=series_axis(f"{shown}[datum.value]", values=list(range(len(shown)))),
    )
    followed = {"expr": f"indexof({shown}, chosen) < 0 || {shown}[datum.lane] == chosen ? 1 : 0.25"}
    lines = {
        "data": {"name": "lanes"},
        "transform": [
            {"calculate": "times", "as": "time"},
            {"flatten": ["time", "level"]},
            {"calculate": "datum.level == null ? null : datum.lane + 0.45 - 0.9 * datum.level / 100", "as": "y"},
        ],
        "mark": {"type": "line", "strokeWidth": 0.9, "color": INK, "opacity": followed, "aria": False},
        "encoding": {"x": scene.clock.x("time"), "y": y, "detail": {"field": "lane", "type": "nominal"}},
    }
    moves, move_dates = _moves(scene, shown)
    shape = {"expr": "datum.kind == 'jump' ? 'triangle-up' : 'diamond'"}
    tooltip = [{"field": name, "type": "nominal"} for name in ("kind", "series", "at")]
    marks = {
        "data": {"name": "moves"},
        "transform": [
            {"calculate": f"names[{shown}[datum.y]]", "as": "series"},
            {"calculate": "moveDates[datum.id]", "as": "at"},
        ],
        "mark": {"type": "point", "shape": shape, "size": 75, "fill": POSITIVE, "stroke": "white", "strokeWidth": 1},
        "encoding": {
            "x": scene.clock.x("time"),
            "y": y,
            "opacity": {"value": 1},
            "tooltip": [*tooltip, number("size", title="standard deviations")],
        },
    }
    name = f"The series and their {scene.break_words[1]}" if scene.breaks else "The series"
    height = len(shown) * int(np.clip(400 // len(shown), 26, 80))
    times = scene.clock.place(context.preview_rows).tolist()
    heading, datasets = title(name, _remarks(scene, len(shown), bool(moves))), {"lanes": lanes, "moves": moves}
    chart = along_time(scene, heading, height, lines, datasets, dated=True, times=times)
    return with_texts(chart | {"layer": [*chart["layer"], marks]}, moveDates=move_dates)


def _remarks(scene: Scene, n_shown: int, has_moves: bool) -> list[str]:
    """One line on the series, and one on what is marked."""
    series, marks = ["Each is on its own scale, before any transform."], []
    if n_shown < len(scene.names):
        why = "changed most or are most linked" if scene.breaks else "are most linked"
        series.append(f"These are the {n_shown} of {len(scene.names):,} that {why}.")
    if scene.result.context.n_trials > 1:
        series.append("This is the last trial.")
    if scene.breaks:
        marks.append("A thicker line is a larger change, and its band the 95% interval of its date.")
    if scene.break_words[0] == "alarm":
        marks.append("A dot above it shows when the alarm was raised.")
    if has_moves:
        series.append("Triangles are the largest jumps, and diamonds shocks.")
    return [" ".join(line) for line in (series, marks) if line]


def _moves(scene: Scene, shown: list[int]) -> tuple[list[Spec], list[str]]:
    """The largest jumps and shocks in the lanes, and their dates."""
    records = scene.result.context.outliers.records
    records = records[np.isin(records["kind"], (JUMP, SHOCK)) & np.isin(records["series"], shown)]
    records = records[records["row"] >= scene.result.context.first_row]
    records = records[np.argsort(records["size"], kind="stable")[-MOST_MOVES:]]  # the largest is drawn on top
    times, sizes = scene.clock.place(records["row"]).tolist(), short_numbers(records["size"].round())
    moves = [
        {"id": k, "time": times[k], "y": shown.index(one["series"]), "kind": KINDS[one["kind"]], "size": sizes[k]}
        for k, one in enumerate(records)
    ]
    return moves, scene.clock.labels(records["row"])


def _telling_series(scene: Scene) -> list[int]:
    """All the series in their own order, or those named most often in breaks and then the most linked."""
    n = len(scene.names)
    if n <= MOST_LANES:
        return list(range(n))
    named = np.array([series for found in scene.breaks for series in found.series], dtype=int)
    hubs = scene.layout().hubs
    mentions = np.bincount(scene.result.context.kept[named], minlength=n)[hubs]
    return sorted(hubs[np.argsort(-mentions, kind="stable")[:MOST_LANES]].tolist())


def _levels(values: Floats) -> list[int | None]:
    """From 0 to 100, which is finer than a lane's pixels."""
    known = values[np.isfinite(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    levels = 100 * (values - low) / (high - low) if high > low else values - low + 50
    return [round(level) if level == level else None for level in levels.tolist()]
