"""Rows that a fitted network is asked about, lined up with its series and prepared as its own rows were."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import flat_inputs
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.inputs import with_past
from tvnets.data.limits import check_memory
from tvnets.data.source import Task
from tvnets.data.table import Table
from tvnets.io.inputs import input_frame, split_inputs, table_with_inputs
from tvnets.io.tables import as_table
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.transforms import apply_transforms, rows_lost
from tvnets.results.context import Context

MATCHED_ROWS = 128  # that place undated rows on the fitted trends and cycles
MATCHED_SERIES = 32
_NO_INPUTS = "The network was fitted without inputs, so it can use none. Leave `inputs` out."


@dataclass(frozen=True)
class History:
    """Raw (trials, rows, series), with the series in the network's order."""

    recipe: Recipe
    raw: Floats
    raw_valid_lags: Ints
    times: pd.Index
    starts: Ints
    """The first row of each recording."""
    first_row: int | None = None
    """Where these are the fitted table's own last rows, the number of the first."""
    n_fitted: int = 0
    """The rows in the fitted table."""
    inputs: Floats | None = None
    """Raw (trials, rows, inputs), if the network has any."""
    recordings: tuple[Hashable, ...] = ()

    @classmethod
    def of_tail(cls, context: Context, start: int = 0, stop: int | None = None) -> Self:
        """The kept rows among those from `start` up to `stop`."""
        if context.tail is None:
            raise DataError("This network holds no rows to start from. Pass the latest ones, as in data=frame.")
        first = context.n_rows - len(context.tail)
        rows = np.arange(max(start, first), context.n_rows if stop is None else stop)
        raw, times = context.tail[None, rows - first], context.times[rows - context.first_row]
        inputs = context.inputs.values[:, rows - first] if context.inputs else None
        return cls(
            _recipe(context), raw, np.arange(len(rows))[None], times, np.zeros(1, int), max(start, first), inputs=inputs
        )

    @classmethod
    def of(
        cls, context: Context, data: Any, inputs: Any = None, optional: bool = False, align: bool | None = None
    ) -> tuple[Self, Ints]:
        """Also which column of the data each of the network's series is.

        Any inputs are among the data's columns, or in `inputs`. If they are `optional` and absent, they are NaN.
        """
        table, given = _with_inputs(context, data, inputs, optional, align)
        source, columns = table.panel.source, _columns(table.names, context)
        check_memory(64.0 * np.prod(source.shape), "An answer for every cell of these rows", "Pass fewer at a time.")
        (raw,) = source.run([Task(0, source.shape[1], lambda values: values.take(columns, axis=2).astype(float))])
        valid_lags, starts = table.panel.valid_lags, table.recording_starts
        return cls(
            _recipe(context), raw, valid_lags, table.times, starts, None, context.n_rows, given, table.recordings
        ), columns

    def last(self) -> Self:
        """Only the last trial."""
        inputs = None if self.inputs is None else self.inputs[-1:]
        return replace(self, raw=self.raw[-1:], raw_valid_lags=self.raw_valid_lags[-1:], inputs=inputs)

    def input_columns(self, width: int, future: Floats | None = None, causal: bool = False) -> Floats:
        """That many of the inputs' columns of these lagged rows, and then of `future` ones. NaN where unknown."""
        assert self.inputs is not None and self.recipe.inputs
        raw, valid_lags, lags = self.inputs, self.raw_valid_lags, width // self.inputs.shape[2] - 1
        if future is not None:
            raw = np.concatenate([raw, future[None]], axis=1)
            valid_lags = np.append(valid_lags, valid_lags[:, -1:] + np.arange(1, len(future) + 1), axis=1)
        values, level, rows = self.recipe.inputs.apply(raw, valid_lags), self.recipe.inputs.level, self.raw.shape[1]
        lagged = with_past(values, lags)
        if level is not None and self.first_row is None:  # as `levels` does for the series
            level = np.pad(
                self._recording_means(values[:, :rows], causal), ((0, 0), (0, len(values[0]) - rows), (0, 0)), "edge"
            )
        lagged = lagged if level is None else lagged - level[..., None, :]
        return flat_inputs(np.where(valid_lags[..., None, None] < np.arange(lags + 1)[:, None], np.nan, lagged))

    def driven(self, input_coef: Floats | None, causal: bool = False) -> Floats:
        """What the inputs add to the equation of each analysed cell. NaN where one is unknown."""
        if input_coef is None:
            return np.zeros((*self.raw.shape[:2], 1))
        return self.input_columns(input_coef.shape[1], causal=causal) @ input_coef.T

    @cached_property
    def valid_lags(self) -> Ints:
        return self.raw_valid_lags - rows_lost(self.recipe.forms)

    @cached_property
    def transformed(self) -> Floats:
        """All series, transformed."""
        return np.where(self.valid_lags[..., None] < 0, np.nan, apply_transforms(self.raw, self.recipe.forms))

    def analysed(self, causal: bool = False) -> Floats:
        """The analysed series as the model sees them. `causal` is as for `levels`."""
        deterministic = self.deterministic()
        return self.transformed[..., self.recipe.kept] - (deterministic + self.levels(deterministic, causal))

    def baseline(self, future: pd.Index | None = None) -> Floats:
        """What the model does not see of the analysed series, for these rows and then the `future` ones."""
        deterministic = self.deterministic(future)
        levels = self.levels(deterministic[:, : self.raw.shape[1]])
        return deterministic + np.pad(levels, ((0, 0), (0, deterministic.shape[1] - levels.shape[1]), (0, 0)), "edge")

    def deterministic(self, future: pd.Index | None = None) -> Floats:
        """The evoked response, the recordings' course, trends and cycles."""
        baseline = replace(self.recipe.baseline, levels=None)
        if self.first_row is None:
            course = baseline.course and baseline.course.of_new(len(self.starts))
            baseline = replace(baseline, starts=self.starts, course=course)
        rows = np.arange(self.raw.shape[1] + (0 if future is None else len(future))) + (self.first_row or 0)
        if baseline.evoked is not None:
            rows = baseline.places(rows)[1]
        position = rows.astype(float) if baseline.curves is None else self._position(baseline.curves, rows, future)
        return baseline.at(rows, position) + np.zeros(len(self.recipe.kept))

    def levels(self, deterministic: Floats, causal: bool = False) -> Floats:
        """A new recording's level is that of its rows: if `causal`, of those before each row."""
        baseline, values = self.recipe.baseline, self.transformed[..., self.recipe.kept]
        if baseline.levels is None or baseline.means is None:
            return np.zeros(values.shape)
        if self.first_row is not None:
            return np.broadcast_to(baseline.levels[-1], values.shape)
        has_level = baseline.levels.any(axis=0) | (self.inputs is not None)  # the inputs' levels reach all series
        return self._recording_means(values - deterministic - baseline.means, causal) * has_level

    def _recording_means(self, values: Floats, causal: bool) -> Floats:
        return np.concatenate(
            [running_mean(part, causal) for part in np.split(values, self.starts[1:], axis=1)], axis=1
        )

    def _position(self, curves: DeterministicTerms, rows: Ints, future: pd.Index | None) -> Floats:
        position = curves.grid.positions(self.times if future is None else self.times.append(future))
        if position is not None:
            return position
        if curves.step and self.first_row is None and curves.span + 1 > self.n_fitted:
            raise DataError(
                "The network was fitted with trends or cycles that follow the calendar. Pass rows with dates."
            )
        return rows + (self._shift(curves) if self.first_row is None else 0.0)

    def _shift(self, curves: DeterministicTerms) -> float:
        """The fitted table's row at which undated rows start: where their first ones match its trends and cycles."""
        series = np.flatnonzero(curves.weights.any(axis=0))[:MATCHED_SERIES]
        head = self.transformed[-1, :MATCHED_ROWS, self.recipe.kept[series]].T
        assert self.recipe.baseline.means is not None
        head, curves = head - self.recipe.baseline.means[series], replace(curves, weights=curves.weights[:, series])
        shapes = curves.at(np.arange(2.0 * self.n_fitted + len(head)))
        scale = shapes[: self.n_fitted].std(axis=0)
        seen, head, shapes = ~np.isnan(head), np.nan_to_num(head / scale), shapes / scale
        errors = (head**2).sum() + sum(
            np.correlate(shapes[:, j] ** 2, seen[:, j].astype(float)) - 2 * np.correlate(shapes[:, j], head[:, j])
            for j in range(len(series))
        )
        # The table itself, what follows it, its end, and rows that are labelled with their numbers come first.
        label = self.times[0] if self.times.dtype.kind in "iu" else 0
        usual = np.clip([label, self.n_fitted, self.n_fitted - self.raw.shape[1]], 0, len(errors) - 1)
        best = usual[errors[usual].argmin()]
        return float(best if errors[best] <= errors.min() * (1 + 60 / max(seen.sum(), 1)) else errors.argmin())


