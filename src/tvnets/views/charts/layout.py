"""Where each series goes in a picture, so that linked series sit together."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.views.charts.scalp import scalp_places

Positions = Mapping[Hashable, Sequence[float]]
"""An (x, y) for each series, with y upwards."""

LARGEST_RING = 24
"""A ring keeps edges off other nodes. In a fuller one, the edges between neighbours hide along its rim."""
_NEIGHBOURS = 8  # only each series' strongest links pull, or a dense network collapses into one blob
_MOST_PUSHING = 500  # of more series, a different sample pushes at each step, which keeps the cost linear
_STEPS = 150  # clusters among several hundred series have settled by then


@dataclass(frozen=True)
class NodeLayout:
    """One arrangement for all times."""

    affinity: Floats
    """How strongly each pair is linked: symmetric, with a zero diagonal."""
    given: Floats | None = None
    """Places in the unit disc that the user chose, or that electrodes have."""
    on_scalp: bool = False
    group_of: Ints | None = None
    """Each series' group, by number, or -1. A group's series stay together on a ring and in a matrix."""

    @classmethod
    def of(
        cls,
        names: Sequence[Hashable],
        source: Ints,
        target: Ints,
        strength: Floats,
        positions: Positions | None = None,
        group_of: Ints | None = None,
    ) -> NodeLayout:
        n = len(names)
        total = np.bincount(source * n + target, strength**2, n**2).reshape(n, n)
        given = scalp_places([str(name) for name in names]) if positions is None else _in_unit_disc(positions, names)
        return cls(np.add(total, total.T, dtype=float), given, positions is None and given is not None, group_of)

    @property
    def is_ring(self) -> bool:
        return self.given is None and len(self.affinity) <= LARGEST_RING

    @cached_property
    def hubs(self) -> Ints:
        """The series, most linked first."""
        return np.argsort(-self.affinity.sum(axis=1), kind="stable")

    @cached_property
    def order(self) -> Ints:
        """A chain through the series, each the most linked to those just before it."""
        left = np.ones(len(self.affinity), dtype=bool)
        pull = np.zeros(len(left))
        chain = []
        for _ in range(len(left)):
            chain.append(int(np.where(left, pull, -1).argmax()))
            left[chain[-1]] = False
            pull = 0.85 * pull + self.affinity[chain[-1]]  # a memory of about six series keeps a cluster whole
        return np.array(chain if self.group_of is None else sorted(chain, key=self.group_of.__getitem__))

    @cached_property
    def points(self) -> Floats:
        """Each series' (x, y) in the unit disc."""
        if self.given is not None:
            return self.given
        turn = 2 * np.pi * np.argsort(self.order) / len(self.order)
        ring = np.column_stack([np.sin(turn), -np.cos(turn)])
        return ring if self.is_ring else _separate(_fill_disc(_tsne(ring, _springs(self.affinity))))


def _in_unit_disc(positions: Positions, names: Sequence[Hashable]) -> Floats:
    """The user's places, centred and scaled alike in both directions, with y downwards as on a screen."""
    places = []
    for name in names:
        try:
            x, y = positions[name]
            places.append((float(x), -float(y)))
        except (LookupError, TypeError, ValueError):
            raise DataError(f"positions must map each series to (x, y), and has no such pair for {name!r}.") from None
    points = np.array(places)
    if not (np.isfinite(points).all() and np.ptp(points, axis=0).any()):
        raise DataError("positions must be finite numbers, and must not put all the series in one place.")
    points -= (points.min(axis=0) + points.max(axis=0)) / 2
    return np.asarray(points / np.hypot(*points.T).max())


def _springs(affinity: Floats) -> Floats:
    """Each series shares one unit of pull among its strongest links."""
    bar = np.partition(affinity, -_NEIGHBOURS, axis=1)[:, [-_NEIGHBOURS]]
    kept = np.where(affinity >= bar, affinity, 0.0)
    kept /= np.maximum(kept.sum(axis=1, keepdims=True), 1e-30)
    return np.asarray((kept + kept.T) / 2)


def _tsne(points: Floats, springs: Floats) -> Floats:
    """t-SNE with the links as its affinities. Attraction fades with distance, so stray links do not merge clusters.

    scikit-learn's takes only distances. It and NetworkX's spring layout are slower, and part the clusters less well.
    """
    n = len(points)
    x, velocity = points.astype(np.float32), np.zeros((n, 2), dtype=np.float32)
    first, second = np.nonzero(springs)
    stiffness = springs[first, second]
    stride = -(-n // _MOST_PUSHING)
    for step, exaggeration in enumerate(np.geomspace(4, 1, _STEPS)):  # clusters form first, and then open up
        others = x[step % stride :: stride]
        near = x @ (-2 * others.T)
        near += (others * others).sum(axis=1)
        near += (x * x).sum(axis=1, keepdims=True) + 1
        np.reciprocal(near, out=near)
        gap = x[second] - x[first]
        pull = gap * (exaggeration * stiffness / (1 + (gap * gap).sum(axis=1)))[:, None]
        scale = n / near.sum()
        near *= near
        velocity *= 0.8
        velocity += 0.5 * scale * (x * near.sum(axis=1, keepdims=True) - near @ others)
        velocity += 0.5 * np.column_stack([np.bincount(first, along, n) for along in pull.T])
        x += velocity
    return x.astype(np.float64)


def _fill_disc(points: Floats) -> Floats:
    """Move the points along their radii until they fill the disc evenly, which opens up the crowded middle."""
    x, y = (points - np.median(points, axis=0)).T
    radius = np.sqrt((np.hypot(x, y).argsort().argsort() + 0.5) / len(x))
    turn = np.arctan2(y, x)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn)])


def _separate(points: Floats) -> Floats:
    """Part nodes that nearly touch. They are the most strongly linked, and the edge between them has to show."""
    from scipy.spatial import KDTree

    least = 1.4 / np.sqrt(len(points))  # two thirds of the spacing of an even grid, which leaves gaps between clusters
    for _ in range(30):
        first, second = KDTree(points).query_pairs(least, output_type="ndarray").T
        gap = points[second] - points[first]
        push = 0.4 * gap * (least / np.maximum(np.hypot(*gap.T), 1e-9) - 1)[:, None]
        np.add.at(points, second, push)
        np.add.at(points, first, -push)
    return np.asarray(points / np.hypot(*points.T).max())
