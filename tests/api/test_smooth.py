import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

import tvnets
from tvnets import DataError, simulate
from tvnets.data.panel import Panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver
from tvnets.fitting.passes import gather
from tvnets.fitting.rolling import window_moments
from tvnets.simulate import nmsd


def error(history, simulation):
    rows = range(500, len(simulation.data), 100)
    return np.mean([nmsd(history.at(row=row).coef, simulation.at(row).coef) for row in rows])


def test_drift_is_followed_better_than_by_one_fit_or_by_looking_back():
    simulation = simulate.drifting(12, 4000, random_state=1)
    constant = tvnets.fit(simulation.data).coef
    smoothed = error(tvnets.smooth(simulation.data), simulation)
    assert smoothed < error(tvnets.track(simulation.data), simulation)
    assert smoothed < 0.5 * np.mean([nmsd(constant, simulation.at(row).coef) for row in range(500, 4000, 100)])


def test_cross_validation_widens_the_kernel_when_nothing_drifts():
    def chosen(simulation):
        return tvnets.KernelSmoothed(tvnets.SubsetVAR(1)).fit(simulation.data).bandwidth_

    assert chosen(simulate.stationary(10, 3000, random_state=2)) > 2 * chosen(simulate.drifting(10, 3000, turns=3))


@pytest.mark.parametrize(("n", "rows", "window", "every"), [(3, 400, 80, None), (30, 12_000, 1500, 190)])
def test_a_window_of_least_squares_equals_rolling_statsmodels(n, rows, window, every):
    values = simulate.stationary(n, rows, 2, random_state=3).data + 50
    history = tvnets.smooth(values, method="ols", window=window, lags=2, every=every)
    assert (history.rows[0], history.rows[-1]) == (window - 1, rows - 1)
    for row in history.rows[:: 1 if every else 17]:
        ours, theirs = history.at(row=row), VAR(values[row - window + 1 : row + 1]).fit(2)
        np.testing.assert_allclose(ours.coef, theirs.coefs, atol=1e-8)
        np.testing.assert_allclose(np.linalg.inv(ours.precision), theirs.sigma_u, atol=1e-8)


def test_a_window_given_as_a_duration_holds_the_rows_that_pandas_would():
    frame = pd.DataFrame(simulate.stationary(3, 300).data, pd.bdate_range("2020-01-01", periods=300))
    day = frame.index[211]
    ours = tvnets.smooth(frame, method="ols", window="100D", lags=1).at(day)
    inside = frame[(frame.index > day - pd.Timedelta("100D")) & (frame.index <= day)]
    np.testing.assert_allclose(ours.coef, VAR(inside.to_numpy()).fit(1).coefs, atol=1e-9)


def test_the_kernel_weighs_rows_by_time_and_not_by_position():
    random = np.random.default_rng(4)
    days = np.cumsum(np.where(np.arange(900) < 450, 1, 3))
    values = random.standard_normal((900, 3))
    values[450:, 1] += values[450:, 0]
    frame = pd.DataFrame(values, pd.Timestamp("2000-01-01") + pd.to_timedelta(days, "D"))
    history = tvnets.smooth(frame, method="ols", lags=0, bandwidth="300D", every=1)
    weights = np.maximum(1 - ((days - days[449]) / 300) ** 2, 0)
    expected = np.linalg.inv(np.cov(values.T, aweights=weights))
    np.testing.assert_allclose(history.at(row=449).precision, expected, atol=0.03)


@pytest.mark.parametrize("bandwidth", ["auto", 120])
@pytest.mark.parametrize("gaps", [[], [1000], [1], [500, 1000, 1500], [1008, 1011]])
def test_an_edge_that_comes_and_goes_is_followed_whatever_the_gaps_in_time(gaps, bandwidth):
    rows = np.arange(2000)
    values, weight = np.random.default_rng(1006).standard_normal((2000, 4)), 0.7 * np.sin(rows * 2 * np.pi / 1000)
    values[1:, 1] += weight[1:] * values[:-1, 0]
    seconds = rows + 30 * 86_400 * np.searchsorted(gaps, rows, "right")
    history = tvnets.smooth(pd.DataFrame(values, pd.to_datetime(seconds, unit="s")), bandwidth=bandwidth)
    found = [history.at(row=row).coef[0, 1, 0] for row in rows[::20]]
    assert np.sqrt(np.mean((found - weight[::20]) ** 2)) < 0.2  # one constant network gives 0.49


def test_a_turbulent_spell_keeps_its_own_noise_level():
    values = simulate.stationary(10, 3000, random_state=5).data * np.where(np.arange(3000) < 1500, 1, 4)[:, None]
    history = tvnets.smooth(values, bandwidth=400)
    ratio = history.at(row=600).precision.diagonal() / history.at(row=2400).precision.diagonal()
    assert np.median(ratio) == pytest.approx(16, rel=0.2)


@pytest.mark.parametrize(
    "method", ["lasso", "nets", "group-lasso", "graphical-lasso", "space", "neighborhood", "partial-correlation"]
)
def test_every_method_can_be_smoothed(method):
    simulation = simulate.drifting(6, 2000, 1 if method in ("lasso", "nets", "group-lasso") else 0, random_state=6)
    middle = tvnets.smooth(simulation.data, method=method, every=200).at(row=100)
    assert simulate.edge_f1(middle.precision, simulation.at(100).precision) > 0.6


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": 50, "bandwidth": 50}, "not both"),
        ({"window": 500}, "longer than"),
        ({"window": 4}, "too short"),
        ({"bandwidth": "20D"}, "no dates"),
        ({"bandwidth": -3}, "bandwidth"),
        ({"bandwidth": 1}, "too few rows"),
        ({"kernel": "square"}, "kernel"),
    ],
)
def test_an_impossible_length_is_named(options, words):
    with pytest.raises(DataError, match=words):
        tvnets.smooth(simulate.stationary(3, 200).data, **options)


def test_moving_windows_equal_windows_summed_afresh_with_weights_and_gaps():
    values = simulate.stationary(4, 500, 2, noise="heavy", random_state=7).data
    panel = Panel.of(
        np.where(np.random.default_rng(0).random(values.shape) < 0.05, np.nan, values), np.arange(500) % 170
    )
    working, stops = fit_em(panel, 2, default_solver(0.05)).working, np.arange(100, 501, 7)
    lines = gather(panel, 2, working)
    found = [batch[k] for batch in window_moments(panel, 2, working, stops - 90, stops) for k in range(len(batch))]
    for moments, stop in zip(found, stops, strict=True):
        window = lines.between(stop - 90, stop)
        expected = window.moments()
        np.testing.assert_allclose(moments.scatter, expected.scatter * np.divide(*window.noise()), atol=1e-9)
        np.testing.assert_allclose(moments.mean, expected.mean, atol=1e-12)
        assert moments.rows == pytest.approx(expected.rows)


def test_a_series_that_is_flat_in_one_window_is_an_error_for_least_squares():
    values = simulate.stationary(3, 400).data.copy()
    values[150:260, 1] = 0.3
    with pytest.raises(DataError, match="no unique solution"):
        tvnets.smooth(values, method="ols", window=60, lags=1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_least_squares_refuses_a_flat_window_without_a_warning(seed):
    data = np.random.default_rng(seed).standard_normal((400, 3))
    data[100:200, 0] = 0.0
    with pytest.raises(tvnets.DataError, match="constant"):
        tvnets.smooth(data, method="ols", window=30, lags=1)
