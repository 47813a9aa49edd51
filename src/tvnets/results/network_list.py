"""A store's estimates as networks, and as stacks of their whole models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import overload

import numpy as np

from tvnets.core.arrays import Ints
from tvnets.core.linalg import invert_each
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.context import Context
from tvnets.results.network import Network
from tvnets.results.rebuilding import Rebuilding
from tvnets.results.store import Store
from tvnets.results.systems import Systems


class Networks(Sequence[Network]):
    """A read-only list of networks, each unpacked when it is asked for."""

    def __init__(self, store: Store, context: Context, rows: Ints, positions: range, recurring: bool = False) -> None:
        self._store, self._context, self._rows, self._positions = store, context, rows, positions
        self._recurring = recurring  # the rows behind an estimate are then not those that lead up to its place

    def __len__(self) -> int:
        return len(self._positions)

    @overload
    def __getitem__(self, position: int) -> Network: ...
    @overload
    def __getitem__(self, position: slice) -> Networks: ...
    def __getitem__(self, position: int | slice) -> Network | Networks:
        if isinstance(position, slice):
            return Networks(self._store, self._context, self._rows, self._positions[position], self._recurring)
        position = self._positions[position]
        estimate = self._store[position]
        stop = int(self._rows[position + 1]) if position + 1 < len(self._rows) else self._context.n_rows
        reach = 0 if self._recurring else int(estimate.evidence.rows / self._context.n_trials)
        start = max(min(int(self._rows[position]), stop - reach), 0)
        return Network(
            estimate, self._context.of_network(self._store.recipes[position], (start, stop)), self._store.all_tests
        )

    def __repr__(self) -> str:
        return f"<sequence of {len(self):,} networks>"

    def whole_systems(self, singly: bool) -> Iterator[tuple[Systems, WholeModel | None]]:
        """The whole models in order, in stacks, or `singly` and each with what its draws need."""
        store, context = self._store, self._context
        if context.fitted_evenly:  # each has slow effects of its own, and a depth that follows from them
            for network in self:
                yield network.systems, network.whole if singly else None
            return
        first = 0
        for stack in store.stacks(context.kept):
            positions = range(first, first := first + len(stack.rows))
            rebuilding = Rebuilding.of(context.of_network(store.recipes[positions.start]))
            if not singly and not any(store.residuals.items[positions.start : first]):
                yield Systems.of(stack.whole_coef, invert_each(stack.whole_precision), rebuilding), None
                continue
            wholes = WholeModel.each(store[k] for k in positions)
            while some := list(islice(wholes, 1 if singly else None)):
                coef, precision = np.array([w.model.coef for w in some]), np.array([w.model.precision for w in some])
                yield (
                    Systems.of(coef, invert_each(precision), rebuilding, some[0].estimate.taps),
                    some[0] if singly else None,
                )
