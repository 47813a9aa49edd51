"""Finds the outliers in rows, and tells their kinds apart by what came before and after.

The rule is applied to each series' steps, which for a differenced series are its values. A cell's fate depends on the
limits and on their `margin` of rows on either side of it, and so not on where a record or a block starts.
"""

from __future__ import annotations

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.noise.outlier_records import JUMP, RECORD, SHOCK, SPIKE, STUCK, Records
from tvnets.noise.outlier_rule import (
    GAUSSIAN_LIMIT,
    LASTING,
    LEFT_OVER,
    LIGHT_TAIL_LIMIT,
    LONGEST_SPIKE,
    SD_PER_MEDIAN,
    SIDE,
    OutlierLimits,
    is_negligible,
    next_sd,
    outlier_limit,
    row_square,
    shock_factor,
)

FEWEST_VALUES = 3  # that show a level: fewer, at the end of a recording, are a spike and not one side of a jump
HARDEST_HIT = 10  # series listed for one shock


def find_outliers(
    rows: Floats, zeros: Bools, valid_lags: Ints, limits: OutlierLimits, trial_rows: int
) -> tuple[Ints, Records]:
    """The kind for which each cell is to be treated as missing, or 0, and a record of each outlier without its value.

    `rows` are (rows, series), and hold trials of `trial_rows` rows one after another. `zeros` are the cells that
    were exactly zero before any transform.
    """
    blanked, found = np.zeros(rows.shape, np.uint8), np.zeros(rows.shape, np.uint8)
    _mark_stuck(rows, valid_lags, limits.stuck, limits.orders, blanked, found)
    steps = steps_of(rows, valid_lags, limits.orders, limits.drift, blanked)
    squares = row_squares(steps, limits.sd)
    dropouts = _find_dropouts(zeros, steps, squares, valid_lags, limits)
    for start, stop, series, _ in dropouts:
        for j in series:
            blanked[start : stop + limits.orders[j], j] = STUCK  # for now, so that no step or spike is sought there
    if dropouts:
        steps = steps_of(rows, valid_lags, limits.orders, limits.drift, blanked)
        squares = row_squares(steps, limits.sd)
    at, series = np.divmod(np.flatnonzero(np.abs(steps) > GAUSSIAN_LIMIT * limits.sd), rows.shape[1])
    sizes = np.zeros(rows.shape)
    if len(at):
        given = (steps, valid_lags, trial_rows, at, series, limits.orders, limits.sd, limits.tail, limits.shock)
        _mark_moves(*given, squares, blanked, found, sizes)
        # Where many series spike even by a shock's standards, a logger has failed, and its row excuses no cell.
        crowded = np.flatnonzero(squares > limits.shock)
        if len(failed := crowded[(found[crowded] == SPIKE).mean(axis=1) > LEFT_OVER]):
            squares[failed], blanked[blanked != STUCK], found[found != STUCK] = 0, 0, 0
            _mark_moves(*given, squares, blanked, found, sizes)
        _spare_echoes(steps, valid_lags, at, series, limits.orders, limits.sd, blanked, found, sizes)
    _mark_shocks(steps, valid_lags, trial_rows, squares, limits, blanked, found, sizes)
    for start, stop, series, size in dropouts:
        found[start, series], sizes[start, series] = SPIKE, size
        for j in series:
            blanked[start : stop + limits.orders[j], j] = SPIKE
    cells = np.flatnonzero(found.ravel() > 0)
    records = np.zeros(len(cells), RECORD)
    records["row"], records["series"] = np.divmod(cells, rows.shape[1])
    records["kind"], records["size"] = found.ravel()[cells], sizes.ravel()[cells]
    return blanked, records


def _find_dropouts(
    zeros: Bools, steps: Floats, squares: Floats, valid_lags: Ints, limits: OutlierLimits
) -> list[tuple[int, int, Ints, Floats]]:
    """Where series fall to exactly zero in a shock, and soon return in another: rows, series and sizes.

    No real shock lands on one value, so each cell is a spike, however modest its own step.
    """
    found: list[tuple[int, int, Ints, Floats]] = []
    for start in np.flatnonzero((squares > limits.shock) & (valid_lags > 0)).tolist():
        fallen = zeros[start] & ~zeros[start - 1] & np.isfinite(limits.sd) & ~np.isnan(steps[start])
        if row_square(steps[start] * fallen, limits.sd) > limits.shock:
            stop = start + int(zeros[start : start + LONGEST_SPIKE + 1, fallen].all(axis=1).argmin())
            if start < stop <= start + valid_lags[stop] and row_square(steps[stop] * fallen, limits.sd) > limits.shock:
                found.append((start, stop, np.flatnonzero(fallen), np.abs(steps[start] / limits.sd)[fallen]))
    return found


