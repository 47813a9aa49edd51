"""The effects of inputs that go with a fit of what they leave, and how long they last."""

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.inputs import InputEffects
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, stack_lags
from tvnets.core.moments import Moments, whitening_root
from tvnets.fitting.weak_effects import support_inverses
from tvnets.solvers.cutoff import critical
from tvnets.solvers.lag_order import LEAST_GAIN, pick_coefficients
from tvnets.solvers.standardised import statistic_scales

FALSE_LAG = 0.01  # the chance of keeping any lag at which no input acts


def with_input_effects(estimate: Estimate, moments: Moments) -> Estimate:
    """The estimate with the least-squares effects of the inputs that `moments` are given, if there are any.

    An effect's error has two parts: that with the past's coefficients known, and what their own errors add.
    """
    if not (inputs := moments.inputs):
        return estimate
    model, layout = estimate.model.whole, inputs.layout
    past = model.layout.past
    variance = np.tile(np.einsum("ij,ij->i", inputs.root, inputs.root), (model.n_series, 1))
    variance[variance == 0] = np.nan
    for targets, columns, inverse in support_inverses(moments.covariance()[past, past], estimate.model.stacked != 0):
        slopes = inputs.slopes[past][columns]
        variance[targets] += (slopes * (inverse @ slopes)).sum(axis=1)
    rows = np.maximum(moments.rows * statistic_scales(moments)[0].mean(axis=1), 1.0)
    parts = inputs.coef(model.stacked), np.sqrt(variance * (model.covariance.diagonal() / rows)[:, None])
    by_lag = (part.reshape(model.n_series, -1, layout.n_inputs).swapaxes(0, 1).copy() for part in parts)
    return replace(estimate, inputs=InputEffects(*by_lag))


def choose_input_lags(moments: Moments) -> int:
    """The last lag at which an input helps to predict a series, given its earlier lags and the series' parents.

    `moments` have the inputs as columns, at all the lags to be tried.
    """
    layout, given, n = moments.layout, moments.given_inputs(), moments.n_series
    if not layout.input_lags:
        return 0
    support = stack_lags(pick_coefficients(given)) != 0 if layout.lags else np.zeros((n, 0), bool)
    covariance, inputs = moments.covariance(), np.arange(layout.inputs.start, layout.width)
    gains = np.array([_gains(covariance, i, n + np.flatnonzero(support[i]), inputs) for i in range(n)])
    statistics = gains * (given.rows * statistic_scales(given)[0].mean(axis=1))[:, None]
    level = FALSE_LAG / (n * layout.n_inputs * layout.input_lags)
    acts = (statistics > critical(1, level)) & (gains > LEAST_GAIN)
    return int(np.flatnonzero(acts.any(axis=0)).max(initial=0)) // layout.n_inputs


def _gains(covariance: Floats, target: int, parents: np.ndarray, inputs: np.ndarray) -> Floats:
    """What each of the inputs' columns explains beyond the parents and those before it, over what all of them leave."""
    columns = np.append(inputs, target)
    shared = covariance[np.ix_(columns, parents)] @ whitening_root(covariance[np.ix_(parents, parents)])
    left, variances = covariance[np.ix_(columns, columns)] - shared @ shared.T, covariance.diagonal()[columns]
    gains = np.zeros(len(inputs))
    for k in range(len(inputs)):
        if left[k, k] > np.sqrt(JITTER) * variances[k]:
            gains[k] = left[-1, k] ** 2 / left[k, k]
            left -= np.outer(left[k], left[k]) / left[k, k]
    return np.asarray(gains / max(left[-1, -1], np.sqrt(JITTER) * variances[-1], np.finfo(float).tiny))
