"""A hidden Markov chain whose visits last at least `min_length` rows, at a cost that does not grow with that length.

A visit is *young* until it has `min_length` rows. From then on it is *mature*, and each row is followed by a draw from
`moves`. The ends of a recording cut visits short, so its first one starts mature and its last may stay young.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled

TINY = 1e-300
NEGLIGIBLE_LOG = -37.0  # the exponential of less is lost when added to 1


class Posterior(NamedTuple):
    """What all the rows say of the states."""

    probabilities: Floats
    counts: Floats
    """The expected number of each of `Chain.moves`."""
    log_likelihood: float


@dataclass(frozen=True)
class Chain:
    """Its methods take log `densities` as (rows, states), and the rows at which recordings start."""

    moves: Floats
    """From the state in each row to that in each column."""
    first: Floats
    """The chance of each state at the start of a recording."""
    min_length: int = 1

    @classmethod
    def fitted(cls, posterior: Posterior, min_length: int) -> Self:
        """One more move from each state, shared among all, rules none out."""
        counts, rows = posterior.counts + 1 / len(posterior.counts), posterior.probabilities.sum(axis=0)
        return cls(counts / counts.sum(axis=1, keepdims=True), (rows + 1) / (rows + 1).sum(), min_length)

    @property
    def transitions(self) -> Floats:
        """The chance of each state in the next row, over young and mature rows alike."""
        young = (self.min_length - 1) * (1 - self.moves.diagonal())  # for each mature row
        return np.asarray((self.moves + np.diag(young)) / (1 + young[:, None]))

    def of_states(self, states: Ints) -> Self:
        """Some of the states, in that order."""
        moves, first = self.moves[np.ix_(states, states)], self.first[states]
        return replace(self, moves=moves / moves.sum(axis=1, keepdims=True), first=first / first.sum())

    def smoothed(self, densities: Floats, starts: Ints) -> Posterior:
        """The forward-backward algorithm."""
        probabilities, counts, total = np.empty(densities.shape), np.zeros(self.moves.shape), 0.0
        for rows in _recordings(starts, len(densities)):
            total += _backward(
                *self._forward(densities[rows]), self.moves, self.min_length, probabilities[rows], counts
            )
        return Posterior(probabilities, counts, total)

    def filtered(self, densities: Floats) -> Floats:
        """For one recording, each row's probabilities given it and the rows before it."""
        return np.asarray(softmax(_with_young(*self._forward(densities), self.min_length), axis=1))

    def labels(self, probabilities: Floats, starts: Ints) -> Ints:
        """Of the paths that the chain allows, the one with the most rows expected to be right."""
        parts = [
            _best_path(_sums(probabilities[rows]), self.min_length) for rows in _recordings(starts, len(probabilities))
        ]
        return np.concatenate(parts)

    def _forward(self, densities: Floats) -> tuple[Floats, Floats, Floats]:
        sums, mature, entering = _sums(densities), np.empty(densities.shape), np.empty(densities.shape)
        _forward(sums, self.moves, self.first, self.min_length, mature, entering)
        return sums, mature, entering


def _recordings(starts: Ints, rows: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise([*starts.tolist(), rows])]


