"""Choosing a penalty for the right edges: an extended BIC of the least-squares refit, along the path."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln

from tvnets.arrays import Bools, Floats
from tvnets.progress import steps
from tvnets.solvers.lasso import Regressions

GAMMA = 0.75  # at 0.5 wide, unconnected data gets many edges; at 1 weak edges are lost for no gain
MAX_STEPS = 60
RATIO = 0.75  # between penalties on the way down; the bisections then come within 4%
BISECTIONS = 3
PATIENCE = 2  # steps that are clearly worse than the best before the search turns back
CLEARLY = 20.0  # in BIC units, about what two false edges cost

Solve = Callable[[float, Floats | None], Floats]


def extended_bic(regressions: Regressions, support: Bools, rows: float, undirected: bool) -> float:
    """n Σ log(residual variance) + k log n + 2γ log C(candidates, k), which is Chen and Chen's criterion.

    An undirected edge enters the regressions of both its ends, so everything is halved: a pseudo-likelihood.
    """
    sizes, share = support.sum(axis=1), 0.5 if undirected else 1.0
    if sizes.max() > rows / 2:  # near saturation, a refit explains anything
        return np.inf
    candidates, edges = share * (support.size - undirected * len(support)), share * sizes.sum()
    few = min(edges, candidates / 2)  # past half, the count of graphs falls again, which must not reward edges
    graphs = -np.log(candidates + 1) - betaln(few + 1, candidates - few + 1)
    misfit = rows * share * np.log(regressions.refit(support)[1]).sum()
    return float(misfit + edges * np.log(rows) + 2 * GAMMA * graphs)


def search_penalty(
    solve: Solve, largest: float, regressions: Regressions, rows: float, undirected: bool, ratio: float = RATIO
) -> tuple[float, Floats]:
    """The penalty up to `largest` whose solution has the best edges, and that solution.

    `solve(alpha, start)` returns a matrix whose non-zero entries are the edges among `regressions`.
    """
    possible = np.isfinite(regressions.weights)

    def attempt(alpha: float, start: Floats | None) -> tuple[float, float, Floats, bool]:
        solution = solve(alpha, start)
        support = (solution != 0) & possible
        full = np.count_nonzero(support) == np.count_nonzero(possible)
        return extended_bic(regressions, support, rows, undirected), alpha, solution, full

    # Just above the largest, so that rounding lets no edge in.
    best, alpha, solution, full = attempt(largest * (1 + 1e-9), None)
    chosen, kept, worse = alpha, solution, 0
    if largest == 0:
        return chosen, kept
    for _ in steps(range(MAX_STEPS), "Choosing the penalty", MAX_STEPS):
        score, alpha, solution, full = attempt(alpha * ratio, solution)
        if score < best:
            best, chosen, kept = score, alpha, solution
        worse = worse + 1 if score > best + CLEARLY else 0
        if full or worse == PATIENCE or score == np.inf:
            break
    for _ in range(BISECTIONS):
        ratio = np.sqrt(ratio)
        for alpha in (chosen / ratio, chosen * ratio):
            score, _, solution, _ = attempt(alpha, kept)
            if score < best:
                best, chosen, kept = score, alpha, solution
                break
    return float(chosen), kept
