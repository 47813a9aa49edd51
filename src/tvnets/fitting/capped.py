"""Coefficients that stop at the lags that were given, for a fit whose series were prewhitened by longer filters.

Within those lags, a target's children and its sources' parents also stand in for what is cut off. Such effects are real
in the capped model, so that no allowance for its residuals removes them. The edges must be the prewhitened series'.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, chdtri

from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.core.own_filter import OwnFilter
from tvnets.solvers.standardised import Standardised
from tvnets.solvers.stepwise import select


def capped(estimate: Estimate, own_filter: OwnFilter, moments: Moments) -> Estimate:
    """An estimate of prewhitened series, with coefficients fitted on its edges to the `moments` of the plain ones.

    An effect that it finds only beyond their lags is no edge. The whole model keeps all lags, and the filters.
    """
    deep, data, lags = own_filter.unfiltered(estimate), Standardised.of(moments), moments.lags
    parents = np.asarray(estimate.model.coef[:lags].any(axis=0))
    found = select(
        data.regressions(), parents, np.inf, -1.0, required=moments.known.required if moments.known else None
    )
    fitted = data.model(found.coef, np.eye(moments.n_series))
    tests, within = deep.evidence, found.chosen == estimate.model.coef.any(axis=0)
    granger = chdtri(lags, chdtrc(estimate.model.lags, tests.granger))  # as rare, with fewer lags
    granger, error = np.where(np.isfinite(granger), granger, tests.granger), data.weight_error(found.sum_variance)
    return replace(
        deep,
        model=Model(fitted.coef, fitted.intercept, deep.model.precision, deep.model.whole),
        evidence=replace(tests, granger=granger * within, weight_error=error, strength=tests.strength * within),
        settings={**deep.settings, "lags": lags},
    )
