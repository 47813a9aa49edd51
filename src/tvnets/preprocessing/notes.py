"""Plain sentences that say what a recipe did, and to which series."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from tvnets.core.arrays import Ints
from tvnets.core.wording import listed
from tvnets.noise.outlier_records import JUMP, SPIKE, STUCK
from tvnets.preprocessing.baseline import DeterministicTerms
from tvnets.preprocessing.grid import YEAR
from tvnets.preprocessing.recipe import Recipe
from tvnets.preprocessing.slower import SlowerSeries
from tvnets.preprocessing.trends import DEGREE

LISTED = 12  # names in a sentence; the recipe has the rest

FORMS = {
    "log": "Took logs of",
    "diff": "Took differences of",
    "log-diff": "Took log differences of",
    "diff2": "Took second differences of",
    "log-diff2": "Took second log differences of",
    "pct-diff": "Took differences of the growth rate of",
}
REASONS = {
    "empty": "having no values",
    "sparse": "having too few values",
    "constant": "constant",
    "stuck": "stuck at one value nearly throughout",
    "still": "hardly ever changing",
    "counter": "changing by the same amount in every row",
    "inputs": "exact combinations of the inputs",
}
MISSING = "Filled in {count} missing {cells} from the fitted network, in {names}."
STALE = "Took the stale cells of {names} as missing: they repeat the last value, or are returns of exactly zero."
TRANSIENTS = "Removed a swing that dies away from the first or the last rows, such as a high-pass filter leaves."
BLANKED = {
    SPIKE: "Treated {count} {cells} as missing where a series spiked and came back, in {names}.",
    JUMP: "Left {count} {steps} out of the fit where a series jumped to a new level, in {names}.",
    STUCK: "Treated {count} {cells} as missing where a series was stuck at one value, in {names}.",
}


def recipe_notes(recipe: Recipe, names: Sequence[Hashable], walks: Sequence[bool]) -> Iterator[str]:
    """`walks` says which series' forms were chosen from the data."""
    kept = np.zeros(len(names), dtype=bool)
    kept[recipe.kept] = True
    for form in [form for form in FORMS if form in recipe.forms]:
        has = np.array(recipe.forms) == form
        for chosen, why in ((True, ", because levels that wander like a random walk give false edges"), (False, "")):
            if len(series := np.flatnonzero(has & (np.array(walks) == chosen))):
                yield f"{FORMS[form]} {named(names, series)}{why}."
    yield from _dropped(recipe, names)
    if recipe.blanked is not None:
        yield from counted(MISSING, recipe.blanked[0] * kept, names)
    for kind, sentence in BLANKED.items() if recipe.blanks else ():
        yield from counted(sentence, recipe.blanks.counts(kind, len(names)) * kept, names)
    yield from _baseline(recipe, names)


def slower_notes(slower: SlowerSeries | None, regular: Ints, names: Sequence[Hashable]) -> Iterator[str]:
    """`regular` are the series that have a new value at regular steps."""
    if slower and len(series := slower.series[slower.tolerance > 0]):
        yield f"Left out the interpolated cells of {named(names, series)}, which would tell of later rows."
    if slower and len(series := slower.series[slower.stale > 0]):
        yield STALE.format(names=named(names, series))
    if len(regular):
        yield f"There is a new value only every few rows in {named(names, regular)}. Each counts until the next."


def cointegration_notes(series: Ints, names: Sequence[Hashable]) -> Iterator[str]:
    if len(series):
        yield (
            f"Kept {named(names, series)} in levels: each wanders like a random walk, but stays near another "
            "(cointegration), and differences would lose that pull."
        )


def counted(sentence: str, counts: Ints, names: Sequence[Hashable]) -> Iterator[str]:
    """The sentence with each series' count of cells, if there are any."""
    if total := int(counts.sum()):
        series = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        which = listed((f"{names[j]} ({counts[j]:,})" for j in series.tolist()), LISTED, prose=True)
        which, plural = "series " * isinstance(names[0], int) + which, "s" * (total > 1)
        yield sentence.format(count=f"{total:,}", cells=f"cell{plural}", steps=f"step{plural}", names=which)


def named(names: Sequence[Hashable], series: Ints) -> str:
    """Some of the series, by name."""
    if len(series) == len(names) > LISTED:
        return f"all {len(names):,} series"
    return "series " * isinstance(names[0], int) + listed((names[j] for j in series.tolist()), LISTED, prose=True)


def _dropped(recipe: Recipe, names: Sequence[Hashable]) -> Iterator[str]:
    for reason, words in REASONS.items():
        if series := [dropped.series for dropped in recipe.aside if dropped.reason == reason]:
            yield f"Set aside {named(names, np.array(series))} as {words}."
    dependent = [dropped for dropped in recipe.aside if dropped.reason not in REASONS]
    for dropped in dependent[:LISTED]:
        name = named(names, np.array([dropped.series]))
        relation = "duplicates" if len(dropped.sources) == 1 else "is a weighted sum of"
        yield f"Set aside {name}, which {relation} {named(names, dropped.sources)}."
    if rest := [dropped.series for dropped in dependent[LISTED:]]:
        yield f"Set aside {named(names, np.array(rest))}, which other series also determine."


def _baseline(recipe: Recipe, names: Sequence[Hashable]) -> Iterator[str]:
    baseline = recipe.baseline
    if baseline.levels is not None:
        which = named(names, recipe.kept[baseline.levels.any(axis=0)])
        yield f"Removed the differences in level between the {len(baseline.levels):,} recordings from {which}."
    if baseline.course:
        yield "Removed the course that the recordings take from their first rows on."
    if baseline.evoked is not None:
        yield "Removed the response that the aligned trials share, which uses up one trial's worth of rows."
    if (curves := baseline.curves) is None:
        return
    if curves.weights[0].any():
        yield f"Removed a trend from {named(names, recipe.kept[curves.weights[0] != 0])}."
    if len(curves.frequencies):
        periods = [_period(curves, frequency) for frequency in _fundamentals(curves)]
        which = named(names, recipe.kept[curves.weights[DEGREE:-1].any(axis=0)])
        cycles = "a cycle" if len(periods) == 1 else "cycles"
        yield f"Removed {cycles} of {listed(periods, prose=True)} from {which}."


def _fundamentals(curves: DeterministicTerms) -> list[float]:
    """The frequencies that are not harmonics of a lower one."""
    found: list[float] = []
    for frequency in np.sort(curves.frequencies).tolist():
        if not any(abs(frequency - low * round(frequency / low)) < 0.1 / curves.span for low in found):
            found.append(frequency)
    return found


def _period(curves: DeterministicTerms, frequency: float) -> str:
    if not curves.step:
        return f"{1 / frequency:.4g} rows"
    days = curves.step / frequency
    units = ((YEAR, "year"), (7, "week"), (1, "day"), (1 / 24, "hour"), (1 / 1440, "minute"), (1 / 86400, "second"))
    length, unit = next((pair for pair in units if days > 0.995 * pair[0]), units[-1])
    count = f"{days / length:.3g}"
    return f"{count} {unit}{'s' * (count != '1')}"
