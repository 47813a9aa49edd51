"""Columns that number people, days or rows are no series, and series that merely rise are no identifiers."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, read
from tvnets.io.tables import as_table

NAMES = ["a", "b", "c"]
PEOPLE, DAYS, PROMPTS = 5, 8, 6


def with_series(frame, seed=0):
    ratings = np.random.default_rng(seed).integers(1, 8, (len(frame), 3))
    return frame.reset_index(drop=True).assign(**dict(zip(NAMES, ratings.T, strict=True)))


def diary(prompts=PROMPTS, **more):
    levels = [range(101, 101 + PEOPLE), range(1, DAYS + 1), range(1, prompts + 1)]
    keys = pd.MultiIndex.from_product(levels, names=["x", "y", "z"]).to_frame(index=False)
    return with_series(keys.assign(**more))


@pytest.fixture(params=["file", "frame"])
def opened(request, tmp_path):
    def write_and_read(frame, **options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return read(tmp_path / "table.csv" if request.param == "file" else frame, **options)

    return write_and_read


def has_series(found, frame, names=NAMES):
    assert list(found.columns) == names
    np.testing.assert_array_equal(found, frame[names])


DIARIES = {
    "plain": diary(),
    "two prompts": diary(2),
    "people in any order": diary(x=lambda d: d.x * 37 % 101),
    "people by name": diary(x=lambda d: d.x.map(dict(zip(range(101, 106), "edcba", strict=True)))),
    "traits": diary(group=lambda d: d.x // 103, age=lambda d: d.x * 7 % 50, slept=lambda d: (d.x * d.y) % 5),
    "row numbers": diary(n=lambda d: d.index + 1, k=lambda d: d.index % (DAYS * PROMPTS)),
    "keys last": diary()[[*NAMES, "z", "y", "x"]],
    "unanswered left out": diary().sample(frac=0.6, random_state=0).sort_index(),
    "few and unanswered": diary(3).sample(frac=0.75, random_state=1).sort_index(),
    "a prompt without a number": diary(z=lambda d: d.z.where(d.z < PROMPTS)),
}


@pytest.mark.parametrize("way", DIARIES)
def test_a_diary_has_people_as_recordings_and_nights_as_gaps(opened, way):
    frame = DIARIES[way]
    found = opened(frame)
    has_series(found, frame)
    assert found.index.get_level_values(0).tolist() == frame.x.tolist()
    assert found.index.get_level_values(1).tolist() == (1000 * frame.y + frame.z.fillna(PROMPTS)).tolist()


@pytest.mark.parametrize(
    "names",
    [("subject", "day", "beep"), ("id", "day", "time"), ("ID", "dayno", "obs"), ("pp", "Tag", "t")],
    ids="-".join,
)
def test_names_do_not_change_a_diary(opened, names):
    frame = diary()
    found = opened(frame.set_axis([*names, *NAMES], axis=1))
    assert found.index.tolist() == list(zip(frame.x, 1000 * frame.y + frame.z, strict=True))


def test_one_person_s_diary(opened):
    frame = diary().query("x == 101").rename(columns={"y": "day"})
    has_series(found := opened(frame), frame)
    assert found.index.tolist() == (1000 * frame.day + frame.z).tolist()


def test_a_diary_with_dates(opened):
    frame = diary(date=lambda d: pd.Timestamp("2024-03-01") + pd.to_timedelta(d.y + 3 * d.x % 7, unit="D"))
    has_series(found := opened(frame), frame)
    assert found.index.tolist() == list(zip(frame.x, frame.date + pd.to_timedelta(frame.z, unit="s"), strict=True))
    timed = frame.assign(date=frame.date + pd.to_timedelta(2 * frame.z, unit="h"), x="p" + frame.x.astype(str))
    for rows in (timed.assign(date=timed.date + pd.to_timedelta(timed.index, unit="s")), timed.assign(x=frame.x)):
        has_series(found := opened(rows), frame)
        assert found.index.tolist() == list(zip(rows.x, rows.date, strict=True))


def test_skipped_prompts_beside_their_times(opened):
    frame = diary(date=lambda d: pd.Timestamp("2024-03-01") + pd.to_timedelta(24 * d.y + 2 * d.z + d.x / 999, unit="h"))
    frame = frame.sample(frac=0.45, random_state=2).sort_index()
    has_series(found := opened(frame), frame)
    assert found.index.get_level_values(0).tolist() == frame.x.tolist()


@pytest.mark.parametrize("names", [("x", "day"), ("subject", "dayno"), ("x", "date")], ids="-".join)
def test_a_diary_with_only_days_is_not_lagged_across_nights(opened, names):
    frame = diary().sample(frac=0.8, random_state=3).sort_index().drop(columns="z")
    lags = frame.groupby(["x", "y"]).cumcount().tolist()
    frame = frame.assign(y=pd.Timestamp("2024") + pd.to_timedelta(frame.y, unit="D")) if "date" in names else frame
    frame = frame.set_axis([*names, *NAMES], axis=1)
    for rows in (frame, frame[frame[names[0]] == 101].drop(columns=names[0])):
        has_series(found := opened(rows), rows)
        assert as_table(found).panel.valid_lags[0].tolist() == lags[: len(rows)]


def test_days_that_are_no_diary_s(opened):
    days = with_series(pd.DataFrame({"date": pd.date_range("2024", periods=30)}))
    hourly, copies = with_series(days[["date"]].loc[days.index.repeat(24)]), days.loc[days.index.repeat(3)]
    sittings = with_series(days[days.date.dt.day_of_week < 3].loc[lambda d: d.index.repeat(5), ["date"]])
    for frame in (hourly, copies, sittings):
        assert opened(frame).index.tolist() == frame.date.tolist()


def test_answers_in_the_order_in_which_they_came(opened):
    frame = diary(date=lambda d: pd.Timestamp("2024") + pd.to_timedelta(24 * d.y + 2 * d.z + d.x / 999, unit="h"))
    frame = frame.rename(columns={"x": "participant_id"})
    has_series(found := opened(frame.sort_values("date")), frame)
    assert found.index.tolist() == list(zip(frame.participant_id, frame.date, strict=True))


def test_a_counter_that_was_asked_for_stays(opened):
    frame = diary(n=lambda d: d.index)
    found = opened(frame, columns="z,n,a")
    for later in (found, found[50:], found.reset_index(drop=True), [found, found]):
        assert as_table(later).names == ("z", "n", "a")


def test_settings_and_rates_name_no_recordings(opened):
    for levels in ([20, 40, 60, 80], [25, 50, 75, 100], [0, 10, 20, 30], [199, 249, 299, 349]):
        frame = with_series(pd.DataFrame({"x": np.repeat(levels, 30)}))
        for table in (frame, frame[[*NAMES, "x"]]):
            has_series(opened(table), table, list(table))
    frame = with_series(pd.DataFrame({"rate": np.repeat([1, 2, 3, 4, 5], [30, 20, 35, 25, 40])}))
    has_series(opened(frame.assign(date=pd.date_range("2020", periods=150))), frame, list(frame))


def test_further_ways_to_write_the_time(opened):
    rows, months = np.arange(600), pd.date_range("1970", periods=600, freq="MS")
    bursts = with_series(pd.DataFrame({"x": rows % 256, "y": 1.6e9 + rows // 12 * 0.048 + rows % 12 * 1e-5}))
    has_series(found := opened(bursts), bursts)
    assert found.index.equals(pd.RangeIndex(600))
    frame = with_series(pd.DataFrame({"date": months, "x": (1970 + (rows + 0.5) / 12).round(3), "y": rows // 3 + 1}))
    has_series(opened(frame), frame)


def test_people_who_take_turns_are_asked_about(opened):
    frame = with_series(pd.DataFrame({"date": pd.date_range("2024", periods=30).repeat(4), "x": [3, 5, 8, 9] * 30}))
    with pytest.raises(DataError, match=r"time='date,x'.*recording='x'"):
        opened(frame)
    np.testing.assert_array_equal(opened(frame, recording="x").loc[5], frame[NAMES][1::4])
    assert opened(frame, time="date,x").index.is_unique


def test_a_panel(opened):
    lengths = [12, 40, 25, 7, 60]
    frame = with_series(
        pd.DataFrame({"x": np.repeat([3001, 3007, 3010, 3400, 3402], lengths), "y": np.r_[*map(np.arange, lengths)]})
    )
    for table in (frame, frame.drop(columns="y"), frame.drop(columns="x"), frame.assign(y=frame.y * 0.25)):
        has_series(found := opened(table), frame)
        assert found.groupby(level=0).size().tolist() == lengths
    even = diary()[["x", *NAMES]].rename(columns={"x": "id"})
    for table in (even, even.assign(time=even.index % (DAYS * PROMPTS))):
        assert opened(table).index.tolist() == list(zip(even.id, even.index % (DAYS * PROMPTS), strict=True))
    assert opened(frame[["x", "y", "a"]]).shape == (60, 5)


@pytest.mark.parametrize(("name", "period", "rows"), [("x", 256, 900), ("Sample Index", 256, 768), ("x", 201, 700)])
def test_a_counter_that_overflows_does_not_cut_the_recording(opened, name, period, rows):
    frame = with_series(pd.DataFrame({name: np.delete(np.arange(rows + 2), [50, 300]) % period}))
    has_series(found := opened(frame), frame)
    assert found.index.equals(pd.RangeIndex(rows))


@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.arange(480) % 24},
        {"x": np.arange(480) % 128},
        {"x": np.delete(np.arange(500, 1000), np.arange(3, 500, 25))},
    ],
    ids=["hours", "whole bytes", "row numbers of a selection"],
)
def test_counters_of_one_recording(opened, columns):
    frame = with_series(pd.DataFrame(columns))
    has_series(found := opened(frame), frame)
    assert found.index.nlevels == 1


def test_clocks_under_any_name(opened):
    random = np.random.default_rng(1)
    for clock in (np.arange(200) * 0.004, 1.7e12 + 100 * np.arange(200) + random.integers(0, 9, 200)):
        frame = with_series(pd.DataFrame(index=range(200))).assign(x=clock)
        has_series(found := opened(frame), frame)
        np.testing.assert_allclose(found.index, clock)
    hours = pd.date_range("2024", periods=200, freq="h")
    frame = with_series(pd.DataFrame({"date": hours, "x": hours.hour, "y": hours.day, "left": np.arange(200, 0, -1)}))
    has_series(opened(frame), frame)
    has_series(opened(frame[::-1]), frame)
    assert list(opened(frame, columns="x,a")) == ["x", "a"]


def rising_series(random, rows):
    events = random.poisson
    return {
        "population": 5_000_000 + random.normal(30_000, 4000, rows).astype(int).cumsum(),
        "millions": (200 + random.normal(2.4, 0.2, rows).cumsum()).astype(int),
        "cases": events(40 * np.exp(-((np.arange(rows) / rows - 0.6) ** 2) * 60)).cumsum(),
        "about one a row": events(1, rows).cumsum(),
        "deaths": events(0.1, rows).cumsum(),
        "this month": events(3, (rows // 30, 30)).cumsum(axis=1).ravel(),
        "rain today": events(0.3, (rows // 30, 30)).cumsum(axis=1).ravel(),
        "life expectancy": (60 + np.linspace(0, 4, rows) ** 2).round(),
        "valve": (31.7 + 0.03456 * np.arange(rows)).round(3),
        "dummy": np.arange(rows) > rows // 2,
        "stimulus": np.arange(rows) // 15 % 2,
        "degrees": (10 * np.sin(np.arange(rows) / 20)).round(),
    }


@pytest.mark.parametrize("dated", [True, False])
def test_series_that_rise_stay_series(opened, dated):
    for seed in range(3):
        frame = with_series(pd.DataFrame(rising_series(np.random.default_rng(seed), 300))).astype(float)
        frame = frame.assign(census=frame.population[::12].reindex(frame.index).ffill()) if dated else frame
        found = opened(frame.assign(date=pd.date_range("2020", periods=300)) if dated else frame)
        has_series(found, frame, list(frame))
        assert found.index.nlevels == 1


def test_an_array_has_no_identifiers():
    values = diary().to_numpy()
    assert as_table(values).names == as_table([values, values]).names == tuple(range(6))


def test_a_tracker_leaves_out_a_diary_s_counters():
    frame, tracker = diary(), tvnets.Tracker()
    for start in range(0, len(frame), 20):
        tracker.partial_fit(frame[start : start + 20])
    assert tracker.network_.names == NAMES


TIMES = pd.date_range("2023-12-30 22:00", periods=150, freq="30min", unit="us")
HHMM = 100 * TIMES.hour + TIMES.minute
MONTHS = pd.date_range("1998-01-01", periods=150, freq="MS", unit="us")
WEEKS = pd.date_range("2019-01-07", periods=150, freq="7D", unit="us")
CALENDARS = {
    "year, day and HHMM": ({"Year": TIMES.year, "Day": TIMES.day_of_year, "HHMM": HHMM}, TIMES),
    "HHMM as the hour": ({"year": TIMES.year, "doy": TIMES.day_of_year, "hour": HHMM}, TIMES),
    "other names": (
        dict(zip("vwxyz", (TIMES.year, TIMES.month, TIMES.day, TIMES.hour, TIMES.minute), strict=True)),
        TIMES,
    ),
    "date and HHMM": ({"date": TIMES.normalize(), "x": HHMM}, TIMES),
    "date and period": ({"date": TIMES.normalize(), "x": 2 * TIMES.hour + TIMES.minute // 30 + 1}, TIMES + TIMES.freq),
    "Jahr, Monat": ({"Jahr": MONTHS.year, "Monat": MONTHS.month}, MONTHS),
    "year and week": (dict(WEEKS.isocalendar()[["year", "week"]].reset_index(drop=True).astype(int)), WEEKS),
}


@pytest.mark.parametrize("way", CALENDARS)
def test_several_columns_make_a_time(opened, way):
    columns, times = CALENDARS[way]
    frame = with_series(pd.DataFrame(columns))
    for found in (opened(frame), opened(frame, time=",".join(columns))):
        has_series(found, frame)
        assert found.index.tolist() == times.tolist()


def test_parts_of_a_time_that_must_be_named(opened):
    days = (TIMES - TIMES[0].normalize()).days
    frame = with_series(pd.DataFrame({"day": days, "x": HHMM, "y": TIMES.year % 100, "doy": TIMES.day_of_year}))
    assert opened(frame, time="day,x").index.tolist() == (TIMES - TIMES[0].normalize()).tolist()
    assert opened(frame[["day", "x", *NAMES]]).index.tolist() == (TIMES - TIMES[0].normalize()).tolist()
    assert opened(frame.rename(columns={"y": "YY"}), time="YY,doy,x").index.tolist() == TIMES.tolist()
    for time in ("a,x", "x,word", "word,day", "day,word"):
        with pytest.raises(DataError, match="do not make a time"):
            opened(frame.assign(word="so"), time=time)
