"""Rows judged one by one: against a reference, against their own past, and for their sensors' health."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import tvnets
from tvnets import DataError, Tracker
from tvnets.api.reference import read_reference
from tvnets.tracking.settings import Settings
from tvnets.tracking.watching.incidents import Incidents

SETTINGS = Settings(None, None, "subset", None, "none", 0.05, 0, None, 1e5, 96)
NAMES = list("abcdef")
COEF = 0.5 * np.eye(6) + np.diag([0.8, 0.8, 0, 0.4, 0], -1)  # a → b → c, and d → e


def plant(rows, seed, fault=None):
    """`fault` changes the shocks in place."""
    values = np.random.default_rng(seed).standard_normal((rows, 6))
    if fault:
        fault(values)
    for t in range(1, rows):
        values[t] += COEF @ values[t - 1]
    return pd.DataFrame(values, columns=NAMES)


def adding(size, rows, series):
    return lambda shocks: np.add(shocks[rows, series], size, out=shocks[rows, series])


def told(breaks):
    return [(kind, *series[:1]) for kind, series in zip(breaks["kind"], breaks["series"], strict=True)]


@pytest.fixture(scope="module")
def healthy():
    return plant(1000, 0)


def test_healthy_rows_raise_nothing(healthy):
    history = tvnets.track(plant(5000, 1), reference=healthy)
    assert history.breaks.empty
    assert history.scores["score"].between(0, 1).all() and not history.scores["in_alarm"].any()
    np.testing.assert_allclose(history.contributions.sum(axis=1), 1, rtol=1e-5)


def wandering(rng, shape):
    return np.exp(lfilter([0.07], [1, -0.99], rng.standard_normal(shape), axis=0))


SIZES = {
    "heavy tails": lambda rng, shape: np.sqrt(5 / rng.chisquare(5, shape)),
    "heavy rows": lambda rng, shape: np.sqrt(5 / rng.chisquare(5, (shape[0], 1))),
    "wandering volatility": wandering,
    "loud spells": lambda rng, shape: wandering(rng, (shape[0], 1)),
}


@pytest.mark.parametrize(("sizes", "rows"), [*((sizes, 2000) for sizes in SIZES), ("loud spells", 500)])
def test_rough_but_healthy_rows_keep_the_rate_of_false_alarms(sizes, rows):
    """One alarm is expected in these 100,000 rows, and five or more have a chance of 0.4%."""
    alarms = 0
    for rng in map(np.random.default_rng, range(10)):
        shocks = rng.standard_normal((12_000, 6)) * SIZES[sizes](rng, (12_000, 6))
        data = lfilter([1], [1, -0.5], shocks, axis=0)
        modes = read_reference(data[:rows], SETTINGS).modes
        found = Incidents.start(modes).add(modes, data[2000:], np.arange(10_000) == 0, None, 0, 1e5)[3]
        alarms += sum(alarm.kinds != ("ended",) for alarm in found)
    assert alarms < 5


@pytest.mark.parametrize("sizes", SIZES)
def test_a_rough_reference_still_shows_a_gross_fault(sizes):
    rng = np.random.default_rng(16)
    data = rng.standard_normal((1200, 6)) * SIZES[sizes](rng, (1200, 6))
    data[1100:, 2] += 100
    breaks = tvnets.track(data[1000:], reference=data[:1000]).breaks
    assert told(breaks)[0] == ("level", 2) and 100 <= breaks["raised"][0] <= 108


def test_noise_is_followed_only_as_fast_and_as_far_as_the_reference_allows(healthy):
    def in_alarm(reference, sizes):
        data = plant(len(sizes), 19, lambda shocks: np.multiply(shocks, sizes[:, None], out=shocks))
        return tvnets.track(data, reference=reference).scores["in_alarm"]

    spells = plant(600, 18, lambda shocks: np.multiply(shocks, wandering(np.random.default_rng(1), (600, 1)), shocks))
    rising = np.geomspace(1, 1000, 1200)  # sixfold by row 312
    assert in_alarm(healthy, rising)[200:].all()
    assert not (slowly := in_alarm(spells, rising))[:312].any() and slowly[1000:].all()
    assert in_alarm(spells, np.repeat([1.0, 8.0], [100, 900]))[102:].all()


def test_a_fault_is_never_learned_and_its_incident_ends(healthy):
    history = tvnets.track(plant(3000, 2, adding(3, slice(20, 2500), 0)), reference=healthy)
    assert told(history.breaks) == [("level", "a"), ("ended", "a")]
    (start, end), (raised, closed) = history.breaks["row"], history.breaks["raised"]
    assert 15 <= start <= raised <= 28 and 2500 <= end <= 2520
    assert np.flatnonzero(history.scores["in_alarm"]).tolist() == list(range(raised, closed))


@pytest.mark.parametrize("seed", range(3))
def test_the_root_cause_comes_before_its_followers(healthy, seed):
    ramp = np.linspace(0, 4, 400)
    process, sensor = plant(400, seed, adding(ramp, slice(None), 0)), plant(400, seed)
    sensor.loc[200:, "b"] += 4
    assert told(tvnets.track(process, reference=healthy).breaks)[0] == ("level", "a")
    assert told(tvnets.track(sensor, reference=healthy).breaks)[0] == ("level", "b")


def test_a_gross_fault_is_there_at_its_row_and_hides_no_other(healthy):
    data = plant(200, 3, adding(13, slice(5, None), 0))
    data.loc[70:, "f"] += 13
    tracker = Tracker(reference=healthy).partial_fit(data[:5])
    assert tracker.breaks_.empty
    assert tracker.partial_fit(data.iloc[5]).scores_["in_alarm"].tolist() == [False] * 5 + [True]
    assert tracker.contributions_.iloc[-1].idxmax() == "a"
    breaks = tracker.partial_fit(data[6:]).breaks_
    assert told(breaks) == [("level", "a"), ("level", "f")] and breaks["raised"].tolist() == [5, 70]


def test_more_noise_is_a_change_in_scale(healthy):
    data = plant(400, 4, lambda shocks: np.multiply(shocks[100:, 3], 2.2, out=shocks[100:, 3]))
    assert told(tvnets.track(data, reference=healthy).breaks)[0] == ("scale", "d")


def test_a_lasting_fault_near_the_limit_does_not_chatter(healthy):
    data = plant(1000, 23, lambda shocks: np.multiply(shocks[:, 5], 2.3, out=shocks[:, 5]))
    history = tvnets.track(data, reference=healthy)
    assert (history.scores["score"] > 1).mean() < 0.8 and 1 <= (history.breaks["kind"] != "ended").sum() <= 3


def test_volatility_is_followed_again_after_a_fault():
    rng = np.random.default_rng(24)
    data = rng.standard_normal((3000, 12)) * wandering(rng, (3000, 1))
    data[1100:1150] *= 50
    in_alarm = tvnets.track(data[1000:], reference=data[:1000]).scores["in_alarm"]
    assert in_alarm[100:150].all() and not in_alarm[300:].any()


def test_a_move_between_modes_is_no_fault(healthy):
    other = plant(1050, 5, adding(10, slice(None), 0))[50:]
    data = plant(900, 6, adding(10, slice(300, 600), 0))
    assert len(tvnets.track(data, reference=healthy).breaks)
    assert tvnets.track(data, reference=[healthy, other[NAMES[::-1]]]).breaks.empty
    halfway = plant(500, 6, adding(5, slice(300, None), 0))
    assert tvnets.track(halfway, reference=[healthy, other]).scores["in_alarm"][340:].all()


def test_an_error_code_in_the_reference_blinds_nothing(healthy):
    spoiled = healthy.copy()
    spoiled.loc[500, "a"] = -9999
    breaks = tvnets.track(plant(600, 1, adding(5, slice(300, None), 0)), reference=spoiled).breaks
    assert told(breaks) == [("level", "a")] and breaks["raised"][0] < 305


def test_gaps_and_walks_are_no_faults():
    data = plant(3000, 7).assign(f=lambda table: table["f"].cumsum(), g=1.0)
    data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    assert tvnets.track(data[1000:], reference=data[:1000]).breaks.empty


@pytest.mark.parametrize("with_reference", [True, False])
@pytest.mark.parametrize(("kind", "value"), [("missing", np.nan), ("stuck", 0.25)])
def test_a_failed_sensor_is_named_and_hides_no_fault(healthy, with_reference, kind, value):
    data = plant(900, 8, adding(13, slice(320, None), 5))
    data.loc[300:599, "d"] = value
    history = tvnets.track(data, reference=healthy if with_reference else None)
    assert told(history.breaks)[:2] == [(kind, "d"), ("level", "f")]
    assert history.breaks.loc[0, ["row", "raised"]].tolist() == [300, 308]
    assert history.scores["in_alarm"][308:600].all()


def test_a_frozen_sensor_may_jitter(healthy):
    data = plant(200, 21)
    data.loc[100:, "f"] = 0.25 + data["f"] / 200
    assert told(tvnets.track(data, reference=healthy).breaks) == [("stuck", "f")]


def test_a_gross_fault_is_dated_and_blames_no_driver(healthy):
    data = plant(200, 22).assign(g=1.0)
    data.loc[50, "c"], data.loc[150:, "g"] = 40.0, 0.0
    breaks = tvnets.track(data, reference=healthy.assign(g=1.0)).breaks.query("kind != 'ended'")
    assert breaks["row"].tolist() == [50, 150] and breaks["series"].tolist() == [("c",), ("g",)]


def test_a_sensor_that_always_holds_or_skips_is_healthy():
    data = plant(2000, 9)
    data["d"], data["f"] = data["d"].to_numpy()[np.arange(2000) // 12 * 12], data["f"].where(data.index % 24 == 0)
    assert not {"missing", "stuck"} & set(tvnets.track(data).breaks["kind"])


def test_without_a_reference_a_burst_is_raised_at_once_and_hides_no_jump():
    data = plant(900, 10, lambda shocks: np.multiply(shocks[500:], 6, out=shocks[500:]))
    data.loc[520:, "f"] += 300
    history = tvnets.track(data)
    assert [kind for kind, _ in told(history.breaks)[:2]] == ["scale", "level"]
    assert history.breaks["raised"][0] <= 505 and history.breaks["series"][1] == ("f",)
    scores = history.scores
    assert scores["score"][:96].isna().all() and (scores["score"] < scores["limit"])[96:500].all()
    assert scores["in_alarm"].idxmax() == 500
    assert 0.9 < (scores["score"][96:500] ** 2).mean() < 1.15


def test_without_a_reference_a_shift_gives_one_alarm():
    breaks = tvnets.track(plant(1200, 11, adding(3, slice(700, None), 3))).breaks
    assert told(breaks) == [("level", "d")]
    assert abs(breaks["row"][0] - 700) <= 4 and breaks["raised"][0] < 715


def test_without_a_reference_a_shift_in_the_warm_up_hides_no_later_one():
    data = np.random.default_rng(20).standard_normal((760, 6))
    data[60:700, 0] += 4
    breaks = tvnets.track(data).breaks
    assert told(breaks) == [("level", 0)] and 700 <= breaks["raised"][0] < 724


@pytest.mark.parametrize("seed", range(3))
def test_without_a_reference_more_noise_in_one_series_is_raised_soon(seed):
    data = plant(400, seed, lambda shocks: np.multiply(shocks[300:, 5], 5, out=shocks[300:, 5]))
    breaks = tvnets.track(data).breaks
    assert "scale" in breaks["kind"][0] and breaks["series"][0][0] == "f"
    assert 300 <= breaks["raised"][0] < 336 and abs(breaks["row"][0] - 300) <= 8


@pytest.mark.parametrize("sizes", SIZES)
def test_without_a_reference_rough_but_healthy_rows_raise_nothing(sizes):
    rng = np.random.default_rng(17)
    assert tvnets.track(rng.standard_normal((4000, 6)) * SIZES[sizes](rng, (4000, 6))).breaks.empty


def test_jumps_that_keep_recurring_raise_nothing():
    rng = np.random.default_rng(12)
    switches = np.cumsum(rng.random((2000, 8)) < 0.02, axis=0) % 2 + 0.02 * rng.standard_normal((2000, 8))
    assert tvnets.track(switches).breaks.empty


@pytest.mark.parametrize("with_reference", [True, False])
def test_chunks_asking_and_saving_change_no_score(healthy, with_reference, tmp_path):
    data = plant(421, 13, adding(13, slice(300, 340), 0))
    data.loc[405:, "e"] = np.nan
    options = {"reference": healthy if with_reference else None}
    tvnets.track(data, **options).save(tmp_path / "history.npz")
    history, tracker = tvnets.load(tmp_path / "history.npz"), Tracker(**options)
    for stop in (1, 50, 96, 303, 304, 311, 421):
        tracker.partial_fit(data[tracker.n_rows_ : stop])
        pd.testing.assert_frame_equal(tracker.scores_, history.scores[:stop], check_exact=True, check_index_type=False)
        pd.testing.assert_frame_equal(tracker.breaks_, history.breaks[history.breaks["raised"] < stop])
        tracker.save(tmp_path / "state.npz")
        tracker = tvnets.load(tmp_path / "state.npz")
    np.testing.assert_array_equal(tracker.contributions_, history.contributions)
    assert told(history.breaks)[-1] == ("missing", "e")


def test_no_alarms_means_none_of_any_kind(healthy):
    data = plant(400, 14, adding(13, slice(200, None), 0)).assign(f=lambda table: table["f"][:300])
    for reference in (healthy, None):
        history = tvnets.track(data, reference=reference, false_alarm_every=np.inf)
        assert history.breaks.empty and not history.scores["in_alarm"].any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:40], "at least 100"),
        (lambda table: table.assign(z=table["a"] ** 2), "'z', which the data lacks"),
        (lambda table: table.to_numpy()[:, :4], "which the data lacks"),
        (lambda table: [table, table.drop(columns="a")], "In the reference.*lack 'a'"),
        (lambda table: "no-such-file.csv", "In the reference"),
    ],
)
def test_an_unfit_reference_is_refused(healthy, spoil, message):
    with pytest.raises(DataError, match=message):
        tvnets.track(healthy[:200], reference=spoil(healthy))


def test_the_summary_and_the_chart_tell_of_incidents(healthy):
    data = plant(400, 15, adding(13, slice(100, 150), 0))
    data.loc[300:, "e"] = 0.5
    history = tvnets.track(data, reference=healthy)
    text = " ".join(history.findings())
    assert "2 alarms came, in 2 incidents" in text and "e froze" in text and "still open" in text
    spans, lanes = (layer.data.values for layer in history.plot(view="scores").layer[0].layer)
    assert spans[0]["in_alarm"] == history.scores["in_alarm"].tolist()
    assert [lane["series"] for lane in lanes[:2]] == [0, 4]
    with pytest.raises(DataError, match="no scores"):
        tvnets.segment(healthy).plot(view="scores")
