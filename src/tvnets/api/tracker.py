"""A network that follows rows as they arrive."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import pandas as pd

from tvnets.api.options import SHARED_DOCS, Data, SharedOptions
from tvnets.api.reference import read_reference
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.threads import using_threads
from tvnets.data.inputs import Inputs
from tvnets.data.lengths import Length
from tvnets.estimators.registry import choose_method
from tvnets.io.inputs import input_frame, input_names
from tvnets.preprocessing.transforms import Transform
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.break_tables import breaks_table, changes_table
from tvnets.results.checkpoint import dump_stream, load_stream
from tvnets.results.context import TAIL_ROWS, Context
from tvnets.results.network import Network
from tvnets.results.outlier_table import outliers_table
from tvnets.results.score_tables import RowScores
from tvnets.tracking.alarms import Alarm
from tvnets.tracking.settings import FALSE_ALARM_EVERY, WARM_UP, Settings
from tvnets.tracking.stream import Stream

TRACKING_DOCS = """
Parameters
----------
method : str, default "subset"
    `"subset"` keeps the edges that pass a test. `"obcd"` and `"rrls"` are the online group lassos of Zaman et al.
lags : int or "auto", default "auto"
    The order of the autoregression. `"auto"` chooses it again from time to time. With the default method, a filtered
    or seasonal series' own past may reach further.
transform : str or mapping, default "auto"
    As for `fit`. `"auto"` chooses again from time to time.
half_life : int, duration or "auto", default "auto"
    The rows, or the duration, in which a row's weight halves. With `"auto"`, each target takes the half-life that
    has lately predicted it best.
inputs : str, list or table, optional
    As for `fit`. A `Tracker` takes names of the rows' columns, or a table of the inputs in all the rows to come.
refit : "ols", optional
    Report dense least-squares fits.
reference : DataFrame, array, path or list of them, optional
    Healthy rows. All rows, from the first, are then judged against these, and a fault is never learned as normal.
    Each table of a list is one mode of operation.
false_alarm_every : float, default 100000
    Expected rows between false alarms. Infinity turns alarms off.
warm_up : int, default 96
    Rows before the first network.
