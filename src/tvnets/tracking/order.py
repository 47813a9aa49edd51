"""How far back a stream's model looks: its series' own filters and its lags. Also its number of factors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tvnets.core.arrays import Bools, Floats
from tvnets.core.linalg import JITTER
from tvnets.core.moments import Moments
from tvnets.data.panel import Panel
from tvnets.fitting.delays import RoughResiduals
from tvnets.fitting.factors import choose_factors, default_solver
from tvnets.fitting.lags import delay_limit, order_with_delay, search_limit
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.fitting.serial import serial_factors
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.series_stats import Sample
from tvnets.preprocessing.slower import find_spacings
from tvnets.preprocessing.transforms import orders_of
from tvnets.solvers.lag_order import pick_coefficients
from tvnets.tracking.cleaning import FILLED, RECORDING, VALID_LAGS, VALUE, WEIGHT, Cleaner
from tvnets.tracking.inputs import fit_response
from tvnets.tracking.reselection import LEAST_ROWS, Rows
from tvnets.tracking.settings import Settings
from tvnets.tracking.volatility import discounted

ROWS_PER_LAG = 16  # in a recording: taking out its level mimics deep lags where it is short
SERIAL_ROUNDS = 3  # fits: without edges, with the strong ones, and with all


@dataclass
class OrderSearch:
    """On the buffer's `rows`. Each method takes a cleaner that holds them."""

    rows: Rows
    recipe: Recipe
    settings: Settings
    breaks: tuple[int, ...]
    """The rows of those that alarms have found. They mimic a long past, and a filter for it would hide the next."""

    def prewhitening(self, cleaner: Cleaner, values: Floats) -> Prewhitening | None:
        """For `values`, without the cells that the cleaner left out."""
        if cleaner.exogenous:
            values = np.where(cleaner.rows.held[:, WEIGHT, None] > 0, values, np.nan)  # 0 where an input is missing
            response, rows = fit_response(values, cleaner.exogenous.columns.held[:, 0]), np.arange(len(values))
            values = response.left_locally(rows, values - response.at(rows))[0]
        panel = _panel(np.where((cleaner.cells.held[:, FILLED] > 0) | self._slower, np.nan, values), cleaner)
        breaks = [row - self.rows.first for row in self.breaks if row > self.rows.first]
        found = choose_prewhitening(panel, self.settings.max_lags, breaks + self._recordings)
        # A new recording's level is not known in time, so the filters must remove levels too.
        return choose_prewhitening(panel, self.settings.max_lags) if found and self._recordings else found

    def order(self, cleaner: Cleaner, prewhitened: bool) -> tuple[int, int]:
        """The lags and the number of factors. As in a table, `prewhitened` rows may need more than were given."""
        lags, factors = self.settings.lags, self.settings.factors
        if factors is None:
            lagged = cleaner.lagged(cleaner.oldest, cleaner.stop, 0)
            factors = choose_factors(lagged.moments()) if len(lagged.rows) >= LEAST_ROWS else 0
        if lags is None or prewhitened:
            lags = max(self._lags(cleaner), lags or 0)
        return lags, min(factors, max(len(cleaner.series) - 2, 0))

    def serial(self, cleaner: Cleaner, factors: int) -> Floats | None:
        """The `serial_factors` under the lags that were given.

        False edges would absorb the autocorrelation that shows them to be false, so the first fit has no edge.
        """
        if self.settings.lags is None:
            return None
        lagged = cleaner.lagged(cleaner.oldest, cleaner.stop, self.settings.lags)
        found = np.full((2, lagged.n_series, lagged.n_series), 1 / JITTER) if len(lagged.rows) >= LEAST_ROWS else None
        for _ in range(SERIAL_ROUNDS):
            if found is None:
                break
            model = default_solver(self.settings.fdr, factors)(discounted(lagged, found), None).model.whole
            errors = model.residuals(lagged.values) * (lagged.cells[:, FILLED] == 0)
            found = serial_factors(errors, lagged.cells[:, VALUE], lagged.weights)
        return found

    def _lags(self, cleaner: Cleaner) -> int:
        if self._slower.all():
            return 1
        panel, max_lags = _panel(cleaner.cells.held[:, VALUE, ~self._slower], cleaner), self.settings.max_lags
        limit, moments = search_limit(panel, max_lags), partial(self._moments, cleaner)
        if not max_lags and self._recordings:
            limit = min(limit, max(panel.n_rows // (len(self._recordings) * ROWS_PER_LAG), 2))
        usable = (panel.valid_lags[0] >= limit) & (cleaner.rows.held[:, WEIGHT] > 0)
        if limit <= 1 or np.count_nonzero(usable) < LEAST_ROWS:
            return 1
        known = cleaner.known and cleaner.known.subset(np.flatnonzero(~self._slower))
        panel = replace(panel, known=known)
        if cleaner.exogenous:
            panel = replace(panel, inputs=cleaner.exogenous.columns.held[None], valid_lags=panel.valid_lags * usable)
        coef, most = pick_coefficients(moments(limit)), delay_limit(panel, max_lags)
        return order_with_delay(RoughResiduals.of(panel, coef), coef, most, moments) or len(coef)

    def _moments(self, cleaner: Cleaner, lags: int) -> Moments:
        moments = discounted(cleaner.lagged(cleaner.oldest, cleaner.stop, lags))
        return moments.subset(np.flatnonzero(~self._slower)) if self._slower.any() else moments

    @cached_property
    def _slower(self) -> Bools:
        """As in a table, slower series have no say in the order."""
        spacings = find_spacings(Sample.of(self.rows.values, self.rows.valid_lags))
        return np.asarray((spacings > 1) & (orders_of(self.recipe.forms) == 0))[self.recipe.kept]

    @cached_property
    def _recordings(self) -> list[int]:
        return list(np.flatnonzero(self.rows.boundaries == RECORDING).tolist())


def _panel(values: Floats, cleaner: Cleaner) -> Panel:
    return Panel.of(values, np.minimum(cleaner.rows.held[:, VALID_LAGS], np.arange(len(values))).astype(np.int32))
