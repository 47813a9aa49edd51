"""The default method of `segment`."""

from dataclasses import dataclass, replace
from functools import partial

from tvnets.changepoint.limits import RegimeLimits
from tvnets.changepoint.regimes import Segmentation, fit_regimes
from tvnets.changepoint.scan import BreakScan, search_order
from tvnets.data.panel import Panel
from tvnets.fitting.em import RobustFit, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.lags import choose_order
from tvnets.fitting.whole_model import with_residuals
from tvnets.noise.outlier_records import Records


@dataclass(frozen=True)
class Scan:
    """Score tests for breaks in coefficients, correlations, scales and levels, then the default fit of each regime."""

    lags: int | str
    """With "auto", each regime gets its own order."""
    max_lags: int | None
    significance: float
    min_length: int | None
    max_breaks: int | None
    fdr: float
    factors: int

    @staticmethod
    def search_lags(panel: Panel, lags: int) -> int:
        """The order at which to look for breaks, where `lags` was chosen for all the rows."""
        return search_order(panel, lags)

    def segment(self, panel: Panel, pilot: RobustFit, lags: int, outliers: Records) -> Segmentation:
        """`pilot` is the default fit of all the rows at the search's order, and `lags` is the order that suits them."""
        limits = RegimeLimits.of(panel, pilot.moments.lags, self.min_length)
        found = BreakScan(panel, pilot, limits, outliers).find(self.significance, self.max_breaks)
        if not found.breaks:
            whole = pilot if lags == pilot.moments.lags else fit_em(panel, lags, default_solver(self.fdr, self.factors))
            return Segmentation([with_residuals(whole.estimate, whole.moments)], found, [])
        return fit_regimes(panel, found, partial(self.fit_regime, lags), self.fdr, self.factors)

    def fit_regime(self, lags: int, rows: Panel) -> RobustFit:
        """One regime's network, with `lags` unless each regime gets its own order."""
        lags = choose_order(rows, self.max_lags) if self.lags == "auto" else lags
        fit = fit_em(rows, lags, default_solver(self.fdr, self.factors))
        return replace(fit, estimate=with_residuals(fit.estimate, fit.moments))
