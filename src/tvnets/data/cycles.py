"""Cycles that series share: sharp lines in their spectra, which keep their phase through the whole record.

A rhythm or an autoregressive oscillation drifts in phase, so it leaves power at the neighbouring frequencies when
the best sinusoid is taken out. A daily or yearly cycle leaves only noise there.
"""

from __future__ import annotations

import numpy as np

from tvnets.arrays import Bools, Floats
from tvnets.compiled import kernel

FEWEST_ROWS = 48
FEWEST_CYCLES = 1.9  # in the record
FEW_CYCLES = 6  # below this many, a square wave is a set of level shifts
PEAK = 20  # two neighbouring bins' power over the background, from which a frequency is examined
FLANK = 8  # bins on each side that give that background
NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])  # bins that a sharp line leaves as noise
FALSE_LINES = 1e-3  # the chance that noise in one series passes for a line anywhere in the spectrum
HARMONIC = 10  # the F statistic of a harmonic, whose frequency needs no search
PRESENT = 3.5  # and of a series that has a line, once the line is known
MOST_LINES = 48
TRIED = 6  # peaks that are examined in each round


def wave(position: Floats, frequency: Floats | float) -> Floats:
    """A cosine and a sine for each frequency, side by side."""
    turns = np.multiply.outer(position, np.atleast_1d(frequency))
    return np.exp(2j * np.pi * (turns - np.rint(turns))).view(float)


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
    _rate_peaks(spectrum, _enough(scores.shape[1]), np.zeros((len(spectrum) + 1, scores.shape[1])), merit)
    found: list[float] = []
    while len(found) < TRIED and merit[best := int(merit.argmax())] > 0:
        found.append((best + 0.5) / size)
        merit[max(best - 2, 0) : best + 3] = 0
    return found


def _enough(n_series: int) -> int:
    """How many series must show a line."""
    return max(2, n_series // 100)


@kernel
def _rate_peaks(spectrum: Floats, enough: int, running: Floats, merit: Floats) -> None:
    """For each pair of bins that stands out in enough series, their power in it. Series alternate real and imaginary."""
    bins, n = len(spectrum), running.shape[1]
    for k in range(1, bins):
        for j in range(n):
            running[k + 1, j] = running[k, j] + spectrum[k, 2 * j] ** 2 + spectrum[k, 2 * j + 1] ** 2
    for k in range(2, bins - 1):
        low, high = max(k - 1 - FLANK, 1), max(k - 1, 2)
        start, stop = min(k + 3, bins), min(k + 3 + FLANK, bins)
        below, above = PEAK / (high - low), PEAK / max(stop - start, 1)
        count, total = 0, 0.0
        for j in range(n):
            power = running[k + 2, j] - running[k, j]
            left, right = running[high, j] - running[low, j], running[stop, j] - running[start, j]
            stands = (power > below * left) & (power > above * right) & (power > 1e-9)
            count += stands
            total += power if stands else 0.0
        merit[k] = total if count >= enough else 0.0


class Search:
    """Takes lines out of centred (rows, series), one at a time. `scores` are 0 where `seen` is."""

    def __init__(self, scores: Floats, seen: Floats, position: Floats, year: float | None) -> None:
        self.scores, self.seen, self.position, self.year = scores, seen, position, year
        self.span = float(position[-1] - position[0] + 1)
        self.flanks = wave(position, NEIGHBOURS / self.span).view(complex)
        self.lines: list[tuple[float, Bools]] = []

    def run(self, unbroken: int) -> list[tuple[float, Bools]]:
        """Each line's frequency, and which series have it.

        Peaks are looked for in the first `unbroken` rows. If these are not all, a frequency cannot be measured finely
        enough to span the rest, and must be a round one.
        """
        head, whole = slice(unbroken), unbroken == len(self.scores)
        freedom = len(NEIGHBOURS)
        threshold = freedom * ((unbroken / FALSE_LINES) ** (1 / freedom) - 1)  # the tail of F(2, 2·freedom)
        if self.year and not whole:
            self._take_cycle(1 / self.year, threshold)
        known = -1
        while known < len(self.lines) < MOST_LINES:
            known = len(self.lines)
            for rough in peaks(self.scores[head], self.position[head]):
                frequency, error = _refine(self.scores[head], self.position[head], rough)
                near = [f for f in self._round(frequency) if abs(f - frequency) < error]
                if near or whole:
                    self._take_cycle(near[0] if near else frequency, threshold)
        return self.lines

    def _round(self, frequency: float) -> list[float]:
        """Nearby frequencies of the calendar, and of cycles that are a whole number of rows."""
        yearly = [max(round(frequency * self.year), 1) / self.year] if self.year and frequency * self.year < 6.5 else []
        return yearly + [cycles / round(cycles / frequency) for cycles in range(1, 7)]

    def _take_cycle(self, frequency: float, threshold: float) -> None:
        """Take out a line and its harmonics, if it is sharp."""
        cycles = frequency * self.span
        if cycles < FEWEST_CYCLES or any(abs(frequency - known) * self.span < 0.5 for known, _ in self.lines):
            return
        if cycles < FEW_CYCLES:
            power = (wave(self.position, frequency * np.arange(1, 4)).T @ self.scores) ** 2
            if power[2:].sum() > 0.06 * power[:2].sum() and self._round(frequency)[0] != 1 / (self.year or -1):
                return  # a square wave's third harmonic has a ninth of its power
        if not self._take(frequency, threshold):
            return
        misses, multiple = 0, 2
        while misses < 3 and multiple * frequency <= 0.5 + 1e-9 and len(self.lines) < MOST_LINES:
            misses = 0 if self._take(multiple * frequency, HARMONIC) else misses + 1
            multiple += 1

    def _take(self, frequency: float, threshold: float) -> bool:
        terms = wave(self.position, frequency)
        gram = (self.seen.T @ (terms[:, :, None] * terms[:, None]).reshape(-1, 4)).reshape(-1, 2, 2)
        coef = np.linalg.solve(gram + 1e-6 * np.eye(2), (self.scores.T @ terms)[..., None])[..., 0]
        fitted = terms @ coef.T * self.seen
        beside = (self.flanks * terms.view(complex))[:, frequency * self.span + NEIGHBOURS > 0.5]
        parts = np.ascontiguousarray(beside).view(float).T @ (self.scores - fitted)
        noise = (parts**2).mean(axis=0) * 4 / self.seen.sum(axis=0).clip(min=1)
        statistic = (fitted**2).sum(axis=0) / (noise + 1e-9 * len(terms))
        if np.count_nonzero(statistic > threshold) < _enough(len(statistic)):
            return False
        self.scores = self.scores - fitted * (statistic > PRESENT)
        self.lines.append((frequency, statistic > PRESENT))
        return True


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
        design = np.hstack([terms, terms * time[:, None], taper])
        coef = np.linalg.solve(design.T @ design + 1e-6 * np.eye(5), design.T @ leading)
        strength = (coef[:2] ** 2).sum() + 1e-300
        frequency += np.clip((coef[1] @ coef[2] - coef[0] @ coef[3]) / strength / (2 * np.pi), -0.3, 0.3) / span
    noise = ((leading - design @ coef) ** 2).mean()
    return float(np.clip(frequency, 0.5 / span, 0.5)), float(8 * np.sqrt(noise / strength / len(time)) + 1e-3) / span
