"""The innovations' correlations and variances at half-lives of their own, which the lag coefficients do not limit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.fitting.factors import Solver
from tvnets.tracking.cleaning import FILLED, SIZE, CleanedDesign
from tvnets.tracking.decayed_fit import refit_interval
from tvnets.tracking.model_stack import ModelStack
from tvnets.tracking.regret import CLIP, HALF_LIVES, JOINT_REGRET, RATIO, REGRET, TAILS, half_lives_for

CORRELATION, SCALE = range(2)
SHORTEST_CORRELATION = 50  # rows, in which a market's correlations can turn
SHORTEST_SCALE = 12  # rows; choices are made once a block, so a shorter half-life would be out of date


@dataclass
class Innovations:
    """Decayed sums of the one-step errors. For each kind, candidate 0 is the ensemble's own, and k + 1 is sum k."""

    half_lives: Floats
    """As (kinds, sums)."""
    products: Floats
    """Of the errors, each divided by its series' recent error size."""
    missing: Floats
    counts: Floats
    """The sums of the weights in `products`, and of their squares."""
    squares: Floats
    """The errors' weighted sums of squares, and the sums of the weights, as (2, sums, series)."""
    totals: Floats
    """The sums of the errors in `products`, and last of their weights, as (sums, series + 1)."""
    regret: Floats
    """As (kinds, candidates)."""
    waiting: Ints
    """The rows since each of `fits` was made."""
    fits: list[Estimate]
    """The network of each of `products`, scaled to unit variances."""
    models: ModelStack

    @classmethod
    def start(cls, lagged: CleanedDesign, errors: Floats, solver: Solver) -> Innovations:
        """From past rows, which are not scored. The ensemble's own precision starts in the lead."""
        n = errors.shape[1]
        of_scales = SHORTEST_SCALE * RATIO ** np.arange(HALF_LIVES)
        half_lives = np.array([half_lives_for(Layout(n, 0), SHORTEST_CORRELATION), of_scales], float)
        products, missing = np.zeros((2, HALF_LIVES, n, n))
        sums = products, missing, np.zeros((HALF_LIVES, 2)), np.zeros((2, HALF_LIVES, n)), np.zeros((HALF_LIVES, n + 1))
        _accumulate(errors, lagged.cells, lagged.weights, lagged.weights, half_lives, *sums)
        regret = np.full((2, HALF_LIVES + 1), REGRET / 2)
        regret[:, 0] = 0.0
        fits = [
            _fit(solver, None, *parts) for parts in zip(_centred(products, sums[-1], sums[2]), *sums[1:3], strict=True)
        ]
        return cls(half_lives, *sums, regret, np.zeros(HALF_LIVES, np.int64), fits, stack_of(fits))

    @property
    def choice(self) -> list[int]:
        """Each kind's candidate."""
        return list(self.regret.argmin(axis=1).tolist())

    @property
    def shortest(self) -> float:
        """Of the half-lives that are in use."""
        return float(min((self.half_lives[kind, k - 1] for kind, k in enumerate(self.choice) if k), default=np.inf))

    def advance(
        self, lagged: CleanedDesign, errors: Floats, own: Model, log_determinant: float, solver: Solver
    ) -> None:
        """Score the candidates on new rows' errors, take those in, and refit what is due.

        `own` has the ensemble's precision, with that log determinant.
        """
        first = own.precision, log_determinant, own.covariance.diagonal().copy()
        rows = errors, lagged.cells, lagged.weights
        others = self.models.precision, self.models.log_determinant
        joint_weights = _add_regret(*rows, *first, *others, self.squares, self.regret)
        joint_weights *= lagged.weights.sum() / joint_weights.sum()  # or the rows after a change would all be muted
        _accumulate(
            *rows, joint_weights, self.half_lives, self.products, self.missing, self.counts, self.squares, self.totals
        )
        self.waiting += len(errors)
        due = self._due()
        for k in due:
            products = _centred(self.products[k : k + 1], self.totals[k : k + 1], self.counts[k : k + 1])[0]
            self.fits[k] = _fit(solver, self.fits[k], products, self.missing[k], self.counts[k])
            self.waiting[k] = 0
        if due:
            self.models = stack_of(self.fits, self.models)

    def applied_to(self, estimate: Estimate, own: Model) -> Estimate:
        """The ensemble's estimate, whose whole precision is that of `own`, with the chosen correlations and scales."""
        correlation, scale = self.choice
        if not correlation and not scale:
            return estimate
        settings, tests, source = dict(estimate.settings), estimate.evidence, estimate.model
        variances = own.covariance.diagonal()
        wanted = self.squares[0, scale - 1] / self.squares[1, scale - 1] if scale else variances
        if scale:
            settings["half_life_scale"] = self.half_lives[SCALE, scale - 1]
        if correlation:
            fit = self.fits[correlation - 1]
            source, variances = fit.model, np.ones(len(variances))
            tests = replace(tests, rows=fit.evidence.rows, contemporaneous=fit.evidence.contemporaneous)
            settings["half_life_contemporaneous"] = self.half_lives[CORRELATION, correlation - 1]
        ratios = np.sqrt(variances / wanted)
        units, whole = np.outer(ratios, ratios), estimate.model.with_factors
        whole = whole and replace(whole, precision=source.whole.precision * units)
        return Estimate(
            replace(estimate.model, precision=source.precision * units, with_factors=whole), tests, settings
        )

    def covariance(self) -> tuple[Floats, float]:
        """Of the standardised errors, for the whole model, and the rows that it is worth.

        Correlations move at several speeds at once, so it is a mean over the half-lives up to the best one. Each longer
        one counts for as much less as it is longer.
        """
        lives, (counts, squares) = self.half_lives[CORRELATION], self.counts.T
        shares = np.minimum(lives[self.regret[CORRELATION, 1:].argmin()] / lives, 1.0)
        weights, decays = shares / shares.sum() / counts, 0.5 ** (1 / lives)
        sizes = weights * np.sqrt(squares * (1 - decays**2))
        rows = 1 / (sizes @ (1 / (1 - np.outer(decays, decays))) @ sizes)
        return weights @ _centred(self.products, self.totals, self.counts).swapaxes(0, 1), float(rows)

    def _due(self) -> list[int]:
        """The sums to refit. One that is near the cap on regret waits as long as the next longer one would."""
        regrets, lives = (
            self.regret[CORRELATION, 1:].tolist(),
            np.minimum(self.half_lives[CORRELATION], self.counts[:, 0]),
        )
        return [
            k
            for k, (rows, life, regret) in enumerate(zip(self.waiting.tolist(), lives.tolist(), regrets, strict=True))
            if rows >= refit_interval(life * (RATIO if regret > JOINT_REGRET - REGRET else 1), regret == 0)
        ]


