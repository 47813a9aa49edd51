"""Edges that act only after a long delay.

The search for lags costs the square of its depth. Cross-correlations of its residuals reach much further, by
Fourier transforms.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.design import flat_inputs
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Panel
from tvnets.fitting.sandwich import NEGLIGIBLE
from tvnets.fitting.serial import autocorrelations
from tvnets.solvers.lag_order import LEAST_GAIN

FALSE_ALARM = 0.01  # the chance of finding any delay where there is none
CLIP = 3.0  # standard deviations, so that no two outliers make a peak; see benchmarks/calibration/unrelated.py


class RoughResiduals(NamedTuple):
    """What the search for lags leaves of rows in memory, with trials end to end."""

    values: Floats
    """(series, rows), standardised, and 0 where a cell that they need is missing."""
    valid_lags: Ints
    has_gaps: bool
    forbidden: Bools | bool = False

    @classmethod
    def of(cls, sample: Panel, coef: Floats) -> Self:
        values, valid_lags = sample.joined([np.arange(sample.start, sample.stop)])
        series, valid_lags = np.ascontiguousarray(values.reshape(-1, sample.n_series).T), valid_lags.ravel()
        errors, floor = np.empty(series.shape, np.float32), 0.0 if sample.floor is None else sample.floor[0]
        usable = valid_lags >= len(coef)
        fewest = _standardised_errors(series, np.ascontiguousarray(coef), usable, floor + np.zeros(len(series)), errors)
        if sample.inputs is not None:
            _take_out(flat_inputs(sample.inputs[:, sample.start : sample.stop]).reshape(len(usable), -1), errors)
        forbidden = sample.known.forbidden if sample.known else False
        return cls(errors, valid_lags, bool(fewest < np.count_nonzero(usable)), forbidden)

    def look_normal(self) -> bool:
        """Whether there are no gaps, and the pooled kurtosis is surely too low for volatility to inflate a test."""
        squares = np.square(self.values)
        cells = max(int(np.count_nonzero(squares > 0)), 1)
        kurtosis = float(np.vdot(squares, squares)) * cells / max(float(squares.sum()), 1.0) ** 2
        return not self.has_gaps and bool(kurtosis + 2 * np.sqrt(24 / cells) < 3 * NEGLIGIBLE)


def longest_delay(residuals: RoughResiduals, coef: Floats, most: int, any_pair: bool = False) -> int:
    """The longest lag, up to `most`, at which a pair that has no edge in `coef` has a clear one. 0 if there is none.

    With `any_pair`, those with an edge count too, and so does a series' own past.
    """
    order, n, valid_lags = len(coef), len(residuals.values), residuals.valid_lags
    if most <= order:
        return 0
    errors, lags = residuals.values.clip(-CLIP, CLIP), np.arange(order + 1, most + 1)
    rows = np.count_nonzero(valid_lags >= order)
    needed = np.maximum(_needed(n, order, most), LEAST_GAIN * rows)
    near = np.abs(_cross_products(errors, lags)) > np.sqrt(needed * rows / 2, dtype=np.float32)[:, None, None]
    fitted = np.zeros((n, n), bool) if any_pair else coef.any(axis=0) | np.eye(n, dtype=bool)
    near &= ~(fitted | residuals.forbidden)
    for k in np.flatnonzero(near.any(axis=(1, 2)))[::-1]:
        lag = int(lags[k])
        for target, source in np.argwhere(near[k]):
            products = (errors[target, lag:] * errors[source, :-lag])[valid_lags[lag:] >= lag + order]
            # Volatile spells raise the products' variance, and with a floor it is less than the tests will assume.
            ratio = products.sum() ** 2 / (needed[k] * max(products @ products, np.count_nonzero(products), 1))
            if ratio > 1 and ratio > _serial_factor(errors[[target, source]], most):
                return lag
    return 0


def _serial_factor(pair: Floats, lags: int) -> float:
    """Bartlett's, on the variance of a sum of products. Errors that swing slowly correlate by chance at any lag."""
    first, second = autocorrelations(pair.T, lags).T
    return float(1 + 2 * first @ second)


def _take_out(inputs: Floats, errors: Floats) -> None:
    """Leave of each series' errors what the inputs do not explain, standardised again."""
    for own in errors:
        if (seen := own != 0).any():
            terms = inputs[seen] - inputs[seen].mean(axis=0)
            terms /= standard_deviations(terms.var(axis=0))
            left = own[seen] - terms @ np.linalg.lstsq(terms, own[seen])[0]
            own[seen] = left / (left.std() or 1.0)


@lru_cache
def _needed(n: int, order: int, most: int) -> Floats:
    """A peak must stand out among all pairs and lags, and pass as an edge, whose test spreads over all its lags."""
    lags = np.arange(order + 1, most + 1)
    return np.asarray(np.maximum(chdtri(1, FALSE_ALARM / (n * n * len(lags))), chdtri(lags, FALSE_ALARM / (n * n))))


def _cross_products(errors: Floats, lags: Ints) -> Floats:
    """About Σₜ eᵢₜ eⱼₜ₋ₖ, as (lags, i, j). Pieces are taken as circular, and the lost rows made up for."""
    n, length = len(errors), 2 ** int(2 * lags[-1] - 1).bit_length()
    pieces, waves = np.zeros((n, -(-errors.shape[1] // length) * length), np.float32), _waves(length)
    pieces[:, : errors.shape[1]] = errors
    spectra = (waves @ pieces.reshape(-1, length).T).reshape(length // 2, 2 * n, -1)  # cosines' parts, then sines'
    products, cross = spectra @ spectra.mT, np.empty((length // 2, 2, n, n), np.float32)
    np.add(products[:, :n, :n], products[:, n:, n:], out=cross[:, 0])
    np.subtract(products[:, n:, :n], products[:, :n, n:], out=cross[:, 1])
    cross[0] /= 2
    inverse = (waves[:, lags] * (2 / (length - lags)).astype(np.float32)).T
    return np.asarray(inverse @ cross.reshape(length, -1)).reshape(-1, n, n)


@lru_cache
def _waves(length: int) -> Floats:
    """The Fourier transform as a matrix, with a cosine and a sine for each frequency. It beats an FFT this short."""
    angles = np.outer(np.arange(length // 2), np.arange(length)) * (2 * np.pi / length)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(length, length).astype(np.float32)


@compiled
def _standardised_errors(series: Floats, coef: Floats, usable: Bools, floor: Floats, errors: Floats) -> int:
    """Fill `errors` as for `RoughResiduals.values`, and return the fewest rows that a series has."""
    n, rows, fewest = len(series), len(usable), len(usable)
    own = np.empty(rows)
    for i in range(n):
        for t in range(rows):
            own[t] = series[i, t] if usable[t] else np.nan
        for k in range(len(coef)):
            for j in range(n):
                if coef[k, i, j] != 0:
                    later, weight, source = own[k + 1 :], coef[k, i, j], series[j]
                    for t in range(len(later)):
                        later[t] -= weight * source[t]
        count, total, squares = 0, 0.0, 0.0
        for t in range(rows):
            count += own[t] == own[t]
            total += own[t] if own[t] == own[t] else 0.0
        mean, fewest = total / max(count, 1), min(fewest, count)
        for t in range(rows):
            own[t] = own[t] - mean if own[t] == own[t] else 0.0
            squares += own[t] * own[t]
        variance = squares / max(count, 1) + floor[i]
        unit = 1 / np.sqrt(variance) if variance > 0 else 1.0
        for t in range(rows):
            errors[i, t] = own[t] * unit
    return fewest
