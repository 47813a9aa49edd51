"""What a tracker has from the end of its warm-up on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from tvnets.core.arrays import Bools
from tvnets.core.model import Estimate
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.noise.garch import Garch, with_volatility
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.recipe import Recipe
from tvnets.tracking.alarms import Alarms
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.ensemble import ForgettingEnsemble
from tvnets.tracking.inputs import InputRows, expected_under
from tvnets.tracking.reselection import BufferRefit, Rows
from tvnets.tracking.trend_forecast import has_terms, succeeding
from tvnets.tracking.volatility import recent_garch


@dataclass
class FittedState:
    """The preprocessing, the fits and the monitor, which are first built at the end of the warm-up."""

    recipe: Recipe
    cleaner: Cleaner
    ensemble: ForgettingEnsemble
    alarms: Alarms
    prewhitening: Prewhitening | None = None
    """What the rows go through before the cleaner."""
    garch: Garch | None = None
    """How the volatilities moved in the rows before the last reselection, unless they were steady."""
    sparse_only: bool = False
    """Whether it is as format 1 saved it, before there were whole models."""
    _latest: tuple[Estimate, Estimate] | None = field(default=None, init=False)

    def estimate(self) -> Estimate:
        """The ensemble's network with `garch`. It stays one object while they do, so that a store keeps it once."""
        estimate = self.ensemble.estimate()
        if self._latest is None or self._latest[0] is not estimate:
            self._latest = estimate, with_volatility(estimate, self.garch)
        return self._latest[1]

    def refit_garch(self) -> None:
        cleaner, model = self.cleaner, self.ensemble.model
        self.garch, self._latest = recent_garch(cleaner.lagged(cleaner.oldest, cleaner.stop, model.lags), model), None

    @property
    def detrended(self) -> Bools:
        """Which of the analysed series have a trend or a cycle taken out."""
        return has_terms(self.recipe.baseline.curves, len(self.recipe.kept))

    @property
    def input_forms(self) -> tuple[str, ...]:
        return self.recipe.inputs.forms if self.recipe.inputs else ()

    @property
    def input_lags(self) -> int:
        return self.cleaner.exogenous.lags if self.cleaner.exogenous else 0

    def next_inputs(self, rows: Rows) -> InputRows:
        """For those of `rows` that the cleaner has yet to take in."""
        inputs, model = rows.centred_inputs(self.recipe), self.ensemble.model
        assert inputs is not None
        new = InputRows.of(inputs, rows.valid_lags, self.input_lags, model.n_series)
        return expected_under(
            model, self.cleaner.input_moments(model.lags), new.part(slice(self.cleaner.stop - rows.first, None))
        )

    def set_curves(self, curves: DeterministicTerms) -> None:
        self.recipe = replace(self.recipe, baseline=replace(self.recipe.baseline, curves=curves))


def update_trends(fitted: FittedState, refit: BufferRefit) -> bool:
    """Update the trends and cycles. False if a strong one is new, so that the decayed moments still contain it."""
    old, trend, series = fitted.recipe.baseline.curves, refit.trend, fitted.cleaner.series
    if trend and (trend.strong & ~fitted.detrended).any():
        return False
    if old:
        level = series["mean"] + series["offset"]
        if fitted.prewhitening:
            level[fitted.prewhitening.series] = fitted.prewhitening.mean
        fitted.set_curves(succeeding(old, trend, level, fitted.cleaner.stop))
    return True
