"""Moments in units where every series has unit variance, and the way back."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf

from tvnets.core.arrays import Floats
from tvnets.core.linalg import sparse_product
from tvnets.core.model import Model, by_lag, stack_lags
from tvnets.core.moments import Moments, standard_deviations
from tvnets.solvers.stepwise import OWN_KEPT, SelectionProblem

LEAST_SHARED_ROWS = 10  # two series seen together less often than this cannot be tested


@dataclass(frozen=True)
class Standardised:
    """Coefficients here are stacked as (targets, lags · sources)."""

    moments: Moments
    scales: Floats
    present: Floats
    cross: Floats
    gram: Floats

    @classmethod
    def of(cls, moments: Moments, scales: Floats | None = None) -> Self:
        """`scales` stand in for the moments' own, where several are to be in the same units."""
        layout, scales = moments.layout.require_plain(), moments.scales() if scales is None else scales
        targets, past = layout.targets, layout.past
        return cls(moments, scales, *moments.scaled_blocks(scales, (targets, targets), (targets, past), (past, past)))

    def regressions(self) -> SelectionProblem:
        """Each series on the past of all."""
        rows, lags = self.moments.rows, self.moments.lags
        return SelectionProblem(self.gram, self.cross, self.present.diagonal().copy(), rows, lags, OWN_KEPT)

    def residuals(self, coef: Floats) -> tuple[Floats, Floats]:
        """The residuals' covariance with the past, and with each other."""
        left = self.cross - sparse_product(coef, self.gram)
        with_present = self.present - sparse_product(coef, np.ascontiguousarray(self.cross.T))
        covariance = with_present - sparse_product(coef, np.ascontiguousarray(left.T)).T
        return left, (covariance + covariance.T) / 2

    def without_volatility(self, covariance: Floats) -> tuple[Floats, Floats]:
        """The residuals' `covariance` with the correlations of the standardised ones, and its statistics' scale.

        `Moments.shocks` come from a pilot fit, which may not suit these rows. So they give only the difference that
        standardising makes. Where adding it leaves no covariance, the nearer of the two estimates stands.
        """
        moments = self.moments
        scale = statistic_scales(moments)[1]
        if moments.shocks is None or moments.sandwich is None:
            return covariance, scale
        variances, roots = covariance.diagonal(), standard_deviations(np.einsum("kii->ki", moments.shocks))
        shocks, residuals = moments.shocks / roots[:, :, None] / roots[:, None, :]
        # Of the variance, the pilot's residuals lack the filled cells' part, and have that which these rows explain.
        common = np.sqrt(np.minimum(variances, moments.shocks[1].diagonal() / moments.count / self.scales**2))
        corrected = covariance + (shocks - residuals) * common * common[:, None]
        if dpotrf(corrected, lower=True, clean=False)[1]:
            alone = shocks * np.sqrt(np.outer(variances, variances))
            np.fill_diagonal(alone, variances)
            if np.linalg.norm(corrected - covariance) < np.linalg.norm(corrected - alone):
                return covariance, scale
            corrected = alone
        return corrected, scale * moments.sandwich[1] / moments.sandwich[2]

    def stack(self, coef: Floats) -> Floats:
        """Coefficients (lags, targets, sources) in the data's units, as they are kept here."""
        return np.ascontiguousarray(stack_lags(coef * (self.scales / self.scales[:, None])))

    def model(self, coef: Floats, precision: Floats) -> Model:
        """The model in the data's units."""
        scales = self.scales
        lagged = by_lag(coef) * (scales[:, None] / scales)
        return Model(lagged, self.moments.intercept(lagged), precision / np.outer(scales, scales))

    def weight_error(self, sum_variance: Floats) -> Floats:
        """The standard error of each Granger weight in the data's units, allowing for gaps and volatility."""
        scale = np.maximum(statistic_scales(self.moments)[0], 1 / self.moments.rows)
        return np.asarray(np.sqrt(np.maximum(sum_variance, 0) / scale) * (self.scales[:, None] / self.scales))


def statistic_scales(moments: Moments) -> tuple[Floats, Floats]:
    """What to multiply Granger and contemporaneous statistics by, for gaps and for shared volatility.

    Filled cells follow the model that filled them. With a share f of a pair's rows observed, they overstate its
    statistic by 1/f.
    """
    share = observed_share(moments)
    return (share, share) if moments.sandwich is None else (share / moments.sandwich[0], share / moments.sandwich[1])


def search_scale(moments: Moments) -> Floats:
    """The scale of the Granger statistics in a search. That of a forbidden edge is 0, so it never enters."""
    scale = statistic_scales(moments)[0]
    return scale * ~moments.known.forbidden if moments.known else scale


def observed_share(moments: Moments) -> Floats:
    """The share of rows in which both of a pair were observed, or 0 if they are too few for a test."""
    if not isinstance(moments.missing, np.ndarray):
        return np.ones((moments.n_series, moments.n_series))
    share = np.clip(1 - moments.missing / moments.count, 0, 1)
    return np.where(share * moments.rows >= min(LEAST_SHARED_ROWS, moments.rows / 2), share, 0.0)
