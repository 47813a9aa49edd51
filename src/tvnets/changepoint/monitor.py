"""The scan's evidence on a stream: did a break come in the latest rows of a regime?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tvnets.changepoint.bins import SIZE_VARIANCE, Binned, Bins, BinSums, concatenate
from tvnets.changepoint.dating import FDR, Date, date_likelihood, date_of
from tvnets.changepoint.edge_family import EdgeFamily
from tvnets.changepoint.evidence import LEVELS, ChangeModel, Description, Likelihood, combined
from tvnets.changepoint.mixtures import log_sum_exp
from tvnets.changepoint.pilot import continuous_fit
from tvnets.changepoint.scores import FilterState, Scorer, Sizes
from tvnets.changepoint.search import peak_around
from tvnets.changepoint.steadying import Steadier
from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design
from tvnets.core.model import Estimate, Model
from tvnets.solvers.subset import fit_subset

BIN = 16  # rows
HORIZON = 128  # bins: the longest that are merged into one, and the most on which the drift is learned
STREAM_SPELL = 64.0  # rows: a stream is tested again and again, and so meets longer spells than a record does
FEW_BINS = 32  # too few to tell drift from a break, so that a fresh fit halves them
EQUAL_BINS = 4  # of each length, beyond which the oldest are merged: a break stays within an eighth of its age of one


class Look(NamedTuple):
    """The evidence for a break before each bin but the first."""

    evidence: float
    """The log of Shiryaev and Roberts's statistic: the Bayes factors, summed over the bins that they stand for."""
    best: float
    """The largest log Bayes factor."""
    row: int
    """Where that is."""
    bins: Bins
    null: Likelihood
    factors: dict[str, Floats]


