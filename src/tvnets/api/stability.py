"""How often each edge survives a block bootstrap."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tvnets.api.batch import BatchFit
from tvnets.api.options import SHARED_DOCS, Data, SharedOptions
from tvnets.api.prepared_data import prepare_data
from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import whole_number
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.model import Estimate
from tvnets.core.progress import steps
from tvnets.core.threads import each_anywhere, using_threads
from tvnets.data.limits import check_memory
from tvnets.data.panel import Panel
from tvnets.estimators.registry import choose_method
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.factors import Solver
from tvnets.fitting.slices import Slices
from tvnets.preprocessing.transforms import Transform
from tvnets.results.edges import EDGE_KINDS, find_edges
from tvnets.results.store import Store

LEAST_BLOCKS = 8  # fewer give too few distinct resamples
MOST_BLOCKS = 100  # the bootstrap's variance is then known to 14%, and each block more costs every draw a sum
BLOCK_CELLS = 2**26  # 512 MB of block moments, past which wide data gets fewer, longer blocks
BATCH_CELLS = 2**22  # moments of the draws that are pooled by one matrix product
MOST_BATCH = 16
MOST_DRAWS = 100_000


@with_shared_docs(SHARED_DOCS)
def stability(
    data: Data,
    *,
    draws: int = 200,
    blocks: int | None = None,
    method: str = "subset",
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    alpha: float | None = None,
    factors: int | str = 0,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    align: bool | None = None,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Fit the network again on resampled blocks of rows, to see which edges rest on a few episodes.

    Transforms, lags, row weights and any penalty are chosen once, on all the rows.

    Parameters
    ----------
    method : str, default "subset"
        Any of `fit`'s methods but `"ols"`, which keeps every edge in every draw.
    draws : int, default 200
        How many resamples to fit.
    blocks : int, optional
        How many consecutive blocks to cut the rows into. By default up to 100.
    random_state : int, default 0
        Seeds the resampling. The result does not depend on `n_jobs`, or on a Dask cluster.

    Returns
    -------
    DataFrame
        A row for each edge that the fit or any draw has, most frequent first within each kind: `kind`, `source`,
        `target`, `frequency` (0 to 1), and `selected` and `weight` from the fit of all the rows.

    References
    ----------
    Künsch, H. R. (1989). The jackknife and the bootstrap for general stationary observations. Annals of Statistics
    17, 1217–1241.

    Examples
    --------
    >>> import tvnets
    >>> data = tvnets.simulate.stationary(n_series=3, rows=1000, parents=1).data
    >>> table = tvnets.stability(data, draws=20)
    >>> table.query("kind == 'granger' and selected")[["source", "target", "frequency"]]
       source  target  frequency
    0       1       2        1.0
    1       2       0        1.0
    2       2       1        1.0
    """
    options = SharedOptions.of(locals())
    chosen = choose_method("stability", method, options.lags, options.factors, alpha)
    if whole_number("draws", draws, 1) > MOST_DRAWS:
        raise DataError(f"draws must be at most {MOST_DRAWS:,}, not {draws:,}. A few hundred are usually enough.")
    blocks = None if blocks is None else whole_number("blocks", blocks, LEAST_BLOCKS)
    with using_threads(n_jobs):
        prepared = prepare_data(data, options, chosen)
        bounds = _block_bounds(prepared.panel, prepared.lags, blocks)
        batch = BatchFit.of(prepared, chosen, alpha).prewhitened()
        slices = Slices.of(batch.data.panel, prepared.lags, batch.pilot.working, bounds)
        proven = batch.data.band_edges(batch.pilot.estimate.model) if batch.is_default else None
        bootstrap = _Bootstrap(slices, batch.solver_near(batch.pilot.moments), options.random_state, proven)
        n = prepared.panel.n_series
        counts = np.zeros(len(EDGE_KINDS) * n * n, dtype=np.int32)
        for found in _run(bootstrap, draws):
            np.add.at(counts, found, 1)
        names = pd.Index(list(prepared.table.names), tupleize_cols=False)[prepared.preprocessed.recipe.kept]
        return _table(counts, draws, batch.reported(), names)


