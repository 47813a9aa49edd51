"""What the tracker has done to the data, in words."""

import numpy as np

from tvnets.core.wording import listed
from tvnets.fitting.slow_band import SLOW_BAND_NOTE
from tvnets.preprocessing.input_forms import inputs_note
from tvnets.preprocessing.notes import STALE
from tvnets.tracking.reselection import COUNTER, DORMANT, OF_INPUTS
from tvnets.tracking.state import TrackerState

REASONS = {
    DORMANT: "while flat or missing",
    COUNTER: "as changing by the same amount in every row",
    OF_INPUTS: "as exact combinations of the inputs",
}


def tracking_notes(state: TrackerState) -> tuple[str, ...]:
    fitted, names, notes = state.fitted, state.names, []
    assert fitted
    dependent = "as copies or sums of other series"
    reasons = {one.series: REASONS.get(one.reason, dependent) for one in fitted.recipe.aside}
    for reason in (*REASONS.values(), dependent):
        if series := [names[k] for k in reasons if reasons[k] == reason]:
            notes.append(f"Set aside {reason}: {listed(series)}.")
    for counts, what in zip(state.repaired(), ("Outlying", "Missing", "Stuck"), strict=True):
        if counts.any():
            worst = listed(names[k] for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)])
            notes.append(f"{what} cells were filled from the forecast, {counts.sum():,.0f} in all: {worst}.")
    if state.slower and len(stale := state.slower.series[state.slower.stale > 0]):
        notes.append(STALE.format(names=listed(names[k] for k in stale)))
    if state.repeating:
        notes.append("Rows that repeat recent ones exactly are taken as missing.")
    if len(detrended := fitted.recipe.kept[fitted.detrended]):
        notes.append(f"Shared trends or cycles are being taken out of {listed(names[k] for k in detrended)}.")
    if prewhitening := fitted.prewhitening:
        notes.append(
            prewhitening.note(
                listed(names[k] for k in fitted.recipe.kept[prewhitening.series]), state.settings.lags is None
            )
        )
    if fitted.slow_edges:
        notes.append(SLOW_BAND_NOTE)
    if state.inputs:
        notes.append(inputs_note(state.settings.inputs, fitted.input_forms, fitted.input_lags))
    if state.known:
        notes.append(state.known.note)
    if count := fitted.ensemble.factors:
        notes.append(f"{count} common factor{' was' if count == 1 else 's were'} held fixed.")
    if reference := state.reference:
        modes = f" with {len(reference.modes)} modes of operation" * (len(reference.modes) > 1)
        notes.append(f"Rows were judged against a reference{modes}, and the alarms are departures from it.")
        if others := [names[k] for k in np.setdiff1d(np.arange(len(names)), reference.columns(names))]:
            notes.append(f"The reference lacks {listed(others)}, so no score takes account of that.")
    return tuple(notes)
