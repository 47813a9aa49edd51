"""A break's date and its interval, by the likelihood of the fits on its two sides."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.breaks.record import Record, Stretch
from tvnets.breaks.significance import Window
from tvnets.model import Model
from tvnets.passes.design import Design

TAIL = 5.0  # the likelihood is a t with these degrees of freedom, so that a wild row or spell does not pull the date
DOUBT = 8.0  # a difference between the sides with this χ² is half believed: edges flicker in and out near it
DROP = 3.68  # −log(1 − √0.95): the true date's log-likelihood is within this of the best in 95% of cases


@dataclass(frozen=True)
class Date:
    row: int
    earliest: int
    latest: int


def date(record: Record, window: Window) -> Date:
    """Fit each side of the window, and find the row at which changing from one fit to the other is likeliest."""
    start, split, stop = window
    inner = np.arange(start + 1, stop)
    allowed = record.admits(start, inner) & record.admits(inner, stop)
    if not allowed.any():
        return Date(split, split, split)
    split = int(np.clip(split, inner[allowed][0], inner[allowed][-1]))
    models = _alike(record.stretch(start, split), record.stretch(split, stop))
    rows, ratios = map(np.concatenate, zip(*record.map(partial(_log_ratios, *models), start, stop), strict=True))
    gain = np.bincount(rows - start, ratios, stop - start)
    profile = -gain.cumsum()[:-1]
    best = int(np.where(allowed, profile, -np.inf).argmax())
    likely = inner[profile >= profile[best] - DROP / _trust(gain, best + 1)]
    return Date(int(inner[best]), int(likely[0]), int(likely[-1]))


def _trust(gain: Floats, split: int) -> float:
    """How much of the likelihood to believe. An exact log ratio has a variance of twice its mean; real ones have more."""
    variance, apart = 0.0, gain[split:].mean() - gain[:split].mean()
    for side in (gain[:split], gain[split:]):
        span = int(np.sqrt(len(side)) / 2) or 1
        running = np.concatenate([[0], (side - side.mean()).cumsum()])
        variance += np.mean((running[span:] - running[:-span]) ** 2) / span / 2
    return float(np.clip(apart / (variance + 1e-300), 0.01, 1))


def _log_ratios(before: Model, after: Model, design: Design) -> tuple[Ints, Floats]:
    def likelihood(model: Model) -> Floats:
        distance, seen = design.distances(model)
        spread = np.linalg.slogdet(model.precision)[1] / model.n_series
        return np.asarray(seen * spread - (TAIL + seen) * np.log1p(distance / TAIL)) / 2

    return design.rows, likelihood(after) - likelihood(before)


def _alike(left: Stretch, right: Stretch) -> tuple[Model, Model]:
    """The two fits, drawn together wherever they differ by no more than chance, since that only blurs the date."""
    a, b = left.estimate.model.whole, right.estimate.model.whole
    both, n = left.moments + right.moments, a.n_series
    share = right.moments.count / both.count
    rows = left.moments.count * share
    information = rows * np.maximum(a.precision.diagonal(), b.precision.diagonal())

    def closer(x: Floats, y: Floats, kept: Floats | float) -> tuple[Floats, Floats]:
        lost = (1 - kept) * (y - x)
        return x + share * lost, y - (1 - share) * lost

    def believed(statistic: Floats) -> Floats:
        return statistic**2 / (statistic**2 + DOUBT**2)

    spread = both.covariance().diagonal()[n:].reshape(-1, 1, n)
    coefs = closer(a.coef, b.coef, believed((b.coef - a.coef) ** 2 * spread * information[:, None]))
    centres = [side.moments.intercept(coef) - both.intercept(coef) for side, coef in zip((left, right), coefs)]
    centres = closer(*centres, believed((centres[1] - centres[0]) ** 2 * information))
    size = np.exp(np.log(b.precision.diagonal() / a.precision.diagonal()).mean())
    distance = rows / 2 * np.sum((a.precision - b.precision / size) * (b.covariance * size - a.covariance))
    free = (np.count_nonzero((a.precision != 0) | (b.precision != 0)) + n) / 2
    shapes = closer(a.precision, b.precision / size, max(0.0, 1 - 1.2 * free / max(distance, 1e-9)))
    return (
        Model(coefs[0], both.intercept(coefs[0]) + centres[0], shapes[0]),
        Model(coefs[1], both.intercept(coefs[1]) + centres[1], shapes[1] * size),
    )
