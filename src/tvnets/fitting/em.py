"""Fit, weight the rows and fill the gaps under that fit, and fit again, until it settles."""

from dataclasses import dataclass, replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments, standard_deviations
from tvnets.data.panel import SAMPLE_ROWS, Block, Panel
from tvnets.fitting.factors import Solver
from tvnets.fitting.noise_model import with_noise_model
from tvnets.fitting.passes import WorkingModel, accumulate
from tvnets.fitting.reweighting import reweighted
from tvnets.fitting.slices import Slices
from tvnets.fitting.wandering import with_wandering
from tvnets.noise.garch import with_volatility

LEAST_FIT_ROWS = 5
FEW_GAPS = 0.02  # with a smaller share of each series missing, one round of EM is as good as many
WEIGHT_ROUNDS = 3
MOST_ROUNDS = 50  # of EM: enough where nine tenths of a series are missing
ROUND_CELLS = 2**22  # lagged cells in the sample for the rounds, which many lags would otherwise multiply
PATIENCE = 4  # rounds without progress
SETTLED = 0.1  # the mean squared distance left, in sampling variances


@dataclass(frozen=True)
class RobustFit:
    """Where EM ended: the estimate, and the moments of the weighted and filled rows behind it."""

    estimate: Estimate
    moments: Moments
    working: WorkingModel
    """What weights and fills rows under the estimate."""


def check_rows(panel: Panel, lags: int) -> None:
    if panel.usable(lags) < LEAST_FIT_ROWS + lags:
        raise DataError(
            f"Only {panel.usable(lags)} rows have {lags} unbroken rows before them, and a fit needs "
            f"{LEAST_FIT_ROWS + lags}. Give more rows or fewer lags."
        )


