"""Inputs: how often their effects' intervals cover, and what the cleaning and the search for lags get wrong with them.

Run it with `python -m benchmarks.calibration.inputs`. It shows the effect of the constants in
`preprocessing/response.py`, `preprocessing/input_cycles.py`, `fitting/input_effects.py` and `tracking/inputs.py`.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import tvnets
from benchmarks.calibration.__main__ import print_tables
from tvnets.core.arrays import Floats

ROWS, N_SERIES, SIZE = 1000, 8, 3.0
TIME = np.arange(ROWS)
DESIGNS: dict[str, Callable[[Generator], Floats]] = {
    "blocks": lambda rng: (TIME // rng.integers(10, 60) % 2).astype(float),
    "events": lambda rng: 3.0 * (rng.random(ROWS) < 0.02),
    "one step": lambda rng: (rng.integers(200, 800) < TIME).astype(float),
    "set points": lambda rng: rng.standard_normal(10).cumsum()[TIME // 100],
    "slow covariate": lambda rng: lfilter([0.3], [1, -0.95], rng.standard_normal(ROWS)),
    "heavy-tailed market": lambda rng: 0.3 * rng.standard_t(3, ROWS),
}


def _driven(rng: Generator, driver: Floats) -> tuple[Floats, Floats, Floats]:
    """The rows, the lagged effects and the input's, which is in the same row."""
    coef = 0.5 * np.eye(N_SERIES) + 0.3 * np.eye(N_SERIES, k=-1) * (np.arange(N_SERIES) % 2 == 0)
    effects = SIZE * rng.choice([-1.0, 0.0, 1.0], N_SERIES)
    data = rng.standard_normal((ROWS, N_SERIES)) + np.outer(driver, effects)
    for t in range(1, ROWS):
        data[t] += coef @ data[t - 1]
    return data, coef, effects


def designs(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """One input that moves two thirds of 8 series, in 1,000 rows without a break."""
    for name, design in DESIGNS.items():
        rng, found = np.random.default_rng(seed), []
        for _ in range(runs):
            data, coef, effects = _driven(rng, driver := design(rng))
            network = tvnets.fit(data, inputs=driver)
            table, edges = network.input_effects(), network.coef.any(axis=0) & ~np.eye(N_SERIES, dtype=bool)
            low, high = table.loc[table["lag"] == 0, ["low", "high"]].to_numpy().T
            false = np.count_nonzero(edges & (coef == 0)) / max(np.count_nonzero(edges), 1)
            breaks = (len(verb(data, inputs=driver).breaks) > 0 for verb in (tvnets.segment, tvnets.track))
            found.append([np.mean((low < effects) & (effects < high)), table["lag"].max() > 0, false, *breaks])
        columns = ("Coverage", "Needless lags", "False edges", "False breaks", "False alarms")
        yield {"Input": name} | {
            key: f"{value:.1%}" for key, value in zip(columns, np.mean(found, axis=0), strict=True)
        }


if __name__ == "__main__":
    print_tables("inputs", __doc__, 50, designs)
