"""Screens a table for outliers: limits from a sample, and then one look at every cell."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.data.panel import Block
from tvnets.noise import outlier_rule as rule
from tvnets.noise.outlier_records import STUCK, Blanks, Records, largest, no_records
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT, OutlierLimits
from tvnets.noise.outliers import find_outliers, steps_of
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.repeats import probes
from tvnets.preprocessing.series_stats import Sample, SeriesStats, flat_rows, flat_valid_lags
from tvnets.preprocessing.transforms import apply_transforms, orders_of, rows_lost

CORRELATION_ROWS = 4096  # which give their norm to within 3%


@dataclass(frozen=True)
class Screened:
    """What some rows hold. Those of several blocks add up."""

    stats: SeriesStats
    """Of the transformed cells that are not blanked."""
    outliers: Records = field(default_factory=no_records)
    blanks: tuple[Ints, ...] = ()
    """The table of each block's `Blanks`."""
    probes: tuple[Ints, ...] = ()
    """Each block's, for `without_repeats`."""
    thinned: tuple[Floats, ...] = ()
    """Each block's part of the rows that were asked for, transformed and blanked."""

    def __add__(self, other: Screened) -> Screened:
        outliers = largest(self.outliers, other.outliers) if len(other.outliers) else self.outliers
        parts = self.blanks + other.blanks, self.probes + other.probes, self.thinned + other.thinned
        return Screened(self.stats + other.stats, outliers, *parts)


def outlier_limits(sample: Sample, forms: tuple[str, ...]) -> OutlierLimits:
    """Limits from transformed rows. Only the series whose statistics show something unusual are examined."""
    rows, valid_lags, stats = sample.rows, sample.valid_lags, sample.stats
    limits, unusual = _gaussian_limits(stats, forms)
    for j in np.flatnonzero(stats.longest_run > 0):
        limits.stuck[j] = rule.stuck_limit(rows[valid_lags >= 0, j])
    for j in np.flatnonzero(unusual & (limits.orders > 0)):
        limits.drift[j] = np.nanmedian(rows[valid_lags >= 0, j])
    if not unusual.any():  # the steps then serve only for the correlations
        rows, valid_lags = rows[:CORRELATION_ROWS], valid_lags[:CORRELATION_ROWS]
    steps = steps_of(rows, valid_lags, limits.orders, limits.drift, np.zeros(rows.shape, np.uint8))
    for j in np.flatnonzero(unusual):
        own = np.ascontiguousarray(steps[:, j])
        limits.sd[j] = rule.usual_sd(own)
        if limits.sd[j] < np.inf:
            limits.tail[j] = rule.tail_limit(own, limits.sd[j])
    shock = rule.shock_limit(int(np.isfinite(limits.sd).sum()), rule.correlation_norm(steps, limits.sd))
    return replace(limits, shock=shock)


def is_clean(sample: Sample, forms: tuple[str, ...]) -> bool:
    """A quick test that transformed rows hold no outlier of any kind."""
    limits, unusual = _gaussian_limits(sample.stats, forms)
    if unusual.any() or sample.stats.longest_run.max() + 1 >= rule.SHORTEST_STUCK:
        return False
    shock = rule.shock_limit(int(np.isfinite(limits.sd).sum()))
    return not _may_hold_outliers(sample.rows, sample.valid_lags, limits.orders, limits.drift, limits.sd, shock, False)


