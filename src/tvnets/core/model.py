"""A fitted vector autoregression and its tests, as bare arrays. Targets are in rows and sources in columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.inputs import InputEffects
from tvnets.core.layout import Layout
from tvnets.core.moments import Moments
from tvnets.core.residual_moments import ResidualMoments


@dataclass(frozen=True)
class Model:
    """yₜ = intercept + Σₖ coef[k] yₜ₋ₖ₋₁ + eₜ, where eₜ has the given precision.

    Attributes
    ----------
    coef : ndarray of shape (lags, series, series)
        `coef[k, i, j]` is the effect of j on i, k + 1 steps later.
    intercept : ndarray of shape (series,)
        Each equation's constant.
    precision : ndarray of shape (series, series)
        The inverse covariance of the innovations.
    with_factors : Model, optional
        The model that predicts the series, where that has more: common factors that were held fixed, filters that
        reach beyond the lags that were given, or effects that only make up for a stop band.

    Examples
    --------
    >>> import numpy as np
    >>> from tvnets import simulate
    >>> coef = np.array([[[0.5, 0.0], [0.4, 0.5]]])  # series 0 drives series 1
    >>> model = simulate.Model(coef, intercept=np.zeros(2), precision=np.eye(2))
    >>> model.lags, model.n_series
    (1, 2)
    """

    coef: Floats
    intercept: Floats
    precision: Floats
    with_factors: Model | None = None

    @property
    def lags(self) -> int:
        return len(self.coef)

    @property
    def n_series(self) -> int:
        return len(self.intercept)

    @cached_property
    def layout(self) -> Layout:
        """The columns that the model needs of a lagged row."""
        return Layout(self.n_series, self.lags)

    @property
    def whole(self) -> Model:
        """The model that predicts the series."""
        return self.with_factors or self

    @cached_property
    def stacked(self) -> Floats:
        """[A₁ … Aₚ], whose columns match the past in a lagged row."""
        return stack_lags(self.coef)

    @cached_property
    def covariance(self) -> Floats:
        return np.linalg.inv(self.precision)

    def residuals(self, lagged: Floats) -> Floats:
        """The one-step errors of lagged rows.

        Parameters
        ----------
        lagged : ndarray of shape (rows, columns)
            Each row is [yₜ, yₜ₋₁, …], with at least this model's lags.

        Returns
        -------
        ndarray of shape (rows, series)
            Each yₜ less its prediction.

        Examples
        --------
        >>> import numpy as np
        >>> from tvnets import simulate
        >>> coef = np.array([[[0.5, 0.0], [0.4, 0.5]]])  # series 0 drives series 1
        >>> model = simulate.Model(coef, intercept=np.zeros(2), precision=np.eye(2))
        >>> model.residuals(np.array([[1.0, 1.0, 2.0, 0.0]])).round(1).tolist()
        [[0.0, 0.2]]
        """
        errors = lagged[:, self.layout.past] @ self.stacked.T
        errors += self.intercept
        return np.subtract(lagged[:, self.layout.targets], errors, out=errors)

    def log_likelihood(self, moments: Moments) -> float:
        """The mean Gaussian log-likelihood of some rows. The estimators' `score` calls this.

        Parameters
        ----------
        moments : Moments
            The sums and products of the lagged rows.

        Returns
        -------
        float
            The log-likelihood for each row.
        """
        left = moments.residuals(self.coef)
        bias = left.mean - self.intercept
        distance = (np.vdot(self.precision, left.scatter) + left.weight * bias @ self.precision @ bias) / left.count
        return float(np.linalg.slogdet(self.precision)[1] - distance - self.n_series * np.log(2 * np.pi)) / 2


@dataclass(frozen=True)
class EdgeTests:
    """A test for every pair of series, whether or not the model keeps its edge."""

    rows: float
    granger: Floats
    """Likelihood-ratio statistics, χ² with as many degrees of freedom as the estimate has `lags`."""
    weight_error: Floats
    """The standard error of each Granger weight Σₖ coef[k], and 0 where there is no edge."""
    contemporaneous: Floats
    """Likelihood-ratio statistics, χ² with one degree of freedom."""
    strength: Floats
    """The partial correlation of each Granger edge's target with all lags of its source, or 0 without an edge."""


@dataclass(frozen=True)
class Estimate:
    """What every method gives for one set of moments."""

    model: Model
    evidence: EdgeTests
    settings: Mapping[str, float] = field(default_factory=dict)
    """What the method chose or was given, such as its penalty."""
    residuals: ResidualMoments | None = None
    """Without them, the fit is its own whole model."""
    inputs: InputEffects | None = None
    """The effects of any inputs. These are centred, so the model's intercept is that at their means."""

    @property
    def lags(self) -> int:
        return order_between(self.model.lags, self.settings)

    @property
    def taps(self) -> Floats | None:
        """The filters by which the series were prewhitened, if they were and the estimate kept them."""
        return self.residuals.taps if self.residuals else None


def order_between(depth: int, settings: Mapping[str, float]) -> int:
    """The order of the effects between series. It is the depth of the coefficients, unless series were prewhitened."""
    return int(settings.get("lags", depth))


def stack_lags(coef: Floats) -> Floats:
    """[A₁ … Aₚ], from coefficients as (lags, targets, sources). Leading axes are kept."""
    *batch, lags, n, _ = coef.shape
    return coef.swapaxes(-3, -2).reshape(*batch, n, lags * n)


def by_lag(stacked: Floats) -> Floats:
    """Coefficients as (lags, targets, sources), from those of `stack_lags`. Leading axes are kept."""
    *batch, n, size = stacked.shape
    return np.ascontiguousarray(stacked.reshape(*batch, n, size // n, n).swapaxes(-3, -2))
