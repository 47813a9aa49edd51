"""A network for each regime between known breaks, and what differs from one to the next."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from tvnets.changepoint.changes import find_changes
from tvnets.changepoint.scan import Findings
from tvnets.core.events import Break, Change
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.data.panel import Panel
from tvnets.fitting.em import RobustFit
from tvnets.fitting.factors import factor_free_moments
from tvnets.fitting.passes import accumulate


@dataclass(frozen=True)
class Segmentation:
    """What every method of `segment` finds. There is one more estimate than there are breaks."""

    estimates: list[Estimate]
    findings: Findings
    changes: list[Change]


def regimes(panel: Panel, breaks: list[Break]) -> list[Panel]:
    return [panel.between(*rows) for rows in pairwise([panel.start, *(found.row for found in breaks), panel.stop])]


def fit_regimes(
    panel: Panel, findings: Findings, fit: Callable[[Panel], RobustFit], fdr: float, factors: int = 0
) -> Segmentation:
    """`fit` gives one regime's network, with any solver and lag order."""
    parts = regimes(panel, findings.breaks)
    fitted = each(lambda part: (part, fit(part)), parts, float(panel.usable(0)) * panel.n_series**2)
    estimates, changes, last = [], [], None
    for part, regime in steps(fitted, "Fitting regimes", len(parts)):
        estimates.append(regime.estimate)
        lags = max(last[1].moments.lags, regime.moments.lags) if last else 0
        # A brief first regime may have no rows at its neighbour's order, and then no edge can be compared.
        if last and min(last[0].usable(lags), part.usable(lags)) > 1:
            moments = [_moments(*side, lags, factors) for side in (last, (part, regime))]
            changes += find_changes(part.start, [last[1], regime], moments, fdr)
        last = part, regime
    return Segmentation(estimates, findings, changes)


def _moments(part: Panel, regime: RobustFit, lags: int, factors: int) -> Moments:
    """What the regime's solver would see at this lag order, with any factors taken out."""
    moments = regime.moments if regime.moments.lags == lags else accumulate(part, lags, regime.working)
    if not factors:
        return moments
    model = replace(regime.working, model=regime.estimate.model).with_lags(lags).model
    return factor_free_moments(moments, replace(regime.estimate, model=model), factors)
