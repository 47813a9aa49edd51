"""Each state's network, fitted on its rows as any other is, and the edges in which two states differ."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tvnets.changepoint.changes import find_changes
from tvnets.core.arrays import Floats
from tvnets.core.events import Change
from tvnets.core.progress import steps
from tvnets.data.panel import Panel
from tvnets.fitting.em import RobustFit, fit_em
from tvnets.fitting.factors import Solver, factor_free_moments
from tvnets.switching.labelling import drawn


def fit_states(panel: Panel, probabilities: Floats, lags: int, solver: Solver) -> list[RobustFit]:
    """A row of another state may be the past of one of this state's, but has no equation."""
    states, n, without = drawn(probabilities), probabilities.shape[1], np.minimum(panel.valid_lags, lags - 1)
    panels = (replace(panel, valid_lags=np.where(states == k, panel.valid_lags, without)) for k in range(n))
    return [fit_em(rows, lags, solver) for rows in steps(panels, "Fitting states", n)]


def differences(row: int, pair: list[RobustFit], fdr: float, factors: int) -> list[Change]:
    """From the first fit to the second, as changes at `row`."""
    moments = [factor_free_moments(fit.moments, fit.estimate, factors) if factors else fit.moments for fit in pair]
    return find_changes(row, [fit.estimate.model for fit in pair], moments, fdr)
