"""A filter for each series, and the way back from a model of the filtered series."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import toeplitz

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
        """The same model, written for y."""
        coef = with_filter(model.coef, self.taps)
        intercept = model.intercept + self.mean - coef.sum(axis=0) @ self.mean
        factors = model.with_factors and self.unfiltered_model(model.with_factors)
        return Model(coef, intercept, model.precision, factors)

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


def with_filter(coef: Floats, taps: Floats) -> Floats:
    """The coefficients for y, from (…, lags, targets, sources) for z: the lag polynomial times the filters.

    `taps` may have the same leading axes.
    """
    lags, n, depth = coef.shape[-3], coef.shape[-1], taps.shape[-2]
    found = np.zeros((*coef.shape[:-3], lags + depth - 1, n, n))
    found[..., : depth - 1, range(n), range(n)] = -taps[..., 1:, :]
    for back in range(lags):
        found[..., back : back + depth, :, :] += coef[..., back, None, :, :] * taps[..., None, :]
    return found


def without_filter(coef: Floats, taps: Floats | None) -> Floats:
    """Undo `with_filter`. The filters are stable, so these far fewer lags decide whether the model is."""
    if taps is None:
        return coef
    n, depth = coef.shape[-1], taps.shape[-2]
    found = np.array(coef[..., : coef.shape[-3] - depth + 1, :, :])
    for back in range(found.shape[-3]):
        if back + 1 < depth:
            found[..., back, range(n), range(n)] += taps[..., back + 1, :]
        for step in range(1, min(back + 1, depth)):
            found[..., back, :, :] -= found[..., back - step, :, :] * taps[..., step, None, :]
    return found


def error_roots(taps: Floats, lags: int) -> Floats:
    """For each series, a root of the covariance of its taps from lag 1 on, times the rows that they were fitted to.

    That is the inverse of its autocovariance matrix, which Gohberg and Semencul's formula gives from the taps. The
    first `lags` taps are held, since a model's own lags make up for any error in them.
    """
    roots = np.zeros((taps.shape[1], len(taps) - 1, len(taps) - 1))
    for root, own in zip(roots, taps.T, strict=True):
        if (order := np.flatnonzero(own)[-1]) > lags:
            forward, backward = np.tril(toeplitz(own[:order])), np.tril(toeplitz(own[order:0:-1]))
            values, vectors = np.linalg.eigh(forward @ forward.T - backward @ backward.T)
            whole = vectors * np.sqrt(values.clip(min=0))
            held = np.linalg.qr(whole[:lags].T)[0]
            root[:order, :order] = whole - whole @ held @ held.T
    return roots
