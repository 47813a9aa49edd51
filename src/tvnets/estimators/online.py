"""What `OBCD` and `RRLS` share: taking rows as they come, and describing the latest fit as a network."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from tvnets.core.arrays import Floats
from tvnets.core.checks import non_negative, probability, whole_number
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.core.threads import using_threads
from tvnets.data.limits import check_size
from tvnets.estimators.base import SeriesEstimator
from tvnets.estimators.shared_docs import ROWS_DOCS
from tvnets.fitting.em import LEAST_FIT_ROWS
from tvnets.results.context import Context
from tvnets.results.future import RECENT
from tvnets.results.network import Network
from tvnets.solvers.edge_tests import assess
from tvnets.solvers.jacobi import FADED
from tvnets.solvers.online import LARGEST, OnlineState, default_penalty
from tvnets.solvers.precision import select_precision
from tvnets.tracking.arrivals import times_of

BLOCK = 512  # rows folded into the moments at a time, so that the fold is a small part of a row's cost


class OnlineEstimator(SeriesEstimator):
    """Beside its solver's state it keeps decayed moments, for the tests and the automatic penalty.

    Rows are folded into them after 1, 2, 4, … updates and then in blocks, wherever the calls happen to end.
    """

    allows_gaps = True
    alpha: float | None
    forgetting: float
    ridge: float | None
    fdr: float
    _times: list[pd.Index]  # of the latest rows, while all come with times

    def _start(self, n_series: int, lags: int, ridge: float) -> OnlineState:
        raise NotImplementedError

    def _with_edges(self, coef: Floats, moments: Moments) -> Floats:
        """The coefficients that the network reports."""
        return coef

    @with_shared_docs(ROWS_DOCS)
    def fit(self, X: Any, y: None = None) -> Self:
        """Start afresh, and take in the rows of `X` in order.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> tvnets.OBCD().fit(data).n_rows_
        500
        """
        return self._take(X, afresh=True)

    @with_shared_docs(ROWS_DOCS)
    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Take in the next row or rows. A row with a NaN is skipped, and the lags start again after it.

        Parameters
        ----------
        X : array, DataFrame or Series
            One row, or several in time order.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> tvnets.OBCD().partial_fit(data[:100]).partial_fit(data[100]).n_rows_
        101
        """
        if isinstance(X, pd.Series):
            X = X.to_frame().T
        elif isinstance(X, np.ndarray | list | tuple) and np.ndim(X) == 1:
            X = np.reshape(X, (1, -1))
        return self._take(X, afresh=not self.__sklearn_is_fitted__())

    def restart(self) -> Self:
        """Mark a gap in time or a new recording: no lag reaches across it, and what was learned is kept.

        Returns
        -------
        self
            The estimator, ready for the next recording.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(n_series=3, rows=500).data
        >>> tvnets.OBCD().fit(data[:100]).restart().partial_fit(data[300:]).n_rows_
        300
        """
        check_is_fitted(self)
        self._state.restart()
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    @property
    def coef_(self) -> Floats:
        check_is_fitted(self)
        return self._state.coef

    @property
    def alpha_(self) -> float:
        check_is_fitted(self)
        return self._state.alpha

    @property
    def network_(self) -> Network:
        check_is_fitted(self)
        state, needed = self._state, LEAST_FIT_ROWS + len(self._state.recent)
        if state.updates < needed:
            raise TooEarly(f"A network needs {needed} rows with a whole past, and has {state.updates}. Give more rows.")
        with using_threads(None):
            moments = self._folded()
            coef = self._with_edges(state.coef, moments)
            model = Model(coef, np.zeros(moments.n_series), select_precision(moments.residuals(coef), self.fdr)[0])
            estimate = Estimate(model, assess(model, moments), {"alpha": state.alpha, "forgetting": state.forgetting})
        tail = np.where(np.arange(model.lags)[:, None] < state.history, state.recent, np.nan)[::-1]
        times = self._latest_times()
        return Network(estimate, replace(Context.plain(self._names, times, tail), first_row=self.n_rows_ - len(times)))

    def _take(self, X: Any, afresh: bool) -> Self:
        settings = self._settings()
        if afresh:
            self.__dict__.pop("_state", None)
        elif settings != self._fixed:
            raise DataError("Only alpha and fdr can change during a stream. Call fit to start again with the others.")
        values = X if not afresh and self._is_plain(X) else self._values(X, reset=afresh)
        if (np.abs(values) > LARGEST).any():
            column = np.argwhere(np.abs(values) > LARGEST)[0, 1]
            raise DataError(f"Column {column} holds a number beyond {LARGEST:g}. Rescale it, or mark it as NaN.")
        if afresh:
            self._begin(settings)
        if not self._primed:
            self._prime(values)
        with using_threads(1):
            for lagged in self._state.lagged(values):
                self._absorb(lagged)
        self.n_rows_ += len(values)
        self._keep_times(times_of(X) if isinstance(X, pd.DataFrame) else None)
        return self

    def _keep_times(self, times: pd.Index | None) -> None:
        self._times = [] if times is None else [*self._times, times[-RECENT:]]
        if len(self._times) > RECENT:
            self._times = [self._latest_times()]

    def _latest_times(self) -> pd.Index:
        return self._times[0].append(self._times[1:])[-RECENT:] if self._times else pd.RangeIndex(self.n_rows_)

    def _is_plain(self, X: Any) -> bool:
        """Whether `X` can skip scikit-learn's checks, which cost several times a row's update."""
        fits = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (self.n_features_in_,)
        return fits and not hasattr(self, "feature_names_in_")

    def _settings(self) -> dict[str, Any]:
        """Check the parameters, and return those that a stream cannot change."""
        whole_number("lags", self.lags, 1)
        probability("fdr", self.fdr)
        if self.alpha is not None:
            non_negative("alpha", self.alpha)
        if not isinstance(self.forgetting, Real) or not 0 < self.forgetting <= 1:
            raise DataError(f"forgetting must be above 0 and at most 1, such as 0.995, not {self.forgetting!r}.")
        if self.ridge is not None and non_negative("ridge", self.ridge) == 0:
            raise DataError("ridge must be above 0, since the first rows cannot settle every coefficient.")
        return {name: getattr(self, name, None) for name in ("lags", "forgetting", "ridge", "sweeps")}

    def _begin(self, settings: dict[str, Any]) -> None:
        n, lags = len(self._names), int(self.lags)
        check_size(n, lags, rows=1)
        self._state: OnlineState = self._start(n, lags, self.ridge or 1.0)
        layout = Layout(n, lags)
        self._moments, self._pending_rows = Moments.empty(layout), np.zeros((BLOCK, layout.width))
        self.lags_, self._fixed, self._primed = lags, settings, self.ridge is not None
        self._last_fold, self.n_rows_ = 0, 0
        self._times = []

    def _prime(self, values: Floats) -> None:
        """Without a given ridge, the start weighs as much as the first complete row, whatever the units."""
        complete = np.flatnonzero(~np.isnan(values).any(axis=1))
        if len(complete):
            ridge = float(np.mean(values[complete[0]] ** 2)) or 1.0
            self._state, self._primed = self._start(values.shape[1], int(self.lags), ridge), True

    def _absorb(self, lagged: Floats) -> None:
        state = self._state
        if self.alpha is not None:
            state.alpha = float(self.alpha)
        while len(lagged):
            pending, due = state.updates - self._last_fold, min(max(self._last_fold, 1), BLOCK)
            now, lagged = lagged[: due - pending], lagged[due - pending :]
            self._pending_rows[pending : pending + len(now)] = now
            state.absorb(now)
            if pending + len(now) == due:
                self._moments, self._last_fold = self._folded(), state.updates
                if self.alpha is None:
                    state.alpha = self._automatic_penalty()

    def _folded(self) -> Moments:
        pending, forgetting = self._state.updates - self._last_fold, self._state.forgetting
        latest = Moments.of(
            self._pending_rows[:pending], self._moments.layout, kernel=forgetting ** np.arange(pending)[::-1]
        )
        moments = self._moments * forgetting**pending + latest
        faded = moments.scatter.diagonal() < FADED  # a long-silent series is flat, before its precision overflows
        moments.scatter[faded] = moments.scatter[:, faded] = 0
        return moments

    def _automatic_penalty(self) -> float:
        """The default for unit variance, times that of a typical series, until the next fold."""
        moments, state, targets = self._moments, self._state, self._moments.layout.targets
        squares = moments.scatter.diagonal()[targets] / moments.count + moments.mean[targets] ** 2
        rows = state.updates + min(state.updates, BLOCK)
        penalty = state.penalty_share * default_penalty(moments.n_series, moments.lags, state.forgetting, rows)
        return penalty * float(np.median(squares))


class TooEarly(DataError, AttributeError):
    """There are too few rows for a network yet. As an AttributeError, it lets `hasattr` and notebooks look safely."""
