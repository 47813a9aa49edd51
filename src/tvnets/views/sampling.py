"""Evenly spaced networks, where a series has more than a view can show or afford."""

import numpy as np

from tvnets.core.arrays import Ints
from tvnets.results.series import NetworkSeries


def evenly_spaced(count: int, most: int) -> Ints:
    """At most so many of `count` positions, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def thinned(series: NetworkSeries, most: int) -> NetworkSeries:
    picked = evenly_spaced(len(series), most)
    return NetworkSeries(series.store.frozen(picked.tolist()), series.rows[picked], series.context)
