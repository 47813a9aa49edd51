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
    """The edges whose extremes lie further apart than their 95% intervals reach, by how far their strength moved.

    `before` and `after` are the weights at the two extremes, which are at the rows `first` and `second`.
    """
    series = thinned(series, MOST_TIMES)
    tables = [_extremes(series, kind) for kind in DIRECT_KINDS]
    return pd.concat(tables).sort_values("move", ascending=False, kind="stable", ignore_index=True)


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
    }
    return pd.DataFrame(columns)[np.ptp(weights, axis=0) > np.nan_to_num(reach)]


def drift_findings(series: NetworkSeries) -> Iterator[str]:
    moved, names = moved_edges(series), series.names
    if moved.empty:
        yield "No edge moved further than its 95% intervals reach."
        return
    counts = [counted(count, f"{KIND_WORDS[kind]} edge") for kind, count in Counter(moved["kind"]).items()]
    yield f"{listed(counts, prose=True)} moved by more than 95% intervals reach. That is a guide, and no test."
    for edge in moved.head(MOST_NAMED).itertuples():
        first, second = row_texts(series.context, [edge.first, edge.second])
        name = edge_text(names[edge.source], names[edge.target], edge.kind)
        yield f"{name} went from {edge.before:.2g} at {first} to {edge.after:.2g} at {second}."
    if len(moved) > MOST_NAMED:
        totals = sum(np.bincount(moved[end], moved["move"], len(names)) for end in ("source", "target"))
        yield f"The edges of {name_text(names[np.argmax(totals)])} moved most."
