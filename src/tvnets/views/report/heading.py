"""A report's title, which names the data."""

import re

from tvnets.core.wording import listed
from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.labels import name_text
from tvnets.views.tables import Result

MOST_NAMED = 3


def default_title(result: Result) -> str:
    """By the files that the call names before its options, or else by the first series."""
    data = re.split(r", \w+=", result.context.call or "")[0]
    files = [name for _, name in re.findall(r"""(['"])(.+?)\1""", data)]
    return f"{listed(map(name_text, files or result.names), MOST_NAMED, prose=True)}: {_subject(result)}"


def _subject(result: Result) -> str:
    if isinstance(result, Group):
        return f"the networks of {len(result.subjects):,} subjects"
    if isinstance(result, Comparison):
        return "two networks compared"
    if isinstance(result, RecurringStates):
        return "recurring networks"
    return "the network over time" if isinstance(result, NetworkSeries) else "the network"
