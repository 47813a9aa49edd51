import numpy as np
import pytest
from scipy.fft import idct
from scipy.stats import multivariate_normal, norm

import tvnets
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.curves import Curves


def test_a_curves_bayes_factor_is_a_ratio_of_normal_densities():
    random, n_bins, weight, noise = np.random.default_rng(0), 40, 5.0, np.array([[0.5], [2.0]], np.float32)
    means = random.standard_normal((n_bins, 2, 1)) / 2 + np.linspace(0, 1, n_bins)[:, None, None] ** 2
    curves = Curves.of(n_bins, np.array([0.6, 0.3]))
    found = curves.log_bayes_factors(Binned.of(means, np.full((n_bins, 1), weight)), noise)
    cosines = idct(np.eye(n_bins), norm="ortho")[1 : curves.spectra.shape[1] + 1]
    scores = ((means - means.mean(axis=0)) * np.sqrt(weight / noise))[:, :, 0].T
    for spectrum, factor in zip(curves.spectra, found[:, 0], strict=True):
        expected = sum(
            multivariate_normal.logpdf(at_lag, cov=np.eye(n_bins) + variance * cosines.T * spectrum @ cosines)
            - norm.logpdf(at_lag).sum()
            for at_lag, variance in zip(scores, curves.variances, strict=True)
        )
        assert factor == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("turns", [1, 3])
def test_a_few_edges_that_fade_out_and_come_back_are_drift_and_no_break(turns):
    made = [tvnets.simulate.drifting(10, 2000, changed=0.2, turns=turns, random_state=k) for k in range(6)]
    found = [tvnets.segment(one.data) for one in made]
    assert sum(history.breaks.empty and "smooth" in history.summary() for history in found) >= 5


@pytest.mark.parametrize("changed", [0.2, 1.0])
def test_edges_that_fade_slowly_are_drift_and_no_break(changed):
    found = [tvnets.segment(tvnets.simulate.drifting(20, 2000, changed=changed, random_state=k).data) for k in range(8)]
    assert sum(len(history.breaks) > 0 for history in found) <= 1
    assert all("smooth" in history.summary() for history in found)


def test_a_break_is_found_among_edges_that_fade():
    data = np.array(tvnets.simulate.drifting(20, 2000, changed=0.2, random_state=0).data)
    data[1200:, 3] += 0.7 * data[1199:-1, 7]
    assert tvnets.segment(data).breaks["row"].tolist() == pytest.approx([1200], abs=15)
