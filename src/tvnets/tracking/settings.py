"""A tracker's options, checked."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from numbers import Real

import pandas as pd

from tvnets.core.arrays import Bools
from tvnets.core.checks import one_of, whole_number
from tvnets.core.errors import DataError
from tvnets.core.known_edges import Pairs
from tvnets.data.lengths import Length, as_length
from tvnets.preprocessing.transforms import Transform

BUFFER = 2048  # recent rows on which lags and transforms are chosen, and from which the ensemble can be rebuilt
WARM_UP = 96
FALSE_ALARM_EVERY = 100_000
LEAST_WARM_UP = 16
LEAST_HALF_LIFE = 4


@dataclass(frozen=True)
class Settings:
    """None stands for "auto"."""

    lags: int | None
    half_life: float | pd.Timedelta | None
    method: str
    max_lags: int | None
    transform: Transform
    fdr: float
    factors: int | None
    refit: str | None
    false_alarm_every: float
    warm_up: int
    codes: Mapping[Hashable, str] = field(default_factory=dict)
    """Transforms that the file asks for."""
    inputs: tuple[Hashable, ...] = ()
    forbid: Pairs | Bools | None = None
    require: Pairs | Bools | None = None

    @classmethod
    def of(
        cls,
        *,
        lags: int | None,
        half_life: Length,
        method: str,
        max_lags: int | None,
        transform: Transform,
        fdr: float,
        factors: int | None,
        refit: str | None,
        false_alarm_every: float,
        warm_up: int,
    ) -> Settings:
        """Checks the options that only a tracker has. The method and those of every verb come checked."""
        if not isinstance(false_alarm_every, Real) or not float(false_alarm_every) >= 100:
            raise DataError(
                f"false_alarm_every must be a number of rows from 100 up, or inf, not {false_alarm_every!r}."
            )
        settings = cls(
            lags,
            None if isinstance(half_life, str) and half_life == "auto" else as_length("half_life", half_life),
            method,
            max_lags,
            dict(transform) if isinstance(transform, Mapping) else transform,
            fdr,
            factors,
            None if refit is None else one_of("refit", refit, ["ols"]),
            float(false_alarm_every),
            whole_number("warm_up", warm_up, LEAST_WARM_UP),
        )
        settings._check_together()
        return settings

    @property
    def is_default(self) -> bool:
        """Whether the networks are the default method's."""
        return self.method == "subset" and not self.refit

    def _check_together(self) -> None:
        if self.warm_up > BUFFER:
            raise DataError(f"warm_up can be at most {BUFFER:,} rows, not {self.warm_up:,}.")
        if (deepest := self.lags or self.max_lags or 0) > self.warm_up // 2:
            raise DataError(
                f"{deepest} lags need a warm_up of at least {2 * deepest} rows. Raise it, or use fewer lags."
            )
        if self.refit and self.factors != 0:
            raise DataError('refit="ols" cannot hold factors fixed. Leave out one of refit and factors.')


def check_half_life(rows: float) -> float:
    if rows < LEAST_HALF_LIFE:
        raise DataError(f"half_life comes to {rows:g} rows, too few to fit a network. Use at least {LEAST_HALF_LIFE}.")
    return float(rows)
