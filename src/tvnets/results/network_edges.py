"""The members of `Network` that list and test its edges."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pandas as pd

from tvnets.core.model import Estimate
from tvnets.results.edges import Edges, check_kind, edge_columns, find_edges, node_strengths, pair_p_values
from tvnets.results.long_run import origins
from tvnets.results.result import Result
from tvnets.results.stack import Stack


class NetworkEdges(Result):
    estimate: Estimate
    all_tests: bool

    def edges(self, kind: str = "granger") -> pd.DataFrame:
        """List the edges, strongest first, without self-loops. An undirected edge is listed once.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge. Long-run edges are the pairs that pass a test.

        Returns
        -------
        DataFrame
            `source`, `target`, `weight`, `strength` (a partial correlation, from 0 to 1), `low` and `high` (the 95%
            interval of `weight`) and `p_value`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((3000, 3))
        >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
        >>> tvnets.fit(data).edges()[["source", "target"]]
           source  target
        0       0       1
        """
        return pd.DataFrame(edge_columns(self._edges(kind), self.context), copy=True)

    def p_values(self, kind: str = "granger") -> pd.DataFrame:
        """Test every pair of series, kept or not, for ranking.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            Targets by sources, with 1 on the diagonal. Networks from `track` and `smooth` keep tests only for their
            edges, and have NaN for other pairs.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.p_values().shape
        (3, 3)
        """
        p_values, model = pair_p_values(self._stack, kind)[0], self.estimate.model
        if not self.all_tests and kind != "long_run":
            tested = model.coef.any(axis=0) if kind == "granger" else model.precision != 0
            p_values = np.where(tested, p_values, np.nan)
            np.fill_diagonal(p_values, 1.0)
        return self.context.labelled(p_values, fill=1.0)

    def node_strengths(self, kind: str = "granger") -> pd.DataFrame:
        """Count and sum each series' edges.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            `degree` and `strength` by series. For Granger edges, each also with the prefixes `in_` and `out_`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((3000, 3))
        >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
        >>> tvnets.fit(data).node_strengths()["out_degree"].tolist()
        [1, 0, 0]
        """
        return node_strengths(self._edges(kind), kind, self.context)

    def long_run_origins(self) -> pd.DataFrame:
        """Split each long-run edge's weight by where it comes from.

        Returns
        -------
        DataFrame
            `source`, `target`, `weight`, and the parts `granger`, `contemporaneous` and `joint` that sum to it.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> list(network.long_run_origins())
        ['source', 'target', 'weight', 'granger', 'contemporaneous', 'joint']
        """
        edges = self._edges("long_run")
        parts = (self.context.padded(part[0])[edges.source, edges.target] for part in origins(self._stack))
        split = dict(zip(("granger", "contemporaneous", "joint"), parts, strict=True))
        return self.edges("long_run")[["source", "target", "weight"]].assign(**split)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of(self.estimate, self.context.kept)

    @cached_property
    def _found(self) -> dict[str, Edges]:
        return {}

    def _edges(self, kind: str) -> Edges:
        check_kind(kind)
        if kind not in self._found:
            self._found[kind] = find_edges([self._stack], kind)
        return self._found[kind]
