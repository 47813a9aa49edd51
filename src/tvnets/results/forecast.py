"""Predictions, forecasts and filled gaps, in the user's units."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import whole_number
from tvnets.core.design import lag
from tvnets.core.errors import DataError
from tvnets.core.model import Estimate, Model
from tvnets.core.wording import listed
from tvnets.data.clock import rows_since
from tvnets.data.limits import check_memory
from tvnets.data.panel import MARGIN
from tvnets.fitting.posterior import Posterior
from tvnets.fitting.whole_model import WholeModel
from tvnets.noise.garch import Garch
from tvnets.noise.imputation import fill
from tvnets.noise.shocks import Residuals
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.restoring import bridge, undo
from tvnets.preprocessing.transforms import orders_of, rows_lost
from tvnets.results.context import TAIL_ROWS, Context
from tvnets.results.future import future_times
from tvnets.results.history import History, given_inputs, running_mean
from tvnets.results.significance import Z_95
from tvnets.results.systems import moving_average

MOST_BEHIND = 64  # missing last rows that widen a series' interval
EXACT_STEPS = 3  # of a forecast, for which the error of the slopes is exact


def predict(whole: WholeModel, context: Context, data: Any, inputs: Any = None) -> Any:
    """Each row as expected from the rows before it. NaN where a value that it depends on by an edge is lacking."""
    history, columns = History.of(context, data, inputs)
    recipe, deterministic, model = history.recipe, history.deterministic(), whole.short
    levels = history.levels(deterministic, causal=True)
    values = history.transformed[..., recipe.kept] - deterministic
    under = partial(one_step, sparse=whole.estimate.model.whole, values=values, valid_lags=history.valid_lags)
    expected = under(model, levels=levels) + history.driven(whole.short_input_coef, causal=True)
    if whole.model is not model:  # a row whose past is too short for the slow effects does without them
        driven = history.driven(whole.input_coef, causal=True)
        short = (history.valid_lags[..., None] < whole.model.lags) | np.isnan(driven)
        expected = np.where(short, expected, under(whole.model, levels=levels) + driven)
    transformed = _all_series(recipe, expected + deterministic + levels)
    transformed[history.valid_lags < model.lags] = np.nan
    raw = undo(transformed, _earlier(history.raw, 1), _earlier(history.raw, 2), recipe.forms)
    _relate(recipe, raw, raw=True)
    return _like(data, raw, history, columns, context)


def one_step(model: Model, sparse: Model, values: Floats, valid_lags: Ints, levels: Floats | float = 0.0) -> Floats:
    """Predict (trials, rows, series) less each row's `levels`, with NaN where `sparse` needs a value that is lacking.

    A value that has only weak effects is taken to be the mean of those before it.
    """
    expected, missing = model.intercept + np.zeros(values.shape), np.isnan(values)
    lacking = np.broadcast_to(valid_lags[..., None] < model.lags, values.shape).copy()
    filled = np.where(missing, running_mean(values, causal=True), values) if missing.any() else values
    edges = np.pad(sparse.coef != 0, ((0, model.lags - sparse.lags), (0, 0), (0, 0)))
    for back, (coef, needed) in enumerate(zip(model.coef, edges, strict=True), 1):
        expected[:, back:] += (filled[:, :-back] - np.broadcast_to(levels, values.shape)[:, back:]) @ coef.T
        holes = missing[:, :-back].any(axis=2) & (valid_lags[:, back:] >= model.lags)
        lacking[:, back:][holes] |= missing[:, :-back][holes].astype(float) @ needed.T > 0
    expected[lacking] = np.nan
    return expected


def fitted_errors(estimate: Estimate, context: Context, model: Model, input_coef: Floats | None) -> Floats:
    """A model's one-step errors in the kept rows that a network describes, as (rows, series)."""
    history = History.of_tail(context, *(context.span or ()))
    values = history.analysed()
    expected = one_step(model, estimate.model.whole, values, history.valid_lags) + history.driven(input_coef)
    return np.asarray(values[0] - expected[0])


def impute(whole: WholeModel, context: Context, data: Any, inputs: Any = None) -> Any:
    """The data with each missing cell replaced by its mean, given all the observed ones."""
    history, columns = History.of(context, data, inputs)
    return _like(data, _filled(whole, history, history.baseline())[1], history, columns, context)


