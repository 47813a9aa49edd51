"""Where a state's rows part in two, as a start for EM.

Each row has a score for every parameter: uzᵀ for the effects and levels, and uuᵀ for the covariance, where u is its
whitened error and z its whitened past. Two networks that take turns make the scores autocorrelated along their
difference. Power iteration finds that direction without forming the scores.
"""

import numpy as np

from tvnets.core.arrays import Floats

STEPS = 16
LEAST_REACH = 4  # rows on either side
REACHES = 4 ** np.arange(3)  # times the least: visits may be brief or long
RIDGE = 1e-6  # on the past's correlations


def score_factors(whitened_errors: Floats, past: Floats) -> tuple[Floats, Floats]:
    """Two matrices, whose rows' outer products are the scores."""
    shocks = _directions(whitened_errors)
    # A covariance has each product twice.
    return shocks, np.hstack([_directions(whitened(past)), shocks * np.float32(0.5**0.5), np.ones_like(shocks[:, :1])])


def leading_contrast(factors: list[tuple[Floats, Floats]], min_length: int) -> Floats:
    """For each row, the local mean of the most autocorrelated combination of scores. Its sign gives the two parts."""
    rows = len(factors[0][0])
    reaches = np.minimum(max(LEAST_REACH, min_length // 2) * REACHES, max(rows // 8, 1))
    # A chirp has every period, and depends on neither the order nor the units of the series.
    contrast = np.cos(np.arange(rows) ** 2 / (rows * reaches[0]))
    for _ in range(STEPS):
        weights = ((contrast - contrast.mean()) / max(contrast.std(), 1e-30)).astype(np.float32)[:, None]
        scores = np.sum([np.einsum("ti,ti->t", z @ (z.T @ (u * weights)), u) for u, z in factors], axis=0, dtype=float)
        scores -= scores.mean()
        contrast = _neighbours(scores, reaches)
    means = (_neighbours(scores, reach) + scores / np.sqrt(reach) for reach in reaches[:, None])
    return max(map(_cut, means), key=lambda cut: cut[0])[1]


def _cut(values: Floats) -> tuple[float, Floats]:
    """The share of their variance that the best two groups explain, and the values less the cut between those.

    A cut at the mean would halve the rows, and so lose a rare state.
    """
    centred = values - values.mean()
    ordered, below = np.sort(centred), np.arange(1, len(values))
    between = ordered.cumsum()[:-1] ** 2 / (below * below[::-1])
    return float(between.max() / max(centred.var(), 1e-300)), centred - ordered[between.argmax()]


def _neighbours(scores: Floats, reaches: Floats) -> Floats:
    """Sums over the rows around each, without itself, so that noise has no direction. Each reach adds equal noise."""
    rows, most = len(scores), int(reaches[-1])
    sums, total = np.cumsum(np.concatenate([np.zeros(most + 1), scores, np.zeros(most)])), np.zeros(rows)
    for reach in reaches.tolist():
        total += (sums[most + reach + 1 :][:rows] - sums[most - reach :][:rows] - scores) / reach**0.5
    return total


def whitened(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    scatter = centred.T @ centred
    scatter += np.diag(np.where(scatter.diagonal() > 0, RIDGE * scatter.diagonal(), 1.0))
    return np.asarray(centred @ np.linalg.inv(np.linalg.cholesky(scatter)).T)


def _directions(rows: Floats) -> Floats:
    """Each with a mean square of 1, so that loud rows count for no more than calm ones."""
    sizes = np.sqrt(np.einsum("ti,ti->t", rows, rows) / max(rows.shape[1], 1))
    return np.asarray(rows / sizes.clip(min=1e-300)[:, None], np.float32)
