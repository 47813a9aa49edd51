"""Run vector autoregressions forward in time."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import one_of
from tvnets.core.compiled import compiled
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.model import Model
from tvnets.core.threads import using_threads

Noise = Literal["gaussian", "heavy", "garch"]
Seed = int | np.random.Generator | None

BURN_IN = 300  # rows run and thrown away; a root of 0.98 has forgotten its start by then
TAIL_DF = 4  # of the multivariate t: about as heavy as daily returns
GARCH_SHOCK, GARCH_MEMORY = 0.1, 0.85  # typical of daily returns, with a finite fourth moment
GROWTH_STEPS = 400  # enough to measure a spectral radius to about 1%

RUN_DOCS = """
Parameters
----------
noise : str, default "gaussian"
    Also `"heavy"`, a multivariate t with 4 degrees of freedom, or `"garch"`, with one GARCH(1, 1) volatility
    for all series. Each has the model's precision.
random_state : int or Generator, default 0
    A seed or a NumPy generator.
rows : int
    How many rows to make.
"""


@dataclass(frozen=True)
class Simulation:
    """Simulated series, and the models that made them.

    Attributes
    ----------
    data : ndarray of shape (rows, series)
        Time down, one column per series.
    models : tuple of Model
        One for each regime, or for each turning point of a drift.
    breaks : list of int
        The first row of each regime after the first.
    drift : bool
        Whether the coefficients move gradually through the models.

    Examples
    --------
    >>> from tvnets import simulate
    >>> made = simulate.jumping(n_series=3, rows=300, breaks=[100])
    >>> made.data.shape, len(made.models), made.breaks
    ((300, 3), 2, [100])
    """

    data: Floats
    models: tuple[Model, ...]
    breaks: list[int]
    drift: bool = False

    @property
    def truth(self) -> Model:
        """The model at row 0, which is the only one of a stationary simulation."""
        return self.models[0]

    @property
    def labels(self) -> Ints:
        """For each row, the number of its regime's model, in the order in which they first appear."""
        numbers: dict[int, int] = {}
        regimes = [numbers.setdefault(id(model), len(numbers)) for model in self.models[: len(self.breaks) + 1]]
        return np.repeat(regimes, np.diff([0, *self.breaks, len(self.data)]))

    def at(self, row: int) -> Model:
        """The model that made a row.

        Parameters
        ----------
        row : int
            The row's number. Negative ones count from the end.

        Returns
        -------
        Model
            Its regime's model, or the point that a drift had reached.

        Examples
        --------
        >>> from tvnets import simulate
        >>> made = simulate.jumping(n_series=3, rows=300, breaks=[100])
        >>> made.at(100) is made.models[1]
        True
        """
        row = range(len(self.data))[row]
        if not self.drift:
            return self.models[bisect_right(self.breaks, row)]
        knots = _knots(len(self.data), len(self.models))
        leg = bisect_right(knots, row) - 1
        first, last = self.models[leg : leg + 2]
        share = (row - knots[leg]) / (knots[leg + 1] - knots[leg])
        return Model(
            first.coef + share * (last.coef - first.coef),
            first.intercept + share * (last.intercept - first.intercept),
            first.precision,
        )


@with_shared_docs(RUN_DOCS)
def run(
    models: Model | Sequence[Model],
    rows: int,
    breaks: Sequence[int] = (),
    *,
    drift: bool = False,
    noise: Noise = "gaussian",
    random_state: Seed = 0,
) -> Simulation:
    """Simulate from models of your own.

    Parameters
    ----------
    models : Model or sequence of Model
        One model, or one for each regime. Their lag orders may differ.
    breaks : sequence of int, optional
        The row at which each model after the first takes over.
    drift : bool, default False
        Move the coefficients and intercept in straight lines through the models, at even spacing, instead of
        jumping. The models must then share their lag order and precision.

    Returns
    -------
    Simulation
        The series, as `data`, and the models that made them.

    Examples
    --------
    >>> import numpy as np
    >>> from tvnets import simulate
    >>> coef = np.array([[[0.5, 0.0], [0.4, 0.5]]])  # series 0 drives series 1
    >>> model = simulate.Model(coef, intercept=np.zeros(2), precision=np.eye(2))
    >>> simulate.run(model, rows=200).data.shape
    (200, 2)
    """
    models = (models,) if isinstance(models, Model) else tuple(models)
    breaks = [int(row) for row in breaks]
    _check(models, rows, breaks, drift)
    lags = max(model.lags for model in models)
    lead = lags + BURN_IN
    series = _unit_noise(noise, lead + rows, models[0].n_series, np.random.default_rng(random_state))
    series[:lags] = 0
    bounds = [lags, *(lead + row for row in (_knots(rows, len(models)) if drift else [0, *breaks, rows]))]
    legs = [(models[0], models[0]), *(pairwise(models) if drift else zip(models, models, strict=True))]
    with using_threads(1):
        for (start, stop), (first, last) in zip(pairwise(bounds), legs, strict=True):
            root = cholesky(first.precision)
            series[start:stop] = solve_triangular(root, series[start:stop].T, check_finite=False).T
            _recurse(series, start, stop, *_terms(first, last))
    if not np.isfinite(series[-1]).all():
        raise DataError("The series overflowed, so a model is unstable. Scale its coefficients down.")
    return Simulation(series[lead:], models, breaks, drift)


