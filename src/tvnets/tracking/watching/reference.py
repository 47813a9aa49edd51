"""Healthy rows, as a model and limits for each mode of operation. The limits come from rows that a fit has not seen."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import numpy as np
from scipy.special import ndtri

from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import lag
from tvnets.core.errors import DataError
from tvnets.core.layout import Layout
from tvnets.core.linalg import inverse_root
from tvnets.core.model import Estimate, Model
from tvnets.core.moments import Moments
from tvnets.core.wording import listed
from tvnets.data.inputs import Inputs
from tvnets.data.panel import Panel
from tvnets.fitting.lags import search_limit
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT
from tvnets.preprocessing.input_forms import for_series, forms_with_inputs
from tvnets.preprocessing.transforms import apply_transforms, are_automatic, choose_transforms, rows_lost
from tvnets.solvers.lag_order import choose_lags
from tvnets.solvers.subset import fit_subset
from tvnets.tracking.settings import FALSE_ALARM_EVERY, Settings
from tvnets.tracking.watching.calibration import TAIL, calibrated
from tvnets.tracking.watching.distances import Fit, Mode
from tvnets.tracking.watching.limits import RESOLUTION
from tvnets.tracking.watching.reference_inputs import ReferenceInputs
from tvnets.tracking.watching.sensors import Sensors

FOLDS = 5
LEAST_ROWS = 20 * FOLDS
RIDGE = 1e-3  # relations that hold almost exactly are the best witnesses of a fault, so whitening keeps them
WILD = GAUSSIAN_LIMIT / (-2 * ndtri(TAIL))  # widths of the middle 98% of a series: no normal one goes so far


@dataclass(frozen=True)
class Reference:
    names: tuple[Hashable, ...]
    forms: tuple[str, ...]
    modes: tuple[Mode, ...]
    sensors: Sensors
    digest: str
    """Of the rows, by which a checkpoint knows its reference."""
    inputs: ReferenceInputs | None = None

    @classmethod
    def of(
        cls,
        names: tuple[Hashable, ...],
        tables: Sequence[tuple[Floats, Ints]],
        settings: Settings,
        inputs: Sequence[Inputs] = (),
    ) -> Self:
        """From each mode's untransformed rows and their valid lags, and its `inputs` if there are any."""
        for values, _ in tables:
            _check(names, values)
        most, own = int(np.argmax([len(v) for v, _ in tables])), for_series(settings.transform, names, settings.inputs)
        (longest, valid_lags), driving = tables[most], None
        forms = choose_transforms(longest, own, names, valid_lags)
        if inputs:
            automatic, input_names, raw = are_automatic(own, names, None), inputs[0].names, inputs[most].values[0]
            forms, input_forms = forms_with_inputs(
                longest, raw, valid_lags, forms, automatic, settings.transform, input_names, {}
            )
        rows = [apply_transforms(values, forms) for values, _ in tables]
        if inputs:
            parts = [(v, each.values[0], lags) for v, each, (_, lags) in zip(rows, inputs, tables, strict=True)]
            driving = ReferenceInputs.of(input_names, input_forms, parts)
            rows = [driving.left_of(*part) for part in parts]
        modes = tuple(_mode(v, lags - rows_lost(forms), settings) for v, (_, lags) in zip(rows, tables, strict=True))
        digest = sha256(b"".join(np.nan_to_num(values).tobytes() for values, _ in tables)).hexdigest()[:12]
        return cls(names, forms, modes, Sensors.after([values for values, _ in tables], healthy=True), digest, driving)

    def columns(self, names: tuple[Hashable, ...]) -> Ints:
        """Where its series are among a stream's. Where either side has no names, they go by position."""
        places = {name: k for k, name in enumerate(names)}
        if not (lacking := [name for name in self.names if name not in places]):
            return np.array([places[name] for name in self.names])
        if len(names) == len(self.names) and tuple(range(len(names))) in (names, self.names):
            return np.arange(len(names))
        raise DataError(f"The reference has {listed(lacking)}, which the data lacks. Give both the same series.")


