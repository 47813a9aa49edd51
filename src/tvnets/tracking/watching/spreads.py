"""Without a reference: whether a series' errors have grown by more than its volatility wanders.

The statistic is the log of their recent mean size over the earlier one. It has no unit, so all series tell how far it
strays by chance, and a short past is enough.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvnets.core.arrays import Floats
from tvnets.core.compiled import compiled
from tvnets.noise.outlier_rule import SD_PER_MEAN

# A change parts the means over the last FAST and SLOW rows. benchmarks/calibration/reference.py measures the rates.
FAST, SLOW, MEMORY = 16, 64, 1024
DELAY = 2 * FAST  # rows by which the yardsticks lag, so that a change does not stretch its own
STEADY = (SD_PER_MEAN**2 - 1) * (1 / (2 * FAST - 1) + 1 / (2 * SLOW - 1))  # its variance, for independent normal errors

SPREADS = np.dtype(
    [
        (name, float)
        for name in (
            "count",  # of the errors that are in the means
            "mean",  # of the last FAST
            "fast",  # these two are means of their sizes
            "slow",
            "slow_1",  # these two are `slow` as it was one look ago, and two
            "slow_2",
            "looks",  # that the variance rests on
            "variance",  # of the statistic
            "square_1",  # these two are its last squares, which have yet to count
            "square_2",
        )
    ]
)


@compiled
def follow_spread(error: float, own: Any) -> None:
    own["count"] += 1
    rate = 1 / min(own["count"], SLOW)
    own["mean"] += (error - own["mean"]) * max(rate, 1 / FAST)
    own["fast"] += (abs(error) - own["fast"]) * max(rate, 1 / FAST)
    own["slow"] += (abs(error) - own["slow"]) * rate


@compiled
def find_louder(spreads: NDArray[Any], limits: Floats, levels: Floats, scales: Floats) -> bool:
    """A look, for every FAST rows. The `limits` go by the looks so far.

    A t statistic that passes goes into `levels` if the errors lie mostly on one side, and otherwise into `scales`.
    """
    total = looks = 0.0
    for own in spreads:
        total, looks = total + own["variance"] * own["looks"], looks + own["looks"]
    pooled, louder = max(total / max(looks, 1), STEADY), False
    limit = limits[min(int(looks) * FAST // DELAY, len(limits) - 1)]  # looks overlap
    for i, own in enumerate(spreads):
        if own["slow_2"] and own["fast"]:
            ratio = np.log(own["fast"] / own["slow_2"])
            statistic = ratio / np.sqrt(max(own["variance"], pooled))
            if statistic > limit:  # it starts again from its new size
                found = levels if abs(own["mean"]) > own["fast"] / 2 else scales
                found[i], louder = statistic, True
                own["count"] = own["slow"] = own["slow_1"] = own["square_1"] = own["square_2"] = ratio = 0.0
            if own["square_2"]:
                own["looks"] = min(own["looks"] + 1, MEMORY // FAST)
                own["variance"] += (own["square_2"] - own["variance"]) / own["looks"]
            own["square_2"], own["square_1"] = own["square_1"], ratio**2
        own["slow_2"], own["slow_1"] = own["slow_1"], own["slow"] if own["count"] >= DELAY else 0.0
    return louder
