"""Pairs of random walks that keep together, by Engle and Granger's test.

Differences would lose the pull between them, which is often their only edge. In levels the autoregression holds that
error correction, and the test of the edge is standard, because it is of their stationary spread.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.preprocessing.driven import are_driven
from tvnets.preprocessing.transforms import apply_transforms

IN_LEVELS = {"diff": "none", "log-diff": "log"}
FALSE_RATE = 0.001  # of tables of unrelated walks have a pair kept in levels
SHORT_RUN_RATE = 0.01  # of tables get a second lag that they do not need
MOST_ROWS = 256  # evenly spaced: power comes from the span, and long steps are nearly uncorrelated
MOST_STARTS = 4  # of such sets of rows, interleaved, or the first row would decide; each costs as much again
FEWEST_ROWS = 80  # with fewer, a trend that two series share passes for a walk
# The t statistic's mean and standard deviation among unrelated walks, as a normal with its lower tail: for one walk,
# and for the spread of two. benchmarks/calibration/walks.py measures them.
ALONE, PAIRED = (-1.51, 0.83), (-2.0, 0.83)
REVERTS_ALONE = 0.01  # the level at which a series is too near stationary for its spreads to prove anything
ALONE_LIMIT = ALONE[0] + ALONE[1] * float(ndtri(REVERTS_ALONE))


def keep_cointegrated(
    rows: Floats, unbroken: Ints, forms: tuple[str, ...], automatic: Sequence[bool]
) -> tuple[tuple[str, ...], Ints]:
    """The forms with cointegrated and driven series back in levels, and which of those have no mean.

    Only `automatic` choices change. `unbroken` counts the earlier rows of the same recording.
    """
    walks = np.flatnonzero([form in IN_LEVELS and free for form, free in zip(forms, automatic, strict=True)])
    at, follows, starts = thinned(unbroken)
    if not len(walks) or np.count_nonzero(follows) < starts * FEWEST_ROWS:
        return forms, walks[:0]
    used = np.union1d(walks, np.flatnonzero([form in IN_LEVELS.values() for form in forms]))
    levels = apply_transforms(rows[np.ix_(at, used)], [IN_LEVELS.get(forms[j], forms[j]) for j in used])
    tied = walks[_in_pairs(levels[:, np.isin(used, walks)], follows, starts)] if len(walks) > 1 else walks[:0]
    loose = np.isin(used, np.setdiff1d(walks, tied))
    kept = np.union1d(tied, used[_mostly_driven(levels, follows, loose, starts)]) if not loose.all() else tied
    return tuple(IN_LEVELS[form] if j in kept else form for j, form in enumerate(forms)), kept if len(tied) else tied


def thinned(unbroken: Ints) -> tuple[Ints, Bools, int]:
    """Interleaved sets of evenly spaced rows, which of them follow one of their own set, and the number of sets."""
    step = -(-len(unbroken) // MOST_ROWS)
    starts = min(step, MOST_STARTS)
    at = np.arange(0, starts * len(unbroken), step) // starts
    return at, unbroken[at[starts:]] >= step, starts


def least_order(rows: Floats, valid_lags: Ints, walks: Ints) -> int:
    """2 if the last step of one of these walks predicts a series, and otherwise 1. `rows` are transformed.

    In levels that effect is a pair of coefficients with opposite signs, and a search for single ones misses it.
    """
    steps = rows.copy()
    steps[1:, walks] = np.diff(rows[:, walks], axis=0)
    at = np.flatnonzero(valid_lags >= 2)
    past, present = (np.nan_to_num(_centred(part)) for part in (steps[at - 1][:, walks], steps[at]))
    scores = past.T @ present / np.sqrt((past**2).T @ present**2).clip(min=1e-300)
    return 1 + bool(np.abs(scores).max() > -ndtri(SHORT_RUN_RATE / (2 * scores.size)))


def _mostly_driven(levels: Floats, follows: Bools, walks: Bools, starts: int) -> Bools:
    """Which `walks` are driven in most of the interleaved sets of rows."""
    votes = [are_driven(levels[k::starts], follows[k::starts], walks, ALONE_LIMIT) for k in range(starts)]
    return np.asarray(2 * np.sum(votes, axis=0) > starts)


def _in_pairs(levels: Floats, follows: Bools, starts: int) -> Bools:
    """Each series is tested with the one whose spread from it reverts fastest, at a level that allows for all pairs."""
    n = levels.shape[1]
    wanders = reversion(_centred(levels), follows, starts) > ALONE_LIMIT
    partner = _nearest(levels, wanders, starts)
    limit = PAIRED[0] + PAIRED[1] * ndtri(FALSE_RATE / (n * (n - 1)))
    pull = reversion(spreads(levels, levels[:, partner]), follows, starts)
    tied: Bools = wanders & wanders[partner] & (pull < limit)
    tied[partner[tied]] = True
    return tied


def _nearest(levels: Floats, allowed: Bools, starts: int) -> Ints:
    """For each series, the allowed one that leaves the least of its variance, relative to that of the steps left."""
    if np.isnan(levels).any():
        levels = pd.DataFrame(levels).ffill().bfill().fillna(0.0).to_numpy()
    levels = _centred(levels)
    levels /= np.linalg.norm(levels, axis=0).clip(min=1e-300)
    steps = levels[starts:] - levels[:-starts]
    slope, moves = levels.T @ levels, steps.T @ steps
    own = moves.diagonal()
    durbin_watson = (own[:, None] - 2 * slope * moves + slope**2 * own) / np.maximum(1 - slope**2, 1e-9)
    np.fill_diagonal(durbin_watson, -1.0)
    return np.asarray(np.where(allowed, durbin_watson, -1.0).argmax(axis=1))


def spreads(levels: Floats, partners: Floats) -> Floats:
    """Each column less its least-squares line on its partner. 0 where only rounding is left, as of a copy."""
    own, other = _centred(levels + 0 * partners), _centred(partners + 0 * levels)
    left = own - other * np.nansum(own * other, axis=0) / np.nansum(other**2, axis=0).clip(min=1e-300)
    return np.asarray(left * (np.nansum(left**2, axis=0) > 1e-9 * np.nansum(own**2, axis=0)))


def reversion(centred: Floats, follows: Bools, starts: int = 1) -> Floats:
    """Dickey and Fuller's t statistic of each column, or 0 if it has too few rows.

    Its error is the larger of the usual one and White's, since a turbulent spell or a bad cell looks like a return.
    The rows are `starts` interleaved sets. Their steps overlap, so together they count as one.
    """
    step = (centred[starts:] - centred[:-starts])[follows]
    seen = ~np.isnan(step)
    step, before, count = np.where(seen, step, 0), np.where(seen, centred[:-starts][follows], 0), seen.sum(axis=0)
    spread = (before**2).sum(axis=0)
    pull = (before * step).sum(axis=0)
    squares = (step - before * (pull / spread.clip(min=1e-300))) ** 2
    variance = np.maximum(spread * squares.sum(axis=0) / count.clip(min=1), (before**2 * squares).sum(axis=0))
    return np.where(count >= starts * FEWEST_ROWS, pull / np.sqrt(starts * variance).clip(min=1e-300), 0.0)


def _centred(values: Floats) -> Floats:
    return np.asarray(values - np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0).clip(min=1))
