"""Breaks and alarms in words: the few largest, the rows that could not be tested, and any drift."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tvnets.core.events import Break, Change
from tvnets.core.wording import listed
from tvnets.results.context import Context
from tvnets.results.series import NetworkSeries
from tvnets.views.labels import counted, edge_text, name_text, row_texts
from tvnets.views.outlier_sentences import largest_move_row, move_at_break

MOST_BREAKS = 5  # these limits keep any summary to about a screen
MOST_EDGES = 2
MOST_NAMES = 3

_WHAT_CHANGED = {
    "granger": "who predicts whom (granger)",
    "contemporaneous": "who moves together (contemporaneous)",
    "scale": "the volatility (scale)",
    "level": "the average level (level)",
}
_FAILURES = {"missing": "stopped reporting (missing)", "stuck": "froze at one value (stuck)"}


def ranked_breaks(context: Context, breaks: Sequence[Break]) -> list[Break]:
    """The largest first. Those saved in format 1 have no size, and come surest first.

    Against a reference, the first come first instead, since later alarms may follow from them.
    """
    if _has_reference(context):
        return list(breaks)
    order = np.lexsort(
        [[found.p_value for found in breaks], [-np.inf if _is_failure(found) else -found.size for found in breaks]]
    )
    return [breaks[k] for k in order]


def leading_breaks(context: Context, breaks: Sequence[Break]) -> list[Break]:
    """A break's size leaves out the jump or shock that began it, so the one with the largest such move is told too."""
    ranked = ranked_breaks(context, [found for found in breaks if found.kinds != ("ended",)])
    sudden = None if _has_reference(context) else largest_move_row(context)
    return [found for rank, found in enumerate(ranked) if rank < MOST_BREAKS or found.row == sudden]


def break_findings(series: NetworkSeries, breaks: Sequence[Break]) -> Iterator[str]:
    """The headline, the leading breaks, and what the search could not see."""
    context, shown = series.context, leading_breaks(series.context, breaks)
    tracked = (context.call or "").startswith("tvnets.track(")
    if tracked and re.search(r"false_alarm_every=[^,]*inf", context.call or ""):
        yield "Alarms were off, so no row was watched for a change."
        return
    if _has_reference(context):
        yield from _incident_findings(series, breaks, shown)
        return
    yield _headline(breaks, shown) if breaks else "No alarm came." if tracked else _no_break(context)
    yield from (_break_sentence(series, found) for found in shown)
    if len(shown) < len(breaks):
        yield f"The table of {'alarms' if tracked else 'breaks'} has {len(breaks) - len(shown):,} more."
    if context.drifting:
        drift = f"{'Between the breaks there is also' if breaks else 'There is'} gradual drift"
        yield f"{drift} in {_kinds(context.drifting)}. Use smooth to follow it."
    if tracked:
        yield f"The warm-up was not watched. The first network is at {row_texts(context, [int(series.rows[0])])[0]}."
    elif context.tested_rows:
        first, last = context.tested_rows
        ends = f"The first {counted(first - context.first_row, 'row')} and the last {context.n_rows - 1 - last:,}"
        yield f"{ends} could not be tested for a break."


def _has_reference(context: Context) -> bool:
    return bool(re.search(r"^tvnets\.track\(.*, reference=", context.call or ""))


def _is_failure(found: Break) -> bool:
    return bool(_FAILURES.keys() & found.kinds)


def _incident_findings(series: NetworkSeries, breaks: Sequence[Break], shown: Sequence[Break]) -> Iterator[str]:
    if not breaks:
        yield "No row departed from the reference."
        return
    ends = [found for found in breaks if found.kinds == ("ended",)]
    is_open, alarms = breaks[-1].kinds != ("ended",), len(breaks) - len(ends)
    incidents, share = counted(len(ends) + is_open, "incident"), series.scores["in_alarm"].mean()
    yield f"{counted(alarms, 'alarm')} came, in {incidents}, and {_rounded(100 * share, 2)}% of the rows were in alarm."
    yield from (_break_sentence(series, found) for found in shown)
    if len(shown) < alarms:
        yield f"The table of alarms has {alarms - len(shown):,} more."
    if is_open:
        yield "An incident is still open at the last row."
    else:
        yield f"All was normal again from {row_texts(series.context, [ends[-1].row])[0]}."


