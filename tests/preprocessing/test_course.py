import numpy as np
import pytest
from scipy.signal import lfilter

import tvnets

COURSES = {"line": lambda age: 4 * age / 90, "decay": lambda age: 4 * np.exp(-age / 18), "none": lambda age: 0 * age}
LOADINGS = np.array([1.0, -0.8, 0.6, 1.2, -1.1, 0.7])


def recordings(course, seed, count=20, root=0.4, lengths=(30, 90)):
    random = np.random.default_rng(seed)
    return [
        lfilter([1], [1, -root], random.standard_normal((rows + 100, 6)), axis=0)[100:]
        + random.standard_normal(6)
        + np.outer(COURSES[course](np.arange(rows)), LOADINGS)
        for rows in random.integers(*lengths, count)
    ]


def has_course(result):
    return "Removed the course" in result.summary()


@pytest.mark.parametrize("course", ["line", "decay"])
def test_a_course_that_unequal_recordings_share_makes_no_edges(course):
    networks = [tvnets.fit(recordings(course, seed)) for seed in range(5)]
    assert all(map(has_course, networks))
    assert sum(len(network.edges("granger")) for network in networks) <= 1


@pytest.mark.parametrize("root", [0.0, 0.9])
def test_recordings_without_a_course_seldom_get_one(root):
    assert sum(has_course(tvnets.fit(recordings("none", seed, 8, root))) for seed in range(40)) <= 1


def test_an_edge_survives_the_course_and_its_gaps():
    data, random = recordings("decay", 0), np.random.default_rng(1)
    for part in data:
        part[1:, 1] += 0.5 * part[:-1, 0]
        part[random.random(part.shape) < 0.1] = np.nan
    assert tvnets.fit(data).edges("granger")[["source", "target"]].to_numpy().tolist() == [[0, 1]]


def test_a_saved_forecast_follows_the_course_from_the_recordings_start(tmp_path):
    tvnets.fit(recordings("line", 2, 40)).save(tmp_path / "network.tvn")
    truth = np.outer(COURSES["line"](np.arange(60)), LOADINGS)
    ahead = tvnets.load(tmp_path / "network.tvn").forecast(30, data=truth[:30])
    assert np.abs(ahead.pivot(index="time", columns="series", values="mean").to_numpy() - truth[30:]).mean() < 0.2


def test_a_group_and_an_inputs_effect_are_clear_of_the_course():
    assert tvnets.group(recordings("decay", 3)).common.edges("granger").empty
    data = recordings("line", 4)
    tasks = [(np.arange(len(part)) // 15 % 2).astype(float) for part in data]
    for part, task in zip(data, tasks, strict=True):
        part[:, 0] += lfilter([1], [1, -0.4], task)
    network = tvnets.fit([np.column_stack(both) for both in zip(data, tasks, strict=True)], inputs=[6])
    assert network.edges("granger").empty
    effects = network.input_effects()
    assert effects.query("target == 0 and lag == 0")["weight"].item() == pytest.approx(1, abs=0.3)


def test_a_forecast_from_the_last_rows_puts_the_course_where_their_recording_is():
    data = recordings("line", 5, 30)
    data[-1] = data[-1][:20]
    for network in (tvnets.fit(data), tvnets.group(data).subjects[29]):
        np.testing.assert_allclose(network.forecast(5)["mean"], network.forecast(5, data=data[-1])["mean"], atol=0.3)


VARIED = {
    "gains": lambda data, random: [part * random.lognormal(0, 0.7) for part in data],
    "one long": lambda data, _: [*data, *recordings("line", 99, 1, lengths=(400, 401))],
    "nearly equal": lambda _, random: recordings("line", random.integers(100), lengths=(85, 95)),
}


@pytest.mark.parametrize("name", VARIED)
def test_the_course_is_found_among_unlike_recordings(name):
    found = [tvnets.group(VARIED[name](recordings("line", seed), np.random.default_rng(seed))) for seed in range(4)]
    assert all(has_course(each) and "cycle" not in each.summary() for each in found)
    assert sum(len(each.common.edges("granger")) for each in found) <= 1


def test_compared_groups_each_have_their_own_course():
    found = [tvnets.compare(recordings("line", seed), recordings("decay", 50 + seed)) for seed in range(4)]
    assert np.mean([len(side.edges("granger")) for each in found for side in each.networks]) < 0.5


def test_each_of_a_few_recordings_loses_its_own_trend():
    edges = 0
    for seed in range(4):
        first, second = recordings("none", seed, 2, lengths=(300, 400))
        first += np.outer(np.linspace(0, 5, len(first)), LOADINGS)
        second += np.outer(np.linspace(0, 5, len(second)), LOADINGS[::-1])
        networks = tvnets.fit([first, second]), *tvnets.compare(first, second).networks
        edges += sum(len(network.edges("granger")) for network in networks)
    assert edges <= 2


def test_a_level_shift_in_one_of_two_recordings_stays_a_break():
    first, second = recordings("none", 0, 2, lengths=(400, 401))
    first[200:] += 3 * LOADINGS
    history = tvnets.segment([first, second])
    assert not has_course(history) and history.breaks["row"].between(195, 205).any()
