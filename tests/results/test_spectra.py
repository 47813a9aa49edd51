"""Spectral Granger causality against closed forms and the time domain."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

import tvnets
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.results.context import Context
from tvnets.solvers.roots import companion


def network_of(coef, covariance):
    n = len(covariance)
    model = Model(np.array(coef), np.zeros(n), np.linalg.inv(covariance))
    return tvnets.Network(Estimate(model, EdgeTests(500.0, *np.zeros((4, n, n)))), Context.plain(range(n)))


def test_two_series_follow_gewekes_closed_form():
    coef, covariance = [[[0.9, 0.1], [0.16, 0.8]], [[-0.5, 0], [-0.2, -0.5]]], np.array([[1, 0.4], [0.4, 0.7]])
    table = network_of(coef, covariance).spectral_granger(17)
    for frequency, found in zip(np.linspace(0, 0.5, 17), table["granger"].to_numpy().reshape(17, 2, 2), strict=True):
        transfer = np.linalg.inv(np.eye(2) - np.tensordot(np.exp(-2j * np.pi * frequency * np.array([1, 2])), coef, 1))
        spectrum = (transfer @ covariance @ transfer.conj().T).real
        for i, j in ((0, 1), (1, 0)):
            caused = (covariance[j, j] - covariance[i, j] ** 2 / covariance[i, i]) * abs(transfer[i, j]) ** 2
            assert found[i, j] == pytest.approx(-np.log(1 - caused / spectrum[i, i]), abs=1e-9)


def test_its_mean_is_the_conditional_measure_in_time():
    random, n, depth = np.random.default_rng(1000), 4, 40
    coef, root = random.normal(0, 0.18, (3, n, n)), np.eye(n) + random.normal(0, 0.2, (n, n))
    coef[:, 2, 0], covariance = 0, root @ root.T
    noise = np.zeros((n * (depth + 1),) * 2)
    noise[:n, :n] = covariance
    joint = solve_discrete_lyapunov(companion(np.pad(coef, ((0, depth - 2), (0, 0), (0, 0)))), noise)
    expected = np.zeros((n, n))
    for source in range(n):
        past = [k for k in range(n, len(joint)) if k % n != source]
        left = joint[:n, :n] - joint[:n, past] @ np.linalg.solve(joint[np.ix_(past, past)], joint[past, :n])
        expected[:, source] = np.log(left.diagonal() / covariance.diagonal()) * (np.arange(n) != source)
    found = network_of(coef, covariance).spectral_granger(bands={"whole": (0, 0.5)})["granger"].to_numpy().reshape(n, n)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    assert found[2, 0] < 1e-12 < found[1, 0]


def test_the_test_finds_the_frequency_without_influence():
    random, rejected = np.random.default_rng(1001), []
    for _ in range(60):
        data = random.standard_normal((400, 2))
        data[3:, 1] += 0.3 * (data[2:-1, 0] + data[:-3, 0])  # this filter is zero at a quarter of a cycle
        table = tvnets.fit(data, lags=3, transform="none").spectral_granger([0.05, 0.25])
        rejected.append(table.query("source != target")["p_value"] < 0.05)
    backward, forward, _, at_the_zero = np.mean(rejected, axis=0)
    assert forward == 1 and at_the_zero < 0.14 and backward < 0.1


@pytest.mark.parametrize(("method", "column"), [("pdc", "pdc"), ("dtf", "dtf"), ("spectral_granger", "granger")])
def test_bands_are_means_in_hertz_with_intervals(method, column):
    made = tvnets.simulate.stationary(3, 1000, 2, random_state=1002)
    measure = getattr(tvnets.fit(made.data, read_options={"rate": 200}), method)
    assert measure(3)["frequency"].unique().tolist() == [0, 50, 100]
    table = measure(bands={"alpha": (8, 12)}, interval=True)
    expected = measure(np.linspace(8, 12, 201))[column].to_numpy().reshape(201, 9).mean(axis=0)
    np.testing.assert_allclose(table[column], expected, atol=1e-3)
    real = getattr(network_of(made.truth.coef, made.truth.covariance), method)(bands={"alpha": (0.04, 0.06)})[column]
    assert real.between(table["low"] - 0.02, table["high"] + 0.02).all()
    assert 0.01 < (table["high"] - table["low"]).max() < 0.5
    with pytest.raises(tvnets.DataError, match="not both"):
        measure([10], bands=[8])
