"""Lagged moments: all that a network's solver sees of the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg.blas import dger

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.inputs import InputRegression
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER

FLAT = 1e-14  # a column whose standard deviation is under this share of its level varies only by rounding
FADED = 1e-140  # a silent series decays to this in a stream, and one over its square would soon overflow
LEAST_LEFT = 0.05  # of the rows, however many inputs use them up


@dataclass(frozen=True)
class Moments:
    """Weighted sums over lagged rows, whose columns `layout` describes.

    The scatter is kept about the mean, so large offsets cost no digits. Moments add (`a + b`) and decay (`a * factor`).
    """

    layout: Layout
    mean: Floats
    scatter: Floats
    weight: float
    """The sum of all weights: the rows' own times the kernel's."""
    count: float
    """The sum of the kernel weights, which is the number of rows where there is no kernel."""
    count_squares: float
    missing: Floats | float = 0.0
    """For each pair of series, the part of `count` in which either was filled in."""
    sandwich: Floats | None = None
    """The factor by which shared volatility inflates each Granger test, then each contemporaneous one.

    With `shocks`, a third matrix is for contemporaneous tests that use them.
    """
    shocks: Floats | None = None
    """Weighted sums of products of a pilot fit's residuals: divided by each series' volatility, then as they are."""
    unsettled: bool = False
    """Whether EM is under way, so that the filled cells are still biased towards the solver's `start`."""
    known: KnownEdges | None = None
    inputs: InputRegression | None = None
    """Where these are what inputs leave, what they explained."""

    @classmethod
    def of(cls, lagged: Floats, layout: Layout, weights: Floats | None = None, kernel: Floats | None = None) -> Self:
        """Sum lagged rows. `weights` undo each row's own noise level; `kernel` says how much each row counts."""
        if lagged.shape[1] != layout.width:
            raise ValueError(f"{layout} has {layout.width} columns, not {lagged.shape[1]}.")
        count = squares = float(len(lagged))
        if kernel is not None:
            count, squares = float(kernel.sum()), float(kernel @ kernel)
            weights = kernel if weights is None else weights * kernel
        weight = count if weights is None else float(weights.sum())
        if weight == 0:
            return cls.empty(layout)
        mean, centred = np.zeros(lagged.shape[1]), np.empty(lagged.shape)
        _centre(
            np.ascontiguousarray(lagged, float),
            np.ones(len(lagged)) if weights is None else np.array(weights, float),
            mean,
            centred,
        )
        return cls(layout, mean, centred.T @ centred, weight, count, squares)

    @classmethod
    def empty(cls, layout: Layout) -> Self:
        return cls(layout, np.zeros(layout.width), np.zeros((layout.width, layout.width)), 0.0, 0.0, 0.0)

    @property
    def lags(self) -> int:
        return self.layout.lags

    @property
    def n_series(self) -> int:
        return self.layout.n_series

    @property
    def rows(self) -> float:
        """The effective number of rows, (Σk)²/Σk²."""
        return self.count**2 / self.count_squares if self.count_squares > 0 else 0.0

    def covariance(self, centred: bool = True) -> Floats:
        """WᵀW/n, about the mean or about zero."""
        scatter = self.scatter if centred else self.scatter + self.weight * np.outer(self.mean, self.mean)
        return scatter / self.count

    def scaled_covariance(self, scales: Floats) -> Floats:
        """The covariance, with each variable divided by its scale."""
        return self.scaled_blocks(scales, (slice(None), slice(None)))[0]

    def scaled_blocks(self, scales: Floats, *blocks: tuple[slice, slice]) -> list[Floats]:
        """Blocks of `scaled_covariance`, each given by its rows and columns, without forming the whole."""
        units = self.layout.per_column(1 / scales)
        per_row = (units / self.count)[:, None]
        parts: list[Floats] = []
        for rows, columns in blocks:
            parts.append(self.scatter[rows, columns] * units[columns])
            parts[-1] *= per_row[rows]
        return parts

    def with_floor(self, floor: Floats | None) -> Self:
        """The moments to expect if each series had independent noise added, as `Panel.floor` describes it."""
        if floor is None:
            return self
        return replace(self, scatter=self.scatter + self.weight * self.layout.covariance_of(floor))

    def given_inputs(self) -> Self:
        """The moments of what the inputs leave of the other columns, whose means are those where the inputs are 0."""
        if not self.layout.n_inputs:
            return self
        own, inputs = slice(self.layout.inputs.start), self.layout.inputs
        count = max(self.count, FADED)
        root = whitening_root(self.scatter[inputs, inputs] / count, self.mean[inputs])
        shared = self.scatter[own, inputs] @ root / np.sqrt(count)
        scatter, slopes = self.scatter[own, own] - shared @ shared.T, shared @ root.T / np.sqrt(count)
        np.fill_diagonal(scatter, np.maximum(scatter.diagonal(), JITTER * self.scatter.diagonal()[own]))
        left = max(1 - np.count_nonzero(root.any(axis=0)) / max(self.rows, 1), LEAST_LEFT)  # each input costs a row
        return replace(
            self,
            layout=self.layout.without_inputs(),
            mean=self.mean[own] - slopes @ self.mean[inputs],
            scatter=scatter,
            count=self.count * left,
            count_squares=self.count_squares * left,
            missing=self.missing * left,
            inputs=InputRegression(self.layout, slopes, root * np.sqrt(left)),
        )

    def about_zero(self) -> Self:
        """Moments from which a solver that always centres gets the fit without an intercept."""
        return replace(self, mean=np.zeros_like(self.mean), scatter=self.covariance(centred=False) * self.count)

    def scales(self) -> Floats:
        """Each series' standard deviation as a target. A flat series has 1."""
        targets = self.layout.targets
        return standard_deviations(self.scatter.diagonal()[targets] / self.count, self.mean[targets])

    def intercept(self, coef: Floats) -> Floats:
        """The intercept for `coef` (lags, targets, sources)."""
        means = self.mean[self.layout.at_lags(0, len(coef))].reshape(-1, self.n_series)
        return np.asarray(means[0] - np.einsum("kij,kj->i", coef, means[1:]))

    def residuals(self, coef: Floats) -> Self:
        """The moments, without lags, of what the coefficients leave unexplained."""
        columns, whiten = self.layout.require_plain().at_lags(0, len(coef)), np.hstack([np.eye(self.n_series), *-coef])
        scatter = whiten @ self.scatter[columns][:, columns] @ whiten.T
        mean = self.intercept(coef)
        return replace(self, layout=Layout(self.n_series, 0), mean=mean, scatter=(scatter + scatter.T) / 2, inputs=None)

    def select(self, layout: Layout) -> Self:
        """The same rows with fewer lags of any kind, or without the inputs."""
        columns = self.layout.columns_of(layout)
        mean, scatter = self.mean[columns], self.scatter[columns][:, columns]
        return replace(self, layout=layout, mean=mean, scatter=scatter, shocks=None)

    def with_lags(self, lags: int) -> Self:
        """The same rows with fewer lags."""
        return self if lags == self.lags else self.select(self.layout.with_lags(lags))

    def subset(self, series: Ints) -> Self:
        """The moments of some of the series, and all inputs."""
        layout, columns = self.layout.subset(series)
        missing = self.missing[np.ix_(series, series)] if isinstance(self.missing, np.ndarray) else self.missing
        sandwich = None if self.sandwich is None else self.sandwich[:, series[:, None], series]
        mean, scatter = self.mean[columns], self.scatter[np.ix_(columns, columns)]
        sums = replace(self, layout=layout, mean=mean, scatter=scatter, missing=missing, sandwich=sandwich)
        return replace(sums, shocks=None, known=self.known and self.known.subset(series), inputs=None)

    def __mul__(self, factor: float) -> Moments:
        return Moments(
            self.layout,
            self.mean,
            self.scatter * factor,
            self.weight * factor,
            self.count * factor,
            self.count_squares * factor**2,
            self.missing * factor,
            self.sandwich,
            None if self.shocks is None else self.shocks * factor,
            known=self.known,
            inputs=self.inputs,
        )

    def __add__(self, other: Moments) -> Moments:
        """Chan's pooling formula."""
        if other.layout != self.layout:
            raise ValueError(f"Cannot add the moments of {self.layout} and {other.layout}.")
        weight = self.weight + other.weight
        if weight <= 0:
            return Moments.empty(self.layout)
        apart, share = other.mean - self.mean, other.weight / weight
        scatter = np.add(self.scatter, other.scatter, order="C")
        dger(self.weight * share, apart, apart, a=scatter.T, overwrite_a=True)
        shocks = [part.shocks for part in (self, other) if part.shocks is not None]
        return Moments(
            self.layout,
            self.mean + share * apart,
            scatter,
            weight,
            self.count + other.count,
            self.count_squares + other.count_squares,
            self.missing + other.missing,
            other.sandwich if self.sandwich is None else self.sandwich,
            np.sum(shocks, axis=0) if shocks else None,
            known=self.known or other.known,
        )


