"""`smooth(method="tvp-var")`."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design
from tvnets.core.errors import DataError
from tvnets.core.linalg import invert_each
from tvnets.core.model import by_lag
from tvnets.data.limits import check_memory
from tvnets.solvers.least_squares import StackedFits, dense_fits, fit_least_squares
from tvnets.solvers.tvp_var import run_filter

FORGETTING = (0.99, 0.96)


@dataclass(frozen=True)
class TVPVAR:
    """Coefficients that follow a random walk, and a covariance that is a moving average of the errors."""

    lags: int | str
    forgetting: Any
    """For the coefficients, and for the covariance."""

    def __post_init__(self) -> None:
        pair = isinstance(self.forgetting, tuple | list | np.ndarray) and len(self.forgetting) == 2
        if not (pair and all(isinstance(factor, Real) and 0 < float(factor) <= 1 for factor in self.forgetting)):
            raise DataError(
                f"forgetting must be two numbers above 0 and up to 1, like {FORGETTING}, not {self.forgetting!r}."
            )

    @property
    def settings(self) -> dict[str, float]:
        return dict(zip(("forgetting", "forgetting_covariance"), map(float, self.forgetting), strict=True))

    def fits(self, lagged: Design, every: int) -> tuple[Ints, StackedFits, Floats]:
        """The rows that have a network, those networks, and the rows that each is worth."""
        layout, moments, n, lags = lagged.layout, lagged.moments(), lagged.n_series, lagged.lags
        rows = np.append(lagged.rows[0] - np.arange(lags, 0, -1), lagged.rows)
        kept = np.unique(np.append(np.arange(0, len(rows), every), len(rows) - 1))
        size = 16.0 * (n * n * lags) ** 2 + 24.0 * len(kept) * n * n * (lags**2 + 5)
        check_memory(size, f"A TVP-VAR of {n:,} series", "Use fewer series or lags, or a larger `every`.")

        prior = fit_least_squares(moments).model
        present = np.vstack([lagged.values[0, layout.past].reshape(lags, n)[::-1], lagged.values[:, layout.targets]])
        mean, slots = present.mean(axis=0), np.full(len(rows), -1)
        slots[kept] = np.arange(len(kept))
        stacked, noises = np.empty((len(kept), n, n * lags)), np.empty((len(kept), n, n))
        blocks, forgetting = (
            np.empty((len(kept), n, lags, lags, n)),
            (float(self.forgetting[0]), float(self.forgetting[1])),
        )
        variance = np.kron(np.eye(n), invert_each(moments.scatter[layout.past, layout.past]))
        start = prior.stacked.copy(), variance, moments.residuals(prior.coef).covariance()
        past = lagged.values[:, layout.past] - np.tile(mean, lags)
        run_filter(present - mean, past, *start, forgetting, slots, stacked, noises, blocks)
        if not np.isfinite(blocks[-1]).all():
            raise DataError(
                "The TVP-VAR's filter broke down, as it does where a series stands still for long. Leave that series "
                "out, bring forgetting closer to 1, or use the default method."
            )
        coef = by_lag(stacked)
        worth = [min((1 + factor) / max(1 - factor, 1e-300), moments.rows) for factor in forgetting]
        fits = dense_fits(coef, mean - coef.sum(axis=1) @ mean, noises, blocks, *worth)
        return rows[kept], fits, np.full(len(kept), worth[1])
