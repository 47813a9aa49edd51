"""What `group` and `compare` found, in words."""

from collections.abc import Iterator

import numpy as np

from tvnets.core.wording import listed
from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.views.labels import DIRECT_KINDS, KIND_WORDS, counted, edge_text, name_text, row_texts

LEVEL = 0.05
MOST_NAMED = 5

_WHAT = {
    "granger": "who predicts whom",
    "contemporaneous": "who moves together",
    "scale": "the size of the shocks",
    "level": "the means",
}


def group_findings(group: Group) -> Iterator[str]:
    """How the subjects differ. The common network has its own sentences."""
    for kind in DIRECT_KINDS[not group.common.lags :]:
        edges = group.edges(kind)
        edges = edges[edges["spread"] > 0]
        edges = edges.iloc[np.argsort(-(edges["spread"] * edges["strength"] / edges["weight"].abs()), kind="stable")]
        shown = [
            f"{edge_text(source, target, kind)} ({weight:.2g} ± {spread:.2g})"
            for source, target, weight, spread in edges[["source", "target", "weight", "spread"]]
            .head(3)
            .to_numpy(object)
        ]
        if shown:
            yield f"Of the {KIND_WORDS[kind]} weights, these vary most across subjects: {listed(shown, prose=True)}."
    absent = ~group.common.coef.any(axis=0), group.common.precision == 0
    own = sum(
        bool((one.coef.any(axis=0) & absent[0]).any() or one.precision[absent[1]].any())
        for one in group.subjects.values()
    )
    if own:
        yield f"{counted(own, 'subject has', 'subjects have')} edges beyond the common ones."
    if group.between:
        edges = group.between.edges("contemporaneous")
        shown = [
            f"{edge_text(source, target, 'contemporaneous')} ({weight:.2f})"
            for source, target, weight in edges[["source", "target", "weight"]].to_numpy(object)
        ]
        found = listed(shown, MOST_NAMED, prose=True) or "no edge stands out from chance"
        yield f"Whose means go together (between subjects): {found}."


def comparison_findings(comparison: Comparison) -> Iterator[str]:
    tests, p_value = comparison.tests, comparison.p_value
    if p_value < LEVEL:
        yield f"The networks of {_sides(comparison)} differ (p = {p_value:.2g})."
    else:
        yield f"The networks of {_sides(comparison)} differ by no more than chance would explain (p = {p_value:.2g})."
    each = [f"{_WHAT[kind]}, {p_value:.2g}" for kind, p_value, _ in tests.itertuples(index=False)]
    yield f"The p-value of a difference in: {'; '.join(each)}."
    for kind in DIRECT_KINDS:
        changes = comparison.changes(kind)[["source", "target", "before", "after"]].to_numpy(object)
        shown = [f"{edge_text(source, target, kind)} ({old:.2g} to {new:.2g})" for source, target, old, new in changes]
        if shown:
            count = counted(len(shown), f"{KIND_WORDS[kind]} edge differs", f"{KIND_WORDS[kind]} edges differ")
            yield f"{count}, from {' to '.join(comparison.sides)}: {listed(shown, MOST_NAMED, prose=True)}."
    if p_value < LEVEL and not any(change.kind in DIRECT_KINDS for change in comparison.found_changes):
        yield "No single edge can be named. The difference is spread over many, or lies in the series' own lags."
    for kind, p_value, series in tests.itertuples(index=False):
        if series and p_value < LEVEL:
            yield f"The {kind} differs in series {listed(map(name_text, series), prose=True)}."
    counts = [
        listed([counted(len(network.edges(kind)), f"{KIND_WORDS[kind]} edge") for kind in DIRECT_KINDS], prose=True)
        for network in comparison.networks
    ]
    first, second = comparison.sides
    yield f'Side "{first}" has {counts[0]}, and side "{second}" has {counts[1]}.'


def _sides(comparison: Comparison) -> str:
    counts = comparison.n_subjects
    if comparison.row is not None:
        rows = f"the {counts[0]:,} subjects" if counts else "the rows"
        context, row = comparison.context, comparison.row
        when = f"time {name_text(context.times[row])}" if counts else row_texts(context, [row])[0]
        return f"{rows} before {when} and from then on"
    if comparison.paired:
        return f"the same {counts[0]:,} subjects in a and in b"
    return f"group a ({counts[0]:,} subjects) and group b ({counts[1]:,})" if counts else "tables a and b"
