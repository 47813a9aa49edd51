import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score
from statsmodels.tsa.api import VAR

import tvnets
from tvnets import DataError, simulate
from tvnets.core.model import Model
from tvnets.data.panel import Panel
from tvnets.fitting.delays import RoughResiduals, longest_delay
from tvnets.simulate import edge_f1, nmsd


def links(matrix):
    present = (matrix != 0).any(axis=0) if matrix.ndim == 3 else matrix != 0
    return present & ~np.eye(len(present), dtype=bool)


@pytest.mark.parametrize(
    ("n", "rows", "lags", "noise"),
    [(12, 800, 2, "gaussian"), (25, 800, 1, "heavy"), (4, 1500, 3, "garch"), (400, 350, 1, "gaussian")],
)
def test_the_defaults_recover_the_network(n, rows, lags, noise):
    simulation = simulate.stationary(n, rows, lags, noise=noise, random_state=11)
    network = tvnets.fit(simulation.data)
    assert network.lags == lags
    assert edge_f1(network.coef, simulation.truth.coef) > 0.93
    assert edge_f1(network.precision, simulation.truth.precision) > 0.8
    assert nmsd(network.coef, simulation.truth.coef) < 0.06


def test_least_squares_equals_statsmodels():
    values = simulate.stationary(5, 300, 2, noise="heavy", random_state=1).data + 100
    ours, theirs = tvnets.fit(values, method="ols", lags=2), VAR(values).fit(2)
    np.testing.assert_allclose(ours.coef, theirs.coefs, atol=1e-9)
    np.testing.assert_allclose(ours.intercept, theirs.intercept, atol=1e-7)
    np.testing.assert_allclose(np.linalg.inv(ours.precision), theirs.sigma_u, atol=1e-9)


def test_a_hub_keeps_its_forty_parents():
    coef = 0.3 * np.eye(60)[None]
    coef[0, 0, 1:41] = 0.25 * (-1) ** np.arange(40)
    network = tvnets.fit(simulate.run([Model(coef, np.zeros(60), np.eye(60))], 1000).data)
    assert links(network.coef)[0, 1:41].all()
    assert links(network.coef).sum() <= 43


def test_one_edge_at_a_deep_lag_is_found_without_blurring_the_rest():
    truth = simulate.stationary(10, 10, 1, random_state=2).truth
    coef = np.pad(truth.coef, ((0, 5), (0, 0), (0, 0)))
    coef[5, 3, 4] = 0.35
    network = tvnets.fit(simulate.run([Model(coef, truth.intercept, truth.precision)], 2000).data)
    assert network.coef[5, 3, 4] == pytest.approx(0.35, abs=0.06)
    assert np.count_nonzero(network.coef[1:]) <= 6


@pytest.mark.parametrize(("n", "groups"), [(16, 4), (3, 1), (16, 16)])
def test_volatility_that_series_share_makes_no_granger_edges(n, groups):
    with_edges = 0
    for seed in range(20):
        random, level = np.random.default_rng(seed), np.zeros((1000, groups))
        for t in range(1, 1000):
            level[t] = 0.98 * level[t - 1] + 0.12 * random.standard_normal(groups)
        network = tvnets.fit(random.standard_normal((1000, n)) * np.exp(level[:, np.arange(n) % groups]))
        with_edges += int(links(network.coef).any()) + int(links(network.precision).any())
    assert with_edges <= 6


def test_intervals_cover_when_neighbours_share_a_parent():
    coef = 0.5 * np.eye(8)[None]
    coef[0, 1:, 0] = 0.3
    model, covered = Model(coef, np.zeros(8), np.linalg.inv(0.3 * np.eye(8) + 0.7)), []
    for seed in range(60):
        edges = tvnets.fit(simulate.run([model], 600, random_state=seed).data, lags=1).edges().query("source == 0")
        covered += list((edges["low"] < 0.3) & (edges["high"] > 0.3))
    assert np.mean(covered) > 0.9


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["gaussian", "heavy"]), st.sampled_from([0, 0.05]))
def test_units_offsets_and_column_order_change_nothing(seed, noise, missing):
    random = np.random.default_rng(seed)
    values = simulate.stationary(9, 250, 2, noise=noise, random_state=seed).data
    values = np.where(random.random(values.shape) < missing, np.nan, values)
    order, units = random.permutation(9), 10 ** random.uniform(-6, 6, 9)
    plain, other = tvnets.fit(values), tvnets.fit(((values + random.normal(0, 1e3, 9)) * units)[:, order])
    back = np.ix_(np.argsort(order), np.argsort(order))
    np.testing.assert_allclose(other.coef[:, *back] * units / units[:, None], plain.coef, atol=1e-5)
    assert np.array_equal(other.precision[back] != 0, plain.precision != 0)


