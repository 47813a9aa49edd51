"""A result as charts need it: series and periods by position, layouts that last, and one time axis."""

from functools import cached_property

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.results.decomposition import Groups, group_codes
from tvnets.results.edges import EDGE_KINDS, check_kind
from tvnets.results.recurring import RecurringStates
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.clock import Clock
from tvnets.views.charts.layout import LARGEST_RING, NodeLayout, Positions
from tvnets.views.charts.style import Spec
from tvnets.views.sampling import evenly_spaced
from tvnets.views.tables import Result, edge_table

MOST_PERIODS = 1000
"""One to a pixel. Of a longer series of networks, evenly spaced ones are shown."""


class Scene:
    """A period is the stretch of rows for which one network is shown. A constant network has one."""

    def __init__(
        self,
        result: Result,
        edges: pd.DataFrame | None = None,
        positions: Positions | None = None,
        groups: Groups | None = None,
    ) -> None:
        """`edges` is the result's `edge_table`, or one with the `period` of each edge, for networks not in time."""
        self.result, self.clock = result, Clock(result.context)
        self.names = [str(name) for name in result.names]
        self._table, self._positions = edges, positions
        coded = None if groups is None else group_codes(groups, result.context)
        self.groups = [str(label) for label in coded[0]] if coded else []
        self._group_of = coded[1] if coded else None
        self._by_kind: dict[str, pd.DataFrame] = {}
        self._layouts: dict[tuple[str, ...], NodeLayout] = {}
        rows = result.rows if isinstance(result, NetworkSeries) else np.array([result.context.first_row])
        self.starts: Ints = rows[evenly_spaced(len(rows), MOST_PERIODS)]
        self.breaks = (result.found_breaks or ()) if isinstance(result, NetworkSeries) else ()
        self.has_regimes = [found.row for found in self.breaks] == rows[1:].tolist()

    @property
    def break_words(self) -> tuple[str, str]:
        """What one of the breaks is called, and several."""
        if isinstance(self.result, RecurringStates):
            return "switch", "switches"
        return ("alarm", "alarms") if self.breaks and self.breaks[0].raised is not None else ("break", "breaks")

    def edges(self, kind: str) -> pd.DataFrame:
        """By `period` and then strongest first, with `source` and `target` as positions."""
        check_kind(kind)
        if kind not in self._by_kind:
            table = edge_table(self.result, kind) if self._table is None else self._table[self._table["kind"] == kind]
            self._by_kind[kind] = self.by_position(table, self.starts)
        return self._by_kind[kind]

    def by_position(self, edges: pd.DataFrame, starts: Ints) -> pd.DataFrame:
        period = edges["period"].to_numpy() if "period" in edges else np.zeros(len(edges), dtype=int)
        if "row" in edges:
            period = pd.Index(starts).get_indexer(edges["row"])
        ends = {
            end: self.result.context.labels.get_indexer(pd.Index(edges[end].array, tupleize_cols=False))
            for end in ("source", "target")
        }
        return edges.assign(period=period, **ends)[period >= 0]

    def strongest(self, kind: str) -> float:
        """The top of the scale of strength, which is the same at all times."""
        return float(np.nanmax(self.edges(kind)["strength"].to_numpy(), initial=0.01))

    def layout(self, kind: str | None = None) -> NodeLayout:
        """A ring serves every kind of edge, so kinds can be compared. A large graph is legible only in its own."""
        # Long-run edges follow from the other two kinds, and cost the most to find.
        kinds = EDGE_KINDS[:2] if kind is None or len(self.names) <= LARGEST_RING else (kind,)
        if kinds not in self._layouts:
            edges = pd.concat([self.edges(name) for name in kinds])
            source, target, strength = (edges[name].to_numpy() for name in ("source", "target", "strength"))
            self._layouts[kinds] = NodeLayout.of(
                self.result.names, source, target, strength, self._positions, self._group_of
            )
        return self._layouts[kinds]

    @cached_property
    def periods(self) -> list[Spec]:
        """Where each period lies on the time axis."""
        return self.clock.spans(self.starts)

    @cached_property
    def period_labels(self) -> list[str]:
        unit = ("rows " if self.has_regimes else "row ") * self.clock.counts_rows
        if not self.has_regimes:
            return [unit + label for label in self.clock.labels(self.starts)]
        ends = np.append(self.starts[1:], self.result.context.n_rows) - 1
        labels = self.clock.labels(np.concatenate([self.starts, ends]))
        return [f"{unit}{first} to {last}" for first, last in zip(labels, labels[len(ends) :], strict=False)]