def fit_em(
    panel: Panel, lags: int, solver: Solver, weigh: bool = True, most_rounds: int = MOST_ROUNDS, volatility: bool = True
) -> RobustFit:
    """The fit of one stretch. Gaps are filled by EM.

    With `weigh`, rows are weighted as a multivariate t would, and with `volatility` too each series' own is filtered.
    """
    check_rows(panel, lags)
    rows = max(SAMPLE_ROWS, ROUND_CELLS // (panel.n_series * (lags + 1))) // panel.n_trials + 1
    sample = panel.sample(lags, rows := min(rows, panel.sample_rows))
    fit = _iterate(sample, lags, solver, weigh, most_rounds, volatility)
    if panel.n_rows > rows:
        fit = _refit(panel, solver, fit)
        # Filled cells are biased towards the sample's fit, and one more pass takes most of that out.
        fit = _refit(panel, solver, fit) if _filled_share(fit.moments) > FEW_GAPS else fit
    return _finished(sample, fit)


def solved_again(panel: Panel, solver: Solver, fit: RobustFit) -> RobustFit:
    """The fit of the same moments, whose tests take the sandwich factors that its working model now has."""
    moments = replace(fit.moments, sandwich=fit.working.sandwich)
    return _finished(panel.sample(moments.lags), _solve(solver, moments, fit))


def _finished(sample: Panel, fit: RobustFit) -> RobustFit:
    estimate = reweighted(sample, fit.estimate, fit.moments, fit.working)
    estimate = with_wandering(estimate, fit.working.wandering)
    return replace(fit, estimate=with_volatility(estimate, fit.working.garch))


def _iterate(panel: Panel, lags: int, solver: Solver, weigh: bool, most_rounds: int, volatility: bool) -> RobustFit:
    """EM on rows that fit in memory."""
    mean, scales, missing = _levels(panel)
    if missing:
        blank = Model(np.zeros((lags, len(mean), len(mean))), mean, np.diag(scales**-2.0))
        moments = replace(accumulate(panel, lags, WorkingModel(blank, mean, scales)), missing=0.0)
    else:
        moments = accumulate(panel, lags)
    estimate = solver(moments, None)
    fit = RobustFit(estimate, moments, WorkingModel(estimate.model.whole, mean, scales, inputs=moments.inputs))
    left, gaps = [np.inf] * PATIENCE, missing > FEW_GAPS
    for done in range(most_rounds if gaps else min(most_rounds, WEIGHT_ROUNDS)):
        working = fit.working
        if weigh and done < WEIGHT_ROUNDS:
            working = with_noise_model(panel, working, find_volatility=volatility and not done)
        if working.tails is None and working.sandwich is None and not missing:
            return replace(
                fit,
                working=replace(fit.working, garch=working.garch, wandering=working.wandering, serial=working.serial),
            )
        before, fit = fit, _refit(panel, solver, replace(fit, working=working), gaps)
        left.append(_distance_left(before, fit))
        # Edges at the threshold may come and go for ever, and then the distance stops shrinking.
        if left[-1] < (SETTLED if gaps else 10 * SETTLED) or min(left[-PATIENCE:]) > 0.8 * min(left[:-PATIENCE]):
            break
    return _solve(solver, fit.moments, fit) if gaps else fit


def _refit(panel: Panel, solver: Solver, fit: RobustFit, unsettled: bool = False) -> RobustFit:
    return _solve(solver, accumulate(panel, fit.moments.lags, fit.working), fit, unsettled)


def _solve(solver: Solver, moments: Moments, fit: RobustFit, unsettled: bool = False) -> RobustFit:
    estimate = solver(replace(moments, unsettled=unsettled), fit.estimate)
    return RobustFit(estimate, moments, replace(fit.working, model=estimate.model.whole, inputs=moments.inputs))


def _levels(panel: Panel) -> tuple[Floats, Floats, float]:
    """Each series' mean and standard deviation, and the largest share of a series that is missing."""
    values = np.concatenate(list(panel.map(_present_rows, 0)), dtype=float)
    missing = np.isnan(values)
    counts = len(values) - (missing.sum(axis=0) if missing.any() else np.zeros(panel.n_series))
    np.copyto(values, 0, where=missing)
    mean = np.einsum("ti->i", values) / counts.clip(min=1)
    values -= mean
    np.copyto(values, 0, where=missing)
    variance = np.einsum("ti,ti->i", values, values) / counts.clip(min=1)
    return mean, standard_deviations(variance, mean), float(1 - counts.min() / len(values))


def _present_rows(block: Block) -> Floats:
    values, present = block.values[:, block.own], block.valid_lags[:, block.own] >= 0
    return values.reshape(present.size, values.shape[2]) if present.all() else values[present]


def _filled_share(moments: Moments) -> float:
    return float(np.max(moments.missing)) / moments.count


def _distance_left(before: RobustFit, after: RobustFit) -> float:
    """How far the fit still has to go, in sampling variances for each parameter.

    With a share f of a pair's rows observed, a round of EM covers f of the way, and the variance is 1/f of the usual.
    """
    old, new, moments = before.estimate.model, after.estimate.model, after.moments
    root, was = np.sqrt(new.precision.diagonal()), np.sqrt(old.precision.diagonal())
    step = (new.coef - old.coef) * moments.scales() * root[:, None]
    turn = new.precision / np.outer(root, root) - old.precision / np.outer(was, was)
    share = np.maximum(1 - moments.missing / moments.count, 0.02)
    kept = (new.coef != 0) & (old.coef != 0), (new.precision != 0) & (old.precision != 0)
    return float(moments.rows * np.concatenate([(step**2 / share)[kept[0]], (turn**2 / share)[kept[1]]]).mean())


def folds(panel: Panel, lags: int, working: WorkingModel | None, count: int) -> list[Moments]:
    """The moments of `count` consecutive stretches of equal length, for cross-validation."""
    slices = Slices.of(panel, lags, working, np.linspace(panel.start, panel.stop, count + 1).astype(int))
    return [slices[k] for k in range(count)]