def _headline(breaks: Sequence[Break], shown: Sequence[Break]) -> str:
    alarms = breaks[0].raised is not None
    text = f"{counted(len(breaks), 'alarm')} came." if alarms else f"Found {counted(len(breaks), 'break')}."
    sized = not all(np.isnan(found.size) for found in shown)
    if len(breaks) > 1:
        order = f"{'largest' if sized else 'surest'} come{'s' * (len(breaks) == 2)}"
        text += " Failed sensors come first." if _is_failure(shown[0]) else f" The {order} first."
    return text + " A change's size is in standard deviations of one row." * sized


def _no_break(context: Context) -> str:
    if context.tested_rows is None:  # format 1 did not save them
        return "No break was found, though the rows near either end could not be tested."
    if not context.tested_rows:
        return "No break could be sought: the rows and the options leave no room for two regimes."
    first, last = row_texts(context, context.tested_rows)
    return f"No break was found from {first} to {last}."


def _break_sentence(series: NetworkSeries, found: Break) -> str:
    context = series.context
    names = context.kept_names.tolist()
    affected = listed([name_text(names[k]) for k in found.series], MOST_NAMES, prose=True)
    if _is_failure(found):
        return f"At {_place(context, found)}: {affected} {_FAILURES[found.kinds[0]]}.{_dating(context, found)}"
    size = "" if np.isnan(found.size) else f" of size {_rounded(found.size, 2)}"
    text = f"At {_place(context, found)}: a change{size} in {_kinds(found.kinds)}"
    if found.series:
        text += f", mostly of {affected}"
    elif found.kinds == ("scale",):
        text += " of the series as a whole"
    text += f"{_evidence(found.p_value)}.{_dating(context, found)}{move_at_break(context, found)}"
    changes = [change for change in series.found_changes if change.row == found.row]
    direct = sorted((c for c in changes if c.kind != "long_run"), key=lambda change: change.p_value) or changes
    if direct:
        shown = [_change(change, names) for change in direct[: MOST_EDGES + 1]]
        edges = counted(len(direct), "long-run edge" if direct[0].kind == "long_run" else "edge")
        text += f" A test shows a change in {edges}: {listed(shown, MOST_EDGES, prose=True, total=len(direct))}."
    return text


def _place(context: Context, found: Break) -> str:
    recordings = [f" (recording {name_text(name)})" for name in context.recording_of([found.row]) or ()]
    return "".join([*row_texts(context, [found.row]), *recordings])


def _dating(context: Context, found: Break) -> str:
    earliest, latest, raised = row_texts(context, [found.earliest, found.latest, found.raised or found.row])
    interval = f" It came between {earliest} and {latest} (95% interval)." * (found.earliest < found.latest)
    return interval + f" The alarm was raised at {raised}." * (found.raised is not None)


def _kinds(kinds: Sequence[str]) -> str:
    return listed([_WHAT_CHANGED.get(kind, kind) for kind in kinds] or ["the network"], prose=True)


def _change(change: Change, names: Sequence[Any]) -> str:
    edge = edge_text(names[change.source], names[change.target], change.kind)
    if change.before == 0:
        return f"{edge} appeared ({change.after:.2g})"
    if change.after == 0:
        return f"{edge} disappeared (was {change.before:.2g})"
    return f"{edge} went from {change.before:.2g} to {change.after:.2g}"


def _evidence(p_value: float) -> str:
    if np.isnan(p_value):
        return ""
    chance = "p < 0.000001" if p_value < 1e-6 else f"p = {_rounded(p_value, 1)}"
    return f" ({'weak evidence, ' * (p_value > 0.01)}{chance})"


def _rounded(value: float, digits: int) -> str:
    return np.format_float_positional(value, digits, fractional=False, trim="-")
