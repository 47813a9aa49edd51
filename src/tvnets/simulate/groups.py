"""Subjects whose networks scatter around a common one."""

from dataclasses import dataclass

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.core.checks import non_negative, whole_number
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.model import Model
from tvnets.simulate.process import RUN_DOCS, Noise, Seed, growth_rate, run
from tvnets.simulate.scenarios import EDGE_SIZE, SCENARIO_DOCS, random_model

MOST_GROWTH = 0.97  # of a subject, whose common network has at most 0.9
LEAST_EIGENVALUE = 0.05  # of a subject's precision with a unit diagonal
MOST_DRAWS = 200


@dataclass(frozen=True)
class GroupSimulation:
    """Simulated subjects, and the models that made them.

    Attributes
    ----------
    recordings : list of ndarray of shape (rows, series)
        One for each subject.
    common : Model
        The model around which theirs scatter.
    models : list of Model
        Each subject's own.
    """

    recordings: list[Floats]
    common: Model
    models: list[Model]


@with_shared_docs(RUN_DOCS, SCENARIO_DOCS)
def group(
    n_series: int,
    rows: int,
    lags: int = 1,
    subjects: int = 20,
    *,
    spread: float = 0.08,
    own_edges: int = 1,
    common: Model | None = None,
    parents: int = 2,
    noise: Noise = "gaussian",
    random_state: Seed = 0,
) -> GroupSimulation:
    """Subjects who each have their own weights on common edges, a few edges of their own, and their own means.

    Parameters
    ----------
    rows : int
        How many rows each subject has.
    subjects : int, default 20
        How many subjects.
    spread : float, default 0.08
        The standard deviation across subjects of each common coefficient and partial correlation.
    own_edges : int, default 1
        How many Granger edges each subject has besides.
    common : Model, optional
        The common model, in place of a random one with `n_series`, `lags` and `parents`.

    Returns
    -------
    GroupSimulation
        The subjects' `recordings`, their `models`, and the `common` one.

    Examples
    --------
    >>> from tvnets import simulate
    >>> controls = simulate.group(n_series=5, rows=100, subjects=12)
    >>> more = simulate.group(n_series=5, rows=100, subjects=8, common=controls.common, random_state=1)
    >>> len(more.recordings), more.recordings[0].shape
    (8, (100, 5))
    """
    random, count = np.random.default_rng(random_state), whole_number("subjects", subjects, 1)
    spread, own_edges = non_negative("spread", spread), whole_number("own_edges", own_edges)
    common = common or random_model(n_series, lags, parents, random)
    models = [_subject(common, spread, own_edges, random) for _ in range(count)]
    return GroupSimulation([run(one, rows, noise=noise, random_state=random).data for one in models], common, models)


def _subject(common: Model, spread: float, own_edges: int, random: np.random.Generator) -> Model:
    n, roots = common.n_series, np.sqrt(common.precision.diagonal())
    units, absent = np.outer(roots, roots), np.argwhere(~common.coef.any(axis=0) & ~np.eye(n, dtype=bool))
    for _ in range(MOST_DRAWS):
        coef = common.coef + random.normal(0, spread, common.coef.shape) * (common.coef != 0)
        targets, sources = random.permutation(absent)[:own_edges].T
        coef[:1, targets, sources] = random.uniform(*EDGE_SIZE, len(targets)) * random.choice([-1, 1], len(targets))
        links = np.triu(random.normal(0, spread, (n, n)) * (common.precision != 0), 1)
        precision = common.precision / units + links + links.T
        if growth_rate(coef) < MOST_GROWTH and np.linalg.eigvalsh(precision)[0] > LEAST_EIGENVALUE:
            mean = random.standard_normal(n) / roots
            return Model(coef, common.intercept + mean - coef.sum(axis=0) @ mean, precision * units)
    raise DataError(f"With spread={spread:g}, hardly any subject's model is stable. Make it smaller.")
