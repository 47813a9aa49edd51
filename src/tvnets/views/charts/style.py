"""What all charts share: colours, type, and a safe way to carry the user's text."""

import json
import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any

import pandas as pd

Spec = dict[str, Any]
"""Part of a Vega-Lite definition. These are plain dicts, so that writing a report need not import Altair."""

# Okabe and Ito's blue and vermilion stay apart under each common kind of colour blindness.
POSITIVE, NEGATIVE = "#0072B2", "#D55E00"
INK, FAINT, GRID = "#222222", "#666666", "#E6E6E6"
CATEGORIES = [INK, POSITIVE, NEGATIVE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
LONGEST_LABEL = 20

TITLES = {"granger": "Granger network", "contemporaneous": "Contemporaneous network", "long_run": "Long-run network"}

_CONFIG = {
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
    "legend": {
        "type": "gradient",
        "gradientLength": 240,
        "gradientThickness": 10,
        "titleLimit": 300,
        "labelSeparation": 6,
    },
}
FOLLOWED = "chosen < 0 || datum.source == chosen || datum.target == chosen"
"""Whether an edge is one of the chosen series', if one is chosen."""
DESCRIBE_EDGE: list[Spec] = [
    {"calculate": "datum.weight < 0 ? -datum.strength : datum.strength", "as": "signed"},
    {"calculate": "names[datum.source] + (directed ? ' → ' : ' ↔ ') + names[datum.target]", "as": "edge"},
]
EDGE_TOOLTIP: list[Spec] = [
    {"field": "edge", "type": "nominal"},
    {"field": "weight", "type": "quantitative", "format": ".3~g"},
    {"field": "strength", "type": "quantitative", "format": ".2f"},
]


def literal(text: str | Sequence[str]) -> Spec:
    """Text, or a list of texts, as a Vega expression. All the user's text goes through here.

    It has no `<` in it, since notebooks paste a chart into a script element. Each string gets a first character that is
    cut off again, since Vega's parser takes a bare "if" or "constructor" for a variable.
    """
    if isinstance(text, str):
        return {"expr": f"slice({json.dumps('_' + text)}, 1)".replace("<", "\\u003c")}
    return {"expr": f"[{','.join(literal(item)['expr'] for item in text)}]"}


def title(text: str, subtitle: str | list[str] = "") -> Spec:
    """Only `text` may be the user's."""
    return {"text": literal(text) if "<" in text else text} | ({"subtitle": subtitle} if subtitle else {})


def number(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def header(field: str, series: Sequence[int], heading: str | None = None) -> Spec:
    """A facet whose values count along `series`, and are shown by those series' names."""
    labels = {"labelExpr": f"labels[{list(series)}[datum.value]]", "labelFontSize": 12, "titleFontWeight": "normal"}
    return {"field": field, "type": "ordinal", "title": heading, "header": labels}


def band(x: Spec, y: Spec, **mark: object) -> Spec:
    """The area between the fields `low` and `high`."""
    encoding = {"x": x, "y": number("low", **y), "y2": {"field": "high"}}
    return {"mark": {"type": "area", "color": POSITIVE, "opacity": 0.2, **mark}, "encoding": encoding}


def short_numbers(values: Any) -> list[float | None]:
    """With only the digits that a chart can show, and null for NaN."""
    return [float(f"{value:.4g}") if value == value else None for value in values.tolist()]


def short_labels(names: Sequence[str]) -> list[str]:
    """Long names lose the words that they all start or end with, and then their middle. Tooltips keep them whole."""
    if max(map(len, names)) > LONGEST_LABEL:
        start, end = _shared_words(names), _shared_words([name[::-1] for name in names])[::-1]
        names = [name.removeprefix(start).removesuffix(end) or name for name in names]
    half = LONGEST_LABEL // 2
    return [name if len(name) <= LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}" for name in names]


def _shared_words(names: Sequence[str]) -> str:
    return re.sub(r"[^\W_]+$", "", commonprefix(names))  # noqa: RUF071 (these are not paths)


def with_texts(chart: Spec, **lists: Sequence[str]) -> Spec:
    """The chart, with a signal for each list of the user's texts."""
    signals = [{"name": name, **literal(texts)} for name, texts in lists.items()]
    return chart | {"params": [*chart.get("params", []), *signals]}


def rounded(edges: pd.DataFrame) -> pd.DataFrame:
    """Edges with only the digits that a chart can show."""
    weights = [float(f"{weight:.3g}") for weight in edges["weight"].tolist()]
    return edges.assign(weight=weights, strength=edges["strength"].round(3))


def complete(chart: Spec, names: Sequence[str], datasets: Mapping[str, list[Spec]], **settings: object) -> Spec:
    """A definition that stands alone. `settings` become signals, which the report's controls can change."""
    chart = with_texts(chart, names=names, labels=short_labels(names))
    signals = [{"name": name, "value": value} for name, value in settings.items()]
    return {
        **chart,
        "params": [*chart["params"], *signals],
        "datasets": dict(datasets),
        "config": _CONFIG,
    }
