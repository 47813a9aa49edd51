"""`states`, which chooses their number, against the best of five starts of hmmlearn, which is told it."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Row, seconds
from hmmlearn.hmm import GaussianHMM
from scale import measure
from sklearn.metrics import adjusted_rand_score

import tvnets

STARTS = 5
CASES = {
    "plain": {"n_series": 15, "rows": 3000},
    "brief visits": {"n_series": 15, "rows": 4000, "mean_stay": 15},
    "GARCH": {"n_series": 15, "rows": 3000, "noise": "garch"},
    "wide": {"n_series": 60, "rows": 2000, "n_states": 4, "mean_stay": 60},
    "six states": {"n_series": 12, "rows": 10_000, "n_states": 6, "mean_stay": 80},
}


def peer(data: np.ndarray, n_states: int, labels: list[np.ndarray]) -> None:
    """A full covariance of each row with the one before it, which holds the same VAR."""
    rows = np.hstack([data[1:], data[:-1]])
    fits = [GaussianHMM(n_states, "full", n_iter=100, random_state=seed).fit(rows) for seed in range(STARTS)]
    labels.append(max(fits, key=lambda fit: fit.monitor_.history[-1]).predict(rows))


def run(quick: bool) -> Iterator[Row]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    for name in list(CASES)[: 1 if quick else None]:
        made, theirs = tvnets.simulate.switching(**CASES[name], changed=0.5, random_state=7), []
        found, count = tvnets.states(made.data), made.labels.max() + 1
        taken = seconds(partial(tvnets.states, made.data)), seconds(partial(peer, made.data, count, theirs), warm=False)
        scores = adjusted_rand_score(made.labels, found.labels), adjusted_rand_score(made.labels[1:], theirs[0])
        note = "{} of {} states; adjusted Rand index {:.3f} against {:.3f}".format(len(found.states), count, *scores)
        yield Row(f"`states`, {name}", "{1} × {0:,}".format(*made.data.shape), taken[0], "hmmlearn", taken[1], note)
    with TemporaryDirectory() as folder:
        for rows in (10_000, 100_000) if quick else (100_000, 1_000_000):
            np.save(path := Path(folder, "series.npy"), tvnets.simulate.switching(20, rows, random_state=7).data)
            taken, gigabytes = measure("states", path, 1)
            yield Row("`states`", f"20 × {rows:,}", taken, note=f"{gigabytes:.2f} GB")