def whitening_root(covariance: Floats, means: Floats | float = 0.0) -> Floats:
    """A square R such that RRᵀ inverts the covariance, in all directions along which it is more than rounding."""
    scales = standard_deviations(covariance.diagonal(), means)
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    vectors *= (covariance.diagonal() > scales**2 / 2)[:, None]
    return np.asarray(vectors * np.where(values > JITTER, values, np.inf) ** -0.5 / scales[:, None])


def standard_deviations(variances: Floats, means: Floats | float = 0.0) -> Floats:
    """What to divide columns by: their standard deviations, with 1 for any that is flat."""
    roots = np.sqrt(np.maximum(variances, 0))
    return np.where(roots > FLAT * np.abs(means) + FADED, roots, 1.0)


def centred_cells(values: Floats) -> Floats:
    """(…, rows, series) less their means over the rows, with 0 in missing cells."""
    seen = ~np.isnan(values)
    means = np.where(seen, values, 0).sum(axis=-2, keepdims=True) / seen.sum(axis=-2, keepdims=True).clip(min=1)
    return np.where(seen, values - means, 0)


@compiled
def _centre(rows: Floats, weights: Floats, mean: Floats, centred: Floats) -> None:
    """The weighted mean, and each row's distance from it times the root of its weight."""
    origin, total = rows[0], 0.0  # sums about a row lose no digits, and leave a constant column exactly zero
    for t in range(len(rows)):
        total += weights[t]
        for j in range(len(mean)):
            mean[j] += weights[t] * (rows[t, j] - origin[j])
    for j in range(len(mean)):
        mean[j] = origin[j] + mean[j] / total
    for t in range(len(rows)):
        root = np.sqrt(weights[t])
        for j in range(len(mean)):
            centred[t, j] = root * (rows[t, j] - mean[j])
