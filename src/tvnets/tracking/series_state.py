"""What the cleaner keeps of each series from row to row, and how one cell changes that."""

from typing import Any

import numpy as np

from tvnets.core.compiled import compiled
from tvnets.noise.outlier_rule import GAUSSIAN_LIMIT, LONGEST_SPIKE, SD_PER_MEAN, SIDE, is_negligible, next_sd

SERIES = np.dtype(
    [
        (name, float)
        for name in (
            "mean",  # of the cleaned values
            "variance",
            "step",  # the mean size of their moves
            "last_value",
            "sd",  # of the next error, from the volatility filter
            "offset",  # the level of the recording, or since the last jump, which is taken out
            "offset_rows",  # on which that rests
            "tail",  # these two are `OutlierLimits`
            "stuck",
            "last_input",
            "equal_inputs",  # in a row
            "last_error",
            "outlier_run",  # outliers in a row
            "outliers",  # these three count the cells that were filled
            "stuck_cells",
            "gaps",
        )
    ]
)
FILLS = ["outliers", "gaps", "stuck_cells"]

SLOW = 1 / 256  # the rate at which a series' mean, variance and step are followed
LEVEL_ROWS = 1024  # rows after which a recording's level is taken as known


@compiled
def is_lacking(value: float, own: Any) -> bool:
    """Whether an input is missing or stuck."""
    if np.isnan(value):
        own["gaps"] += 1
        return True
    own["equal_inputs"] = own["equal_inputs"] + 1 if value == own["last_input"] else 1
    own["last_input"], stuck = value, own["equal_inputs"] >= own["stuck"]
    if stuck:
        own["stuck_cells"], own["outlier_run"] = own["stuck_cells"] + 1, 0
    return bool(stuck)


@compiled
def is_left_out(error: float, forecast: float, sd: float, own: Any) -> bool:
    """Whether an outlier is to be treated as missing. A run too long for a spike is a jump, or a rise in volatility."""
    settled = own["outlier_run"] > 0 and is_negligible(error - own["last_error"], error, sd)
    smaller = min(abs(error), abs(own["last_error"]))
    own["last_error"], own["outlier_run"] = error, own["outlier_run"] + 1
    if own["outlier_run"] > LONGEST_SPIKE:
        own["outlier_run"] = 0
        if not settled:
            own["sd"] = max(own["sd"], smaller)
            return False
        if abs(forecast + error - own["mean"]) <= GAUSSIAN_LIMIT * np.sqrt(own["variance"]):
            return False  # within the range of a persistent series, whose own dynamics carry the move
        own["offset"], own["offset_rows"] = own["offset"] + error, 1  # or the jump would swamp the moments
    elif not settled:
        own["sd"] = next_sd(own["sd"], error)
    own["outliers"] += 1
    return True


@compiled
def learn(value: float, error: float, own: Any) -> None:
    """Follow a series' volatility, step, variance and level."""
    step = own["step"]
    if not np.isnan(error):  # a series that wakes from a flat spell is back at its usual size at once
        own["sd"] = max(next_sd(own["sd"], error), min(abs(error), step) / np.sqrt(SIDE), 1e-6 * step)
    if value != own["last_value"]:  # so a flat spell leaves the step as it was
        own["step"] += SLOW * (min(abs(value - own["last_value"]), GAUSSIAN_LIMIT * SD_PER_MEAN * step) - step)
    own["last_value"], apart = value, value - own["mean"]
    own["variance"] = max(own["variance"] + SLOW * (apart**2 - own["variance"]), step**2 / 4)
    if own["offset_rows"] < LEVEL_ROWS:
        own["offset_rows"] += 1
        own["offset"] += apart / own["offset_rows"]
    else:
        own["mean"] += SLOW * apart
