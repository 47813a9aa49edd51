"""One network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tvnets.core.arrays import Floats
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.codec import Custom
from tvnets.results.context import Context
from tvnets.results.input_tables import at_zero_inputs, effects_table
from tvnets.results.long_run import long_run_precision
from tvnets.results.network_edges import NetworkEdges
from tvnets.results.network_forecasts import NetworkForecasts
from tvnets.results.result import views
from tvnets.results.saving import CONTEXT
from tvnets.results.store import Store


@dataclass(frozen=True, eq=False, repr=False)
class Network(NetworkEdges, NetworkForecasts):
    """Who drives whom, and who moves together.

    `tvnets.fit` returns one, and `NetworkSeries.at` picks one out. Every matrix has targets in rows and sources in
    columns, and spans all input series. A series that was set aside has no edges.

    Attributes
    ----------
    granger, contemporaneous, long_run : DataFrame
        The weights of the three kinds of edge.
    coef, intercept, precision : ndarray
        The autoregression of those edges, in transformed units.
    dynamics : Dynamics
        The whole model, from which forecasts, responses, connectedness and spectra come.
    outliers : DataFrame
        The spikes, jumps, shocks and stuck stretches in the data.
    names, transforms, lags, settings
        The series, what was done to each, the order, and what the method chose.

    References
    ----------
    Barigozzi, M. and Brownlees, C. (2019). NETS: network estimation for time series. Journal of Applied Econometrics
    34, 347–364.

    Examples
    --------
    >>> import numpy as np
    >>> import tvnets
    >>> data = np.random.default_rng(0).standard_normal((3000, 3))
    >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
    >>> network = tvnets.fit(data)
    >>> network.granger.round(1).loc[1].tolist()  # the effects on series 1
    [0.8, 0.0, 0.0]
    """

    estimate: Estimate
    context: Context
    all_tests: bool = True  # whether pairs without an edge kept their tests

    def __post_init__(self) -> None:
        # Online estimators go on changing their arrays, and users may change `coef_`.
        old = self.estimate.evidence
        matrices = old.granger, old.weight_error, old.contemporaneous, old.strength
        evidence = EdgeTests(old.rows, *(matrix.copy() for matrix in matrices))
        estimate = Estimate(
            _copy(self.estimate.model),
            evidence,
            dict(self.estimate.settings),
            self.estimate.residuals,
            self.estimate.inputs,
        )
        object.__setattr__(self, "estimate", estimate)

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.estimate, self.context, self.all_tests)

    def __repr__(self) -> str:
        counts = (f"{len(self._edges(kind).weight):,}" for kind in ("granger", "contemporaneous"))
        text = "<Network of {:,} series, lags={}: {} Granger and {} contemporaneous edges>"
        return text.format(len(self.context.names), self.lags, *counts)

    @property
    def lags(self) -> int:
        """The order of the effects between series. `coef` is deeper where a series' own past reaches further."""
        return self.estimate.lags

    @property
    def settings(self) -> Mapping[str, float]:
        """What the method chose or was given, such as its penalty."""
        return {name: float(value) for name, value in self.estimate.settings.items()}

    @cached_property
    def coef(self) -> Floats:
        """`coef[k, i, j]` is the effect of series j on series i, k + 1 steps later, in transformed units."""
        return _read_only(self.context.padded(self.estimate.model.coef))

    @cached_property
    def intercept(self) -> Floats:
        """Each equation's constant, in transformed units."""
        intercept = np.zeros(len(self.context.names))
        input_coef = self.estimate.inputs.stacked if self.estimate.inputs else None
        intercept[self.context.kept] = at_zero_inputs(self.estimate.model, input_coef, self.context).intercept
        return _read_only(intercept)

    @cached_property
    def precision(self) -> Floats:
        """The inverse covariance of the innovations. A series that was set aside has 1 on the diagonal."""
        return _read_only(self.context.padded(self.estimate.model.precision, diagonal=1.0))

    @property
    def granger(self) -> pd.DataFrame:
        """G, the coefficients summed over lags."""
        return self.context.labelled(self.estimate.model.coef.sum(axis=0))

    @property
    def contemporaneous(self) -> pd.DataFrame:
        """The partial correlations of the innovations."""
        return self.context.labelled(partial_correlation(self.estimate.model.precision), diagonal=1.0)

    @property
    def long_run(self) -> pd.DataFrame:
        """The partial correlations of (I − G)ᵀC(I − G): of sums over long spans, whatever the timing."""
        return self.context.labelled(partial_correlation(long_run_precision(self._stack))[0], diagonal=1.0)

    def input_effects(self) -> pd.DataFrame:
        """List the effect of every input on every series, at each lag from 0 to the last at which any input acts.

        Returns
        -------
        DataFrame
            `input`, `target`, `lag`, `weight` (the coefficient in the target's equation, in transformed units), its
            95% interval `low` and `high`, and `p_value`. They are NaN if an input was flat in the network's rows.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data, stimulus = np.random.default_rng(0).standard_normal((1000, 3)), np.arange(1000) // 20 % 2
        >>> data[:, 1] += 2 * stimulus
        >>> effects = tvnets.fit(data, inputs=stimulus).input_effects()
        >>> effects.query("p_value < 0.001")[["input", "target", "lag", "weight"]].round()
           input  target  lag  weight
        1      0       1    0     2.0
        """
        return effects_table([self.estimate.inputs], [self.context.kept], self.context)[1]

    def save(self, path: FilePath) -> None:
        """Write one .npz file, which `tvnets.load` reads back.

        Parameters
        ----------
        path : str or path-like
            The file to write. It is replaced atomically.

        Examples
        --------
        >>> import tempfile
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     network.save(f"{folder}/network.npz")
        ...     tvnets.load(f"{folder}/network.npz").names
        [0, 1, 2]
        """
        archive.write(path, "network", NETWORK.dump(self))

    def to_networkx(self, kind: str = "granger") -> Any:
        """Make a graph of `edges(kind)`.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.

        Returns
        -------
        networkx.Graph
            Directed for Granger edges.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.to_networkx().is_directed()
        True
        """
        return views("graphs").to_networkx(self, kind)

    def plot(
        self,
        kind: str = "granger",
        view: str = "graph",
        *,
        max_edges: int | None = None,
        positions: Any = None,
        **options: Any,
    ) -> Any:
        """Draw the strongest edges, or what follows from the whole model.

        Parameters
        ----------
        kind : {"granger", "contemporaneous", "long_run"}
            The kind of edge.
        view : {"graph", "matrix", "spillover", "responses", "spectra"}
            The edges as nodes and links, or as a grid of targets by sources. Or, from the whole model: the graph of net
            connectedness, or a grid of impulse responses or of spectra.
        max_edges : int, optional
            The most edges to draw.
        positions : mapping, optional
            Each series' (x, y) in a graph, as on a scalp or a map.
        **options
            For a view of the whole model, the options of its measure, such as `horizon`. A grid also takes the
            `sources` and `targets` to show, and `"spectra"` a `measure`: `"granger"`, `"pdc"` or `"dtf"`.
            A graph takes `groups`, a mapping from each series to its group, and colours the nodes by it.

        Returns
        -------
        Altair chart
            A notebook shows it, and its `save` writes it.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> chart = network.plot("contemporaneous", "matrix")
        """
        return views("charts").plot_network(self, kind, view, max_edges=max_edges, positions=positions, **options)


def _dump(network: Network) -> dict[str, Any]:
    return {
        "context": CONTEXT.dump(network.context),
        "store": Store([network.estimate], network.all_tests).to_content(),
    }


def load_network(content: Mapping[str, Any]) -> Network:
    store = Store.from_content(content["store"])
    return Network(store[0], CONTEXT.load(content["context"]), store.all_tests)


NETWORK = Custom(lambda network: network and _dump(network), lambda content: content and load_network(content))


def _copy(model: Model) -> Model:
    factors = model.with_factors and _copy(model.with_factors)
    return Model(model.coef.copy(), model.intercept.copy(), model.precision.copy(), factors)


def _read_only(array: Floats) -> Floats:
    shown = array.view()
    shown.flags.writeable = False
    return shown
