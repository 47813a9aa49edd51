"""Each command as a user runs it, from start to exit, against the time it takes to import the scientific stack."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Row, seconds

EXAMPLE = Path(__file__).parent.parent / "examples/euro_rates.csv"
BASELINE = "import pandas, numba, scipy.stats"
# A child's peak memory starts from its parent's, so a small process starts the command and reports the peak.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SIMULATE = """
import sys, pandas, tvnets
values = tvnets.simulate.jumping(int(sys.argv[1]), int(sys.argv[2]), random_state=1000).data
pandas.DataFrame(values).add_prefix("s").to_parquet(sys.argv[3])
"""
COMMANDS = (
    "fit {data} -o fit",
    "segment {data} -o out",
    "smooth {data} -o smooth",
    "track {data} -o track",
    "stability {data} --draws 20 -o stability.csv",
    "report out",
    "forecast out --steps 10",
    "connectedness out -o connectedness.csv",
    "export out graph.gexf --kind contemporaneous",
    "plot out breaks.png",
)


def run(quick: bool) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        baseline, _ = _measure(["-c", BASELINE], folder)
        yield _row("--help", [], "", folder, baseline)
        if not quick:
            yield _first_run(folder)
        inputs = {"euro rates, 12 × 5,605": str(EXAMPLE)}
        if not quick:
            subprocess.run([sys.executable, "-c", SIMULATE, "100", "50000", "large.parquet"], cwd=folder, check=True)
            inputs["100 × 50,000"] = "large.parquet"
        for size, data in inputs.items():
            for command in (COMMANDS[1], COMMANDS[5]) if quick else COMMANDS:
                name, *words = command.split()
                yield _row(name, [word.format(data=data) for word in words], size, folder, baseline)


def _first_run(folder: str) -> Row:
    """With an empty folder for Numba's machine code, and then again."""
    settings = {"OPENBLAS_NUM_THREADS": "1", "NUMBA_CACHE_DIR": f"{folder}/machine-code"}
    command = [sys.executable, "-m", "tvnets", "segment", str(EXAMPLE), "-o", "first"]
    segment = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True, env=os.environ | settings)
    first, second = (seconds(segment, 0.0, warm=False) for _ in range(2))
    note = f"{first - second:.0f} s of compiling"
    return Row("tvnets segment, on a new machine", "euro rates, 12 × 5,605", first, "the next run", second, note)


def _row(command: str, arguments: list[str], size: str, folder: str, baseline: float) -> Row:
    taken, peak = _measure(["-m", "tvnets", command, *arguments], folder)
    return Row(f"tvnets {command}", size, taken, BASELINE, baseline, f"peak {peak:,.0f} MB")


def _measure(arguments: list[str], folder: str) -> tuple[float, float]:
    """Seconds and peak megabytes. The run that measures memory also fills the caches."""
    command = [sys.executable, *arguments]
    # Bytecode is kept, as in any installation. Without it, compiling the imports would flatter every ratio.
    settings = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    options = {"cwd": folder, "check": True, "capture_output": True, "env": os.environ | settings}
    peak = int(subprocess.run([sys.executable, "-c", LAUNCHER, *command], **options).stdout)
    taken = seconds(lambda: subprocess.run(command, **options), budget=4, warm=False)
    return taken, peak / (2**20 if sys.platform == "darwin" else 2**10)
