"""EM for a given number of states, on rows that fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.fitting.factors import Solver
from tvnets.noise.tails import DFS, fit_tails
from tvnets.switching.chain import Chain, Posterior
from tvnets.switching.densities import Observations
from tvnets.switching.state import StateFit

State = tuple[StateFit, ...]
"""A fit for each term of the density: the autoregression, and then the marginal distribution, if there is one."""


@dataclass(frozen=True)
class Mixture:
    """Where EM stands."""

    states: tuple[State, ...]
    df: float
    chain: Chain
    posterior: Posterior

    @property
    def rows(self) -> Ints:
        """Those of the chain that have an observation."""
        return self.states[0][0].observations.lagged.rows

    @cached_property
    def chances(self) -> Floats:
        """The states' probabilities at those rows."""
        return self.posterior.probabilities[self.rows]

    @cached_property
    def parameters(self) -> Ints:
        return np.array([sum(term.parameters for term in state) for state in self.states])

    def with_tails(self) -> Mixture:
        """With the degrees of freedom that suit each row's likeliest state. All states must then be fitted again."""
        distances = np.array([state[0].errors.distances for state in self.states])
        distances = distances[self.chances.argmax(axis=1), np.arange(len(self.rows))]
        tails = fit_tails(distances, self.states[0][0].observations.observed)
        return replace(self, df=tails.df if tails else float(DFS[0]))


@dataclass(frozen=True)
class SwitchingEM:
    """The chain runs over `n_rows` rows, and starts anew at each of `starts`."""

    n_rows: int
    starts: Ints
    min_length: int
    solver: Solver

    def one_state(self, terms: Iterable[Observations]) -> Mixture:
        df = float(DFS[0])
        state = tuple(StateFit.of(term, df, self.solver) for term in terms)
        posterior = Posterior(np.ones((self.n_rows, 1)), np.ones((1, 1)), -np.inf)
        return Mixture((state,), df, Chain(np.ones((1, 1)), np.ones(1)), posterior)

    def step(self, mixture: Mixture, free: Iterable[int]) -> Mixture:
        """Fit the chain and the `free` states, and find the probabilities again."""
        states = list(mixture.states)
        for k in free:
            states[k] = tuple(term.refitted(mixture.chances[:, k], mixture.df, self.solver) for term in states[k])
        chain = Chain.fitted(mixture.posterior, self.min_length)
        return Mixture(tuple(states), mixture.df, chain, self._posterior(chain, states))

    def without_marginals(self, mixture: Mixture) -> Mixture:
        """The same states, as their autoregressions alone."""
        if len(mixture.states[0]) == 1:
            return mixture
        return self.with_states(mixture, tuple(state[:1] for state in mixture.states))

    def with_states(self, mixture: Mixture, states: tuple[State, ...]) -> Mixture:
        return replace(mixture, states=states, posterior=self._posterior(mixture.chain, states))

    def unconstrained(self, mixture: Mixture) -> Mixture:
        """The same states and mean stays, with visits of any length."""
        if self.min_length == 1:
            return mixture
        chain = Chain(mixture.chain.transitions, mixture.chain.first)
        return replace(mixture, chain=chain, posterior=self._posterior(chain, mixture.states))

    def _posterior(self, chain: Chain, states: Sequence[State]) -> Posterior:
        densities, rows = np.zeros((self.n_rows, len(states))), states[0][0].observations.lagged.rows
        densities[rows] = np.transpose([sum(term.errors.densities for term in state) for state in states])
        return chain.smoothed(densities, self.starts)
