"""Two uses of shrinkage: following a drift to the present, and carrying edges across a break."""

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.model import Estimate, Model, by_lag
from tvnets.core.moments import Moments
from tvnets.solvers.cutoff import critical
from tvnets.tracking.shrinkage import Mixture, scores, shrunk_moves

# A drifting edge mostly grows or fades, and keeps its shape over the lags. Until the data say so, none drifts.
_GAINS = [-0.95, -0.8, -0.65, -0.5, -0.35, -0.2, 0.2, 0.4, 0.7, 1.0, 1.5]
DRIFT = Mixture(
    np.array([0.0, *_GAINS, 0, 0, 0]),
    np.array([0.0, *np.zeros(len(_GAINS)), 2, 10, 100]),
    np.tile([3.0, *np.full(len(_GAINS) + 3, 0.1)], (3, 1)),
)

# At a break an edge stays, goes, or moves. Own lags do not go, and an edge that the new rows brought is theirs alone.
_VARIANCES = np.array([0.0, 0, 3, 12, 50, 400])
_BREAK_PRIOR = np.array([[4, 0, 0.2, 0.2, 0.2, 0.2], [4, 1, 0.2, 0.2, 0.2, 0.2], [0, 0, 0, 1, 1, 1]])
GONE = 1
CARRIED = 1e-3  # the p-value that an old edge needs, on half of its old evidence and all of its new


def brought_forward(model: Model, moments: Moments, age_weighted: Moments, age_sums: Floats) -> Model:
    """Give each weight a linear trend, and follow it from the weighted mean row to the latest.

    `age_weighted` weights each row by its age too. `age_sums[q, p]` is the sum of the rows' weights to the power q + 1
    times their ages to the power p.
    """
    past, mean_age = moments.layout.require_plain().past, age_sums[0, 1] / age_sums[0, 0]
    age_scatter, squares = age_sums @ [mean_age**2, -2 * mean_age, 1]
    tilted = mean_age * (mean_age * moments.scatter - age_weighted.scatter) / age_scatter
    noise = mean_age**2 * squares / age_scatter**2 / model.precision.diagonal()
    gram = moments.scatter[past, past] / moments.count
    score = scores(model.stacked, model.precision, tilted, moments.layout)
    return _with_weights(model, shrunk_moves(model.stacked, model.stacked != 0, gram, score, noise, DRIFT)[0], moments)


def carried_over(young: Estimate, old: Estimate, moments: Moments) -> Estimate:
    """A young regime's fit, with the edges from before its break that its rows do not speak against."""
    model, n, lags = young.model, young.model.n_series, young.model.lags
    past, enough = moments.layout.require_plain().past, critical(lags, CARRIED)
    statistic = young.evidence.granger + np.minimum(old.evidence.granger / 2, enough)  # the past alone is never sure
    held = old.model.coef.any(axis=0) & ((statistic >= enough) | np.eye(n, dtype=bool))
    stacked = old.model.stacked * moments.layout.across_past(held)
    variances = (
        _VARIANCES + np.eye(len(_VARIANCES))[0] * moments.rows / old.evidence.rows
    )  # old weights have errors too
    mixture = Mixture(-np.eye(len(variances))[GONE], variances, _BREAK_PRIOR)
    precision = model.precision if moments.rows > old.evidence.rows / 4 else old.model.precision
    score = scores(stacked, precision, moments.scatter, moments.layout)
    noise = moments.count / moments.rows / precision.diagonal()
    free = (stacked != 0) | (model.stacked != 0)
    stacked, gone = shrunk_moves(stacked, free, moments.scatter[past, past], score, noise, mixture, GONE)
    if moments.known:
        stacked = np.where(moments.layout.across_past(gone & moments.known.required), model.stacked, stacked)
        gone &= ~moments.known.required
    held &= ~gone
    own_error = young.evidence.weight_error
    old_error = old.evidence.weight_error * np.sqrt(max(old.evidence.rows / moments.rows, 1.0))
    evidence = replace(
        young.evidence,
        granger=np.where(held, statistic, young.evidence.granger),
        weight_error=np.where(gone, 0.0, np.where(held & (own_error == 0), old_error, own_error)),
        strength=np.where(gone, 0.0, np.where(held & (own_error == 0), old.evidence.strength, young.evidence.strength)),
    )
    return Estimate(_with_weights(model, stacked, moments), evidence, young.settings)


def _with_weights(model: Model, stacked: Floats, moments: Moments) -> Model:
    coef = by_lag(stacked)
    return Model(coef, moments.intercept(coef), model.precision)
