"""Which of a pair's three links the pass band bears out: the contemporaneous one, and an effect either way.

In a narrow band they mimic each other. So each pair's eight combinations are weighed by their marginal likelihoods,
given the links of all other pairs. The effects have normal priors, with a variance for each lag that is learned.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.linalg.blas import dgemm
from scipy.special import softmax

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.solvers.band_likelihood import BandModel, BandSpectra, Expansion

COMBINATIONS = np.array(list(product([False, True], repeat=3)))  # contemporaneous, to the first series, to the second
FIRST_VARIANCE = 0.1  # of an effect at lag 0 or 1, in the innovations' units. That at lag k starts at 1/k² of it.
MOST_ROUNDS = 10  # where the model holds it takes 5 to 8
PAIRS_AT_ONCE = 64


def link_probabilities(spectra: BandSpectra, places: Ints, neighbours: Bools) -> tuple[Floats, Floats]:
    """The posterior probability of each Granger edge, and of each contemporaneous one, among those at `places`.

    These are as in `BandModel`, with the lower series first at lag 0. The search starts from the `neighbours` alone.
    """
    (lags, targets, sources), n = places, len(neighbours)
    own, link = targets == sources, np.where(lags == 0, 0, 1 + (targets > sources))
    pair = np.minimum(targets, sources) * n + np.maximum(targets, sources)
    members: list[Ints] = [np.flatnonzero(pair == each) for each in np.unique(pair[~own])]
    kinds = np.unique(2 * lags + own, return_inverse=True)[1]
    variances = FIRST_VARIANCE / lags.clip(min=1) ** 2
    chosen, chances = own | ((lags == 0) & neighbours[targets, sources]), np.zeros(len(lags))
    log_gains = np.log(np.maximum(spectra.powers - spectra.noise, spectra.noise / 10)) / 2
    model = BandModel(spectra, places, np.zeros(len(lags)), log_gains)
    for done in range(MOST_ROUNDS):
        expansion, before, roots = model.expansion(), chosen.copy(), np.sqrt(variances)
        # The normal equations in the priors' units, with the right-hand side last.
        swept = np.eye(len(lags) + 1)
        swept[:-1, :-1] += expansion.information * roots * roots[:, None]
        swept[-1, :-1] = swept[:-1, -1] = (expansion.score + expansion.information @ model.values) * roots
        _sweep(swept, np.flatnonzero(chosen), 1)
        odds = _prior_log_odds(pair[chosen & ~own], link[chosen & ~own], n)
        for first in range(0, len(members) if done else 0, PAIRS_AT_ONCE):
            batch = members[first : first + PAIRS_AT_ONCE]
            chances[np.concatenate(batch)] = _choose_in_turn(swept, chosen, batch, link, odds)
        values, determined = swept[-1, :-1] * roots * chosen, (1 + swept.diagonal()[:-1]) * chosen
        # MacKay's update, in which the last variance counts as half an effect.
        variances = (np.bincount(kinds, values**2)[kinds] + variances / 2) / (
            np.bincount(kinds, determined)[kinds] + 0.5
        )
        step = values - model.values
        model = _towards(model, expansion, step)
        if done and (chosen == before).all() and step @ expansion.information @ step < len(members) / 10 + 1:
            break
    found = np.zeros((2, n, n))
    found[(lags == 0).astype(int), targets, sources] = chances
    return found[0], found[1] + found[1].T


def _prior_log_odds(pairs: Ints, links: Ints, n: int) -> Floats:
    """Of each combination, from the shares of all pairs that have each kind of link now. No link is favoured."""
    counts = np.bincount(np.unique(3 * pairs + links) % 3, minlength=3)
    shares = (np.array([counts[0], *[counts[1:].mean()] * 2]) + 1) / (n * (n - 1) / 2 + 2)
    return np.asarray(COMBINATIONS @ np.minimum(np.log(shares / (1 - shares)), 0))


def _choose_in_turn(swept: Floats, chosen: Bools, batch: list[Ints], links: Ints, prior: Floats) -> Floats:
    """`_choose` for some pairs. They need only their own block, so that the whole matrix is swept once for all."""
    members = np.concatenate(batch)
    block, was, now = swept[np.ix_([*members, -1], [*members, -1])], chosen[members], chosen[members]
    places = np.split(np.arange(len(members)), np.cumsum([len(each) for each in batch[:-1]]))
    chances = [_choose(block, now, own, links[members[own]], prior) for own in places]
    _resweep(swept, members, was, now)
    chosen[members] = now
    return np.concatenate(chances)


def _choose(swept: Floats, chosen: Bools, members: Ints, links: Ints, prior: Floats) -> Floats:
    """Give one pair its likeliest combination, and return the probability of each of its parameters' links."""
    block, was = swept[np.ix_([*members, -1], [*members, -1])], chosen[members]
    _sweep(block, np.flatnonzero(was), -1)
    masks = COMBINATIONS[:, links]
    grams = np.where(masks[:, None] & masks[..., None], block[:-1, :-1], np.eye(len(members)))
    sides = masks * block[-1, :-1]
    gains = (np.linalg.solve(grams, sides[..., None])[..., 0] * sides).sum(axis=1)
    possible = ~np.delete(COMBINATIONS, links, axis=1).any(axis=1)
    evidence = np.where(possible, (gains - np.linalg.slogdet(grams)[1]) / 2 + prior, -np.inf)
    chosen[members] = best = masks[evidence.argmax()]
    _resweep(swept, members, was, best)
    return np.asarray(softmax(evidence) @ masks)


def _resweep(swept: Floats, members: Ints, was: Bools, now: Bools) -> None:
    _sweep(swept, members[was & ~now], -1)
    _sweep(swept, members[now & ~was], 1)


def _sweep(matrix: Floats, block: Ints, sign: int) -> None:
    """The symmetric sweep operator, in place. It takes columns into a regression, or out of it if `sign` is −1."""
    if len(block):
        columns = matrix[:, block]
        inverse = np.linalg.inv(columns[block])
        slopes = columns @ inverse
        dgemm(-1.0, slopes, columns, 1.0, matrix.T, trans_b=True, overwrite_c=True)
        matrix[:, block], matrix[block] = sign * slopes, sign * slopes.T
        matrix[np.ix_(block, block)] = -inverse


def _towards(model: BandModel, expansion: Expansion, step: Floats) -> BandModel:
    """The model after that step, halved until the likelihood is about what the expansion foresees."""
    gain_step = expansion.gain_step(step)
    slope = expansion.score @ step + 2 * expansion.gain_rise
    curvature = step @ expansion.information @ step + 2 * expansion.gain_rise
    for share in 0.5 ** np.arange(20) / max(np.abs(gain_step).max(), 1):
        moved = replace(model, values=model.values + share * step, log_gains=model.log_gains + share * gain_step)
        if moved.log_likelihood > model.log_likelihood + share * slope - share**2 * curvature - 1:
            return moved
    return model
