"""The course that recordings share from their first rows on, such as a scanner's drift or a diary's first days."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.moments import standard_deviations

LEVEL = 0.01  # the share of tables without a course in which one is found, at most
# The shares of all rows that come before each knot. The first terms hold most of any smooth course, and are tested.
KNOT_SHARES, TESTED = (0.75, 0.25, 0.5, 0.1, 1.0), 2


class Candidates(NamedTuple):
    firsts: Ints
    """The first recording of each group that may share a course."""
    trended: Bools
    """(recordings, series): which have a trend by themselves. If no course is shared, each of these is one."""


@dataclass(frozen=True)
class Course:
    """Straight lines between knots, in the row within a recording. Each recording has its own multiple of them."""

    knots: Floats
    weights: Floats
    """(groups of recordings, terms, series). The terms rise until their knots, and the last is 1."""
    loadings: Floats
    """(recordings, groups)."""

    @classmethod
    def find(cls, counts: Floats, sums: Floats, bounds: Floats, candidates: Candidates) -> Self | None:
        """From the (recordings, pieces, series) totals between `bounds`."""
        order, rows = np.argsort(bounds[:, 1:], axis=None), counts.sum(axis=2)
        knots = np.interp(KNOT_SHARES, rows.flat[order].cumsum() / max(rows.sum(), 1), bounds[:, 1:].flat[order])
        terms = _piece_terms(bounds, knots)
        columns = _within(counts, np.broadcast_to(terms[:, :, None], (*counts.shape, len(knots))))
        values = _within(counts, (sums / counts.clip(min=1))[..., None])
        firsts, alike, moves = candidates.firsts, _equalised(values), np.ones((1, 1, 1), bool)
        tested = _groups(firsts, len(counts)) + [slice(None)] * (len(firsts) > 1)
        if min(_p_value(columns[:, own], alike[:, own]) for own in tested) > LEVEL / len(tested):
            if not candidates.trended.any():
                return None
            firsts, moves = np.arange(len(counts)), candidates.trended[:, None]
        slopes = moves * np.array([_slopes(columns[:, own], values[:, own]) for own in _groups(firsts, len(counts))])
        members = np.eye(len(firsts))[firsts.searchsorted(np.arange(len(counts)), "right") - 1]
        loadings = _loadings(np.einsum("jrpk,gkj->jrpg", columns, slopes), values[..., 0], members)
        means = np.einsum("rpj,rpk->kj", counts, terms) / counts.sum(axis=(0, 1)).clip(min=1)
        return cls(knots, np.concatenate([slopes, -(slopes * means).sum(axis=1, keepdims=True)], axis=1), loadings)

    def of_recordings(self, recordings: slice) -> Self:
        return replace(self, loadings=self.loadings[recordings])

    def of_new(self, recordings: int) -> Self:
        """For that many recordings that were not fitted."""
        return replace(self, loadings=np.tile(self.loadings.mean(axis=0), (recordings, 1)))

    def terms(self, recordings: Ints, ages: Ints) -> Floats:
        """As (rows, terms of all groups), for rows that lie so far into those recordings."""
        return self._loaded(recordings, np.minimum(ages[:, None], self.knots))

    def at(self, recordings: Ints, ages: Ints) -> Floats:
        return np.asarray(self.terms(recordings, ages) @ np.vstack(list(self.weights)))

    def in_pieces(self, bounds: Floats) -> Floats:
        """Its (recordings, pieces, series) means between `bounds`."""
        terms = _piece_terms(bounds, self.knots)
        loaded = self._loaded(np.arange(len(terms)).repeat(terms.shape[1]), terms.reshape(-1, len(self.knots)))
        return np.asarray(loaded @ np.vstack(list(self.weights))).reshape(*terms.shape[:2], -1)

    def _loaded(self, recordings: Ints, terms: Floats) -> Floats:
        terms = np.pad(terms, ((0, 0), (0, 1)), constant_values=1)
        return np.hstack([terms * own[:, None] for own in self.loadings[recordings].T])


def _groups(firsts: Ints, recordings: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*firsts, recordings])]


def _piece_terms(bounds: Floats, knots: Floats) -> Floats:
    """The mean of each term over the rows between each two bounds."""
    ends = bounds[..., None] - 0.5
    integrals = ends**2 / 2 - (ends - knots).clip(min=0) ** 2 / 2
    return np.asarray(np.diff(integrals, axis=1) / np.diff(ends, axis=1).clip(min=1))


def _within(counts: Floats, means: Floats) -> Floats:
    """(series, recordings, pieces, columns): the pieces' means about their recording's, times the root of the rows."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    centred = means - np.einsum("rpj,rpjk->rjk", shares, means)[:, None]
    return np.ascontiguousarray((np.sqrt(counts)[..., None] * centred).transpose(2, 0, 1, 3))


def _equalised(values: Floats) -> Floats:
    """With each series, and then each recording, brought to steps of one size, so that no loud one decides the test."""
    for axes in ((1, 2, 3), (0, 2, 3)):
        values = values / standard_deviations((np.diff(values, axis=2) ** 2).mean(axis=axes, keepdims=True))
    return values


def _stacked(columns: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Both with all recordings' pieces on one axis, and the columns' products."""
    columns, values = (part.reshape(len(part), -1, part.shape[3]) for part in (columns, values))
    gram = columns.mT @ columns
    return columns, values, gram + JITTER * (gram.max() + 1) * np.eye(gram.shape[1])


def _slopes(columns: Floats, values: Floats) -> Floats:
    columns, values, gram = _stacked(columns, values)
    return np.asarray(np.linalg.solve(gram, columns.mT @ values)[..., 0].T)


def _p_value(columns: Floats, values: Floats) -> float:
    """That two series have a course, since one series' makes no edge.

    Recordings are the units, with the jackknife's errors and Satterthwaite's degrees of freedom.
    """
    n, recordings = columns.shape[:2]
    columns, values, gram = _stacked(columns, values)
    basis = columns @ np.linalg.inv(np.linalg.cholesky(gram)).mT
    effects, tested = basis.mT @ values, basis[..., :TESTED]
    scores, leverages = (
        (tested * other).reshape(n, recordings, -1, TESTED).sum(axis=2) for other in (values - basis @ effects, tested)
    )
    errors = np.linalg.norm(scores / (1 - leverages).clip(min=JITTER), axis=1)
    t = effects[:, :TESTED, 0] / np.maximum(errors, JITTER * np.linalg.norm(values, axis=1) + np.finfo(float).tiny)
    df = leverages.sum(axis=1) ** 2 / (leverages**2).sum(axis=1).clip(min=JITTER) - 1
    p_values = np.sort(np.where(df >= 1, 2 * stdtr(df.clip(min=1), -np.abs(t)), 1).min(axis=1))
    # Whatever their dependence, two of m p-values are under 2α/m in a share α at most.
    return float(p_values[1] * t.size / 2) if n > 1 else 1.0


def _loadings(shapes: Floats, values: Floats, members: Floats) -> Floats:
    """Each recording's multiples of the groups' shapes, under a prior of unit variance around its own group's."""
    left = values - np.einsum("jrpg,rg->jrp", shapes, members)
    weights = standard_deviations((left**2).mean(axis=(1, 2))) ** -2.0
    gram = np.einsum("j,jrpg,jrph->rgh", weights, shapes, shapes) + np.eye(members.shape[1])
    moves = np.linalg.solve(gram, np.einsum("j,jrpg,jrp->rg", weights, shapes, left)[..., None])
    return np.asarray(members + moves[..., 0])
