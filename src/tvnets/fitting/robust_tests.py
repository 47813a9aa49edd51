"""Tests for least squares that allow for volatility, by White's sandwich. The estimates stay the textbook's."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from tvnets.core.arrays import Floats
from tvnets.core.design import flat_inputs, lag
from tvnets.core.linalg import JITTER, invert_each
from tvnets.core.moments import Moments
from tvnets.data.panel import Block, Panel
from tvnets.fitting.em import RobustFit
from tvnets.fitting.passes import WorkingModel, design, lagged_places, trial_order
from tvnets.fitting.sandwich import NEGLIGIBLE, Squares, sandwich_factors
from tvnets.solvers.least_squares import fit_least_squares
from tvnets.solvers.wald import source_blocks

SCREENED_ROWS, LONGEST_STEP = 1024, 8
SCREEN_LEVEL = 0.01  # a false alarm only costs time


def with_robust_tests(panel: Panel, fit: RobustFit, span: int | None = None) -> RobustFit:
    """`fit` is that of least squares on `panel`. Its tests stay the classical ones where the volatility is steady.

    With a `span`, the working model's factors are for fits of that many rows, which volatility between spans misses.
    """
    sample = panel.sample(fit.moments.lags)
    if _is_steady(sample, fit.working):
        return fit
    model, work = fit.working.model, partial(_squares, fit.working, fit.moments, _contrasts(fit.moments))
    own, given_others, leverages = np.concatenate(list(sample.map(work, model.lags)), axis=1)
    if span and span < len(own):
        own, given_others, leverages = (_within_spans(squares, span) for squares in (own, given_others, leverages))
    unweighted = np.ones(len(own))
    granger = sandwich_factors(Squares(unweighted, unweighted, own), leverages, None, model.precision)[0]
    present = sandwich_factors(Squares(unweighted, unweighted, given_others), None, None, model.precision)[0]
    sandwich = np.array([granger, present])
    if sandwich.max() <= NEGLIGIBLE:
        return fit
    moments = replace(fit.moments, sandwich=sandwich)
    return RobustFit(fit_least_squares(moments), moments, replace(fit.working, sandwich=sandwich))


def _is_steady(panel: Panel, working: WorkingModel) -> bool:
    """Whether some of the residuals have no more kurtosis than a normal's, in each series and in all together.

    Volatility would raise it, and this costs a small part of what the sandwich does.
    """
    lags = working.model.lags
    step = min(max(panel.usable(lags) // SCREENED_ROWS, 1), LONGEST_STEP)
    squares = np.concatenate(list(panel.map(partial(_some_squares, working, step), lags)))
    if np.isnan(squares).any() or len(squares) < 2:
        return False
    scores = ((squares**2).mean(axis=0) / squares.mean(axis=0).clip(min=JITTER) ** 2 - 3) * np.sqrt(len(squares) / 24)
    return bool(
        scores.max() < -ndtri(SCREEN_LEVEL / len(scores)) and scores.mean() * len(scores) ** 0.5 < -ndtri(SCREEN_LEVEL)
    )


def _some_squares(working: WorkingModel, step: int, block: Block) -> Floats:
    rows, trials = (places[::step] for places in lagged_places(block, working.model.lags))
    model = working.model
    errors = model.residuals(lag(block.values, trials, rows, model.layout))
    if block.inputs is not None and working.inputs:
        errors -= flat_inputs(block.inputs[trials, rows]) @ working.inputs.coef(model.stacked).T
    return np.asarray(errors**2 / model.covariance.diagonal())


def _contrasts(moments: Moments) -> Floats:
    """What turns the centred past into each source's lags given all other sources', uncorrelated within a source."""
    layout = moments.layout
    inverse = invert_each(moments.covariance()[layout.past, layout.past])
    roots = np.linalg.cholesky(source_blocks(inverse[None], layout)[0].transpose(2, 0, 1))
    by_source = inverse.reshape(layout.lags, layout.n_series, len(inverse)).swapaxes(0, 1)
    return np.asarray(np.linalg.solve(roots, by_source).swapaxes(0, 1).reshape(inverse.shape).T)


def _squares(working: WorkingModel, moments: Moments, contrasts: Floats, block: Block) -> Floats:
    """For each row and series, the squares of its residual, of that given the others', and of its `contrasts`."""
    model, layout = working.model, moments.layout
    lagged, order = design(block, model.lags, working), trial_order(block, model.lags)
    values, filled = lagged.values[order], None if lagged.filled is None else lagged.filled[order]
    errors, alone = model.residuals(values), np.diag(1 / model.covariance.diagonal())
    past = ((values[:, layout.past] - moments.mean[layout.past]) @ contrasts).reshape(
        len(values), model.lags, model.n_series
    )
    present = (Squares.of(errors, filled, precision).present for precision in (alone, model.precision))
    return np.array([*present, np.einsum("tki,tki->ti", past, past)], np.float32)


def _within_spans(squares: Floats, span: int) -> Floats:
    """Each divided by its series' mean in the same stretch of about `span` rows."""
    starts = np.linspace(0, len(squares), len(squares) // span, endpoint=False).astype(int)
    sums, counts = (np.add.reduceat(part, starts, dtype=np.float32) for part in (np.nan_to_num(squares), squares >= 0))
    scales = np.divide(counts, sums, out=np.zeros_like(sums), where=sums > 0)
    return squares * scales.repeat(np.diff(starts, append=len(squares)), axis=0)
