"""Where each series goes in a picture, so that linked series sit together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tvnets.arrays import Floats, Ints

LARGEST_RING = 64
"""A ring gives every series a name and keeps edges off other nodes. Past this size the names would touch."""
_NEIGHBOURS = 8  # only each series' strongest links pull, or a dense network collapses into one blob
_STEPS = 150  # the sectors of 450 stocks have settled by then


@dataclass(frozen=True)
class Layout:
    """One arrangement for all times and all kinds of edge."""

    affinity: Floats
    """How strongly each pair is linked: symmetric, with a zero diagonal."""

    @classmethod
    def of(cls, n_series: int, source: Ints, target: Ints, strength: Floats) -> Layout:
        total = np.bincount(source * n_series + target, strength**2, n_series**2).reshape(n_series, n_series)
        return cls(total + total.T)

    @property
    def is_ring(self) -> bool:
        return len(self.affinity) <= LARGEST_RING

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
        return np.array(chain)

    @cached_property
    def points(self) -> Floats:
        """Each series' (x, y) in the unit disc."""
        turn = 2 * np.pi * np.argsort(self.order) / len(self.order)
        ring = np.column_stack([np.sin(turn), -np.cos(turn)])
        return ring if self.is_ring else _spread(_relax(ring, _springs(self.affinity)))


def _springs(affinity: Floats) -> Floats:
    """Each series shares one unit of pull among its strongest links."""
    bar = np.partition(affinity, -_NEIGHBOURS, axis=1)[:, [-_NEIGHBOURS]]
    kept = np.where(affinity >= bar, affinity, 0) ** 2
    kept /= np.maximum(kept.sum(axis=1, keepdims=True), 1e-30)
    return np.asarray(kept + kept.T) / 2


def _relax(points: Floats, springs: Floats) -> Floats:
    """The forces of t-SNE. Their pull fades with distance, so a few stray links cannot tie clusters into one knot."""
    n = len(points)
    x, velocity = points.astype(np.float32), np.zeros((n, 2), dtype=np.float32)
    first, second = np.nonzero(springs)
    stiffness = springs[first, second]
    for exaggeration in np.geomspace(4, 1, _STEPS):  # clusters form first, and then open up
        square = (x * x).sum(axis=1)
        near = x @ (-2 * x.T)
        near += square
        near += square[:, None] + 1
        np.reciprocal(near, out=near)
        pull = (x[second] - x[first]) * (exaggeration * stiffness * near[first, second])[:, None]
        scale = n / near.sum()
        near *= near
        velocity *= 0.8
        velocity += 0.5 * scale * (x * near.sum(axis=1, keepdims=True) - near @ x)
        velocity += 0.5 * np.column_stack([np.bincount(first, along, n) for along in pull.T])
        x += velocity
    return x.astype(np.float64)


def _spread(points: Floats) -> Floats:
    """Move the points along their radii until they fill the disc evenly, which opens up the crowded middle."""
    x, y = (points - np.median(points, axis=0)).T
    radius = np.sqrt((np.hypot(x, y).argsort().argsort() + 0.5) / len(x))
    turn = np.arctan2(y, x)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn)])
