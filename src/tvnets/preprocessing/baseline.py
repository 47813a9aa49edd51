"""The deterministic part of the series, which is taken out so that it makes no edges."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.preprocessing.course import Course
from tvnets.preprocessing.cycles import LineSearch, peaks, wave, without_drift
from tvnets.preprocessing.grid import Grid
from tvnets.preprocessing.trends import DEGREE, Trends, find_trends, trend_terms

LEAST_SLOPE = 0.07  # a linear trend with this covariance holds 6% of a series' variance, and starts to hide slow cycles


@dataclass(frozen=True)
class DeterministicTerms:
    """Trends and cycles. The rows of `weights` go with the trend's terms, each frequency's cosine and sine, and 1."""

    origin: float
    step: float
    """These two are the `Grid`'s."""
    span: float
    frequencies: Floats
    weights: Floats

    @classmethod
    def find(cls, rows: Floats, seen: Bools | None, position: Floats, grid: Grid, unbroken: int) -> Self | None:
        """From sampled (rows, series) that are centred and scaled, and 0 where not `seen`."""
        mask = None if seen is None else seen.astype(float)
        level, trends, lines = rows, find_trends(rows, mask, position), []
        curves = cls(grid.origin, grid.step, float(position[-1]), np.zeros(0), np.zeros(0))
        if trends.degree.any():
            level = rows - curves._fitted(rows, mask, position, trends, []).at(position) * (1 if mask is None else mask)
        elif np.count_nonzero(np.abs((position / position[-1] - 0.5) @ rows) > LEAST_SLOPE * len(rows)) > 1:
            level = without_drift(rows, mask, position)
        if peaks(level[:unbroken], position[:unbroken]):
            lines = LineSearch(level, np.ones(rows.shape) if mask is None else mask, position, grid.step).run(unbroken)
        if lines:  # a slow cycle can hide a trend
            both = curves._fitted(rows, mask, position, replace(trends, degree=trends.degree.clip(min=2)), lines)
            cycles = wave(position, both.frequencies) @ both.weights[DEGREE:-1]
            trends = find_trends(rows - (cycles - cycles.mean(axis=0)) * (1 if mask is None else mask), mask, position)
        return curves._fitted(rows, mask, position, trends, lines) if lines or trends.degree.any() else None

    @property
    def grid(self) -> Grid:
        return Grid(self.origin, self.step)

    def at(self, position: Floats) -> Floats:
        return self.terms(position) @ self.weights

    def __add__(self, other: DeterministicTerms) -> DeterministicTerms:
        """Both, which have one grid and one span."""
        own, more = self.weights, other.weights
        weights = np.vstack([own[:DEGREE] + more[:DEGREE], own[DEGREE:-1], more[DEGREE:-1], own[-1] + more[-1]])
        return replace(self, frequencies=np.append(self.frequencies, other.frequencies), weights=weights)

    def terms(self, position: Floats) -> Floats:
        return np.hstack(
            [trend_terms(position, self.span), wave(position, self.frequencies), np.ones((len(position), 1))]
        )

    def _fitted(
        self, rows: Floats, seen: Floats | None, position: Floats, trends: Trends, lines: list[tuple[float, Bools]]
    ) -> Self:
        """Least squares of each series on the terms that it has, with the constant that keeps its mean."""
        curves = replace(self, frequencies=np.array([frequency for frequency, _ in lines]))
        has = np.array([*(trends.degree > k for k in range(DEGREE)), *(own for _, own in lines for _ in range(2))])
        constant, terms = len(has), np.hstack([curves.terms(position), trends.shifts])
        has = np.vstack([has, np.tile(has.any(axis=0), (terms.shape[1] - constant, 1))])
        gram, products, weights = terms.T @ terms, terms.T @ rows, np.zeros(has.shape)
        for j in np.flatnonzero(has[constant]):
            own, absent = np.flatnonzero(has[:, j]), terms[:0] if seen is None else terms[seen[:, j] == 0]
            normal = gram - absent.T @ absent
            weights[own, j] = np.linalg.lstsq(normal[np.ix_(own, own)], products[own, j], rcond=1e-7)[0]
            weights[constant, j] = (
                -normal[constant, :constant] @ weights[:constant, j] / max(normal[constant, constant], 1)
            )
        return replace(curves, weights=weights[: constant + 1])


@dataclass(frozen=True)
class Baseline:
    """What is taken from the analysed series, in transformed units. Each part averages zero."""

    starts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    """The first row of each recording."""
    levels: Floats | None = None
    """(recordings or trials, series)."""
    evoked: Floats | None = None
    """(rows, series), the same in every trial."""
    curves: DeterministicTerms | None = None
    means: Floats | None = None
    """The series' overall means, against which a new recording's level is measured."""
    profile: Floats | None = None
    """(period, series): what the curves leave of a cycle with sharp parts, at each phase."""
    course: Course | None = None

    def __bool__(self) -> bool:
        return any(part is not None for part in (self.levels, self.evoked, self.curves, self.course))

    def with_cycles(self, lines: Floats) -> Floats:
        """Those frequencies and the cycles', as shares of the highest. A cycle that varies leaves a line behind."""
        return np.append(lines, 2 * self.curves.frequencies) if self.curves else lines

    def places(self, rows: Ints) -> tuple[Ints, Ints]:
        """Each row's recording, and the rows since that began."""
        recordings = np.searchsorted(self.starts, rows, side="right") - 1
        return recordings, rows - self.starts[recordings]

    def between(self, start: int, stop: int) -> Self:
        """The part that rows `start` to `stop` need, with rows counted from `start`."""
        first, last = np.searchsorted(self.starts, [start, stop - 1], side="right")
        several = self.levels is not None and len(self.starts) > 1
        levels = self.levels[first - 1 : last] if self.levels is not None and several else self.levels
        evoked = None if self.evoked is None else self.evoked[start:stop]
        course = self.course and self.course.of_recordings(slice(first - 1, last))
        return replace(self, starts=self.starts[first - 1 : last] - start, levels=levels, evoked=evoked, course=course)

    def at(self, rows: Ints, position: Floats) -> Floats:
        """(trials or 1, rows, series) at those rows, whose places on the curves' grid are `position`."""
        total = np.zeros((1, len(rows), 1))
        if self.levels is not None:
            by_trial = self.levels.reshape(-1, len(self.starts), self.levels.shape[1])
            total = total + by_trial[:, self.places(rows)[0]]
        if self.evoked is not None:
            total = total + self.evoked[np.minimum(rows, len(self.evoked) - 1)] * (rows < len(self.evoked))[:, None]
        if self.course is not None:
            total = total + self.course.at(*self.places(rows))
        if self.profile is not None:
            total = total + self.profile[np.rint(position).astype(int) % len(self.profile)]
        return total if self.curves is None else total + self.curves.at(position)
