"""A drifting network whose coefficients, correlations and scales each have a bandwidth of their own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.linalg import JITTER
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.core.moments import Moments, standard_deviations
from tvnets.fitting.bandwidth import cross_validate, variance_bandwidth
from tvnets.fitting.common_strength import CommonStrength
from tvnets.fitting.factors import Solver
from tvnets.fitting.slices import Slices, noise_level
from tvnets.fitting.smoothing import Smoother, Tuner

FITS_PER_BANDWIDTH = 8  # using the nearest then adds under 1% to the kernel's variance in time
PRIOR_ROWS = 4.0  # a held-out slice has its own noise level, with a prior that makes a single row t with 4 df


class Bandwidths(NamedTuple):
    """In rows."""

    granger: float
    contemporaneous: float
    scale: float

    @property
    def settings(self) -> dict[str, float]:
        return {f"bandwidth_{kind}": width for kind, width in self._asdict().items()}


@dataclass(frozen=True)
class _Path:
    """Fits at times close enough together that the nearest will do."""

    times: Floats
    fits: list[Estimate]

    @classmethod
    def of(cls, smoother: Smoother, bandwidth: float, tune: Tuner) -> Self:
        times = smoother.runs(min(smoother.half_width(bandwidth), smoother.covered) / FITS_PER_BANDWIDTH)[1]
        times = times[smoother.reaches(times, bandwidth)]
        return cls(times, list(smoother.estimates(times, bandwidth, tune)))

    def at(self, time: float) -> Estimate:
        return self.fits[int(np.abs(self.times - time).argmin())]


@dataclass(frozen=True)
class DriftByKind:
    """Coefficients come first, then the variances of their residuals, then the standardised residuals' network."""

    smoother: Smoother
    bandwidths: Bandwidths
    coefficients: _Path
    squares: Floats
    """The innovations' weighted sums of squares, as (slices, series)."""
    correlations: _Path
    common: CommonStrength | None
    """For the whole model, if there is one."""

    @classmethod
    def fit(cls, smoother: Smoother, pilot: Model, tune: Tuner, tune_residuals: Tuner) -> Self:
        """`pilot` is a fit of all the rows, and `tune_residuals` is the method for moments without lags."""
        tune = tune if smoother.slices.lags else lambda _: _means_alone
        granger = cross_validate(smoother, tune, partial(_forecast_score, _whitening(pilot.precision)))
        coefficients = _Path.of(smoother, granger, tune)

        residuals = _residuals(smoother, coefficients)
        weighted = np.einsum("kii->ki", residuals.scatters)
        floor = JITTER * standard_deviations(weighted.sum(axis=0) / residuals.counts.sum()) ** 2  # for flat spells
        weighted = np.maximum(weighted, floor * residuals.counts[:, None])
        scale = variance_bandwidth(smoother, weighted * noise_level(residuals.totals)[:, None])

        local = np.sqrt(_variances(smoother.weights(smoother.centres, scale), weighted, residuals.counts))
        scatters, shocks = _in_units(local, residuals.scatters, residuals.shocks)
        standardised = replace(smoother, slices=replace(residuals, scatters=scatters, shocks=shocks))
        tune_correlations = partial(_tuned_to_correlations, tune_residuals)
        contemporaneous = cross_validate(standardised, tune_correlations, _correlation_score)
        correlations = _Path.of(standardised, contemporaneous, tune_correlations)
        covariances = [fit.residuals.covariance for fit in correlations.fits if fit.residuals]
        nearest = np.abs(smoother.centres[:, None] - correlations.times).argmin(axis=1)
        common = CommonStrength.of(standardised, covariances, nearest) if covariances and pilot.n_series > 1 else None
        return cls(smoother, Bandwidths(granger, contemporaneous, scale), coefficients, weighted, correlations, common)

    def at(self, time: float) -> Estimate:
        """The network, in which each kind of edge has the tests of its own kernel."""
        lagged, present = self.coefficients.at(time), self.correlations.at(time)
        slices, kernel = self.smoother.slices, self.smoother.weights(np.array([time]), self.bandwidths.scale)
        scales = np.sqrt(_variances(kernel, self.squares, slices.counts)[0] * noise_level(kernel @ slices.totals))
        units, whole = np.outer(scales, scales), None
        if present.model.with_factors:
            whole = replace(lagged.model.whole, precision=present.model.whole.precision / units)
        model = Model(lagged.model.coef, lagged.model.intercept, present.model.precision / units, whole)
        tests = replace(lagged.evidence, rows=present.evidence.rows, contemporaneous=present.evidence.contemporaneous)
        settings = {**present.settings, **lagged.settings, **self.bandwidths.settings}
        settings |= self.common.settings(time) if self.common else {}
        if model.lags and "alpha" in present.settings:
            settings["alpha_contemporaneous"] = present.settings["alpha"]
        residuals = present.residuals
        if lagged.residuals and residuals:
            residuals = replace(lagged.residuals, innovations=residuals.covariance, pair_rows=residuals.pair_rows)
        return Estimate(model, tests, settings, residuals, lagged.inputs)


