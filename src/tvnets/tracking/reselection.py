"""Looks at the recent rows to choose transforms and series, and cleans them again under that choice."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.known_edges import KnownEdges
from tvnets.data.clock import rows_since
from tvnets.data.panel import Panel
from tvnets.fitting.factors import default_solver
from tvnets.fitting.lags import input_order
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.noise.outlier_rule import SD_PER_MEDIAN, OutlierLimits
from tvnets.noise.switches import switch_limits
from tvnets.preprocessing.baseline import Baseline
from tvnets.preprocessing.input_forms import InputRecipe, are_determined, for_series, forms_with_inputs
from tvnets.preprocessing.prepare import choose_forms, drop_dependent
from tvnets.preprocessing.recipe import DroppedSeries, Recipe
from tvnets.preprocessing.repeats import repeated_rows
from tvnets.preprocessing.screening import outlier_limits
from tvnets.preprocessing.series_stats import Sample, varies
from tvnets.preprocessing.slower import SlowerSeries, find_held, find_spacings
from tvnets.preprocessing.transforms import apply_transforms, are_automatic, choose_transforms, rows_lost
from tvnets.preprocessing.unusable import are_counters
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.cleaning import LEVEL_MEMORY, RECORDING, Cleaner
from tvnets.tracking.inputs import InputHistory, InputRows, expected_under, fit_response
from tvnets.tracking.settings import BUFFER, Settings
from tvnets.tracking.trend_forecast import TrendForecast, has_terms
from tvnets.tracking.volatility import discounted

AWAKE = 24  # moves that a series must make to be analysed; once it is, one in the buffer is enough
LEAST_ROWS = 8
DORMANT, COUNTER, OF_INPUTS = "still", "counter", "inputs"


@dataclass(frozen=True)
class Rows:
    """Untransformed rows from `first` on. `boundaries` says what lies between each and the one before."""

    first: int
    values: Floats
    boundaries: Ints
    skipped: Floats
    """How many rows an outage left out before each."""
    inputs: Floats | None = None

    @property
    def valid_lags(self) -> Ints:
        return rows_since(np.union1d(0, np.flatnonzero(self.boundaries)), len(self.boundaries))

    @property
    def unbroken(self) -> Ints:
        """The valid lags if time had no gaps."""
        return rows_since(np.union1d(0, np.flatnonzero(self.boundaries == RECORDING)), len(self.boundaries))

    def forms(self, settings: Settings, names: tuple[Hashable, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those of the series, and of the inputs.

        A cell that lacks the log that was asked for is missing, as one bad cell must not end a stream.
        """
        logs = np.char.startswith(asked_forms(settings, names, self.values[:0]), "log")
        values = np.where(logs & (self.values <= 0), np.nan, self.values) if logs.any() else self.values
        raw = Sample.of(values, self.valid_lags)
        own, codes = for_series(settings.transform, names, settings.inputs), settings.codes
        forms = choose_forms(raw, self.unbroken, find_spacings(raw), own, names, codes)[0]
        if self.inputs is None:
            return forms, ()
        automatic = are_automatic(own, names, codes)
        return forms_with_inputs(
            values,
            self.inputs,
            self.unbroken,
            forms,
            automatic,
            settings.transform,
            settings.inputs,
            codes,
            refuse=False,
        )

    def with_inputs(self, recipe: Recipe, forms: tuple[str, ...], now: Recipe | None) -> Recipe:
        """The recipe with that of any inputs: the one that holds `now`, or else a new one with these forms."""
        if self.inputs is None:
            return recipe
        return replace(recipe, inputs=now.inputs if now else InputRecipe.of(self.inputs, self.valid_lags, forms))

    def centred_inputs(self, recipe: Recipe) -> Floats | None:
        return None if self.inputs is None or not recipe.inputs else recipe.inputs.apply(self.inputs, self.valid_lags)

    def held(self, slower: SlowerSeries, start: int) -> Rows:
        """The rows from `start` on, with slower series held. Only the next row shows a cell to be interpolated, so
        such series come one row late."""
        valid_lags, late = self.valid_lags, slower.series[slower.tolerance > 0]
        values, part = slower.apply(valid_lags[None], self.values[None])[0], slice(start - self.first, None)
        values[:, late] = np.where(valid_lags[:, None] > 0, np.roll(values[:, late], 1, axis=0), np.nan)
        return Rows(
            start,
            values[part],
            self.boundaries[part],
            self.skipped[part],
            None if self.inputs is None else self.inputs[part],
        )

    @property
    def repeated(self) -> Bools:
        """Which rows repeat earlier ones of these, as when an export is pasted twice."""
        return repeated_rows(Panel.of(self.values[None], self.valid_lags[None]))

    def sample(self, forms: tuple[str, ...]) -> Sample:
        return Sample.of(apply_transforms(self.values, forms), self.valid_lags - rows_lost(forms))

    def recipe(self, forms: tuple[str, ...], now: Recipe | None) -> Recipe:
        """Set aside the series that are dormant, that count rows, or that inputs or other series determine."""
        transformed = self.sample(forms)
        # Where all series move seldom, as switches do, none is dormant for that.
        needed = np.full(len(forms), max(min(AWAKE, moves(transformed).max() // 4), 1))
        needed[now.kept if now else []] = 1
        levels = np.where(transformed.stats.count > 0, transformed.stats.mean, np.nan).tolist()
        reasons = np.where(moves(transformed) < needed, DORMANT, np.where(are_counters(transformed.stats), COUNTER, ""))
        quiet = [DroppedSeries(k, reason, levels[k]) for k, reason in enumerate(reasons.tolist()) if reason]
        if self.inputs is not None:
            moving = np.flatnonzero(reasons == "")
            determined = moving[are_determined(self.values[:, moving], self.inputs)]
            quiet += [DroppedSeries(k, OF_INPUTS, np.nan) for k in determined.tolist()]
        aside, kept = drop_dependent(quiet, Sample.of(self.values, self.valid_lags), transformed, forms, clean=True)
        if now and len(kept) == len(now.kept) and _involved(aside) == _involved(now.aside):
            return replace(now, forms=forms)  # any member of a dependence would do, so the one that was chosen stays
        return Recipe(forms, kept, aside)


def asked_forms(settings: Settings, names: tuple[Hashable, ...], values: Floats) -> tuple[str, ...]:
    """The forms that `transform` fixes, with "none" for the rest. Refuses a bad option, or values that lack a log."""
    if settings.transform == "auto":
        return ("none",) * len(names)
    transform = for_series(settings.transform, names, settings.inputs)
    return choose_transforms(np.tile(np.fmin.reduce(values, initial=1.0), (2, 1)), transform, names)


def moves(sample: Sample) -> Floats:
    """How often each series changes, by more than rounding."""
    return np.where(varies(sample.stats.low, sample.stats.high), sample.stats.moves, 0)


def _involved(aside: tuple[DroppedSeries, ...]) -> set[tuple[int, bool]]:
    """The series that are set aside or determine one, each with whether it is only dormant."""
    return {(k, one.reason == DORMANT) for one in aside for k in (one.series, *one.sources.tolist())}


@dataclass
class BufferRefit:
    """The analysed series, transformed and less their trend. A flat stretch before a first move is missing."""

    rows: Rows
    inputs: Floats
    """With the trend."""
    values: Floats
    lost: int
    all_awake: int
    """The row from which every series has moved."""
    recipe: Recipe
    trend: TrendForecast | None
    prewhitening: Prewhitening | None = None
    known: KnownEdges | None = None
    input_lags: int = 0

    @classmethod
    def of(cls, rows: Rows, recipe: Recipe) -> BufferRefit:
        forms, kept = recipe.forms, recipe.kept
        values, lost = np.ascontiguousarray(apply_transforms(rows.values, forms)[:, kept]), rows_lost(forms)
        values[rows.valid_lags < lost] = np.nan
        wakes = (np.fmax.accumulate(values) > np.fmin.accumulate(values)).argmax(axis=0)
        for series in np.flatnonzero(wakes > AWAKE):
            values[np.flatnonzero(~np.isnan(values[: wakes[series], series]))[:-1], series] = np.nan
        trend = None if RECORDING in rows.boundaries else _find_trend(values, rows, rows.centred_inputs(recipe))
        inputs, values = values, values - trend.past if trend else values
        recipe = replace(recipe, baseline=Baseline(curves=trend.ahead, means=trend.rest) if trend else Baseline())
        all_awake = rows.first + (int(wakes.max()) if wakes.max() > AWAKE else 0)
        return cls(rows, inputs, values, lost, all_awake, recipe, trend)

    def prewhitened(self, prewhitening: Prewhitening | None) -> BufferRefit:
        if not prewhitening:
            return self
        values = prewhitening.live_errors(self.values, self.rows.valid_lags - self.lost, self.rows.first)
        return replace(self, values=values, prewhitening=prewhitening)

    def with_input_lags(self, settings: Settings, least: int = 0) -> BufferRefit:
        if (inputs := self.rows.centred_inputs(self.recipe)) is None:
            return self
        panel = replace(Panel.of(self.values, (self.rows.valid_lags - self.lost).astype(np.int32)), known=self.known)
        enough = panel.usable(1) > LEAST_ROWS and (~np.isnan(inputs)).all(axis=1).sum() > len(inputs) / 2
        found = input_order(panel, inputs[None], settings.lags, settings.max_lags) if enough else 0
        return replace(self, input_lags=max(found, least))

    @cached_property
    def _response(self) -> Floats | None:
        """0 in the rows that lack an input, to which it was not fitted."""
        if (inputs := self.rows.centred_inputs(self.recipe)) is None:
            return None
        response = fit_response(self.values, inputs).at(np.arange(len(inputs)))[0]
        return np.where(np.isnan(inputs).any(axis=1, keepdims=True), 0.0, response)

    @cached_property
    def _exogenous(self) -> InputRows | None:
        """With the rough response as what is expected."""
        if (inputs := self.rows.centred_inputs(self.recipe)) is None or self._response is None:
            return None
        rows = InputRows.of(inputs, self.rows.valid_lags, self.input_lags, self.values.shape[1])
        return rows.expecting(self._response, self._response)

    @cached_property
    def limits(self) -> OutlierLimits:
        forms = tuple(self.recipe.forms[k] for k in self.recipe.kept.tolist())
        limits = outlier_limits(Sample.of(self.inputs, self.rows.valid_lags - self.lost), forms)
        return replace(limits, tail=np.maximum(limits.tail, switch_limits(self.inputs, limits)))

    def rough(self) -> Cleaner:
        """Cleaned with no model."""
        cleaner = self._cleaner()
        cleaner.add(self.inputs, self.values, self.rows.boundaries, cleaner.naive_model(), self._exogenous)
        return cleaner

    def under_fit(self, rough: Cleaner, lags: int, factors: int, fdr: float) -> Cleaner | None:
        """Cleaned under a fit of the roughly cleaned rows, if there are enough of those."""
        lagged = rough.lagged(rough.oldest, rough.stop, lags)
        if len(lagged.rows) < LEAST_ROWS:
            return None
        model = default_solver(fdr, factors)(discounted(lagged, rough.serial), None).model.whole
        cleaner, typical = self._cleaner(), SD_PER_MEDIAN * np.median(np.abs(model.residuals(lagged.values)), axis=0)
        cleaner.series["sd"] = np.maximum(typical, 0.5 / np.sqrt(model.precision.diagonal()))
        cleaner.serial, stopped = rough.serial, self.prewhitening.stopped if self.prewhitening else np.zeros(0, int)
        step = LEVEL_MEMORY if len(stopped) else len(self.values)
        exogenous = self._exogenous and expected_under(model, rough.input_moments(lags), self._exogenous, fitted=True)
        for part in (slice(row, row + step) for row in range(0, len(self.values), step)):
            cleaner.follow_levels(stopped)
            cleaner.add(
                self.inputs[part],
                self.values[part],
                self.rows.boundaries[part],
                model,
                exogenous and exogenous.part(part),
            )
        return cleaner

    def _cleaner(self) -> Cleaner:
        sample = self.values if self._response is None else self.values - self._response
        cleaner = Cleaner.start(sample, self.rows.boundaries, self.rows.first, BUFFER, self.lost, self.limits)
        cleaner.known = self.known
        if self._exogenous:
            cleaner.exogenous = InputHistory(
                RowBuffer.blank(BUFFER, self._exogenous.columns.shape[1:], self.rows.first)
            )
        if self.trend:
            inputs = Sample.of(self.inputs, self.rows.valid_lags - self.lost)
            resting = find_held(inputs, inputs) & has_terms(self.trend.ahead, self.inputs.shape[1])
            cleaner.resting = tuple(np.flatnonzero(resting).tolist())
        return cleaner


def _find_trend(values: Floats, rows: Rows, inputs: Floats | None) -> TrendForecast | None:
    """As in a table, it is found in what the response to any inputs leaves, and then fitted together with that."""
    if inputs is None:
        return TrendForecast.find(values, rows.skipped, rows.first)
    values = np.where(np.isnan(inputs).any(axis=1, keepdims=True), np.nan, values)
    numbers, others, trend = np.arange(len(values)), None, None
    for _ in range(2):
        response = fit_response(values, inputs, others)
        if not (
            trend := TrendForecast.find(values - response.at(numbers)[0], rows.skipped, rows.first, response.inputs[0])
        ):
            break
        others = trend.ahead.terms(numbers + np.cumsum(rows.skipped) - rows.skipped[0])
    return trend
