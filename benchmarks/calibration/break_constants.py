"""Tests the constants of breaks and alarms, by trying each at half and at twice its value on the same records.

A value is replaced by one that is "better": it wins a sign test over the records, and has no more false detections.
Run it with `python -m benchmarks.calibration.break_constants`, and again on another seed after a change.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from importlib import import_module
from itertools import product

import numpy as np
from scipy.stats import binom, false_discovery_control

import tvnets
from benchmarks.calibration import alarms, breaks
from benchmarks.calibration.__main__ import markdown
from benchmarks.calibration.scenarios import BREAK_KINDS, SCENARIOS

ALARMS = ("changepoint.monitor", "tracking.alarms", "tracking.screen")
CONSTANTS = {
    "changepoint.scores": "VOLATILITY_RATE TAIL_DF MEAN_RATE SURPRISE_RATE CLIP GROSS RIDGE LEANING",
    "changepoint.steadying": "LOUD LEVEL_STEPS",
    "changepoint.drift": "SHORTEST_TIMESCALE TIMESCALE_RATIO PARSIMONY WINDOW_RATIO WINDOWS_PER_TIMESCALE",
    "changepoint.curves": "MOST_COSINES",
    "changepoint.families": "SPELL SPELL_DF LASTING NEGLIGIBLE LOCAL_WINDOW DRIFT_ODDS",
    "changepoint.edge_family": "COLUMN_DF CURVE_ODDS",
    "changepoint.series_family": "OWN_LASTING RAMP LEAST_RATIO NEGLIGIBLE_UNPLACED",
    "changepoint.posteriors": "PRIOR_SERIES EM_STEPS",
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

NULLS = ("gaussian", "own-garch", "slow-volatility", "persistent", "drift", "brief-garch", "own-garch-t")
CHANGES = ("brief", "own-garch", "slow-volatility")  # in which some breaks are missed
SIGNIFICANCE, FALSE_ALARM_EVERY = 0.05, 2000  # loose, so that a short run has errors to count
RECORDS_PER_STREAM = 4  # streams are longer
FDR = 0.05  # of the settings that are called better or worse

Losses = tuple[list[int], list[int]]
"""Of each record without a change, and of each with one."""


def break_losses(runs: int, seed: int) -> Losses:
    """False breaks, and records with one break in which it is missed, misdated, misnamed or joined by another."""
    false = [
        len(tvnets.segment(record.data, significance=SIGNIFICANCE, n_jobs=1).breaks)
        for name in NULLS
        for record in SCENARIOS[name].records(runs, seed)
    ]
    wrong = []
    for name, kind in product(CHANGES, BREAK_KINDS):
        for record in SCENARIOS[name].records(runs, seed, change=kind):
            found = tvnets.segment(record.data, n_jobs=1).breaks
            near = (found["row"] - record.breaks[0]).abs() <= breaks.MARGIN
            wrong.append(int(list(near & (found["kind"] == kind)) != [True]))
    return false, wrong


def alarm_losses(runs: int, seed: int) -> Losses:
    """False alarms, and the rows from each break to its alarm, in which a miss counts as the longest wait."""
    runs = max(runs // RECORDS_PER_STREAM, 1)
    false = [
        len(alarms.raised(SCENARIOS[name], record.data, false_alarm_every=FALSE_ALARM_EVERY))
        for name in NULLS[:3]
        for record in replace(SCENARIOS[name], rows=alarms.NULL_ROWS).records(runs, seed)
    ]
    cases = product(NULLS[:2], BREAK_KINDS)
    return false, [delay for name, kind in cases for delay in alarms.delays(SCENARIOS[name], runs, seed, kind)]


def table(losses: Callable[[int, int], Losses], names: list[str], runs: int, seed: int) -> Iterator[dict[str, object]]:
    """Each setting gets a fresh process, because kernels keep the values that they were compiled with."""
    settings = [(name, value) for name in names for value in _values(name)]
    defaults = losses(runs, seed)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        results = [pool.submit(_with, name, value, losses, runs, seed).result() for name, value in settings]
    changes = np.array([np.concatenate(result) for result in results]) - np.concatenate(defaults)
    gained, lost = (changes < 0).sum(axis=1), (changes > 0).sum(axis=1)
    p_values = np.minimum(2 * binom.cdf(np.minimum(gained, lost), gained + lost, 0.5), 1)
    differs = false_discovery_control(p_values) <= FDR

    def row(label: str, result: Losses, better: int = 0, worse: int = 0, differs: bool = False) -> dict[str, object]:
        false, loss = sum(result[0]), np.mean(result[1])
        verdict = "worse" if worse > better else "better" if false <= sum(defaults[0]) else "looser"
        counts = {"Records better": better, "Records worse": worse, "Verdict": verdict if differs else None}
        return {"Setting": label, "False": false, "Mean loss with a break": f"{loss:.3g}", **counts}

    yield row("defaults", defaults)
    for (name, value), *figures in zip(settings, results, gained, lost, differs, strict=True):
        yield row(f"{name} = {value:g}", *figures)


def _value(name: str) -> float:
    value: float = getattr(import_module(f"tvnets.{MODULES[name]}"), name)
    return value


def _values(name: str) -> tuple[float, float]:
    value = _value(name)
    return OTHER_VALUES.get(name, (type(value)(value / 2), 2 * value))


def _with(name: str, value: float, losses: Callable[[int, int], Losses], runs: int, seed: int) -> Losses:
    old = _value(name)
    if name == "VOLATILITY_RATE":
        memory = import_module(f"tvnets.{MODULES[name]}").FILTER_MEMORY
        _rebind("FILTER_MEMORY", memory, int(memory * old / value))
    _rebind(name, old, value)
    return losses(runs, seed)


def _rebind(name: str, old: float, new: float) -> None:
    """In its own module and in those that have imported it. Modules that load later get the new value anyway."""
    for label, module in sys.modules.items():
        if label.startswith("tvnets.") and vars(module).get(name) is old:
            setattr(module, name, new)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration.break_constants", description=__doc__)
    parser.add_argument("--constant", action="append", choices=MODULES, help="only this one; may be repeated")
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for losses, level in (
        (break_losses, f"significance={SIGNIFICANCE}"),
        (alarm_losses, f"false_alarm_every={FALSE_ALARM_EVERY}"),
    ):
        names = [name for name in options.constant or MODULES if (MODULES[name] in ALARMS) == (losses is alarm_losses)]
        if names:
            print(f"\n{losses.__doc__} False ones are counted at `{level}`. {options.runs:,} runs each.\n")
            for line in markdown(table(losses, names, options.runs, options.seed)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
