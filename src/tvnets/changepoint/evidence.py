"""The Bayes factor for a break of any kind, and what it says of the break's kinds, series and size."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from tvnets.changepoint.bins import Bins
from tvnets.changepoint.drift import DriftModels
from tvnets.changepoint.edge_family import EdgeFamily
from tvnets.changepoint.families import DRIFT_ODDS, SPELL, Jump, Setting
from tvnets.changepoint.mixtures import Sparsity, log_mean_exp
from tvnets.changepoint.scores import RIDGE
from tvnets.changepoint.series_family import SeriesFamily
from tvnets.core.arrays import Floats
from tvnets.core.events import KINDS
from tvnets.core.model import EdgeTests
from tvnets.core.threads import each

SCALES = ("common_scale", "own_scale", "swing_scale")
LEVELS = ("level", "shock_mean")
# These wander more where the series are more persistent, so other regimes count only as far as they are alike.
BY_PERSISTENCE = (*LEVELS, "granger")

# Each group of families changes or not, independently. A group's families look at one change in different ways.
GROUPS = (
    ("granger", ("granger",)),
    ("contemporaneous", ("pairs", "coupling")),
    ("scale", SCALES),
    ("level", LEVELS),
)

# The prior on what a break does. Any prior gives valid p-values, and benchmarks/calibration/break_constants.py finds
# none with more power near this one.
GROUP_PRIOR = 0.3
EDGE_EFFECT = 0.1  # the variance of a changed edge's jump in correlation, summed over its lags
COUPLING_EFFECT = 0.3
SERIES_EFFECT = 2.0  # the squared scale of a jump in a scale or a level, in variances of one observation
SHARE_CHANGED = 0.25  # of a hub's edges, or of the series where many change
KNOWN_EDGE = 16.0  # how many times likelier an edge is to change than an absent one is to appear
LEAST_NOISE = 0.25  # of what normal errors give

STRONG = 3.0  # a log Bayes factor, on the scale of Kass and Raftery (1995)
LABEL_SHARE = 0.25  # one kind of change leaks into the others' scores, by less than this share of its evidence
MOST_SERIES = 5

Likelihood = dict[str, Floats]
"""Of each family's models of the drift."""


class Description(NamedTuple):
    kinds: tuple[str, ...]
    series: tuple[int, ...]
    size: float
    families: Mapping[str, float]
    """The chance that each family changed."""
    units: Mapping[str, Floats]
    """By family, the chance that each of its edges or series changed, if any did."""
    unit_p_values: Mapping[str, Floats]
    """One over each one's Bayes factor, which bounds its p-value."""


