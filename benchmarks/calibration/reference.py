"""False alarms and delays of the row-by-row tests: against a reference, and of bursts, shifts and spreads without one.

Run it as `python -m benchmarks.calibration.reference [runs]`.
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import tvnets
from tvnets.core.arrays import Floats

ROWS, N_SERIES, ONSET = 10_000, 10, 500
Noise = Callable[[np.random.Generator, tuple[int, int]], Floats]


def wandering(columns: int, memory: int = 100, series: slice = slice(None)) -> Noise:
    """Normal noise, times in some `series` volatilities whose logs have a standard deviation of 0.5."""

    def noise(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        shocks, moves = rng.standard_normal(shape), rng.standard_normal((shape[0], columns))
        shocks[:, series] *= np.exp(lfilter([0.5 * np.sqrt(2 / memory)], [1, 1 / memory - 1], moves, 0))
        return shocks

    return noise


NOISES: dict[str, Noise] = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "t, 5 degrees of freedom": lambda rng, shape: rng.standard_t(5, shape),
    "the same, with one scale for a row": lambda rng, shape: (
        rng.standard_normal(shape) / np.sqrt(rng.chisquare(5, (shape[0], 1)) / 5)
    ),
    "wandering volatility": wandering(N_SERIES),
    "the same, with one volatility for all": wandering(1),
    "the same, in one series only": wandering(1, series=slice(1)),
    "one volatility for all, five times as slow": wandering(1, 500),
}
FAULTS: dict[str, Callable[[Floats], Floats]] = {
    "all shocks fourfold": lambda shocks: 4 * shocks,
    "one series' shocks threefold": lambda shocks: shocks * np.append(3, np.ones(N_SERIES - 1)),
    "one series' shocks fivefold": lambda shocks: shocks * np.append(5, np.ones(N_SERIES - 1)),
    "one series' shocks 2 higher": lambda shocks: shocks + 2 * np.eye(N_SERIES)[0],
    "one series' shocks 13 higher": lambda shocks: shocks + 13 * np.eye(N_SERIES)[0],
}


def driven(shocks: Floats, seed: int) -> Floats:
    coef, values = tvnets.simulate.stationary(N_SERIES, 100, 1, random_state=seed).at(0).coef[0], shocks.copy()
    for t in range(1, len(values)):
        values[t] += coef @ values[t - 1]
    return values


def raised(data: Floats, reference: int) -> Floats:
    """The rows of the alarms after the first 2,000, of which the last `reference` are given as healthy."""
    if reference:
        breaks = tvnets.track(data[2000:], reference=data[2000 - reference : 2000], every=ROWS).breaks
        return np.asarray(breaks["raised"][breaks["kind"] != "ended"])
    rows = tvnets.track(data, every=ROWS).breaks["raised"].to_numpy() - 2000
    return np.asarray(rows[rows >= 0])


def delay(noise: Noise, fault: Callable[[Floats], Floats], reference: int, seed: int) -> int:
    shocks = noise(np.random.default_rng(seed), (2000 + 2 * ONSET, N_SERIES))
    shocks[-ONSET:] = fault(shocks[-ONSET:])
    rows = raised(driven(shocks, seed), reference) - ONSET
    return int(rows[rows >= 0].min(initial=ONSET))


def main(runs: int) -> None:
    references = (500, 2000, 0)
    print("| False alarms in 100,000 rows | A reference of 500 rows | Of 2,000 | None |\n|---|---|---|---|")
    for name, noise in NOISES.items():
        tables = [driven(noise(np.random.default_rng(seed), (2000 + ROWS, N_SERIES)), seed) for seed in range(runs)]
        counts = [sum(len(raised(data, rows)) for data in tables) * 1e5 / (runs * ROWS) for rows in references]
        print(f"| {name} | {' | '.join(f'{count:.0f}' for count in counts)} |", flush=True)
    cases = [*((NOISES["normal"], rows) for rows in references), (wandering(1), 500)]
    print("\n| Median rows to the alarm | A reference of 500 rows | Of 2,000 | None | Of 500, wandering |")
    print("|---|---|---|---|---|")
    for name, fault in FAULTS.items():
        delays = [np.median([delay(noise, fault, rows, seed) for seed in range(runs)]) for noise, rows in cases]
        print(f"| {name} | {' | '.join(f'{rows:.0f}' if rows < ONSET else 'none' for rows in delays)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
