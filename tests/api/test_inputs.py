"""Series that drive the system and get no equation."""

import json

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR
from typer.testing import CliRunner

import tvnets
from tvnets import DataError
from tvnets.cli import app
from tvnets.io import file_source

NAMES = list("abcde")
COEF = 0.5 * np.eye(5) + 0.3 * np.eye(5, k=-1) * [1, 0, 1, 0, 0]  # a → b, c → d
EFFECTS = np.array([[2.0, 0], [0, 1], [-2, 0], [0, 0], [2, -1]])
EDGES = {("a", "b"), ("c", "d")}


def driven(rows=1000, seed=0, size=1.0, delay=0, stimulus=None, coef=lambda t: COEF, effects=lambda t: EFFECTS):
    """A block design and a slow covariate."""
    random = np.random.default_rng(seed)
    inputs, data = random.standard_normal((rows, 2)), random.standard_normal((rows, 5))
    inputs[:, 0] = np.arange(rows) // 20 % 2 if stimulus is None else stimulus
    for t in range(1, rows):
        inputs[t, 1] = 0.9 * inputs[t - 1, 1] + 0.45 * inputs[t, 1]
        data[t] += coef(t) @ data[t - 1] + size * effects(t) @ inputs[max(t - delay, 0)]
    return pd.DataFrame(np.hstack([data, inputs]), columns=[*NAMES, "stimulus", "slow"])


INPUTS = ["stimulus", "slow"]


def edges(network):
    sure = network.edges().query("p_value < 0.001")
    return set(zip(sure["source"], sure["target"], strict=True))


def weights(network):
    return network.input_effects().pivot_table("weight", "target", "input", "sum", sort=False).to_numpy()


def assert_right(network, size=1.0, tolerance=0.3):
    assert edges(network) == EDGES
    assert network.edges("contemporaneous").query("p_value < 0.001").empty
    np.testing.assert_allclose(weights(network), size * EFFECTS, atol=tolerance)


def test_least_squares_is_statsmodels_var_with_exog():
    data = driven(300) + 3
    network = tvnets.fit(data, inputs=INPUTS, method="ols", lags=2, transform="none")
    expected, table = VAR(data[NAMES].to_numpy(), exog=data[INPUTS].to_numpy()).fit(2), network.input_effects()
    np.testing.assert_allclose(network.coef, expected.coefs)
    np.testing.assert_allclose(network.intercept, expected.params[0])
    np.testing.assert_allclose(network.dynamics.intercept, expected.params[0])
    np.testing.assert_allclose(network.dynamics.covariance, expected.sigma_u)
    np.testing.assert_allclose(table["weight"], expected.params[1:3].ravel())
    np.testing.assert_allclose(table["p_value"], expected.pvalues[1:3].ravel(), rtol=1e-5, atol=1e-200)
    future = np.array([[4, 3.5], [4, 2.0], [3, 2.5]])
    mean, low, _ = expected.forecast_interval(data[NAMES].to_numpy()[-2:], 3, exog_future=future)
    np.testing.assert_allclose(network.forecast(3, inputs=future)[["mean", "low"]].T, [mean.ravel(), low.ravel()])
    np.testing.assert_allclose(network.predict(data)[2:], expected.fittedvalues)
    last = tvnets.smooth(data, inputs=INPUTS, method="ols", lags=2, window=100, transform="none").networks[-1]
    np.testing.assert_allclose(
        last.coef, VAR(data[NAMES].to_numpy()[-100:], exog=data[INPUTS].to_numpy()[-100:]).fit(2).coefs
    )


@pytest.mark.parametrize("size", [1, 20])
def test_a_block_design_is_neither_a_cycle_nor_jumps(size):
    network = tvnets.fit(driven(size=size), inputs=INPUTS)
    assert_right(network, size, 0.3 * size**0.5)
    assert network.names == NAMES
    assert set(network.transforms.values()) == {"none"}
    assert network.context.recipe.baseline.curves is None
    assert network.outliers.empty
    assert network.diagnostics().problems == []
    assert "The inputs 'stimulus' and 'slow' act in the same row" in " ".join(network.summary().split())


def test_a_dummy_for_one_row_keeps_its_spike_and_a_glitch_still_goes():
    data = driven(stimulus=15.0 * (np.arange(1000) == 400))
    data.loc[700, "b"] = 1e4
    network = tvnets.fit(data, inputs=INPUTS)
    assert_right(network)
    assert network.outliers["row"].tolist() == [700]


