"""Networks over time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.events import Break, Change
from tvnets.core.model import Estimate
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.bands import Bands
from tvnets.results.break_tables import when_columns
from tvnets.results.connectedness import over_time
from tvnets.results.context import Context
from tvnets.results.decomposition import Decomposition, Groups
from tvnets.results.edges import edge_columns, find_edges
from tvnets.results.input_tables import effects_table
from tvnets.results.lookup import find_row
from tvnets.results.network import Network
from tvnets.results.network_list import Networks
from tvnets.results.network_measures import MEASURE_DOCS
from tvnets.results.result import views
from tvnets.results.saving import BREAKS, CHANGES, CONTEXT, SCORES
from tvnets.results.score_tables import RowScores
from tvnets.results.series_events import SeriesEvents
from tvnets.results.store import Store


class NetworkSeries(SeriesEvents):
    """A network that changes.

    `tvnets.segment`, `tvnets.smooth` and `tvnets.track` return one. Each network is in force from its row up to the
    next one's. Rows count from 0 in the table that `tvnets.read` gives.

    Attributes
    ----------
    networks : sequence of Network
        All the networks, in order.
    rows, times
        The row at which each starts, and its label.
    breaks : DataFrame
        One row per break or alarm.
    scores, contributions : DataFrame
        From `track`: each row's score, and the series' shares of it.
    outliers : DataFrame
        The spikes, jumps, shocks and stuck stretches in the data.
    names, transforms
        The series, and what was done to each.

    Examples
    --------
    >>> import numpy as np
    >>> import tvnets
    >>> data = np.random.default_rng(0).standard_normal((600, 3))
    >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
    >>> history = tvnets.segment(data)
    >>> [len(network.edges()) for network in history.networks]
    [0, 1]
    """

    def __init__(
        self,
        estimates: Store | Iterable[Estimate],
        rows: Iterable[int],
        context: Context,
        breaks: Iterable[Break] | None = None,
        changes: Iterable[Change] | None = None,
        scores: RowScores | None = None,
    ) -> None:
        self.store = estimates.frozen() if isinstance(estimates, Store) else Store(estimates, all_tests=True)
        self._rows = np.fromiter(rows, dtype=np.int64)
        if not 0 < len(self._rows) == len(self.store):
            raise ValueError(
                f"A series needs a row for each estimate, and has {len(self._rows)} for {len(self.store)}."
            )
        if not len(context.times):
            context = replace(context, times=pd.RangeIndex(self._rows[-1] + 1))
        self.context = context
        self.found_breaks = None if breaks is None else tuple(breaks)  # None if the method does not look for any
        self.found_changes = tuple(changes or ())
        self.row_scores = scores

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        breaks = "" if self.found_breaks is None else f", breaks={len(self.found_breaks)}"
        rows, series = self.context.n_rows, len(self.context.names)
        return f"<NetworkSeries of {series:,} series over {rows:,} rows: networks={len(self)}{breaks}>"

    @property
    def networks(self) -> Networks:
        """All the networks, in order."""
        return Networks(self.store, self.context, self._rows, range(len(self)))

    @property
    def rows(self) -> Ints:
        """The row at which each network starts."""
        return self._rows.copy()

    @property
    def times(self) -> pd.Index:
        """The label of the row at which each network starts."""
        return self.context.time_of(self._rows)

    def at(self, time: Any = None, *, row: int | None = None, recording: Hashable | None = None) -> Network:
        """Pick the network in force at a time, or at a position.

        Parameters
        ----------
        time : label or str, optional
            A label of the data's index, or text for one. The last row at or before it is used.
        row : int, optional
            A position instead. A negative one counts from the end.
        recording : hashable, optional
            Where recordings follow one another, the one within which `time` or `row` counts.

        Returns
        -------
        Network
            The last one that starts at or before that row.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((600, 3))
        >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
        >>> history = tvnets.segment(data)
        >>> len(history.at(row=100).edges()), len(history.at(row=-1).edges())
        (0, 1)
        """
        row, first = find_row(self.context, time, row, recording), int(self._rows[0])
        if row < first:
            raise DataError(
                f"There is no network at row {row}: too few rows had come by then. "
                f"The first is at row {first} ({self.times[0]}), so ask for that or a later one."
            )
        return self.networks[int(np.searchsorted(self._rows, row, side="right")) - 1]

    def edges(self, kind: str = "granger") -> pd.DataFrame:
        """List every network's edges in one table.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            The `row` and `time` at which the network starts, and the columns of `Network.edges`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((600, 3))
        >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
        >>> history = tvnets.segment(data)
        >>> history.edges()[["source", "target"]]
           source  target
        0       0       1
        """
        edges = find_edges(self.store.stacks(self.context.kept), kind)
        return pd.DataFrame(self._when(edges.network) | edge_columns(edges, self.context), copy=False)

    def input_effects(self) -> pd.DataFrame:
        """List every network's effects of inputs in one table.

        Returns
        -------
        DataFrame
            The `row` and `time` at which the network starts, and the columns of `Network.input_effects`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data, stimulus = np.random.default_rng(0).standard_normal((1000, 3)), np.arange(1000) // 20 % 2
        >>> data[:, 1] += 2 * stimulus
        >>> tvnets.segment(data, inputs=stimulus).input_effects()["weight"].abs().round().tolist()
        [0.0, 2.0, 0.0]
        """
        kept = [(recipe or self.context).kept for recipe in self.store.recipes]
        networks, table = effects_table(self.store.input_effects(), kept, self.context)
        return pd.concat([pd.DataFrame(self._when(networks)), table], axis=1)

    @with_shared_docs(MEASURE_DOCS)
    def connectedness(
        self,
        horizon: int | None = None,
        method: str = "generalized",
        *,
        bands: Bands | None = None,
        periods: Bands | None = None,
        sampling_rate: float | None = None,
        groups: Groups | None = None,
        interval: bool = False,
        pairwise: bool = False,
    ) -> pd.DataFrame:
        """Give `Network.connectedness` for every network.

        Parameters
        ----------
        pairwise : bool
            Give a row for each pair of series, and not for each series.

        Returns
        -------
        DataFrame
            `row`, `time`, `series`, `to_others`, `from_others`, `net` and the network's `total`. With `pairwise`:
            `row`, `time`, `source`, `target`, `share` and `net`. With bands there is also `band`, where `"all"` is
            the whole, and an unstable network has NaN. With `interval`, each measure also has columns that end in
            `_low` and `_high`.

        References
        ----------
        Diebold, F. X. and Yilmaz, K. (2012). Better to give than to receive: predictive directional measurement of
        volatility spillovers. International Journal of Forecasting 28, 57–66.

        Baruník, J. and Křehlík, T. (2018). Measuring the frequency dynamics of financial connectedness and systemic
        risk. Journal of Financial Econometrics 16, 271–296.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((600, 3))
        >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
        >>> history = tvnets.segment(data)
        >>> before, after = history.connectedness().groupby("row")["total"].first()
        >>> after > before
        True
        """
        decomposition = Decomposition.of(self.context, horizon, method, bands, periods, sampling_rate, groups)
        return self._connectedness(decomposition, bool(interval), bool(pairwise))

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
        >>> data = tvnets.simulate.stationary(3, 500).data
        >>> history = tvnets.track(data, every=200)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     history.save(f"{folder}/history.npz")
        ...     tvnets.load(f"{folder}/history.npz").rows.tolist()
        [95, 200, 400, 499]
        """
        content = {
            "context": CONTEXT.dump(self.context),
            "store": self.store.to_content(),
            "rows": self._rows,
            "breaks": BREAKS.dump(self.found_breaks),
            "changes": CHANGES.dump(self.found_changes),
            "scores": SCORES.dump(self.row_scores),
        }
        archive.write(path, "series", content)

    def plot(
        self,
        kind: str = "granger",
        view: str | None = None,
        *,
        at: Any = None,
        row: Any = None,
        max_edges: int | None = None,
        positions: Any = None,
        **options: Any,
    ) -> Any:
        """Draw how the network changes.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge, for the views that show edges.
        view : str, optional
            `"breaks"` (the series under their breaks), `"timeline"` (the leading edges), or `"graph"` or `"matrix"` (a
            panel for each of several times). For connectedness: `"connectedness"` (the total), `"bands"`,
            `"directional"` (to, from and net) or `"net"` (a stripe for each series). From `track`,
            `"scores"`, and from `states`, `"states"`.
            Or any other view of `Network.plot`, for one time or the last. The default suits the result.
        at : label, list or mapping, optional
            The time of the panel, a list of them, or a mapping from headings to them.
        row : int, list or mapping, optional
            The same, by row number.
        max_edges : int, optional
            The most edges in a panel or in the timeline.
        positions : mapping, optional
            Each series' (x, y) in a graph, as on a scalp or a map.
        **options
            For a view of the whole model, the options of its measure, such as `horizon`. A grid also takes the
            `sources` and `targets` to show, and `"spectra"` a `measure`: `"granger"`, `"pdc"` or `"dtf"`.
            A graph takes `groups`, a mapping from each series to its group, and colours the nodes by it.

        Returns
        -------
        Altair chart
            A notebook shows it, and its `save` writes it.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(3, 500).data
        >>> history = tvnets.track(data, every=200)
        >>> chart = history.plot(row={"early": 100, "late": 499})
        """
        return views("charts").plot_series(
            self, kind, view, at=at, row=row, max_edges=max_edges, positions=positions, **options
        )

    def _connectedness(self, decomposition: Decomposition, interval: bool, pairwise: bool) -> pd.DataFrame:
        return over_time(self.networks.whole_systems(interval), len(self), self._when, decomposition, pairwise)

    def _when(self, networks: Ints) -> dict[str, Any]:
        return {name: column[networks] for name, column in when_columns(self._rows, self.context).items()}


def load_series(content: Mapping[str, Any]) -> NetworkSeries:
    store, context = Store.from_content(content["store"]), CONTEXT.load(content["context"])
    breaks, changes = BREAKS.load(content["breaks"]), CHANGES.load(content["changes"])
    return NetworkSeries(store, content["rows"], context, breaks, changes, SCORES.load(content["scores"]))
