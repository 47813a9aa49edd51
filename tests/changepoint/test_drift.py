"""The Kalman recursions against dense generalised least squares."""

import numpy as np
import pytest

from tvnets.changepoint import drift, kalman
from tvnets.changepoint.bins import Binned

BINS, MEMBERS, COLUMNS = 12, 2, 5
MODELS = [(1.0, 0.0), (3.0, 0.4), (48.0, 2.0), (768.0, 300.0)]  # timescales and variances
SHAPES = [kalman.Shape(ramp, stays) for ramp in (0, 2, 4) for stays in (True, False)]
GRID = drift.DriftModels(*np.array(MODELS).T.copy(), np.zeros(len(MODELS)))


@pytest.fixture(params=["equal", "unequal", "gaps", "scaled", "merged", "everything"])
def case(request):
    rng, shape = np.random.default_rng(0), (BINS, COLUMNS)
    weights, scales, lengths = np.full(shape, 6.0), np.ones(shape), np.ones(BINS)
    if request.param != "equal":
        weights = rng.uniform(0.5, 16, shape)
    if request.param in ("gaps", "everything"):
        weights[:2, 0] = weights[4:7, 1] = weights[-1, 2] = 0
    if request.param in ("scaled", "everything"):
        scales = rng.lognormal(size=shape)
    if request.param in ("merged", "everything"):
        lengths[:6] = 16, 8, 4, 4, 2, 2
    return Binned.of(3 + rng.standard_normal((BINS, MEMBERS, COLUMNS)), weights, scales), lengths


def stationary_covariance(lengths, timescale):
    """A merged bin averages the drift from its first usual bin to its last. Bins correlate as their middles do."""
    points = (np.arange(500) + 0.5) / 500
    shares = [np.exp(-np.abs(points - points[:, None]) * (length - 1) / timescale).mean() for length in lengths]
    middles = lengths.cumsum() - lengths / 2
    return np.sqrt(np.outer(shares, shares)) * np.exp(-np.abs(middles - middles[:, None]) / timescale)


def dense(binned, stationary, variance, column):
    """The matrix of the residual sum of squares once the constant is fitted, and the restricted log determinant."""
    weights, root = binned.weights[:, column].astype(float), np.linalg.cholesky(stationary)
    seen = np.ix_(weights > 0, weights > 0)
    covariance = (variance * (root * binned.drift_scales[:, column]) @ root.T)[seen] + np.diag(1 / weights[weights > 0])
    inverse = np.zeros((BINS, BINS))
    inverse[seen] = np.linalg.inv(covariance)
    # The weights' own determinant is the same in every model, and is left out.
    determinant = np.linalg.slogdet(covariance)[1] + np.log(weights[weights > 0]).sum() + np.log(inverse.sum())
    return inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum(), determinant


