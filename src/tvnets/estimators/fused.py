"""What the penalised break estimators share: from their candidate rows to screened breaks and a network per regime."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from tvnets.changepoint.dating import FDR
from tvnets.changepoint.limits import RegimeLimits, usual_min_length
from tvnets.changepoint.paths import Lines
from tvnets.changepoint.regimes import Segmentation, fit_regimes
from tvnets.changepoint.scan import BreakScan
from tvnets.core.checks import non_negative, probability, whole_number
from tvnets.core.design import Design
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.threads import using_threads
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.estimators.base import SeriesEstimator
from tvnets.fitting.em import RobustFit, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.lags import choose_order
from tvnets.fitting.passes import gather
from tvnets.noise.outlier_records import Records, no_records
from tvnets.results.segmented import series_of

MAX_SOURCES = 1000  # series × lags: a Newton step costs the cube of this, for each jump of each target
AUTO_SOURCES, AUTO_LAGS = 128, 3  # where the order is automatic, paths take that many sources, or else that many lags
COPIES = 5  # of the lagged rows in memory at once: as gathered, scaled, and a solver's columns of them


class FusedEstimator(SeriesEstimator):
    """A subclass gives `__init__`, `_propose` and `_estimate`."""

    max_lags: int | None = None
    tol: float
    significance: float
    min_length: int | None
    max_breaks: int | None
    fdr: float
    standardize: bool
    fit_intercept: bool

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the breaks, and the network between each two.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, series)
            The series, with rows in time order.
        y : None
            Ignored. Pipelines pass it.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> len(tvnets.SparseGroupBreaks(lags=1).fit(data).series_.breaks)
        0
        """
        with using_threads(None):
            panel, lags, context = self._open(X)
            found = self._segment(panel, lags, None, no_records())
            # A regime may have more lags than the whole, and its forecasts need that many rows.
            deepest = max(estimate.model.lags for estimate in found.estimates)
            self.series_ = series_of(found, replace(context, tail=self._values(X)[-deepest - 1 :]))
        return self

    @staticmethod
    def search_lags(panel: Panel, lags: int) -> int:
        """The order at which `tvnets.segment` has this method look for breaks.

        Parameters
        ----------
        panel : Panel
            The prepared rows.
        lags : int
            The order that was chosen for all of them.

        Returns
        -------
        int
            For these methods, `lags` itself.
        """
        return lags

    def segment(self, panel: Panel, pilot: RobustFit, lags: int, outliers: Records) -> Segmentation:
        """What `tvnets.segment` calls in place of `fit`, on rows that it has prepared.

        Parameters
        ----------
        panel : Panel
            The rows.
        pilot : RobustFit
            The default fit of all the rows, which weights them and fills their gaps.
        lags : int
            The order for all the rows.
        outliers : structured array
            The outliers that were found in them, whose jumps and shocks help to date breaks.

        Returns
        -------
        Segmentation
            The breaks, each regime's estimate, and the changed edges.
        """
        return self._segment(panel, lags, pilot, outliers)

    def _propose(self, scan: BreakScan, design: Design) -> list[int]:
        """Solve the penalised problem, keep its minimiser, and return its candidate rows."""
        raise NotImplementedError

    def _estimate(self, rows: Panel, moments: Moments) -> Estimate:
        """One regime's network."""
        raise NotImplementedError

    def _segment(self, panel: Panel, lags: int, pilot: RobustFit | None, outliers: Records) -> Segmentation:
        """Without a `pilot` the penalised problem is solved on the rows as they are."""
        self._check_options()
        self._check_size(panel, lags)
        # A penalty cannot be chosen on the few rows that the scan allows at a record's ends.
        limits = RegimeLimits.of(panel, lags, self.min_length or usual_min_length(panel, lags))
        scan = BreakScan(panel, pilot or fit_em(panel, lags, default_solver(FDR)), limits, outliers)
        near = self._propose(scan, gather(panel, lags, pilot.working if pilot else None))
        found = scan.find(self.significance, self.max_breaks, near)
        return fit_regimes(panel, found, partial(self.fit_regime, lags), self.fdr)

    def fit_regime(self, lags: int, rows: Panel) -> RobustFit:
        """What `tvnets.segment` calls for the network of one regime.

        Parameters
        ----------
        lags : int
            The order, unless each regime gets its own.
        rows : Panel
            The regime's rows.

        Returns
        -------
        RobustFit
            The estimate, and the moments behind it.
        """
        pilot = fit_em(rows, choose_order(rows, self.max_lags) if self.lags == "auto" else lags, default_solver(FDR))
        estimate = self._estimate(rows, pilot.moments)
        return replace(pilot, estimate=replace(estimate, settings={**estimate.settings, "fdr": self.fdr}))

    def _regressions(self, design: Design) -> Lines:
        recent = design.with_lags(self._path_lags(design.n_series, design.lags))
        return Lines.of(recent, self.standardize, self.fit_intercept)

    def _path_lags(self, n_series: int, lags: int) -> int:
        """Deep lags are weak, yet each raises the penalty and the cost. Tests and regimes still have them all."""
        return min(lags, max(AUTO_SOURCES // n_series, AUTO_LAGS)) if self.lags == "auto" else lags

    def _check_size(self, panel: Panel, lags: int) -> None:
        name, way_out = type(self).__name__, 'Use fewer series or lags, or segment(method="scan").'
        if (sources := panel.n_series * max(self._path_lags(panel.n_series, lags), 1)) > MAX_SOURCES:
            raise DataError(f"{name} takes {MAX_SOURCES:,} coefficients for each series, not {sources:,}. {way_out}")
        size = 8 * COPIES * panel.usable(lags) * Layout(panel.n_series, lags).width
        check_memory(size, f"{name} holds all rows in memory, and", way_out)

    def _check_options(self) -> None:
        probability("significance", self.significance)
        probability("fdr", self.fdr)
        non_negative("tol", self.tol)
        for name, least in (("max_breaks", 0), ("min_length", 2), ("max_lags", 1)):
            if getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least)


def jump_penalty(name: str, value: float) -> float:
    if not non_negative(name, value):
        raise DataError(f"{name}=0 gives every row coefficients of its own. Make it positive, or leave it out.")
    return float(value)
