import numpy as np
import pytest
from scipy.signal import lfilter

import tvnets


def test_a_break_in_one_series_is_dated_although_it_has_no_correlations():
    data = np.random.default_rng(0).standard_normal((100, 1))
    data[50:] *= 30
    assert tvnets.segment(data).breaks["row"].tolist() == [50]


def test_the_end_of_a_standstill_is_dated_to_the_row():
    steps = np.random.default_rng(1).standard_normal((900, 4))
    steps[:400, 0] *= 0.05
    steps[400:450, 0] = 0
    assert tvnets.segment(steps.cumsum(axis=0)).breaks["row"].iloc[-1] == pytest.approx(450, abs=2)


def test_a_series_that_falls_quiet_soon_after_a_crisis_began_gets_its_own_date():
    errors = []
    for random in map(np.random.default_rng, range(60)):
        volatility = np.exp(lfilter([0.05], [1, -0.99], random.standard_normal((1000, 10)), axis=0))
        data = random.standard_normal((1000, 10)) * volatility
        data[500:] += 1.5 * random.standard_normal((500, 1)) * volatility[500:]
        data[600:, 2] *= 0.15
        errors.append(np.abs(tvnets.segment(data).breaks["row"] - 600).min())
    assert np.mean(np.array(errors) <= 10) >= 0.85


def test_a_resonance_is_dated_where_it_began_and_not_where_its_swings_have_built_up():
    calm = np.multiply.outer([1.13, -0.49], np.eye(6))
    ringing = calm.copy()
    ringing[:, 0, 0], ringing[0, 1:4, 0] = (1.77, -0.9), 0.3
    models = [tvnets.simulate.Model(coef, np.zeros(6), np.eye(6)) for coef in (calm, ringing)]
    found = [tvnets.segment(tvnets.simulate.run(models, 2400, [1500], random_state=k).data).breaks for k in range(10)]
    assert sum(((each["earliest"] <= 1500) & (each["latest"] >= 1500)).any() for each in found) >= 9
