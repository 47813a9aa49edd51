"""Lags follow the clock."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets.data.clock import count_valid_lags

RNG = np.random.default_rng(1020)
HOURS, DAYS = pd.date_range("2024", periods=2400, freq="h"), pd.date_range("2001", periods=2400)
KEPT = {
    "absent at random": (HOURS, RNG.random(2400) > 0.4),
    "most absent": (HOURS, RNG.random(2400) > 0.65),
    "a diary's nights": (HOURS, (HOURS.hour >= 9) & (HOURS.hour < 14)),
    "a diary's missed days": (DAYS, RNG.random(2400) > 0.2),
    "winters": (pd.date_range("1900", periods=2400, freq="MS"), np.arange(2400) % 12 < 3),
    "month ends": (pd.date_range("1900", periods=2400, freq="BME"), RNG.random(2400) > 0.1),
    "a jittering clock": (pd.Index(np.arange(2400) + RNG.normal(0, 0.03, 2400)), RNG.random(2400) > 0.1),
}


def gaps(times):
    return np.flatnonzero(count_valid_lags(times, np.zeros(1, int)) == 0)[1:]


def chain(rows):
    data = np.random.default_rng(1021).standard_normal((rows, 4))
    for t in range(1, rows):
        data[t] += 0.5 * data[t - 1] + 0.35 * np.r_[0, data[t - 1, :2], 0]
    return data


@pytest.mark.parametrize("name", KEPT)
def test_every_absent_row_is_a_gap(name):
    times, kept = KEPT[name]
    np.testing.assert_array_equal(gaps(times[kept]), np.flatnonzero(np.diff(np.flatnonzero(kept)) > 1) + 1)


def test_nights_are_gaps_between_beeps_at_random_times():
    beeps = (24 * np.arange(200)[:, None] + 2 * (np.arange(5) + np.random.default_rng(1022).random((200, 5)))).ravel()
    found = gaps(pd.Index(beeps))
    assert np.isin(np.arange(5, 1000, 5), found).all()
    assert len(found) < 200 + 0.05 * 800


def test_irregular_times_and_holidays_make_no_gaps():
    rng = np.random.default_rng(1023)
    assert len(gaps(pd.Index(np.cumsum(rng.exponential(size=2000))))) < 2
    assert not len(gaps(pd.bdate_range("2001", periods=2000)[rng.random(2000) > 0.06]))


@pytest.mark.parametrize("verb", [tvnets.fit, lambda data: tvnets.track(data).networks[-1]])
def test_absent_rows_leave_the_coefficients_of_one_step(verb):
    frame = pd.DataFrame(chain(2400), HOURS)[KEPT["absent at random"][1]]
    network = verb(frame)
    assert sorted(network.edges()[["source", "target"]].to_numpy().tolist()) == [[0, 1], [1, 2]]
    assert network.coef[0].diagonal().mean() == pytest.approx(0.5, abs=0.05)


def test_walks_are_differenced_though_gaps_come_every_few_rows():
    walks = pd.DataFrame(np.cumsum(np.random.default_rng(1024).standard_normal((2400, 5)), axis=0), HOURS)
    assert set(dict(tvnets.fit(walks[KEPT["absent at random"][1]]).transforms).values()) == {"diff"}


def test_a_forecast_can_start_just_after_a_gap():
    frame = pd.DataFrame(chain(600), HOURS[:600]).drop(HOURS[598])
    for forecast in (
        tvnets.fit(frame, lags=2).forecast(1, frame),
        tvnets.Tracker(2).partial_fit(frame).network_.forecast(1),
    ):
        assert forecast["mean"].iat[3] == pytest.approx(0.5 * frame.iat[-1, 3], abs=0.3)


def test_weekends_are_no_gaps_after_a_join_with_a_longer_monthly_file():
    days = pd.bdate_range("2020", periods=500)
    times = days.union(pd.date_range("1995", days[-1], freq="MS"))
    valid_lags = count_valid_lags(times, np.zeros(1, int))
    assert valid_lags[-1] == np.count_nonzero(times >= days[0]) - 1
    assert not valid_lags[times < days[0]].any()
