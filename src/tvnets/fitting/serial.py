"""How much autocorrelated residuals inflate each pair's test, where the lags that were given are too few.

Between unrelated series the mean of a product uv has Σₖ ρᵤ(k)ρᵥ(k) times its usual variance (Bartlett's formula).
"""

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats

SCREENED_ROWS = 448  # which show an autocorrelation of 0.3 in one series, and far less in several
SCREEN_LEVEL = 0.01  # of each of three tests, over all series
MOST_ROWS = 8192
SCREENED_LAGS = 64
ROWS_PER_LAG = 7  # with fewer, Ljung and Box's sum has a longer tail than χ²


def serial_factors(errors: Floats, values: Floats, weights: Floats) -> Floats | None:
    """The factors of the Granger tests, then of the contemporaneous ones. None if all the `errors` look white.

    Both arrays are (rows, series), with zeros for filled errors. A source's lags, made uncorrelated, have spectra
    between that of its `values` and that of its errors, so the larger of those two factors is taken.
    """
    if len(errors) < ROWS_PER_LAG or not _are_correlated(errors[:SCREENED_ROWS]).any():
        return None
    errors, rows = errors[:MOST_ROWS], min(len(errors), MOST_ROWS)
    own = autocorrelations(errors * np.sqrt(weights[:rows, None]), rows // 2) * _are_correlated(errors)
    sources = autocorrelations(values[:rows], rows // 2)  # a hum keeps its phase that long
    own /= 1 - np.arange(1, len(own) + 1)[:, None] / rows  # both have this taper, and the formula has it once
    present, past = (1 + 2 * (own.T @ other).clip(min=0) for other in (own, sources))
    return np.where(np.eye(len(past), dtype=bool), 1.0, [np.maximum(past, present), present])


def has_hum(values: Floats) -> bool:
    """Whether two of (rows, series) have a line in their steps' spectrum. By predicting each other, they whiten errors.

    The spectrum of an ordinary series' steps rises to about twice its mean. Their signs are free of volatility.
    """
    if min(values.shape) < 2 or len(values) < ROWS_PER_LAG:
        return False
    power = np.abs(np.fft.rfft(np.sign(np.diff(values[: SCREENED_ROWS + 1], axis=0)), axis=0)) ** 2
    return bool(np.count_nonzero(power.max(axis=0) > 2 * np.log(power.size / SCREEN_LEVEL) * power.mean(axis=0)) > 1)


def _are_correlated(errors: Floats) -> Bools:
    """By any one lag, as for a season, or by Ljung and Box's sum, of a series or of all, as for a faint hum.

    Only the signs are tested, since volatility leaves their autocorrelations as they are for white noise.
    """
    rows = len(errors)
    first = autocorrelations(np.sign(errors).astype(np.float32), min(SCREENED_LAGS, rows // ROWS_PER_LAG))
    squares = first**2 * (rows * (rows + 2) / (rows - np.arange(1, len(first) + 1)))[:, None]
    lags, n = squares.shape
    limits = chdtri([1, lags, lags * n], SCREEN_LEVEL / np.array([lags * n, n, 1]))
    return np.asarray(
        (squares.max(axis=0) > limits[0]) | (squares.sum(axis=0) > limits[1]) | (squares.sum() > limits[2])
    )


def autocorrelations(values: Floats, lags: int) -> Floats:
    """As (lags, series), from lag 1 on."""
    centred = values - values.mean(axis=0)
    size = 1 << (len(values) + lags - 1).bit_length()
    spectrum = np.fft.rfft(np.ascontiguousarray(centred.T), size)
    sums = np.fft.irfft(spectrum.real**2 + spectrum.imag**2, size).T
    return np.asarray(sums[1 : lags + 1] / np.where(sums[0] > 0, sums[0], 1))
