"""The cycles that belong to a periodic input, such as a block design.

Nothing tells such a cycle in the series from the input's effect, and the user has said which it is.
"""

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.spectral_lines import LINE, are_lines
from tvnets.preprocessing.trends import DEGREE

PERIODIC = 0.9  # of an input's variance in spectral lines; with less, the rest of it shows its effect
SIDEBANDS = 8  # Fourier frequencies on either side of a line, into which an effect that changes spreads
MOST_STEPS = 2**20


def without_input_cycles(
    curves: DeterministicTerms | None, inputs: Floats, position: Floats
) -> DeterministicTerms | None:
    """`inputs` are centred (rows, inputs) without NaN, in rows at those places on the curves' grid."""
    if curves is None or not len(curves.frequencies):
        return curves
    places = np.rint(position - position.min()).astype(int)
    length = min(places.max() + 1, MOST_STEPS)
    regular = np.zeros((length, inputs.shape[1]))
    regular[places[places < length]] = inputs[places < length]
    power = np.abs(np.fft.rfft(regular * np.hanning(length)[:, None], axis=0)) ** 2
    lines = are_lines(power) & (power > LINE * power.mean(axis=0) / length)
    periodic = (power * lines).sum(axis=0) > PERIODIC * power.sum(axis=0)
    taken = np.flatnonzero(lines[:, periodic].any(axis=1))
    own = (np.abs(curves.frequencies[:, None] * length - taken) > SIDEBANDS).all(axis=1)
    weights = curves.weights[np.r_[np.ones(DEGREE, bool), own.repeat(2), True]]
    return replace(curves, frequencies=curves.frequencies[own], weights=weights) if weights[:-1].any() else None
