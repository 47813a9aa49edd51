"""What changed in networks that have no breaks: the edges that moved most, as a table and in words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tvnets.core.wording import listed
from tvnets.results.series import NetworkSeries
from tvnets.views.labels import DIRECT_KINDS, KIND_WORDS, counted, edge_text, name_text, row_texts
from tvnets.views.sampling import thinned

MOST_TIMES = 50
MOST_NAMED = 3


def moved_edges(series: NetworkSeries) -> pd.DataFrame:
    """Each edge at its two extremes: those whose 95% intervals lie `apart` first, and then by the `move` in strength.

    `before` and `after` are its weights at the rows `first` and `second`.
    """
    series = thinned(series, MOST_TIMES)
    tables = [_extremes(series, kind) for kind in DIRECT_KINDS]
    return pd.concat(tables).sort_values(["apart", "move"], ascending=False, ignore_index=True)


def _extremes(series: NetworkSeries, kind: str) -> pd.DataFrame:
    edges, labels = series.edges(kind), series.context.labels
    source, target = (labels.get_indexer(edges[end].array) for end in ("source", "target"))
    pairs, pair = np.unique(source * len(labels) + target, return_inverse=True)
    signed, weight, margin = np.zeros((3, len(pairs), len(series)))
    at = pair, np.searchsorted(series.rows, edges["row"])
    signed[at], weight[at] = edges["strength"] * np.sign(edges["weight"]), edges["weight"]
    margin[at] = (edges["high"] - edges["low"]) / 2
    ends = np.sort([signed.argmin(axis=1), signed.argmax(axis=1)], axis=0)
    weights, margins = weight[np.arange(len(pairs)), ends], margin[np.arange(len(pairs)), ends]
    reach = np.where(weights == 0, margins[::-1], margins).sum(axis=0)  # an absent edge is no surer than a present one
    columns = {
        "kind": kind,
        "source": pairs // len(labels),
        "target": pairs % len(labels),
        **dict(zip(("first", "second"), series.rows[ends], strict=True)),
        **dict(zip(("before", "after"), weights, strict=True)),
        "move": np.ptp(signed, axis=1),
        "apart": np.ptp(weights, axis=0) > reach,
    }
    return pd.DataFrame(columns)[ends[0] < ends[1]]


def drift_findings(series: NetworkSeries) -> Iterator[str]:
    moved, names = moved_edges(series), series.names
    sure = moved[moved["apart"]]
    counts = [counted(count, f"{KIND_WORDS[kind]} edge") for kind, count in Counter(sure["kind"]).items()]
    caution = (
        "That is a guide, and no test." if counts else "So the largest move, below, may be chance." * (len(moved) > 0)
    )
    yield f"{listed(counts, prose=True) or 'No edge'} moved by more than 95% intervals reach. {caution}".strip()
    for edge in (sure.head(MOST_NAMED) if counts else moved.head(1)).itertuples():
        first, second = row_texts(series.context, [edge.first, edge.second])
        name = edge_text(names[edge.source], names[edge.target], edge.kind)
        went = f"went from {edge.before:.2g} at {first} to {edge.after:.2g} at {second}"
        yield f"{name} {went}, a change of {edge.move:.2f} in strength."
    if len(sure) > MOST_NAMED:
        totals = sum(np.bincount(sure[end], sure["move"], len(names)) for end in ("source", "target"))
        yield f"The edges of {name_text(names[int(np.argmax(totals))])} moved most."
