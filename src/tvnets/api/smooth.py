"""A network that drifts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tvnets.api.batch import BatchFit
from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import prepare_data
from tvnets.api.row_methods import row_method, row_series
from tvnets.core.arrays import Floats, Ints
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.model import Estimate
from tvnets.core.threads import each, using_threads
from tvnets.data.lengths import Length
from tvnets.estimators.quantile_var import QUANTILE
from tvnets.estimators.registry import METHODS, choose_method
from tvnets.estimators.tvp_var import FORGETTING
from tvnets.fitting.drift import Drift
from tvnets.fitting.drift_by_kind import Bandwidths
from tvnets.fitting.rolling import rolling_estimates, window_moments
from tvnets.fitting.slices import Slices
from tvnets.preprocessing.transforms import Transform
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store
from tvnets.solvers.least_squares import StackedFits, fit_many_least_squares

# The step by which a method that needs lags finds the contemporaneous network of its residuals.
BAND_TESTS_PER_SPAN = 4  # of the rows that a network rests on
FOR_RESIDUALS = {"lasso": "subset", "group-lasso": "subset", "nets": "space"}


@with_shared_docs(SHARED_DOCS)
def smooth(
    data: Data,
    *,
    method: str = "subset",
    bandwidth: Length | None = "auto",
    window: Length | None = None,
    kernel: str = "epanechnikov",
    every: Length | None = None,
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    alpha: float | None = None,
    quantile: float = QUANTILE,
    forgetting: tuple[float, float] = FORGETTING,
    factors: int | str = 0,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    align: bool | None = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> NetworkSeries:
    """Follow a network that changes gradually. For sudden changes use `segment`, and for a live feed `track`.

    Transforms, lags, row weights and filled gaps come from all the rows, also with a `window`: only `track` is
    strictly causal.

    Parameters
    ----------
    method : str, default "subset"
        Any of `fit`'s methods, of which `"quantile"` needs a `window`. Also `"tvp-var"`, the Kalman filter of
        Antonakakis, Chatziantoniou and Gabauer, which needs neither a window nor a bandwidth.
    quantile : float, default 0.5
        For `method="quantile"`, the quantile of each series that its equation predicts.
    forgetting : pair of float, default (0.99, 0.96)
        For `method="tvp-var"`, the weight that the past keeps at each row: in the coefficients, and in the covariance.
    bandwidth : int, duration or "auto", default "auto"
        The half-width of a kernel that weighs rows on both sides by their distance in time, as rows or a duration
        such as `"200D"`. By default Granger edges, contemporaneous edges and the innovations' scales each get their
        own, by cross-validation. Each network's `settings` has all three.
    window : int or duration, optional
        Instead, give equal weight to this many rows, or this duration, up to and including each row.
    kernel : str, default "epanechnikov"
        Also `"tricube"`, `"uniform"`, or `"gaussian"`, whose bandwidth is its standard deviation.
    every : int or duration, optional
        The step between networks. By default there are 100 to 500, and one a row for a dense method in a window
        and for the TVP-VAR.

    Returns
    -------
    NetworkSeries
        The networks along time.

    References
    ----------
    Zhou, S., Lafferty, J. and Wasserman, L. (2008). Time varying undirected graphs. Proceedings of the Conference
    on Learning Theory, 455–466.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.drifting(n_series=4, rows=2000, parents=1)
    >>> series = tvnets.smooth(made.data, bandwidth=400, every=100)
    >>> tvnets.simulate.edge_f1(series.at(row=0).coef, made.at(0).coef)
    1.0
    """
    call, options = call_text(smooth, locals()), SharedOptions.of(locals())
    chosen = choose_method("smooth", method, options.lags, options.factors, alpha)
    drift = Drift(bandwidth, window, kernel, every, keep_residuals=not chosen.published)
    runner = row_method(chosen, drift, quantile, forgetting)
    with using_threads(n_jobs):
        prepared = prepare_data(data, options, chosen)
        if runner:
            return row_series(runner, prepared, drift, call)
        batch = BatchFit.of(prepared, chosen, alpha).prewhitened()
        prepared, panel, times = batch.data, batch.data.panel, prepared.table.times
        if chosen.textbook:
            batch = batch.allowing_for_volatility(drift.span(times))
        pilot, tune, notes = batch.pilot, batch.solver_near, batch.notes()
        if window is None and drift.bandwidth is None:
            second = METHODS.get(FOR_RESIDUALS.get(method, ""))
            residual = replace(batch, runner=second.build(lags=0, fdr=fdr)) if second else batch
            rows, estimates, widths = drift.smoothed_by_kind(
                panel, prepared.lags, pilot.working, times, tune, residual.solver_near
            )
            store = Store(_reported(batch, rows, estimates))
            notes.append(_bandwidth_note(kernel, widths, prepared.lags, len(times)))
        elif window is None:
            rows, estimates, width = drift.smoothed(panel, prepared.lags, pilot.working, times, tune)
            store = Store(_reported(batch, rows, estimates))
            notes.append(f"Rows were weighted by the {kernel} kernel, with a bandwidth of {width:,.0f} rows, as given.")
        else:
            firsts, stops = drift.windows(panel, prepared.lags, times, dense=chosen.textbook)
            rows, windows = stops - 1, window_moments(panel, prepared.lags, pilot.working, firsts, stops)
            if chosen.textbook and panel.inputs is None:
                store = _least_squares(windows, fdr, pilot.working.sandwich)
            else:
                estimates = rolling_estimates(windows, len(rows), tune, drift.keep_residuals)
                store = Store(_reported(batch, rows, estimates, firsts))
            notes.append(drift.window_note)
        return NetworkSeries(store, rows, prepared.context(call, notes))


def _reported(
    batch: BatchFit, rows: Ints, estimates: Iterator[Estimate], firsts: Ints | None = None
) -> Iterator[Estimate]:
    """The networks at `rows` as a result shows them. `firsts` are where their windows start, if they have any.

    Neighbours rest on much the same rows, so they share one test of their frequencies. A window's looks only back.
    """
    data, panel = batch.data, batch.data.panel
    if not (batch.is_default and data.may_lose_edges):
        yield from map(data.unfiltered, estimates)
        return
    done = 0
    for first in estimates:
        assert first.residuals
        span = min(int(first.residuals.rows / panel.usable(data.lags) * panel.n_rows) + 1, panel.n_rows)
        stop = int(rows.searchsorted(rows[done] + span / BAND_TESTS_PER_SPAN))
        run, at = [first, *islice(estimates, stop - done - 1)], rows[done:stop]
        starts = np.clip(at - span // 2, 0, panel.n_rows - span) if firsts is None else firsts[done:stop]
        parts = list(map(panel.between, starts.tolist(), (starts + span if firsts is None else at + 1).tolist()))
        coef, precision = (
            np.sum([getattr(each.model, part) for each in run], axis=0) for part in ("coef", "precision")
        )
        tested = parts[len(parts) // 2 if firsts is None else 0]
        edges = data.band_edges(replace(first.model, coef=coef, precision=precision), tested)
        yield from (data.unfiltered(each, edges, part) for each, part in zip(run, parts, strict=True))
        done = stop


def _bandwidth_note(kernel: str, widths: Bandwidths, lags: int, rows: int) -> str:
    first, second, third = (f"{width:,.0f} rows" if width < rows else "the whole record" for width in widths)
    return (
        f"Rows were weighted by the {kernel} kernel. Cross-validation chose a bandwidth of {first} for "
        f"{'Granger edges' if lags else 'the means'}, {second} for contemporaneous edges, and {third} for the size "
        "of the shocks."
    )


def _least_squares(batches: Iterator[Slices], fdr: float, sandwich: Floats | None) -> Store:
    store, settings = Store(), {"fdr": fdr}
    if sandwich is not None:
        settings["pair_inflation"] = float(sandwich[1].mean())
    for fits, rows in each(_fit_batch, batches):
        store.extend(fits, rows, settings)
    return store


def _fit_batch(windows: Slices) -> tuple[StackedFits, Floats]:
    rows = windows.totals[:, 1]
    observed = 1.0 if windows.missing is None else 1 - windows.missing / rows[:, None, None]
    return fit_many_least_squares(
        windows.layout, windows.means, windows.scatters / rows[:, None, None], rows, observed, windows.sandwich
    ), rows
