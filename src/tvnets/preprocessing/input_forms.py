"""The transforms of inputs, and of the series that only look like random walks because an input does."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.moments import standard_deviations, whitening_root
from tvnets.core.wording import listed
from tvnets.preprocessing.cointegration import FALSE_RATE, IN_LEVELS, PAIRED, reversion, thinned
from tvnets.preprocessing.transforms import Transform, apply_transforms, choose_transforms, orders_of

COLLINEAR = 1e-9  # of the inputs' variance, along a direction in which they differ only by rounding


@dataclass(frozen=True, eq=False)
class InputRecipe:
    """Inputs are transformed and centred, and nothing else is done to them."""

    forms: tuple[str, ...]
    mean: Floats
    level: Floats | None = None
    """Where each recording's level was taken out of the series, it was out of the inputs too. The last one's."""

    @classmethod
    def of(cls, raw: Floats, valid_lags: Ints, forms: tuple[str, ...]) -> Self:
        values = cls(forms, np.zeros(len(forms))).apply(raw, valid_lags).reshape(-1, len(forms))
        return cls(forms, np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0).clip(min=1))

    def apply(self, raw: Floats, valid_lags: Ints) -> Floats:
        """(…, rows, inputs), with NaN where a value is missing or lacks the past that its form needs."""
        return (
            np.where(valid_lags[..., None] < orders_of(self.forms), np.nan, apply_transforms(raw, self.forms))
            - self.mean
        )


def for_series(transform: Transform, series: Sequence[Hashable], inputs: Sequence[Hashable]) -> Transform:
    """The option without what it says of inputs."""
    if not (inputs and isinstance(transform, Mapping)):
        return transform
    return {name: form for name, form in transform.items() if name in series or name not in inputs}


def forms_with_inputs(
    rows: Floats,
    inputs: Floats,
    unbroken: Ints,
    forms: tuple[str, ...],
    automatic: Sequence[bool],
    transform: Transform,
    names: Sequence[Hashable],
    codes: Mapping[Hashable, str],
    refuse: bool = True,
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The forms of the series, whose `forms` were chosen without the inputs, and those of the inputs.

    An input that moves in few rows, as a dummy or a set point does, is left as it is. Any other follows the series:
    it takes the form given for all, or is differenced if it is a walk and they are differenced too.
    Unless it may `refuse` them, values that lack a log are missing.
    """
    moving = 2 * (np.abs(np.diff(inputs, axis=0)) > 0).sum(axis=0) > (~np.isnan(inputs)).sum(axis=0)
    asked = {name: form for name, form in transform.items() if name in names} if isinstance(transform, Mapping) else {}
    common = transform if isinstance(transform, str) else "auto"
    usable = moving & ((np.fmin.reduce(inputs) > 0) | (not common.startswith("log")))
    asked = {name: asked.get(name, common if usable[k] else "none") for k, name in enumerate(names)}
    if not refuse:
        inputs = np.where([asked[name].startswith("log") for name in names] & (inputs <= 0), np.nan, inputs)
    own = choose_transforms(inputs, asked, names, unbroken, codes)
    free = [asked[name] == "auto" and name not in codes for name in names]
    levels = tuple(IN_LEVELS.get(form, form) if auto else form for form, auto in zip(own, free, strict=True))
    level = IN_LEVELS if "log" in levels else dict.fromkeys(IN_LEVELS, "none")
    walks = [j for j, form in enumerate(forms) if form in IN_LEVELS and automatic[j]]
    series = apply_transforms(rows[:, walks], [level[forms[j]] for j in walks])
    tied = np.array(walks, int)[_follow(series, apply_transforms(inputs, levels), unbroken)]
    if len(tied):
        return tuple(level[form] if j in tied else form for j, form in enumerate(forms)), levels
    if orders_of(forms).any():
        return forms, own
    return forms, tuple("none" if auto else form for form, auto in zip(own, free, strict=True))


def _follow(series: Floats, inputs: Floats, unbroken: Ints) -> Bools:
    """Which walks keep to a combination of the inputs, by Engle and Granger's test.

    Each further regressor adds 2 to the square of the statistic's mean, and leaves its spread as it is.
    """
    at, follows, starts = thinned(unbroken)
    left, inputs = series[at], inputs[at]
    for own in left.T:
        own[np.isnan(inputs).any(axis=1)] = np.nan
        if (seen := ~np.isnan(own)).any():
            terms = inputs[seen] - inputs[seen].mean(axis=0)
            terms = terms @ whitening_root(terms.T @ terms)
            own[seen] -= own[seen].mean() + terms @ (terms.T @ own[seen])
    mean = -np.sqrt(PAIRED[0] ** 2 + 2 * (inputs.shape[1] - 1))
    limit = mean + PAIRED[1] * ndtri(FALSE_RATE / max(series.shape[1], 1))
    return np.asarray(reversion(left, follows, starts) < limit)


def check_inputs(values: Floats, names: Sequence[Hashable]) -> None:
    """Refuse inputs, as (rows, inputs), whose effects cannot be told apart."""
    complete = values[~np.isnan(values).any(axis=1)]
    if len(complete) <= 2 * (len(names) + 1):
        worst = names[int(np.isnan(values).sum(axis=0).argmax())]
        raise DataError(
            f"Only {len(complete):,} rows have a value of every input, too few for {len(names):,} of them. Give more "
            f"rows or fewer inputs, or fill the gaps in {worst!r}."
        )
    for k in np.flatnonzero(np.ptp(complete, axis=0) == 0).tolist():
        raise DataError(f"Input {names[k]!r} never changes, so it can have no effect. Leave it out.")
    scaled = (complete - complete.mean(axis=0)) / standard_deviations(complete.var(axis=0))
    sizes, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    if sizes[0] < COLLINEAR:
        which = [name for name, part in zip(names, directions[:, 0], strict=True) if part**2 > COLLINEAR]
        raise DataError(
            f"The inputs {listed(which)} are exact combinations of each other, as a full set of dummies is. "
            "Leave one out."
        )


def are_determined(values: Floats, inputs: Floats) -> Bools:
    """Which of these (rows, series) are exact combinations of the inputs."""
    complete = ~(np.isnan(values).any(axis=1) | np.isnan(inputs).any(axis=1))
    if np.count_nonzero(complete) <= 2 * (inputs.shape[1] + 1):
        return np.zeros(values.shape[1], bool)
    values, inputs = (part[complete] - part[complete].mean(axis=0) for part in (values, inputs))
    explained = (((inputs @ whitening_root(inputs.T @ inputs)).T @ values) ** 2).sum(axis=0)
    return np.asarray(explained > (1 - COLLINEAR) * (values**2).sum(axis=0))


def inputs_note(names: Sequence[Hashable], forms: Sequence[str], lags: int) -> str:
    described = [f"{name!r}" + f" ({form})" * (form != "none") for name, form in zip(names, forms, strict=True)]
    when = f"at lags 0 to {lags}" if lags else "in the same row"
    which = "The input {} acts" if len(names) == 1 else "The inputs {} act"
    return f"{which.format(listed(described, prose=True))} {when}. The edges are those that remain."
