"""Whether two groups, two conditions, two tables or the two sides of a date have different networks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import comb
from typing import Any

import numpy as np

from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import PreparedData
from tvnets.api.subjects import (
    bounds_of,
    check_enough,
    fit_cohort,
    means_between,
    one_table,
    prepare_sides,
    prepare_subjects,
    read_subjects,
    rows_of,
    with_shared_gaps,
)
from tvnets.core.arrays import Floats, Ints
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.events import Change
from tvnets.core.model import Estimate
from tvnets.core.threads import using_threads
from tvnets.core.wording import listed
from tvnets.data.table import Table
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.reporting import reported_changes
from tvnets.fitting.whole_model import with_residuals
from tvnets.io.inputs import input_names
from tvnets.population.cohort import Cohort
from tvnets.population.sides import Differences, Sides
from tvnets.population.two_groups import between_groups
from tvnets.population.two_periods import between_stretches, stretch_bounds
from tvnets.preprocessing.transforms import Transform
from tvnets.results.comparison import Comparison
from tvnets.results.lookup import first_row_from
from tvnets.results.network import Network
from tvnets.results.parts import context_of_rows
from tvnets.results.segmented import long_run_changes

LEVEL = 0.05  # at which readers will judge the p-value


@dataclass(frozen=True)
class _Design:
    """The table's rows are cut into units at `bounds`, and each side lists its units. Paired lists go in step."""

    bounds: Ints
    first: Ints
    second: Ints
    paired: bool = False

    @property
    def has_subjects(self) -> bool:
        return len(self.bounds) > 3

    @property
    def split(self) -> int:
        """The first row of the second side."""
        return int(self.bounds[self.second.min()])

    def members(self, usable: Ints) -> Ints:
        """The `usable` units of the first side and then of the second, without any whose pair is not."""
        kept = [np.isin(side, usable) for side in (self.first, self.second)]
        first, second = [kept[0] & kept[1]] * 2 if self.paired else kept
        sides = self.first[first], self.second[second]
        return np.concatenate([check_enough(side, "the subjects of a side") for side in sides])


