"""The commands that follow shocks through a saved result's whole model, and that check it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tvnets.cli import options
from tvnets.cli.notes import note
from tvnets.cli.options import option, takes
from tvnets.cli.output import check_writable, deliver_table, print_json
from tvnets.cli.saved import (
    BANDS,
    CUMULATIVE,
    GROUPS,
    INTERVAL,
    SAVED,
    STANDARDIZE,
    WHEN,
    one_network,
    open_result,
    read_rows,
    with_groups,
    without_subjects,
)
from tvnets.core.errors import DataError

_SPECTRA = {"granger": "spectral_granger", "pdc": "pdc", "dtf": "dtf"}


@takes(
    SAVED,
    option("horizon", int, "STEPS", "How far ahead the forecasts look.", default="10, or 100 with bands"),
    option("method", str, "NAME", "One of: generalized, cholesky.", default="generalized"),
    *BANDS,
    *GROUPS,
    INTERVAL,
    *WHEN,
    options.TABLE,
    option("table", Path, "FILE", "Write the table with its margins, as .csv, .xlsx or .tex.", panel="Output"),
    options.JSON,
)
def connectedness(
    saved: Path,
    at: str | None = None,
    row: int | None = None,
    output: Path | None = None,
    table: Path | None = None,
    json: bool = False,
    **given: Any,
) -> None:
    """Say how much of each series' forecast error comes from the others (Diebold and Yilmaz), in percent.

    Of one network it gives the table, with targets in rows and sources in columns. Of networks over time it gives \
each series' shares at each time.

    Examples:
      tvnets connectedness out -o connectedness.csv
      tvnets connectedness out --at 2015-06-01 --interval --table spillovers.tex
      tvnets connectedness out --period 5 --period 20 --groups sectors.csv
    """
    from tvnets.results.series import NetworkSeries
    from tvnets.views.tables import connectedness_overview, connectedness_table

    file = given.get("groups")
    for path in filter(None, (output, table)):
        check_writable(path, spare=[saved, file or saved])
    result = without_subjects(open_result(saved, None, at, row))
    given = with_groups(given, result.names)
    if isinstance(result, NetworkSeries):
        if table:
            raise DataError("--table is for one network. Pick one with --at or --row.")
        deliver_table(result.connectedness(**given), output, json)
        return
    shares = result.connectedness(**given)
    if table:
        shares.export(table)
        note(f"Wrote {table}")
    if output or not (json or table):
        deliver_table(connectedness_table(shares), output, as_json=False)
    if json:
        print_json(connectedness_overview(shares))
    else:
        print(f"Total connectedness: {shares.total_text}", flush=True)


@takes(
    SAVED,
    option("horizon", int, "STEPS", "The last step.", default="10"),
    option("method", str, "NAME", "One of: generalized, cholesky, isolated.", default="generalized"),
    STANDARDIZE,
    CUMULATIVE,
    INTERVAL,
    *WHEN,
    options.TABLE,
    options.JSON,
)
def responses(
    saved: Path,
    at: str | None = None,
    row: int | None = None,
    output: Path | None = None,
    json: bool = False,
    **given: Any,
) -> None:
    """Follow a shock to each series through the network, step by step.

    Example:
      tvnets responses out --horizon 24 --method cholesky --cumulative --interval -o responses.csv
    """
    deliver_table(one_network(open_result(saved, output, at, row)).impulse_response(**given), output, json)


@takes(
    SAVED,
    option("measure", str, "NAME", f"One of: {', '.join(_SPECTRA)}.", default="granger"),
    option("frequencies", list[float], "FREQUENCY", "Repeat it for more.", "--frequency", default="65, evenly spaced"),
    *BANDS,
    INTERVAL,
    *WHEN,
    options.TABLE,
    options.JSON,
)
def spectra(
    saved: Path,
    measure: str = "granger",
    at: str | None = None,
    row: int | None = None,
    output: Path | None = None,
    json: bool = False,
    **given: Any,
) -> None:
    """Measure each series' influence on each other by frequency, or by band.

    Example:
      tvnets spectra out --cut 4 --cut 8 --cut 13 --cut 30 -o bands.csv
    """
    if measure not in _SPECTRA:
        raise DataError(f"--measure must be one of {', '.join(_SPECTRA)}, not {measure!r}.")
    network = one_network(open_result(saved, output, at, row))
    deliver_table(getattr(network, _SPECTRA[measure])(**given), output, json)


@takes(
    SAVED,
    option("data", str, "FILE", "Check it on this file, rather than on the rows that the result keeps."),
    option("max_lags", int, "N", "The deepest lag of the tests and criteria.", default="grows with the rows"),
    *WHEN,
    options.JSON,
    *options.READING,
)
def diagnostics(
    saved: Path, data: str | None = None, max_lags: int | None = None, json: bool = False, **given: Any
) -> None:
    """Check the model: its roots, its residuals, and other lag orders.

    Example:
      tvnets diagnostics out
    """
    network = one_network(open_result(saved, None, given.pop("at", None), given.pop("row", None)))
    checks = network.diagnostics(read_rows(data, given, network), max_lags=max_lags)
    if json:
        tables = {name: getattr(checks, name).reset_index() for name in ("residuals", "criteria")}
        print_json(vars(checks) | tables | {"roots": checks.roots.tolist()})
    else:
        print(checks, flush=True)


COMMANDS = (connectedness, responses, spectra, diagnostics)
