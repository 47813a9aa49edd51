"""The tables that `group` and `compare` take: subjects one after another, and two sides as one table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.api.options import Data, SharedOptions
from tvnets.api.prepared_data import PreparedData, prepare_data
from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import rows_since
from tvnets.data.inputs import Inputs
from tvnets.data.limits import check_memory
from tvnets.data.panel import Block, Panel
from tvnets.data.source import Memory
from tvnets.data.table import Table
from tvnets.estimators.registry import methods_of
from tvnets.fitting.em import LEAST_FIT_ROWS, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.lags import ROWS_PER_LAG
from tvnets.io.files import files_in
from tvnets.io.inputs import table_with_inputs
from tvnets.population.cohort import Cohort
from tvnets.population.subjects import long_enough, subjects_of
from tvnets.preprocessing.baseline import Baseline
from tvnets.preprocessing.source import preprocessed


def read_subjects(data: Data, inputs: Any, read_options: Mapping[str, Any] | None) -> Table:
    """A folder has a file for each subject."""
    if isinstance(data, str | PathLike) and (files := files_in(Path(data).expanduser())):
        data = files
    return table_with_inputs(data, inputs, align=False, read_options=read_options)


def bounds_of(table: Table) -> Ints:
    """The first row of each recording, and the end of the last."""
    return np.append(table.recording_starts, table.panel.stop)


def _without_blank_rows(table: Table) -> Table:
    """The table with a gap at each row that has no value, such as a prompt that went unanswered.

    Filled from the group's network, such rows would make subjects seem more alike than they are.
    """
    panel = table.panel
    blank = np.concatenate(list(panel.map(_blank_rows, 0)))
    if not blank.any():
        return table
    since = rows_since(np.append(0, np.flatnonzero(blank[:-1]) + 1), len(blank))
    valid_lags = np.where(blank, -1, np.minimum(panel.valid_lags, since)).astype(np.int32)
    note = f"Rows with no value ({np.count_nonzero(blank):,} of {len(blank):,}) were left out. Lags do not cross them."
    return replace(table, panel=replace(panel, valid_lags=valid_lags), notes=(*table.notes, note))


def _blank_rows(block: Block) -> Bools:
    return np.asarray(np.isnan(block.values[0, block.own]).all(axis=1))


def with_shared_gaps(table: Table, bounds: Ints, first: Ints, second: Ints) -> Table:
    """Each unit of one side also gets the gaps of a unit of the other, so that both sides have as many.

    A gap costs a filtered series what its stop band held, and so changes the dynamics that prewhitening leaves.
    """
    panel, units = table.panel, list(map(slice, bounds[:-1], bounds[1:]))
    if not isinstance(panel.source, Memory):
        return table
    values, valid_lags = panel.source.values[0].astype(float), panel.valid_lags[0].copy()
    for own, others in ((first, second), (second, first)):
        for unit, other in zip(own, cycle(others)):
            rows, lacks = values[units[unit]], np.isnan(panel.source.values[0, units[other]])
            rows[np.resize(lacks & ~lacks.all(axis=0), rows.shape)] = np.nan
            if (np.diff(past := panel.valid_lags[0, units[other]]) < 0).any():
                valid_lags[units[unit]] = np.minimum(valid_lags[units[unit]], np.resize(past, len(rows)))
    if np.array_equal(values, panel.source.values[0], equal_nan=True) and (valid_lags == panel.valid_lags).all():
        return table
    note = "Gaps change the dynamics of filtered series, so each side was also given the gaps of the other."
    panel = replace(panel, source=Memory(values[None]), valid_lags=valid_lags[None])
    return replace(table, panel=panel, notes=(*table.notes, note))


def one_table(sides: Mapping[str, Table]) -> Table:
    """The rows of one side and then the other's, so that both are prepared alike. Series are matched by name."""
    (first_name, first), (second_name, second) = sides.items()
    if odd := set(first.names) ^ set(second.names):
        raise DataError(
            f"{first_name} and {second_name} do not have the same series: only one has {listed(sorted(odd, key=str))}. "
            "Give both the same columns, or pick the shared ones with `columns`."
        )
    rows, n = first.panel.stop + second.panel.stop, len(first.names)
    check_memory(24.0 * rows * n, "Holding both sides in memory", "Give fewer rows or series.")
    values = [table.panel.source.pick(np.arange(table.panel.stop)) for table in (first, second)]
    values[1] = values[1][..., [second.names.index(name) for name in first.names]]
    valid_lags = np.hstack([first.panel.valid_lags, second.panel.valid_lags])
    recordings: list[Hashable] = []
    for side, table in sides.items():
        recordings += [f"{side} {name}" for name in table.recordings] or [side]
    starts = np.append(first.recording_starts, first.panel.stop + second.recording_starts)
    alike = first.times.dtype == second.times.dtype
    times = first.times.append(second.times) if alike else pd.Index(rows_since(starts, rows), np.int64)
    panel = Panel(Memory(np.concatenate(values, axis=1)), valid_lags, 0, rows)
    notes = tuple(dict.fromkeys([*first.notes, *second.notes]))
    return Table(first.names, times, panel, tuple(recordings), starts, first.codes, notes, _inputs(first, second))


