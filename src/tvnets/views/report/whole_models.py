"""The connectedness that a report can afford, as charts and tables."""

from contextlib import suppress

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.results.group import Group
from tvnets.results.series import NetworkSeries
from tvnets.views.charts.connectedness import SIDES, net_of, total_of
from tvnets.views.charts.style import Spec
from tvnets.views.labels import name_text
from tvnets.views.report.choices import Choices
from tvnets.views.report.tables import table
from tvnets.views.sampling import thinned
from tvnets.views.tables import Result

HORIZON = 10
MOST_WHOLE_MODELS, FEWEST_WHOLE_MODELS = 60, 10
WHOLE_MODEL_WORK = 10**9  # their number times the cube of a lagged row's width, which takes about a second
_MEANING = (
    f"In percent of the variance of {HORIZON}-step forecast errors: what a series' shocks give to the others, "
    "what it receives from theirs, and the difference."
)


def connectedness(result: Result, choices: Choices) -> tuple[dict[str, Spec], list[Spec]]:
    """The charts by name, and the tables."""
    if not (choices.in_time and isinstance(result, NetworkSeries)):
        return {}, _of_networks(choices, 1 if isinstance(result, Group) else len(choices.labels))
    width = max((sum(kept.cross.shape) for kept in result.store.residuals.items if kept), default=0)
    count = min(MOST_WHOLE_MODELS, WHOLE_MODEL_WORK // width**3) if width else len(result)
    if count < min(len(result), FEWEST_WHOLE_MODELS):
        return {}, []
    series = thinned(result, count)
    shares = series.connectedness(HORIZON)
    charts = {"total": total_of(choices.scene, series, shares, HORIZON), "net": net_of(choices.scene, shares, HORIZON)}
    shares = shares.assign(series=result.context.labels.get_indexer(shares["series"].array))
    tables = _over_time(choices, shares)
    if len(series) == len(result) <= MOST_WHOLE_MODELS:
        tables.append(_by_network(choices, shares.assign(period=np.searchsorted(series.rows, shares["row"]))))
    return charts, tables


def _of_networks(choices: Choices, count: int) -> list[Spec]:
    parts = []
    for period, network in enumerate(choices.networks[:count]):
        residuals = network.estimate.residuals
        if residuals and count * sum(residuals.cross.shape) ** 3 > WHOLE_MODEL_WORK:
            return []
        with suppress(DataError):  # an unstable network has none
            shares = network.connectedness(HORIZON)
            sides = {side: getattr(shares, side).to_numpy() for side in SIDES}
            parts.append(pd.DataFrame({"period": period, "series": range(len(network.names)), **sides}))
    return [_by_network(choices, pd.concat(parts))] if parts else []


def _by_network(choices: Choices, shares: pd.DataFrame) -> Spec:
    shares = shares.sort_values("net", ascending=False, kind="stable")
    columns = {"Series": [choices.scene.names[k] for k in shares["series"]], **_sides(shares)}
    marks = {"period": shares["period"].tolist(), "series": shares[["series"]].to_numpy().tolist()}
    return table("connectedness", "Who gives and who receives", _MEANING, columns, **marks)


def _over_time(choices: Choices, shares: pd.DataFrame) -> list[Spec]:
    """Each series' means over the rows, and the time at which it gave most."""
    scene, starts = choices.scene, shares["row"].unique()
    lengths = pd.Series(np.diff(starts, append=scene.result.context.n_rows), starts)
    shares = shares.dropna(subset="net")
    if shares.empty:
        return []
    weights, series = shares["row"].map(lengths), shares["series"]
    sums = shares[list(SIDES)].mul(weights, axis=0).groupby(series).sum()
    means = sums.div(weights.groupby(series).sum(), axis=0).sort_values("net", ascending=False)
    peaks = shares.loc[shares["net"].groupby(series).idxmax()[means.index]]
    periods = [choices.at(row) for row in peaks["row"]]
    columns = {
        "Series": [scene.names[k] for k in means.index],
        **_sides(means),
        "Highest net": peaks["net"].round(1),
        "When": [{"text": choices.labels[k], "order": k} for k in periods],
    }
    when = "in the regime" if scene.has_regimes else "at"
    giver = name_text(scene.names[means.index[0]])
    lead = f"{giver} gave most on balance, and peaked {when} {choices.labels[periods[0]]}."
    views = [{"period": period, "against": -1, "chosen": k} for period, k in zip(periods, means.index, strict=True)]
    hint = f"{lead} {_MEANING} The first three are means over all rows."
    return [table("givers", "Who gave most, and when", hint, columns, view=views, series=[[k] for k in means.index])]


def _sides(shares: pd.DataFrame) -> dict[str, pd.Series]:
    return {name: shares[side].round(1) for side, name in SIDES.items()}