def _check(names: tuple[Hashable, ...], values: Floats) -> None:
    if len(values) < LEAST_ROWS:
        raise DataError(f"A reference has {len(values):,} rows, and needs at least {LEAST_ROWS} to set its limits.")
    if len(empty := np.flatnonzero(np.isnan(values).all(axis=0))):
        raise DataError(f"A reference has no value of {listed(names[k] for k in empty)}. Leave that out of it.")


def _mode(values: Floats, valid_lags: Ints, settings: Settings) -> Mode:
    values = np.where(valid_lags[:, None] < 0, np.nan, values)
    # A logger's error code would swamp the fit. It stays among the held-out rows, where it is one value of many.
    low, high = np.nanquantile(values, [TAIL, 1 - TAIL], axis=0)
    usual = np.where((high > low) & (np.abs(values - (low + high) / 2) > WILD * (high - low)), np.nan, values)
    mean = np.nanmean(usual, axis=0)
    unit = np.maximum(np.nanstd(usual, axis=0), RESOLUTION * np.where(mean == 0, RESOLUTION, np.abs(mean)))
    values = (values - mean) / unit
    layout, rows, lagged = _lagged((usual - mean) / unit, valid_lags, settings)
    fit, estimate = _fit(lagged, layout, settings.fdr)
    held_out = []
    for fold in np.array_split(np.arange(len(rows)), FOLDS):
        rest, _ = _fit(np.delete(lagged, fold, axis=0), layout, settings.fdr, estimate)
        block = slice(rows[fold[0]] - layout.lags, rows[fold[-1]] + 1)
        found = rest.departures(values[block], valid_lags[block] <= 0, rest.blank_past())
        held_out.append(found[rows[fold] - block.start])
    every = settings.false_alarm_every if settings.false_alarm_every < np.inf else FALSE_ALARM_EVERY
    return calibrated(mean, unit, fit, np.concatenate(held_out), 1 / every)


def _lagged(values: Floats, valid_lags: Ints, settings: Settings) -> tuple[Layout, Ints, Floats]:
    """The rows that have a past at the best order, and those lagged, with their gaps interpolated."""
    steps, seen = np.arange(len(values)), ~np.isnan(values)
    filled = np.column_stack([np.interp(steps, steps[k], own[k]) for own, k in zip(values.T, seen.T, strict=True)])

    def at(lags: int) -> tuple[Layout, Ints, Floats]:
        layout, rows = Layout(values.shape[1], lags), np.flatnonzero((valid_lags >= lags) & seen.any(axis=1))
        if len(rows) < LEAST_ROWS // 2:
            raise DataError(f"Only {len(rows)} rows of a reference have an unbroken past. Give longer stretches.")
        return layout, rows, lag(filled[None], 0, rows, layout)

    if settings.lags is not None:
        return at(settings.lags)
    layout, _, lagged = at(search_limit(Panel.of(filled, valid_lags.astype(np.int32)), settings.max_lags))
    return at(choose_lags(Moments.of(lagged, layout)))


def _fit(lagged: Floats, layout: Layout, fdr: float, start: Estimate | None = None) -> tuple[Fit, Estimate]:
    estimate, present = fit_subset(Moments.of(lagged, layout), fdr, start), lagged[:, layout.targets]
    sparse, centre = estimate.model, present.mean(axis=0)
    whiten = _whitening(sparse.residuals(lagged))
    return Fit(
        Model(sparse.coef, sparse.intercept, whiten @ whiten.T), centre, whiten, _whitening(present - centre)
    ), estimate


def _whitening(values: Floats) -> Floats:
    """The symmetric inverse root of the correlations, so that each whitened column still stands for its series."""
    size = np.maximum(np.sqrt((values**2).mean(axis=0)), RESOLUTION)
    correlation = (values / size).T @ (values / size) / len(values)
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(inverse_root(correlation, RIDGE) / size[:, None])
