"""The bins at which a record breaks: each has the evidence for it, given the others."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import chain, pairwise
from typing import Self

import numpy as np

from tvnets.changepoint.bins import Binned, Bins
from tvnets.changepoint.evidence import LEVELS, STRONG, ChangeModel, Description, Likelihood, combined
from tvnets.changepoint.limits import RegimeLimits
from tvnets.changepoint.misfit import at_usual_volatility
from tvnets.changepoint.mixtures import log_sum_exp
from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.progress import steps
from tvnets.core.threads import each

ROUNDS = 6  # of scanning the regimes; one that changes nothing ends the search sooner
PROMISING = 6.0  # below the threshold: other breaks that are still unknown pass for drift, and hide this much
NEAR = 12  # bins around a candidate that are tested first, since they hold most peaks whole
PEAK_DEPTH = 6.0  # a peak of the log Bayes factor reaches down this far, which leaves out about 1% of its mass


@dataclass(frozen=True)
class Candidate:
    """A break before bin `split`, tested between the bins at which its neighbours lie."""

    start: int
    split: int
    stop: int
    evidence: float
    """The log Bayes factor for a break in this peak, under the prior on its place in the record."""
    first: int
    last: int
    """The range of splits in the peak."""
    centre: float
    """Their mean under the evidence, which stays put where the best split of a flat peak flips."""
    factors: dict[str, float]
    """The mean of each family's log Bayes factor, likewise."""


