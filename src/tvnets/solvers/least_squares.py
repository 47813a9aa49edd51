"""The textbook estimator: every coefficient by least squares."""

from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Floats, Ints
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
    check_enough_rows(layout, rows)
    df = (rows - n * lags - intercept)[:, None, None]
    cross, gram = covariance[:, targets, past], covariance[:, past, past]
    inverse = invert_or_refuse(gram)
    stacked = cross @ inverse
    stacked += (cross - stacked @ gram) @ inverse  # one refinement restores the digits that inverting loses
    residual = covariance[:, targets, targets] - stacked @ covariance[:, past, targets]
    precision = invert_or_refuse(residual)
    precision = (precision + precision.mT) * (df / rows[:, None, None] / 2)
    constants = means[:, targets] - (stacked @ means[:, past, None])[..., 0]

    noise, pairs = np.einsum("tii->ti", residual)[..., None], 1 - np.eye(n)
    coef, blocks = by_lag(stacked), source_blocks(inverse, layout)
    gain = wald_forms(coef, blocks) / noise
    lagged, present = (observed, observed) if sandwich is None else (observed / sandwich[0], observed / sandwich[1])
    granger = likelihood_ratio(gain, df, lags) * (pairs * lagged)
    error = np.sqrt(noise / df * blocks.sum(axis=(1, 2))[:, None, :] / np.maximum(lagged, 1 / df))
    contemporaneous = _partial_correlation_tests(precision, df) * present
    return StackedFits(coef, constants, precision, granger, error, contemporaneous, np.sqrt(gain / (1 + gain)))


def dense_fits(
    coef: Floats, intercept: Floats, covariance: Floats, blocks: Floats, rows: Floats | float, pair_rows: Floats | float
) -> StackedFits:
    """Another dense method's fits, with Wald tests. The coefficients are worth `rows`, and the covariance `pair_rows`.

    `blocks` has the covariance of each edge's lags, as (fits, targets, lags, lags, sources).
    """
    count, lags, n, _ = coef.shape
    by_target, blocks = coef.swapaxes(1, 2).reshape(-1, lags, 1, n), blocks.reshape(-1, lags, lags, n)
    with np.errstate(divide="ignore", invalid="ignore"):  # a quantile on a value that most rows share has no error
        wald = np.nan_to_num(wald_forms(by_target, blocks), posinf=0.0).reshape(count, n, n)
    error = np.sqrt(blocks.sum(axis=(1, 2)).clip(min=0)).reshape(count, n, n)
    precision = invert_or_refuse(covariance)
    precision = (precision + precision.mT) / 2
    tests = _partial_correlation_tests(precision, np.reshape(pair_rows, (-1, 1, 1)))
    strength = np.sqrt(wald / (wald + np.reshape(rows, (-1, 1, 1))))
    return StackedFits(coef, intercept, precision, wald * (1 - np.eye(n)), error, tests, strength)


def check_enough_rows(layout: Layout, rows: Floats | Ints) -> None:
    if rows.min() <= layout.width:
        raise DataError(
            f"Least squares on {layout.n_series} series with {layout.lags} lags needs more than {layout.width} usable "
            f"rows, as any dense fit does, and has {rows.min():.0f}. Use more rows, fewer lags or the default method."
        )


def _partial_correlation_tests(precision: Floats, df: Floats) -> Floats:
    n, diagonal = precision.shape[1], np.einsum("tii->ti", precision)
    squares = np.minimum(precision**2 / (diagonal[:, :, None] * diagonal[:, None, :]) * (1 - np.eye(n)), 1 - 1e-15)
    return np.asarray(np.log1p(-squares) * -np.maximum(df - n + 0.5, 0))


def invert_or_refuse(covariance: Floats) -> Floats:
    """The inverses, or an error if any matrix is singular to rounding."""
    try:
        inverse = invert_each(covariance)
        with np.errstate(over="ignore", invalid="ignore"):
            vif = np.einsum("tii,tii->ti", inverse, covariance)
        # Rounding can leave a flat series a negative variance, whose product with its inverse is positive.
        if ((vif > 0.99) & (vif < COLLINEAR) & (np.einsum("tii->ti", covariance) > 0)).all():
            return inverse
    except np.linalg.LinAlgError:
        pass
    raise DataError(
        "A dense fit has no unique solution: in the rows used, a series is constant or an exact combination of "
        "others and their lags. Leave it out, or use the default method."
    )
