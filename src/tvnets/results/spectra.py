"""Influence by frequency, or by band: partial directed coherence, the directed transfer function, and Geweke's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tvnets.core.arrays import Bools, Floats
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Model, by_lag
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.posterior import Posterior
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.bands import Bands, band_limits
from tvnets.results.context import Context
from tvnets.results.intervals import Measures, intervals
from tvnets.results.options import check_frequencies, check_rate
from tvnets.results.responses import check_size, tidy
from tvnets.results.systems import Systems, unstable
from tvnets.solvers.geweke import spectral_granger, squared_gains
from tvnets.solvers.transfer import unit_transfer
from tvnets.solvers.wald import source_blocks

FREQUENCIES = 65
BAND_POINTS = 64  # over which a band is averaged, and as many more for every 8 cycles that the deepest lag turns in it
BATCH_CELLS = 2**17


@dataclass(frozen=True)
class Spectrum:
    """Where to measure: checked options."""

    axis: str
    points: Any
    """The frequencies as they were given, or the bands' names."""
    cycles: list[Floats]
    """For each band, the frequencies that it averages over, in cycles per row. Without bands, one array of all."""

    @classmethod
    def of(
        cls, context: Context, depth: int, frequencies: Any, bands: Bands | None, periods: Bands | None, rate: Any
    ) -> Self:
        rate = check_rate(rate, context)
        if limits := band_limits(bands, periods, rate):
            if not (isinstance(frequencies, Integral) and frequencies == FREQUENCIES):
                raise DataError("Give either frequencies or bands, not both.")
            counts = (BAND_POINTS * (1 + int(depth * (high - low) / 8)) for low, high in limits.values())
            cycles: list[Floats] = [
                np.linspace(*pair, 2 * count + 1)[1::2] for pair, count in zip(limits.values(), counts, strict=True)
            ]
            return cls("band", list(limits), cycles)
        if isinstance(frequencies, Integral) and int(frequencies) > 1:
            check_size(int(frequencies), context, "Ask for fewer frequencies.")
            frequencies = np.linspace(0, rate / 2, int(frequencies))
        frequencies = check_frequencies("frequencies", frequencies, rate)
        check_size(len(frequencies), context, "Ask for fewer frequencies.")
        return cls("frequency", frequencies, [frequencies / rate])

    def at_points(self, function: Callable[[Floats], Floats]) -> Floats:
        """`function` gives an array with frequencies on its second axis."""
        if self.axis == "frequency":
            return function(self.cycles[0])
        return np.stack([function(cycles).mean(axis=1) for cycles in self.cycles], axis=1)

    def table(self, name: str, systems: Systems, context: Context, whole: WholeModel | None) -> pd.DataFrame:
        """With intervals if there is a `whole` model to draw from."""
        if not systems.stable()[0]:
            raise unstable("it has no spectrum")
        measure = partial(self._measure, name)
        columns = measure(systems)
        if whole:
            low, high = intervals(measure, whole.for_spectra(), systems.rebuilding, columns, squares=True)
            columns |= {
                "low": low[name].clip(min=0) * _linked(whole.estimate.model, indirectly=name == "dtf"),
                "high": high[name].clip(max=None if name == "granger" else 1, min=0),
            }
        padded = {key: context.padded(values) for key, values in columns.items()}
        return tidy(self.axis, self.points, padded, context)

    def _measure(self, name: str, systems: Systems) -> Measures:
        coef, correlation = systems.prewhitened(), systems.analysed_correlation()
        step = max(BATCH_CELLS // (max(map(len, self.cycles)) * correlation[0].size + coef[0].size * coef.shape[1]), 1)
        function = {"granger": spectral_granger, "pdc": _pdc, "dtf": _dtf}[name]
        parts = (slice(first, first + step) for first in range(0, len(coef), step))
        return {name: np.concatenate([self.at_points(partial(function, coef[k], correlation[k])) for k in parts])}

    def p_values(self, whole: WholeModel) -> Floats:
        """Test that each source's filter into each target is zero at each point, by least squares on all the past.

        The filter's mean squared gain there is a quadratic form in normal coefficients, and is referred to the χ² with
        its mean and variance (Satterthwaite). NaN where there are too few rows for least squares.
        """
        posterior = Posterior.of(whole)
        kept = posterior.residuals
        n, lags = len(kept.covariance), kept.lags
        spare = kept.rows - 1 - len(kept.gram)
        if not lags or spare < 1:
            return np.full((len(self.points), n, n), np.nan if lags else 1.0)
        coef, blocks, noise = _least_squares(kept, posterior.whole.weak.past)
        apart = np.subtract.outer(np.arange(lags), np.arange(lags))
        forms = self.at_points(lambda cycles: np.cos(2 * np.pi * cycles[None, :, None, None] * apart))[0]
        products = forms[:, None] @ blocks.transpose(2, 0, 1)
        mean, square = np.einsum("fjaa->fj", products)[:, None], np.einsum("fjab,fjba->fj", products, products)[:, None]
        gains = np.einsum("fab,aij,bij->fij", forms, coef, coef, optimize=True).clip(min=0) * spare / noise[:, None]
        return np.asarray(chdtrc(mean**2 / square, gains * mean / square))


def _linked(sparse: Model, indirectly: bool) -> Bools:
    """The pairs with an edge, or a path of edges. The rest may have no influence, though no draw is exactly zero."""
    edges = sparse.coef.any(axis=0) | np.eye(sparse.n_series, dtype=bool)
    return np.asarray(np.linalg.matrix_power(edges, sparse.n_series if indirectly else 1))


def _least_squares(kept: ResidualMoments, whitening: Floats) -> tuple[Floats, Floats, Floats]:
    """The dense coefficients, each source's block of the past's inverse covariance, and the residuals' variances."""
    inverse = whitening @ whitening.T
    added = kept.cross @ inverse
    noise = np.maximum(kept.covariance.diagonal() - np.einsum("ij,ij->i", added, kept.cross), 1e-300)
    return by_lag(kept.stacked + added), source_blocks(inverse[None], Layout(len(noise), kept.lags))[0], noise


def _pdc(coef: Floats, correlation: Floats, cycles: Floats) -> Floats:
    """|Ā| with unit columns, where Ā(f) = I − Σₖ Aₖ e^(−2πifk)."""
    squares = squared_gains(np.moveaxis(_polynomial(coef), 1, 3), cycles)
    squares /= squares.sum(axis=1, keepdims=True)
    return np.moveaxis(np.sqrt(squares, out=squares), 3, 1)


def _dtf(coef: Floats, correlation: Floats, cycles: Floats) -> Floats:
    """|Ā⁻¹| with unit rows."""
    angles = 2 * np.pi * np.outer(cycles, np.arange(coef.shape[1] + 1))
    return unit_transfer(np.ascontiguousarray(_polynomial(coef)), np.cos(angles), -np.sin(angles))


def _polynomial(coef: Floats) -> Floats:
    """I, −A₁, … for each network."""
    count, _, n, _ = coef.shape
    return np.concatenate([np.broadcast_to(np.eye(n), (count, 1, n, n)), -coef], axis=1)
