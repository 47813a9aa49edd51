"""Volatility in a stream: how far it makes a fit's tests overstate their evidence, and how it moves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.fitting.coincidences import POWERS, add_powers, factors_of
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
    powers: Floats
    """Of the errors, for the chance that a few large ones coincide."""

    @classmethod
    def start(cls, units: Floats) -> Volatility:
        n = len(units)
        return cls(units, np.zeros((2, n)), np.zeros((2, n, n)), np.zeros((len(POWERS), n)))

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
        errors = np.ascontiguousarray(lines.cells[:, ERROR])  # as a table's are, or it would be compiled twice
        add_powers(errors, np.zeros(len(self.units)), self.units, lines.weights, kernel, left, self.powers)

    def discounting(self, moments: Moments, serial: Floats | None) -> Moments:
        ratios = sandwich_ratios(self.products, self.sums, self.sums, moments.rows)
        factors = np.maximum(ratios, factors_of(self.powers, moments.rows))
        return replace(moments, sandwich=factors if serial is None else factors * serial)

    def for_standardised(self, solver: Solver, resting: tuple[int, ...], serial: Floats | None) -> Solver:
        """A solver for errors divided by their volatility, which leaves the factors of flat rows and `serial`."""

        def solve(moments: Moments, start: Estimate | None) -> Estimate:
            if not resting and serial is None and (self.sums[0] == self.sums[1]).all():
                return solver(moments, start)
            ratios = sandwich_ratios(self.products, self.sums, self.sums, 1.0)
            filtered = ratios[0].copy()
            filtered[np.ix_(resting, resting)] = 1.0
            factors = np.maximum(ratios / filtered, 1.0)
            return solver(replace(moments, sandwich=factors if serial is None else factors * serial), start)

        return solve


def discounted(lines: CleanedDesign, serial: Floats | None = None) -> Moments:
    """The moments of lines that all count alike."""
    volatility = Volatility.start(lines.cells[-1, SIZE])
    volatility.add(lines, np.ones(len(lines.rows)), 0.0)
    return volatility.discounting(lines.moments(), serial)


def recent_garch(lagged: CleanedDesign, model: Model) -> Garch | None:
    """How the volatility of the model's errors moves in these rows, around its mean in them."""
    filled = lagged.cells[:, FILLED] > 0
    residuals = Residuals.of(model.residuals(lagged.values), lagged.values, filled, model)
    return fit_garch(residuals.informative / unit_variance(residuals.values, filled))
