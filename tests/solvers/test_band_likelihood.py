"""Whittle's likelihood in a pass band, against differences of the likelihood itself."""

from dataclasses import replace

import numpy as np

from tvnets.solvers.band_likelihood import BandModel, BandSpectra

PLACES = np.array([[0, 0, 1], [0, 1, 2], [1, 0, 0], [1, 0, 1], [1, 1, 0], [2, 2, 1]]).T


def test_the_likelihood_peaks_at_the_truth_with_the_curvature_that_is_given():
    rng = np.random.default_rng(0)
    values, gains, frequencies = rng.uniform(-0.4, 0.4, 6), rng.uniform(0.5, 2, (4, 3)), np.linspace(0.3, 1.5, 4)
    lagged = np.zeros((3, 3, 3))
    lagged[tuple(PLACES)] = values
    covariance, matrices = np.linalg.inv(np.eye(3) + lagged[0] + lagged[0].T), []
    for frequency, gain in zip(frequencies, gains, strict=True):
        turn = np.exp(-1j * frequency)
        transfer = gain[:, None] * np.linalg.inv(np.eye(3) - lagged[1] * turn - lagged[2] * turn**2)
        matrices.append(transfer @ covariance @ transfer.conj().T + 0.2 * np.eye(3))
    spectra = BandSpectra(frequencies, np.full(4, 1e6), np.array(matrices), np.full((4, 3), 0.2))
    model = BandModel(spectra, PLACES, values, np.log(gains))
    expansion = model.expansion()
    np.testing.assert_allclose(expansion.score, 0, atol=1e-6)
    for step in 1e-4 * rng.standard_normal((5, 6)):
        moved = replace(model, values=values + step, log_gains=model.log_gains + expansion.gain_step(step))
        pull = expansion.information @ step
        np.testing.assert_allclose(model.log_likelihood - moved.log_likelihood, step @ pull / 2, rtol=0.01)
        np.testing.assert_allclose(moved.expansion().score, -pull, atol=0.01 * np.abs(pull).max())
