"""The networks of a group of subjects."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.codec import Custom, Each, Record
from tvnets.results.context import Context
from tvnets.results.network import NETWORK, Network
from tvnets.results.result import Result, views


@dataclass(frozen=True, eq=False, repr=False)
class Group(Result):
    """What subjects have in common, and how they differ. `tvnets.group` returns one.

    Attributes
    ----------
    common : Network
        The subjects' mean network. Its tests and intervals count subjects, so they hold for those not yet seen.
    subjects : dict of Network
        Each subject's own network by name, in the order of the input. It has the common edges, with weights that lie
        between the common ones and the subject's own, and any edges that the subject's rows show besides.
    between : Network or None
        The contemporaneous network of the subjects' means. It is None with under five subjects, or if the means differ
        no more than chance explains.
    names, transforms, lags, outliers
        As for `Network`.

    Examples
    --------
    >>> import tvnets
    >>> people = tvnets.simulate.group(n_series=4, rows=100, subjects=12).recordings
    >>> found = tvnets.group(dict(zip("abcdefghijkl", people)))
    >>> found.subjects["c"].granger.shape
    (4, 4)
    """

    common: Network
    subjects: dict[Hashable, Network]
    between: Network | None
    spreads: Mapping[str, Floats]
    """By kind, over the analysed series."""

    @property
    def context(self) -> Context:  # type: ignore[override]
        return self.common.context

    @property
    def lags(self) -> int:
        """The order of the effects between series, which all the subjects share."""
        return self.common.lags

    def __repr__(self) -> str:
        return f"<Group of {len(self.subjects):,} subjects, with the common {repr(self.common)[1:]}"

    def edges(self, kind: str = "granger") -> pd.DataFrame:
        """List the common edges, strongest first, and how much they vary across subjects.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            The columns of `Network.edges`, and `spread`: the standard deviation of the weight across subjects, without
            their sampling noise. For long-run edges it is that of the weights in `subjects`, which is smaller.

        Examples
        --------
        >>> import tvnets
        >>> found = tvnets.group(tvnets.simulate.group(n_series=5, rows=200, subjects=30, spread=0.1).recordings)
        >>> round(float(found.edges()["spread"].mean()), 1)
        0.1
        """
        table, edges = self.common.edges(kind), self.common._edges(kind)
        if kind == "long_run":
            return table.assign(spread=self._weights(kind).std(axis=0, ddof=1))
        return table.assign(spread=self.context.padded(self.spreads[kind])[edges.target, edges.source])

    def subject_weights(self, kind: str = "granger") -> pd.DataFrame:
        """List each common edge's weight in each subject's network.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        DataFrame
            `subject`, `source`, `target` and `weight`. The weights borrow from the group, so to test whether two sets
            of subjects differ, use `tvnets.compare`.

        Examples
        --------
        >>> import tvnets
        >>> found = tvnets.group(tvnets.simulate.group(n_series=4, rows=100, subjects=12).recordings)
        >>> len(found.subject_weights()) == 12 * len(found.edges())
        True
        """
        edges = self.common.edges(kind)[["source", "target"]]
        table = edges.iloc[np.tile(np.arange(len(edges)), len(self.subjects))].reset_index(drop=True)
        table.insert(0, "subject", pd.Index(list(self.subjects), tupleize_cols=False).repeat(len(edges)))
        return table.assign(weight=self._weights(kind).ravel())

    def input_effects(self) -> pd.DataFrame:
        """List the mean effects of the inputs, whose tests count subjects. Each of `subjects` has its own.

        Returns
        -------
        DataFrame
            As from `Network.input_effects`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> task = np.arange(200) // 10 % 2
        >>> people = list(np.random.default_rng(0).standard_normal((8, 200, 2)) + np.outer(task, [2, 0]))
        >>> tvnets.group(people, inputs=task).input_effects()["weight"].round().abs().tolist()
        [2.0, 0.0]
        """
        return self.common.input_effects()

    def plot(
        self,
        kind: str = "granger",
        view: str = "spread",
        *,
        max_edges: int | None = None,
        positions: Any = None,
        groups: Any = None,
    ) -> Any:
        """Draw how the common edges vary across subjects, or the common network.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.
        view : {"spread", "graph", "matrix"}
            Each edge's mean weight and interval among its subjects' weights, or the common network as `Network.plot`
            draws it.
        max_edges : int, optional
            The most edges to draw.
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
        >>> found = tvnets.group(tvnets.simulate.group(n_series=4, rows=100, subjects=12).recordings)
        >>> chart = found.plot("contemporaneous")
        """
        return views("charts").plot_group(self, kind, view, max_edges, positions, groups)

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
        >>> found = tvnets.group(tvnets.simulate.group(n_series=4, rows=100, subjects=12).recordings)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     found.save(f"{folder}/group.npz")
        ...     len(tvnets.load(f"{folder}/group.npz").subjects)
        12
        """
        archive.write(path, "group", GROUP.dump(self) or {})

    def _weights(self, kind: str) -> Floats:
        """(subjects, common edges)."""
        edges = self.common._edges(kind)
        return np.array([getattr(one, kind).to_numpy()[edges.target, edges.source] for one in self.subjects.values()])


_SUBJECTS = Custom(
    lambda subjects: {"names": list(subjects), "networks": Each(NETWORK).dump(subjects.values())},
    lambda content: dict(zip(content["names"], Each(NETWORK).load(content["networks"]), strict=True)),
)
GROUP = Record(Group, "spreads", common=NETWORK, subjects=_SUBJECTS, between=NETWORK)
