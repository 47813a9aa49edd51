"""Recordings that come with a sampling rate."""

import numpy as np
import pytest

import tvnets

DATA = tvnets.simulate.stationary(3, 600, random_state=1000).data


@pytest.mark.parametrize("rate", [0.5, 300, 1017.25])
def test_the_rate_stays_with_the_result(rate, tmp_path):
    tvnets.fit([DATA[:200], DATA[200:]], lags=1, read_options={"rate": rate}).save(tmp_path / "result.npz")
    assert tvnets.load(tmp_path / "result.npz").context.sampling_rate == rate
    assert tvnets.fit(np.array(DATA), lags=1).context.sampling_rate is None
