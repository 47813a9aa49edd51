"""Which column of a lagged row holds what."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tvnets.core.arrays import Floats, Ints

Value = TypeVar("Value", bound=np.generic)


@dataclass(frozen=True)
class Layout:
    """The columns of a lagged row, with p = `lags` and r = `input_lags`:

        [ yₜ    |  yₜ₋₁ … yₜ₋ₚ  |  xₜ … xₜ₋ᵣ ]
         targets      past         inputs

    Each term has one column for every series, or every input. The *variables* are the series and then the inputs.
    """

    n_series: int
    lags: int
    n_inputs: int = 0
    """Variables that drive the series and have no equation."""
    input_lags: int = 0
    """Inputs act at lag 0 and up to this one."""

    @property
    def depth(self) -> int:
        """How many earlier rows a lagged row needs."""
        return max(self.lags, self.input_lags)

    @property
    def width(self) -> int:
        return self.n_series * (self.lags + 1) + self.n_inputs * (self.input_lags + 1)

    @property
    def targets(self) -> slice:
        return slice(0, self.n_series)

    @property
    def past(self) -> slice:
        """The regressors that all targets share, in the order of `Model.stacked`."""
        return self.at_lags(1, self.lags)

    @property
    def inputs(self) -> slice:
        return slice(self.past.stop, self.width)

    def at_lags(self, first: int, last: int) -> slice:
        """The columns of all series, from `first` steps back to `last`."""
        if last > self.lags:
            raise ValueError(f"{self} has no lag {last}.")
        return slice(self.n_series * first, self.n_series * (last + 1))

    def source_columns(self, sources: Ints | int) -> Ints:
        """Where each source is within `past`, as columns of the whole row. Lags are on a new last axis."""
        return np.add.outer(sources, self.n_series * np.arange(1, self.lags + 1))

    def per_column(self, values: Floats) -> Floats:
        """One value for each variable, such as its scale, repeated for each of its columns."""
        if len(values) != self.n_series + self.n_inputs:
            raise ValueError(f"{self} needs a value for each series and input, not {len(values)}.")
        series, inputs = values[: self.n_series], values[self.n_series :]
        return np.concatenate([series] * (self.lags + 1) + [inputs] * (self.input_lags + 1))

    def across_past(self, values: NDArray[Value]) -> NDArray[Value]:
        """Values whose last axis is over sources, such as one for each edge, repeated for the columns of `past`."""
        return np.tile(values, self.lags)

    def covariance_of(self, autocovariances: Floats) -> Floats:
        """The covariance of the columns, for unrelated series with those autocovariances, as (lags from 0, series)."""
        covariance, columns = np.zeros((self.width, self.width)), np.arange(self.inputs.start)
        for back, values in enumerate(autocovariances[: self.lags + 1]):
            earlier = columns[back * self.n_series :]
            later = columns[: len(earlier)]
            covariance[earlier, later] = covariance[later, earlier] = values[later % self.n_series]
        return covariance

    def with_lags(self, lags: int) -> Layout:
        """Another order. The inputs stay."""
        return replace(self, lags=lags)

    def without_inputs(self) -> Layout:
        return Layout(self.n_series, self.lags)

    def with_inputs(self, inputs: Floats | None) -> Layout:
        """With those of an array whose last axes are (lags from 0, inputs)."""
        return self if inputs is None else replace(self, n_inputs=inputs.shape[-1], input_lags=inputs.shape[-2] - 1)

    def columns_of(self, part: Layout) -> slice | Ints:
        """Where the columns of a layout with fewer lags or inputs are. A slice, which copies nothing, if it can be."""
        if (
            part.n_series != self.n_series
            or part.n_inputs not in (0, self.n_inputs)
            or part.input_lags > self.input_lags
        ):
            raise ValueError(f"{part} is not a part of {self}.")
        series = self.at_lags(0, part.lags)
        if not part.n_inputs:
            return series
        return np.append(np.arange(series.stop), self.inputs.start + np.arange(part.width - series.stop))

    def subset(self, series: Ints) -> tuple[Layout, Ints]:
        """The layout of some of the series with all inputs, and where its columns are in this one."""
        columns = np.add.outer(self.n_series * np.arange(self.lags + 1), series)
        return replace(self, n_series=len(series)), np.append(columns, np.arange(self.inputs.start, self.width))

    def require_plain(self) -> Layout:
        """This layout, for code that regresses `targets` on `past` and would ignore or misread anything more."""
        if self.n_inputs:
            raise ValueError(f"This method cannot use inputs, and was given {self}.")
        return self
