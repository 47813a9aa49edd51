"""What every benchmark shares: a stopwatch and a row of the table."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter


@dataclass(frozen=True)
class Row:
    job: str
    size: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def seconds(work: Callable[[], object], budget: float = 1.0, warm: bool = True) -> float:
    """The best time of as many runs as fit in `budget` seconds, after one to compile and fill caches."""
    if warm:
        work()
    times: list[float] = []
    while not times or sum(times) + min(times) < budget:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)
