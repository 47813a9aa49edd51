"""A tracker's state as a nest of plain values and arrays, and back. Only the classes listed here can be built."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from tvnets.data.preparation.baseline import Baseline, Curves
from tvnets.data.preparation.recipe import Aside, Recipe
from tvnets.events import Break, Change
from tvnets.model import Estimate, Evidence, Model
from tvnets.moments import Moments
from tvnets.solvers.obcd import OBCDState
from tvnets.solvers.rrls import RRLSState
from tvnets.tracking.bank import Bank
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.diagnosis import Alarm
from tvnets.tracking.engine import Engine, Live, Proposal
from tvnets.tracking.ladder import Ladder
from tvnets.tracking.links import Links
from tvnets.tracking.memory import Memory
from tvnets.tracking.monitor import Monitor
from tvnets.tracking.online import Online
from tvnets.tracking.settings import Settings
from tvnets.tracking.sizes import Sizes
from tvnets.tracking.tape import Tape
from tvnets.tracking.volatility import Volatility

_PARTS = (
    *(Engine, Settings, Live, Proposal, Recipe, Aside, Baseline, Curves, Tape, Cleaner),
    *(Ladder, Bank, Memory, Volatility, Online, OBCDState, RRLSState, Moments, Estimate, Evidence, Model),
    *(Monitor, Links, Sizes, Alarm, Break, Change),
)
_BY_NAME = {part.__name__: part for part in _PARTS}


def pack(value: Any) -> Any:
    """Every dataclass becomes {"part": its class, "fields": {...}}."""
    if isinstance(value, Tape):  # what else it holds depends on how the rows were cut
        value = replace(value, data=value.last(value.keep), first=value.oldest)
    if is_dataclass(value):
        saved = {field.name: pack(getattr(value, field.name)) for field in fields(value) if field.init}
        return {"part": type(value).__name__, "fields": saved}
    if type(value) in (list, tuple):
        return type(value)(map(pack, value))
    return value


def unpack(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("fields"), dict):
        return _BY_NAME[value["part"]](**{name: unpack(item) for name, item in value["fields"].items()})
    if type(value) in (list, tuple):
        return type(value)(map(unpack, value))
    return np.array(value, order="K") if isinstance(value, np.ndarray) else value  # a copy that may be written to
