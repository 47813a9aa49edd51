"""True and false Granger edges of a network after a filter, and what the constants of the band's test do to them.

Run it with `python -m benchmarks.calibration.band`. With `--seed 700` it gives the figures in docs/methods/filtered.md.
"""

from collections.abc import Callable, Iterator
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from scipy import signal

import tvnets
from benchmarks.calibration.__main__ import print_tables
from tvnets.core.arrays import Floats
from tvnets.fitting import band_edges, band_spectra, hum, slow_band
from tvnets.preprocessing import transients
from tvnets.solvers import autoregression

Filter = Callable[[Floats, Generator], Floats]


def _butter(order: int, band: float | list[float], kind: str = "band", run: Callable = signal.sosfiltfilt) -> Filter:
    return lambda data, _: run(signal.butter(order, band, kind, output="sos"), data, axis=0)


def _ideal(data: Floats, _: Generator) -> Floats:
    frequencies = 2 * np.fft.rfftfreq(len(data))[:, None]
    return np.fft.irfft(np.fft.rfft(data, axis=0) * ((frequencies > 0.05) & (frequencies < 0.4)), len(data), axis=0)


def _noisy(data: Floats, random: Generator) -> Floats:
    filtered = WIDE(data, random)
    return filtered + 0.1 * filtered.std(axis=0) * random.standard_normal(data.shape)


def _hum(data: Floats, random: Generator) -> Floats:
    phases = np.cumsum(random.normal(1.2, 0.01, (len(data), 1)), axis=0) + random.uniform(0, 0.5, data.shape[1])
    return data + random.uniform(1, 3, data.shape[1]) * np.sin(phases)


def _walks(data: Floats, random: Generator, count: int) -> Floats:
    """Levels that wander by a twenty-fifth of a shock in each row, with a memory of 1,000 rows."""
    levels = signal.lfilter([0.04], [1, -0.999], random.standard_normal((len(data), count)), axis=0)
    return data + levels * random.standard_normal(data.shape[1])


def _shift(data: Floats, random: Generator) -> Floats:
    return data + (np.arange(len(data)) > len(data) / 3)[:, None] * random.standard_normal(data.shape[1])


WIDE = _butter(4, [0.05, 0.4])
FILTERS: dict[str, Filter] = {
    "None": lambda data, _: data,
    "Zero-phase, 0.05 to 0.4": WIDE,
    "Zero-phase, 0.04 to 0.16": _butter(4, [0.04, 0.16]),
    "Order 8, rounded to 0.01": lambda data, random: _butter(8, [0.05, 0.4])(data, random).round(2),
    "Causal low-pass, 0.3": _butter(4, 0.3, "low", signal.sosfilt),
    "Zero-phase high-pass, 0.2": _butter(4, 0.2, "high"),
    "Zero-phase high-pass, 0.005": _butter(4, 0.005, "high"),
    "Zero-phase high-pass, 0.04": _butter(4, 0.04, "high"),
    "Causal high-pass, 0.005, with offsets": lambda data, random: _butter(4, 0.005, "high", signal.sosfilt)(
        data + random.normal(0, 10, data.shape[1]), random
    ),
    "FIR, 101 taps": lambda data, _: signal.lfilter(signal.firwin(101, [0.05, 0.4], pass_zero=False), 1, data, axis=0),
    "Ideal": _ideal,
    "Then 10% noise": _noisy,
    "A shared hum": _hum,
    "Each level drifts": lambda data, random: _walks(data, random, data.shape[1]),
    "Levels drift together": lambda data, random: _walks(data, random, 1),
    "Levels shift once": _shift,
}
VARIANTS = [
    (band_spectra, "LEAST_COUNT", [4, 16]),
    (band_spectra, "LEAKAGE", [0.01, 0.5]),
    (band_spectra, "CLIFF", [2, 16]),
    (autoregression, "LINE", [1.5, 10]),
    (band_edges, "LAG_PARAMETERS", [20]),
    (hum, "REACH", [3 / 128, 3 / 32]),
    (slow_band, "SLOW_SHARE", [1 / 16, 1 / 64]),
    (slow_band, "LEAST_RATIO", [2, 8]),
    (transients, "TERMS", [6, 12]),
    (transients, "DECAYS", [14, 24]),
]


def _edges(name: str, rows: int, runs: int, seed: int) -> str:
    counts = []
    transients._basis.cache_clear()
    for random in np.random.default_rng(seed).spawn(runs):
        made = tvnets.simulate.stationary(10, rows, random_state=random)
        found, true = (each.coef.any(axis=0) for each in (tvnets.fit(FILTERS[name](made.data, random)), made.truth))
        counts.append([(found & true).sum() - 10, (found & ~true).sum()])
    return "{:.1f} / {:.1f}".format(*np.mean(counts, axis=0))


def filters(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """True edges found, of 20 among 10 series, and false ones. Frequencies are shares of the highest."""
    for name in FILTERS:
        row: dict[str, object] = {"Filter": name}
        row |= {f"{rows:,} rows": _edges(name, rows, runs, seed) for rows in (200, 600, 3000, 20_000)}
        with (
            patch.object(band_edges, "band_spectra", lambda *_: None),
            patch.object(hum, "without_hums", lambda *_: None),
            patch.object(slow_band, "SLOW_SHARE", 0),
        ):
            yield row | {"3,000, without the tests": _edges(name, 3000, runs, seed)}


def constants(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The same at 2,000 rows."""
    names = ["Zero-phase, 0.04 to 0.16", "Ideal", "Then 10% noise", "A shared hum"]
    names += ["Zero-phase high-pass, 0.005", "Causal high-pass, 0.005, with offsets", "Each level drifts"]
    yield {"Constant": "as they are"} | {name: _edges(name, 2000, runs, seed) for name in names}
    for module, constant, values in VARIANTS:
        for value in values:
            row: dict[str, object] = {"Constant": f"`{constant}` {value:g}, not {getattr(module, constant):g}"}
            with patch.object(module, constant, value):
                yield row | {name: _edges(name, 2000, runs, seed) for name in names}


if __name__ == "__main__":
    print_tables("band", __doc__, 10, filters, constants)
