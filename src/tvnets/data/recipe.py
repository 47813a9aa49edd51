"""What is done to a table's numbers, decided once and applied to any block of rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tvnets.arrays import Ints


@dataclass(frozen=True)
class Recipe:
    forms: tuple[str, ...]
    """The transform of each input series."""
    kept: Ints
    """The positions of the series that are analysed."""

    @classmethod
    def plain(cls, n_series: int) -> Self:
        """The recipe that changes nothing."""
        return cls(("none",) * n_series, np.arange(n_series))

    def to_arrays(self) -> dict[str, Any]:
        return {"forms": np.array(self.forms), "kept": self.kept}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(tuple(arrays["forms"].tolist()), arrays["kept"])
