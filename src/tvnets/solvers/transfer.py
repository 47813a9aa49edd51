"""The directed transfer function, which takes a small complex inverse at each frequency.

At these sizes a call to LAPACK costs more than its work, and intervals need tens of thousands.
"""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled


@compiled
def unit_transfer(polynomial: Floats, cosines: Floats, sines: Floats) -> Floats:
    """|(Σₖ polynomial[k] (cosines[k] + i sines[k]))⁻¹| with unit rows, as (networks, frequencies, targets, sources)."""
    count, depth, n, _ = polynomial.shape
    gains, order = np.empty((count, len(cosines), n, n)), np.empty(n, np.int64)
    matrix, top, turned = np.empty((n, 2 * n)), np.empty(2 * n), np.empty(2 * n)
    for t in range(count):
        flat = polynomial[t].reshape(depth, n * n)
        real, imaginary = cosines @ flat, sines @ flat
        for f in range(len(cosines)):
            for i in range(n):
                order[i] = i
                for j in range(n):
                    matrix[i, j], matrix[i, n + j] = real[f, i * n + j], imaginary[f, i * n + j]
            _invert(matrix, order, top, turned)
            for i in range(n):
                total = 0.0
                for j in range(n):
                    top[j] = matrix[i, j] ** 2 + matrix[i, n + j] ** 2
                    total += top[j]
                for j in range(n):
                    top[j] = np.sqrt(top[j] / total)
                for j in range(n):
                    gains[t, f, i, order[j]] = top[j]
    return gains


@compiled
def _invert(matrix: Floats, order: Ints, top: Floats, turned: Floats) -> None:
    """Gauss–Jordan elimination in place, on rows of real and then imaginary parts. Column j ends as column `order[j]`.

    `top` takes each pivot row, and `turned` that row times i, so that a complex update is one real loop.
    """
    n = len(matrix)
    for p in range(n):
        best, largest = p, 0.0
        for i in range(p, n):
            size = matrix[i, p] ** 2 + matrix[i, n + p] ** 2
            if size > largest:
                best, largest = i, size
        a, b = matrix[best, p] / largest, -matrix[best, n + p] / largest
        matrix[best, p], matrix[best, n + p] = 1.0, 0.0
        order[p], order[best] = order[best], order[p]
        for j in range(n):
            top[j] = turned[n + j] = a * matrix[best, j] - b * matrix[best, n + j]
            top[n + j] = a * matrix[best, n + j] + b * matrix[best, j]
            turned[j] = -top[n + j]
        for j in range(2 * n):
            matrix[best, j] = matrix[p, j]
            matrix[p, j] = top[j]
        top[p] = turned[n + p] = top[p] + 1  # so that the update also clears column p, where a store would stall it
        for i in range(n):
            if i != p:
                a, b = matrix[i, p], matrix[i, n + p]
                for j in range(2 * n):
                    matrix[i, j] -= a * top[j] + b * turned[j]
