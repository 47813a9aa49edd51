"""How `fit`, `smooth` and `stability` run a method that sees only moments."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from tvnets.api.prepared_data import PreparedData
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.estimators.moments_method import Folds, MomentsMethod
from tvnets.estimators.registry import Method, methods_of
from tvnets.fitting.capped import on_edges_of
from tvnets.fitting.em import RobustFit, fit_em, folds
from tvnets.fitting.factors import Solver, holding_factors
from tvnets.fitting.lags import choose_order
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.fitting.recordings import allowing_for_recordings
from tvnets.fitting.robust_tests import with_robust_tests
from tvnets.fitting.whole_model import with_residuals
from tvnets.noise.garch import Garch, with_volatility
from tvnets.preprocessing.notes import named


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

    def allowing_for_volatility(self, span: int | None = None) -> Self:
        """For least squares, with tests that do so in fits of that many rows, or of all."""
        return replace(self, pilot=with_robust_tests(self.data.panel, self.pilot, span))

    def tested_on_whitened(self) -> Self:
        """For the default method with lags given, with the edges of the prewhitened series if any need that."""
        data, pilot = self.data, self.pilot
        if not (self.is_own_pilot and pilot.working.serial and data.lags) or data.factors:
            return self
        if not (prewhitening := choose_prewhitening(data.preprocessed.without_response, None)):
            return self
        panel = replace(prewhitening.applied(data.panel), lags_given=False)
        whitened = fit_em(panel, max(choose_order(panel), data.lags), self.runner.estimate).estimate
        which = named(data.table.names, data.preprocessed.recipe.kept[prewhitening.series])
        data = replace(data, notes=(*data.notes, prewhitening.note(which, in_coef=False)))
        return replace(
            self, data=data, pilot=replace(pilot, estimate=on_edges_of(whitened, pilot.estimate, pilot.moments))
        )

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