def test_threads_change_nothing_and_the_input_is_left_alone():
    values = simulate.stationary(300, 4000, 1, noise="heavy", random_state=3).data
    before = values.copy()
    one, two = (tvnets.fit(values, lags=2, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert np.array_equal(one.coef, two.coef)
    assert np.array_equal(one.precision, two.precision)
    assert np.array_equal(values, before)


def test_scattered_gaps_invent_no_edges():
    simulation = simulate.stationary(60, 1000, 2, random_state=4)
    network = tvnets.fit(np.where(np.random.default_rng(0).random((1000, 60)) < 0.1, np.nan, simulation.data))
    assert network.lags == 2
    assert edge_f1(network.coef, simulation.truth.coef) > 0.95


def test_series_that_start_late_keep_their_full_weights():
    ratios = []
    for seed in range(6):
        simulation = simulate.stationary(10, 1600, 1, random_state=seed)
        values = simulation.data.copy()
        values[:1100, :5] = np.nan
        true = simulation.truth.precision[:5] / np.sqrt(np.outer(*[simulation.truth.precision.diagonal()] * 2))[:5]
        real = (true != 0) & ~np.eye(5, 10, dtype=bool)
        ratios += list(-tvnets.fit(values, lags=1).contemporaneous.to_numpy()[:5][real] / true[real])
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)


def test_long_data_gets_all_its_rows_after_a_pilot_on_a_sample(monkeypatch):
    simulation = simulate.stationary(6, 40_000, 1, noise="heavy", random_state=5)
    whole = tvnets.fit(simulation.data, lags=1)
    monkeypatch.setattr("tvnets.data.panel.SAMPLE_CELLS", 1)
    np.testing.assert_allclose(tvnets.fit(simulation.data, lags=1).coef, whole.coef, atol=0.006)


def test_factors_leave_the_sparse_network_and_forecasts_add_them_back():
    simulation, random = simulate.stationary(30, 2000, 1, random_state=6), np.random.default_rng(0)
    values = simulation.data + simulate.stationary(2, 2000, 1, parents=0, random_state=7).data @ random.normal(
        0.7, 1, (2, 30)
    )
    plain, adjusted = tvnets.fit(values), tvnets.fit(values, factors="auto")
    assert "One common factor" in plain.summary()
    assert "2 common factors" in adjusted.summary()
    assert edge_f1(adjusted.coef, simulation.truth.coef) > 0.9 > edge_f1(plain.coef, simulation.truth.coef)
    assert edge_f1(adjusted.precision, simulation.truth.precision) > 0.85
    errors = [np.nanmean((network.predict(values) - values) ** 2) for network in (plain, adjusted)]
    assert errors[1] < 1.03 * errors[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"lags": -1}, "lags"),
        ({"lags": 1.5}, "lags"),
        ({"lags": 99}, "rows"),
        ({"fdr": 2}, "fdr"),
        ({"method": "magic"}, "subset, ols"),
        ({"alpha": 0.1}, "no penalty"),
        ({"method": "space", "lags": 2}, "lags=0"),
        ({"method": "ols", "lags": 20}, "more than 105"),
        ({"factors": 5}, "factors"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_an_impossible_option_is_named(options, words):
    with pytest.raises(DataError, match=words):
        tvnets.fit(simulate.stationary(5, 100).data, **options)


def test_p_values_rank_the_weak_edges_of_hubs_well_and_stay_uniform_without_hubs():
    coef = 0.3 * np.eye(60)[None]
    coef[0, 3:, :3] = np.random.default_rng(0).uniform(0, 0.25, (57, 3))
    network = tvnets.fit(simulate.run([Model(coef, np.zeros(60), np.eye(60))], 300).data)
    pairs, evidence = ~np.eye(60, dtype=bool), network.estimate.evidence
    weighted = roc_auc_score(links(coef)[pairs], -network.p_values().to_numpy()[pairs])
    assert weighted > 0.05 + roc_auc_score(links(coef)[pairs], evidence.granger[pairs])
    unconnected = tvnets.fit(simulate.stationary(60, 300, parents=0).data).p_values().to_numpy()[pairs]
    np.testing.assert_allclose(np.quantile(unconnected, [0.05, 0.5, 0.9]), [0.05, 0.5, 0.9], atol=0.025)


@pytest.mark.parametrize("kind", ["ratings", "skewed", "smooth"])
def test_ten_rows_of_many_series_prove_no_edge(kind):
    rng = np.random.default_rng(0)
    data = {
        "ratings": rng.integers(1, 4, (10, 150)),
        "skewed": rng.lognormal(size=(10, 150)),
        "smooth": np.sin(np.arange(10)[:, None] * rng.uniform(0.3, 0.6, 150) + rng.uniform(0, 6, 150)),
    }[kind]
    network = tvnets.fit(data)
    assert not links(network.coef).any() and not links(network.precision).any()


@pytest.mark.parametrize("shape", [(20, 100), (50, 100), (150, 60)])
@pytest.mark.parametrize("kind", ["skewed", "rare", "mostly zeros"])
def test_large_values_that_coincide_by_chance_are_no_edges(kind, shape):
    rng = np.random.default_rng(0)
    sizes, events = rng.lognormal(0, 1.5, shape), rng.random(shape) < 0.06
    network = tvnets.fit({"skewed": sizes, "rare": events * 1.0, "mostly zeros": events * sizes}[kind])
    assert len(network.edges()) + len(network.edges("contemporaneous")) <= 1


def test_rare_events_that_follow_each_other_are_an_edge():
    rng = np.random.default_rng(0)
    events = rng.random((300, 20)) < 0.05
    events[1:, 1] |= events[:-1, 0] & (rng.random(299) < 0.7)
    assert tvnets.fit(events * 1.0).edges()[["source", "target"]].to_numpy().tolist() == [[0, 1]]


def test_one_huge_row_makes_no_copies_and_hides_none():
    data = np.random.default_rng(0).standard_normal((500, 6))
    data[100] = 1e12
    data[:, 3] = 3 - 2 * data[:, 1]
    assert tvnets.fit(data).context.kept.tolist() == [0, 1, 2, 4, 5]


@pytest.mark.parametrize(("rows", "n", "delay"), [(1000, 5, 18), (1000, 40, 7), (3000, 8, 50)])
def test_a_long_delay_is_found_at_its_lag(rows, n, delay):
    data = np.random.default_rng(0).standard_normal((rows, n))
    data[delay:, 1] += 0.4 * data[:-delay, 0]
    data[::50, 0] = np.nan
    network = tvnets.fit(data)
    assert network.lags == delay and network.coef[-1, 1, 0] == pytest.approx(0.4, abs=0.1)
    assert links(network.coef).sum() == 1
    assert tvnets.fit(data, max_lags=5).lags == 1


def test_volatile_spells_and_outliers_are_no_delay():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        data = rng.standard_t(3, (800, 10)) * np.exp(np.sin(np.arange(800) / 40))[:, None]
        assert tvnets.fit(data).lags == 1


def test_errors_that_swing_slowly_are_no_delay():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        data = lfilter([0.3], [1, -0.95], rng.standard_normal((800, 20)), axis=0) + rng.standard_normal((800, 20))
        coef = np.zeros((1, 20, 20))
        assert longest_delay(RoughResiduals.of(Panel.of(data), coef), coef, 64) == 0


def test_a_course_that_brief_recordings_share_makes_no_granger_edges():
    rng = np.random.default_rng(0)
    network = tvnets.fit([rng.standard_normal((20, 5)) + np.arange(20)[:, None] / 5 for _ in range(40)])
    assert not len(network.edges())
