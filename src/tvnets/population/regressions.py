"""One subject's estimate of every possible edge, each given the edges that the group is taken to have."""

from typing import NamedTuple

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER


class Regressions(NamedTuple):
    """Edges are listed by target and then by source."""

    coef: Floats
    """(edges, lags). That of an edge outside the support is what it would get if it alone were added."""
    information: Floats
    """(edges, lags, lags): the covariance of the source's lags, given the target's other sources."""
    noise: Floats
    """Each target's residual variance."""


def regress(gram: Floats, cross: Floats, variance: Floats, rows: float, support: Bools) -> Regressions:
    """Least squares of each target on its `support`. Targets with equally many sources are solved together.

    An edge's fellow sources are drawn to zero with the weight of one row, so that any number of rows gives an answer.
    """
    n, lags = len(support), len(gram) // len(support)
    places = np.arange(n)[:, None] + n * np.arange(lags)
    ridge = gram.diagonal() / rows + JITTER
    scores, information = np.empty((n, n, lags)), np.empty((n, n, lags, lags))
    own_blocks, counts = gram[places[:, :, None], places[:, None]], support.sum(axis=1)
    noise = np.empty(n)
    for count in np.unique(counts):
        targets, size = np.flatnonzero(counts == count), count * lags
        sources = np.nonzero(support[targets])[1].reshape(len(targets), count)
        columns = places[sources].reshape(len(targets), size)
        inverse = np.linalg.inv(gram[columns[:, :, None], columns[:, None]] + ridge[columns][:, None] * np.eye(size))
        own_cross, shared = cross[targets[:, None], columns], gram[columns]
        coef = (inverse @ own_cross[..., None])[..., 0]
        left = variance[targets] - (coef * (own_cross + ridge[columns] * coef)).sum(axis=1)
        spent = 1 + size - (np.einsum("tii->ti", inverse) * ridge[columns]).sum(axis=1)
        noise[targets] = (rows * left.clip(min=0) + variance[targets]) / (np.maximum(rows - spent, 0) + 1)

        scores[targets] = (cross[targets] - (coef[:, None] @ shared)[:, 0])[:, places]
        solved, shared = (part.reshape(len(targets), size, lags, n) for part in (inverse @ shared, shared))
        information[targets] = own_blocks - shared.transpose(0, 3, 2, 1) @ solved.transpose(0, 3, 1, 2)
        blocks = inverses(np.einsum("tjajb->tjab", inverse.reshape(len(targets), count, lags, count, lags)))
        inside = targets[:, None], sources
        scores[inside] = (blocks @ coef.reshape(len(targets), count, lags, 1))[..., 0]
        information[inside] = blocks - ridge[places[sources]][:, :, None] * np.eye(lags)
    information = information.reshape(n * n, lags, lags) + JITTER * np.eye(lags)
    coef = np.einsum("eab,eb->ea", inverses(information), scores.reshape(n * n, lags))
    return Regressions(coef, information, noise.clip(min=JITTER))


def inverses(blocks: Floats) -> Floats:
    """With one lag there are very many blocks of one number, for which a call to LAPACK costs most of the time."""
    return 1 / blocks if blocks.shape[-1] == 1 else np.linalg.inv(blocks)


def by_edge(stacked: Floats) -> Floats:
    """Coefficients as (edges, lags), from (targets, lags · sources)."""
    n = len(stacked)
    return stacked.reshape(n, -1, n).swapaxes(1, 2).reshape(n * n, -1)


def by_target(edges: Floats, n_series: int) -> Floats:
    """The inverse of `by_edge`."""
    return np.ascontiguousarray(edges.reshape(n_series, n_series, -1).swapaxes(1, 2).reshape(n_series, -1))
