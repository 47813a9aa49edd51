"""Two sides of a comparison, whose units are subjects or stretches of rows, and what is found between them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.events import Change
from tvnets.core.false_discovery import discoveries
from tvnets.core.linalg import JITTER
from tvnets.core.model import Estimate
from tvnets.population.permutation import permutation_tails, relabellings, sign_flips
from tvnets.solvers.random_effects import Effects, Mean

EDGES = ("granger", "contemporaneous")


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

    @property
    def members(self) -> tuple[Ints, Ints]:
        return np.flatnonzero(~self.second), np.flatnonzero(self.second)

    def difference(self, effects: Effects) -> Mean:
        first, second = self._split(effects)
        return (second - first).mean if self.paired else second.mean - first.mean

    def tails(self, families: Mapping[str, Effects], seed: int) -> dict[str, Floats]:
        random = np.random.default_rng(seed)
        contrasts = sign_flips(int(self.second.sum()), random) if self.paired else relabellings(self.second, random)
        return {kind: self._tails(effects, contrasts) for kind, effects in families.items()}

    def differing(self, effects: Effects, fdr: float) -> tuple[int, ...]:
        found = self.difference(effects).p_values
        order = np.argsort(found, kind="stable")
        return tuple(order[discoveries(found, len(found), fdr)[order]].tolist())

    def _tails(self, effects: Effects, contrasts: Floats) -> Floats:
        if self.paired:
            first, second = self._split(effects)
            return permutation_tails((second - first).standardised(centred=False)[0], contrasts)
        scores, weights = effects.standardised()
        weights = weights + JITTER
        # Each draw's difference between the sides' weighted means, in terms of the scores.
        return permutation_tails(scores, (contrasts - (contrasts @ weights / weights.sum())[:, None]) * weights**0.5)

    def _split(self, effects: Effects) -> list[Effects]:
        return [effects.of_units(units) for units in self.members]


def scale_and_level(variances: Floats, means: Floats, rows: Floats) -> dict[str, Effects]:
    """From each unit's residual `variances` and standardised `means` over that many rows, all (units, series)."""
    known, classes = (rows > 0) & (variances > JITTER), np.zeros(means.shape[1], int)
    per_row = np.divide(1, rows, out=np.full(rows.shape, np.inf), where=known & np.isfinite(means))
    return {
        "scale": Effects(np.log(np.where(known, variances, 1))[..., None], 2 * per_row, classes),
        "level": Effects(np.nan_to_num(means)[..., None], per_row, np.arange(means.shape[1])),
    }
