"""A rough fit of how the series follow their inputs, so that no cleaning takes that for outliers, trends or cycles.

It is a regression on the inputs' latest values and on their exponential averages, which needs no model of the series.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.moments import whitening_root
from tvnets.data.source import Derived, Source
from tvnets.noise.outlier_records import STUCK, Blanks
from tvnets.preprocessing.screening import Screened
from tvnets.preprocessing.transforms import apply_transforms, orders_of, rows_lost
from tvnets.preprocessing.trends import trend_terms

# The delay of each term, and the share of its average that a row keeps. Short tables take only the first terms.
_SOON = [(0, 0), (1, 0.5), (1, 0.8), (1, 0), (2, 0), (1, 0.92), (3, 0), (1, 0.97)]
TERMS = np.array(_SOON + [(delay, 1 - 3 / delay) for delay in (4, 6, 8, 11, 15, 20, 27, 36, 48)])
MEMORY = 320  # rows after which the slowest average has forgotten its start
ROWS_PER_TERM = 20
LOCAL_TERMS, LOCAL_ROWS_PER_TERM = 3, 40
RIDGE = 1e-5  # the terms are nearly collinear, and must not run wild in rows that were not fitted
OTHERS_RIDGE = 1e-3  # so that the inputs get what either could explain, as where one is itself a trend
FALSE_OTHERS = 1e-3  # the chance that a series is fitted with further terms that it does not have
ROUNDING = 1e4  # by which taking out the groups' means may magnify it


@dataclass(frozen=True, eq=False)
class Response:
    inputs: Floats
    """(trials, rows, inputs), centred and without NaN."""
    weights: Floats
    """(terms of all inputs, series)."""

    @classmethod
    def fit(
        cls, inputs: Floats, rows: Ints, values: Floats, groups: Ints | None = None, others: Floats | None = None
    ) -> Response:
        """To (trials, `rows`, series). Each of the rows' `groups` has a level of its own.

        `others` are further regressors, as (rows, terms), which the inputs would stand in for. By default they are a
        trend's, or for aligned trials the terms' means, so that a shared response is not taken for the inputs'.
        """
        count = np.clip(
            np.count_nonzero(~np.isnan(values).all(axis=2)) // (ROWS_PER_TERM * inputs.shape[2]), 1, len(TERMS)
        )
        terms = _terms(inputs, rows, count)
        width = terms.shape[2]
        if others is None:
            others = terms.mean(axis=0) if len(terms) > 1 else trend_terms(rows.astype(float), max(rows[-1], 1))
        terms = np.concatenate([terms, np.tile(others, (len(terms), 1, 1))], axis=2)
        groups = np.zeros(len(rows), int) if groups is None else groups
        groups = (groups + (groups.max() + 1) * np.arange(len(terms))[:, None]).ravel()
        terms, values = terms.reshape(len(groups), -1), values.reshape(len(groups), -1)
        weights, seen = np.zeros((width, values.shape[1])), ~np.isnan(values)
        alike: dict[bytes, list[int]] = {}
        for j, own in enumerate(seen.T):
            alike.setdefault(own.tobytes(), []).append(j)
        for series in alike.values():
            if (own := seen[:, series[0]]).any():
                left, right = (_within(part, groups[own]) for part in (terms[own], values[own][:, series]))
                weights[:, series] = _slopes(left, right, width, np.abs(terms).max(axis=0))
        return cls(inputs, weights)

    def at(self, rows: Ints) -> Floats:
        """(trials, rows, series), at rows that ascend."""
        return np.asarray(_terms(self.inputs, rows, len(self.weights) // self.inputs.shape[2]) @ self.weights)

    def left_locally(self, rows: Ints, values: Floats) -> Floats:
        """(trials, rows, series) less what the first terms explain of each short stretch, as where effects change."""
        terms = _terms(self.inputs, rows, LOCAL_TERMS)
        terms = np.pad(terms, ((0, 0), (0, 0), (0, 1)), constant_values=1.0)  # an input's mean has an effect too
        pieces = max(values[..., 0].size // (LOCAL_ROWS_PER_TERM * terms.shape[2]), 1)
        left, seen = values.copy(), ~np.isnan(values)
        centred = np.where(seen, values - np.nansum(values, axis=(0, 1)) / seen.sum(axis=(0, 1)).clip(min=1), 0)
        for piece in np.array_split(np.arange(len(rows)), min(pieces, len(rows))):
            own = terms[:, piece] @ whitening_root(np.tensordot(terms[:, piece], terms[:, piece], ([0, 1], [0, 1])))
            left[:, piece] -= own @ np.tensordot(own, centred[:, piece], ([0, 1], [0, 1]))
        return left

    def subset(self, series: Ints) -> Response:
        return replace(self, weights=self.weights[:, series])

    def excusing(self, screened: Screened, source: Source, forms: tuple[str, ...]) -> Screened:
        """Without the spikes, jumps and shocks that are mostly the response. If there are any, that takes a pass."""
        table, records = Blanks.joined([Blanks().table, *screened.blanks]).table, screened.outliers
        rows, series = np.append(table[:, 0], records["row"]), np.append(table[:, 3], records["series"])
        if not (moved := np.append(table[:, 4], records["kind"]) != STUCK).any():
            return screened
        explained = moved & self._explains(source, forms, rows, series)
        start, stop, _, own, _ = table[explained[: len(table)]].T
        count = screened.stats.count + np.bincount(own, stop - start, len(forms)).astype(int)
        blanks, outliers = table[~explained[: len(table)]], records[~explained[len(table) :]]
        return replace(screened, stats=replace(screened.stats, count=count), outliers=outliers, blanks=(blanks,))

    def _explains(self, source: Source, forms: tuple[str, ...], rows: Ints, series: Ints) -> Bools:
        """Whether the response makes most of each cell's step."""
        near = np.unique((rows[:, None] - np.arange(rows_lost(forms) + 2)).clip(min=0))
        values, at = apply_transforms(np.asarray(source.pick(near), float), forms), near.searchsorted(rows)
        left = values - self.at(near)
        sizes = []
        for part in (values, left):
            before = np.where(orders_of(forms)[series] > 0, 0.0, part[:, (at - 1).clip(min=0), series])
            sizes.append(np.fmax.reduce(np.abs(part[:, at, series] - before)))
        return np.asarray(sizes[1] < sizes[0] / 2)