def forecast(whole: WholeModel, context: Context, steps: int, data: Any = None, inputs: Any = None) -> pd.DataFrame:
    """The next rows after `data`, or after the fitted rows, with 95% intervals."""
    model, steps, n = whole.model, whole_number("steps", steps, 1), len(context.names)
    check_memory(128.0 * steps * n, f"A forecast of {steps:,} steps", "Ask for fewer.")
    start = context.n_rows - max(TAIL_ROWS, model.lags + MARGIN)
    history = History.of_tail(context, start) if data is None else History.of(context, data, optional=True)[0].last()
    history, ahead = _inputs_ahead(whole, context, history, steps, inputs)
    recipe, rows = history.recipe, history.raw.shape[1]
    if rows - history.starts[-1] < model.lags + rows_lost(recipe.forms) or (
        ahead is not None and np.isnan(ahead).any()
    ):
        whole = whole.without_slow_effects()
        model = whole.model
    needed = model.lags + rows_lost(recipe.forms)
    if rows - history.starts[-1] < needed:
        raise DataError(f"A forecast needs the last {needed} rows of one recording. Pass more as data=.")
    if needed and (unbroken := history.raw_valid_lags[0, -1] + 1) < needed:  # what a gap in time hides is missing
        raw = np.where(np.arange(rows)[:, None] < rows - unbroken, np.nan, history.raw)
        history = replace(history, raw=raw, raw_valid_lags=rows_since(history.starts, rows)[None])
    times = future_times(*((context.times, steps, context.n_rows) if data is None else (history.times, steps, rows)))
    baseline = history.baseline(times)
    values, raw = _filled(whole, history, baseline[:, :rows])

    with np.errstate(over="ignore", invalid="ignore"):  # an unstable network's forecast may outgrow every number
        effects = whole.input_coef
        driven = np.zeros((steps, 1)) if ahead is None or effects is None else ahead[:, : effects.shape[1]] @ effects.T
        path = _mean_path(model, values[0], driven)
        forcings, path = _coefficient_errors(whole, path, ahead), path[model.lags :] + baseline[0, rows:]
        mean = _in_raw_units(recipe, _all_series(recipe, path), raw[0])
        present = _present_volatility(Garch.from_settings(whole.estimate.settings), whole, history, values)
        low, high = _interval(model, recipe, mean, history.raw[0], present, forcings)
    table = {"time": times.repeat(n), "series": context.labels[np.tile(np.arange(n), steps)], "mean": mean.ravel()}
    return pd.DataFrame(table | {"low": low.ravel(), "high": high.ravel()})


def _inputs_ahead(
    whole: WholeModel, context: Context, history: History, steps: int, inputs: Any
) -> tuple[History, Floats | None]:
    """The inputs' columns in the next rows. `inputs` may begin with the rows of a history that has none."""
    if inputs is None and not context.inputs:
        return history, None
    if inputs is None and context.inputs:
        raise DataError(
            f"A forecast needs the future values of the inputs ({listed(context.inputs.names)}). Pass a table with a "
            "row for each step, as inputs=."
        )
    future, rows = given_inputs(context, inputs), history.raw.shape[1]
    assert history.inputs is not None and whole.input_coef is not None and whole.short_input_coef is not None
    if np.isnan(history.inputs).all() and len(future) >= rows + steps:
        history, future = replace(history, inputs=future[None, :rows]), future[rows:]
    if len(future) < steps or np.isnan(future[:steps]).any():
        complete = int((~np.isnan(future).any(axis=1)).cumprod().sum())
        raise DataError(
            f"A forecast of {steps:,} steps needs every input in {steps:,} rows, and `inputs` has {complete:,}."
        )
    assert context.inputs and history.recipe.inputs
    for k, form in enumerate(history.recipe.inputs.forms):
        if form.startswith("log") and (low := future[:steps, k].min()) <= 0:
            raise DataError(f"Input {context.inputs.names[k]!r} falls to {low:g}, which has no log. Give its levels.")
    ahead = history.input_columns(whole.input_coef.shape[1], future[:steps])[0, rows:]
    if np.isnan(ahead[:, : whole.short_input_coef.shape[1]]).any():
        raise DataError(
            "The forecast also depends on the inputs in the last rows before it, which lack some. Pass data= with the "
            "inputs among its columns, or begin `inputs` with a row for each of its rows."
        )
    return history, ahead


def _mean_path(model: Model, values: Floats, driven: Floats) -> Floats:
    """The last `lags` of these rows, and those that follow if no shock comes. `driven` has a row for each step."""
    steps = len(driven)
    path = np.vstack([values[len(values) - model.lags :], np.zeros((steps, model.n_series))])
    for step in range(steps):
        path[step + model.lags] = (
            model.intercept + driven[step] + model.stacked @ path[step : step + model.lags][::-1].ravel()
        )
    return path


def _coefficient_errors(whole: WholeModel, path: Floats, inputs: Floats | None) -> Floats:
    """The errors of the coefficients along a mean path, as independent shocks that push at every step.

    Each row gives one's size at each step, in units of an innovation: the intercept's, and then the slopes'.
    A published method has none, so that its intervals are the textbook's.
    """
    kept, lags = whole.estimate.residuals, whole.model.lags
    steps = len(path) - lags
    if kept is None or kept.published or not np.isfinite(path).all():
        return np.zeros((0, steps))
    past = np.hstack([path[:steps, :0], *(path[lags - back : -back] for back in range(1, lags + 1))])
    leverages = Posterior.of(whole).leverages(past, inputs)
    # The path soon settles, so the directions of its first steps hold nearly all of the rest.
    directions = np.linalg.qr(leverages[:EXACT_STEPS].T)[0]
    return np.vstack([np.full(steps, kept.rows**-0.5), (leverages @ directions).T])


