"""The likelihood of each row as a break's date, from the rows around it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tvnets.changepoint.evidence import Description
from tvnets.changepoint.mixtures import log_mean_exp
from tvnets.changepoint.pilot import believed
from tvnets.changepoint.scores import CLIP, TAIL_DF, Sizes, informative, standardise, whitening
from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design
from tvnets.core.model import Model
from tvnets.core.moments import Moments
from tvnets.solvers.precision import opening_cutoffs
from tvnets.solvers.standardised import Standardised, statistic_scales
from tvnets.solvers.stepwise import select

DROP = -float(np.log(1 - 0.95**0.5))  # the true date's log-likelihood is within this of the best in 95% of cases
EQUATIONS, CORRELATIONS = ("granger", "level", "shock_mean"), ("pairs", "coupling")
FDR = 0.05  # of the fits that find and date breaks, so that the user's choice for edges moves no break
MOST_OPTIMISM = 0.7  # of the difference between the sides, so that correcting for it never reverses that


class Date(NamedTuple):
    row: int
    earliest: int
    latest: int


def date_of(rows: Ints, log_likelihood: Floats) -> Date:
    """The median of the likelihood, which misses by less than its peak does, and Siegmund's 95% interval."""
    relative = log_likelihood - log_likelihood.max()
    mass = np.exp(relative).cumsum()
    row, likely = int(rows[np.searchsorted(mass, mass[-1] / 2)]), rows[relative >= -DROP]
    return Date(row, min(int(likely[0]), row), max(int(likely[-1]), row))


def date_likelihood(
    design: Design, splits: list[int], rows: Ints, at: Ints, sizes: Sizes, found: Description
) -> Floats:
    """The log-likelihood that the new regime starts at each of `rows`, which are consecutive and lie around `splits`.

    Each part of the change counts by the chance that it took place. Scales drift quickly, so they are compared only
    by the `sizes` of a few observations around those rows, which are `at` ascending rows.
    """
    total = np.zeros(len(rows))
    chances, units = found.families, found.units
    scales = {"common_scale": sizes.common, "own_scale": sizes.errors, "swing_scale": sizes.swings}
    for name in [name for name in scales if name in units]:
        changed = np.flatnonzero(chances[name] * units[name] > 0.01)
        likelihoods = _scale_likelihoods(at, _beside_the_rest(scales[name], units[name])[:, changed], rows)
        own = _if_changed(likelihoods, chances[name] * units[name][changed]).sum(axis=1)
        total += _after_a_delay(own, chances.get("granger", 0.0)) if name == "swing_scale" else own

    chance = np.array([sum(chances.get(name, 0.0) for name in names) for names in (EQUATIONS, CORRELATIONS)])
    if chance.max() > 0.01:
        pairs = _changed_pairs(design.n_series, found)
        fitted = np.mean([_network_likelihoods(design, split, rows, pairs) for split in splits], axis=0)
        likelihood = _if_changed(fitted, chance).sum(axis=1)
        # Fits that hold many rows of the other side pull the date towards the split that they were made at.
        if (date := date_of(rows, likelihood)).earliest > splits[-1] or date.latest < splits[0]:
            likelihood = _if_changed(_network_likelihoods(design, date.row, rows, pairs), chance).sum(axis=1)
        total += likelihood
    return total


def _after_a_delay(likelihood: Floats, chance: float) -> Floats:
    """Under new lagged effects, which have that `chance`, swings build up over a delay whose scale is unknown."""
    delays = 1 / np.arange(1, len(likelihood) + 1)
    delays *= chance / delays.sum()
    delays[0] += 1 - chance
    densities = np.correlate(np.exp(likelihood - likelihood.max()), delays, "full")[len(delays) - 1 :]
    return np.asarray(np.log(densities.clip(min=1e-300)))


