"""Antonakakis, Chatziantoniou and Gabauer's Kalman filter with forgetting, as in docs/methods/tvp-quantile.md.

The state b is [A₁ … Aₚ] row after row, so Z = I ⊗ xᵀ. Only the lower triangle of its covariance P is kept: that halves
the work, and rounding cannot make it lopsided, which forgetting would compound.
"""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.solvers.roots import EXPLODED, SQUARINGS

OPENING_SHARE = 0.1  # of a row's square, which stands in for its error while there are too few rows for one
DAMPING = 0.99  # of the state, when an update is refused as unstable


@compiled
def run_filter(
    present: Floats,
    past: Floats,
    state: Floats,
    variance: Floats,
    noise: Floats,
    forgetting: tuple[float, float],
    slots: Ints,
    coefs: Floats,
    noises: Floats,
    blocks: Floats,
) -> None:
    """Filter centred rows from the prior `state`, `variance` and `noise`, which it overwrites.

    `present` starts with the rows that have no `past`. Each row with a slot of 0 or more leaves there its coefficients,
    its noise's covariance, and the covariance of each edge's lags, as (targets, lags, lags, sources).
    """
    n, width = state.shape
    lags, reported, proposed = width // n, state.copy(), state.copy()
    gain, crossed = np.zeros((n * width, n)), np.empty((n, n * width))
    for t in range(len(present)):
        if t:
            error = present[t] - proposed @ past[t - lags] if t > lags else np.sqrt(OPENING_SHARE) * present[t]
            for i in range(n):
                for j in range(n):
                    noise[i, j] = forgetting[1] * noise[i, j] + (1 - forgetting[1]) * error[i] * error[j]
        if t >= lags:
            x = past[t - lags]
            _predict(variance, gain, forgetting[0] if t > lags else 1.0, x, crossed)
            error = present[t] - state @ x
            _whiten(noise + (crossed.reshape(n * n, width) @ x).reshape(n, n), crossed, error, gain)
            proposed = state + (gain @ error).reshape(n, width)
            if _is_stable(proposed):
                state, reported = proposed, proposed
            else:
                state = DAMPING * state
        if slots[t] >= 0:
            coefs[slots[t]], noises[slots[t]] = reported, noise
            _edge_blocks(variance, gain, blocks[slots[t]])


@compiled
def _predict(variance: Floats, gain: Floats, forgetting: float, x: Floats, crossed: Floats) -> None:
    """Turn the last row's R into this one's, (R − gain · gainᵀ)/forgetting, and put ZR in `crossed`, in one sweep."""
    width, growth = len(x), 1 / forgetting
    crossed[:] = 0.0
    for i in range(len(crossed)):
        start, stop = i * width, (i + 1) * width
        learnt = gain[start:stop] @ gain[:stop].T
        for k in range(width):
            a = start + k
            row, taken, own, size = variance[a], learnt[k], crossed[i], x[k]
            for b in range(a + 1):
                row[b] = (row[b] - taken[b]) * growth
                own[b] += size * row[b]
            for j in range(i + 1):
                part, total = row[j * width :], 0.0
                for c in range(width if j < i else k):
                    total += part[c] * x[c]
                crossed[j, a] += total


@compiled
def _whiten(covariance: Floats, crossed: Floats, error: Floats, gain: Floats) -> None:
    """With LLᵀ the prediction's `covariance`, turn `error` into L⁻¹ times it, and make `gain` (L⁻¹ZR)ᵀ."""
    for i in range(len(error)):
        row = crossed[i]
        for j in range(i + 1):
            entry = covariance[i, j]
            for k in range(j):
                entry -= covariance[i, k] * covariance[j, k]
            covariance[i, j] = entry / covariance[j, j] if j < i else np.sqrt(entry) if entry > 0 else np.nan
        for j in range(i):
            weight, earlier = covariance[i, j], crossed[j]
            error[i] -= weight * error[j]
            for a in range(len(row)):
                row[a] -= weight * earlier[a]
        error[i] /= covariance[i, i]
        for a in range(len(row)):
            row[a] /= covariance[i, i]
            gain[a, i] = row[a]


@compiled
def _is_stable(stacked: Floats) -> bool:
    """As `are_stable`, for the inner loop."""
    n, width = stacked.shape
    power = np.eye(width, k=-n)
    power[:n] = stacked
    for _ in range(SQUARINGS):
        square = 0.0
        for value in power.ravel():
            square += value * value
        if not 1 <= square < EXPLODED:
            return square < 1
        power = power @ power
    return False


@compiled
def _edge_blocks(variance: Floats, gain: Floats, blocks: Floats) -> None:
    n, lags = blocks.shape[:2]
    for i in range(n):
        for j in range(n):
            for k in range(lags):
                for m in range(k + 1):
                    a, b = (i * lags + k) * n + j, (i * lags + m) * n + j
                    entry = variance[a, b]
                    for c in range(n):
                        entry -= gain[a, c] * gain[b, c]
                    blocks[i, k, m, j] = blocks[i, m, k, j] = entry
