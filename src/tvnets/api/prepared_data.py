"""What every batch verb does first: read and preprocess the data, and choose lags and factors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tvnets.api.options import Data, SharedOptions
from tvnets.core.arrays import Floats
from tvnets.core.errors import DataError
from tvnets.core.known_edges import KnownEdges
from tvnets.core.model import Estimate, Model
from tvnets.core.own_filter import OwnFilter
from tvnets.core.threads import use_workers
from tvnets.data.limits import check_size
from tvnets.data.panel import Panel
from tvnets.data.table import Table
from tvnets.estimators.registry import Method
from tvnets.fitting.band_edges import BandEdges
from tvnets.fitting.em import RobustFit, fit_em
from tvnets.fitting.factors import choose_factors, default_solver, leading_share
from tvnets.fitting.gains import UNLIKE, Gains
from tvnets.fitting.hum import HUM_NOTE, HumFree
from tvnets.fitting.lags import choose_order, input_order, search_limit
from tvnets.fitting.own_lags import choose_prewhitening
from tvnets.fitting.passes import WorkingModel, accumulate
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.fitting.reporting import as_reported
from tvnets.fitting.slow_band import SLOW_BAND_NOTE, SlowBand
from tvnets.io.inputs import table_with_inputs
from tvnets.preprocessing.input_forms import inputs_note
from tvnets.preprocessing.notes import named
from tvnets.preprocessing.prepare import PreprocessedTable, prepare
from tvnets.preprocessing.spectral_lines import find_hums
from tvnets.results.context import Context

DOMINANT = 0.3  # share of the variance from which one factor is pointed out, given at least 10 series
RESCALED = (
    "The recordings differ in size, as they would in unlike units. Each was multiplied by one factor, to the size "
    "of the last. That changes no edge's weight."
)


@dataclass(frozen=True)
class PreparedData:
    """A preprocessed table, with the lag order and the number of factors that were given or chosen for it."""

    preprocessed: PreprocessedTable
    options: SharedOptions
    lags: int
    factors: int
    notes: tuple[str, ...]
    panel: Panel
    """What the methods see: the preprocessed rows, after any `prewhitening`."""
    prewhitening: Prewhitening | None
    gains: Gains | None
    """What the recordings were divided by, in `preprocessed` too."""

    @cached_property
    def own_filter(self) -> OwnFilter | None:
        return self.prewhitening.own_filter(self.panel.n_series) if self.prewhitening else None

    @property
    def table(self) -> Table:
        return self.preprocessed.table

    def context(self, call: str, notes: Iterable[str] = ()) -> Context:
        notes, depth = [*self.notes, *notes], self.lags
        if self.prewhitening:
            which = named(self.table.names, self.preprocessed.recipe.kept[self.prewhitening.series])
            notes.insert(0, self.prewhitening.note(which, in_coef=self.options.lags is None))
            depth += self.prewhitening.order
        if self.panel.inputs is not None:
            depth += self.panel.inputs.shape[2]
        return Context.of(self.preprocessed, call, notes, self.options.keep_data, depth)

    def prewhitened(self, breaks: Sequence[int] | None = ()) -> Self:
        """With the series prewhitened that need it, if there are more of them. `breaks` is as for `prepare_data`."""
        before = self.prewhitening
        after = _prewhitening(self.preprocessed, self.options.max_lags, breaks)
        if not after or (before and np.isin(after.series, before.series).all()):
            return self
        panel, lags = replace(after.applied(self.preprocessed.panel), lags_given=False), self.lags
        if self.options.lags:  # unlike filters lengthen the effects between series, and `unfiltered` caps them again
            lags = max(choose_order(panel), lags)
        return replace(self, panel=panel, prewhitening=after, lags=lags)

    @property
    def may_lose_edges(self) -> bool:
        """Whether `reported` can differ from the estimate that it is given."""
        return bool(self.prewhitening) or bool(len(self.hums)) or self.has_slow_suspects

    @cached_property
    def hums(self) -> Floats:
        """Their frequencies, and the cycles'. A line takes two lags to predict, so one that matters adds lags."""
        if self.lags < 2 and not self.prewhitening:
            return np.empty(0)
        found: Floats = np.empty(0)
        if self.lags > 2 or self.prewhitening:
            found = find_hums(self.preprocessed.panel.joined(self.panel.stretches(self.panel.sample_rows))[0])
        return self.preprocessed.recipe.baseline.with_cycles(found)

    @cached_property
    def has_slow_suspects(self) -> bool:
        """Whether edges are tested without the slow band. With a stop band they have a test of their own."""
        if not self.lags or (self.prewhitening and len(self.prewhitening.stopped)):
            return False
        return bool((band := self._slow_band(self.panel)) and band.suspects.any())

    def band_edges(self, model: Model, rows: Panel | None = None) -> BandEdges | None:
        """Which edges of the default method's model hold in the frequencies that show the network.

        It is judged on some `rows` of `panel`, or on all.
        """
        rows, options = rows or self.panel, self.options
        if model.lags and (free := self._hum_free if rows is self.panel else HumFree.of(self._plain(rows), self.hums)):
            return free.edges(model, options.fdr, self.factors).together_with(self._slow_edges(model, rows))
        if self.prewhitening and (edges := BandEdges.of(rows, self.prewhitening, self.hums, model, options.fdr)):
            return edges
        return self._slow_edges(model, rows)

    def band_notes(self) -> list[str]:
        return [HUM_NOTE] * bool(self.lags and self._hum_free) + [SLOW_BAND_NOTE] * self.has_slow_suspects

    def _slow_edges(self, model: Model, rows: Panel) -> BandEdges | None:
        band, options = self._slow_band(rows) if self.has_slow_suspects else None, self.options
        band = band and band.without_hums(self.hums)
        edges = band.edges(model, options.lags, options.max_lags, options.fdr, self.factors) if band else None
        # Other pairs may be linked in one subject or draw, which all the rows together cannot refute.
        return edges and replace(edges, granger=edges.granger * model.coef.any(axis=0))

    @cached_property
    def _hum_free(self) -> HumFree | None:
        return HumFree.of(self._plain(self.panel), self.hums)

    def _slow_band(self, rows: Panel) -> SlowBand | None:
        """On the table's own sample, which takes no read."""
        return SlowBand.of(
            self._plain(rows), self.panel.stretches(self.panel.sample_rows), self.preprocessed.had_transients
        )

    def _plain(self, rows: Panel) -> Panel:
        return replace(rows, source=self.preprocessed.panel.source, floor=None)

    def reported(self, estimate: Estimate, rows: Panel | None = None) -> Estimate:
        """The default method's estimate from those rows, `unfiltered` and with only its `band_edges`."""
        return self.unfiltered(estimate, self.band_edges(estimate.model, rows), rows)

    def unfiltered(self, estimate: Estimate, edges: BandEdges | None = None, rows: Panel | None = None) -> Estimate:
        """An estimate from some `rows` of `panel` or from all, written for the series before they were prewhitened."""
        if not self.own_filter:
            return edges.applied(estimate) if edges else estimate
        plain, lags = self._plain(rows or self.panel), self.options.lags
        moments = accumulate(plain, lags, self._plain_working) if lags else None
        return as_reported(estimate, self.own_filter, edges, moments)

    @cached_property
    def _plain_working(self) -> WorkingModel:
        """What weights and fills the rows before prewhitening, at the lags that were given."""
        panel, solver = (
            replace(self.preprocessed.panel, lags_given=True),
            default_solver(self.options.fdr, self.factors),
        )
        return fit_em(panel, self.options.lags or 0, solver).working

    def notes_on(self, fit: RobustFit, takes_factors: bool = True) -> list[str]:
        """What a fit of all the rows did to them, and saw in them."""
        notes = []
        if fit.working.tails:
            notes.append(
                "The shocks have heavy tails, so rows with large ones were down-weighted, as a t distribution with "
                f"{fit.working.tails.df:g} degrees of freedom would."
            )
        if not self.factors and self.panel.n_series >= 10 and (share := leading_share(fit.moments)) > DOMINANT:
            remedy = 'factors="auto"' if takes_factors else "Giving a measure of it in `inputs`"
            notes.append(
                f"One common factor carries {share:.0%} of the variance, and edges may stand in for it. "
                f"{remedy} shows the network that remains when it is held fixed."
            )
        return notes


