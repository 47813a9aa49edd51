"""Linear algebra on covariances and precisions.

The compiled routines are for the many small matrices of inner loops, where a call to LAPACK costs more than its work.
"""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled

JITTER = 1e-11  # added to a unit diagonal: keeps flat and collinear columns finite, far below any real signal


def invert_each(matrices: Floats) -> Floats:
    """`np.linalg.inv` on a unit diagonal, so that the user's units do not choose the pivots."""
    variances = np.einsum("...ii->...i", matrices)
    scales = np.where(variances > 0, variances, 1.0) ** -0.5
    units = scales[..., :, None] * scales[..., None, :]
    inverses = np.linalg.inv(matrices * units)
    inverses *= units
    return np.asarray(inverses)


def inverse_root(correlation: Floats, ridge: float) -> Floats:
    """The symmetric (C + ridge·I)^−½. It favours no column order, and each whitened column stays near its series."""
    eigenvalues, vectors = np.linalg.eigh(correlation)
    return np.asarray((vectors / np.sqrt(eigenvalues + ridge)) @ vectors.T)


def diagonal_roots(precision: Floats) -> Floats:
    """√Θᵢᵢ, or 1 where it is 0, as an exact unit root makes it in the long run."""
    diagonal = np.einsum("...ii->...i", precision)
    return np.sqrt(np.where(diagonal > 0, diagonal, 1.0))


def partial_correlation(precision: Floats) -> Floats:
    """−Θᵢⱼ/√(Θᵢᵢ Θⱼⱼ) with a unit diagonal, for each matrix in a stack."""
    scale = diagonal_roots(precision)
    correlation = 0.0 - precision / (scale[..., :, None] * scale[..., None, :])
    np.einsum("...ii->...i", correlation)[...] = 1.0
    return np.clip(correlation, -1, 1, out=correlation)


@compiled
def cholesky(matrix: Floats, index: Ints, jitter: float, relative_jitter: float, packed: Floats) -> None:
    """The lower Cholesky factor of `matrix[index][:, index]`, packed row after row. It reads the lower triangle.

    Each squared pivot is raised to 0, and then by `jitter` and by `relative_jitter` times its diagonal entry.
    """
    for a in range(len(index)):
        row = packed[a * (a + 1) // 2 :]
        for b in range(a + 1):
            other, entry = packed[b * (b + 1) // 2 :], matrix[index[a], index[b]]
            rest = entry
            for k in range(b):
                rest -= row[k] * other[k]
            row[b] = np.sqrt(max(rest, 0.0) + jitter + relative_jitter * entry) if a == b else rest / other[b]


@compiled
def cholesky_solve(packed: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (LLᵀ)⁻¹ times it, for a factor L from `cholesky`."""
    for a in range(len(vector)):
        row, value = packed[a * (a + 1) // 2 :], vector[a]
        for k in range(a):
            value -= row[k] * vector[k]
        vector[a] = value / row[a]
    for a in range(len(vector) - 1, -1, -1):
        row = packed[a * (a + 1) // 2 :]
        solved = vector[a] = vector[a] / row[a]
        for k in range(a):
            vector[k] -= solved * row[k]


@compiled
def gauss_jordan(matrix: Floats, size: int, rows: int) -> None:
    """Overwrite the positive definite A = `matrix[:size, :size]` with its inverse.

    Each further row r, up to `rows`, becomes −A⁻¹r.
    """
    for p in range(size):
        inverse = 1 / matrix[p, p]
        matrix[p, p] = 1.0
        for j in range(size):
            matrix[p, j] *= inverse
        for i in range(rows):
            if i != p:
                factor, matrix[i, p] = matrix[i, p], 0.0
                for j in range(size):
                    matrix[i, j] -= factor * matrix[p, j]


@compiled
def sparse_product(sparse: Floats, dense: Floats) -> Floats:
    """`sparse @ dense`, skipping the zeros of the first."""
    out = np.zeros((len(sparse), dense.shape[1]))
    for i in range(len(sparse)):
        row = out[i]
        for k in range(sparse.shape[1]):
            if sparse[i, k] != 0.0:
                add_scaled(row, sparse[i, k], dense[k])
    return out


@compiled
def add_scaled(total: Floats, weight: float, row: Floats) -> None:
    for c in range(len(total)):
        total[c] += weight * row[c]
