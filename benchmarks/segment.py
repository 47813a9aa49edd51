"""`segment` beside ruptures-rs, which is told the count, and as the rows grow. scale.py has the large cases."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import ruptures_rs
from harness import Row, seconds

import tvnets
from tvnets.core.arrays import Floats
from tvnets.simulate import break_f1

SHAPES = [  # series, rows, lags, breaks
    (20, 900, 1, 2),
    (20, 1500, 1, 2),
    (40, 1500, 1, 2),
    (60, 900, 1, 2),
    (10, 4000, 2, 9),
]
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "euro_rates.csv"


def ruptures(data: Floats, lags: int, count: int) -> list[int]:
    """Binary segmentation of the mean and covariance of rows stacked with their lags."""
    stacked = np.hstack([data[lags - k : len(data) - k] for k in range(lags + 1)])
    search = ruptures_rs.Binseg(model="normal", jump=5, min_size=2 * stacked.shape[1])  # or covariances are singular
    return [row + lags for row in search.fit(stacked).predict(count)[:-1]]


def run(quick: bool) -> Iterator[Row]:
    timed = partial(seconds, budget=0.0 if quick else 1.0)
    for n, rows, lags, breaks in SHAPES[: 1 if quick else None]:
        truth = tvnets.simulate.jumping(n, rows, lags, breaks, changed=0.6)
        size = f"{n} series, {rows:,} rows, {lags} lags, {breaks} breaks"
        call = partial(tvnets.segment, truth.data, n_jobs=1)
        peer = partial(ruptures, truth.data, lags, breaks)
        ours, theirs = (break_f1(found, truth.breaks) for found in (call().breaks["row"].tolist(), peer()))
        yield Row(
            "`segment`", size, timed(call), "ruptures-rs", timed(peer), f"break F1 {ours:.2f} against {theirs:.2f}"
        )

    before = None
    for rows in (1000, 10_000, 100_000)[: 2 if quick else None]:
        taken = timed(partial(tvnets.segment, tvnets.simulate.jumping(20, rows).data, lags=1, n_jobs=1))
        note = f"{taken / before:.1f}x the time of a tenth of the rows" if before else ""
        yield Row("`segment`, lags given", f"20 series, {rows:,} rows, 1 lags, 2 breaks", taken, note=note)
        before = taken

    if not quick:
        rates = tvnets.read(EXAMPLE)
        size = f"{rates.shape[1]} series, {len(rates):,} rows"
        call = partial(tvnets.segment, rates, n_jobs=1)
        peer = partial(ruptures, np.diff(np.log(rates.dropna().to_numpy()), axis=0), 1, len(call().breaks))
        yield Row("`segment`, euro rates", size, timed(call), "ruptures-rs", timed(peer))
