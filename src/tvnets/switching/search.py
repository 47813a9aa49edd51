"""The number of states: start from one, and split a state in two for as long as that pays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.switching.chain import Posterior
from tvnets.switching.densities import Observations
from tvnets.switching.em import Mixture, SwitchingEM
from tvnets.switching.splitting import leading_contrast, score_factors, whitened
from tvnets.switching.state import least_rows

MOST_STATES = 12
# These four trade time against how close EM comes to its maximum.
MOST_ROUNDS = 20
SETTLED = 0.05  # a round's gain for each parameter, of which fitting it to noise gains 0.5
HOPE = 5  # a split is given up when so many more rounds like its last would not pay for it
MOVED = 0.1  # a split is tried anew once this share of its state's rows has changed


def find_states(
    em: SwitchingEM, observations: Observations, n_states: int | None, known: Mixture | None = None
) -> Mixture:
    """Split up to `n_states`, or while the criterion rises. There may be fewer, if no state has the rows to split.

    It goes on from the `known` states of the same rows, which may have had another lag order, if all keep enough.
    """
    terms = [observations, observations.values_alone()]
    if known:
        (state,) = em.one_state(terms[: len(known.states[0])]).states
        mixture = _settled(em, em.step(replace(known, states=(state,) * len(known.states)), range(len(known.states))))
    if not (known and _has_rows(mixture)):
        mixture = _settled(em, em.one_state(terms[:1]))
        if em.min_length > 1 and observations.lagged.lags and _has_phases(em, mixture):
            mixture = _settled(em, em.one_state(terms))
    gains = np.full(len(mixture.states), np.inf)  # of each state's split, when it was last tried
    while len(gains) < (n_states or MOST_STATES):
        tried: dict[int, Mixture] = {}
        while gains[k := int(gains.argmax())] > -np.inf and k not in tried:
            gains[k], tried[k] = _split(em, mixture, k, must_pay=n_states is None)
        if gains[k] == -np.inf:
            break
        before, mixture = mixture.chances, _settled(em, tried[k])
        moved = np.abs(mixture.chances[:, :-1] - before).sum(axis=0) > MOVED * before.sum(axis=0)
        gains = np.append(np.where(moved, np.inf, gains), np.inf)
    return mixture


def _has_phases(em: SwitchingEM, single: Mixture) -> bool:
    """Whether the rows part into networks that take turns faster than `min_length` allows.

    No autoregression then describes a state, and one-step errors tell the phases apart sooner than the states.
    """
    gain, split = _split(replace(em, min_length=1), single, 0, must_pay=False)
    return gain > 0 and bool(1 - split.chain.moves.diagonal().max() > 1 / em.min_length)


def _settled(em: SwitchingEM, mixture: Mixture) -> Mixture:
    """EM on all states and the tails."""
    free, start = range(len(mixture.states)), mixture.with_tails()
    # Likelihoods under different tails cannot be compared.
    return _climbed(em, start if start.df == mixture.df else em.step(start, free), free)


def _split(em: SwitchingEM, mixture: Mixture, k: int, must_pay: bool) -> tuple[float, Mixture]:
    """The mixture in which state k is two, after EM on those alone, and its gain, which is −∞ if it is refused."""
    free, before = [k, len(mixture.states)], criterion(mixture)
    starts = (em.step(start, free) for start in _parted(em, mixture, k))
    splits = (_climbed(em, start, free, before if must_pay else -np.inf) for start in starts if _has_rows(start))
    if not must_pay:
        best = max(splits, key=criterion, default=None)
        return (criterion(best) - before, best) if best else (-np.inf, mixture)
    for split in splits:
        # Marginals count a slow change in level or volatility in every row anew, so they may not make a state.
        if (gain := _profit(em, em.without_marginals(mixture), em.without_marginals(split), free)) > 0:
            return gain, split
    return -np.inf, mixture


def _profit(em: SwitchingEM, old: Mixture, new: Mixture, parts: list[int]) -> float:
    """What a split into those `parts` gains by their networks, less its price."""
    gain = new.posterior.log_likelihood - old.posterior.log_likelihood
    price = max(gain - (criterion(new) - criterion(old)), 0.0)
    if gain <= price:
        return 0.0
    # Only what the parts gain at equal variances counts: the volatility filter lags behind a sudden loud spell, and a
    # rating at its floor has none.
    (whole,) = old.states[parts[0]]
    alike = [(state[0].with_scales_of(whole, old.df),) if k in parts else state for k, state in enumerate(new.states)]
    gain = min(gain, em.with_states(new, tuple(alike)).posterior.log_likelihood - old.posterior.log_likelihood)
    # That counts by the share of signal in the new labels, less the share of noise.
    # They are judged without `min_length`, which would make any labels last.
    return float(max(2 * reliabilities(em.unconstrained(new))[parts].min() - 1, 0.0) * gain - price)


def criterion(mixture: Mixture) -> float:
    """Hannan and Quinn's, as a log-likelihood. Each state's parameters are priced by its own rows."""
    n, prices = len(mixture.states), np.log(np.log(mixture.chances.sum(axis=0).clip(min=np.exp(np.exp(1)))))
    return float(mixture.posterior.log_likelihood - (mixture.parameters + n - 1) @ prices)


def reliabilities(mixture: Mixture) -> Floats:
    """For each state, the autocovariance of its probability at lag 1, over the variance of its indicator.

    It is near 1 for a state that lasts and can be recognised. The components of skewed noise do not last, and the two
    halves of a wandering parameter cannot be told apart, though with enough rows either raises the likelihood.
    """
    chances, shares = mixture.chances, mixture.chances.mean(axis=0)
    products = np.einsum("tk,tk->k", chances[1:], chances[:-1]) / (len(chances) - 1)
    return np.asarray((products - shares**2) / (shares * (1 - shares)).clip(min=1e-12))


def _climbed(em: SwitchingEM, mixture: Mixture, free: Sequence[int], goal: float = -np.inf) -> Mixture:
    """EM on the `free` states, until it settles, cannot reach the `goal`, or would empty a state."""
    for _ in range(MOST_ROUNDS):
        before, mixture = mixture, em.step(mixture, free)
        if not _has_rows(mixture):
            return before
        gain = mixture.posterior.log_likelihood - before.posterior.log_likelihood
        if gain < SETTLED * mixture.parameters[list(free)].sum() or criterion(mixture) + HOPE * gain < goal:
            break
    return mixture


def _has_rows(mixture: Mixture) -> bool:
    """Whether every state has enough for a network."""
    rows = np.bincount(mixture.chances.argmax(axis=1), minlength=len(mixture.states))
    return bool(rows.min() >= least_rows(mixture.states[0][0].model.lags))


def _parted(em: SwitchingEM, mixture: Mixture, k: int) -> Iterator[Mixture]:
    """Starts in which a part of state k's rows goes to a copy of it.

    The second ignores the past, whose coefficients absorb most of a shift in level.
    """
    state, own = mixture.states[k], np.flatnonzero(mixture.chances.argmax(axis=1) == k)
    if len(own) < 2 * max(least_rows(state[0].model.lags), em.min_length):
        return
    rows = [term.observations.lagged.values[own] for term in state]
    scores = [
        score_factors(
            term.errors.values[own] @ np.linalg.cholesky(term.model.precision), values[:, term.model.layout.past]
        )
        for term, values in zip(state, rows, strict=True)
    ]
    values = rows[0][:, state[0].model.layout.targets]
    for factors in (scores, [score_factors(whitened(values), values[:, :0])]):
        moved = np.interp(np.arange(em.n_rows), mixture.rows[own], leading_contrast(factors, em.min_length)) > 0
        chances = np.column_stack([mixture.posterior.probabilities, mixture.posterior.probabilities[:, k] * moved])
        chances[:, k] *= ~moved
        posterior = Posterior(chances, chances[:-1].T @ chances[1:], -np.inf)
        yield replace(mixture, states=(*mixture.states, state), posterior=posterior)
