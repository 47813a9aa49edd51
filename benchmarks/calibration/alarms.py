"""The alarms of `track`: how many are false, and how late the true ones come."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import tvnets
from benchmarks.calibration.rates import Rate
from benchmarks.calibration.scenarios import BREAK_KINDS, Scenario
from tvnets.core.arrays import Floats, Ints

SPACINGS = (1_000, 10_000)  # of false alarms; the default is too rare to count in a short simulation
NULL_ROWS, POWER_ROWS = 2400, 1200
WARM_UP = 100
PATIENCE = 400  # rows after a break within which an alarm counts; every record has so many left


@dataclass(frozen=True)
class Response:
    """Of streams with one break, at the default `false_alarm_every`."""

    power: Rate
    delays: Ints
    """Rows from the break to the first alarm, where one came in time."""


def false_alarms(scenario: Scenario, runs: int, seed: int, every: float) -> Rate:
    """Alarms in the rows after the warm-up, in streams without a break."""
    records = replace(scenario, rows=NULL_ROWS).records(runs, seed)
    alarms = sum(len(raised(scenario, record.data, false_alarm_every=every)) for record in records)
    return Rate(alarms, runs * (NULL_ROWS - WARM_UP))


def delays(scenario: Scenario, runs: int, seed: int, kind: str) -> Iterator[int]:
    """Rows from each stream's break to the first alarm after it, and `PATIENCE` at most."""
    for record in replace(scenario, rows=POWER_ROWS).records(runs, seed, change=kind):
        lateness = raised(scenario, record.data) - record.breaks[0]
        yield int(lateness[lateness >= 0].min(initial=PATIENCE))


def response(scenario: Scenario, runs: int, seed: int, kind: str) -> Response:
    in_time = [delay for delay in delays(scenario, runs, seed, kind) if delay < PATIENCE]
    return Response(Rate(len(in_time), runs), np.array(in_time))


def null_table(scenario: Scenario, runs: int, seed: int) -> Iterator[dict[str, object]]:
    """False alarms as a multiple of those asked for, so that 1 is the promise, and their count."""
    rates = {every: false_alarms(scenario, runs, seed, every) for every in SPACINGS}
    yield {
        f"`false_alarm_every={every:_}`": f"{rate.share * every:.2f} ± {rate.error * every:.2f} ({rate.hits})"
        for every, rate in rates.items()
    }


def power_table(scenario: Scenario, runs: int, seed: int) -> Iterator[dict[str, object]]:
    """The percentage of breaks that raise an alarm, and those alarms' delay in rows, at the default rate."""
    for kind in BREAK_KINDS:
        found = response(scenario, runs, seed, kind)
        delay = _quartiles(found.delays) if found.power.hits else None
        yield {"Kind": kind, "Power": found.power, "Median delay (quartiles)": delay}


def _quartiles(delays: Ints) -> str:
    low, median, high = np.percentile(delays, [25, 50, 75])
    return f"{median:.0f} ({low:.0f} to {high:.0f})"


def raised(scenario: Scenario, data: Floats, **options: float) -> Ints:
    # Storing networks takes time and does not affect the alarms.
    history = tvnets.track(data, warm_up=WARM_UP, every=NULL_ROWS, n_jobs=1, **scenario.options, **options)
    of_sensors = history.breaks["kind"].isin(["missing", "stuck"])  # which are true of a record with gaps
    return history.breaks["raised"][~of_sensors].to_numpy(dtype=int)
