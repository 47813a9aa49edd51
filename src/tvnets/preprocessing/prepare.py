"""From a table to the panel that the methods see.

Limits, transforms and relations are decided on a bounded sample, whose read also serves later samples and the result's
preview. What needs every cell comes from passes: one for a long table, one more for several recordings, and another
for aligned trials.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.data.clock import rows_since
from tvnets.data.panel import STRETCHES, Block, Panel
from tvnets.data.table import Table
from tvnets.noise.outlier_records import JUMP, SPIKE, STUCK, Blanks, Records
from tvnets.preprocessing import cycles
from tvnets.preprocessing.baseline import Baseline, DeterministicTerms
from tvnets.preprocessing.cointegration import keep_cointegrated, least_order
from tvnets.preprocessing.collinearity import Dependence, find_copies, find_sums
from tvnets.preprocessing.grid import Grid
from tvnets.preprocessing.levels import evoked_response, recording_levels
from tvnets.preprocessing.notes import cointegration_notes, recipe_notes
from tvnets.preprocessing.recipe import DroppedSeries, Recipe
from tvnets.preprocessing.screening import Screened, is_clean, outlier_limits, screen, worth_listing
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.source import materialised, preprocessed
from tvnets.preprocessing.transforms import (
    Transform,
    apply_transforms,
    are_automatic,
    choose_transforms,
    orders_of,
    rows_lost,
)
from tvnets.preprocessing.unusable import find_unusable

SAMPLE_CELLS = 2**21  # 16 MB
SAMPLE_ROWS = 4096  # but no fewer, so that the stretches of a wide sample can show a random walk
MARGIN = 384  # rows held on either side of the sample's stretches: room for lags, the recipe's margin and the tail
FEWEST_ROWS = 4


@dataclass(frozen=True)
class PreprocessedTable:
    """A table, its rows as the methods see them, and the recipe that leads from one to the other."""

    table: Table
    panel: Panel
    """The analysed series, in transformed units, with the table's row numbers."""
    recipe: Recipe
    notes: tuple[str, ...]
    outliers: Records
    least_lags: int = 0
    """The lowest order that an automatic choice may take."""