def prepare_data(
    data: Data, options: SharedOptions, method: Method, breaks: Sequence[int] | None = (), unlike: float = UNLIKE
) -> PreparedData:
    """Call it inside `using_threads`. If the data is on a cluster, the rest of that block may use the workers.

    `breaks` is None if they are yet to be sought, as for `choose_prewhitening`. Recordings are divided by their gains
    where the largest is `unlike` times the smallest. At 1 they always are, and the caller is to put the gains back.
    """
    options = replace(options, lags=0) if method.lags == "none" else options
    lags, factors = options.lags, options.factors
    method.check_given(options.inputs is not None, options.has_known_edges)
    options.check_known_edges()
    table = table_with_inputs(data, options.inputs, align=options.align, read_options=options.read_options)
    use_workers(table.panel.source.workers())
    check_size(len(table.names), 1 if lags is None else lags, table.panel.usable(0))
    known = KnownEdges.of(options.forbid, options.require, table.names)
    preprocessed = _preprocessed(table, options, not method.textbook, breaks or ())
    starts, gains, notes = preprocessed.table.recording_starts, None, []
    if len(starts) > 1 and not method.textbook:
        panel = preprocessed.panel
        gains = Gains.of(panel, starts) if unlike == 1 else Gains.if_unlike(panel, starts, unlike)
    if gains:
        preprocessed, notes = _equalised(preprocessed, gains), [RESCALED] * (unlike > 1)
    panel, inputs, prewhitening, input_lags = preprocessed.panel, preprocessed.inputs, None, 0
    if known:
        panel = replace(panel, known=known.subset(preprocessed.recipe.kept))
        preprocessed, notes = replace(preprocessed, panel=panel), [*notes, known.note]
    if lags is None:
        limit = search_limit(panel, options.max_lags)
        check_size(panel.n_series, limit, table.panel.usable(0))
        prewhitening = None if method.textbook else _prewhitening(preprocessed, options.max_lags, breaks)
        panel = prewhitening.applied(panel) if prewhitening else panel
    if inputs and table.inputs:
        input_lags = 0 if method.textbook else input_order(panel, inputs.values, lags, options.max_lags)
        panel, unfiltered = (
            each.with_inputs(inputs.values, input_lags, lags != 0) for each in (panel, preprocessed.panel)
        )
        preprocessed = replace(preprocessed, panel=unfiltered)
        notes.append(inputs_note(table.inputs.names, inputs.recipe.forms, input_lags))
    if lags is None:
        lags = choose_order(panel, options.max_lags)
        if lags == limit > 1:
            notes.append(f"The lag order reached the limit of its search, {limit}. A larger max_lags looks further.")
        lags = max(lags, min(preprocessed.least_lags, limit))
    else:
        panel = replace(panel, lags_given=True)
    if factors is None:
        factors = choose_factors(accumulate(panel.sample(0), 0))
        method.check_factors(factors)
    if factors > max(panel.n_series - 2, 0):
        raise DataError(f"factors={factors} leaves no network among {panel.n_series} series. Hold fewer fixed.")
    if options.factors != 0:
        notes.append(f"{factors} common factor{' was' if factors == 1 else 's were'} held fixed.")
    return PreparedData(preprocessed, options, lags, factors, tuple(notes), panel, prewhitening, gains)