def _in_raw_units(recipe: Recipe, transformed: Floats, before: Floats) -> Floats:
    """Undo the transforms of the rows that follow the raw rows `before`."""
    raw = np.vstack([np.full((2, transformed.shape[1]), np.nan), before[-2:], transformed])[-len(transformed) - 2 :]
    for step in range(len(transformed)):
        raw[step + 2] = undo(transformed[step], raw[step + 1], raw[step], recipe.forms)
    _relate(recipe, raw, raw=True)
    return raw[2:]


def _present_volatility(
    garch: Garch | None, whole: WholeModel, history: History, values: Floats
) -> tuple[Floats, float] | None:
    """The next innovations' variances, as multiples of the usual ones, and their persistence. None if it is steady.

    It looks back no further than the rows that a result keeps, so passing the fitted rows as `data` changes nothing.
    """
    if garch is None:
        return None
    model, driven = whole.model, history.driven(whole.input_coef)[0]
    reach = model.lags + rows_lost(history.recipe.forms)
    rows = np.arange(max(values.shape[1] - TAIL_ROWS, history.starts[-1]) + reach, values.shape[1])
    rows = rows[(history.valid_lags[0, rows] >= model.lags) & ~np.isnan(driven[rows, 0])]
    lagged, filled = lag(values, 0, rows, model.layout), np.isnan(history.transformed[0, rows][:, history.recipe.kept])
    errors = Residuals.of(model.residuals(lagged) - driven[rows], lagged, filled, model).informative
    return garch.next_variances(errors), garch.persistence


def _interval(
    model: Model, recipe: Recipe, mean: Floats, before: Floats, present: tuple[Floats, float] | None, forcings: Floats
) -> tuple[Floats, Floats]:
    """Normal in levels, or in logs for series whose steps are relative."""
    relative = np.array([form.startswith(("log", "pct")) for form in recipe.forms])
    relative[[aside.series for aside in recipe.aside if aside.raw]] = False
    # A series whose last values are missing is further ahead of what is known of it.
    behind = np.isnan(before[: -MOST_BEHIND - 1 : -1]).cumprod(axis=0).sum(axis=0)
    steps, terms = (
        len(mean) + int(behind.max()),
        partial(_variance_terms, model, recipe, np.where(relative, mean[0], 1)),
    )
    impact = np.linalg.cholesky(model.covariance)  # of independent shocks
    usual = terms(impact, steps)
    variance = np.cumsum(usual, axis=0)
    if present:
        # The innovations k steps after the next keep the share persistenceᵏ of the present covariance's excess.
        ratios, persistence = present
        excess = terms(impact * np.sqrt(ratios)[:, None], steps) - usual
        variance += list(accumulate(excess, lambda earlier, term: persistence * earlier + term))
    variance = np.take_along_axis(variance, np.arange(len(mean))[:, None] + behind, axis=0)
    half = Z_95 * np.sqrt(variance + sum(terms(impact, len(mean), forcing) for forcing in forcings))
    ends = [np.where(relative, mean * np.exp(half * relative * sign), mean + half * sign) for sign in (-1, 1)]
    return np.minimum(ends[0], ends[1]), np.maximum(ends[0], ends[1])


def _earlier(values: Floats, rows: int) -> Floats:
    shifted = np.full(values.shape, np.nan)
    shifted[:, rows:] = values[:, :-rows]
    return shifted


def _all_series(recipe: Recipe, kept: Floats, offsets: bool = True) -> Floats:
    """Add the series that were set aside, on the last axis. Without `offsets`, only what moves with the kept ones."""
    values = np.zeros((*kept.shape[:-1], len(recipe.forms)))
    values[..., recipe.kept] = kept
    _relate(recipe, values, raw=False, offsets=offsets)
    return values


def _relate(recipe: Recipe, values: Floats, raw: bool, offsets: bool = True) -> None:
    """Work out, in place, the series that follow from others in raw units, or else in transformed ones."""
    for aside in reversed(recipe.aside):
        if aside.raw == raw:
            values[..., aside.series] = (aside.offset if offsets else 0) + values[..., aside.sources] @ aside.weights


