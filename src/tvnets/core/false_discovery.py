"""Control of the false discovery rate."""

import numpy as np

from tvnets.core.arrays import Bools, Floats, Ints


def discoveries(p_values: Floats, tests: int, fdr: Floats | float, family: Ints | None = None) -> Bools:
    """Which p-values pass Benjamini and Hochberg's rule, in families of `tests` each. Tests not given have p = 1.

    SciPy's needs every test and one level for all families, and importing `scipy.stats` would slow the start.
    """
    family = np.zeros(len(p_values), dtype=np.int64) if family is None else family
    fdr = np.atleast_1d(fdr)
    order = np.lexsort((p_values, family))
    ordered, families = p_values[order], family[order]
    rank = np.arange(1, len(order) + 1) - np.searchsorted(families, families)
    passing = ordered * tests <= fdr[families] * rank
    cutoffs = np.zeros(len(fdr))
    np.maximum.at(cutoffs, families[passing], ordered[passing])
    return np.asarray(p_values <= cutoffs[family])