def _preprocessed(table: Table, options: SharedOptions, clean: bool, breaks: Sequence[int]) -> PreprocessedTable:
    """Series with a stop band keep their course. Taking out its straight pieces would fill that band."""
    found = prepare(table, options.transform, clean, breaks)
    if found.recipe.baseline.course:
        bare = prepare(table, options.transform, breaks=None)
        if (filters := choose_prewhitening(bare.panel, options.max_lags)) and len(filters.stopped):
            return bare
    return found


def _prewhitening(data: PreprocessedTable, max_lags: int | None, breaks: Sequence[int] | None) -> Prewhitening | None:
    """Chosen without the response to any inputs, unless taking out that unfiltered response fills in a stop band."""
    found = choose_prewhitening(data.without_response, max_lags, breaks)
    if found and data.inputs and (plain := choose_prewhitening(data.panel, max_lags, breaks)):
        series, here, there = np.intersect1d(plain.series, found.series, return_indices=True)
        if (np.isin(series, plain.stopped) & (plain.lowest[here] < found.lowest[there] / 2)).any():
            return plain
    return found


def _equalised(preprocessed: PreprocessedTable, gains: Gains) -> PreprocessedTable:
    inputs = preprocessed.inputs
    if inputs and (response := inputs.response):  # it was fitted in the mean of the recordings' units
        inputs = replace(inputs, response=replace(response, weights=response.weights / gains.factors.mean()))
    return replace(preprocessed, panel=gains.equalised(preprocessed.panel), inputs=inputs)
