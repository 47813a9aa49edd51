"""From a fit of prewhitened series to what a result shows of it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tvnets.core.events import Change
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.own_filter import OwnFilter
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.capped import capped


def as_reported(estimate: Estimate, own_filter: OwnFilter, edges: BandEdges | None, plain: Moments | None) -> Estimate:
    """For the series as they came, with only the `edges` that a pass band proves.

    If the lags were given, `plain` are the moments of the same rows before the filter, at those lags.
    """
    estimate = edges.applied(estimate) if edges else estimate
    return capped(estimate, own_filter, plain) if plain else own_filter.unfiltered(estimate)


def reported_changes(changes: Iterable[Change], before: Estimate, after: Estimate) -> Iterator[Change]:
    """With the weights that these two reported estimates have, and without the edges that neither has."""
    sides = [
        {"granger": side.model.coef.sum(axis=0), "contemporaneous": partial_correlation(side.model.precision)}
        for side in (before, after)
    ]
    for change in changes:
        old, new = (float(side[change.kind][change.target, change.source]) for side in sides)
        if old or new:
            yield replace(change, before=old, after=new)
