"""A network at each time, from only the rows up to that time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tvnets.api.options import SHARED_DOCS, Data, call_text
from tvnets.api.reference import read_reference
from tvnets.api.tracker import TRACKING_DOCS, Tracker, stream_of
from tvnets.core.arrays import Floats
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.linalg import JITTER
from tvnets.core.progress import steps
from tvnets.core.threads import using_threads
from tvnets.data.lengths import Length, as_length, rows_in
from tvnets.data.limits import check_size
from tvnets.data.panel import Block, Panel
from tvnets.data.source import Task
from tvnets.data.table import Table
from tvnets.io.inputs import table_with_inputs
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.transforms import Transform
from tvnets.results.context import Context
from tvnets.results.score_tables import RowScores
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store
from tvnets.tracking.alarms import Alarm
from tvnets.tracking.reselection import asked_forms
from tvnets.tracking.settings import FALSE_ALARM_EVERY, LEAST_WARM_UP, WARM_UP
from tvnets.tracking.state import BLOCK
from tvnets.tracking.stream import Stream
from tvnets.tracking.watching.watch import SHARES, Findings

CHUNK = 2048  # rows read at a time
NETWORKS = 256  # stored by default each time that the rows double
MOST_SHARES = 2**25  # cells of contributions, 134 MB; of a larger table, only the last rows' are kept


@with_shared_docs(SHARED_DOCS, TRACKING_DOCS)
def track(
    data: Data,
    *,
    reference: Data | None = None,
    method: str = "subset",
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    factors: int | str = 0,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    half_life: Length = "auto",
    every: Length | None = None,
    false_alarm_every: float = FALSE_ALARM_EVERY,
    refit: str | None = None,
    warm_up: int = WARM_UP,
    align: bool | None = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> NetworkSeries:
    """Follow a changing network as it would have been seen live: no estimate or alarm uses a later row.

    Use it for backtests and monitoring. With hindsight, `segment` and `smooth` are more accurate.

    Parameters
    ----------
    data : DataFrame, array or path
        A table with time down the rows and a column for each series. Separate recordings of one system come as a list
        of tables, or as a 3-D array (recordings, rows, series), and follow one another.
    every : int or duration, optional
        The step between stored networks. By default 16 rows, and more as they go on.
    align : bool, optional
        Whether recordings are trials on one clock, so that the response they share is removed. By default only those of
        a 3-D array are.

    Returns
    -------
    NetworkSeries
        The networks from the end of the warm-up on, with the alarms as `breaks`, and every row's `scores` and
        `contributions`.

    References
    ----------
    Zaman et al., on online topology identification from vector autoregressive time series.

    Examples
    --------
    >>> import numpy as np
    >>> import tvnets
    >>> data = np.random.default_rng(0).standard_normal((600, 3))
    >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
    >>> history = tvnets.track(data)
    >>> history.breaks["raised"].between(300, 450).tolist()
    [True]
    >>> history.at(row=-1).edges()[["source", "target"]].head(1)
       source  target
    0       0       1
    """
    call = call_text(track, locals())
    tracker = Tracker(
        lags,
        half_life,
        method,
        max_lags=max_lags,
        transform=transform,
        fdr=fdr,
        factors=factors,
        forbid=forbid,
        require=require,
        refit=refit,
        false_alarm_every=false_alarm_every,
        warm_up=warm_up,
        random_state=random_state,
        n_jobs=1,
    )
    stream = stream_of(tracker)
    spacing = None if every is None else as_length("every", every)
    with using_threads(n_jobs):
        table = _in_sequence(table_with_inputs(data, inputs, align=align, read_options=read_options))
        _check_length(table, warm_up)
        stream.use_codes(table.codes)
        if table.inputs:
            stream.settings, stream.planned = replace(stream.settings, inputs=table.inputs.names), table.inputs
        if reference is not None:
            stream.reference = read_reference(reference, stream.settings, read_options)
        step = None if spacing is None else rows_in("every", spacing, table.times[:warm_up])
        history = _History(step, _blank_scores(table.panel.stop, len(table.names)))
        for start, values in _chunks(table):
            asked_forms(stream.settings, table.names, values)  # a table can be corrected, so it is refused as by fit
            history.follow(stream, table, start, values)
        return history.series(stream, table, call, keep_data)


@dataclass
class _History:
    every: int | None
    scores: RowScores
    store: Store = field(default_factory=Store)
    rows: list[int] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    recipe: Recipe | None = None

    def follow(self, stream: Stream, table: Table, start: int, values: Floats) -> None:
        """A network stays in force until the next block is complete, so each is stored for the rows that it covers."""
        times = None if isinstance(table.times, pd.RangeIndex) else table.times[start : start + len(values)]
        end = table.panel.stop
        for findings in stream.follow(table.names, values, times, start > 0 and start in table.recording_starts):
            self._note(findings)
            row = stream.n_rows - 1
            if not stream.rows_to_go:
                first = max(row, self.rows[-1] + 1) if self.rows else row
                wanted = self._wanted(first, min(stream.next_stop - 1, end), len(table.names))
                self._keep(stream, wanted if self.rows else sorted({row, *wanted}))

    def series(self, stream: Stream, table: Table, call: str, keep_data: bool) -> NetworkSeries:
        if not self.rows:
            stream.current()  # which says why there is no network
        if self.rows[-1] < table.panel.stop - 1 and not stream.rows_to_go:
            self._keep(stream, [table.panel.stop - 1])
        self._note(stream.pending())
        assert self.recipe
        everyone, lags = np.arange(len(table.names)), stream.lags
        context = Context.of_table(
            table, self.recipe, everyone, stream.outliers().records, call, stream.notes(), keep_data, lags
        )
        changes = [change for alarm in self.alarms for change in alarm.changes]
        breaks = [alarm.found for alarm in self.alarms]
        return NetworkSeries(self.store, self.rows, context, breaks, changes, self.scores)

    def _note(self, findings: Findings | None) -> None:
        if not findings:
            return
        (first, scored, alarms, _), scores, shares = findings, self.scores.scores, self.scores.shares
        self.alarms += alarms
        scores[first : first + len(scored)] = scored[:, : SHARES.start]
        if (stop := first + len(scored) - len(scores) + len(shares)) > 0:
            shares[max(stop - len(scored), 0) : stop] = scored[-stop:, SHARES]

    def _wanted(self, start: int, stop: int, n_series: int) -> list[int]:
        if self.every:
            return list(range(start + -start % self.every, stop, self.every))
        spacing = BLOCK << (max(start // (2 * NETWORKS), n_series // 4) // BLOCK).bit_length()
        return list(range(start + (-1 - start) % spacing, stop, spacing))

    def _keep(self, stream: Stream, rows: list[int]) -> None:
        if not rows:
            return
        estimate, self.recipe = stream.current()
        for _ in rows:
            self.store.append(estimate, self.recipe)
        self.rows += rows


def _blank_scores(rows: int, n_series: int) -> RowScores:
    shapes = (rows, SHARES.start), (min(rows, MOST_SHARES // n_series), n_series)
    return RowScores(*(np.empty(shape, np.float32) for shape in shapes))


def _check_length(table: Table, warm_up: int) -> None:
    rows = table.panel.n_rows
    check_size(len(table.names), 1, rows)
    if rows < warm_up:
        way_out = "Lower warm_up, or use fit." if rows >= LEAST_WARM_UP else "Give more rows."
        raise DataError(f"The table has {rows:,} rows, and the first network needs {warm_up:,}. {way_out}")


def _chunks(table: Table) -> Iterator[tuple[int, Floats]]:
    """The rows in order, cut where a recording starts."""
    cuts = np.union1d(table.recording_starts, [*range(0, table.panel.stop, CHUNK), table.panel.stop]).tolist()
    tasks = [Task(start, stop, _only_trial) for start, stop in pairwise(cuts)]
    return zip(cuts, steps(table.panel.source.run(tasks), "Tracking", len(tasks)), strict=False)


def _only_trial(values: Floats) -> Floats:
    return np.asarray(values[0], dtype=float)


def _in_sequence(table: Table) -> Table:
    """Aligned trials one after another, each less the response of those before it."""
    panel = table.panel
    if panel.n_trials == 1:
        return table
    values = np.concatenate(list(panel.map(_own_rows, 0)), axis=1)
    if table.inputs:  # the same contrasts of them keep the model as it is
        values = np.concatenate([values, table.inputs.values], axis=2)
    seen = ~np.isnan(values)
    earlier = np.cumsum(seen, axis=0) - seen
    response = (np.nancumsum(values, axis=0) - np.where(seen, values, 0)) / np.maximum(earlier, 1)
    # These are Helmert's contrasts: scaled so, they are uncorrelated and as large as the trials' own noise.
    values = np.where(earlier > 0, (values - response) * np.sqrt(earlier / (earlier + 1)), np.nan)
    trials, rows = np.nonzero(panel.valid_lags >= 0)
    series, inputs = np.split(values[trials, rows], [panel.n_series], axis=1)
    if table.inputs:
        for k in np.flatnonzero(
            ~(np.abs(inputs) > JITTER * np.nanmax(np.abs(table.inputs.values), axis=(0, 1))).any(axis=0)
        ).tolist():
            raise DataError(
                f"Input {table.inputs.names[k]!r} is the same in every trial, so its effect is the response that the "
                "trials share, which is taken out. Leave it out, or use align=False."
            )
    note = "Each trial had the mean of the earlier ones taken out, so the first serves only as a baseline."
    return replace(
        table,
        times=table.times[rows],
        panel=Panel.of(np.ascontiguousarray(series), panel.valid_lags[trials, rows]),
        recording_starts=np.searchsorted(trials, np.arange(panel.n_trials)),
        notes=(*table.notes, note),
        inputs=table.inputs and replace(table.inputs, values=inputs[None]),
    )


def _own_rows(block: Block) -> Floats:
    return block.values[:, block.own]
