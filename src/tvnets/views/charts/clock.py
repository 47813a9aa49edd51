"""The horizontal axis of charts along time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.results.context import Context
from tvnets.views.charts.style import Spec
from tvnets.views.records import time_texts


@dataclass(frozen=True)
class Clock:
    """Rows are placed by their times where those are dates or numbers that ascend, and otherwise by their numbers."""

    context: Context

    @cached_property
    def _scale(self) -> str:
        times = self.context.times
        if len(times) < 2 or not times.is_monotonic_increasing or times[0] == times[-1]:
            return "rows"
        if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
            return "dates"
        if isinstance(times, pd.TimedeltaIndex):
            return "seconds"
        counts_rows = times[0] == 0 and times[-1] == len(times) - 1
        return "numbers" if times.dtype.kind in "iuf" and not counts_rows else "rows"

    @property
    def counts_rows(self) -> bool:
        """Whether the labels are only the rows' numbers."""
        return bool(self.context.times.equals(pd.RangeIndex(self.context.first_row, self.context.n_rows)))

    def place(self, rows: Any) -> Floats:
        """Dates are milliseconds on the data's own wall clock, so a reader's time zone moves nothing."""
        if self._scale == "rows":
            return np.asarray(rows, dtype=float)
        times = self.context.time_of(rows)
        if self._scale == "dates":
            times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times.tz_localize(None)
            return np.asarray(times.as_unit("us").asi8 / 1000)
        return np.asarray(times.total_seconds() if self._scale == "seconds" else times, dtype=float)

    def spans(self, starts: Ints) -> list[Spec]:
        """From each of these rows to the next, or to the end."""
        ends = self.place(np.append(starts, self.context.n_rows - 1)).tolist()
        return [{"id": k, "from": ends[k], "to": ends[k + 1]} for k in range(len(starts))]

    def labels(self, rows: Any) -> list[str]:
        texts = time_texts(self.context.time_of(rows))
        if recordings := self.context.recording_of(rows):
            return [f"{text} (recording {recording})" for text, recording in zip(texts, recordings, strict=True)]
        return texts

    def text(self, field: str, name: str) -> Spec:
        """A transform that spells out a place on the axis, for a tooltip."""
        if self._scale != "dates":
            return {"calculate": f"format(datum['{field}'], '.12~r')", "as": name}
        form = f"datum['{field}'] % 86400000 ? '%Y-%m-%d %H:%M:%S' : '%Y-%m-%d'"
        return {"calculate": f"utcFormat(datum['{field}'], {form})", "as": name}

    def x(self, field: str) -> Spec:
        ends = self.place([self.context.first_row, self.context.n_rows - 1]).tolist()
        domain = {"expr": str(ends)}  # as a list, Vega-Lite would convert it for some layers and not for others
        axis: Spec = {"grid": False, "tickCount": 10, "labelFlush": False, "labelSeparation": 8}
        if self._scale == "dates":
            axis["format"] = {"hours": "%H:%M", "minutes": "%H:%M"}  # Vega's default is a 12-hour clock
            scale: Spec = {"type": "utc", "domain": domain}
            return {"field": field, "type": "temporal", "scale": scale, "axis": axis, "title": None}
        name = {"rows": "Row", "seconds": "Seconds", "numbers": "Time"}[self._scale]
        if self._scale == "numbers":
            axis["format"] = "~f"  # a year takes no comma
        scale = {"domain": domain, "nice": False, "zero": False}
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis, "title": name}
