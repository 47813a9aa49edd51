"""The breaks of a whole record: one pass bins the scores, the search works on the bins, and one dates its finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from tvnets.changepoint.bins import LEAST_IN_BIN, Bins, BinSums, concatenate, half_difference
from tvnets.changepoint.dating import date_likelihood, date_of
from tvnets.changepoint.evidence import LEVELS, ChangeModel, Description
from tvnets.changepoint.limits import RegimeLimits, usual_min_length
from tvnets.changepoint.pilot import continuous_fit, continuous_fits
from tvnets.changepoint.scores import CLIP, FILTER_MEMORY, Scorer, Sizes
from tvnets.changepoint.search import Candidate, Search
from tvnets.changepoint.steadying import Steadier, discount_discord
from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design, join
from tvnets.core.events import Break
from tvnets.core.progress import steps
from tvnets.core.threads import each
from tvnets.data.panel import Block, Panel
from tvnets.fitting.delays import RoughResiduals, longest_delay
from tvnets.fitting.em import RobustFit
from tvnets.fitting.passes import WorkingModel, accumulate, design
from tvnets.noise.outlier_records import JUMP, SHOCK, Records

# By Markov's inequality, 1/(Bayes factor) is a p-value, and a loose one. benchmarks/calibration/thresholds.py measures
# by how much, on records without breaks.
LOOSENESS = 8.0

BINS_IN_MIN_LENGTH = 4
LEAST_BINS = 24  # if the record allows, so that the noise can be estimated
MOST_MEANS = 2**24  # 64 MB
BINS_PER_ROOT, FINE_BINS = 8, 2**10  # past this many, the bins and their length both grow as the root of the rows
DATING_MARGIN = 4  # bins beyond the scores' peak, which can be off where the pooled model fits neither side
SCALE_REACH = 8  # bins
FIT_REACH = 100  # bins on each side, unless they are more cells than these:
FIT_CELLS = 2**21

SCANNED_COLUMNS = 120  # series times lags
LEAST_SCANNED_LAGS = 4


def scanned_lags(lags: int, n_series: int) -> int:
    """Breaks mimic deep lags when one order is chosen for all rows, and every lag dilutes the tests."""
    return min(lags, max(LEAST_SCANNED_LAGS, SCANNED_COLUMNS // n_series))


def search_order(panel: Panel, lags: int) -> int:
    """The first few of the `lags` that suit all the rows, unless they leave a clear effect, as of a delay or a season.

    Deep lags that only refine the first few each earn about their price. So their number changes with a few rows more
    or less, and every score and bin with it.
    """
    most = scanned_lags(lags, panel.n_series)
    if most <= LEAST_SCANNED_LAGS:
        return most
    sample = panel.sample(most)
    coef = continuous_fit(accumulate(sample, LEAST_SCANNED_LAGS)).coef
    return most if longest_delay(RoughResiduals.of(sample, coef), coef, most, any_pair=True) else LEAST_SCANNED_LAGS


@dataclass(frozen=True)
class Findings:
    breaks: list[Break]
    tested_rows: tuple[int, ...]
    """The first and the last row at which a break could have been found, or nothing."""
    drifting: tuple[str, ...] = ()
    """The kinds of edge that also drift between the breaks."""


class BreakScan:
    """A record's binned scores under one fit of all its rows. They can be searched more than once."""

    def __init__(self, panel: Panel, pilot: RobustFit, limits: RegimeLimits, outliers: Records) -> None:
        self.events = outliers[np.isin(outliers["kind"], [JUMP, SHOCK])]
        self.panel, self.limits, self.lags = panel, limits, pilot.moments.lags
        self.working, self.tested_rows = pilot.working, limits.tested_rows()
        if not self.tested_rows:
            return
        sample = join([*chain(*panel.sample(self.lags).map(partial(_trials, self.working), self.lags))])
        dense, sparse = continuous_fits(pilot.moments)
        self.scorer = Scorer.of(dense, sample, panel.walks, sparse)
        self.length = self._bin_length()
        # Bins are counted from the largest shock, so that adding or dropping rows at either end leaves them in place.
        origin = max(panel.map(partial(_largest_shock, self.scorer, self.working), self.lags))[1]
        origin -= -(-(origin - panel.start) // self.length) * self.length
        grid = np.arange(origin, panel.stop + self.length, self.length)
        bins, noise = self._bin_scores(grid)
        steady, self.variances = Steadier.of(bins), bins["level"].drift_scales
        bins, noise = discount_discord(steady(bins), steady(noise)) if noise else (steady(bins), None)
        model = ChangeModel.of(bins, pilot.estimate.evidence, self.lags, len(grid) - 1)
        if panel.n_trials > 1:  # whatever levels they share went with the evoked response
            model = model.without(LEVELS)
        # Breaks that a long `min_length` forbids would pass for drift, and hide the rest. So they are dropped later.
        usual = usual_min_length(panel, self.lags)
        loose = replace(limits, min_length=min(limits.min_length, usual), end_length=min(limits.end_length, usual))
        by_row = self._prior(np.arange(grid[0], grid[-1] + 1))
        prior = np.bincount((np.arange(len(by_row)) + self.length // 2) // self.length, by_row).astype(float)
        self.search = Search(model, bins, grid.clip(panel.start, panel.stop), prior, loose, noise)

    def find(self, significance: float, max_breaks: int | None = None, near: Sequence[int] | None = None) -> Findings:
        """Tested, dated and described breaks: from anywhere in the record, or only from peaks `near` some rows."""
        if not self.tested_rows or max_breaks == 0:
            return Findings([], ())
        search, allowed = self.search, None
        if near is not None:
            around = (
                np.searchsorted(search.boundaries, np.array(near, int))
                + np.arange(-DATING_MARGIN, DATING_MARGIN)[:, None]
            )
            allowed = np.isin(np.arange(len(search.boundaries)), around)
        threshold = -np.log(LOOSENESS * significance)
        proposed = search.run(threshold, allowed)
        search = search.for_confirming(proposed, self.variances)
        candidates = search.prune(proposed, threshold)
        likelihood = search.likelihood([candidate.split for candidate in candidates])
        splits = [0, *(candidate.split for candidate in candidates), search.n_bins]
        descriptions = list(each(partial(search.describe, likelihood=likelihood), candidates))
        breaks = self._dated(candidates, descriptions, search.boundaries[splits])
        order = np.argsort([-candidate.evidence for candidate in candidates], kind="stable")
        kept = self._spaced([breaks[k] for k in order])[:max_breaks]
        drifting = search.model.drifting_kinds(likelihood, significance)
        return Findings(sorted(kept, key=lambda found: found.row), self.tested_rows, drifting)

    def _spaced(self, breaks: list[Break]) -> list[Break]:
        """Move each break as far from the record's ends as a regime needs, and drop it if too near an earlier one."""
        kept: list[Break] = []
        first, last = self.tested_rows
        for found in breaks:
            row, others = min(max(found.row, first), last), np.array([other.row for other in kept], int)
            if self.limits.admits(np.minimum(others, row), np.maximum(others, row)).all():
                kept.append(replace(found, row=row, earliest=min(found.earliest, row), latest=max(found.latest, row)))
        return kept

    def _bin_length(self) -> int:
        panel, n = self.panel, self.panel.n_series
        shortest = min(self.limits.min_length, usual_min_length(panel, self.lags))
        length = min(shortest // BINS_IN_MIN_LENGTH, panel.n_rows // LEAST_BINS)
        length = max(length, -(-LEAST_IN_BIN // panel.n_trials))
        most_bins = max(BINS_PER_ROOT * panel.n_rows**0.5, FINE_BINS)
        most_bins = max(min(most_bins, MOST_MEANS / (n * n * (self.lags + 2))), 2 * LEAST_BINS)
        while panel.n_rows > length * most_bins:  # in doublings, so that a few more rows seldom move the bins
            length *= 2
        return length

    def _bin_scores(self, grid: Ints) -> tuple[Bins, Bins | None]:
        """The bins, and for aligned trials the difference between their odd and even ones."""
        panel = self.panel
        step = max(max(panel.block_rows(self.lags), 8 * FILTER_MEMORY) // self.length, 1)
        parts = [grid[first : first + step + 1] for first in range(0, len(grid) - 1, step)]
        jobs = [
            (
                int(rows[0]) - FILTER_MEMORY,
                int(rows[-1]) + FILTER_MEMORY,
                partial(_binned, self.scorer, self.working, rows),
            )
            for rows in parts
        ]
        bins, noise = zip(*steps(panel.map_ranges(jobs, self.lags), "Scoring the rows", len(jobs)), strict=True)
        return concatenate(bins), concatenate(noise) if noise[0] else None

    def _dated(self, candidates: list[Candidate], descriptions: list[Description], ends: Ints) -> list[Break]:
        """`ends` are the rows of the candidates, between the record's first and last."""
        boundaries, ranges, jobs = self.search.boundaries, [], []
        width = self.panel.n_trials * self.panel.n_series * (self.lags + 1)
        reach = max(min(FIT_REACH * self.length, FIT_CELLS // width), SCALE_REACH * self.length)
        for k, (candidate, description) in enumerate(zip(candidates, descriptions, strict=True)):
            start, split, stop = ends[k : k + 3].tolist()
            # Swings that new lagged effects built up put the peak late.
            late = description.families.get("swing_scale", 0.0) * description.families.get("granger", 0.0)
            margin = DATING_MARGIN * self.length
            first, last = boundaries[candidate.first] - round(margin * (1 + late)), boundaries[candidate.last] + margin
            ranges.append(np.arange(max(first, start + 1, split - reach), min(last, stop - 1, split + reach) + 1))
            # Fits hold a date near the split that they were made at, so a broad peak gets several.
            broad = candidate.last - candidate.first > 2 * DATING_MARGIN
            places = np.linspace(candidate.first, candidate.last, 5)[1:-1] if broad else [candidate.centre]
            splits = np.interp(places, np.arange(len(boundaries)), boundaries).round().astype(int).tolist()
            work = partial(
                _date_likelihood, self.scorer, self.working, splits, ranges[-1], SCALE_REACH * self.length, description
            )
            jobs.append((max(start, ranges[-1][0] - reach), min(stop, ranges[-1][-1] + reach), work))
        likelihoods = steps(self.panel.map_ranges(jobs, self.lags), "Dating breaks", len(jobs)) if jobs else []
        breaks: list[Break] = []
        for candidate, found, rows, likelihood, stop in zip(
            candidates, descriptions, ranges, likelihoods, ends[2:], strict=True
        ):
            if {"scale", "level"} & set(found.kinds):  # a shock says nothing of when edges alone changed
                likelihood = likelihood + np.log(self._prior(rows))
            allowed = self.search.limits.allows(breaks[-1].row if breaks else self.panel.start, rows, int(stop))
            row, interval = date_of(rows[allowed], likelihood[allowed]).row, date_of(rows, likelihood)
            earliest, latest = min(interval.earliest, row), max(interval.latest, row)
            p_value = float(np.exp(-candidate.evidence) / LOOSENESS)
            breaks.append(Break(row, earliest, latest, found.kinds, p_value, None, found.series, found.size))
        return breaks

    def _prior(self, rows: Ints) -> Floats:
        """Each of these consecutive rows' chance of a break among them.

        A regime often begins with a jump or a shock, which the fit has left out. One counts as many rows as its squared
        size, and all of them for at most half.
        """
        near = self.events[(self.events["row"] >= rows[0]) & (self.events["row"] <= rows[-1])]
        sizes = np.zeros(len(rows))
        np.maximum.at(sizes, near["row"] - rows[0], near["size"] ** 2)
        prior = 1 / len(rows) + sizes / max(sizes.sum(), len(rows))
        return np.asarray(prior / prior.sum())


def _trials(working: WorkingModel, block: Block) -> Iterator[Design]:
    """Each trial's observations, with gaps filled. They are not weighted: the scores allow for tails and volatility."""
    filling = WorkingModel(working.model, working.mean, working.scales, inputs=working.inputs)
    values = _centred(block.values, working.mean) if len(block.values) > CLIP**2 else block.values
    for trial in range(len(values)):
        one = replace(block, values=values[trial, None], valid_lags=block.valid_lags[trial, None])
        one = one if block.inputs is None else replace(one, inputs=block.inputs[trial, None])
        yield design(one, working.model.lags, filling)


def _centred(trials: Floats, mean: Floats) -> Floats:
    """The evoked response leaves 1/√K of the last trial in all K others, where its artefacts escape the bounds."""
    count = np.isfinite(trials).sum(axis=0)
    return np.asarray(trials - (np.nansum(trials, axis=0) / np.maximum(count, 1) - mean) * (count > CLIP**2))


def _largest_shock(scorer: Scorer, working: WorkingModel, block: Block) -> tuple[float, int]:
    found = [(scorer.sizes(lagged).common[:, 0], lagged.rows) for lagged in _trials(working, block) if len(lagged.rows)]
    return max(((float(sizes.max()), int(rows[sizes.argmax()])) for sizes, rows in found), default=(0.0, 0))


def _binned(scorer: Scorer, working: WorkingModel, boundaries: Ints, block: Block) -> tuple[Bins, Bins | None]:
    halves: dict[int, BinSums] = {}
    n_bins, length = len(boundaries) - 1, int(boundaries[1] - boundaries[0])
    for trial, lagged in enumerate(_trials(working, block)):
        sums = BinSums.of(scorer.scores(lagged)[0], lagged.rows - boundaries[0], n_bins, length)
        halves[trial % 2] = halves[trial % 2] + sums if trial > 1 else sums
    if len(block.values) < 3:  # the evoked response uses up the last trial
        return halves[0].means(), None
    return (halves[0] + halves[1]).means(), half_difference(halves[0].means(), halves[1].means())


def _date_likelihood(
    scorer: Scorer, working: WorkingModel, splits: list[int], rows: Ints, reach: int, found: Description, block: Block
) -> Floats:
    near = replace(block, start=max(block.start, rows[0] - reach), stop=min(block.stop, rows[-1] + reach))
    trials = list(_trials(working, near))
    at = np.concatenate([lagged.rows for lagged in trials])
    order = np.argsort(at, kind="stable")
    sizes = Sizes(*(np.concatenate(parts)[order] for parts in zip(*map(scorer.sizes, trials), strict=True)))
    lagged = design(block, working.model.lags, replace(working, standardiser=None))
    return date_likelihood(replace(lagged, inputs=None), splits, rows, at[order], sizes, found)
