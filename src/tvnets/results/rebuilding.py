"""Series that were set aside as sums or copies, put back into a model of the analysed ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import MARGIN
from tvnets.preprocessing.transforms import orders_of
from tvnets.results.context import Context

MOST_ORDER = 2  # of differencing


@dataclass(frozen=True)
class Rebuilding:
    """Each rebuilt series y follows the analysed ones x by Σₖ own[k] yₜ₋ₖ = Σₖ parts[k] xₜ₋ₖ, where own[0] = 1.

    There are earlier lags only where a sum and its parts were differenced unequally.
    """

    kept: Ints
    rebuilt: Ints
    own: Floats
    """As (lags from 0, rebuilt)."""
    parts: Floats
    """As (lags from 0, rebuilt, analysed)."""

    @classmethod
    def of(cls, context: Context) -> Self:
        n, powers = len(context.kept), np.arange(-MOST_ORDER, MOST_ORDER + 1)
        weights = _by_difference(context)
        rebuilt = np.array(sorted(weights), dtype=np.int64)
        own, parts = np.zeros((len(powers), len(rebuilt))), np.zeros((len(powers), len(rebuilt), n))
        for k, series in enumerate(rebuilt):
            used = np.flatnonzero(weights[series].any(axis=1))
            extra = max(-powers[used[0]], 0)  # differences of both sides, which leave no power negative
            own[:, k] = _differences(extra)
            parts[:, k] = sum(np.outer(_differences(powers[at] + extra), weights[series][at]) for at in used)
        depth = max([1, *(np.flatnonzero(own.any(axis=1) | parts.any(axis=(1, 2))) + 1)])
        return cls(context.kept, rebuilt, own[:depth], parts[:depth])

    @property
    def series(self) -> Ints:
        """The positions of the analysed and the rebuilt series among all."""
        return np.union1d(self.kept, self.rebuilt)

    @property
    def mixing(self) -> Floats:
        """The innovations of `series`, from those of the analysed ones."""
        return np.vstack([np.eye(len(self.kept)), self.parts[0]])[self._order]

    def extended(self, coef: Floats) -> Floats:
        """Coefficients (networks, lags, targets, sources) of the analysed series, as those of `series`."""
        if not len(self.rebuilt):
            return coef
        (count, lags, n, _), (depth, m) = coef.shape, self.own.shape
        whole = np.zeros((count, max(lags, depth - 1), n + m, n + m))
        whole[:, :lags, :n, :n], whole[:, :lags, n:, :n] = coef, self.parts[0] @ coef
        whole[:, : depth - 1, n:, :n] += self.parts[1:]
        whole[:, : depth - 1, range(n, n + m), range(n, n + m)] = -self.own[1:]
        return whole[:, :, self._order[:, None], self._order]

    @property
    def _order(self) -> Ints:
        return np.argsort(np.append(self.kept, self.rebuilt))


def _by_difference(context: Context) -> dict[int, Floats]:
    """For each rebuilt series, the weights of the analysed ones, summed twice, once, not, or differenced as often."""
    if context.recipe is None or context.sparse_only:
        return {}
    orders, sizes, found = orders_of(context.forms), _sizes(context), dict[int, Floats]()
    places = {series: k for k, series in enumerate(context.kept.tolist())}
    for aside in reversed(context.recipe.aside):
        total = np.zeros((2 * MOST_ORDER + 1, len(places)))
        for source, weight in zip(aside.sources.tolist(), aside.weights, strict=True):
            shift = orders[aside.series] - orders[source] if aside.raw else 0
            weight *= sizes[source] / sizes[aside.series] if aside.raw else 1.0
            if source in places:
                total[MOST_ORDER + shift, places[source]] += weight
            elif source in found:
                total += weight * np.roll(found[source], shift, axis=0)
        if total.any() and np.isfinite(total).all():
            found[aside.series] = total
    return found


def _sizes(context: Context) -> Floats:
    """The raw step that a unit step of each series stands for: its latest level if it was logged, and otherwise 1."""
    sizes = np.ones(len(context.names))
    relative = [k for k, form in enumerate(context.forms) if form.startswith(("log", "pct"))]
    for row in () if context.tail is None else context.tail[-MARGIN:, relative]:
        sizes[relative] = np.where(np.abs(row) > 0, row, sizes[relative])
    return sizes


def _differences(order: int) -> Floats:
    """The taps of (1 − L) to that power."""
    return np.asarray(np.diff(np.eye(1, 2 * MOST_ORDER + 1)[0], order, prepend=np.zeros(order)))
