"""Forward and backward selection of groups of regressors, for many targets that share one Gram matrix.

Column k·N + j is lag k of source j, and a group is all lags of one source. For each target the search keeps U, the
rows of the Gram matrix's Cholesky factor for the chosen columns. What those columns leave of the Gram matrix is
G − UᵀU, so each step costs one pass over a few rows.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.linalg import JITTER
from tvnets.core.threads import fill_rows

MOST_SWEEPS = 4  # forward and backward sweeps; a second one rarely changes anything
OWN_KEPT, OWN_BARRED, OWN_FREE = 0, 1, 2  # what becomes of the group that has the target's own number

Fields = tuple[Any, ...]
"""Numba takes microseconds longer to accept a named tuple than a plain one, which shows in small fits."""


class SelectionProblem(NamedTuple):
    """Least-squares problems in units where the regressors have unit variance."""

    gram: Floats
    cross: Floats
    """(targets, columns): each target's covariance with the regressors."""
    variance: Floats
    rows: float
    group_size: int
    own: int
    """`OWN_KEPT`, `OWN_BARRED` or `OWN_FREE`."""


class Selection(NamedTuple):
    """The chosen groups, with their least-squares fit and tests."""

    chosen: Bools
    """(targets, groups)"""
    statistic: Floats
    """The likelihood ratio for dropping a chosen group, or for adding another."""
    coef: Floats
    coef_statistic: Floats
    """Each chosen coefficient's squared t ratio, before any trimming."""
    sum_variance: Floats
    """The variance of the sum of each chosen group's coefficients."""
    loss: Floats
    """The rise in the residual variance without each chosen group."""

    def strength(self, noise: Floats) -> Floats:
        """Each chosen group's partial correlation with its target, whose residual variance is `noise`."""
        return np.asarray(np.sqrt(self.loss / (self.loss + np.maximum(noise, JITTER)[:, None])))


def select(
    problem: SelectionProblem,
    start: Bools,
    enter: float,
    stay: float,
    scale: Floats | None = None,
    trim: Floats | None = None,
    required: Bools | None = None,
) -> Selection:
    """Add groups while a statistic exceeds `enter`, then drop those under `stay`.

    Each statistic is multiplied by its `scale`. Last, single coefficients whose squared t ratio is under
    `trim[own or not, lag]` are set to zero, but a group keeps at least one. `required` groups stay whatever
    their statistics.
    """
    (statistic, sum_variance, loss), (coef, scores) = np.zeros((3, *start.shape)), np.zeros((2, *problem.cross.shape))
    gram, cross, variance = map(np.ascontiguousarray, (problem.gram, problem.cross, problem.variance))
    scale = np.ones(start.shape) if scale is None else np.ascontiguousarray(scale)
    trim = np.zeros((2, problem.group_size)) if trim is None else trim
    data = gram, cross, variance, float(problem.rows), problem.group_size, problem.own
    start, required = (start, np.zeros(start.shape, bool)) if required is None else (start | required, required.copy())
    rules = float(enter), float(stay), scale, trim, required
    found = Selection(np.zeros(start.shape, bool), statistic, coef, scores, sum_variance, loss)
    fill_rows(partial(_select_from, start, data, rules), found, 100.0 * cross.size * problem.group_size)
    return found


def _select_from(start: Bools, problem: Fields, rules: Fields, first: int, last: int, *found: Any) -> None:
    found[0][first:last] = start[first:last]
    _select(problem, rules, first, last, found)


