import numpy as np
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets.changepoint.bins import Binned
from tvnets.changepoint.misfit import at_usual_volatility


def wandering(shape, random, root, deviation):
    logs = lfilter([np.sqrt(1 - root**2)], [1, -root], random.standard_normal(shape), axis=0)
    return np.exp(deviation * (logs - logs.mean(axis=0)))


@pytest.mark.parametrize("follows", [0, 1])
def test_scores_lose_only_the_swings_that_they_have(follows):
    random = np.random.default_rng(0)
    sizes, steady = wandering((200, 3), random, 0.95, 0.4), np.zeros((200, 6, 3))
    steady[:100, 4, 0], steady[100:, 4, 0] = 0.3, -0.3  # series 1 at the second lag, on series 0
    steady += random.standard_normal(steady.shape) / 100
    scores = steady.copy()
    scores[:, 4, 0] *= (sizes[:, 1] / sizes[:, 0]) ** follows
    found = at_usual_volatility(Binned.of(scores, np.full((200, 3), 1e4)), sizes**2, [(0, 100), (100, 200)])
    np.testing.assert_allclose(found.means, steady, atol=0.05)


def test_breaks_amid_each_series_own_volatility_are_neither_lost_nor_joined_by_others():
    right = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        made = tvnets.simulate.jumping(12, 1500, breaks=[480, 1010], changed=0.5, random_state=random)
        data = random.standard_normal((1500, 12)) * wandering((1500, 12), random, 0.995, 0.55)
        for t in range(1, 1500):
            data[t] += made.at(t).coef[0] @ data[t - 1]
        breaks = tvnets.segment(data).breaks
        right.append(breaks["row"].tolist() == pytest.approx([480, 1010], abs=20))
    assert sum(right) >= 11
