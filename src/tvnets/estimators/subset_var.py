"""The default estimator."""

from tvnets.core.docstrings import with_shared_docs
from tvnets.core.model import Estimate
from tvnets.data.panel import Panel
from tvnets.estimators.base import BatchEstimator
from tvnets.estimators.shared_docs import BATCH_DOCS
from tvnets.estimators.unpenalised import Subset
from tvnets.fitting.em import fit_em
from tvnets.fitting.whole_model import with_residuals


@with_shared_docs(BATCH_DOCS)
class SubsetVAR(Subset, BatchEstimator):
    """A sparse VAR by tests and a refit, as `tvnets.fit` does it, but with no transforms or cleaning.

    Use it when you want the right edges and unshrunk weights. It fills gaps (NaN), and down-weights wild rows.

    Parameters
    ----------
    fdr : float, default 0.05
        At most this share of the edges of each kind is expected to be false.
    standardize : bool, default True
        Changes nothing, because the result does not depend on units.

    References
    ----------
    Lütkepohl, H. (2005). New Introduction to Multiple Time Series Analysis. Springer.

    Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful approach
    to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.stationary(n_series=5, rows=1000)
    >>> fitted = tvnets.SubsetVAR(lags=1).fit(made.data)
    >>> tvnets.simulate.edge_f1(fitted.coef_, made.truth.coef)
    1.0
    """

    allows_gaps = True

    def _fit(self, panel: Panel, lags: int) -> Estimate:
        fit = fit_em(panel, lags, self.estimate)
        return with_residuals(fit.estimate, fit.moments if self.fit_intercept else fit.moments.about_zero())
