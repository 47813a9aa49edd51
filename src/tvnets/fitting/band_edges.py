"""Which edges of a prewhitened fit the pass band proves.

A stop band holds noise in place of the network. No short lag polynomial is coherent in one band and not in the next, so
a fit to all frequencies spreads each link over the lags on both sides of it, and over its neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.errors import DataError
from tvnets.core.linalg import partial_correlation
from tvnets.core.model import Estimate, Model
from tvnets.data.panel import Panel
from tvnets.fitting.band_spectra import band_spectra
from tvnets.fitting.prewhitening import Prewhitening
from tvnets.solvers.band_likelihood import BandSpectra
from tvnets.solvers.band_selection import link_probabilities
from tvnets.solvers.precision import CLOSE
from tvnets.solvers.restricted import restricted_precision

OWN_LAGS = 3  # they matter only by their phase, since the gains take up each series' spectrum
LAG_PARAMETERS = 400  # beyond lag 1, where the largest coefficients are. The time grows as the cube of all parameters.
MOST_PAIRS, MOST_SERIES = 1200, 500


@dataclass(frozen=True)
class BandEdges:
    """For each pair, the chance that its edge is false where the frequencies do not prove it, and otherwise 0."""

    granger: Floats
    contemporaneous: Floats

    @classmethod
    def of(
        cls,
        panel: Panel,
        prewhitening: Prewhitening,
        sharp: Floats,
        model: Model,
        fdr: float,
        others: Bools | bool = False,
    ) -> BandEdges | None:
        """For the pairs that a model of the prewhitened `panel` links, and any `others`, if one end is filtered.

        Past `MOST_PAIRS` the weakest are not tested, and so have no Granger edge. None with nothing to judge.
        """
        apart, edges = ~np.eye(model.n_series, dtype=bool), model.coef.any(axis=0)
        filtered = np.isin(range(model.n_series), prewhitening.series)
        judged = (filtered | filtered[:, None]) & apart
        if not (edges & judged).any():
            return None
        if model.n_series > MOST_SERIES and len(prewhitening.stopped):
            raise DataError(
                f"The series are band-pass filtered, and Granger edges can then be proven among at most {MOST_SERIES}, "
                f"not {model.n_series:,}. Give fewer or unfiltered series, or lags=0 for the contemporaneous network."
            )
        if model.n_series > MOST_SERIES or not (spectra := band_spectra(panel, prewhitening, model.lags, sharp)):
            return None
        linked = edges | (model.precision != 0) | others
        linked = (linked | linked.T) & apart
        near = (linked & judged).any(axis=0)  # links between these can make those of a filtered series indirect
        tested = _strongest(model, linked & near & near[:, None])
        places = _places(model, tested, panel.known.forbidden if panel.known else np.zeros_like(apart))
        granger, contemporaneous = _among(near, spectra, places, model.precision != 0)
        proven = (granger > 1 - fdr) | (panel.known.required if panel.known else False)
        # An effect whose direction is in doubt is faster than the band resolves.
        doubtful = (granger + granger.T) * ~(proven | proven.T)
        unlikely = tested & (contemporaneous + doubtful < 0.5)
        return cls((1 - granger) * (judged & linked & ~proven), (1 - contemporaneous) * (judged & unlikely))

    def together_with(self, other: BandEdges | None) -> BandEdges:
        """An edge must pass both tests."""
        if other is None:
            return self
        return BandEdges(
            np.maximum(self.granger, other.granger), np.maximum(self.contemporaneous, other.contemporaneous)
        )

    def applied(self, estimate: Estimate) -> Estimate:
        """Without the unproven edges. They do help to predict the filtered series, so the whole model keeps them."""
        model, tests, kept = estimate.model, estimate.evidence, self.granger == 0
        links = (model.precision != 0) & (self.contemporaneous == 0)
        if not (model.coef * ~kept).any() and (links == (model.precision != 0)).all():
            return estimate
        precision = restricted_precision(model.covariance, links, CLOSE)
        evidence = replace(
            tests,
            granger=np.minimum(tests.granger, chdtri(max(model.lags, 1), self.granger)),
            contemporaneous=np.minimum(tests.contemporaneous, chdtri(1, self.contemporaneous)),
            weight_error=tests.weight_error * kept,
            strength=tests.strength * kept,
        )
        return replace(
            estimate, model=Model(model.coef * kept, model.intercept, precision, model.whole), evidence=evidence
        )


def _among(near: Bools, spectra: BandSpectra, places: Ints, neighbours: Bools) -> Floats:
    """`link_probabilities`, without the work for series that have no tested link."""
    places, (rows, columns) = places[:, near[places[1]]], np.ix_(near, near)
    places[1:] = np.cumsum(near)[places[1:]] - 1
    spectra = replace(spectra, matrices=spectra.matrices[:, rows, columns], noise=spectra.noise[:, near])
    found = np.zeros((2, len(near), len(near)))
    found[:, rows, columns] = link_probabilities(spectra, places, neighbours[rows, columns])
    return found


def _sizes(model: Model) -> Floats:
    """Of the effects at each lag, in the innovations' units, in the larger of each pair's directions."""
    scales = np.sqrt(model.precision.diagonal())
    sizes = np.abs(model.coef) * scales[:, None] / scales
    return np.asarray(np.maximum(sizes, sizes.swapaxes(1, 2)))


def _strongest(model: Model, linked: Bools) -> Bools:
    sizes = np.maximum(_sizes(model).max(axis=0), np.abs(partial_correlation(model.precision)))
    pairs, kept = np.flatnonzero(np.triu(linked)), np.zeros_like(linked)
    kept.flat[pairs[np.argsort(-sizes.flat[pairs])[:MOST_PAIRS]]] = True
    return kept | kept.T


def _places(model: Model, linked: Bools, forbidden: Bools) -> Ints:
    """Own lags, and for each linked pair lag 0, lag 1 and the lags that the model uses, in both directions."""
    n, sizes = model.n_series, _sizes(model)[1:] * linked
    deeper = sizes > np.sort(np.append(sizes, np.zeros(LAG_PARAMETERS)))[-LAG_PARAMETERS]
    lagged = np.concatenate([linked[None], deeper]) & ~forbidden
    lagged[:OWN_LAGS] |= np.eye(n, dtype=bool)
    return np.array(np.nonzero(np.concatenate([np.triu(linked)[None], lagged])))
