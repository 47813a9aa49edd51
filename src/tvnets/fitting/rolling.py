"""A trailing window: the moments of the latest rows, at many times."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design, join
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.data.panel import Panel
from tvnets.fitting.factors import Solver
from tvnets.fitting.input_effects import with_input_effects
from tvnets.fitting.passes import WorkingModel, designs
from tvnets.fitting.slices import Slices
from tvnets.fitting.smoothing import CHAIN, Tuner
from tvnets.fitting.whole_model import with_residuals

BATCH_CELLS = 2**17


def window_moments(
    panel: Panel, lags: int, working: WorkingModel | None, firsts: Ints, stops: Ints
) -> Iterator[Slices]:
    """In batches, the moments of the lagged rows from each first up to each stop. It holds little but one window."""
    held: list[Design] = []
    done = 0
    for block in chain(designs(panel, lags, working), [None]):
        if block is not None and not len(block.rows):
            continue
        ready = len(stops) if block is None else int(np.searchsorted(stops, block.rows[0], "right"))
        if held and ready > done:
            lagged = join(held)
            # Each batch starts afresh. It fits in cache, and moves by at most one window, so rounding cannot build up.
            turnover = (stops[done] - firsts[done]) * len(stops) // (stops[-1] - stops[0] + 1)
            step = max(min(BATCH_CELLS // lagged.layout.width**2, int(turnover)), 1)
            for first in range(done, ready, step):
                part = slice(first, min(first + step, ready))
                yield _moving(lagged, firsts[part], stops[part], working.sandwich if working else None)
            held, done = [lagged.between(firsts[min(ready, len(firsts) - 1)], panel.stop)], ready
        held += [] if block is None else [block.with_inputs()]


def rolling_estimates(batches: Iterator[Slices], count: int, tune: Tuner, keep_residuals: bool) -> Iterator[Estimate]:
    """The penalty is chosen on the first window, so no estimate depends on later rows through it."""
    windows: Iterator[Moments] = (batch[k] for batch in batches for k in range(len(batch)))
    first = next(windows)
    solver, windows = tune(first), chain([first], windows)
    chains = iter(lambda: list(islice(windows, CHAIN)), [])
    return steps(chain.from_iterable(each(lambda part: _chain(part, solver, keep_residuals), chains)), "Rolling", count)


def _chain(windows: list[Moments], solver: Solver, keep_residuals: bool) -> list[Estimate]:
    estimates: list[Estimate] = []
    for moments in windows:
        estimates.append(solver(moments, estimates[-1] if estimates else None))
    return list(map(with_residuals if keep_residuals else with_input_effects, estimates, windows))


def _moving(lagged: Design, firsts: Ints, stops: Ints, sandwich: Floats | None) -> Slices:
    """Sum the first window. Each later one adds the rows that enter, and takes out those that leave."""
    low, high = np.searchsorted(lagged.rows, firsts), np.searchsorted(lagged.rows, stops)
    values, centre = lagged.values[low[0] : high[-1]], lagged.values[high[0] - 1]
    weights, sizes = (
        np.ones(len(values)) if v is None else v[low[0] : high[-1]] for v in (lagged.weights, lagged.sizes)
    )
    values, low, high = values - centre, low - low[0], high - low[0]
    weighted = values * weights[:, None]
    running = np.cumsum(np.column_stack([weights, sizes, weights * sizes, weighted]), axis=0)
    running = np.vstack([np.zeros(running.shape[1]), running])
    totals, count = running[high] - running[low], (high - low).astype(float)
    weight, level, shift = totals[:, 0], totals[:, 1] / totals[:, 2], totals[:, 3:] / totals[:, :1]

    scatters = np.empty((len(low), len(centre), len(centre)))
    scatters[0] = weighted[: high[0]].T @ values[: high[0]] - np.outer(shift[0], totals[0, 3:])
    reach = np.arange(max(np.diff(low).max(initial=0), np.diff(high).max(initial=0)))
    moved = np.minimum(np.hstack([high[:-1, None] + reach, low[:-1, None] + reach]), len(values) - 1)
    signs = np.hstack([reach < np.diff(high)[:, None], -1.0 * (reach < np.diff(low)[:, None])])
    # Two more terms move the scatter from the last window's mean to this one's.
    left = np.concatenate([weighted[moved] * signs[..., None], totals[:-1, None, 3:], -totals[1:, None, 3:]], axis=1)
    np.matmul(left.mT, np.concatenate([values[moved], shift[:-1, None], shift[1:, None]], axis=1), out=scatters[1:])
    for k in range(1, len(scatters)):
        scatters[k] += scatters[k - 1]
    # Of a column that is flat in a window, such as a switch's, only the rounding of those sums is left.
    if not (varies := np.einsum("kii->ki", scatters) > JITTER * np.einsum("ti,ti->i", weighted, values)).all():
        scatters *= varies[:, :, None] & varies[:, None]

    if lagged.floor is not None:
        scatters += weight[:, None, None] * lagged.layout.covariance_of(lagged.floor)
    missing = None
    if lagged.gap_covariance is not None:
        covariances, missing = map(
            np.array, zip(*(lagged.between(*ends).gaps() for ends in zip(firsts, stops, strict=True)), strict=True)
        )
        scatters += covariances
    if lagged.weights is not None:  # each window gets back its own noise level, which the weights even out
        scatters *= level[:, None, None]
    sums = np.column_stack([weight * level, count, count / lagged.efficiency, count, count])
    return Slices(lagged.layout, centre + shift, scatters, sums, missing, sandwich, known=lagged.known)
