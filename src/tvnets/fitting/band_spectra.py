"""The cross-spectra of series that have a stop band or a hum, and the noise in them."""

from itertools import pairwise

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.moments import centred_cells, standard_deviations
from tvnets.data.panel import Panel
from tvnets.fitting.own_lags import FALSE_ALARM
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.solvers.autoregression import peak_heights
from tvnets.solvers.band_likelihood import BandSpectra, Complex

BINS, BINS_PER_LAG = 32, 2  # so that an effect's phase turns little within one
RESPONSE_TERMS = 3  # for an input in a bin
# benchmarks/calibration/band.py shows what other values of these three would do.
LEAST_COUNT = 8  # of Fourier coefficients in a bin, which has a gain for each series to estimate
LEAKAGE = 0.1  # of the prewhitened series' variance: noise added to empty bins, to cover what leaks into them
CLIFF = 4.0  # the least rise of a spectrum beside its stop band, within an eighth of all frequencies


def band_spectra(panel: Panel, prewhitening: Prewhitening, lags: int, sharp: Floats) -> BandSpectra | None:
    """From a sample of a prewhitened panel, in the bins where two series rise above their noise, and nothing hums.

    None if there are none, or if the series have neither a stop band nor a hum.
    `sharp` has the frequencies of known hums and cycles, as shares of the highest.
    """
    values, valid_lags = panel.joined(stretches := panel.stretches(panel.sample_rows))
    usable, n, filtered = (valid_lags >= lags).ravel(), panel.n_series, prewhitening.series
    bins = min(max(BINS, BINS_PER_LAG * lags), int(usable.sum()) // (2 * LEAST_COUNT))
    if bins < 2:
        return None
    values, taps = values.reshape(-1, n)[usable], prewhitening.own_filter(n).taps
    taper = _taper(usable, 2 * prewhitening.order)
    (fourier, fine_gains), bounds = (
        _fourier(values, taper, taps),
        np.linspace(0, len(values) // 2, bins + 1).astype(int),
    )
    if panel.inputs is not None:
        inputs = panel.inputs[:, np.concatenate(stretches), 0].reshape(len(usable), -1)[usable]
        fourier = _given_inputs(fourier, _fourier(inputs, taper, np.ones((1, inputs.shape[1])))[0], bounds)
    found, gains = _binned(fourier, taper, bounds), _means(fine_gains, bounds)
    levels = found.powers / gains
    lowest = levels <= levels.min(axis=0) * np.exp(4 / np.sqrt(found.counts.mean()))  # within sampling error
    stopped = np.isin(np.arange(n), prewhitening.stopped)
    stopped[filtered] |= _is_stop_band(found, levels[:, filtered], lowest[:, filtered])
    lines = np.median(peak_heights(taps[:, filtered], bins), axis=1) > 1
    known = np.abs(np.arange(bins)[:, None] + 0.5 - sharp * bins).min(axis=1, initial=bins) < 2
    lines &= known | ~stopped.any()  # in a short record a pass band itself looks like a row of lines
    common = np.median(fine_gains[:, filtered], axis=1, keepdims=True)
    hums = lines
    if lines.any():
        hums = _hums(_binned(fourier * np.sqrt(np.median(common) / common), taper, bounds), lines, known)
    if not (stopped.any() or hums.any()):
        return None

    # The noise is the lowest level of each spectrum. A stop band that is narrower than a bin shows only in the filter.
    white = np.minimum((levels * lowest).sum(axis=0) / lowest.sum(axis=0), CLIFF / fine_gains.max(axis=0)) * stopped
    added = LEAKAGE * (1 - found.powers).clip(min=0) ** 2
    added[:, filtered] += prewhitening.floor * gains[:, filtered]
    noise = white * gains + added + np.isnan(values).mean(axis=0)  # gaps spread their share over all frequencies
    kept = ((found.powers + added > 2 * noise).sum(axis=1) > 1) & ~hums
    matrices = found.matrices + added[..., None] * np.eye(n)
    return BandSpectra(found.frequencies[kept], found.counts[kept], matrices[kept], noise[kept]) if kept.any() else None


def _fourier(values: Floats, taper: Floats, taps: Floats) -> tuple[Complex, Floats]:
    """The Fourier coefficients of standardised rows, and the power gain of each series' filter, from the first on.

    Prewhitening by `taps` keeps the pass band from leaking. But it delays each series by a time of its own, which would
    pass for a direction, so its phase is taken out again.
    """
    values = centred_cells(values) * taper[:, None]
    scales = standard_deviations((values**2).sum(axis=0) / (taper @ taper))
    response = np.fft.rfft(taps / scales, len(values), axis=0)[1:]
    fourier = np.fft.rfft(values / scales, axis=0)[1:] * np.exp(-1j * np.angle(response)) / np.linalg.norm(taper)
    return fourier, np.abs(response) ** 2


def _given_inputs(fourier: Complex, inputs: Complex, bounds: Ints) -> Complex:
    """Less what the inputs explain in each bin, by a response that is a polynomial in the frequency.

    After a zero-phase filter the series move before their inputs do, which no lags of those can hold.
    """
    left = fourier.copy()
    for start, stop in pairwise(bounds):
        if terms := min((stop - start) // (2 * inputs.shape[1]), RESPONSE_TERMS):
            powers = np.vander(np.linspace(-1, 1, stop - start), terms)
            columns = (inputs[start:stop, :, None] * powers[:, None]).reshape(stop - start, -1)
            left[start:stop] -= columns @ np.linalg.lstsq(columns, left[start:stop])[0]
            left[start:stop] /= np.sqrt(1 - columns.shape[1] / len(columns))
    return left


def _binned(fourier: Complex, taper: Floats, bounds: Ints) -> BandSpectra:
    """Without noise."""
    frequencies = 2 * np.pi * np.arange(1, len(fourier) + 1) / len(taper)
    matrices = np.array([fourier[a:b].T @ fourier[a:b].conj() / (b - a) for a, b in pairwise(bounds)])
    # Coefficients count by their power. Its product with a neighbour's is its square without the sampling noise.
    power = (np.abs(fourier) ** 2).mean(axis=1) + LEAKAGE
    mean, square, centre = _means(np.c_[power, power * np.roll(power, 2), power * frequencies], bounds).T
    counts = np.diff(bounds) * np.minimum(mean**2 / square, 1) * (taper @ taper) ** 2 / (len(taper) * (taper**4).sum())
    return BandSpectra(centre / mean, counts, matrices, np.zeros(matrices.shape[:2]))


def _taper(usable: Bools, ramp: int) -> Floats:
    """For the usable rows. It fades out the ends of each run, where filters leave transients that the series share."""
    bounds = np.flatnonzero(np.diff(usable, prepend=False, append=False))
    lengths = bounds[1::2] - bounds[::2]
    length, place = lengths.repeat(lengths), np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    inside = np.minimum(place + 0.5, length - place - 0.5) / np.minimum(ramp, length / 4)
    return np.asarray(np.sin(np.pi / 2 * inside.clip(max=1)) ** 2)


def _means(columns: Floats, bounds: Ints) -> Floats:
    return np.asarray(np.add.reduceat(columns, bounds[:-1]) / np.diff(bounds)[:, None])


def _coherency(spectra: BandSpectra) -> Complex:
    """As (bins, pairs)."""
    roots = standard_deviations(spectra.powers)
    first, second = np.triu_indices(roots.shape[1], 1)
    return np.asarray(spectra.matrices[:, first, second] / (roots[:, first] * roots[:, second]))


def _coherence(spectra: BandSpectra) -> Floats:
    """In each bin, the pairs' mean squared coherence beyond chance."""
    return np.asarray((np.abs(_coherency(spectra)) ** 2).mean(axis=1) - 1 / spectra.counts)


def _is_stop_band(spectra: BandSpectra, levels: Floats, lowest: Bools) -> bool:
    """Whether the bins in which most series are `lowest` lie below a cliff, and are over half noise.

    That leaves under a quarter of the others' squared coherence. A season's troughs are as coherent as the rest.
    """
    low = lowest.mean(axis=1) > 0.5
    if low.all() or not low.any():
        return False
    near = np.abs(np.arange(len(low))[:, None] - np.flatnonzero(low)).min(axis=1) <= max(len(low) / 8, 1)
    rise = np.median(levels[near].max(axis=0) / levels[low].mean(axis=0).clip(min=1e-300))
    excess = _coherence(spectra)
    return bool(rise > CLIFF and np.median(excess[low]) < np.median(excess[~low]) / 4)


def _hums(spectra: BandSpectra, lines: Bools, known: Bools) -> Bools:
    """The bins at and beside those `lines` whose coherency breaks from that around them, unlike a season's.

    A coherent line that is not `known` to be sharp is a rhythm of the network, such as the brain's alpha.
    """
    hums, bins = np.zeros(len(lines), bool), np.arange(len(lines))
    coherency, counts, coherence = _coherency(spectra), spectra.counts, _coherence(spectra)
    for line in np.flatnonzero(lines):
        if (around := np.abs(bins - line) == 2).any():
            if coherence[line] > coherence[around].mean() and not known[line]:
                continue
            apart = np.abs(coherency[line] - coherency[around].mean(axis=0)) ** 2
            variance = 1 / counts[line] + (1 / counts[around]).mean() / around.sum()
            if 2 * apart.sum() / variance > chdtri(2 * len(apart), FALSE_ALARM / lines.sum()):
                hums |= np.abs(bins - line) < 2
    return hums