def given_inputs(context: Context, inputs: Any) -> Floats:
    """A table of the network's inputs as raw (rows, inputs)."""
    if not context.inputs:
        raise DataError(_NO_INPUTS)
    frame = input_frame(inputs, list(context.inputs.names))
    return np.asarray(frame.to_numpy()[:, _input_order(tuple(frame.columns), context.inputs.names)])


def _with_inputs(
    context: Context, data: Any, inputs: Any, optional: bool, align: bool | None
) -> tuple[Table, Floats | None]:
    if not context.inputs:
        if inputs is not None:
            raise DataError(_NO_INPUTS)
        return as_table(data, align=align), None
    names = context.inputs.names
    if inputs is not None:
        table = table_with_inputs(data, inputs, align=align)
    elif set(names) <= set((table := as_table(data, align=align, keep=list(names))).names) - set(context.names):
        table = split_inputs(table, list(names))
    if table.inputs:
        return table, table.inputs.values[..., _input_order(table.inputs.names, names)]
    if not optional:
        raise DataError(
            f"The network needs its inputs in these rows: {listed(names)}. Give them as columns, or as inputs=."
        )
    return table, np.full((*table.panel.valid_lags.shape, len(names)), np.nan)


def _input_order(given: tuple[Any, ...], names: tuple[Any, ...]) -> list[int]:
    """By name, or by position where either side has no names."""
    numbers = tuple(range(len(names)))
    if set(names) <= set(given) and (given != tuple(range(len(given))) or len(given) == len(names)):
        return [given.index(name) for name in names]
    if len(given) == len(names) and numbers in (given, names):
        return list(numbers)
    raise DataError(
        f"The network's inputs are {listed(names)}, and those given are {listed(given)}. Give the same ones."
    )


