"""The mean and covariance of missing cells, given all observed ones and a model.

Under a VAR the missing cells, taken in time order, have a banded precision matrix Q: two cells meet only if they are
within `lags` rows. One banded Cholesky factor gives their means, and Takahashi's recursion their covariances within
the band, at a cost that depends on the cells missing and not on the number of series.
"""

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.design import lag
from tvnets.core.linalg import sparse_product
from tvnets.core.model import Model

MOST_CELLS = 2**24  # of the band at a time; more rows are filled in overlapping halves
OVERLAP = 8  # rows, beyond the lags


def fill(
    values: Floats,
    valid_lags: Ints,
    model: Model,
    mean: Floats,
    scales: Floats,
    counted: Bools | None = None,
    driven: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Fill the NaN of (rows, series), and sum the filled cells' covariance over the `counted` lagged rows.

    Cells too early in a recording to have an equation start from each series' `mean` and `scales`. `driven` is
    what inputs add to each cell's equation.
    """
    rows, n = values.shape
    lags, missing = model.lags, np.isnan(values)
    counted = np.zeros(rows, bool) if counted is None else counted
    filled, covariance = np.where(missing, mean, values), np.zeros((model.layout.width,) * 2)
    when, series = np.nonzero(missing & (valid_lags >= 0)[:, None])
    if not len(when):
        return filled, covariance
    bounds = np.searchsorted(when, np.arange(rows + 1))
    ends = bounds[np.minimum(when + lags + 1, rows)]
    band = int((ends - np.arange(len(when))).max())
    middle, reach = rows // 2, lags + OVERLAP
    if len(when) * band > MOST_CELLS and middle > 2 * reach:
        early = np.arange(rows) < middle
        head, tail = slice(middle + reach), slice(middle - reach, rows)
        first, second = (
            fill(
                values[part], valid_lags[part], model, mean, scales, own[part], None if driven is None else driven[part]
            )
            for part, own in ((head, counted & early), (tail, counted & ~early))
        )
        return np.vstack([first[0][:middle], second[0][reach:]]), first[1] + second[1]

    whiten = np.ascontiguousarray(np.hstack([np.eye(n), -model.stacked]))
    weighted = sparse_product(np.ascontiguousarray(model.precision), whiten)
    has_equation = np.minimum(valid_lags, np.arange(rows)) >= lags
    touched = np.flatnonzero(has_equation & (bounds[1:] > bounds[np.maximum(np.arange(rows) - lags, 0)]))
    lagged = lag(filled[None], 0, touched, model.layout)
    gradient = (model.residuals(lagged) - (0.0 if driven is None else driven[touched])) @ weighted
    precision, shift = np.zeros((len(when), band)), np.zeros(len(when))
    precision[:, 0] = np.where(has_equation[when], 0.0, scales[series] ** -2.0)
    cells = np.ascontiguousarray(series - n * when)
    window = sparse_product(np.ascontiguousarray(whiten.T), weighted)
    _assemble(window, gradient, touched, bounds, cells, n, lags, precision, shift)
    _solve(precision, ends, shift)
    filled[when, series] += shift
    if counted.any():
        _invert(precision, ends)
        _sum_covariances(precision, touched[counted[touched]], bounds, cells, n, lags, covariance)
    return filled, covariance


@compiled
def _assemble(
    window: Floats,
    gradient: Floats,
    rows: Ints,
    bounds: Ints,
    cells: Ints,
    n: int,
    lags: int,
    band: Floats,
    shift: Floats,
) -> None:
    """Add each row's equation. `band[a, k]` is Q[a, a + k], and cell a is column `cells[a] + n·t` of lagged row t."""
    for slot in range(len(rows)):
        t = rows[slot]
        for a in range(bounds[t - lags], bounds[t + 1]):
            column = cells[a] + n * t
            shift[a] -= gradient[slot, column]
            for b in range(a, bounds[t + 1]):
                band[a, b - a] += window[column, cells[b] + n * t]


@compiled
def _solve(band: Floats, ends: Ints, vector: Floats) -> None:
    """Overwrite Q with R, where Q = RᵀR, and `vector` with Q⁻¹ times it."""
    floors = np.empty(len(band))
    for a in range(len(band)):
        floors[a] = 1e-12 * band[a, 0]
    for a in range(len(band)):
        row, width = band[a], ends[a] - a
        row[0] = max(row[0], floors[a])
        root = np.sqrt(row[0])
        for k in range(width):
            row[k] /= root
        vector[a] /= root
        for k in range(1, width):
            weight, later, rest = row[k], band[a + k], row[k:width]
            if weight != 0.0:
                vector[a + k] -= weight * vector[a]
                for c in range(len(rest)):
                    later[c] -= weight * rest[c]
    for a in range(len(band) - 1, -1, -1):
        for k in range(1, ends[a] - a):
            vector[a] -= band[a, k] * vector[a + k]
        vector[a] /= band[a, 0]


@compiled
def _invert(band: Floats, ends: Ints) -> None:
    """Overwrite R with the band of Q⁻¹."""
    total = np.empty(band.shape[1])
    for a in range(len(band) - 1, -1, -1):
        row, width = band[a], ends[a] - a
        for k in range(width):
            total[k] = 0.0
        for k in range(1, width):
            weight, later, rest, sums = row[k], band[a + k, 1:], row[k + 1 : width], total[k + 1 : width]
            inner = weight * band[a + k, 0]
            for c in range(len(rest)):
                inner += later[c] * rest[c]
                sums[c] += weight * later[c]
            total[k] += inner
        root, variance = row[0], 1.0
        for k in range(1, width):
            variance += row[k] * total[k]
            row[k] = -total[k] / root
        row[0] = variance / root**2


@compiled
def _sum_covariances(
    band: Floats, rows: Ints, bounds: Ints, cells: Ints, n: int, lags: int, covariance: Floats
) -> None:
    """Add the covariances of the missing cells within each of those lagged rows, given the band of Q⁻¹."""
    for t in rows:
        for a in range(bounds[t - lags], bounds[t + 1]):
            for b in range(a, bounds[t + 1]):
                covariance[cells[a] + n * t, cells[b] + n * t] += band[a, b - a]
    for a in range(len(covariance)):
        for b in range(a):
            covariance[a, b] = covariance[b, a] = covariance[a, b] + covariance[b, a]
