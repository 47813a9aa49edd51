"""Whittle's likelihood of a network whose series went through filters, and then got noise.

In each bin of frequencies the spectrum is M = G H Σ H* G + N, where H = (I − Σₖ Aₖ e^(−iωk))⁻¹. The diagonal N is
the noise, and the real diagonal G holds the filters' gains. Where they vanish, a bin says nothing about the network.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dsyrk

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.linalg import inverse_root

Complex = NDArray[np.complexfloating[Any, Any]]


@dataclass(frozen=True)
class BandSpectra:
    """Each array has a first axis over bins."""

    frequencies: Floats
    """In radians per row."""
    counts: Floats
    """The independent Fourier coefficients in each."""
    matrices: Complex
    """Their mean products."""
    noise: Floats
    """Each series' part of the diagonal that is noise."""

    @property
    def powers(self) -> Floats:
        return np.asarray(np.einsum("fii->fi", self.matrices).real)


class Expansion(NamedTuple):
    """The log likelihood to second order in a step of the values, where the log gains follow as is likeliest."""

    score: Floats
    information: Floats
    gain_roots: Floats
    """(bins, series, series): the inverse roots of the log gains' information. The next two are in their units."""
    gain_scores: Floats
    between: Floats
    """(bins, series, values): the information between log gains and values."""

    @property
    def gain_rise(self) -> float:
        """What the log gains' step adds to the log likelihood if the values stay."""
        return float(np.vdot(self.gain_scores, self.gain_scores) / 2)

    def gain_step(self, step: Floats) -> Floats:
        """(bins, series): that of the log gains after a step of the values."""
        return np.asarray(np.einsum("fij,fj->fi", self.gain_roots, self.gain_scores - self.between @ step))


@dataclass(frozen=True)
class BandModel:
    """A network with `values` at `places`, and gains. These take up all units, so the precision's diagonal is 1."""

    spectra: BandSpectra
    places: Ints
    """(3, parameters): lag, target and source. Lag 0 is the precision, in which a place stands for its mirror too."""
    values: Floats
    log_gains: Floats

    @cached_property
    def _matrices(self) -> Floats:
        n = self.log_gains.shape[1]
        matrices = np.zeros((self.places[0].max() + 1, n, n))
        matrices[tuple(self.places)] = self.values
        matrices[0] += matrices[0].T + np.eye(n)
        return matrices

    @cached_property
    def _turns(self) -> Complex:
        return np.asarray(np.exp(-1j * np.outer(self.spectra.frequencies, np.arange(len(self._matrices)))))

    @cached_property
    def _factors(self) -> tuple[Complex, Complex, Complex]:
        """G H, G H Σ and G H Σ H*."""
        precision, coef = self._matrices[0], self._matrices[1:]
        transfer: Complex = np.asarray(
            np.linalg.inv(np.eye(len(precision)) - np.tensordot(self._turns[:, 1:], coef, 1))
        )
        gained = transfer * np.exp(self.log_gains)[..., None]
        shocks = gained @ np.linalg.inv(precision)
        return gained, shocks, shocks @ _adjoint(transfer)

    @cached_property
    def _inverse(self) -> Complex:
        signal = self._factors[2] * np.exp(self.log_gains)[:, None]
        return np.linalg.inv(signal + self.spectra.noise[..., None] * np.eye(self.log_gains.shape[1]))

    @cached_property
    def log_likelihood(self) -> float:
        if np.linalg.eigvalsh(self._matrices[0])[0] <= 0:
            return -np.inf
        fit = np.einsum("fij,fji->f", self._inverse, self.spectra.matrices).real
        return float(self.spectra.counts @ (np.linalg.slogdet(self._inverse)[1] - fit))

    def expansion(self) -> Expansion:
        """Each parameter moves M by u v* + v u*, for columns u and v of the `_factors` and of I."""
        (lags, targets, sources), (bins, n), size = self.places, self.log_gains.shape, len(self.values)
        u = np.r_[targets + n * (lags == 0), 3 * n : 4 * n]
        v = np.r_[sources + n * np.where(lags == 0, 1, 2), 2 * n : 3 * n]
        score, information, steps = np.zeros(size), np.zeros((size, size)), np.empty((bins, n))
        roots, between = np.empty((bins, n, n)), np.empty((bins, n, size))
        for f, (count, inverse) in enumerate(zip(self.spectra.counts, self._inverse, strict=True)):
            columns = np.hstack([factor[f] for factor in self._factors])
            solved = np.hstack([inverse @ columns, inverse])
            products = np.vstack([_adjoint(columns) @ solved, solved])
            # Lag 0 takes its v from the second factor, and all others from the third.
            misfit = _adjoint(self.spectra.matrices[f] @ solved[:, n : 3 * n] - columns[:, n:])
            turns = np.r_[np.where(lags == 0, -1, self._turns[f, lags]), np.exp(self.log_gains[f])]  # which multiply u
            scores = 2 * count * (turns * np.einsum("ai,ai->a", misfit[v - n], solved.T[u])).real
            of_gains = np.zeros((n, size + n))
            _add_information(products, turns, 2 * count, u, v, information, of_gains)
            roots[f] = inverse_root(of_gains[:, size:], 1.0)  # the ridge is for gains in a stop band
            between[f], steps[f] = roots[f] @ of_gains[:, :size], roots[f] @ scores[size:]
            score += scores[:size] - steps[f] @ between[f]
        dsyrk(-1.0, between.reshape(-1, size).T, 1.0, information.T, overwrite_c=True)
        return Expansion(score, information + np.tril(information, -1).T, roots, steps, between)


def _adjoint(matrices: Complex) -> Complex:
    return matrices.conj().swapaxes(-1, -2)


@compiled
def _add_information(
    products: Complex, turns: Complex, weight: float, u: Ints, v: Ints, information: Floats, of_gains: Floats
) -> None:
    """Add tr(M⁻¹ dM M⁻¹ dM) for each two parameters: to the values' lower triangle, and to the gains' rows."""
    size = len(information)
    for a in range(len(u)):
        row = information[a, : a + 1] if a < size else of_gains[a - size]
        of_u, of_v, turn = products[u[a]], products[v[a]], turns[a].conjugate() * weight
        for b in range(len(row)):
            alike = turns[b] * of_u[u[b]] * of_v[v[b]].conjugate()
            crossed = (turns[b] * of_v[u[b]]).conjugate() * of_u[v[b]]
            row[b] += (turn * (alike + crossed)).real
