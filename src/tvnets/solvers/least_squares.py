"""The textbook estimator: every coefficient by least squares."""

from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.linalg import invert_each
from tvnets.core.model import EdgeTests, Estimate, Model, by_lag
from tvnets.core.moments import Moments
from tvnets.solvers.standardised import observed_share
from tvnets.solvers.wald import likelihood_ratio, source_blocks, wald_forms

COLLINEAR = 1e13  # a variance inflation factor beyond which the solution is rounding error


class StackedFits(NamedTuple):
    """The arrays of `Model` and then of `EdgeTests`, each with a first axis over fits."""

    coef: Floats
    intercept: Floats
    precision: Floats
    granger: Floats
    weight_error: Floats
    contemporaneous: Floats
    strength: Floats


def fit_least_squares(moments: Moments, intercept: bool = True) -> Estimate:
    stacks = moments.mean[None], moments.covariance()[None], np.array([moments.rows]), observed_share(moments)
    parts = [part[0] for part in fit_many_least_squares(moments.layout, *stacks, moments.sandwich, intercept)]
    return Estimate(Model(parts[0], parts[1], parts[2]), EdgeTests(moments.rows, *parts[3:]))


def fit_many_least_squares(
    layout: Layout,
    means: Floats,
    covariance: Floats,
    rows: Floats,
    observed: Floats | float,
    sandwich: Floats | None,
    intercept: bool = True,
) -> StackedFits:
    """Fit stacked moments, of whose pairs a share was `observed`, and whose tests volatility inflates by `sandwich`.

    The innovations' covariance has the usual divisor: the rows less the coefficients of one equation.
    """
    n, lags = layout.require_plain().n_series, layout.lags
    targets, past = layout.targets, layout.past
    if rows.min() <= layout.width:
        raise DataError(
            f"Least squares on {n} series with {lags} lags needs more than {layout.width} usable rows, and has "
            f"{rows.min():.0f}. Use more rows, fewer lags or the default method."
        )
    df = (rows - n * lags - intercept)[:, None, None]
    cross, gram = covariance[:, targets, past], covariance[:, past, past]
    inverse = _invert(gram)
    stacked = cross @ inverse
    stacked += (cross - stacked @ gram) @ inverse  # one refinement restores the digits that inverting loses
    residual = covariance[:, targets, targets] - stacked @ covariance[:, past, targets]
    precision = _invert(residual)
    precision = (precision + precision.mT) * (df / rows[:, None, None] / 2)
    constants = means[:, targets] - (stacked @ means[:, past, None])[..., 0]

    noise, pairs = np.einsum("tii->ti", residual)[..., None], 1 - np.eye(n)
    coef, blocks = by_lag(stacked), source_blocks(inverse, layout)
    gain = wald_forms(coef, blocks) / noise
    lagged, present = (observed, observed) if sandwich is None else (observed / sandwich[0], observed / sandwich[1])
    granger = likelihood_ratio(gain, df, lags) * (pairs * lagged)
    error = np.sqrt(noise / df * blocks.sum(axis=(1, 2))[:, None, :] / np.maximum(lagged, 1 / df))
    diagonal = np.einsum("tii->ti", precision)
    squares = np.minimum(precision**2 / (diagonal[:, :, None] * diagonal[:, None, :]) * pairs, 1 - 1e-15)
    contemporaneous = np.log1p(-squares) * (-np.maximum(df - n + 0.5, 0) * present)
    return StackedFits(coef, constants, precision, granger, error, contemporaneous, np.sqrt(gain / (1 + gain)))


def _invert(covariance: Floats) -> Floats:
    """The inverses, or an error if any matrix is singular to rounding."""
    try:
        inverse = invert_each(covariance)
        with np.errstate(over="ignore", invalid="ignore"):
            vif = np.einsum("tii,tii->ti", inverse, covariance)
        if ((vif > 0.99) & (vif < COLLINEAR)).all():
            return inverse
    except np.linalg.LinAlgError:
        pass
    raise DataError(
        "Least squares has no unique solution: in the rows used, a series is constant or an exact combination of "
        "others and their lags. Leave it out, or use the default method."
    )