def regressors(shape, stationary):
    """A row for each place. A ramp is centred on its place, and is left out unless a whole bin lies on each side."""
    ramp = shape.ramp
    rows = np.zeros((BINS - 1, BINS))
    for full in range(ramp + 1, BINS):
        row = rows[full - ramp // 2 - 1]
        row[full - ramp : full] = (np.arange(ramp) + 0.5) / ramp
        row[full:] = 1 if shape.stays else stationary[full, full:] / stationary[full, full]
    return rows


def test_likelihoods_are_those_of_generalised_least_squares(case):
    binned, lengths = case
    noise = np.random.default_rng(2).uniform(0.5, 2, (MEMBERS, COLUMNS)).astype(np.float32)
    squares, determinants = kalman.likelihoods(binned, lengths, GRID, noise)
    for k, (timescale, variance) in enumerate(MODELS):
        stationary = stationary_covariance(lengths, timescale)
        for j in range(COLUMNS):
            residual, determinant = dense(binned, stationary, variance, j)
            means = binned.means[:, :, j]
            np.testing.assert_allclose(
                squares[k, j], np.diag(means.T @ residual @ means) @ (1 / noise[:, j]), rtol=1e-4
            )
            np.testing.assert_allclose(determinants[k, j], determinant, rtol=1e-4)


def every_jump(binned, lengths, places=range(BINS - 1)):
    """Shaped as (shapes, places, models, members, columns). The filters fill more than one set of lanes."""
    filters = np.array(np.nonzero(np.ones((len(MODELS), binned.means[0].size))))
    found = kalman.jumps(binned, lengths, GRID, filters, places, SHAPES)
    return [part.reshape(len(SHAPES), len(places), len(MODELS), *binned.means.shape[1:]) for part in found]


def test_jumps_of_every_shape_are_those_of_generalised_least_squares(case):
    binned, lengths = case
    scores, information = every_jump(binned, lengths)
    for k, (timescale, variance) in enumerate(MODELS):
        stationary = stationary_covariance(lengths, timescale)
        for j in range(COLUMNS):
            residual, _ = dense(binned, stationary, variance, j)
            for shape in range(len(SHAPES)):
                x = regressors(SHAPES[shape], stationary)
                np.testing.assert_allclose(scores[shape, :, k, :, j], x @ residual @ binned.means[:, :, j], 1e-4, 1e-4)
                np.testing.assert_allclose(information[shape, :, k, 1, j], np.diag(x @ residual @ x.T), 1e-4, 1e-4)
    np.testing.assert_array_equal(every_jump(binned, lengths, range(3, 7))[0], scores[:, 3:7])


def test_contrasts_are_jumps_without_drift_in_their_window(case):
    binned, lengths = case
    for window, place in [(BINS, 0), (BINS, 7), (3, 1), (3, 5), (3, 9)]:
        first, stop = max(place + 1 - window, 0), place + 1 + window
        expected = every_jump(binned[first:stop], lengths[first:stop], range(place - first, place - first + 1))
        for places in (range(place, BINS - 1), range(BINS - 1)):
            scores, information = kalman.contrasts(binned, window, places)
            np.testing.assert_allclose(scores[place - places.start], expected[0][0, 0, 0], 1e-4, 1e-4)
            np.testing.assert_allclose(information[place - places.start], expected[1][0, 0, 0, 0], 1e-4, 1e-4)


def test_a_jump_with_no_data_before_it_explains_nothing_however_long_the_record():
    random = np.random.default_rng(0)
    weights = np.r_[np.zeros((5, 40)), random.uniform(3, 6, (3000, 40))]
    binned = Binned.of(random.standard_normal(weights.shape), weights)
    filters = np.array(np.nonzero(np.ones((len(MODELS), 40))))
    scores, information = kalman.jumps(binned, np.ones(len(weights)), GRID, filters, range(5))
    assert (scores**2 / (information + 1e-9)).max() < 0.1


def test_a_large_level_costs_no_digits():
    means, ones = np.random.default_rng(3).standard_normal((2000, 1)).round(2), np.ones((1, 1), np.float32)
    near, far = (
        kalman.likelihoods(Binned.of(means + level, np.ones((2000, 1))), np.ones(2000), GRID, ones)[0]
        for level in (0, 5000)
    )
    np.testing.assert_allclose(far, near, rtol=1e-3)


def test_a_column_without_weight_says_nothing():
    binned, lengths = Binned.of(np.random.default_rng(1).standard_normal((BINS, 1)), np.zeros((BINS, 1))), np.ones(BINS)
    for part in (*kalman.likelihoods(binned, lengths, GRID, np.ones((1, 1), np.float32)), *every_jump(binned, lengths)):
        np.testing.assert_array_equal(part, 0)


def test_half_of_the_prior_is_on_no_drift():
    models = drift.DriftModels.grid(100, 6.0, 1.0)
    np.testing.assert_array_equal(np.flatnonzero(models.variances == 0), [0])
    np.testing.assert_allclose(np.exp(models.log_prior).cumsum()[[0, -1]], [0.5, 1])
