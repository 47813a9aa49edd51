"""`track` beside a NumPy TIRSO, single rows, the pipe, and a very long stream."""

import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from time import perf_counter

import baselines
import numpy as np
import pandas as pd
from harness import Row, seconds
from threadpoolctl import threadpool_limits

import tvnets
from tvnets import Tracker, simulate
from tvnets.api.tracker import stream_of
from tvnets.results.checkpoint import dump_stream, load_stream

COMMAND = [sys.executable, "-c", "from tvnets.cli import main; main()", "track", "-"]
FEW_ROWS = 200  # a stream whose time is all start-up
TIRSO_ROWS = 1000  # its cost per row is constant, so its time on these is scaled up to all


def run(quick: bool) -> Iterator[Row]:
    budget = 0.0 if quick else 3.0
    with threadpool_limits(1):
        for size in [(6, 2, 300)] if quick else [(20, 2, 6000), (20, 2, 50_000), (50, 3, 6000), (150, 2, 6000)]:
            yield against_tirso(*size, budget)
        yield single_rows(20, 2, 300 if quick else 20_000)
    yield throughput(*((6, 2, 300) if quick else (64, 5, 50_000)), budget)
    yield through_the_pipe(20, 2, 10_000 if quick else 100_000)
    yield long_stream(6000 if quick else 10_000_000)


def sample(n: int, lags: int, rows: int) -> np.ndarray:
    return simulate.stationary(n, rows, lags, random_state=1000).data


def label(n: int, lags: int, rows: int) -> str:
    return f"N={n}, P={lags}, T={rows}"


def against_tirso(n: int, lags: int, rows: int, budget: float) -> Row:
    data = sample(n, lags, rows)
    ours, part = seconds(partial(tvnets.track, data, n_jobs=1), budget), data[:TIRSO_ROWS]
    theirs = seconds(partial(baselines.tirso, part, lags, 0.05, 0.998), budget, warm=False) * rows / len(part)
    return Row(
        "track, defaults", label(n, lags, rows), ours, "NumPy TIRSO", theirs, f"{1e6 * ours / rows:.0f} µs a row"
    )


def throughput(n: int, lags: int, rows: int, budget: float) -> Row:
    data = sample(n, lags, rows)
    Tracker(lags).partial_fit(data[:1000])
    ours = seconds(lambda: Tracker(lags).partial_fit(data), budget, warm=False)
    return Row("Tracker.partial_fit, one batch", label(n, lags, rows), ours, note=f"{rows / ours:,.0f} rows a second")


def single_rows(n: int, lags: int, rows: int) -> Row:
    data, tracker, times = sample(n, lags, rows), Tracker(n_jobs=1), np.empty(rows)
    Tracker(n_jobs=1).partial_fit(simulate.jumping(n, 1500, lags).data)  # compiles what an alarm needs too
    for number, row in enumerate(data):
        start = perf_counter()
        tracker.partial_fit(row)
        times[number] = perf_counter() - start
    note = f"median; 99% under {1e3 * np.quantile(times, 0.99):.1f} ms, worst {1e3 * times.max():.0f} ms"
    return Row("Tracker.partial_fit, one row", label(n, lags, rows), float(np.median(times)), note=note)


def through_the_pipe(n: int, lags: int, rows: int) -> Row:
    frame = pd.DataFrame(sample(n, lags, rows), pd.date_range("2024", periods=rows, freq="s", name="time"))
    text = frame.add_prefix("x").to_csv(float_format="%.5f").encode()
    pipe = partial(subprocess.run, [*COMMAND, "--n-jobs", "1"], capture_output=True, check=True)
    start_up = seconds(partial(pipe, input=b"".join(text.splitlines(keepends=True)[:FEW_ROWS])), 0.0)
    ours = seconds(partial(pipe, input=text), 0.0, warm=False) - start_up
    in_python = seconds(partial(tvnets.track, frame, n_jobs=1), 0.0)
    note = f"{rows / ours:,.0f} rows a second, after {start_up:.1f} s of start-up"
    return Row("tvnets track -", label(n, lags, rows), ours, "track", in_python, note)


def long_stream(rows: int, n: int = 5) -> Row:
    """The longest memory is compared with a tracker that saw only the last rows, on series with a large offset.

    The two refit at different rows, so their row weights differ a little. That sets the gap, not rounding.
    """
    truth, chunk = simulate.stationary(n, 10, random_state=1000).truth, min(rows // 4, 500_000)
    tracker, total, held = Tracker(1, false_alarm_every=np.inf), 0.0, []
    for number in range(rows // chunk):
        data = simulate.run([truth], chunk, random_state=number).data + 1e6
        start = perf_counter()
        tracker.partial_fit(data)
        total += perf_counter() - start
        if number in (1, rows // chunk - 1):
            held.append(size_of(tracker))
    fresh = Tracker(1, false_alarm_every=np.inf).partial_fit(data)
    old, new = (longest_covariance(each) for each in (tracker, fresh))
    note = f"state {held[0]:,} then {held[-1]:,} bytes; moments within {np.abs(old - new).max():.0e} of a fresh run's"
    return Row("Tracker, long stream", label(n, 1, rows), total, note=note)


def size_of(tracker: Tracker) -> int:
    tracemalloc.start()
    copy = load_stream(dump_stream(stream_of(tracker)))
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del copy
    return size


def longest_covariance(tracker: Tracker) -> np.ndarray:
    fitted = stream_of(tracker).state.fitted
    member = fitted.ensemble.members[fitted.ensemble.n_half_lives - 1]
    member.fold(fitted.cleaner)
    return member.moments.covariance()
