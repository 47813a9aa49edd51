from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt

import tvnets
from tvnets import DataError, simulate
from tvnets.simulate import edge_f1, nmsd

MADE = simulate.group(8, 150, subjects=24, random_state=1)
NAMES = list("abcdefgh")


@pytest.fixture(scope="module")
def found():
    return tvnets.group({f"s{k}": pd.DataFrame(rows, columns=NAMES) for k, rows in enumerate(MADE.recordings)})


def test_the_common_network_and_its_spread_are_recovered(found):
    assert edge_f1(found.common.coef, MADE.common.coef) > 0.95
    assert edge_f1(found.common.precision, MADE.common.precision) > 0.9
    for kind in ("granger", "contemporaneous"):
        assert found.edges(kind)["spread"].mean() == pytest.approx(0.08, abs=0.025)
    assert (found.edges("long_run")["spread"] > 0).all()


def test_subjects_borrow_from_the_group_and_keep_their_own_edges(found):
    truths = [model.coef for model in MADE.models]
    own = [network.coef for network in found.subjects.values()]
    alone = [tvnets.fit(rows, method="ols", lags=1, transform="none").coef for rows in MADE.recordings]
    error = np.mean([nmsd(*pair) for pair in zip(own, truths, strict=True)])
    assert error < np.mean([nmsd(*pair) for pair in zip(alone, truths, strict=True)]) / 3
    assert error < np.mean([nmsd(found.common.coef, truth) for truth in truths]) / 2
    assert np.mean(np.array(own)[(np.array(truths) != 0) & (MADE.common.coef == 0)] != 0) > 0.6


def test_identical_subjects_have_no_spread():
    same = tvnets.group(simulate.group(8, 150, subjects=24, spread=0, own_edges=0).recordings)
    assert same.edges()["spread"].mean() < 0.02


def test_a_subject_forecasts_from_its_own_rows_and_mean(found):
    for name in ("s0", "s7"):
        rows, network = MADE.recordings[int(name[1:])], found.subjects[name]
        mean = rows.mean(axis=0)
        expected = mean + network.coef[0] @ (rows[-1] - mean)
        np.testing.assert_allclose(network.forecast(1)["mean"], expected, atol=0.06)
        assert network.forecast(1)["time"][0] == 150
        assert "150 rows." in network.summary()


def test_every_form_of_input_gives_the_same_answer(found, tmp_path):
    frames = [pd.DataFrame(rows, columns=NAMES) for rows in MADE.recordings]
    for k, frame in enumerate(frames):
        frame.to_csv(tmp_path / f"s{k}.csv", index=False)
    long = pd.concat([frame.assign(subject=f"s{k}") for k, frame in enumerate(frames)], ignore_index=True)
    for data in (tmp_path, long, np.array(MADE.recordings), MADE.recordings):
        np.testing.assert_allclose(tvnets.group(data).common.coef, found.common.coef, atol=1e-8)
    assert list(tvnets.group(tmp_path).subjects) == list(found.subjects)


def test_units_and_threads_do_not_matter(found):
    units = 10.0 ** np.arange(-4, 4)
    other = tvnets.group([rows * units for rows in MADE.recordings], n_jobs=1)
    np.testing.assert_allclose(other.subjects[3].coef * units / units[:, None], found.subjects["s3"].coef, atol=1e-6)


def test_many_short_and_persistent_recordings_get_no_deep_lags():
    common = simulate.stationary(8, 10, random_state=2).truth
    common = replace(common, coef=common.coef * 0.88 / np.abs(np.linalg.eigvals(common.coef[0])).max())
    made = simulate.group(8, 40, subjects=100, common=common, spread=0.03, own_edges=0, random_state=2)
    assert len(tvnets.group(made.recordings).common.coef) == 1


def test_short_recordings_lose_little_of_their_own_lags():
    made = simulate.group(4, 20, subjects=300, spread=0, own_edges=0, random_state=2)
    found = tvnets.group(made.recordings)
    assert found.lags == 1
    # Taking out each subject's mean would cost another 0.07. What is left is the bias of least squares in 20 rows.
    assert np.diag(found.common.coef[0] - made.common.coef[0]).mean() == pytest.approx(-0.02, abs=0.02)


def test_short_recordings_are_not_taken_for_filtered_ones():
    recordings = simulate.group(6, 60, subjects=60, spread=0, own_edges=0, random_state=3).recordings
    assert len(tvnets.group(recordings).common.coef) == 1


