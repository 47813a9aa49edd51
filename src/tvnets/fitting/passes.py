"""Passes over the rows: lagged rows and their moments, with gaps filled and rows weighted under a working model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg.blas import dger

from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design, flat_inputs, join, lag
from tvnets.core.inputs import InputRegression
from tvnets.core.known_edges import KnownEdges
from tvnets.core.layout import Layout
from tvnets.core.model import Model
from tvnets.core.moments import Moments
from tvnets.data.panel import Block, Panel
from tvnets.noise.garch import Garch
from tvnets.noise.imputation import fill
from tvnets.noise.shocks import Residuals, Standardiser, completed, unit_precision
from tvnets.noise.tails import StudentT, row_distances

SHIFTED_RUN = 32  # rows in a run, on average, from which sharing products between lags repays the runs' ends


@dataclass(frozen=True)
class WorkingModel:
    """The latest fit of EM, under which gaps are filled and, where it has `tails`, rows are weighted."""

    model: Model
    mean: Floats
    scales: Floats
    tails: StudentT | None = None
    sandwich: Floats | None = None
    """For `Moments.sandwich`, which is a trait of the series and not a sum over rows."""
    garch: Garch | None = None
    """How the series' volatilities move, unless they are steady."""
    standardiser: Standardiser | None = None
    """For `Moments.shocks`, where each series has a volatility of its own."""
    serial: bool = False
    """Whether the lags that were given leave a hum, or residuals that are not white, for which `sandwich` allows."""
    wandering: float = 0.0
    """For `with_wandering`, where the volatilities move."""
    inputs: InputRegression | None = None
    """What `design` takes out of the rows, so that the model's residuals are those given the inputs."""

    def with_lags(self, lags: int) -> WorkingModel:
        """The same fit, written with more lags."""
        coef = np.pad(self.model.coef, ((0, lags - self.model.lags), (0, 0), (0, 0)))
        return replace(self, model=replace(self.model, coef=coef))


def design(block: Block, lags: int, working: WorkingModel | None = None) -> Design:
    """A block's lagged rows. Without a working model, gaps get the block's means, which is only a first guess.

    With one, the rows are less what any inputs explain.
    """
    rows, trials = lagged_places(block, lags)
    values, filled, covariance = block.values, None, None
    if _has_gaps(values, block.valid_lags):
        filled = np.isnan(values[trials, rows])
        values, covariance = _fill(block, lags, working, trials, rows)
    layout = Layout(values.shape[2], lags)
    inputs = None if block.inputs is None else block.inputs[trials, rows]

    def columns(layout: Layout) -> tuple[Floats, Floats | None]:
        """The lagged rows, and the slopes on the inputs that they are less."""
        lagged = lag(values, trials, rows, layout)
        if inputs is None or not (working and working.inputs):
            return lagged, None
        slopes = working.inputs.with_lags(layout.lags).slopes
        return lagged - flat_inputs(inputs) @ slopes.T, slopes

    own, slopes = columns(layout)
    lagged = Design(
        layout,
        rows + block.first,
        own,
        None,
        filled,
        covariance,
        floor=block.floor,
        known=block.known,
        inputs=inputs,
        input_slopes=slopes,
    )
    if working is None or working.tails is None:
        return lagged
    deep = columns(working.model.layout)[0] if working.model.lags > lags else own
    tails, errors, precision = working.tails, working.model.residuals(deep), working.model.precision
    found = row_distances(errors, errors @ precision, filled, precision, tails.held)
    efficiency = tails.efficiency(layout.n_series)
    return replace(lagged, weights=tails.weights(*found), efficiency=efficiency, sizes=tails.sizes(*found))


def design_with_shocks(block: Block, lags: int, working: WorkingModel | None) -> Design:
    """`design`, with `Design.shocks` where the working model standardises its residuals."""
    lagged = design(block, lags, working)
    if working is None or working.standardiser is None or lags < working.model.lags:
        return lagged
    model, order, shocks = working.model, trial_order(block, lags), np.empty((2, len(lagged.rows), lagged.n_series))
    values, filled = lagged.values[order], None if lagged.filled is None else lagged.filled[order]
    residuals, precision = Residuals.of(model.residuals(values), values, filled, model), unit_precision(model)
    # A filled cell moves with the observed ones in its row, and keeps what it learnt from other rows.
    change = residuals.values / working.standardiser.deviations(residuals) - residuals.values
    standardised = residuals.values + completed(change, filled, precision)
    shocks[0, order] = standardised * working.standardiser.root_weights(standardised, filled, precision)[:, None]
    shocks[1, order] = residuals.values * np.sqrt(model.covariance.diagonal())
    if lagged.weights is not None:
        shocks[1] *= np.sqrt(lagged.weights)[:, None]
    return replace(lagged, shocks=shocks)


def trial_order(block: Block, lags: int) -> Ints | slice:
    """What puts a block's lagged rows one trial after another."""
    return slice(None) if len(block.valid_lags) == 1 else np.argsort(lagged_places(block, lags)[1], kind="stable")


def missing_cells(block: Block, lags: int) -> Floats:
    """1 in the cells of a block's lagged rows that `design` fills, and 0 in the rest."""
    rows, trials = lagged_places(block, lags)
    return lag(np.isnan(block.values).astype(float), trials, rows, Layout(block.values.shape[2], lags))


