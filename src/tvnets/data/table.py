"""The series as they were handed over, with their names and times."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.data.inputs import Inputs
from tvnets.data.panel import Panel


@dataclass(frozen=True)
class Table:
    """Untransformed series: finite numbers, or NaN where missing."""

    names: tuple[Hashable, ...]
    times: pd.Index
    """A label for each row, or for each row of a trial. An array's labels are its row numbers."""
    panel: Panel
    recordings: tuple[Hashable, ...] = ()
    """Their names, where there are several."""
    recording_starts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    """The first row of each recording. Aligned trials all start at row 0, which is listed once."""
    codes: Mapping[Hashable, str] = field(default_factory=dict)
    """Transforms that the file asks for, by series."""
    notes: tuple[str, ...] = ()
    inputs: Inputs | None = None