def _inputs(first: Table, second: Table) -> Inputs | None:
    names = [table.inputs.names if table.inputs else () for table in (first, second)]
    if odd := set(names[0]) ^ set(names[1]):
        raise DataError(f"Both sides need the same inputs, and only one has {listed(sorted(odd, key=str))}.")
    if not (first.inputs and second.inputs):
        return None
    ordered = second.inputs.values[..., [names[1].index(name) for name in names[0]]]
    return Inputs(names[0], np.concatenate([first.inputs.values, ordered], axis=1))


def prepare_subjects(table: Table, options: SharedOptions, breaks: Sequence[int] = ()) -> PreparedData:
    """One preparation for all, in which each subject is divided by its gain. The table has any inputs.

    `breaks` has the first row of any second group. Blank rows become gaps, unless long filters must reach across them.
    """
    prepared = _prepared(table, options, breaks, unlike=1)
    if prepared.prewhitening or (with_gaps := _without_blank_rows(table)) is table:
        return prepared
    return _prepared(with_gaps, options, breaks, unlike=1)


def prepare_sides(table: Table, options: SharedOptions, split: int) -> PreparedData:
    """One preparation for two records, the second from row `split` on. Each keeps its scale, which is to be tested."""
    return _prepared(table, options, [split], unlike=np.inf)


def _prepared(table: Table, options: SharedOptions, breaks: Sequence[int], unlike: float) -> PreparedData:
    prepared = prepare_data(table, replace(options, inputs=None), methods_of("fit")[0], breaks, unlike)
    return prepared.prewhitened(breaks) if options.lags else prepared


def rows_of(panel: Panel, bounds: Ints, units: Ints) -> Panel:
    """The rows of some of the units between `bounds`, which need not be neighbours."""
    is_own = np.isin(np.arange(len(bounds) - 1), units).repeat(np.diff(bounds))
    own = replace(panel, valid_lags=np.where(is_own, panel.valid_lags, -1))
    return own.between(bounds[units.min()], bounds[units.max() + 1])


def fit_cohort(prepared: PreparedData, bounds: Ints, pick: Callable[[Ints], Ints]) -> tuple[PreparedData, Cohort]:
    """The subjects that `pick` takes from those with enough rows, at the lag order that they bear out.

    The order was sought in pooled rows, where what is left of the differences between subjects mimics deep lags.
    """
    panel, gains = prepared.panel, prepared.gains
    assert gains

    def at_order(lags: int) -> Cohort:
        members = pick(long_enough(panel, bounds, lags))
        pilot = fit_em(panel, lags, default_solver(prepared.options.fdr))
        return Cohort(pilot, subjects_of(panel, pilot, bounds, members, gains, prepared.own_filter), members)

    given = prepared.options.lags
    if given is not None and not prepared.prewhitening:
        return prepared, at_order(prepared.lags)
    most = prepared.options.max_lags or max(prepared.panel.usable(0) // (len(bounds) - 1) // ROWS_PER_LAG, 1)
    cohort = at_order(max(min(prepared.lags, most), given or 0))
    if (lags := max(cohort.lags_in_use(), min(given or prepared.preprocessed.least_lags, cohort.lags))) < cohort.lags:
        cohort = at_order(lags)
    notes = tuple(note for note in prepared.notes if lags == prepared.lags or "lag order" not in note)
    return replace(prepared, lags=lags, notes=notes), cohort


def check_enough(members: Ints, units: str) -> Ints:
    if len(members) < 2:
        raise DataError(
            f"A test across {units} needs at least 2 of them, and {'only 1 has' if len(members) else 'none has'} "
            f"enough rows: {LEAST_FIT_ROWS} more than the lags, each with an unbroken past. Give more, or fewer lags."
        )
    return members


def means_between(prepared: PreparedData, bounds: Ints) -> Floats:
    """The analysed series' means from each bound to the next, with their levels and trends in. NaN if never seen."""
    table, cleaned = prepared.table, prepared.preprocessed
    recipe, position = replace(cleaned.recipe, baseline=Baseline()), np.zeros(table.panel.stop)
    panel = preprocessed(table.panel, recipe, cleaned.panel.valid_lags, position)
    counts, sums = panel.sums_by(np.arange(len(bounds) - 1).repeat(np.diff(bounds)), len(bounds) - 1)
    return np.asarray(np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0))
