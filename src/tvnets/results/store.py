"""Many estimates in little memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from math import isnan, prod
from typing import Any, NamedTuple, Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.inputs import InputEffects
from tvnets.core.model import EdgeTests, Estimate, Model, order_between
from tvnets.preprocessing.recipe import Recipe
from tvnets.results.codec import distinct
from tvnets.results.residual_store import ResidualStore
from tvnets.results.saving import RECIPE
from tvnets.results.stack import Stack
from tvnets.solvers.least_squares import StackedFits

STACK_CELLS = 2**16  # numbers in each array of a stack: enough to hide Python's overhead, few enough to stay in cache
NO_FACTORS = -1
DENSE = np.empty(0, dtype=np.int64)
_SIZE_KEYS = ("n_series", "lags", "factor_lags", "rows")  # in a file, of a record's first fields


class _Record(NamedTuple):
    """An estimate's arrays end to end. Where most are zero, `values` holds only those at `positions`."""

    n_series: int
    lags: int
    factor_lags: int
    rows: float
    settings: Mapping[str, float]
    positions: Ints
    values: Floats
    inputs: InputEffects | None = None


class Store:
    """An append-only list of estimates. Unless `all_tests` is set, it keeps the tests of their edges alone."""

    def __init__(self, estimates: Iterable[Estimate] = (), all_tests: bool = False) -> None:
        self.all_tests = all_tests
        self.recipes: list[Recipe | None] = []
        self.residuals = ResidualStore(thin=not all_tests)
        self._records: list[_Record] = []
        self._last: Estimate | None = None
        for estimate in estimates:
            self.append(estimate)

    def __len__(self) -> int:
        return len(self._records)

    def append(self, estimate: Estimate, recipe: Recipe | None = None) -> None:
        """Copy an estimate in. `recipe` is for a stream, whose transforms and analysed series may change."""
        same = all(
            getattr(estimate, part) is getattr(self._last, part, None)
            for part in ("model", "evidence", "settings", "inputs")
        )
        self._records.append(self._records[-1] if same else _pack(estimate, self.all_tests))
        self.residuals.append(estimate.residuals, recipe)
        self.recipes.append(recipe)
        self._last = estimate

    def extend(self, fits: StackedFits, rows: Floats, settings: Mapping[str, float]) -> None:
        """Copy in many dense estimates at once."""
        count, lags, n, _ = fits.coef.shape
        vectors = np.concatenate([part.reshape(count, -1) for part in fits], axis=1)
        pairs = zip(rows.tolist(), vectors, strict=True)
        self._records += [
            _Record(n, lags, NO_FACTORS, effective, settings, DENSE, vector) for effective, vector in pairs
        ]
        self.recipes += [None] * count
        self.residuals.items += [None] * count
        self._last = None

    def lags(self) -> set[int]:
        return {order_between(record.lags, record.settings) for record in self._records}

    def rows(self) -> list[float]:
        """How many rows each estimate is worth."""
        return [record.rows for record in self._records]

    def input_effects(self) -> list[InputEffects | None]:
        return [record.inputs for record in self._records]

    def frozen(self, positions: Sequence[int] | None = None) -> Store:
        """A store of all the estimates, or of some, that later appends to this one do not reach."""
        store, lists = Store(all_tests=self.all_tests), (self._records, self.recipes, self.residuals.items)
        copies: list[Any] = [items.copy() if positions is None else [items[k] for k in positions] for items in lists]
        store._records, store.recipes, store.residuals.items = copies
        return store

    def __getitem__(self, position: int) -> Estimate:
        record = self._records[position]
        parts = [part[0] for part in _unpack([record])]
        factors = Model(parts[7], parts[8], parts[9]) if parts[7:] else None
        model = Model(parts[0], parts[1], parts[2], factors)
        return Estimate(
            model, EdgeTests(record.rows, *parts[3:7]), record.settings, self.residuals.items[position], record.inputs
        )

    def stacks(self, kept: Ints) -> Iterator[Stack]:
        """The estimates in order. They are of the series `kept` unless their recipe says otherwise."""
        pairs = zip(self._records, self.recipes, strict=True)
        for ((n, lags, _), *_), run in groupby(
            pairs, key=lambda pair: (pair[0][:3], pair[0].settings.get("lags"), id(pair[1]))
        ):
            alike, recipes = zip(*run, strict=True)
            step = max(STACK_CELLS // (n * n * (lags + 1)), 1)
            for first in range(0, len(alike), step):
                records = list(alike[first : first + step])
                coef, _, precision, *rest = _unpack(records)
                tests, factors = rest[:4], rest[4:]
                whole_coef, whole_precision = factors[::2] or (coef, precision)
                yield Stack(
                    kept if recipes[0] is None else recipes[0].kept,
                    np.array([record.rows for record in records]),
                    [record.settings for record in records],
                    *(coef, precision, *tests, whole_coef, whole_precision),
                )

    def to_content(self) -> dict[str, Any]:
        """The store as a few flat arrays, laid out as docs/format.md says."""
        records, record_of = distinct(self._records)
        recipes, recipe_of = distinct(self.recipes)
        names = dict.fromkeys(name for record in records for name in record.settings)
        return {
            "all_tests": self.all_tests,
            "recipes": [RECIPE.dump(recipe) for recipe in recipes],
            "recipe_of": recipe_of,
            "residuals": self.residuals.to_content(),
            "input_effects": _dump_effects([record.inputs for record in records if record.inputs]),
            "record_of": record_of,
            **{name: np.array([record[k] for record in records]) for k, name in enumerate(_SIZE_KEYS)},
            "settings": {name: np.array([r.settings.get(name, np.nan) for r in records], float) for name in names},
            "position_ends": np.cumsum([len(record.positions) for record in records]),
            "positions": np.concatenate([record.positions for record in records]),
            "value_ends": np.cumsum([len(record.values) for record in records]),
            "values": np.concatenate([record.values for record in records]),
        }

    @classmethod
    def from_content(cls, content: Mapping[str, Any]) -> Self:
        settings = {name: values.tolist() for name, values in content["settings"].items()}
        columns = (
            *(content[name].tolist() for name in _SIZE_KEYS),
            [{name: v[k] for name, v in settings.items() if not isnan(v[k])} for k in range(len(content["lags"]))],
            [content["positions"][a:b] for a, b in pairwise([0, *content["position_ends"].tolist()])],
            [content["values"][a:b] for a, b in pairwise([0, *content["value_ends"].tolist()])],
            _load_effects(content["input_effects"]) or [None] * len(content["lags"]),
        )
        records = [_Record(*fields) for fields in zip(*columns, strict=True)]
        recipes = [RECIPE.load(recipe) for recipe in content["recipes"]]
        store = cls(all_tests=content["all_tests"])
        store._records = [records[k] for k in content["record_of"].tolist()]
        store.recipes = [recipes[k] for k in content["recipe_of"].tolist()]
        store.residuals.items = ResidualStore.items_of(content["residuals"], len(store))
        return store


def _dump_effects(effects: list[InputEffects]) -> dict[str, Any] | None:
    if not effects:
        return None
    values = np.concatenate([part.ravel() for each in effects for part in (each.weight, each.error)])
    return {"shapes": np.array([each.weight.shape for each in effects]), "values": values}


def _load_effects(content: Mapping[str, Any] | None) -> list[InputEffects]:
    if content is None:
        return []
    parts = np.split(content["values"], 2 * content["shapes"].prod(axis=1).cumsum()[:-1])
    return [InputEffects(*part.reshape(2, *shape)) for part, shape in zip(parts, content["shapes"], strict=True)]


def _pack(estimate: Estimate, all_tests: bool) -> _Record:
    model, evidence, factors = estimate.model, estimate.evidence, estimate.model.with_factors
    granger, contemporaneous = evidence.granger, evidence.contemporaneous
    if not all_tests:
        granger = np.where(model.coef.any(axis=0), granger, 0.0)
        contemporaneous = np.where(model.precision, contemporaneous, 0.0)
    parts = [model.coef, model.intercept, model.precision]
    parts += [granger, evidence.weight_error, contemporaneous, evidence.strength]
    if factors:
        parts += [factors.coef, factors.intercept, factors.precision]
    values = np.concatenate(parts, axis=None, dtype=float)
    present, positions = values != 0, DENSE
    if 0 < 2 * np.count_nonzero(present) < len(values):
        positions = np.flatnonzero(present)
        values = values[positions]
    shape = model.n_series, model.lags, factors.lags if factors else NO_FACTORS
    return _Record(*shape, float(evidence.rows), dict(estimate.settings), positions, values, estimate.inputs)


def _unpack(records: list[_Record]) -> list[Floats]:
    """The arrays of records of one shape, each with a first axis over the records."""
    n, lags, factor_lags = records[0][:3]
    shapes = [(lags, n, n), (n,), *[(n, n)] * 5]
    if factor_lags != NO_FACTORS:
        shapes += [(factor_lags, n, n), (n,), (n, n)]
    ends = np.cumsum([0, *map(prod, shapes)])
    vectors = np.zeros((len(records), ends[-1]))
    for vector, record in zip(vectors, records, strict=True):
        vector[record.positions if len(record.positions) else slice(None)] = record.values
    return [vectors[:, a:b].reshape(len(records), *shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True)]
