"""One HTML page about a result, which works offline."""

import json
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd

from tvnets import __version__
from tvnets.results.atomic import FilePath, replacing
from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.scene import Scene
from tvnets.views.report.breaks import breaks_section
from tvnets.views.report.bundle import vega_script
from tvnets.views.report.content import page_data
from tvnets.views.report.study import study_sections
from tvnets.views.summary import findings, preparation
from tvnets.views.tables import Result

_OPEN_FINDINGS = 6  # more would push the first chart off the first screen


def write_report(result: Result, path: FilePath, tables: Mapping[str, pd.DataFrame] | None = None) -> None:
    """`tables` are the result's `tidy_tables`, from a caller that has them already."""
    shared = {
        "findings": _findings(*findings(result)),
        "preparation": _items(preparation(result)),
        "call": escape(result.context.call or "This result came from an estimator, which records no call."),
        "version": __version__,
        "css": _part("page.css"),
    }
    if isinstance(result, Group | Comparison):
        subject = f"The networks of {len(result.subjects):,} subjects" if isinstance(result, Group) else "Two networks"
        page = Template(_part("study.html")).substitute(shared, title=subject, sections=study_sections(result))
    else:
        scene = Scene(result, tables["edges"] if tables else None)
        subject = "The changing network" if isinstance(result, NetworkSeries) else "The network"
        page = Template(_part("page.html")).substitute(
            shared,
            title=f"{subject} of {len(scene.names):,} series",
            breaks=breaks_section(scene),
            # With no "<" in it, nothing in the data can end its script element.
            data=json.dumps(page_data(scene), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
            script=_part("edges.js") + _part("page.js"),
            vega=vega_script(),
        )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _part(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _findings(headline: str, *sentences: str) -> str:
    shown, rest = sentences[:_OPEN_FINDINGS], sentences[_OPEN_FINDINGS:]
    more = f"<details><summary>{len(rest):,} more</summary><ul>{_items(rest)}</ul></details>" if rest else ""
    return f'<p id="headline">{escape(headline)}</p><ul>{_items(shown)}</ul>{more}'


def _items(sentences: Iterable[str]) -> str:
    return "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)
