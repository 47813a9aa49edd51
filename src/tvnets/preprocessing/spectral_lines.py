"""Which Fourier frequencies stand out from those near them."""

import numpy as np
from scipy.fft import rfft

from tvnets.core.arrays import Bools, Floats
from tvnets.core.moments import centred_cells

LINE = 20.0  # times the median power nearby, which noise reaches once in a million frequencies
NEARBY = 32  # Fourier frequencies, at least, that share a median
LONGEST_HUM = 24  # rows: the mains at up to 1,200 rows a second
SEGMENTS = (256, 1024)  # rows: the longer show a faint hum, and the shorter one whose phase jumps
LEAST_SEGMENTS, MOST_SEGMENTS = 3, 12  # with fewer, noise would pass for a line
SIDE = np.arange(3, 7)  # frequencies beyond the main lobe of Hann's taper


def are_lines(power: Floats) -> Bools:
    """In periodograms, as (frequencies, series)."""
    bands = np.array_split(power, max(len(power) // NEARBY, 1))
    return np.vstack([band > LINE * np.median(band, axis=0) for band in bands])


def find_hums(values: Floats) -> Floats:
    """The frequencies of the sharp, quick lines that two of (…, rows, series) have, as shares of the highest."""
    values = values.reshape(-1, values.shape[-1])
    lines = np.zeros(max(SEGMENTS) // 2 + 1, bool)
    for length in SEGMENTS:
        lines |= _are_hums(values, length).repeat(max(SEGMENTS) // length)[: len(lines)]
    ends = np.flatnonzero(np.diff(lines, prepend=False, append=False)).reshape(-1, 2)
    return np.asarray((ends.sum(axis=1) - 1) / max(SEGMENTS))


def _are_hums(values: Floats, length: int) -> Bools:
    """By Welch's spectrum, from segments of that length."""
    if (count := min(2 * len(values) // length - 1, MOST_SEGMENTS)) < LEAST_SEGMENTS:
        return np.zeros(length // 2 + 1, bool)
    segments = values[np.linspace(0, len(values) - length, count).astype(int)[:, None] + np.arange(length)]
    power = (np.abs(rfft(centred_cells(segments) * np.hanning(length)[:, None], axis=1)) ** 2).sum(axis=0)
    padded = np.pad(power, ((SIDE[-1],) * 2, (0, 0)), "reflect")
    below, above = (sum(padded[SIDE[-1] + k :][: len(power)] for k in side) / len(SIDE) for side in (-SIDE, SIDE))
    quick = np.arange(len(power)) * LONGEST_HUM > length
    return np.asarray(quick & (np.count_nonzero(power > LINE * np.maximum(below, above), axis=1) > 1))
