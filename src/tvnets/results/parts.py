"""What the network of one subject, or of one side of a comparison, remembers of the data."""

from dataclasses import replace

import numpy as np

from tvnets.data.table import Table
from tvnets.noise.outlier_records import OutlierList
from tvnets.results.context import TAIL_ROWS, Context


def context_of_rows(context: Context, table: Table, start: int, stop: int) -> Context:
    """The context of some of `table`'s rows, whose forecasts start from the last of them. Rows keep their numbers."""
    assert context.recipe and context.tail is not None
    first, last = (np.searchsorted(table.recording_starts, [start, stop - 1], side="right") - 1).tolist()
    starts, baseline = table.recording_starts[first : last + 1], context.recipe.baseline
    levels = None if baseline.levels is None else baseline.levels[first : last + 1]
    tail = np.arange(max(start, starts[-1], stop - max(len(context.tail), TAIL_ROWS)), stop)
    course = baseline.course and baseline.course.of_recordings(slice(first, last + 1))
    baseline = replace(baseline, starts=starts, levels=levels, course=course)
    recipe, inputs = replace(context.recipe, baseline=baseline), table.inputs
    if inputs and recipe.inputs and recipe.inputs.level is not None:
        own = slice(starts[-1], np.append(table.recording_starts, table.panel.stop)[last + 1])
        values = recipe.inputs.apply(inputs.values[0, own], table.panel.valid_lags[0, own])
        level = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(min=1)
        recipe = replace(recipe, inputs=replace(recipe.inputs, level=level))
    outliers, rows, preview = context.outliers.records, context.preview_rows, context.preview
    if rows is not None and preview is not None:
        shown = slice(*np.searchsorted(rows, [start, stop]))
        rows, preview = (rows[shown], preview[shown]) if len(rows[shown]) else (None, None)
    return replace(
        context,
        times=table.times[start:stop],
        first_row=start,
        recipe=recipe,
        inputs=inputs and replace(inputs, values=inputs.values[:, tail]),
        tail=table.panel.source.pick(tail)[0],
        preview=preview,
        preview_rows=rows,
        recordings=table.recordings[first : last + 1] if last > first else (),
        recording_starts=starts,
        outliers=OutlierList(outliers[(outliers["row"] >= start) & (outliers["row"] < stop)]),
        span=(start, stop),
    )
