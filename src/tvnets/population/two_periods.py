"""How two records differ, or the rows on either side of a date."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from tvnets.changepoint.bins import Binned, Bins, BinSums, concatenate
from tvnets.changepoint.changes import find_changes
from tvnets.changepoint.pilot import continuous_fit
from tvnets.changepoint.scores import Scorer, informative
from tvnets.core.arrays import Floats, Ints
from tvnets.core.linalg import JITTER
from tvnets.core.moments import standard_deviations
from tvnets.data.panel import Block, Panel
from tvnets.fitting.em import RobustFit
from tvnets.fitting.passes import WorkingModel, design, gather
from tvnets.fitting.slices import Slices
from tvnets.population.memory import discounted_for_memory, prewhitened
from tvnets.population.permutation import p_values, permutation_tails, relabellings
from tvnets.population.sides import EDGES, Differences, Sides, scale_and_level
from tvnets.solvers.restricted import restricted_coef
from tvnets.solvers.standardised import Standardised

MOST_BINS = 256  # more add no power
STRETCHES = 16  # for scales and levels, which wander: the fewest whose relabellings give p-values down to 0.001


def stretch_bounds(sides: list[Panel]) -> list[Ints]:
    """For each side, the first rows of stretches that are about equally long, and its end. It has at least two."""
    total = sum(side.n_rows for side in sides)
    length = min(total / STRETCHES, min(side.n_rows for side in sides) / 2)
    counts = (min(round(side.n_rows / length), side.n_rows // 2, MOST_BINS) for side in sides)
    return [
        np.linspace(side.start, side.stop, count + 1).astype(int) for side, count in zip(sides, counts, strict=True)
    ]


def between_stretches(
    panel: Panel, pilot: RobustFit, fits: list[RobustFit], bounds: list[Ints], means: Floats, fdr: float, seed: int
) -> Differences:
    """Bins of rows are the units, scored under the `pilot` fit of both sides. `fits` are the sides' own.

    `means` are those of the series in the stretches of `stretch_bounds`.
    """
    lags, parts = pilot.moments.lags, [panel.between(int(own[0]), int(own[-1])) for own in bounds]
    sample = gather(panel.sample(lags), lags, replace(pilot.working, tails=None))
    scorer = Scorer.of(continuous_fit(pilot.moments), sample, panel.walks)
    # The usual rate for blocks, which hold what dependence the scores have.
    length = min(max(round(panel.n_rows ** (1 / 3)), panel.n_rows // MOST_BINS), min(p.n_rows for p in parts) // 2)
    binned = [concatenate(part.map(partial(_binned, scorer, pilot.working, length), lags)) for part in parts]
    bins, counts = concatenate(binned), [len(side["level"].means) for side in binned]
    tails, random = {}, np.random.default_rng(seed)
    stretches = [min(len(own) - 1, count) for own, count in zip(bounds, counts, strict=True)]
    if lags:
        scores = _unit_columns(_standardised(bins["granger"]).reshape(sum(counts), -1))[..., None]
        # Too few lags leave the errors, and so the scores of neighbouring bins, correlated.
        units = stretches if any(fit.working.serial for fit in (pilot, *fits)) else counts
        tails["granger"] = _tails(scores, counts, units, random)
    # Correlations wander with the volatilities, so their units are as long as those of the scales.
    tails["contemporaneous"] = _tails(_standardised(bins["pairs"]).mT, counts, stretches, random)

    variances, rows = np.concatenate(
        [_variances(part, pilot, own) for part, own in zip(parts, bounds, strict=True)], axis=1
    )
    others = scale_and_level(variances, means / pilot.moments.scales(), rows)
    sides = _sides([len(own) - 1 for own in bounds])
    others = {kind: discounted_for_memory(own, sides.second, shared=kind == "scale") for kind, own in others.items()}
    overall, tests = p_values(tails | sides.tails(others, seed), EDGES)
    estimates = [fit.estimate for fit in fits]
    changes = find_changes(parts[1].start, fits, [fit.moments for fit in fits], fdr)
    series = {kind: sides.differing(effects, fdr) for kind, effects in others.items()}
    return Differences(estimates, overall, tests, series, changes)


def _sides(counts: list[int]) -> Sides:
    return Sides(np.repeat([False, True], counts))


def _binned(scorer: Scorer, working: WorkingModel, length: int, block: Block) -> Bins:
    lagged, count = design(block, working.model.lags, working), max((block.stop - block.start) // length, 1)
    # The bins must be alike to be permuted, so the spare rows are spread over them.
    starts = np.linspace(block.start, block.stop, count + 1).astype(int)
    owners, length = starts.searchsorted(lagged.rows, "right") - 1, int(np.diff(starts).max())
    places = owners * length + lagged.rows - starts[owners]
    scores = scorer.scores(lagged)[0]
    # The scan's Granger scores follow a moving mean and volatility, which costs a quarter of their information. With
    # the date known, those of each side serve, and the permutations allow for what they leave.
    roots = 1.0 if lagged.weights is None else np.sqrt(lagged.weights)[:, None]
    errors: Floats = working.model.residuals(lagged.values) @ working.model.precision * informative(lagged)
    past = lagged.values[:, lagged.layout.past]
    errors, past = (_unit_columns(part * roots) for part in (errors, past - past.sum(axis=0) / max(len(past), 1)))
    sums = BinSums.of(scores._replace(surprises=errors, past=past), places, count, length)
    return sums.means() | {"granger": Binned.of(sums.granger / sums.seen.clip(min=1)[:, None], sums.seen)}


def _unit_columns(values: Floats) -> Floats:
    return np.asarray(values / standard_deviations((values**2).sum(axis=0) / max(len(values), 1)))


def _standardised(scores: Binned) -> Floats:
    """The bins' deviations from the mean of all, with like variances."""
    weights = scores.weights[:, None]
    mean = (weights * scores.means).sum(axis=0) / weights.sum(axis=0).clip(min=JITTER)
    return np.asarray((scores.means - mean) * np.sqrt(weights))


def _tails(scores: Floats, counts: list[int], units: list[int], random: np.random.Generator) -> Floats:
    """Each side's count of standardised bins is merged into that many units, which are permuted."""
    sides, second = zip(np.split(scores, counts[:1]), units, strict=True), _sides(units).second
    merged = np.array([run.sum(axis=0) / len(run) ** 0.5 for own, count in sides for run in np.array_split(own, count)])
    return permutation_tails(prewhitened(merged, second), relabellings(second, random))


def _variances(part: Panel, pilot: RobustFit, bounds: Ints) -> Floats:
    """The variances of the errors in each stretch of one side, and the rows behind them.

    The side is fitted on the pilot's edges, since a short side would find fewer of its own, and seem noisier.
    """
    model = pilot.estimate.model
    slices = Slices.of(part, model.lags, replace(pilot.working, tails=None, standardiser=None), bounds)
    data = Standardised.of(next(slices.pooled(np.ones((1, len(slices))))))
    rows, spent = data.moments.rows, np.count_nonzero(model.stacked, axis=1) + 1
    coef = restricted_coef(data.gram, data.cross, np.eye(model.n_series), data.stack(model.coef), rows)
    own, inputs = data.model(coef, model.precision), data.moments.inputs
    squares = np.einsum("kii->ki", slices.error_products(own, inputs.coef(own.stacked) if inputs else None))
    filled = np.zeros(squares.shape) if slices.missing is None else np.einsum("kii->ki", slices.missing)
    observed = (slices.counts[:, None] - filled) * (rows > spent)
    return np.array([squares / slices.counts.clip(min=1)[:, None] * rows / (rows - spent).clip(min=1), observed])
