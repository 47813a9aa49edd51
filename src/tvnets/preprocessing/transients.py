"""What a low high-pass filter leaves at a recording's ends: one smooth swing in most series, which dies away.

Other series help to predict such a swing, so it would make false edges. It belongs to the fitted rows alone, and so is
no part of the recipe.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.polynomial.laguerre import lagvander

from tvnets.core.arrays import Floats, Ints
from tvnets.core.moments import standard_deviations, whitening_root
from tvnets.data.panel import Panel
from tvnets.data.source import Derived
from tvnets.preprocessing.source import materialised
from tvnets.preprocessing.trends import BLOCKS, CLEAR_SHIFT, LEAST_DURBIN_WATSON, SHIFT_COST, shift_errors

LEVEL = 0.01  # bounds the chance of a swing in white noise
# benchmarks/calibration/band.py shows what other values of these two would do.
TERMS = 10
DECAYS = 18.0  # how often the first term falls by 1/e within the reach
LEAST_BLOCK = 2  # rows
TESTED_SERIES = 32  # at most


@dataclass(frozen=True)
class Transient:
    """A sum of Laguerre's functions of the distance from one end of a recording, times a size for each series."""

    edge: float
    reach: int
    """In rows from the edge, and negative at a recording's end."""
    shape: Floats
    sizes: Floats

    def at(self, rows: Ints) -> Floats:
        return np.outer(_terms((rows - self.edge) / self.reach) @ self.shape, self.sizes)


def find_transients(panel: Panel, stretches: list[Ints], starts: Ints) -> Iterator[Transient]:
    """From a sample of the rows of the recordings that begin at the `starts`."""
    values, rows, bounds = panel.joined(stretches)[0][0], np.concatenate(stretches), np.append(starts, panel.n_rows)
    if panel.walks:  # a walk's path is no transient
        values = np.where(np.isin(range(panel.n_series), panel.walks), 0, values)
    places = rows.searchsorted(bounds)
    for start, stop, first, last in zip(bounds, bounds[1:], places, places[1:], strict=False):
        if last - first >= 2 * BLOCKS * LEAST_BLOCK and values.shape[1] > 1:
            yield from _of_recording(values[first:last], rows[first:last], int(start), int(stop))


def without_transients(panel: Panel, transients: list[Transient]) -> Panel:
    return materialised(replace(panel, source=_WithoutTransients(panel, transients))) if transients else panel


