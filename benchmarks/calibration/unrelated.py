"""False edges among unrelated series that are few, skewed or filtered, and what prewhitening's constants do to them.

Run it with `python -m benchmarks.calibration.unrelated`. With `--seed 700` it gives the figures in docs/methods/fit.md.
"""

from collections.abc import Callable, Iterator
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from scipy import signal

import tvnets
from benchmarks.calibration.__main__ import print_tables
from tvnets.core.arrays import Floats
from tvnets.fitting import delays, own_lags

Shape = tuple[int, int]

NOISES: dict[str, Callable[[Generator, Shape], Floats]] = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "lognormal": lambda random, shape: random.lognormal(0, 1.5, shape),
    "counts": lambda random, shape: random.poisson(0.5, shape).astype(float),
    "rare events": lambda random, shape: (random.random(shape) < 0.05).astype(float),
    "mostly zeros": lambda random, shape: (random.random(shape) < 0.1) * random.lognormal(1, 1, shape),
}
SHAPES = [(20, 100), (50, 100), (150, 100), (30, 10), (500, 20)]


def _band(random: Generator, rows: int, low: float = 0.02, high: float = 0.15) -> Floats:
    sections = signal.butter(4, [low, high], "band", fs=1, output="sos")
    return np.asarray(signal.sosfiltfilt(sections, random.standard_normal((rows + 400, 8)), axis=0)[200:-200])


def _hum(random: Generator) -> Floats:
    return random.standard_normal((2000, 8)) + 2 * np.sin(np.cumsum(random.normal(1.2, 0.05, (2000, 8)), axis=0))


def _linked(data: Floats, delay: int, weight: float) -> Floats:
    data[delay:, 1] += weight * data[:-delay, 0]
    return data


UNRELATED: dict[str, Callable[[Generator], Floats]] = {
    "120 rows": lambda random: _band(random, 120),
    "narrow band": lambda random: _band(random, 2000, 0.08, 0.12),
    "hum": _hum,
    "spliced": lambda random: np.vstack([_band(random, 500) for _ in range(4)]),
}
LINKED: dict[str, Callable[[Generator], Floats]] = {
    "spliced, linked": lambda random: np.vstack([_linked(_band(random, 504), 4, 0.3)[4:] for _ in range(4)]),
    "delayed, heavy tails": lambda random: _linked(random.standard_t(3, (1500, 8)), 20, 0.22),
}
VARIANTS = [
    (own_lags, "MOST_OWN_LAGS", [20, 80]),
    (own_lags, "ROWS_PER_LAG", [2, 8]),
    (own_lags, "LEAST_FLOOR", [1e-12, 1e-4]),
    (own_lags, "MOST_FLOOR", [1e-4, 0.1]),
    (delays, "CLIP", [1.0, np.inf]),
]


def _randoms(runs: int, seed: int) -> list[Generator]:
    return np.random.default_rng(seed).spawn(runs)


def _edges(data: Floats) -> int:
    network = tvnets.fit(data)
    return len(network.edges()) + len(network.edges("contemporaneous"))


def few_rows(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The mean number of false edges, by rows × series."""
    for name, noise in NOISES.items():
        counts = {shape: [_edges(noise(random, shape)) for random in _randoms(runs, seed)] for shape in SHAPES}
        yield {"Noise": name} | {f"{rows} × {n}": f"{np.mean(found):.1f}" for (rows, n), found in counts.items()}


def _filtered_row(name: str, runs: int, seed: int) -> dict[str, object]:
    row: dict[str, object] = {"Constant": name}
    for kind, make in UNRELATED.items():
        row[kind] = f"{np.mean([_edges(make(random)) for random in _randoms(runs, seed)]):.1f}"
    for kind, make in LINKED.items():
        row[kind] = f"{np.mean([tvnets.fit(make(random)).coef[:, 1, 0].any() for random in _randoms(runs, seed)]):.0%}"
    return row


def constants(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The mean number of false edges among 8 series, then how often a planted edge is found."""
    yield _filtered_row("as they are", runs, seed)
    for module, name, values in VARIANTS:
        for value in values:
            label = f"`{name}` {value:g}, not {getattr(module, name):g}"
            with patch.object(module, name, value):
                yield _filtered_row(label, runs, seed)


if __name__ == "__main__":
    print_tables("unrelated", __doc__, 20, few_rows, constants)
