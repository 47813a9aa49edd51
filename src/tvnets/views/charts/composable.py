"""A definition as an Altair chart that can be put beside others.

In Vega-Lite, the style, the data sets and the signals belong to a whole picture, so two charts' would collide. Here the
first two move into the marks that use them, and the signals get names that no different chart has.
"""

import json
import re
from hashlib import sha256
from typing import Any

from tvnets.views.charts.style import Spec

_FORMULAS = ("expr", "labelExpr", "calculate", "filter")
_LEGENDS = ("color", "fill", "stroke", "strokeDash", "strokeWidth", "size")
_TEXT_OR_NAME = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|(?<![.\w])\w+""")


def as_altair(spec: Spec) -> Any:
    from altair.utils.schemapi import debug_mode

    spec = dict(spec)
    style, datasets, signals = spec.pop("config"), spec.pop("datasets"), spec.pop("params")
    suffix = sha256(json.dumps(signals).encode()).hexdigest()[:8]
    names = {signal["name"]: f"{signal['name']}_{suffix}" for signal in signals}
    spec["params"] = [signal | {"name": names[signal["name"]]} for signal in signals]
    if "layer" in spec:  # or a neighbour's colours would share its scales
        spec["resolve"] = {"scale": dict.fromkeys(_LEGENDS, "independent")}

    def inlined(part: Any, key: str = "") -> Any:
        if isinstance(part, str) and key in _FORMULAS:
            return _TEXT_OR_NAME.sub(lambda word: names.get(word[0], word[0]), part)
        if isinstance(part, list):
            return [inlined(item) for item in part]
        if not isinstance(part, dict):
            return part
        if key == "data":
            return {"values": datasets[part["name"]]} if "name" in part else part
        return _styled({name: inlined(item, name) for name, item in part.items()}, key, style)

    # Altair would otherwise validate every nested part anew. It still validates the whole when it shows or saves it.
    with debug_mode(False):
        return _chart(inlined(spec))


def _styled(part: Spec, key: str, style: Spec) -> Spec:
    guide = "axis" if key in ("x", "y") else "legend" if key in _LEGENDS else ""
    if guide and "field" in part and part.get(guide, {}) is not None:
        return part | {guide: style[guide] | part.get(guide, {})}
    if "width" in part and key != "mark":
        return {"view": style["view"]} | part
    return style["title"] | part if key == "title" else part


def _chart(spec: Spec) -> Any:
    """Of the classes that have Altair's methods, such as `interactive`, at every level."""
    import altair

    parts = dict(spec)
    if "data" in parts:
        parts["data"] = altair.InlineData(**parts["data"])
    if "params" in parts:
        parts["params"] = [altair.VariableParameter(**signal) for signal in parts["params"]]
    if "encoding" in parts:
        parts["encoding"] = altair.FacetedEncoding(**parts["encoding"])
    if "facet" in parts:
        cell = _chart(parts["spec"])
        if "params" in parts:  # Altair needs this name to put a facet with signals beside another chart
            cell.layer[0].name = "panel"
        return altair.FacetChart(**parts | {"spec": cell})
    for key, kind in (("concat", altair.ConcatChart), ("layer", altair.LayerChart)):
        if key in parts:
            parts[key] = [_chart(part) for part in parts[key]]
            return kind(**parts)
    return altair.Chart(**parts)
