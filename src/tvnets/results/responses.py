"""One network's response to shocks step by step, and the tidy tables that it shares with the spectra."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import one_of
from tvnets.data.limits import check_memory
from tvnets.fitting.whole_model import WholeModel
from tvnets.preprocessing.transforms import orders_of
from tvnets.results.context import Context
from tvnets.results.intervals import Measures, intervals
from tvnets.results.options import check_horizon
from tvnets.results.systems import Systems, unstable

ROW_BYTES = 100  # a row of a tidy table, with two names and the copies made on the way


def impulse_response(
    systems: Systems,
    context: Context,
    horizon: int,
    method: str,
    standardize: bool,
    cumulative: bool,
    whole: WholeModel | None,
) -> pd.DataFrame:
    """With intervals if there is a `whole` model to draw from."""
    one_of("method", method, ("generalized", "cholesky", "isolated"))
    steps = check_horizon(horizon, 0) + 1
    check_size(steps, context, "Use a shorter horizon.")
    sums = orders_of(context.forms)[systems.series].clip(1, 1 if context.sparse_only else None) * bool(cumulative)
    measure = partial(_responses, method, steps, standardize, sums)
    columns = measure(systems)
    if not np.isfinite(columns["response"]).all():
        raise unstable(f"its responses overflow within {horizon} steps")
    if whole:
        low, high = intervals(measure, whole, systems.rebuilding, columns)
        columns |= {"low": low["response"], "high": high["response"]}
    padded = {name: context.padded(values, series=systems.series) for name, values in columns.items()}
    return tidy("step", np.arange(steps), padded, context)


def _responses(method: str, steps: int, standardize: bool, sums: Ints, systems: Systems) -> Measures:
    """`sums` says how often each target's responses are summed over the steps."""
    with np.errstate(over="ignore", invalid="ignore"):
        responses = np.stack(list(systems.responses(method, steps)), axis=1)
        for done in range(sums.max()):
            responses[:, :, sums > done] = responses[:, :, sums > done].cumsum(axis=1)
        if not standardize:
            responses *= systems.scales[:, None, :, None]
            responses /= systems.scales[:, None, None] if method == "isolated" else 1.0
    return {"response": responses}


def check_size(matrices: int, context: Context, way_out: str) -> None:
    n_rows = matrices * len(context.names) ** 2
    check_memory(ROW_BYTES * n_rows, f"A table of {n_rows:,} lines", way_out)


def tidy(axis: str, points: Any, matrices: Mapping[str, Floats], context: Context) -> pd.DataFrame:
    """Rows in the order of the arrays, so that `reshape(-1, N, N)` gives back matrices with targets in rows."""
    n = len(context.names)
    target, source = np.tile(np.indices((n, n), dtype=np.int32).reshape(2, -1), len(points))
    columns = {axis: np.repeat(points, n * n), "source": context.labels[source], "target": context.labels[target]}
    return pd.DataFrame(columns | {name: values.ravel() for name, values in matrices.items()}, copy=False)
