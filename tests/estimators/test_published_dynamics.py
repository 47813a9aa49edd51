"""The TVP-VAR against a literal transcription, and the quantile VAR against a linear programme."""

import numpy as np
import pytest
from scipy.optimize import linprog

import tvnets
from tvnets.solvers.roots import moduli

DATA = tvnets.simulate.stationary(3, 260, 2, random_state=1000).data * [1, 10, 0.1] + [5, 0, -3]


def lagged(data, lags):
    return np.hstack([data[lags - back : -back] for back in range(1, lags + 1)])


def filtered(data, lags, slow, fast):
    """Each row's coefficients and covariance, and whether its update was refused."""
    n, x = data.shape[1], data - data.mean(axis=0)
    design = np.column_stack([lagged(data, lags), np.ones(len(data) - lags)])
    fit = np.linalg.lstsq(design, data[lags:])[0]
    errors = data[lags:] - design @ fit
    noise, variance = errors.T @ errors / len(errors), np.kron(np.eye(n), np.linalg.inv(design.T @ design)[:-1, :-1])
    state = proposed = shown = fit[:-1].T.ravel()
    for t in range(len(data)):
        z, refused = np.kron(np.eye(n), lagged(x, lags)[max(t - lags, 0)]), False
        if t:
            error = x[t] - z @ proposed if t > lags else 0.1**0.5 * x[t]
            noise = fast * noise + (1 - fast) * np.outer(error, error)
        if t >= lags:
            variance = (variance + variance.T) / 2 / (slow if t > lags else 1)
            gain = variance @ z.T @ np.linalg.inv(noise + z @ variance @ z.T)
            proposed, variance = state + gain @ (x[t] - z @ state), variance - gain @ z @ variance
            refused = moduli(proposed.reshape(n, lags, n).swapaxes(0, 1))[0] > 1
            state, shown = (0.99 * state, shown) if refused else (proposed, proposed)
        yield shown.reshape(n, lags, n).swapaxes(0, 1), noise, refused


@pytest.mark.parametrize("walks", [False, True])
def test_the_tvp_var_follows_its_published_steps(walks):
    data = (DATA - DATA.mean(axis=0)).cumsum(axis=0) if walks else DATA
    history = tvnets.smooth(data, method="tvp-var", lags=2, forgetting=(0.97, 0.95), transform="none")
    coefs, noises, refused = zip(*filtered(data, 2, 0.97, 0.95), strict=True)
    assert any(refused) == walks and history.rows.tolist() == list(range(len(data)))
    np.testing.assert_allclose([network.coef for network in history.networks], coefs, atol=1e-6)
    np.testing.assert_allclose([network.dynamics.covariance for network in history.networks], noises, atol=1e-6)


def loss(errors, quantile):
    return (errors * (quantile - (errors < 0))).sum(axis=0)


def least_loss(data, lags, quantile):
    design = np.column_stack([lagged(data, lags), np.ones(len(data) - lags)])
    duals = (
        linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(quantile - 1, quantile))
        for y in data[lags:].T
    )
    return [-dual.fun for dual in duals]


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("data", [DATA, np.round(DATA / [1, 10, 0.1])], ids=["continuous", "tied"])
def test_the_quantile_var_reaches_the_minimum_in_every_window(data, quantile):
    options = {"method": "quantile", "quantile": quantile, "lags": 2, "transform": "none"}
    rolling = tvnets.smooth(data, window=100, **options)
    cases = [(tvnets.fit(data, **options), data), *((rolling.at(row=k), data[k - 99 : k + 1]) for k in (99, 170, 259))]
    for network, rows in cases:
        errors = rows[2:] - network.intercept - lagged(rows, 2) @ np.hstack(network.coef).T
        np.testing.assert_allclose(loss(errors, quantile), least_loss(rows, 2, quantile), rtol=1e-7)
        np.testing.assert_allclose(network.dynamics.covariance, errors.T @ errors / len(errors), atol=1e-9)


@pytest.mark.parametrize("quantile", [0.1, 0.5])
def test_the_quantile_vars_tests_keep_their_level(quantile):
    data = np.random.default_rng(1001).standard_normal((1500, 20))
    p_values = tvnets.fit(data, method="quantile", quantile=quantile, lags=1).edges()["p_value"]
    assert 0.025 < (p_values < 0.05).mean() < 0.085


@pytest.mark.parametrize("options", [{"method": "tvp-var"}, {"method": "quantile", "window": 100}])
def test_gaps_steps_and_saving(options, tmp_path):
    data = DATA.copy()
    data[50:53, 1] = np.nan
    history = tvnets.smooth(data, every=20, **options)
    totals = history.connectedness()["total"]
    np.testing.assert_allclose(totals, tvnets.smooth(DATA, every=20, **options).connectedness()["total"], atol=5)
    history.save(tmp_path / "history.npz")
    assert tvnets.load(tmp_path / "history.npz").connectedness()["total"].equals(totals)
    with pytest.raises(tvnets.DataError, match="no intervals"):
        history.connectedness(interval=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": 0.1}, 'option of method="quantile"'),
        ({"forgetting": (0.9, 0.9)}, 'option of method="tvp-var"'),
        ({"method": "quantile"}, "needs a trailing window"),
        ({"method": "quantile", "window": 100, "quantile": 1}, "quantile"),
        ({"method": "tvp-var", "window": 100}, "no window"),
        ({"method": "tvp-var", "forgetting": 0.99}, "two numbers"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tvnets.DataError, match=message):
        tvnets.smooth(DATA, **options)
