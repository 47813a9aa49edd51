"""`group` and `compare` against fitting every subject alone, and their growth with the subjects."""

import tracemalloc
from collections.abc import Callable, Iterator
from time import process_time

from harness import Row

import tvnets


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = process_time()
    work(*arguments, n_jobs=1)
    return process_time() - start


def peak_gigabytes(work: Callable[..., object], *arguments: object) -> float:
    tracemalloc.start()
    work(*arguments, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**30


def run(quick: bool) -> Iterator[Row]:
    n, rows, most = (20, 100, 20) if quick else (100, 300, 100)
    people = tvnets.simulate.group(n, rows, subjects=2 * most, spread=0.05).recordings
    small = [one[:, :5] for one in people[:8]]  # loads the compiled code
    tvnets.fit(people[0]), tvnets.group(small), tvnets.compare(small[:4], small[4:])
    alone = [cpu_seconds(tvnets.fit, one) for one in people]
    for count in (most // 2, most):
        for verb, sides in ((tvnets.group, [people[:count]]), (tvnets.compare, [people[:count], people[-count:]])):
            size = f"{'2 × ' * (len(sides) - 1)}{count} subjects × {n} × {rows}"
            taken, note = cpu_seconds(verb, *sides), f"peak {peak_gigabytes(verb, *sides):.2f} GB"
            yield Row(f"`{verb.__name__}`", size, taken, "`fit` on each", sum(alone[: count * len(sides)]), note)
