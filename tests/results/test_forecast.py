"""Predictions, forecasts and imputation, against statsmodels and known truth."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

import tvnets
from tvnets import DataError, simulate
from tvnets.results.future import future_times

ROWS = 1200
VALUES = simulate.stationary(4, ROWS + 48, 2, random_state=1000).data + np.array([5, -3, 0, 40])
FRAME = pd.DataFrame(VALUES[:ROWS], pd.bdate_range("2015-01-01", periods=ROWS), list("abcd"))
PRICES = 30 * np.exp(0.01 * (FRAME - FRAME.mean()).cumsum())


def wide(forecast, column="mean"):
    return forecast[column].to_numpy().reshape(forecast["time"].nunique(), -1)


def test_least_squares_agrees_with_statsmodels():
    network, theirs = tvnets.fit(FRAME, lags=2, method="ols"), VAR(VALUES[:ROWS]).fit(2)
    forecast = network.forecast(6)
    for column, expected in zip(
        ("mean", "low", "high"), theirs.forecast_interval(VALUES[ROWS - 2 : ROWS], 6), strict=True
    ):
        np.testing.assert_allclose(wide(forecast, column), expected, atol=1e-8)
    predicted = network.predict(FRAME)
    assert predicted[:2].isna().all().all()
    np.testing.assert_allclose(predicted[2:], theirs.fittedvalues, atol=1e-8)
    pd.testing.assert_frame_equal(network.forecast(6, FRAME[FRAME.columns[::-1]]), forecast)


@pytest.mark.parametrize("form", ["log", "diff", "log-diff", "diff2", "log-diff2", "pct-diff"])
def test_each_form_comes_back_in_the_users_units(form):
    network = tvnets.fit(PRICES, lags=2, transform=form)
    predicted = network.predict(PRICES)
    assert 0.003 < np.nanstd(predicted / PRICES) < 0.02
    np.testing.assert_allclose(wide(network.forecast(3, PRICES[:-1]))[0], predicted.iloc[-1])
    holes = PRICES.copy()
    holes.iloc[500:503, 1] = holes.iloc[:2, 2] = holes.iloc[-1, 3] = np.nan
    filled = network.impute(holes)
    pd.testing.assert_frame_equal(filled.where(holes.notna()), holes, check_freq=False)
    np.testing.assert_allclose(filled, PRICES, rtol=0.06)


@pytest.mark.parametrize("noise", ["gaussian", "heavy"])
def test_intervals_cover_prices_and_their_total(noise):
    returns = simulate.stationary(4, 4000, noise=noise, random_state=1001).data
    prices = 30 * np.exp(0.004 * (returns - returns.mean(axis=0)).cumsum(axis=0))
    prices = np.column_stack([prices, prices[:, :3].sum(axis=1)])
    network, covered = tvnets.fit(prices), []
    assert list(network.context.kept) == [0, 1, 2, 3]
    for row in range(100, 3990, 20):
        forecast, truth = network.forecast(10, prices[row - 20 : row]), prices[row : row + 10]
        covered.append((wide(forecast, "low") < truth) & (truth < wide(forecast, "high")))
    np.testing.assert_allclose(wide(forecast)[:, :3].sum(axis=1), wide(forecast)[:, 4])
    np.testing.assert_allclose(np.mean(covered, axis=(0, 1)), 0.95, atol=0.03)


def test_series_set_aside_are_forecast_too(tmp_path):
    network = tvnets.fit(FRAME.assign(flat=7.0, twin=1 - 2 * FRAME.b, blank=np.nan))
    forecast = network.forecast(3)
    np.testing.assert_allclose(wide(forecast, "high")[:, 5], 1 - 2 * wide(forecast, "low")[:, 1])
    np.testing.assert_array_equal(wide(forecast, "low")[:, [4, 6]], [[7, np.nan]] * 3)
    network.save(tmp_path / "network.npz")
    pd.testing.assert_frame_equal(tvnets.load(tmp_path / "network.npz").forecast(3), forecast)


@pytest.mark.parametrize("dated", [False, True])
def test_trends_and_cycles_carry_on(dated):
    time = np.arange(len(VALUES))[:, None]
    data = VALUES + 20 * np.sin(2 * np.pi * time / 24 + np.arange(4)) + 0.02 * time
    data = pd.DataFrame(data, pd.date_range("2021", periods=len(data), freq="h")) if dated else data
    network = tvnets.fit(data[:ROWS])
    assert np.std(wide(network.forecast(48)) - np.asarray(data[ROWS:])) < 2
    plain = tvnets.fit(VALUES[:ROWS])
    for part in (slice(ROWS), slice(ROWS, None), slice(407, 500)):
        errors = np.asarray(network.predict(data[part]) - data[part])
        assert np.nanmean((errors - plain.predict(VALUES[part]) + VALUES[part]) ** 2) < 0.05


def test_recordings_come_back_as_they_came_at_their_own_levels():
    trials = (
        VALUES[:ROWS].reshape(6, -1, 4) + 10 * np.arange(6)[:, None, None] + 5 * np.sin(np.arange(200) / 3)[:, None]
    )
    network = tvnets.fit(trials)
    assert np.nanmean((network.predict(trials) - trials)[:, 20:] ** 2) < 1.6
    assert np.abs(wide(network.forecast(5)) - trials[-1].mean(axis=0)).max() < 5
    parts = network.predict([trials[0], trials[3, :50]])
    assert [part.shape for part in parts] == [(200, 4), (50, 4)]


def test_a_prediction_uses_no_later_row():
    runs = [run + 10 * k for k, run in enumerate(np.split(VALUES[:ROWS], 4))]
    network, changed = tvnets.fit(runs), runs[1].copy()
    changed[100:] *= 50
    np.testing.assert_allclose(network.predict(changed)[:101], network.predict(runs[1])[:101])


def test_a_missing_cell_blanks_only_the_predictions_that_need_it():
    network, holes = tvnets.fit(FRAME, lags=1), FRAME.copy()
    holes.iloc[50, 0] = np.nan
    assert list(network.predict(holes).iloc[51].isna()) == list(network.coef[0, :, 0] != 0)


def test_imputation_beats_interpolation():
    holes = FRAME.mask(np.random.default_rng(1002).random(FRAME.shape) < 0.1)
    filled = tvnets.fit(holes).impute(holes[::-1])
    assert filled.index.equals(FRAME.index[::-1])
    assert ((filled - FRAME) ** 2).sum().sum() < 0.8 * ((holes.interpolate() - FRAME) ** 2).sum().sum()


@pytest.mark.parametrize("rule", ["D", "B", "W-FRI", "MS", "ME", "BME", "QS", "YE", "15min"])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_dates_carry_on_despite_a_missing_one(rule, zone):
    dates = pd.date_range("1950", periods=126, freq=rule, tz=zone)
    assert list(future_times(dates[:120].delete(115), 6, 119)) == list(dates[120:])


@pytest.mark.parametrize(
    "labels",
    [
        pd.period_range("2000", periods=13, freq="Q"),
        pd.timedelta_range(0, periods=13, freq="4ms"),
        pd.Index(np.arange(13) * 0.5),
        pd.Index(np.arange(1990, 2003)),
    ],
)
def test_other_clocks_carry_on(labels):
    assert list(future_times(labels[:10], 3, 10)) == list(labels[10:])


def test_bad_requests_are_refused():
    network = tvnets.fit(FRAME, lags=2)
    for ask, message in [
        (lambda: network.forecast(0), "steps"),
        (lambda: network.forecast(10**12), "fewer"),
        (lambda: network.forecast(1, FRAME[:1]), "last 2 rows"),
        (lambda: network.predict(FRAME.drop(columns="c")), "no series 'c'"),
        (lambda: network.impute(VALUES[:, :3]), "3 series"),
    ]:
        with pytest.raises(DataError, match=message):
            ask()
