"""The effects of inputs, in words."""

from collections.abc import Iterator

from tvnets.core.false_discovery import discoveries
from tvnets.core.wording import listed
from tvnets.results.network import Network
from tvnets.results.stack import DEFAULT_FDR
from tvnets.views.labels import name_text

MOST_INPUTS, MOST_TARGETS = 8, 5


def input_findings(network: Network) -> Iterator[str]:
    """For each input, the series that it acts on, each with its weight at the lag where that is surest."""
    if not network.estimate.inputs:
        return
    table = network.input_effects().sort_values("p_value", kind="stable")
    lags, surest = table["lag"].max() + 1, table.drop_duplicates(["input", "target"])
    p_values = (surest["p_value"] * lags).fillna(1.0).to_numpy()
    sure = surest[discoveries(p_values, len(surest), network.settings.get("fdr", DEFAULT_FDR))]
    for name in table["input"].sort_index().unique()[:MOST_INPUTS]:
        own = sure.loc[[each == name for each in sure["input"]], ["target", "lag", "weight"]]
        shown = [
            f"{name_text(target)} ({weight:+.3g}{f' at lag {lag}' * (lag > 0)})"
            for target, lag, weight in own.itertuples(index=False)
        ]
        acts = (
            f"acts on {listed(shown, MOST_TARGETS, prose=True)}"
            if shown
            else "has no effect that stands out from chance"
        )
        yield f"Input {name_text(name)} {acts}."
