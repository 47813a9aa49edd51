"""`states`, against simulations whose states are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, lfilter, sosfiltfilt
from sklearn.metrics import adjusted_rand_score as agreement

import tvnets
from tvnets import DataError, simulate
from tvnets.data import panel

MADE = simulate.switching(10, 4000, n_states=3, mean_stay=80)


@pytest.fixture(scope="module")
def found():
    return tvnets.states(MADE.data)


def true_model(made, labels, state):
    rows = np.flatnonzero(labels == state)
    return made.at(int(rows[made.labels[rows] == np.bincount(made.labels[rows]).argmax()][0]))


def volatile(random, made):
    """The same models, with each innovation times a volatility of its own, whose log has a root of 0.99."""
    data, logs = made.data.copy(), np.zeros(made.data.shape[1])
    for t in range(1, len(data)):
        logs, coef = 0.99 * logs + 0.07 * random.standard_normal(len(logs)), made.at(t).coef[0]
        data[t] = coef @ data[t - 1] + np.exp(logs) * (made.data[t] - coef @ made.data[t - 1])
    return data


def with_holes(random, data):
    data = np.where(random.random(data.shape) < 0.1, np.nan, data)
    data[500:1200, :2] = np.nan
    return data


def band_passed(data):
    return sosfiltfilt(butter(4, (0.08, 0.35), "band", output="sos"), data, axis=0)


def test_it_finds_the_states_their_rows_and_their_edges(found):
    assert len(found.states) == 3
    assert agreement(MADE.labels, found.labels) > 0.97
    for k, network in enumerate(found.states):
        truth = true_model(MADE, found.labels, k)
        assert simulate.edge_f1(network.coef, truth.coef) > 0.93
        assert simulate.edge_f1(network.precision, truth.precision) > 0.9


def test_the_tables_agree_with_the_labels(found):
    labels, occupancy = found.labels, found.occupancy
    assert (np.diff(np.bincount(labels)) <= 0).all()
    assert (found.probabilities.to_numpy().argmax(axis=1) == labels).all()
    np.testing.assert_allclose(found.probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(occupancy["share"], np.bincount(labels) / len(labels))
    np.testing.assert_allclose(occupancy["visits"] * occupancy["mean_stay"], np.bincount(labels))
    counts = pd.crosstab(labels[:-1], labels[1:], normalize="index")
    np.testing.assert_allclose(found.transitions, counts, atol=0.004)
    assert found.breaks["row"].tolist() == (np.flatnonzero(np.diff(labels)) + 1).tolist()
    assert all(found.at(row=row).granger.equals(found.states[labels[row]].granger) for row in range(0, 4000, 400))


def test_connectedness_is_that_of_each_visit(found):
    plain = tvnets.NetworkSeries(found.store, found.rows, found.context)
    pd.testing.assert_frame_equal(found.connectedness(periods=[5]), plain.connectedness(periods=[5]))


def test_switches_do_not_raise_the_lag_order():
    data = simulate.switching(10, 6000, n_states=2, mean_stay=200, random_state=1).data
    assert tvnets.fit(data).lags > 1
    assert [state.lags for state in tvnets.states(data).states] == [1, 1]


def test_the_intervals_of_the_switches_cover_the_true_ones(found):
    breaks, true = found.breaks, np.array(MADE.breaks)[:, None]
    assert ((breaks["earliest"].to_numpy() <= true) & (true <= breaks["latest"].to_numpy())).any(axis=0).mean() > 0.9
    assert (breaks["latest"] - breaks["earliest"]).median() < 6
    assert set(breaks["kind"]) == {"granger, contemporaneous"}


def test_changes_lists_the_edges_in_which_states_differ(found):
    for (first, second), lines in found.changes("granger").groupby(["from_state", "to_state"]):
        apart = (true_model(MADE, found.labels, first).coef - true_model(MADE, found.labels, second).coef)[0]
        listed = np.zeros(apart.shape, bool)
        listed[lines["target"], lines["source"]] = True
        assert (apart[listed] != 0).mean() > 0.9
        assert listed[np.abs(apart) > 0.2].mean() > 0.9
        np.testing.assert_allclose(lines["after"], found.states[second].coef[0, lines["target"], lines["source"]])
    assert set(found.changes()["kind"]) == {"granger", "contemporaneous", "long_run"}


STEADY = {
    "gaussian": lambda random, data: data,
    "heavy": lambda random, data: simulate.stationary(8, 3000, noise="heavy").data,
    "garch": lambda random, data: simulate.stationary(8, 3000, noise="garch").data,
    "own volatility": lambda random, data: volatile(random, simulate.stationary(8, 3000)),
    "loud spells": lambda random, data: (
        random.standard_normal(data.shape) * (1 + 9 * (np.arange(3000) // 100 % 2))[:, None]
    ),
    "skewed": lambda random, data: random.lognormal(size=(3000, 4)),
    "band-passed": lambda random, data: band_passed(data),
    "band-passed subjects": lambda random, data: np.split(band_passed(data), 20),
    "gaps": with_holes,
}


@pytest.mark.parametrize("min_length", [None, 50])
@pytest.mark.parametrize("name", STEADY)
def test_one_network_is_one_state(name, min_length):
    data = STEADY[name](np.random.default_rng(1), simulate.stationary(8, 3000).data)
    assert len(tvnets.states(data, min_length=min_length).states) == 1


def test_given_lags_make_no_states_of_a_filtered_series():
    assert len(tvnets.states(band_passed(simulate.stationary(8, 3000).data), lags=2).states) == 1


def test_a_given_number_of_states_is_kept_and_may_differ_in_level_alone():
    assert len(tvnets.states(MADE.data, n_states=5).states) == 5
    labels = (np.random.default_rng(0).random(3000) < 0.01).cumsum() % 2
    data = simulate.stationary(8, 3000).data + np.outer(labels, np.arange(8) % 2 * 2.0)
    assert agreement(labels, tvnets.states(data, n_states=2).labels) > 0.9


def test_one_state_is_the_network_of_fit():
    data = simulate.stationary(5, 800, noise="heavy").data
    single = tvnets.states(data)
    pd.testing.assert_frame_equal(single.states[0].edges(), tvnets.fit(data).edges())
    assert single.changes().empty and single.breaks.empty and "one state" in single.summary()
    assert (single.classify(data[:5]) == 1).all(axis=None)


@pytest.mark.parametrize(
    ("spoil", "options"),
    [
        (lambda random, data: volatile(random, MADE), {}),
        (with_holes, {}),
        (lambda random, data: band_passed(data), {}),
        (lambda random, data: 100 * np.exp(0.01 * data.cumsum(axis=0)), {}),
        (lambda random, data: data + 2 * random.standard_normal((len(data), 1)), {"factors": 1}),
    ],
    ids=["own volatility", "gaps", "band-passed", "prices", "factor"],
)
def test_states_are_found_and_classified_in_awkward_data(spoil, options):
    data = spoil(np.random.default_rng(2), MADE.data)
    result = tvnets.states(data, **options)
    assert len(result.states) == 3
    assert agreement(MADE.labels, result.labels) > 0.7
    assert (result.classify(data).to_numpy().argmax(axis=1) == result.labels).mean() > 0.8


def test_units_and_the_order_of_the_series_change_nothing(found):
    other = tvnets.states(MADE.data[:, ::-1] * np.logspace(-6, 6, 10) + np.logspace(-4, 8, 10))
    np.testing.assert_allclose(other.probabilities, found.probabilities, atol=0.02)


def test_min_length_finds_states_within_which_phases_run():
    """Two activities, each a quick alternation of two networks of its own."""
    phases, rows = simulate.switching(8, 200, n_states=4, mean_stay=2).models, np.arange(0, 4000, 20)
    phases, activity = list({id(model): model for model in phases}.values()), rows // 500 % 2
    data = simulate.run([phases[k] for k in 2 * activity + rows // 20 % 2], 4000, rows[1:].tolist()).data
    assert len(tvnets.states(data).states) == 4
    slow = tvnets.states(pd.DataFrame(data, pd.date_range("2024", periods=4000, freq="s")), min_length="200s")
    assert len(slow.states) == 2
    assert agreement(activity.repeat(20), slow.labels) > 0.95
    assert np.diff(slow.rows[1:]).min() >= 200


def test_recordings_share_states_and_have_their_own_occupancy():
    parts = dict(zip("abcd", np.split(MADE.data, 4), strict=True))
    result = tvnets.states({name: part + k for k, (name, part) in enumerate(parts.items())})
    assert agreement(MADE.labels, result.labels) > 0.95
    shares = result.occupancy.pivot(index="recording", columns="state", values="share")
    np.testing.assert_allclose(shares, [np.bincount(part, minlength=3) / 1000 for part in np.split(result.labels, 4)])
    assert result.probabilities.loc["c"].shape == (1000, 3)
    np.testing.assert_allclose(result.classify(parts).loc["c"], result.classify(parts["c"]))
    assert agreement(tvnets.states(MADE.data.reshape(4, 1000, 10)).labels, MADE.labels) > 0.95


def test_the_units_of_a_recording_make_no_state(tmp_path):
    gains = [1e-3, 1, 1, 1.5]
    steady = np.split(band_passed(simulate.stationary(8, 3000).data), 4)
    assert len(tvnets.states([gain * part for gain, part in zip(gains, steady, strict=True)]).states) == 1
    assert len(tvnets.states([gain * part for gain, part in zip([1, 1.9, 1, 1.9], steady, strict=True)]).states) == 1
    parts = [gain * (part + 5) for gain, part in zip(gains, np.split(MADE.data, 4), strict=True)]
    tvnets.states(parts).save(tmp_path / "states.npz")
    result = tvnets.load(tmp_path / "states.npz")
    assert agreement(MADE.labels, result.labels) > 0.95
    live = result.classify(parts[0])
    assert (live.to_numpy().argmax(axis=1) == result.labels[:1000]).mean() > 0.93
    np.testing.assert_allclose(result.classify(parts[0][:300]), live[:300], atol=1e-9)


@pytest.mark.parametrize("noise", ["gaussian", "garch"])
def test_classify_uses_only_the_past(noise):
    made = simulate.switching(10, 4000, noise=noise)
    result, new = tvnets.states(made.data[:3000]), made.data[3000:].copy()
    new[::37, 2] = np.nan
    live = result.classify(new)
    assert agreement(made.labels[3000:], live.to_numpy().argmax(axis=1)) > 0.85
    np.testing.assert_allclose(result.classify(new[:445]), live[:445], atol=1e-9)
    assert result.classify(new[:1]).shape == (1, 3)


def driven(made):
    """With a stimulus that moves half of the series a lot, and is on for as long as a visit lasts."""
    data, stimulus = made.data.copy(), np.random.default_rng(3).random(len(made.data)) < 0.01
    stimulus, response, effects = stimulus.cumsum() % 2, np.zeros(data.shape[1]), np.arange(data.shape[1]) % 2 * 2.0
    for t in range(len(data)):
        response = made.at(t).coef[0] @ response + effects * stimulus[t]
        data[t] += response
    return pd.DataFrame(data).add_prefix("s").assign(stimulus=stimulus), effects


def test_an_input_makes_no_state():
    table = driven(simulate.stationary(8, 3000))[0]
    assert len(tvnets.states(table, inputs="stimulus").states) == 1


def test_states_and_classify_allow_for_inputs(tmp_path):
    table, effects = driven(MADE)
    table.loc[[50, 3500], "stimulus"] = table.loc[::41, "s1"] = np.nan
    result = tvnets.states(table[:3000], inputs="stimulus")
    assert len(result.states) == 3 and agreement(MADE.labels[:3000], result.labels) > 0.95
    for state in result.states:
        np.testing.assert_allclose(state.input_effects().groupby("target")["weight"].sum(), effects, atol=0.45)
    new, live = table[3000:], result.classify(table[3000:])
    assert agreement(MADE.labels[3000:], live.to_numpy().argmax(axis=1)) > 0.9
    result.save(tmp_path / "states.npz")
    loaded = tvnets.load(tmp_path / "states.npz")
    pd.testing.assert_frame_equal(loaded.classify(new.drop(columns="stimulus"), inputs=new[["stimulus"]]), live)
    with pytest.raises(DataError, match="stimulus"):
        result.classify(new.drop(columns="stimulus"))


def test_known_edges_hold_in_every_state(found):
    absent = ~np.any([model.coef[0] for model in MADE.models], axis=0)
    (target, source), strongest = np.argwhere(absent)[0].tolist(), found.states[0].edges().iloc[0]
    forbidden = int(strongest["source"]), int(strongest["target"])
    result = tvnets.states(MADE.data, forbid=[forbidden], require=[(source, target)])
    assert agreement(MADE.labels, result.labels) > 0.95
    searched = [equations.model for equations in result.labelling.model.autoregressions]
    for network in [*result.states, *searched]:
        assert network.coef[0, target, source] != 0 and network.coef[0, forbidden[1], forbidden[0]] == 0


def test_a_long_table_is_searched_on_a_sample_and_labelled_in_blocks(monkeypatch):
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 2**10)
    monkeypatch.setattr(panel, "BLOCK_CELLS", 2**15)
    made = simulate.switching(10, 20_000, noise="garch")
    result = tvnets.states(made.data)
    assert agreement(made.labels, result.labels) > 0.97
    assert sum(state.estimate.evidence.rows for state in result.states) > 15_000


def test_a_brief_state_of_a_long_table_is_found(monkeypatch):
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 2**17)
    made = simulate.jumping(4, 200_000, breaks=[55_000, 58_500], kind="lag-order")
    assert agreement(made.labels, tvnets.states(made.data, lags=2).labels) > 0.98


def test_it_answers_the_same_after_loading(tmp_path):
    data = band_passed(volatile(np.random.default_rng(0), MADE))
    result = tvnets.states(data, n_states=3, min_length=150)
    result.save(tmp_path / "states.npz")
    loaded = tvnets.load(tmp_path / "states.npz")
    for table in ("probabilities", "transitions", "occupancy", "breaks"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    for answer in (lambda r: r.changes(), lambda r: r.edges(), lambda r: r.classify(data[:300])):
        pd.testing.assert_frame_equal(answer(loaded), answer(result))
    assert loaded.summary() == result.summary()


def test_the_summary_chart_and_report_show_the_states(found, tmp_path):
    assert found.findings()[0].startswith(f"Found 3 states, with {len(found.breaks)} switches")
    lanes, graphs = found.plot().to_dict()["concat"]
    assert lanes["height"] and len(graphs["concat"]) == 3
    found.report(tmp_path / "report.html")
    assert "Found 3 states" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_states": 0}, "n_states"),
        ({"n_states": "many"}, "n_states"),
        ({"min_length": -1}, "min_length"),
        ({"min_length": "3D"}, "no dates"),
        ({"n_states": 3, "min_length": 2000}, "usable rows"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(DataError, match=words):
        tvnets.states(MADE.data, **options)


@pytest.mark.parametrize("shift", [1.5, 10])
def test_states_that_differ_only_in_level_are_found(shift):
    random = np.random.default_rng(0)
    labels = (random.random(600) < 0.02).cumsum() % 2
    result = tvnets.states(lfilter([1], [1, -0.3], random.standard_normal((600, 4)), axis=0) + shift * labels[:, None])
    assert len(result.states) == 2 and agreement(labels, result.labels) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_floor_of_a_rating_is_no_state(seed):
    mood = lfilter([1], [1, -0.7], np.random.default_rng([706, seed]).standard_normal((1500, 4)), axis=0)
    assert len(tvnets.states(mood.round().clip(-1, 2)).states) == 1


def test_the_summary_says_when_states_do_not_come_back(found):
    drifting = tvnets.states(simulate.drifting(10, 3000, random_state=2).data)
    assert any("hardly come back" in note for note in drifting.context.notes)
    assert "drift" in drifting.summary() and "drift" not in found.summary()
