"""The networks among which a report's reader chooses: regimes, times, states, subjects or sides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tvnets.core.events import Change
from tvnets.results.comparison import Comparison
from tvnets.results.decomposition import Groups
from tvnets.results.group import Group
from tvnets.results.network import Network
from tvnets.results.recurring import RecurringStates
from tvnets.views.charts.layout import Positions
from tvnets.views.charts.scene import MOST_PERIODS, Scene
from tvnets.views.charts.style import Spec
from tvnets.views.sampling import evenly_spaced, thinned
from tvnets.views.tables import Result, edge_table


@dataclass(frozen=True)
class Choices:
    """A network's position among these is the `period` of its edges in `scene`."""

    scene: Scene
    networks: Sequence[Network]
    rows: Sequence[float]
    """How many rows each is worth."""
    word: str
    labels: list[str]
    spans: list[Spec]
    """Stretches of the time axis, each with the `id` of its network."""
    tested: Mapping[tuple[int, int], Sequence[Change]] = field(default_factory=dict)
    """For the pairs of networks that were compared by a test, the edges that passed it."""

    @property
    def in_time(self) -> bool:
        """Whether they follow one another."""
        return len(self.scene.starts) > 1

    def at(self, row: int) -> int:
        """The one in force at a row, or the first."""
        return max(int(np.searchsorted(self.scene.starts, row, side="right")) - 1, 0)


def choices_of(
    result: Result, edges: pd.DataFrame | None, positions: Positions | None, groups: Groups | None
) -> Choices:
    """`edges` is the result's `edge_table`, from a caller that has it already."""
    if isinstance(result, Group | Comparison | RecurringStates):
        return _side_by_side(result, positions, groups)
    scene = Scene(result, edges, positions, groups)
    if isinstance(result, Network):
        return Choices(scene, [result], [result.estimate.evidence.rows], "Network", [""], [])
    shown, tested = thinned(result, MOST_PERIODS), {}
    if scene.has_regimes and len(shown) == len(result):
        by_row = defaultdict(list)
        for change in result.found_changes:
            by_row[change.row].append(change)
        tested = {(k, k + 1): by_row[found.row] for k, found in enumerate(scene.breaks)}
    word = "Regime" if scene.has_regimes else "Time"
    return Choices(scene, shown.networks, shown.store.rows(), word, scene.period_labels, scene.periods, tested)


def _side_by_side(
    result: Group | Comparison | RecurringStates, positions: Positions | None, groups: Groups | None
) -> Choices:
    tested: Mapping[tuple[int, int], Sequence[Change]] = {}
    starts, visited = [], []
    if isinstance(result, Group):
        subjects = list(result.subjects.items())[: MOST_PERIODS - 1]
        word, named = "Network", {"Common": result.common} | {f"Subject {name}": own for name, own in subjects}
    elif isinstance(result, Comparison):
        word, tested = "Side", {(0, 1): result.found_changes}
        named = {side.capitalize(): network for side, network in zip(result.sides, result.networks, strict=True)}
        if result.row is not None and not result.n_subjects:
            starts, visited = [result.context.first_row, result.row], [0, 1]
    else:
        word, tested = "Network", result.differences
        named = {f"State {k}": state for k, state in enumerate(result.states)}
        starts = result.rows[evenly_spaced(len(result), MOST_PERIODS)].tolist()
        visited = result.labels[starts].tolist()
    networks = list(named.values())
    edges = pd.concat([edge_table(own).assign(period=k) for k, own in enumerate(networks)], ignore_index=True)
    scene = Scene(result if isinstance(result, Comparison) else networks[0], edges, positions, groups)
    spans = [span | {"id": k} for span, k in zip(scene.clock.spans(np.array(starts, int)), visited, strict=True)]
    return Choices(scene, networks, [own.estimate.evidence.rows for own in networks], word, list(named), spans, tested)
