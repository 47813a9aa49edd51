"""The penalised break estimators: their solver against cvxpy at equal objective, their memory, and whole fits."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from time import perf_counter

import cvxpy as cp
import numpy as np
from harness import Row, seconds

import tvnets
from tvnets.solvers.fused import fuse
from tvnets.solvers.fused_penalties import chance_alpha, row_kinds, sparse_group

# The name, l1_ratio, and whether it is TDLasso's problem.
PROBLEMS = [("Sparse-group", 0.5, False), ("Parsimonious", 1.0, False), ("TD-lasso", 0.0, True)]


def against_cvxpy(name: str, l1_ratio: float, td: bool, n_series: int, rows: int, budget: float) -> Row:
    """One target, near the penalty that the estimators choose. cvxpy gets the sparse form, in the coefficients b."""
    data = tvnets.simulate.jumping(n_series, rows, 1 - td, 2, "contemporaneous" if td else "granger").data
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    sources, target = np.ascontiguousarray(data[1:, 1:] if td else data[:-1]), data[1:, 0].copy()
    n, d = sources.shape
    alpha, level = float(chance_alpha(np.array(0.8 / np.sqrt(n)), d, l1_ratio)), td * 1.6 / np.sqrt(n)
    solve = partial(fuse, sources, target, sparse_group(row_kinds(np.arange(n)), d, alpha, l1_ratio, td, level), 1e-6)

    b = cp.Variable((n, d))
    jumps = b[1:] - b[:-1] if td else cp.vstack([b[:1], b[1:] - b[:-1]])
    objective = cp.sum_squares(target - cp.sum(cp.multiply(sources, b), axis=1)) / (2 * n)
    for price, norms in [(level / n, cp.abs(b)), (alpha * l1_ratio, cp.abs(jumps))]:
        objective += price * cp.sum(norms) if price else 0
    objective += alpha * (1 - l1_ratio) * cp.sum(cp.norm(jumps, axis=1)) if l1_ratio < 1 else 0
    start = perf_counter()
    least = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL, max_threads=1)
    peer_seconds = perf_counter() - start
    path = solve()
    b.value = path.values.repeat(np.diff(path.knots, append=n), axis=0)
    note = f"objective {objective.value / least - 1:+.0e} of cvxpy's, {len(path.knots) - 1} jumps"
    size = f"{n_series} series × {rows:,} rows"
    return Row(f"{name} solver, one target", size, seconds(solve, budget), "cvxpy (Clarabel)", peer_seconds, note)


def whole(n_series: int, rows: int, budget: float) -> Row:
    truth = tvnets.simulate.jumping(n_series, rows, random_state=1)
    work = partial(tvnets.segment, truth.data, method="piecewise-nets", n_jobs=1)
    taken = seconds(work, budget)
    tracemalloc.start()
    score = tvnets.simulate.break_f1(list(work().breaks.row), truth.breaks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"break F1 {score:.2f}, {peak / 1e6:,.0f} MB of arrays at most"
    return Row("PiecewiseNETS, self-tuned", f"{n_series} series × {rows:,} rows", taken, note=note)


def like_an_eeg(n_series: int, rows: int) -> Row:
    """Long, with deep lags and many breaks."""
    data = tvnets.simulate.jumping(n_series, rows, 6, rows // 2500, random_state=1).data
    scan = seconds(partial(tvnets.segment, data, n_jobs=1), 0.0)
    taken = seconds(partial(tvnets.segment, data, method="piecewise-nets", n_jobs=1), 0.0, warm=False)
    return Row("PiecewiseNETS, many breaks", f"{n_series} series × {rows:,} rows, 6 lags", taken, "segment", scan)


def run(quick: bool) -> Iterator[Row]:
    budget = 0.0 if quick else 1.0
    for size in [(5, 200)] if quick else [(20, 900), (20, 3000)]:
        for problem in PROBLEMS:
            yield against_cvxpy(*problem, *size, budget)
    for size in [(8, 300)] if quick else [(20, 900), (60, 900), (20, 20_000)]:
        yield whole(*size, budget)
    yield like_an_eeg(*((4, 2500) if quick else (19, 50_000)))
