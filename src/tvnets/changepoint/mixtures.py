"""From each score's estimated jump to the Bayes factor that one, a few or many of them jumped."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Any

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.fast_math import f32, fast_exp, fast_log

LARGEST_EXPONENT = 60.0  # beyond it a mixture is linear in a log Bayes factor, and single precision would overflow
UNDERFLOW = 37.0  # a term that is this much smaller in its log is lost in rounding
TRIMMED_AT, TRIMMED_MEAN = 2.0, 0.7422  # E min(χ²₁, 2): an estimate of variance that the jumps hardly move


@dataclass(frozen=True)
class Sparsity:
    """Equally likely hypotheses on which of the *units*, such as edges or series, change at a break."""

    rates: Floats
    """(hypotheses, units): the chance of each, independently."""
    hubs: Ints
    """(ends, units). In one more hypothesis the change is confined to the units of one hub, such as a series' edges."""
    hub_rate: float

    def log_bayes_factors(self, unit_factors: Floats) -> Floats:
        """From (places, units) of log Bayes factors, one for each place."""
        totals = np.empty((len(self.rates) + 1, len(unit_factors)))
        _mix(unit_factors, self.rates, self.hubs, f32(self.hub_rate), np.empty(self._n_hubs), totals)
        return log_mean_exp(totals)

    @cached_property
    def _n_hubs(self) -> int:
        return int(self.hubs.max()) + 1

    def probabilities(self, unit_factors: Floats) -> Floats:
        """The chance that each unit changed, under these hypotheses, from their log Bayes factors at one place."""

        def gains(rates: Floats | float) -> Floats:
            return np.asarray(np.logaddexp(np.log1p(-np.minimum(rates, 1 - 1e-9)), np.log(rates) + unit_factors))

        rates, hubs = self.rates.astype(float), self.hubs
        scattered, confined = gains(rates), gains(self.hub_rate)
        by_hub = np.bincount(hubs.ravel(), np.tile(confined, len(hubs)))
        logs = np.append(scattered.sum(axis=1), by_hub - np.log(len(by_hub)))
        weights = np.exp(logs - log_sum_exp(logs))
        within_hub = np.exp(np.log(self.hub_rate) + unit_factors - confined) * weights[len(rates) :][hubs].sum(axis=0)
        return np.asarray(weights[: len(rates)] @ np.exp(np.log(rates) + unit_factors - scattered) + within_hub)


def log_sum_exp(logs: Any) -> Floats:
    """Over the first axis. NumPy's and SciPy's take many times as long on the small arrays that come here."""
    logs = np.ascontiguousarray(logs, float)
    return _log_totals(logs.reshape(len(logs), -1)).reshape(logs.shape[1:])


def log_mean_exp(logs: Any) -> Floats:
    return log_sum_exp(logs) - log(len(logs))


@compiled
def log_total(logs: Floats) -> float:
    """log Σ exp, of one axis."""
    most, total = logs[0], 0.0
    for k in range(len(logs)):
        most = max(most, logs[k])
    for k in range(len(logs)):
        total += 1.0 if logs[k] == most else 0.0 if logs[k] < most - UNDERFLOW else np.exp(logs[k] - most)
    return float(most + np.log(total))


@compiled
def _log_totals(logs: Floats) -> Floats:
    totals = np.empty(logs.shape[1])
    for j in range(len(totals)):
        totals[j] = log_total(logs[:, j])
    return totals


