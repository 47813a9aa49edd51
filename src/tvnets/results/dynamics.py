"""The whole model, as users see it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.model import Model
from tvnets.results.context import Context
from tvnets.results.rebuilding import Rebuilding


@dataclass(frozen=True, eq=False)
class Dynamics:
    """yₜ = intercept + Σₖ coef[k] yₜ₋ₖ₋₁ + eₜ, over all input series, in transformed units.

    A series that was set aside as a sum or a copy has the equation that follows from its parts. Any other that was set
    aside keeps to its mean.

    Attributes
    ----------
    coef : ndarray of shape (lags, series, series)
        `coef[k, i, j]` is the effect of series j on series i, k + 1 steps later.
    intercept : ndarray of shape (series,)
        Each equation's constant.
    covariance : ndarray of shape (series, series)
        That of the innovations eₜ. It is singular where series were set aside.
    """

    coef: Floats
    intercept: Floats
    covariance: Floats

    @classmethod
    def of(cls, model: Model, context: Context) -> Self:
        rebuilding, intercept = Rebuilding.of(context), np.zeros(len(context.names))
        mixing, series = rebuilding.mixing, rebuilding.series
        intercept[series] = mixing @ model.intercept
        covariance = context.padded(mixing @ model.covariance @ mixing.T, series=series)
        offsets = np.zeros(len(intercept))
        for aside in reversed(context.recipe.aside if context.recipe else ()):
            covariance[aside.series, aside.series] += 0.0 if aside.raw else aside.noise**2
            if not aside.raw or {context.forms[k] for k in (aside.series, *aside.sources)} == {"none"}:
                offsets[aside.series] = aside.offset + offsets[aside.sources] @ aside.weights
        return cls(
            context.padded(rebuilding.extended(model.coef[None])[0], series=series).copy(),
            intercept + offsets,
            covariance,
        )
