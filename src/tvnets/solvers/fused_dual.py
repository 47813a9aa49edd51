"""The optimality conditions of a regression with jumping coefficients: each row's gradient against its penalty."""

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled


@compiled
def dual_norm(gradient: Floats, group: float, single: Floats, least: float) -> float:
    """The least s from `least` up at which s·(group‖x‖ + Σ single·|x|) holds x at zero against this gradient.

    It is the root of ‖soft(gradient, s·single)‖ − s·group, which is convex and falls, so Newton's method climbs to it.
    """
    s = least
    for _ in range(50):
        square, fall = 0.0, 0.0
        for j in range(len(gradient)):
            over = abs(gradient[j]) - s * single[j]
            square += over * over if over > 0 else 0.0
            fall += over * single[j] if over > 0 else 0.0
        norm = np.sqrt(square)
        if norm <= s * group:
            break
        step = (norm - s * group) / (fall / norm + group)
        s += step
        if step <= 1e-14 * s:
            break
    return s


@compiled
def dual_norms(
    sources: Floats, residuals: Floats, knots: Ints, shrink: Floats, kinds: Ints, group: Floats, single: Floats,
    first: int, gradients: Floats, rows: Ints,
) -> float:  # fmt: skip
    """The greatest dual norm from row `first` on, or 1, of the gradients Σ_{s≥t} (zₛrₛ − shrink).

    `shrink` is given by stretch. Stretch k also gets the row after its knot with the greatest norm above 1 (or −1) in
    `rows`. `gradients[k]` holds the gradients at the knot and at that row.
    """
    n, d = sources.shape
    gradient, stop, greatest = np.zeros(d), n, 1.0
    for k in range(len(knots) - 1, -1, -1):
        rows[k], best = -1, 1.0
        for t in range(stop - 1, knots[k] - 1, -1):
            kind, residual, square = kinds[t], residuals[t], 0.0
            for j in range(d):
                gradient[j] += sources[t, j] * residual - shrink[k, j]
                over = abs(gradient[j]) - best * single[kind, j]
                square += over * over if over > 0 else 0.0
            if t < first or square <= (best * group[kind]) ** 2:  # only a row that beats the best needs its norm
                continue
            norm = dual_norm(gradient, group[kind], single[kind], best)
            greatest = max(greatest, norm)
            if t > knots[k] and norm > best:
                rows[k], best = t, norm
                for j in range(d):
                    gradients[k, 1, j] = gradient[j]
        for j in range(d):
            gradients[k, 0, j] = gradient[j]
        stop = knots[k]
    return greatest


@compiled
def residuals_of(sources: Floats, target: Floats, knots: Ints, values: Floats) -> Floats:
    """What coefficients that are `values[k]` from row `knots[k]` on leave of the target."""
    n, d = sources.shape
    residuals, stop = np.empty(n), n
    for k in range(len(knots) - 1, -1, -1):
        for t in range(knots[k], stop):
            total = target[t]
            for j in range(d):
                total -= sources[t, j] * values[k, j]
            residuals[t] = total
        stop = knots[k]
    return residuals