def _filled(whole: WholeModel, history: History, baseline: Floats) -> tuple[Floats, Floats]:
    """The analysed series as the model sees them, and all raw series, both with their gaps filled."""
    model, recipe, raw = whole.model, history.recipe, history.raw.copy()
    values = history.transformed[..., recipe.kept] - baseline
    if not (np.isnan(raw).any() or np.isnan(values[history.valid_lags >= 0]).any()):
        return values, raw
    mean, scales = _first_guess(model, values)
    trials = zip(values, history.valid_lags.clip(min=-1), np.nan_to_num(history.driven(whole.input_coef)), strict=True)
    values = np.array([fill(trial, past, model, mean, scales, driven=driven)[0] for trial, past, driven in trials])
    transformed = _all_series(recipe, values + baseline)
    for trial, j in np.argwhere(np.isnan(raw).any(axis=1)):
        raw[trial, :, j] = bridge(
            raw[trial, :, j], transformed[trial, :, j], history.raw_valid_lags[trial], recipe.forms[j]
        )
    for aside in reversed(recipe.aside):
        if aside.raw:
            related, given = aside.offset + raw[..., aside.sources] @ aside.weights, history.raw[..., aside.series]
            raw[..., aside.series] = np.where(np.isnan(given), related, given)
    if orders_of(recipe.forms).any():  # the steps that bridge a gap know more than those expected of it
        bridged = replace(history, raw=raw).transformed[..., recipe.kept] - baseline
        values = np.where(np.isnan(bridged), values, bridged)
    return values, raw


def _first_guess(model: Model, values: Floats) -> tuple[Floats, Floats]:
    """Each series' mean and standard deviation, for cells that have no past. An empty series gets the model's."""
    rows = values.reshape(-1, model.n_series)
    count = np.count_nonzero(~np.isnan(rows), axis=0)
    mean = np.nansum(rows, axis=0) / count.clip(min=1)
    if not count.all():
        steady = np.linalg.lstsq(np.eye(model.n_series) - model.coef.sum(axis=0), model.intercept)[0]
        mean = np.where(count > 0, mean, steady)
    variance = np.nansum((rows - mean) ** 2, axis=0) / count.clip(min=1)
    return mean, np.sqrt(np.maximum(variance, model.covariance.diagonal()))


def _variance_terms(
    model: Model, recipe: Recipe, size: Floats, impact: Floats, steps: int, forcing: Floats | None = None
) -> Floats:
    """What each step adds to the forecast errors' variances, in levels or logs: diag(Ψₕ Σ Ψₕᵀ).

    Σ is `impact` times its transpose, and Ψ sums Φ once per difference. `size` turns errors in logs into raw
    units, for a total whose parts were logged. With a `forcing`, as in `moving_average`, each step has the whole
    variance that those shocks give it.
    """
    n, orders = model.n_series, orders_of(recipe.forms)
    noise = np.zeros(len(orders))
    noise[[aside.series for aside in recipe.aside]] = [aside.noise for aside in recipe.aside]
    related = [aside.series for aside in recipe.aside if aside.raw]
    once, twice, variances = np.zeros((n + 1, len(orders))), np.zeros((n + 1, len(orders))), []
    for step, (analysed,) in enumerate(moving_average(model.coef[None], impact[None], steps, forcing)):
        response = np.vstack([_all_series(recipe, analysed.T, offsets=False), noise * (step == 0 and forcing is None)])
        once += response
        twice += once
        errors = np.where(orders == 0, response, np.where(orders == 1, once, twice))
        in_raw_units = errors * size
        _relate(recipe, in_raw_units, raw=True, offsets=False)
        errors[:, related] = in_raw_units[:, related]
        variances.append((errors**2).sum(axis=0))
    return np.array(variances)


def _like(data: Any, values: Floats, history: History, columns: Ints, context: Context) -> Any:
    """(trials, rows, series) in the shape, column order and kind of container that the data came in."""
    order = np.argsort(columns)
    values = values[..., order]
    if isinstance(data, np.ndarray):
        return values.reshape(*data.shape[:-1], -1)
    if isinstance(data, list | tuple) and all(np.ndim(part) == 2 for part in data):
        parts = np.split(values.reshape(-1, len(order)), np.cumsum([len(part) for part in data])[:-1])
        spans = np.split(np.arange(len(history.times)), history.starts[1:])
        return [
            part if isinstance(given, np.ndarray) else pd.DataFrame(part, history.times[span], context.labels[order])
            for given, part, span in zip(data, parts, spans, strict=True)
        ]
    times = history.times[np.tile(np.arange(len(history.times)), len(values))]
    frame = pd.DataFrame(values.reshape(len(times), -1), times, context.labels[order])
    if isinstance(data, pd.DataFrame) and data.shape == frame.shape:
        frame.columns = data.columns
        if len(history.starts) > 1 and isinstance(data.index, pd.MultiIndex):
            frame.index = data.index
        elif times.is_unique and data.index.is_unique and data.index.isin(times).all():
            return frame.loc[data.index]  # rows that came newest first go back that way
    return frame
