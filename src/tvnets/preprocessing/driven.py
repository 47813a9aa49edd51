"""Series that pass for walks only because persistent series drive them.

A root of 0.95 that is fed by another such root wanders as far as a walk does. Given its sources' levels, though, it
is pulled back, which a walk is not (Hansen's test with covariates). Differences would lose both the pull and the edges.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri, ndtri

from tvnets.core.arrays import Bools, Floats

MOST_SOURCES = 12  # the most persistent ones; each costs the test some power
FALSE_RATE = 0.01  # of tables of walks seem to have one that the other series move
SOURCE_INFLATION = 1.8  # of χ², where the sources are walks themselves; see benchmarks/calibration/walks.py
DRIFT_RATE = 1e-3  # the level at which a series has a drift, and so no mean to return to
LEAST_MEMORY = 0.5  # of a source: its correlation from one of these rows to the next


def are_driven(levels: Floats, follows: Bools, walks: Bools, limit: float) -> Bools:
    """Which `walks` among these (rows, series) return to a level that the others set. Each then counts as a source.

    `limit` is that of Dickey and Fuller's t.
    """
    steps, before = np.diff(levels, axis=0)[follows], levels[:-1][follows]
    seen = ~np.isnan(steps)
    count = seen.sum(axis=0).clip(min=1)
    drift = np.nansum(steps, axis=0) / count
    steps, before = (np.where(seen, part - mean, 0.0) for part, mean in ((steps, drift), (before, _mean(before, seen))))
    moves, spread = (np.linalg.norm(part, axis=0).clip(min=1e-300) for part in (steps, before))
    memory = 1 - (moves / np.maximum(spread, moves / 2)) ** 2 / 2
    steps, before, found = steps / moves, before / spread, np.zeros(len(walks), bool)
    candidates = walks & (np.abs(drift) * count < -ndtri(DRIFT_RATE / 2) * moves) & (2 * count > len(steps))
    while len(left := np.flatnonzero(candidates & ~found)):
        sources = np.flatnonzero((~walks | found) & (memory > LEAST_MEMORY))
        if not len(sources := sources[np.argsort(-memory[sources], kind="stable")[:MOST_SOURCES]]):
            break
        pull, effect = pull_and_effect(steps[:, left], before[:, left], before[:, sources], count[left])
        passed = effect > SOURCE_INFLATION * chdtri(len(sources), FALSE_RATE / walks.sum())
        if not (passed := passed & (pull < limit)).any():
            break
        found[left[passed]] = True
    return found


def pull_and_effect(steps: Floats, before: Floats, sources: Floats, count: Floats) -> tuple[Floats, Floats]:
    """In each column's regression of `steps` on `before` and all `sources`: the former's t, and the latter's χ².

    All are centred. Both statistics are divided by White's factor for the pull, if that is above 1.
    """
    basis = np.linalg.qr(sources)[0]
    alone = (steps**2).sum(axis=0) - (steps * before).sum(axis=0) ** 2 / (before**2).sum(axis=0).clip(min=1e-300)
    steps, before = (part - basis @ (basis.T @ part) for part in (steps, before))
    spread, product = (before**2).sum(axis=0).clip(min=1e-12), (steps * before).sum(axis=0)
    squares = (steps - before * (product / spread)) ** 2
    noise = np.maximum(squares.sum(axis=0) / (count - sources.shape[1] - 2), (squares * before**2).sum(axis=0) / spread)
    return product / np.sqrt(spread * noise.clip(min=1e-12)), (alone - squares.sum(axis=0)) / noise.clip(min=1e-12)


def _mean(values: Floats, seen: Bools) -> Floats:
    return np.asarray(np.where(seen, values, 0.0).sum(axis=0) / seen.sum(axis=0).clip(min=1))
