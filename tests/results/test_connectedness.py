import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

import tvnets
from tvnets import DataError, simulate
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.results.context import Context
from tvnets.solvers.roots import are_stable

N, LAGS = 5, 2
UNITS = np.array([1e-3, 1.0, 50.0, 2.0, 1e4])


@pytest.fixture(scope="module")
def data():
    return simulate.stationary(N, 500, LAGS, random_state=1000).data * UNITS


@pytest.fixture(scope="module")
def network(data):
    return tvnets.fit(data, method="ols", lags=LAGS, transform="none")


@pytest.fixture(scope="module")
def peer(data):
    return VAR(data).fit(LAGS)


def estimate_of(coef, with_factors=None):
    coef = np.array(coef, dtype=float)
    n = coef.shape[1]
    return Estimate(Model(coef, np.zeros(n), np.eye(n), with_factors), EdgeTests(100.0, *np.zeros((4, n, n))))


def network_of(coef, with_factors=None):
    return tvnets.Network(estimate_of(coef, with_factors), Context.plain(range(np.shape(coef)[1])))


def generalized(peer, horizon):
    power = ((peer.ma_rep(horizon - 1) @ peer.sigma_u) ** 2).sum(axis=0) / peer.sigma_u.diagonal()
    return 100 * power / power.sum(axis=1, keepdims=True)


def matrices(table):
    return table.iloc[:, -1].to_numpy().reshape(-1, N, N)


@pytest.mark.parametrize("horizon", [1, 3, 10])
def test_shares_agree_with_statsmodels(network, peer, horizon):
    cholesky = 100 * peer.fevd(horizon).decomp[:, -1]
    np.testing.assert_allclose(network.connectedness(horizon, "cholesky").table, cholesky, atol=1e-8)
    np.testing.assert_allclose(network.connectedness(horizon).table, generalized(peer, horizon), atol=1e-8)


def test_directional_sums(network, peer):
    found, others = network.connectedness(), generalized(peer, 10) * (1 - np.eye(N))
    np.testing.assert_allclose(found.to_others, others.sum(axis=0))
    np.testing.assert_allclose(found.from_others, others.sum(axis=1))
    np.testing.assert_allclose(found.pairwise.sum(axis=0), found.net)
    assert found.total == pytest.approx(others.sum() / N)


@pytest.mark.parametrize("horizon", [40, 41])
def test_bands_split_the_fourier_transform(network, peer, horizon):
    power = np.abs(np.fft.fft(peer.ma_rep(horizon - 1) @ peer.sigma_u, axis=0)) ** 2 / peer.sigma_u.diagonal()
    slow = np.heaviside(0.1 - np.abs(np.fft.fftfreq(horizon)).round(12), 0.5)
    found = network.connectedness(horizon, bands=[0.1])
    expected = 100 * np.tensordot(slow, power, 1) / power.sum(axis=(0, 2))[:, None]
    np.testing.assert_allclose(found.bands["0-0.1"].table, expected, atol=1e-8)
    np.testing.assert_allclose(sum(band.table for band in found.bands.values()), generalized(peer, horizon), atol=1e-8)
    in_hertz = network.connectedness(horizon, bands={"slow": (0, 25)}, sampling_rate=250)
    np.testing.assert_allclose(in_hertz.bands["slow"].table, expected, atol=1e-8)
    for periods, name in (([10], "10-inf"), ({"slow": (10, np.inf), "fast": (1, 10)}, "slow")):
        np.testing.assert_allclose(
            network.connectedness(horizon, periods=periods).bands[name].table, expected, atol=1e-8
        )


def test_a_band_is_close_to_its_integral(network, peer):
    def slow(horizon):
        return network.connectedness(horizon, bands=[0.05]).bands["0-0.05"].total

    assert slow(100) == pytest.approx(slow(5000), rel=0.02)


def test_groups_sum_sources_and_average_targets(network, peer):
    groups, table = {0: "a", 1: "b", 2: "a", 3: "b", 4: "a"}, generalized(peer, 10)
    a, b = [0, 2, 4], [1, 3]
    expected = [[table[np.ix_(targets, sources)].sum() / len(targets) for sources in (a, b)] for targets in (a, b)]
    found = network.connectedness(groups=pd.Series(groups))
    np.testing.assert_allclose(found.table.loc[["a", "b"], ["a", "b"]], expected)
    assert found.total == pytest.approx((expected[0][1] + expected[1][0]) / 2)
    over_time = tvnets.NetworkSeries([network.estimate], [0], network.context).connectedness(groups=groups)
    assert over_time.set_index("series")["net"].to_dict() == pytest.approx(found.net.to_dict())


def test_impulse_responses_agree_with_statsmodels(network, peer):
    spread, irf = np.sqrt(peer.sigma_u.diagonal()), peer.irf(8)
    for method, expected in (("isolated", irf.irfs), ("cholesky", irf.orth_irfs)):
        found = matrices(network.impulse_response(8, method, standardize=False))
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)
    expected = irf.irfs @ peer.sigma_u / np.outer(spread, spread)
    np.testing.assert_allclose(matrices(network.impulse_response(8)), expected, atol=1e-9)
    np.testing.assert_allclose(matrices(network.impulse_response(8, cumulative=True)), expected.cumsum(0), atol=1e-9)


