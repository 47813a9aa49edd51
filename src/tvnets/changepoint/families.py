"""What every family of scores is told about a test, and says of a break."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled

# benchmarks/calibration/break_constants.py tests each of these against its half and its double.
SPELL = 30.0  # observations
SPELL_DF = 4.0
LASTING = 8.0  # bins: a jump in drift that fades more slowly than this is a break, and not a passing shock
NEGLIGIBLE = -5.0  # the log posterior weight under which a model of the drift is left out

LOCAL_WINDOW = 6  # bins on each side of the contrasts that need no model of the drift
NORMAL_DF = 1e4  # as good as infinite, within single precision
DRIFT_ODDS = 0.01  # real drift soon overcomes this, and a lone step should not pass for it


class Jump(NamedTuple):
    """One family's part in a break."""

    factors: Floats
    """Each unit's log Bayes factor."""
    probabilities: Floats
    """That each unit changed, given that the family did."""
    sizes: Floats
    """Each unit's expected part in the squared Fisher distance between the two sides."""


class Setting(NamedTuple):
    """What a family's test knows beyond its bins."""

    lengths: Floats
    null: Floats
    """The likelihood of the whole record, without the break in question."""
    split: Floats | None
    """The same with it, or None while its place is unknown."""
    volatile: float
    """The chance that the record's volatility drifts."""
    spell: float
    """The observations in a passing spell."""
    beyond: tuple[int, int]
    """The bins before the first and after the last for which the family goes on as it is there."""
    places: range
    """Those to test. Place 0 is a break before the second bin."""

    @property
    def known(self) -> Floats:
        return self.null if self.split is None else self.split

    def tail_df(self, weight: float, drifting: float) -> Floats:
        """(2, places): the degrees of freedom of an estimated jump, without drift and with it.

        Real drift has heavy tails, and so have all scores where volatility drifts. If one side is short, a passing
        spell can fill it, and only more rows average it out. `drifting` is the chance that the family drifts at all.
        """
        spells = weight / max(self.spell, 1e-3)
        return _tail_df(
            self.lengths, *self.beyond, self.places.start, self.places.stop, spells, self.volatile, drifting
        )


@compiled
def _tail_df(
    lengths: Floats, earlier: int, later: int, first: int, stop: int, spells: float, volatile: float, drifting: float
) -> Floats:
    found, total, before = np.empty((2, stop - first)), 0.0, 0.0
    for length in lengths:
        total += length
    for place in range(stop):
        before += lengths[place]
        if place >= first:
            df = SPELL_DF + (spells * min(before + earlier, total - before + later)) ** 2
            found[0, place - first] = min(df / max(volatile, 1e-9), NORMAL_DF)
            found[1, place - first] = min(df / max(drifting, 1e-9), NORMAL_DF)
    return found
