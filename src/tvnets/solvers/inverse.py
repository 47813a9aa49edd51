"""Inverses of many small positive definite matrices, where LAPACK's overhead would outweigh the arithmetic."""

import numpy as np

from tvnets.arrays import Floats
from tvnets.compiled import kernel

MOST_SIZE = 64  # above it LAPACK's blocking wins
FEWEST = 16  # matrices; for fewer, a first call would spend longer compiling than LAPACK ever could


def invert_each(matrices: Floats) -> Floats:
    """`np.linalg.inv` for a stack of positive definite matrices. A singular one raises, or gives wild entries."""
    size = matrices.shape[-1]
    if not 0 < size <= MOST_SIZE or matrices.size < FEWEST * size**2:
        variances = np.einsum("...ii->...i", matrices)
        scales = np.sqrt(np.where(variances > 0, variances, 1.0))
        units = scales[..., :, None] * scales[..., None, :]  # or the pivots would be chosen by the user's units
        return np.asarray(np.linalg.inv(matrices / units) / units)
    inverses = np.array(matrices, order="C")
    _gauss_jordan(inverses.reshape(-1, size, size))
    return inverses


@kernel
def _gauss_jordan(matrices: Floats) -> None:
    """In place. Positive definite matrices need no pivoting."""
    size = matrices.shape[1]
    line = np.empty(size)
    for matrix in matrices:
        for k in range(size):
            pivot, matrix[k, k] = matrix[k, k], 1.0
            for b in range(size):
                line[b] = matrix[k, b] / pivot
            for a in range(size):
                weight, matrix[a, k] = matrix[a, k], 0.0
                for b in range(size):
                    matrix[a, b] -= weight * line[b]
            for b in range(size):
                matrix[k, b] = line[b]
