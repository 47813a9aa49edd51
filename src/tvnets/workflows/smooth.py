"""A network that drifts."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

from tvnets.checks import whole_number
from tvnets.data.lengths import Length
from tvnets.fitting.drift import Drift
from tvnets.fitting.rolling import rolling_estimates, window_moments
from tvnets.model import Estimate
from tvnets.moments import Moments
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store
from tvnets.solvers.least_squares import fit_many_least_squares
from tvnets.threads import each, using_threads
from tvnets.workflows.methods import Method
from tvnets.workflows.study import describe_call

BATCH_CELLS = 2**17


def smooth(
    data: Any,
    *,
    method: str = "subset",
    bandwidth: Length | None = "auto",
    window: Length | None = None,
    kernel: str = "epanechnikov",
    every: Length | None = None,
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Any = "auto",
    fdr: float = 0.05,
    alpha: float | None = None,
    factors: int | str = 0,
    align: bool | None = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> NetworkSeries:
    """Follow a network that changes gradually. For sudden changes use `segment`, and for a live feed `track`.

    The options not listed here are `fit`'s. Transforms, lags, row weights and filled gaps come from all the rows, also
    with a `window`: only `track` is strictly causal.

    Args:
        bandwidth: The half-width of a kernel that weighs rows on both sides by their distance in time, as rows or a
            duration such as `"200D"`. By default it is cross-validated.
        window: Instead, give equal weight to this many rows, or this duration, up to and including each row.
        kernel: `"epanechnikov"`, `"tricube"`, `"uniform"`, or `"gaussian"`, whose bandwidth is its standard deviation.
        every: Rows between networks. By default there are 100 to 500, and one a row for least squares in a window.
    """
    call = describe_call(smooth, locals())
    chosen, drift = Method(method, fdr, alpha), Drift(bandwidth, window, kernel, every)
    whole_number("random_state", random_state)
    with using_threads(n_jobs):
        study = chosen.open(data, lags, max_lags, transform, factors, align, read_options)
        pilot, panel, times = chosen.pilot(study), study.panel, study.prepared.table.times
        tune, notes = partial(chosen.solver_near, study, pilot), study.notes_on(pilot)
        if window is None:
            rows, estimates, width = drift.smoothed(panel, study.lags, pilot.guide, times, tune)
            how = "chosen by cross-validation" if drift.bandwidth is None else "as given"
            notes.append(f"Rows were weighted by the {kernel} kernel, with a bandwidth of {width:,.0f} rows, {how}.")
        else:
            firsts, stops = drift.windows(panel, study.lags, times, dense=chosen.textbook)
            rows, windows = stops - 1, window_moments(panel, study.lags, pilot.guide, firsts, stops)
            if chosen.textbook:
                estimates = _least_squares(windows, max(BATCH_CELLS // pilot.moments.scatter.size, 1))
            else:
                estimates = rolling_estimates(windows, len(rows), tune)
            notes.append(f"Each network comes from the trailing window ({window}) that ends at its own row.")
        return NetworkSeries(Store(estimates), rows, study.context(call, keep_data, notes))


def _least_squares(windows: Iterator[Moments], batch: int) -> Iterator[Estimate]:
    return chain.from_iterable(each(fit_many_least_squares, iter(lambda: list(islice(windows, batch)), [])))
