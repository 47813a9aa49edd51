"""Edges that act only after a long delay.

The search for lags costs the square of its depth. Cross-correlations of its residuals reach much further, by FFT.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import Panel
from tvnets.fitting.sandwich import NEGLIGIBLE
from tvnets.solvers.lag_order import LEAST_GAIN
from tvnets.solvers.restricted import sparse_product

FALSE_ALARM = 0.01  # the chance of finding any delay where there is none
CLIP = 3.0  # standard deviations, so that no two outliers make a peak


class RoughResiduals(NamedTuple):
    """What the search for lags leaves of rows in memory, with trials end to end."""

    values: Floats
    """(series, rows), standardised, and 0 where a cell that they need is missing."""
    valid_lags: Ints
    has_gaps: bool

    @classmethod
    def of(cls, sample: Panel, coef: Floats) -> Self:
        values, valid_lags = sample.joined([np.arange(sample.start, sample.stop)])
        series, valid_lags = np.ascontiguousarray(values.reshape(-1, sample.n_series).T), valid_lags.ravel()
        errors = series.copy()
        for back, matrix in enumerate(coef, 1):
            errors[:, back:] -= sparse_product(matrix, series)[:, :-back]
        missing = np.isnan(errors) | (valid_lags < len(coef))
        counts = len(valid_lags) - np.count_nonzero(missing, axis=1)
        errors[missing] = 0
        errors -= (errors.sum(axis=1) / counts.clip(min=1))[:, None]
        errors[missing] = 0
        variances = np.einsum("it,it->i", errors, errors) / counts.clip(min=1)
        variances += 0 if sample.floor is None else sample.floor[0]
        errors /= np.sqrt(np.where(variances > 0, variances, 1))[:, None]
        return cls(errors.astype(np.float32), valid_lags, counts.min() < np.count_nonzero(valid_lags >= len(coef)))

    def look_normal(self) -> bool:
        """Whether there are no gaps, and the pooled kurtosis is surely too low for volatility to inflate a test."""
        squares = np.square(self.values)
        cells = max(int(np.count_nonzero(squares > 0)), 1)
        kurtosis = float(np.vdot(squares, squares)) * cells / max(float(squares.sum()), 1.0) ** 2
        return not self.has_gaps and bool(kurtosis + 2 * np.sqrt(24 / cells) < 3 * NEGLIGIBLE)


def longest_delay(residuals: RoughResiduals, coef: Floats, most: int) -> int:
    """The longest lag, up to `most`, at which a pair that has no edge in `coef` has a clear one. 0 if there is none."""
    order, n, valid_lags = len(coef), len(residuals.values), residuals.valid_lags
    if most <= order:
        return 0
    errors, lags = residuals.values.clip(-CLIP, CLIP), np.arange(order + 1, most + 1)
    rows = np.count_nonzero(valid_lags >= order)
    # It must stand out among all pairs and lags, and then pass as an edge, whose test spreads over all its lags.
    needed = np.maximum(chdtri(1, FALSE_ALARM / (n * n * len(lags))), chdtri(lags, FALSE_ALARM / (n * n)))
    needed = np.maximum(needed, LEAST_GAIN * rows)
    near = np.abs(_cross_products(errors, lags)) > np.sqrt(needed * rows / 2, dtype=np.float32)[:, None, None]
    near &= ~(coef.any(axis=0) | np.eye(n, dtype=bool))
    for k in np.flatnonzero(near.any(axis=(1, 2)))[::-1]:
        lag = int(lags[k])
        for target, source in np.argwhere(near[k]):
            products = (errors[target, lag:] * errors[source, :-lag])[valid_lags[lag:] >= lag + order]
            # Volatile spells raise the products' variance, and with a floor it is less than the tests will assume.
            if products.sum() ** 2 > needed[k] * max(products @ products, np.count_nonzero(products)):
                return lag
    return 0


def _cross_products(errors: Floats, lags: Ints) -> Floats:
    """About Σₜ eᵢₜ eⱼₜ₋ₖ, as (lags, i, j). Pieces are taken as circular, and the lost rows made up for."""
    n, length = len(errors), 2 ** int(2 * lags[-1] - 1).bit_length()
    pieces = np.zeros((n, -(-errors.shape[1] // length) * length), np.float32)
    pieces[:, : errors.shape[1]] = errors
    spectra = np.fft.rfft(pieces.reshape(n, -1, length))[..., :-1].transpose(2, 0, 1)
    # The real and imaginary parts of the cross-spectra, and then the few lags wanted, are all real matrix products.
    turned = np.ascontiguousarray([spectra, 1j * spectra]).view(np.float32)
    angles = np.outer(lags, np.arange(length // 2)) * (2 * np.pi / length)
    inverse = np.hstack([np.cos(angles), np.sin(angles)]) * (2 / (length - lags))[:, None]
    inverse[:, 0] /= 2
    return np.asarray(inverse.astype(np.float32) @ (turned @ turned[0].mT).reshape(length, -1)).reshape(-1, n, n)
