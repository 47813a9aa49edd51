"""The members of `Network` that follow shocks through its whole model."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np
import pandas as pd

from tvnets.core.docstrings import with_shared_docs
from tvnets.core.linalg import invert_each
from tvnets.core.model import Estimate
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.bands import Bands
from tvnets.results.connectedness import Connectedness, of_network
from tvnets.results.decomposition import Decomposition, Groups
from tvnets.results.dynamics import Dynamics
from tvnets.results.edges import pair_p_values
from tvnets.results.forecast import fitted_errors
from tvnets.results.input_tables import at_zero_inputs
from tvnets.results.rebuilding import Rebuilding
from tvnets.results.responses import impulse_response
from tvnets.results.result import Result
from tvnets.results.spectra import FREQUENCIES, Spectrum
from tvnets.results.stack import Stack
from tvnets.results.systems import Systems

MEASURE_DOCS = """
Parameters
----------
horizon : int, optional
    Steps ahead: 10 by default, or 100 with bands.
method : {"generalized", "cholesky"}
    `"cholesky"` credits common shocks to the earlier column.
frequencies : int or list of float
    The frequencies, or how many to space from 0 to half the sampling rate.
bands : list of float or mapping, optional
    Frequencies at which to cut, or a mapping of names to (low, high). They need a stable network.
periods : list of float or mapping, optional
    The same as lengths of a cycle, in rows, such as `[5, 20]`. The longest may be `inf`.
sampling_rate : float, optional
    Rows per second. Frequencies are in Hz if it is given or the data had one, and otherwise in cycles per row.
groups : mapping, optional
    The group of each series. Shares are then between groups, and what passes within one is its own.
interval : bool
    Whether to add 95% intervals.
