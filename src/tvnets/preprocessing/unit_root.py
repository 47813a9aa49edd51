"""Which series are clearly random walks.

A walk's variance over h steps, V(h), grows in proportion to h. A series that returns to a mean falls behind, and so
does one that only shifts its level. The statistic is the largest fall of log V(h)/h as h doubles.
A series that has also gone further than a slow return to the mean allows is a walk, whatever the others are.
"""

from __future__ import annotations

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.noise.outlier_rule import ORDINARY_LIMIT, SD_PER_MEDIAN
from tvnets.preprocessing.logs import scale_with_level
from tvnets.preprocessing.mean_reversion import revert
from tvnets.preprocessing.series_stats import SeriesStats, flat_rows
from tvnets.preprocessing.spectral_lines import are_lines

LEAST_PERSISTENCE = 2.2  # standard deviation over mean step, which a first-order root of 0.84 gives; below it, no walk
FEWEST_MOVES = 24  # a series that moves less often is a set of level shifts
SHORTEST_HORIZON = 16  # rows; over fewer, a root of 0.95 grows like a walk
LONGEST_HORIZON = 256  # rows; a series that reverts only over longer spans still gives false edges in levels
ALTERNATIVE_ROOT = 0.982  # of the stationary AR(1) that a walk is tested against
ALTERNATIVE_REVERSIONS = 11  # where all series are persistent, it also reverts this often within the rows
FALL_STD = 0.26  # the standard deviation of the fall's square root, in simulated walks and alternatives alike
LEAST_NULL_FALL = 0.35  # prices revert slightly, so their mean fall stays at this however long the record
DRIFT_ALLOWANCE = 0.4  # how much further 19 in 20 walks fall once their drift is taken out
WALK_LOG_ODDS = 0.7  # log odds from which a series is a walk; even odds do where all series are persistent
MOST_LOG_ODDS = 3.0  # the most log odds that a series has by itself, or gets from the others
FAR_RATE = 1e-3  # of the series with the alternative root go so far that they pass for walks
FAR_PAIRS = 256  # of rows, whose median distance says how far a series goes
CYCLES_SEEN = 5  # at least, or the period is beyond the longest horizon
MAJORITY = 0.6  # where this share of all series are walks, the other persistent ones are taken to be of their kind


def find_walks(rows: Floats, valid_lags: Ints, stats: SeriesStats) -> list[str]:
    """For each series "none", "diff" or "log-diff"."""
    forms = np.full(rows.shape[1], "none", dtype="U8")
    moving = stats.moves >= FEWEST_MOVES
    persistent = np.flatnonzero(moving & (stats.std * stats.count > LEAST_PERSISTENCE * stats.step * stats.moves))
    if len(persistent):
        levels, count = flat_rows(rows[:, persistent]), stats.count[persistent]
        found = _are_walks(levels, valid_lags, count, moving.sum())
        drift = (stats.high - stats.low > ORDINARY_LIMIT * stats.step * np.sqrt(stats.count))[persistent]
        if (doubtful := ~found & (found.any() | drift)).any():
            levels = levels.copy()
            levels[:, doubtful] -= _cycles(levels[:, doubtful], valid_lags)
            found |= _are_walks(flat_rows(levels), valid_lags, count, moving.sum())
        if len(walks := persistent[found]):
            levels = flat_rows(rows[:, walks])
            logged = scale_with_level(levels, valid_lags)
            forms[walks] = np.where(logged, "log-diff", "diff")
            if valid_lags[-1] + 1 == len(rows) < 5 * LONGEST_HORIZON:  # in more rows, the fall shows a return
                logs = np.log(np.where(levels > 0, levels, np.nan))
                forms[walks[revert(np.where(logged, logs, levels))]] = "none"
    return list(forms.tolist())


