"""Stretches of a record as units of a test, although what they measure carries over from one to the next."""

from dataclasses import replace

import numpy as np
from scipy.linalg import toeplitz

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER
from tvnets.solvers.mixture import fit_shares
from tvnets.solvers.random_effects import Effects

ROOTS = 1 - 0.5 ** np.arange(5.0)  # up to a memory of 16 stretches, which is a whole record
SIZES = 2.0 ** np.arange(-2, 24)  # variances, in sampling variances; a smaller one cannot be told from 0
MIXTURE_STEPS = 20


def prewhitened(scores: Floats, second: Bools) -> Floats:
    """(units, effects, size) about their mean, less what each unit carries over to the next. All share one root.

    A sum over many effects is so exact that a root of 0.03, which no one effect would show, doubles its false alarms.
    """
    sides = [side - side.mean(axis=0) for side in (scores[~second], scores[second])]
    seen = sum(np.vdot(side[1:], side[:-1]) for side in sides) / max(sum(np.vdot(side, side) for side in sides), JITTER)
    root = np.interp(seen, [_autocorrelation_within(root, [len(side) for side in sides]) for root in ROOTS], ROOTS)
    scores = scores - scores.mean(axis=0)
    scores = np.concatenate([np.sqrt(1 - root**2) * scores[:1], scores[1:] - root * scores[:-1]])
    return np.asarray(scores - scores.mean(axis=0))


def _autocorrelation_within(root: float, lengths: list[int]) -> float:
    """What is left of a root once each side's mean is taken out."""
    parts = [_correlation(root, length) for length in lengths]
    parts = [part - part.mean(axis=0) - part.mean(axis=1, keepdims=True) + part.mean() for part in parts]
    return float(sum(np.trace(part, 1) for part in parts) / max(sum(np.trace(part) for part in parts), JITTER))


def _correlation(root: float, units: int) -> Floats:
    return np.asarray(toeplitz(root ** np.arange(units)))


def discounted_for_memory(effects: Effects, second: Bools, shared: bool) -> Effects:
    """With each effect's step between the sides replaced by one that is as sure among independent stretches.

    If the effects may have a `shared` part, that is judged apart. It has little of each one's sampling error, which
    would hide its memory.
    """
    known = np.isfinite(effects.variances)
    seen = known[second].any(axis=0) & known[~second].any(axis=0)
    if not seen.any():
        return effects
    design, values = np.column_stack([~second, second]).astype(float), effects.values.copy()
    own, known = values[:, seen, 0], known[:, seen]
    own = np.where(known, own, design @ (design.T @ (own * known) / (design.T @ known)))
    sampling = np.mean(effects.variances[:, seen], axis=0, where=known)
    common = own.mean(axis=1, keepdims=True) * shared
    moves = _moves(own - common, sampling, design, interpolate=False)
    if shared:
        moves += _moves(common, sampling.mean(keepdims=True) / len(sampling), design, interpolate=True)
    values[:, seen, 0] += np.outer(second, moves)
    return replace(effects, values=values)


def _moves(values: Floats, sampling: Floats, design: Floats, interpolate: bool) -> Floats:
    """What to add to each column's step, so that its usual t statistic is the one that allows for memory.

    A column is white `sampling` noise, and at even odds a first-order autoregression besides. Several columns estimate
    the prior of its root and size. With `interpolate`, the autoregression's likeliest course is taken out of the step.
    That gains power only where the noise is small, and elsewhere leans too hard on the prior.
    """
    basis, contrast = np.linalg.svd(design)[0][:, 2:], design / design.sum(axis=0) @ [-1, 1]
    steps, residuals, usual = contrast @ values, basis.T @ values / np.sqrt(sampling), contrast @ contrast
    logs, drifts, excesses = [], [], []
    for root in ROOTS:
        correlation = _correlation(root, len(design))
        spectrum, axes = np.linalg.eigh(basis.T @ correlation @ basis)
        sizes, turned = np.append(0, SIZES)[:, None] / spectrum.mean(), axes.T @ residuals
        variances = 1 + sizes * spectrum
        covariances = interpolate * sizes * (contrast @ correlation @ basis @ axes)
        logs.append(-(np.log(variances).sum(axis=1, keepdims=True) + (1 / variances) @ turned**2) / 2)
        drifts.append((covariances / variances) @ turned * np.sqrt(sampling))
        left = usual + sizes[:, 0] * (contrast @ correlation @ contrast) - (covariances**2 / variances).sum(axis=1)
        excesses.append(left / (usual * variances.mean(axis=1)))
    posterior = _posterior(np.vstack(logs), np.tile(np.append(len(SIZES), np.ones(len(SIZES))), len(ROOTS)))
    drift = (posterior * np.vstack(drifts)).sum(axis=0)
    doubt = (posterior * (np.vstack(drifts) - drift) ** 2).sum(axis=0)
    excess = np.concatenate(excesses) @ posterior + doubt / (usual * sampling * (residuals**2).mean(axis=0) + 1e-300)
    return np.asarray((steps - drift) / np.sqrt(excess) - steps)


def _posterior(logs: Floats, odds: Floats) -> Floats:
    """(components, columns), from such log-likelihoods. The prior `odds` count as one more column."""
    likelihood, shares = np.exp(logs - logs.max(axis=0)), odds / odds.sum()
    if likelihood.shape[1] > 1:
        fit_shares(likelihood.T.copy(), np.ones(likelihood.shape[1]), shares.copy(), MIXTURE_STEPS, shares)
    return np.asarray(likelihood * shares[:, None] / (shares @ likelihood))