"""


class NetworkMeasures(Result):
    estimate: Estimate

    @cached_property
    def whole(self) -> WholeModel:
        return WholeModel(
            self.estimate,
            errors=partial(fitted_errors, self.estimate, self.context) if self.context.fitted_evenly else None,
        )

    @property
    def dynamics(self) -> Dynamics:
        """The `coef`, `intercept` and `covariance` of the whole model, with the weak effects that are no edges.

        It is worked out when it is first needed. For a published method it is that method's fit.
        """
        return Dynamics.of(at_zero_inputs(self.whole.model, self.whole.input_coef, self.context), self.context)

    @with_shared_docs(MEASURE_DOCS)
    def connectedness(
        self,
        horizon: int | None = None,
        method: str = "generalized",
        *,
        bands: Bands | None = None,
        periods: Bands | None = None,
        sampling_rate: float | None = None,
        groups: Groups | None = None,
        interval: bool = False,
    ) -> Connectedness:
        """Split each series' forecast-error variance by the series whose shocks cause it.

        Returns
        -------
        Connectedness
            The shares in percent, and their sums.

        References
        ----------
        Diebold, F. X. and Yilmaz, K. (2012). Better to give than to receive: predictive directional measurement of
        volatility spillovers. International Journal of Forecasting 28, 57–66.

        Baruník, J. and Křehlík, T. (2018). Measuring the frequency dynamics of financial connectedness and systemic
        risk. Journal of Financial Econometrics 16, 271–296.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.connectedness().table.sum(axis=1).round().tolist()
        [100.0, 100.0, 100.0]
        """
        decomposition = Decomposition.of(self.context, horizon, method, bands, periods, sampling_rate, groups)
        return of_network(self.systems, decomposition, self._drawn(interval))

    @with_shared_docs(MEASURE_DOCS)
    def impulse_response(
        self,
        horizon: int = 10,
        method: str = "generalized",
        *,
        standardize: bool = True,
        cumulative: bool = False,
        interval: bool = False,
    ) -> pd.DataFrame:
        """Follow a shock to each series through the network.

        Parameters
        ----------
        horizon : int
            The last step.
        method : {"generalized", "cholesky", "isolated"}
            The other innovations move with the shock, only those of later columns do, or none does.
        standardize : bool
            Shock and response are in standard deviations of their innovations. Otherwise the response is in transformed
            units, and so is an isolated shock.
        cumulative : bool
            Sum over steps, and twice for a series that was differenced twice, which gives the response of its level.

        Returns
        -------
        DataFrame
            `step` (0 to `horizon`), `source`, `target`, `response`, and any `low` and `high`.

        References
        ----------
        Pesaran, H. H. and Shin, Y. (1998). Generalized impulse response analysis in linear multivariate models.
        Economics Letters 58, 17–29.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((3000, 3))
        >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
        >>> responses = tvnets.fit(data).impulse_response(2)
        >>> responses.query("source == 0 and target == 1")["response"].round(1).tolist()
        [0.0, 0.8, 0.0]
        """
        options = horizon, method, standardize, cumulative
        return impulse_response(self.systems, self.context, *options, self._drawn(interval))

    @with_shared_docs(MEASURE_DOCS)
    def pdc(
        self,
        frequencies: int | Iterable[float] = FREQUENCIES,
        *,
        bands: Bands | None = None,
        periods: Bands | None = None,
        sampling_rate: float | None = None,
        interval: bool = False,
    ) -> pd.DataFrame:
        """Measure direct influence by frequency, as generalized partial directed coherence.

        Returns
        -------
        DataFrame
            `frequency` or `band`, `source`, `target`, `pdc` (from 0 to 1), and any `low` and `high`.

        References
        ----------
        Baccalá, L. A., Sameshima, K. and Takahashi, D. Y. (2007). Generalized partial directed coherence. 15th
        International Conference on Digital Signal Processing, 163–166.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.pdc(3, sampling_rate=100)["frequency"].unique().tolist()
        [0.0, 25.0, 50.0]
        """
        spectrum = Spectrum.of(self.context, self.estimate.lags, frequencies, bands, periods, sampling_rate)
        return spectrum.table("pdc", self.systems, self.context, self._drawn(interval))

    @with_shared_docs(MEASURE_DOCS)
    def dtf(
        self,
        frequencies: int | Iterable[float] = FREQUENCIES,
        *,
        bands: Bands | None = None,
        periods: Bands | None = None,
        sampling_rate: float | None = None,
        interval: bool = False,
    ) -> pd.DataFrame:
        """Measure influence along any path by frequency, as the directed transfer function.

        Each series is scaled by its innovation's standard deviation, so units do not matter.

        Returns
        -------
        DataFrame
            `frequency` or `band`, `source`, `target`, `dtf` (from 0 to 1), and any `low` and `high`.

        References
        ----------
        Kamiński, M. and Blinowska, K. J. (1991). A new method of the description of the information flow in the
        brain structures. Biological Cybernetics 65, 203–210.

        Examples
        --------
        >>> import tvnets
        >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
        >>> network.dtf([0.1, 0.2]).shape
        (18, 4)
        """
        spectrum = Spectrum.of(self.context, self.estimate.lags, frequencies, bands, periods, sampling_rate)
        return spectrum.table("dtf", self.systems, self.context, self._drawn(interval))

    @with_shared_docs(MEASURE_DOCS)
    def spectral_granger(
        self,
        frequencies: int | Iterable[float] = FREQUENCIES,
        *,
        bands: Bands | None = None,
        periods: Bands | None = None,
        sampling_rate: float | None = None,
        interval: bool = False,
    ) -> pd.DataFrame:
        """Measure by frequency how much each source's past helps to predict each target, given all other series.

        Returns
        -------
        DataFrame
            `frequency` or `band`, `source`, `target`, `granger` (Geweke's measure, in nats), any `low` and `high`, and
            the `p_value` of no direct influence there.

        References
        ----------
        Geweke, J. (1984). Measures of conditional linear dependence and feedback between time series. Journal of the
        American Statistical Association 79, 907–915.

        Barnett, L. and Seth, A. K. (2015). Granger causality for state-space models. Physical Review E 91, 040101.

        Examples
        --------
        >>> import numpy as np
        >>> import tvnets
        >>> data = np.random.default_rng(0).standard_normal((3000, 3))
        >>> data[1:, 1] += 0.8 * data[:-1, 0]  # series 0 drives series 1
        >>> table = tvnets.fit(data).spectral_granger(bands={"alpha": (8, 12)}, sampling_rate=100)
        >>> table.query("p_value < 0.001")[["band", "source", "target", "granger"]].round(1)
            band  source  target  granger
        3  alpha       0       1      0.5
        """
        spectrum = Spectrum.of(self.context, self.estimate.lags, frequencies, bands, periods, sampling_rate)
        table = spectrum.table("granger", self.systems, self.context, self._drawn(interval))
        # An influence at some frequency is an influence, so it must pass the pair's own test too.
        pairs = pair_p_values(Stack.of(self.estimate, self.context.kept), "granger")
        pairs = np.where(self.estimate.evidence.granger > 0, pairs, np.eye(pairs.shape[1]))
        tests = self.context.padded(np.maximum(spectrum.p_values(self.whole), pairs), fill=1.0)
        return table.assign(p_value=tests.ravel())

    @property
    def systems(self) -> Systems:
        model = self.whole.model
        return Systems.of(
            model.coef[None], invert_each(model.precision[None]), Rebuilding.of(self.context), self.estimate.taps
        )

    def _drawn(self, interval: bool) -> WholeModel | None:
        return self.whole if interval else None