def screen(
    limits: OutlierLimits | None,
    forms: tuple[str, ...],
    block: Block,
    values: Floats | None = None,
    thinned: Ints | None = None,
    probed: Ints | None = None,
) -> Screened:
    """Look at the own rows of an untransformed block. `values` saves transforming it, if the caller has done so."""
    values, own = apply_transforms(np.asarray(block.values, float), forms) if values is None else values, block.own
    length = values.shape[1]
    valid_lags = np.minimum(block.valid_lags, np.arange(length)) - rows_lost(forms)
    outliers, blanks, kept = no_records(), Blanks(), values[:, own]
    if limits and _is_suspect(values, valid_lags, own, limits):
        zeros = (block.values == 0).reshape(-1, len(forms))
        kinds, outliers = find_outliers(flat_rows(values), zeros, flat_valid_lags(valid_lags), limits, length)
        if len(outliers):
            trial, row = np.divmod(outliers["row"], length)
            outliers["value"], outliers["row"] = block.values[trial, row, outliers["series"]], row + block.first
            outliers = largest(outliers[(own.start <= row) & (row < own.stop)])
            blanks = Blanks.of(kinds.reshape(values.shape)[:, own], block.start)
            kept = blanks.applied(kept, np.arange(block.start, block.stop))
    stats = SeriesStats.of(flat_rows(kept), flat_valid_lags(valid_lags[:, own]))
    picked = (
        () if thinned is None else (kept[0, thinned[(block.start <= thinned) & (thinned < block.stop)] - block.start],)
    )
    return Screened(
        stats, outliers, (blanks.table,) if blanks else (), () if probed is None else (probes(block, probed),), picked
    )


def worth_listing(outliers: Records, recipe: Recipe) -> Records:
    """Without those of the series that were set aside, unless they were stuck."""
    if not (len(outliers) and recipe.aside):
        return outliers
    return outliers.compress(np.isin(outliers["series"], recipe.kept) | (outliers["kind"] == STUCK))


def _gaussian_limits(stats: SeriesStats, forms: tuple[str, ...]) -> tuple[OutlierLimits, Bools]:
    """The limits of series that show no outlier and hold no value, and which series may show one."""
    orders, n = orders_of(forms), len(forms)
    sd, extreme, drift = rule.SD_PER_MEAN * stats.step, stats.largest_step, np.zeros(n)
    if (differenced := orders > 0).any():
        drift = np.where(differenced, stats.mean, 0.0)
        # Outliers inflate the standard deviation far more than the mean step, which is of two rows' noise.
        inflated = differenced & (stats.largest_step > rule.GAUSSIAN_LIMIT * sd)
        extreme = np.where(differenced, np.maximum(stats.high - drift, drift - stats.low), extreme)
        sd = np.where(differenced & ~inflated, stats.std, np.where(inflated, 0.0, sd))
    sd[stats.moves < rule.FEWEST_MOVES] = np.inf
    stuck = np.where(stats.moves > 0, float(rule.SHORTEST_STUCK), np.inf)
    limits = OutlierLimits(orders, drift, sd, np.full(n, rule.LIGHT_TAIL_LIMIT), stuck, np.inf)
    return limits, extreme > rule.GAUSSIAN_LIMIT * sd


def _is_suspect(values: Floats, valid_lags: Ints, own: slice, limits: OutlierLimits) -> bool:
    """A quick test of the own rows, and of those near enough for an outlier to reach them."""
    near = slice(max(own.start - rule.SIDE - 2, 0), own.stop + rule.SIDE + 2)
    rows, valid_lags = flat_rows(values[:, near]), flat_valid_lags(valid_lags[:, near])
    return _may_hold_outliers(rows, valid_lags, limits.orders, limits.drift, limits.sd, limits.shock, True)


@compiled
def _may_hold_outliers(
    rows: Floats, valid_lags: Ints, orders: Ints, drift: Floats, sd: Floats, shock: float, count_repeats: bool
) -> bool:
    """Whether any step or row passes its lowest limit, or any value is repeated. It keeps no table of steps."""
    last, units, ceiling = np.full(len(sd), np.nan), 1 / sd, GAUSSIAN_LIMIT**2
    for t in range(len(rows)):
        if valid_lags[t] <= 0:
            last[:] = np.nan
        if valid_lags[t] < 0:
            continue
        row, total, large, repeats = rows[t], 0.0, 0, 0
        for j in range(len(sd)):
            square = ((row[j] - (drift[j] if orders[j] else last[j])) * units[j]) ** 2
            total += square if square == square else 0.0
            large += square > ceiling
            repeats += row[j] == last[j]
            last[j] = row[j] if row[j] == row[j] else last[j]
        if large or total > shock or (count_repeats and repeats):
            return True
    return False
