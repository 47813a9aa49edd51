"""Row weights from a multivariate t, so that outlying rows and volatile spells count for no more than calm ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import lgamma

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.linalg import invert_each

DFS = np.array([60.0, 24.0, 12.0, 7.0, 4.5, 3.0])  # tried in turn; at the first, weights would gain about 3%
EVIDENCE = 1.96**2 / 2  # the gain in log-likelihood that rejects light tails at the 5% level
# benchmarks/calibration/noise.py shows what other values of these three would do.
MOST_WEIGHT = 1.5  # times the median: rows with almost no innovation, such as holidays, must not dominate
LARGEST_SIZE = 100.0  # a row counts for at most this many typical ones in the innovations' variance
LEAST_CURVATURE = 0.3  # seldom reached: it keeps a sandwich factor finite
LEAST_ROWS, MOST_ROWS = 10, 4000  # more would not tell neighbouring degrees of freedom better apart


@dataclass(frozen=True)
class StudentT:
    """A t distribution for the innovations, described by their squared Mahalanobis distances."""

    df: float
    scale: float
    most: float = np.inf
    gain: float = 1.0
    """Makes the weighted residuals' covariance equal the innovations' own."""
    held: tuple[int, ...] = ()
    """The series that the distances leave out, as in `row_distances`."""

    def weights(self, distances: Floats, observed: Floats) -> Floats:
        """`observed` is the number of series that each distance sums over."""
        weights = (self.df + observed) / (self.df + distances / self.scale)
        return np.asarray(self.gain * np.minimum(weights, self.most))

    def sizes(self, distances: Floats, observed: Floats) -> Floats:
        """The distances, with the largest capped."""
        return np.asarray(np.minimum(distances, LARGEST_SIZE * self.scale * observed))

    def efficiency(self, n_series: int) -> float:
        """The share of the rows that tests may count, given that the weights come from the residuals too."""
        return 1 - 2 / (self.df + n_series - len(self.held) + 2)

    def sandwich(self, kurtosis: Floats, n_series: int) -> Floats:
        """The sandwich variance of a weighted slope, beyond `efficiency`, given E[u²v²] / E[u²]E[v²] of its pair.

        A row's weight falls as its residual grows, so the loss is less curved than the weighted sums suggest.
        """
        curvature = np.maximum(1 - 2 * kurtosis / (self.df + n_series - len(self.held)), LEAST_CURVATURE)
        return np.asarray(self.efficiency(n_series) * kurtosis / curvature**2)


def row_distances(
    residuals: Floats, scores: Floats, filled: Bools | None, precision: Floats, held: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """Each row's squared Mahalanobis distance, and the number of observed series that it sums over.

    `scores` are the residuals times the precision. The `held` series are left out: their errors are large whenever they
    move, and weights from them would silence the only rows that tell of them.
    """
    distances, counted = np.einsum("ti,ti->t", scores, residuals), np.ones(len(precision), bool)
    if held:
        own, counted[list(held)] = scores[:, held], False
        distances = (
            distances - np.einsum("ti,ti->t", own @ invert_each(precision[np.ix_(held, held)][None])[0], own)
        ).clip(min=0)
    observed = np.full(len(residuals), float(counted.sum()))
    return distances, observed if filled is None else observed - (filled & counted).sum(axis=1)


def fit_tails(distances: Floats, observed: Floats, held: tuple[int, ...] = ()) -> StudentT | None:
    """The likeliest t distribution, or None where the tails are light enough to leave rows unweighted."""
    usable = _usable(distances, observed)
    if len(usable) < LEAST_ROWS:
        return None
    distances, observed = distances[usable], observed[usable]
    best, scale, _ = _likeliest(distances, observed, DFS)
    if best == 0:
        return None
    tails = StudentT(float(DFS[best]), scale, held=held)
    tails = replace(tails, most=MOST_WEIGHT * float(np.median(tails.weights(distances, observed))))
    sizes = tails.sizes(distances, observed)
    return replace(tails, gain=float(sizes.sum() / (tails.weights(distances, observed) @ sizes)))


def tail_likelihood(distances: Floats, observed: Floats) -> float:
    """The mean log-likelihood of a row under the likeliest t, up to a constant."""
    usable = _usable(distances, observed)
    if len(usable) < LEAST_ROWS:
        return -np.inf
    return _likeliest(distances[usable], observed[usable], DFS)[2] / len(usable)


def _usable(distances: Floats, observed: Floats) -> Ints:
    usable = np.flatnonzero((observed > 0) & (distances > 0))
    return usable[:: len(usable) // MOST_ROWS + 1]


@compiled
def _likeliest(distances: Floats, observed: Floats, dfs: Floats) -> tuple[int, float, float]:
    """Walk down the degrees of freedom while the likelihood rises by more than chance would give."""
    best, best_scale, highest, scale = 0, 1.0, -np.inf, 1.0
    for k in range(len(dfs)):
        df = dfs[k]
        for _ in range(100):
            above = below = 0.0
            for t in range(len(distances)):
                weight = (df + observed[t]) / (df + distances[t] / scale)
                above, below = above + weight * distances[t], below + weight * observed[t]
            before, scale = scale, above / below
            if abs(scale - before) < 1e-4 * scale:
                break
        likelihood, size, constant = 0.0, -1.0, 0.0
        for t in range(len(distances)):
            if observed[t] != size:
                size = observed[t]
                constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * np.log(df * scale)
            likelihood += constant - (df + size) / 2 * np.log(1 + distances[t] / (df * scale))
        if likelihood < highest + (EVIDENCE if k == 1 else 0.0):
            break
        best, best_scale, highest = k, scale, likelihood
    return best, best_scale, highest
