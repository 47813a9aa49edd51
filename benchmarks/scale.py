"""Every verb on large inputs: time, peak memory, growth with the rows, and the gain from two cores."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Row

import tvnets

# Each job runs in a new process, so that the peak is its own. A small call first loads the compiled code.
JOB = """
import sys, time, numpy, tvnets
verb, path, n_jobs = getattr(tvnets, sys.argv[1]), sys.argv[2], int(sys.argv[3])
verb(tvnets.simulate.jumping(5, 900, noise="heavy").data)
data = numpy.load(path) if path.endswith(".npy") else path
start = time.perf_counter()
verb(data, n_jobs=n_jobs)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(time.perf_counter() - start, int(peak) / 2**20)
"""


def measure(verb: str, path: Path, n_jobs: int) -> tuple[float, float]:
    done = subprocess.run([sys.executable, "-c", JOB, verb, str(path), str(n_jobs)], capture_output=True, check=True)
    taken, gigabytes = map(float, done.stdout.split())
    return taken, gigabytes


def saved(folder: str, verb: str, n: int, rows: int, suffix: str = "npy") -> Path:
    simulate = tvnets.simulate.stationary if verb == "fit" else tvnets.simulate.jumping
    data, path = simulate(n, rows, random_state=7).data, Path(folder, f"series.{suffix}")
    if suffix == "npy":
        np.save(path, data)
    else:
        pd.DataFrame(data, columns=[f"s{k}" for k in range(n)]).to_parquet(path)
    return path


def run(quick: bool) -> Iterator[Row]:
    shrink = 20 if quick else 1
    with TemporaryDirectory() as folder:
        for verb, n, rows, suffix in [
            ("fit", 2000 // shrink, 5000, "npy"),
            ("fit", 50, 6_000_000 // shrink, "parquet"),
            ("segment", 450 // shrink, 5000, "npy"),
            ("smooth", 200 // shrink, 5000, "npy"),
        ]:
            path = saved(folder, verb, n, rows, suffix)
            (one, _), (two, peak) = measure(verb, path, 1), measure(verb, path, 2)
            note = f"peak {peak:.2f} GB; two cores give {one / two:.2f}×"
            yield Row(f"`{verb}`, two cores", f"{n:,} × {rows:,}{', Parquet' * (suffix == 'parquet')}", two, note=note)
        for verb in ("fit", "segment", "smooth", "track"):
            rows = 1_000_000 // shrink**2
            (short, _), (long, peak) = (measure(verb, saved(folder, verb, 20, r), 2) for r in (rows // 10, rows))
            note = f"peak {peak:.2f} GB; {long / short:.1f}× the time for a tenth of the rows"
            yield Row(f"`{verb}`, two cores", f"20 × {rows:,}", long, note=note)
