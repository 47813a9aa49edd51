"""What a tracker has from the end of its warm-up on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools
from tvnets.core.model import Estimate
from tvnets.core.moments import Moments
from tvnets.data.panel import Panel
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.em import LEAST_FIT_ROWS, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.hum import HumFree
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.fitting.slow_band import SlowBand
from tvnets.noise.garch import Garch, with_volatility
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.slower import find_held
from tvnets.preprocessing.spectral_lines import find_hums
from tvnets.preprocessing.transforms import apply_transforms
from tvnets.solvers.cutoff import critical
from tvnets.tracking.alarms import Alarms
from tvnets.tracking.cleaning import FILLED, RECORDING, Cleaner
from tvnets.tracking.ensemble import ForgettingEnsemble
from tvnets.tracking.inputs import InputRows, expected_under, fit_response
from tvnets.tracking.reselection import BufferRefit, Rows
from tvnets.tracking.settings import Settings
from tvnets.tracking.trend_forecast import has_terms, succeeding, was_hum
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
    band_edges: BandEdges | None = None
    """Which edges a pass band proved at the last reselection."""
    slow_edges: BandEdges | None = None
    """Which edges held without the slow band, when that was last looked at."""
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

    def test_band(self, rows: Rows, since: int, fdr: float) -> None:
        """Judge the network's edges by the buffer's `rows` from `since` on."""
        if not (prewhitening := self.prewhitening):
            return
        plain, estimate = self._plain(rows), self.ensemble.estimate()
        regime, model = (min(max(since - rows.first, 0), plain.stop - 1), plain.stop), estimate.model
        hums = find_hums(plain.joined(plain.stretches(plain.n_rows))[0])
        # Before the next test the rows may double, and so may any statistic.
        rising = 2 * estimate.evidence.granger > critical(model.lags, fdr / model.n_series)
        if model.lags and (free := HumFree.of(plain.between(*regime), hums)):
            likely = rising | model.coef.any(axis=0).T | (model.precision != 0)
            self.band_edges = free.edges(model, fdr, self.ensemble.factors, likely)
        else:
            panel, sharp = prewhitening.applied(plain).between(*regime), self.recipe.baseline.with_cycles(hums)
            self.band_edges = BandEdges.of(panel, prewhitening, sharp, model, fdr, rising)

    def test_slow_band(self, rows: Rows, settings: Settings) -> None:
        """Judge all pairs by the regime's `rows`, since false edges come and go before the next test."""
        panel, ensemble = self._plain(rows), self.ensemble
        band = SlowBand.of(panel, panel.stretches(panel.n_rows))
        self.slow_edges = None
        if band and band.suspects.any():
            estimate = ensemble.estimate()
            band = replace(band, share=min(panel.n_rows / estimate.evidence.rows, 1))
            self.slow_edges = band.edges(
                estimate.model, settings.lags, settings.max_lags, settings.fdr, ensemble.factors
            )

    def plain_moments(self, rows: Rows, count: float, lags: int, fdr: float) -> Moments:
        """Of the last `count` of the buffer's `rows` that have that much past, before prewhitening."""
        panel = replace(self._plain(rows), lags_given=True)
        usable = np.flatnonzero(panel.valid_lags[0] >= lags)[-int(count) - LEAST_FIT_ROWS - lags :]
        recent = panel.between(int(usable.min(initial=panel.stop)), panel.stop)
        return fit_em(recent, lags, default_solver(fdr), volatility=False).moments

    def _plain(self, rows: Rows) -> Panel:
        """The cleaned rows before prewhitening, less any response to inputs, and at the last recording's level."""
        cleaner, recipe, count = self.cleaner, self.recipe, self.cleaner.stop - rows.first
        values = apply_transforms(rows.values, recipe.forms)[:count, recipe.kept]
        sample = Sample.of(np.ascontiguousarray(values), rows.valid_lags[:count] - cleaner.lost)
        held = tuple(np.flatnonzero(find_held(sample, sample)).tolist())  # rows' weights would silence their moves
        if curves := recipe.baseline.curves:
            skipped = np.cumsum(rows.skipped[:count])
            values = values - curves.at(np.arange(rows.first, cleaner.stop) + skipped - skipped[-1])
        values[cleaner.cells[rows.first : cleaner.stop][:, FILLED] > 0] = np.nan
        if (inputs := rows.centred_inputs(recipe)) is not None:
            values = values - fit_response(values, inputs[:count]).at(np.arange(count))[0]
        if RECORDING in (boundaries := rows.boundaries[:count]):
            levels = pd.DataFrame(values).groupby(np.cumsum(boundaries == RECORDING)).transform("mean").to_numpy()
            values = values - levels + np.nan_to_num(levels[-1])
        valid_lags = np.minimum(rows.valid_lags[:count] - cleaner.lost, np.arange(count)).astype(np.int32)
        return replace(Panel.of(values, valid_lags), known=cleaner.known, held=held)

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
    """Update the trends and cycles. False if a strong one is new or was a hum, so that the moments are of no use."""
    old, trend, series = fitted.recipe.baseline.curves, refit.trend, fitted.cleaner.series
    if (trend and (trend.strong & ~fitted.detrended).any()) or was_hum(old, trend, refit.values):
        return False
    if old:
        level = series["mean"] + series["offset"]
        if fitted.prewhitening:
            level[fitted.prewhitening.series] = fitted.prewhitening.mean
        fitted.set_curves(succeeding(old, trend, level, fitted.cleaner.stop))
    return True
