"""Named kinds of record. Each comes with or without edges, and with or without a break."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from tvnets import simulate
from tvnets.core.arrays import Floats
from tvnets.simulate import Model, Simulation

EDGE_KINDS = ("granger", "contemporaneous")
BREAK_KINDS = ("granger", "contemporaneous", "scale", "level")
CHANGED = 0.3  # the share of the series that a break touches: few enough that some breaks are missed
BURN_IN = 400  # rows, after which the slowest volatility has forgotten its start

Shape = tuple[int, int]


@dataclass(frozen=True)
class Scenario:
    """A sparse VAR from `tvnets.simulate`, and how its records depart from the ideal."""

    name: str
    n_series: int = 9
    rows: int = 720
    lags: int = 1
    noise: str | Callable[[Shape, Generator], Floats] = "gaussian"
    """A noise of `simulate.run`, or a source of uncorrelated shocks, which are then given the model's precision."""
    volatility: Callable[[Shape, Generator], Floats] | None = None
    """A factor on each series' innovations."""
    dynamics: Callable[[Model], Model] | None = None
    drift: bool = False
    observe: Callable[[Floats, Generator], Floats] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """For the verb."""
    known_edges: tuple[str, ...] = EDGE_KINDS
    """The kinds of edge for which the simulated model is the truth that the verb should find."""

    def records(self, runs: int, seed: int, *, parents: int = 2, change: str | None = None) -> Iterator[Simulation]:
        """Independent records. More runs only add to those of fewer, and no other scenario affects them.

        Args:
            parents: Of each series. With 0 the series are independent.
            change: The kind of the one break, which falls in the middle third. By default there is none.
        """
        for run in range(runs):
            random = np.random.default_rng([seed, crc32(f"{self.name} {parents} {change}".encode()), run])
            record = self._simulate(parents, change, random)
            yield replace(record, data=self.observe(record.data, random)) if self.observe else record

    def _simulate(self, parents: int, change: str | None, random: Generator) -> Simulation:
        shape = (self.n_series, self.rows, self.lags)
        noise = "gaussian" if callable(self.noise) else self.noise
        common = {"parents": parents, "noise": noise, "random_state": random}
        if change:
            row = random.integers(self.rows // 3, 2 * self.rows // 3)
            record = simulate.jumping(*shape, [row], change, changed=CHANGED, **common)
        else:
            record = (simulate.drifting if self.drift else simulate.stationary)(*shape, **common)
        if self.dynamics:
            models = [self.dynamics(model) for model in record.models]
            record = simulate.run(models, self.rows, record.breaks, drift=self.drift, noise=noise, random_state=random)
        if callable(self.noise):
            size = (BURN_IN + self.rows, self.n_series)
            volatility = self.volatility(size, random) if self.volatility else np.ones(size)
            record = replace(record, data=_driven(record, self.noise(size, random), volatility))
        return record


def _driven(record: Simulation, shocks: Floats, volatility: Floats) -> Floats:
    """The record's models run on other shocks, which `simulate.run` does not take."""
    series = np.zeros_like(shocks)
    starts = [record.truth.lags, *(BURN_IN + row for row in record.breaks)]
    for model, start, stop in zip(record.models, starts, [*starts[1:], len(series)], strict=True):
        innovations = shocks[start:stop] @ np.linalg.cholesky(model.covariance).T
        series[start:stop] = model.intercept + volatility[start:stop] * innovations
        for row in range(start, stop):
            series[row] += model.stacked @ series[row - model.lags : row][::-1].ravel()
    return series[BURN_IN:]


def _gaussian(shape: Shape, random: Generator) -> Floats:
    return random.standard_normal(shape)


def _independent_t(shape: Shape, random: Generator, degrees: float = 3.5) -> Floats:
    return random.standard_t(degrees, shape) * np.sqrt((degrees - 2) / degrees)


def _own_garch(shape: Shape, random: Generator, reaction: float = 0.09, memory: float = 0.88, df: float = 0) -> Floats:
    shocks = random.standard_t(df, shape) * np.sqrt(1 - 2 / df) if df else random.standard_normal(shape)
    variance = np.ones(shape[1])
    for row in shocks:
        row *= np.sqrt(variance)
        variance = 1 - reaction - memory + reaction * row**2 + memory * variance
    return shocks


def _autoregressive(shape: Shape, random: Generator, root: float = 0.45) -> Floats:
    """Independent AR(1) series of unit variance."""
    return lfilter([np.sqrt(1 - root**2)], [1, -root], random.standard_normal(shape), axis=0)


def _slow_volatility(shape: Shape, random: Generator, root: float = 0.992, deviation: float = 0.45) -> Floats:
    """Log-normal, with a mean square of 1."""
    return np.exp(deviation * _autoregressive(shape, random, root) - deviation**2)


def _persistent(model: Model, root: float = 0.93, coupling: float = 0.35) -> Model:
    """Triangular, so that every root is the series' own, whatever the edges."""
    return replace(model, coef=root * np.eye(model.n_series) + coupling * np.tril(model.coef, -1))


def _with_gaps(data: Floats, random: Generator, share: float = 0.08, outage: int = 45) -> Floats:
    """Scattered missing cells, and an outage in each of two series."""
    data = np.where(random.random(data.shape) < share, np.nan, data)
    for series in random.choice(data.shape[1], 2, replace=False):
        start = random.integers(len(data) - outage)
        data[start : start + outage, series] = np.nan
    return data


def _rounded(data: Floats, random: Generator) -> Floats:
    """To whole numbers, which is a step of about one standard deviation."""
    return np.round(data + random.random(data.shape[1]))


def _stale(data: Floats, random: Generator, share: float = 0.2) -> Floats:
    """Some cells repeat the one before."""
    fresh = np.where(random.random(data.shape) < share, 0, np.arange(len(data))[:, None])
    return np.take_along_axis(data, np.maximum.accumulate(fresh), axis=0)


def _as_trials(data: Floats, random: Generator, length: int = 160) -> Floats:
    return data.reshape(-1, length, data.shape[1])


SCENARIOS = {
    scenario.name: scenario
    for scenario in [
        Scenario("gaussian"),
        Scenario("three-lags", lags=3),
        Scenario("multivariate-t", noise="heavy"),
        Scenario("independent-t", noise=_independent_t),
        Scenario("shared-garch", noise="garch"),
        Scenario("own-garch", noise=_own_garch),
        Scenario("own-garch-t", noise=partial(_own_garch, df=5)),
        Scenario("slow-volatility", noise=_gaussian, volatility=_slow_volatility),
        Scenario("persistent", dynamics=_persistent),
        Scenario("too-few-lags", noise=_autoregressive, options={"lags": 1}, known_edges=()),
        Scenario("no-lags", options={"lags": 0}, known_edges=()),
        Scenario("gaps", observe=_with_gaps),
        Scenario("rounded", observe=_rounded),
        Scenario("stale", observe=_stale),
        Scenario("drift", drift=True, known_edges=()),
        Scenario("short", n_series=5, rows=90),
        Scenario("brief", n_series=24, rows=240),
        Scenario("brief-garch", n_series=16, rows=200, noise="garch"),
        Scenario("wide", n_series=48, rows=220),
        Scenario("trials", n_series=7, rows=1920, observe=_as_trials),
    ]
}