@compiled
def steps_of(rows: Floats, valid_lags: Ints, orders: Ints, drift: Floats, blanked: Ints) -> Floats:
    """The move into each cell, or NaN. A move may pass over a few missing cells, and a held value has none."""
    n = rows.shape[1]
    steps, last, last_row = np.empty(rows.shape), np.full(n, np.nan), np.zeros(n, np.int64)
    for t in range(len(rows)):
        for j in range(n):
            value = rows[t, j] if valid_lags[t] >= 0 and not blanked[t, j] else np.nan
            if orders[j]:
                steps[t, j] = value - drift[j] if value != 0 else 0.0
            else:
                steps[t, j] = value - last[j] if t - last_row[j] <= min(valid_lags[t], LONGEST_SPIKE) else np.nan
            if value == value:
                last[j], last_row[j] = value, t
    return steps


@compiled
def row_squares(steps: Floats, sd: Floats) -> Floats:
    squares = np.empty(len(steps))
    for t in range(len(steps)):
        squares[t] = row_square(steps[t], sd)
    return squares


@compiled
def _mark_stuck(rows: Floats, valid_lags: Ints, limit: Floats, orders: Ints, blanked: Ints, found: Ints) -> None:
    """Runs of equal values that reach `limit`. A run may skip a few missing cells."""
    for j in range(rows.shape[1]):
        if limit[j] == np.inf:
            continue
        start, last, count = 0, -1, 0
        for t in range(len(rows) + 1):
            if t < len(rows) and (valid_lags[t] < 0 or rows[t, j] != rows[t, j]):
                continue
            if t == len(rows) or last < 0 or rows[t, j] != rows[last, j] or t - last > min(valid_lags[t], SIDE):
                if count >= limit[j]:
                    found[start, j] = STUCK
                    for k in range(start, min(last + 1 + orders[j], len(rows))):  # with the step that catches up
                        if rows[k, j] == rows[k, j] and valid_lags[k] >= k - last:
                            blanked[k, j] = STUCK
                start, count = t, 0
            last, count = t, count + 1


