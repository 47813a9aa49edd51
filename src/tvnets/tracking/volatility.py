"""Volatility in a stream: how far it makes a fit's tests overstate their evidence, and how it moves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.fitting.factors import Solver
from tvnets.fitting.sandwich import sandwich_ratios
from tvnets.noise.garch import Garch, fit_garch
from tvnets.noise.shocks import Residuals, unit_variance
from tvnets.tracking.cleaning import ERROR, FILLED, SIZE, CleanedDesign

ROUNDING = 1e-9  # of a usual step


@dataclass
class Volatility:
    """Decayed sums for the sandwich factor. Filtered variances stand in for the squares, and need no shrinking."""

    units: Floats
    """Of each series' errors, which keep fourth powers in range."""
    sums: Floats
    products: Floats
    """Both are first for the Granger tests. Then, for the contemporaneous ones, of only the cells that moved."""

    @classmethod
    def start(cls, units: Floats) -> Volatility:
        return cls(units, np.zeros((2, len(units))), np.zeros((2, len(units), len(units))))

    def add(self, lines: CleanedDesign, kernel: Floats, left: float) -> None:
        """`left` is what remains of the earlier rows' weights."""
        variances = (lines.cells[:, SIZE] / self.units) ** 2 * kernel[:, None]
        if resting := list(lines.resting):  # the filter is too slow for day and night, so the squares themselves serve
            squares = (lines.cells[:, ERROR, resting] / self.units[resting]) ** 2 * (kernel * lines.weights)[:, None]
            variances[:, resting] = np.where(np.isnan(squares), variances[:, resting], squares)
        sums, products = variances.sum(axis=0), variances.T @ variances
        if lines.lags:  # series that are held for the same rows have all their errors in the same few
            steps = lines.values[:, lines.layout.targets] - lines.values[:, lines.layout.at_lags(1, 1)]
            if (held := np.abs(steps) < ROUNDING * self.units).any():
                moved = np.where(held, ROUNDING * variances, variances)
                sums, products = np.array([sums, moved.sum(axis=0)]), np.array([products, moved.T @ moved])
        self.sums, self.products = left * self.sums + sums, left**2 * self.products + products

    def discounting(self, moments: Moments) -> Moments:
        return replace(
            moments, sandwich=np.maximum(sandwich_ratios(self.products, self.sums, self.sums, moments.rows), 1.0)
        )

    def for_standardised(self, solver: Solver, resting: tuple[int, ...]) -> Solver:
        """A solver for errors that are divided by their volatility, which leaves only the factor of flat rows."""

        def solve(moments: Moments, start: Estimate | None) -> Estimate:
            if not resting and (self.sums[0] == self.sums[1]).all():
                return solver(moments, start)
            ratios = sandwich_ratios(self.products, self.sums, self.sums, 1.0)
            filtered = ratios[0].copy()
            filtered[np.ix_(resting, resting)] = 1.0
            return solver(replace(moments, sandwich=np.maximum(ratios / filtered, 1.0)), start)

        return solve


def discounted(lines: CleanedDesign) -> Moments:
    """The moments of lines that all count alike."""
    volatility = Volatility.start(lines.cells[-1, SIZE])
    volatility.add(lines, np.ones(len(lines.rows)), 0.0)
    return volatility.discounting(lines.moments())


def recent_garch(lagged: CleanedDesign, model: Model) -> Garch | None:
    """How the volatility of the model's errors moves in these rows, around its mean in them."""
    filled = lagged.cells[:, FILLED] > 0
    residuals = Residuals.of(model.residuals(lagged.values), lagged.values, filled, model)
    return fit_garch(residuals.informative / unit_variance(residuals.values, filled))
