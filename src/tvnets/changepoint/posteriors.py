"""Which models of the drift suit each series of a family. Arrays are (models, series), and the first has no drift."""

import numpy as np

from tvnets.changepoint.mixtures import log_total
from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled

PRIOR_SERIES = 0.2
EM_STEPS = 10


@compiled
def log_likelihoods(likelihood: Floats, least_noise: float) -> Floats:
    """From the squares, log determinants and degrees of freedom, with each series' noise at its likeliest."""
    logs: Floats = np.empty_like(likelihood[0])
    for k in range(len(logs)):
        for j in range(logs.shape[1]):
            squares = _squares(likelihood, least_noise, k, j)
            logs[k, j] = -(likelihood[1, k, j] + likelihood[2, k, j] * np.log(squares)) / 2
    return logs


@compiled
def _squares(likelihood: Floats, least_noise: float, model: int, series: int) -> float:
    return float(max(likelihood[0, model, series], least_noise * likelihood[2, model, series]) + 1e-12)


@compiled
def posterior(logs: Floats, log_prior: Floats) -> tuple[Floats, Floats]:
    """The models' log weights, and each series' log marginal likelihood."""
    weights, totals = np.empty(logs.shape), np.empty(logs.shape[1])
    for j in range(len(totals)):
        for k in range(len(logs)):
            weights[k, j] = logs[k, j] + log_prior[k]
        totals[j] = log_total(weights[:, j])
        for k in range(len(logs)):
            weights[k, j] -= totals[j]
    return weights, totals


@compiled
def drift_evidence(logs: Floats) -> float:
    """The log Bayes factor of equally likely models against none, over all series."""
    total = 0.0
    for j in range(logs.shape[1]):
        total += log_total(logs[:, j]) - np.log(len(logs)) - logs[0, j]
    return total


def learned_prior(logs: Floats, log_prior: Floats) -> Floats:
    """The shares of the models among the series, by EM. The fixed prior counts as `PRIOR_SERIES` more."""
    if logs.shape[1] == 1:
        return log_prior
    return np.log(_mixing_shares(np.exp(logs - logs.max(axis=0)), np.exp(log_prior), PRIOR_SERIES, EM_STEPS))


def learned_odds(logs: Floats, log_prior: Floats) -> Floats:
    """Only the share of the series that drift. How one level does, such as a temperature, says little of the next."""
    drifting = np.logaddexp.reduce(log_prior[1:])
    within = log_prior - drifting
    shares = learned_prior(np.array([logs[0], posterior(logs[1:], within[1:])[1]]), np.array([log_prior[0], drifting]))
    within += shares[1]
    within[0] = shares[0]
    return np.asarray(within)


@compiled
def _mixing_shares(densities: Floats, prior: Floats, prior_count: float, steps: int) -> Floats:
    """EM for the shares of components with these `densities` (components, items). The `prior` counts as more items."""
    shares, (components, items) = prior.copy(), densities.shape
    for _ in range(steps):
        totals = np.zeros(items)
        for k in range(components):
            for j in range(items):
                totals[j] += shares[k] * densities[k, j]
        for k in range(components):
            count = 0.0
            for j in range(items):
                count += densities[k, j] / totals[j]
            shares[k] = (shares[k] * count + prior_count * prior[k]) / (items + prior_count)
    return shares


@compiled
def likely_filters(
    likely: Bools, logs: Floats, likelihood: Floats, least_noise: float, may_fade: Bools, stays: int
) -> tuple[Ints, Floats, Floats]:
    """Each series' first model and its `likely` ones, as `cauchy_jump_factors` takes them: filters, noise and weights.

    A model shares its weight between that many shapes that stay, and as many more if a jump `may_fade` under it.
    """
    count, shapes = 0, stays
    for k in range(len(logs)):
        for j in range(logs.shape[1]):
            if k == 0 or likely[k, j]:
                count, shapes = count + 1, 2 * stays if may_fade[k] else shapes
    filters, noise = np.empty((2, count), np.int64), np.empty((2, count), np.float32)
    weights, at = np.empty((shapes, count), np.float32), 0
    for k in range(len(logs)):
        possible = 2 * stays if may_fade[k] else stays
        for j in range(logs.shape[1]):
            if k == 0 or likely[k, j]:
                filters[0, at], filters[1, at] = k, j
                noise[0, at], noise[1, at] = _squares(likelihood, least_noise, k, j), likelihood[2, k, j]
                for shape in range(shapes):
                    weights[shape, at] = logs[k, j] - np.log(possible) if shape < possible else -1e4
                at += 1
    return filters, noise, weights