@with_shared_docs(SHARED_DOCS)
def compare(
    data: Data,
    other: Data | None = None,
    *,
    at: Any = None,
    paired: bool = False,
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Test whether two sides have different networks, and find the edges that differ.

    Both sides get the same preparation and lags. Where they have subjects, those are the units of the tests.

    Parameters
    ----------
    data : DataFrame, array, path, list or mapping
        The first side: one table, or subjects in any form that `group` takes. With `at`, both sides.
    other : DataFrame, array, path, list or mapping, optional
        The second side, in the same form.
    at : time, optional
        In place of `other`, the time at which the second side begins, or its row if the data has no times. Subjects
        who share a clock are each cut there, and paired. Choose it without looking at the data, or use `segment`.
    paired : bool, default False
        Whether both sides have the same subjects. They are matched by name, or in order if no name is on both sides.
    fdr : float, default 0.05
        At most this share of the edges of each kind, and of the listed changes, is expected to be false.
    inputs : str, list, table or tuple, optional
        Series that drive the others and get no equation: names of columns, a table that both sides share, or a tuple
        with each side's own. Each side has its own effects, which are allowed for and not compared.
    random_state : int, default 0
        The seed of the permutations.

    Returns
    -------
    Comparison
        The `p_value` of any difference in the edges, the `tests` by kind, the `changes`, and the two `networks`.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.jumping(n_series=5, rows=800, breaks=[400])
    >>> tvnets.compare(made.data, at=400).p_value < 0.01
    True
    >>> people = tvnets.simulate.group(n_series=5, rows=100, subjects=20).recordings
    >>> tvnets.compare(people[:10], people[10:]).p_value < 0.05
    False
    """
    call, options = call_text(compare, locals()), SharedOptions.of(locals())
    if (other is None) == (at is None):
        raise DataError("Give either two sides, as in compare(a, b), or one and a time, as in compare(data, at=time).")
    with using_threads(n_jobs):
        if other is None:
            table = read_subjects(data, inputs, read_options)
            design_of = partial(_cut, at=at)
        else:
            is_pair = isinstance(inputs, tuple) and len(inputs) == 2 and not input_names(inputs)
            own = inputs if is_pair else (inputs, inputs)
            first, second = _read_side("a", data, own[0], read_options), _read_side("b", other, own[1], read_options)
            table = one_table({"a": first, "b": second})
            design_of = partial(_joined, first=first, second=second, paired=paired)
        design = design_of(table)
        given = _rows_of_second(table, design)
        if paired and not design.has_subjects:
            raise DataError("paired=True needs subjects on both sides, and each side is one recording. Drop it.")
        prepared = _prepared(table, options, design)
        design = design_of(prepared.table)  # which may have lost rows that repeat others
        if given and not _rows_of_second(prepared.table, design):
            raise DataError("The second side only repeats rows of the first. Give two sides that share no rows.")
        if prepared.panel.n_series < 2:
            raise DataError("compare needs at least two series.")
        units: tuple[int, ...] = ()
        if design.has_subjects:
            prepared, cohort = fit_cohort(prepared, design.bounds, design.members)
            found, units, notes = _of_subjects(prepared, cohort, design)
        else:
            found, notes = _of_rows(prepared, design)

        context = prepared.context(call, notes)
        spans, split = _spans(design), design.split
        sides = [rows_of(prepared.panel, design.bounds, side) for side in (design.first, design.second)]
        estimates = list(map(prepared.reported, found.estimates, sides))
        changes = list(reported_changes(found.changes, *estimates) if prepared.prewhitening else found.changes)
        changes = [replace(one, row=split) for one in (*changes, *_long_run_changes(estimates, changes))]
        contexts = [context_of_rows(context, prepared.table, *span) for span in spans] if spans else [context] * 2
        networks = tuple(Network(*parts) for parts in zip(estimates, contexts, strict=True))
        row = split if other is None else None
        return Comparison(
            networks, context, found.p_value, found.tests, found.series, tuple(changes), units, design.paired, row
        )


def _read_side(name: str, data: Data, inputs: Any, read_options: Mapping[str, Any] | None) -> Table:
    try:
        return read_subjects(data, inputs, read_options)
    except DataError as error:
        raise DataError(f"In side {name}: {error}") from error


def _prepared(table: Table, options: SharedOptions, design: _Design) -> PreparedData:
    def prepare(table: Table) -> PreparedData:
        if design.has_subjects:
            return prepare_subjects(table, options, [start for start, _ in _spans(design)[1:]])
        return prepare_sides(table, options, design.split)

    prepared = prepare(table)
    shared = with_shared_gaps(table, design.bounds, design.first, design.second) if prepared.prewhitening else table
    return prepared if shared is table else prepare(shared)


def _long_run_changes(estimates: list[Estimate], direct: list[Change]) -> Iterator[Change]:
    """Those at a series that has a `direct` change. Elsewhere the sides differ only in which edges each could prove."""
    moved = {series for change in direct for series in (change.source, change.target)}
    return (one for one in next(long_run_changes(estimates, [(0, 0, 1)])) if moved & {one.source, one.target})


def _joined(table: Table, first: Table, second: Table, paired: bool) -> _Design:
    counts = len(first.recording_starts), len(second.recording_starts)
    if min(counts) == 1 < max(counts):
        raise DataError(
            f"One side has {max(counts):,} subjects and the other is one recording, which cannot show how its "
            "subjects vary. Give subjects on both sides, or one table on each."
        )
    order = np.arange(counts[1])
    if paired and (shared := set(first.recordings) & set(second.recordings)) and len(shared) == max(counts):
        order = np.array([second.recordings.index(name) for name in first.recordings])
    elif paired and (shared or counts[0] != counts[1]):
        odd = sorted(set(first.recordings) ^ set(second.recordings), key=str)
        raise DataError(f"paired=True needs the same subjects on both sides, and only one side has {listed(odd)}.")
    return _Design(bounds_of(table), np.arange(counts[0]), counts[0] + order, paired)


def _cut(table: Table, at: Any) -> _Design:
    """Recordings that follow one another in time are one record. Those that share a clock are each cut at `at`."""
    bounds, times = bounds_of(table), table.times
    bounds = bounds[[0, -1]] if times.is_monotonic_increasing and times.is_unique else bounds
    starts, stops = bounds[:-1], bounds[1:]
    cuts = starts + [first_row_from(times[start:stop], at) for start, stop in zip(starts, stops, strict=True)]
    if not ((starts < cuts) & (cuts < stops)).any():
        raise DataError(f"at={at!r} leaves one side no rows: the times run from {times[0]} to {times[stops[0] - 1]}.")
    units = 2 * np.arange(len(cuts))
    return _Design(np.append(np.column_stack([starts, cuts]), bounds[-1]), units, units + 1, len(cuts) > 1)


def _rows_of_second(table: Table, design: _Design) -> int:
    """From the second side's first row on, those that have a past."""
    return table.panel.between(design.split, table.panel.stop).usable(1)


def _spans(design: _Design) -> list[tuple[int, int]]:
    """The rows of each side, unless the sides take turns."""
    if design.first.max() > design.second.min():
        return []
    return [(0, design.split), (design.split, int(design.bounds[-1]))]


def _of_subjects(
    prepared: PreparedData, cohort: Cohort, design: _Design
) -> tuple[Differences, tuple[int, ...], list[str]]:
    """The differences, the number of subjects on each side, and notes."""
    members, options, notes = cohort.members, prepared.options, prepared.notes_on(cohort.pilot, takes_factors=False)
    sides = Sides(np.isin(members, design.second), design.paired)
    first, second = np.bincount(sides.second).tolist()
    if left_out := np.setdiff1d(np.append(design.first, design.second), members).tolist():
        owners = np.searchsorted(prepared.table.recording_starts, design.bounds[left_out], side="right") - 1
        names = dict.fromkeys(prepared.table.recordings[k] for k in owners)
        notes.append(f"These subjects were left out, since they or their pairs have too few rows: {listed(names)}.")
    ways = 2 ** (first - 1) if design.paired else comb(first + second, first) // (1 + (first == second))
    if ways <= 1 / LEVEL:
        notes.append(f"With so few subjects, no p-value of the overall tests can be under {1 / ways:.2g}.")
    means = means_between(prepared, design.bounds)[members]
    _check_seen(prepared, means[:first], means[first:])
    return between_groups(cohort, sides, means, options.fdr, options.random_state), (first, second), notes


def _check_seen(prepared: PreparedData, *means: Floats) -> None:
    """A series that one side lacks would change the edges among the others there."""
    for side, own in zip(("first", "second"), means, strict=True):
        if len(unseen := prepared.preprocessed.recipe.kept[np.isnan(own).all(axis=0)]):
            names = listed(prepared.table.names[k] for k in unseen)
            raise DataError(f"The {side} side has no usable value of series {names}. Leave that out with `exclude`.")


def _of_rows(prepared: PreparedData, design: _Design) -> tuple[Differences, list[str]]:
    panel, options, fits = prepared.panel, prepared.options, []
    parts = [panel.between(*span) for span in _spans(design)]
    for name, part in zip(("first", "second"), parts, strict=True):
        try:
            fit = fit_em(part, prepared.lags, default_solver(options.fdr))
        except DataError as error:
            raise DataError(f"On the {name} side: {error}") from error
        fits.append(replace(fit, estimate=with_residuals(fit.estimate, fit.moments)))
    bounds = stretch_bounds(parts)
    means = means_between(prepared, np.append(bounds[0], bounds[1][1:]))
    _check_seen(prepared, *np.split(means, [len(bounds[0]) - 1]))
    pilot = fit_em(panel, prepared.lags, default_solver(options.fdr))
    found = between_stretches(panel, pilot, fits, bounds, means, options.fdr, options.random_state)
    return found, prepared.notes_on(pilot, takes_factors=False)
