"""What a result remembers of its data: names, labels, transforms, and a few rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.data.inputs import Inputs
from tvnets.data.lengths import mean_step, seconds
from tvnets.data.panel import MARGIN
from tvnets.data.source import Memory
from tvnets.noise.outlier_records import OutlierList, Records

if TYPE_CHECKING:
    from tvnets.data.table import Table
    from tvnets.preprocessing.prepare import PreprocessedTable
    from tvnets.preprocessing.recipe import Recipe
    from tvnets.tracking.outlier_log import StreamOutliers

TAIL_ROWS = 256  # so that a forecast finds the last value of a series that ends in a long gap
KEPT_CELLS = 2**17  # a narrow table keeps more rows than that, for its diagnostics


@dataclass(frozen=True, eq=False)
class Context:
    """Everything in a result but its estimates. The networks of a series share one."""

    names: tuple[Hashable, ...]
    kept: Ints
    """The positions in `names` of the series that were analysed."""
    times: pd.Index
    """The labels of the rows from `first_row` on."""
    first_row: int = 0
    recipe: Recipe | None = None
    tail: Floats | None = None
    """The last rows of the last recording, untransformed, from which forecasts start."""
    preview: Floats | None = None
    """The untransformed rows `preview_rows`, for charts. Of aligned trials, the last."""
    preview_rows: Ints | None = None
    recordings: tuple[Hashable, ...] = ()
    recording_starts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    n_trials: int = 1
    notes: tuple[str, ...] = ()
    call: str | None = None
    outliers: OutlierList | StreamOutliers = field(default_factory=OutlierList)
    tested_rows: tuple[int, ...] | None = None
    """Where breaks were sought with hindsight, the first and the last row at which one could lie, if any could."""
    drifting: tuple[str, ...] = ()
    """The kinds of edge that were found to drift between the breaks."""
    span: tuple[int, int] | None = None
    """For one of a series' networks, the first row that it describes and the one after its last."""
    fitted_evenly: bool = False
    """Whether each network is one fit to all the rows that it describes, and to no others."""
    sparse_only: bool = False
    """Whether it was saved in format 1, before there were whole models, and keeps the answers that it had then."""
    inputs: Inputs | None = None
    """Their values are those in the rows of `tail`."""

    def __post_init__(self) -> None:
        times = self.times.copy(deep=True)
        if isinstance(times, pd.DatetimeIndex | pd.TimedeltaIndex):
            times.freq = None  # a custom calendar cannot be saved, so no answer may depend on one
        object.__setattr__(self, "times", times)

    @classmethod
    def of(
        cls,
        prepared: PreprocessedTable,
        call: str | None,
        notes: Iterable[str] = (),
        keep_data: bool = True,
        lags: int = 64,
    ) -> Self:
        """The context of a verb's result, whose models have at most `lags` lags."""
        recipe, notes = prepared.recipe, [*prepared.notes, *notes]
        return cls.of_table(prepared.table, recipe, recipe.kept, prepared.outliers, call, notes, keep_data, lags)

    @classmethod
    def of_table(
        cls,
        table: Table,
        recipe: Recipe,
        kept: Ints,
        outliers: Records,
        call: str | None,
        notes: Iterable[str] = (),
        keep_data: bool = True,
        lags: int = 64,
    ) -> Self:
        """The same, for a table that was prepared as it streamed by."""
        end = table.panel.stop
        cells = KEPT_CELLS if isinstance(table.panel.source, Memory) else 0  # a file would have to be read again
        kept_rows = max(TAIL_ROWS, cells // len(table.names)) if keep_data else 0
        tail_start = max(end - max(lags + MARGIN, kept_rows), int(table.recording_starts[-1]))
        shown = table.panel.preview_rows() if keep_data else np.arange(0)
        wanted = np.concatenate([shown[shown < tail_start], np.arange(tail_start, end)])
        picked = table.panel.source.pick(wanted)[-1]
        return cls(
            table.names,
            np.array(kept),
            table.times,
            recipe=recipe,
            tail=picked[tail_start - end :].copy(),
            preview=picked[np.searchsorted(wanted, shown)] if keep_data else None,
            preview_rows=shown if keep_data else None,
            recordings=table.recordings,
            recording_starts=table.recording_starts,
            n_trials=table.panel.n_trials,
            notes=tuple(dict.fromkeys([*table.notes, *notes])),
            call=call,
            outliers=OutlierList(outliers),
            inputs=table.inputs and replace(table.inputs, values=table.inputs.values[-1:, tail_start:].copy()),
        )

    @classmethod
    def plain(cls, names: Iterable[Hashable], times: pd.Index | None = None, tail: Floats | None = None) -> Self:
        """The context of series that were analysed as given."""
        names = tuple(names)
        if times is None:
            times = pd.RangeIndex(0 if tail is None else len(tail))
        return cls(names, np.arange(len(names)), times, tail=None if tail is None else np.array(tail, dtype=float))

    def of_network(self, recipe: Recipe | None, span: tuple[int, int] | None = None) -> Context:
        """That of one of a series' networks, which a stream prepared in its own way. The labels are shared."""
        prepared: dict[str, Any] = {"recipe": recipe, "kept": recipe.kept} if recipe else {}
        context = replace(self, times=self.times[:0], span=span, **prepared)
        object.__setattr__(context, "times", self.times)
        return context

    @property
    def n_rows(self) -> int:
        return self.first_row + len(self.times)

    @property
    def sampling_rate(self) -> float | None:
        """Rows per second where the times are durations, as they are with `rate` and from EDF or MNE. Else None."""
        if not isinstance(self.times, pd.TimedeltaIndex) or not (self.times[1:] > self.times[:-1]).any():
            return None
        return float(f"{1 / mean_step(seconds('rate', self.times)):.7g}")  # times are rounded to nanoseconds

    @property
    def forms(self) -> tuple[str, ...]:
        """The transform of each series."""
        return ("none",) * len(self.names) if self.recipe is None else tuple(self.recipe.forms)

    @cached_property
    def labels(self) -> pd.Index:
        """The names, as an index in which a tuple stays one name."""
        return pd.Index(list(self.names), tupleize_cols=False)

    @cached_property
    def kept_names(self) -> pd.Index:
        return self.labels[self.kept]

    def time_of(self, rows: Any) -> pd.Index:
        """The labels of rows. Where the data had none, they are the row numbers."""
        rows = np.asarray(rows, dtype=np.int64)
        if not len(self.times):
            return pd.Index(rows)
        return self.times[np.clip(rows - self.first_row, 0, len(self.times) - 1)].to_flat_index()

    def recording_of(self, rows: Any) -> list[Hashable] | None:
        """The recording that holds each row, where several follow one another."""
        if len(self.recording_starts) < 2:
            return None
        return [self.recordings[k] for k in np.searchsorted(self.recording_starts, rows, side="right") - 1]

    def padded(
        self, matrices: Any, fill: float = 0.0, diagonal: float | None = None, series: Ints | None = None
    ) -> Any:
        """Matrices over `series`, or the analysed ones, laid out over all. The rest get `fill` and `diagonal`."""
        n, series = len(self.names), self.kept if series is None else series
        if len(series) == n:
            return matrices
        whole = np.full((*matrices.shape[:-2], n, n), fill, dtype=matrices.dtype)
        whole[..., range(n), range(n)] = fill if diagonal is None else diagonal
        whole[..., series[:, None], series] = matrices
        return whole

    def labelled(self, matrix: Floats, fill: float = 0.0, diagonal: float | None = None) -> pd.DataFrame:
        """A matrix over the analysed series, as a table over all series."""
        rows, columns = self.labels.rename("target"), self.labels.rename("source")
        return pd.DataFrame(self.padded(matrix, fill, diagonal), rows, columns, copy=True)
