"""What `Network` and `NetworkSeries` share: their names, and their ways out."""

from collections.abc import Hashable
from importlib import import_module
from typing import Any

import pandas as pd

from tvnets.results.atomic import FilePath
from tvnets.results.context import Context
from tvnets.results.outlier_table import outliers_table


def views(name: str) -> Any:
    """A module of `tvnets.views`. Views build on results and load heavy libraries, so they are imported on use."""
    return import_module(f"tvnets.views.{name}")


class Result:
    context: Context

    @property
    def names(self) -> list[Hashable]:
        """All input series, including any that were set aside."""
        return list(self.context.names)

    @property
    def transforms(self) -> dict[Hashable, str]:
        """What was done to each series before the fit."""
        return dict(zip(self.context.names, self.context.forms, strict=True))

    @property
    def outliers(self) -> pd.DataFrame:
        """The `row`, `time`, `series`, `value`, `size` in standard deviations, and `kind` of each outlier.

        A `spike` came back, a `jump` stayed, a `shock` hit many series at once, and a `stuck` series did not move.
        The 1,000 largest of each kind are listed.
        """
        return outliers_table(self.context)

    def summary(self) -> str:
        """Describe the result in plain words.

        Returns
        -------
        str
            The findings, and then what was done to the data.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> "3 series" in network.summary()
        True
        """
        return str(views("summary").summary(self))

    def findings(self) -> list[str]:
        """Give the findings of `summary` alone.

        Returns
        -------
        list of str
            Sentences.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> len(network.findings()) > 0
        True
        """
        return list(views("summary").findings(self))

    def export(self, path: FilePath, kind: str | None = None) -> None:
        """Write the edges for other programs.

        Parameters
        ----------
        path : str or path-like
            It ends in .csv, .graphml or .gexf, which sets the format.
        kind : {"granger", "contemporaneous", "long_run"}, optional
            By default, a CSV file has all kinds, and a graph the Granger edges.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     network.export(f"{folder}/edges.csv")
        """
        views("exports").export(self, path, kind)

    def report(self, path: FilePath, *, title: str | None = None, groups: Any = None, positions: Any = None) -> None:
        """Write one interactive HTML page that works offline.

        Parameters
        ----------
        path : str or path-like
            The file to write. It is replaced atomically.
        title : str, optional
            The page's title. By default it names the data's file, or its first series.
        groups : mapping, optional
            Each series' group, by which the nodes are coloured.
        positions : mapping, optional
            Each series' (x, y) in the graphs, as on a map. EEG electrodes find their own places.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     network.report(f"{folder}/report.html")
        """
        views("report").write_report(self, path, title, groups, positions)
