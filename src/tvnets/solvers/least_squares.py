"""The textbook estimator: every coefficient by least squares."""

import numpy as np

from tvnets.arrays import Floats
from tvnets.errors import DataError
from tvnets.model import Estimate, Evidence, Model
from tvnets.moments import Moments
from tvnets.solvers.standardised import observed_share

COLLINEAR = 1e13  # a variance inflation beyond which the solution is rounding error


def fit_least_squares(moments: Moments, intercept: bool = True) -> Estimate:
    return fit_many_least_squares([moments], intercept)[0]


def fit_many_least_squares(many: list[Moments], intercept: bool = True) -> list[Estimate]:
    """Fit several sets of moments in stacked calls, which is far quicker when each is small.

    The innovations' covariance has the usual divisor: the rows less the coefficients of one equation.
    """
    n, lags = many[0].n_series, many[0].lags
    rows = np.array([moments.rows for moments in many])
    if rows.min() <= n * (lags + 1):
        raise DataError(
            f"Least squares on {n} series with {lags} lags needs more than {n * (lags + 1)} usable rows, and has "
            f"{rows.min():.0f}. Use more rows, fewer lags or the default method."
        )
    covariance = np.stack([moments.scatter for moments in many]) / np.array([m.count for m in many])[:, None, None]
    means = np.stack([moments.mean for moments in many])
    free = (rows - n * lags - intercept)[:, None, None]

    inverse = _invert(covariance[:, n:, n:])
    stacked = covariance[:, :n, n:] @ inverse
    stacked += (covariance[:, :n, n:] - stacked @ covariance[:, n:, n:]) @ inverse  # one refinement restores the digits
    residual = covariance[:, :n, :n] - stacked @ covariance[:, n:, :n]
    precision = _invert((residual + residual.mT) / 2) * free / rows[:, None, None]
    constants = means[:, :n] - (stacked @ means[:, n:, None])[..., 0]

    noise = np.einsum("tii->ti", residual)[..., None]
    groups = stacked.reshape(len(many), n, lags, n).transpose(0, 3, 2, 1)  # fit, source, lag, target
    blocks = np.einsum("tajbj->tjab", inverse.reshape(len(many), lags, n, lags, n))
    loss = (groups * np.linalg.solve(blocks, groups)).sum(axis=2).mT
    granger = (free + lags / 2 - 1) * np.log1p(loss / noise) * (1 - np.eye(n))
    error = np.sqrt(noise / free * blocks.sum(axis=(2, 3))[:, None, :])
    strength = np.sqrt(np.maximum(loss, 0) / (loss + noise))
    diagonal = np.einsum("tii->ti", precision)
    squares = precision**2 / (diagonal[:, :, None] * diagonal[:, None, :]) * (1 - np.eye(n))
    contemporaneous = -np.maximum(free - n + 0.5, 0) * np.log1p(-np.minimum(squares, 1 - 1e-15))

    if any(isinstance(moments.missing, np.ndarray) for moments in many):
        share = np.array([observed_share(moments) for moments in many])
        granger, contemporaneous, error = (
            granger * share,
            contemporaneous * share,
            error / np.sqrt(np.maximum(share, 1 / free)),
        )

    coef = np.ascontiguousarray(groups.transpose(0, 2, 3, 1))
    return [
        Estimate(
            Model(coef[t], constants[t], precision[t]),
            Evidence(count, granger[t], error[t], contemporaneous[t], strength[t]),
        )
        for t, count in enumerate(rows.tolist())
    ]


def _invert(covariance: Floats) -> Floats:
    variance = np.einsum("tii->ti", covariance)
    try:
        if (variance > 0).all():
            units = np.sqrt(variance[:, :, None] * variance[:, None, :])
            inverse = np.linalg.inv(covariance / units)
            inflation = np.einsum("tii->ti", inverse)
            if ((inflation > 0) & (inflation < COLLINEAR)).all():
                return np.asarray((inverse + inverse.mT) / (2 * units))
    except np.linalg.LinAlgError:
        pass
    raise DataError(
        "Least squares has no unique solution: in the rows used, a series is constant or an exact combination of "
        "others and their lags. Leave it out, or use the default method."
    )
