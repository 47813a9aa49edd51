"""Each row's score, and the series' shares of it, as tables with the user's names and labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tvnets.core.arrays import Floats
from tvnets.tracking.watching.watch import IN_ALARM, LIMIT, SCORE, SHARES


@dataclass(frozen=True)
class RowScores:
    """Of a stream's rows up to the last, in single precision. `shares` may go less far back than `scores`."""

    scores: NDArray[np.float32]
    """The score, its limit, and 1 if the row is in alarm."""
    shares: NDArray[np.float32]

    @classmethod
    def of(cls, scored: Floats) -> Self:
        return cls(scored[:, : SHARES.start].astype(np.float32), scored[:, SHARES].astype(np.float32))

    def table(self, times: pd.Index, stop: int) -> pd.DataFrame:
        """`times` are the labels of the rows before `stop`."""
        scores = self.scores.astype(float)
        columns: dict[str, Any] = {"row": np.arange(stop - len(scores), stop), "score": scores[:, SCORE]}
        columns |= {"limit": scores[:, LIMIT], "in_alarm": scores[:, IN_ALARM] == 1}
        return pd.DataFrame(columns, _last(times, len(scores)))

    def contributions(self, times: pd.Index, names: Sequence[Hashable]) -> pd.DataFrame:
        columns = pd.Index(names, tupleize_cols=False)
        return pd.DataFrame(self.shares.astype(float), _last(times, len(self.shares)), columns)


def _last(times: pd.Index, count: int) -> pd.Index:
    return times[len(times) - count :]
