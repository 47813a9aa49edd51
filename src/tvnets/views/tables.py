"""A result as tidy tables, which the CSV files, the JSON and the report share."""

from typing import Any

import numpy as np
import pandas as pd

from tvnets.results.break_tables import when_columns
from tvnets.results.comparison import Comparison
from tvnets.results.connectedness import Connectedness
from tvnets.results.edges import EDGE_KINDS
from tvnets.results.group import Group
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.summary import Result as Result
from tvnets.views.summary import findings, preparation


def edge_table(result: Result, kind: str | None = None) -> pd.DataFrame:
    """The edges of one kind, or of all, with a `kind` column before `source`."""
    parts = []
    for name in EDGE_KINDS if kind is None else [kind]:
        edges = result.edges(name)
        edges.insert(edges.columns.get_loc("source"), "kind", name)
        parts.append(edges)
    return pd.concat(parts, ignore_index=True)


def tidy_tables(result: Result) -> dict[str, pd.DataFrame]:
    """The edges, the outliers and, where breaks were looked for, the breaks and the changes."""
    tables = {"edges": edge_table(result)}
    if isinstance(result, NetworkSeries) and result.found_breaks is not None:
        tables |= {"breaks": result.breaks, "changes": result.changes()}
    if isinstance(result, RecurringStates):
        tables |= {"states": state_table(result), "occupancy": result.occupancy}
    if result.context.inputs:
        tables["input_effects"] = result.input_effects()
    if isinstance(result, Comparison):
        tables |= {"tests": result.tests, "changes": result.changes()}
    if isinstance(result, Group):
        own = {name: edge_table(network) for name, network in result.subjects.items()}
        tables["subjects"] = pd.concat(own.values(), ignore_index=True)
        names = pd.Index(list(own), tupleize_cols=False).repeat([len(edges) for edges in own.values()])
        tables["subjects"].insert(0, "subject", names)
        tables |= {"between": edge_table(result.between, "contemporaneous")} if result.between else {}
    return tables | {"outliers": result.outliers}


def state_table(result: RecurringStates) -> pd.DataFrame:
    """Each row's state, and the probability of each state."""
    when = when_columns(np.arange(result.context.n_rows), result.context)
    return pd.DataFrame(
        when
        | {"state": result.labels}
        | {f"probability_{k}": column.to_numpy() for k, column in result.probabilities.items()}
    )


def score_table(result: Result) -> pd.DataFrame | None:
    """From `track`: each row's score, and the series that contributes most to it."""
    if not (isinstance(result, NetworkSeries) and result.row_scores):
        return None
    table, shares = result.scores, np.nan_to_num(result.row_scores.shares)
    table.insert(1, "time", table.index)
    leading = np.full(len(table), -1)
    leading[len(table) - len(shares) :] = np.where(shares.any(axis=1), shares.argmax(axis=1), -1)
    names = pd.Series([*result.names, None], dtype=object).to_numpy()
    return table.assign(series=names[leading]).reset_index(drop=True)


def overview(result: Result) -> dict[str, Any]:
    """What the tables leave unsaid."""
    return {
        "call": result.context.call,
        "series": result.names,
        "rows": result.context.n_rows,
        "transforms": result.transforms,
        **({"networks": len(result)} if isinstance(result, NetworkSeries) else {"lags": result.lags}),
        **({"p_value": result.p_value} if isinstance(result, Comparison) else {}),
        "findings": findings(result),
        "preparation": preparation(result),
    }


def connectedness_table(shares: Connectedness) -> pd.DataFrame:
    """A row for each series (and band): the share that it takes from each source, and then its sums.

    Any intervals are given for the sums.
    """
    parts = []
    for name, band in {"all": shares, **shares.bands}.items():
        table = pd.concat([band.table, band.from_others, band.to_others, band.net], axis=1)
        for suffix, end in (("_low", band.low), ("_high", band.high)):
            if end:
                sums = pd.concat([end.from_others, end.to_others, end.net], axis=1)
                table = pd.concat([table, sums.add_suffix(suffix)], axis=1)
        table.insert(0, "target", band.table.index, allow_duplicates=True)
        if shares.bands:
            table.insert(0, "band", name, allow_duplicates=True)
        parts.append(table)
    return pd.concat(parts, ignore_index=True)


def connectedness_overview(shares: Connectedness) -> dict[str, Any]:
    """The same for JSON, in which `table[target][source]` is a share."""
    sums = {name: getattr(shares, name) for name in ("total", "to_others", "from_others", "net")}
    bands = {name: connectedness_overview(band) for name, band in shares.bands.items()}
    ends = {name: connectedness_overview(end) for name, end in (("low", shares.low), ("high", shares.high)) if end}
    return sums | {"table": shares.table.to_dict("index")} | ({"bands": bands} if bands else {}) | ends
