"""The experiment of Zaman et al.'s paper on online topology identification, with the default tracker added.

Run it from the repository root: python examples/online_paper.py [runs]
"""

import sys
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

import tvnets
from tvnets import simulate

SERIES, LAGS, ROWS, NOISE, PENALTY = 15, 5, 650, 0.02, 0.02  # the paper's
EDGE_PROBABILITY, FORGETTING, RIDGE = 0.2, 0.999, NOISE  # ours, as it gives none; the ridge weighs about one row
EVERY = 50
AHEAD = 500  # fresh rows on which each estimate's one-step error is measured
FIGURE = Path(__file__).parents[1] / "docs" / "images" / "online_paper.png"


def draw_model(random: np.random.Generator) -> simulate.Model:
    """An Erdős–Rényi graph with all self-loops. Each lag's spectral radius is just under 1/P."""
    while True:
        edges = (random.random((SERIES, SERIES)) < EDGE_PROBABILITY) | np.eye(SERIES, dtype=bool)
        coef = edges * random.standard_normal((LAGS, SERIES, SERIES))
        coef *= 0.99 / LAGS / np.abs(np.linalg.eigvals(coef)).max(axis=1)[:, None, None]
        model = simulate.Model(coef, np.zeros(SERIES), np.eye(SERIES) / NOISE)
        companion = np.vstack([model.stacked, np.eye(SERIES * (LAGS - 1), SERIES * LAGS)])
        if np.abs(np.linalg.eigvals(companion)).max() < 1:  # the paper's rule alone does not ensure it
            return model


def estimates(data: np.ndarray):
    """Yield the rows seen, the method and its coefficients."""
    online = {
        "OBCD": tvnets.OBCD(LAGS, PENALTY, FORGETTING, RIDGE),
        "R-RLS": tvnets.RRLS(LAGS, PENALTY, FORGETTING, RIDGE),
        "OBCD, alpha=None": tvnets.OBCD(LAGS, forgetting=FORGETTING),
    }
    history = tvnets.track(data, lags=LAGS, every=EVERY)
    for seen in range(EVERY, ROWS + 1, EVERY):
        batch = tvnets.GroupLassoVAR(LAGS, PENALTY / (seen - LAGS), standardize=False, fit_intercept=False)
        yield seen, "Batch group lasso", batch.fit(data[:seen]).coef_
        for name, estimator in online.items():
            yield seen, name, estimator.partial_fit(data[seen - EVERY : seen]).coef_
        if seen > history.rows[0]:
            yield seen, "Default tracker", history.at(row=seen - 1).coef


def one_run(seed: int):
    random = np.random.default_rng(seed)
    truth = draw_model(random)
    data, fresh = (simulate.run(truth, rows, random_state=random).data for rows in (ROWS, AHEAD + LAGS))
    for seen, method, coef in estimates(data):
        predicted = sum(fresh[LAGS - lag : -lag] @ coef[lag - 1].T for lag in range(1, LAGS + 1))
        yield {
            "rows": seen,
            "method": method,
            "deviation": np.sum((coef - truth.coef) ** 2),
            "size": np.sum(truth.coef**2),
            "NMSE": simulate.nmse(predicted, fresh[LAGS:]),
            "edge F1": simulate.edge_f1(coef, truth.coef),
        }


def panel(results: pd.DataFrame, measure: str, title: str) -> alt.Chart:
    return (
        alt.Chart(results, title=title, width=520, height=220)
        .mark_line(strokeWidth=2)
        .encode(
            alt.X("rows", title="Rows seen"),
            alt.Y(measure, scale=alt.Scale(type="log", nice=False, padding=10)),
            alt.Color("method", title=None, sort=list(results["method"].unique())),
        )
    )


def main(runs: int = 30) -> None:
    records = pd.DataFrame([record for seed in range(runs) for record in one_run(seed)])
    results = records.groupby(["rows", "method"], sort=False).mean().reset_index()
    results["NMSD"] = results.pop("deviation") / results.pop("size")  # a ratio of means, as in the paper
    print(results[results["rows"].isin([100, 300, ROWS])].round(3).to_string(index=False))
    FIGURE.parent.mkdir(parents=True, exist_ok=True)
    figure = panel(results, "NMSD", "Error in the coefficients") & panel(results, "NMSE", "Error one step ahead")
    figure.save(FIGURE, scale_factor=1.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