def _changed_pairs(n_series: int, found: Description) -> Floats:
    """The chance that each entry of the whitened shocks' covariance changed, if any did."""
    chances, weights = (
        np.zeros((2, n_series, n_series)),
        np.array([found.families.get(name, 0.0) for name in CORRELATIONS]),
    )
    chances[0][np.triu_indices(n_series, 1)] = found.units.get("pairs", 0.0)
    chances[1] = np.reshape(found.units.get("coupling", 0.0), (-1, 1))
    mixed = np.tensordot(weights / max(weights.sum(), 1e-30), np.maximum(chances, chances.mT), 1)
    np.fill_diagonal(mixed, mixed.max(axis=1))
    return np.asarray(mixed)


def _if_changed(likelihoods: Floats, chances: Floats) -> Floats:
    """A column that did not change says nothing of the date."""
    chances = np.clip(chances, 1e-300, 1 - 1e-12)
    return np.asarray(np.logaddexp(np.log1p(-chances), np.log(chances) + likelihoods - log_mean_exp(likelihoods)))


def _beside_the_rest(sizes: Floats, chances: Floats) -> Floats:
    """Over the local mean in the series that did not change, or a swell in all of them would date a change in one."""
    sums, counts = (
        np.convolve(part @ (1 - chances), np.ones(int(np.sqrt(len(sizes)))), "same") + 1 for part in (sizes, sizes > 0)
    )
    return np.asarray(sizes * (counts / sums)[:, None])


def _scale_likelihoods(at: Ints, sizes: Floats, rows: Ints) -> Floats:
    """(rows, columns): the profile likelihood of one change in the mean of gamma variables. Zeros are missing."""
    sums, counts = (np.vstack([np.zeros(part.shape[1]), part.cumsum(axis=0)]) for part in (sizes, sizes > 0))
    cuts = np.searchsorted(at, rows)
    sides = [(sums[cuts], counts[cuts]), (sums[-1] - sums[cuts], counts[-1] - counts[cuts])]
    means = [
        np.divide(total, count, out=np.ones(total.shape), where=(count > 0) & (total > 0)) for total, count in sides
    ]
    profile = -(sides[0][1] * np.log(means[0]) + sides[1][1] * np.log(means[1]))
    best, columns = profile.argmax(axis=0), np.arange(sizes.shape[1])
    fitted = np.where(np.arange(len(at))[:, None] < cuts[best], means[0][best, columns], means[1][best, columns])
    relative = np.where(sizes > 0, np.minimum(sizes / fitted - 1, CLIP), 0.0)
    dispersion = np.maximum(_long_run_variance(relative), relative.var(axis=0)) * len(at) / np.maximum(counts[-1], 1)
    # Rows between the same two observations are one date, or a long standstill would outweigh the move that ends it.
    dates = counts[cuts].astype(int) * len(columns) + columns
    return np.asarray(profile / np.maximum(dispersion, 1e-3) - np.log(np.bincount(dates.ravel())[dates]))


def _network_likelihoods(design: Design, split: int, rows: Ints, pairs: Floats) -> Floats:
    """(rows, 2): from the equations and from the correlations on the two sides of `split`, free of volatility."""
    cut = int(np.searchsorted(design.rows, split))
    if min(cut, len(design.rows) - cut) < 3:
        return np.zeros((len(rows), 2))
    sides = design.between(int(design.rows[0]), split), design.between(split, int(design.rows[-1]) + 1)
    *models, parameters = _shrunk_together(*(side.moments() for side in sides))
    seen = informative(design)
    before, after = (model.residuals(design.values) * seen for model in models)
    own = np.vstack([before[:cut], after[cut:]])
    unit = np.abs(own).sum(axis=0) / np.maximum(seen.sum(axis=0), 1) + 1e-300
    standardised, variances, _ = standardise(own / unit)
    whiten, scale = whitening(standardised), unit * np.sqrt(variances)
    distances = [np.sum((errors / scale @ whiten) ** 2, axis=1) for errors in (before, after)]
    equations = (TAIL_DF + seen.sum(axis=1)) / 2 * np.log((TAIL_DF + distances[0]) / (TAIL_DF + distances[1]))

    shocks = standardised @ whiten
    change = pairs * (shocks[cut:].T @ shocks[cut:] / len(shocks[cut:]) - shocks[:cut].T @ shocks[:cut] / cut)
    correlations = np.einsum("ti,ti->t", shocks @ change, shocks) / 2
    ratios = [_calibrated(equations, cut, parameters), _calibrated(correlations, cut, pairs.sum() / 2)]
    return np.asarray(-np.pad(np.cumsum(ratios, axis=1), ((0, 0), (1, 0))).T[np.searchsorted(design.rows, rows)])


