"""Random walks: the null distributions behind the tests of unit roots, and how often `transform="auto"` errs.

Run it with `python -m benchmarks.calibration.walks`.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import chdtri

from benchmarks.calibration.__main__ import print_tables
from tvnets.core.arrays import Floats
from tvnets.preprocessing import cointegration
from tvnets.preprocessing.driven import are_driven, pull_and_effect
from tvnets.preprocessing.mean_reversion import gls_statistic, revert
from tvnets.preprocessing.transforms import choose_transforms

BURN_IN = 500


def _autoregressions(rng: Generator, root: float, rows: int, n_series: int) -> Floats:
    return np.asarray(lfilter([1], [1, -root], rng.standard_normal((rows + BURN_IN, n_series)), axis=0)[BURN_IN:])


def statistics(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Dickey and Fuller's t among unrelated walks, 100 for each run. It gives `ALONE` and `PAIRED`."""
    rng = np.random.default_rng(seed)
    for starts in (1, cointegration.MOST_STARTS):
        rows, found = starts * cointegration.MOST_ROWS, []
        for _ in range(runs):
            one, other = (_autoregressions(rng, 1, rows, 100) for _ in range(2))
            both = (one - one.mean(axis=0), cointegration.spreads(one, other))
            found.append([cointegration.reversion(values, np.ones(rows - starts, bool), starts) for values in both])
        for name, t in zip(("one walk", "a spread"), np.hstack(found), strict=True):
            tail = f"{np.quantile(t, 0.001):.2f}"
            yield {"Of": name, "Starts": starts, "Mean": f"{t.mean():.2f}", "SD": f"{t.std():.2f}", "0.1%": tail}


def choices(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Five series with one root beside five of noise: the share differenced, and tables with a cointegrated pair."""
    rng = np.random.default_rng(seed)
    for root, rows in ((0.82, 60), (0.982, 1000), (0.982, 3000), (1, 60), (1, 1000), (1, 3000)):
        differenced, tied = [], []
        for _ in range(runs):
            values = np.hstack([_autoregressions(rng, root, rows, 5), rng.standard_normal((rows, 5))])
            forms = choose_transforms(values)
            differenced.append(np.mean(np.array(forms[:5]) != "none"))
            tied.append(len(cointegration.keep_cointegrated(values, np.arange(rows), forms, [True] * 10)[1]) > 0)
        yield {"Root": root, "Rows": rows, "Differenced": f"{np.mean(differenced):.1%}", "Pair": f"{np.mean(tied):.1%}"}


def swings(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Five walks whose steps persist: the tail that gives `NULL`, and tables with one left in levels."""
    rng = np.random.default_rng(seed)
    for rows in (150, 500, 1200):
        tables = [_autoregressions(rng, 0.5, rows, 5).cumsum(axis=0) for _ in range(runs)]
        low, high = np.quantile([gls_statistic(walk) for table in tables for walk in table.T], [0.01, 0.05])
        kept = np.mean([revert(table).any() for table in tables])
        yield {"Rows": rows, "1%": f"{low:.2f}", "5%": f"{high:.2f}", "In levels": f"{kept:.1%}"}


def driven(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Five walks beside unrelated persistent series: the tail that gives `SOURCE_INFLATION`, and tables misjudged."""
    rng = np.random.default_rng(seed)
    rows = cointegration.MOST_ROWS
    for root, count in ((0.9, 3), (1, 1), (1, 4), (1, 12)):
        effects, kept = [], []
        for _ in range(runs):
            values = np.hstack([_autoregressions(rng, 1, rows, 5), _autoregressions(rng, root, rows, count)])
            steps, before = (part - part.mean(axis=0) for part in (np.diff(values, axis=0), values[:-1]))
            effects.append(pull_and_effect(steps[:, :5], before[:, :5], before[:, 5:], np.full(5, rows - 1))[1])
            walks = np.arange(5 + count) < 5
            kept.append(are_driven(values, np.ones(rows - 1, bool), walks, cointegration.ALONE_LIMIT).any())
        ratio = np.quantile(effects, 0.99) / chdtri(count, 0.01)
        yield {"Root": root, "Sources": count, "Inflation": f"{ratio:.2f}", "In levels": f"{np.mean(kept):.1%}"}


if __name__ == "__main__":
    print_tables("walks", __doc__, 500, statistics, choices, swings, driven)
