"""A straight line through each score's bins, which are equally long."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from tvnets.changepoint.bins import Binned
from tvnets.core.arrays import Floats


class Trends(NamedTuple):
    """The score r and the information N of the whole rise along each line, as `kalman` has them for a jump."""

    scores: Floats
    """(members, columns)."""
    information: Floats
    shared: Floats
    """(places, columns): the information that it shares with a jump at each place."""

    @classmethod
    def of(cls, binned: Binned) -> Self:
        weights, times = binned.weights, np.linspace(0, 1, len(binned.weights), dtype=np.float32)
        centred = times[:, None] - times @ weights / np.maximum(weights.sum(axis=0), 1e-9)
        weighted = weights * centred
        scores = np.einsum("tmj,tj->mj", binned.means, weighted)
        return cls(scores, np.einsum("tj,tj->j", weighted, centred), -weighted[:-1].cumsum(axis=0))

    def left_of(self, scores: Floats, information: Floats, places: range) -> tuple[Floats, Floats]:
        """What the lines leave of the r and N of jumps at these places."""
        shared = self.shared[places.start : places.stop]
        slope = shared / (self.information + 1e-9)
        return scores - slope[:, None] * self.scores, np.maximum(information - slope * shared, 0)
