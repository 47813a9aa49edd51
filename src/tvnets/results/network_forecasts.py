"""The members of `Network` that apply its whole model to rows."""

from __future__ import annotations

from typing import Any

import pandas as pd

from tvnets.results import forecast
from tvnets.results.diagnostics import Diagnostics, diagnose
from tvnets.results.network_measures import NetworkMeasures


class NetworkForecasts(NetworkMeasures):
    def predict(self, data: Any, *, inputs: Any = None) -> Any:
        """Predict each row from the rows before it.

        Parameters
        ----------
        data : DataFrame, array, path or list of them
            Rows of the network's series, matched by name, or by position for an array.
        inputs : table, optional
            The network's inputs in those rows, unless they are columns of `data`.

        Returns
        -------
        DataFrame, array or list
            In the shape and units of `data`, with NaN where history is lacking.

        Examples
        --------
        >>> import tvnets
        >>> data = tvnets.simulate.stationary(3, 500).data
        >>> tvnets.fit(data[:400]).predict(data[400:]).shape
        (100, 3)
        """
        return forecast.predict(self.whole, self.context, data, inputs)

    def forecast(self, steps: int, data: Any = None, *, inputs: Any = None) -> pd.DataFrame:
        """Forecast the next rows.

        Parameters
        ----------
        steps : int
            How many rows ahead.
        data : DataFrame, array, path or list of them, optional
            The rows to go on from. By default, those that were fitted.
        inputs : table, optional
            If the network has inputs, their values in the next rows: a row for each step, in the data's units. If
            `data` has no columns for them, a row for each of its rows may come first.

        Returns
        -------
        DataFrame
            `time`, `series`, `mean`, and the 95% interval `low` and `high`, in the data's units.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.forecast(2)["time"].tolist()
        [500, 500, 500, 501, 501, 501]
        """
        return forecast.forecast(self.whole, self.context, steps, data, inputs)

    def impute(self, data: Any, *, inputs: Any = None) -> Any:
        """Fill missing cells with their expected values, given all the observed ones.

        Parameters
        ----------
        data : DataFrame, array, path or list of them
            Rows of the network's series, matched by name, or by position for an array.
        inputs : table, optional
            The network's inputs in those rows, unless they are columns of `data`.

        Returns
        -------
        DataFrame, array or list
            In the shape and units of `data`.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((3000, 3))
        >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
        >>> data[100, 1] = np.nan
        >>> bool(np.isnan(tvnets.fit(data).impute(data)).any())
        False
        """
        return forecast.impute(self.whole, self.context, data, inputs)

    def diagnostics(self, data: Any = None, *, max_lags: int | None = None, inputs: Any = None) -> Diagnostics:
        """Check the whole model: its roots, its residuals, and other lag orders.

        Parameters
        ----------
        data : DataFrame, array, path or list of them, optional
            The rows to check it on. By default, those of its own that the result keeps: all of a small table, and the
            last of a large one.
        max_lags : int, optional
            The deepest lag of the tests and of the criteria. By default it grows with the rows.
        inputs : table, optional
            The network's inputs in those rows, unless they are columns of `data`.

        Returns
        -------
        Diagnostics
            Its `problems` say in words what failed.

        References
        ----------
        Lütkepohl, H. (2005). New Introduction to Multiple Time Series Analysis. Springer.

        Examples
        --------
        >>> import tvnets
        >>> checks = tvnets.fit(tvnets.simulate.stationary(3, 500).data).diagnostics()
        >>> checks.stable, checks.problems
        (True, [])
        """
        return diagnose(self.whole, self.context, data, max_lags, inputs)