def growth_rate(coef: Floats) -> float:
    """The companion matrix's spectral radius, from how a random start grows. The cost is linear in the edges."""
    lags, n_series, _ = coef.shape
    chunk = GROWTH_STEPS // 8  # rescaling between chunks keeps the numbers in range
    model = Model(coef, np.zeros(n_series), np.empty(0))
    state, logs = np.random.default_rng(0).standard_normal((lags, n_series)), []
    terms = _terms(model, model)
    for _ in range(8):
        series = np.vstack([state, np.zeros((chunk, n_series))])
        _recurse(series, lags, lags + chunk, *terms)
        size = float(np.linalg.norm(series[chunk:]))
        if size == 0:
            return 0.0
        state = series[chunk:] / size
        logs.append(np.log(size))
    return float(np.exp(np.mean(logs[2:]) / chunk))


def _knots(rows: int, count: int) -> list[int]:
    return [rows * leg // (count - 1) for leg in range(count)]


def _check(models: tuple[Model, ...], rows: int, breaks: list[int], drift: bool) -> None:
    if len({model.n_series for model in models}) != 1:
        raise DataError("Give at least one model, and the same number of series in each.")
    if not all(before < after for before, after in pairwise([0, *breaks, rows])):
        raise DataError(f"rows must be positive, and breaks must rise between 1 and rows − 1; got {rows} and {breaks}.")
    if not drift and len(breaks) != len(models) - 1:
        raise DataError(f"{len(models)} models need {len(models) - 1} breaks, not {len(breaks)}.")
    alike = all(m.lags == models[0].lags and np.array_equal(m.precision, models[0].precision) for m in models)
    if drift and (breaks or len(models) < 2 or not alike):
        raise DataError("A drift needs two or more models with the same lag order and precision, and no breaks.")


def _unit_noise(noise: Noise, rows: int, n_series: int, random: np.random.Generator) -> Floats:
    one_of("noise", noise, get_args(Noise))
    shocks = random.standard_normal((rows, n_series))
    if noise == "heavy":
        shocks *= np.sqrt((TAIL_DF - 2) / random.chisquare(TAIL_DF, (rows, 1)))
    if noise == "garch":
        shocks *= _volatility(shocks.sum(axis=1) / np.sqrt(n_series))[:, None]
    return shocks


@compiled
def _volatility(shocks: Floats) -> Floats:
    volatility = np.empty(len(shocks))
    variance = 1.0
    for t in range(len(shocks)):
        volatility[t] = np.sqrt(variance)
        variance = 1 - GARCH_SHOCK - GARCH_MEMORY + (GARCH_SHOCK * shocks[t] ** 2 + GARCH_MEMORY) * variance
    return volatility


def _terms(first: Model, last: Model) -> tuple[Ints, Floats, Floats]:
    """The positions of the non-zero coefficients, their values at both ends, and the intercepts at both ends."""
    where = np.nonzero((first.coef != 0) | (last.coef != 0))
    weights = np.array([first.coef[where], last.coef[where]], dtype=float)
    return np.array(where), weights, np.array([first.intercept, last.intercept], dtype=float)


@compiled
def _recurse(series: Floats, start: int, stop: int, where: Ints, weights: Floats, intercepts: Floats) -> None:
    """Turn the innovations in a stretch into the series, while the model moves from one end to the other."""
    for t in range(start, stop):
        share = (t - start) / (stop - start)
        for i in range(series.shape[1]):
            series[t, i] += intercepts[0, i] + share * (intercepts[1, i] - intercepts[0, i])
        for e in range(where.shape[1]):
            weight = weights[0, e] + share * (weights[1, e] - weights[0, e])
            series[t, where[1, e]] += weight * series[t - 1 - where[0, e], where[2, e]]
