"""Which series are clearly random walks."""

from __future__ import annotations

import numpy as np

from tvnets.arrays import Floats, Ints


def find_walks(values: Floats, age: Ints | None = None) -> list[str]:
    """For each series "none", "diff" or "log-diff"."""
    values = values.reshape(-1, values.shape[-1])
    walk = np.nanvar(np.diff(values, axis=0), axis=0) * len(values) < 25 * np.nanvar(values, axis=0)
    positive = np.nanmin(values, axis=0) > 0
    return ["none" if not w else "log-diff" if p else "diff" for w, p in zip(walk, positive, strict=True)]
