"""The noise model of a fit's residuals: their tails, their volatility, and what these do to the tests."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tvnets.core.arrays import Floats
from tvnets.data.panel import Block, Panel
from tvnets.fitting.coincidences import coincidence_factors, own_errors
from tvnets.fitting.passes import WorkingModel, design, trial_order
from tvnets.fitting.sandwich import NEGLIGIBLE, Squares, past_squares, sandwich_factors
from tvnets.fitting.serial import MOST_ROWS, has_hum, serial_factors
from tvnets.fitting.wandering import wandering
from tvnets.noise.garch import fit_garch
from tvnets.noise.shocks import Residuals, Standardiser, completed, unit_precision, unit_variance
from tvnets.noise.tails import fit_tails, tail_likelihood


@dataclass(frozen=True)
class _Part:
    """What one block gives, with its trials end to end."""

    squares: Squares
    past: Floats
    own: Floats
    residuals: Residuals | None
    first: Floats
    """The errors and the values of its first rows, if the lags were given."""


def with_noise_model(panel: Panel, working: WorkingModel, find_volatility: bool) -> WorkingModel:
    """The working model with the tails and sandwich factors of its own residuals, for rows that fit in memory.

    The volatility's parameters are kept unless `find_volatility`, since they barely depend on the coefficients.
    """
    with_residuals = find_volatility or working.standardiser is not None
    work = partial(_part, replace(working, tails=None), with_residuals, panel.held, MOST_ROWS * panel.lags_given)
    parts = list(panel.map(work, working.model.lags))
    squares, blocks = Squares.joined([part.squares for part in parts]), [p.residuals for p in parts if p.residuals]
    tails = fit_tails(squares.distances, squares.observed, panel.held)
    sandwich = sandwich_factors(squares, _joined([part.past for part in parts]), tails, working.model.precision)
    weights = tails.weights(squares.distances, squares.observed) if tails else np.ones(len(squares.distances))
    coincidences = coincidence_factors(_joined([part.own for part in parts]), weights)
    sandwich = np.maximum(sandwich, coincidences)
    # Series that step in the same rows are as loud together one step apart, which the sum over all lags hides.
    pulsed = np.ix_(panel.pulsed, panel.pulsed)
    sandwich[0][pulsed] = np.maximum(sandwich[0][pulsed], sandwich[1][pulsed])
    first = _joined([part.first for part in parts])
    serial = serial_factors(first[:, 0], first[:, 1], weights)
    sandwich = sandwich if serial is None else sandwich * serial
    working = replace(working, tails=tails, sandwich=sandwich if sandwich.max() > NEGLIGIBLE else None)
    working = replace(working, serial=working.serial or serial is not None or has_hum(first[:, 1]))
    if find_volatility:
        errors = _joined([block.informative for block in blocks])
        if garch := fit_garch(errors):
            working = replace(working, garch=garch, standardiser=Standardiser(garch.rates(errors), garch.df))
    if working.standardiser is None:
        return working

    precision = unit_precision(working.model)
    standardiser, shocks, standardised, log_deviations = _standardised(
        working.standardiser, blocks, precision, panel.held
    )
    if find_volatility and not _is_own(squares, standardised, log_deviations):
        plain = _joined([block.values for block in blocks])
        return replace(working, standardiser=None, wandering=wandering(plain, weights, precision))
    own_tails, n = fit_tails(standardised.distances, standardised.observed, panel.held), len(precision)
    if find_volatility:
        own = own_tails.weights(standardised.distances, standardised.observed) if own_tails else np.ones(len(shocks))
        working = replace(working, wandering=wandering(shocks, own, precision))
    efficiencies = [found.efficiency(n) if found else 1.0 for found in (tails, own_tails)]
    factors = np.maximum(sandwich_factors(standardised, None, own_tails, precision), coincidences)
    factors *= efficiencies[0] / efficiencies[1] * (1.0 if serial is None else serial[1])
    return replace(
        working, standardiser=replace(standardiser, tails=own_tails), sandwich=np.vstack([sandwich, factors])
    )


def _part(working: WorkingModel, with_residuals: bool, held: tuple[int, ...], rows: int, block: Block) -> _Part:
    model, order = working.model, trial_order(block, working.model.lags)
    lagged = design(block, model.lags, working)
    values, filled = lagged.values[order], None if lagged.filled is None else lagged.filled[order]
    errors, own = model.residuals(values), own_errors(values, np.einsum("kii->ki", model.coef).copy(), working.mean)
    first = np.stack([errors[:rows], values[:rows, lagged.layout.targets]], axis=1)
    if filled is not None:
        own[filled], first[:, 0][filled[:rows]] = np.nan, 0.0
    return _Part(
        Squares.of(errors, filled, model.precision, held),
        past_squares(values, working.mean, working.scales),
        own,
        Residuals.of(errors, values, filled, model) if with_residuals else None,
        first,
    )


def _standardised(
    standardiser: Standardiser, blocks: list[Residuals], precision: Floats, held: tuple[int, ...]
) -> tuple[Standardiser, Floats, Squares, Floats]:
    """The standardiser with its units, its shocks and their squares, and the sum of each row's log deviations."""
    deviations = _joined([replace(standardiser, units=1.0).deviations(block) for block in blocks])
    shocks, filled = _joined([block.values for block in blocks]) / deviations, None
    if any(block.filled is not None for block in blocks):
        filled = _joined([np.zeros(b.values.shape, bool) if b.filled is None else b.filled for b in blocks])
    units = unit_variance(shocks, filled)
    logs = np.log(deviations * units)
    shocks = completed(shocks / units, filled, precision)
    squares = Squares.of(shocks, filled, precision, held)
    logs[:, held] = 0.0
    totals = (logs if filled is None else logs * ~filled).sum(axis=1)
    return replace(standardiser, units=units), shocks, squares, totals


def _is_own(plain: Squares, standardised: Squares, log_deviations: Floats) -> bool:
    """Whether the rows are likelier with a volatility for each series than with one for all.

    They are not where all series share it, or mix a few volatile sources. Dividing would then only blur their links.
    """
    shared = np.exp(2 * log_deviations / np.maximum(plain.observed, 1))
    own = tail_likelihood(standardised.distances, plain.observed)
    return own > tail_likelihood(plain.distances / shared, plain.observed)  # the two have the same Jacobian


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
