"""Every method of a result, on a small and a large one, beside statsmodels where it has the same."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Row, seconds
from statsmodels.tsa.api import VAR

import tvnets
from tvnets import simulate

KINDS = ("granger", "contemporaneous", "long_run")
LAGS = 2
WINDOW = 200

Timer = Callable[[Callable[[], object]], float]


def run(quick: bool) -> Iterator[Row]:
    timed = partial(seconds, budget=0.0 if quick else 0.5)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "result.npz"
        for n, rows in [(6, 300)] if quick else [(15, 650), (450, 2000)]:
            yield from _network(n, rows, path, timed)
        for n, rows in [(6, 600)] if quick else [(15, 3000), (100, 10_000)]:
            yield from _series(n, rows, path, timed)
    yield _rolling(260 if quick else 2800, timed)
    yield from _published(quick, timed)


def _network(n: int, rows: int, path: Path, timed: Timer) -> Iterator[Row]:
    data, size = simulate.stationary(n, rows, LAGS).data, f"{n} series, {rows} rows"
    fitted = tvnets.fit(data, lags=LAGS)
    gappy = np.where(np.random.default_rng(0).random(data.shape) < 0.02, np.nan, data)
    jobs: dict[str, Callable[[tvnets.Network], object]] = {
        **{f"edges({kind})": partial(tvnets.Network.edges, kind=kind) for kind in KINDS},
        **{f"p_values({kind})": partial(tvnets.Network.p_values, kind=kind) for kind in KINDS},
        "long_run": lambda network: network.long_run,
        "long_run_origins": tvnets.Network.long_run_origins,
        "node_strengths": tvnets.Network.node_strengths,
        "predict": lambda network: network.predict(data),
        "forecast": lambda network: network.forecast(10),
        "impute": lambda network: network.impute(gappy),
        "connectedness": tvnets.Network.connectedness,
        "connectedness(cholesky)": lambda network: network.connectedness(method="cholesky"),
        "connectedness(bands)": lambda network: network.connectedness(bands=[0.1]),
        "impulse_response": tvnets.Network.impulse_response,
        "pdc(17)": lambda network: network.pdc(17),
        "dtf(17)": lambda network: network.dtf(17),
        "spectral_granger(17)": lambda network: network.spectral_granger(17),
        "dynamics": lambda network: network.dynamics,
        "diagnostics": tvnets.Network.diagnostics,
        "summary": tvnets.Network.summary,
        "save": lambda network: network.save(path),
    }
    peers: dict[str, Callable[[], object]] = {}
    if n <= 100:  # beyond that, statsmodels' responses need matrices of n⁴ numbers
        jobs["connectedness(interval)"] = lambda network: network.connectedness(interval=True)
        peer = VAR(data).fit(LAGS)
        peers["forecast"] = lambda: peer.forecast_interval(data[-LAGS:], 10)
        peers["connectedness(cholesky)"] = lambda: peer.fevd(10)
        peers["impulse_response"] = lambda: peer.irf(10)
    for name, job in jobs.items():
        # A new Network each time, so that nothing comes from its cache.
        ours = timed(lambda job=job: job(tvnets.Network(fitted.estimate, fitted.context)))
        yield Row(f"Network.{name}", size, ours, *(("statsmodels", timed(peers[name])) if name in peers else ()))
    yield Row("load a Network", size, timed(lambda: tvnets.load(path)))
    draws = 200 if n <= 100 else 10
    yield Row(
        f"stability, {draws} draws", size, timed(lambda: tvnets.stability(data, lags=LAGS, draws=draws, n_jobs=1))
    )


def _series(n: int, rows: int, path: Path, timed: Timer) -> Iterator[Row]:
    series = tvnets.track(simulate.jumping(n, rows, LAGS).data, lags=LAGS, every=10)
    jobs: dict[str, Callable[[], object]] = {
        **{f"edges({kind})": partial(series.edges, kind) for kind in KINDS},
        "at": lambda: series.at(rows - 1),
        "breaks": lambda: series.breaks,
        "changes": series.changes,
        "connectedness": series.connectedness,
        "summary": series.summary,
        "save": lambda: series.save(path),
    }
    size = f"{n} series, {len(series)} networks"
    for name, job in jobs.items():
        yield Row(f"NetworkSeries.{name}", size, timed(job))
    yield Row("load a NetworkSeries", size, timed(lambda: tvnets.load(path)))


def _rolling(rows: int, timed: Timer) -> Row:
    """Diebold and Yilmaz's rolling index, at the size of their 2012 data."""
    data = simulate.stationary(4, rows, 4).data

    def ours() -> object:
        return tvnets.smooth(data, method="ols", lags=4, window=WINDOW, transform="none", n_jobs=1).connectedness()

    def theirs() -> list[float]:
        totals = []
        for stop in range(WINDOW, rows + 1):
            fit = VAR(data[stop - WINDOW : stop]).fit(4)
            power = ((fit.ma_rep(9) @ fit.sigma_u) ** 2).sum(axis=0) / fit.sigma_u.diagonal()
            totals.append(100 * (1 - np.mean(power.diagonal() / power.sum(axis=1))))
        return totals

    return Row(
        "rolling connectedness", f"4 series, {rows - WINDOW + 1} windows", timed(ours), "statsmodels", timed(theirs)
    )


def _published(quick: bool, timed: Timer) -> Iterator[Row]:
    """The TVP-VAR and the rolling quantile VAR with their connectedness, at the sizes of Diebold and Yilmaz's data."""
    cases = [("tvp-var", 4, 2771, {}), ("tvp-var", 19, 829, {}), ("quantile", 4, 601, {"window": WINDOW})]
    for method, n, rows, options in cases:
        data = simulate.stationary(n, 260 if quick else rows, 1).data
        run = partial(tvnets.smooth, data, method=method, lags=1, transform="none", n_jobs=1, **options)
        yield Row(
            f"{method} connectedness", f"{n} series, {len(data)} rows", timed(lambda run=run: run().connectedness())
        )


def intervals(n: int, rows: int, lags: int, method: str, runs: int) -> str:
    """A line of the table in docs/results.md: how often intervals cover, and how the long-run test errs."""
    covered: dict[str, list[bool]] = {kind: [] for kind in KINDS}
    rejected, false, found = [], [], []
    for seed in range(1000, 1000 + runs):
        simulation = simulate.stationary(n, rows, lags, random_state=seed)
        network = tvnets.fit(simulation.data, method=method, lags=lags, transform="none")
        truth = tvnets.Network(replace(network.estimate, model=simulation.truth, residuals=None), network.context)
        for kind in KINDS:
            edges = network.edges(kind)
            weight = getattr(truth, kind).to_numpy()[edges["target"], edges["source"]]
            covered[kind] += list(((edges["low"] <= weight) & (weight <= edges["high"]))[weight != 0])
        absent = truth.long_run.to_numpy() == 0
        rejected += list(network.p_values("long_run").to_numpy()[absent] < 0.05)
        false.append(np.sum(weight == 0) / max(len(weight), 1))
        found.append(np.sum(weight != 0) / max(np.triu(~absent, 1).sum(), 1))
    shares = " | ".join(f"{np.mean(share):.3f}" for share in (*covered.values(), rejected, false, found))
    return f"| {n}, {rows}, {lags} | `{method}` | {shares} |"


if __name__ == "__main__":
    for shape, runs in (((6, 300, 1), 400), ((12, 800, 2), 200), ((40, 2000, 1), 40)):
        for method in ("subset", "ols"):
            print(intervals(*shape, method, runs))
