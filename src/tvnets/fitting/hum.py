"""Which edges hold in rows without the hum that series share.

A hum has few patterns over the series, and all other directions still show the network at its frequency. A notch in
each series, which is what prewhitening makes of it, loses them and acts as a stop band.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.fft import irfft, rfft
from scipy.linalg import solve_triangular
from scipy.special import chdtrc

from tvnets.core.arrays import Bools, Floats
from tvnets.core.known_edges import KnownEdges
from tvnets.core.model import Model
from tvnets.core.moments import centred_cells
from tvnets.data.panel import Panel
from tvnets.data.source import Memory
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.band_spectra import band_spectra
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.lags import choose_order
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.preprocessing.spectral_lines import SEGMENTS
from tvnets.solvers.band_likelihood import Complex
from tvnets.solvers.cutoff import edge_cutoff

# benchmarks/calibration/band.py shows what other values would do.
REACH = 3 / 64  # of all frequencies, on each side of a line
BANDS_PER_OCTAVE = 2  # of the distance from the line, over which a hum's tails fall fourfold
MOST_LINES = 8  # each costs the cube of the series, and a cycle's later harmonics are faint
FILL_ROUNDS = 3  # each leaves the missing share of the error
HUM_NOTE = "Some series have a hum or a sharp cycle, so edges had to hold without it too."


@dataclass(frozen=True)
class HumFree:
    """A sample of a panel with its hums taken out, and prewhitened if it still needs that."""

    rows: Panel
    lags: int
    share: float
    """Of the panel's rows."""

    @classmethod
    def of(cls, plain: Panel, hums: Floats) -> Self | None:
        """From rows before prewhitening. None if no hum is there or can be taken out, or if a stop band is left."""
        if not len(hums) or plain.usable(1) < min(SEGMENTS):
            return None
        rows = plain.of_stretches(plain.stretches(plain.sample_rows))
        if (values := without_hums(hums, rows.joined(rows.stretches(rows.n_rows))[0])) is None:
            return None
        rows = replace(rows, source=Memory(values))
        if prewhitening := choose_prewhitening(rows, None):
            rows = prewhitening.applied(rows)
        lags = choose_order(rows)
        if prewhitening and band_spectra(rows, prewhitening, lags, np.empty(0)):
            return None
        return cls(rows, lags, rows.n_rows / plain.n_rows)

    def edges(self, model: Model, fdr: float, factors: int, others: Bools | bool = False) -> BandEdges:
        """For the model's edges and any `others`. They are given, as a new search would lose some by chance."""
        apart, known = ~np.eye(model.n_series, dtype=bool), self.rows.known
        edges = (model.coef.any(axis=0) | others) & apart
        given = replace(self.rows, known=KnownEdges(apart & ~edges, edges))
        tests = fit_em(given, self.lags, default_solver(fdr, factors), volatility=False).estimate.evidence

        def failing(statistics: Floats, df: int, symmetric: bool) -> Floats:
            of_all = statistics / self.share  # that of a real edge grows with the rows
            return np.asarray(chdtrc(df, of_all) * (of_all < edge_cutoff(statistics, df, fdr, symmetric)))

        return BandEdges(
            failing(tests.granger, self.lags, False) * (edges & ~known.required if known else edges),
            failing(tests.contemporaneous, 1, True) * (apart & (model.precision != 0)),
        )


def without_hums(hums: Floats, trials: Floats) -> Floats | None:
    """(trials, rows, series) whose spectrum near each of the `hums` is no louder than further off, in any direction.

    None if nothing is louder, or if a hum's tails are over half of the power where its reach ends, as after jumps.
    """
    values = trials.reshape(-1, trials.shape[-1])
    missing, centred, hum = np.isnan(values), centred_cells(values), np.zeros(values.shape)
    lines = _lines(hums, len(values) // 2 + 1)
    for _ in range(FILL_ROUNDS if missing.any() else 1):
        fourier = rfft(np.where(missing, hum, centred), axis=0)
        left = fourier.copy()
        contained = [_quieten(left, line, reach) for line, reach in lines]
        hum = irfft(fourier - left, len(values), axis=0)
    return trials - hum.reshape(trials.shape) if all(contained) and hum.any() else None


def _lines(hums: Floats, count: int) -> list[tuple[int, int]]:
    """The first few hums' places among that many frequencies, and their reaches, which stop short of one another."""
    places: list[int] = []
    for place in np.rint(hums * count).astype(int).tolist():
        if all(abs(place - other) > count / min(SEGMENTS) for other in places):  # or it is one line, found twice
            places.append(place)
    gaps = [min(abs(place - other) for other in [0, *places] if other != place) for place in places if place]
    lines = [
        (place, min(round(REACH * count), gap // 2)) for place, gap in zip(filter(None, places), gaps, strict=True)
    ]
    return [(place, reach) for place, reach in lines if reach > 1][:MOST_LINES]


def _quieten(fourier: Complex, line: int, reach: int) -> bool:
    """Take the hum's part out of the coefficients within `reach` of the `line`. True if that is most of it."""
    near = fourier[line - reach : line + reach]
    beside = np.vstack([fourier[max(line - 2 * reach, 1) : line - reach], fourier[line + reach : line + 2 * reach]])
    background = beside.T @ beside.conj() / len(beside)
    ridge = background.diagonal().real * fourier.shape[1] / len(beside) + 1e-300
    root = np.linalg.cholesky(background + np.diag(ridge))
    white = solve_triangular(root, near.T, lower=True).T
    patterns = _loud(white)[0]
    sources, peak = white @ patterns.conj(), int(np.argmax((np.abs(white) ** 2).sum(axis=1)))
    distances = np.rint(2 ** np.arange(1, np.log2(len(near)) + 1, 1 / BANDS_PER_OCTAVE)).astype(int)
    for first, last in pairwise(np.unique(np.r_[peak - distances + 1, peak + distances].clip(0, len(near)))):
        loud, shares = _loud(sources[first:last])
        near[first:last] -= sources[first:last] @ loud.conj() * shares @ (root @ patterns @ loud).T
    ends = sources[: reach // 2], sources[-(reach // 2) :]
    return not sources.size or any(np.linalg.norm(end, 2) ** 2 < 2 * len(end) for end in ends)


def _loud(white: Complex) -> tuple[Complex, Floats]:
    """The directions with more power than white noise gives any, and the share of each one's size to take out."""
    ratio = white.shape[1] / len(white)
    _, sizes, directions = np.linalg.svd(white / np.sqrt(len(white)), full_matrices=False)
    loud = sizes > 1 + np.sqrt(ratio)  # Marchenko and Pastur's edge
    return directions[loud].T, 1 - np.sqrt(max(ratio, 1.0)) / sizes[loud]
