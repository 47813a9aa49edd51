"""A stream's outliers. Only later rows can tell their kind, so the buffer is screened as a table would be."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from tvnets.data.panel import Block
from tvnets.data.source import Memory
from tvnets.noise.outlier_records import Records, largest, no_records
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.screening import is_clean, outlier_limits, screen, worth_listing
from tvnets.tracking.arrivals import Timeline
from tvnets.tracking.inputs import fit_response
from tvnets.tracking.reselection import Rows
from tvnets.tracking.settings import BUFFER

SETTLE_EVERY = BUFFER // 2
UNSETTLED = BUFFER // 4  # the last rows, whose outliers later rows may still change


@dataclass
class OutlierLog:
    """The outliers before row `stop`, with their labels."""

    records: Records = field(default_factory=no_records)
    times: list[Any] = field(default_factory=list)
    stop: int = 0

    def until(self, stop: int, rows: Rows, recipe: Recipe, timeline: Timeline) -> OutlierLog:
        """With those up to a later row, as far as `rows` can tell."""
        if not len(new := _found(rows, recipe, self.stop, stop)):
            return OutlierLog(self.records, self.times, max(stop, self.stop))
        labels = dict(zip(self.records["row"].tolist(), self.times, strict=True))
        labels.update(zip(new["row"].tolist(), timeline.at(new["row"]).tolist(), strict=True))
        records = largest(self.records, new)
        return OutlierLog(records, [labels[row] for row in records["row"].tolist()], stop)


@dataclass(frozen=True, eq=False)
class StreamOutliers:
    """An `OutlierList` of a stream at one moment. Most networks are never asked for it, so it is worked out on use."""

    settled: OutlierLog
    rows: Rows
    recipe: Recipe
    timeline: Timeline

    @property
    def records(self) -> Records:
        return self._log.records

    @cached_property
    def times(self) -> pd.Index:
        return pd.Index(self._log.times, dtype=self.timeline.at([]).dtype, tupleize_cols=False)

    @cached_property
    def _log(self) -> OutlierLog:
        return self.settled.until(self.timeline.stop, self.rows, self.recipe, self.timeline)


def _found(rows: Rows, recipe: Recipe, start: int, stop: int) -> Records:
    if start >= stop or is_clean(sample := rows.sample(recipe.forms), recipe.forms):
        return no_records()
    block = Block(rows.values[None], rows.valid_lags[None], 0, max(start - rows.first, 0), stop - rows.first)
    screened = screen(outlier_limits(sample, recipe.forms), recipe.forms, block, sample.rows[None])
    if (inputs := rows.centred_inputs(recipe)) is not None:
        screened = fit_response(sample.rows, inputs).excusing(screened, Memory(block.values), recipe.forms)
    screened.outliers["row"] += rows.first
    return worth_listing(screened.outliers, recipe)
