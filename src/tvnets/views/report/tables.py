"""The report's tables of what changed, and of what only some verbs find. tables.js shows them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.events import Break, Change
from tvnets.core.wording import listed
from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.break_sentences import ranked_breaks
from tvnets.views.charts.scene import Scene
from tvnets.views.charts.style import Spec
from tvnets.views.drift import moved_edges
from tvnets.views.labels import DIRECT_KINDS, KIND_WORDS, LINKS
from tvnets.views.records import jsonable
from tvnets.views.report.choices import Choices
from tvnets.views.sampling import evenly_spaced
from tvnets.views.tables import Result

MOST_ROWS = 20_000
MOST_MOVED = 1000
_MOST_LISTED = 2


def table(name: str, heading: str, hint: str, columns: Mapping[str, Any], **marks: Sequence[Any]) -> Spec:
    """A cell is a number, a text, or a `text` with the `order` by which it sorts.

    `marks` have an entry for each row. It shows while its `period` and its `kind` are chosen, and no series or one of
    its `series`. A click on it chooses its `view`.
    """
    rows = [{"cells": cells} for cells in zip(*map(list, columns.values()), strict=True)]
    if len(rows) > MOST_ROWS:
        hint += f" The page holds the first {MOST_ROWS:,} of {len(rows):,} lines."
    rows = [row | {mark: values[k] for mark, values in marks.items()} for k, row in enumerate(rows[:MOST_ROWS])]
    return {"name": name, "heading": heading, "hint": hint, "columns": list(columns), "rows": jsonable(rows)}


def change_tables(result: Result, choices: Choices) -> Iterator[Spec]:
    """What changed most, which the page shows before the networks."""
    if isinstance(result, RecurringStates):
        yield _states(result, choices)
    elif isinstance(result, Comparison):
        tests = result.tests
        series = [listed(names, prose=True) for names in tests["series"]]
        columns = {"Difference in": tests["kind"], "p-value": tests["p_value"], "Series that differ": series}
        yield table("tests", "Tests", "Each is of all the differences of its kind together.", columns)
    elif isinstance(result, NetworkSeries) and result.found_breaks:
        yield _breaks(result, choices)
    elif isinstance(result, NetworkSeries) and choices.in_time and result.found_breaks is None:
        yield _drift(result, choices)


def further_tables(result: Result, choices: Choices) -> Iterator[Spec]:
    """What the page shows after the networks."""
    if result.context.inputs and any(network.estimate.inputs for network in choices.networks[:1]):
        yield _inputs(choices)
    if isinstance(result, Group):
        edges = pd.concat([result.edges(kind).assign(kind=kind) for kind in KIND_WORDS])
        columns = {"Mean weight": edges["weight"], "Spread": edges["spread"], "p-value": edges["p_value"]}
        hint = "The spread estimates the standard deviation of the subjects' true weights."
        yield _of_edges(choices.scene, edges, "spreads", "The common edges across subjects", hint, columns)
    if isinstance(result, Group) and result.between:
        edges = result.between.edges("contemporaneous")
        hint = "Two series are joined where subjects with a high mean of one have a high or a low mean of the other."
        columns = {"Weight": edges["weight"], "p-value": edges["p_value"]}
        yield _of_edges(choices.scene, edges, "between", "Edges between subjects", hint, columns)


def _of_edges(scene: Scene, edges: pd.DataFrame, name: str, heading: str, hint: str, columns: Spec) -> Spec:
    ends = scene.by_position(edges, scene.starts)[["source", "target"]].to_numpy().tolist()
    kinds = edges["kind"].tolist() if "kind" in edges else ["contemporaneous"] * len(edges)
    texts = [_edge(scene, source, target, kind) for (source, target), kind in zip(ends, kinds, strict=True)]
    marks = {"kind": kinds} if "kind" in edges else {}
    return table(name, heading, hint, {"Edge": texts, **columns}, series=ends, **marks)


def _edge(scene: Scene, source: int, target: int, kind: str) -> str:
    return f"{scene.names[source]} {LINKS[kind]} {scene.names[target]}"


def _times(scene: Scene, rows: Sequence[int]) -> list[Spec]:
    return [{"text": text, "order": row} for text, row in zip(scene.clock.labels(rows), rows, strict=True)]


def _breaks(series: NetworkSeries, choices: Choices) -> Spec:
    scene, kept, (word, words) = choices.scene, series.context.kept, choices.scene.break_words
    breaks, changes = ranked_breaks(series.context, scene.breaks), defaultdict(list)
    for change in sorted(series.found_changes, key=lambda change: change.p_value):
        if change.kind in DIRECT_KINDS:
            changes[change.row].append(change)
    earliest, latest = (scene.clock.labels([getattr(one, end) for one in breaks]) for end in ("earliest", "latest"))
    columns = {
        "Change at" if word == "alarm" else "Break": _times(scene, [one.row for one in breaks]),
        **({"Raised at": _times(scene, [one.raised or one.row for one in breaks])} if word == "alarm" else {}),
        "Size": [round(one.size, 2) for one in breaks],
        "p-value": [max(one.p_value, 1e-31) for one in breaks],
        "95% interval": [
            {"text": f"{first} to {last}", "order": one.latest - one.earliest}
            for one, first, last in zip(breaks, earliest, latest, strict=True)
        ],
        "Kind": [", ".join(one.kinds) for one in breaks],
        "Series that changed most": [listed([scene.names[kept[k]] for k in one.series], prose=True) for one in breaks],
        "Edges that differ by a test": [_changed(scene, changes[one.row]) for one in breaks],
    }
    ends = [{*one.series, *(k for edge in changes[one.row] for k in (edge.source, edge.target))} for one in breaks]
    hint = "Size is the distance between the two sides, in standard deviations of one row. Click a line to see both."
    views = [_across(choices, one) for one in breaks]
    return table("breaks", f"The {words}", hint, columns, view=views, series=[kept[list(some)] for some in ends])


def _changed(scene: Scene, changes: list[Change]) -> Spec:
    kept = scene.result.context.kept
    texts = [
        f"{_edge(scene, kept[one.source], kept[one.target], one.kind)}: {one.before:.2g} to {one.after:.2g}"
        for one in changes[: _MOST_LISTED + 1]
    ]
    return {"text": listed(texts, _MOST_LISTED, prose=True, total=len(changes)), "order": len(changes)}


def _across(choices: Choices, found: Break) -> Spec:
    """The last network before a break, and the first that has seen it."""
    after = min(int(np.searchsorted(choices.scene.starts, found.raised or found.row)), len(choices.labels) - 1)
    kinds = [kind for kind in found.kinds if kind in DIRECT_KINDS]
    return {"period": after, "against": choices.at(found.row - 1)} | ({"kind": kinds[0]} if kinds else {})


def _drift(series: NetworkSeries, choices: Choices) -> Spec:
    scene, moved = choices.scene, moved_edges(series).head(MOST_MOVED)
    edges = list(moved.itertuples())
    columns = {
        "Edge": [_edge(scene, edge.source, edge.target, edge.kind) for edge in edges],
        "Change in strength": moved["move"],
        "From": _times(scene, moved["first"].tolist()),
        "Weight then": moved["before"],
        "To": _times(scene, moved["second"].tolist()),
        "Weight by then": moved["after"],
        "95% intervals": np.where(moved["apart"], "lie apart", "overlap").tolist(),
    }
    views = [{"kind": one.kind, "period": choices.at(one.second), "against": choices.at(one.first)} for one in edges]
    hint = "Each edge at its two extremes. Where intervals overlap, the move may be chance. Click a line to see both."
    ends = [[edge.source, edge.target] for edge in edges]
    return table("drift", "The edges that moved most", hint, columns, view=views, series=ends)


def _states(result: RecurringStates, choices: Choices) -> Spec:
    rows, visits = np.bincount(result.labels), np.bincount(result.labels[result.rows])
    columns = {
        "State": choices.labels,
        "Percent of rows": (100 * rows / rows.sum()).round(1),
        "Visits": visits,
        "Mean stay, in rows": (rows / visits).round(1),
        **{f"Then state {k}": chances for k, chances in result.transitions.items()},
    }
    hint = "The last columns are the chances of each state one row later. Click a line to see it beside state 0."
    return table("states", "The states", hint, columns, view=[{"period": k, "against": 0} for k in range(len(rows))])


def _inputs(choices: Choices) -> Spec:
    """Of as many networks as the table has room for."""
    scene, first = choices.scene, choices.networks[0].input_effects()
    periods = evenly_spaced(len(choices.labels), max(MOST_ROWS // len(first), 1)).tolist()
    effects = pd.concat([choices.networks[k].input_effects().assign(period=k) for k in periods])
    effects = effects.sort_values("p_value", kind="stable")
    targets = scene.result.context.labels.get_indexer(effects["target"].array)
    names = {"lag": "Lag", "weight": "Weight", "low": "95% low", "high": "95% high", "p_value": "p-value"}
    columns = {"Input": map(str, effects["input"]), "Target": [scene.names[k] for k in targets]}
    columns |= {name: effects[key] for key, name in names.items()}
    hint = "An input drives the series, and is no node of the network. The surest effects come first."
    if len(periods) < len(choices.labels):
        hint += f" The page holds them for {len(periods):,} of the networks, and input_effects.csv for all."
    marks = {"period": effects["period"].tolist(), "series": targets[:, None].tolist()}
    return table("inputs", "The effects of the inputs", hint, columns, **marks)
