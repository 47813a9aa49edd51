"""Series that pass for walks in a short record, and yet swing about one level, as rates do over business cycles.

Their steps persist, which a price's do not, and that hides the return from a comparison with a first-order series.
Differences would lose the effect of their level.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri

from tvnets.core.arrays import Bools, Floats
from tvnets.core.false_discovery import discoveries

FEWEST_ROWS = 100  # the test's lags take a dozen
HORIZON = 16  # rows over which steps are seen to persist
SCREEN_RATE = 1e-3  # the level of the tests for persistent steps and for a drift
FALSE_RATE = 0.05  # of tables of walks whose steps persist have one left in levels
LOCAL_ROOT = 7  # the mean is estimated under a root of 1 − 7/rows, against which the test has half power
NULL = (-0.45, 0.91)  # the statistic among walks, as a normal with its lower tail; see benchmarks/calibration/walks.py


def revert(levels: Floats) -> Bools:
    """Which of these unbroken (rows, series) swing and have no unit root, by Benjamini and Hochberg's rule."""
    found = np.zeros(levels.shape[1], bool)
    if len(levels) < FEWEST_ROWS or not len(tested := np.flatnonzero(_swing(levels))):
        return found
    p_values = ndtr((np.array([gls_statistic(levels[:, j]) for j in tested]) - NULL[0]) / NULL[1])
    found[tested] = discoveries(p_values, len(tested), FALSE_RATE)
    return found


def gls_statistic(values: Floats) -> float:
    """Elliott, Rothenberg and Stock's Dickey-Fuller t, with Schwert's number of lags. 0 if too few rows are whole."""
    values = values[np.isnan(values).argmin() :]
    if len(values) < FEWEST_ROWS:
        return 0.0
    pull, lags = LOCAL_ROOT / len(values), int(12 * (len(values) / 100) ** 0.25)
    values = values - values[0]
    shocks = values[1:] - (1 - pull) * values[:-1]
    values -= pull * np.nansum(shocks) / (1 + pull**2 * np.isfinite(shocks).sum())
    steps = sliding_window_view(np.diff(values), lags + 1)
    design = np.column_stack([steps[:, :-1], values[lags:-1], steps[:, -1]])
    design = design[~np.isnan(design).any(axis=1)]
    if len(design) < 4 * lags:
        return 0.0
    (level, effect), (_, error) = np.asarray(np.linalg.qr(design, mode="r"))[-2:, -2:]
    return float(np.sign(level) * effect / abs(error) * np.sqrt(len(design) - lags - 1)) if error else 0.0


def _swing(levels: Floats) -> Bools:
    """Steps that persist, by Lo and MacKinlay's variance ratio, and no clear drift."""
    near, far = (np.ma.masked_invalid(levels[h:] - levels[:-h]) for h in (1, HORIZON))
    spans, variance, limit = far.count(axis=0).clip(min=1) / HORIZON, far.var(axis=0), -ndtri(SCREEN_RATE)
    persist = variance > HORIZON * near.var(axis=0) * (1 + limit * np.sqrt(4 / 3 / spans))
    return np.asarray((persist & (far.mean(axis=0) ** 2 * spans < limit**2 * variance)).filled(False))