@dataclass
class Monitor:
    """A regime's scores under one fixed fit. Older bins are merged, so memory and time stay flat."""

    scorer: Scorer
    steady: Steadier
    model: ChangeModel
    history: Likelihood
    """Of the models of the drift, from the rows that the monitor started with and from earlier regimes."""
    filters: FilterState
    bins: Bins
    boundaries: Ints

    @classmethod
    def start(cls, design: Design, stop: int, estimate: Estimate, earlier: Monitor | None) -> Self:
        """From a regime's rows before `stop`. If they are few, an `earlier` monitor tells how the scores drift."""
        monitor, steadied = cls._of(design, stop, estimate, estimate.model.whole, BIN)
        model, history, n_bins = monitor.model, monitor.history, len(monitor.boundaries) - 1
        history |= model.likelihood(steadied, np.ones(n_bins))
        for name, before in earlier.history.items() if earlier else ():
            if name in history.keys() - LEVELS and before.shape == history[name].shape:
                # In degrees of freedom, so that old regimes fade.
                room = history[name][2].max() * max(HORIZON / n_bins - 1, 0)
                history[name] += before * min(room / max(before[2].max(), 1), 1)

        # In the rows of the fit, errors are smaller than later ones, and the others predict them better.
        bias = optimism(monitor.scorer.model, design)
        for name, variance in (("common_scale", SIZE_VARIANCE / design.n_series), ("coupling", 1.0)):
            if own := monitor.bins.get(name):
                weights = own.weights / (1 + own.weights.sum(axis=0) * bias**2 / variance)
                monitor.bins[name] = Binned.of(own.means, weights)
        monitor.bins, monitor.boundaries = _merged(monitor.bins, monitor.boundaries)
        return monitor

    @classmethod
    def _of(cls, design: Design, stop: int, estimate: Estimate, fitted: Model, length: int) -> tuple[Self, Bins]:
        """One with no history, and its steadied bins. The `estimate` gives the edges, and `fitted` the scores."""
        n_bins = max(-(-(stop - int(design.rows[0])) // length), 2)
        scorer, boundaries = Scorer.of(fitted, design), stop - length * np.arange(n_bins, -1, -1)
        scores, filters = scorer.scores(design, scorer.first_state(design))
        bins = BinSums.of(scores, design.rows - boundaries[0], n_bins, length).means()
        steady = Steadier.of(bins)
        steadied = steady(bins)
        model = ChangeModel.of(steadied, estimate.evidence, fitted.lags, HORIZON)
        model = replace(model, spell=STREAM_SPELL)
        if isinstance(family := model.families.get("granger"), EdgeFamily):
            edges = np.tile(estimate.model.coef.any(axis=0).T, (fitted.lags, 1))
            vanishing = np.ascontiguousarray(scorer.vanishing.T * edges, np.float32)
            model.families["granger"] = replace(family, vanishing=vanishing)
        return cls(scorer, steady, model, {}, filters, bins, boundaries), steadied

    @property
    def stop(self) -> int:
        return int(self.boundaries[-1])

    def add(self, design: Design, stop: int) -> None:
        """Take in the rows from `self.stop` up to `stop`, which is a whole number of bins later."""
        n_bins = (stop - self.stop) // BIN
        scores, self.filters = self.scorer.scores(design, self.filters)
        bins = concatenate([self.bins, BinSums.of(scores, design.rows - self.stop, n_bins, BIN).means()])
        self.bins, self.boundaries = _merged(
            bins, np.append(self.boundaries, self.stop + BIN * np.arange(1, n_bins + 1))
        )

    def look(self) -> Look:
        bins, lengths = self.steady(self.bins), self._lengths
        null: Likelihood = {
            name: self.history[name] + own for name, own in self.model.likelihood(bins, lengths).items()
        }
        factors = self.model.log_bayes_factors(bins, lengths, null, self.history, range(len(lengths) - 1))
        evidence = combined(factors)
        total, row = float(log_sum_exp(evidence + np.log(lengths[1:]))), int(self.boundaries[evidence.argmax() + 1])
        return Look(total, float(evidence.max()), row, bins, null, factors)

    def afresh(self, look: Look, design: Design) -> float:
        """A look's evidence under a fit to the rows on both sides, as `segment` has it. `design` has the latest rows.

        The monitor's own fit suits the earlier rows better than later ones, and goes stale, which can pass for a break.
        """
        moments, length = design.moments(), BIN if len(design.rows) >= FEW_BINS * BIN else BIN // 2
        fresh, bins = self._of(design, self.stop, fit_subset(moments, FDR), continuous_fit(moments), length)
        lengths = np.ones(len(fresh.boundaries) - 1)
        split = int(np.clip(np.searchsorted(fresh.boundaries, look.row), 1, len(lengths) - 1))
        before, after, whole = (
            fresh.model.likelihood({name: binned[part] for name, binned in bins.items()}, lengths[part])
            for part in (slice(split), slice(split, None), slice(None))
        )
        apart: Likelihood = {name: before[name] + after[name] for name in whole}
        factors = fresh.model.log_bayes_factors(bins, lengths, whole, apart, range(len(lengths) - 1))
        return float(log_sum_exp(combined(factors)) + np.log(length / BIN))

    def explain(self, look: Look, design: Design) -> tuple[Date, Description]:
        """The likeliest break of a `look`. `design` has the regime's latest rows."""
        evidence = combined(look.factors)
        place = int(evidence.argmax())
        there = {name: float(factors[place]) for name, factors in look.factors.items()}
        found = self.model.describe(look.bins, self._lengths, look.null, self.history, there, place)
        first, last = peak_around(evidence, place)
        earliest, latest = (
            max(self.boundaries[first], design.rows[0] + 1),
            min(self.boundaries[last + 2], self.stop - 1),
        )
        rows = np.arange(min(earliest, latest), latest + 1)
        near = design.rows >= rows[0] - 4 * BIN
        sizes = Sizes(*(part[near] for part in self.scorer.sizes(design)))
        likelihood = date_likelihood(design, [int(self.boundaries[place + 1])], rows, design.rows[near], sizes, found)
        return date_of(rows, likelihood), found

    @property
    def _lengths(self) -> Floats:
        return np.diff(self.boundaries) / BIN


def optimism(fitted: Model, design: Design) -> float:
    """Roughly, the share by which a fit's whitened errors on its own rows are smaller than those to come."""
    return float(np.count_nonzero(fitted.coef) / fitted.n_series + fitted.n_series / 2) / len(design.rows)


def _merged(bins: Bins, boundaries: Ints) -> tuple[Bins, Ints]:
    """Merge old bins in pairs until few have any one length, and drop those that would pass the horizon."""
    kept, length = boundaries.tolist(), BIN
    while length <= BIN * HORIZON:
        equal = [k for k in range(len(kept) - 1) if kept[k + 1] - kept[k] == length]
        pairs = equal[1 : max(len(equal) - EQUAL_BINS + 1, 1) : 2]
        dropped = set(pairs) if length < BIN * HORIZON else set(equal[:-1])
        kept, length = [row for k, row in enumerate(kept) if k not in dropped], 2 * length
    if len(kept) == len(boundaries):
        return bins, boundaries
    shares = np.float32(np.searchsorted(kept, boundaries[:-1], "right") - 1 == np.arange(len(kept) - 1)[:, None])
    lengths = shares * np.diff(boundaries) / np.diff(kept)[:, None]
    merged = {}
    for name, binned in bins.items():
        weights = shares @ binned.weights
        sums = np.tensordot(shares, binned.means * binned.weights[:, None], 1)
        merged[name] = Binned.of(sums / np.maximum(weights, 1e-30)[:, None], weights, lengths @ binned.drift_scales)
    return merged, np.array(kept)
