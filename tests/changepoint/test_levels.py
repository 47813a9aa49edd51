import numpy as np
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets.changepoint.scores import Scorer
from tvnets.core.model import Model
from tvnets.data.panel import Panel
from tvnets.fitting.passes import gather


@pytest.mark.parametrize("seed", range(4))
def test_an_episode_that_takes_a_while_to_begin_and_end_is_found_in_a_drifting_sensor(seed):
    random = np.random.default_rng(seed)
    data = random.standard_normal((1100, 6))
    data[:, 2] += 0.04 * random.standard_normal(1100).cumsum()
    data[:, 2] -= 5 * np.interp(np.arange(1100), [550, 574, 880, 904], [0, 1, 1, 0])
    breaks = tvnets.segment(data, transform="none").breaks
    assert breaks["row"].tolist() == pytest.approx([562, 892], abs=15)


def test_a_persistent_regime_does_not_borrow_the_calm_of_the_others():
    extra = 0
    for seed in range(6):
        data = np.random.default_rng(seed).standard_normal((1200, 8))
        data[400:800] = lfilter([1], [1, -0.95], data[400:800], axis=0)
        extra += tvnets.segment(data).breaks["row"].between(440, 760).sum()
    assert extra <= 1


@pytest.mark.parametrize("seed", [3, 11, 34, 48])
def test_a_persistent_regime_keeps_the_noise_of_its_own_granger_scores(seed):
    data = np.random.default_rng(seed).standard_normal((1000, 8))
    data[350:700] = lfilter([1], [1, -0.95], data[350:700], axis=0)
    assert tvnets.segment(data).breaks["row"].tolist() == pytest.approx([350, 700], abs=5)


def test_a_loud_spell_raises_swings_no_more_than_errors():
    data = np.random.default_rng(0).standard_normal((4000, 3))
    data[2000:2600] *= 8
    lagged = gather(Panel.of(data), 1)
    sizes = Scorer.of(Model(np.zeros((1, 3, 3)), np.zeros(3), np.eye(3)), lagged).sizes(lagged)
    calm, loud = (sizes.swings[rows].mean() / sizes.errors[rows].mean() for rows in (slice(2000), slice(2100, 2600)))
    assert loud == pytest.approx(calm, rel=0.04)