def test_a_trend_and_a_cycle_go_and_a_step_stays():
    time = np.arange(2000)
    data = driven(2000, stimulus=time > 900)
    data[NAMES] += np.outer(time / 200, [1, 1, -1, 1, 0]) + 3 * np.sin(time / 8)[:, None]
    network = tvnets.fit(data, inputs=INPUTS, transform="none")
    assert network.context.recipe.baseline.curves is not None
    assert_right(network, tolerance=0.6)


def test_a_slow_input_hides_no_trend_and_a_ramp_is_not_taken_for_one():
    time = np.arange(1000) / 100
    assert_right(tvnets.fit(driven(seed=3) + np.outer(time, [1, 1, 1, -1, 0, 0, 0]), inputs=INPUTS), tolerance=0.4)
    assert_right(tvnets.fit(driven(seed=1, stimulus=time), inputs=INPUTS), tolerance=0.4)


@pytest.mark.parametrize("verb", [tvnets.segment, tvnets.track])
def test_an_input_that_starts_late(verb):
    data = driven(seed=3)
    data.loc[:300, "slow"] = np.nan
    series = verb(data, inputs=INPUTS)
    assert series.breaks.empty
    assert series.networks[-1].lags == 1
    assert_right(series.networks[-1], tolerance=0.4)