def _means_alone(moments: Moments, start: Estimate | None) -> Estimate:
    """Without lags, the intercepts are the only coefficients."""
    n = moments.n_series
    none = np.zeros((n, n))
    model = Model(np.zeros((0, n, n)), moments.mean, np.diag(moments.scales() ** -2.0))
    return Estimate(model, EdgeTests(moments.rows, none, none, none, none))


def _residuals(smoother: Smoother, coefficients: _Path) -> Slices:
    """Each slice's residuals under the fit nearest to it, less their in-sample optimism."""
    slices, n = smoother.slices, smoother.slices.layout.n_series
    scatters, totals = np.empty((len(slices), n, n)), slices.totals.copy()
    for k, time in enumerate(smoother.centres):
        fit = coefficients.at(time)
        spent = np.count_nonzero(fit.model.coef, axis=(0, 2)) + 1 + slices.layout.width - slices.layout.inputs.start
        left = np.maximum(1 - spent / fit.evidence.rows, 0.25)
        products = slices.part(slice(k, k + 1)).error_products(
            fit.model.whole, fit.inputs.stacked if fit.inputs else None
        )
        scatters[k] = products[0] / np.sqrt(np.outer(left, left))
        totals[k, 2] /= left.mean()
    # The errors of a series that its past determines, such as a sine of the hour, are lost in cancellation.
    spread = np.einsum("kii->i", slices.scatters)[slices.layout.targets] / slices.counts.sum()
    scatters += slices.counts[:, None, None] * np.diag(JITTER * spread)
    layout = slices.layout.without_inputs().with_lags(0)
    return replace(slices, layout=layout, means=np.zeros((len(slices), n)), scatters=scatters, totals=totals)


def _variances(kernels: Floats, squares: Floats, counts: Floats) -> Floats:
    """As (kernels, series), and 1 where a kernel finds no rows."""
    rows = (kernels @ counts)[:, None]
    return np.divide(kernels @ squares, rows, out=np.ones((len(kernels), squares.shape[1])), where=rows > 0)


def _tuned_to_correlations(tune: Tuner, typical: Moments) -> Solver:
    solver = tune(_unit_variances(typical))
    return lambda moments, start: solver(_unit_variances(moments), start)


def _unit_variances(moments: Moments) -> Moments:
    scatter, shocks = _in_units(moments.scales(), moments.scatter, moments.shocks)
    return replace(moments, scatter=scatter, shocks=shocks)


def _in_units(scales: Floats, scatter: Floats, shocks: Floats | None) -> tuple[Floats, Floats | None]:
    """`Moments.scatter` and `shocks`, or stacks of them, for series divided by `scales`."""
    units = scales[..., :, None] * scales[..., None, :]
    # The first of `shocks` is standardised already. Solvers add only what still sets it apart from the second.
    return scatter / units, None if shocks is None else shocks / np.stack([np.ones_like(units), units], axis=-3)


def _whitening(precision: Floats) -> Floats:
    """W with WᵀW = precision, which depends on neither the series' order nor their units."""
    root = np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision / np.outer(root, root))
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * root)


def _forecast_score(whitening: Floats, model: Model, input_coef: Floats | None, held_out: Slices) -> Floats:
    """The likelihood of the coefficients alone: each slice has its own variance for each whitened error."""
    squares = np.einsum("kij,ij->ki", whitening @ held_out.error_products(model, input_coef), whitening)
    return np.asarray(_free_scale_likelihood(squares, held_out.counts[:, None]).sum(axis=1))


def _correlation_score(model: Model, _: Floats | None, held_out: Slices) -> Floats:
    """The likelihood of the correlations alone: each slice has its own overall variance."""
    distances, counts = np.einsum("kij,ij->k", held_out.scatters, model.precision), held_out.counts
    log_determinant = float(np.linalg.slogdet(model.precision)[1])
    return counts * log_determinant / 2 + _free_scale_likelihood(distances, counts * model.n_series)


def _free_scale_likelihood(squares: Floats, cells: Floats) -> Floats:
    """Up to a constant, for that many Gaussian cells whose common variance is inverse gamma about 1."""
    return np.asarray(-(cells + PRIOR_ROWS) / 2 * np.log1p(np.maximum(squares, 0) / PRIOR_ROWS))
