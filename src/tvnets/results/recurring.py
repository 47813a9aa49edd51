"""Networks that come back."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.events import Change
from tvnets.data.limits import check_memory
from tvnets.data.panel import Block
from tvnets.fitting.gains import Gains
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.break_tables import changes_table
from tvnets.results.codec import Each, Record
from tvnets.results.context import Context
from tvnets.results.decomposition import Decomposition
from tvnets.results.edges import check_kind
from tvnets.results.history import History
from tvnets.results.network import Network
from tvnets.results.network_list import Networks
from tvnets.results.saving import CHANGES, CONTEXT, GARCH, MODEL, PREWHITENING
from tvnets.results.series import NetworkSeries
from tvnets.results.store import Store
from tvnets.results.visits import occupancy_table, switches, visit_starts
from tvnets.switching.chain import Chain
from tvnets.switching.densities import Equations
from tvnets.switching.labelling import Labelling
from tvnets.switching.model import Pooled, SwitchingModel

EQUATIONS = Record(Equations, "input_coef", model=MODEL)
LABELLING = Record(
    Labelling,
    "probabilities labels distances",
    model=Record(
        SwitchingModel,
        "df",
        pooled=Record(Pooled, "mean held", equations=EQUATIONS, prewhitening=PREWHITENING, garch=GARCH),
        autoregressions=Each(EQUATIONS),
        marginals=Each(EQUATIONS),
        gains=Record(Gains, "starts factors centres levels scales"),
        chain=Record(Chain, "moves first min_length"),
    ),
)


class RecurringStates(NetworkSeries):
    """A few networks, and the rows in which each holds.

    `tvnets.states` returns one. It is a `NetworkSeries` with a network for each visit to a state, whose `breaks` are
    the switches. States are numbered from 0, and the one with the most rows comes first.

    Attributes
    ----------
    states : list of Network
        Each is fitted on all of its visits together.
    labels : ndarray of int
        The state of each row.
    probabilities : DataFrame
        For each row, the chance of each state, given all the rows.
    transitions : DataFrame
        The chance that the state in each row is followed by that in each column, one row later.
    occupancy : DataFrame
        Each state's `share` of the rows, its `visits` and their `mean_stay` in rows, by `recording` if there are
        several.

    Examples
    --------
    >>> import tvnets
    >>> found = tvnets.states(tvnets.simulate.switching(n_series=6, rows=2000, n_states=2).data)
    >>> found.occupancy.columns.tolist()
    ['state', 'share', 'visits', 'mean_stay']
    >>> found.states[0].granger.shape
    (6, 6)
    """

    def __init__(
        self, estimates: Store, labelling: Labelling, changes: Iterable[Iterable[Change]], context: Context
    ) -> None:
        self.state_store, self.labelling = estimates, labelling
        self.differences = dict(zip(combinations(range(len(estimates)), 2), map(tuple, changes), strict=True))
        starts, breaks = visit_starts(labelling.labels, context), switches(labelling, self.differences, context)
        super().__init__(estimates.frozen(labelling.labels[starts].tolist()), starts, context, breaks)

    def __repr__(self) -> str:
        rows, series, states = self.context.n_rows, len(self.context.names), len(self.state_store)
        return f"<RecurringStates of {series:,} series over {rows:,} rows: states={states}, visits={len(self):,}>"

    @property
    def networks(self) -> Networks:
        """The network of each visit, in order."""
        return Networks(self.store, self.context, self._rows, range(len(self)), recurring=True)

    @property
    def states(self) -> list[Network]:
        """The networks, most visited first. The `diagnostics` of each are those of its longest visit."""
        lengths, visited = np.diff(self._rows, append=self.context.n_rows), self.labelling.labels[self._rows]
        return [self.networks[int((lengths * (visited == k)).argmax())] for k in range(len(self.state_store))]

    @property
    def labels(self) -> Ints:
        """The state of each row: its likeliest, as far as `min_length` allows."""
        return self.labelling.labels.copy()

    @property
    def probabilities(self) -> pd.DataFrame:
        """For each row, by its label, the chance of each state."""
        context = self.context
        return _by_row(self.labelling.probabilities, context.times, context.recordings, context.recording_starts)

    @property
    def transitions(self) -> pd.DataFrame:
        """The chance of going from the state in each row to that in each column, in one step."""
        table = pd.DataFrame(self.labelling.model.chain.transitions)
        return table.rename_axis(index="from_state", columns="to_state")

    @property
    def occupancy(self) -> pd.DataFrame:
        """Each state's `share`, `visits` and `mean_stay`. With several recordings, a line for each `recording`."""
        return occupancy_table(self.labelling.labels, len(self.state_store), self.context)

    def changes(self, kind: str | None = None) -> pd.DataFrame:
        """List the edges that differ by a test between each two states.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}, optional
            The kind of edge. By default, all.

        Returns
        -------
        DataFrame
            `from_state`, a later `to_state`, and the columns of `NetworkSeries.changes`. `before` and `after` are the
            weights in those two, and `row` is the first of `to_state`.

        Examples
        --------
        >>> import tvnets
        >>> found = tvnets.states(tvnets.simulate.switching(n_series=6, rows=2000, n_states=2).data)
        >>> found.changes("granger")[["from_state", "to_state"]].head(1)
           from_state  to_state
        0           0         1
        """
        if kind is not None:
            check_kind(kind)
        tables = []
        for (first, second), changes in (self.differences or {(0, 0): ()}).items():
            tables.append(changes_table([change for change in changes if kind in (None, change.kind)], self.context))
            tables[-1].insert(0, "from_state", first)
            tables[-1].insert(1, "to_state", second)
        return pd.concat(tables, ignore_index=True)

    def classify(self, data: Any, inputs: Any = None) -> pd.DataFrame:
        """Give each new row the chance of each state, from that row and those before it alone.

        Parameters
        ----------
        data : DataFrame, array, path or list of them
            Rows of the same series, matched by name, or by position for an array. Each recording starts afresh, so to
            classify rows as they come, pass them with a few hundred before them.
        inputs : table, optional
            Any inputs in those rows, unless they are among the columns of `data`.

        Returns
        -------
        DataFrame
            Laid out like `probabilities`.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.switching(n_series=6, rows=2500, n_states=2).data
        >>> tvnets.states(data[:2000]).classify(data[2000:]).shape
        (500, 2)
        """
        history, model = History.of(self.context, data, inputs, align=False)[0], self.labelling.model
        values, valid_lags, columns = history.analysed(causal=True), history.valid_lags, None
        if model.gains:  # they take out a recording's level themselves
            values = history.transformed[..., history.recipe.kept] - history.deterministic()
        if (effects := model.pooled.equations.input_coef) is not None and history.inputs is not None:
            columns = history.input_columns(effects.shape[1], causal=True)
            lacking = np.isnan(columns).any(axis=2)
            valid_lags = np.where(lacking, np.minimum(valid_lags, model.pooled.equations.model.lags - 1), valid_lags)
            columns = columns.reshape(*valid_lags.shape, -1, history.inputs.shape[2])
        parts = []
        for start, stop in pairwise([*history.starts.tolist(), valid_lags.shape[1]]):
            block = Block(values[:, start:stop], valid_lags[:, start:stop], 0, 0, stop - start)
            parts.append(model.filtered(block if columns is None else replace(block, inputs=columns[:, start:stop])))
        return _by_row(np.concatenate(parts), history.times, history.recordings, history.starts)

    def save(self, path: FilePath) -> None:
        """Write one .npz file, which `tvnets.load` reads back.

        Parameters
        ----------
        path : str or path-like
            The file to write. It is replaced atomically.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> found = tvnets.states(tvnets.simulate.switching(n_series=6, rows=2000, n_states=2).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found.save(f"{folder}/states.npz")
        ...     len(tvnets.load(f"{folder}/states.npz").states)
        2
        """
        content = {
            "context": CONTEXT.dump(self.context),
            "store": self.state_store.to_content(),
            "labelling": LABELLING.dump(self.labelling),
            "changes": Each(CHANGES).dump(self.differences.values()),
        }
        archive.write(path, "states", content)

    def _connectedness(self, decomposition: Decomposition, interval: bool, pairwise: bool) -> pd.DataFrame:
        """Worked out once for each state, and repeated for its visits."""
        n = len(self.state_store)
        table = NetworkSeries(self.state_store, range(n), self.context)._connectedness(
            decomposition, interval, pairwise
        )
        lines = len(table) // n
        check_memory(16.0 * table.size / n * len(self), f"A table of {lines * len(self):,} lines", "Ask `states[k]`.")
        picked = np.add.outer(lines * self.labelling.labels[self._rows], np.arange(lines)).ravel()
        return table.take(picked).reset_index(drop=True).assign(**self._when(np.arange(len(self)).repeat(lines)))


def load_states(content: Mapping[str, Any]) -> RecurringStates:
    store, context = Store.from_content(content["store"]), CONTEXT.load(content["context"])
    return RecurringStates(store, LABELLING.load(content["labelling"]), Each(CHANGES).load(content["changes"]), context)


def _by_row(probabilities: Floats, index: pd.Index, recordings: tuple[Hashable, ...], starts: Ints) -> pd.DataFrame:
    if len(starts) > 1:
        names = pd.Index(list(recordings), tupleize_cols=False).repeat(np.diff(starts, append=len(index)))
        index = pd.MultiIndex.from_arrays([names, index], names=["recording", index.name])
    return pd.DataFrame(probabilities, index, copy=True).rename_axis(columns="state")
