"""A table's rows as a recipe leaves them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.data.panel import Block, Panel
from tvnets.data.source import Derived, Memory
from tvnets.preprocessing.recipe import Recipe


class PreprocessedSource(Derived):
    """Applies a recipe to each block that another source hands over."""

    def __init__(self, raw: Panel, recipe: Recipe, position: Floats) -> None:
        super().__init__(raw.source, recipe.margin)
        self.recipe, self.position = recipe, position
        self.shape = (raw.n_trials, raw.source.shape[1], len(recipe.kept))

    def derivation(self, first: int, last: int) -> Callable[[Floats], Floats]:
        return partial(self.recipe.between(first, last).apply, self.position[first:last])


def preprocessed(raw: Panel, recipe: Recipe, valid_lags: Ints, position: Floats) -> Panel:
    """The panel after the recipe, worked out anew in each pass."""
    return Panel(
        raw.source if recipe.changes_nothing else PreprocessedSource(raw, recipe, position),
        valid_lags,
        raw.start,
        raw.stop,
    )


def materialised(panel: Panel) -> Panel:
    """The same panel, worked out once if its raw rows are in memory anyway."""
    if not (isinstance(panel.source, Derived) and isinstance(panel.source.source, Memory)):
        return panel
    values = np.empty(panel.source.shape)

    def keep(block: Block) -> None:
        values[:, block.start : block.stop] = block.values[:, block.own]

    list(panel.map(keep, 0))
    return replace(panel, source=Memory(values))