class Search:
    """Alternates between adding the promising peaks of each regime, and dropping those that fail among the rest."""

    def __init__(
        self, model: ChangeModel, bins: Bins, boundaries: Ints, prior: Floats, limits: RegimeLimits, noise: Bins | None
    ) -> None:
        """`boundaries` are the rows at which bins start and stop, and `prior` is each one's chance of a break.

        `noise` is more of the same noise, with no breaks.
        """
        self.log_prior = np.log(prior)
        self.model, self.bins, self.boundaries, self.limits = model, bins, boundaries, limits
        self.n_bins = len(boundaries) - 1
        self._noise = [(model.likelihood(noise, np.ones(self.n_bins)), noise)] if noise else []
        self._regime = cache(lambda start, stop: model.likelihood(*self._between(start, stop)))
        self._unmoved: dict[int, set[str]] = {}  # the families that did not change at each split, when last tested
        self._operations = 200.0 * sum(binned.means.size for binned in bins.values())

    def run(self, threshold: float, near: Bools | None = None) -> list[int]:
        """The splits whose evidence passes the `threshold`. If given, `near` says which may be proposed."""
        history: list[list[int]] = [[]]
        for done in steps(range(ROUNDS), "Scanning for breaks", ROUNDS):
            splits = history[-1]
            propose = partial(self._propose, self.likelihood(splits), threshold - PROMISING, near, local=not done)
            peaks = dict(chain(*each(propose, self._regimes(splits), self._operations)))
            if done:
                new = self._passing_alone(splits, list(peaks), threshold)
            else:  # many weak candidates at once would shift one another by chance
                new = [split for split, evidence in peaks.items() if evidence >= threshold] or list(peaks)
            if not new:
                break
            splits = [candidate.split for candidate in self.prune(sorted(splits + new), threshold)]
            if splits in history and done:
                break
            history.append(splits)
        return max(reversed(history), key=len)  # a newcomer can fail a known break, and then fail without it

    def for_confirming(self, splits: list[int], variances: Floats) -> Self:
        """The same search, in which edges may also follow smooth curves, and the series' local `variances`.

        Either can imitate two breaks until both are known, so this one is for pruning the `splits` of the first.
        """
        search, model = copy(self), self.model.with_curves(self.n_bins)
        if splits and (granger := self.bins.get("granger")):
            search.bins = self.bins | {"granger": at_usual_volatility(granger, variances, self._regimes(splits))}
        search.model, search._unmoved = model, dict(self._unmoved)
        search._regime = cache(lambda *ends: model.add_curves(self._regime(*ends), search._between(*ends)[0]))
        search._noise = [(model.add_curves(likelihood, bins), bins) for likelihood, bins in self._noise]
        return search

    def likelihood(self, splits: list[int]) -> Likelihood:
        """Of the whole record, with a break at each of the splits."""
        parts = each(lambda ends: self._regime(*ends), self._regimes(splits), self._operations)
        return _sum([*parts, *(likelihood for likelihood, _ in self._noise)])

    def describe(self, candidate: Candidate, likelihood: Likelihood) -> Description:
        start, split, stop = candidate.start, candidate.split, candidate.stop
        null, likelihood = self._null_and_split(likelihood, start, split, stop)
        return self._model(start, stop).describe(
            *self._between(start, stop), null, likelihood, candidate.factors, split - start - 1
        )

    def _propose(
        self, likelihood: Likelihood, least: float, near: Bools | None, ends: tuple[int, int], local: bool
    ) -> list[tuple[int, float]]:
        """A regime's peaks, with their evidence."""
        start, stop = ends
        allowed = self._allowed(start, stop) & (True if near is None else near[start + 1 : stop])
        if not allowed.any():
            return []
        bins, lengths = self._between(start, stop)
        own = self._regime(start, stop)
        likelihood = _sum([own, self.model.elsewhere(likelihood, own)])
        evidence = combined(
            self._model(start, stop).log_bayes_factors(bins, lengths, likelihood, None, range(len(allowed)))
        )
        if local and (factors := self.model.local_log_bayes_factors(bins)):
            evidence = np.maximum(evidence, combined(factors))
        evidence = evidence + self.log_prior[start + 1 : stop]
        peaks: list[int] = []
        for place in sorted(np.flatnonzero(allowed & (evidence > least)).tolist(), key=lambda k: -evidence[k]):
            first, last = peak_around(evidence, place)
            row = self.boundaries[start + 1 + place]
            others = self.boundaries[peaks]
            is_top = evidence[place] >= np.max(
                evidence[first : last + 1], where=allowed[first : last + 1], initial=-np.inf
            )
            if is_top and self.limits.admits(np.minimum(others, row), np.maximum(others, row)).all():
                peaks.append(start + 1 + place)
        return [(split, float(evidence[split - start - 1])) for split in peaks]

    def _passing_alone(self, splits: list[int], proposed: list[int], threshold: float) -> list[int]:
        """The best of each regime's proposals, if it passes without the others, which could move the known breaks."""
        ends, best = [0, *splits, self.n_bins], dict[int, Candidate]()

        def test(split: int) -> Candidate:
            start, stop = ends[bisect(ends, split) - 1], ends[bisect(ends, split)]
            return self._test(self.likelihood(sorted([*splits, split])), (start, split, stop))

        for candidate in sorted(each(test, proposed, self._operations), key=lambda candidate: candidate.evidence):
            best[candidate.start] = candidate
        return [candidate.split for candidate in best.values() if candidate.evidence >= threshold]

    def prune(self, splits: list[int], threshold: float) -> list[Candidate]:
        """Drop each failing candidate that is weaker than both neighbours, which frees its rows, until none fails."""
        tested: dict[tuple[int, int, int], Candidate] = {}
        while True:
            found: list[Candidate] = []
            for parity in (0, 1):  # so that no two neighbours move at once
                ends = [0, *splits, self.n_bins]
                windows = list(zip(ends, ends[1:], ends[2:], strict=False))[parity::2]
                if fresh := [window for window in windows if window not in tested]:
                    test = partial(self._test, self.likelihood(splits))
                    for window, candidate in zip(fresh, each(test, fresh, self._operations), strict=True):
                        tested[window] = tested[candidate.start, candidate.split, candidate.stop] = candidate
                    for window in fresh:
                        candidate = tested[window]
                        self._unmoved[candidate.split] = {
                            name for name, own in candidate.factors.items() if own < STRONG
                        }
                splits[parity::2] = [tested[window].split for window in windows]
                found += [tested[window] for window in windows]
            found.sort(key=lambda candidate: candidate.split)
            evidence = [np.inf, *(candidate.evidence for candidate in found), np.inf]
            kept = [
                candidate
                for k, candidate in enumerate(found, 1)
                if evidence[k] >= threshold or not evidence[k - 1] > evidence[k] <= evidence[k + 1]
            ]
            if len(kept) == len(found):  # some neighbours have moved since
                ends = [0, *splits, self.n_bins]
                return [replace(one, start=ends[k], stop=ends[k + 2]) for k, one in enumerate(found)]
            splits = [candidate.split for candidate in kept]

    def _test(self, likelihood: Likelihood, window: tuple[int, int, int]) -> Candidate:
        """Move a split to the top of its peak, and sum that peak's evidence."""
        start, split, stop = window
        (null, likelihood), allowed = self._null_and_split(likelihood, *window), self._allowed(start, stop)
        for reach in (NEAR, stop - start):
            low, high = max(split - reach, start + 1), min(split + reach + 1, stop)
            places = range(low - start - 1, high - start - 1)
            factors = self._model(start, stop).log_bayes_factors(*self._between(start, stop), null, likelihood, places)
            evidence = np.where(
                allowed[places.start : places.stop], combined(factors) + self.log_prior[low:high], -np.inf
            )
            first, last = peak_around(evidence, split - low)
            if (first > 0 or low == start + 1) and (low + last + 1 < high or high == stop):
                break
        place = first + int(evidence[first : last + 1].argmax())
        first, last = peak_around(evidence, place)
        peak = slice(first, last + 1)
        total = float(log_sum_exp(evidence[peak]))
        weights, first, last = np.exp(evidence[peak] - total), low + first, low + last
        centre, means = weights @ np.arange(first, last + 1), {k: float(weights @ v[peak]) for k, v in factors.items()}
        return Candidate(start, low + place, stop, total, first, last, float(centre), means)

    def _model(self, start: int, stop: int) -> ChangeModel:
        """For the bins between two breaks. One at which a family does not change ends no spell of that family."""
        before, after = (self._unmoved.get(split, ()) for split in (start, stop))
        beyond = {name: (start * (name in before), (self.n_bins - stop) * (name in after)) for name in self.bins}
        return replace(self.model, beyond=beyond)

    def _null_and_split(self, likelihood: Likelihood, start: int, split: int, stop: int) -> tuple[Likelihood, ...]:
        """What is known of the drift between `start` and `stop`, without a break at `split` and with it."""
        own = _sum([self._regime(start, split), self._regime(split, stop)])
        elsewhere = self.model.elsewhere(likelihood, own)
        return _sum([self._regime(start, stop), elsewhere]), _sum([own, elsewhere])

    def _allowed(self, start: int, stop: int) -> Bools:
        rows = self.boundaries
        return self.limits.allows(int(rows[start]), rows[start + 1 : stop], int(rows[stop]))

    def _between(self, start: int, stop: int) -> tuple[Bins, Floats]:
        """A level takes time to move, so the bins that touch a break say nothing of its drift on either side."""
        bins, inner = {name: binned[start:stop] for name, binned in self.bins.items()}, np.ones((stop - start, 1))
        inner[0] *= start == 0
        inner[-1] *= stop == self.n_bins
        for name in bins.keys() & LEVELS:
            bins[name] = Binned.of(bins[name].means, bins[name].weights * inner, bins[name].drift_scales)
        return bins, np.ones(stop - start)

    def _regimes(self, splits: list[int]) -> list[tuple[int, int]]:
        return list(pairwise([0, *splits, self.n_bins]))


def peak_around(evidence: Floats, place: int) -> tuple[int, int]:
    """The first and the last place of the run around `place` that falls no more than `PEAK_DEPTH` below it."""
    low = np.flatnonzero(evidence < evidence[place] - PEAK_DEPTH)
    after = int(np.searchsorted(low, place))
    return int(low[after - 1]) + 1 if after else 0, int(low[after]) - 1 if after < len(low) else len(evidence) - 1


def _sum(parts: Iterable[Likelihood]) -> Likelihood:
    parts = list(parts)
    return {name: reduce(np.add, [part[name] for part in parts]) for name in parts[0]}
