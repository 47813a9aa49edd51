"""A fit with too few lags for its series' own filters, on the edges that the prewhitened series have.

Within those lags, a target's children and its sources' parents also stand in for what is cut off. Such effects are real
in the capped model, so that no allowance for its residuals removes them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, chdtri

from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.solvers.precision import CLOSE
from tvnets.solvers.restricted import restricted_precision
from tvnets.solvers.standardised import Standardised
from tvnets.solvers.stepwise import select


def on_edges_of(whitened: Estimate, estimate: Estimate, moments: Moments) -> Estimate:
    """`estimate`, which is of `moments`, fitted again by least squares with the edges and tests of `whitened`.

    That may have more lags. An effect that it finds only beyond those of `moments` is no edge.
    """
    data, parents = Standardised.of(moments), np.asarray(whitened.model.coef[: moments.lags].any(axis=0))
    found = select(
        data.regressions(), parents, np.inf, -1.0, required=moments.known.required if moments.known else None
    )
    precision = restricted_precision(data.residuals(found.coef)[1], whitened.model.precision != 0, CLOSE)
    tests, within = whitened.evidence, found.chosen == whitened.model.coef.any(axis=0)
    granger = chdtri(moments.lags, chdtrc(whitened.model.lags, tests.granger))  # as rare, with fewer lags
    granger = np.where(np.isfinite(granger), granger, tests.granger)
    error = data.weight_error(found.sum_variance)
    evidence = replace(tests, granger=granger * within, weight_error=error, strength=tests.strength * within)
    return replace(estimate, model=data.model(found.coef, precision), evidence=evidence)