def prepare(table: Table, transform: Transform = "auto", clean: bool = True) -> PreprocessedTable:
    """Transform a table, and drop the series that make least squares impossible.

    With `clean`, also blank outliers and take out levels, evoked responses, trends and cycles.
    """
    size = max(SAMPLE_CELLS // len(table.names), SAMPLE_ROWS) // table.panel.n_trials
    size = max(size, 16 * STRETCHES)
    whole = table.panel.n_rows <= size
    later = table.panel.stretches(max(size, table.panel.sample_rows), MARGIN, MARGIN)
    table = replace(table, panel=table.panel.holding([*later, table.panel.preview_rows()]))
    stretches = table.panel.stretches(size)
    raw = Sample.of(*table.panel.joined(stretches))
    unbroken, automatic = _unbroken(table, stretches, raw), are_automatic(transform, table.names, table.codes)
    forms = choose_transforms(raw.rows, transform, table.names, unbroken, table.codes, raw.stats)
    forms, cointegrated = keep_cointegrated(raw.rows, unbroken, forms, automatic)
    recipe, lost = Recipe(forms, np.arange(len(forms))), rows_lost(forms)
    valid_lags = table.panel.valid_lags - lost if lost else table.panel.valid_lags
    _check_rows(table, rows := int(np.count_nonzero(valid_lags >= 0)), lost)
    transformed = raw if recipe.changes_nothing else Sample.of(apply_transforms(raw.rows, forms), raw.valid_lags - lost)

    screened = _screened(table.panel, raw, transformed, forms, whole, clean)
    blanks, cleaned = Blanks.joined(list(screened.blanks)) if screened.blanks else Blanks(), transformed
    if blanks:
        shape, at = (table.panel.n_trials, -1, len(forms)), np.concatenate(stretches)
        cleaned = Sample.of(blanks.applied(transformed.rows.reshape(shape), at), transformed.valid_lags)
    spikes, jumps, stuck = (blanks.counts(kind, len(forms)) for kind in (SPIKE, JUMP, STUCK))
    blanked = np.array([rows - screened.stats.count - spikes - jumps - stuck, spikes + jumps, stuck], dtype=int)
    unusable = find_unusable(screened.stats, transformed.stats, stuck, rows, clean)
    dropped, kept = drop_dependent(unusable, raw, transformed, forms, clean)
    recipe, numbers = Recipe(forms, kept, dropped, blanks, blanked=blanked), np.arange(table.panel.n_rows, dtype=float)
    _check_series(table, recipe)

    values = cleaned.rows if len(kept) == len(forms) else cleaned.rows.take(kept, axis=1)
    values = values.reshape(table.panel.n_trials, -1, len(kept))
    panel = Panel.of(values, valid_lags) if whole else preprocessed(table.panel, recipe, valid_lags, numbers)
    walks = np.flatnonzero(np.isin(kept, cointegrated))
    if clean:
        baseline, position = _baseline(table, panel, values[0], cleaned, kept, size, walks)
        if baseline:
            recipe, valid_lags = replace(recipe, baseline=baseline), _without_last_trial(valid_lags)
            panel = preprocessed(table.panel, recipe, valid_lags, position)
    panel = replace(materialised(panel), table_width=len(forms), walks=tuple(walks.tolist()))
    differenced = np.array(automatic) & (orders_of(forms) > 0)
    notes = (*cointegration_notes(cointegrated, table.names), *recipe_notes(recipe, table.names, differenced.tolist()))
    least_lags = least_order(cleaned.rows[:, kept], cleaned.valid_lags, walks) if len(walks) else 0
    return PreprocessedTable(table, panel, recipe, notes, worth_listing(screened.outliers, recipe), least_lags)


def _unbroken(table: Table, stretches: list[Ints], sample: Sample) -> Ints:
    """The sample's valid lags if time had no gaps. A walk is one across them too, and they may come every few rows."""
    if table.panel.n_trials > 1:
        return sample.valid_lags
    rows = np.concatenate(stretches)
    starts = np.isin(rows, table.recording_starts) | (np.diff(rows, prepend=-2) != 1)
    return rows_since(np.flatnonzero(starts), len(rows))


def _screened(panel: Panel, raw: Sample, sample: Sample, forms: tuple[str, ...], whole: bool, clean: bool) -> Screened:
    """The statistics and outliers of all cells. That takes a pass, unless the sample is the `whole` table."""
    if whole and (not clean or is_clean(sample, forms)):
        return Screened(sample.stats)
    limits = outlier_limits(sample, forms) if clean else None
    if not whole:
        return panel.total(partial(screen, limits, forms), limits.margin if limits else 0)
    shape = (panel.n_trials, panel.n_rows, len(forms))
    block = Block(raw.rows.reshape(shape), panel.valid_lags, 0, 0, panel.n_rows)
    return screen(limits, forms, block, sample.rows.reshape(shape))


def drop_dependent(
    dropped: list[DroppedSeries], raw: Sample, transformed: Sample, forms: tuple[str, ...], clean: bool
) -> tuple[tuple[DroppedSeries, ...], Ints]:
    """Extend `dropped` by the series that others determine. Also gives the positions of those that are left."""
    left = np.ones(len(forms), dtype=bool)
    left[[one.series for one in dropped]] = False
    # A total and its parts no longer add up after logs or unequal differences, but their shocks still nearly do.
    breaks_sums = clean and set(forms) not in ({"none"}, {"diff"}, {"diff2"})
    for sample in [raw] * breaks_sums + [transformed]:
        for reason, search in (("copy", find_copies), ("sum", partial(find_sums, exact=not clean))):
            among = np.flatnonzero(left & (sample.stats.moves > 0) & (sample.stats.std > 0))
            for dependence in search(sample.rows, sample.valid_lags, sample.stats, among):
                left[dependence.series] = False
                dropped.append(replace(_related(dependence, reason, sample), raw=sample is not transformed))
    return tuple(dropped), np.flatnonzero(left)


def _related(dependence: Dependence, reason: str, sample: Sample) -> DroppedSeries:
    """The least-squares relation that brings a dependent series back in forecasts."""
    series, sources = dependence.series, dependence.sources
    rows = sample.rows[:, np.append(series, sources)]
    rows = rows[(sample.valid_lags >= 0) & ~np.isnan(rows).any(axis=1)]
    if not len(rows):
        return DroppedSeries(series, reason, np.nan, sources, np.zeros(len(sources)))
    mean, scale = rows.mean(axis=0), sample.stats.std[sources].clip(min=1e-300)
    rows = rows - mean
    weights = np.linalg.lstsq(rows[:, 1:] / scale, rows[:, 0])[0] / scale
    noise = float(np.std(rows[:, 0] - rows[:, 1:] @ weights))
    return DroppedSeries(series, reason, float(mean[0] - mean[1:] @ weights), sources, weights, noise)


def _baseline(
    table: Table, panel: Panel, rows: Floats, sample: Sample, kept: Ints, size: int, walks: Ints
) -> tuple[Baseline, Floats]:
    """The deterministic part, and each row's place in time. `rows` are the sample's, of the kept series."""
    starts, numbers = table.recording_starts, np.arange(panel.n_rows, dtype=float)
    levels = recording_levels(panel, starts) if table.recordings else None
    baseline = Baseline(starts, levels, means=sample.stats.mean[kept])
    if panel.n_trials > 1:
        return replace(baseline, evoked=evoked_response(panel, baseline.levels)), numbers
    if panel.n_rows < cycles.FEWEST_ROWS * len(starts) or len(kept) < 2:  # recordings too brief for trends and cycles
        return baseline, numbers
    grid = Grid.of(table.times)
    position = grid.positions(table.times)
    position = numbers if position is None else position
    at = np.concatenate(panel.stretches(size))
    scale = np.where(sample.stats.std > 0, sample.stats.std, 1)[kept]
    scores = rows - sample.stats.mean[kept]
    if baseline:
        scores -= baseline.at(at, numbers)[0]
    scores /= scale
    scores[sample.valid_lags < 0] = scores[:, walks] = 0  # a walk's path is no trend
    seen = None
    if (sample.stats.count[kept] < np.count_nonzero(sample.valid_lags >= 0)).any():
        seen = ~np.isnan(scores)
        scores[~seen] = 0
    unbroken = len(at) if len(at) == len(numbers) else len(at) // STRETCHES
    curves = DeterministicTerms.find(scores, seen, position[at], grid, unbroken)
    return replace(baseline, curves=curves and replace(curves, weights=curves.weights * scale)), position


def _without_last_trial(valid_lags: Ints) -> Ints:
    """The evoked response uses up the last of aligned trials, and all of a row that only one trial has."""
    if len(valid_lags) == 1:
        return valid_lags
    alone = np.count_nonzero(valid_lags >= 0, axis=0) < 2
    rows = np.arange(valid_lags.shape[1], dtype=np.int32)
    valid_lags = np.minimum(valid_lags, rows - np.maximum.accumulate(np.where(alone, rows + 1, 0)))
    valid_lags[-1] = -1
    return valid_lags


def _check_rows(table: Table, rows: int, lost: int) -> None:
    if rows < FEWEST_ROWS:
        after = f" after differencing, which uses up {lost} in each recording" if lost else ""
        raise DataError(
            f"The table has only {rows} usable row{'s' * (rows != 1)}{after}. "
            f"A network needs at least {FEWEST_ROWS}, and in practice dozens. Give longer series, with time downwards."
        )


def _check_series(table: Table, recipe: Recipe) -> None:
    if len(recipe.kept) < min(2, len(table.names)):
        why = " ".join(recipe_notes(Recipe(("none",) * len(table.names), recipe.kept, recipe.aside), table.names, ()))
        left = "Only one series is" if len(recipe.kept) else "No series is"
        raise DataError(f"{left} left to analyse. {why} A network needs at least two series that vary separately.")
