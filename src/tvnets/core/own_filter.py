"""A filter for each series, and the way back from a model of the filtered series."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.events import Change
from tvnets.core.model import Estimate, Model


@dataclass(frozen=True)
class OwnFilter:
    """zₜ = Σₖ taps[k] (yₜ₋ₖ − mean), for each series alone. `taps` is (order + 1, series), and its first row is 1.

    Such a filter, if it is invertible, changes neither the innovations nor which series help to predict which.
    """

    taps: Floats
    mean: Floats

    @property
    def order(self) -> int:
        return len(self.taps) - 1

    @property
    def gain(self) -> Floats:
        """What a source's Granger weights, which are sums over lags, are multiplied by on the way back. Positive."""
        return np.asarray(self.taps.sum(axis=0))

    def unfiltered_model(self, model: Model) -> Model:
        """The same model, written for y. Its lag polynomial is that for z times the filters."""
        polynomial = np.concatenate([-np.eye(model.n_series)[None], model.coef])
        product = np.zeros((len(polynomial) + self.order, *polynomial.shape[1:]))
        for back, matrix in enumerate(polynomial):
            product[back : back + len(self.taps)] += matrix * self.taps[:, None]
        intercept = model.intercept - product.sum(axis=0) @ self.mean
        factors = model.with_factors and self.unfiltered_model(model.with_factors)
        return Model(product[1:], intercept, model.precision, factors)

    def unfiltered(self, estimate: Estimate) -> Estimate:
        """The same estimate, written for y. Its tests stay, and its `settings` keep the order that they are of."""
        kept = estimate.residuals
        return replace(
            estimate,
            residuals=kept
            and replace(kept, mean=kept.mean + np.tile(self.gain * self.mean, kept.lags), taps=self.taps),
            model=self.unfiltered_model(estimate.model),
            evidence=replace(estimate.evidence, weight_error=estimate.evidence.weight_error * self.gain),
            settings={**estimate.settings, "lags": estimate.model.lags},
        )

    def unfiltered_change(self, change: Change) -> Change:
        """The same change, with the weights of `unfiltered_model`."""
        if change.kind != "granger":
            return change
        gain = float(self.gain[change.source])
        own = 1 - gain if change.source == change.target else 0.0
        return replace(change, before=own + gain * change.before, after=own + gain * change.after)


def without_filter(coef: Floats, taps: Floats | None) -> Floats:
    """The coefficients for z, from (…, lags, targets, sources) for y. It undoes `OwnFilter.unfiltered_model`.

    The filters are stable, so these far fewer lags decide whether the model is.
    """
    if taps is None:
        return coef
    lags, n = coef.shape[-3] - len(taps) + 1, coef.shape[-1]
    found = np.array(coef[..., :lags, :, :])
    for back in range(lags):
        found[..., back, :, :] += np.eye(n) * taps[back + 1] if back + 1 < len(taps) else 0.0
        for step, tap in enumerate(taps[1 : back + 1], 1):
            found[..., back, :, :] -= found[..., back - step, :, :] * tap
    return found
