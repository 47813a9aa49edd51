"""The seven forms, and the choice between them."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.stattools import adfuller, coint

import tvnets
from tvnets import DataError, simulate
from tvnets.preprocessing.cointegration import keep_cointegrated, reversion, spreads
from tvnets.preprocessing.mean_reversion import gls_statistic
from tvnets.preprocessing.restoring import undo
from tvnets.preprocessing.transforms import ROWS_LOST, apply_transforms, choose_transforms

LITERAL = {
    "none": lambda x: x,
    "log": np.log,
    "diff": lambda x: x.diff(),
    "log-diff": lambda x: np.log(x).diff(),
    "diff2": lambda x: x.diff().diff(),
    "log-diff2": lambda x: np.log(x).diff().diff(),
    "pct-diff": lambda x: (x / x.shift() - 1).diff(),
}


def autoregressions(root, rows, n=10, seed=1000):
    return lfilter([1], [1, -root], np.random.default_rng(seed).standard_normal((rows + 400, n)), axis=0)[400:]


def prices(rows, n=10, seed=1000):
    return 50 * np.exp(0.012 * autoregressions(1, rows, n, seed))


def test_forms_match_pandas_and_come_undone():
    raw, forms = prices(30, 7), list(ROWS_LOST)
    found = apply_transforms(raw, forms)
    expected = np.column_stack([LITERAL[form](pd.Series(column)) for form, column in zip(forms, raw.T, strict=True)])
    np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(undo(found[2:], raw[1:-1], raw[:-2], forms), raw[2:])


@pytest.mark.parametrize("rows", [250, 500, 4000])
@pytest.mark.parametrize("seed", range(1000, 1005))
def test_prices_are_log_differenced(rows, seed):
    assert set(choose_transforms(prices(rows, 15, seed))) == {"log-diff"}


def test_prices_with_gaps_bad_cells_and_splits():
    raw, rng = prices(1000), np.random.default_rng(1001)
    raw[rng.random(raw.shape) < 0.1] = np.nan
    raw[:400, 0], raw[500, 1], raw[600, 2] = np.nan, 5000, 0
    raw[300:, 3] /= 2
    assert set(choose_transforms(raw)) == {"log-diff"}


@pytest.mark.parametrize("offset", [0, 250])
def test_walks_whose_steps_keep_their_size_are_not_logged(offset):
    assert set(choose_transforms(offset + autoregressions(1, 2000))) == {"diff"}


def test_walks_among_stationary_series():
    raw = np.hstack([autoregressions(1, 3000, 4), autoregressions(0.95, 3000, 6, seed=1001)])
    assert [form != "none" for form in choose_transforms(raw)] == [True] * 4 + [False] * 6


STEP = (np.arange(1000) > 450)[:, None]
STATIONARY = {
    "root 0.98": autoregressions(0.98, 1000),
    "root 0.96, short": autoregressions(0.96, 400),
    "level shift": autoregressions(0.5, 1000) + 30 * STEP,
    "persistent with a shift": autoregressions(0.9, 1000) + 12 * STEP,
    "trend": autoregressions(0.5, 1000) + 0.1 * np.arange(1000)[:, None],
    "slow cycle": autoregressions(0.5, 1000) + 10 * np.sin(np.arange(1000) / 58)[:, None],
    "noisy walk": autoregressions(0, 1000, seed=1001) + 0.1 * autoregressions(1, 1000),
    "short trials": autoregressions(0.97, 2000).reshape(100, 20, 10),
    "network": simulate.stationary(20, 500, 2, random_state=1000).data,
}


@pytest.mark.parametrize("name", STATIONARY)
def test_other_series_stay_in_levels(name):
    assert set(choose_transforms(100 + STATIONARY[name])) == {"none"}


@pytest.mark.parametrize("seed", range(1000, 1010))
def test_units_order_and_offsets_change_nothing_in_doubtful_cases(seed):
    raw = np.hstack([autoregressions(0.99, 600, 5, seed), autoregressions(0.9, 600, 3, seed + 50)])
    rng = np.random.default_rng(seed)
    order = rng.permutation(8)
    before = np.array(choose_transforms(raw)) != "none"
    after = np.array(choose_transforms(((raw + 1e6) * 10 ** rng.uniform(-8, 8, 8))[:, order])) != "none"
    assert list(after) == list(before[order])


def test_a_mapping_overrules_codes_and_leaves_the_rest_automatic():
    forms = choose_transforms(prices(2000, 3), {"a": "none"}, "abc", codes={"a": "log", "b": "diff2"})
    assert forms == ("none", "diff2", "log-diff")


@pytest.mark.parametrize(
    ("transform", "message"),
    [("logs", "not known"), (None, "not known"), ({"a": 5}, "not known"), ({"z": "log"}, "'z'"), ("log", "no log")],
)
def test_bad_transforms_are_refused(transform, message):
    with pytest.raises(DataError, match=message):
        choose_transforms(autoregressions(0, 50, 2), transform, "ab")


@pytest.mark.parametrize("seed", range(1000, 1005))
def test_prices_are_differenced_beside_volatility_indices(seed):
    raw = np.hstack([prices(3000, 2, seed), 20 * np.exp(0.07 * autoregressions(0.98, 3000, 4, seed + 50))])
    assert choose_transforms(raw) == ("log-diff",) * 2 + ("none",) * 4


def test_short_trending_walks_are_differenced_and_a_short_shift_is_not():
    assert set(choose_transforms(prices(60, 6) * np.exp(0.01 * np.arange(60))[:, None])) == {"log-diff"}
    assert set(choose_transforms(autoregressions(0, 60) + 10 * (np.arange(60) > 28)[:, None])) == {"none"}


def test_rates_are_not_logged_and_prices_that_grew_from_near_zero_are():
    root = autoregressions(1, 3000, 1, seed=1003)
    root -= np.quantile(root, 0.1)
    rate = 0.01 + 15 * (root / root.max()) ** 2
    raw = np.hstack(
        [rate, 6 + 0.02 * autoregressions(1, 3000, 1), prices(3000, 3) * np.exp(np.arange(3000) / 300)[:, None]]
    )
    assert choose_transforms(raw) == ("diff",) * 2 + ("log-diff",) * 3


def persistent_steps(root, n, seed):
    return lfilter([1], [1, -0.6], autoregressions(root, 500, n, seed), axis=0)


def test_rates_that_swing_stay_in_levels_beside_growing_prices():
    growth = 0.01 * np.arange(500)[:, None]
    logs = (
        np.hstack([growth + 0.01 * persistent_steps(1, 4, seed), 2 + 0.03 * persistent_steps(0.97, 1, seed + 500)])
        for seed in range(1000, 1100)
    )
    forms = np.array([choose_transforms(np.exp(table)) for table in logs])
    assert (forms[:, :4] == "log-diff").all()
    assert (forms[:, 4] == "none").mean() >= 0.6


def test_walks_whose_steps_persist_are_seldom_left_in_levels():
    assert sum("none" in choose_transforms(persistent_steps(1, 8, seed)) for seed in range(1000, 1060)) <= 6


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_test_of_a_unit_root_is_that_of_statsmodels_about_the_gls_mean():
    values, root = 5 + persistent_steps(0.97, 1, 1000)[:, 0], 1 - 7 / 500
    constant, filtered = (lfilter([1, -root], [1], x) for x in (np.ones(500), values))
    expected = adfuller(values - constant @ filtered / (constant @ constant), 17, "n", autolag=None)[0]
    assert gls_statistic(values) == pytest.approx(expected)


def cointegrated(seed):
    """Series 1 closes a twentieth of its distance from series 0 in each row."""
    raw = autoregressions(1, 2000, 5, seed)
    raw[:, 1] = raw[:, 0] + lfilter([1], [1, -0.95], np.diff(raw[:, 1] - raw[:, 0], prepend=raw[0, 1] - raw[0, 0]))
    return raw


@pytest.mark.parametrize("seed", range(1000, 1004))
def test_a_cointegrated_pair_keeps_its_error_correction_and_has_no_break(seed):
    raw = 100 * np.exp(0.01 * cointegrated(seed))
    network = tvnets.fit(raw)
    assert network.context.forms == ("log",) * 2 + ("log-diff",) * 3
    np.testing.assert_allclose(network.granger.iloc[:2, :2], [[1, 0], [0.05, 0.95]], atol=0.02)
    assert tvnets.segment(raw).breaks.empty
    assert tvnets.fit(raw, transform="log-diff").context.forms == ("log-diff",) * 5


def test_the_step_of_a_cointegrated_series_keeps_its_effect():
    raw = cointegrated(1004)
    raw[1:, 2] += 0.2 * raw[:-1, 0]
    np.testing.assert_allclose(tvnets.fit(raw).coef[:, 2, 0], [0.2, -0.2], atol=0.06)


def test_the_test_of_a_spread_is_that_of_statsmodels():
    raw = cointegrated(1005)[::8]
    found = reversion(spreads(raw[:, 1:3], raw[:, [0, 0]]), np.ones(len(raw) - 1, bool))
    expected = [coint(raw[:, j], raw[:, 0], maxlag=0, autolag=None)[0] for j in (1, 2)]
    np.testing.assert_allclose(found, expected, rtol=0.1)


def test_many_unrelated_walks_have_no_pair():
    raw = autoregressions(1, 1000, 150)
    assert not len(keep_cointegrated(raw, np.arange(1000), ("diff",) * 150, [True] * 150)[1])


def quoted(steps, levels):
    return (levels * np.exp(steps - steps.mean(axis=0))).round(2)


def test_rates_far_from_zero_are_not_logged_beside_prices_and_wages():
    forms = []
    for seed in range(1000, 1020):
        rates = quoted(0.01 * persistent_steps(1, 3, seed)[:200], 7)
        wages = quoted(0.002 * persistent_steps(1, 1, seed + 50)[:200] + np.arange(200)[:, None] / 200, 8)
        forms.append(choose_transforms(np.hstack([rates, wages, prices(200, 2)])))
    assert np.mean(np.array(forms)[:, :3] == "log-diff") < 0.05
    assert (np.array(forms)[:, 3] == "log-diff").all()


def test_cheap_shares_are_logged_beside_dear_ones():
    shares = quoted(0.01 * autoregressions(1, 1000, 6), np.array([5, 8, 10, 60, 90, 200]))
    assert choose_transforms(shares) == ("log-diff",) * 6


def test_series_that_persistent_sources_drive_stay_in_levels():
    differenced = []
    for seed in range(1000, 1020):
        raw = autoregressions(0.96, 1500, 6, seed)
        for j in (1, 2):
            raw[1:, j] += lfilter([0.08], [1, -0.96], raw[:-1, j - 1])
        forms = keep_cointegrated(raw, np.arange(1500), ("none", "diff", "diff", "none", "none", "none"), [True] * 6)[0]
        differenced.append(forms.count("diff"))
    assert np.count_nonzero(differenced) <= 1


def test_a_walk_that_a_persistent_series_moves_is_still_differenced():
    kept = 0
    for seed in range(1000, 1040):
        raw = np.hstack([autoregressions(0.95, 1500, 3, seed), autoregressions(1, 1500, 3, seed + 100)])
        raw[1:, 3] += 0.05 * np.cumsum(raw[:-1, 0])
        kept += keep_cointegrated(raw, np.arange(1500), ("none",) * 3 + ("diff",) * 3, [True] * 6)[0].count("none") > 3
    assert kept <= 2


@pytest.mark.parametrize("period", [40, 37.3])
def test_beside_walks_a_cycle_neither_hides_a_walk_nor_makes_one(period):
    wave = 4.0 * (np.arange(1000) % period < period / 2)[:, None]
    for seed in range(8):
        steps = np.random.default_rng(seed).standard_normal((1000, 5))
        cyclic = np.cumsum(steps + wave * [1, 0, -1, 0.5, 0], axis=0)
        assert "none" not in choose_transforms(cyclic)
        cyclic[:, [0, 2, 3]] = lfilter([1], [1, -0.9], steps + wave, axis=0)[:, [0, 2, 3]]
        assert np.array(choose_transforms(cyclic))[[0, 2, 3]].tolist() == ["none"] * 3


@pytest.mark.parametrize("rows", [100, 300, 2000, 3000])
def test_a_straight_line_is_no_walk_however_it_is_rounded(rows):
    for slope in (0.3, 0.1, 0.7, 1 / 3, 0.01):
        assert choose_transforms(np.c_[autoregressions(0, rows), slope * np.arange(rows)])[-1] == "none"


def changed_by_dropping_two_rows(choose, tables):
    return sum(np.count_nonzero(np.array(choose(raw)) != choose(raw[2:])) for raw in tables)


def test_doubtful_walks_hardly_depend_on_the_first_row():
    tables = (autoregressions(0.99, 1000, 10, seed) for seed in range(1000, 1060))
    assert changed_by_dropping_two_rows(choose_transforms, tables) <= 10


@pytest.mark.parametrize("kind", ["pairs", "driven"])
def test_doubtful_ties_hardly_depend_on_the_first_row(kind):
    def table(seed):
        sources = autoregressions(1 if kind == "pairs" else 0.96, 1000, 5, seed)
        own = autoregressions(0.95 if kind == "pairs" else 0.98, 1000, 5, seed + 500)
        return np.hstack([sources, own + (sources if kind == "pairs" else lfilter([0, 0.04], [1, -0.98], sources, 0))])

    def choose(raw):
        forms = ("diff" if kind == "pairs" else "none",) * 5 + ("diff",) * 5
        return keep_cointegrated(raw, np.arange(len(raw)), forms, [True] * 10)[0]

    assert changed_by_dropping_two_rows(choose, map(table, range(1000, 1100))) <= 20
