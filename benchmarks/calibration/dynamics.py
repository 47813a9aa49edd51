"""How close connectedness is to the truth, and how often intervals cover: the tables in docs/methods/dynamics.md."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

import tvnets
from benchmarks.calibration.__main__ import markdown
from tvnets import simulate

RUNS = 40
SHAPES = [("dense", 10, 300), ("dense", 40, 150), ("sparse", 15, 500), ("sparse", 40, 200)]
SLOW_EFFECTS = [(0.0, 800), (0.012, 800), (0.025, 800), (0.04, 800), (0.04, 2000)]


def market(n: int, rows: int, seed: int) -> tuple[np.ndarray, simulate.Model]:
    """One common shock, and many small lagged effects."""
    random = np.random.default_rng(seed)
    coef, loadings = 0.3 * np.eye(n) + random.normal(0, 0.25 / np.sqrt(n), (n, n)), random.uniform(0.4, 0.8, n)
    covariance = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    data = random.multivariate_normal(np.zeros(n), covariance, rows + 50)
    for t in range(1, len(data)):
        data[t] += coef @ data[t - 1]
    return data[50:], simulate.Model(coef[None], np.zeros(n), np.linalg.inv(covariance))


def measured(data: np.ndarray, truth: simulate.Model, method: str) -> list[float]:
    network = tvnets.fit(data, method=method, lags=1)
    real = tvnets.Network(replace(network.estimate, model=truth, residuals=None), network.context)
    found, shares = network.connectedness(interval=True), real.connectedness()
    responses = network.impulse_response(3, "isolated", interval=True).query("step > 0")
    path = real.impulse_response(3, "isolated").query("step > 0")["response"]
    return [
        (found.table - shares.table).abs().sum(axis=1).mean(),
        found.total - shares.total,
        100 * (found.low.total <= shares.total <= found.high.total),
        100 * shares.net.between(found.low.net, found.high.net).mean(),
        100 * path.between(responses["low"], responses["high"])[path.abs() > 0.03].mean(),
    ]


def table() -> Iterator[dict[str, object]]:
    for kind, n, rows in SHAPES:
        made = (simulate.stationary(n, rows, 1, random_state=seed) for seed in range(RUNS))
        cases = (
            [market(n, rows, seed) for seed in range(RUNS)] if kind == "dense" else [(m.data, m.truth) for m in made]
        )
        for method in ("subset", "ols"):
            error, bias, *covered = np.mean([measured(*case, method) for case in cases], axis=0)
            row = {"System": f"{kind}, {n} × {rows}", "Method": f"`{method}`"}
            row |= {"Error in a row": f"{error:.1f}", "Bias of the total": f"{bias:+.1f}"}
            yield row | {
                name: f"{share:.0f}%" for name, share in zip(("Total", "Net", "Responses"), covered, strict=True)
            }


def slow_measured(size: float, rows: int, seed: int) -> list[float]:
    """Of five series, the first moves the second by `size` at each of 12 lags."""
    shocks, coef = np.random.default_rng(seed).standard_normal((rows, 5)), np.zeros((12, 5, 5))
    shocks[:, 1] += lfilter([0, *[size] * 12], [1, -0.4], shocks[:, 0])
    coef[0], coef[:, 1, 0] = 0.4 * np.eye(5), size
    network, truth = tvnets.fit(lfilter([1], [1, -0.4], shocks, axis=0)), simulate.Model(coef, np.zeros(5), np.eye(5))
    real = tvnets.Network(replace(network.estimate, model=truth, residuals=None), network.context)
    found, path = (
        one.impulse_response(24, "isolated", standardize=False, cumulative=True, interval=one is network)
        .query("source == 0 and target == 1")
        .iloc[-1]
        for one in (network, real)
    )
    shares, share = network.connectedness(20, interval=True), real.connectedness(20).table.iloc[1, 0]
    return [
        network.whole.slow_mean is not None,
        found["low"] <= path["response"] <= found["high"],
        shares.low.table.iloc[1, 0] <= share <= shares.high.table.iloc[1, 0],
    ]


def slow_table() -> Iterator[dict[str, object]]:
    for size, rows in SLOW_EFFECTS:
        shares = np.mean([slow_measured(size, rows, seed) for seed in range(RUNS)], axis=0)
        columns = zip(("Clear", "Response", "Share"), shares, strict=True)
        yield {"Effect at each lag": size, "Rows": rows} | {name: f"{share:.0%}" for name, share in columns}


if __name__ == "__main__":
    print(*markdown(table()), "", *markdown(slow_table()), sep="\n")
