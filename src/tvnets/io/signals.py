"""Recordings of channels at a sampling rate: EDF and BDF files, and MNE's `Raw` and `Epochs`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.io.arrange import elapsed
from tvnets.io.options import Options, find

TRIGGERS = "Status"  # what a BDF file calls its channel of event codes


def read_edf(path: Path, options: Options) -> pd.DataFrame:
    """The channels that `columns` names, or else those at the rate that has the most samples."""
    import edfio

    reader = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
    file = reader(path, header_encoding=options.encoding or "latin-1")
    if not file.signals:
        raise DataError("The file holds annotations, and no channel. Name the file of signals that they belong to.")
    if not file.is_continuous:
        raise DataError("The recording has interruptions (EDF+D). Export each unbroken stretch, and give the list.")
    named = find("columns", options.columns, file.labels)
    excluded = find("exclude", options.exclude, file.labels)
    signals = [signal for signal in file.signals if (signal.label in named if named else signal.label != TRIGGERS)]
    signals = [signal for signal in signals if signal.label not in excluded]
    rates = Counter(signal.sampling_frequency for signal in signals or file.signals)
    if named and len(rates) > 1:
        raise DataError(f"The channels have {listed(rates, prose=True)} rows a second. In `columns`, keep to one rate.")
    rate = max(rates, key=lambda rate: rates[rate] * rate)
    signals = [signal for signal in signals or file.signals if signal.sampling_frequency == rate]
    values, names = np.column_stack([signal.data for signal in signals]), [signal.label for signal in signals]
    frame = pd.DataFrame(values, elapsed(np.arange(len(values)), rate), names, copy=False)
    frame[[label for label in excluded if label not in names]] = np.nan  # the option is applied later, to every format
    if not named and (left := [label for label in file.labels if label not in names + excluded]):
        frame.attrs["notes"] = [f"Channels left out as triggers, or as not at {rate:g} Hz: {listed(left)}."]
    return frame


def is_mne(data: Any) -> bool:
    return all(hasattr(type(data), method) for method in ("get_data", "get_channel_types"))


def mne_frame(data: Any, options: Options) -> pd.DataFrame:
    """Without bad channels and triggers, unless `columns` names them. Stretches annotated as bad are missing."""
    is_raw = hasattr(data, "n_times")
    values = data.get_data(reject_by_annotation="NaN", verbose="error") if is_raw else data.get_data()
    rate, names = data.info["sfreq"], list(data.ch_names)
    index = elapsed(round(data.times[0] * rate) + np.arange(values.shape[-1]), rate)
    if values.ndim == 3:
        index = pd.MultiIndex.from_product([range(len(values)), index], names=["epoch", index.name])
    frame = pd.DataFrame(values.swapaxes(-1, -2).reshape(-1, len(names)), index, names, copy=False)
    kinds = dict(zip(names, data.get_channel_types(), strict=True))
    left = [] if options.columns else [name for name in names if kinds[name] == "stim" or name in data.info["bads"]]
    frame = frame.drop(columns=left)
    notes = [f"Channels left out as triggers, or as marked bad: {listed(left)}."] if left else []
    frame.attrs = {"notes": notes, "aligned": values.ndim == 3}
    return frame
