"""Estimates side by side, so that what is derived from them is computed once for many."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.linalg import invert_each
from tvnets.core.model import Estimate, order_between

DEFAULT_FDR = 0.05  # for the long-run test, where the method took a penalty instead
SPARSE_SHARE = 0.05  # BLAS does some ten times the arithmetic of a sparse product in the same time
SPARSE_SERIES = 100  # below this, building the sparse matrix costs more than the dense products


@dataclass(frozen=True)
class Stack:
    """The fields of `Model` and `EdgeTests`, each with a first axis over networks."""

    kept: Ints
    """The positions of these networks' series among all input series."""
    rows: Floats
    settings: Sequence[Mapping[str, float]]
    coef: Floats
    precision: Floats
    granger: Floats
    weight_error: Floats
    contemporaneous: Floats
    strength: Floats
    whole_coef: Floats
    """With any common factors added back, as is `whole_precision`."""
    whole_precision: Floats

    @property
    def lags(self) -> int:
        """The order of the effects between series, which the networks share."""
        return order_between(self.coef.shape[1], self.settings[0])

    @property
    def fdr(self) -> Floats:
        return np.array([settings.get("fdr", DEFAULT_FDR) for settings in self.settings])

    @property
    def penalised(self) -> Bools:
        return np.array([bool(settings.get("alpha")) for settings in self.settings])

    @classmethod
    def of(cls, estimate: Estimate, kept: Ints) -> Self:
        """A stack of one, which shares the estimate's memory."""
        model, evidence = estimate.model, estimate.evidence
        return cls(
            kept,
            np.array([evidence.rows], dtype=float),
            [estimate.settings],
            model.coef[None],
            model.precision[None],
            evidence.granger[None],
            evidence.weight_error[None],
            evidence.contemporaneous[None],
            evidence.strength[None],
            model.whole.coef[None],
            model.whole.precision[None],
        )


def multiplier(matrices: Floats) -> Callable[[Floats], Floats]:
    """The function `matrices @ others`. Large sparse networks skip their zeros, as one block-diagonal matrix."""
    count, n, _ = matrices.shape
    if n < SPARSE_SERIES or np.count_nonzero(matrices) > SPARSE_SHARE * matrices.size:
        return partial(np.matmul, matrices)
    from scipy.sparse import csr_array  # small results need not wait for it

    network, row, column = at = np.nonzero(matrices)
    blocks = csr_array((matrices[at], (network * n + row, network * n + column)), shape=(count * n, count * n))
    return lambda others: (blocks @ others.reshape(count * n, n)).reshape(count, n, n)


def innovations(precision: Floats) -> tuple[Floats, Floats]:
    """The correlations and the standard deviations that go with each precision."""
    covariance = invert_each(precision)
    scales = np.sqrt(np.einsum("tii->ti", covariance))
    return covariance / (scales[:, :, None] * scales[:, None, :]), scales
