"""How strong a test must be to count, judged from all the tests together."""

from functools import cache
from typing import cast

import numpy as np
from scipy.special import chdtri, ndtr

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.solvers.mixture import fit_shares

# Tests are binned by their normal score. Real effects are a mixture of unit normals around the other centres.
_SCORES = np.concatenate([[-np.inf], np.arange(0.5, 8.01, 0.05)])
_CENTRES = np.array([0.0, 2.0, 3.0, 4.0, 5.0, 6.5, 8.0, 12.0])
_TAILS = ndtr(_CENTRES[:, None] - _SCORES)
_BINS = -np.diff(_TAILS, append=0.0).T.copy()
# Steps of EM, after which a cut-off moves by less than a bin. As literals, each would compile `fit_shares` anew.
MIXTURE_STEPS, LAG_STEPS = cast(int, np.int64(20)), cast(int, np.int64(9))


@cache
def _bin_edges(df: int) -> Floats:
    return np.asarray(chdtri(df, _TAILS[0]))


def critical(df: int, level: float) -> float:
    """The χ² value that a true null exceeds with probability `level`."""
    return float(chdtri(df, level))


def edge_cutoff(statistic: Floats, df: int, fdr: float, symmetric: bool = False, rows: float = np.inf) -> float:
    """The least χ² statistic of a reported edge, given a square matrix with one for every pair.

    It holds the false discovery rate by Benjamini and Hochberg's step-up rule. That rule alone spends its whole
    allowance even when every real edge is obvious, so an edge must also be more likely true than false.

    Few `rows` prove little, however well they fit. With ties, skew or smooth series the χ² tail fails, and all that
    holds is that their signs agree by chance once in 2^(rows − 1). If an edge needs more than that, or would if each
    series had only one, none is reported.
    """
    edges = _bin_edges(df)
    first = _first_bin(np.ascontiguousarray(statistic), symmetric, edges, _TAILS[0], _BINS, fdr)
    return float(edges[first]) if min(_TAILS[0, first], fdr / len(statistic)) >= 2.0 ** (1 - rows) else np.inf


@compiled
def _first_bin(statistic: Floats, symmetric: bool, edges: Floats, tails: Floats, bins: Floats, fdr: float) -> int:
    """The lowest bin of statistics that passes both rules of `edge_cutoff`."""
    n, (size, parts) = len(statistic), bins.shape
    counts, tests = np.zeros(size), 0.0
    for i in range(n):
        for j in range(i if symmetric else n):
            if i != j:
                low, high = 0, size if statistic[i, j] >= edges[1] else 1
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if statistic[i, j] >= edges[middle] else (low, middle)
                counts[low] += 1
                tests += 1

    first, found = len(bins) - 1, 0.0
    for b in range(size - 1, 0, -1):
        found += counts[b]
        if tails[b] * tests <= fdr * max(found, 1.0):
            first = b
    if found == 0:
        return first

    shares, prior = np.empty(parts), np.empty(parts)
    for k in range(parts):
        shares[k], prior[k] = 1.0 if k == 0 else 1.0 / tests, 1e-30 * tests
    fit_shares(bins, counts, prior, MIXTURE_STEPS, shares)
    while first < size - 1:
        real = 0.0
        for k in range(1, parts):
            real += shares[k] * bins[first, k]
        if real > shares[0] * bins[first, 0]:
            break
        first += 1
    return first


@compiled
def lag_cutoffs(statistic: Floats, lags: int, most: float) -> Floats:
    """Least squared t ratios for single coefficients of kept edges: a row for own lags, and one for the others.

    At each lag a share of the coefficients is real, with scores N(0, v), and the rest are N(0, 1). EM learns the
    shares and v, and the cut-off is where real becomes the likelier. Where edges use all their lags, it is zero.
    """
    n = len(statistic)
    cutoffs, values = np.zeros((2, lags)), np.empty(n * n)
    for kind in range(2):
        for lag in range(lags):
            count, variance = 0, 0.0
            for i in range(n):
                for j in range(n):
                    if statistic[i, lag * n + j] > 0 and (i == j) == (kind == 0):
                        values[count] = statistic[i, lag * n + j]
                        count += 1
                        strongest = 0.0
                        for other in range(lags):
                            strongest = max(strongest, statistic[i, other * n + j])
                        variance += np.log(1.0 + strongest)
            variance = max(np.exp(variance / max(count, 1)) / 2, 4.0)
            likelihood, ones, prior, shares = np.empty((count, 2)), np.empty(count), np.empty(2), np.empty(2)
            for k in range(count):
                likelihood[k, 0] = np.sqrt(variance) * np.exp(-values[k] * (1 - 1 / variance) / 2)
                likelihood[k, 1] = ones[k] = 1.0
            prior[0] = prior[1] = shares[0] = shares[1] = 0.25
            fit_shares(likelihood, ones, prior, LAG_STEPS, shares)
            cutoff = (np.log(variance) + 2 * np.log(shares[0] / shares[1])) / (1 - 1 / variance)
            cutoffs[kind, lag] = min(max(cutoff, 0.0), most)
    return cutoffs
