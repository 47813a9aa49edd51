"""`segment` with the lag order given and chosen, as the rows grow, and on the example. scale.py has the large cases."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, seconds

import tvnets

SHAPES = [  # series, rows, lags, breaks
    (20, 900, 1, 2),
    (20, 1000, 1, 0),
    (20, 1500, 1, 2),
    (40, 330, 1, 2),
    (60, 900, 1, 2),
    (10, 4000, 2, 9),
]
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "euro_rates.csv"


def run(quick: bool) -> Iterator[Row]:
    timed = partial(seconds, budget=0.0 if quick else 1.0)
    for n, rows, lags, breaks in SHAPES[: 1 if quick else None]:
        truth = tvnets.simulate.jumping(n, rows, lags, breaks, changed=0.6)
        size = f"{n} series, {rows:,} rows, {lags} lags, {breaks} breaks"
        call = partial(tvnets.segment, truth.data, n_jobs=1)
        accuracy = tvnets.simulate.break_f1(call().breaks["row"].tolist(), truth.breaks)
        given, chosen = timed(partial(call, lags=lags)), timed(call)
        yield Row("segment, lags given", size, given)
        yield Row("segment, lags chosen", size, chosen, note=f"{chosen / given:.1f}x the time; break F1 {accuracy:.2f}")

    before = None
    for rows in (1000, 10_000, 100_000)[: 2 if quick else None]:
        taken = timed(partial(tvnets.segment, tvnets.simulate.jumping(20, rows).data, lags=1, n_jobs=1))
        note = f"{taken / before:.1f}x the time of a tenth of the rows" if before else ""
        yield Row("segment, lags given", f"20 series, {rows:,} rows, 1 lags, 2 breaks", taken, note=note)
        before = taken

    if not quick:
        rates = tvnets.read(EXAMPLE)
        size = f"{rates.shape[1]} series, {len(rates):,} rows"
        yield Row("segment, euro rates", size, timed(partial(tvnets.segment, rates, n_jobs=1)))
