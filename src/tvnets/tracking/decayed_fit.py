"""The moments at one half-life, and their fit."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.factors import Solver
from tvnets.fitting.whole_model import with_residuals
from tvnets.solvers.least_squares import fit_least_squares
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.online import Online
from tvnets.tracking.revising import brought_forward, carried_over
from tvnets.tracking.volatility import Volatility

REFITS = 4  # in a half-life, or in the member's life so far
IDLE_REFITS = 1.0  # the same for a member that no target uses, which need only be good enough to be noticed
LONGEST_LIFE = 2000  # caps the time between refits, so that the buffer holds the rows that wait
LONGEST_WAIT = 128  # rows between refits of a member that is in use, so that the network is never older
TREND_ROWS = 200  # fewer show no trend


@dataclass
class DecayedFit:
    """Rows `start` to `stop`, each weighted by a half for every `half_life` rows of its age."""

    half_life: float
    start: int
    stop: int
    moments: Moments
    volatility: Volatility
    age_weighted: Moments | None = None
    """The moments with each row weighted by its age as well, in a member that follows trends."""
    before: Estimate | None = None
    """The network before `start`, in a member that carries its edges over."""
    online: Online | None = None
    estimate: Estimate | None = None
    age_sums: Floats = field(default_factory=lambda: np.zeros((2, 3)))
    """Of the weights and their squares, times the ages to the powers 0, 1 and 2."""
    dense: Estimate | None = field(default=None, init=False)
    """Kept once it has been asked for, and not saved."""
    _residuals: ResidualMoments | None = field(default=None, init=False)

    @property
    def decay(self) -> float:
        return float(0.5 ** (1 / self.half_life))

    @property
    def life(self) -> float:
        """The shorter of its half-life and its age."""
        return min(self.half_life, self.stop - self.start)

    def due_at(self, in_use: bool, least_life: float) -> float:
        """The row by which enough are new to be worth a refit. An idle member waits as one of `least_life` would."""
        if in_use:
            return self.stop + min(refit_interval(self.life, True), LONGEST_WAIT)
        return self.stop + refit_interval(max(self.life, least_life), False)

    def fold(self, cleaner: Cleaner) -> None:
        """Take in the rows that have come since the last time. Only usable ones age the past: outages erase nothing."""
        lagged, self.stop = cleaner.lagged(self.stop, cleaner.stop, self.moments.lags), cleaner.stop
        if not (count := len(lagged.rows)):
            return
        ages = np.arange(count - 1, -1, -1.0)
        kernel, remaining = self.decay**ages, self.decay**count
        if self.age_weighted:
            self.age_weighted = (self.age_weighted + self.moments * count) * remaining + lagged.moments(kernel * ages)
            older = self.age_sums @ [[1, count, count**2], [0, 1, 2 * count], [0, 0, 1]] * [[remaining], [remaining**2]]
            self.age_sums = older + np.array([kernel, kernel**2]) @ ages[:, None] ** np.arange(3)
        self.volatility.add(lagged, kernel, remaining)
        self.moments = self.volatility.discounting(self.moments * remaining + lagged.moments(kernel), cleaner.serial)
        if self.online:
            self.online.update(lagged, self.moments)

    def refit(self, solver: Solver, fdr: float) -> None:
        self.dense = self._residuals = None
        if self.online:
            self.estimate = self.online.estimate(self.moments, fdr)
            return
        fit = solver(self.moments, self.estimate or self.before)
        if self.before and self.moments.rows > self.before.evidence.rows:
            self.before = None
        if self.before:
            fit = carried_over(fit, self.before, self.moments)
        elif self.age_weighted and self.moments.rows > TREND_ROWS:
            fit = replace(fit, model=brought_forward(fit.model, self.moments, self.age_weighted, self.age_sums))
        self.estimate = fit

    def residuals(self) -> ResidualMoments | None:
        """Those of the last fit, which took in all of `moments`."""
        if self.estimate and not self._residuals:
            self._residuals = with_residuals(self.estimate, self.moments).residuals
        return self._residuals

    def least_squares(self, robust: bool) -> Estimate:
        """The dense fit. A ridge at the level of rounding lets it pass through a spell in which a series is flat.

        If `robust`, its tests allow for volatility.
        """
        if not self.dense:
            moments = self.moments if robust else replace(self.moments, sandwich=None)
            ridge = np.diag(JITTER * moments.count * moments.layout.per_column(moments.scales() ** 2))
            fit = fit_least_squares(replace(moments, scatter=moments.scatter + ridge))
            self.dense = replace(fit, settings={"half_life": self.half_life})
        return self.dense

    def shorten(self, lags: int) -> None:
        self.moments, self.before = _cut(self.moments, lags), None
        self.age_weighted = self.age_weighted and _cut(self.age_weighted, lags)


def refit_interval(life: float, in_use: bool) -> float:
    """The rows between refits, given the shorter of a fit's half-life and its age."""
    return min(life, LONGEST_LIFE) / (REFITS if in_use else IDLE_REFITS)


def _cut(moments: Moments, lags: int) -> Moments:
    fewer = moments.with_lags(lags)
    return replace(fewer, scatter=fewer.scatter.copy())
