"""Diebold and Yilmaz's shares of forecast-error variance, and Baruník and Křehlík's split of them, as bare arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.checks import one_of
from tvnets.core.errors import DataError
from tvnets.data.limits import check_memory
from tvnets.fitting.posterior import Excess
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.bands import Bands, band_limits
from tvnets.results.context import Context
from tvnets.results.intervals import Measures, batches, intervals
from tvnets.results.options import check_horizon, check_rate
from tvnets.results.systems import Systems

BAND_HORIZON = 100  # the default with bands, as in Baruník and Křehlík: the horizon also sets the frequency resolution
Groups = Mapping[Hashable, Hashable]


@dataclass(frozen=True)
class Decomposition:
    """How to split the variance: checked options."""

    horizon: int
    method: str
    bins: Mapping[str, Floats]
    """For each band, the share of each Fourier frequency k/horizon, up to ½, that belongs to it."""
    labels: pd.Index
    """Of the series, or of their groups."""
    group_of: Ints | None
    """For each input series, its position in `labels`, or −1."""

    @classmethod
    def of(
        cls,
        context: Context,
        horizon: int | None,
        method: str,
        bands: Bands | None,
        periods: Bands | None,
        sampling_rate: float | None,
        groups: Groups | None,
    ) -> Self:
        one_of("method", method, ("generalized", "cholesky"))
        limits = band_limits(bands, periods, check_rate(sampling_rate, context))
        horizon = check_horizon((BAND_HORIZON if limits else 10) if horizon is None else horizon, 1)
        bins = {name: _bins(name, *pair, horizon, split=not context.sparse_only) for name, pair in limits.items()}
        return cls(horizon, method, bins, *((context.labels, None) if groups is None else group_codes(groups, context)))

    def places(self, systems: Systems) -> Ints:
        """The positions in `labels` that the measures span."""
        return systems.series if self.group_of is None else np.setdiff1d(self.group_of[systems.series], [-1])

    def measures(self, systems: Systems, denoised: Callable[[Floats], Floats] = np.asarray) -> Measures:
        """In percent, with axes over networks, then the whole and each band, then any targets and sources."""
        with np.errstate(over="ignore", invalid="ignore"):
            table = self._grouped(denoised(self._shares(systems)[0]), systems)
            others = table * (1 - np.eye(table.shape[-1]))
            given, received = np.einsum("tbij->tbj", others), np.einsum("tbij->tbi", others)
            total = received.mean(axis=2)
            sums = {"to_others": given, "from_others": received, "net": given - received, "total": total}
            within = 100 * total * table.shape[-1] / np.einsum("tbij->tb", table)
        return {"table": table, "pairwise": table - table.mT, **sums, "within": within}

    def estimates(self, systems: Systems) -> Measures:
        """`measures`, with NaN where they overflow, or where an unstable network has no bands."""
        found = self.measures(systems)
        if self.bins and (unstable := ~systems.stable()).any():
            for values in found.values():
                values[unstable] = np.nan
        return found

    def intervals(self, whole: WholeModel, systems: Systems, estimates: Measures) -> tuple[Measures, Measures]:
        """Around the estimates of one network.

        What noise has added to those is measured on the noisy fit and may be overstated, so it moves only one end.
        """
        measure = partial(self.measures, denoised=self._denoising(whole, systems, "draws"))
        ends = intervals(measure, whole, systems.rebuilding, estimates)
        corrected = self.measures(systems, self._denoising(whole, systems, "estimate"))
        for end, outward in zip(ends, (np.fmin, np.fmax), strict=True):
            for name, estimate in estimates.items():
                end[name] += outward(corrected[name] - estimate, 0)
            for name in ("table", "to_others", "from_others", "total", "within"):
                end[name] = end[name].clip(0, None if name == "to_others" else 100)
        return ends

    def _denoising(self, whole: WholeModel, systems: Systems, excess: Excess) -> Callable[[Floats], Floats]:
        """What takes that noise out of shares. It adds to the squares, and so also flattens each row's shares.

        The rise of a row's sum is a harmonic mean, so that the few draws that explode do not decide.
        """
        shares, sums = self._shares(systems)
        noisy, flattening = np.zeros(shares.shape[1:]), np.zeros(sums.shape[1:])
        for batch in batches(whole, systems.rebuilding, shares.size, excess):
            drawn, drawn_sums = self._shares(batch)
            noisy += np.nansum(drawn, axis=0)
            flattening += np.nansum(sums / drawn_sums, axis=0)
        count = noisy[:1].sum(axis=2, keepdims=True) / 100
        return lambda drawn: shares + (drawn * count - noisy) / np.where(count > 0, flattening, np.nan)

    def _shares(self, systems: Systems) -> tuple[Floats, Floats]:
        """And each row's sum of squares, of which they are shares."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.bins:
                power = self._band_power(systems)
            else:
                power = np.zeros_like(systems.correlation[:, None])
                for response in systems.responses(self.method, self.horizon):
                    power[:, 0] += response * response
            sums = power[:, :1].sum(axis=3, keepdims=True)
            sums[~np.isfinite(sums).all(axis=(1, 2, 3))] = np.nan
            return power / sums * 100, sums

    def _band_power(self, systems: Systems) -> Floats:
        count, n = systems.scales.shape
        check_memory(8 * self.horizon * n * n, f"Bands for {n:,} series at this horizon", "Use a shorter horizon.")
        k = np.arange(self.horizon // 2 + 1)
        mirrored = np.where((k == 0) | (2 * k == self.horizon), 1.0, 2.0)
        weights = np.array([mirrored, *(mirrored * inside for inside in self.bins.values())])
        power = np.empty((count, len(weights), n, n))
        step = max(2**21 // (self.horizon * n * n), 1)  # networks at a time, to hold their responses to 16 MB
        for start in range(0, count, step):
            part = slice(start, start + step)
            responses = np.empty((self.horizon, *systems[part].correlation.shape))
            for h, response in enumerate(systems[part].responses(self.method, self.horizon)):
                responses[h] = response
            for target in range(n):
                transform = np.fft.rfft(responses[:, :, target], axis=0)
                power[part, :, target] = np.tensordot(weights, transform.real**2 + transform.imag**2, 1).swapaxes(0, 1)
        return power

    def _grouped(self, shares: Floats, systems: Systems) -> Floats:
        """Sources are summed and targets averaged, so what passes within a group is its own share."""
        if self.group_of is None:
            return shares
        members = np.equal.outer(self.places(systems), self.group_of[systems.series]).astype(float)
        table = members @ shares @ members.T
        return np.asarray(100 * table / table[:, :1].sum(axis=3, keepdims=True))


def _bins(name: str, low: float, high: float, horizon: int, split: bool) -> Floats:
    """Two bands share a frequency on their bound, unless `split` is off, and then the upper one has it."""
    k, low, high = np.arange(horizon // 2 + 1), round(low * horizon, 9), round(high * horizon, 9)
    whole = (k >= low) & ((k < high) | (2 * high == horizon))
    if not whole.any():
        raise DataError(
            f"The band {name} holds none of the frequencies that horizon={horizon} resolves. "
            f"Widen it, or use horizon={int(np.ceil(horizon / max(high - low, 1e-9)))} or more."
        )
    on_bound = ((k == low) | (k == high)) & (k > 0) & (2 * k < horizon)
    return np.where(on_bound & split, 0.5, whole)


def group_codes(groups: Any, context: Context) -> tuple[pd.Index, Ints]:
    if not isinstance(groups, Mapping | pd.Series) or not all(isinstance(g, Hashable) for _, g in groups.items()):
        raise DataError(f"groups must map each series to its group, as in {{{context.names[0]!r}: 'banks'}}.")
    named = {name: group for name, group in groups.items() if pd.isna(group) is not True}
    if absent := [name for name in context.kept_names if name not in named]:
        raise DataError(f"groups has no group for the series {absent[0]!r}. Give every series one.")
    given = pd.Index([named.get(name) for name in context.names], dtype=object, tupleize_cols=False)
    group_of, labels = given.factorize()
    if len(labels) < 2:
        raise DataError("groups puts all series in one group. Give at least two.")
    return pd.Index(labels.tolist(), tupleize_cols=False), group_of
