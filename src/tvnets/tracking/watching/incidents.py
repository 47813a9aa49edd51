"""Rows judged against a reference: their scores, and the incidents that they make."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tvnets.changepoint.dating import Date
from tvnets.core.arrays import Bools, Floats
from tvnets.core.events import Break
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT
from tvnets.tracking.watching import distances as ds
from tvnets.tracking.watching.distances import HOLD, Filters, Mode
from tvnets.tracking.watching.root_cause import Faults, largest_first, naming_limit

TRANSIT = 32  # rows that a move from one mode to another may take


class Evidence(NamedTuple):
    """Of some rows under one mode, or of one row."""

    ratios: Floats
    """Each distance over its limit."""
    parts: Floats
    recent: Floats
    """The normalised errors up to each row, newest first."""
    errors: Floats
    sizes: Floats
    """The standard deviations that the errors should have."""
    levels: Floats
    """The rows, standardised."""

    @classmethod
    def of(cls, mode: Mode, filters: Filters, values: Floats, restarts: Bools) -> Self:
        levels = (values - mode.mean) / mode.unit
        departures = mode.fit.departures(levels, restarts, filters.past)
        parts, normal, volatility = ds.parts_of(departures, mode, filters)
        sizes = volatility * (mode.tails.knee[ds.ERRORS] / mode.tails.at_knee)
        errors = np.concatenate([filters.errors, normal])
        filters.errors, recent = errors[-ds.RECENT :], sliding_window_view(errors[1:], ds.RECENT, axis=0)
        ratios = ds.distances_of(parts, filters.earlier) / mode.limits
        return cls(ratios, parts, recent.swapaxes(1, 2)[:, ::-1], departures[:, ds.ERRORS], sizes, levels)

    def at(self, t: int) -> Evidence:
        return Evidence(*(part[t] for part in self))


@dataclass
class Incidents:
    """All rows are counted from the stream's first, and series by their positions in the reference."""

    filters: list[Filters]
    named: Bools
    """The series that alarms have blamed for the fault that is going on."""
    farthest: Floats
    """How far from its mean each series has been during that fault, in standard deviations."""
    involved: tuple[int, ...] = ()
    """All that the open incident's alarms have named. It is empty while there is none."""
    calm_at: int = -1
    """The last row with every distance calm. A fault in no one series is dated to the next."""
    within_at: int = -1
    """The last row within the limits."""
    raised_by: int = 0
    """The distance that was last beyond its limit. The fault goes on until that is calm."""
    faulty_at: int = -HOLD - 1
    abnormal_at: int = -1
    """The last row that was faulty, or had a sensor down."""

    @classmethod
    def start(cls, modes: tuple[Mode, ...]) -> Self:
        n = len(modes[0].mean)
        return cls([Filters.start(mode) for mode in modes], np.zeros(n, bool), np.zeros(n))

    def add(
        self, modes: tuple[Mode, ...], values: Floats, restarts: Bools, down: Bools | None, first: int, every: float
    ) -> tuple[Floats, Bools, Floats, list[Break]]:
        """The score of each transformed row, whether it is in alarm, the series' shares of it, and the alarms."""
        values = values if down is None else np.where(down, np.nan, values)
        found = [Evidence.of(mode, own, values, restarts) for mode, own in zip(modes, self.filters, strict=True)]
        ratios, rows = np.array([evidence.ratios for evidence in found]), np.arange(len(values))
        nearest = ratios.max(axis=2).argmin(axis=0)
        leading = ratios[nearest, rows].argmax(axis=1)
        worst = ratios[nearest, rows, leading]
        parts = np.array([evidence.parts[rows, leading] for evidence in found])[nearest, rows]
        raised = (ratios[nearest, rows] > np.array([mode.calm for mode in modes])[nearest]).tolist()
        in_alarm, alarms = np.zeros(len(values), bool), []
        for t, ratio in enumerate(worst.tolist() if every < np.inf else ()):
            row = first + t
            if ratio <= 1:
                self.within_at, self.calm_at = row, self.calm_at if any(raised[t]) else row
            elif row > self.within_at + TRANSIT or row <= self.faulty_at + HOLD or not _between(modes, values[t]):
                alarms += self._raise(modes[nearest[t]], found[nearest[t]].at(t), row, every)
                self.faulty_at, self.raised_by = row, int(leading[t])
            if row <= self.faulty_at + HOLD and raised[t][self.raised_by]:
                self.faulty_at = self.abnormal_at = row
            if down is not None and down[t].any():
                self._involve(np.flatnonzero(down[t]).tolist())
                self.abnormal_at = row
            if self.involved and row >= self.abnormal_at + HOLD:
                normal = self.abnormal_at + 1
                alarms.append(Break(normal, normal, normal, ("ended",), np.nan, row, self.involved))
                self.involved = ()
            in_alarm[t] = bool(self.involved)
        shares = parts / np.maximum(parts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return np.sqrt(worst), in_alarm, shares, alarms

    def _raise(self, mode: Mode, evidence: Evidence, row: int, every: float) -> list[Break]:
        """An alarm for a faulty row, unless it only goes on with a fault that has had one."""
        is_new, limit = row > self.faulty_at + HOLD, naming_limit(len(self.named))
        self.farthest = np.fmax(np.abs(evidence.levels), GAUSSIAN_LIMIT if is_new else self.farthest)
        if is_new:
            self.named[:], ratios, parts = False, evidence.ratios, evidence.parts[evidence.ratios.argmax()]
        else:
            own = _own_ratios(mode, evidence, self.named, self.farthest)
            ratios = np.append(own[ds.ROW].sum(), own[ds.ROW + 1 :].max(axis=1))
            if ratios.max() <= 1:
                return []
            parts = own[ratios.argmax()]
        faults = Faults.of(mode.fit.model.coef, evidence.recent, evidence.sizes)
        if len(series := largest_first(faults.evidence * (is_new or parts > 0), limit)):
            date, scale = faults.date(series[0], row), faults.is_noise(series[0])
        else:  # every equation holds on its own, so it is a relation between series that broke
            series, start = largest_first(parts, min(limit, np.nextafter(parts.max(), 0))), self.calm_at + 1
            date, scale = Date(start, start, row), ratios.argmax() in (ds.SPREAD, ds.OWN_SPREAD)
        self.named[series] = True
        followers = largest_first(
            np.where(self.named, 0.0, np.nan_to_num(np.abs(evidence.levels))) * is_new, limit**0.5
        )
        names = (*series.tolist(), *followers.tolist())
        self._involve(list(names))
        size = float(np.sqrt(evidence.parts[[ds.ROW, ds.RANGE]].sum(axis=1).max()))
        p_value = float(every ** -ratios.max())  # as far as the tail stays exponential
        return [Break(*date, ("scale" if scale else "level",), p_value, row, names, size)]

    def _involve(self, series: list[int]) -> None:
        self.involved = tuple(dict.fromkeys([*self.involved, *series]))


def _between(modes: tuple[Mode, ...], values: Floats) -> bool:
    """Whether a row could be on the way from one mode to another: every series is within their joint range."""
    means, reach = np.array([mode.mean for mode in modes]), GAUSSIAN_LIMIT * np.array([mode.unit for mode in modes])
    outside = (values < (means - reach).min(axis=0)) | (values > (means + reach).max(axis=0))
    return len(modes) > 1 and not outside.any()


def _own_ratios(mode: Mode, evidence: Evidence, named: Bools, farthest: Floats) -> Floats:
    """(distances, series): the parts of the series that are not `named`, over the limits, where those are their own.

    An error does not count if readings of other series that are named, or far out of range, could have caused it.
    """
    ratios = np.zeros(evidence.parts.shape)
    ratios[ds.ROW] = evidence.parts[ds.ROW] / (len(named) * mode.limits[ds.ROW])
    ratios[ds.OWN_SPREAD :] = evidence.parts[ds.OWN_SPREAD :] / mode.limits[ds.OWN_SPREAD :, None]
    effects = np.abs(mode.fit.model.coef).sum(axis=0) * ~np.eye(len(named), dtype=bool)
    reach = effects @ (farthest * (named | (farthest > GAUSSIAN_LIMIT)))
    noise = GAUSSIAN_LIMIT * evidence.sizes
    return np.asarray(ratios * (~named & ((reach == 0) | (np.abs(evidence.errors) > reach + noise))))
