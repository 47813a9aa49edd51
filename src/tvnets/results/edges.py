"""The edges of each kind, with their intervals and tests."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.checks import one_of
from tvnets.core.false_discovery import discoveries
from tvnets.core.linalg import partial_correlation
from tvnets.results.context import Context
from tvnets.results.long_run import long_run_errors
from tvnets.results.significance import (
    Z_95,
    correlation_interval,
    fisher,
    implied_rows,
    p_value,
    source_weights,
)
from tvnets.results.stack import Stack

EDGE_KINDS = ("granger", "contemporaneous", "long_run")


class Edges(NamedTuple):
    """One entry per edge, with networks given by position, and series by position among all input series."""

    network: Ints
    source: Ints
    target: Ints
    weight: Floats
    strength: Floats
    low: Floats
    high: Floats
    p_value: Floats


def check_kind(kind: str) -> None:
    one_of("kind", kind, EDGE_KINDS)


def find_edges(stacks: Iterable[Stack], kind: str) -> Edges:
    """The edges of each network in turn, strongest first."""
    check_kind(kind)
    find = {"granger": _granger, "contemporaneous": _contemporaneous, "long_run": _long_run}[kind]
    parts, done = [], 0
    for stack in stacks:
        edges = find(stack)
        order = np.lexsort((-edges.strength, edges.network))
        edges = Edges(edges.network + done, stack.kept[edges.source], stack.kept[edges.target], *edges[3:])
        parts.append([column[order] for column in edges])
        done += len(stack.rows)
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def edge_columns(edges: Edges, context: Context) -> dict[str, Any]:
    """The columns of a table of edges."""
    columns = edges._asdict()
    del columns["network"]
    return columns | {"source": context.labels[edges.source], "target": context.labels[edges.target]}


def pair_p_values(stack: Stack, kind: str) -> Floats:
    """A p-value for every pair of series in each network, and 1 on the diagonal."""
    check_kind(kind)
    if kind == "granger":
        p_values = np.minimum(p_value(stack.granger, stack.lags) / source_weights(_links(stack)), 1.0)
    elif kind == "contemporaneous":
        p_values = p_value(stack.contemporaneous)
    else:
        p_values = p_value(_wald(*long_run_errors(stack)))
    np.einsum("tii->ti", p_values)[...] = 1.0
    return p_values


def node_strengths(edges: Edges, kind: str, context: Context) -> pd.DataFrame:
    """The count and the summed strength of one network's edges at each series."""
    columns: dict[str, Any] = {}
    for name, weights in (("degree", None), ("strength", edges.strength)):
        outward, inward = (np.bincount(ends, weights, len(context.names)) for ends in (edges.source, edges.target))
        if kind == "granger":
            columns |= {f"in_{name}": inward, f"out_{name}": outward}
        columns[name] = inward + outward
    return pd.DataFrame(columns, context.labels.rename("series"))


def _links(stack: Stack) -> Bools:
    return np.asarray(stack.coef.any(axis=1) & ~np.eye(stack.precision.shape[-1], dtype=bool))


def _granger(stack: Stack) -> Edges:
    present = _links(stack)
    network, target, source = at = np.nonzero(present)
    weight, margin = stack.coef[network, :, target, source].sum(axis=1), Z_95 * stack.weight_error[at]
    tested = np.minimum(p_value(stack.granger[at], stack.lags) / source_weights(present)[at], 1.0)
    return Edges(network, source, target, weight, stack.strength[at], weight - margin, weight + margin, tested)


def _contemporaneous(stack: Stack) -> Edges:
    network, source, target = at = np.nonzero(np.triu(stack.precision != 0, 1))
    weight, statistic = partial_correlation(stack.precision)[at], stack.contemporaneous[at]
    rows = implied_rows(weight, statistic, stack.rows[network])
    # A shrunk weight beside the test of its refit would claim more rows than it has.
    rows = np.minimum(rows, np.where(stack.penalised, stack.rows, np.inf)[network])
    low, high = correlation_interval(weight, np.maximum(rows - 3, 1) ** -0.5)
    return Edges(network, source, target, weight, np.abs(weight), low, high, p_value(statistic))


def _long_run(stack: Stack) -> Edges:
    correlation, errors = long_run_errors(stack)
    network, source, target = at = np.nonzero(np.triu(correlation != 0, 1))
    weight, error = correlation[at], errors[at]
    tested, n = p_value(_wald(weight, error)), correlation.shape[-1]
    passed = discoveries(tested, n * (n - 1) // 2, stack.fdr, network)
    edges = network, source, target, weight, np.abs(weight), *correlation_interval(weight, error), tested
    return Edges._make(column[passed] for column in edges)


def _wald(correlation: Floats, error: Floats) -> Floats:
    return np.asarray(np.divide(fisher(correlation), error, out=np.zeros_like(error), where=error > 0) ** 2)