def test_series_that_follow_a_set_point_stay_in_levels(tmp_path):
    data = driven(stimulus=np.arange(1000) // 100 * 3)
    data.to_csv(tmp_path / "plant.csv", index=False)
    for source in (data, tmp_path / "plant.csv"):
        network = tvnets.fit(source, inputs=INPUTS)
        assert set(network.transforms.values()) == {"none"}
        assert_right(network)


def test_a_market_is_differenced_with_the_prices():
    random = np.random.default_rng(3)
    market = 0.02 * random.standard_normal(1500)
    returns = np.column_stack([np.outer(market, [0.5, 1, 1.5]) + 0.02 * random.standard_normal((1500, 3)), market])
    prices = pd.DataFrame(100 * np.exp(returns.cumsum(axis=0)), columns=[*"abc", "market"])
    for transform in ("auto", "log-diff"):
        network = tvnets.fit(prices, inputs="market", transform=transform)
        assert network.edges("contemporaneous").empty
        np.testing.assert_allclose(weights(network).ravel(), [0.5, 1, 1.5], atol=0.1)
    ahead = network.forecast(1, inputs=[prices["market"].iloc[-1] * np.exp(0.1)])["mean"]
    np.testing.assert_allclose(np.log(ahead / prices.iloc[-1, :3].to_numpy()), [0.05, 0.1, 0.15], atol=0.015)
    with pytest.raises(DataError, match="has no log"):  # a return was given for the level
        network.forecast(1, inputs=-0.01)


@pytest.mark.parametrize("delay", [2, 15])
def test_a_delayed_effect_is_found_at_its_lag(delay):
    network = tvnets.fit(driven(2000, delay=delay), inputs=INPUTS)
    assert set(network.input_effects().query("p_value < 1e-5")["lag"]) == {delay}
    assert network.lags == 1
    assert edges(network) == EDGES


def test_the_intervals_cover():
    tables = [
        tvnets.fit(driven(300, seed), inputs=INPUTS, lags=1).input_effects().query("lag == 0") for seed in range(40)
    ]
    covered = [(table["low"] < EFFECTS.T.ravel()) & (table["high"] > EFFECTS.T.ravel()) for table in tables]
    assert 0.91 < np.mean(covered) < 0.98


def test_gaps_in_series_and_in_inputs():
    whole = driven(2000, size=3)
    data = whole.mask(np.random.default_rng(1).random(whole.shape) < [0.2] * 5 + [0.02] * 2)
    network = tvnets.fit(data, inputs=INPUTS)
    assert_right(network, 3, 0.4)
    errors = (network.impute(data[NAMES], inputs=whole[INPUTS]) - whole[NAMES])[data[NAMES].isna()]
    assert np.nanstd(errors) < 1.1


@pytest.mark.parametrize("options", [{"factors": 1}, {"lags": 2}, {"method": "group-lasso", "lags": 1}])
def test_other_options(options):
    np.testing.assert_allclose(weights(tvnets.fit(driven(), inputs=INPUTS, **options)), EFFECTS, atol=0.45)


def test_a_seasonal_series_is_prewhitened_with_its_inputs_kept():
    data = driven(3000, coef=lambda t: 0 * COEF)
    for t in range(24, len(data)):
        data.iloc[t, 0] += 0.7 * data.iloc[t - 24, 0]
    network = tvnets.fit(data, inputs=INPUTS)
    assert len(network.coef) >= 24
    assert not edges(network)
    assert (network.predict(data) - data[NAMES]).std().max() < 1.1


def test_all_ways_to_give_inputs_agree(tmp_path):
    data = driven(300).set_axis(pd.date_range("2020-01-01", periods=300, name="day"))
    series, inputs = data[NAMES], data[INPUTS]
    inputs.to_csv(tmp_path / "inputs.csv")
    expected = tvnets.fit(data, inputs=INPUTS)
    for table, given in [
        (data, "stimulus,slow"),
        (series, inputs),
        (series, inputs[::-1]),
        (series[::-1], inputs.to_numpy()[::-1]),
        (series, tmp_path / "inputs.csv"),
        (series, {name: inputs[name].tolist() for name in INPUTS}),
        (series.to_numpy(), inputs.to_numpy()),
        (data.to_numpy(), [5, 6]),
    ]:
        np.testing.assert_allclose(weights(tvnets.fit(table, inputs=given)), weights(expected))
    chosen = tvnets.fit(data, inputs=INPUTS, read_options={"columns": ["a", "b"]})
    assert chosen.names == ["a", "b"]


@pytest.mark.parametrize("align", [False, True])
def test_recordings_with_levels_of_their_own(align):
    parts = [driven(200, seed, stimulus=np.arange(200) // 20 % 2 + seed) for seed in range(8)]
    series = [part[NAMES].to_numpy()[20:] + 5 * k for k, part in enumerate(parts)]
    inputs = [part[INPUTS].to_numpy()[20:] for part in parts]
    network = tvnets.fit(series, inputs=inputs, align=align)
    assert edges(network) == {(0, 1), (2, 3)}
    np.testing.assert_allclose(weights(network), EFFECTS, atol=0.3)
    assert np.std((network.predict(series[-1], inputs=inputs[-1]) - series[-1])[30:]) < 1.2


def test_a_response_that_trials_share_is_not_credited_to_inputs_that_differ():
    time = np.arange(150)
    trials = np.array([driven(150, seed, stimulus=time > 40 + 8 * seed) for seed in range(12)])
    trials[:, :, :5] += 6 * np.tanh((time[:, None] - 80) / 20)
    network = tvnets.fit(trials, inputs=[5, 6])
    assert edges(network) == {(0, 1), (2, 3)}
    np.testing.assert_allclose(weights(network), EFFECTS, atol=0.4)


def test_a_file_that_is_read_in_pieces(tmp_path, monkeypatch):
    data = driven(6000, size=10)
    data.to_parquet(tmp_path / "long.parquet", row_group_size=500)
    monkeypatch.setattr(file_source, "LARGE", 0)
    for name, value in [
        ("preprocessing.prepare.SAMPLE_CELLS", 1),
        ("data.panel.SAMPLE_CELLS", 1),
        ("data.panel.SAMPLE_ROWS", 3000),
    ]:
        monkeypatch.setattr(f"tvnets.{name}", value)
    network = tvnets.fit(tmp_path / "long.parquet", inputs=INPUTS)
    assert_right(network, 10)
    assert network.outliers.empty


def test_forecasts_follow_the_future_inputs(tmp_path):
    data = driven(size=3, delay=1)
    network = tvnets.fit(data[:900], inputs=INPUTS)
    network.save(tmp_path / "network.npz")
    loaded, ahead = tvnets.load(tmp_path / "network.npz"), network.forecast(100, inputs=data[900:])
    truth = data[NAMES][900:].to_numpy().ravel()
    assert 0.9 < ((ahead["low"] < truth) & (truth < ahead["high"])).mean() < 0.99
    assert (ahead["high"] - ahead["low"]).max() < 5.5
    pd.testing.assert_frame_equal(loaded.forecast(100, inputs=data[900:]), ahead)
    pd.testing.assert_frame_equal(loaded.input_effects(), network.input_effects())
    pd.testing.assert_frame_equal(network.forecast(100, data[:900], inputs=data[900:]), ahead)
    pd.testing.assert_frame_equal(network.forecast(100, data[NAMES][:900], inputs=data[INPUTS]), ahead)
    for arguments, message in [
        ({}, "needs the future values of the inputs"),
        ({"inputs": data[900:902]}, "`inputs` has 2"),
        ({"inputs": data[["slow"]]}, "The network's inputs are"),
        ({"data": data[NAMES], "inputs": data[:3]}, "last rows before it"),
    ]:
        with pytest.raises(DataError, match=message):
            network.forecast(3, **arguments)
    with pytest.raises(DataError, match="needs its inputs"):
        network.predict(data[NAMES])


def test_segment_finds_a_change_and_not_the_stimulus(tmp_path):
    assert tvnets.segment(driven(size=10), inputs=INPUTS).breaks.empty
    data = driven(2000, 1, coef=lambda t: COEF if t < 1000 else COEF.T)
    series = tvnets.segment(data, inputs=INPUTS)
    assert series.breaks["row"].between(970, 1030).tolist() == [True]
    assert_right(series.networks[0])
    assert edges(series.networks[1]) == {edge[::-1] for edge in EDGES}
    series.save(tmp_path / "series.npz")
    pd.testing.assert_frame_equal(tvnets.load(tmp_path / "series.npz").input_effects(), series.input_effects())


@pytest.mark.parametrize("options", [{}, {"bandwidth": 500}, {"window": 600, "every": 200}])
def test_smooth_follows_effects_that_drift(options):
    series = tvnets.smooth(driven(3000, effects=lambda t: EFFECTS * (1 + t / 3000)), inputs=INPUTS, **options)
    for row in (1000, 2500):
        size = np.vdot(weights(series.at(row=row)), EFFECTS) / np.vdot(EFFECTS, EFFECTS)
        assert size == pytest.approx(1 + row / 3000, abs=0.15)
        assert series.at(row=row).edges("contemporaneous").query("p_value < 0.001").empty


@pytest.mark.parametrize(("size", "delay"), [(1, 0), (20, 0), (3, 2)])
def test_track_is_not_alarmed_by_the_stimulus(size, delay):
    history = tvnets.track(driven(1500, size=size, delay=delay), inputs=INPUTS)
    assert history.breaks.empty
    assert history.outliers.empty
    assert_right(history.networks[-1], size, 0.4 * size**0.5)


def test_track_is_not_alarmed_by_an_inputs_first_move():
    stimulus = np.arange(1000) // 300 % 2
    history, *others = (
        tvnets.track(driven(seed=seed, size=10, stimulus=stimulus), inputs=INPUTS) for seed in (0, 13, 15, 34)
    )
    assert all(each.breaks.empty for each in (history, *others))
    assert history.at(row=200).input_effects().query("input == 'stimulus'")["weight"].isna().all()
    assert_right(history.networks[-1], 10, 1)


@pytest.mark.parametrize("seed", range(3))
def test_track_raises_a_break_that_comes_with_an_extreme_input(seed):
    random, data = np.random.default_rng(seed), tvnets.simulate.jumping(8, 1200, 1, [900], random_state=seed).data
    market = random.standard_normal((1200, 1))
    market[900] = 40
    alarms = tvnets.track(np.c_[data + market * random.standard_normal(8), market], inputs=[8]).breaks
    assert alarms["raised"].between(900, 1000).tolist() == [True]


@pytest.mark.parametrize("stimulus", [np.arange(500) // 25 % 2, np.arange(500) // 100 * 0.7])
def test_a_young_stream_takes_no_part_of_the_response_for_a_trend(stimulus):
    for seed in range(4):
        tracker = tvnets.Tracker(inputs=INPUTS).partial_fit(driven(500, seed, size=2, stimulus=stimulus)[:250])
        assert tracker.network_.context.recipe.baseline.curves is None
        assert tracker.breaks_.empty


def test_a_tracker_remembers_a_step_that_has_left_its_buffer(tmp_path):
    data = driven(3600, 1, size=3, stimulus=np.arange(3600) > 600)
    tvnets.Tracker(inputs=INPUTS).partial_fit(data[:3000]).save(tmp_path / "state.npz")
    tracker = tvnets.load(tmp_path / "state.npz").partial_fit(data[3000:])
    assert tracker.breaks_.empty
    assert_right(tracker.network_, 3, 0.5)


def test_track_is_alarmed_by_a_change():
    history = tvnets.track(driven(2000, 1, coef=lambda t: COEF if t < 1000 else COEF.T), inputs=INPUTS)
    assert history.breaks["raised"].between(1000, 1150).tolist() == [True]
    np.testing.assert_allclose(history.networks[-1].granger, COEF.T, atol=0.1)
    data = driven(size=10)
    data.loc[710:, "c"] += 12
    assert tvnets.track(data, inputs=INPUTS).breaks["raised"].between(710, 760).tolist() == [True]


@pytest.mark.parametrize("planned", [False, True])
def test_a_tracker_does_not_depend_on_chunks_or_saving(planned, tmp_path):
    data = driven(420, size=3, delay=1)
    data.loc[[150, 300], "slow"] = np.nan
    options = {"inputs": data[INPUTS] if planned else INPUTS, "forbid": [("a", "b")]}
    rows, tracker = data[NAMES] if planned else data, tvnets.Tracker(**options)
    for start in range(0, 420, 35):
        tracker.partial_fit(rows[start : start + 35]).save(tmp_path / "state.npz")
        assert len(tracker.scores_) == start + 35
        tracker = tvnets.load(tmp_path / "state.npz")
    for expected in (tvnets.Tracker(**options).partial_fit(rows).network_, tvnets.track(rows, **options).networks[-1]):
        np.testing.assert_allclose(tracker.network_.coef, expected.coef)
        pd.testing.assert_frame_equal(tracker.forecast(2, inputs=data[:2]), expected.forecast(2, inputs=data[:2]))
    assert not tracker.network_.dynamics.coef[:, 1, 0].any()
    if planned:
        with pytest.raises(DataError, match="inputs has 420 rows"):
            tracker.partial_fit(rows[:1])


def test_a_new_set_point_is_no_fault_against_a_reference():
    data = driven(1200, 1, size=3, stimulus=np.arange(1200) // 200 * 0.5)
    data.loc[900:, "d"] += 8
    history = tvnets.track(data, inputs=INPUTS, reference=driven(3000, 2, size=3, stimulus=np.arange(3000) // 150 % 3))
    assert 900 <= history.breaks["raised"].min() < 920


def test_the_commands(tmp_path):
    data, command = driven(400, size=3, stimulus=np.arange(400) // 50), CliRunner().invoke
    data.to_csv(path := str(tmp_path / "plant.csv"), index=False)
    given = ["--inputs", "stimulus,slow", "--forbid", "a,b"]
    fitted = json.loads(command(app, ["fit", path, *given, "--json", "-o", str(tmp_path / "out")]).stdout)
    assert len(fitted["input_effects"]) == len(pd.read_csv(tmp_path / "out" / "input_effects.csv")) >= 10
    assert command(app, ["forecast", str(tmp_path / "out"), "--data", path, "--inputs", path]).exit_code == 0
    for _ in range(2):
        followed = command(app, ["track", path, *given, "--checkpoint", str(tmp_path / "state.npz")])
        assert followed.exit_code == 0, followed.output
    assert tvnets.load(tmp_path / "state.npz").network_.names == NAMES


def test_stability():
    table = tvnets.stability(driven(), inputs=INPUTS, draws=20).query("kind != 'long_run' and frequency > 0.9")
    assert set(zip(table["source"], table["target"], strict=True)) == EDGES


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "sloww"}, "Did you mean 'slow'"),
        ({"inputs": "*"}, "leaves no series"),
        ({"inputs": np.ones(200)}, "never changes"),
        ({"inputs": np.arange(50.0)}, "have 50 rows"),
        ({"inputs": np.full(200, np.nan)}, "No row has a value"),
        ({"inputs": np.eye(2)[np.arange(200) % 2]}, "exact combinations"),
        ({"inputs": pd.Series(["on", "off"] * 100)}, "does not hold numbers"),
        ({"inputs": 2 * driven(200)["a"].to_numpy()}, "'a' is an exact combination of the inputs"),
        ({"inputs": "slow", "method": "quantile"}, "cannot take inputs"),
    ],
)
def test_bad_inputs_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        tvnets.fit(driven(200), **options)


def test_a_result_without_inputs_says_so():
    network = tvnets.fit(driven(200))
    for call in (network.input_effects, lambda: network.forecast(1, inputs=[0.5])):
        with pytest.raises(DataError, match="without inputs"):
            call()


def test_track_sets_aside_a_series_that_copies_an_input():
    data = driven(1500).assign(valve=lambda data: 2 * data["stimulus"] + 1)
    history = tvnets.track(data, inputs=INPUTS)
    assert history.breaks.empty
    assert any("of the inputs" in note and "valve" in note for note in history.context.notes)
    assert edges(history.networks[-1]) == EDGES


@pytest.mark.parametrize("verb", [tvnets.fit, tvnets.track])
def test_rows_that_lack_an_input_are_counted(verb):
    data = driven(400)
    data.loc[300:, "slow"] = np.nan
    assert any("100 of the 400 rows" in note and "'slow'" in note for note in verb(data, inputs=INPUTS).context.notes)
    with pytest.raises(DataError, match="No row has a value of every input"):
        verb(data.assign(slow=np.nan), inputs=INPUTS)