def test_pdc_and_dtf_follow_their_formulas(network, peer):
    spread, hertz = np.sqrt(peer.sigma_u.diagonal()), [0, 13, 50]
    pdc, dtf = (matrices(measure(hertz, sampling_rate=100)) for measure in (network.pdc, network.dtf))
    for k, frequency in enumerate(hertz):
        a = np.eye(N) - sum(c * np.exp(-2j * np.pi * frequency / 100 * (h + 1)) for h, c in enumerate(peer.coefs))
        direct, total = np.abs(a) / spread[:, None], np.abs(np.linalg.inv(a)) * spread
        np.testing.assert_allclose(pdc[k], direct / np.sqrt((direct**2).sum(axis=0)), atol=1e-8)
        np.testing.assert_allclose(dtf[k], total / np.sqrt((total**2).sum(axis=1))[:, None], atol=1e-8)


def test_only_dtf_sees_an_indirect_path():
    chain = network_of([[[0, 0, 0], [0.5, 0, 0], [0, 0.5, 0]]])
    assert (chain.pdc().query("source == 0 and target == 2")["pdc"] == 0).all()
    assert (chain.dtf().query("source == 0 and target == 2")["dtf"] > 0.1).all()


def test_rolling_windows_equal_rolling_statsmodels_fits(data):
    table = tvnets.smooth(data, method="ols", window=200, lags=LAGS, transform="none").connectedness(pairwise=True)
    assert table["row"].nunique() > 250
    for row in table["row"].unique()[::60]:
        shares = table.loc[table["row"] == row, "share"].to_numpy().reshape(N, N)
        np.testing.assert_allclose(shares, generalized(VAR(data[row - 199 : row + 1]).fit(LAGS), 10), atol=1e-6)


@pytest.mark.parametrize("root", [1.0, 1.05])
def test_an_unstable_fit_is_refused_only_where_stability_is_needed(root):
    network = network_of([[[root, 0], [0.3, 0.2]]])
    assert network.connectedness().total > 0
    assert network.impulse_response()["response"].notna().all()
    assert network.long_run.notna().all(axis=None)
    for call in (network.pdc, network.dtf, lambda: network.connectedness(bands=[0.1])):
        with pytest.raises(DataError, match="unstable"):
            call()


def test_overflow_is_an_error_for_one_network_and_nan_over_time():
    wild, calm = [[[3.0, 0], [1, 0]]], [[[0.5, 0], [1, 0]]]
    for call in (network_of(wild).connectedness, network_of(wild).impulse_response):
        with pytest.raises(DataError, match="unstable"):
            call(1000)
    series = tvnets.NetworkSeries([estimate_of(wild), estimate_of(calm)], [0, 9], Context.plain("ab"))
    for table in (series.connectedness(1000), series.connectedness(bands=[0.1])):
        assert (table["total"].isna() == (table["row"] == 0)).all()


def test_stability_agrees_with_eigenvalues():
    rng, seen = np.random.default_rng(1001), set()
    for _ in range(100):
        coef = rng.normal(size=(2, 3, 3)) * 0.35
        stable = np.abs(np.linalg.eigvals(np.vstack([np.hstack(coef), np.eye(3, 6)]))).max() < 1
        assert are_stable(coef[None])[0] == stable
        seen.add(stable)
    assert len(seen) == 2


def test_factors_are_added_back():
    whole = estimate_of([[[0.2, 0.5], [0.4, 0.1]]]).model
    held = estimate_of(np.zeros((1, 2, 2)), whole)
    series = tvnets.NetworkSeries([held], [0], Context.plain("ab"))
    expected = network_of(whole.coef).connectedness().total
    assert series.networks[0].connectedness().total == pytest.approx(expected)
    assert series.connectedness()["total"].to_numpy() == pytest.approx(expected)


def test_a_series_set_aside_changes_no_share(data, network):
    frame = pd.DataFrame(data)
    frame.insert(1, "flat", 3.0)
    found = tvnets.fit(frame, method="ols", lags=LAGS, transform="none").connectedness()
    assert found.total == pytest.approx(network.connectedness().total)
    assert found.net["flat"] == 0
    np.testing.assert_allclose(found.table.sum(axis=1), 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"horizon": 10**9}, "horizon"),
        ({"method": "pca"}, "method"),
        ({"bands": [3.14]}, "cycles per row"),
        ({"bands": "slow"}, "frequencies"),
        ({"bands": {"a": (0.3, 0.1)}}, "low, high"),
        ({"bands": [0.11, 0.12], "horizon": 10}, "horizon=10"),
        ({"bands": [1], "sampling_rate": -1}, "sampling_rate"),
        ({"periods": [0.1]}, "numbers of rows"),
        ({"periods": {"a": (20, 5)}}, "low, high"),
        ({"periods": [5], "bands": [0.1]}, "not both"),
        ({"groups": {0: "a", 1: "b"}}, "no group for the series 2"),
        ({"groups": {"a": [0, 1], "b": [2, 3, 4]}}, "each series to its group"),
        ({"groups": dict.fromkeys(range(N), "a")}, "one group"),
    ],
)
def test_bad_options(network, options, message):
    with pytest.raises(DataError, match=message):
        network.connectedness(**options)