@dataclass(frozen=True)
class ChangeModel:
    """The families of scores of one record."""

    families: dict[str, EdgeFamily | SeriesFamily]
    n_series: int
    spell: float = SPELL
    beyond: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """By family, as in `Setting`."""

    @classmethod
    def of(cls, bins: Bins, tests: EdgeTests, lags: int, horizon: int) -> Self:
        """From steadied bins of equal length, and the tests of a fit to their rows. Drift may last `horizon` bins."""
        n = bins["level"].weights.shape[1]
        counts = bins["common_scale"].weights
        weight, everyone = float(np.median(counts[counts > 0])) if counts.any() else 1.0, np.arange(n)[None]

        def series(
            size: int, information: float, is_scale: bool, window: float, share: float, least_noise: float = LEAST_NOISE
        ) -> SeriesFamily:
            sparsity = Sparsity(np.full((int(share > 0), size), share, np.float32), everyone[:, :size], 1)
            models = DriftModels.grid(horizon, weight, window, 1.0 if is_scale else DRIFT_ODDS)
            return SeriesFamily(
                sparsity, SERIES_EFFECT, information, is_scale, least_noise / information, weight, models
            )

        families: dict[str, EdgeFamily | SeriesFamily] = {
            "common_scale": series(1, 2.0 * n, True, 1 / 8, 0.0),
            "level": series(n, 1.0, False, 1 / 32, SHARE_CHANGED, RIDGE),  # as far as whitening can lower it
            "shock_mean": series(n, 1.0, False, 1.0, SHARE_CHANGED),
            **{
                name: series(n, 2.0, True, 1 / 4, SHARE_CHANGED)
                for name in ("own_scale", "swing_scale")
                if name in bins
            },
        }
        if "granger" in bins:
            source, target = np.divmod(np.arange(n * n), n)
            statistics = np.where(source == target, 0.0, tests.granger[target, source])
            effects = 1 / np.arange(1.0, lags + 1)  # as in the Minnesota prior, nearer lags matter more
            sparsity = _edge_sparsity(statistics, lags, target[None], n)
            families["granger"] = EdgeFamily.of(
                bins["granger"], weight, horizon, sparsity, EDGE_EFFECT * effects / effects.sum(), DRIFT_ODDS
            )
        if "pairs" in bins:
            ends = np.triu_indices(n, 1)
            sparsity = _edge_sparsity(tests.contemporaneous[ends], 1, np.array(ends), n)
            families["pairs"] = EdgeFamily.of(
                bins["pairs"], weight, horizon, sparsity, np.array([EDGE_EFFECT]), DRIFT_ODDS
            )
        if "coupling" in bins:
            sparsity = Sparsity(np.full((1, n), 1 / n, np.float32), everyone, 1.0)
            effects = np.array([COUPLING_EFFECT])
            families["coupling"] = EdgeFamily.of(bins["coupling"], weight, horizon, sparsity, effects, inflates=False)
        return cls(families, n)

    def with_curves(self, n_bins: int) -> Self:
        """For bins of equal length, in which a few edges may also follow smooth curves."""
        families = {name: self.families.get(name) for name in ("granger", "pairs")}
        edges = {name: one.with_curves(n_bins) for name, one in families.items() if isinstance(one, EdgeFamily)}
        return replace(self, families=self.families | edges)

    def without(self, names: Collection[str]) -> Self:
        return replace(self, families={name: family for name, family in self.families.items() if name not in names})

    def likelihood(self, bins: Bins, lengths: Floats) -> Likelihood:
        """Of one regime's bins."""
        return {name: family.likelihood(bins[name], lengths) for name, family in self.families.items()}

    def add_curves(self, likelihood: Likelihood, bins: Bins) -> Likelihood:
        return likelihood | {
            name: family.add_curves(likelihood[name], bins[name])
            for name, family in self.families.items()
            if isinstance(family, EdgeFamily)
        }

    def elsewhere(self, likelihood: Likelihood, own: Likelihood) -> Likelihood:
        """What the rest of a record's `likelihood` says of the drift in some regimes, given their `own`."""
        rest: Likelihood = {name: total - own[name] for name, total in likelihood.items()}
        for name in rest.keys() & BY_PERSISTENCE:
            if isinstance(family := self.families[name], EdgeFamily):
                rest[name] = family.as_noisy_as(rest[name], own[name])
            rest[name] *= family.chance_alike(own[name], rest[name])
        return rest

    def log_bayes_factors(
        self, bins: Bins, lengths: Floats, null: Likelihood, split: Likelihood | None, places: range
    ) -> dict[str, Floats]:
        """By family, for a break at each of the `places`. Place 0 is before the regime's second bin.

        `null` is the whole record's likelihood with these bins as one regime, and `split` with the break in question,
        if its place is known.
        """
        settings = self._settings(lengths, null, split, places)
        operations = 40.0 * sum(binned.means.size for binned in bins.values())
        names = sorted(self.families, key=lambda name: -bins[name].means.size)  # so that the threads end together
        found = each(lambda name: self.families[name].log_bayes_factors(bins[name], settings[name]), names, operations)
        return dict(zip(names, found, strict=True))

    def local_log_bayes_factors(self, bins: Bins) -> dict[str, Floats]:
        return {
            name: family.local_log_bayes_factors(bins[name])
            for name, family in self.families.items()
            if isinstance(family, EdgeFamily) or name in LEVELS
        }

    def describe(
        self, bins: Bins, lengths: Floats, null: Likelihood, split: Likelihood, factors: Mapping[str, float], place: int
    ) -> Description:
        """The break at a `place` of `log_bayes_factors`, which has these `factors`."""
        evidence, chances, jumps = dict.fromkeys(KINDS, -np.inf), dict.fromkeys(factors, 0.0), dict[str, Jump]()
        for kind, names, group in _groups(factors):
            evidence[kind] = max(evidence[kind], float(group))
            for name in names:
                share = np.exp(factors[name] - group) / len(names)
                chances[name] = float(expit(group + np.log(GROUP_PRIOR / (1 - GROUP_PRIOR))) * share)
        strongest = max(evidence.values())
        kinds = tuple(kind for kind in KINDS if evidence[kind] >= min(max(LABEL_SHARE * strongest, STRONG), strongest))
        blame, squared_size = np.zeros(self.n_series), 0.0
        settings = self._settings(lengths, null, split, range(place, place + 1))
        for kind, names, _ in _groups(factors):
            likely = [name for name in names if chances[name] > 0.01]
            for name in likely:
                jumps[name] = self.families[name].jump(bins[name], settings[name])
                if kind in kinds:
                    blame += chances[name] * max(factors[name], 1.0) * self._by_series(name, jumps[name])
            squared_size += sum(chances[name] * jumps[name].sizes.sum() for name in likely) if kind in kinds else 0.0
        order = np.argsort(-blame, kind="stable")[:MOST_SERIES]
        series = tuple(order[blame[order] > LABEL_SHARE * blame.max()].tolist())
        units = {name: jump.probabilities for name, jump in jumps.items()}
        p_values = {name: np.exp(-np.maximum(jump.factors, 0.0), dtype=float) for name, jump in jumps.items()}
        return Description(kinds, series, float(np.sqrt(squared_size)), chances, units, p_values)

    def drifting_kinds(self, likelihood: Likelihood, significance: float) -> tuple[str, ...]:
        """The kinds of edge that surely drift."""
        return tuple(
            kind
            for kind, (name, *_) in GROUPS
            if isinstance(family := self.families.get(name), EdgeFamily)
            and family.drift_probability(likelihood[name]) > 1 - significance
        )

    def _settings(
        self, lengths: Floats, null: Likelihood, split: Likelihood | None, places: range
    ) -> dict[str, Setting]:
        scales = [name for name in ("common_scale", "own_scale") if name in self.families]
        # Until it is placed, a break in scale would pass for volatility or a spell of it, and so hide itself.
        volatile = max(self.families[name].drift_probability(split[name]) for name in scales) if split else 0.0
        # One outlier goes on swinging for many rows, as a spell of volatility would. And a coupling near 1 hardly
        # varies, but in a few rows it can fall far.
        chances = dict.fromkeys(self.families, volatile) | dict.fromkeys(
            ("swing_scale", "coupling"), float(bool(split))
        )
        return {
            name: Setting(
                lengths,
                null[name],
                split[name] if split else None,
                chances[name],
                self.spell if split or name not in SCALES else 0.0,
                self.beyond.get(name, (0, 0)),
                places,
            )
            for name in self.families
        }

    def _by_series(self, name: str, jump: Jump) -> Floats:
        """Each series' share of a family's change. A Granger edge counts for its target."""
        hubs = self.families[name].sparsity.hubs
        # A gross shift in one series surely moves the others' whitened scores too, but by little.
        shares = np.sqrt(jump.probabilities * jump.sizes)
        if len(shares) == 1 < self.n_series and name == "common_scale":
            return np.zeros(self.n_series)
        totals = np.bincount(hubs.ravel(), np.tile(shares, len(hubs)), self.n_series)
        return np.asarray(totals / max(totals.max(), 1e-30))


