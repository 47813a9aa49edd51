import numpy as np
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets.changepoint.scan import search_order
from tvnets.data.panel import Panel
from tvnets.fitting.lags import choose_order


def test_deep_lags_that_only_refine_the_first_few_stay_out_of_the_search():
    chosen, searched = [], []
    for random in map(np.random.default_rng, range(20)):
        panel = Panel.of(lfilter([1, -0.8], [1], random.standard_normal((1000, 6)), axis=0))
        chosen.append(choose_order(panel))
        searched.append(search_order(panel, chosen[-1]))
    deep = np.array(chosen) > 4
    assert deep.sum() >= 5
    assert np.mean(np.array(searched)[deep] == 4) >= 0.8


@pytest.mark.parametrize(("source", "at_first_lag"), [(0, 0.0), (0, 0.4), (1, 0.0)], ids=["delay", "echo", "season"])
def test_an_effect_that_appears_at_a_deep_lag_is_a_break(source, at_first_lag):
    data = np.random.default_rng(0).standard_normal((1000, 5))
    for t in range(7, 1000):
        data[t, 1] += at_first_lag * data[t - 1, 0] + 0.7 * (t >= 500) * data[t - 7, source]
    assert tvnets.segment(data).breaks["row"].tolist() == [pytest.approx(500, abs=30)]
