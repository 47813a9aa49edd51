"""Which Fourier frequencies stand out from those near them."""

import numpy as np

from tvnets.core.arrays import Bools, Floats

LINE = 20.0  # times the median power nearby, which noise reaches once in a million frequencies
NEARBY = 32  # Fourier frequencies, at least, that share a median


def are_lines(power: Floats) -> Bools:
    """In periodograms, as (frequencies, series)."""
    bands = np.array_split(power, max(len(power) // NEARBY, 1))
    return np.vstack([band > LINE * np.median(band, axis=0) for band in bands])
