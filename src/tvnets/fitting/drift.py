"""Where and how widely to look at a drifting network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import one_of
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate, Model
from tvnets.data.lengths import Length, as_length, positions, rows_in, seconds
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.fitting.bandwidth import cross_validate
from tvnets.fitting.drift_by_kind import Bandwidths, DriftByKind
from tvnets.fitting.em import LEAST_FIT_ROWS
from tvnets.fitting.passes import WorkingModel
from tvnets.fitting.slices import Slices
from tvnets.fitting.smoothing import KERNELS, Smoother, Tuner

POINTS = 100  # networks, unless a narrow kernel needs more
MOST_POINTS = 500
MOST_DENSE_CELLS = 2**24  # least squares in a window is cheap, so it is stored at every row up to this size


@dataclass(frozen=True)
class Drift:
    """The options of `smooth`."""

    bandwidth: Length | None
    window: Length | None
    kernel: str
    every: Length | None
    keep_residuals: bool = False
    """Whether the networks get whole models."""

    def __post_init__(self) -> None:
        one_of("kernel", self.kernel, KERNELS)
        for name in ("bandwidth", "every"):
            if getattr(self, name) == "auto":
                object.__setattr__(self, name, None)
        if self.bandwidth is not None and self.window is not None:
            raise DataError("Give either bandwidth, which looks both ways, or window, which looks back, not both.")
        for name in ("bandwidth", "window", "every"):
            if (length := getattr(self, name)) is not None:
                as_length(name, length)

    @property
    def window_note(self) -> str:
        return f"Each network comes from the trailing window ({self.window}) that ends at its own row."

    def span(self, times: pd.Index) -> int | None:
        """About how many rows each network rests on, unless the data is to choose."""
        if self.window is not None:
            return rows_in("window", self.window, times)
        return None if self.bandwidth is None else 2 * rows_in("bandwidth", self.bandwidth, times)

    def smoothed(
        self, panel: Panel, lags: int, working: WorkingModel | None, times: pd.Index, tune: Tuner
    ) -> tuple[Ints, Iterator[Estimate], float]:
        """The row from which each network is in force, the networks, and their one bandwidth in rows."""
        given = None if self.bandwidth is None else float(rows_in("bandwidth", self.bandwidth, times))
        smoother = self._smoother(panel, lags, working, times, given)
        bandwidth = cross_validate(smoother, tune, _log_likelihood) if given is None else given
        rows, middles = self._grid(smoother, bandwidth, times)
        chosen = Bandwidths(bandwidth, bandwidth, bandwidth).settings
        fits = smoother.estimates(middles, bandwidth, tune)
        return rows, (replace(fit, settings={**fit.settings, **chosen}) for fit in fits), bandwidth

    def smoothed_by_kind(
        self, panel: Panel, lags: int, working: WorkingModel, times: pd.Index, tune: Tuner, tune_residuals: Tuner
    ) -> tuple[Ints, Iterator[Estimate], Bandwidths]:
        """Like `smoothed`, with a bandwidth chosen for each kind of parameter."""
        smoother = self._smoother(panel, lags, working, times, None)
        fit = DriftByKind.fit(smoother, working.model, tune, tune_residuals)
        rows, middles = self._grid(smoother, min(fit.bandwidths), times)
        return rows, map(fit.at, middles), fit.bandwidths

    def windows(self, panel: Panel, lags: int, times: pd.Index, dense: bool) -> tuple[Ints, Ints]:
        """The first lagged row of each window, and the row after its last. A window includes its rows' past."""
        assert self.window is not None
        length, count = as_length("window", self.window), panel.n_rows
        lasts = np.arange(count)
        if isinstance(length, float):
            starts = lasts + 1 - round(length)
        else:
            clock = np.cumsum(np.maximum(np.diff(seconds("window", times), prepend=0.0), 0))
            earliest = clock - length.total_seconds()
            starts = np.where(earliest >= -np.diff(clock[:2]), np.searchsorted(clock, earliest, "right"), -1)
        usable = np.append(0, np.cumsum((panel.valid_lags >= lags).sum(axis=0)))
        firsts = np.clip(starts + lags, 0, count)
        inside = usable[lasts + 1] - usable[firsts]
        if starts[-1] < 0:
            raise DataError(f"window={self.window!r} is longer than the {count:,} rows. Shorten it.")
        # Just after a gap a window may hold too little for a fit. The one before it then stays in force.
        least = max(
            LEAST_FIT_ROWS + lags, Layout(panel.n_series, lags).with_inputs(panel.inputs).width + 1 if dense else 0
        )
        lasts = lasts[(starts >= 0) & (inside >= least)]
        if not len(lasts):
            needed = -(-least // panel.n_trials) + lags
            raise DataError(f"window={self.window!r} is too short: this method needs at least {needed} rows in it.")
        cells = panel.n_series**2 * (lags + 4)
        most = max(MOST_DENSE_CELLS // cells, POINTS) if dense else MOST_POINTS
        lasts = np.unique(np.append(lasts[:: self._step(len(lasts) / most, times)], lasts[-1]))
        if dense:
            check_memory(16.0 * cells * len(lasts), f"Keeping {len(lasts):,} dense networks", "Use a larger `every`.")
        return firsts[lasts], lasts + 1

    def _smoother(
        self, panel: Panel, lags: int, working: WorkingModel | None, times: pd.Index, bandwidth: float | None
    ) -> Smoother:
        smoother = Smoother.of(panel, lags, working, positions(times), self.kernel, bandwidth)
        return replace(smoother, keep_residuals=self.keep_residuals)

    def _grid(self, smoother: Smoother, bandwidth: float, times: pd.Index) -> tuple[Ints, Floats]:
        """The row from which each network is in force, and the time at which to estimate it."""
        count = len(times)
        rows = np.arange(0, count, self._step(max(min(count / POINTS, bandwidth / 3), count / MOST_POINTS), times))
        middles = positions(times)[(rows + np.append(rows[1:], count) - 1) // 2]
        fitted = smoother.reaches(middles, bandwidth)  # elsewhere a neighbour stays in force
        return np.append(0, rows[fitted][1:]), middles[fitted]

    def _step(self, automatic: float, times: pd.Index) -> int:
        return int(np.ceil(automatic)) if self.every is None else rows_in("every", self.every, times)


def _log_likelihood(model: Model, _: Floats | None, held_out: Slices) -> Floats:
    """Each slice is given any inputs by a regression of its own."""
    return np.array([count and count * model.log_likelihood(held_out[k]) for k, count in enumerate(held_out.counts)])
