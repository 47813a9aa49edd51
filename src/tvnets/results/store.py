"""Many estimates in little memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from tvnets.arrays import Floats, Ints
from tvnets.model import Estimate, Evidence, Model
from tvnets.results.stack import DEFAULT_FDR, Stack

STACK_CELLS = 2**18  # numbers in a stack: enough to hide Python's overhead, few enough to stay in cache
NO_FACTORS = -1


class _Record(NamedTuple):
    """An estimate's arrays end to end. Where most are zero, `values` holds only those at `positions`."""

    lags: int
    factor_lags: int
    rows: float
    settings: Mapping[str, float]
    positions: Ints
    values: Floats


class Store:
    """An append-only list of estimates. Unless `all_tests` is set, it keeps the tests of their edges alone."""

    def __init__(self, estimates: Iterable[Estimate] = (), all_tests: bool = False) -> None:
        self.all_tests = all_tests
        self.n_series = 0
        self._records: list[_Record] = []
        for estimate in estimates:
            self.append(estimate)

    def __len__(self) -> int:
        return len(self._records)

    def append(self, estimate: Estimate) -> None:
        """Copy an estimate in."""
        model, evidence, factors = estimate.model, estimate.evidence, estimate.model.with_factors
        granger, contemporaneous = evidence.granger, evidence.contemporaneous
        if not self.all_tests:
            granger = np.where(model.coef.any(axis=0), granger, 0.0)
            contemporaneous = np.where(model.precision, contemporaneous, 0.0)
        parts = [model.coef, model.intercept, model.precision, granger, evidence.weight_error, contemporaneous]
        if factors:
            parts += [factors.coef, factors.intercept, factors.precision]
        values = np.concatenate(parts, axis=None, dtype=float)
        present = values != 0
        positions = _NO_POSITIONS
        if 2 * np.count_nonzero(present) < len(values):
            positions = np.flatnonzero(present)
            values = values[positions]
        self.n_series = model.n_series
        factor_lags = factors.lags if factors else NO_FACTORS
        self._records.append(
            _Record(model.lags, factor_lags, float(evidence.rows), dict(estimate.settings), positions, values)
        )

    def __getitem__(self, position: int) -> Estimate:
        record = self._records[position]
        parts = [part[0] for part in self._unpack([record])]
        factors = Model(parts[6], parts[7], parts[8]) if parts[6:] else None
        model = Model(parts[0], parts[1], parts[2], factors)
        return Estimate(model, Evidence(record.rows, *parts[3:6]), record.settings)

    def stacks(self, growth: int = 1) -> Iterator[Stack]:
        """All estimates in order, in stacks small enough to be worked on in `growth` N × N matrices each."""
        for (lags, _), run in groupby(self._records, key=lambda record: record[:2]):
            alike = list(run)
            step = max(STACK_CELLS // (self.n_series**2 * (lags + growth)), 1)
            for start in range(0, len(alike), step):
                records = alike[start : start + step]
                coef, _, precision, granger, error, contemporaneous, *factors = self._unpack(records)
                whole_coef, whole_precision = factors[::2] or (coef, precision)
                yield Stack(
                    np.full(len(records), lags),
                    np.array([record.rows for record in records]),
                    np.array([record.settings.get("fdr", DEFAULT_FDR) for record in records]),
                    *(coef, precision, granger, error, contemporaneous, whole_coef, whole_precision),
                )

    def _unpack(self, records: list[_Record]) -> list[Floats]:
        """The arrays of records that have the same lags, each with a first axis over the records."""
        n, first = self.n_series, records[0]
        shapes = [(first.lags, n, n), (n,), *[(n, n)] * 4]
        if first.factor_lags != NO_FACTORS:
            shapes += [(first.factor_lags, n, n), (n,), (n, n)]
        ends = np.cumsum([0, *(shape[0] * n ** (len(shape) - 1) for shape in shapes)])
        lines = np.zeros((len(records), ends[-1]))
        for line, record in zip(lines, records, strict=True):
            line[record.positions if len(record.positions) else slice(None)] = record.values
        return [
            lines[:, a:b].reshape(len(records), *shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True)
        ]

    def to_content(self) -> dict[str, Any]:
        """The store as a few flat arrays, laid out as docs/format.md says."""
        records = self._records
        names = dict.fromkeys(name for record in records for name in record.settings)
        return {
            "n_series": self.n_series,
            "all_tests": self.all_tests,
            "lags": np.array([record.lags for record in records], dtype=np.int64),
            "factor_lags": np.array([record.factor_lags for record in records], dtype=np.int64),
            "rows": np.array([record.rows for record in records], dtype=float),
            "settings": {name: np.array([r.settings.get(name, np.nan) for r in records], float) for name in names},
            "position_ends": np.cumsum([len(record.positions) for record in records], dtype=np.int64),
            "positions": np.concatenate([_NO_POSITIONS, *(record.positions for record in records)]),
            "value_ends": np.cumsum([len(record.values) for record in records], dtype=np.int64),
            "values": np.concatenate([np.empty(0), *(record.values for record in records)]),
        }

    @classmethod
    def from_content(cls, content: Mapping[str, Any]) -> Self:
        store = cls(all_tests=content["all_tests"])
        store.n_series = content["n_series"]
        settings = {name: values.tolist() for name, values in content["settings"].items()}
        columns = (
            *(content[name].tolist() for name in ("lags", "factor_lags", "rows")),
            [{name: v[k] for name, v in settings.items() if v[k] == v[k]} for k in range(len(content["lags"]))],
            [content["positions"][a:b] for a, b in pairwise([0, *content["position_ends"].tolist()])],
            [content["values"][a:b] for a, b in pairwise([0, *content["value_ends"].tolist()])],
        )
        store._records = [_Record(*fields) for fields in zip(*columns, strict=True)]
        return store


_NO_POSITIONS = np.empty(0, dtype=np.int64)