@compiled
def _select(problem: Fields, rules: Fields, first: int, last: int, found: Fields) -> None:
    """Fill the rows of `found` for the targets from `first` up to `last`, starting from the groups chosen there."""
    gram, cross, variance, rows, size, own = problem
    enter, stay, scale, trim, required = rules
    chosen, statistic, coef, coef_statistic, sum_variance, loss = found
    width, groups = len(gram), chosen.shape[1]
    most = min(groups, max(1, int(rows / 2) // size))  # half the rows stay free to estimate the noise
    factor, blocks, fresh = (
        np.empty((most * size, width)),
        np.empty((size * size, groups)),
        np.empty((size * size, groups)),
    )
    left, projected, order = np.empty(width), np.empty(most * size), np.empty(most, np.int64)
    gain, spare = np.empty(groups), np.empty((size * size + size, groups))
    for a in range(size):
        for b in range(a + 1):
            for j in range(groups):
                fresh[a * size + b, j] = gram[a * groups + j, b * groups + j] + (JITTER if a == b else 0.0)

    for i in range(first, last):
        threshold, floor = enter, JITTER * max(variance[i], 1.0)
        fixed = 1 if own == OWN_KEPT else 0
        for sweep in range(MOST_SWEEPS):
            # Forward: first the groups that are already chosen, then the best of the rest.
            queued = fixed
            order[0] = i
            for j in range(groups):
                if chosen[i, j] and (j != i or own == OWN_FREE) and queued < most:
                    order[queued] = j
                    queued += 1
                chosen[i, j] = False
            _copy(fresh.reshape(-1), blocks.reshape(-1))
            _copy(cross[i], left)
            count: Any = np.int64(0)  # a literal would make Numba compile the callees twice
            rss = variance[i]
            while True:
                if count >= queued:
                    _quadratic_forms(blocks, left, groups, spare, gain)
                    df = rows - (count + 0.5) * size - 2
                    best = _best(gain, max(rss, floor), df, scale[i], chosen[i], i if own == OWN_BARRED else -1)
                    if best < 0 or count == most or sweep == MOST_SWEEPS - 1:
                        break
                    if scale[i, best] * _ratio(gain[best], max(rss, floor), df) <= threshold:
                        break
                    order[count] = best
                rss -= _add(gram, order[count], count * size, size, factor, projected, left, blocks)
                chosen[i, order[count]] = True
                count += 1
            rss = max(rss, floor)
            for j in range(groups):
                small = gain[j] < 1e-3 * rss  # most are, and then the logarithm is not needed
                statistic[i, j] = scale[i, j] * (max(df, 0.0) * gain[j] / rss if small else _ratio(gain[j], rss, df))

            # Backward, on the inverse of the chosen columns' Gram matrix.
            inverse, solution = _invert(factor, projected, order, count, size, groups)
            dropped = False
            while True:
                _losses(inverse, solution, count, size, blocks, left, spare, gain)
                worst: Any = np.int64(-1)
                weakest = stay if sweep < MOST_SWEEPS - 1 else -1.0
                for slot in range(fixed, count):
                    j = order[slot]
                    if chosen[i, j]:
                        statistic[i, j] = scale[i, j] * _ratio(gain[slot], rss + gain[slot], df + size)
                        if statistic[i, j] < weakest and not required[i, j]:
                            worst, weakest = slot, statistic[i, j]
                if worst < 0:
                    break
                for column in range(worst * size, (worst + 1) * size):
                    rss += _eliminate(inverse, solution, column)
                chosen[i, order[worst]], dropped, df = False, True, df + size
            if not dropped:
                break
            threshold = max(stay, threshold)

        noise = rss / max(rows - count * size - 1, 1.0)
        for slot in range(count):
            j = order[slot]
            loss[i, j] = gain[slot]
            for a in range(slot * size, (slot + 1) * size):
                coef_statistic[i, a % size * groups + j] = solution[a] ** 2 / (inverse[a, a] * noise)
                for b in range(slot * size, (slot + 1) * size):
                    sum_variance[i, j] += inverse[a, b] * noise
        _trim(inverse, solution, noise, trim, fixed, scale[i], order)
        for a in range(count * size):
            coef[i, a % size * groups + order[a // size]] = solution[a]
        if own != OWN_FREE:
            statistic[i, i] = 0.0


@compiled
def _copy(source: Floats, target: Floats) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@compiled
def _ratio(gain: float, rss: float, df: float) -> float:
    """The likelihood ratio for a fall of `gain` from `rss`. `df` carries Bartlett's correction."""
    return float(-max(df, 0.0) * np.log(max(1.0 - gain / rss, 1e-15)))


@compiled
def _best(gain: Floats, rss: float, df: float, scale: Floats, chosen: Bools, barred: int) -> int:
    """The group not yet chosen with the largest scaled gain, or −1."""
    best, most = -1, 0.0
    for j in range(len(gain)):
        if scale[j] * gain[j] > most and not chosen[j] and j != barred:
            best, most = j, scale[j] * gain[j]
    return best if df > 0 and rss > 0 else -1


@compiled
def _add(
    gram: Floats, group: int, depth: int, size: int, factor: Floats, projected: Floats, left: Floats, blocks: Floats
) -> float:
    """Extend the factor by a group, project it out of `left` and `blocks`, and return the fall in the residual."""
    width, groups, fall = len(gram), blocks.shape[1], 0.0
    for k in range(depth, depth + size):
        column, new = (k - depth) * groups + group, factor[k]
        _copy(gram[column], new)
        for r in range(0, k - 3, 4):  # four rows at a time: the loop is bound by its stores
            u0, u1, u2, u3 = factor[r], factor[r + 1], factor[r + 2], factor[r + 3]
            w0, w1, w2, w3 = u0[column], u1[column], u2[column], u3[column]
            for c in range(width):
                new[c] -= w0 * u0[c] + w1 * u1[c] + w2 * u2[c] + w3 * u3[c]
        for r in range(k - k % 4, k):
            u0, w0 = factor[r], factor[r, column]
            for c in range(width):
                new[c] -= w0 * u0[c]
        new[column] = max(new[column], 0.0) + JITTER
        shrink = 1.0 / np.sqrt(new[column])
        step = projected[k] = left[column] * shrink
        fall += step * step
        for c in range(width):
            new[c] *= shrink
            left[c] -= step * new[c]
        for a in range(size):
            for b in range(a + 1):
                block, u0, u1 = blocks[a * size + b], new[a * groups :], new[b * groups :]
                for j in range(groups):
                    block[j] -= u0[j] * u1[j]
    return fall


@compiled
def _quadratic_forms(blocks: Floats, vectors: Floats, count: int, spare: Floats, out: Floats) -> None:
    """out[j] = vⱼᵀ Bⱼ⁻¹ vⱼ for the first `count` groups, by Cholesky steps that run across the groups."""
    groups = blocks.shape[1]
    size = len(vectors) // groups
    for j in range(count):
        out[j] = 0.0
    for a in range(size):
        for b in range(a + 2):  # the last step is the forward substitution
            solving = b > a
            entry = spare[size * size + a] if solving else spare[a * size + b]
            _copy(vectors[a * groups : a * groups + count] if solving else blocks[a * size + b, :count], entry)
            for k in range(min(a, b)):
                u0, u1 = spare[a * size + k], spare[size * size + k] if solving else spare[b * size + k]
                for j in range(count):
                    entry[j] -= u0[j] * u1[j]
            reciprocal = spare[min(a, b) * (size + 1)]
            if b == a:
                for j in range(count):
                    entry[j] = 1.0 / np.sqrt(max(entry[j], JITTER))
            else:
                for j in range(count):
                    entry[j] *= reciprocal[j]
        for j in range(count):
            out[j] += spare[size * size + a, j] ** 2


@compiled
def _invert(
    factor: Floats, projected: Floats, order: Ints, count: int, size: int, groups: int
) -> tuple[Floats, Floats]:
    """The inverse of the chosen columns' Gram matrix, and the least-squares coefficients."""
    depth = count * size
    root, inverse, solution = np.zeros((depth, depth)), np.zeros((depth, depth)), np.zeros(depth)
    for a in range(depth):
        column, row = a % size * groups + order[a // size], root[a]
        row[a] = 1.0
        for b in range(a):
            weight, earlier = factor[b, column], root[b]
            for c in range(b + 1):
                row[c] -= weight * earlier[c]
        for c in range(a + 1):
            row[c] /= factor[a, column]
            solution[c] += row[c] * projected[a]
        for b in range(a + 1):
            weight, other = row[b], inverse[b]
            for c in range(a + 1):
                other[c] += weight * row[c]
    return inverse, solution


@compiled
def _losses(
    inverse: Floats,
    solution: Floats,
    count: int,
    size: int,
    blocks: Floats,
    vectors: Floats,
    spare: Floats,
    out: Floats,
) -> None:
    """The rise in the residual if each chosen group were dropped."""
    for slot in range(count):
        for a in range(size):
            vectors[a * blocks.shape[1] + slot] = solution[slot * size + a]
            for b in range(a + 1):
                blocks[a * size + b, slot] = inverse[slot * size + a, slot * size + b]
    _quadratic_forms(blocks, vectors, count, spare, out)


@compiled
def _eliminate(inverse: Floats, solution: Floats, column: int) -> float:
    """Hold one coefficient at zero, and return the rise in the residual."""
    other, pivot, value = inverse[column], max(inverse[column, column], JITTER), solution[column]
    for a in range(len(solution)):
        if a != column:
            weight, row = other[a] / pivot, inverse[a]
            solution[a] -= weight * value
            for b in range(len(solution)):
                row[b] -= weight * other[b]
    for a in range(len(solution)):
        other[a] = inverse[a, column] = 0.0
    solution[column] = 0.0
    return float(value * value / pivot)


@compiled
def _trim(
    inverse: Floats, solution: Floats, noise: float, trim: Floats, fixed: int, scale: Floats, order: Ints
) -> None:
    """Zero the coefficient furthest under its threshold, until none is under. It overwrites `inverse`.

    Only the diagonal is kept up to date. A zeroed coefficient's row becomes that of a Cholesky factor, from the
    earlier ones, which costs a fraction of `_eliminate` where hundreds go.
    """
    size, count = trim.shape[1], 0
    variances, zeroed = np.empty(len(solution)), np.empty(len(solution), np.int64)
    for a in range(len(solution)):
        variances[a] = inverse[a, a]
    while size > 1:
        worst: Any = np.int64(-1)
        shortfall = 0.0
        for slot in range(len(solution) // size):
            alive = 0
            for a in range(slot * size, (slot + 1) * size):
                alive += solution[a] != 0.0
            for a in range(slot * size, (slot + 1) * size):
                if alive > 1 and solution[a] != 0.0:
                    score = scale[order[slot]] * solution[a] ** 2 / (variances[a] * noise)
                    short = trim[0 if slot < fixed else 1, a % size] - score
                    if short > shortfall:
                        worst, shortfall = a, short
        if worst < 0:
            return
        row = inverse[worst]
        for k in range(count):
            earlier = inverse[zeroed[k]]
            weight = earlier[worst]
            for a in range(len(row)):
                row[a] -= weight * earlier[a]
        shrink = 1.0 / np.sqrt(max(variances[worst], JITTER))
        step = solution[worst] * shrink
        for a in range(len(row)):
            row[a] = row[a] * shrink if solution[a] != 0.0 else 0.0
            solution[a] -= step * row[a]
            variances[a] -= row[a] * row[a]
        solution[worst], zeroed[count], count = 0.0, worst, count + 1