def test_subjects_recorded_at_different_gains_give_the_same_networks(found):
    gains = np.exp(np.random.default_rng(9).standard_normal(24))
    other = tvnets.group([rows * gain for rows, gain in zip(MADE.recordings, gains, strict=True)])
    assert other.common.coef.shape == found.common.coef.shape
    assert nmsd(other.common.coef, found.common.coef) < 0.01
    assert nmsd(other.subjects[2].coef, found.subjects["s2"].coef) < 0.01
    assert nmsd(other.subjects[2].precision * gains[2] ** 2, found.subjects["s2"].precision) < 0.01


def test_a_quiet_subject_among_filtered_ones_keeps_its_own_network():
    made = simulate.group(4, 400, lags=0, subjects=10, spread=0.15, random_state=10)
    filtered = [sosfilt(butter(4, 0.4, output="sos"), rows - rows.mean(axis=0), axis=0) for rows in made.recordings]
    loud = [filtered[0], *(1000 * rows + 20 for rows in filtered[1:])]
    alike, unlike = (tvnets.group(data).subjects[0] for data in (filtered, loud))
    assert len(unlike.coef) > 10
    np.testing.assert_allclose(unlike.contemporaneous, alike.contemporaneous, atol=0.03)
    np.testing.assert_allclose(unlike.forecast(1)["mean"], alike.forecast(1)["mean"], atol=0.1)


def test_a_second_lag_is_found():
    made = simulate.group(6, 100, lags=2, subjects=20, spread=0.05, random_state=4)
    found = tvnets.group(made.recordings)
    assert found.lags == 2
    assert edge_f1(found.common.coef, made.common.coef) > 0.9


