"""The options that the verbs share: checked, documented and recorded in one place.

To give every verb a new one, add a field and an entry in `SHARED_DOCS`, and put it in the verbs' signatures.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from tvnets.core.checks import probability, whole_number, whole_or_auto
from tvnets.core.errors import DataError
from tvnets.core.known_edges import as_edges
from tvnets.io.inputs import input_names
from tvnets.preprocessing.transforms import Transform

Recording: TypeAlias = pd.DataFrame | ArrayLike | str | PathLike[str]
Data: TypeAlias = Recording | Sequence[Recording] | Mapping[Hashable, Recording]

MOST_SPELT = 12  # names or pairs in a recorded call

SHARED_DOCS = """
Parameters
----------
data : DataFrame, array or path
    A table with time down the rows and a column for each series. Separate recordings of one system come as a list
    of tables, or as a 3-D array (recordings, rows, series).
lags : int or "auto", default "auto"
    The order of the autoregression. 0 treats rows as independent, and leaves only the contemporaneous network.
    A filtered or seasonal series' own past may reach further: with `"auto"`, and by default in `segment` and `smooth`.
max_lags : int, optional
    How far `lags="auto"` looks. By default it grows with the rows.
transform : str or mapping, default "auto"
    `"auto"` (log-)differences each series that is clearly a random walk. Also `"none"`, `"log"`, `"diff"`,
    `"log-diff"`, `"diff2"`, `"log-diff2"`, `"pct-diff"`, or a mapping from series to those.
fdr : float, default 0.05
    At most this share of the edges of each kind is expected to be false.
alpha : float, optional
    A penalised method's penalty, on standardised series. By default the data chooses it.
factors : int or "auto", default 0
    How many common factors to hold fixed.
inputs : str, list or table, optional
    Series that drive the others and get no equation, such as a stimulus, a set point, the market or a dummy: names of
    columns, or a table on the same rows. They act at lag 0, and at later lags up to a given `lags` as the data shows.
forbid : list of pairs or boolean table, optional
    Granger edges that are known to be absent: (source, target) pairs, or a table with targets in rows.
require : list of pairs or boolean table, optional
    Granger edges that are known to be present, in the same form.
align : bool, optional
    Whether recordings are trials on one clock. By default only those of a 3-D array are.
keep_data : bool, default True
    Whether the result keeps a thinned copy of the series, for charts.
read_options : mapping, optional
    The options of `read`, such as `{"time": "date"}`.
random_state : int, default 0
    Accepted by every verb. This one draws no random numbers.
n_jobs : int, optional
    Threads. By default, one for each core. The result does not depend on it.
"""


@dataclass(frozen=True)
class SharedOptions:
    """For `lags` and `factors`, None stands for "auto".

    `transform` and `read_options` are checked against the table when it is read, and `n_jobs` by `using_threads`.
    """

    lags: int | None = None
    max_lags: int | None = None
    transform: Transform = "auto"
    fdr: float = 0.05
    factors: int | None = 0
    inputs: Any = None
    forbid: Any = None
    require: Any = None
    align: bool | None = None
    keep_data: bool = True
    read_options: Mapping[str, Any] | None = None
    random_state: int = 0
    n_jobs: int | None = None

    @property
    def has_known_edges(self) -> bool:
        return self.forbid is not None or self.require is not None

    def check_known_edges(self, refit: str | None = None) -> None:
        if self.has_known_edges and refit:
            raise DataError('refit="ols" fits every edge, so it cannot take forbid or require. Leave one of them out.')
        if self.require is not None and self.lags == 0:
            raise DataError("With lags=0 there are no Granger edges, so none can be required. Leave one of them out.")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From a verb's `locals()`. An option that the verb does not have keeps its default."""
        given = cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})
        return replace(
            given,
            lags=whole_or_auto("lags", given.lags),
            max_lags=None if given.max_lags is None else whole_number("max_lags", given.max_lags, 1),
            fdr=probability("fdr", given.fdr),
            factors=whole_or_auto("factors", given.factors),
            forbid=as_edges("forbid", given.forbid),
            require=as_edges("require", given.require),
            random_state=whole_number("random_state", given.random_state),
        )


def call_text(verb: Any, arguments: Mapping[str, Any]) -> str:
    """The Python call that repeats a result: the file's name, and the options that differ from the defaults."""
    data, other = arguments["data"], arguments.get("other")
    words = [] if other is None else [_name_of(other, "other")]
    for name, default in verb.__kwdefaults__.items():
        value = arguments[name]
        if value is not None and (
            name == "reference" or (name in ("inputs", "forbid", "require") and not _is_brief(value))
        ):
            words.append(f"{name}={_name_of(value, name)}")
        elif name != "n_jobs" and repr(value) != repr(default):
            words.append(f"{name}={value!r}")
    return f"tvnets.{verb.__name__}({', '.join([_name_of(data), *words])})"


def _is_brief(value: Any) -> bool:
    """Whether it is a few names, or pairs of them, and not a table or a file."""
    if isinstance(value, list | tuple):
        return len(value) <= MOST_SPELT and all(map(_is_brief, value))
    return isinstance(value, int) or (isinstance(value, str) and input_names(value) is not None)


def _name_of(data: Data, variable: str = "data") -> str:
    """Folders stay out, because results are shared and their paths may be private."""
    if isinstance(data, str | PathLike):
        return repr(Path(fspath(data)).name)
    if isinstance(data, list | tuple) and all(isinstance(part, str | PathLike) for part in data):
        return f"[{', '.join(map(_name_of, data))}]"
    return variable
