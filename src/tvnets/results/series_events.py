"""The members of `NetworkSeries` that tell of its breaks, their changes, and the rows' scores."""

from __future__ import annotations

import pandas as pd

from tvnets.core.errors import DataError
from tvnets.core.events import Break, Change
from tvnets.results.break_tables import breaks_table, changes_table
from tvnets.results.edges import check_kind
from tvnets.results.result import Result
from tvnets.results.score_tables import RowScores


class SeriesEvents(Result):
    found_breaks: tuple[Break, ...] | None
    found_changes: tuple[Change, ...]
    row_scores: RowScores | None

    @property
    def breaks(self) -> pd.DataFrame:
        """One row per break or alarm.

        `row` and `time` are the first of the new regime, and `earliest` and `latest` their 95% interval. `kind` lists
        any of granger, contemporaneous, scale and level. `size` is the Fisher distance between the two sides, in
        standard deviations of one row (NaN in a result saved in format 1), and `p_value` says how sure the break is.
        `series` holds the series that changed most, and is empty where only their common scale did. `raised` is the
        row at which an alarm came. With several recordings, `recording` names the one. `track` also has the kinds
        missing and stuck, for a sensor, and with a reference ended, for the row at which all was normal again.
        """
        return breaks_table(self.found_breaks or (), self.context)

    @property
    def scores(self) -> pd.DataFrame:
        """For each row that `track` saw, by its label: its `row`, `score`, `limit`, and whether it is `in_alarm`."""
        return self._scored().table(self.context.times, self.context.n_rows)

    @property
    def contributions(self) -> pd.DataFrame:
        """Each series' share of each row's score. A row's shares sum to 1."""
        return self._scored().contributions(self.context.times, self.context.names)

    def changes(self, kind: str | None = None) -> pd.DataFrame:
        """List the edges that differ by a test across each break.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}, optional
            The kind of edge. By default, all.

        Returns
        -------
        DataFrame
            `row`, `time`, `kind`, `source`, `target`, `change` (appeared, disappeared or changed), the weights `before`
            and `after`, and `p_value`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((600, 3))
        >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
        >>> history = tvnets.segment(data)
        >>> history.changes("granger")[["source", "target", "change"]]
           source  target    change
        0       0       1  appeared
        """
        if kind is not None:
            check_kind(kind)
        return changes_table([change for change in self.found_changes if kind in (None, change.kind)], self.context)

    def _scored(self) -> RowScores:
        if not self.row_scores:
            raise DataError("This result has no scores for its rows. Run `track` on the data to get them.")
        return self.row_scores
