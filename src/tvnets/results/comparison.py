"""Two networks, and the tests of their difference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tvnets.core.events import Change
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.break_tables import changes_table
from tvnets.results.codec import Each, Record
from tvnets.results.context import Context
from tvnets.results.edges import check_kind
from tvnets.results.network import NETWORK, Network
from tvnets.results.result import Result, views
from tvnets.results.saving import CHANGES, CONTEXT


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Whether and how two sides differ. `tvnets.compare` returns one.

    Attributes
    ----------
    p_value : float
        Of the test for any difference in the Granger or the contemporaneous network. It comes from 2,000 permutations,
        so it is at least 0.0005.
    tests : DataFrame
        A row for each `kind` of difference, with its own `p_value`: `granger` (own lags included), `contemporaneous`,
        `scale` and `level`. For the last two, `series` lists those that differ.
    networks : tuple of Network
        The first side's and the second's. Of subjects, they are the common networks.
    sides : tuple of str
        What the two are called: `a` and `b`, or `before` and `after`.
    n_subjects : tuple of int
        How many each side has, or nothing if the sides are stretches of rows.
    names, transforms, lags, outliers
        As for `Network`. Rows are counted through the first side and on through the second.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.jumping(n_series=5, rows=800, breaks=[400], kind="scale")
    >>> tests = tvnets.compare(made.data, at=400).tests
    >>> tests.loc[tests["p_value"] < 0.01, "kind"].tolist()
    ['scale']
    """

    networks: tuple[Network, ...]
    context: Context
    p_value: float
    kind_p_values: Mapping[str, float]
    differing_series: Mapping[str, tuple[int, ...]]
    found_changes: tuple[Change, ...]
    n_subjects: tuple[int, ...]
    paired: bool
    row: int | None
    """For a date, the first row after it."""

    def __repr__(self) -> str:
        return f"<Comparison of two networks of {len(self.names):,} series: p={self.p_value:.2g}>"

    @property
    def lags(self) -> int:
        """The order of the effects between series, which both sides share."""
        return self.networks[0].lags

    @property
    def sides(self) -> tuple[str, str]:
        """What the first side and the second are called."""
        return ("a", "b") if self.row is None else ("before", "after")

    @property
    def tests(self) -> pd.DataFrame:
        """The `p_value` of each `kind` of difference, and the `series` that differ in scale or level."""
        names, kinds = self.context.kept_names.tolist(), list(self.kind_p_values)
        series = [tuple(names[k] for k in self.differing_series.get(kind, ())) for kind in kinds]
        return pd.DataFrame({"kind": kinds, "p_value": list(self.kind_p_values.values()), "series": series})

    def changes(self, kind: str | None = None) -> pd.DataFrame:
        """List the edges that differ by a test, surest first.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}, optional
            The kind of edge. By default, all.

        Returns
        -------
        DataFrame
            `kind`, `source`, `target`, `change` (appeared, disappeared or changed), the weights `before` (on the first
            side) and `after` (on the second), and `p_value`. For a date in one record, also its `row` and `time`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> a, b = np.random.default_rng(0).standard_normal((2, 300, 3))
        >>> b[1:, 1] += 0.8 * b[:-1, 0]  # in b, series 0 drives series 1
        >>> tvnets.compare(a, b).changes("granger")[["source", "target", "change"]]
           source  target    change
        0       0       1  appeared
        """
        if kind is not None:
            check_kind(kind)
        table = changes_table([change for change in self.found_changes if kind in (None, change.kind)], self.context)
        return table.loc[:, "kind":] if self.row is None or self.n_subjects else table

    def edges(self, kind: str = "granger") -> pd.DataFrame:
        """List both networks' edges. An edge that only one has need not differ: `changes` has the tests.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            `side`, and the columns of `Network.edges`.

        Examples
        --------
        >>> import tvnets
        >>> made = tvnets.simulate.jumping(n_series=5, rows=800, breaks=[400])
        >>> tvnets.compare(made.data, at=400).edges()["side"].unique().tolist()
        ['before', 'after']
        """
        return self._by_side([network.edges(kind) for network in self.networks])

    def input_effects(self) -> pd.DataFrame:
        """List the effects of the inputs on each side.

        Returns
        -------
        DataFrame
            `side`, and the columns of `Network.input_effects`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> task = np.arange(200) // 10 % 2
        >>> people = list(np.random.default_rng(0).standard_normal((8, 200, 2)) + np.outer(task, [2, 0]))
        >>> tvnets.compare(people[:4], people[4:], inputs=task).input_effects()["side"].tolist()
        ['a', 'a', 'b', 'b']
        """
        return self._by_side([network.input_effects() for network in self.networks])

    def plot(
        self,
        kind: str = "granger",
        view: str = "graph",
        *,
        max_edges: int | None = None,
        positions: Any = None,
        groups: Any = None,
    ) -> Any:
        """Draw the two networks, and beside them the edges that differ.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.
        view : {"graph", "matrix"}
            The edges as nodes and links, or as a grid of targets by sources.
        max_edges : int, optional
            The most edges to draw in each panel.
        positions : mapping, optional
            Each series' (x, y) in a graph.
        groups : mapping, optional
            Each series' group, by which the nodes are coloured.

        Returns
        -------
        Altair chart
            A notebook shows it, and its `save` writes it.

        Examples
        --------
        >>> import tvnets
        >>> made = tvnets.simulate.jumping(n_series=5, rows=800, breaks=[400])
        >>> chart = tvnets.compare(made.data, at=400).plot()
        """
        return views("charts").plot_comparison(self, kind, view, max_edges, positions, groups)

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
        >>> found = tvnets.compare(tvnets.simulate.stationary(3, 500).data, at=250)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found.save(f"{folder}/comparison.npz")
        ...     tvnets.load(f"{folder}/comparison.npz").p_value == found.p_value
        True
        """
        archive.write(path, "comparison", COMPARISON.dump(self) or {})

    def _by_side(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, keys=self.sides, names=["side"]).reset_index(0).reset_index(drop=True)


COMPARISON = Record(
    Comparison,
    "p_value n_subjects paired row",
    networks=Each(NETWORK),
    context=CONTEXT,
    tests="kind_p_values",
    series="differing_series",
    changes=("found_changes", CHANGES),
)
