"""Finds a table's baseline: its recordings' levels and course, and its evoked response or its trends and cycles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import STRETCHES, Panel
from tvnets.data.table import Table
from tvnets.preprocessing import cycles
from tvnets.preprocessing.baseline import Baseline, DeterministicTerms
from tvnets.preprocessing.course import Candidates, Course
from tvnets.preprocessing.grid import Grid
from tvnets.preprocessing.levels import evoked_response, levels_and_course
from tvnets.preprocessing.profiles import find_profile, sharp_period
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.slow_cycles import find_slow, has_peaks, without_aliases
from tvnets.preprocessing.source import preprocessed
from tvnets.preprocessing.trends import DEGREE, plain_trends

FEW_RECORDINGS = 8  # too few to prove a course that they share, or for their own trends to average out


@dataclass(frozen=True)
class BaselineSearch:
    table: Table
    panel: Panel
    """The analysed series, transformed and cleaned."""
    sample: Sample
    """Of all series, in the same state."""
    kept: Ints
    at: Ints
    """The sample's rows in the table."""
    breaks: Sequence[int] | None = ()
    """Rows that part the recordings into groups, each of which may have a course of its own. With None, none has."""

    def run(self, thinned: tuple[Floats, ...]) -> tuple[Baseline, Floats]:
        """The baseline, and each row's place in time. A long table comes with its `Screened.thinned` rows."""
        panel, starts = self.panel, self.table.recording_starts
        numbers = np.arange(panel.n_rows, dtype=float)
        levels, course = self._by_recording(panel)
        baseline = Baseline(starts, levels, means=self.sample.stats.mean[self.kept], course=course)
        if panel.n_trials > 1:
            return replace(baseline, evoked=evoked_response(panel, baseline.levels)), numbers
        if panel.n_rows < cycles.FEWEST_ROWS or panel.n_series < 2:  # too brief for trends and cycles
            return baseline, numbers
        grid = Grid.of(self.table.times)
        position = grid.positions(self.table.times)
        position = numbers if position is None else position
        baseline = replace(baseline, curves=self._in_sample(baseline, position, grid))
        if thinned:
            baseline = replace(baseline, curves=self._with_slow(baseline, position, grid, np.concatenate(thinned)))
        if baseline.curves and panel.walks:  # a walk's path is no trend
            weights = baseline.curves.weights.copy()
            weights[:DEGREE, panel.walks] = 0
            baseline = replace(
                baseline, curves=replace(baseline.curves, weights=weights) if weights[:-1].any() else None
            )
        if baseline.curves and (period := sharp_period(baseline.curves)):
            baseline = replace(baseline, profile=find_profile(self._less(baseline, position), position, period))
        if baseline.curves and course:  # a cycle that keeps step with the recordings is partly in it
            rest = self._less(replace(baseline, levels=None, course=None), position)
            levels, course = self._by_recording(rest)
        return replace(baseline, levels=levels, course=course), position

    def _by_recording(self, panel: Panel) -> tuple[Floats | None, Course | None]:
        if not self.table.recordings:
            return None, None
        return levels_and_course(panel, self.table.recording_starts, self._candidates)

    @cached_property
    def _candidates(self) -> Candidates | None:
        starts = self.table.recording_starts
        if self.breaks is None or self.panel.n_trials > 1:
            return None
        trended = np.zeros((len(starts), self.panel.n_series), bool)
        if len(starts) <= FEW_RECORDINGS:
            for own, part in zip(
                trended, np.split(np.arange(len(self.at)), self.at.searchsorted(starts[1:])), strict=True
            ):
                own[:] = plain_trends(self.sample.rows[part][:, self.kept], self.at[part])
        return Candidates(np.unique(starts.searchsorted([0, *self.breaks], "right") - 1), trended)

    def _less(self, baseline: Baseline, position: Floats) -> Panel:
        recipe = replace(Recipe.plain(self.panel.n_series), baseline=baseline)
        return preprocessed(self.panel, recipe, self.panel.valid_lags, position)

    @property
    def _unbroken(self) -> int:
        return len(self.at) if len(self.at) == self.panel.n_rows else len(self.at) // STRETCHES

    @property
    def _scale(self) -> Floats:
        return np.where(self.sample.stats.std > 0, self.sample.stats.std, 1)[self.kept]

    def _in_sample(self, baseline: Baseline, position: Floats, grid: Grid) -> DeterministicTerms | None:
        sample, seen = self.sample, None
        scores = self._scores(sample.rows, self.at, baseline, position)
        if (sample.stats.count[self.kept] < len(scores) - np.count_nonzero(sample.valid_lags < 0)).any():
            seen = ~np.isnan(scores)
            scores[~seen] = 0
        curves = DeterministicTerms.find(scores, seen, position[self.at], grid, self._unbroken)
        return curves and replace(curves, weights=curves.weights * self._scale)

    def _with_slow(
        self, baseline: Baseline, position: Floats, grid: Grid, thinned: Floats
    ) -> DeterministicTerms | None:
        """It takes a pass only if the thinned rows show a cycle that the baseline lacks."""
        rows = self.table.panel.preview_rows()
        if not has_peaks(self._scores(thinned, rows, baseline, position), position[rows]):
            return baseline.curves
        slow = find_slow(self._less(baseline, position), position, grid, len(self.at))
        if slow is None:
            return baseline.curves
        scores = np.nan_to_num(self._scores(self.sample.rows, self.at, baseline, position))
        slow = without_aliases(
            replace(slow, weights=slow.weights / self._scale), scores, position[self.at], self._unbroken
        )
        slow = replace(slow, weights=slow.weights * self._scale)
        return baseline.curves + slow if baseline.curves else slow

    def _scores(self, values: Floats, rows: Ints, baseline: Baseline, position: Floats) -> Floats:
        """Those rows of the analysed series, less the baseline, centred and scaled. 0 in a row that has no value."""
        scores = (values if values.shape[1] == len(self.kept) else values[:, self.kept]) - self.sample.stats.mean[
            self.kept
        ]
        if baseline:
            scores -= baseline.at(rows, position[rows])[0]
        scores /= self._scale
        scores[self.panel.valid_lags[0, rows] < 0] = 0
        return np.asarray(scores)
