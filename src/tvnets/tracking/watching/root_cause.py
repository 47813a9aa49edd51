"""Which series' own equation broke, how, and when, from the last rows' errors."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri

from tvnets.changepoint.dating import Date, date_of
from tvnets.core.arrays import Floats, Ints
from tvnets.noise.outlier_rule import ORDINARY_LIMIT
from tvnets.tracking.watching.limits import RESOLUTION

NAMING_RATE = 1e-4  # of the tests of all series, at one onset, name a healthy one
EQUATION, SENSOR, NOISE = range(3)


class Faults(NamedTuple):
    statistics: Floats
    """(faults, ages, series): twice the log likelihood ratio of a fault in one series alone, which began so long ago.

    It is a shift in that series' equation, an offset of its sensor, or more noise.
    """

    @classmethod
    def of(cls, coef: Floats, recent: Floats, size: Floats) -> Self:
        """From normalised errors, newest first, with 0 for the unknown, and the `size` that they were divided by."""
        rows, n = recent.shape
        recent = np.clip(recent, -1 / RESOLUTION, 1 / RESOLUTION)  # or rounding would hide the onset
        counts = np.arange(1, rows + 1)[:, None]
        spread = np.maximum(np.cumsum(recent**2, axis=0) / counts, 1.0)
        # An offset shows in the sensor's own errors and, as it enters the lags, in those of the series it predicts.
        effects = (np.eye(n) - np.cumsum([np.zeros((n, n)), *coef], axis=0)) / size[:, None]
        own, offsets = effects.diagonal(axis1=1, axis2=2), np.empty((rows, n))
        matches = np.array([recent @ effects, own[:, None] * recent])  # with all the errors, and with its own alone
        lengths = np.array([(effects**2).sum(axis=1), own**2])
        for age in range(rows):
            ages = np.arange(age + 1)
            lags = np.minimum(age - ages, len(coef))
            (match, own_match), (length, own_length) = matches[:, lags, ages].sum(axis=1), lengths[:, lags].sum(axis=1)
            # Others' errors cannot prove an offset that the sensor's own rule out.
            centre, doubt = own_match / own_length, ORDINARY_LIMIT / np.sqrt(own_length)
            offset = np.clip(match / length, centre - doubt, centre + doubt)
            offsets[age] = offset * (2 * match - offset * length)
        shifts, noise = np.cumsum(recent, axis=0) ** 2 / counts, counts * (spread - 1 - np.log(spread))
        return cls(np.array([shifts, offsets, noise]))

    @property
    def evidence(self) -> Floats:
        """For each series. Only the likeliest gets credit for others' errors, or a fault would blame its drivers."""
        evidence, own = self.statistics.max(axis=(0, 1)), self.statistics[[EQUATION, NOISE]].max(axis=(0, 1))
        return np.asarray(np.where(evidence == evidence.max(), evidence, own))

    def is_noise(self, series: int) -> bool:
        return bool(self.statistics[:, :, series].max(axis=1).argmax() == NOISE)

    def date(self, series: int, row: int) -> Date:
        """Of a fault that was noticed at `row`."""
        likelihood = self.statistics[:, : row + 1, series].max(axis=0)[::-1] / 2
        return date_of(np.arange(row + 1 - len(likelihood), row + 1), likelihood)


def naming_limit(n_series: int) -> float:
    """The evidence from which a series is named."""
    return float(chdtri(1, NAMING_RATE / n_series))


def largest_first(values: Floats, above: float) -> Ints:
    return np.argsort(-values, kind="stable")[: np.count_nonzero(values > above)]
