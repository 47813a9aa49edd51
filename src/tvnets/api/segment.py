"""A network for each regime, and the breaks between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import PreparedData, prepare_data
from tvnets.changepoint.limits import rows_for, usual_min_length
from tvnets.changepoint.regimes import Segmentation, fit_regimes, regimes
from tvnets.core.checks import one_of, probability, whole_number
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.threads import using_threads
from tvnets.data.lengths import Length, as_length, rows_in
from tvnets.data.panel import Panel
from tvnets.estimators.registry import choose_method
from tvnets.estimators.unpenalised import LeastSquares
from tvnets.fitting.em import LEAST_FIT_ROWS, RobustFit, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.reporting import reported_changes
from tvnets.fitting.robust_tests import with_robust_tests
from tvnets.fitting.whole_model import with_residuals
from tvnets.noise.outlier_records import JUMP, Records
from tvnets.noise.outlier_rule import FAULT_JUMPS
from tvnets.preprocessing.transforms import Transform
from tvnets.results.segmented import series_of
from tvnets.results.series import NetworkSeries


class SegmentMethod(Protocol):
    """What `segment` asks of a method's class. `Scan` documents each."""

    @staticmethod
    def search_lags(panel: Panel, lags: int) -> int: ...

    def segment(self, panel: Panel, pilot: RobustFit, lags: int, outliers: Records) -> Segmentation: ...

    def fit_regime(self, lags: int, rows: Panel) -> RobustFit: ...


