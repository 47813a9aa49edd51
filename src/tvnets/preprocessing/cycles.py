"""Cycles that series share: sharp lines in their spectra, which keep their phase through the whole record.

A rhythm or an autoregressive oscillation drifts in phase, so it leaves power at the neighbouring frequencies when
the best sinusoid is taken out. A daily or yearly cycle leaves only noise there.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from tvnets.core.arrays import Bools, Floats
from tvnets.core.compiled import compiled
from tvnets.preprocessing.grid import YEAR
from tvnets.preprocessing.spectral_lines import LONGEST_HUM

FEWEST_ROWS = 48
FEWEST_CYCLES = 1.9  # in the record
MOST_REGIME_CYCLES = 6.5  # a square wave with fewer is a set of level shifts, unless it has a calendar period
CALENDAR_PERIODS = (
    7,
    12,
    24,
    48,
    52,
    96,
    144,
    168,
    288,
    365,
    1440,
)  # rows in a day, week or year, for tables without dates
PEAK_RATIO = 20  # two neighbouring bins' power over the background, from which a frequency is examined
BACKGROUND_BINS = 8  # bins on each side that give that background
NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])  # bins that a sharp line leaves as noise
FURTHER = np.r_[-16:-8, 9:17]  # bins that show that noise
FALSE_LINE_RATE = 1e-3  # the chance that noise in one series passes for a line anywhere in the spectrum
HARMONIC = (7, 2)  # standard errors that a first harmonic needs, and further ones once the cycle is no sinusoid
MOST_ABSENT = 8  # absent harmonics in a row that end a cycle; in a weekly one, every seventh is daily
PRESENT_F = 3.5  # the F statistic of a series that has a line, once the line is known
FAINT_F = 8  # the F statistic, and the peak ratio, of a line that is weak in each series but is in many
MOST_LINES = 96  # a weekly profile of hourly rows has 84
PEAKS_PER_ROUND = 6


def wave(position: Floats, frequency: Floats | float) -> Floats:
    """A cosine and a sine for each frequency, side by side."""
    turns = np.multiply.outer(position, np.atleast_1d(frequency))
    return np.asarray(np.exp(2j * np.pi * (turns - np.rint(turns)))).view(float)


def without_drift(scores: Floats, seen: Floats | None, position: Floats) -> Floats:
    """The series less a parabola each, whose power would hide slow cycles."""
    drift = _drift(position)
    return np.asarray(scores - drift @ (drift.T @ scores) * (1 if seen is None else seen))


def _drift(position: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.vander(position / position[-1], 3))[0])


def peaks(scores: Floats, position: Floats) -> list[float]:
    """Frequencies at which several series' power stands out, the strongest first."""
    span = int(position[-1] - position[0]) + 1
    if len(scores) < FEWEST_ROWS:
        return []
    unit = 2 ** max(span.bit_length() - 4, 0)
    size = -(-span // unit) * unit  # a length whose transform is quick
    laid = np.zeros((size, scores.shape[1]), dtype=np.float32)
    laid[slice(span) if span == len(scores) else (position - position[0]).astype(int)] = scores
    spectrum = np.ascontiguousarray(np.fft.rfft(laid, axis=0, norm="forward")).view(np.float32)
    merit = np.zeros(len(spectrum))
    _rate_peaks(spectrum, *_enough(scores.shape[1]), np.zeros((len(spectrum) + 1, scores.shape[1])), merit)
    found: list[float] = []
    while len(found) < PEAKS_PER_ROUND and merit[best := int(merit.argmax())] > 0:
        found.append((best + 0.5) / size)
        merit[max(best - 2, 0) : best + 3] = 0
    return found


def _enough(n_series: int) -> tuple[int, int]:
    """How many series must show a line clearly, or else faintly."""
    return max(2, n_series // 100), max(5, n_series // 4)


@compiled
def _rate_peaks(spectrum: Floats, few: int, many: int, running: Floats, merit: Floats) -> None:
    """For each pair of bins that stands out in enough series, their power there. Columns are real, imaginary, …"""
    bins, n = len(spectrum), running.shape[1]
    for k in range(1, bins):
        for j in range(n):
            running[k + 1, j] = running[k, j] + spectrum[k, 2 * j] ** 2 + spectrum[k, 2 * j + 1] ** 2
    for k in range(2, bins - 1):
        low, high = max(k - 1 - BACKGROUND_BINS, 1), max(k - 1, 2)
        start, stop = min(k + 3, bins), min(k + 3 + BACKGROUND_BINS, bins)
        below, above = 1 / (high - low), 1 / max(stop - start, 1)
        clear, faint, total = 0, 0, 0.0
        for j in range(n):
            power = running[k + 2, j] - running[k, j]
            left, right = running[high, j] - running[low, j], running[stop, j] - running[start, j]
            background = max(below * left, above * right) + 1e-10
            clear += power > PEAK_RATIO * background
            faint += power > FAINT_F * background
            total += power if power > FAINT_F * background else 0.0
        merit[k] = total if clear >= few or faint >= many else 0.0


class LineSearch:
    """Takes spectral lines out of centred (rows, series) in turn. `scores` are 0 where `seen` is; `step` is in days."""

    def __init__(self, scores: Floats, seen: Floats, position: Floats, step: float) -> None:
        self.seen, self.position = seen, position
        self.drift, self.count = _drift(position), seen.sum(axis=0).clip(min=1)
        self.scores = without_drift(scores, seen, position)
        self.year, self.on_calendar = step and YEAR / step, step * 86_400 >= 1  # rows a second apart show no hum
        self.calendar = step / np.array([YEAR, 7, 1]) if step else 1 / np.array(CALENDAR_PERIODS)
        self.shifts: list[float] = []
        self.span = float(position[-1] - position[0] + 1)
        self.flanks = wave(position, NEIGHBOURS / self.span).view(complex)
        self.lines: list[tuple[float, Bools]] = []

    def run(self, unbroken: int) -> list[tuple[float, Bools]]:
        """Each line's frequency, and which series have it.

        Peaks are looked for in the first `unbroken` rows. If these are not all, a frequency cannot be measured finely
        enough to span the rest, and must be a round one.
        """
        head, whole = slice(unbroken), unbroken == len(self.scores)
        df = len(NEIGHBOURS)
        threshold = df * ((unbroken / FALSE_LINE_RATE) ** (1 / df) - 1)  # the tail of F(2, 2·df)
        known = -1
        while known < len(self.lines) < MOST_LINES:
            known = len(self.lines)
            for rough in peaks(self.scores[head], self.position[head]):
                frequency, error = _refine(self.scores[head], self.position[head], rough)
                near = [f for f in self._round_frequencies(frequency) if abs(f - frequency) < error]
                if near or whole:
                    self._take_cycle(near[0] if near else frequency, threshold)
        return self.lines

    def _round_frequencies(self, frequency: float) -> list[float]:
        """Nearby frequencies of the calendar, and of cycles that are a whole number of rows."""
        yearly = [max(round(frequency * self.year), 1) / self.year] if self.year and frequency * self.year < 6.5 else []
        return (
            yearly
            + list(self.calendar[1:] if self.year else [])
            + [cycles / round(cycles / frequency) for cycles in range(1, 7)]
        )

    def _take_cycle(self, frequency: float, threshold: float) -> None:
        """Take out a line and its harmonics, if it is sharp."""
        if frequency * self.span < FEWEST_CYCLES or self._known(frequency):
            return
        line = self._line(frequency, frequency)
        if not (series := line.sharp_in(threshold)).any():
            return
        if self._is_hum(frequency, line, series):
            return
        if self._is_square_wave(frequency):
            self.shifts.append(frequency)
            return
        self._take(frequency, line, series)
        misses, multiple, errors = 0, 2, HARMONIC[0]
        while misses < MOST_ABSENT and multiple * frequency <= 0.5 + 1e-9 and len(self.lines) < MOST_LINES:
            if not self._known(multiple * frequency):
                line = self._line(multiple * frequency, frequency)
                # A harmonic needs no search, and a false one costs little, so the series' mean statistic decides.
                # Under F(2, 16) that has a mean of 1.15 and a standard deviation of 1.3.
                found = line.statistic[series].mean() > 1.15 + errors * 1.3 / np.sqrt(series.sum())
                misses = 0 if found else misses + 1
                if found:
                    errors = HARMONIC[1]
                    self._take(multiple * frequency, line, series | (line.statistic > FAINT_F))
            multiple += 1

    def _known(self, frequency: float) -> bool:
        harmonics = [low * round(frequency / low) for low in self.shifts]
        return any(abs(frequency - known) * self.span < 0.5 for known in [f for f, _ in self.lines] + harmonics)

    def _is_hum(self, frequency: float, line: SpectralLine, series: Bools) -> bool:
        """Whether a quick line off the calendar leaves more than noise beside it. Prewhitening takes all of it out."""
        if frequency < 1 / LONGEST_HUM or self.on_calendar or np.isclose(frequency, self.calendar, rtol=0.005).any():
            return False
        left = (self.scores - line.fitted)[:, series]
        near, far = (
            (wave(self.position, frequency + bins / self.span).T @ left) ** 2 for bins in (NEIGHBOURS, FURTHER)
        )
        return bool(near.mean() > far.mean() * fdtri(near.size, far.size, 1 - FALSE_LINE_RATE))

    def _is_square_wave(self, frequency: float) -> bool:
        """Whether this is a few long regimes in turn. A square wave's third harmonic has a ninth of its power."""
        if frequency * self.span > MOST_REGIME_CYCLES or np.isclose(frequency, self.calendar, rtol=0.005).any():
            return False
        power = (wave(self.position, frequency * np.arange(1, 4)).T @ self.scores) ** 2
        return bool(power[2:].sum() > 0.06 * power[:2].sum())

    def _take(self, frequency: float, line: SpectralLine, series: Bools) -> None:
        self.scores = self.scores - line.fitted * series
        self.lines.append((frequency, series))

    def _line(self, frequency: float, fundamental: float) -> SpectralLine:
        terms = wave(self.position, frequency)
        turning = terms.view(complex)
        terms = terms - self.drift @ (self.drift.T @ terms)
        gram = (self.seen.T @ (terms[:, :, None] * terms[:, None]).reshape(-1, 4)).reshape(-1, 2, 2)
        products = self.scores.T @ terms
        coef = np.linalg.solve(gram + 1e-6 * np.eye(2), products[..., None])[..., 0]
        fitted = terms @ coef.T * self.seen
        bins, apart = frequency * self.span + NEIGHBOURS, fundamental * self.span
        quiet = (bins > 0.5) & (np.abs(bins - apart * np.rint(bins / apart)) > 0.45)  # no harmonic is there
        parts = np.ascontiguousarray(self.flanks[:, quiet] * turning).view(float).T @ (self.scores - fitted)
        noise = (parts**2).mean(axis=0) * 4 / self.count + 1e-9 * self.count
        # Over part of the record the neighbours are not resolved from the line, and its fit takes their noise too.
        noise += 2 * (1 - self.count / len(terms)) ** 4 + np.where(self.count * frequency < 1, 1e9, 0)
        both = np.vstack([products.T, parts]) / np.sqrt(noise * self.count)
        return SpectralLine(fitted, (coef * products).sum(axis=1) / noise, both[::2] + 1j * both[1::2])


@dataclass(frozen=True)
class SpectralLine:
    """Each series' best sinusoid at one frequency."""

    fitted: Floats
    statistic: Floats
    """F: its power over what it leaves at the neighbouring frequencies."""
    transforms: Floats
    """The series' scaled Fourier transforms at the frequency, and then those of their residuals beside it."""

    def sharp_in(self, threshold: float) -> Bools:
        """The series that have the line, if enough show it clearly or many faintly."""
        few, many = _enough(len(self.statistic))
        faint = self.statistic > FAINT_F
        if faint.sum() >= many:
            # A rhythm that drove them all would leave power beside the line, in this same combination of series.
            power = np.abs(self.transforms[:, faint] @ self.transforms[0, faint].conj()) ** 2
            if power[0] > 2 * threshold * power[1:].mean():
                return self.statistic > PRESENT_F / 2
        return (self.statistic > PRESENT_F) & (np.count_nonzero(self.statistic > threshold) >= few)


def _refine(scores: Floats, position: Floats, rough: float) -> tuple[float, float]:
    """The best frequency within a bin of `rough`, and about four times its standard error."""
    span = position[-1] - position[0] + 1
    time = (position - position[0]) / span - 0.5
    tried = rough + np.linspace(-1, 1, 7) / span
    power = ((wave(position, tried).T @ scores) ** 2).reshape(len(tried), 2, -1).sum(axis=1)
    frequency = float(tried[power.sum(axis=1).argmax()])
    taper = np.cos(np.pi * time)[:, None]  # keeps other lines from leaking in
    leading = scores[:, np.argsort(-power.max(axis=0))[:16]] * taper
    for _ in range(3):  # Gauss-Newton: a wrong frequency shows as a phase that turns with time
        terms = wave(position, frequency) * taper
        design = np.hstack([terms, terms * time[:, None], taper * time[:, None] ** np.arange(3)])
        coef = np.linalg.solve(design.T @ design + 1e-6 * np.eye(7), design.T @ leading)
        strength = (coef[:2] ** 2).sum() + 1e-300
        frequency += np.clip((coef[1] @ coef[2] - coef[0] @ coef[3]) / strength / (2 * np.pi), -0.3, 0.3) / span
    noise = ((leading - design @ coef) ** 2).mean()
    return float(np.clip(frequency, 0.5 / span, 0.5)), float(8 * np.sqrt(noise / strength / len(time)) + 1e-3) / span
