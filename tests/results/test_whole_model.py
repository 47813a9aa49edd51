"""The whole model against known truths, in every verb."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import tvnets
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.core.own_filter import error_roots
from tvnets.results import residual_store
from tvnets.results.context import Context
from tvnets.solvers.roots import are_stable, moduli


def market(random, n):
    """One common shock, and many small lagged effects."""
    coef = random.normal(0, 0.25 / np.sqrt(n), (1, n, n)) + 0.3 * np.eye(n)
    loadings = random.uniform(0.4, 0.8, n)
    return Model(coef, np.zeros(n), np.linalg.inv(np.outer(loadings, loadings) + np.diag(1 - loadings**2)))


def rows_of(model, rows, random):
    data = random.multivariate_normal(np.zeros(model.n_series), model.covariance, rows + 50)
    for t in range(1, len(data)):
        data[t] += model.coef[0] @ data[t - 1]
    return data[50:]


def network_of(model):
    n = model.n_series
    return tvnets.Network(Estimate(model, EdgeTests(100.0, *np.zeros((4, n, n)))), Context.plain(range(n)))


def error(network, truth):
    return (network.connectedness().table - network_of(truth).connectedness().table).abs().sum(axis=1).mean()


def test_on_a_market_it_beats_the_edges_and_least_squares():
    random = np.random.default_rng(1000)
    truth = market(random, 24)
    data = rows_of(truth, 200, random)
    network, dense = tvnets.fit(data, lags=1), tvnets.fit(data, method="ols", lags=1)
    assert error(network, truth) < min(
        0.9 * error(dense, truth), 0.5 * error(network_of(network.estimate.model), truth)
    )
    misses = [np.linalg.norm(coef - truth.coef) for coef in (network.dynamics.coef, network.coef, dense.coef)]
    assert misses[0] < 0.9 * min(misses[1:])


def test_own_lags_do_not_stand_in_for_a_persistent_market():
    random = np.random.default_rng(1019)
    truth = market(random, 30)
    truth.coef[0] += 0.4 / 30
    found = [tvnets.fit(rows_of(truth, 150, random), lags=1).dynamics.coef[0] for _ in range(4)]
    assert abs((np.mean(found, axis=0) - truth.coef[0]).diagonal().mean()) < 0.05


def test_the_total_of_least_squares_with_few_rows_is_covered():
    made = tvnets.simulate.stationary(30, 150, 1, random_state=1020)
    found = tvnets.fit(made.data, method="ols", lags=1).connectedness(interval=True)
    real = network_of(made.truth).connectedness().total
    assert real - 12 < found.low.total < real < found.total - 10


def test_on_a_sparse_system_it_costs_nothing():
    made = tvnets.simulate.stationary(20, 500, 2, random_state=1001)
    network = tvnets.fit(made.data)
    assert error(network, made.truth) < 1.05 * error(network_of(network.estimate.model), made.truth)
    assert np.count_nonzero(network.coef) < network.dynamics.coef.size == np.count_nonzero(network.dynamics.coef)


def test_a_published_method_is_its_own_whole_model():
    network = tvnets.fit(tvnets.simulate.stationary(4, 300).data, method="ols", lags=1)
    np.testing.assert_array_equal(network.dynamics.coef, network.coef)
    np.testing.assert_allclose(network.dynamics.covariance @ network.precision, np.eye(4), atol=1e-10)


def test_units_offsets_and_order_change_nothing():
    random = np.random.default_rng(1002)
    data, order = rows_of(market(random, 8), 300, random), random.permutation(8)
    units, offsets = 10.0 ** random.integers(-5, 6, 8), random.normal(0, 100, 8)
    first, second = (tvnets.fit(rows, lags=2) for rows in (data, ((data + offsets) * units)[:, order]))
    np.testing.assert_allclose(second.connectedness().table, first.connectedness().table.iloc[order, order], atol=1e-3)
    for column in ("mean", "high"):
        expected = (first.forecast(4)[column].to_numpy().reshape(4, 8) + offsets) * units
        np.testing.assert_allclose(second.forecast(4)[column], expected[:, order].ravel(), rtol=1e-5)


VERBS = {
    "segment": tvnets.segment,
    "smooth": lambda data: tvnets.smooth(data, every=200),
    "kernel": lambda data: tvnets.smooth(data, bandwidth=200, every=200),
    "window": lambda data: tvnets.smooth(data, window=250, every=200),
    "track": lambda data: tvnets.track(data, every=200),
    "no lags": lambda data: tvnets.smooth(data, lags=0, every=200),
}


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_it_and_saves_it(verb, tmp_path):
    random = np.random.default_rng(1003)
    truth = market(random, 16)
    history = VERBS[verb](rows_of(truth, 400, random) + 50)
    last = history.networks[-1]
    assert error(last, truth) < 0.8 * error(network_of(last.estimate.model), truth)
    assert last.forecast(30)["mean"].tail(16).to_numpy() == pytest.approx(50, abs=0.6)
    assert history.connectedness()["total"].iloc[-1] == pytest.approx(last.connectedness().total)
    history.save(tmp_path / "history.npz")
    last.save(tmp_path / "last.npz")
    pd.testing.assert_frame_equal(tvnets.load(tmp_path / "history.npz").connectedness(), history.connectedness())
    loaded = tvnets.load(tmp_path / "last.npz")
    pd.testing.assert_frame_equal(loaded.forecast(3), last.forecast(3))
    pd.testing.assert_frame_equal(loaded.diagnostics().residuals, last.diagnostics().residuals)


def test_smooth_follows_the_strength_of_a_market():
    """No single correlation moves enough to be followed, and one bandwidth for them all is off by 16 points."""
    random = np.random.default_rng(1021)
    strength, loadings = np.exp(0.5 * np.sin(np.arange(2400) / 100)), random.uniform(0.5, 1.1, 20)
    data = random.standard_normal((2400, 20)) + np.outer(strength * random.standard_normal(2400), loadings)
    found = tvnets.smooth(data, lags=0, every=100).connectedness(interval=True).groupby("row").first()
    precisions = (np.linalg.inv(np.eye(20) + size**2 * np.outer(loadings, loadings)) for size in strength[50::100])
    real = pd.Series(
        [network_of(Model(np.zeros((0, 20, 20)), np.zeros(20), p)).connectedness().total for p in precisions],
        found.index,
    )
    assert (found["total"] - real).abs().mean() < 5
    assert real.between(found["total_low"], found["total_high"]).mean() > 0.75


def test_a_long_series_shares_earlier_residuals(monkeypatch):
    data = tvnets.simulate.stationary(4, 2000, random_state=1004).data
    whole = tvnets.track(data, every=16)
    monkeypatch.setattr(residual_store, "MOST_CELLS", 1000)
    thinned = tvnets.track(data, every=16)
    assert len({id(kept) for kept in thinned.store.residuals.items}) < len(thinned) / 4
    assert (thinned.connectedness()["total"] - whole.connectedness()["total"]).abs().mean() < 2


def test_walks_are_stable_and_an_explosion_is_reported():
    random = np.random.default_rng(1005)
    walks = [tvnets.fit(random.standard_normal((120, 3)).cumsum(axis=0), lags=1, transform="none") for _ in range(25)]
    assert any(moduli(network.coef)[0] > 1 for network in walks)
    assert all(moduli(network.dynamics.coef)[0] < 1 and "unstable" not in network.summary() for network in walks)
    bubble = tvnets.SubsetVAR(lags=1).fit(
        rows_of(Model(np.diag([1.03, 0.5])[None], np.zeros(2), np.eye(2)), 150, random)
    )
    assert bubble.network_.diagnostics().roots[0] == pytest.approx(1.03, abs=0.005)
    assert "unstable, with a root of 1.03" in bubble.network_.summary()


@pytest.mark.parametrize("root", [0.5, 0.999, 1.001, 1.2])
def test_the_stability_of_a_large_model(root):
    coef = np.random.default_rng(1006).standard_normal((1, 70, 70))
    assert are_stable(coef[None] * root / moduli(coef)[0])[0] == (root < 1)


@pytest.mark.parametrize(
    "forms", [("none",) * 3, ("diff", "none", "diff"), ("none", "diff", "diff"), ("diff2", "diff", "diff2")]
)
def test_a_sum_responds_as_its_parts_do(forms):
    orders = [{"none": 0, "diff": 1, "diff2": 2}[form] for form in forms]
    frame = pd.DataFrame(tvnets.simulate.stationary(3, 600, random_state=1007).data, columns=["a", "b", "c"])
    for name, order in zip("ab", orders[1:], strict=True):
        frame[name] = np.linalg.matrix_power(np.tri(600), order) @ frame[name]
    frame.insert(0, "sum", frame["a"] + 2 * frame["b"] + 5)
    transform = dict(zip(frame, (*forms, "none"), strict=True))
    network = tvnets.fit(frame, transform=transform, lags=1)
    (aside,) = network.context.recipe.aside
    for method in ("generalized", "cholesky", "isolated"):
        levels = network.impulse_response(6, method, standardize=False)["response"].to_numpy().reshape(7, 4, 4).copy()
        for k, order in enumerate(orders):
            levels[:, k] = np.linalg.matrix_power(np.tri(7), order) @ levels[:, k]
        assert np.abs(levels[:, aside.series]).max() > 0.1
        np.testing.assert_allclose(levels[:, 0], levels[:, 1] + 2 * levels[:, 2], atol=1e-6)
    shares = network.connectedness(periods=[4])
    assert min(shares.from_others.iloc[aside.series], shares.to_others.iloc[aside.series]) > 20
    np.testing.assert_allclose(shares.table.sum(axis=1), 100)
    far = network.impulse_response(6, standardize=False, cumulative=True, interval=True).query("step == 6")
    assert (far["high"] > far["low"]).all()


def test_the_equation_of_a_sum_gives_its_forecast():
    frame = pd.DataFrame(tvnets.simulate.stationary(3, 300, random_state=1008).data + 3)
    frame[3], frame[4] = frame[0] - frame[1] + 5, 7.0
    network = tvnets.fit(frame, lags=1)
    expected = network.dynamics.intercept + network.dynamics.coef[0] @ frame.iloc[-1]
    np.testing.assert_allclose(network.forecast(1)["mean"], expected)


def test_cumulative_responses_are_those_of_the_levels():
    steps = tvnets.simulate.stationary(2, 500, random_state=1009).data
    levels = np.column_stack([steps[:, 0].cumsum(), steps[:, 1].cumsum().cumsum()])
    network = tvnets.fit(levels, method="ols", lags=1, transform={0: "diff", 1: "diff2"})
    shocked = levels.copy()
    shocked[-1, 1] += 1
    expected = network.forecast(5, shocked)["mean"] - network.forecast(5, levels)["mean"]
    table = network.impulse_response(5, "isolated", standardize=False, cumulative=True)
    np.testing.assert_allclose(table.query("source == 1 and step > 0")["response"], expected, atol=1e-6)


@pytest.mark.parametrize("method", ["subset", "ols"])
def test_intervals_cover(method):
    random, covered = np.random.default_rng(1010), []
    for _ in range(50):
        truth = market(random, 6)
        network, real = tvnets.fit(rows_of(truth, 300, random), method=method, lags=1), network_of(truth)
        shares, responses = network.connectedness(interval=True), network.impulse_response(2, interval=True)
        total, net, path = real.connectedness().total, real.connectedness().net, real.impulse_response(2)["response"]
        inside = path.between(responses["low"], responses["high"])[responses["step"] > 0]
        covered.append(
            [
                shares.low.total < total < shares.high.total,
                net.between(shares.low.net, shares.high.net).mean(),
                inside.mean(),
            ]
        )
    total, net, responses = np.mean(covered, axis=0)
    assert total >= 0.84 and 0.88 < net < 0.99 and 0.88 < responses < 0.99


def test_least_squares_intervals_agree_with_statsmodels_also_in_a_window():
    from statsmodels.tsa.api import VAR

    data = tvnets.simulate.stationary(3, 1500, 2, random_state=1011).data
    expected = 2 * 1.96 * VAR(data).fit(2).irf(4).stderr()[1:].ravel()
    rolling = tvnets.smooth(data, method="ols", lags=2, window=1500)
    for network in (tvnets.fit(data, method="ols", lags=2), rolling.networks[0]):
        table = network.impulse_response(4, "isolated", standardize=False, interval=True).query("step > 0")
        np.testing.assert_allclose(table["high"] - table["low"], expected, rtol=0.2)
    over_time, alone = (
        rolling.connectedness(periods=[5], interval=True),
        network.connectedness(periods=[5], interval=True),
    )
    np.testing.assert_allclose(over_time.query("band == '2-5'")["net_low"], alone.bands["2-5"].low.net)
    assert over_time["total_high"].iloc[0] == alone.high.total > alone.total


def test_forecast_intervals_allow_for_few_rows():
    random, covered = np.random.default_rng(1012), []
    for _ in range(40):
        truth = Model(0.7 * np.eye(4)[None], np.zeros(4), np.eye(4))
        data = rows_of(truth, 40, random)
        network = tvnets.SubsetVAR(lags=1).fit(data).network_
        plain = tvnets.Network(network_of(network.whole.model).estimate, network.context)
        tables = [found.forecast(3).tail(4) for found in (network, plain)]
        futures = 0.7**3 * data[-1] + np.sqrt(1 + 0.7**2 + 0.7**4) * random.standard_normal((200, 4))
        covered.append([((t["low"].to_numpy() < futures) & (futures < t["high"].to_numpy())).mean() for t in tables])
    with_error, without = np.mean(covered, axis=0)
    assert without + 0.01 < with_error and 0.9 < with_error < 0.97


def test_least_squares_tests_allow_for_volatility():
    random = np.random.default_rng(1013)
    volatility = np.exp(rows_of(Model(np.array([[[0.97]]]), np.zeros(1), np.array([[35.0]])), 3000, random))
    data, pairs = volatility * random.standard_normal((3000, 15)), ~np.eye(15, dtype=bool)
    network = tvnets.fit(data, method="ols", lags=2, transform="none")
    classical = tvnets.LeastSquaresVAR(lags=2).fit(data).network_
    np.testing.assert_allclose(network.coef, classical.coef, atol=1e-12)
    for kind in ("granger", "contemporaneous"):
        assert (network.p_values(kind).to_numpy()[pairs] < 0.05).mean() < 0.09
        assert (classical.p_values(kind).to_numpy()[pairs] < 0.05).mean() > 0.15
    rolling = tvnets.smooth(data, method="ols", lags=1, window=200, every=200, transform="none")
    assert 0.03 < (rolling.edges()["p_value"] < 0.05).mean() < 0.08


def test_weak_effects_pass_through_prewhitening():
    random = np.random.default_rng(1014)
    inner = rows_of(market(random, 6), 1500, random)
    data = lfilter([1], [1, *[0] * 19, -0.8], inner, axis=0) + 100
    network, plain = tvnets.fit(data), tvnets.fit(inner)
    assert network.lags < 20 < len(network.dynamics.coef)
    errors = [(fit.predict(rows) - rows)[100:] for fit, rows in ((network, data), (plain, inner))]
    assert np.abs(errors[0].mean(axis=0)).max() < 0.05
    assert errors[0].std() < 1.02 * errors[1].std()
    table = network.impulse_response(3, interval=True)
    assert plain.impulse_response(3)["response"].between(table["low"] - 0.01, table["high"] + 0.01).mean() > 0.95
    assert network.spectral_granger(3)["p_value"].notna().all() and not network.diagnostics().problems
    assert (network.forecast(2)["high"] - 100).abs().max() < 12


def test_intervals_of_a_prewhitened_fit_cover_beyond_its_lags():
    random, covered = np.random.default_rng(1015), []
    for truth in (market(random, 6) for _ in range(10)):
        data = lfilter([1], [1, *[0] * 19, -0.8], rows_of(truth, 1500, random), axis=0)
        table = tvnets.fit(data).impulse_response(3, interval=True)
        inside = network_of(truth).impulse_response(3)["response"].between(table["low"], table["high"])
        covered.append(inside.groupby(table["step"]).mean()[1:])
    assert (np.mean(covered, axis=0) > [0.88, 0.88, 0.8]).all()


def test_a_filters_error_is_that_of_least_squares_on_its_later_lags():
    taps = np.array([1, -0.9, 0.4, 0.1, -0.3])
    response = lfilter([1], taps, np.eye(1, 2000)[0])
    covariances = toeplitz([response[k:] @ response[: 2000 - k] for k in range(3)])
    (root,) = error_roots(taps[:, None], 1)
    np.testing.assert_allclose(root @ root.T, np.pad(np.linalg.inv(covariances), (1, 0)), atol=1e-10)


def test_spectra_are_the_same_with_and_without_the_filters():
    random = np.random.default_rng(1016)
    network = tvnets.fit(lfilter([1], [1, *[0] * 19, -0.8], rows_of(market(random, 4), 1500, random), axis=0))
    deep = network_of(network.whole.model)
    for name, column in (("pdc", "pdc"), ("dtf", "dtf"), ("spectral_granger", "granger")):
        np.testing.assert_allclose(getattr(network, name)(9)[column], getattr(deep, name)(9)[column], atol=1e-7)


def test_a_spectrums_interval_holds_zero_where_nothing_links_a_pair():
    data = np.random.default_rng(1018).standard_normal((1500, 4))
    for source in (0, 1):
        data[1:, source + 1] += 0.6 * data[:-1, source]
    network, direct = tvnets.fit(data), {(0, 1), (1, 2)}
    for measure, expected in (("spectral_granger", direct), ("pdc", direct), ("dtf", direct | {(0, 2)})):
        table = getattr(network, measure)(3, interval=True).query("source != target and low > 0")
        assert set(zip(table["source"], table["target"], strict=True)) == expected