class WithoutResponse(Derived):
    """Another source's series, less their response."""

    def __init__(self, source: Source, response: Response) -> None:
        super().__init__(source, 0)
        self.response = response

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        start = max(first - MEMORY, 0)
        return partial(_less, replace(self.response, inputs=self.response.inputs[:, start:last]), first - start)


def _less(response: Response, first: int, values: Floats) -> Floats:
    return values - response.at(first + np.arange(values.shape[1]))


def _slopes(terms: Floats, values: Floats, width: int, sizes: Floats) -> Floats:
    """Those on the first `width` terms, beside the others for the series that clearly need them.

    Needless ones would leave a part of the response behind, in their own shape, for the cleaning to find.
    """
    rows, gram, products = len(terms), terms.T @ terms / len(terms), terms.T @ values / len(terms)
    np.fill_diagonal(gram, gram.diagonal() * np.where(np.arange(len(gram)) < width, 1 + RIDGE, 1 + OTHERS_RIDGE))
    roots = [whitening_root(gram[:count, :count], sizes[:count] * ROUNDING) for count in (width, len(gram))]
    alone, joint = (root @ (root.T @ products[: len(root)]) for root in roots)
    gain = (joint * products).sum(axis=0) - (alone * products[:width]).sum(axis=0)
    left = values - terms @ joint
    variance, steps = (left**2).mean(axis=0), (np.diff(left, axis=0) ** 2).sum(axis=0) / rows
    # The long-run variance of an AR(1) with this variance and these steps is variance × (4 variance / steps − 1).
    limit = chdtri(len(gram) - width, FALSE_OTHERS) * variance * np.maximum(4 * variance - steps, steps)
    return np.where(gain * max(rows - len(gram), 0) * steps > limit, joint[:width], alone)


def _within(terms: Floats, groups: Ints) -> Floats:
    _, starts, counts = np.unique(groups, return_index=True, return_counts=True)
    return np.asarray(terms - (np.add.reduceat(terms, starts) / counts[:, None]).repeat(counts, axis=0))


def _terms(inputs: Floats, rows: Ints, count: int) -> Floats:
    terms = np.empty((len(inputs), len(rows), count, inputs.shape[2]))
    for trial, own in zip(inputs, terms, strict=True):
        _fill_terms(np.ascontiguousarray(trial), np.asarray(rows, np.int64), TERMS[:count], own)
    return terms.reshape(len(inputs), len(rows), -1)


@compiled
def _fill_terms(inputs: Floats, rows: Ints, kinds: Floats, terms: Floats) -> None:
    for k in range(len(kinds)):
        delay, keep = int(kinds[k, 0]), kinds[k, 1]
        for j in range(inputs.shape[1]):
            t, average = 0, inputs[0, j]
            for slot in range(len(rows)):
                while t <= rows[slot] - delay:
                    average = inputs[t, j] + keep * (average - inputs[t, j])
                    t += 1
                terms[slot, k, j] = average
