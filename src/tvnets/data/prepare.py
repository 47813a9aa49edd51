"""From a table to the panel that the methods see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tvnets.data.panel import Panel
from tvnets.data.recipe import Recipe
from tvnets.data.table import Table
from tvnets.data.transforms import Transform, apply_transforms, choose_transforms, rows_lost


@dataclass(frozen=True)
class Prepared:
    table: Table
    panel: Panel
    recipe: Recipe
    notes: tuple[str, ...]


def prepare(table: Table, transform: Transform = "auto", clean: bool = True) -> Prepared:
    raw = table.panel.sample(table.panel.n_rows).source.values
    forms = choose_transforms(raw, transform, table.names, table.panel.age, table.codes)
    values = apply_transforms(raw, forms)
    kept = np.flatnonzero(np.fmax.reduce(values, axis=(0, 1)) > np.fmin.reduce(values, axis=(0, 1)))
    panel = Panel.of(np.ascontiguousarray(values[..., kept]), table.panel.age - rows_lost(forms))
    return Prepared(table, panel, Recipe(forms, kept), ())
