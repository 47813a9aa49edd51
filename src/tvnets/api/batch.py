"""How `fit`, `smooth` and `stability` run a method that sees only moments."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from tvnets.api.prepared_data import PreparedData
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.estimators.moments_method import Folds, MomentsMethod
from tvnets.estimators.registry import Method, methods_of
from tvnets.fitting.em import RobustFit, fit_em, folds
from tvnets.fitting.factors import Solver, holding_factors
from tvnets.fitting.recordings import allowing_for_recordings
from tvnets.fitting.robust_tests import with_robust_tests
from tvnets.fitting.whole_model import with_residuals
from tvnets.noise.garch import Garch, with_volatility


@dataclass(frozen=True)
class BatchFit:
    """A method, its data, and the pilot fit of all the rows that weights them and fills their gaps.

    The pilot is the default method's fit, unless the method is a textbook one, which is its own pilot.
    """

    data: PreparedData
    runner: MomentsMethod
    pilot: RobustFit
    pilot_solver: Solver
    is_own_pilot: bool
    published: bool
    """Whether the method's own fit is the whole model."""

    @classmethod
    def of(cls, data: PreparedData, method: Method, alpha: float | None) -> Self:
        first = method if method.textbook else methods_of("fit")[0]
        options = {"lags": data.lags, "alpha": alpha, "fdr": data.options.fdr}
        solver = holding_factors(first.build(**options).estimate, data.factors)
        pilot = fit_em(data.panel, data.lags, solver, weigh=not method.textbook)
        return cls(data, method.build(**options), pilot, solver, method is first, method.published)

    def prewhitened(self) -> Self:
        """For the default method, fitted again if the lags that were given leave series that need prewhitening."""
        if not (self.is_default and self.pilot.working.serial and self.data.lags):
            return self
        data = self.data.prewhitened()
        return (
            self
            if data is self.data
            else replace(self, data=data, pilot=fit_em(data.panel, data.lags, self.pilot_solver))
        )

    def reported(self) -> Estimate:
        """`estimate`, as a result shows it."""
        return (self.data.reported if self.is_default else self.data.unfiltered)(self.estimate())

    def notes(self) -> list[str]:
        """What the fit did to the rows and to its edges."""
        return [*self.data.notes_on(self.pilot), *(self.data.band_notes() if self.is_default else [])]

    @property
    def is_default(self) -> bool:
        return self.is_own_pilot and not self.published

    def allowing_for_volatility(self, span: int | None = None) -> Self:
        """For least squares, with tests that do so in fits of that many rows, or of all."""
        return replace(self, pilot=with_robust_tests(self.data.panel, self.pilot, span))

    def allowing_for_recordings(self) -> Self:
        """With tests that do so, if there are several and they differ."""
        starts = self.data.table.recording_starts
        return replace(self, pilot=allowing_for_recordings(self.data.panel, starts, self.pilot, self.pilot_solver))

    def estimate(self) -> Estimate:
        """The method's fit of all the rows."""
        if self.is_own_pilot:
            fit = replace(self.pilot.estimate, settings={**self.pilot.estimate.settings, "fdr": self.data.options.fdr})
        else:
            fit = self._completed(self.runner.tuned(self._folds).estimate)(self.pilot.moments, None)
        return with_residuals(fit, self.pilot.moments, self.published)

    def solver_near(self, moments: Moments) -> Solver:
        """A solver for many moments like these. A penalty that the data chooses is chosen once."""
        return self._completed(self.runner.solver_near(moments, self._folds))

    def _completed(self, solver: Solver) -> Solver:
        return partial(_with_pilot_volatility, holding_factors(solver, self.data.factors), self.pilot.working.garch)

    @property
    def _folds(self) -> Folds:
        return partial(folds, self.data.panel, self.data.lags, self.pilot.working)


def _with_pilot_volatility(solver: Solver, garch: Garch | None, moments: Moments, start: Estimate | None) -> Estimate:
    return with_volatility(solver(moments, start), garch)
