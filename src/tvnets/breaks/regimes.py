"""A network for each regime between known breaks, and what differs from one to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from tvnets.breaks.changes import find_changes
from tvnets.data.panel import Panel
from tvnets.events import Break, Change
from tvnets.fitting.factors import holding_factors
from tvnets.fitting.robust import Settled
from tvnets.model import Estimate
from tvnets.moments import Moments
from tvnets.passes.design import accumulate
from tvnets.progress import steps
from tvnets.threads import each


@dataclass(frozen=True)
class Segmentation:
    """What every method of `segment` finds. There is one more estimate than there are breaks."""

    estimates: list[Estimate]
    breaks: list[Break]
    changes: list[Change]


def regimes(panel: Panel, breaks: list[Break]) -> list[Panel]:
    return [panel.between(*rows) for rows in pairwise([panel.start, *(found.row for found in breaks), panel.stop])]


def fit_regimes(
    panel: Panel, breaks: list[Break], fit: Callable[[Panel], Settled], fdr: float, factors: int = 0
) -> Segmentation:
    """`fit` gives one regime's network, with any solver and lag order: `lambda rows: settle(rows, lags, solver)`."""
    parts = regimes(panel, breaks)
    fitted = each(lambda part: (part, fit(part)), parts, float(panel.usable(0)) * panel.n_series**2)
    estimates, changes, last = [], [], None
    for part, settled in steps(fitted, "Fitting regimes", len(parts)):
        estimates.append(settled.estimate)
        if last:
            lags = max(last[1].moments.lags, settled.moments.lags)
            moments = [_moments(*side, lags, factors) for side in (last, (part, settled))]
            changes += find_changes(part.start, [estimate.model for estimate in estimates[-2:]], moments, fdr)
        last = part, settled
    return Segmentation(estimates, breaks, changes)


def _moments(part: Panel, settled: Settled, lags: int, factors: int) -> Moments:
    """What the regime's solver would see at this lag order, with any factors taken out."""
    seen = [settled.moments if settled.moments.lags == lags else accumulate(part, lags, settled.guide)]
    if factors:
        model = replace(settled.guide, model=settled.estimate.model).with_lags(lags).model
        estimate = replace(settled.estimate, model=model)

        def note(moments: Moments, _start: Estimate | None) -> Estimate:
            seen.append(moments)
            return estimate

        holding_factors(note, factors)(seen[0], estimate)
    return seen[-1]
