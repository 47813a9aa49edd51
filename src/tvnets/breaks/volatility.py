"""How far the shocks' sizes swing in the ordinary course of the whole record."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.breaks.kernels import contrasts
from tvnets.breaks.scores import Family, Scores

WIDEST = 1 / 8  # of the record, for each side of a window: one break then touches under half of the windows
MOST_GROWTH = 2.5  # in variance for twice the width; faster growth comes from breaks, not from clustering
MOST_WINDOWS = 400  # of one width, which is plenty for a median
SQUARE_MEDIAN = 0.455  # of χ² with one degree of freedom
AHEAD = 2.0


@dataclass(frozen=True)
class Swings:
    """The usual squared contrast of the volatility and share scores, for sides of each width in lines.

    A search picks out the volatile spells that happen to be steady inside. Their own rows cannot show that such spells
    are ordinary; the rest of the record can.
    """

    widths: Floats
    variances: Floats

    @classmethod
    def of(cls, scores: Scores) -> Swings:
        blocks = len(scores.edges) - 1
        columns = slice(scores.bounds[Family.VOLATILITY], scores.bounds[Family.SHARE + 1])
        running = np.ascontiguousarray(scores.running[:, columns])
        reaches = 2 ** np.arange(int(np.log2(max(blocks * WIDEST, 1))) + 1)
        variances = [scores.variance[columns]]
        for reach in reaches[1:]:
            splits = np.arange(reach, blocks - reach + 1, max(reach // 4, blocks // MOST_WINDOWS, 1))
            squares = contrasts(running, scores.lines, splits[:, None] + reach * np.arange(-1, 2)) ** 2
            usual = np.median(squares, axis=0) / SQUARE_MEDIAN
            # Few windows give a rough median, so each series leans on the rest, as much as on 8 windows of its own.
            own = blocks / (blocks + 16.0 * reach)
            usual[1:] = own * usual[1:] + (1 - own) * np.median(squares[:, 1:]) / SQUARE_MEDIAN
            variances.append(np.clip(usual, variances[-1], MOST_GROWTH * variances[-1]))
        return cls(reaches * (scores.lines[-1] - scores.lines[0]) / blocks, np.array(variances))

    def at(self, width: float) -> Floats:
        """For sides of this width. Against a longer side, swings that are twice as slow count too."""
        return np.asarray(self.variances[min(np.searchsorted(self.widths, AHEAD * width), len(self.widths) - 1)])

    def subset(self, series: Ints) -> Swings:
        return replace(self, variances=self.variances[:, np.append(0, series + 1)])
