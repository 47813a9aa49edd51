"""How two sides differ: two groups of subjects, the same subjects twice, or two stretches of rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvnets.changepoint.bins import Bins, BinSums, concatenate
from tvnets.changepoint.changes import find_changes, significant_changes
from tvnets.changepoint.pilot import continuous_fit
from tvnets.changepoint.scores import Scorer
from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.events import Change
from tvnets.core.false_discovery import discoveries
from tvnets.core.linalg import JITTER, partial_correlation
from tvnets.core.model import Estimate
from tvnets.data.panel import Block, Panel
from tvnets.fitting.em import RobustFit
from tvnets.fitting.passes import WorkingModel, design, gather
from tvnets.fitting.slices import Slices
from tvnets.population.cohort import Cohort
from tvnets.population.common import CommonNetwork
from tvnets.population.deviations import residual_covariances
from tvnets.population.permutation import p_values, permutation_tails, relabellings, sign_flips
from tvnets.solvers.cutoff import edge_cutoff
from tvnets.solvers.random_effects import Effects, Mean
from tvnets.solvers.restricted import restricted_coef
from tvnets.solvers.standardised import Standardised

EDGES = ("granger", "contemporaneous")
MOST_ADDED = 3  # to each target, one at a time
MOST_BINS = 256  # more add no power
STRETCHES = 16  # for scales and levels, which wander: the fewest whose relabellings give p-values down to 0.001


@dataclass(frozen=True)
class Differences:
    estimates: list[Estimate]
    p_value: float
    tests: dict[str, float]
    """The p-value of each kind of difference."""
    series: dict[str, tuple[int, ...]]
    """Those that differ in scale, and in level."""
    changes: list[Change]


@dataclass(frozen=True)
class Sides:
    """Which units are on the second side. If they are `paired`, both sides list them in the same order."""

    second: Bools
    paired: bool = False

    def difference(self, effects: Effects) -> Mean:
        first, second = (effects.of_units(np.flatnonzero(side)) for side in (~self.second, self.second))
        return (second - first).mean if self.paired else second.mean - first.mean

    def tails(self, families: Mapping[str, Effects], seed: int) -> dict[str, Floats]:
        random = np.random.default_rng(seed)
        contrasts = sign_flips(int(self.second.sum()), random) if self.paired else relabellings(self.second, random)
        return {kind: permutation_tails(self._scores(effects), contrasts) for kind, effects in families.items()}

    def differing(self, effects: Effects, fdr: float) -> tuple[int, ...]:
        found = self.difference(effects).p_values
        return tuple(k for k in np.argsort(found, kind="stable").tolist() if discoveries(found, len(found), fdr)[k])

    def _scores(self, effects: Effects) -> Floats:
        if not self.paired:
            return effects.standardised()
        first, second = (effects.of_units(np.flatnonzero(side)) for side in (~self.second, self.second))
        return (second - first).standardised(centred=False)


def between_groups(cohort: Cohort, sides: Sides, means: Floats, fdr: float, seed: int) -> Differences:
    """Subjects are the units. `means` are those of their series."""
    covariances = residual_covariances(cohort)
    pairs = cohort.contemporaneous(covariances)
    rows = np.array([subject.rows * subject.shares.diagonal() for subject in cohort.subjects])
    edges = ({"granger": cohort.granger} if cohort.lags else {}) | {"contemporaneous": pairs}
    others = _scale_and_level(cohort.noise, means / cohort.pooled.scales, rows)
    series = {kind: sides.differing(effects, fdr) for kind, effects in others.items()}
    overall, tests = p_values(sides.tails(edges | others, seed), EDGES)

    if (wider := _with_changed_edges(cohort, sides, fdr)) is not cohort:
        cohort, covariances = wider, residual_covariances(wider)
        edges = {"granger": cohort.granger, "contemporaneous": (pairs := cohort.contemporaneous(covariances))}
    groups = (np.flatnonzero(side) for side in (~sides.second, sides.second))
    networks = [CommonNetwork.of(cohort, pairs, covariances, members, fdr) for members in groups]
    changes = [one for kind in edges for one in _changes(cohort, networks, kind, sides.difference(edges[kind]), fdr)]
    return Differences([network.estimate for network in networks], overall, tests, series, changes)


def _with_changed_edges(cohort: Cohort, sides: Sides, fdr: float) -> Cohort:
    """An edge may cancel in the pooled fit. Unless it is held fixed, sources that resemble its own differ too."""
    n = cohort.n_series
    for _ in range(MOST_ADDED if cohort.lags else 0):
        statistic = sides.difference(cohort.granger).statistic.reshape(n, n)
        statistic *= (statistic >= edge_cutoff(statistic, cohort.lags, fdr)) & ~cohort.parents
        if not statistic.any():
            break
        cohort = replace(cohort, added=cohort.added | ((statistic > 0) & (statistic == statistic.max(axis=1)[:, None])))
    return cohort


def _changes(cohort: Cohort, networks: list[CommonNetwork], kind: str, apart: Mean, fdr: float) -> Iterator[Change]:
    """An edge that neither network has can still differ, and then has the two sides' means as its weights."""
    n, models = cohort.n_series, [network.estimate.model for network in networks]
    if kind == "granger":
        statistic, weights = apart.statistic.reshape(n, n), np.array([model.coef.sum(axis=0) for model in models])
        means = [(side.granger.mean.value * cohort.contrasts).sum(axis=1) for side in networks if side.granger]
    else:
        statistic = cohort.symmetric(apart.statistic)
        weights = np.array([partial_correlation(model.precision) for model in models])
        means = [cohort.symmetric(np.tanh(side.contemporaneous.mean.value[:, 0])) for side in networks]
    weights = np.where(weights.any(axis=0), weights, np.reshape(means, weights.shape))
    return significant_changes(0, kind, statistic, apart.value.shape[1], list(weights), fdr)


