"""Series replaced by the errors of their own long autoregressions, which have the same networks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.model import Model
from tvnets.core.own_filter import OwnFilter
from tvnets.data.panel import MARGIN, Panel
from tvnets.data.source import Derived
from tvnets.noise.imputation import fill
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT, next_sd
from tvnets.preprocessing.source import materialised

MOST_FLOOR = 0.01  # of the variance that one lag leaves, so that it matters only in a stop band
FLOOR_SEED = 7_340_021  # any that a simulated stream is unlikely to share


@dataclass(frozen=True)
class Prewhitening:
    """The own autoregressions of some series. Arrays have a last axis over those series."""

    series: Ints
    mean: Floats
    slopes: Floats
    """Of the predictor of each order, as `predictors` gives them."""
    variances: Floats
    """Of those predictors' errors."""
    floor: Floats
    """The variance of the white noise that each series is taken to have on top, so that no stop band is amplified."""

    @property
    def order(self) -> int:
        return len(self.slopes) - 1

    @property
    def lowest(self) -> Floats:
        """About the lowest level of each one's spectrum."""
        return np.asarray(self.variances[-1] / (1 + (self.slopes[-1] ** 2).sum(axis=0)))

    @cached_property
    def stopped(self) -> Ints:
        """The series with a stop band, whose lowest level is at most that of the data's floor and the added one."""
        return np.asarray(self.series[self.lowest < 2 * MOST_FLOOR * self.variances[1]])

    def note(self, which: str, in_coef: bool = True) -> str:
        coef = "and `coef` includes it" if in_coef else "but `coef` stops at the lags that were given"
        return (
            f"The data looks filtered, or has a hum, a season or a long memory: the own past of {which} matters up to "
            f"{self.order} rows back. It was taken out before edges were sought (prewhitening), {coef}."
        )

    def own_filter(self, n_series: int) -> OwnFilter:
        """The filters of all the series."""
        taps, mean = np.zeros((self.order + 1, n_series)), np.zeros(n_series)
        taps[0], taps[1:, self.series], mean[self.series] = 1.0, -self.slopes[-1], self.mean
        return OwnFilter(taps, mean)

    def applied(self, panel: Panel) -> Panel:
        """The panel of filtered series. Its `floor` is the autocovariance of the filtered white noise."""
        taps, floor = self.own_filter(panel.n_series).taps, np.zeros(panel.n_series)
        floor[self.series] = self.floor
        floor = floor * [(taps[k:] * taps[: len(taps) - k]).sum(axis=0) for k in range(len(taps))]
        return materialised(replace(panel, source=_PrewhitenedSource(panel, self), floor=floor))

    def errors(self, values: Floats, valid_lags: Ints) -> Floats:
        """(trials, rows, series), with the chosen series replaced by their errors. Missing cells stay missing."""
        errors = np.array(values, float, order="C").reshape(-1, values.shape[2])
        earlier = np.minimum(valid_lags, np.arange(values.shape[1])).ravel()
        for k, j in enumerate(self.series):
            own, (slopes, variances) = errors[:, j] - self.mean[k], self._predictors(k)
            missing = np.isnan(own)
            if missing.any():  # or each gap would spoil all the rows that have it in their past
                model = Model(slopes[-1, :, None, None], np.zeros(1), 1 / variances[-1:, None])
                own = fill(own[:, None], earlier, model, np.zeros(1), np.sqrt(variances[:1]))[0].ravel()
            errors[:, j] = np.where(missing, np.nan, _errors(own, earlier, slopes, variances, np.inf))
        return errors.reshape(values.shape)

    def live_errors(self, values: Floats, valid_lags: Ints, first: int) -> Floats:
        """`errors` for a stream's (rows, series) from row `first` on. No later row can fill a gap or replace a spike.

        The floor is added to the rows, since a stream's alarms and correlations come from rows and not from moments.
        Its noise depends on the row's number alone.
        """
        random = np.random.Generator(np.random.PCG64(FLOOR_SEED).advance(first * len(self.series)))
        noise = random.uniform(-1, 1, (len(values), len(self.series))) * np.sqrt(3 * self.floor)
        errors, centred = values.copy(), (values[:, self.series] - self.mean + noise).T.copy()
        for k, j in enumerate(self.series):
            errors[:, j] = _errors(centred[k], valid_lags, *self._predictors(k), GAUSSIAN_LIMIT)
        return errors

    def _predictors(self, k: int) -> tuple[Floats, Floats]:
        return self.slopes[..., k].copy(), self.variances[:, k].copy()


class _PrewhitenedSource(Derived):
    def __init__(self, panel: Panel, prewhitening: Prewhitening) -> None:
        super().__init__(panel.source, 2 * prewhitening.order + MARGIN)  # a row's past, and what fills the gaps in it
        self.valid_lags, self.prewhitening = panel.valid_lags, prewhitening

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        return partial(self.prewhitening.errors, valid_lags=self.valid_lags[:, first:last])


@compiled
def _errors(values: Floats, earlier: Ints, slopes: Floats, variances: Floats, limit: float) -> Floats:
    """A row with a short past gets the predictor of that order, scaled to the same variance, so that none is lost.

    The past starts again after a missing cell, and after an error of over `limit` local standard deviations.
    """
    errors, scales, usual = np.empty(len(values)), np.sqrt(variances[-1] / variances), np.sqrt(variances[-1])
    order, sd = 0, usual
    for t in range(len(values)):
        order, error = min(order, max(earlier[t], 0), len(slopes) - 1), values[t]
        for k in range(order):
            error -= slopes[order, k] * values[t - 1 - k]
        errors[t] = error * scales[order]
        order = order + 1 if abs(errors[t]) <= limit * sd else 0
        sd = max(next_sd(sd, errors[t]), usual) if limit < np.inf else sd
    return errors
