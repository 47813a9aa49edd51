"""Connectedness with its labels: of one network, and over time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Ints
from tvnets.data.limits import check_memory
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.atomic import FilePath
from tvnets.results.decomposition import Decomposition
from tvnets.results.intervals import Measures
from tvnets.results.responses import ROW_BYTES
from tvnets.results.result import views
from tvnets.results.systems import Systems, unstable

_SIDES = ("to_others", "from_others", "net")


@dataclass(frozen=True, eq=False)
class Connectedness:
    """Shares of forecast-error variance, in percent. `Network.connectedness` returns one.

    Attributes
    ----------
    table : DataFrame
        The share of each target's variance (rows) that is due to each source (columns).
    total : float
        The mean of `from_others` over the series, without any that were set aside and not rebuilt.
    to_others, from_others : Series
        The table's column and row sums, without its diagonal.
    net, pairwise : Series, DataFrame
        What each series gives less what it receives: in all, and as a source with each target.
    within : float
        The off-diagonal share of the table. For a band, that is its connectedness as if it were the only one.
    bands : mapping of str to Connectedness
        The same for each frequency band that was asked for.
    low, high : Connectedness or None
        With `interval=True`, the ends of each number's own 95% interval.

    References
    ----------
    Diebold, F. X. and Yilmaz, K. (2012). Better to give than to receive: predictive directional measurement of
    volatility spillovers. International Journal of Forecasting 28, 57–66.

    Baruník, J. and Křehlík, T. (2018). Measuring the frequency dynamics of financial connectedness and systemic risk.
    Journal of Financial Econometrics 16, 271–296.

    Examples
    --------
    >>> import numpy as np
    >>> import tvnets
    >>> data = np.random.default_rng(0).standard_normal((3000, 3))
    >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
    >>> int(tvnets.fit(data).connectedness().net.idxmax())
    0
    """

    table: pd.DataFrame
    total: float
    to_others: pd.Series
    from_others: pd.Series
    net: pd.Series
    pairwise: pd.DataFrame
    within: float
    bands: Mapping[str, Connectedness] = field(default_factory=dict)
    low: Connectedness | None = None
    high: Connectedness | None = None

    def __repr__(self) -> str:
        sides = pd.concat([self.to_others, self.from_others, self.net], axis=1).round(2)
        bands = "".join(f"\n  band {name}: {band.total_text}" for name, band in self.bands.items())
        return f"Total connectedness: {self.total_text}{bands}\n{sides}"

    @property
    def total_text(self) -> str:
        """`total`, with any interval, in words."""
        interval = f" (95% interval {self.low.total:.2f} to {self.high.total:.2f})" if self.low and self.high else ""
        return f"{self.total:.2f}%{interval}"

    def spillover_table(self) -> pd.DataFrame:
        """Give the table with its margins, as papers print it.

        Returns
        -------
        DataFrame
            `table`, with a column `From others`, and the rows `To others`, `Including own` and `Net`. The last column
            of those rows holds the sum of all spillovers, the total, and nothing.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.connectedness().spillover_table().index.tolist()
        [0, 1, 2, 'To others', 'Including own', 'Net']
        """
        table, names = self.table.to_numpy(), self.table.index.tolist()
        body = np.vstack([table, self.to_others, self.to_others + table.diagonal(), self.net])
        margin = np.append(self.from_others, [self.from_others.sum(), self.total, np.nan])
        rows = pd.Index([*names, "To others", "Including own", "Net"], tupleize_cols=False, name="target")
        columns = pd.Index([*names, "From others"], tupleize_cols=False, name="source")
        return pd.DataFrame(np.column_stack([body, margin]), rows, columns)

    def export(self, path: FilePath) -> None:
        """Write `spillover_table` for a paper, followed by that of each band and of the intervals' ends.

        Parameters
        ----------
        path : str or path-like
            It ends in .csv, .xlsx or .tex, which sets the format.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     network.connectedness().export(f"{folder}/spillovers.tex")
        """
        views("spillover_tables").export(self, path)


def of_network(systems: Systems, decomposition: Decomposition, whole: WholeModel | None) -> Connectedness:
    """With intervals if there is a `whole` model to draw from."""
    estimates = decomposition.estimates(systems)
    if np.isnan(estimates["table"]).any():
        raise unstable("it has no frequency bands" if decomposition.bins else "its variances overflow at this horizon")
    found = [estimates, *(decomposition.intervals(whole, systems, estimates) if whole else ())]
    middle, *ends = (_with_bands(measures, decomposition, decomposition.places(systems)) for measures in found)
    return _between(middle, *ends) if ends else middle


def _between(middle: Connectedness, low: Connectedness, high: Connectedness) -> Connectedness:
    bands = {name: _between(band, low.bands[name], high.bands[name]) for name, band in middle.bands.items()}
    return replace(middle, bands=bands, low=low, high=high)


def _with_bands(measures: Measures, decomposition: Decomposition, places: Ints) -> Connectedness:
    whole, *bands = (
        _labelled({name: values[0, k] for name, values in measures.items()}, decomposition.labels, places, k == 0)
        for k in range(1 + len(decomposition.bins))
    )
    return replace(whole, bands=dict(zip(decomposition.bins, bands, strict=True)))


def _labelled(measures: Measures, labels: pd.Index, places: Ints, is_whole: bool) -> Connectedness:
    """What is not among `places` has all of its variance to itself."""
    n = len(labels)
    squares, sides = {"table": 100.0 * is_whole * np.eye(n), "pairwise": np.zeros((n, n))}, np.zeros((3, n))
    for name, square in squares.items():
        square[np.ix_(places, places)] = measures[name]
    sides[:, places] = [measures[name] for name in _SIDES]
    table, pairwise = (pd.DataFrame(s, labels.rename("target"), labels.rename("source")) for s in squares.values())
    given, received, net = (pd.Series(sides[k], labels.rename("series"), name=name) for k, name in enumerate(_SIDES))
    return Connectedness(table, float(measures["total"]), given, received, net, pairwise, float(measures["within"]))


def over_time(
    stacks: Iterable[tuple[Systems, WholeModel | None]],
    count: int,
    when: Callable[[Ints], dict[str, Any]],
    decomposition: Decomposition,
    pairs: bool,
) -> pd.DataFrame:
    """A row for each of `count` networks, band and series (or pair). `when` gives the columns that date networks.

    A stack that comes with its whole model is of one network, and gets intervals.
    """
    names = ["all", *decomposition.bins]
    n_rows = count * len(names) * len(decomposition.labels) ** (1 + pairs)
    check_memory(2 * ROW_BYTES * n_rows, f"A table of {n_rows:,} lines", "Pick single networks with at().")
    parts = list(_parts(stacks, decomposition, pairs))
    columns: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    first, band = when(columns.pop("network")), columns.pop("band")
    if decomposition.bins:
        first["band"] = pd.Index(names)[band]
    labels = {name: decomposition.labels[columns[name]] for name in ("series", "source", "target") if name in columns}
    return pd.DataFrame(first | columns | labels, copy=False)


def _parts(
    stacks: Iterable[tuple[Systems, WholeModel | None]], decomposition: Decomposition, pairs: bool
) -> Iterator[dict[str, Any]]:
    done, shown = 0, {"share": "table", "net": "pairwise"} if pairs else {name: name for name in (*_SIDES, "total")}
    for systems, whole in stacks:
        estimates, places = decomposition.estimates(systems), decomposition.places(systems)
        shape = estimates["table" if pairs else "net"].shape
        network, band, *ends = np.indices(shape).reshape(len(shape), -1)
        part: dict[str, Any] = {"network": network + done, "band": band}
        part |= {"source": places[ends[1]], "target": places[ends[0]]} if pairs else {"series": places[ends[0]]}
        found = {"": estimates}
        if whole:
            found["_low"], found["_high"] = decomposition.intervals(whole, systems, estimates)
        for suffix, measures in found.items():
            for column, name in shown.items():
                part[column + suffix] = measures[name].repeat(len(places) if name == "total" else 1)
        done += len(systems)
        yield part
