"""What is done to a table's numbers: decided once, and applied to any block of rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.noise.outlier_records import Blanks
from tvnets.preprocessing.baseline import Baseline
from tvnets.preprocessing.input_forms import InputRecipe
from tvnets.preprocessing.transforms import apply_transforms, rows_lost


@dataclass(frozen=True)
class DroppedSeries:
    """A series that is not analysed. It is `offset` + `weights` · `sources`, give or take `noise`."""

    series: int
    reason: str
    """One of empty, sparse, constant, stuck, still, counter, copy and sum."""
    offset: float
    sources: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    noise: float = 0.0
    raw: bool = False
    """Whether that holds before the transforms, and not after."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """The steps in their order: transform, blank outliers, keep some series, and take out the baseline."""

    forms: tuple[str, ...]
    """The transform of each input series."""
    kept: Ints
    """The positions of the series that are analysed."""
    aside: tuple[DroppedSeries, ...] = ()
    """The others. One's sources are analysed, or come later in this list, or are constant."""
    blanks: Blanks = field(default_factory=Blanks)
    """The cells of the fitted table that are treated as missing. They are not saved."""
    baseline: Baseline = field(default_factory=Baseline)
    blanked: Ints | None = None
    """For each input series, how many transformed cells were missing, spikes or jumps, and stuck, as three rows."""
    inputs: InputRecipe | None = None

    @classmethod
    def plain(cls, n_series: int) -> Self:
        """The recipe that changes nothing."""
        return cls(("none",) * n_series, np.arange(n_series))

    @property
    def changes_nothing(self) -> bool:
        return set(self.forms) == {"none"} and len(self.kept) == len(self.forms) and not (self.blanks or self.baseline)

    @property
    def margin(self) -> int:
        """How many rows on each side of a block `apply` needs, to give what it would on the whole table."""
        return rows_lost(self.forms)

    def between(self, start: int, stop: int) -> Self:
        """The recipe for rows `start` to `stop` on their own, which is small enough to send to a worker."""
        return replace(
            self, aside=(), blanks=self.blanks.between(start, stop), baseline=self.baseline.between(start, stop)
        )

    def apply(self, position: Floats, values: Floats) -> Floats:
        """From raw (trials, rows, series), with the rows' places in time."""
        values = apply_transforms(np.asarray(values, dtype=float), self.forms)
        if self.blanks:
            values = self.blanks.applied(values, np.arange(values.shape[1]))
        if len(self.kept) < len(self.forms):
            values = values.take(self.kept, axis=2)
        return values - self.baseline.at(np.arange(values.shape[1]), position) if self.baseline else values
