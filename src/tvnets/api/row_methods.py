"""How `fit` and `smooth` run the published methods that need rows and not moments: the quantile VAR and the TVP-VAR."""

from typing import Any

import numpy as np

from tvnets.api.prepared_data import PreparedData
from tvnets.core.design import Design
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.data.lengths import rows_in
from tvnets.data.limits import check_memory
from tvnets.estimators.quantile_var import QUANTILE, QuantileVAR
from tvnets.estimators.registry import Method
from tvnets.estimators.tvp_var import FORGETTING, TVPVAR
from tvnets.estimators.unpenalised import LeastSquares
from tvnets.fitting.drift import Drift
from tvnets.fitting.em import check_rows, fit_em
from tvnets.fitting.passes import gather
from tvnets.results.network import Network
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store


def row_method(method: Method, drift: Drift | None, quantile: float, forgetting: Any = FORGETTING) -> Any:
    """The method's runner if it needs rows, and otherwise None. `drift` has the options of `smooth`."""
    for owner, name, value, default in (
        ("quantile", "quantile", quantile, QUANTILE),
        ("tvp-var", "forgetting", forgetting, FORGETTING),
    ):
        if method.name != owner and not np.array_equal(value, default):
            raise DataError(f'{name} is an option of method="{owner}". Choose that method, or leave it out.')
    if drift and method.name == "quantile" and drift.window is None:
        raise DataError('Over time, method="quantile" needs a trailing window, such as window=200.')
    if drift and method.name == "tvp-var" and not (drift.window is None and drift.bandwidth is None):
        raise DataError('method="tvp-var" has no window or bandwidth. Its memory is set by forgetting.')
    return method.build(lags="auto", quantile=quantile, forgetting=forgetting) if method.needs_rows else None


def quantile_network(runner: QuantileVAR, data: PreparedData, call: str) -> Network:
    store = _quantile_fits(runner, data, np.array([data.panel.start]), np.array([data.panel.stop]))
    return Network(store[0], data.context(call, [_quantile_note(runner)]))


def row_series(runner: QuantileVAR | TVPVAR, data: PreparedData, drift: Drift, call: str) -> NetworkSeries:
    times = data.table.times
    if isinstance(runner, QuantileVAR):
        firsts, stops = drift.windows(data.panel, data.lags, times, dense=True)
        notes = [_quantile_note(runner), drift.window_note]
        return NetworkSeries(_quantile_fits(runner, data, firsts, stops), stops - 1, data.context(call, notes))
    if data.panel.n_trials > 1:
        raise DataError('method="tvp-var" follows one run of rows, and cannot pool trials. Use align=False.')
    store, every = Store(), 1 if drift.every is None else rows_in("every", drift.every, times)
    rows, fits, worth = runner.fits(_lagged(data), every)
    store.extend(fits, worth, runner.settings | {"fdr": data.options.fdr})
    note = "Each network is the TVP-VAR's after its own row. The filter starts from least squares on all the rows."
    return NetworkSeries(store, rows, data.context(call, [note]))


def _quantile_fits(runner: QuantileVAR, data: PreparedData, firsts: Any, stops: Any) -> Store:
    store = Store()
    for fits, rows in runner.fits(_lagged(data), firsts, stops):
        store.extend(fits, rows, runner.settings | {"fdr": data.options.fdr})
    return store


def _quantile_note(runner: QuantileVAR) -> str:
    note = f"Each equation is a regression for the {runner.quantile:g} quantile."
    if runner.quantile != QUANTILE:
        note += (
            " As published, the residuals are not centred. Away from the median that alone makes series seem to move "
            "together, and raises their connectedness."
        )
    return note


def _lagged(data: PreparedData) -> Design:
    """All the lagged rows, with any gaps filled under least squares."""
    panel, lags = data.panel, data.lags
    check_rows(panel, lags)
    check_memory(40.0 * panel.usable(lags) * Layout(panel.n_series, lags).width, "Holding all rows", "Use fewer.")
    lagged = gather(panel, lags)
    if lagged.filled is None:
        return lagged
    return gather(panel, lags, fit_em(panel, lags, LeastSquares().estimate, weigh=False).working)