def test_a_diary_keeps_its_subjects_through_nights_floors_and_missing_answers():
    made, random = simulate.group(4, 80, subjects=40, random_state=5), np.random.default_rng(5)
    parts = []
    for k, rows in enumerate(made.recordings):
        rows = np.where(random.random((80, 1)) < (0.99 if k == 3 else 0.25), np.nan, rows)
        if k % 10 == 1:
            rows[:-1, 2] = rows[:-1, 2] * 0 + 1
        keys = {"person": 100 + k, "day": np.arange(80) // 8 + 1, "beep": np.arange(80) % 8 + 1}
        parts.append(pd.concat([pd.DataFrame(keys), pd.DataFrame(rows, columns=NAMES[:4])], axis=1))
    found = tvnets.group(pd.concat(parts, ignore_index=True))
    assert list(found.subjects) == list(range(100, 140))
    assert nmsd(found.common.coef, made.common.coef) < 0.05
    assert max(np.abs(network.coef).max() for network in found.subjects.values()) < 1
    np.testing.assert_array_equal(found.subjects[103].coef, found.common.coef)
    assert "got the common network: 103" in " ".join(found.summary().split())


def test_the_network_between_subjects_is_that_of_their_means():
    random = np.random.default_rng(6)
    means = random.standard_normal((60, 1, 4))
    means[..., 3] += 2 * means[..., 1]
    rows = random.standard_normal((60, 60, 4))
    found = tvnets.group(rows + means)
    assert found.between.edges("contemporaneous")[["source", "target"]].to_numpy().tolist() == [[1, 3]]
    assert found.edges("contemporaneous").empty
    assert tvnets.group(rows).between is None


def test_without_lags_only_the_contemporaneous_network_is_left():
    made = simulate.group(6, 100, lags=0, random_state=7)
    found = tvnets.group(made.recordings, lags=0)
    assert edge_f1(found.common.precision, made.common.precision) == 1
    assert found.edges().empty


def test_it_answers_the_same_after_loading(found, tmp_path):
    found.save(tmp_path / "group.npz")
    loaded = tvnets.load(tmp_path / "group.npz")
    assert loaded.summary() == found.summary()
    for kind in ("granger", "contemporaneous", "long_run"):
        assert loaded.edges(kind).equals(found.edges(kind))
        assert loaded.subject_weights(kind).equals(found.subject_weights(kind))
    assert loaded.subjects["s5"].forecast(2).equals(found.subjects["s5"].forecast(2))
    assert loaded.common.impulse_response(interval=True).equals(found.common.impulse_response(interval=True))


def test_too_few_subjects_are_refused():
    with pytest.raises(DataError, match="needs several subjects"):
        tvnets.group(MADE.recordings[0])
    with pytest.raises(DataError, match="only 1 has enough rows"):
        tvnets.group([MADE.recordings[0], MADE.recordings[1][:4]])


def test_fit_allows_for_unlike_recordings_and_leaves_like_ones_alone():
    false = []
    for seed in range(5):
        made = simulate.group(8, 300, subjects=10, own_edges=2, random_state=seed)
        edges = tvnets.fit(made.recordings).coef[0] != 0
        assert edges[made.common.coef[0] != 0].mean() > 0.9
        false.append((edges & (made.common.coef[0] == 0)).sum() / (edges.sum() - 8))
    assert np.mean(false) < 0.06
    rows = simulate.stationary(8, 3000).data
    whole, cut = tvnets.fit(rows).edges(), tvnets.fit(np.split(rows, 10)).edges()
    assert (cut["high"] - cut["low"]).mean() == pytest.approx((whole["high"] - whole["low"]).mean(), rel=0.03)


def test_each_subject_has_its_own_effects_of_an_input():
    random, stimulus = np.random.default_rng(8), np.arange(150) // 10 % 2
    effects, frames = random.normal([2, 2, 0, 0], [0.5, 0.5, 0, 0], (20, 4)), []
    for k, effect in enumerate(effects):
        rows = random.standard_normal((150, 4)) + np.outer(stimulus * (1 + k % 2), effect)
        for t in range(1, 150):
            rows[t] += 0.3 * rows[t - 1] + [0, 0, 0, 0.4 * rows[t - 1, 2]]
        frames.append(pd.DataFrame(rows + k, columns=NAMES[:4]).assign(task=stimulus * (1 + k % 2)))
    found = tvnets.group(frames, inputs="task")
    assert found.edges()[["source", "target"]].to_numpy().tolist() == [["c", "d"]]
    assert found.edges("contemporaneous").empty
    first = found.common.input_effects().query("target == 'a' and lag == 0").iloc[0]
    assert first["low"] < 2 < first["high"]
    assert first["high"] - first["low"] == pytest.approx(4 * effects[:, 0].std() / 20**0.5, rel=0.3)
    own = [one.input_effects().query("target == 'a' and lag == 0")["weight"].item() for one in found.subjects.values()]
    assert np.corrcoef(own, effects[:, 0])[0, 1] > 0.85
    last = frames[4].iloc[-1, :4].to_numpy()
    expected = 4 + 0.3 * (last[0] - 4) + effects[4, 0]
    assert found.subjects[4].forecast(1, inputs=[1])["mean"][0] == pytest.approx(expected, abs=0.35)


def test_known_edges_hold_in_every_network():
    real, absent = (np.argwhere(((MADE.common.coef[0] != 0) == kind) & ~np.eye(8, dtype=bool))[0] for kind in (1, 0))
    found = tvnets.group(MADE.recordings, forbid=[real[::-1].tolist()], require=[absent[::-1].tolist()])
    for network in (found.common, *found.subjects.values()):
        assert network.coef[0][*real] == 0 != network.coef[0][*absent]


def test_a_loud_recording_does_not_choose_the_filters_of_fit():
    made = simulate.group(8, 100, random_state=3)
    gains = np.exp(np.random.default_rng(3).standard_normal(20))
    network = tvnets.fit([rows * gain for rows, gain in zip(made.recordings, gains, strict=True)])
    assert nmsd(network.coef, made.common.coef) < 0.05


def test_recordings_in_unlike_units_make_no_break_and_forecasts_keep_the_last_unit():
    parts = np.split(simulate.stationary(6, 1200).data + 3, 8)
    mixed = [part * (1e-3 if k % 4 == 3 else 1) for k, part in enumerate(parts)]
    assert not len(tvnets.segment(mixed).breaks)
    plain, network = tvnets.fit(parts), tvnets.fit(mixed)
    assert "unlike units" in network.summary() and "unlike units" not in plain.summary()
    assert nmsd(network.coef, plain.coef) < 0.01
    found, usual = (each.forecast(1)[["low", "high"]].to_numpy() for each in (network, plain))
    np.testing.assert_allclose(1e3 * found, usual, atol=0.5)


def test_fit_has_few_false_edges_on_a_few_short_subjects():
    shares = []
    for seed in range(40):
        made = simulate.group(8, 40, subjects=8, random_state=seed)
        found = tvnets.fit(made.recordings).coef.any(axis=0) & ~np.eye(8, dtype=bool)
        shares.append((found & ~made.common.coef.any(axis=0)).sum() / found.sum())
    assert np.mean(shares) < 0.05