def _of_recording(values: Floats, rows: Ints, start: int, stop: int) -> list[Transient]:
    """A zero-phase filter leaves one at each end, and a causal one leaves one that is largest in the first rows.

    Any other swing may be an episode, or a fault that is setting in, and stays.
    """
    longest = (stop - start) // (2 * BLOCKS)
    lengths = longest >> np.arange((longest // LEAST_BLOCK).bit_length())
    steps = lengths[:, None] * np.arange(BLOCKS + 1)
    places = rows.searchsorted(np.stack([start + steps, stop - steps], axis=1))
    sampled = (np.abs(places[..., -1] - places[..., 0]) == steps[:, -1:]).all(axis=1)
    if not sampled.any():
        return []
    lengths, places = lengths[sampled], places[sampled]
    tested = _centred(values[:, :: -(-values.shape[1] // TESTED_SERIES)])
    whitened = tested @ whitening_root(tested.T @ tested)
    effects = _basis().T @ (means := _block_means(whitened, places))
    best = (lengths * np.linalg.eigvalsh(effects @ effects.mT)[..., -1].sum(axis=1)).argmax()
    found: list[Transient] = []
    span = BLOCKS * int(lengths[best])
    for end, (edge, reach) in enumerate([(start - 0.5, span), (stop - 0.5, -span)]):
        if not (noise := _noise_beside_one_swing(means[best], end, tested, whitened, places[best])):
            break
        near = slice(*sorted(places[best, end, [0, -1]]))
        basis, factor = np.linalg.qr(_terms((rows[near] - edge) / reach))
        shapes, _, directions = np.linalg.svd(basis.T @ whitened[near], full_matrices=False)
        if not _beats_shifts(whitened[near] @ directions[0], basis, noise * lengths[best]):
            break
        sizes = basis @ shapes[:, 0] @ _centred(values)[near]
        found.append(Transient(edge, reach, np.linalg.solve(factor, shapes[:, 0]), sizes))
    if len(found) == 1 and np.abs(_block_terms() @ found[0].shape).argmax() > 0:
        return []
    return found


def _noise_beside_one_swing(means: Floats, end: int, series: Floats, whitened: Floats, places: Ints) -> float | None:
    """The noise's variance in the (ends, blocks, series) `means` of `whitened`, if that end has one swing."""
    basis, n = _basis(), means.shape[2]
    left, noise = _residuals(means)
    curves, strengths, directions = np.linalg.svd(basis.T @ means[end] / noise, full_matrices=False)
    # Chevet's inequality bounds the largest singular value of normal noise, by that of the root of its covariance.
    chance = np.sqrt(TERMS) + np.sqrt(-2 * np.log(LEVEL))
    if strengths[0] < chance + np.sqrt(n):
        return None
    left, curve, own = left / noise, basis @ curves[:, 0], _block_means(series, places)
    chance *= max((np.linalg.norm(left.reshape(-1, n), 2) - np.sqrt(n)) / np.sqrt(2 * (BLOCKS - TERMS)), 1)
    # Of all series, and of the swing's own direction, which wanders all along if it is a slow common factor's.
    durbin_watson, along = (
        (np.diff(part, axis=1) ** 2).sum() / (part**2).sum() for part in (left, left @ directions[0])
    )
    loudness = _block_means((np.diff(whitened, axis=0, prepend=whitened[:1]) ** 2).sum(axis=1)[:, None], places)[..., 0]
    inflation = max(4 / min(durbin_watson, along) - 1, 1) * max(curve**2 @ loudness[end] / loudness.mean(), 1)
    is_alone = strengths[1] < chance + np.sqrt(n) < strengths[0] / np.sqrt(inflation)
    is_shared = np.median((curve @ own[end] / _residuals(own)[1]) ** 2) > 2  # by Akaike's criterion
    dies_away = durbin_watson > LEAST_DURBIN_WATSON  # or the series swing slowly all along
    return float(inflation * np.mean(noise**2)) if is_alone and is_shared and dies_away else None


def _beats_shifts(pattern: Floats, basis: Floats, noise: float) -> bool:
    """Whether the `basis` fits these rows better than a shift in level does, and than several clear ones do."""
    pattern, count = pattern - pattern.mean(), np.arange(1, len(pattern))
    basis = np.linalg.qr(basis - basis.mean(axis=0))[0]
    smooth, cost = basis @ (basis.T @ pattern), (2 * TERMS - SHIFT_COST) * noise
    one = pattern.cumsum()[:-1] ** 2 * len(pattern) / (count * count[::-1])
    means, misfit = (part.reshape(BLOCKS, -1).mean(axis=1, keepdims=True) for part in (pattern, pattern - smooth))
    errors = (shift_errors(means, np.ones_like(means))[:, 0] - (misfit**2).sum()) * len(pattern) / BLOCKS
    several = errors[1:] + CLEAR_SHIFT * noise * np.arange(1, len(errors))
    return bool(min(smooth @ smooth - one.max(), several.min()) > cost)


def _residuals(means: Floats) -> tuple[Floats, Floats]:
    """What the terms leave of (ends, blocks, series) means, and each series' standard deviation in that."""
    left = means - _basis() @ (_basis().T @ means)
    return left, standard_deviations((left**2).sum(axis=(0, 1)) / (2 * (BLOCKS - TERMS)))


def _terms(ages: Floats) -> Floats:
    """Of ages from 0 to 1, which is the reach."""
    return np.asarray(lagvander(2 * DECAYS * ages, TERMS - 1) * np.exp(-DECAYS * ages)[:, None])


def _block_terms() -> Floats:
    return np.asarray(_terms((np.arange(BLOCKS**2) + 0.5) / BLOCKS**2).reshape(BLOCKS, BLOCKS, TERMS).mean(axis=1))


@cache
def _basis() -> Floats:
    """Orthonormal columns that span the terms' means in the blocks."""
    return np.asarray(np.linalg.qr(_block_terms())[0])


def _centred(values: Floats) -> Floats:
    """About the mean of the middle half of the rows, with 0 in missing cells, and in a series that has none there."""
    middle = values[len(values) // 4 : -(len(values) // 4)]
    count = np.count_nonzero(middle == middle, axis=0)
    centred = values - np.divide(np.nansum(middle, axis=0), count, out=np.full(len(count), np.nan), where=count > 0)
    centred[np.isnan(centred)] = 0
    return np.asarray(centred)


def _block_means(values: Floats, places: Ints) -> Floats:
    """Between the places on the last axis, which may run backwards."""
    totals = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
    return np.asarray(np.diff(totals[places], axis=-2) / np.diff(places)[..., None])


class _WithoutTransients(Derived):
    def __init__(self, panel: Panel, transients: list[Transient]) -> None:
        super().__init__(panel.source, 0)
        self.transients = transients

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        near = [one for one in self.transients if first - abs(one.reach) < one.edge < last + abs(one.reach)]
        return partial(_less, near, np.arange(first, last))


def _less(transients: list[Transient], rows: Ints, values: Floats) -> Floats:
    values = values.copy()
    for one in transients:
        part = slice(*rows.searchsorted(sorted([one.edge, one.edge + one.reach])))
        values[:, part] -= one.at(rows[part])
    return values
