"""The effects of inputs, as users see them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.inputs import InputEffects
from tvnets.core.model import Model
from tvnets.results.context import Context
from tvnets.results.significance import Z_95, p_value


def effects_table(
    effects: Sequence[InputEffects | None], kept: Sequence[Ints], context: Context
) -> tuple[Ints, pd.DataFrame]:
    """A row for each network, input, target and lag, and the network that each row is of."""
    found = [each for each in effects if each]
    if not (context.inputs and found):
        raise DataError("This result was fitted without inputs. Name them when you fit, as in inputs=['stimulus'].")
    places = [np.indices(each.weight.T.shape).reshape(3, -1) for each in found]
    inputs, _, lags = np.hstack(places)
    targets = np.concatenate([series[place[1]] for series, place in zip(kept, places, strict=True)])
    weight, error = np.hstack([(each.weight.T.ravel(), each.error.T.ravel()) for each in found])
    table = {
        "input": pd.Index(list(context.inputs.names), tupleize_cols=False)[inputs],
        "target": context.labels[targets],
        "lag": lags,
        "weight": np.where(np.isnan(error), np.nan, weight),
        "low": weight - Z_95 * error,
        "high": weight + Z_95 * error,
        "p_value": p_value((weight / error) ** 2),
    }
    return np.repeat(np.arange(len(found)), [each.weight.size for each in found]), pd.DataFrame(table)


def at_zero_inputs(model: Model, input_coef: Floats | None, context: Context) -> Model:
    """The model with the intercept of inputs as they are, where a fit has that of centred ones."""
    if input_coef is None or not (context.recipe and context.recipe.inputs):
        return model
    return replace(
        model, intercept=model.intercept - input_coef @ np.resize(context.recipe.inputs.mean, input_coef.shape[1])
    )
