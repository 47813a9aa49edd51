"""A row's density in a state, and the rows that a state's network is fitted on."""

import numpy as np
from scipy.stats import multivariate_t

from tvnets import simulate
from tvnets.data.panel import Panel
from tvnets.switching.densities import Equations
from tvnets.switching.labelling import drawn
from tvnets.switching.model import Pooled


def observations(data, model):
    (seen,) = Panel.of(data).map(
        Pooled(Equations(model), np.zeros(model.n_series), np.arange(0), None).observations, model.lags
    )
    return seen


def test_the_odds_of_two_states_are_those_of_t_distributions_of_the_observed_cells():
    made = simulate.jumping(4, 40, lags=0, breaks=1, kind="contemporaneous")
    data = np.where(np.random.default_rng(0).random((40, 4)) < [0, 0.4, 0.4, 0.4], np.nan, made.data)
    first, second = (observations(data, made.truth).under(Equations(model), 5.0).densities for model in made.models)
    expected = [
        [multivariate_t(shape=model.covariance[np.ix_(seen, seen)], df=5).logpdf(row[seen]) for model in made.models]
        for row, seen in zip(data, ~np.isnan(data), strict=True)
    ]
    np.testing.assert_allclose(second - first, np.diff(expected).ravel(), atol=1e-8)


def test_a_gap_is_filled_from_earlier_rows_alone():
    made = simulate.stationary(3, 30, lags=2)
    data, expected = made.data.copy(), made.data.copy()
    data[10:13, 0] = data[11, 1] = np.nan
    for t, j in np.argwhere(np.isnan(data)):
        expected[t, j] = made.truth.stacked[j] @ expected[[t - 1, t - 2]].ravel()
    lagged = observations(data, made.truth).lagged.values
    np.testing.assert_allclose(lagged, np.hstack([expected[2:], expected[1:-1], expected[:-2]]))


def test_rows_are_drawn_as_often_as_their_probabilities_say():
    states = drawn(np.tile([0.7, 0.0, 0.3], (1000, 1)))
    np.testing.assert_allclose(np.bincount(states), [700, 0, 300], atol=2)
