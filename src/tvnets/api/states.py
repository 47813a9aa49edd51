"""A few networks that keep coming back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from tvnets.api.batch import BatchFit
from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import PreparedData, prepare_data
from tvnets.changepoint.changes import find_changes
from tvnets.core.arrays import Ints
from tvnets.core.checks import whole_or_auto
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.events import Change
from tvnets.core.model import Estimate
from tvnets.core.progress import steps
from tvnets.core.threads import using_threads
from tvnets.data.lengths import Length, as_length, rows_in
from tvnets.estimators.registry import methods_of
from tvnets.fitting.em import RobustFit
from tvnets.fitting.factors import default_solver, factor_free_moments
from tvnets.fitting.reporting import reported_changes
from tvnets.preprocessing.transforms import Transform
from tvnets.results.recurring import RecurringStates
from tvnets.results.segmented import long_run_changes
from tvnets.results.store import Store
from tvnets.switching.labelling import Labelling, label_rows, rows_of_states
from tvnets.switching.sampling import StateSample, finely_sampled
from tvnets.switching.search import MOST_STATES
from tvnets.switching.state import least_rows

UNLIKE = 1.5  # recordings' gains; a filter's floor suits one size, and from here on others would seem another network
OUTER = 0.1  # of a state's rows, at either end


@with_shared_docs(SHARED_DOCS)
def states(
    data: Data,
    *,
    n_states: int | str = "auto",
    min_length: Length | None = None,
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    factors: int | str = 0,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> RecurringStates:
    """Find a few networks that keep coming back, and when each holds. If they do not return, use `segment`.

    Several recordings share their states, and each has its own path through them.

    Parameters
    ----------
    n_states : int or "auto", default "auto"
        How many states. `"auto"` finds from 1 to 12. A spell in which series are only louder is no state.
    min_length : int or duration, optional
        The shortest visit, in rows or as a duration such as `"2s"`. Give it for states that last although faster
        phases run within them, as steps do within a walk. The ends of a recording may cut a visit shorter.

    Returns
    -------
    RecurringStates
        A `NetworkSeries` that also has the `states`, each row's `labels` and `probabilities`, and `classify`.

    References
    ----------
    Hamilton, J. D. (1989). A new approach to the economic analysis of nonstationary time series and the business
    cycle. Econometrica 57, 357–384.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.switching(n_series=6, rows=2000, n_states=2)
    >>> found = tvnets.states(made.data)
    >>> len(found.states), found.labels.shape
    (2, (2000,))
    """
    call, options = call_text(states, locals()), replace(SharedOptions.of(locals()), align=False)
    count = whole_or_auto("n_states", n_states, 1)
    if min_length is not None:
        as_length("min_length", min_length)
    with using_threads(n_jobs):
        prepared = prepare_data(data, options, method := methods_of("fit")[0], unlike=UNLIKE)
        shortest = 1 if min_length is None else rows_in("min_length", min_length, prepared.table.times)
        _check_room(prepared, count, shortest)
        prepared, found = _labelled(prepared, count, shortest)
        panels = rows_of_states(finely_sampled(prepared.panel, shortest), found.probabilities, prepared.lags)
        fits = [
            BatchFit.of(replace(prepared, panel=rows), method, None).allowing_for_recordings()
            for rows in steps(panels, "Fitting states", len(panels))
        ]
        estimates = [fit.reported() for fit in fits]
        changes = _changes(prepared, found, [fit.pilot for fit in fits], estimates)
        context = fits[0].data.context(call, [*_notes(found, count), *prepared.notes_on(fits[0].pilot)])
        return RecurringStates(Store(estimates, all_tests=True), found, changes, context)


def _labelled(prepared: PreparedData, count: int | None, shortest: int) -> tuple[PreparedData, Labelling]:
    """With the lag order of the states."""
    panel, given = prepared.preprocessed.panel, prepared.options.lags
    lags = prepared.lags
    if given:  # they cap the networks, but what they leave of a filtered series' own past must not become states
        prepared = prepared.prewhitened()
    solver, starts = default_solver(prepared.options.fdr, prepared.factors), prepared.table.recording_starts
    sample = StateSample.of(panel, starts, prepared.prewhitening, lags, shortest, solver)
    model, lags = sample.model(count, lags, given or prepared.preprocessed.least_lags)
    return prepared if given else replace(prepared, lags=lags), label_rows(
        panel, starts, replace(model, gains=prepared.gains), lags
    )


def _check_room(prepared: PreparedData, count: int | None, shortest: int) -> None:
    rows, each = prepared.panel.usable(prepared.lags), max(least_rows(prepared.lags), shortest)
    if count and count > 1 and rows < count * each:
        raise DataError(
            f"{count} states of at least {each:,} rows need {count * each:,} usable rows, and there are {rows:,}. "
            "Ask for fewer states, or a shorter min_length."
        )


def _changes(
    prepared: PreparedData, found: Labelling, fits: list[RobustFit], estimates: list[Estimate]
) -> list[list[Change]]:
    """For each pair of states, dated at the second's first row."""
    firsts = [int((found.labels == k).argmax()) for k in range(len(fits))]
    pairs, changes = [(firsts[b], a, b) for a, b in combinations(range(len(fits)), 2)], []
    factors = prepared.factors
    moments = [factor_free_moments(fit.moments, fit.estimate, factors) if factors else fit.moments for fit in fits]
    for (row, a, b), long_run in zip(pairs, long_run_changes(estimates, pairs), strict=True):
        direct = find_changes(row, [fits[a], fits[b]], [moments[a], moments[b]], prepared.options.fdr)
        shown = reported_changes(direct, estimates[a], estimates[b]) if prepared.may_lose_edges else direct
        changes.append([*shown, *long_run])
    return changes


def _follow_one_another(labels: Ints) -> bool:
    """Whether no two states' stretches overlap, apart from their outer rows, where neighbours in a drift take turns."""
    spans = sorted(np.quantile(np.flatnonzero(labels == k), [OUTER, 1 - OUTER]).tolist() for k in np.unique(labels))
    return bool((np.diff(np.ravel(spans)) >= 0).all())


def _notes(found: Labelling, asked: int | None) -> list[str]:
    notes, count = [], len(found.distances)
    if asked and count < asked:
        notes.append(f"Only {count} of the {asked} states that were asked for had enough rows for a network.")
    if not asked and count == MOST_STATES:
        notes.append(
            f"The search stopped at {count} states. Give n_states for another number, or min_length for longer visits."
        )
    if count > 1 and _follow_one_another(found.labels):
        notes.append(
            "The states follow one another and hardly come back, so they may be stages of a drift, or regimes. "
            "`smooth` follows a drift, and `segment` tests for breaks."
        )
    if found.model.marginals and count > 1:
        notes.append(
            "Phases shorter than min_length run within the states, so states were also told apart by the level and "
            "spread of the series."
        )
    if found.model.pooled.garch and count > 1:
        notes.append("Each series' volatility was divided out before rows were given to states.")
    return notes