def stack_of(fits: list[Estimate], before: ModelStack | None = None) -> ModelStack:
    return ModelStack.of([fit.model.whole for fit in fits], before)


def _fit(solver: Solver, start: Estimate | None, products: Floats, missing: Floats, counts: Floats) -> Estimate:
    (count, squares), n = counts.tolist(), len(products)
    scales = np.sqrt(products.diagonal() / count + JITTER)
    scatter = products / np.outer(scales, scales)
    np.fill_diagonal(scatter, count)
    gaps = missing if missing.any() else 0.0
    return solver(Moments(Layout(n, 0), np.zeros(n), scatter, count, count, squares, gaps), start)


@compiled
def _centred(products: Floats, totals: Floats, counts: Floats) -> Floats:
    """Each sum's products about the errors' means, as far as chance does not explain those (James and Stein's rule).

    Clipping and weighting give skewed errors, such as those of rare events, a mean that would correlate them all.
    """
    n, centred = products.shape[1], products.copy()
    for k in range(len(products)):
        weight, explained = max(totals[k, n], JITTER), 0.0
        for i in range(n):
            explained += totals[k, i] ** 2 / weight / max(products[k, i, i], JITTER) / n
        share = max(1 - counts[k, 1] / max(counts[k, 0] ** 2 * explained, JITTER), 0.0) / weight
        for i in range(n):
            for j in range(n):
                centred[k, i, j] -= share * totals[k, i] * totals[k, j]
    return centred


