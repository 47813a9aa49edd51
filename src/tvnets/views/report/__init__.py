"""One HTML page about a result, which works offline."""

import json
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd

from tvnets import __version__
from tvnets.results.atomic import FilePath, replacing
from tvnets.results.decomposition import Groups
from tvnets.views.charts.layout import Positions
from tvnets.views.report.bundle import vega_script
from tvnets.views.report.choices import choices_of
from tvnets.views.report.content import page_data
from tvnets.views.report.heading import default_title
from tvnets.views.summary import findings, preparation, sentences
from tvnets.views.tables import Result

_OPEN_FINDINGS = 6  # more would push the first chart off the first screen
_SCRIPTS = ("edges.js", "differences.js", "tables.js", "charts.js", "address.js", "page.js")


def write_report(
    result: Result,
    path: FilePath,
    title: str | None = None,
    groups: Groups | None = None,
    positions: Positions | None = None,
    edges: pd.DataFrame | None = None,
) -> None:
    """`edges` is the result's `edge_table`, from a caller that has it already."""
    data = page_data(result, choices_of(result, edges, positions, groups))
    page = Template(_part("page.html")).substitute(
        title=escape(str(title or default_title(result))),
        findings=_findings(*findings(result)),
        preparation=_items(map(escape, preparation(result))),
        call=escape(result.context.call or "This result came from an estimator, which records no call."),
        version=__version__,
        css=_part("page.css"),
        # With no "<" in it, nothing in the data can end its script element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script="".join(map(_part, _SCRIPTS)),
        vega=vega_script(),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _part(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _findings(headline: str, *others: str) -> str:
    items = [_finding(*sentences(text)) for text in others]
    shown, rest = items[:_OPEN_FINDINGS], items[_OPEN_FINDINGS:]
    more = f"<details><summary>{len(rest):,} more findings</summary><ul>{_items(rest)}</ul></details>"
    if len(rest) < 2:
        shown, more = items, ""
    return f'<p id="headline">{escape(headline)}</p><ul>{_items(shown)}</ul>{more}'


def _finding(lead: str, *details: str) -> str:
    return escape(lead) + (f" <small>{escape(' '.join(details))}</small>" if details else "")


def _items(fragments: Iterable[str]) -> str:
    return "".join(f"<li>{fragment}</li>" for fragment in fragments)