@with_shared_docs(SHARED_DOCS)
def segment(
    data: Data,
    *,
    method: str = "scan",
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    significance: float = 0.01,
    min_length: Length | None = None,
    max_breaks: int | None = None,
    fdr: float = 0.05,
    alpha: float | None = None,
    refit: str | None = None,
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
    """Find when the network changed, in what way, and what it was in between. For gradual change, use `smooth`.

    Parameters
    ----------
    method : str, default "scan"
        `"scan"` tests for breaks in the lagged effects, the correlations, the scales and the levels.
        `"piecewise-nets"`, `"sparse-group"`, `"parsimonious"` and `"td-lasso"` are the penalised methods.
    lags : int or "auto", default "auto"
        The order of the autoregression. `"auto"` gives each regime its own, and 0 treats rows as independent.
    significance : float, default 0.01
        The chance of any false break.
    min_length : int or duration, optional
        The shortest regime, in rows or as a duration such as `"200D"`. By default 24 rows with one lag, and more
        with more lags, though the first and the last regime may then be as short as a fit allows (5 + lags
        observations).
    max_breaks : int, optional
        Keep only so many breaks: the surest, which need not be the largest.
    fdr : float, default 0.05
        At most this share of the edges of each kind, and of the listed changes, is expected to be false.
    refit : "ols", optional
        Report dense least-squares fits of the regimes, as the connectedness literature does.

    Returns
    -------
    NetworkSeries
        A network for each regime, with the table of `breaks` and the edges that changed at each.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.jumping(n_series=6, rows=1000, breaks=[400])
    >>> series = tvnets.segment(made.data)
    >>> len(series.networks)
    2
    >>> series.breaks["row"].round(-2).tolist()
    [400]
    """
    call, options = call_text(segment, locals()), SharedOptions.of(locals())
    chosen = choose_method("segment", method, options.lags, options.factors, alpha)
    if refit is not None:
        one_of("refit", refit, ["ols"])
        if options.factors != 0:
            raise DataError('refit="ols" cannot hold factors fixed, so leave one of the two out.')
    options.check_known_edges(refit)
    significance = probability("significance", significance)
    max_breaks = None if max_breaks is None else whole_number("max_breaks", max_breaks)
    if min_length is not None:
        as_length("min_length", min_length)
    with using_threads(n_jobs):
        prepared = prepare_data(data, options, chosen, breaks=None)
        panel, automatic = _searched(prepared), prepared.options.lags is None
        order = chosen.load().search_lags(panel, prepared.lags) if automatic else prepared.lags
        shortest = _shortest(prepared, prepared.lags if refit else order, min_length, refit)
        pilot, default = (
            fit_em(panel, order, default_solver(options.fdr, prepared.factors)),
            not (refit or chosen.published),
        )
        capped = bool(default and prepared.options.lags and pilot.working.serial)
        if capped and (prepared := prepared.prewhitened(None)).prewhitening:
            panel = _searched(prepared)
            pilot = fit_em(panel, order, default_solver(options.fdr, prepared.factors))
        build = partial(
            chosen.build,
            max_lags=options.max_lags,
            significance=significance,
            min_length=shortest,
            max_breaks=max_breaks,
            fdr=options.fdr,
            alpha=alpha,
            factors=prepared.factors,
        )
        runner: SegmentMethod = build(lags="auto" if automatic or prepared.prewhitening else order)
        found = runner.segment(panel, pilot, prepared.lags, prepared.preprocessed.outliers)
        if refit:
            found = _dense(found, prepared)
        elif automatic or capped:
            # A penalised method's regimes need the paths that its search found.
            prepared, found = _prewhitened(prepared, found, runner if automatic else build(lags="auto"))
        if prepared.may_lose_edges:
            found = _reported(found, prepared, default)
        return series_of(found, prepared.context(call, prepared.notes_on(pilot)))


def _searched(prepared: PreparedData) -> Panel:
    """The panel, in which a series that jumps more often than there and back counts as having no mean.

    A filter with a stop band rings at either end of the record, so those rows are left out.
    """
    outliers, kept, panel = prepared.preprocessed.outliers, prepared.preprocessed.recipe.kept, prepared.panel
    jumps = np.bincount(outliers["series"][outliers["kind"] == JUMP], minlength=len(prepared.table.names))[kept]
    if prepared.prewhitening and len(prepared.prewhitening.stopped):
        ringing = min(2 * prepared.prewhitening.order, panel.n_rows // 10)
        panel = panel.between(panel.start + ringing, panel.stop - ringing)
    return replace(panel, walks=tuple(sorted({*panel.walks, *np.flatnonzero(jumps > FAULT_JUMPS).tolist()})))


def _shortest(prepared: PreparedData, lags: int, min_length: Length | None, refit: str | None) -> int | None:
    """The shortest regime in rows, or None where it is left to the method."""
    panel = prepared.panel
    observations = (
        LEAST_FIT_ROWS + lags + (Layout(panel.n_series, lags).with_inputs(panel.inputs).width if refit else 0)
    )
    least = max(2, rows_for(panel, lags, observations))
    if min_length is None:
        return max(least, usual_min_length(panel, lags)) if refit else None
    rows = rows_in("min_length", min_length, prepared.table.times)
    if rows < least:
        fit = f"least squares on {panel.n_series} series" if refit else "a fit"
        raise DataError(f"min_length is {rows} rows, but {fit} with {lags} lags needs {least}. Make it longer.")
    return rows


def _prewhitened(
    prepared: PreparedData, found: Segmentation, runner: SegmentMethod
) -> tuple[PreparedData, Segmentation]:
    """The same regimes fitted again, if more series need prewhitening now that the breaks are known."""
    after = prepared.prewhitened([each.row for each in found.findings.breaks])
    if after is prepared:
        return prepared, found
    fit = partial(runner.fit_regime, prepared.lags)
    return after, fit_regimes(after.panel, found.findings, fit, prepared.options.fdr, prepared.factors)


def _reported(found: Segmentation, prepared: PreparedData, default: bool) -> Segmentation:
    """The regimes and their changes, written for the series before they were prewhitened."""
    parts = regimes(prepared.panel, found.findings.breaks)
    estimates = list(
        map(prepared.reported, found.estimates, parts) if default else map(prepared.unfiltered, found.estimates)
    )
    changes = [
        change
        for part, sides in zip(parts[1:], pairwise(estimates), strict=True)
        for change in reported_changes((each for each in found.changes if each.row == part.start), *sides)
    ]
    return replace(found, estimates=estimates, changes=changes)


def _dense(found: Segmentation, prepared: PreparedData) -> Segmentation:
    """Least-squares fits of the same regimes. The changes stay those of the sparse fits, whose tests are sharper."""
    fits = [
        with_robust_tests(
            rows, fit_em(rows, min(sparse.model.lags, prepared.lags), LeastSquares().estimate, weigh=False)
        )
        for rows, sparse in zip(regimes(prepared.panel, found.findings.breaks), found.estimates, strict=True)
    ]
    estimates = [with_residuals(fit.estimate, fit.moments, published=True) for fit in fits]
    return replace(found, estimates=estimates)
