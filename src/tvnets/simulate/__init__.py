"""Series with a known network, and measures of how well an estimate recovers it.

Examples
--------
>>> import tvnets
>>> made = tvnets.simulate.stationary(n_series=5, rows=1000)
>>> tvnets.simulate.edge_f1(tvnets.fit(made.data).coef, made.truth.coef)
1.0
"""

from tvnets.core.model import Model
from tvnets.simulate.groups import group
from tvnets.simulate.measures import break_f1, edge_f1, nmsd, nmse
from tvnets.simulate.process import Simulation, run
from tvnets.simulate.scenarios import drifting, jumping, stationary, switching

__all__ = [
    "Model",
    "Simulation",
    "break_f1",
    "drifting",
    "edge_f1",
    "group",
    "jumping",
    "nmsd",
    "nmse",
    "run",
    "stationary",
    "switching",
]
