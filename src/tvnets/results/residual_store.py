"""The residual moments of a series' networks. They are dense, so a long series of wide networks shares them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import accumulate, groupby
from math import prod
from typing import Any

import numpy as np

from tvnets.core.residual_moments import ResidualMoments
from tvnets.preprocessing.recipe import Recipe
from tvnets.results.codec import distinct

MOST_CELLS = 2**22
FEWEST = 8  # moments that are kept however large they are
ARRAYS = (
    "mean",
    "gram",
    "cross",
    "covariance",
    "stacked",
    "support",
    "innovations",
    "taps",
    "forbidden",
    "input_slopes",
    "input_root",
)
NUMBERS = ("rows", "pair_rows", "published")


class ResidualStore:
    """With `thin`, every second one gives way to the one before it whenever they outgrow `MOST_CELLS`."""

    def __init__(self, thin: bool) -> None:
        self.items: list[ResidualMoments | None] = []
        self._kinds: list[Hashable] = []
        self._offered: ResidualMoments | None = None
        self._limit, self._cells, self._stride, self._passed = MOST_CELLS if thin else np.inf, 0, 1, 0

    def append(self, residuals: ResidualMoments | None, recipe: Recipe | None) -> None:
        taps = None if residuals is None or residuals.taps is None else residuals.taps.tobytes()
        kind = residuals and (
            residuals.cross.shape,
            getattr(residuals.input_root, "shape", None),
            taps,
            recipe and (recipe.forms, recipe.kept.tobytes()),
        )
        last = self.items[-1] if self._kinds and self._kinds[-1] == kind else None
        self._passed += residuals is not self._offered
        self._offered = residuals
        if last and self._passed < self._stride:
            residuals = last
        elif residuals:
            self._cells, self._passed = self._cells + _size(residuals, last), 0
            self._limit = max(self._limit, FEWEST * _size(residuals, None))
        self.items.append(residuals)
        self._kinds.append(kind)
        if self._cells > self._limit:
            self._thin()

    def _thin(self) -> None:
        thinned: list[ResidualMoments | None] = []
        for _, run in groupby(zip(self._kinds, self.items, strict=True), key=lambda pair: pair[0]):
            alike, positions = distinct([item for _, item in run])
            thinned += [alike[k - k % 2] for k in positions.tolist()]
        self.items, self._stride = thinned, 2 * self._stride
        self._cells = sum(_size(new, old) for old, new in zip([None, *thinned], thinned, strict=False) if new)
        self._limit = max(self._limit, 1.5 * self._cells)  # where changes of transform left little to share

    def to_content(self) -> dict[str, Any] | None:
        """As docs/format.md says. An array that several share is saved once."""
        if not any(self.items):
            return None
        kept, entry_of = distinct([None, *self.items])
        fields: list[Any] = [None, *(getattr(entry, name) for entry in kept[1:] for name in ARRAYS)]
        arrays, array_of = distinct(fields)
        return {
            "entry_of": entry_of[1:] - 1,
            **{name: np.array([getattr(entry, name) for entry in kept[1:]]) for name in NUMBERS},
            "array_of": array_of[1:].reshape(-1, len(ARRAYS)) - 1,
            "shapes": np.array([np.atleast_2d(array).shape for array in arrays[1:]]),
            "values": np.concatenate(arrays[1:], axis=None, dtype=float),
        }

    @staticmethod
    def items_of(content: Mapping[str, Any] | None, count: int) -> list[ResidualMoments | None]:
        if content is None:
            return [None] * count
        shapes = content["shapes"].tolist()
        parts = np.split(content["values"], list(accumulate(map(prod, shapes)))[:-1])
        arrays = [*(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)), None]
        entries: list[ResidualMoments | None] = []
        for k, places in enumerate(content["array_of"].tolist()):
            fields: dict[str, Any] = {name: arrays[place] for name, place in zip(ARRAYS, places, strict=True)}
            fields |= {"mean": fields["mean"][0], "support": fields["support"] != 0}
            fields["forbidden"] = None if fields["forbidden"] is None else fields["forbidden"] != 0
            entries.append(ResidualMoments(**fields, **{name: content[name][k].item() for name in NUMBERS}))
        return [entries[k] if k >= 0 else None for k in content["entry_of"].tolist()]


def _size(residuals: ResidualMoments, before: ResidualMoments | None) -> int:
    """The numbers that it does not share with the one before it."""
    arrays = ((getattr(residuals, name), getattr(before, name, None)) for name in ARRAYS)
    return sum(new.size for new, old in arrays if new is not None and new is not old)
