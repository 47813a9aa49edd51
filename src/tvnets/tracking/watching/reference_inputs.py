"""How healthy series follow their inputs. A reference judges what that leaves, so a new set point is no fault."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.data.inputs import filled_forward
from tvnets.preprocessing.input_forms import InputRecipe, check_inputs
from tvnets.preprocessing.response import Response


@dataclass(frozen=True, eq=False)
class ReferenceInputs:
    names: tuple[Hashable, ...]
    recipe: InputRecipe
    weights: Floats
    """Of the `Response`, which all modes share."""

    @classmethod
    def of(
        cls, names: tuple[Hashable, ...], forms: tuple[str, ...], modes: Sequence[tuple[Floats, Floats, Ints]]
    ) -> Self:
        """From each mode's transformed series, raw inputs and valid lags."""
        values, raw, valid_lags = (np.concatenate(parts) for parts in zip(*modes, strict=True))
        recipe, lengths = InputRecipe.of(raw, valid_lags, forms), [len(mode[0]) for mode in modes]
        check_inputs(inputs := recipe.apply(raw, valid_lags), names)
        values[np.isnan(inputs).any(axis=1)] = np.nan
        groups = np.repeat(np.arange(len(modes)), lengths)
        response = Response.fit(filled_forward(inputs[None]), np.arange(len(values)), values[None], groups)
        return cls(names, recipe, response.weights)

    def left_of(self, values: Floats, raw: Floats, valid_lags: Ints) -> Floats:
        """Transformed rows less the response, or NaN if an input is missing. They are the last of those of `raw`."""
        inputs, rows = self.recipe.apply(raw, valid_lags), np.arange(len(raw) - len(values), len(raw))
        left = values - Response(filled_forward(inputs[None]), self.weights).at(rows)[0]
        return np.where(np.isnan(inputs[rows]).any(axis=1, keepdims=True), np.nan, left)