"""


@with_shared_docs(SHARED_DOCS, TRACKING_DOCS)
class Tracker:
    """Follow the networks of a stream, and raise an alarm when they change.

    Use it when rows keep coming. For a table at hand, `track` runs one over it. Its memory does not grow, and its state
    does not depend on how the rows were cut into chunks, or on whether it was saved and loaded on the way.

    Attributes
    ----------
    network_ : Network
        The network now.
    breaks_, changes_ : DataFrame
        The latest 1,000 alarms, and the edges that they name.
    scores_, contributions_ : DataFrame
        The scores of the latest 2,048 rows, and the series' shares of them.
    outliers_ : DataFrame
        The spikes, jumps, shocks and stuck stretches so far.
    n_rows_, rows_to_go : int
        The rows seen so far, and how many more a first network needs.

    References
    ----------
    Zaman et al., on online topology identification from vector autoregressive time series.

    Examples
    --------
    >>> import numpy as np
    >>> import tvnets
    >>> data = np.random.default_rng(0).standard_normal((600, 3))
    >>> data[300:, 1] += 1.5 * data[299:-1, 0]  # from row 300, series 0 drives series 1
    >>> tracker = tvnets.Tracker()
    >>> [len(tracker.partial_fit(chunk).breaks_) for chunk in np.split(data, 2)]
    [0, 1]
    """

    def __init__(
        self,
        lags: int | str = "auto",
        half_life: Length = "auto",
        method: str = "subset",
        *,
        reference: Data | None = None,
        max_lags: int | None = None,
        transform: Transform = "auto",
        fdr: float = 0.05,
        factors: int | str = 0,
        inputs: Any = None,
        forbid: Any = None,
        require: Any = None,
        refit: str | None = None,
        false_alarm_every: float = FALSE_ALARM_EVERY,
        warm_up: int = WARM_UP,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        options = SharedOptions.of(locals())
        chosen = choose_method("track", method, options.lags, options.factors)
        chosen.check_given(inputs is not None, options.has_known_edges)
        options.check_known_edges(refit)
        names, planned = [] if inputs is None else input_names(inputs), None
        if names is None:
            frame = input_frame(inputs)
            names, planned = (
                frame.columns.tolist(),
                Inputs(tuple(frame.columns.tolist()), frame.to_numpy()[None].copy()),
            )
        settings = Settings.of(
            lags=options.lags,
            half_life=half_life,
            method=chosen.name,
            max_lags=options.max_lags,
            transform=options.transform,
            fdr=options.fdr,
            factors=options.factors,
            refit=refit,
            false_alarm_every=false_alarm_every,
            warm_up=warm_up,
        )
        settings = replace(settings, inputs=tuple(names), forbid=options.forbid, require=options.require)
        with using_threads(n_jobs):
            self.n_jobs = n_jobs
            self._stream = Stream(
                settings, None if reference is None else read_reference(reference, settings), planned=planned
            )

    def __repr__(self) -> str:
        series, alarms = len(self._stream.names or ()), len(self._stream.all_alarms())
        return f"<Tracker of {series:,} series after {self.n_rows_:,} rows: alarms={alarms}>"

    @property
    def warm_up(self) -> int:
        """Rows before the first network."""
        return self._stream.settings.warm_up

    @property
    def n_rows_(self) -> int:
        """The rows seen so far."""
        return self._stream.n_rows

    def partial_fit(self, rows: Any, new_recording: bool = False) -> Self:
        """Take in one row or many. If they are refused, the tracker is as it was.

        Parameters
        ----------
        rows : array, DataFrame, Series or mapping
            A Series or a mapping is one row. Named columns are matched by name, and get the roles that they have for
            `track`. Times, in the index or in a column, let outages restart the lags. NaN is a missing cell.
        new_recording : bool
            Whether these rows start a separate recording, as they also do when time goes back.

        Returns
        -------
        Tracker
            This tracker.

        Examples
        --------
        >>> import tvnets
        >>> tvnets.Tracker().partial_fit({"flow": 3.1, "pressure": 0.7}).rows_to_go
        95
        """
        stream = self._stream
        arrival = stream.intake.take(rows, bool(new_recording), stream.columns, stream.timeline, stream.settings)
        if arrival.from_start:
            stream = Stream(stream.settings, stream.reference, planned=stream.planned)
            stream.use_codes(arrival.codes or stream.settings.codes)
        only_wait = stream.n_rows + len(arrival.values) < stream.next_stop  # setting threads would cost more
        with nullcontext() if only_wait else using_threads(self.n_jobs):
            deque(stream.follow(arrival.names, arrival.values, arrival.times, arrival.new_recording), maxlen=0)
        self._stream, stream.intake = stream, arrival.intake
        return self

    @property
    def network_(self) -> Network:
        """The network now."""
        stream = self._stream
        with using_threads(self.n_jobs):
            estimate, recipe = stream.current()
        assert stream.names and stream.state and stream.state.fitted
        times, tail = stream.tail(TAIL_ROWS + estimate.model.lags)
        first_row, notes, outliers = stream.n_rows - len(times), stream.notes(), stream.outliers()
        context = Context(
            stream.names,
            recipe.kept,
            times,
            first_row,
            recipe,
            tail,
            notes=notes,
            outliers=outliers,
            sparse_only=stream.state.fitted.sparse_only,
            inputs=stream.last_inputs(len(tail)),
        )
        return Network(estimate, context)

    @property
    def outliers_(self) -> pd.DataFrame:
        """The 1,000 largest outliers of each kind, laid out as `Network.outliers` is."""
        return outliers_table(replace(Context.plain(self._stream.names or ()), outliers=self._stream.outliers()))

    @property
    def breaks_(self) -> pd.DataFrame:
        """The latest 1,000 alarms, each with its `size` and `p_value`, laid out as `NetworkSeries.breaks` is."""
        alarms, context = self._labelled_alarms()
        return breaks_table([alarm.found for alarm in alarms], *context)

    @property
    def changes_(self) -> pd.DataFrame:
        """The edges that those alarms name."""
        alarms, (context, time_of) = self._labelled_alarms()
        table = changes_table([change for alarm in alarms for change in alarm.changes], context)
        return table.assign(time=time_of(table["row"].to_numpy()))

    @property
    def scores_(self) -> pd.DataFrame:
        """Of the latest 2,048 rows, up to the very last, laid out as `NetworkSeries.scores` is."""
        times, scored = self._stream.scored()
        return RowScores.of(scored).table(times, self.n_rows_)

    @property
    def contributions_(self) -> pd.DataFrame:
        """Each series' share of those scores."""
        times, scored = self._stream.scored()
        return RowScores.of(scored).contributions(times, self._stream.names or ())

    scores, contributions = scores_, contributions_  # as a result names them

    def forecast(self, steps: int, *, inputs: Any = None) -> pd.DataFrame:
        """Forecast the next rows from the network now.

        Parameters
        ----------
        steps : int
            How many rows ahead.
        inputs : table, optional
            If the tracker has inputs, their values in those rows.

        Returns
        -------
        DataFrame
            `time`, `series`, `mean`, and the 95% interval `low` and `high`, in the data's units.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(3, 500).data
        >>> tvnets.Tracker().partial_fit(data).forecast(1)["time"].tolist()
        [500, 500, 500]
        """
        return self.network_.forecast(steps, inputs=inputs)

    def save(self, path: FilePath) -> None:
        """Write the whole state. `tvnets.load` gives a tracker that goes on exactly as this one would.

        Parameters
        ----------
        path : str or path-like
            The file to write. It is replaced atomically.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(3, 500).data
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     tvnets.Tracker().partial_fit(data[:200]).save(f"{folder}/state.npz")
        ...     tvnets.load(f"{folder}/state.npz").partial_fit(data[200:]).n_rows_
        500
        """
        archive.write(path, "tracker", dump_stream(self._stream))

    @property
    def rows_to_go(self) -> int:
        """How many more rows must come, at least, before there is a network."""
        return self._stream.rows_to_go

    def _labelled_alarms(self) -> tuple[list[Alarm], tuple[Context, Any]]:
        labels: dict[int, Any] = {}
        for alarm, times in (alarms := self._stream.all_alarms()):
            labels.update(zip((alarm.found.row, alarm.found.earliest, alarm.found.latest), times, strict=True))
        empty = self._stream.timeline.at([])

        def time_of(rows: Any) -> pd.Index:
            return pd.Index([labels[row] for row in rows.tolist()], dtype=empty.dtype, tupleize_cols=False)

        return [alarm for alarm, _ in alarms], (Context.plain(self._stream.names or ()), time_of)


def stream_of(tracker: Tracker) -> Stream:
    """What a tracker wraps, for `track` and the command, which drive it block by block."""
    return tracker._stream


def load_tracker(content: Mapping[str, Any]) -> Tracker:
    tracker = Tracker()
    tracker._stream = load_stream(content)
    return tracker
