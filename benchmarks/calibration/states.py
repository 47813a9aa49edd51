"""How often `states` finds several where there is one network, and how well it finds those that there are.

Run it with `python -m benchmarks.calibration.states`. With `--seed 800` it gives the figures in docs/methods/states.md.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy import signal
from sklearn.metrics import adjusted_rand_score

import tvnets
from benchmarks.calibration.__main__ import print_tables
from tvnets import simulate
from tvnets.core.arrays import Floats

ROWS, SERIES = 3000, 10


def _steady(random: Generator, **options: str) -> Floats:
    return simulate.stationary(SERIES, ROWS, random_state=random, **options).data


def _scaled(random: Generator, sizes: Floats) -> Floats:
    """One network, whose innovations are multiplied by `sizes`."""
    made = simulate.stationary(SERIES, ROWS, random_state=random)
    data, coef = made.data.copy(), made.truth.coef[0]
    for t in range(1, ROWS):
        data[t] = coef @ data[t - 1] + sizes[t] * (made.data[t] - coef @ made.data[t - 1])
    return data


def _wandering(random: Generator) -> Floats:
    return np.exp(signal.lfilter([0.07], [1, -0.99], random.standard_normal((ROWS, SERIES)), axis=0))


def _band_passed(random: Generator) -> Floats:
    return signal.sosfiltfilt(signal.butter(4, (0.05, 0.3), "band", output="sos"), _steady(random), axis=0)


def _with_gaps(random: Generator) -> Floats:
    data = np.where(random.random((ROWS, SERIES)) < 0.1, np.nan, _steady(random))
    data[500:1200, :3] = np.nan
    return data


ONE_NETWORK: dict[str, Callable[[Generator], Floats | list[Floats]]] = {
    "Gaussian": _steady,
    "heavy tails": lambda random: _steady(random, noise="heavy"),
    "GARCH": lambda random: _steady(random, noise="garch"),
    "each series' own volatility": lambda random: _scaled(random, _wandering(random)),
    "spells three times as loud": lambda random: _scaled(random, 1 + (random.random(ROWS) < 0.01).cumsum() % 2 * 2),
    "lognormal": lambda random: random.lognormal(size=(ROWS, 4)),
    "band-passed": _band_passed,
    "band-passed, in 20 recordings": lambda random: np.split(_band_passed(random), 20),
    "a tenth missing, and 3 series for 700 rows": _with_gaps,
}
SEVERAL: dict[str, dict[str, float]] = {
    "3 states, 15 series": {},
    "visits of 10 rows": {"mean_stay": 10},
    "2 series rewired": {"changed": 2 / 15},
    "600 rows": {"rows": 600, "mean_stay": 50},
    "4 series": {"n_series": 4},
    "60 series": {"n_series": 60},
    "8 states, 8,000 rows": {"n_states": 8, "rows": 8000},
}


def _randoms(runs: int, seed: int) -> Iterator[Generator]:
    return (np.random.default_rng([seed, run]) for run in range(runs))


def false_states(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The share of records of one network in which several states are found."""
    for name, make in ONE_NETWORK.items():
        row: dict[str, object] = {"Data": name}
        for column, length in {"By default": None, "`min_length=50`": 50}.items():
            counts = [len(tvnets.states(make(random), min_length=length).states) for random in _randoms(runs, seed)]
            row[column] = f"{np.mean(np.array(counts) > 1):.0%}"
        yield row


def true_states(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """How often the number of states is right, and the mean adjusted Rand index of the labels."""
    for name, options in SEVERAL.items():
        scores = []
        for random in _randoms(runs, seed):
            made = simulate.switching(**{"n_series": 15, "rows": ROWS} | options, random_state=random)
            found = tvnets.states(made.data)
            scores.append((len(found.states) == made.labels.max() + 1, adjusted_rand_score(made.labels, found.labels)))
        right, index = np.mean(scores, axis=0)
        yield {"Data": name, "Right number": f"{right:.0%}", "Adjusted Rand index": f"{index:.3f}"}


if __name__ == "__main__":
    print_tables("states", __doc__, 20, false_states, true_states)
