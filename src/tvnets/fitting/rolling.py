"""A trailing window: the moments of the latest rows, at many times."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from tvnets.arrays import Ints
from tvnets.data.panel import Panel
from tvnets.fitting.factors import Solver
from tvnets.fitting.smoothing import CHAIN, Tuner
from tvnets.model import Estimate
from tvnets.moments import Moments
from tvnets.passes.design import Design, Guide, designs, join
from tvnets.passes.slices import local
from tvnets.progress import steps
from tvnets.threads import each

CHEAP = 2e6  # operations; under this, summing a window afresh is quicker than moving the last one


def window_moments(panel: Panel, lags: int, guide: Guide | None, firsts: Ints, stops: Ints) -> Iterator[Moments]:
    """The moments of the lagged rows from each first up to each stop, in one pass that holds little but a window."""
    held: list[Design] = []
    done = 0
    for block in chain(designs(panel, lags, guide), [None]):
        if block is not None and not len(block.rows):
            continue
        ready = len(stops) if block is None else int(np.searchsorted(stops, block.rows[0], "right"))
        if held and ready > done:
            lines = join(held)
            yield from _moving(lines, firsts[done:ready], stops[done:ready])
            held, done = [lines.between(firsts[min(ready, len(firsts) - 1)], panel.stop)], ready
        held += [] if block is None else [block]


def rolling_estimates(windows: Iterator[Moments], count: int, tune: Tuner) -> Iterator[Estimate]:
    """The penalty is chosen on the first window, so no estimate depends on later rows through it."""
    first = next(windows)
    solver, windows = tune(first), chain([first], windows)
    chains = iter(lambda: list(islice(windows, CHAIN)), [])
    return steps(chain.from_iterable(each(lambda part: _chain(part, solver), chains)), "Rolling", count)


def _chain(windows: list[Moments], solver: Solver) -> list[Estimate]:
    estimates: list[Estimate] = []
    for moments in windows:
        estimates.append(solver(moments, estimates[-1] if estimates else None))
    return estimates


def _moving(lines: Design, firsts: Ints, stops: Ints) -> Iterator[Moments]:
    moments, was, summed_to = None, (0, 0), 0
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        window = lines.between(first, stop)
        # Starting afresh every half window keeps the rounding of subtractions from building up.
        if moments is None or first + stop > 2 * summed_to or window.values.size * window.values.shape[1] < CHEAP:
            moments, summed_to = window.moments(), stop
        else:
            moments = moments + lines.between(was[1], stop).moments() - lines.between(was[0], first).moments()
        was = first, stop
        yield local(moments, window.noise())
