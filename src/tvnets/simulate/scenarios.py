"""Random sparse networks that stay put, jump, drift or take turns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.checks import one_of, whole_number
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.model import Model
from tvnets.simulate.process import RUN_DOCS, Noise, Seed, Simulation, growth_rate, run

Kind = Literal["granger", "contemporaneous", "scale", "level", "lag-order"]

EDGE_SIZE = (0.2, 0.4)  # the norm of an edge over its lags: plain in 500 rows, doubtful in 100
PARTIAL_CORRELATION = (0.25, 0.4)  # likewise
MOST_GROWTH = 0.9  # keeps the series clearly apart from random walks
LEAST_EIGENVALUE = 0.2  # of a precision with a unit diagonal; keeps the innovations from being nearly collinear
SCALE_JUMP, LEVEL_JUMP = 2.0, 1.0  # as a factor on, and in units of, the innovations' standard deviation

SCENARIO_DOCS = """
Parameters
----------
n_series : int
    How many series.
lags : int, default 1
    The order of the autoregression. With 0 the rows are independent.
parents : int, default 2
    How many other series drive each one, besides its own past. It is also the mean number of contemporaneous
    neighbours, so 0 gives unconnected series.
changed : float, default 1.0
    The share of the series that each change touches, and at least one.
"""


@with_shared_docs(RUN_DOCS, SCENARIO_DOCS)
def stationary(
    n_series: int, rows: int, lags: int = 1, *, parents: int = 2, noise: Noise = "gaussian", random_state: Seed = 0
) -> Simulation:
    """Series from one sparse, stable network.

    Returns
    -------
    Simulation
        The series, as `data`, and the models that made them.

    Examples
    --------
    >>> from tvnets import simulate
    >>> made = simulate.stationary(n_series=5, rows=200, lags=2)
    >>> made.data.shape, made.truth.coef.shape
    ((200, 5), (2, 5, 5))
    """
    random = np.random.default_rng(random_state)
    return run(random_model(n_series, lags, parents, random), rows, noise=noise, random_state=random)


@with_shared_docs(RUN_DOCS, SCENARIO_DOCS)
def jumping(
    n_series: int,
    rows: int,
    lags: int = 1,
    breaks: int | Sequence[int] = 2,
    kind: Kind = "granger",
    *,
    changed: float = 1.0,
    parents: int = 2,
    noise: Noise = "gaussian",
    random_state: Seed = 0,
) -> Simulation:
    """Series whose model changes at once, at known rows.

    Parameters
    ----------
    breaks : int or sequence of int, default 2
        The first rows of the new regimes, or how many to space evenly.
    kind : str, default "granger"
        What changes. `"granger"` gives series new parents, and `"contemporaneous"` new neighbours. `"scale"`
        doubles the innovations' standard deviation, `"level"` moves the means by that standard deviation, and
        `"lag-order"` delays every edge by one step; each of these three is undone at the next break.

    Returns
    -------
    Simulation
        The series, as `data`, and the models that made them.

    Examples
    --------
    >>> from tvnets import simulate
    >>> simulate.jumping(n_series=5, rows=900, breaks=2).breaks
    [300, 600]
    """
    one_of("kind", kind, get_args(Kind))
    if lags == 0 and kind in ("granger", "lag-order"):
        raise DataError(f"A {kind} break needs lags of 1 or more. With lags=0, use kind='contemporaneous'.")
    if not isinstance(breaks, Sequence | np.ndarray):
        breaks = [rows * (k + 1) // (breaks + 1) for k in range(breaks)]
    random = np.random.default_rng(random_state)
    models = [random_model(n_series, lags, parents, random)]
    for k in range(len(breaks)):
        undo = k % 2 == 1 and kind not in ("granger", "contemporaneous")
        models.append(models[0] if undo else _changed(models[-1], kind, changed, parents, random))
    return run(_stable(models), rows, breaks, noise=noise, random_state=random)


@with_shared_docs(RUN_DOCS, SCENARIO_DOCS)
def drifting(
    n_series: int,
    rows: int,
    lags: int = 1,
    *,
    turns: int = 0,
    changed: float = 1.0,
    parents: int = 2,
    noise: Noise = "gaussian",
    random_state: Seed = 0,
) -> Simulation:
    """Series whose Granger edges fade out while others fade in.

    Parameters
    ----------
    turns : int, default 0
        How many networks the drift passes through between its first and its last.

    Returns
    -------
    Simulation
        The series, as `data`, and the models that made them.

    Examples
    --------
    >>> from tvnets import simulate
    >>> made = simulate.drifting(n_series=5, rows=900, turns=1)
    >>> len(made.models), made.breaks
    (3, [])
    """
    random = np.random.default_rng(random_state)
    models = [random_model(n_series, lags, parents, random)]
    for _ in range(turns + 1):
        models.append(_changed(models[-1], "granger", changed, parents, random))
    halfway = [(first.coef + last.coef) / 2 for first, last in pairwise(models)]
    return run(_stable(models, halfway), rows, drift=True, noise=noise, random_state=random)


@with_shared_docs(RUN_DOCS, SCENARIO_DOCS)
def switching(
    n_series: int,
    rows: int,
    lags: int = 1,
    n_states: int = 3,
    *,
    mean_stay: float = 100,
    changed: float = 1.0,
    parents: int = 2,
    noise: Noise = "gaussian",
    random_state: Seed = 0,
) -> Simulation:
    """Series that move among a few networks, as a Markov chain. The networks differ in both kinds of edge.

    Parameters
    ----------
    n_states : int, default 3
        How many networks.
    mean_stay : float, default 100
        The mean length of a visit, in rows.

    Returns
    -------
    Simulation
        The series, as `data`, a model for each visit, and each row's state, as `labels`.

    Examples
    --------
    >>> from tvnets import simulate
    >>> made = simulate.switching(n_series=5, rows=2000, n_states=2)
    >>> made.labels.shape, sorted(set(made.labels.tolist()))
    ((2000,), [0, 1])
    """
    whole_number("n_states", n_states, 2)
    if not mean_stay >= 1:
        raise DataError(f"mean_stay must be at least 1 row, not {mean_stay!r}.")
    random = np.random.default_rng(random_state)
    states = [random_model(n_series, lags, parents, random)]
    for _ in range(n_states - 1):
        rewired = _changed(states[0], "granger", changed, parents, random)
        states.append(_changed(rewired, "contemporaneous", changed, parents, random))
    states = _stable(states)
    breaks = 1 + np.flatnonzero(random.random(whole_number("rows", rows, 1) - 1) < 1 / mean_stay)
    visits = np.append(0, random.integers(1, n_states, len(breaks))).cumsum() % n_states
    return run([states[k] for k in visits], rows, breaks.tolist(), noise=noise, random_state=random)


def random_model(n_series: int, lags: int, parents: int, random: np.random.Generator) -> Model:
    whole_number("n_series", n_series, 1)
    whole_number("lags", lags)
    whole_number("parents", parents)
    coef = _coef(n_series, lags, parents, random)
    return _stable([Model(coef, np.zeros(n_series), _precision(n_series, parents, random))])[0]


def _coef(n_series: int, lags: int, parents: int, random: np.random.Generator) -> Floats:
    """Each edge has one sign and a real share of its size at every lag, so its weight and the order both show."""
    coef = np.zeros((lags, n_series, n_series))
    if lags == 0:
        return coef
    parents = min(parents, n_series - 1)
    for target in range(n_series):
        sources = (target + 1 + random.choice(n_series - 1, parents, replace=False)) % n_series
        shape = random.uniform(0.5, 1, (lags, parents))
        coef[:, target, sources] = shape / np.linalg.norm(shape, axis=0) * _signed(EDGE_SIZE, parents, random)
    np.fill_diagonal(coef[0], random.uniform(*EDGE_SIZE, n_series))
    return coef


def _precision(n_series: int, neighbours: int, random: np.random.Generator) -> Floats:
    first, second = np.triu_indices(n_series, 1)
    pairs = random.choice(len(first), min(n_series * neighbours // 2, len(first)), replace=False)
    links = np.zeros((n_series, n_series))
    links[first[pairs], second[pairs]] = _signed(PARTIAL_CORRELATION, len(pairs), random)
    return _definite(links + links.T)


def _definite(links: Floats) -> Floats:
    """Add a unit diagonal. The Schur test bounds the norm of Lᵢⱼ/√(dᵢdⱼ) by 1, for d the absolute row sums."""
    crowding = np.sqrt(np.maximum(np.abs(links).sum(axis=1) / (1 - LEAST_EIGENVALUE), 1))
    return np.asarray(np.eye(len(links)) + links / np.outer(crowding, crowding))


def _signed(sizes: tuple[float, float], count: int, random: np.random.Generator) -> Floats:
    return np.asarray(random.uniform(*sizes, count) * random.choice([-1, 1], count))


def _changed(model: Model, kind: Kind, share: float, parents: int, random: np.random.Generator) -> Model:
    if not 0 < share <= 1:
        raise DataError(f"changed must be a share above 0 and at most 1, not {share!r}.")
    n = model.n_series
    touched = random.permutation(n) < max(1, round(share * n))
    match kind:
        case "granger":
            redrawn = touched[:, None] & ~np.eye(n, dtype=bool)
            return replace(model, coef=np.where(redrawn, _coef(n, model.lags, parents, random), model.coef))
        case "contemporaneous":
            mixed = np.where(touched[:, None] | touched, _precision(n, parents, random), model.precision)
            return replace(model, precision=_definite(mixed - np.eye(n)))
        case "scale":
            factor = np.where(touched, SCALE_JUMP, 1.0)
            return replace(model, precision=model.precision / np.outer(factor, factor))
        case "level":
            mean = LEVEL_JUMP * touched * random.choice([-1, 1], n)
            return replace(model, intercept=mean - model.coef.sum(axis=0) @ mean)
        case "lag-order":
            longer = np.concatenate([model.coef, np.zeros((1, n, n))])
            return replace(model, coef=np.where(touched[:, None], np.roll(longer, 1, axis=0), longer))


def _stable(models: list[Model], between: Sequence[Floats] = ()) -> list[Model]:
    """Shrink all models alike, so that what they share stays shared. A factor sᵏ on lag k scales every root by s."""
    growth = max(growth_rate(coef) for coef in [*(model.coef for model in models), *between])
    if growth <= MOST_GROWTH * (1 + 1e-9):
        return models
    factors = (MOST_GROWTH / growth) ** np.arange(1, max(model.lags for model in models) + 1)
    return [replace(model, coef=model.coef * factors[: model.lags, None, None]) for model in models]