@compiled
def _accumulate(
    errors: Floats,
    cells: Floats,
    weights: Floats,
    joint_weights: Floats,
    half_lives: Floats,
    products: Floats,
    missing: Floats,
    counts: Floats,
    squares: Floats,
    totals: Floats,
) -> None:
    rows, n = errors.shape
    weighted = np.empty((rows, n))
    for k in range(len(products)):
        decay, faster = 0.5 ** (1 / half_lives[CORRELATION, k]), 0.5 ** (1 / half_lives[SCALE, k])
        left, kernel = decay**rows, 1.0
        for i in range(n):
            for j in range(n):
                products[k, i, j] *= left
                missing[k, i, j] *= left
        counts[k, 0], counts[k, 1] = counts[k, 0] * left, counts[k, 1] * left**2
        for i in range(n + 1):
            totals[k, i] *= left
        for t in range(rows - 1, -1, -1):
            counts[k, 0], counts[k, 1] = counts[k, 0] + kernel, counts[k, 1] + kernel**2
            root = np.sqrt(kernel * joint_weights[t])
            totals[k, n] += root * root
            for i in range(n):
                weighted[t, i] = root * min(max(errors[t, i] / cells[t, SIZE, i], -CLIP), CLIP)
                totals[k, i] += root * weighted[t, i]
                if cells[t, FILLED, i]:
                    products[k, i, i] += root**2  # a filled cell lacks its own noise
                    for j in range(n):
                        missing[k, i, j] += kernel
                        missing[k, j, i] += kernel * (1 - cells[t, FILLED, j])
            kernel *= decay
        added = weighted.T @ weighted
        for i in range(n):
            for j in range(n):
                products[k, i, j] += added[i, j]
        for t in range(rows):
            for i in range(n):
                # The recent error size stands in for a filled cell, and keeps a flat series' variance positive.
                size = cells[t, SIZE, i] ** 2
                square = size if cells[t, FILLED, i] else weights[t] * errors[t, i] ** 2 + JITTER * size
                squares[0, k, i], squares[1, k, i] = faster * squares[0, k, i] + square, faster * squares[1, k, i] + 1


@compiled
def _add_regret(
    errors: Floats,
    cells: Floats,
    weights: Floats,
    own_precision: Floats,
    own_determinant: float,
    own_variances: Floats,
    precisions: Floats,
    determinants: Floats,
    squares: Floats,
    regret: Floats,
) -> Floats:
    """Score correlations on the standardised errors, and variances on each series alone, both by t likelihoods.

    Returns each row's weight in that likelihood's estimate of the correlations, under the candidate that it suits best.
    `weights` would bias them down: those ignore the correlations, and so fall on the rows where all move together.
    """
    rows, n = errors.shape
    shocks, joint_weights = np.empty((rows, n)), np.zeros(rows)
    for m in range(regret.shape[1]):
        determinant = determinants[m - 1] if m else own_determinant
        for i in range(n):
            variance = squares[0, m - 1, i] / squares[1, m - 1, i] if m else own_variances[i]
            unit, odds, seen = 1.0 if m else np.sqrt(variance), 1.0, 0
            for t in range(rows):
                shocks[t, i] = unit * min(max(errors[t, i] / cells[t, SIZE, i], -CLIP), CLIP)
                if not cells[t, FILLED, i]:
                    odds, seen = odds * (1 + min(weights[t] * errors[t, i] ** 2 / variance, 1e4) / TAILS), seen + 1
            regret[SCALE, m] += ((TAILS + 1) * np.log(odds) + seen * np.log(variance)) / 2
            determinant += 2 * np.log(unit)
        product = shocks @ (precisions[m - 1] if m else own_precision)
        for t in range(rows):
            distance = 0.0
            for i in range(n):
                distance += product[t, i] * shocks[t, i]
            joint_weights[t] = max(joint_weights[t], (TAILS + n) / (TAILS + max(distance, 0.0)))
            regret[CORRELATION, m] += ((TAILS + n) * np.log1p(max(distance, 0.0) / TAILS) - determinant) / 2
    for kind in range(len(regret)):
        least = np.inf
        for m in range(regret.shape[1]):
            least = min(least, regret[kind, m])
        for m in range(regret.shape[1]):
            regret[kind, m] = min(regret[kind, m] - least, JOINT_REGRET)
    return joint_weights
