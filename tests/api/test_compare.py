from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, simulate

CONTROLS = simulate.group(6, 120, subjects=16, random_state=1)
TARGET, SOURCE = np.argwhere(CONTROLS.common.coef[0] == 0)[0].tolist()


def with_edge(model, weight):
    coef = model.coef.copy()
    coef[0, TARGET, SOURCE] += weight
    return replace(model, coef=coef)


def pairs_of(table):
    return table[["source", "target"]].to_numpy().tolist()


def rejected(comparison, level=0.01):
    return comparison.tests.loc[comparison.tests["p_value"] < level, "kind"].tolist()


@pytest.fixture(scope="module")
def found():
    patients = simulate.group(6, 120, subjects=12, common=with_edge(CONTROLS.common, 0.3), random_state=2)
    return tvnets.compare(CONTROLS.recordings, patients.recordings)


def test_two_groups_differ_in_the_planted_edge(found):
    assert found.p_value < 0.01 and rejected(found) == ["granger"]
    changes = found.changes("granger")
    assert pairs_of(changes) == [[SOURCE, TARGET]] and changes["change"][0] == "appeared"
    assert changes["after"][0] == found.networks[1].granger.loc[TARGET, SOURCE] == pytest.approx(0.3, abs=0.08)
    assert "group a (16 subjects) and group b (12) differ" in found.summary()


def test_an_edge_that_cancels_in_the_pooled_rows_has_no_stand_ins():
    coef, covariance = 0.3 * np.eye(4)[None], np.eye(4)
    covariance[1, 2] = covariance[2, 1] = 0.7
    common, sides = simulate.Model(coef, np.zeros(4), np.linalg.inv(covariance)), []
    for seed, weight in enumerate((-0.3, 0.3)):
        model = replace(common, coef=coef + weight * np.outer(np.eye(4)[0], np.eye(4)[1]))
        sides.append(simulate.group(4, 100, common=model, spread=0.02, own_edges=0, random_state=seed).recordings)
    assert pairs_of(tvnets.compare(*sides).changes("granger")) == [[1, 0]]


def test_scale_and_level_are_no_difference_in_the_edges():
    others = simulate.group(6, 120, subjects=16, common=CONTROLS.common, random_state=3).recordings
    louder = tvnets.compare(CONTROLS.recordings, [1.5 * rows for rows in others])
    assert rejected(louder) == ["scale"]
    higher = tvnets.compare(CONTROLS.recordings, [rows + 3 * np.eye(6)[4] for rows in others])
    assert rejected(higher) == ["level"] and higher.tests["series"].iloc[-1] == (4,)
    rows = simulate.stationary(6, 1200).data
    tables = tvnets.compare(rows[:600], 2 * rows[600:] + 5)
    assert rejected(tables) == ["scale", "level"] and tables.changes().empty


def test_pairing_finds_what_the_spread_between_subjects_hides():
    made = simulate.group(6, 800, subjects=8, common=with_edge(CONTROLS.common, 1e-9), spread=0.15, random_state=4)
    rest = dict(enumerate(made.recordings))
    task = {k: simulate.run(with_edge(model, 0.15), 800, random_state=k).data for k, model in enumerate(made.models)}
    paired = tvnets.compare(rest, dict(reversed(task.items())), paired=True)
    assert paired.p_value < 0.05 and pairs_of(paired.changes("granger")) == [[SOURCE, TARGET]]
    assert tvnets.compare(rest, task).p_value > 0.2
    cut = tvnets.compare([np.vstack([rest[k], task[k]]) for k in rest], at=800)
    assert cut.n_subjects == (8, 8) and pairs_of(cut.changes("granger")) == [[SOURCE, TARGET]]


@pytest.mark.parametrize("kind", ["granger", "contemporaneous", "scale", "level"])
def test_the_kind_of_change_at_a_date_is_named(kind):
    data = simulate.jumping(6, 1000, breaks=[500], kind=kind, random_state=5).data
    found = tvnets.compare(data, at=500)
    assert kind in rejected(found)
    assert (found.p_value < 0.01) == (kind in ("granger", "contemporaneous"))


