import numpy as np
import pytest

import tvnets
from tvnets.changepoint import kalman
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.trends import Trends


def test_a_jump_beside_a_trend_is_that_of_weighted_least_squares():
    random = np.random.default_rng(0)
    binned = Binned.of(random.standard_normal((30, 2, 3)), random.uniform(1, 6, (30, 3)))
    places = range(4, 20)
    scores, information = Trends.of(binned).left_of(*kalman.contrasts(binned, 30, places), places)
    for k, place in enumerate(places):
        design, weights = np.c_[np.arange(30) > place, np.ones(30), np.arange(30)], binned.weights[:, 2]
        covariance = np.linalg.inv(design.T * weights @ design)
        jump = (covariance @ (design.T * weights) @ binned.means[:, 1, 2])[0]
        assert scores[k, 1, 2] / information[k, 2] == pytest.approx(jump, abs=1e-4)
        assert 1 / information[k, 2] == pytest.approx(covariance[0, 0], rel=1e-4)


@pytest.mark.parametrize("changed", [0.2, 1.0])
def test_edges_that_fade_slowly_are_drift_and_no_break(changed):
    found = [tvnets.segment(tvnets.simulate.drifting(20, 2000, changed=changed, random_state=k).data) for k in range(8)]
    assert sum(len(history.breaks) > 0 for history in found) <= 1
    assert all("smooth" in history.summary() for history in found)


def test_a_break_is_found_among_edges_that_fade():
    data = np.array(tvnets.simulate.drifting(20, 2000, changed=0.2, random_state=0).data)
    data[1200:, 3] += 0.7 * data[1199:-1, 7]
    assert tvnets.segment(data).breaks["row"].tolist() == pytest.approx([1200], abs=15)
