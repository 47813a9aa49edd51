"""Recurring states in words."""

from collections.abc import Iterator

import numpy as np

from tvnets.core.wording import listed
from tvnets.results.recurring import RecurringStates
from tvnets.views.labels import counted, edge_text, row_texts

MOST_EDGES = 3


def state_findings(result: RecurringStates) -> Iterator[str]:
    """The headline, and a sentence or two for each state."""
    n, labels, starts = len(result.state_store), result.labels, result.rows
    if n == 1:
        yield "Found one state: no second network takes turns with it."
        return
    switches = counted(len(result.found_breaks or ()), "switch", "switches")
    sure = result.labelling.probabilities[np.arange(len(labels)), labels].mean()
    yield f"Found {n} states, with {switches} among them. A row's state has a probability of {sure:.2f} on average."
    lengths, visited = np.diff(starts, append=len(labels)), labels[starts]
    for k in range(n):
        own = np.flatnonzero(visited == k)
        longest, rows = own[lengths[own].argmax()], lengths[own].sum()
        first, last = row_texts(result.context, [starts[longest], starts[longest] + lengths[longest] - 1])
        visits = (
            f"{len(own):,} visits of {rows / len(own):,.0f} rows on average, the longest"
            if len(own) > 1
            else "one visit,"
        )
        sentence = f"State {k} has {rows / len(labels):.0%} of the rows, in {visits} from {first} to {last}."
        yield sentence + _against_first(result, k)
    if (recordings := len(result.context.recording_starts)) > 1:
        counts = [f"{count:,}" for count in result.occupancy.query("visits > 0").groupby("state").size()]
        yield f"Of the {recordings:,} recordings, the states occur in {listed(counts, n, prose=True)}."


def _against_first(result: RecurringStates, k: int) -> str:
    if not k:
        return ""
    changes = sorted((one for one in result.differences[0, k] if one.kind != "long_run"), key=lambda one: one.p_value)
    if not changes:
        return " No single edge differs from state 0's by a test."
    names = result.context.kept_names
    surest = [
        f"{edge_text(names[one.source], names[one.target], one.kind)} ({one.before:.2g} to {one.after:.2g})"
        for one in changes[:MOST_EDGES]
    ]
    return f" It differs from state 0 in {counted(len(changes), 'edge')}, most surely {listed(surest, prose=True)}."
