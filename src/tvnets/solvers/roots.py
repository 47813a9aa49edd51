"""The roots of an autoregression: the eigenvalues of its companion matrix. It is stable if all lie within 1."""

import numpy as np
from scipy.linalg import eig

from tvnets.core.arrays import Bools, Floats
from tvnets.core.model import by_lag, stack_lags
from tvnets.solvers.cutoff import critical

SQUARINGS = 30  # a root within about 2⁻³⁰ of 1 counts as a unit root
EXPLODED = 1e100  # no stable system's response swells this far before it fades
FADED = 1e-9  # a random start has far more than this along every root
SMALL = 64  # rows of a companion matrix that is quicker to square than to follow step by step
INSISTS = 0.01  # the level of the test by which the data can refuse a stable model
MOST_STEPS = 12  # of Newton's method


def companion(coef: Floats) -> Floats:
    """From (lags, targets, sources). Leading axes are kept."""
    *batch, lags, n, _ = coef.shape
    matrix = np.tile(np.eye(n * lags, k=-n), (*batch, 1, 1))
    if lags:
        matrix[..., :n, :] = stack_lags(coef)
    return matrix


def moduli(coef: Floats) -> Floats:
    """Of the roots, largest first."""
    return np.sort(np.abs(np.linalg.eigvals(companion(coef))))[::-1]


def are_stable(coef: Floats) -> Bools:
    """For each of a stack, whether some power of the companion matrix is small. That is faster than `eigvals`."""
    count, lags, n, _ = coef.shape
    stable = np.array([not lags or fades(one) for one in coef]) if not 0 < lags * n <= SMALL else np.zeros(count, bool)
    undecided = np.flatnonzero(~stable)
    power = companion(coef[undecided])
    for _ in range(SQUARINGS if len(undecided) else 0):
        norm = np.abs(power).sum(axis=2).max(axis=1)
        stable[undecided[norm < 0.9]] = True
        left = (norm >= 0.9) & (norm < EXPLODED)
        if not left.any():
            break
        undecided, power = undecided[left], power[left]
        power = power @ power
    return stable


def fades(coef: Floats, steps: int = 1024) -> bool:
    """Whether a random start dies out within that many steps, which shows stability at a cost of N² a step."""
    stacked, n = stack_lags(coef), coef.shape[1]
    state: Floats = np.random.default_rng(0).standard_normal(size=int(stacked.shape[1]))
    for _ in range(steps):
        size = np.abs(state).max(initial=0.0)
        if not FADED < size < EXPLODED:
            return bool(size <= FADED)
        state = np.concatenate([stacked @ state, state[:-n]])
    return False


def stabilising_move(coef: Floats, targets: Floats, past: Floats, variances: Floats, rows: float) -> Floats | None:
    """The smallest Z such that adding `targets` · Z · `past` to [A₁ … Aₚ] leaves no root beyond 1 − 1/rows.

    Z's size is measured against `variances`. It is None if the data refuses it by the χ² statistic rows · ‖Z‖².
    """
    n, limit, moved, most = coef.shape[1], 1 - 1 / rows, np.zeros((targets.shape[1], len(past))), 0
    for _ in range(MOST_STEPS):
        roots, left, right = eig(companion(coef + by_lag(targets @ moved @ past)), left=True)
        beyond = np.flatnonzero((np.abs(roots) > (1 + limit) / 2) & (roots.imag >= 0))
        if not len(beyond):
            return moved
        left = (
            left[:n, beyond].conj() / (left[:, beyond].conj() * right[:, beyond]).sum(axis=0) / np.sign(roots[beyond])
        ).T
        slopes = np.einsum("ri,jr->rij", left @ targets, past @ right[:, beyond]).real * np.sqrt(variances)
        slopes = slopes.reshape(len(beyond), -1)
        step = np.linalg.lstsq(slopes @ slopes.T, limit - np.abs(roots[beyond]))[0] @ slopes
        moved, most = moved + step.reshape(moved.shape) * np.sqrt(variances), max(most, len(beyond))
        if not rows * np.vdot(moved, moved) < critical(most, INSISTS):
            break
    return None