def _are_walks(rows: Floats, valid_lags: Ints, count: Floats, n_series: int) -> Bools:
    """The log-likelihood ratio of each series' fall, a walk against a stationary AR(1), pooled over the series."""
    horizon = np.minimum(count // 5, min(LONGEST_HORIZON, (int(valid_lags.max()) + 1) // 2))
    judged, short = horizon >= SHORTEST_HORIZON, count < 5 * SHORTEST_HORIZON
    if not (judged | short).any():
        return judged
    fall, step_size = _falls(rows, valid_lags, horizon)
    chance = 0.9 * np.sqrt(horizon / count)  # the mean fall that sampling noise alone gives
    alike = (len(count) / n_series) ** 4  # near 1 only if hardly any series is plainly stationary
    reversion = np.maximum(1 - ALTERNATIVE_ROOT, ALTERNATIVE_REVERSIONS * np.where(short, 1, alike) / count)
    decay = np.maximum(horizon, 1) * reversion
    walk = np.sqrt(np.maximum(chance, LEAST_NULL_FALL))
    alternative = np.maximum(np.sqrt(np.hypot(np.log(decay / -np.expm1(-decay)), chance)), walk + 1e-9)
    odds = np.minimum((alternative - walk) * ((alternative + walk) / 2 - fall) / FALL_STD**2, MOST_LOG_ODDS)
    peers = judged & (fall < alternative + FALL_STD)
    shares = np.where(peers, np.maximum(odds, -MOST_LOG_ODDS), 0)
    # Series share shocks, so k of them count as √k.
    pooled = np.clip((shares.sum() - shares) / np.sqrt(max(peers.sum() - 1, 1)), -MOST_LOG_ODDS, MOST_LOG_ODDS)
    pooled += np.minimum(pooled, 0)  # evidence against counts twice, since needless differencing also does harm
    walks: Bools = peers & (odds + pooled > WALK_LOG_ODDS * (1 - alike))
    # In a short record a trend cannot be told from a walk's drift, and differences serve for both.
    if len(unsure := np.flatnonzero(~walks & (short | judged & (fall < alternative)))):
        walks[unsure] = _go_far(rows[:, unsure], valid_lags, step_size[unsure], reversion[unsure], count[unsure])
    return walks | (fall < alternative + 2 * FALL_STD) if walks.sum() >= MAJORITY * n_series else walks


def _cycles(levels: Floats, valid_lags: Ints) -> Floats:
    """What the lines in the spectrum of each series' steps add to it.

    A walk's steps may follow a season or a periodic input. V(h)/h then falls as h nears the period.
    """
    steps = np.diff(levels, axis=0, prepend=np.nan)
    known = ~np.isnan(steps) & (valid_lags > 0)[:, None]
    drift = np.where(known, steps, 0).sum(axis=0) / known.sum(axis=0).clip(min=1)
    spectrum = np.fft.rfft(np.where(known, steps - drift, 0), axis=0)
    sizes = np.abs(spectrum)
    lines = are_lines((sizes / sizes.max(axis=0).clip(min=np.finfo(float).tiny)) ** 2)  # a huge cell would overflow
    lines[:CYCLES_SEEN] = False
    return np.cumsum(np.fft.irfft(spectrum * lines, len(levels), axis=0), axis=0)


def _go_far(rows: Floats, valid_lags: Ints, step_size: Floats, reversion: Floats, count: Floats) -> Bools:
    """Which series move further in about a quarter of the rows than an AR(1) with these steps and that rate of return.

    A shift in level lies between about a third of the pairs, and so hardly moves their median.
    """
    apart = max(min(len(rows) // 4, (int(valid_lags.max()) + 1) // 2), 1)
    at = np.flatnonzero(valid_lags >= apart)
    at = at[:: len(at) // FAR_PAIRS + 1]
    spans = np.resize(np.linspace(0.5, 1.5, 7) * apart, len(at)).astype(int)  # several, or a cycle's phase would decide
    distances = np.sort(np.abs(rows[at] - rows[at - np.minimum(spans, valid_lags[at])]), axis=0)  # with NaN last
    pairs = np.count_nonzero(distances >= 0, axis=0)
    median = distances[pairs // 2, np.arange(len(pairs))]
    df = 1 + count * reversion / 3  # of the squared median, which benchmarks/calibration/walks.py checks
    allowed = -np.expm1(-apart * reversion) / reversion * chdtri(df, FAR_RATE) / df
    # A switch's median distance is its whole range, and the variogram overlooks its rare steps. A walk passes both.
    median = np.minimum(median, np.nanstd(rows, axis=0))
    step_size = np.maximum(
        step_size,
        np.ma.masked_invalid(rows[1:] - rows[:-1])[valid_lags[1:] > 0].std(axis=0).filled(np.inf) / SD_PER_MEDIAN,
    )
    return np.asarray(median > step_size * np.sqrt(allowed))


def _falls(rows: Floats, valid_lags: Ints, horizon: Floats) -> tuple[Floats, Floats]:
    """The root of the largest fall of log V(h)/h up to each series' horizon, with and without its drift.

    Also the median size of a step in the walk whose V(h)/h is the series' largest, without its drift.
    """
    longest = max(horizon.max(), 1)
    steps = np.rint(longest / 2.0 ** np.arange(int(np.log2(longest) + 0.5), -1, -1)).astype(np.int64)
    sums = np.zeros((len(steps), 4, rows.shape[1]))
    _variogram(rows, valid_lags, steps, sums)
    noisy = sums[:, 2] > np.finfo(float).eps ** 0.25 * sums[:, 1]  # a line less its drift leaves only rounding
    counted = (steps[:, None] <= 1.5 * horizon) & (sums[:, 0] > 0) & (sums[:, 1] > 0) & noisy
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = 4 * np.log(sums[:, 1:3] / sums[:, :1]) - np.log(steps)[:, None, None]
    growth = np.where(counted[:, None], growth, np.nan)
    plain, driftless = np.fmax.reduce(np.fmax.accumulate(growth) - growth)
    fall = np.where(counted.sum(axis=0) > 2, np.maximum(plain, driftless - DRIFT_ALLOWANCE), np.inf)
    return np.sqrt(fall), np.exp(np.fmax.reduce(growth[:, 1]) / 2)  # (E√|z|)² is the median of |z| to 3 digits


@compiled
def _variogram(rows: Floats, valid_lags: Ints, steps: Ints, sums: Floats) -> None:
    """For each h: the count of pairs, Σ√|xₜ − xₜ₋ₕ|, the same less the drift, and Σ(xₜ − xₜ₋ₕ).

    Roots, as in Cressie and Hawkins's estimate, keep bad cells and level shifts from passing for growth.
    """
    n = rows.shape[1]
    for k in range(len(steps)):
        h = steps[k]
        count, plain, driftless, total = sums[k, 0], sums[k, 1], sums[k, 2], sums[k, 3]
        for t in range(h, len(rows)):  # every pair, or the first row would decide which of them count
            if valid_lags[t] >= h:
                for j in range(n):
                    change = rows[t, j] - rows[t - h, j]
                    count[j] += 1.0 if change == change else 0.0
                    plain[j] += np.sqrt(abs(change)) if change == change else 0.0
        for t in range(h, len(rows)):
            if valid_lags[t] >= h:
                for j in range(n):
                    change, most = rows[t, j] - rows[t - h, j], 10 * (plain[j] / count[j]) ** 2
                    total[j] += change if abs(change) < most else 0.0  # a bad cell is no drift
        for t in range(h, len(rows)):
            if valid_lags[t] >= h:
                for j in range(n):
                    change = rows[t, j] - rows[t - h, j] - total[j] / count[j]
                    driftless[j] += np.sqrt(abs(change)) if change == change else 0.0
