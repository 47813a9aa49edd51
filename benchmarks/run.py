"""Time everything, and print tables, of which docs/performance.md has the main ones.

uv run --group bench python benchmarks/run.py [TOPIC ...] [--quick]
"""

import argparse
from importlib import import_module

from harness import Row

from tvnets.core.threads import using_threads

TOPICS = [
    "fit",
    "segment",
    "tracking",
    "states",
    "groups",
    "online",
    "static",
    "fused",
    "reading",
    "preparation",
    "results",
    "command_line",
    "scale",
]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def line(row: Row) -> str:
    ratio = "" if row.peer_seconds is None else f"{float(f'{row.peer_seconds / row.seconds:.2g}'):g}×"
    cells = [row.job, row.size, duration(row.seconds), row.peer, duration(row.peer_seconds), ratio, row.note]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of: {', '.join(TOPICS)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, to check that it runs")
    options = parser.parse_args()
    for topic in options.topics or TOPICS:
        module = import_module(topic)
        print(f"\n### {topic.replace('_', ' ').capitalize()}\n\n{(module.__doc__ or '').splitlines()[0]}\n")
        print("| Job | Size | Time | Against | Its time | Speed-up | Note |\n|---|---|---|---|---|---|---|")
        with using_threads(1):  # holds BLAS to one thread for the peers too
            for row in module.run(options.quick):
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
