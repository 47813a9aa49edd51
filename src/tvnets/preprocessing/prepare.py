"""From a table to the panel that the methods see.

Limits, transforms and relations are decided on a bounded sample, whose read also serves later samples and the result's
preview. What needs every cell comes from passes: one for a long table, one more for several recordings, and another
for aligned trials, for repeated rows, and for slow cycles in a long table.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvnets.core.arrays import Ints
from tvnets.core.errors import DataError
from tvnets.data.clock import rows_since
from tvnets.data.panel import STRETCHES, Block, Panel
from tvnets.data.table import Table
from tvnets.noise.outlier_records import JUMP, SPIKE, STUCK, Blanks, Records
from tvnets.preprocessing.baseline_search import BaselineSearch
from tvnets.preprocessing.cointegration import keep_cointegrated, least_order
from tvnets.preprocessing.collinearity import Dependence, find_copies, find_sums
from tvnets.preprocessing.input_forms import for_series, forms_with_inputs
from tvnets.preprocessing.notes import TRANSIENTS, cointegration_notes, recipe_notes, slower_notes
from tvnets.preprocessing.recipe import DroppedSeries, Recipe
from tvnets.preprocessing.repeats import probed, probes, without_repeats
from tvnets.preprocessing.response import WithoutResponse
from tvnets.preprocessing.screening import Screened, is_clean, outlier_limits, screen, worth_listing
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.slower import SlowerSeries, find_held, find_spacings
from tvnets.preprocessing.source import PreprocessedSource, materialised, preprocessed
from tvnets.preprocessing.table_inputs import TableInputs
from tvnets.preprocessing.transforms import (
    Transform,
    apply_transforms,
    are_automatic,
    choose_transforms,
    orders_of,
    rows_lost,
)
from tvnets.preprocessing.transients import find_transients, without_transients
from tvnets.preprocessing.unusable import find_unusable

SAMPLE_CELLS = 2**21  # 16 MB
SAMPLE_ROWS = 4096  # but no fewer, so that the stretches of a wide sample can show a random walk
MARGIN = 384  # rows held on either side of the sample's stretches: room for lags, the recipe's margin and the tail
FEWEST_ROWS = 4
SCREENING_LAGS = 2  # it holds about as many copies of a block as a fit with these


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
    inputs: TableInputs | None = None
    had_transients: bool = False

    @property
    def without_response(self) -> Panel:
        """The panel, less a rough fit of how it follows any inputs. What looks at each series alone should see this."""
        return self.inputs.without_response(self.panel) if self.inputs else self.panel


def prepare(
    table: Table, transform: Transform = "auto", clean: bool = True, breaks: Sequence[int] | None = ()
) -> PreprocessedTable:
    """Transform a table, and drop the series that make least squares impossible.

    With `clean`, also hold slower series, leave out repeated rows, blank outliers, and take out the baseline and
    any filter's transients.
    `breaks` is as for `BaselineSearch`.
    """
    size = max(SAMPLE_CELLS // len(table.names), SAMPLE_ROWS) // table.panel.n_trials
    size = max(size, 16 * STRETCHES)
    whole = table.panel.n_rows <= size
    later = table.panel.stretches(max(size, table.panel.sample_rows), MARGIN, MARGIN)
    table = replace(table, panel=table.panel.holding([*later, table.panel.preview_rows()]))
    source, stretches = table.panel, table.panel.stretches(size)
    raw, at = Sample.of(*source.joined(stretches)), np.concatenate(stretches)
    if slower := SlowerSeries.find(raw) if clean else None:
        source = slower.held(source)
        raw = Sample.of(*source.joined(stretches))

    own, inputs = for_series(transform, table.names, table.inputs.names if table.inputs else ()), None
    spacings, automatic = find_spacings(raw), are_automatic(own, table.names, table.codes)
    forms, cointegrated = choose_forms(
        raw, unbroken := _unbroken(table, at, raw), spacings, own, table.names, table.codes
    )
    if table.inputs:
        given = table.inputs.values[:, at].reshape(len(raw.rows), -1)
        forms, input_forms = forms_with_inputs(
            raw.rows, given, unbroken, forms, automatic, transform, table.inputs.names, table.codes
        )
        inputs = TableInputs.of(table, input_forms)
    lost = rows_lost(forms)
    valid_lags = source.valid_lags - lost if lost else source.valid_lags
    _check_rows(table, rows := int(np.count_nonzero(valid_lags >= 0)), lost)
    transformed = raw if set(forms) == {"none"} else Sample.of(apply_transforms(raw.rows, forms), raw.valid_lags - lost)

    screened = _screened(source, raw, transformed, forms, whole, clean)
    if clean and (shorter := without_repeats(table, screened.probes)):
        return prepare(shorter, transform, breaks=breaks)
    if clean and inputs:
        screened = inputs.fit_response(transformed, at).excusing(screened, source.source, forms)
    recipe, cleaned = _recipe(screened, raw, transformed, forms, rows, clean), transformed
    _check_series(table, recipe)
    kept, shape = recipe.kept, (source.n_trials, -1, len(forms))
    if recipe.blanks:
        cleaned = Sample.of(recipe.blanks.applied(transformed.rows.reshape(shape), at), transformed.valid_lags)

    if inputs:
        inputs.check_series(cleaned, at, kept)

    values = cleaned.rows if len(kept) == len(forms) else cleaned.rows.take(kept, axis=1)
    if whole:
        panel = Panel.of(values.reshape(source.n_trials, -1, len(kept)), valid_lags)
    else:
        panel = preprocessed(source, recipe, valid_lags, np.arange(source.n_rows, dtype=float))
    regular, differenced = spacings > 1, orders_of(forms) > 0
    kinds = (
        np.isin(range(len(forms)), cointegrated),
        find_held(raw, cleaned),
        regular & ~differenced,
        regular & differenced,
    )
    walks, held, levels, pulsed = (tuple(np.flatnonzero(kind[kept]).tolist()) for kind in kinds)
    panel = replace(panel, table_width=len(forms), walks=walks, held=held, slower=levels, pulsed=pulsed)
    if clean:
        search = BaselineSearch(table, panel, cleaned, kept, at, breaks)
        inputs, baseline, position = (
            inputs.baseline(search, screened.thinned) if inputs else (None, *search.run(screened.thinned))
        )
        if baseline:
            recipe, valid_lags = replace(recipe, baseline=baseline), _without_last_trial(valid_lags)
            panel = replace(panel, source=PreprocessedSource(source, recipe, position), valid_lags=valid_lags)
    panel, transients = materialised(panel), []
    if clean and panel.n_trials == 1:
        response = inputs and inputs.response  # that of all rows, since local fits would take the swings too
        left = replace(panel, source=WithoutResponse(panel.source, response)) if response else panel
        transients = list(find_transients(left, stretches, table.recording_starts))

    notes = (
        *slower_notes(slower, kept[regular[kept]], table.names),
        *cointegration_notes(cointegrated, table.names),
        *recipe_notes(recipe, table.names, (differenced & automatic).tolist()),
        *[TRANSIENTS] * bool(transients),
    )
    least_lags = least_order(values, cleaned.valid_lags, np.array(walks)) if walks else 0
    outliers = worth_listing(screened.outliers, recipe)
    recipe = replace(recipe, inputs=inputs.recipe) if inputs else recipe
    panel = without_transients(panel, transients)
    return PreprocessedTable(table, panel, recipe, notes, outliers, least_lags, inputs, bool(transients))


def choose_forms(
    raw: Sample,
    unbroken: Ints,
    spacings: Ints,
    transform: Transform,
    names: Sequence[Hashable],
    codes: Mapping[Hashable, str] | None,
) -> tuple[tuple[str, ...], Ints]:
    """Each series' transform, judged at the rate at which it moves, and which series are cointegrated."""
    rows, earlier = raw.rows, unbroken
    if 0 < raw.stats.count.max() < len(rows):  # on a day with no value at all, a walk may have stood still
        seen = np.flatnonzero(~np.isnan(rows).all(axis=1))
        rows, earlier = rows[seen], np.arange(len(seen)) - seen.searchsorted(seen - unbroken[seen])
    forms = np.array(choose_transforms(rows, transform, names, earlier, codes, raw.stats), object)
    for every in np.unique(spacings[spacings > 1]).tolist():
        thinned = choose_transforms(raw.rows[::every], transform, names, unbroken[::every] // every, codes)
        forms = np.where(spacings == every, thinned, forms)
    return keep_cointegrated(raw.rows, unbroken, tuple(forms.tolist()), are_automatic(transform, names, codes))


def _recipe(
    screened: Screened, raw: Sample, transformed: Sample, forms: tuple[str, ...], rows: int, clean: bool
) -> Recipe:
    """All but the baseline, for a table with that many usable rows."""
    blanks = Blanks.joined(list(screened.blanks)) if screened.blanks else Blanks()
    spikes, jumps, stuck = (blanks.counts(kind, len(forms)) for kind in (SPIKE, JUMP, STUCK))
    blanked = np.array([rows - screened.stats.count - spikes - jumps - stuck, spikes + jumps, stuck], dtype=int)
    unusable = find_unusable(screened.stats, transformed.stats, stuck, rows, clean)
    dropped, kept = drop_dependent(unusable, raw, transformed, forms, clean)
    return Recipe(forms, kept, dropped, blanks, blanked=blanked)


def _unbroken(table: Table, rows: Ints, sample: Sample) -> Ints:
    """The sample's valid lags if time had no gaps. A walk is one across them too, and they may come every few rows."""
    if table.panel.n_trials > 1:
        return sample.valid_lags
    starts = np.append(rows.searchsorted(table.recording_starts), (rows[1:] - rows[:-1] > 1).nonzero()[0] + 1)
    return rows_since(np.unique(starts[starts < len(rows)]), len(rows))


def _screened(panel: Panel, raw: Sample, sample: Sample, forms: tuple[str, ...], whole: bool, clean: bool) -> Screened:
    """The statistics and outliers of all cells. That takes a pass, unless the sample is the `whole` table."""
    series = probed(raw)
    if not whole:
        limits = outlier_limits(sample, forms) if clean else None
        work = partial(screen, limits, forms, thinned=panel.preview_rows(), probed=series)
        return panel.total(work, SCREENING_LAGS, limits.margin if limits else 0)
    shape = (panel.n_trials, panel.n_rows, len(forms))
    block = Block(raw.rows.reshape(shape), panel.valid_lags, 0, 0, panel.n_rows)
    if not clean or is_clean(sample, forms):
        return Screened(sample.stats, probes=(probes(block, series),))
    return screen(outlier_limits(sample, forms), forms, block, sample.rows.reshape(shape), probed=series)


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
