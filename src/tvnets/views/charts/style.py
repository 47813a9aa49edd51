"""What all charts share: colours, type, and a safe way to carry the user's text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

Spec = dict[str, Any]
"""Part of a Vega-Lite definition. These are plain dicts, so that writing a report need not import Altair."""

# Okabe and Ito's blue and vermilion stay apart under each common kind of colour blindness.
POSITIVE, NEGATIVE = "#0072B2", "#D55E00"
INK, FAINT, GRID = "#222222", "#666666", "#E6E6E6"
LABEL_WIDTH = 130
"""Pixels after which a name is cut short."""

TITLES = {"granger": "Granger network", "contemporaneous": "Contemporaneous network", "long_run": "Long-run network"}

_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": GRID},
    "legend": {"orient": "bottom", "labelFontSize": 11, "titleFontSize": 11, "titleFontWeight": "normal"},
    "title": {"anchor": "start", "fontSize": 15, "subtitleFontSize": 12, "subtitleColor": FAINT, "offset": 10},
}

SIGNED_STRENGTH: Spec = {
    "field": "signed",
    "type": "quantitative",
    "title": "Strength, with the sign of the weight",
    # A square root keeps weak edges visible beside strong ones.
    "scale": {
        "type": "sqrt",
        "domain": {"expr": "[-strongest, 0, strongest]"},
        "range": [NEGATIVE, "#F7F7F7", POSITIVE],
        "interpolate": "lab",
    },
    "legend": {"gradientLength": 240, "gradientThickness": 10, "titleLimit": 300, "tickCount": 4},
}
DESCRIBE_EDGE: list[Spec] = [
    {"calculate": "datum.weight < 0 ? -datum.strength : datum.strength", "as": "signed"},
    {"calculate": "names[datum.source] + (directed ? ' → ' : ' – ') + names[datum.target]", "as": "edge"},
]
EDGE_TOOLTIP: list[Spec] = [
    {"field": "edge", "type": "nominal"},
    {"field": "weight", "type": "quantitative", "format": ".3~g"},
    {"field": "strength", "type": "quantitative", "format": ".2f"},
]


def literal(value: object) -> Spec:
    """A constant as a Vega expression with no `<` in it, since notebooks paste a chart into a script element.

    All text that comes from the user goes through here. Data rows refer to series by position.
    """
    return {"expr": json.dumps(value).replace("<", "\\u003c")}


def title(text: str, subtitle: str = "") -> Spec:
    return {"text": literal(text)} | ({"subtitle": subtitle} if subtitle else {})


def number(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def rounded(edges: pd.DataFrame) -> pd.DataFrame:
    """Edges with only the digits that a chart can show."""
    weights = [float(f"{weight:.3g}") for weight in edges["weight"].tolist()]
    return edges.assign(weight=weights, strength=edges["strength"].round(3))


def complete(chart: Spec, names: Sequence[str], datasets: Mapping[str, list[Spec]], **settings: object) -> Spec:
    """A definition that stands alone. `settings` become signals, which the report's controls can change."""
    signals = [{"name": name, "value": value} for name, value in settings.items()]
    return {
        "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
        **chart,
        "params": [{"name": "names", **literal(list(names))}, *signals, *chart.get("params", [])],
        "datasets": dict(datasets),
        "config": _CONFIG,
    }
