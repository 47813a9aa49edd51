"""A table's inputs, transformed, and the steps of `prepare` that must not take their effects for anything else."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.data.inputs import filled_forward
from tvnets.data.panel import Panel
from tvnets.data.source import Excerpt, Memory
from tvnets.data.table import Table
from tvnets.preprocessing.baseline import Baseline
from tvnets.preprocessing.baseline_search import BaselineSearch
from tvnets.preprocessing.input_cycles import without_input_cycles
from tvnets.preprocessing.input_forms import InputRecipe, are_determined, check_inputs
from tvnets.preprocessing.response import Response, WithoutResponse
from tvnets.preprocessing.series_stats import Sample


@dataclass(frozen=True, eq=False)
class TableInputs:
    table: Table
    recipe: InputRecipe
    values: Floats
    """(trials, rows, inputs), as the recipe leaves them."""
    response: Response | None = None
    """That of the analysed series, once they are cleaned."""

    @classmethod
    def of(cls, table: Table, forms: tuple[str, ...]) -> Self:
        assert table.inputs
        raw, valid_lags = table.inputs.values, table.panel.valid_lags
        recipe = InputRecipe.of(raw, valid_lags, forms)
        values = recipe.apply(raw, valid_lags)
        check_inputs(values.reshape(-1, len(forms)), table.inputs.names)
        return cls(table, recipe, values)

    def fit_response(self, sample: Sample, at: Ints, others: Floats | None = None) -> Response:
        """From a sample of the table's rows `at`."""
        values = self._where_known(np.where(sample.valid_lags[:, None] < 0, np.nan, sample.rows), at)
        recordings = np.searchsorted(self.table.recording_starts, at, "right") - 1
        return Response.fit(filled_forward(self.values), at, values, recordings, others)

    def baseline(self, search: BaselineSearch, thinned: tuple[Floats, ...]) -> tuple[Self, Baseline, Floats]:
        """These inputs with their response, and the baseline and positions that `search` finds in what that leaves."""
        known = self._where_known(search.sample.rows, search.at).reshape(search.sample.rows.shape)
        search = replace(search, sample=Sample.of(known, search.sample.valid_lags))
        own = self._within_recordings() if self.table.recordings else self
        response = own.fit_response(search.sample, search.at)
        baseline, position = _search_beside(response, search, thinned)
        terms = [baseline.curves.terms(position[search.at])] if baseline.curves else []
        terms += [baseline.course.terms(*baseline.places(search.at))] if baseline.course else []
        if terms:  # the response took whatever part of them the inputs happen to resemble
            response = own.fit_response(search.sample, search.at, np.hstack(terms))
            baseline, position = _search_beside(response, search, thinned)
        inputs = self if baseline.levels is None else own
        return replace(inputs, response=response.subset(search.kept)), baseline, position

    def without_response(self, panel: Panel) -> Panel:
        """The series as they would be without the inputs, roughly. In the panel's sample, effects may also change."""
        if not self.response:
            return panel
        rows = np.unique(np.concatenate(panel.stretches(panel.sample_rows)))
        source = Excerpt(WithoutResponse(panel.source, self.response), rows)
        source.memory = Memory(self.response.left_locally(rows, self._where_known(source.memory.values, rows)))
        return replace(panel, source=source, inputs=None)

    def check_series(self, sample: Sample, at: Ints, kept: Ints) -> None:
        """Refuse a series that the inputs determine, since it has no noise for a network to explain."""
        for j in kept[are_determined(sample.rows[:, kept], self.values[:, at].reshape(len(sample.rows), -1))]:
            raise DataError(f"Series {self.table.names[j]!r} is an exact combination of the inputs. Leave it out.")

    def _where_known(self, values: Floats, rows: Ints) -> Floats:
        """As (trials, rows, series), with NaN in the rows that lack an input."""
        unknown = np.isnan(self.values[:, rows]).any(axis=2, keepdims=True)
        return np.where(unknown, np.nan, values.reshape(*unknown.shape[:2], -1))

    def _within_recordings(self) -> Self:
        """Less each recording's mean. Series' levels differ for other reasons too, so they show no effect."""
        assert self.table.inputs
        starts, seen = self.table.recording_starts, ~np.isnan(self.values)
        highs, lows = (extreme.reduceat(self.values, starts, axis=1) for extreme in (np.fmax, np.fmin))
        for k in np.flatnonzero(~(highs > lows).any(axis=(0, 1))):
            raise DataError(
                f"Input {self.table.inputs.names[k]!r} never changes within a recording, and each recording has a "
                "level of its own, so its effect cannot be found. Leave it out."
            )
        sums, counts = (
            np.add.reduceat(part, starts, axis=1, dtype=float) for part in (np.nan_to_num(self.values), seen)
        )
        levels = sums / counts.clip(min=1)
        values = self.values - levels.repeat(np.diff(starts, append=self.values.shape[1]), axis=1)
        return replace(self, recipe=replace(self.recipe, level=levels[-1, -1]), values=values)


def _search_beside(response: Response, search: BaselineSearch, thinned: tuple[Floats, ...]) -> tuple[Baseline, Floats]:
    sample, panel = search.sample, search.panel
    sample = Sample.of(sample.rows - response.at(search.at).reshape(sample.rows.shape), sample.valid_lags)
    panel = replace(panel, source=WithoutResponse(panel.source, response.subset(search.kept)))
    if thinned:
        thinned = (np.concatenate(thinned) - response.at(search.table.panel.preview_rows())[0],)
    baseline, position = replace(search, panel=panel, sample=sample).run(thinned)
    curves = without_input_cycles(baseline.curves, response.inputs[0], position)
    whole = curves and baseline.curves and len(curves.frequencies) == len(baseline.curves.frequencies)
    return replace(baseline, curves=curves, profile=baseline.profile if whole else None), position
