"""Simulated series follow the models that they claim to, by least squares and by eigenvalues."""

import numpy as np
import pytest

from tvnets import simulate
from tvnets.core.errors import DataError
from tvnets.core.model import Model


def least_squares(data, lags):
    past = np.hstack([np.ones((len(data) - lags, 1)), *(data[lags - k : -k] for k in range(1, lags + 1))])
    solution = np.linalg.lstsq(past, data[lags:])[0]
    residuals, n = data[lags:] - past @ solution, data.shape[1]
    return Model(solution[1:].reshape(lags, n, n).transpose(0, 2, 1), solution[0], np.linalg.inv(np.cov(residuals.T)))


def assert_recovered(data, truth, within):
    fitted = least_squares(data, truth.lags)
    for part in ("coef", "intercept", "precision"):
        np.testing.assert_allclose(getattr(fitted, part), getattr(truth, part), atol=within)


@pytest.mark.parametrize("noise", ["gaussian", "heavy", "garch"])
def test_stationary_series_follow_their_model(noise):
    made = simulate.stationary(5, 100_000, lags=2, noise=noise, random_state=1)
    assert made.data.shape == (100_000, 5)
    assert (made.truth.coef.any(axis=0).sum(axis=1) == 3).all()
    assert_recovered(made.data, made.truth, 0.05)
    squares = (made.data[2:] - made.data[1:-1] @ made.truth.coef[0].T - made.data[:-2] @ made.truth.coef[1].T) ** 2
    assert (np.mean(squares[:, 0] ** 2) / np.mean(squares[:, 0]) ** 2 > 3.2) == (noise != "gaussian")
    assert (np.corrcoef(squares[1:].sum(axis=1), squares[:-1].sum(axis=1))[0, 1] > 0.1) == (noise == "garch")


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("granger", "coef"),
        ("lag-order", "coef"),
        ("contemporaneous", "precision"),
        ("scale", "precision"),
        ("level", "intercept"),
    ],
)
def test_a_break_changes_only_what_it_names(kind, part):
    made = simulate.jumping(6, 90_000, breaks=2, kind=kind, changed=0.5, random_state=2)
    assert made.breaks == [30_000, 60_000]
    for row in made.breaks:
        for name in ("coef", "intercept", "precision"):
            assert np.array_equal(getattr(made.at(row - 1), name), getattr(made.at(row), name)) == (name != part)
        assert_recovered(made.data[row : row + 30_000], made.at(row), 0.05)


def test_a_model_takes_over_exactly_at_its_break():
    quiet = [Model(np.zeros((0, 1, 1)), np.array([level]), np.array([[1e12]])) for level in (0.0, 1.0)]
    np.testing.assert_allclose(simulate.run(quiet, 4, [3]).data[:, 0], [0, 0, 0, 1], atol=1e-4)


def test_drift_follows_the_interpolated_model():
    made = simulate.drifting(4, 400_000, turns=1, random_state=3)
    assert simulate.nmsd(made.at(-1).coef, made.truth.coef) > 0.2
    for row in (50_000, 330_000):
        assert_recovered(made.data[row - 10_000 : row + 10_000], made.at(row), 0.05)


@pytest.mark.parametrize("seed", range(5))
def test_crowded_networks_stay_stable_and_definite(seed):
    for model in simulate.jumping(12, 30, lags=3, parents=8, random_state=seed).models:
        companion = np.vstack([model.stacked, np.eye(24, 36)])
        assert np.abs(np.linalg.eigvals(companion)).max() < 0.92
        assert np.linalg.eigvalsh(model.precision)[0] >= 0.2 - 1e-12


def test_edge_sizes():
    assert simulate.stationary(1, 5).data.shape == (5, 1)
    assert simulate.stationary(3, 5, lags=0).truth.lags == 0
    assert np.array_equal(simulate.stationary(3, 5).data, simulate.stationary(3, 5).data)


@pytest.mark.parametrize(
    "options", [{"breaks": [50, 20]}, {"breaks": [100]}, {"kind": "?"}, {"noise": "?"}, {"lags": 0}, {"changed": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(DataError):
        simulate.jumping(3, 100, **options)


def test_measures_on_worked_cases():
    truth = np.array([[[1, 1, 0], [0, 1, 1], [0, 0, 1]]])
    found = np.array([[[0, 1, 1], [0, 0, 0], [0, 0, 0]], [[0, -1, 0], [0, 0, 0], [0, 0, 0]]])
    assert simulate.edge_f1(found, truth) == 0.5
    assert simulate.edge_f1(np.eye(3), np.zeros((3, 3))) == 1
    assert simulate.nmsd(found, truth) == 6 / 5
    assert simulate.nmse([np.nan, 1, 1], [9, 1, 2]) == 1 / 5
    assert simulate.break_f1([98, 101, 300], [100, 200]) == 2 / 5
    assert simulate.break_f1([90, 109], [100, 118], margin=10) == 1


def test_switching_moves_among_its_states_with_that_mean_stay():
    made = simulate.switching(4, 30_000, n_states=3, mean_stay=50)
    assert (np.flatnonzero(np.diff(made.labels)) + 1).tolist() == made.breaks
    assert 30_000 / len(made.models) == pytest.approx(50, rel=0.1)
    for state in range(3):
        rows = np.flatnonzero(made.labels[1:] == state) + 1
        coef = np.linalg.lstsq(made.data[rows - 1], made.data[rows])[0].T
        np.testing.assert_allclose(coef, made.at(int(rows[0])).coef[0], atol=0.04)
