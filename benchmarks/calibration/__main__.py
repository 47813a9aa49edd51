"""Simulate error rates and power, and print the tables of docs/calibration.md.

The modules `thresholds`, `break_constants`, `noise`, `unrelated` and `walks` derive constants, and are run on their
own, as are `dynamics` and `inputs`.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from benchmarks.calibration import alarms, breaks, edges
from benchmarks.calibration.scenarios import SCENARIOS, Scenario


class Topic(NamedTuple):
    table: Callable[[Scenario, int, int], Iterator[dict[str, object]]]
    """One scenario's rows, from the runs and the seed. Its docstring is the caption."""
    runs: int
    scenarios: list[str]


# All streams have one length, so scenarios that stand out only by being short add nothing.
STREAMS = [name for name in SCENARIOS if name not in ("short", "brief", "brief-garch")]
TOPICS = {
    "edges": Topic(edges.table, 200, list(SCENARIOS)),
    "false-breaks": Topic(breaks.null_table, 150, list(SCENARIOS)),
    "break-power": Topic(breaks.power_table, 40, ["gaussian", "multivariate-t", "brief"]),
    "false-alarms": Topic(alarms.null_table, 5, STREAMS),
    "alarm-delay": Topic(alarms.power_table, 20, ["gaussian", "own-garch"]),
}


def markdown(rows: Iterable[dict[str, object]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        if number == 0:
            yield f"| {' | '.join(row)} |\n{'|---' * len(row)}|"
        yield f"| {' | '.join('–' if cell is None else str(cell) for cell in row.values())} |"


def print_tables(
    module: str, description: str | None, runs: int, *tables: Callable[[int, int], Iterator[dict[str, object]]]
) -> None:
    """The command of a module whose tables take the runs and the seed. Each one's docstring is its caption."""
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.calibration.{module}", description=description)
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for table in tables:
        print(f"\n{table.__doc__} {options.runs:,} runs each.\n")
        for line in markdown(table(options.runs, options.seed)):
            print(line, flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of: {', '.join(TOPICS)}")
    parser.add_argument("--runs", type=int, help="records for each figure; by default each topic has its own number")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="only this one; may be repeated")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.topics if name not in TOPICS]:
        parser.error(f"unknown topic {unknown[0]!r}: choose from {', '.join(TOPICS)}")
    if options.seed < 0 or (options.runs is not None and options.runs < 2):
        parser.error("--runs must be at least 2, and --seed at least 0")
    for name in options.topics or TOPICS:
        topic = TOPICS[name]
        runs = options.runs or topic.runs
        print(f"\n### {name.replace('-', ' ').capitalize()}\n\n{topic.table.__doc__} {runs:,} runs each.\n")
        rows = (
            {"Scenario": scenario, **row}
            for scenario in options.scenario or topic.scenarios
            for row in topic.table(SCENARIOS[scenario], runs, options.seed)
        )
        for line in markdown(rows):
            print(line, flush=True)


if __name__ == "__main__":
    main()
