"""A network as a matrix, with targets in rows and sources in columns.

The chart reads the data set `edges`, and the signals `directed`, `strongest` and `chosen`.
"""

from tvnets.views.charts.layout import NodeLayout
from tvnets.views.charts.style import DESCRIBE_EDGE, EDGE_TOOLTIP, FOLLOWED, SIGNED_STRENGTH, Spec

MOST_CELLS = 10_000
"""More edges than this cover one another, and are slow to draw."""
_LABEL_PITCH = 11  # pixels that a name needs
_SMALLEST_CELL = 3  # pixels: a cell any smaller cannot be seen, so those of a large matrix overlap a little
_SMALLEST_NUMBERED_CELL = 36


def matrix(layout: NodeLayout, size: int, edges: str, directed: bool) -> Spec:
    order = layout.order.tolist()
    pitch = size / len(order)
    every = int(-(-_LABEL_PITCH // pitch))
    axis = {
        # Vega drops a listed value that rounding puts a hair outside the axis, so list them only to thin them.
        **({"values": order[::every]} if every > 1 else {}),
        "labelExpr": "labels[datum.value]",
        "zindex": 0,
        "labelFontSize": 12 if pitch > 14 else 10,
        "labelFontWeight": {"expr": "datum.value == chosen ? 'bold' : 'normal'"},
        "grid": every == 1,
    }
    named = "" if every == 1 else f" (one series in {every} is named)"

    def side(field: str, role: str, **options: object) -> Spec:
        label = f"{role if directed else ''}{named}".strip() or None
        scale = {"type": "band", "domain": order}
        return {"field": field, "type": "ordinal", "scale": scale, "axis": {**axis, "title": label, **options}}

    side_of_cell = {"band": max(_SMALLEST_CELL / pitch, 1)}
    followed = {"opacity": {"expr": f"{FOLLOWED} ? 1 : 0.15"}}
    cells = {
        "mark": {"type": "rect", "width": side_of_cell, "height": side_of_cell, **followed, "aria": False},
        "encoding": {"fill": SIGNED_STRENGTH, "tooltip": EDGE_TOOLTIP},
    }
    weights = {
        "mark": {"type": "text", **followed, "color": {"expr": "datum.strength > 0.6 * strongest ? 'white' : 'black'"}},
        "encoding": {"text": {"field": "weight", "type": "quantitative", "format": ".2~g"}},
    }
    return {
        "width": size,
        "height": size,
        "view": {"stroke": "#BBBBBB"},
        "data": {"name": edges},
        "transform": [
            *DESCRIBE_EDGE,
            {"calculate": "[false]" if directed else "[false, true]", "as": "mirrored"},
            {"flatten": ["mirrored"]},
            {"calculate": "datum.mirrored ? datum.target : datum.source", "as": "column"},
            {"calculate": "datum.mirrored ? datum.source : datum.target", "as": "row"},
        ],
        "encoding": {"x": side("column", "Source", labelAngle=-90), "y": side("row", "Target")},
        "layer": [cells, weights] if pitch >= _SMALLEST_NUMBERED_CELL else [cells],
    }