def _shrunk_together(left: Moments, right: Moments) -> tuple[Model, Model, float]:
    """Each side's equations, drawn together wherever they differ by no more than chance, since that blurs the date.

    Also returns Stein's count of the parameters in which they still differ.
    """
    both, n = left + right, left.n_series
    coefs, share = [_sparse_coefficients(side) for side in (left, right)], right.count / both.count
    noise = np.min(
        [side.residuals(coef).covariance().diagonal() for side, coef in zip((left, right), coefs, strict=True)], axis=0
    )
    information = left.count * share / np.maximum(noise, 1e-12 * both.scales() ** 2)
    variance = (both.scatter.diagonal()[both.layout.past] / both.count).reshape(-1, 1, n)

    kept, in_coefs = _believed((coefs[1] - coefs[0]) ** 2 * variance * information[:, None])
    lost = (1 - kept) * (coefs[1] - coefs[0])
    coefs = [coefs[0] + share * lost, coefs[1] - (1 - share) * lost]
    intercepts = [side.intercept(coef) for side, coef in zip((left, right), coefs, strict=True)]
    apart = (intercepts[1] - both.intercept(coefs[1])) - (intercepts[0] - both.intercept(coefs[0]))
    kept, in_levels = _believed(apart**2 * information)
    lost = (1 - kept) * apart
    before = Model(coefs[0], intercepts[0] + share * lost, np.eye(n))
    return before, Model(coefs[1], intercepts[1] - (1 - share) * lost, np.eye(n)), in_coefs + in_levels


def _sparse_coefficients(moments: Moments) -> Floats:
    """The first stage of the default fit. The later stages would not move a date."""
    n, lags, data = moments.n_series, moments.lags, Standardised.of(moments)
    if not lags:
        return np.zeros((0, n, n))
    cutoffs, scale = opening_cutoffs(n, lags, FDR), statistic_scales(moments)[0]
    return data.model(select(data.regressions(), np.eye(n, dtype=bool), *cutoffs, scale).coef, np.eye(n)).coef


def _believed(statistics: Floats) -> tuple[Floats, float]:
    """The share that is kept of differences with these χ², and the divergence of that rule."""
    kept = believed(statistics)
    return kept, float((kept * (5 - 4 * kept)).sum())


def _calibrated(ratios: Floats, cut: int, parameters: float) -> Floats:
    """Log-likelihood ratios about their true zero, and scaled to the variance of exact ones.

    Each fit is optimistic on its own rows, by Akaike's one unit for each parameter, which would hold the date where it
    is. The longer side's fit may be the better one on every row, so zero is put equally many standard deviations from
    both sides' means. An exact ratio then has a variance equal to the distance between those means.
    """
    left, right = ratios[:cut], ratios[cut:]
    apart, spread = max(right.mean() - left.mean(), 1e-12), 1 / len(left) + 1 / len(right)
    optimism = min(parameters, MOST_OPTIMISM * apart / spread)
    left, right, apart = left + optimism / len(left), right - optimism / len(right), apart - optimism * spread
    deviations = [float(np.sqrt(_long_run_variance(side))) + 1e-12 for side in (left, right)]
    zero = left.mean() + apart * deviations[0] / sum(deviations)
    return np.asarray((np.concatenate([left, right]) - zero) * min(apart / (sum(deviations) / 2) ** 2, 1.0))


def _long_run_variance(values: Floats) -> Floats:
    """By overlapping batch means, along the first axis."""
    span = int(np.sqrt(len(values)) / 2) or 1
    running = np.concatenate([np.zeros((1, *values.shape[1:])), (values - values.mean(axis=0)).cumsum(axis=0)])
    return np.asarray(np.mean((running[span:] - running[:-span]) ** 2, axis=0) / span)