def _sums(values: Floats) -> Floats:
    """Row t is the sum of the rows before t."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


@compiled
def _exp(x: float) -> float:
    return np.exp(x) if x > NEGLIGIBLE_LOG else 0.0


@compiled
def _log_add(a: float, b: float) -> float:
    high, apart = max(a, b), -abs(a - b)
    return high + np.log(1 + np.exp(apart)) if apart > NEGLIGIBLE_LOG else high


@compiled
def _forward(sums: Floats, moves: Floats, first: Floats, least: int, mature: Floats, entering: Floats) -> None:
    """The log chance of the rows up to t with a mature visit at t, and of those before t with a visit from t."""
    rows, n = mature.shape
    stays, shares = np.empty(n), np.empty(n)
    for k in range(n):
        stays[k], mature[0, k], entering[0, k] = np.log(moves[k, k]), np.log(first[k]) + sums[1, k], -np.inf
    for t in range(1, rows):
        top, born = -np.inf, max(t - least + 1, 0)
        for j in range(n):
            top = max(top, mature[t - 1, j])
        for j in range(n):
            shares[j] = np.exp(max(mature[t - 1, j] - top, -690.0))
        for k in range(n):
            arriving = TINY
            for j in range(n):
                arriving += shares[j] * moves[j, k] if j != k else 0.0
            entering[t, k] = top + np.log(arriving)
            mature[t, k] = _log_add(
                mature[t - 1, k] + stays[k] + (sums[t + 1, k] - sums[t, k]),
                entering[born, k] + (sums[t + 1, k] - sums[born, k]),
            )


@compiled
def _backward(
    sums: Floats, mature: Floats, entering: Floats, moves: Floats, least: int, chances: Floats, counts: Floats
) -> float:
    """Fill `chances`, add to `counts`, and give the log-likelihood.

    It passes probabilities back: each visit's is shared among the ways in which the forward pass reached it.
    """
    rows, n = mature.shape
    total, entered, grown, before = -np.inf, np.zeros((rows, n)), np.empty(n), np.empty(n)
    young, last = np.zeros(n), max(rows - least + 1, 1)
    for k in range(n):
        total = _log_add(total, mature[rows - 1, k])
        for t in range(last, rows):
            total = _log_add(total, entering[t, k] + (sums[rows, k] - sums[t, k]))
    for k in range(n):
        grown[k] = _exp(mature[rows - 1, k] - total)
        for t in range(last, rows):
            entered[t, k] = _exp(entering[t, k] + (sums[rows, k] - sums[t, k]) - total)
            young[k] += entered[t, k]
    for t in range(rows - 1, -1, -1):
        born = max(t - least + 1, 0)
        for k in range(n):
            chances[t, k] = min(max(grown[k] + young[k], 0.0), 1.0)
            new = grown[k] * min(_exp(entering[born, k] + (sums[t + 1, k] - sums[born, k]) - mature[t, k]), 1.0)
            entered[born, k] += new
            young[k] += new - entered[t, k]
            before[k] = grown[k] - new
            counts[k, k] += before[k] if t else 0.0
        for k in range(n):
            if entered[t, k] > 1e-16:
                for j in range(n):
                    if j != k:
                        moved = entered[t, k] * moves[j, k] * np.exp(mature[t - 1, j] - entering[t, k])
                        before[j] += moved
                        counts[j, k] += moved
        for k in range(n):
            grown[k] = before[k]
    return total


@compiled
def _with_young(sums: Floats, mature: Floats, entering: Floats, least: int) -> Floats:
    """Add to `mature`, in place, the visits that are young at each row."""
    rows, n = mature.shape
    for t in range(rows):
        for born in range(max(t - least + 2, 1), t + 1):
            for k in range(n):
                mature[t, k] = _log_add(mature[t, k], entering[born, k] + (sums[t + 1, k] - sums[born, k]))
    return mature


@compiled
def _best_path(sums: Floats, least: int) -> Ints:
    """Dynamic programming over visits. `best[t]` is the most that rows before t can sum to, if a visit ends there."""
    rows, n = len(sums) - 1, sums.shape[1]
    best, state, start = np.zeros(rows + 1), np.zeros(rows + 1, np.int64), np.zeros(rows + 1, np.int64)
    offset, since, path = np.zeros(n), np.zeros(n, np.int64), np.empty(rows, np.int64)
    for t in range(1, rows + 1):
        best[t] = -1.0
        for k in range(n):
            for born in range(max(t - least, 1), rows if t == rows else t - least + 1):
                if best[born] - sums[born, k] > offset[k] + 1e-9:
                    offset[k], since[k] = best[born] - sums[born, k], born
            if offset[k] + sums[t, k] > best[t]:
                best[t], state[t], start[t] = offset[k] + sums[t, k], k, since[k]
    while rows:
        for t in range(start[rows], rows):
            path[t] = state[rows]
        rows = start[rows]
    return path
