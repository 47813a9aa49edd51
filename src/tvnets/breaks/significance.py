"""Whether two neighbouring stretches differ by more than each differs within itself.

The contrast across the break is set against the same contrast between the halves, quarters and so on of each side
(its Haar modes). The narrow modes give the noise, and the widest show how far the scores wander without any break.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from math import log, sqrt

import numpy as np
from scipy.special import fdtrc

from tvnets.arrays import Bools, Floats, Ints
from tvnets.breaks.kernels import contrasts
from tvnets.breaks.record import Record
from tvnets.breaks.scores import Family, Lens, Scores, sum_scores

Window = tuple[int, int, int]
"""Where the left side starts, where the right side starts, and where it stops."""

BLOCKS = 64  # into which a window's rows are summed
MODES = 48
SLOW = 6  # the widest modes: halves and quarters
MOST_FREEDOM = 5000.0  # however many scores there are, their total is trusted to 2% and no closer
KAPPA = 4.0
KAPPA1 = 2.0
KAPPA2 = 0.0
CAP = 0.3
GROSS = 2.0
MULT = 4.0
DEBUG = False


@dataclass(frozen=True)
class Comparison:
    p_values: Floats
    """For each family, as if the window had been chosen beforehand."""
    squares: list[Floats]
    """For each family, the squared standard contrasts of its scores."""


def searched(record: Record, window: Window, comparison: Comparison) -> float:
    """How many windows of the record are expected to look as strong by chance. Where it is small, it is a p-value.

    A window whose p-value is p has about |log p| independent positions within its own width (Siegmund's
    approximation), so narrow windows pay more.
    """
    (start, split, stop), p = window, max(float(comparison.p_values.min()), 1e-300)
    positions = (record.stop - record.start) * (1 / (split - start) + 1 / (stop - split))
    return MULT * p * max(-log(p), 1) * positions


def compare_rows(record: Record, window: Window, lenses: Mapping[int, Lens]) -> Comparison:
    """One pass over a window of rows."""
    start, split, stop = window
    left = min(max(round(BLOCKS * (split - start) / (stop - start)), 4), BLOCKS - 4)
    right = BLOCKS - left
    edges = [start + (split - start) * np.arange(left) // left, split + (stop - split) * np.arange(right + 1) // right]
    scores = sum_scores(record, np.concatenate(edges), lenses)
    return compare(scores, (0, int(np.searchsorted(scores.edges, split)), len(scores.edges) - 1))


def compare(scores: Scores, window: Window) -> Comparison:
    """Test each family in a window of blocks."""
    start, split, stop = window
    modes = contrasts(scores.running, scores.lines, _halvings(split - start, stop - split) + start)
    tests = [_test(modes[:, scores.columns(kind)], scores.known[scores.columns(kind)], kind) for kind in Family]
    return Comparison(np.array([p for p, _ in tests]), [squares for _, squares in tests])


@lru_cache(4096)
def _halvings(left: int, right: int) -> Ints:
    """The window itself, and then windows within its sides, widest first. Their contrasts are orthogonal."""
    windows, waiting = [(0, left, left + right)], sorted([(-left, 0), (-right, left)])
    while len(windows) <= MODES and waiting[0][0] < -1:
        minus_width, start = heappop(waiting)
        split, stop = start + -minus_width // 2, start - minus_width
        windows.append((start, split, stop))
        heappush(waiting, (start - split, start))
        heappush(waiting, (split - stop, split))
    return np.array(windows, dtype=np.int64)


def _test(modes: Floats, known: Bools, f: Family) -> tuple[float, Floats]:
    d = modes.shape[1]
    slow = min(SLOW, (len(modes) - 1) // 3)
    if not (d and slow):
        return 1.0, np.zeros(d)
    fast = len(modes) - 1 - slow
    squares = modes * modes
    noise = squares[1 + slow :].mean(axis=0, dtype=float)
    typical = noise.mean() + 1e-30
    spread = noise.var() / typical**2 - 2 / fast
    prior = min(2 / max(spread, 0.005), 3 * (d - 1)) if f < 5 else 0
    noise = (prior * typical + fast * noise) / (prior + fast) + 1e-12
    freedom = prior + fast
    low = squares[1 : 1 + slow].mean(axis=0) / noise
    own = 1 + KAPPA1 * np.maximum(low - 1 - 3.5 * np.sqrt(2 / slow), 0)
    if f >= 2:
        middle = squares[1 : 1 + 3 * slow].mean(axis=0) / noise
        own = np.maximum(own, np.maximum(middle, low / 1.3))
        freedom = min(freedom, 4 * slow + prior)
    if f == 5:
        if DEBUG:
            print("   height", squares[0].round(), noise.round(1), own.round(1))
        z = squares[0] / (noise * own * np.maximum(noise, 1) * GROSS)
        return min(1, d * fdtrc(1, freedom, z.max())), z
    standard = modes / np.sqrt(noise).astype(np.float32)
    p_all, wander = _dense(standard, slow)
    z = squares[0] / (noise * np.maximum(own, wander))
    p_one = d * fdtrc(1, freedom, z.max())
    ps = [p_all, p_one]
    if known.any():
        ps.append(_dense(standard[:, known], slow)[0])
    if DEBUG:
        print("   fam", f, np.round(np.log10(np.array(ps) + 1e-300), 1), "wander", round(wander, 2))
    return min(1.0, len(ps) * min(ps)) if d > 1 else p_one, z


def _dense(modes: Floats, slow: int) -> tuple[float, float]:
    gram = (modes @ modes.T).astype(float)
    energy = gram.diagonal()
    within = gram[1:, 1:]
    count = len(within)
    level = energy[1 + slow :].mean() + 1e-30
    cross = ((within**2).sum() - energy[1:] @ energy[1:]) / (count * (count - 1))
    spread = max(cross / (energy[1:].mean() ** 2 + 1e-30), energy[1 + slow :].var() / level**2 / 3, 1 / MOST_FREEDOM)
    freedom = max(1 / spread, 1.0)
    low = energy[1 : 1 + slow].mean() / level
    chance = sqrt(2 / (freedom * slow))
    excess = max(low - 1 - 2 * chance, 0)
    wander = max(1, low - (chance if freedom > 30 else 0)) + min(KAPPA * excess, CAP) + KAPPA2 * excess
    if DEBUG:
        print(
            "      ratio",
            round(energy[0] / level, 2),
            "low",
            np.round(energy[1 : 1 + slow] / level, 2),
            "nu",
            round(freedom),
        )
    return fdtrc(freedom, freedom * (count - slow), energy[0] / (level * wander)), wander
