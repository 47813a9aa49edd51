"""A result in words: the findings first, and then what was done to the data."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from tvnets.core.false_discovery import discoveries
from tvnets.core.wording import listed
from tvnets.results.comparison import Comparison
from tvnets.results.diagnostics import problems
from tvnets.results.group import Group
from tvnets.results.network import Network
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.results.stack import DEFAULT_FDR
from tvnets.views.break_sentences import break_findings, leading_breaks
from tvnets.views.drift import drift_findings
from tvnets.views.group_sentences import comparison_findings, group_findings
from tvnets.views.input_sentences import input_findings
from tvnets.views.labels import KIND_WORDS, LINKS, counted, edge_text, is_dated, name_text, row_texts
from tvnets.views.outlier_sentences import outlier_findings, outlier_notes
from tvnets.views.state_sentences import state_findings

Result = Network | NetworkSeries | Group | Comparison

WIDTH = 100
MOST_STRONGEST = 5

_TITLES = {"granger": "Who predicts whom (Granger)", "contemporaneous": "Who moves together (contemporaneous)"}
_PLAIN_LINKS = str.maketrans({LINKS["granger"]: "->", LINKS["contemporaneous"]: "<->"})  # which any code page has
_CAUTION = "A Granger edge means that one series' past helps to predict another. It is not proof of cause."


def summary(result: Result) -> str:
    """The findings and the preparation, wrapped for a terminal."""
    lead, *rest = findings(result)
    lines = [_wrap(lead, ""), *map(_bullet, rest)]
    if any(LINKS["granger"] in sentence for sentence in rest):
        lines.append(_wrap(_CAUTION, "- "))
    lines += ["", "The data, and what was done to it:", *(_wrap(note, "- ") for note in preparation(result))]
    return "\n".join(lines)


def findings(result: Result) -> list[str]:
    """What was found, as plain sentences. The first is the headline."""
    if isinstance(result, Network):
        return [*_network_findings(result), *problems(result.whole, result.context), *outlier_findings(result.context)]
    if isinstance(result, RecurringStates):
        return list(_state_findings(result))
    if isinstance(result, Group):
        common = _network_findings(result.common, f"The {len(result.subjects):,} subjects have in common")
        return [*common, *group_findings(result), *outlier_findings(result.context)]
    if isinstance(result, Comparison):
        return [*comparison_findings(result), *outlier_findings(result.context)]
    return list(_series_findings(result))


def preparation(result: Result) -> list[str]:
    """The extent of the data, and all that was done to it."""
    context, parts = result.context, []
    n = len(context.names)
    size = counted(n, "series", "series")
    if context.n_rows:
        whole = context.span == (context.first_row, context.n_rows)  # a subject's rows keep the table's numbers
        size += f", {counted(len(context.times) if whole else context.n_rows, 'row')}"
    if is_dated(context) and not context.first_row:
        first, last = row_texts(context, [0, context.n_rows - 1])
        size += f" from {first} to {last}"
    if context.n_trials > 1:
        size += f", in each of {context.n_trials:,} aligned trials"
    elif len(context.recording_starts) > 1:
        size += f", in {len(context.recording_starts):,} recordings"
    parts.append(f"{size}.")
    lags = result.store.lags() if isinstance(result, NetworkSeries) else {result.lags}
    low, high = min(lags), max(lags)
    if high == 0:
        parts.append("Rows were treated as independent (lags=0).")
    elif low == high:
        parts.append(f"Predictions look {counted(high, 'row')} back (lags={high}).")
    else:
        parts.append(f"The networks use from {low} to {high} lags.")
    return [*parts, *context.notes, *outlier_notes(context)]


def _network_findings(network: Network, opening: str = "Found") -> Iterator[str]:
    kinds = list(_TITLES)[not network.lags :]
    edges = {kind: network.edges(kind) for kind in kinds}
    sure = {kind: _findings_among(edges[kind], network, kind) for kind in kinds}
    counts = [counted(len(sure[kind]), f"{KIND_WORDS[kind]} edge") for kind in kinds]
    yield f"{opening} {listed(counts, prose=True)} among {len(network.context.kept):,} series."
    yield from (_edge_sentence(kind, len(edges[kind]), sure[kind]) for kind in kinds)
    yield from input_findings(network)
    if network.lags and len(sure["granger"]):
        for end, verb in (("source", "predicts"), ("target", "is predicted by")):
            (name, degree), *second = Counter(sure["granger"][end].tolist()).most_common(2)
            if degree > (second[0][1] if second else 1):
                yield f"Series {name_text(name)} {verb} the most series ({degree:,})."


def _findings_among(edges: pd.DataFrame, network: Network, kind: str) -> pd.DataFrame:
    """A fit that keeps every pair has selected nothing, so only its edges that pass a test are findings."""
    n = len(network.context.kept)
    pairs = n * (n - 1) // (1 if kind == "granger" else 2)
    if len(edges) < pairs:
        return edges
    return edges[discoveries(edges["p_value"].to_numpy(), pairs, network.settings.get("fdr", DEFAULT_FDR))]


def _edge_sentence(kind: str, fitted: int, sure: pd.DataFrame) -> str:
    clauses = [f"every pair was fitted, and {len(sure):,} of {fitted:,} pass a test"] if len(sure) < fitted else []
    top = sure.head(MOST_STRONGEST)[["source", "target", "strength", "weight"]]
    shown = [
        f"{edge_text(source, target, kind)} ({strength:.2f}{', negative' * (weight < 0)})"
        for source, target, strength, weight in top.itertuples(index=False)
    ]
    if shown:
        clauses.append(
            f"the strongest, on a scale of 0 to 1, {'is' if len(shown) == 1 else 'are'} {listed(shown, prose=True)}"
        )
    return f"{_TITLES[kind]}: {'; '.join(clauses) or 'no edge stands out from chance'}."


def _series_findings(series: NetworkSeries) -> Iterator[str]:
    breaks = series.found_breaks
    first, last = row_texts(series.context, series.rows[[0, -1]].tolist())
    if breaks is None:
        yield f"The network was estimated at {counted(len(series), 'time')}, from {first} to {last}."
        yield from drift_findings(series) if len(series) > 1 else ()
    else:
        yield from break_findings(series, breaks)
    yield from outlier_findings(series.context, leading_breaks(series.context, breaks or ()))
    opening = f"The last network, from {last} on, has" if len(series) > 1 else "The network has"
    last_network = series.networks[-1]
    yield from _network_findings(last_network, opening)
    yield from problems(last_network.whole, last_network.context)


def _state_findings(result: RecurringStates) -> Iterator[str]:
    yield from state_findings(result)
    yield from outlier_findings(result.context)
    yield from _network_findings(result.states[0], "State 0 has" if len(result.states) > 1 else "The network has")


def sentences(finding: str) -> list[str]:
    """Its lead, and then its details."""
    return re.split(r"(?<=\.) (?=[A-Z])", finding)


def _bullet(finding: str) -> str:
    lead, *details = sentences(finding)
    return "\n".join([_wrap(lead, "- "), *(_wrap(detail, "    ") for detail in details)])


def _wrap(text: str, bullet: str) -> str:
    indent, text = " " * len(bullet), text.translate(_PLAIN_LINKS)
    return textwrap.fill(
        text, WIDTH, initial_indent=bullet, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