def accumulate(panel: Panel, lags: int, working: WorkingModel | None = None) -> Moments:
    """The panel's moments given its inputs, in one pass."""
    return accumulate_with_inputs(panel, lags, working).given_inputs()


def accumulate_with_inputs(panel: Panel, lags: int, working: WorkingModel | None = None) -> Moments:
    """The same with the inputs as columns, so that those of several panels add up to one regression on them."""
    moments = panel.total(partial(_block_moments, lags=lags, working=working), lags)
    return moments if working is None else replace(moments, sandwich=working.sandwich)


def gather(panel: Panel, lags: int, working: WorkingModel | None = None) -> Design:
    """All of the panel's lagged rows at once, for solvers that need them in memory."""
    return join(list(designs(panel, lags, working)))


def designs(panel: Panel, lags: int, working: WorkingModel | None = None) -> Iterator[Design]:
    """The panel's lagged rows, a block at a time."""
    return panel.map(partial(design, lags=lags, working=working), lags)


def lagged_places(block: Block, lags: int) -> tuple[Ints, Ints]:
    """The row in the block, and the trial, of each lagged row."""
    rows, trials = np.divmod(np.flatnonzero((block.valid_lags[:, block.own] >= lags).T), len(block.valid_lags))
    return rows + block.own.start, trials


def _block_moments(block: Block, lags: int, working: WorkingModel | None) -> Moments:
    """A block's moments, without forming its lagged rows where they are unweighted and in long runs."""
    if working is None and lags and len(block.valid_lags) == 1 and block.inputs is None:
        rows = np.flatnonzero(block.valid_lags[0, block.own] >= lags)
        rows += block.own.start
        heads = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        if len(rows) > SHIFTED_RUN * len(heads):
            values = (
                _fill(block, lags, None, heads, rows)[0] if _has_gaps(block.values, block.valid_lags) else block.values
            )
            return _shifted_moments(values[0], rows, heads, lags, block.known).with_floor(block.floor)
    return design_with_shocks(block, lags, working).moments()


def _shifted_moments(values: Floats, rows: Ints, heads: Ints, lags: int, known: KnownEdges | None) -> Moments:
    """Unweighted moments from one product for each lag. The other blocks are shifts of those, but for each run's ends.

    `heads` says which of `rows` start a run.
    """
    n, count, first, stop = values.shape[1], float(len(rows)), rows[0], rows[-1] + 1
    level = values[first] + (values[rows[:: len(rows) // 16 + 1]] - values[first]).mean(axis=0)
    centred = values - level
    present, used = centred[first:stop], np.zeros(stop - first)
    used[rows - first] = 1.0
    signs = np.repeat([1.0, -1.0], len(heads))
    if len(heads) > 1:
        centred[np.isnan(centred)] = 0.0  # rows lost to differencing
        present = present * used[:, None]
    shifted = [centred[first - k : stop - k] for k in range(lags + 1)]
    layout = Layout(n, lags)
    targets, past = layout.targets, layout.past
    ends = lag(centred[None], 0, np.append(rows[heads] - 1, rows[heads - 1]), Layout(n, lags - 1))
    scatter = np.empty((layout.width, layout.width))
    scatter[targets] = np.hstack([present.T @ earlier for earlier in shifted])
    scatter[past, targets] = scatter[targets, past].T
    np.matmul(ends.T * signs, ends, out=scatter[past, past])
    for k in range(1, lags + 1):
        scatter[layout.at_lags(k, k), past] += scatter[layout.at_lags(k - 1, k - 1), layout.at_lags(0, lags - 1)]
    shift = np.vstack([used @ shifted[0], (signs @ ends).reshape(lags, n)]).cumsum(axis=0).ravel() / count
    dger(-count, shift, shift, a=scatter.T, overwrite_a=True)
    return Moments(layout, layout.per_column(level) + shift, scatter, count, count, count, known=known)


def _has_gaps(values: Floats, valid_lags: Ints) -> bool:
    return bool(np.isnan(values.sum()) and np.isnan(values[valid_lags >= 0]).any())


def _fill(
    block: Block, lags: int, working: WorkingModel | None, trials: Ints, rows: Ints
) -> tuple[Floats, Floats | None]:
    """The block without gaps and, under a working model, `Design.gap_covariance` for the given rows."""
    missing = np.isnan(block.values)
    if working is None:
        mean = np.where(missing, 0.0, block.values).sum(axis=(0, 1)) / np.maximum((~missing).sum(axis=(0, 1)), 1)
        return np.where(missing, mean, block.values), None
    counted = np.zeros(block.valid_lags.shape, bool)
    counted[trials, rows] = True
    # Trials go end to end: their counts of valid lags keep one from reaching into the next.
    valid_lags = np.minimum(block.valid_lags, np.arange(block.valid_lags.shape[1])).ravel()
    model, n = working.with_lags(max(lags, working.model.lags)).model, block.values.shape[2]
    driven = None
    if block.inputs is not None and working.inputs:
        driven = (flat_inputs(block.inputs) @ working.inputs.coef(working.model.stacked).T).reshape(-1, n)
    values, covariance = fill(
        block.values.reshape(-1, n), valid_lags, model, working.mean, working.scales, counted.ravel(), driven
    )
    kept = model.layout.at_lags(0, lags)
    return values.reshape(block.values.shape), covariance[kept, kept]