def test_a_date_between_rows_starts_the_second_side_at_the_next_row():
    data = simulate.run([CONTROLS.common, with_edge(CONTROLS.common, 0.5)], 600, [300]).data
    frame = pd.DataFrame(data, pd.bdate_range("2024-01-01", periods=600))
    monday = frame.index[300]
    for at in (monday, str((monday - pd.Timedelta(days=1)).date())):
        found = tvnets.compare(frame, at=at)
        assert found.changes("granger")[["row", "time"]].iloc[0].tolist() == [300, monday]
    assert found.networks[0].forecast(1)["time"][0] == monday


def test_both_sides_get_the_same_preparation_whatever_the_order_of_columns():
    prices = pd.DataFrame(simulate.stationary(4, 1200).data.cumsum(axis=0), columns=list("wxyz"))
    found = tvnets.compare(prices[:1100], prices[1100:].iloc[:, ::-1])
    assert [set(network.transforms.values()) for network in found.networks] == [{"diff"}] * 2
    assert found.p_value > 0.05


def test_it_answers_the_same_after_loading(found, tmp_path):
    for result in (found, tvnets.compare(simulate.jumping(4, 400, breaks=[200]).data, at=200)):
        result.save(tmp_path / "comparison.npz")
        loaded = tvnets.load(tmp_path / "comparison.npz")
        assert loaded.summary() == result.summary() and loaded.tests.equals(result.tests)
        assert loaded.changes().equals(result.changes()) and loaded.edges().equals(result.edges())


def test_few_subjects_are_told_how_little_can_be_shown():
    found = tvnets.compare(CONTROLS.recordings[:3], CONTROLS.recordings[3:6])
    assert "can be under 0.1." in " ".join(found.summary().split())


@pytest.mark.parametrize("subjects", [1, 8])
def test_an_input_that_differs_between_the_sides_makes_no_difference(subjects):
    random, sides, inputs = np.random.default_rng(6), [], []
    for size in (0.5, 3.0):
        driver = size * random.standard_normal((subjects, 1600 // subjects, 1))
        sides.append(list(random.standard_normal((subjects, 1600 // subjects, 4)) + driver))
        inputs.append(list(driver))
    assert tvnets.compare(*sides).p_value < 0.01
    found = tvnets.compare(*sides, inputs=tuple(inputs), fdr=0.01)
    assert not rejected(found) and found.changes().empty
    assert found.networks[1].input_effects()["weight"].tolist() == pytest.approx([1] * 4, abs=0.05)


def test_a_forbidden_edge_is_not_compared():
    patients = simulate.group(6, 120, subjects=12, common=with_edge(CONTROLS.common, 0.3), random_state=2)
    found = tvnets.compare(CONTROLS.recordings, patients.recordings, forbid=[(SOURCE, TARGET)])
    assert [SOURCE, TARGET] not in pairs_of(found.changes("granger")) + pairs_of(found.edges())


ROWS = CONTROLS.recordings


@pytest.mark.parametrize(
    ("sides", "options", "message"),
    [
        ([ROWS], {}, "Give either two sides"),
        ([ROWS, ROWS], {"at": 3}, "Give either two sides"),
        ([ROWS, ROWS[0]], {}, "the other is one recording"),
        ([ROWS, ROWS[:5]], {"paired": True}, "same subjects on both sides"),
        ([ROWS[0], ROWS[1]], {"paired": True}, "needs subjects on both sides"),
        ([ROWS[0], ROWS[1][:, :4]], {}, "do not have the same series"),
        ([ROWS[:4], [rows * [1, 1, np.nan, 1, 1, 1] for rows in ROWS[4:8]]], {}, "no usable value of series 2"),
        ([ROWS[0]], {"at": 500}, "leaves one side no rows"),
        ([ROWS[0]], {"at": "soon"}, "not a time of this data"),
        ([ROWS[0]], {"at": 117}, "On the second side"),
    ],
)
def test_bad_requests_are_refused(sides, options, message):
    with pytest.raises(DataError, match=message):
        tvnets.compare(*sides, **options)


@pytest.mark.parametrize("side", [CONTROLS.recordings, CONTROLS.recordings[0]], ids=["subjects", "record"])
def test_a_side_that_repeats_the_other_is_refused(side):
    with pytest.raises(DataError, match="only repeats rows of the first"):
        tvnets.compare(side, side)
