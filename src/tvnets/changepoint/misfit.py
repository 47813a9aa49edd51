"""The swings that volatility gives to Granger scores where the fit is wrong, as one fit is on both sides of a break.

An effect of series j on series i that is off by Δ gives their score the mean Δσⱼ/σᵢ, which moves with the volatilities.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tvnets.changepoint.bins import Binned
from tvnets.changepoint.pilot import believed
from tvnets.core.arrays import Floats


def at_usual_volatility(scores: Binned, variances: Floats, regimes: Sequence[tuple[int, int]]) -> Binned:
    """The scores as they would be if each series' local `variances`, which are (bins, series), were steady.

    How far the scores follow the volatilities is estimated within the `regimes`, for all edges together.
    """
    sizes = np.sqrt(variances / np.exp(np.log(variances).mean(axis=0)))
    sources, swings = np.tile(sizes, scores.means.shape[1] // sizes.shape[1]), np.empty_like(scores.means)
    products = squares = 0.0
    for regime in (slice(*ends) for ends in regimes):
        own, weights = scores.means[regime], scores.weights[regime]
        total = weights.sum(axis=0) + 1e-9
        means, ratios = np.einsum("tmj,tj->mj", own, weights) / total, sources[regime, :, None] / sizes[regime, None]
        usual = sources[regime].T @ (weights / sizes[regime]) / total + 1e-9
        misfit = believed(means**2 * total) * means / usual
        within = misfit * (ratios - usual)
        products += np.einsum("tmj,tmj,tj->", within, own, weights)
        squares += np.einsum("tmj,tmj,tj->", within, within, weights)
        swings[regime] = misfit * (ratios - 1)
    share = np.clip(products / (squares + 1e-9), 0, 1)
    return Binned.of(scores.means - share * swings, scores.weights, scores.drift_scales)
