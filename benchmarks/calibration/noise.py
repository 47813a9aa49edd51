"""The noise model: what its constants do to `fit`, how often its test fires, and how forecast intervals cover.

Run it with `python -m benchmarks.calibration.noise`. It prints the tables of docs/methods/noise.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from numpy.random import Generator
from scipy.stats import sem

import tvnets
from benchmarks.calibration import edges
from benchmarks.calibration.__main__ import print_tables
from benchmarks.calibration.rates import Rate, percent
from benchmarks.calibration.scenarios import SCENARIOS, Scenario, Shape
from tvnets.core.arrays import Floats
from tvnets.noise import tails
from tvnets.simulate import Model, Simulation, nmsd

HORIZON = 20
LOUD = 1.3  # times a series' standard deviation, over the last HORIZON rows


def _weak(model: Model) -> Model:
    """As for returns."""
    return replace(model, coef=0.4 * model.coef)


def _with_holidays(data: Floats, random: Generator, share: float = 0.08) -> Floats:
    """Some rows are zero in every series."""
    return data * (random.random((len(data), 1)) > share)


def _wild_rows(shape: Shape, random: Generator) -> Floats:
    """Gaussian shocks, and one row that is a hundred times as large."""
    shocks = random.standard_normal(shape)
    shocks[-random.integers(50, 500)] *= 100
    return shocks


HOLIDAYS = Scenario("holidays", 20, 2000, noise="heavy", dynamics=_weak, observe=_with_holidays)
# Each constant, the values to try, and scenarios that pull it in opposite directions.
CONSTANTS = {
    "MOST_WEIGHT": (
        (1.0, 1.5, 3.0, np.inf),
        [HOLIDAYS, SCENARIOS["multivariate-t"]],
    ),
    "LARGEST_SIZE": ((10.0, 100.0, 1000.0), [Scenario("wild-row", noise=_wild_rows), SCENARIOS["multivariate-t"]]),
    "LEAST_CURVATURE": ((0.01, 0.3, 1.0), [Scenario("small-garch", 3, 300, noise="garch"), SCENARIOS["independent-t"]]),
}


def constants(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Percentages, for Granger edges. The variance's error is the mean absolute log of its ratio to the true one."""
    for name, (values, scenarios) in CONSTANTS.items():
        for scenario in scenarios:
            for value in values:
                with patch.object(tails, name, value):
                    found = edges.recovery(scenario, runs, seed)["granger"]
                    errors = np.array([_errors(record) for record in scenario.records(runs, seed)])
                coef, variance = (percent(column.mean(), sem(column)) for column in errors.T)
                yield {
                    "Constant": f"{name} = {value:g}",
                    "Scenario": scenario.name,
                    "False": percent(found.false_shares.mean(), sem(found.false_shares)),
                    "Power": found.power,
                    "Coverage": found.coverage,
                    "Coefficient error": coef,
                    "Variance error": variance,
                }


def forecasts(runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Percentages of the records in which volatility is found, and of the cells within their 95% intervals."""
    for name in ("gaussian", "independent-t", "rounded", "stale", "shared-garch", "own-garch", "slow-volatility"):
        found, covered, loud = zip(
            *(_forecast(record.data) for record in SCENARIOS[name].records(runs, seed)), strict=True
        )
        inside, is_loud = np.array(covered), np.array(loud)
        yield {
            "Scenario": name,
            "Volatility found": Rate.of(found),
            "Next row": Rate.of(inside[:, 0].flat),
            "Next row, in a loud spell": Rate.of(inside[:, 0][is_loud]),
            f"{HORIZON} rows on": Rate.of(inside[:, -1].flat),
        }


def _errors(record: Simulation) -> tuple[float, float]:
    network = tvnets.fit(record.data, n_jobs=1)
    ratios = np.linalg.inv(network.precision).diagonal() / record.truth.covariance.diagonal()
    return nmsd(network.coef, record.truth.coef), float(np.abs(np.log(ratios)).mean())


def _forecast(data: Floats) -> tuple[bool, Floats, Floats]:
    known, later = data[:-HORIZON], data[-HORIZON:]
    network = tvnets.fit(known, n_jobs=1)
    low, high = network.forecast(HORIZON)[["low", "high"]].to_numpy().T.reshape(2, *later.shape)
    errors = (network.predict(known) - known)[network.lags + 2 :]
    loud = errors[-HORIZON:].std(axis=0) > LOUD * errors.std(axis=0)
    return "volatility_rate" in network.settings, (low <= later) & (later <= high), loud


if __name__ == "__main__":
    print_tables("noise", __doc__, 200, constants, forecasts)