@compiled
def _local_sd(steps: Floats, row: int, way: int, trial_rows: int, work: Floats) -> float:
    """Of one series' steps, filtered towards `row` from the SIDE rows before (`way` −1) or after it. 0 if too few.

    The filter starts at their median, which makes it independent of all other rows.
    """
    count = 0
    for k in range(SIDE, 0, -1):
        t = row + way * k
        if t // trial_rows == row // trial_rows and abs(steps[t]) > 0:
            work[0, count], place = steps[t], count
            while place and work[1, place - 1] > abs(steps[t]):
                work[1, place], place = work[1, place - 1], place - 1
            work[1, place], count = abs(steps[t]), count + 1
    if count < SIDE // 4:
        return 0.0
    sd = SD_PER_MEDIAN * work[1, count // 2]
    for k in range(count):
        sd = next_sd(sd, work[0, k])
    return float(sd)


@compiled
def _return_row(steps: Floats, valid_lags: Ints, t: int, sd: float) -> int:
    """The row whose step undoes that into row `t` and those between, or −1."""
    away = steps[t]
    for k in range(1, min(LONGEST_SPIKE + 1, len(steps) - t)):
        if valid_lags[t + k] < k:
            break
        if steps[t + k] == steps[t + k]:
            away += steps[t + k]
            if is_negligible(away, steps[t + k], sd):
                return t + k
    return -1


@compiled
def _side(steps: Floats, valid_lags: Ints, t: int, way: int) -> tuple[float, int, int]:
    """Of the values on one side of the step into row `t`: their mean less the nearest, their number and last row."""
    total, level, count, far = 0.0, 0.0, 1, t - (way < 0)
    for k in range(1, LONGEST_SPIKE + 1):
        row = t + way * k
        if row < 0 or row >= len(steps) or valid_lags[max(t, row)] < k:
            break
        if steps[row] == steps[row]:
            level += way * steps[row]
            total, count, far = total + level, count + 1, row - (way < 0)
    return total / count, count, far


@compiled
def _mark_moves(
    steps: Floats,
    valid_lags: Ints,
    trial_rows: int,
    at: Ints,
    series: Ints,
    orders: Ints,
    sd: Floats,
    tail: Floats,
    shock: float,
    squares: Floats,
    blanked: Ints,
    found: Ints,
    sizes: Floats,
) -> None:
    """Spikes and jumps among the cells (`at`, `series`), which are in the order of their rows."""
    work, judged = np.empty((2, SIDE)), np.full(len(sd), -1)
    for cell in range(len(at)):
        t, j = at[cell], series[cell]
        own, size = steps[:, j], abs(steps[t, j])
        if t <= judged[j]:
            continue
        usual, earlier_sd = sd[j] * shock_factor(squares[t], len(sd), shock), _local_sd(own, t, -1, trial_rows, work)
        if size <= outlier_limit(usual, earlier_sd, LIGHT_TAIL_LIMIT if orders[j] else tail[j]):
            continue
        back = _return_row(own, valid_lags, t, max(earlier_sd, sd[j]))
        if orders[j] and back > 0 and abs(own[back]) < (1 - LEFT_OVER) * size:
            back = -1  # a random walk often drifts back, while a bad cell ends as abruptly as it began
        later_sd = _local_sd(own, max(back, t), 1, trial_rows, work)
        calm, loud = min(earlier_sd, later_sd), max(earlier_sd, later_sd)
        limit = outlier_limit(usual, loud, tail[j])
        # A step that begins or ends a turbulent spell belongs to neither side. It is listed, and stays in the fit.
        if orders[j] and back < 0 and calm > 0 and size > max(tail[j] * calm, LIGHT_TAIL_LIMIT * loud):
            found[t, j], sizes[t, j] = JUMP, size / sd[j]
        if size > outlier_limit(usual, earlier_sd, tail[j]):
            judged[j] = max(back, t)
        if size <= limit or (back > 0 and not orders[j] and abs(own[back]) <= limit):
            continue
        kind, first, stop = SPIKE, t, back + (orders[j] > 0)
        if orders[j] and (back < 0 or back - t < orders[j]):  # a second difference goes back after a lasting step too
            kind, stop = JUMP, max(back, t) + 1
        elif back < 0:
            (before, earlier, start), (after, later, end) = _side(own, valid_lags, t, -1), _side(own, valid_lags, t, 1)
            if later < FEWEST_VALUES:
                stop = end + 1
            elif earlier < FEWEST_VALUES:
                first, stop = start, t
            elif (own[t] + after - before) / own[t] > 0.5:
                kind, stop = JUMP, t
            else:
                continue  # it faded, as the series' own dynamics would have it
        found[first, j], sizes[first, j] = kind, size / sd[j]
        for k in range(first, stop):
            if own[k] == own[k] or k == first:
                blanked[k, j] = kind


@compiled
def _spare_echoes(
    steps: Floats,
    valid_lags: Ints,
    at: Ints,
    series: Ints,
    orders: Ints,
    sd: Floats,
    blanked: Ints,
    found: Ints,
    sizes: Floats,
) -> None:
    """A spike is real if another series answers it one row later, or caused it one row earlier."""
    real = np.zeros(len(at), np.bool_)
    for cell in range(len(at)):
        t, j = at[cell], series[cell]
        if found[t, j] != SPIKE or orders[j]:
            continue
        other = cell
        while other and at[other - 1] >= t - 1:
            other -= 1
        while other < len(at) and at[other] <= t + 1:
            row, k = at[other], series[other]
            if row != t and k != j and valid_lags[max(row, t)] > 0 and not (blanked[row, k] or blanked[row - 1, k]):
                real[cell] |= abs(steps[row, k]) / sd[k] > sizes[t, j] * (LEFT_OVER if row > t else 1.0)
            other += 1
    for cell in range(len(at)):
        if real[cell]:
            t, j = at[cell], series[cell]
            found[t, j], blanked[t, j] = SHOCK, 0
            while t + 1 < len(steps) and blanked[t + 1, j] == SPIKE and not found[t + 1, j]:
                blanked[t + 1, j], t = 0, t + 1


def _mark_shocks(
    steps: Floats,
    valid_lags: Ints,
    trial_rows: int,
    squares: Floats,
    limits: OutlierLimits,
    blanked: Ints,
    found: Ints,
    sizes: Floats,
) -> None:
    """Rows in which the series together pass the limit, even at the level of the rows before, and any row nearby."""
    rows = np.flatnonzero(squares > limits.shock)
    if not len(rows):
        return
    previous = np.maximum(rows - 1, 0)
    own = (blanked[rows] > 0) | (blanked[previous] == SPIKE) & (limits.orders == 0)
    moves = np.where(own, 0.0, np.nan_to_num(steps[rows] / limits.sd))
    lengths = np.hypot.reduce(moves, axis=1)
    rest = np.hypot.reduce(moves + np.nan_to_num(steps[previous] / limits.sd), axis=1)
    rebounds = (squares[previous] > limits.shock) & (valid_lags[rows] > 0) & (rest < lengths)
    levels = _local_levels(squares, rows, trial_rows) / np.isfinite(limits.sd).sum()
    real = ~rebounds & (row_squares(moves, np.ones(len(limits.sd))) > limits.shock * np.maximum(levels, 1))
    rows, moves, lengths = rows[real], np.abs(moves[real]), lengths[real]
    for k in np.flatnonzero(_are_peaks(rows + rows // trial_rows * SIDE, lengths)):
        hit = np.argsort(-moves[k], kind="stable")[:HARDEST_HIT]
        hit = hit[(moves[k, hit] > LEFT_OVER * min(moves[k].max(), GAUSSIAN_LIMIT)) & (found[rows[k], hit] != STUCK)]
        found[rows[k], hit], sizes[rows[k], hit] = SHOCK, lengths[k]


def _local_levels(squares: Floats, rows: Ints, trial_rows: int) -> Floats:
    """The median of the LASTING rows before each. Near the start of a trial, of its first rows."""
    starts = np.maximum(rows - LASTING, rows - rows % trial_rows)
    return np.asarray(np.median(squares[starts[:, None] + np.arange(min(LASTING, trial_rows))], axis=1))


def _are_peaks(rows: Ints, sizes: Floats) -> Bools:
    starts, stops = np.searchsorted(rows, [rows - LONGEST_SPIKE, rows + LONGEST_SPIKE + 1])
    return np.array([size >= sizes[a:b].max() for size, a, b in zip(sizes, starts, stops, strict=True)], bool)
