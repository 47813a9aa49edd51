"""Looks at the recent rows to choose transforms, series, lags and factors, and cleans them again under that choice."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.data.panel import Panel
from tvnets.data.profile import Profile, flat_age, flat_rows, varies
from tvnets.data.transforms import apply_transforms, choose_transforms, rows_lost
from tvnets.fitting.factors import choose_factors, default_solver
from tvnets.fitting.lags import search_limit
from tvnets.solvers.lag_order import choose_lags
from tvnets.tracking.cleaning import AGE, NOISE, VALUE, Cleaner
from tvnets.tracking.settings import BUFFER, Settings

AWAKE = 24  # moves that a series must make to be analysed; once it is, one in the buffer is enough
LEAST_ROWS = 8


@dataclass(frozen=True)
class Rows:
    """Untransformed rows from `first` on. `seams` says what lies between each and the one before."""

    first: int
    values: Floats
    seams: Ints

    @property
    def age(self) -> Ints:
        rows = np.arange(len(self.seams))
        return flat_age(rows - np.maximum.accumulate(np.where(self.seams, rows, 0)))

    def forms(self, settings: Settings, names: tuple[Hashable, ...]) -> tuple[str, ...]:
        return choose_transforms(self.values, settings.transform, names, self.age, settings.codes)

    def moves(self, forms: tuple[str, ...]) -> Floats:
        """How often each transformed series changes, by more than rounding."""
        profile = Profile.of(flat_rows(apply_transforms(self.values, forms)), self.age - rows_lost(forms))
        return np.where(varies(profile.low, profile.high), profile.moves, 0)

    def sort_out(self, forms: tuple[str, ...], kept: Ints) -> tuple[Ints, Ints]:
        """The series to analyse, and those that are dormant. The rest are copies. `kept` are analysed now."""
        needed = np.full(len(forms), max(min(AWAKE, len(self.values) // 4), 1))
        needed[kept] = 1
        alive = self.moves(forms) >= needed
        firsts: dict[bytes, int] = {}
        for series in np.flatnonzero(alive).tolist():
            firsts.setdefault(self.values[:, series].tobytes(), series)
        return np.array(list(firsts.values()), dtype=np.int64), np.flatnonzero(~alive)


@dataclass
class Replay:
    """The analysed series, transformed, with the flat stretch before a series' first move taken as missing."""

    rows: Rows
    values: Floats
    lost: int
    all_awake: int
    """The row from which every series has moved."""

    @classmethod
    def of(cls, rows: Rows, forms: tuple[str, ...], kept: Ints) -> Replay:
        values, lost = np.ascontiguousarray(apply_transforms(rows.values, forms)[:, kept]), rows_lost(forms)
        values[rows.age < lost] = np.nan
        wakes = (np.fmax.accumulate(values) > np.fmin.accumulate(values)).argmax(axis=0)
        for series in np.flatnonzero(wakes > AWAKE):
            values[np.flatnonzero(~np.isnan(values[: wakes[series], series]))[:-1], series] = np.nan
        return cls(rows, values, lost, rows.first + (int(wakes.max()) if wakes.max() > AWAKE else 0))

    def rough(self) -> Cleaner:
        """Cleaned with no model."""
        cleaner = Cleaner.start(self.values, self.rows.first, BUFFER, self.lost)
        cleaner.add(self.values, self.rows.seams, cleaner.naive_model())
        return cleaner

    def under_fit(self, rough: Cleaner, lags: int, factors: int, fdr: float) -> Cleaner | None:
        """Cleaned under a fit of the roughly cleaned rows, if there are enough of those."""
        lines = rough.lagged(rough.oldest, rough.stop, lags)
        if len(lines.rows) < LEAST_ROWS:
            return None
        model = default_solver(fdr, factors)(lines.moments(), None).model.whole
        cleaner = Cleaner.start(self.values, self.rows.first, BUFFER, self.lost)
        typical = 2.2 * np.median(model.residuals(lines.values) ** 2, axis=0)  # a normal's median square is 0.455
        cleaner.running[NOISE] = np.maximum(typical, 0.25 / model.precision.diagonal())
        cleaner.add(self.values, self.rows.seams, model)
        return cleaner


def choose_order(cleaner: Cleaner, settings: Settings) -> tuple[int, int]:
    """The lags and the number of factors."""
    lags, factors = settings.lags, settings.factors
    values, age = cleaner.cells.last(BUFFER)[:, VALUE], cleaner.lines.last(BUFFER)[:, AGE]
    if lags is None:
        limit = search_limit(Panel.of(values, age.astype(np.int32)), settings.max_lags)
        lines = cleaner.lagged(cleaner.oldest, cleaner.stop, limit)
        lags = choose_lags(lines.moments()) if limit > 1 and len(lines.rows) >= LEAST_ROWS else 1
    if factors is None:
        lines = cleaner.lagged(cleaner.oldest, cleaner.stop, 0)
        factors = choose_factors(lines.moments()) if len(lines.rows) >= LEAST_ROWS else 0
    return lags, min(factors, max(values.shape[1] - 2, 0))
