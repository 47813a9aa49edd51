"""Stretches of a record as units of a test, although a volatility or a level carries over from one to the next."""

from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.solvers.mixture import fit_shares
from tvnets.solvers.random_effects import Effects

ROOTS = 1 - 0.5 ** np.arange(0, 4.5, 0.5)  # up to a memory of 16 stretches, which is a whole record
MIXTURE_STEPS = 20


def discounted_for_memory(effects: Effects, second: Bools) -> Effects:
    """With each effect's step between the sides shrunk to the size that as many independent stretches would give it.

    The stretches follow a first-order autoregression about their side's mean. Its root has a prior that all the effects
    estimate, and a step is divided by the root of the posterior mean of its excess variance.
    """
    design, values, known = np.column_stack([~second, second]), effects.values[..., 0], np.isfinite(effects.variances)
    means = design.T @ (values * known) / (design.T @ known.astype(float)).clip(min=1)
    residuals = (values - design @ means) * known
    logs, excesses = zip(*(_under_root(root, design.astype(float), residuals) for root in ROOTS), strict=True)
    likelihood, shares = np.exp(logs - np.max(logs, axis=0)).T.copy(), np.full(len(ROOTS), 1 / len(ROOTS))
    fit_shares(likelihood, np.ones(len(likelihood)), np.full(len(ROOTS), 1e-9), MIXTURE_STEPS, shares)
    excess = likelihood @ (shares * excesses) / (likelihood @ shares)
    return replace(effects, values=(values - np.outer(second, (means[1] - means[0]) * (1 - excess**-0.5)))[..., None])


def _under_root(root: float, design: Floats, residuals: Floats) -> tuple[Floats, float]:
    """Each column's restricted log-likelihood, and the step's variance over that which the residuals would imply."""
    units, df = np.arange(len(design)), len(design) - 2
    correlation = root ** np.abs(units - units[:, None])
    basis = np.linalg.svd(design)[0][:, 2:]
    within, seen = basis.T @ correlation @ basis, basis.T @ residuals
    squares = (seen * np.linalg.solve(within, seen)).sum(axis=0).clip(min=1e-300)
    contrast = design / design.sum(axis=0) @ [-1, 1]
    excess = contrast @ correlation @ contrast / (contrast @ contrast) * df / np.trace(within)
    return -(np.linalg.slogdet(within)[1] + df * np.log(squares)) / 2, float(excess)
