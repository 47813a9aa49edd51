"""The fit under which a record is scored.

A fit that selects edges jumps when one of them crosses its cut-off, and on collinear series it swaps whole sets of
parents for a few rows more or less. The breaks would move with it. This fit is a smooth function of the moments.
"""

from __future__ import annotations

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.model import Model
from tvnets.core.moments import Moments
from tvnets.solvers.standardised import Standardised

DOUBT = 10.0  # an estimate with this χ² is half believed: edges flicker in and out near it
ROUNDS = 3
RIDGES = np.logspace(-4, 2, 19)[:, None]  # on standardised series


def believed(statistics: Floats) -> Floats:
    """The share that is kept of estimates with these χ²."""
    return np.asarray(statistics**2 / (statistics**2 + DOUBT**2))


def continuous_fit(moments: Moments) -> Model:
    """The effects that stand out, and a ridge regression of what they leave, averaged by its marginal likelihood."""
    return continuous_fits(moments)[0]


def continuous_fits(moments: Moments) -> tuple[Model, Model]:
    """`continuous_fit`, and the effects that stand out by themselves, which are all but sparse."""
    data = Standardised.of(moments)
    (values, vectors), total = np.linalg.eigh(data.gram), data.present.diagonal()
    values, squared = np.maximum(values, 1e-12), vectors**2
    inverses, determinants = 1 / (values + RIDGES), np.log1p(values / RIDGES).sum(axis=1, keepdims=True)
    cross, own = vectors.T @ data.cross.T, np.eye(*data.cross.T.shape)
    strong = own * data.cross.T / data.gram.diagonal().clip(1e-12)[:, None]  # each series on its last value
    for _ in range(ROUNDS + 1):
        turned = vectors.T @ strong
        left = cross - values[:, None] * turned
        squares = np.maximum(total - (turned * (cross + left)).sum(axis=0) - inverses @ left**2, 1e-12)
        logs = -((moments.rows - 1) * np.log(squares) + determinants) / 2
        weights = np.exp(logs - logs.max(axis=0))
        weights /= weights.sum(axis=0)
        inverse, noise = inverses.T @ weights, (weights * squares).sum(axis=0) / moments.rows
        weak = vectors @ (inverse * left)
        coef, shrinkage = strong + weak, squared @ (inverse * values[:, None])
        unbiased = strong + weak / shrinkage
        strong = unbiased * believed((unbiased * shrinkage) ** 2 / (noise * (squared @ (inverse**2 * values[:, None]))))
    return data.model(coef.T, np.eye(moments.n_series)), data.model(strong.T, np.eye(moments.n_series))
