"""`method="quantile"`, for `fit` and for `smooth` in a window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import probability
from tvnets.core.design import Design
from tvnets.core.errors import DataError
from tvnets.core.model import by_lag
from tvnets.core.moments import standard_deviations
from tvnets.solvers.least_squares import StackedFits, check_enough_rows, dense_fits, invert_or_refuse
from tvnets.solvers.quantile import quantile_regressions
from tvnets.solvers.wald import source_blocks

QUANTILE = 0.5
BATCH_CELLS = 2**20


@dataclass(frozen=True)
class QuantileVAR:
    """Each series' quantile given the past, and the residuals' covariance about zero, as it is published."""

    lags: int | str
    quantile: float

    def __post_init__(self) -> None:
        probability("quantile", self.quantile)

    @property
    def settings(self) -> dict[str, float]:
        return {"quantile": float(self.quantile)}

    def fits(self, lagged: Design, firsts: Ints, stops: Ints) -> Iterator[tuple[StackedFits, Floats]]:
        """In batches, the fit of the lagged rows from each first up to each stop, and how many rows that is."""
        layout, (low, high) = lagged.layout, np.searchsorted(lagged.rows, [firsts, stops])
        check_enough_rows(layout, high - low)
        mean, scales = lagged.values.mean(axis=0), standard_deviations(lagged.values.var(axis=0))
        values = (lagged.values - mean) / scales
        past = np.column_stack([values[:, layout.past], np.ones(len(values))])
        step = max(BATCH_CELLS // (int((high - low).max()) * layout.width), 1)
        for part in (slice(first, first + step) for first in range(0, len(low), step)):
            rows = (high[part] - low[part]).astype(float)
            solved = quantile_regressions(past, values[:, layout.targets], low[part], high[part], float(self.quantile))
            at = low[part, None] + np.arange(int(rows.max()))
            inside, at = at < high[part, None], at.clip(max=len(past) - 1)
            columns = past[at] * inside[..., None]
            inverses = invert_or_refuse(columns.mT @ columns)[:, :-1, :-1]
            if np.isnan(solved).any():
                raise DataError("A quantile regression has no unique solution: some series nearly repeat others.")
            errors = (
                (values[at, layout.targets].mT - solved @ columns.mT) * inside[:, None] * scales[layout.targets, None]
            )
            stacked = solved[..., :-1] * scales[layout.targets, None] / scales[layout.past]
            intercept = mean[layout.targets] + solved[..., -1] * scales[layout.targets] - stacked @ mean[layout.past]
            unit_blocks = source_blocks(inverses / np.outer(scales[layout.past], scales[layout.past]), layout)
            variances = self._variances(np.where(inside[:, None], errors, np.inf), rows, past.shape[1])
            blocks = variances[..., None, None, None] * unit_blocks[:, None]
            covariance = errors @ errors.mT / rows[:, None, None]
            yield dense_fits(by_lag(stacked), intercept, covariance, blocks, rows, rows), rows

    def _variances(self, errors: Floats, rows: Floats, exact: int) -> Floats:
        """τ(1 − τ)/f(0)² for each window and target, with the density from order statistics (Hall and Sheather).

        The `exact` rows that a solution passes through say nothing of the density.
        """
        tau, z = self.quantile, ndtri(self.quantile)
        reach = np.cbrt(ndtri(0.975) ** 2 * 1.5 * np.exp(-z * z) / (2 * np.pi * (2 * z * z + 1) * rows))
        ends = np.clip(np.rint(tau * rows + np.outer([-1, 1], reach * rows + exact / 2)), 0, rows - 1).astype(int)
        low, high = np.take_along_axis(np.sort(errors), ends.T[:, None], axis=2).transpose(2, 0, 1)
        share = (ends[1] - ends[0] - exact).clip(min=1) / rows
        return np.asarray(tau * (1 - tau) * ((high - low) / share[:, None]) ** 2)