def combined(factors: Mapping[str, Floats]) -> Floats:
    """The log Bayes factor that at least one group of families changed."""
    groups = [group for _, _, group in _groups(factors)]
    any_or_none = np.logaddexp(np.log1p(-GROUP_PRIOR), np.log(GROUP_PRIOR) + np.array(groups)).sum(axis=0)
    none = len(groups) * np.log1p(-GROUP_PRIOR)
    return np.asarray(any_or_none + np.log(-np.expm1(np.minimum(none - any_or_none, -1e-12)) / -np.expm1(none)))


def _groups(factors: Mapping[str, Floats] | Mapping[str, float]) -> list[tuple[str, list[str], Floats]]:
    """Each group's kind, the families of it that there are, and its log Bayes factor."""
    present = [(kind, [name for name in names if name in factors]) for kind, names in GROUPS]
    return [(kind, names, log_mean_exp([factors[name] for name in names])) for kind, names in present if names]


def _edge_sparsity(statistics: Floats, df: int, hubs: Floats, n_series: int) -> Sparsity:
    """One edge, or √N, N or N√N of them. An edge that changes exists on one side, and so shows in a fit of both."""
    odds = 1 + KNOWN_EDGE * expit((statistics - df - 3 * np.sqrt(2 * df)) / 2)
    rates = np.outer(n_series ** np.array([0, 0.5, 1, 1.5]), odds / odds.sum())
    return Sparsity(np.minimum(rates, 0.5).astype(np.float32), np.array(hubs, np.int64), SHARE_CHANGED)
