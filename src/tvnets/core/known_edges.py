"""The Granger edges that the user forbids or requires."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Bools, Ints
from tvnets.core.errors import DataError
from tvnets.core.wording import listed

Pairs = tuple[tuple[Hashable, Hashable], ...]


@dataclass(frozen=True, eq=False)
class KnownEdges:
    """Targets are in rows and sources in columns. The diagonals are False."""

    forbidden: Bools
    required: Bools

    @classmethod
    def of(cls, forbid: Any, require: Any, names: Sequence[Hashable]) -> KnownEdges | None:
        """From (source, target) pairs or boolean tables. None if they name no edge."""
        if forbid is None and require is None:
            return None
        forbidden, required = _matrix("forbid", forbid, names), _matrix("require", require, names)
        for target, source in np.argwhere(forbidden & required):
            raise DataError(f"The edge from {names[source]!r} to {names[target]!r} is both forbidden and required.")
        return cls(forbidden, required) if (forbidden | required).any() else None

    def subset(self, series: Ints) -> KnownEdges:
        among = np.ix_(series, series)
        return KnownEdges(self.forbidden[among], self.required[among])

    @property
    def note(self) -> str:
        kinds = {"forbidden": self.forbidden.sum(), "required": self.required.sum()}
        counts = listed([f"{count:,} {kind}" for kind, count in kinds.items() if count], prose=True)
        return f"Some Granger edges were given, and not sought: {counts}."


def as_edges(option: str, given: Any) -> Pairs | Bools | None:
    """Pairs of names, or a square matrix of flags by position. What needs the series' names is checked later."""
    if given is None:
        return None
    if isinstance(given, pd.DataFrame):
        if {"source", "target"} <= set(given.columns):
            return tuple(zip(given["source"].tolist(), given["target"].tolist(), strict=True))
        if given.isin([0, 1]).all(axis=None):
            targets, sources = np.nonzero(
                given.to_numpy(bool) & (given.index.to_numpy()[:, None] != given.columns.to_numpy())
            )
            return tuple(zip(given.columns[sources].tolist(), given.index[targets].tolist(), strict=True))
    elif np.iterable(given) and not isinstance(given, str):
        lines = list(given)
        lines = [lines] if len(lines) == 2 and all(map(np.isscalar, lines)) else lines
        if all(np.iterable(line) and not isinstance(line, str) for line in lines):
            lines = [list(line) for line in lines]
            widths, flags = (
                set(map(len, lines)),
                all(isinstance(cell, bool | np.bool_) for line in lines for cell in line),
            )
            if widths <= {2} and not (flags and lines):
                return tuple((source, target) for source, target in lines)
            if widths == {len(lines)} and np.isin(lines, [0, 1]).all():
                return np.where(np.eye(len(lines)), False, np.array(lines, bool))
    raise DataError(
        f"{option} takes (source, target) pairs, as in [('oil', 'gas')], or a square table of True and False with "
        "targets in rows and sources in columns."
    )


def _matrix(option: str, given: Any, names: Sequence[Hashable]) -> Bools:
    n, edges = len(names), as_edges(option, given)
    if isinstance(edges, np.ndarray):
        if len(edges) != n:
            raise DataError(f"{option} is a table of {len(edges)} series, and the data has {n}.")
        return edges
    matrix, place = np.zeros((n, n), bool), {str(name): k for k, name in enumerate(names)}
    for source, target in edges or ():
        for name in {str(source), str(target)} - place.keys():
            raise DataError(f"{option} names {name!r}, which is not a series. The series are {listed(names)}.")
        if str(source) == str(target):
            raise DataError(
                f"{option} pairs {source!r} with itself. A series' own past is no edge, and is always fitted."
            )
        matrix[place[str(target)], place[str(source)]] = True
    return matrix
