"""Any batch estimator, made to drift."""

from functools import partial
from typing import Any, Self

from sklearn.base import clone

from tvnets.core.threads import using_threads
from tvnets.data.lengths import Length
from tvnets.estimators.base import BatchEstimator, SeriesEstimator
from tvnets.fitting.drift import Drift
from tvnets.fitting.em import folds
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store


class KernelSmoothed(SeriesEstimator):
    """An estimator applied to kernel-weighted moments at each time. Use it for networks that change gradually.

    Around `GraphicalLasso` it is Zhou, Lafferty and Wasserman's method, and around `NeighborhoodSelection` Kolar and
    Xing's.

    Parameters
    ----------
    estimator : estimator
        Any of the batch estimators.
    bandwidth : int or duration, optional
        The kernel's half-width (for `"gaussian"`, its standard deviation), as rows or a duration. By default it is
        cross-validated.
    kernel : str, default "epanechnikov"
        Also `"tricube"`, `"uniform"` or `"gaussian"`.
    every : int or duration, optional
        The step between networks. By default there are about 100.

    Attributes
    ----------
    series_ : NetworkSeries
        The networks along time.
    bandwidth_ : float
        The bandwidth that was used, in rows.
    lags_ : int
        The order that was used.
    n_features_in_ : int
        The number of series.
    feature_names_in_ : ndarray
        Their names, if `X` had columns named by strings.

    References
    ----------
    Zhou, S., Lafferty, J. and Wasserman, L. (2008). Time varying undirected graphs. Proceedings of the Conference
    on Learning Theory, 455–466.

    Kolar, M. and Xing, E. P. (2011). On time varying undirected graphs. Proceedings of the 14th International
    Conference on Artificial Intelligence and Statistics.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.drifting(n_series=4, rows=2000, parents=1)
    >>> fitted = tvnets.KernelSmoothed(tvnets.LassoVAR(lags=1), bandwidth=400, every=100).fit(made.data)
    >>> tvnets.simulate.edge_f1(fitted.series_.at(row=0).coef, made.at(0).coef)
    1.0
    """

    def __init__(
        self,
        estimator: BatchEstimator,
        bandwidth: Length | None = None,
        kernel: str = "epanechnikov",
        every: Length | None = None,
    ) -> None:
        self.estimator, self.bandwidth, self.kernel, self.every = estimator, bandwidth, kernel, every

    def fit(self, X: Any, y: None = None) -> Self:
        """Estimate the networks along time.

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
        >>> tvnets.KernelSmoothed(tvnets.SubsetVAR(lags=1), bandwidth=200, every=100).fit(data).bandwidth_
        200.0
        """
        drift, inner = Drift(self.bandwidth, None, self.kernel, self.every), clone(self.estimator)
        self._values(X, least_rows=2)
        with using_threads(None):
            panel, lags, context = inner._open(X)
            self.lags_ = lags
            tune = partial(inner.solver_near, folds=partial(folds, panel, lags, None))
            rows, estimates, self.bandwidth_ = drift.smoothed(panel, lags, None, context.times, tune)
            self.series_ = NetworkSeries(Store(estimates), rows, context)
        return self
