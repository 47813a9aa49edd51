"""The content of a format 1 file, as that of the current format. This is all the code that knows format 1.

Its results list no outliers and keep no residuals, their breaks have no sizes, and their recipes hold limits for
`faults`, on which no answer depends. Its checkpoints hold each object as {"part": its class, "fields": its attributes}.
"""

from math import nan
from typing import Any

import numpy as np

Content = dict[str, Any]

_NO_OUTLIERS: Content = dict.fromkeys(("row", "series", "value", "size", "kind"), ())


def from_format_1(kind: str, content: Content) -> Content:
    return dict(_with_recipe_keys(_tracker(_without_classes(content)) if kind == "tracker" else _result(content)))


def _with_recipe_keys(value: Any) -> Any:
    """Recipes lie at several depths."""
    if isinstance(value, dict):
        return {key: _with_recipe_keys(item) for key, item in value.items()} | (
            {"profile": None, "course": None}
            if {"evoked", "curves"} <= value.keys()
            else {"inputs": None}
            if {"forms", "baseline"} <= value.keys()
            else {}
        )
    return type(value)(map(_with_recipe_keys, value)) if isinstance(value, list | tuple) else value


def _result(old: Content) -> Content:
    context = old["context"] | {
        "outliers": {"records": _NO_OUTLIERS, "times": None},
        "tested_rows": None,
        "drifting": (),
        "span": None,
        "inputs": None,
        "fitted_evenly": False,
        "sparse_only": True,
    }
    breaks = old.get("breaks")
    return old | {
        "context": context,
        "store": old["store"] | {"residuals": None, "input_effects": None},
        "scores": None,
        "breaks": breaks and breaks | {"size": [nan] * len(breaks["row"])},
    }


def _without_classes(value: Any) -> Any:
    if isinstance(value, dict):
        fields = value["fields"] if isinstance(value.get("fields"), dict) else value
        return {key: _without_classes(item) for key, item in fields.items()}
    return type(value)(map(_without_classes, value)) if isinstance(value, list | tuple) else value


def _same(old: Content, keys: str) -> Content:
    return {key: old[key] for key in keys.split()}


def _tracker(old: Content) -> Content:
    state, command = old["engine"], old.get("stream")
    content = {
        "settings": (state or old)["settings"] | {"inputs": (), "forbid": None, "require": None},
        "columns": state and state["names"],
        "input_names": (),
        "planned": None,
        "reference": None,
        "times": old["times"] if old["timed"] else None,
        "alarms": [{"alarm": _alarm(alarm), "times": times} for alarm, times in old["alarms"]],
        "outliers": {"records": _NO_OUTLIERS, "times": [], "stop": state["raw"]["stop"] if state else 0},
        "intake": {"schema": None, "recording": None, "head": None, "starts": ()},  # every column is a series
        "state": state and _state(state),
    }
    if command:
        shown, streak = command["watch"]
        content["command"] = _same(command, "missing head recordings") | {"edges": {"shown": shown, "streak": streak}}
    return content


def _alarm(old: Content) -> Content:
    keys = ("row", "kind", "source", "target", "before", "after", "p_value")
    return {
        "found": old["found"] | {"size": nan},
        "changes": {key: [change[key] for change in old["changes"]] for key in keys},
    }


def _state(old: Content) -> Content:
    return _same(old, "names half_life longest_step usual_step") | {
        "proposal": old["proposal"] and old["proposal"] | {"long_past": False},
        "repairs": np.vstack([old["repairs"], np.zeros(len(old["names"]))]),
        "slower": None,
        "inputs": None,
        "repeating": False,
        "reselect_at": old["review_at"],
        "age_from": old["unsettled"],
        "regime_start": old["regime"],
        "breaks": (old["regime"],),
        "raw": _rows(old["raw"]),
        "steps": _rows(old["steps"]),
        "watch": None,
        "fitted": old["live"] and _fitted(old["live"]),
    }


def _rows(old: Content) -> Content:
    return _same(old, "keep stop") | {"rows": old["data"]}


def _fitted(old: Content) -> Content:
    return {
        "recipe": old["recipe"],
        "cleaner": _cleaner(old["cleaner"]),
        "ensemble": _ensemble(old["ladder"]) | {"stop": _rows(old["cleaner"]["lines"])["stop"]},
        # The tracker builds a new monitor from its recent rows.
        "alarms": {
            "since": old["monitor"]["since"],
            "monitor": None,
            "renew_at": 0,
            "look_at": 0,
            "screen": None,
        },
        "prewhitening": None,
        "band_edges": None,
        "slow_edges": None,
        "garch": None,
        "sparse_only": True,
    }


def _cleaner(old: Content) -> Content:
    """Its limits are those of format 1 until the next reselection: 8 standard deviations, and nothing stuck."""
    mean, variance, noise, step, offset, offset_rows, _, last_error, last_value, outliers, gaps = old["running"]
    series = {"mean": mean, "variance": variance, "step": step, "last_value": last_value, "sd": np.sqrt(noise)}
    series |= {
        "offset": offset,
        "offset_rows": offset_rows,
        "last_error": last_error,
        "outliers": outliers,
        "gaps": gaps,
    }
    new = {"tail": 8.0, "stuck": np.inf, "last_input": 0.0, "equal_inputs": 0.0, "outlier_run": 0.0, "stuck_cells": 0.0}
    return {
        "cells": _rows(old["cells"]),
        "rows": _rows(old["lines"]),
        "series": series | {key: np.full(len(mean), value) for key, value in new.items()},
        "shock": np.inf,
        "resting": (),
        "known": None,
        "inputs": None,
        "serial": None,
        "rows_lost": old["lost"],
        "valid_lags": old["age"],
    }


def _ensemble(old: Content) -> Content:
    return _same(old, "method fdr factors regret barred choice") | {
        "innovations": None,
        "n_half_lives": old["rungs"],
        "members": [_member(member, old["method"]) for member in old["memories"]],
    }


def _member(old: Content, method: str) -> Content:
    online = old["online"]
    return _same(old, "half_life start stop") | {
        "volatility": old["volatility"]
        | {key: np.array([old["volatility"][key]] * 2) for key in ("sums", "products")}
        | {"powers": np.zeros((5, len(old["volatility"]["units"])))},
        "moments": _moments(old["moments"]),
        "age_weighted": _moments(old["aged"]),
        "age_sums": old["sums"],
        "estimate": _estimate(old["estimate"]),
        "before": _estimate(old["before"]),
        "online": online and {"scales": online["scales"], "solver": {method: online["state"]}},
    }


def _moments(old: Content | None) -> Content | None:
    return old and _same(old, "lags mean scatter weight count count_squares missing") | {
        "sandwich": old["inflation"],
        "known": None,
    }


def _estimate(old: Content | None) -> Content | None:
    return old and _same(old, "model settings") | {"tests": old["evidence"]}
