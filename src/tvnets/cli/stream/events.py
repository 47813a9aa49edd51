"""What a stream reports: edges that come and go, alarms, spikes, and the network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvnets.api.tracker import Tracker, stream_of
from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.linalg import partial_correlation
from tvnets.results.edges import EDGE_KINDS
from tvnets.results.significance import p_value
from tvnets.solvers.cutoff import critical
from tvnets.tracking.alarms import Alarm
from tvnets.tracking.stream import Stream
from tvnets.tracking.watching.watch import Findings, Spike

Event = dict[str, Any]

LOOK = 32  # rows between looks at the edges
COMING, GOING = 2, 4  # looks in a row before an edge is said to have come, or gone
SURE = 0.002  # the chance, over all pairs, that one look finds a false edge sure
WEAK = 0.01  # the p-value above which an edge that has left the network counts as gone


@dataclass
class EdgeWatch:
    """An edge needs far more evidence to be announced than to stay, so those near the threshold do not flicker.

    Both arrays are (kind, target, source), over all input series.
    """

    shown: Bools
    streak: Ints

    @classmethod
    def blank(cls, n_series: int) -> EdgeWatch:
        return cls(np.zeros((2, n_series, n_series), bool), np.zeros((2, n_series, n_series), np.int8))

    def look(self, stream: Stream, names: tuple[Any, ...]) -> Iterator[Event]:
        estimate, recipe = stream.current(with_residuals=False)
        model, evidence, n = estimate.model, estimate.evidence, len(recipe.kept)
        freedom = max(model.lags, 1), 1
        pairs, sure, weak = _rules(n, freedom)
        kept = _among(np.array([model.coef.any(axis=0), model.precision != 0]) & pairs, recipe.kept, len(names))
        statistic = _among(np.array([evidence.granger, evidence.contemporaneous]), recipe.kept, len(names))
        # A dense fit has every edge, so there its test alone decides.
        gone = (statistic < weak) & (~kept | bool(stream.settings.refit))
        self.streak = np.where(np.where(self.shown, gone, kept & (statistic > sure)), self.streak + 1, 0)
        turned = self.streak >= np.where(self.shown, GOING, COMING)
        if not turned.any():
            return
        self.shown ^= turned
        self.streak[turned] = 0
        weight = np.array([model.coef.sum(axis=0), partial_correlation(model.precision)])
        weight = _among(weight, recipe.kept, len(names))
        for place in map(tuple, np.argwhere(turned).tolist()):
            kind, target, source = place
            yield {
                **_stamp("edge_added" if self.shown[place] else "edge_removed", stream, stream.n_rows - 1),
                "kind": EDGE_KINDS[kind],
                "source": names[target if kind else source],
                "target": names[source if kind else target],
                "weight": weight[place],
                "p_value": float(p_value(statistic[place], freedom[kind])),
            }


@cache
def _rules(n_series: int, freedom: tuple[int, int]) -> tuple[Bools, Floats, Floats]:
    """For each kind: the pairs that can be edges, and the statistics of a sure edge and of a weak one."""
    others = ~np.eye(n_series, dtype=bool)
    limits = np.array([[critical(df, level) for df in freedom] for level in (SURE / n_series**2, WEAK)])
    return np.array([others, np.triu(others)]), limits[0, :, None, None], limits[1, :, None, None]


def _among(matrices: NDArray[Any], analysed: Ints, n_series: int) -> NDArray[Any]:
    """Over all input series, with zeros for those that are set aside."""
    if len(analysed) == n_series:
        return matrices
    wide = np.zeros((len(matrices), n_series, n_series), matrices.dtype)
    wide[:, analysed[:, None], analysed] = matrices
    return wide


def finding_events(findings: Findings, since: int, stream: Stream, names: tuple[Any, ...]) -> list[Event]:
    """Those that were raised from row `since` on, in that order."""
    events = [_alarm_event(alarm, stream, names) for alarm in findings.alarms]
    events += [_outlier_event(spike, stream, names) for spike in findings.spikes]
    return sorted((event for event in events if event["raised"] >= since), key=lambda event: event["raised"])


def _outlier_event(spike: Spike, stream: Stream, names: tuple[Any, ...]) -> Event:
    about = {"series": [names[spike.series]], "size": spike.size, **_raised(stream, spike.raised)}
    return _stamp("outlier", stream, spike.row) | about


def _alarm_event(alarm: Alarm, stream: Stream, names: tuple[Any, ...]) -> Event:
    found = alarm.found
    assert found.raised is not None
    edges = [
        vars(change) | {"source": names[change.source], "target": names[change.target]} for change in alarm.changes
    ]
    return {
        **_stamp("ended" if found.kinds == ("ended",) else "alarm", stream, found.row),
        "kind": ", ".join(found.kinds),
        "size": found.size,
        "p_value": found.p_value,
        "earliest": found.earliest,
        "latest": found.latest,
        **_raised(stream, found.raised),
        "series": [names[k] for k in found.series],
        "edges": [{name: value for name, value in edge.items() if name != "row"} for edge in edges],
    }


def network_event(tracker: Tracker) -> Event:
    network, columns = tracker.network_, ["source", "target", "weight", "p_value"]
    edges = [{"kind": kind, **edge} for kind in EDGE_KINDS for edge in network.edges(kind)[columns].to_dict("records")]
    return {**_stamp("network", stream_of(tracker), tracker.n_rows_ - 1), "lags": network.lags, "edges": edges}


def _raised(stream: Stream, row: int) -> Event:
    return {"raised": row, "raised_time": stream.timeline.at([row])[0]}


def _stamp(event: str, stream: Stream, row: int) -> Event:
    return {"event": event, "row": row, "time": stream.timeline.at([row])[0]}
