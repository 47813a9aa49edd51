"""Intervals and tests, against the simulated truth."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import tvnets
from tvnets import simulate
from tvnets.core.false_discovery import discoveries
from tvnets.core.model import Model
from tvnets.results import stack
from tvnets.results.significance import p_value


def partial(precision):
    root = np.sqrt(precision.diagonal())
    return 2 * np.eye(len(root)) - precision / np.outer(root, root)


def truths(model):
    b = np.eye(model.n_series) - model.coef.sum(axis=0)
    long_run = partial(b.T @ model.precision @ b)
    return {"granger": model.coef.sum(axis=0), "contemporaneous": partial(model.precision), "long_run": long_run}


@pytest.fixture(scope="module", params=["subset", "ols"])
def fits(request):
    runs = [simulate.stationary(10, 1500, 1, random_state=seed) for seed in range(1000, 1080)]
    return [(tvnets.fit(run.data, method=request.param, lags=1, transform="none"), truths(run.truth)) for run in runs]


def test_matrices_follow_their_formulas(fits):
    network = fits[0][0]
    for kind, expected in truths(network.estimate.model).items():
        np.testing.assert_allclose(getattr(network, kind), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["granger", "contemporaneous", "long_run"])
def test_intervals_cover(fits, kind):
    covered = []
    for network, truth in fits:
        edges = network.edges(kind)
        weight = truth[kind][edges["target"], edges["source"]]
        covered += list(((edges["low"] <= weight) & (weight <= edges["high"]))[weight != 0])
    assert len(covered) > 300
    assert 0.92 < np.mean(covered) < 0.98


def test_long_run_test_holds_its_level_and_its_false_discovery_rate(fits):
    rejected, false, found = [], [], []
    for network, truth in fits:
        absent = truth["long_run"] == 0
        rejected += list(network.p_values("long_run").to_numpy()[absent] < 0.05)
        edges = network.edges("long_run")
        false.append(absent[edges["target"], edges["source"]].mean())
        found.append(len(edges) / np.triu(~absent, 1).sum())
    assert np.mean(rejected) < 0.07
    assert np.mean(false) < 0.05
    assert np.mean(found) > 0.6


def test_origins_add_up_and_vanish_without_their_network(fits):
    origins = fits[0][0].long_run_origins()
    np.testing.assert_allclose(origins[["granger", "contemporaneous", "joint"]].sum(axis=1), origins["weight"])
    still = tvnets.fit(simulate.stationary(8, 800, 0, random_state=1000).data, lags=0).long_run_origins()
    assert len(still)
    np.testing.assert_allclose(still["contemporaneous"], still["weight"])
    np.testing.assert_allclose(still[["granger", "joint"]], 0, atol=1e-15)


def test_long_run_edges_do_not_depend_on_units_or_order():
    data = simulate.stationary(8, 900, 2, random_state=1001).data
    plain = tvnets.fit(data, lags=2, transform="none").p_values("long_run").to_numpy()
    other = tvnets.fit((data * np.logspace(-9, 9, 8))[:, ::-1], lags=2, transform="none").p_values("long_run")
    np.testing.assert_allclose(np.log(other.to_numpy()[::-1, ::-1]), np.log(plain), rtol=1e-5, atol=1e-8)


def test_step_up_rule_agrees_with_statsmodels():
    p_values = np.random.default_rng(1000).random(200) ** 4
    expected = multipletests(p_values, 0.05, "fdr_bh")[0]
    assert 0 < expected.sum() < 200
    np.testing.assert_array_equal(discoveries(p_values, 200, 0.05), expected)
    both = discoveries(np.tile(p_values, 2), 200, np.array([0.3, 0.05]), np.repeat([0, 1], 200))
    np.testing.assert_array_equal(both, [*multipletests(p_values, 0.3, "fdr_bh")[0], *expected])


def test_sparse_products_equal_dense_ones(monkeypatch):
    series = tvnets.smooth(simulate.stationary(6, 400, 2, random_state=1000).data, window=300, lags=2)
    dense = series.edges("long_run"), series.connectedness()
    monkeypatch.setattr(stack, "SPARSE_SERIES", 0)
    monkeypatch.setattr(stack, "SPARSE_SHARE", 1)
    pd.testing.assert_frame_equal(series.edges("long_run"), dense[0])
    pd.testing.assert_frame_equal(series.connectedness(), dense[1])


def test_p_values_keep_their_order_past_underflow():
    p_values = p_value(np.logspace(0, 9, 500), 3)
    assert (np.diff(p_values) < 0).all()
    assert p_values[-1] > 0


def test_contemporaneous_intervals_agree_with_their_tests():
    """Along a tight chain, a sparse graph knows its weights better than 1/√rows."""
    precision = np.eye(40) - 0.49 * (np.eye(40, k=1) + np.eye(40, k=-1))
    run = simulate.run([Model(np.zeros((0, 40, 40)), np.zeros(40), precision)], 1000, random_state=1000)
    edges = tvnets.fit(run.data, lags=0).edges("contemporaneous")
    assert (np.arctanh(edges["high"]) - np.arctanh(edges["low"])).median() < 0.85 * 2 * 1.96 / np.sqrt(1000)
    assert ((edges["low"] < 0.49) & (edges["high"] > 0.49)).mean() > 0.85
    assert ((edges["low"] * edges["high"] > 0) == (edges["p_value"] < 0.05)).all()
