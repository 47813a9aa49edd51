"""One HTML page about a result, which works offline."""

import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template

import pandas as pd

from tvnets import __version__
from tvnets.results.atomic import FilePath, replacing
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.scene import Scene
from tvnets.views.report.bundle import vega_script
from tvnets.views.report.content import page_data
from tvnets.views.summary import findings, preparation
from tvnets.views.tables import Result

_OPEN_FINDINGS = 8  # more would push the first chart off the first screen


def write_report(result: Result, path: FilePath, tables: Mapping[str, pd.DataFrame] | None = None) -> None:
    """`tables` are the result's `tidy_tables`, from a caller that has them already."""
    scene = Scene(result, tables["edges"] if tables else None)
    subject = "The changing network" if isinstance(result, NetworkSeries) else "The network"
    page = Template(_part("page.html")).substitute(
        title=f"{subject} of {len(scene.names):,} series",
        findings=_paragraphs(findings(result)),
        breaks=_breaks_table(scene),
        preparation="".join(f"<p>{escape(line)}</p>" for line in preparation(result)),
        call=escape(result.context.call or "This result came from an estimator, which records no call."),
        version=__version__,
        # With no "<" in it, nothing in the data can end its script element.
        data=json.dumps(page_data(scene), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        css=_part("page.css"),
        script=_part("edges.js") + _part("page.js"),
        vega=vega_script(),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _part(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _paragraphs(sentences: list[str]) -> str:
    paragraphs = [f"<p>{escape(sentence)}</p>" for sentence in sentences]
    first, rest = paragraphs[:_OPEN_FINDINGS], paragraphs[_OPEN_FINDINGS:]
    return "".join(first) + (f"<details><summary>{len(rest):,} more</summary>{''.join(rest)}</details>" if rest else "")


def _breaks_table(scene: Scene) -> str:
    if not scene.breaks:
        return ""
    kept = scene.result.context.kept
    labels = scene.clock.labels([row for found in scene.breaks for row in (found.row, found.earliest, found.latest)])
    lines = [_line("th", ["Break", "95% interval", "What changed", "p-value", "Series that changed most"])]
    for found, (time, earliest, latest) in zip(scene.breaks, zip(*[iter(labels)] * 3, strict=True), strict=True):
        chance = f"{found.p_value:.2g}" if found.p_value >= 1e-30 else "< 1e-30" if found.p_value >= 0 else "–"
        series = ", ".join(scene.names[kept[position]] for position in found.series)
        lines.append(_line("td", [time, f"{earliest} to {latest}", ", ".join(found.kinds), chance, series]))
    return f"<table>{''.join(lines)}</table>"


def _line(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