@compiled
def _mix(factors: Floats, rates: Floats, hubs: Ints, hub_rate: np.float32, by_hub: Floats, totals: Floats) -> None:
    """Σ log(1 − rate + rate·factor) under each hypothesis, and last the log mean over the hubs."""
    places, units = factors.shape
    odds, excess = np.empty(units, np.float32), np.empty(units, np.float32)
    for t in range(places):
        for k in range(units):
            odds[k] = fast_exp(min(factors[t, k], f32(LARGEST_EXPONENT)))
            excess[k] = max(factors[t, k] - f32(LARGEST_EXPONENT), f32(0))
        for h in range(len(rates)):
            total = f32(0)
            for k in range(units):
                total += excess[k] + fast_log(f32(1) - rates[h, k] + rates[h, k] * odds[k])
            totals[h, t] = total
        for k in range(units):
            odds[k] = excess[k] + fast_log(f32(1) - hub_rate + hub_rate * odds[k])
        for h in range(len(by_hub)):
            by_hub[h] = 0.0
        for end in range(len(hubs)):
            for k in range(units):
                by_hub[np.uintp(hubs[end, k])] += odds[k]
        most, total = -np.inf, f32(0)
        for h in range(len(by_hub)):
            most = max(most, by_hub[h])
        for h in range(len(by_hub)):
            total += fast_exp(f32(by_hub[h] - most))
        totals[len(rates), t] = most + np.log(total / len(by_hub))


