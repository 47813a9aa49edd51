"""The tracker's state, and what is done at which row. All work falls on fixed row numbers, so chunks do not matter."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.known_edges import KnownEdges
from tvnets.core.model import Estimate, Model
from tvnets.data.clock import FAR, gap_limit
from tvnets.fitting.reporting import as_reported
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.slower import SlowerSeries
from tvnets.preprocessing.transforms import apply_transforms
from tvnets.tracking.alarms import Alarm, Alarms
from tvnets.tracking.buffer import RowBuffer
from tvnets.tracking.cleaning import ERROR, GAP, RECORDING, VALUE, Cleaner
from tvnets.tracking.ensemble import ForgettingEnsemble
from tvnets.tracking.fitted import FittedState, update_trends
from tvnets.tracking.order import OrderSearch
from tvnets.tracking.reselection import AWAKE, DORMANT, BufferRefit, Rows, moves
from tvnets.tracking.series_state import FILLS
from tvnets.tracking.settings import BUFFER, Settings
from tvnets.tracking.trend_forecast import shifted, was_hum
from tvnets.tracking.watching.reference import Reference
from tvnets.tracking.watching.row_tests import RowTests
from tvnets.tracking.watching.watch import Cleaned, Findings, Watch

BLOCK = 16  # rows worked on at once: the monitor's alarms come half of this later than they could
CHECK_ROWS = 128  # rows between looks at the clock and at dormant series
TREND_REFIT_ROWS = 128  # for which trends and cycles are extrapolated before they are fitted again
SLOW_BAND_ROWS = 256  # rows between tests of the edges without the slowest frequencies
LONGEST_WAIT = 4096  # rows between reselections, at most


@dataclass(frozen=True)
class Proposal:
    """What the last reselection preferred, whether or not it was adopted."""

    forms: tuple[str, ...]
    lags: int
    factors: int
    long_past: bool
    """Whether some series, after any prewhitening so far, needed more."""


@dataclass
class TrackerState:
    names: tuple[Hashable, ...]
    settings: Settings
    half_life: float | None
    raw: RowBuffer
    steps: RowBuffer
    """The time from each row's predecessor: 0 if unknown, and negative where a recording starts."""
    reselect_at: int
    repairs: Floats
    """For each series, the outliers, gaps and stuck cells that were filled before the present cleaner's."""
    longest_step: float = np.inf
    usual_step: float = 1.0
    fitted: FittedState | None = None
    proposal: Proposal | None = None
    age_from: int = 0
    """The row at which the stream began, or a series last woke."""
    regime_start: int = 0
    """The row at which the latest alarm's regime began."""
    slower: SlowerSeries | None = None
    repeating: bool = False
    """Whether some rows in the buffer repeated earlier ones, when it was last checked."""
    breaks: tuple[int, ...] = ()
    """The rows of the recent alarms' breaks."""
    reference: Reference | None = None
    watch: Watch | None = None
    """None until it is first needed."""
    inputs: RowBuffer | None = None
    """Those that `settings` names, as they came."""

    @classmethod
    def start(cls, names: tuple[Hashable, ...], settings: Settings, reference: Reference | None) -> TrackerState:
        raw, steps = RowBuffer.blank(BUFFER, (len(names),)), RowBuffer.blank(BUFFER, ())
        repairs = np.zeros((len(FILLS), len(names)))
        state = cls(names, settings, None, raw, steps, settings.warm_up, repairs, reference=reference)
        state.inputs = RowBuffer.blank(BUFFER, (len(settings.inputs),)) if settings.inputs else None
        state.watching()
        return state

    @cached_property
    def known(self) -> KnownEdges | None:
        return KnownEdges.of(self.settings.forbid, self.settings.require, self.names)

    @property
    def n_rows(self) -> int:
        return self.raw.stop

    @property
    def next_stop(self) -> int:
        """The number of rows at which the next block is complete."""
        return min((self.n_rows // BLOCK + 1) * BLOCK, self.reselect_at)

    def feed(self, values: Floats, steps: Floats, inputs: Floats | None = None) -> Findings | None:
        """Take in rows up to `next_stop` at most. If they complete a block, give what that showed."""
        stop = self.next_stop
        self.raw.extend(values)
        self.steps.extend(steps)
        if self.inputs and inputs is not None:
            self.inputs.extend(inputs)
        if self.n_rows < stop:
            return None
        if self.fitted:
            self._renew_monitor(self.fitted)  # a checkpoint may have come without one
        watch = self.watching()
        cleaned = self._clean(self.fitted) if self.fitted else None
        findings = self._look(watch, cleaned)
        every, alarm = self.settings.false_alarm_every, self.fitted and cleaned and self._advance(self.fitted, cleaned)
        if alarm and cleaned and watch.admit(alarm, self._raw_rows, cleaned.kept, every):
            findings.alarms.append(alarm)
        watch.renew_limit(every)
        if stop % CHECK_ROWS == 0 or stop == self.reselect_at:
            self._read_clock()
            self._find_repeats()
            if self.fitted and self._has_woken(self.fitted.recipe):
                self.age_from, self.reselect_at = stop - self.settings.warm_up, stop
        if stop < self.reselect_at and stop % TREND_REFIT_ROWS == 0 and self.fitted and self.fitted.detrended.any():
            refit = BufferRefit.of(self.rows(self.raw.oldest), self.fitted.recipe)
            if was_hum(self.fitted.recipe.baseline.curves, refit.trend, refit.values):
                self.reselect_at = stop
            else:
                update_trends(self.fitted, refit)
        if reselecting := stop == self.reselect_at:
            self._reselect()
            if self.fitted:
                self.fitted.refit_garch()
        if self.fitted:
            self._renew_monitor(self.fitted)
            if reselecting or stop % SLOW_BAND_ROWS == 0:
                self._test_slow_band(self.fitted)
        return findings

    def pending(self) -> Findings | None:
        """What the rows of an unfinished block show. The block will show the same of them, so nothing is changed."""
        watch, fitted = self.watching(), self.fitted
        if watch.stop == self.n_rows:
            return None
        cleaned = self._clean(replace(fitted, cleaner=fitted.cleaner.copy())) if fitted else None
        findings = self._look(watch.copy(), cleaned)
        return findings._replace(scored=findings.scored.copy())

    def watching(self) -> Watch:
        """The watch, with tests that have seen the present cleaner's rows."""
        fitted = self.fitted
        if not self.watch:
            earlier = self._raw_rows(0)
            stop = fitted.cleaner.stop if fitted else self.n_rows
            earlier = replace(earlier, values=earlier.values[: stop - earlier.first])
            self.watch = Watch.start(self.names, self.reference, earlier)
        if fitted and not self.watch.tests:
            self.watch.tests = RowTests.start(fitted.cleaner, self.settings.false_alarm_every)
        return self.watch

    def in_data_units(self, estimate: Estimate) -> Estimate:
        """Put back the levels that the cleaner took out, and what prewhitening did."""
        assert self.fitted
        offset, prewhitening = self.fitted.cleaner.series["offset"], self.fitted.prewhitening
        if offset.any():
            kept = estimate.residuals
            kept = kept and replace(kept, mean=kept.mean + np.tile(offset, kept.lags))
            estimate = replace(estimate, model=_shifted(estimate.model, offset), residuals=kept)
        edges = self.fitted.band_edges or self.fitted.slow_edges
        if not prewhitening:
            return edges.applied(estimate) if edges else estimate
        fitted, plain = self.fitted, None
        if lags := self.settings.lags:
            rows = self.rows(max(self.raw.oldest, fitted.cleaner.oldest))
            plain = fitted.plain_moments(rows, estimate.evidence.rows, lags, self.settings.fdr)
        return as_reported(estimate, prewhitening.own_filter(len(offset)), edges, plain)

    def repaired(self) -> Floats:
        """For each series, how many outliers, gaps and stuck cells have been filled."""
        counts = self.repairs.copy()
        if self.fitted:
            counts[:, self.fitted.recipe.kept] += [self.fitted.cleaner.series[count] for count in FILLS]
        return counts

    def rows(self, start: int) -> Rows:
        """The rows from `start` on, with slower series held, and no value in those that repeat earlier ones."""
        if self.slower:
            rows = self._raw_rows(start - self.slower.margin - 1).held(self.slower, start)
        else:
            rows = self._raw_rows(start)
        if not self.repeating:
            return rows
        repeated = self._raw_rows(0).repeated[rows.first - self.raw.oldest :]
        return replace(rows, values=np.where(repeated[:, None], np.nan, rows.values))

    def _raw_rows(self, start: int) -> Rows:
        """From `start` on, or from the oldest that is held."""
        start = max(start, self.raw.oldest)
        steps, inputs = self.steps[start : self.n_rows], self.inputs[start : self.n_rows] if self.inputs else None
        if not steps.any():  # rows without times, for which the rest would cost as much as scoring them
            return Rows(
                start, self.raw[start : self.n_rows], np.zeros(len(steps), np.int64), np.zeros(len(steps)), inputs
            )
        # A line that could not be read repeats the last time, and stands for a row that would otherwise be absent.
        before = np.append(self.steps[max(start - 1, self.steps.oldest) : start + 1][:1], steps[:-1])
        gaps = steps > np.where(before == 0, max(self.longest_step, FAR * self.usual_step), self.longest_step)
        skipped = np.where(gaps, np.rint(steps / self.usual_step) - 1, 0.0)
        return Rows(start, self.raw[start : self.n_rows], RECORDING * (steps < 0) + GAP * gaps, skipped, inputs)

    def _renew_monitor(self, fitted: FittedState) -> None:
        if fitted.cleaner.stop >= fitted.alarms.renew_at and self.settings.false_alarm_every < np.inf:
            raw = self.raw.last(self.n_rows - fitted.alarms.since)
            fitted.alarms.renew(fitted.cleaner, fitted.ensemble.estimate(), raw)

    def _test_slow_band(self, fitted: FittedState) -> None:
        """On the regime's rows. An alarm may be about a swing in level, which only the rows before it show up."""
        stopped = fitted.band_edges or (fitted.prewhitening and len(fitted.prewhitening.stopped))
        if self.settings.is_default and fitted.ensemble.model.lags and not stopped:
            start = min(self.regime_start, self.n_rows - 2 * SLOW_BAND_ROWS)
            fitted.test_slow_band(self.rows(max(start, fitted.cleaner.oldest)), self.settings)

    def _read_clock(self) -> None:
        steps = self.steps.last(4 * CHECK_ROWS)
        self.longest_step = gap_limit(steps)
        if self.longest_step < np.inf:
            self.usual_step = float(steps[(steps >= 0) & (steps <= self.longest_step)].mean())

    def _find_repeats(self) -> None:
        cells = self.raw.held.view(np.int64)  # so that missing cells are equal
        suspect = self.repeating or (cells[:-1][cells[:-1, 0] == cells[-1, 0]] == cells[-1]).all(axis=1).any()
        self.repeating = bool(suspect and self._raw_rows(0).repeated.any())

    @cached_property
    def _compared(self) -> tuple[Reference, Ints] | None:
        return (self.reference, self.reference.columns(self.names)) if self.reference else None

    def _look(self, watch: Watch, cleaned: Cleaned | None) -> Findings:
        return watch.add(self.raw[watch.stop : self.n_rows], self._raw_rows, cleaned, self.settings, self._compared)

    def _clean(self, fitted: FittedState) -> Cleaned:
        cleaner, model, start, stop = fitted.cleaner, fitted.ensemble.model, fitted.cleaner.stop, self.n_rows
        prewhitening, new = fitted.prewhitening, slice(start - stop, None)
        rows = self.rows(max(start - cleaner.lost - (2 * prewhitening.order if prewhitening else 0), 0))
        values = detrended = apply_transforms(rows.values, fitted.recipe.forms).take(fitted.recipe.kept, axis=1)
        if curves := fitted.recipe.baseline.curves:
            skipped = np.cumsum(rows.skipped) - rows.skipped[: new.start].sum()
            detrended = values - curves.at(np.arange(rows.first, stop) + skipped)
            if skipped[-1]:
                fitted.set_curves(shifted(curves, skipped[-1]))
        if prewhitening:
            detrended = prewhitening.live_errors(detrended, rows.valid_lags - cleaner.lost, rows.first)
            cleaner.follow_levels(prewhitening.stopped)
        exogenous = fitted.next_inputs(self._raw_rows(start - fitted.input_lags - BLOCK)) if self.inputs else None
        errors, jumps = cleaner.add(values[new], detrended[new], rows.boundaries[new], model, exogenous)
        return Cleaned(cleaner, errors, jumps, fitted.recipe.kept, model)

    def _advance(self, fitted: FittedState, cleaned: Cleaned) -> Alarm | None:
        """Give the block that was just cleaned to the ensemble and the monitor."""
        fitted.sparse_only = False
        cleaner, alarms, stop = fitted.cleaner, fitted.alarms, self.n_rows
        lagged = cleaner.lagged(stop - len(cleaned.errors), stop, fitted.ensemble.model.lags)
        jumped = alarms.watching and cleaned.jumps.max() >= 0  # the watch tells of it
        # The monitor's fit has not seen how the series respond to such inputs, and would take that for a break.
        unforeseen = bool(cleaner.exogenous) and bool(np.isnan(lagged.cells[:, ERROR]).all(axis=1).any())
        alarm = None if jumped or unforeseen else alarms.advance(lagged, cleaner, self.settings.false_alarm_every)
        fitted.ensemble.advance(lagged, cleaner, alarms.calm and not (jumped or unforeseen or alarm), unforeseen)
        if cleaner.exogenous:
            cleaner.exogenous.settle(cleaner.raw_lagged, lagged.lags)
        if jumped:
            alarms.restart(stop)
        elif unforeseen:
            alarms.renew_at = stop
        if not alarm:
            return None
        self.regime_start = alarm.found.row
        if "granger" in alarm.found.kinds and "level" not in alarm.found.kinds:
            fitted.slow_edges = None  # it would hide the new edges
        if cleaner.exogenous:
            cleaner.exogenous.begin_regime(self.regime_start)
        if known := cleaner.known:
            allowed = (
                one for one in alarm.changes if one.kind != "granger" or not known.forbidden[one.target, one.source]
            )
            alarm = replace(alarm, changes=tuple(allowed))
        fitted.ensemble.begin_regime(self.regime_start, cleaner)
        if "granger" in alarm.found.kinds:  # the lag order may have changed too
            self.reselect_at = min(self.reselect_at, stop + BUFFER // 2)
        alarms.restart(stop)
        self.breaks = (*(row for row in self.breaks if row > self.raw.oldest), alarm.found.row)
        if prewhitening := fitted.prewhitening:
            own_filter = prewhitening.own_filter(len(cleaner.series))
            alarm = replace(alarm, changes=tuple(map(own_filter.unfiltered_change, alarm.changes)))
        return replace(alarm, found=replace(alarm.found, raised=stop - 1)).among(fitted.recipe.kept)

    def _has_woken(self, recipe: Recipe) -> bool:
        dormant = [one.series for one in recipe.aside if one.reason == DORMANT]
        if not dormant:
            return False
        rows = self.rows(self.raw.oldest)
        sample = replace(rows, values=rows.values[:, dormant]).sample(tuple(recipe.forms[k] for k in dormant))
        return bool(moves(sample).max() >= 2 * AWAKE)

    def _reselect(self) -> None:
        """Choose the transforms, series, filters, lags and factors again.

        Starting over forgets the rows before the buffer, so in a longer stream two reselections in a row must agree.
        """
        newly_held = self._find_slower()
        fitted, rows, age = self.fitted, self.rows(self.raw.oldest), self.n_rows - self.age_from
        self.reselect_at = self.n_rows + (min(age, LONGEST_WAIT) if fitted else self.settings.warm_up // 2)
        before = self.proposal if fitted and age > BUFFER else None
        forms, input_forms = rows.forms(self.settings, self.names)
        asked = forms
        if fitted and before:
            forms = tuple(a if a == b else c for a, b, c in zip(asked, before.forms, fitted.recipe.forms, strict=True))
        recipe = rows.recipe(forms, fitted.recipe if fitted else None)
        if not len(recipe.kept):
            return
        alike = fitted and not newly_held and _analysed(recipe) == _analysed(fitted.recipe)
        held = fitted if alike and fitted and (before or fitted.input_forms == input_forms) else None
        if held and recipe.aside is not held.recipe.aside:  # a series may wake, and prove to be a copy
            held.recipe = replace(held.recipe, aside=recipe.aside)
        refit = BufferRefit.of(rows, rows.with_inputs(recipe, input_forms, held.recipe if held else None))
        refit = replace(refit, known=self.known and self.known.subset(recipe.kept))
        refit = refit.with_input_lags(self.settings, least=held.input_lags if held else 0)
        same = held and refit.input_lags == held.input_lags and update_trends(held, refit)
        rough = fitted.cleaner if fitted and same else refit.rough()
        rough.set_limits(refit.limits)
        search = OrderSearch(rows, recipe, self.settings, self.breaks)
        filtered = fitted and fitted.prewhitening
        lags, factors = search.order(rough, bool(filtered and same))
        rough.serial = None if filtered and same else search.serial(rough, factors)
        default = self.settings.is_default
        suspect = self.settings.lags is None or bool(default and lags and (filtered or rough.serial is not None))
        long_past = suspect and search.prewhitening(rough, rough.cells.held[:, VALUE]) is not None
        self.proposal = Proposal(asked, lags, factors, long_past)
        if fitted and before and same:
            lags = median_low([lags, before.lags, fitted.ensemble.model.lags])
            factors = median_low([factors, before.factors, fitted.ensemble.factors])
            long_past = long_past and before.long_past
        anew = not fitted or not same or lags > fitted.ensemble.model.lags or factors != fitted.ensemble.factors
        if long_past or (filtered and (anew or not before)):  # filters improve while the buffer fills
            refit = refit.prewhitened(search.prewhitening(rough, refit.values))
            if filtered or refit.prewhitening:
                refit = refit.with_input_lags(self.settings)
                rough, anew = refit.rough(), True
                lags, factors = search.order(rough, bool(refit.prewhitening))
                self.proposal = Proposal(asked, lags, factors, long_past=False)
                rough.serial = None if refit.prewhitening else search.serial(rough, factors)
        if anew or not fitted:
            self._start_over(refit, rough, lags, factors)
        elif lags < fitted.ensemble.model.lags and self.settings.method == "subset":
            fitted.alarms.renew_at = 0
            fitted.ensemble.shorten(lags, fitted.cleaner)
        if self.fitted and default:
            self.fitted.test_band(rows, self.regime_start, self.settings.fdr)

    def _find_slower(self) -> bool:
        """Whether other series are to be held than before."""
        raw, before = self._raw_rows(self.raw.oldest), self.slower.series.tolist() if self.slower else []
        found = SlowerSeries.find(Sample.of(raw.values, raw.valid_lags))
        self.slower = found or None
        return bool(found.series.tolist() != before)

    def _start_over(self, refit: BufferRefit, rough: Cleaner, lags: int, factors: int) -> None:
        settings = self.settings
        cleaner = refit.under_fit(rough, lags, factors, settings.fdr)
        if cleaner is None:
            return
        since = refit.all_awake
        if cleaner.exogenous:
            cleaner.exogenous = replace(cleaner.exogenous, half_life=self.half_life, since=self.regime_start)
        if self.fitted:
            self.repairs, since = self.repaired(), max(since, self.fitted.alarms.since)
            cleaner.series[FILLS] = 0
        else:
            self.reselect_at = self.n_rows + settings.warm_up
            self.age_from = self.n_rows - settings.warm_up
        ensemble = ForgettingEnsemble.start(cleaner, lags, self.half_life, settings.method, settings.fdr, factors)
        for row in sorted({self.regime_start, refit.all_awake}):
            if row > cleaner.oldest:
                ensemble.begin_regime(row, cleaner, rebuilt=True)
        self.fitted = FittedState(refit.recipe, cleaner, ensemble, Alarms(since), refit.prewhitening)
        if self.watch:
            self.watch.tests = None
        self.watching()


def _analysed(recipe: Recipe) -> list[tuple[int, str]]:
    return [(k, recipe.forms[k]) for k in recipe.kept.tolist()]


def _shifted(model: Model, offset: Floats) -> Model:
    whole = model.with_factors and _shifted(model.with_factors, offset)
    return Model(model.coef, model.intercept + offset - model.coef.sum(axis=0) @ offset, model.precision, whole)
