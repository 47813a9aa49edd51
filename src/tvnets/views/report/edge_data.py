"""The edges of every network as the page holds them, with what it needs to compare two."""

from base64 import b64encode

import numpy as np
import pandas as pd
from scipy.special import chdtri

from tvnets.core.arrays import Ints
from tvnets.results.edges import EDGE_KINDS
from tvnets.results.significance import implied_rows
from tvnets.results.stack import DEFAULT_FDR
from tvnets.views.charts.style import Spec, short_numbers
from tvnets.views.report.choices import Choices

MOST_EDGES = 400_000
"""At 27 bytes each, these keep a page under 15 MB."""
_MOST_JUDGED = 25  # the median of so many edges is steady, and inverting a p-value is slow


def edge_data(choices: Choices) -> dict[str, Spec]:
    """By kind."""
    scene = choices.scene
    counts = {kind: np.bincount(scene.edges(kind)["period"], minlength=len(choices.labels)) for kind in EDGE_KINDS}
    most = _most_per_network(np.concatenate(list(counts.values())))
    return {kind: _of_kind(choices, kind, counts[kind], most) for kind in EDGE_KINDS}


def _most_per_network(counts: Ints) -> int:
    """The highest cap on one network's edges under which all of them fit the page."""
    counts = np.sort(counts)
    room = (MOST_EDGES - np.cumsum(counts) + counts) // np.arange(len(counts), 0, -1)
    return int(room.max())


def _of_kind(choices: Choices, kind: str, counts: Ints, most: int) -> Spec:
    edges, kept = choices.scene.edges(kind), choices.scene.result.context.kept.tolist()
    rank = np.arange(len(edges)) - (np.cumsum(counts) - counts)[edges["period"]]
    return {
        "packed": _packed(edges[rank < most]),
        "offsets": [0, *np.cumsum(np.minimum(counts, most)).tolist()],
        "counts": counts.tolist(),
        "floors": _floors(choices, kind, edges[rank < _MOST_JUDGED]),
        "tested": {
            f"{first} {second}": [
                [kept[one.source], kept[one.target], float(f"{one.p_value:.2g}")] for one in changes if one.kind == kind
            ]
            for (first, second), changes in choices.tested.items()
        },
    }


def _floors(choices: Choices, kind: str, edges: pd.DataFrame) -> list[float | None]:
    """For each network, the strength that passes even the strictest step of its test, and so would have shown.

    Its rows count for no more than its own edges' tests imply.
    """
    last, n = choices.networks[-1], len(choices.scene.result.context.kept)
    pairs, freedom = (n * (n - 1), max(last.lags, 1)) if kind == "granger" else (n * (n - 1) // 2, 1)
    rows, edges = np.array(choices.rows, dtype=float), edges[edges["p_value"] > 1e-250]
    statistics = chdtri(freedom, edges["p_value"].to_numpy())
    implied = pd.Series(implied_rows(edges["strength"].to_numpy(), statistics, rows[edges["period"]]))
    rows = np.fmin(rows, implied.groupby(edges["period"].to_numpy()).median().reindex(range(len(rows))).to_numpy())
    cutoff = chdtri(freedom, last.settings.get("fdr", DEFAULT_FDR) / max(pairs, 1))
    return short_numbers(np.sqrt(-np.expm1(-cutoff / np.maximum(rows, 1))))


def _packed(edges: pd.DataFrame) -> dict[str, str]:
    """Each column in as few bytes as the page's three digits need. `edgesOf` in edges.js undoes it."""
    surprise = -np.log10(np.maximum(edges["p_value"].to_numpy(), 1e-31))
    columns = {
        **{name: edges[name].to_numpy("<u2") for name in ("source", "target")},
        **{name: edges[name].to_numpy("<f4") for name in ("weight", "low", "high")},
        "strength": np.round(1e4 * np.nan_to_num(edges["strength"].to_numpy())).astype("<u2"),
        "surprise": np.round(1e3 * np.nan_to_num(surprise, nan=65)).astype("<u2"),
    }
    return {name: b64encode(column.tobytes()).decode() for name, column in columns.items()}
