"""The places of EEG electrodes on a head seen from above, from their names in the 10-20 and 10-10 systems."""

import re
from collections.abc import Sequence

import numpy as np

from tvnets.core.arrays import Floats

# Each row of electrodes, in tenths of the arc from the nose to the back of the head, counted from its middle.
_ROWS = {"FP": -4, "AF": -3, "F": -2, "FC": -1, "FT": -1, "C": 0, "T": 0, "CP": 1, "TP": 1, "P": 2, "PO": 3, "O": 4}
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8", "A1": "T9", "A2": "T10", "M1": "TP9", "M2": "TP10"}
_ELECTRODE = re.compile(rf"({'|'.join(_ROWS)})(Z|10|[1-9])")
_REFERENCES = ("A1", "A2", "M1", "M2")
_RIM = 0.8  # the ring through Fp1, T7 and O1, where the head's outline is 1


def scalp_places(names: Sequence[str]) -> Floats | None:
    """Each series' (x, y) with the nose up, or None if these are not a montage. Other channels line up below.

    Names such as C1 to C6 are common outside EEG, so a montage must span three rows and both sides of the head.
    """
    found = [_channel(name) for name in names]
    known = [place for place in found if place]
    rows = {match[1] for name in names if (match := _ELECTRODE.search(name.upper()))}
    if len(rows) < 3 or len(set(known)) < max(len(known), 0.75 * len(names), 4):
        return None
    others = iter(np.linspace(-1, 1, len(names) - len(known) + 2)[1:])
    places = np.array([place or (next(others), 1.2) for place in found])
    return np.asarray(places) if places[:, 0].min() < 0 < places[:, 0].max() else None


def _channel(name: str) -> tuple[float, float] | None:
    """Of a name such as "Cz", "EEG C3-A2" or "Fp1-F7". A bipolar channel lies between its electrodes."""
    words = re.findall(r"[A-Z0-9]+", name.upper())
    words = [word for word in words if word not in ("EEG", "REF", "LE", "AVG")]
    words = words[:1] + [word for word in words[1:] if word not in _REFERENCES]
    matches = [match for word in words if (match := _ELECTRODE.fullmatch(_OLD_NAMES.get(word, word)))]
    if not 0 < len(matches) == len(words):
        return None
    x, y = np.mean([_electrode(match[1], match[2]) for match in matches], axis=0).tolist()
    return x, y


def _electrode(row: str, column: str) -> Floats:
    """A row runs from the midline to the rim in four steps, or in one at the front and the back. Odd is left."""
    midline = np.array([0, _RIM * _ROWS[row] / 4])
    if column == "Z":
        return midline
    turn = np.radians(18 * _ROWS[row])
    rim: Floats = _RIM * np.array([(-1) ** int(column) * np.cos(turn), np.sin(turn)])
    steps = (int(column) + 1) // 2
    if steps == 5:
        return rim / _RIM
    return rim if abs(_ROWS[row]) == 4 else midline + (rim - midline) * steps / 4
