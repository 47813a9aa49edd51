"""The commands that work on a saved result."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tvnets.cli import options
from tvnets.cli.notes import note
from tvnets.cli.options import option, takes
from tvnets.cli.output import REPORT, RESULT, check_writable, deliver_table
from tvnets.core.errors import DataError

if TYPE_CHECKING:
    from tvnets.results.network import Network
    from tvnets.results.series import NetworkSeries
    from tvnets.views.tables import Result

SAVED = options.argument(
    "saved",
    Path,
    "RESULT",
    "A result.npz, the folder that holds it, or a checkpoint.",
    convert=lambda path: path / RESULT if path.is_dir() else path,
)
WHEN = (
    option("at", str, "TIME", "Of networks over time, take the one in force at this time."),
    option("row", int, "ROW", "Or take the one in force at this row, counting from 0."),
)
BANDS = (
    option("bands", list[float], "FREQUENCY", "Split into bands at this frequency. Repeat it for more.", "--cut"),
    option("periods", list[float], "ROWS", "Or split at cycles of this many rows. Repeat it for more.", "--period"),
    option("sampling_rate", float, "HZ", "Rows per second, if the data had no rate and frequencies are in Hz."),
)
GROUPS = (
    option("group", list[str], "SERIES=GROUP", "A series' group, for shares or colours. Repeat it for each."),
    option("groups", Path, "FILE", "Or a CSV file with each series in its first column, and its group in the last."),
)
INTERVAL = option("interval", bool, None, "Add 95% intervals.", "--interval/--no-interval")
STANDARDIZE = option(
    "standardize", bool, None, "Responses in standard deviations.", "--standardize/--no-standardize", default="yes"
)
CUMULATIVE = option("cumulative", bool, None, "Sum responses over the steps, for a differenced series' level.")
_KIND = option("kind", str, "KIND", "granger, contemporaneous or long_run.", default="granger")


@takes(
    SAVED,
    options.output("The page to write. By default it goes beside the result."),
    option("title", str, "TEXT", "The page's title. By default it names the data."),
    *GROUPS,
)
def report(saved: Path, output: Path | None = None, **given: Any) -> None:
    """Write the interactive report: one HTML page that works offline.

    Example:
      tvnets report out/result.npz -o rates.html
    """
    output = output or (saved.with_name(REPORT) if saved.name == RESULT else saved.with_suffix(".html"))
    result = open_result(saved, output)
    result.report(output, **with_groups(given, result.names))
    note(f"Wrote {output}")


@takes(
    SAVED,
    option("steps", int, "N", "How many rows ahead.", default="1"),
    option("data", str, "FILE", "Start from the end of this file, rather than of the fitted data."),
    option("inputs", Path, "FILE", "For a network with inputs, their values: a row for each step."),
    options.TABLE,
    options.JSON,
    *options.READING,
)
def forecast(
    saved: Path,
    steps: int = 1,
    data: str | None = None,
    inputs: Path | None = None,
    output: Path | None = None,
    json: bool = False,
    **reading: Any,
) -> None:
    """Forecast every series in its own units, with 95% intervals.

    Of networks over time, it uses the last.

    Examples:
      tvnets forecast out --steps 5
      tvnets forecast out --data newer.csv -o forecast.csv
    """
    network = one_network(open_result(saved, output, spare=data))
    deliver_table(network.forecast(steps, read_rows(data, reading, network), inputs=inputs), output, json)


@takes(SAVED, options.argument("output", Path, "FILE", "It ends in .csv, .graphml or .gexf."), _KIND, *WHEN)
def export(saved: Path, output: Path, kind: str | None = None, at: str | None = None, row: int | None = None) -> None:
    """Write the edges for another program: CSV, GraphML, or GEXF for Gephi.

    GEXF holds networks over time, and GraphML one network. CSV holds all three kinds, unless --kind names one.

    Examples:
      tvnets export out rates.gexf --kind contemporaneous
      tvnets export out 2015.graphml --at 2015-06-01
    """
    open_result(saved, output, at, row).export(output, kind)
    note(f"Wrote {output}")


@takes(
    SAVED,
    options.argument("output", Path, "FILE", "It ends in .png, .svg or .pdf."),
    option(
        "view",
        str,
        "VIEW",
        "graph, matrix, spillover, responses or spectra; of networks over time also breaks, timeline, connectedness, "
        "bands, directional and net; from track, scores; and of a group, spread.",
    ),
    _KIND,
    option("max_edges", int, "N", "Show only this many edges, the strongest."),
    option("at", list[str], "TIME", "Of networks over time, draw the one at this time. Repeat it to compare several."),
    option("row", list[int], "ROW", "The same by row, counting from 0."),
    option("sources", list[str], "SERIES", "In a grid, a source to show. Repeat it for more.", "--source"),
    option("targets", list[str], "SERIES", "In a grid, a target to show. Repeat it for more.", "--target"),
    option("horizon", int, "STEPS", "How far connectedness or responses look."),
    option("method", str, "NAME", "Their shocks: generalized, cholesky, or for responses isolated."),
    option("measure", str, "NAME", "Of spectra: granger, pdc or dtf."),
    *BANDS,
    *GROUPS,
    STANDARDIZE,
    CUMULATIVE,
    INTERVAL,
)
def plot(saved: Path, output: Path, **given: Any) -> None:
    """Draw a picture for a paper or a slide.

    Examples:
      tvnets plot out breaks.png
      tvnets plot out edges.pdf --view timeline --kind contemporaneous
      tvnets plot out 2015.svg --at 2015-06-01 --view matrix
      tvnets plot out before_after.png --at 2008-06-02 --at 2008-12-01
      tvnets plot out responses.pdf --view responses --source USD --cumulative
    """
    from tvnets.views.exports import write_picture

    result = open_result(saved, output)
    if "at" in given or "row" in given:
        result = _over_time(result, saved)
    chosen, known = with_groups(given, result.names), signature(result.plot).parameters
    if "options" not in known and (unknown := [name for name in chosen if name not in known]):
        raise DataError(f"The views of a group or a comparison have no option {unknown[0]}. Drop it.")
    write_picture(result.plot(**chosen), output)
    note(f"Wrote {output}")


def open_result(
    saved: Path, output: Path | None, at: str | None = None, row: int | None = None, spare: str | None = None
) -> Result:
    from tvnets.api.load import load
    from tvnets.views.tables import Result

    if output:
        check_writable(output, spare=[saved, spare] if spare else [saved])
    loaded = load(saved)
    result: Result = loaded if isinstance(loaded, Result) else loaded.network_
    if at is None and row is None:
        return result
    return _over_time(result, saved).at(at, row=row)


def without_subjects(result: Result) -> Network | NetworkSeries:
    """Of a group, the common network. A comparison has no one network to stand for it."""
    from tvnets.results.comparison import Comparison
    from tvnets.results.group import Group

    if isinstance(result, Comparison):
        raise DataError("A comparison has two networks. In Python, pick one of tvnets.load(path).networks.")
    return result.common if isinstance(result, Group) else result


def one_network(result: Result) -> Network:
    """Of networks over time, the last."""
    from tvnets.results.series import NetworkSeries

    result = without_subjects(result)
    return result.networks[-1] if isinstance(result, NetworkSeries) else result


def read_rows(data: str | None, reading: dict[str, Any], network: Network) -> Any:
    """The table that --data names, if any."""
    from tvnets.io import read_any
    from tvnets.io.options import Options

    if reading and data is None:
        raise DataError(f"--{next(iter(reading))} says how to read a file. Name the file with --data.")
    inputs = list(network.context.inputs.names) if network.context.inputs else None
    return read_any(data, replace(Options.of(reading), inputs=inputs)) if data else None


def with_groups(given: dict[str, Any], names: list[Hashable]) -> dict[str, Any]:
    """The options, with --group and --groups as one mapping. A line that names no series is passed over."""
    import pandas as pd

    rest = dict(given)
    file, texts = rest.pop("groups", None), rest.pop("group", [])
    if not (file or texts):
        return rest
    pairs = [text.rpartition("=")[::2] for text in texts]
    if file:
        try:
            lines = pd.read_csv(file, header=None, dtype=str, keep_default_na=False)
        except ValueError as error:
            raise DataError(f"Cannot read {file} as a CSV file of series and their groups: {error}") from error
        pairs = [*zip(lines.iloc[:, 0], lines.iloc[:, -1], strict=True), *pairs]
    found = {series.strip(): group.strip() for series, group in pairs}
    return rest | {"groups": {name: found[str(name)] for name in names if found.get(str(name))}}


def _over_time(result: Result, saved: Path) -> NetworkSeries:
    from tvnets.results.series import NetworkSeries

    if not isinstance(result, NetworkSeries):
        raise DataError(f"{saved} holds no networks over time, so there is no time to pick. Drop --at and --row.")
    return result
