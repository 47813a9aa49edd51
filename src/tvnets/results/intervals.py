"""95% intervals for anything that follows from a whole model, from draws of it."""

from collections.abc import Callable, Iterator

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.model import Estimate
from tvnets.data.limits import check_memory
from tvnets.fitting.posterior import Excess, Posterior
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.rebuilding import Rebuilding
from tvnets.results.systems import Systems

DRAWS = 400  # an end of the interval is then off by about an eighth of a standard error
EXCESS_DRAWS = 80  # they give only a mean
BATCH_CELLS = 2**18

Measures = dict[str, Floats]
Measure = Callable[[Systems], Measures]
"""Gives arrays by name, each with a first axis over the systems."""


def has_intervals(estimate: Estimate) -> bool:
    """The draws are those of a regression on a fixed set of rows, which these two methods are not."""
    return not {"quantile", "forgetting_covariance"} & estimate.settings.keys()


def intervals(
    measure: Measure, whole: WholeModel, rebuilding: Rebuilding, estimates: Measures, squares: bool = False
) -> tuple[Measures, Measures]:
    """The low and high ends around one network's `estimates`, which keep their first axis.

    A measure that sums `squares` is raised by noise, and its interval is moved back by as much.
    """
    cells = sum(values.size for values in estimates.values())
    check_memory(8.0 * DRAWS * cells, f"Finding {cells:,} intervals", "Ask for fewer steps or frequencies.")

    def drawn(excess: Excess | None) -> Measures:
        """Each one's distances from the estimates, as (draws, cells)."""
        count = EXCESS_DRAWS if excess else DRAWS
        found, done = {name: np.empty((count, values.size), np.float32) for name, values in estimates.items()}, 0
        for systems in batches(whole, rebuilding, cells, excess):
            for name, values in measure(systems).items():
                np.subtract(
                    values,
                    estimates[name],
                    out=found[name][done : done + len(systems)].reshape(values.shape),
                    casting="same_kind",
                )
            done += len(systems)
        return found

    with np.errstate(over="ignore", invalid="ignore"):
        draws, noisy = drawn(None), [drawn("draws"), drawn("estimate")] if squares else []
        low, high = {}, {}
        for name, estimate in estimates.items():
            ends = _ends(draws.pop(name))
            for excess in noisy:
                ends -= np.nan_to_num(excess.pop(name), posinf=0, neginf=0).mean(axis=0)
            ends = ends.reshape(2, *estimate.shape)
            low[name], high[name] = estimate + ends[0].clip(max=0), estimate + ends[1].clip(min=0)
    return low, high


def batches(whole: WholeModel, rebuilding: Rebuilding, cells: int, excess: Excess | None) -> Iterator[Systems]:
    """The seeded `Posterior.draws`, as many at a time as suits a measure with that many cells."""
    if not has_intervals(whole.estimate):
        raise DataError('The quantile VAR and the TVP-VAR have no intervals. The default method and "ols" have.')
    posterior, random = Posterior.of(whole), np.random.default_rng(1 if excess else 0)
    count = EXCESS_DRAWS if excess else DRAWS
    short, slow = posterior.whole.short, posterior.whole.slow
    lags = short.lags + (slow.shapes.shape[1] if slow else 0)
    step = 2 * max(BATCH_CELLS // (lags * short.n_series**2 + cells) // 2, 1)
    for done in range(0, count, step):
        coef, covariance, taps, moving = posterior.draws(min(step, count - done), random, excess)
        yield Systems.of(coef, covariance, rebuilding, taps, moving)


def _ends(draws: Floats) -> Floats:
    """The 2.5% and 97.5% points of the draws that did not overflow. `nanquantile` would loop over the cells."""
    ends = []
    for first in range(0, draws.shape[1], step := BATCH_CELLS // len(draws)):
        ordered = np.sort(draws[:, first : first + step].T.copy())
        ranks = np.outer(np.count_nonzero(ordered == ordered, axis=1) + 1, [0.025, 0.975])
        ends.append(np.take_along_axis(ordered, (np.rint(ranks).astype(int) - 1).clip(min=0), axis=1))
    return np.concatenate(ends).T.astype(float)