@compiled
def normal_jump_factors(
    scores: Floats, information: Floats, noise: Floats, effects: Floats, vanishing: Floats,
    df: Floats, factors: Floats, inflation: Floats,
) -> None:  # fmt: skip
    """Each unit's log Bayes factor for normal jumps, whose variances at each lag are `effects`.

    A unit with a jump in `vanishing`, which is shaped as the `noise`, is as likely to make just that one.

    `scores` is (places, lags · sources, targets) and `factors` (places, sources · targets). At each place the variances
    may be inflated, of all scores and then of each target's, by factors with inverse χ² priors of `df` (places, 2)
    degrees of freedom. `inflation` (places, 2) gets the log likelihood that this gains where nothing jumped, and where
    the scores that stand out did.
    """
    places, members, columns = scores.shape
    sources, squares = members // len(effects), np.empty((members, columns), np.float32)
    variances, work = np.empty((2, columns), np.float32), np.empty((2, columns), np.float32)
    plain, trimmed, slope, cost = variances[0], variances[1], work[0], work[1]
    known = np.flatnonzero(vanishing[:sources])
    for t in range(places):
        for m in range(members):
            for j in range(columns):
                squares[m, j] = scores[t, m, j] ** 2 / (information[t, j] * noise[m, j] + f32(1e-9))
        for j in range(columns):
            plain[j] = np.inf
        inflation[t, 0] = _inflate(squares, df[t], f32(1), f32(1), work, plain, plain)
        inflation[t, 1] = inflation[t, 0]
        for j in range(columns):
            trimmed[j] = plain[j]
        for _ in range(2 if inflation[t, 0] > 0 else 0):
            inflation[t, 1] = _inflate(squares, df[t], f32(TRIMMED_AT), f32(TRIMMED_MEAN), work, plain, trimmed)
        for lag in range(len(effects)):
            for j in range(columns):
                ratio = f32(1) + information[t, j] * f32(effects[lag]) / trimmed[j]
                slope[j], cost[j] = (f32(1) - f32(1) / ratio) * f32(0.5) / trimmed[j], f32(0.5) * fast_log(ratio)
            for source in range(sources):
                for j in range(columns):
                    factors[t, np.uintp(source * columns + j)] += (
                        slope[j] * squares[lag * sources + source, j] - cost[j]
                    )
        for unit in known:
            gone, j = f32(0), unit % columns
            for m in range(unit // columns, members, sources):
                jump = vanishing[m, j]
                gone += jump * (scores[t, m, j] - jump * information[t, j] / f32(2)) / (noise[m, j] * trimmed[j])
            apart = abs(gone - factors[t, unit])
            factors[t, unit] = max(gone, factors[t, unit]) + fast_log(f32(0.5) + f32(0.5) * fast_exp(-apart))


@compiled
def _inflate(
    squares: Floats, df: Floats, cap: np.float32, mean: np.float32, work: Floats, most: Floats, variances: Floats
) -> float:
    """Estimate each column's variance again, from squares capped at `cap` times the last estimate, and up to `most`.

    `mean` is that of a capped χ². Returns the log likelihood that the new variances gain over ones.
    """
    (members, columns), totals, sums, total, capped = squares.shape, work[0], work[1], 0.0, 0.0
    work.fill(0)
    for m in range(members):
        for j in range(columns):
            totals[j] += squares[m, j]
            sums[j] += min(squares[m, j], cap * variances[j]) * (f32(1) / mean)
    for j in range(columns):
        total, capped = total + totals[j], capped + sums[j]
    shared = max((df[0] + capped) / (df[0] + members * columns), 1.0)
    gain, own_df = df[0] * (1 - 1 / shared - np.log(shared)), f32(min(df[1], 1e6))
    if members == 1:  # a column has no variance of its own, and all have the same `most`
        variances.fill(min(shared, most[0]))
        return float(gain + total * (1 - 1 / variances[0]) - columns * np.log(variances[0])) / 2
    for j in range(columns):
        own = max((own_df + sums[j] / f32(shared)) / (own_df + f32(members)), f32(1))
        variances[j] = min(f32(shared) * own, most[j])
        log_own = fast_log(own)
        gain += own_df * (f32(1) - f32(1) / own - log_own)
        gain += totals[j] * (f32(1) - f32(1) / variances[j]) - f32(members) * fast_log(variances[j])
    return float(gain / 2)


@compiled
def cauchy_jump_factors(
    scores: Floats, information: Floats, filters: Ints, noise: Floats,
    log_weights: Floats, effect: float, least_ratio: float, tail_df: Floats, factors: Floats,
) -> None:  # fmt: skip
    """Each series' log Bayes factor for Cauchy jumps, over its `filters` and their shapes, by their `log_weights`.

    A filter's noise is unknown: `noise` has the squares that it leaves, and their degrees of freedom. The jump's prior
    has the squared scale `effect` times the noise, plus `least_ratio` times its estimate's variance. That estimate has
    tails like a t with `tail_df` (2, places) degrees of freedom, without drift and with it. They belong to the model
    without a jump, which can thus keep the slow drift that suits the other bins, and call the jump a rare spell.
    """
    (shapes, places, count), models, series = scores.shape, filters[0], filters[1]
    logs, work = np.empty((2, shapes, count), np.float32), np.empty((2, count), np.float32)
    sums = np.empty((3, factors.shape[1]), np.float32)
    for t in range(places):
        steady, drifting = f32(tail_df[0, t]), f32(tail_df[1, t])
        for shape in range(shapes):
            for k in range(count):
                known, df, tail = information[shape, t, k], noise[1, k], drifting if models[k] else steady
                left = max(f32(1) - scores[shape, t, k] ** 2 / ((known + f32(1e-6)) * noise[0, k]), f32(1e-6))
                scale = f32(least_ratio) + f32(effect) * known
                spread, explained = scale + df * (f32(1) / left - f32(1)), -df * fast_log(left)
                fitted = log_weights[shape, k] + f32(0.5) * explained
                logs[0, shape, k] = fitted + f32(0.5) * fast_log(f32(2 / np.pi) * scale / (spread * spread))
                logs[1, shape, k] = fitted - f32(0.5) * (tail + f32(1)) * fast_log(f32(1) + explained / tail)
        for side in range(2):
            _log_sums(logs[side], series, work, sums[2], sums[side])
        for j in range(factors.shape[1]):
            factors[t, j] = sums[0, j] - sums[1, j]


@compiled
def _log_sums(logs: Floats, series: Ints, work: Floats, totals: Floats, found: Floats) -> None:
    """The log of the sum of exp(`logs`), which are (shapes, filters), over each series' filters."""
    most, terms = work[0], work[1]
    most.fill(-np.inf)
    for shape in range(len(logs)):
        for k in range(len(series)):
            most[k] = max(most[k], logs[shape, k])
    found.fill(-np.inf)
    for k in range(len(series)):
        found[np.uintp(series[k])] = max(found[np.uintp(series[k])], most[k])
    for k in range(len(series)):
        most[k], terms[k] = found[np.uintp(series[k])], 0
    for shape in range(len(logs)):
        for k in range(len(series)):
            terms[k] += fast_exp(logs[shape, k] - most[k])
    totals.fill(0)
    for k in range(len(series)):
        totals[np.uintp(series[k])] += terms[k]
    for j in range(len(totals)):
        found[j] += fast_log(totals[j])