def _recipe(context: Context) -> Recipe:
    return context.recipe or Recipe(context.forms, context.kept)


def _columns(names: tuple[Any, ...], context: Context) -> Ints:
    """By name, or by position where either side has no names."""
    place, count = {name: k for k, name in enumerate(names)}, len(context.names)
    if all(name in place for name in context.names) and (names != tuple(range(len(names))) or len(names) == count):
        return np.array([place[name] for name in context.names])
    unnamed = tuple(range(len(names))) == names or tuple(range(count)) == context.names
    if unnamed and len(names) == count:
        return np.arange(count)
    if unnamed:
        raise DataError(f"The data has {len(names)} series, and the network {count}. Pass the series it was fitted on.")
    absent = next(name for name in context.names if name not in place)
    raise DataError(f"The data has no series {absent!r}, which the network has. Add it, with NaN if it is unknown.")


def running_mean(values: Floats, causal: bool) -> Floats:
    """For each row of (trials, rows, series), the mean of all rows, or of those before it."""
    seen, values = ~np.isnan(values), np.nan_to_num(values)
    if causal:
        return np.asarray((values.cumsum(axis=1) - values) / (seen.cumsum(axis=1) - seen).clip(min=1))
    return np.broadcast_to(
        values.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(min=1), values.shape
    )
