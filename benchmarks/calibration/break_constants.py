"""What each tuning constant of breaks and alarms is worth: error rates and power with it halved and doubled.

Run it with `python -m benchmarks.calibration.break_constants`. Every row is measured on the same records.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import numpy as np

import tvnets
from benchmarks.calibration import alarms, breaks
from benchmarks.calibration.__main__ import markdown
from benchmarks.calibration.rates import Rate
from benchmarks.calibration.scenarios import BREAK_KINDS, SCENARIOS

ALARMS = ("changepoint.monitor", "tracking.alarms", "tracking.screen")
CONSTANTS = {
    "changepoint.scores": "VOLATILITY_RATE TAIL_DF MEAN_RATE SURPRISE_RATE CLIP GROSS RIDGE LEANING",
    "changepoint.steadying": "LOUD LEVEL_STEPS",
    "changepoint.drift": "SHORTEST_TIMESCALE TIMESCALE_RATIO PARSIMONY WINDOW_RATIO WINDOWS_PER_TIMESCALE",
    "changepoint.curves": "MOST_COSINES",
    "changepoint.families": "SPELL SPELL_DF LASTING NEGLIGIBLE LOCAL_WINDOW DRIFT_ODDS",
    "changepoint.edge_family": "COLUMN_DF",
    "changepoint.series_family": "RAMP LEAST_RATIO NEGLIGIBLE_UNPLACED PRIOR_SERIES EM_STEPS",
    "changepoint.evidence": (
        "GROUP_PRIOR EDGE_EFFECT COUPLING_EFFECT SERIES_EFFECT SHARE_CHANGED KNOWN_EDGE LEAST_NOISE STRONG LABEL_SHARE"
    ),
    "changepoint.search": "PROMISING",
    "changepoint.dating": "FDR MOST_OPTIMISM",
    "changepoint.pilot": "DOUBT",
    "changepoint.monitor": "STREAM_SPELL",
    "tracking.alarms": "LOOK_EVERY SECOND_SHARE HINT SUSPICIOUS",
    "tracking.screen": "BASELINE LEVEL RATE SIZE_RATE",
}
MODULES = {name: module for module, names in CONSTANTS.items() for name in names.split()}
# Where a half or a double is not valid: a ratio must exceed 1, and a share must stay below it.
OTHER_VALUES = {"WINDOW_RATIO": (2**0.5, 4.0), "MOST_OPTIMISM": (0.35, 0.95), "SECOND_SHARE": (0.5, 1.0)}

NULLS = ("gaussian", "own-garch", "slow-volatility", "persistent", "brief-garch")
SIGNIFICANCE, FALSE_ALARM_EVERY = 0.05, 2000  # loose, so that a short run has errors to count
RECORDS_PER_STREAM = 5  # streams are longer

Row = dict[str, object]


def break_figures(runs: int, seed: int) -> Row:
    """False breaks, and for each kind the power and the mean dating error in rows. Rates are percentages."""
    row: Row = {f"False, {name}": breaks.false_breaks(SCENARIOS[name], runs, seed, SIGNIFICANCE) for name in NULLS}
    covered, named = [], []
    for kind in BREAK_KINDS:
        errors = []
        for record in SCENARIOS["gaussian"].records(runs, seed, change=kind):
            found, true = tvnets.segment(record.data, n_jobs=1).breaks, record.breaks[0]
            distances = np.abs(found["row"].to_numpy() - true)
            if (distances <= breaks.MARGIN).any():
                nearest = found.iloc[distances.argmin()]
                errors.append(distances.min())
                covered.append(nearest["earliest"] <= true <= nearest["latest"])
                named.append(nearest["kind"] == kind)
        row[f"Power, {kind}"] = Rate(len(errors), runs)
        row[f"Error, {kind}"] = f"{np.mean(errors):.1f}" if errors else None
    return row | {"Coverage": Rate.of(covered), "Only its kind named": Rate.of(named)}


def alarm_figures(runs: int, seed: int) -> Row:
    """False alarms as a multiple of those asked for, and for each kind the power and the mean delay in rows."""
    row: Row = {}
    for name in NULLS[:3]:
        rate = alarms.false_alarms(SCENARIOS[name], max(runs // RECORDS_PER_STREAM, 1), seed, FALSE_ALARM_EVERY)
        row[f"False, {name}"] = f"{rate.share * FALSE_ALARM_EVERY:.2f} ({rate.hits})"
    for kind in BREAK_KINDS:
        found = alarms.response(SCENARIOS["gaussian"], runs, seed, kind)
        row[f"Power, {kind}"] = found.power
        row[f"Delay, {kind}"] = f"{found.delays.mean():.0f}" if found.power.hits else None
    return row


def table(figures: Callable[[int, int], Row], names: list[str], runs: int, seed: int) -> Iterator[Row]:
    """Each setting gets a fresh process, because kernels keep the values that they were compiled with."""
    settings = [(name, value) for name in names for value in _values(name)]
    yield {"Constant": "defaults", **figures(runs, seed)}
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name, value in settings:
            yield {"Constant": f"{name} = {value:g}", **pool.submit(_with, name, value, figures, runs, seed).result()}


def _value(name: str) -> float:
    value: float = getattr(import_module(f"tvnets.{MODULES[name]}"), name)
    return value


def _values(name: str) -> tuple[float, float]:
    value = _value(name)
    return OTHER_VALUES.get(name, (type(value)(value / 2), 2 * value))


def _with(name: str, value: float, figures: Callable[[int, int], Row], runs: int, seed: int) -> Row:
    old = _value(name)
    if name == "VOLATILITY_RATE":
        memory = import_module(f"tvnets.{MODULES[name]}").FILTER_MEMORY
        _rebind("FILTER_MEMORY", memory, int(memory * old / value))
    _rebind(name, old, value)
    return figures(runs, seed)


def _rebind(name: str, old: float, new: float) -> None:
    """In its own module and in those that have imported it. Modules that load later get the new value anyway."""
    for label, module in sys.modules.items():
        if label.startswith("tvnets.") and vars(module).get(name) is old:
            setattr(module, name, new)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration.break_constants", description=__doc__)
    parser.add_argument("--constant", action="append", choices=MODULES, help="only this one; may be repeated")
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for figures, level in (
        (break_figures, f"significance={SIGNIFICANCE}"),
        (alarm_figures, f"false_alarm_every={FALSE_ALARM_EVERY}"),
    ):
        names = [
            name for name in options.constant or MODULES if (MODULES[name] in ALARMS) == (figures is alarm_figures)
        ]
        if names:
            print(f"\n{figures.__doc__} False ones are counted at `{level}`. {options.runs:,} runs each.\n")
            for line in markdown(table(figures, names, options.runs, options.seed)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
