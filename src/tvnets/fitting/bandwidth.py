"""Choosing a kernel's bandwidth by the likelihood of rows that its fits did not see."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, stdtrit

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.model import Model
from tvnets.core.threads import each
from tvnets.fitting.em import LEAST_FIT_ROWS
from tvnets.fitting.factors import Solver
from tvnets.fitting.slices import Slices
from tvnets.fitting.smoothing import Smoother, Tuner

NARROWING = 1.6  # from one candidate to the next; the error is flat within such a factor
FOLDS = 12  # for the widest kernels, and in the first round of any
FOLDS_PER_BANDWIDTH = 3  # a fold then has a quarter of its kernel's weight
WRONGLY_DROPPED = 0.01  # the chance that the first round drops a candidate that is as good as the best
RESAMPLES = 500
DFS = 2.0 ** np.arange(1, 16)

Score = Callable[[Model, Floats | None, Slices], Floats]
"""The log-likelihood of each of some slices under a model, with the coefficients of any inputs."""


def cross_validate(smoother: Smoother, tune: Tuner, score: Score) -> float:
    """The bandwidth whose fits, each made without a run of slices, give those slices the highest score."""
    tried: dict[float, Floats] = {}
    # A fall is no reason to stop: edges that come and go look constant until the kernel is narrow enough.
    for bandwidth in _candidates(smoother, FOLDS_PER_BANDWIDTH):
        try:
            tried[bandwidth] = _held_out(smoother, bandwidth, tune(smoother.typical(bandwidth)), score, tried)
        except DataError:  # too few rows for this method, and narrower kernels have fewer still
            break
    return _bagged(smoother, tried)


def variance_bandwidth(smoother: Smoother, squares: Floats) -> float:
    """The bandwidth that best predicts each slice's sums of squares, as (slices, series), from the other slices'.

    A slice's variance is inverse gamma about the prediction, with the likeliest degrees of freedom. The rows are then
    Student t, and one burst cannot decide the choice.
    """
    counts, tried = smoother.slices.counts, {}
    half, dfs = counts[:, None] / 2, DFS / 2
    constants = squares.shape[1] * (gammaln(half + dfs) - gammaln(dfs) - half * np.log(dfs)).T
    predicted = np.tile(squares.sum(axis=0) / counts.sum(), (len(counts), 1))
    for bandwidth in _candidates(smoother, 1.5):
        weights = smoother.weights(smoother.centres, bandwidth)
        np.fill_diagonal(weights, 0.0)
        rows = weights @ counts
        reached = rows >= LEAST_FIT_ROWS  # the others keep a wider kernel's prediction
        if counts[reached].sum() < counts.sum() / 2:
            break
        predicted[reached] = weights[reached] @ squares / rows[reached, None]
        scores = constants - [((half + df) * np.log1p(squares / predicted / (2 * df))).sum(axis=1) for df in dfs]
        tried[bandwidth] = max(scores, key=np.sum) - (half * np.log(predicted)).sum(axis=1)
    return _bagged(smoother, tried)


def _candidates(smoother: Smoother, least_slices: float) -> Iterator[float]:
    bandwidth = smoother.widest
    while smoother.half_width(bandwidth) >= least_slices * smoother.covered / len(smoother.slices):
        yield bandwidth
        bandwidth /= NARROWING if bandwidth < smoother.covered else NARROWING**2


def _held_out(smoother: Smoother, bandwidth: float, solver: Solver, score: Score, wider: dict[float, Floats]) -> Floats:
    """Each slice's score under a fit without its fold. A candidate that is clearly behind is not tried on all folds."""
    counts = smoother.slices.counts
    folds, times = smoother.runs(min(smoother.half_width(bandwidth) / FOLDS_PER_BANDWIDTH, smoother.covered / FOLDS))
    weights = smoother.weights(times, bandwidth)
    for kernel, fold in zip(weights, folds, strict=True):
        kernel[fold] = 0.0
    sizes = np.array([counts[fold].sum() for fold in folds])
    usable = np.flatnonzero((weights @ counts >= LEAST_FIT_ROWS) & (sizes > 0))  # stray rows between gaps are not
    if sizes[usable].sum() < counts.sum() / 2:
        raise DataError("The kernel reaches too few rows.")
    best = max(wider.values(), key=np.sum, default=np.zeros(len(counts)))
    scores = best.copy()

    def fill(some: Ints) -> None:
        # Cold starts: a warm one would carry what its neighbour learnt from this fold.
        for k, moments in zip(some, smoother.pooled(weights[some], bandwidth), strict=True):
            model = solver(moments, None).model.whole
            input_coef = moments.inputs.coef(model.stacked) if moments.inputs else None
            scores[folds[k]] = score(model, input_coef, smoother.slices.part(folds[k]))

    def run(some: Ints) -> None:
        list(each(fill, np.array_split(some, min(4, len(some)))))

    rows = np.cumsum(sizes[usable])
    first = usable[np.unique(np.searchsorted(rows, (np.arange(FOLDS) + 0.5) * rows[-1] / FOLDS))]
    run(first)
    if not len(rest := np.setdiff1d(usable, first)):
        return scores
    gains = np.array([(scores - best)[folds[k]].sum() / sizes[k] for k in first])
    if wider and _is_negative(gains):
        return np.asarray(best + gains.mean() * counts)
    run(rest)
    return scores


def _is_negative(sample: Floats) -> bool:
    """A one-sided t test of the mean."""
    df = len(sample) - 1
    return df > 0 and bool(sample.mean() * np.sqrt(df) < stdtrit(df, WRONGLY_DROPPED) * sample.std())


def _bagged(smoother: Smoother, tried: dict[float, Floats]) -> float:
    """The geometric mean of the best bandwidth over Bayesian bootstraps of the slices. Near ties flip nothing.

    Beforehand the widest, which stands for no drift, is as likely as all the others together.
    """
    if not tried:
        return smoother.widest
    weights = np.random.default_rng(0).exponential(size=(RESAMPLES, len(smoother.slices)))
    totals = weights @ np.transpose(list(tried.values()))
    totals[:, 0] += np.log(max(len(tried) - 1, 1))
    return float(np.exp(np.log(list(tried))[totals.argmax(axis=1)].mean()))