@dataclass(frozen=True)
class _Bootstrap:
    blocks: Slices
    solver: Solver
    seed: int
    proven: BandEdges | None
    """What a stop band or a drifting level adds is the same in every draw, so no draw keeps it."""


def _block_bounds(panel: Panel, lags: int, count: int | None) -> Ints:
    """Rows that cut the usable ones into blocks of equal size."""
    usable = np.flatnonzero((panel.valid_lags >= lags).any(axis=0))
    cells = Layout(panel.n_series, lags).with_inputs(panel.inputs).width ** 2
    if count is None:
        # Blocks of n^⅓ rows are the usual rate for a variance.
        count = max(min(int(len(usable) ** (2 / 3)), MOST_BLOCKS, BLOCK_CELLS // cells), LEAST_BLOCKS)
    if len(usable) < count:
        raise DataError(
            f"{len(usable):,} usable rows cannot make {count:,} blocks. Give more rows, or fewer blocks or lags."
        )
    check_memory(8 * count * cells, f"A bootstrap of {count:,} blocks", "Use fewer blocks, lags or series.")
    return np.append(usable[np.arange(count) * len(usable) // count], panel.stop)


def _run(bootstrap: _Bootstrap, draws: int) -> Iterable[Ints]:
    size = min(max(BATCH_CELLS // bootstrap.blocks.scatters[0].size, 1), MOST_BATCH)
    batches = [range(start, min(start + size, draws)) for start in range(0, draws, size)]
    return steps(each_anywhere(partial(_draw, bootstrap), batches), "Resampling", len(batches))


def _draw(bootstrap: _Bootstrap, batch: range) -> Ints:
    """The edges of some draws. Each draw has a random stream of its own."""
    blocks, count = bootstrap.blocks, len(bootstrap.blocks)
    picks = (np.random.default_rng([bootstrap.seed, draw]).integers(count, size=count) for draw in batch)
    repeats = np.array([np.bincount(picked, minlength=count) for picked in picks], dtype=float)
    squares = np.array([blocks[k].count_squares for k in range(count)])
    with using_threads(1):
        # A block that is drawn twice stands for twice the rows, not for the same rows at twice the weight.
        pooled = (
            replace(m, count_squares=total) for m, total in zip(blocks.pooled(repeats), repeats @ squares, strict=True)
        )
        fits = (bootstrap.solver(moments, None) for moments in pooled)
        return _edges(Store(map(bootstrap.proven.applied, fits) if bootstrap.proven else fits), blocks[0].n_series)[0]


def _edges(store: Store, n: int) -> tuple[Ints, Floats]:
    """Every edge's position in an array (kind, source, target), and its weight."""
    stacks = list(store.stacks(np.arange(n)))
    found = [find_edges(stacks, kind) for kind in EDGE_KINDS]
    places = [(kind * n + edges.source) * n + edges.target for kind, edges in enumerate(found)]
    return np.concatenate(places), np.concatenate([edges.weight for edges in found])


def _table(counts: Ints, draws: int, estimate: Estimate, names: pd.Index) -> pd.DataFrame:
    n = len(names)
    selected, weights = _edges(Store([estimate]), n)
    places = np.union1d(np.flatnonzero(counts), selected)
    places = places[np.lexsort((-counts[places], places // (n * n)))]
    kind, source, target = np.unravel_index(places, (len(EDGE_KINDS), n, n))
    return pd.DataFrame(
        {
            "kind": pd.Index(EDGE_KINDS)[kind],
            "source": names[source],
            "target": names[target],
            "frequency": counts[places] / draws,
            "selected": np.isin(places, selected),
            "weight": pd.Series(weights, selected).reindex(places, fill_value=0.0).to_numpy(),
        }
    )