def _scale_and_level(variances: Floats, means: Floats, rows: Floats) -> dict[str, Effects]:
    """From each unit's residual `variances` and standardised `means` over that many rows, all (units, series)."""
    known, classes = (rows > 0) & (variances > JITTER), np.zeros(means.shape[1], int)
    per_row = np.divide(1, rows, out=np.full(rows.shape, np.inf), where=known & np.isfinite(means))
    return {
        "scale": Effects(np.log(np.where(known, variances, 1))[..., None], 2 * per_row, classes),
        "level": Effects(np.nan_to_num(means)[..., None], per_row, np.arange(means.shape[1])),
    }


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
    filling = replace(pilot.working, tails=None, standardiser=None)  # the scores allow for tails and volatility
    scorer = Scorer.of(continuous_fit(pilot.moments), gather(panel.sample(lags), lags, filling), panel.walks)
    # The usual rate for blocks, which hold what dependence the scores have.
    length = min(max(round(panel.n_rows ** (1 / 3)), panel.n_rows // MOST_BINS), min(p.n_rows for p in parts) // 2)
    binned = [concatenate(part.map(partial(_binned, scorer, filling, length), lags)) for part in parts]
    bins, names = concatenate(binned), {"granger": "granger", "contemporaneous": "pairs"}
    edges = {kind: _as_effects(bins[name].means, bins[name].weights) for kind, name in names.items() if name in bins}
    tails = _sides(len(side["level"].means) for side in binned).tails(edges, seed)

    variances, rows = np.concatenate(
        [_variances(part, pilot, own) for part, own in zip(parts, bounds, strict=True)], axis=1
    )
    others = _scale_and_level(variances, means / pilot.moments.scales(), rows)
    sides = _sides(len(own) - 1 for own in bounds)
    overall, tests = p_values(tails | sides.tails(others, seed), EDGES)
    estimates = [fit.estimate for fit in fits]
    changes = find_changes(parts[1].start, [one.model for one in estimates], [fit.moments for fit in fits], fdr)
    series = {kind: sides.differing(effects, fdr) for kind, effects in others.items()}
    return Differences(estimates, overall, tests, series, changes)


def _sides(counts: Iterator[int]) -> Sides:
    return Sides(np.repeat([False, True], list(counts)))


def _binned(scorer: Scorer, working: WorkingModel, length: int, block: Block) -> Bins:
    lagged, count = design(block, working.model.lags, working), max((block.stop - block.start) // length, 1)
    length = -(-(block.stop - block.start) // count)
    return BinSums.of(scorer.scores(lagged)[0], lagged.rows - block.start, count, length).means()


def _as_effects(means: Floats, weights: Floats) -> Effects:
    """Each score of `Binned` as an effect of its own."""
    weights = np.broadcast_to(weights[:, None], means.shape).reshape(len(means), -1)
    variances = np.divide(1, weights, out=np.full(weights.shape, np.inf), where=weights > 0)
    return Effects(means.reshape(len(means), -1, 1), variances, np.zeros(weights.shape[1], int))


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
