"""The lag order of a stretch of rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.moments import Moments
from tvnets.data.panel import Panel
from tvnets.fitting.delays import RoughResiduals, longest_delay
from tvnets.fitting.em import MOST_ROUNDS, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.input_effects import choose_input_lags
from tvnets.fitting.passes import accumulate, accumulate_with_inputs
from tvnets.solvers.lag_order import choose_lags, pick_coefficients

MOST_LAGS = 24
MOST_DELAY = 64
ROWS_PER_LAG = 8  # at least, for a delay
MOST_COLUMNS = 2400  # series times lags in the search, which holds a square matrix of that size
ROWS_PER_INPUT_COLUMN = 10  # at least, in the search for the inputs' lags
PILOT_LAGS = 3  # enough to weight rows and fill gaps, and far cheaper than a fit with dozens
PILOT_ROUNDS = 2
LEAST_USABLE = 0.6  # of the rows, where recordings are short and each lag costs one row of each


def lag_limit(rows: int, n_series: int) -> int:
    """The deepest lag worth a search: it grows as the cube root of the rows."""
    return max(1, min(int(0.8 * rows ** (1 / 3)), MOST_LAGS, max(2, MOST_COLUMNS // n_series)))


def search_limit(panel: Panel, max_lags: int | None = None) -> int:
    """The deepest lag to try, lowered until most rows have that much past."""
    rows = panel.usable(1)
    limit = lag_limit(rows, panel.n_series) if max_lags is None else max_lags
    while limit > 1 and panel.usable(limit) < LEAST_USABLE * rows:
        limit -= 1
    return limit


def delay_limit(panel: Panel, max_lags: int | None) -> int:
    """The longest delay worth a look, which costs far less than a search."""
    most = min(MOST_DELAY, panel.usable(1) // ROWS_PER_LAG, MOST_COLUMNS // panel.n_series)
    return search_limit(panel, max_lags or max(most, lag_limit(panel.usable(1), panel.n_series)))


def order_with_delay(residuals: RoughResiduals, coef: Floats, most: int, moments: Callable[[int], Moments]) -> int:
    """An order up to `most` that reaches the longest delay, or 0 if there is none. `moments` takes the lags."""
    delay = longest_delay(residuals, coef, most)
    # The target's own dynamics may spread the effect over as many more lags as they have.
    return delay and choose_lags(moments(min(delay + len(coef), most)), least=delay)


def choose_order(panel: Panel, max_lags: int | None = None) -> int:
    """The lag order, chosen on a sample of the rows."""
    limit = search_limit(panel, max_lags)
    if limit <= 1 or len(panel.slower) == panel.n_series:
        return min(limit, 1)
    if panel.slower:
        return min(choose_order(panel.without_slower(), max_lags), delay_limit(panel, max_lags))
    sample = panel.sample(limit)
    coef = pick_coefficients(accumulate(sample, limit))
    order, residuals, most = len(coef), RoughResiduals.of(sample, coef), delay_limit(panel, max_lags)
    if delayed := order_with_delay(residuals, coef, most, lambda lags: accumulate(panel.sample(lags), lags)):
        return delayed
    if order == 1 or residuals.look_normal():
        return order
    # Volatile spells and crudely filled gaps both mimic deep lags, so look again with them dealt with.
    # Where inputs make most of the variance, the first guess at a gap is so far off that EM must settle.
    rounds = PILOT_ROUNDS if panel.inputs is None else MOST_ROUNDS
    fit = fit_em(sample, min(order, PILOT_LAGS), default_solver(0.05), most_rounds=rounds, volatility=False)
    if fit.working.tails is None and fit.working.sandwich is None and not np.any(fit.moments.missing):
        return order
    return choose_lags(fit.moments if order <= PILOT_LAGS else accumulate(sample, order, fit.working))


def input_order(panel: Panel, inputs: Floats, lags: int | None, max_lags: int | None) -> int:
    """The last lag at which centred (trials, rows, inputs) act, chosen on a sample of the rows. Given `lags` cap it."""
    lagged = lags != 0
    enough = LEAST_USABLE * panel.with_inputs(inputs, 0, lagged).usable(lagged)

    def up_to(most: int) -> Panel:
        most = max(min(most, panel.usable(0) // (ROWS_PER_INPUT_COLUMN * inputs.shape[2]) - 1), 0)
        while (deep := panel.with_inputs(inputs, most, lagged)).usable(lagged) < enough:  # each lag widens their gaps
            most = most * 3 // 4
        return deep

    deep = up_to(delay_limit(panel, max_lags) if lags is None else lags)
    lags = choose_order(up_to(search_limit(panel, max_lags)), max_lags) if lags is None else lags
    if deep.inputs is None or deep.inputs.shape[2] == 1 or deep.usable(lags) < ROWS_PER_INPUT_COLUMN + lags:
        return 0
    sample = deep.sample(lags)
    fit = fit_em(sample, lags, default_solver(0.05), volatility=False)
    # The rows after a rare move are fitted exactly, so their weights are too high. But without weights, tails mislead.
    models = [fit.working, *([replace(fit.working, tails=None)] if fit.working.tails else [])]
    return min(choose_input_lags(accumulate_with_inputs(sample, lags, working)) for working in models)
