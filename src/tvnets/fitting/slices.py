"""Moments of consecutive slices of the rows, and weighted sums of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.model import Model
from tvnets.core.moments import Moments
from tvnets.data.panel import Block, Panel
from tvnets.fitting.passes import WorkingModel, design_with_shocks


@dataclass(frozen=True)
class Slices:
    """Moments stacked along a first axis, so that a weighted sum of them is one matrix product.

    They hold any inputs as columns, and each sum that they hand out is given those.
    """

    layout: Layout
    means: Floats
    scatters: Floats
    totals: Floats
    """For each slice: weight, count and count_squares, then the two sums of `Design.noise`."""
    missing: Floats | None
    sandwich: Floats | None
    shocks: Floats | None = None
    known: KnownEdges | None = None

    @classmethod
    def of(cls, panel: Panel, lags: int, working: WorkingModel | None, bounds: Ints) -> Self:
        """One pass. Slice k has rows `bounds[k]` up to `bounds[k + 1]`."""
        count, n = len(bounds) - 1, panel.n_series
        layout = Layout(n, lags).with_inputs(panel.inputs)
        means, scatters, totals, missing = (
            np.zeros((count, layout.width)),
            np.zeros((count, layout.width, layout.width)),
            np.zeros((count, 5)),
            None,
        )
        shocks = None
        last, open_slice = -1, Moments.empty(Layout(0, lags))
        for parts in panel.map(partial(_cut, lags=lags, working=working, bounds=bounds), lags):
            for k, moments, noise in parts:
                open_slice = open_slice + moments if k == last else moments
                last, means[k], scatters[k] = k, open_slice.mean, open_slice.scatter
                totals[k] += moments.weight, moments.count, moments.count_squares, *noise
                if isinstance(moments.missing, np.ndarray):
                    missing = np.zeros((count, n, n)) if missing is None else missing
                    missing[k] = open_slice.missing
                if open_slice.shocks is not None:
                    shocks = np.zeros((count, 2, n, n)) if shocks is None else shocks
                    shocks[k] = open_slice.shocks
        return cls(layout, means, scatters, totals, missing, working.sandwich if working else None, shocks, panel.known)

    @property
    def lags(self) -> int:
        return self.layout.lags

    @property
    def counts(self) -> Floats:
        return self.totals[:, 1]

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, k: int) -> Moments:
        missing = 0.0 if self.missing is None else self.missing[k]
        weight, count, squares = self.totals[k, :3].tolist()
        noise = missing, self.sandwich, None if self.shocks is None else self.shocks[k]
        return Moments(
            self.layout, self.means[k], self.scatters[k], weight, count, squares, *noise, known=self.known
        ).given_inputs()

    def part(self, run: slice) -> Slices:
        missing, shocks = (None if sums is None else sums[run] for sums in (self.missing, self.shocks))
        sums = self.means[run], self.scatters[run], self.totals[run]
        return Slices(self.layout, *sums, missing, self.sandwich, shocks, self.known)

    def error_products(self, model: Model, input_coef: Floats | None = None) -> Floats:
        """Each slice's weighted sum of eeᵀ, where e are the one-step errors of the model and any inputs."""
        to_errors = np.hstack([np.eye(model.n_series), -model.stacked, *([] if input_coef is None else [-input_coef])])
        bias = self.means @ to_errors.T - model.intercept
        products = to_errors @ self.scatters @ to_errors.T + np.einsum("k,ki,kj->kij", self.totals[:, 0], bias, bias)
        return np.asarray((products + products.mT) / 2)

    def pooled(self, kernels: Floats, first: int = 0) -> Iterator[Moments]:
        """For each row of `kernels`, the sum of the slices from `first` on with those weights.

        Each gets back its own noise level, which row weights from a fit of all the rows even out.
        """
        part = slice(first, first + kernels.shape[1])
        means, totals = self.means[part], self.totals[part]
        scatters = np.tensordot(kernels, self.scatters[part], 1)
        sums = kernels @ totals
        for kernel, scatter, (weight, count), level in zip(
            kernels, scatters, sums[:, :2], noise_level(sums), strict=True
        ):
            between = Moments.of(means, self.layout, kernel * totals[:, 0])
            missing = 0.0 if self.missing is None else np.tensordot(kernel, self.missing[part], 1)
            scatter += between.scatter
            scatter *= level
            squares = kernel**2 @ totals[:, 2]
            shocks = None if self.shocks is None else np.tensordot(kernel * level, self.shocks[part], 1)
            yield Moments(
                self.layout,
                between.mean,
                scatter,
                weight * level,
                count,
                squares,
                missing,
                self.sandwich,
                shocks,
                known=self.known,
            ).given_inputs()


def noise_level(totals: Floats) -> Floats:
    """For each row of `Slices.totals`, or of sums of them, the factor by which the row weights lowered the variance."""
    plain, weighted = totals[:, 3:].T
    return np.asarray(np.divide(plain, weighted, out=np.ones(len(totals)), where=weighted > 0))


def _cut(block: Block, lags: int, working: WorkingModel | None, bounds: Ints) -> list[tuple[int, Moments, Floats]]:
    """The number, moments and `Design.noise` of each slice's part of a block."""
    lagged = design_with_shocks(block, lags, working)
    parts = (
        (k, lagged.between(bounds[k], bounds[k + 1]))
        for k in np.unique(np.searchsorted(bounds, lagged.rows, "right") - 1)
    )
    return [(int(k), part.moments(), part.noise()) for k, part in parts]
