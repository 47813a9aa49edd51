"""Regimes and the breaks between them, as a result."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from tvnets.changepoint.changes import significant_changes
from tvnets.changepoint.regimes import Segmentation
from tvnets.core.events import Change
from tvnets.core.model import Estimate
from tvnets.results.context import Context
from tvnets.results.long_run import long_run_errors
from tvnets.results.series import NetworkSeries
from tvnets.results.significance import fisher
from tvnets.results.stack import Stack


def series_of(found: Segmentation, context: Context) -> NetworkSeries:
    findings = found.findings
    rows = [0, *(each.row for each in findings.breaks)]
    context = replace(context, tested_rows=findings.tested_rows, drifting=findings.drifting, fitted_evenly=True)
    long_run = long_run_changes(found.estimates, [(row, k, k + 1) for k, row in enumerate(rows[1:])])
    return NetworkSeries(found.estimates, rows, context, findings.breaks, chain(found.changes, *long_run))


def long_run_changes(estimates: list[Estimate], pairs: list[tuple[int, int, int]]) -> Iterator[Iterator[Change]]:
    """For each row, and the positions of the estimates before and after it, the long-run edges that differ."""
    if not pairs:
        return
    stacks = [Stack.of(estimate, np.arange(estimate.model.n_series)) for estimate in estimates]
    tests = [long_run_errors(stack) for stack in stacks]
    for row, *sides in pairs:
        weights = [tests[k][0][0] for k in sides]
        # A regime that lacks a pair's edges seems sure of their absence, but knows no more than its rows allow.
        variance = sum(np.maximum(tests[k][1][0] ** 2, 2 / stacks[k].rows[0]) for k in sides)
        statistic = (fisher(weights[1]) - fisher(weights[0])) ** 2 / variance
        yield significant_changes(row, "long_run", statistic, 1, weights, float(stacks[sides[0]].fdr[0]))
