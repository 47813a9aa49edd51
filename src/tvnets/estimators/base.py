"""What the estimators share: checking the input, and going from rows to moments to a network."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from tvnets.core.arrays import Floats
from tvnets.core.checks import non_negative, whole_or_auto
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.core.threads import using_threads
from tvnets.core.wording import listed
from tvnets.data.clock import across_clock_changes, chronology
from tvnets.data.limits import check_memory, check_size
from tvnets.data.panel import Panel
from tvnets.estimators.moments_method import MomentsMethod, penalties_of
from tvnets.estimators.shared_docs import ROWS_DOCS
from tvnets.fitting.em import check_rows, folds
from tvnets.fitting.lags import choose_order
from tvnets.fitting.passes import accumulate, gather
from tvnets.io.frames import native_times, own_times
from tvnets.io.options import Options
from tvnets.results.context import Context
from tvnets.results.network import Network


class SeriesEstimator(BaseEstimator):
    """An estimator whose `X` has time down the rows and a column for each series."""

    lags: int | str = 0
    least_lags = 0
    allows_gaps = False
    _names: list[Any]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.allows_gaps
        return tags

    @with_shared_docs(ROWS_DOCS)
    def score(self, X: Any, y: None = None) -> float:
        """The mean Gaussian log-likelihood of a row of `X`, given those before it, under the latest network.

        Returns
        -------
        float
            Higher is better, so scikit-learn's searches can use it.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> fitted = tvnets.SubsetVAR(lags=1).fit(data[:400])
        >>> round(fitted.score(data[400:]), 1)
        -4.5
        """
        model = self._latest_model()
        values = self._values(X, reset=False, least_rows=model.lags + 1)
        rows = np.arange(len(values))
        # An online estimator takes rows with a NaN, and its lags start again after each.
        valid_lags = rows - 1 - np.maximum.accumulate(np.where(np.isnan(values).any(axis=1), rows, -1))
        panel = Panel.of(np.nan_to_num(values), valid_lags.astype(np.int32))
        if not panel.usable(model.lags):
            raise DataError("No row of X is complete and has a complete past. Give more rows.")
        return model.log_likelihood(gather(panel, model.lags).moments())

    @with_shared_docs(ROWS_DOCS)
    def predict(self, X: Any) -> Floats:
        """Each row of `X` as the latest network predicts it from the rows before.

        Returns
        -------
        ndarray of shape (rows, series)
            NaN in the first `lags_` rows, which have too little past.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> tvnets.SubsetVAR(lags=1).fit(data[:400]).predict(data[400:]).shape
        (100, 3)
        """
        model = self._latest_model()
        values = self._values(X, reset=False)
        predicted = np.tile(model.intercept, (len(values), 1))
        for lag, coef in enumerate(model.coef, 1):
            predicted[lag:] += values[:-lag] @ coef.T
        predicted[: model.lags] = np.nan
        return predicted

    def _latest_model(self) -> Model:
        check_is_fitted(self)
        network = self.series_.networks[-1] if hasattr(self, "series_") else self.network_
        model: Model = network.estimate.model
        return model

    def _check_labels(self, X: pd.DataFrame, reset: bool) -> None:
        """scikit-learn compares only names that are text, and does not look at the index."""
        names = X.columns.tolist()
        if len({isinstance(name, str) for name in names}) > 1:
            raise DataError("Some columns are named by text, and some are not. Use X.rename(columns=str).")
        if not reset and names != self._names and set(names) == set(self._names):
            raise DataError(f"The columns must be in the order that they had in `fit`: {listed(self._names)}.")
        times = own_times(X.index, Options().guessing_dates()) if self.lags else None
        dated = isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex)
        if dated and chronology(across_clock_changes(times))[0] is not None:
            raise DataError("The rows are not in time order, oldest first. Use X.sort_index(), or tvnets.fit.")

    def _values(self, X: Any, reset: bool = True, least_rows: int = 1) -> Floats:
        """The checked numbers. It records or compares the columns' count and names."""
        if isinstance(X, pd.DataFrame):
            self._check_labels(X, reset)
        finite = "allow-nan" if self.allows_gaps else True
        # scikit-learn's general check of the numbers would take a tenth of a small fit.
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.flags.c_contiguous
        plain = plain and len(X) >= least_rows and X.size > 0 and bool(np.isfinite(X).all())
        try:
            values: Floats = validate_data(
                self,
                X,
                reset=reset,
                skip_check_array=plain,
                dtype=np.float64,
                order="C",
                ensure_all_finite=finite,
                ensure_min_samples=least_rows,
            )
        except ValueError as error:
            if "contains NaN" in str(error):
                raise DataError("X contains NaN. tvnets.fit, segment, smooth and track fill gaps: use them.") from None
            raise DataError(str(error)) from None
        if reset:
            self._names = list(X.columns) if hasattr(X, "columns") else list(range(values.shape[1]))
        return values

    def _open(self, X: Any) -> tuple[Panel, int, Context]:
        """The rows, the lag order, and what a result keeps of them."""
        for name, value in penalties_of(self).items():
            if value is not None:
                non_negative(name, value)
        values, lags = self._values(X, least_rows=2), whole_or_auto("lags", self.lags, self.least_lags)
        check_size(values.shape[1], 1 if lags is None else lags, len(values))
        panel = Panel.of(values)
        lags = choose_order(panel) if lags is None else lags
        check_rows(panel, lags)
        self.lags_ = lags
        times = native_times(X.index) if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(values))
        return panel, lags, Context.plain(self._names, times, values[-lags - 1 :])


class BatchEstimator(MomentsMethod, SeriesEstimator):
    """One network from all the rows. A subclass gives `__init__` and `estimate`, and sees only moments."""

    @with_shared_docs(ROWS_DOCS)
    def fit(self, X: Any, y: None = None) -> Self:
        """Estimate one network from all the rows.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> tvnets.SubsetVAR(lags=1).fit(data).coef_.shape
        (1, 3, 3)
        """
        with using_threads(None):
            panel, lags, context = self._open(X)
            estimate = self._fit(panel, lags)
        self.network_ = Network(estimate, context)
        self.coef_, self.intercept_, self.precision_ = (
            estimate.model.coef,
            estimate.model.intercept,
            estimate.model.precision,
        )
        self.partial_correlation_ = partial_correlation(self.precision_)
        for name, value in estimate.settings.items():
            setattr(self, f"{name}_", value)
        return self

    def _path_moments(self, X: Any, count: int, copies: int = 1) -> Moments:
        """The moments for a path of `count` penalties, if that many `copies` of it fit in memory. Nothing is fitted."""
        panel, lags, _ = copy(self)._open(X)
        size = 8 * copies * count * lags * panel.n_series**2
        check_memory(size, f"A path of {count:,} penalties", "Ask for fewer at a time.")
        return accumulate(panel, lags)

    def _fit(self, panel: Panel, lags: int) -> Estimate:
        return self.tuned(partial(folds, panel, lags, None)).estimate(accumulate(panel, lags))
