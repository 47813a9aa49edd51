"""Binned scores made closer to the model: uncorrelated between series, and weighted by their local noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from tvnets.changepoint.bins import Binned, Bins
from tvnets.changepoint.scores import CLIP, GROSS, whitening
from tvnets.core.arrays import Bools, Floats

LOUD = 1.5  # times the other series' variance, beyond which its estimate is no chance
LEVEL_STEPS = 16  # around a bin, whose median gives a level's local noise: a shift does not raise it


@dataclass(frozen=True)
class Steadier:
    """What is learned from some bins, and applied to them or to later ones."""

    level_mixing: Floats
    level_noise: Floats
    coupling_mean: Floats

    @classmethod
    def of(cls, bins: Bins) -> Self:
        level, counts = bins["level"], bins["shock_mean"].weights
        # The errors of a series that mostly stands still, such as a switch, say nothing of the noise in its level.
        moving = 2 * counts.sum(axis=0) > counts.max() * np.count_nonzero(counts, axis=0)
        squares, seen = level.squared_steps()
        typical = np.sqrt(_median(squares[:, 0], seen))
        steps = np.sign(np.diff(level.means[:, 0], axis=0)) * np.sqrt(squares[:, 0]) / typical
        whiten = whitening(np.clip(steps, -GROSS, GROSS))
        mixing = whiten / whiten.diagonal() * typical / typical[:, None] * np.outer(moving, moving)
        squares, seen = _mixed(level, mixing).squared_steps()
        coupling = bins.get("coupling", level)
        mean = (coupling.means[:, 0] * coupling.weights).sum(axis=0) / np.maximum(coupling.weights.sum(axis=0), 1)
        return cls(mixing, _median(squares[:, 0], seen), mean)

    def __call__(self, bins: Bins) -> Bins:
        level = _mixed(bins["level"], self.level_mixing)
        squares, seen = level.squared_steps()
        ratios = np.where(seen, squares[:, 0] / self.level_noise, 1)
        inflation = np.maximum(np.sort(_around(ratios, LEVEL_STEPS))[..., LEVEL_STEPS // 2 - 1], 1)
        steadied = {"level": Binned.of(level.means, level.weights / inflation, level.drift_scales * inflation)}
        # In one series' burst of volatility its correlations follow the burst, and say little of the network.
        loudness = bins["level"].drift_scales
        loudness = np.maximum(loudness / (LOUD * np.exp(np.log(loudness).mean(axis=1, keepdims=True))), 1)
        if coupling := bins.get("coupling"):
            # A market's correlations rise and fall together, so each series is judged beside the rest.
            centred, weights = coupling.means[:, 0] - self.coupling_mean, coupling.weights
            common = (centred * weights).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1e-9)
            steadied["coupling"] = Binned.of(centred - common, weights / loudness)
        if pairs := bins.get("pairs"):
            first, second = np.triu_indices(loudness.shape[1], 1)
            steadied["pairs"] = Binned.of(
                pairs.means, pairs.weights / np.maximum(loudness[:, first], loudness[:, second])
            )
        return bins | steadied


def discount_discord(bins: Bins, noise: Bins) -> tuple[Bins, Bins]:
    """Weigh down the bins in which the trials disagree, or an artefact in one trial would be a break in all.

    `noise` is the difference between two halves of the trials, and gets the same weights.
    """
    ratios = {}
    for name, binned in noise.items():
        energy = np.mean(binned.means**2, axis=1) * binned.weights
        energy /= _median(energy, energy > 0) / (chdtri(size := binned.means.shape[1], 0.5) / size)
        ratios[name] = np.maximum(np.maximum(energy.mean(axis=1, keepdims=True), energy / CLIP**2), 1)
    first, second = (
        {name: Binned.of(one.means, one.weights / ratios[name], one.drift_scales) for name, one in part.items()}
        for part in (bins, noise)
    )
    return first, second


def _around(steps: Floats, count: int) -> Floats:
    """For each bin, the `count` nearest steps between bins, on a new last axis. They are reflected at the ends."""
    period = 2 * len(steps)
    places = np.arange(-(count // 2), len(steps) + count // 2) % period
    return sliding_window_view(steps[np.minimum(places, period - 1 - places)], count, axis=0)


def _mixed(binned: Binned, mixing: Floats) -> Binned:
    return Binned.of(binned.means[:, 0] @ mixing, binned.weights, binned.drift_scales)


def _median(squares: Floats, seen: Bools) -> Floats:
    """Of each column's cells that are seen and not zero, or 1 if none is."""
    seen = np.logical_and(seen, squares > 0)
    ordered = np.sort(np.where(seen, squares, np.inf), axis=0)
    median = ordered[seen.sum(axis=0) // 2, np.arange(squares.shape[1])]
    return np.where(np.isfinite(median), median, 1.0)
