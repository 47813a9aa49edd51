"""One table, saved in many ways, must come back the same."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tvnets import DataError, read

NAMES = ["oil", "gas", "coal"]
DATES = pd.bdate_range("2019-12-02", periods=40, name="date")
TABLE = pd.DataFrame(np.random.default_rng(1000).normal(0, 2000, (40, 3)).round(2), DATES, NAMES)
CSV = TABLE.to_csv(lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()
BODY = "\n".join(ROWS) + "\n"


@pytest.fixture
def opened(tmp_path):
    def write_and_read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / name, **options)

    return write_and_read


def same(found, expected=TABLE):
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(expected.index)
    np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())


def written(number, **options):
    return TABLE.map(number).to_csv(**options)


def dated(form):
    return TABLE.to_csv(date_format=form)


LONG = TABLE.reset_index().melt("date", var_name="fuel", value_name="price")
SAVED = {
    "plain": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "tabs": TABLE.to_csv(sep="\t"),
    "bars": TABLE.to_csv(sep="|"),
    "aligned": TABLE.reset_index().to_string(index=False),
    "spaces with comments": CSV.replace(ROWS[9], f"# {ROWS[0]}\n{ROWS[9]}").replace(",", " \t "),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "spaced decimal commas": TABLE.to_csv(sep=" ", decimal=","),
    "sep line": "sep=;\n" + TABLE.to_csv(sep=";"),
    "all quoted and spaced": TABLE.to_csv(quoting=1).replace(",", ", "),
    "thousands": written("{:,.2f}".format),
    "german thousands": written(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")), sep=";"),
    "french thousands": written(lambda x: f"{x:,.2f}".translate(str.maketrans(",.", "\u202f,")), sep=";"),
    "accounting": written(lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}"),
    "minus sign": written(lambda x: str(x).replace("-", "−")),
    "units": written("{} kWh".format),
    "percent": written("{}%".format),
    "titles": "Fuel prices, daily\nExported,2024-01-31\nRows,40\n\n" + CSV,
    "comments": "# made by a logger\n" + CSV.replace(ROWS[9], "# restarted\n" + ROWS[9]),
    "footer": CSV + "\nTotal,1,2,3\nSource: an agency, 2024, all rights reserved, see, also\n",
    "blank rows": CSV.replace(ROWS[3], "\n,,,\n  \n" + ROWS[3]) + ",,,\n\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "units row": f"{HEADER}\n,USD,EUR,GBP\n{BODY}",
    "dashes": f"{HEADER}\n---,---,---,---\n{BODY}",
    "group row": f",liquid,,solid\n{CSV}",
    "repeated header": CSV.replace(ROWS[20], f"{HEADER}\n{ROWS[20]}"),
    "second table": f"Prices\n{CSV}\nVolumes\n{HEADER}\n{ROWS[0]}\n{ROWS[1]}\n",
    "newest first": TABLE[::-1].to_csv(),
    "shuffled": TABLE.sample(frac=1, random_state=0).to_csv(),
    "row numbers": TABLE.reset_index().to_csv(),
    "row names without a name": HEADER + "\n" + "".join(f'"{k}",{row}\n' for k, row in enumerate(ROWS, 1)),
    "date last": TABLE.reset_index().iloc[:, [1, 2, 3, 0]].to_csv(index=False),
    "remarks": TABLE.assign(remark="checked, twice\nby hand").to_csv(),
    "labels": TABLE.assign(anomaly=[0, 1] * 20).to_csv(),
    "year month day": TABLE.assign(Year=DATES.year, Month=DATES.month, Day=DATES.day).to_csv(index=False),
    "month names": TABLE.assign(year=DATES.year, month=DATES.month_name(), day=DATES.day).to_csv(index=False),
    "end of the day": TABLE.set_axis(DATES - pd.Timedelta(days=1)).to_csv(date_format="%Y-%m-%d 24:00 EST"),
    "serial dates": TABLE.set_axis((DATES - pd.Timestamp("1899-12-30")).days).to_csv(),
    "unix time": TABLE.set_axis(DATES.as_unit("ms").asi8).to_csv(index_label="timestamp"),
    "local midnight": TABLE.tz_localize("Asia/Tokyo").to_csv(),
    "short parts": TABLE.assign(YEAR=DATES.year, MO=DATES.month, DY=DATES.day).to_csv(index=False),
    "day of the year": TABLE.assign(Year=DATES.year, DOY=DATES.day_of_year).to_csv(index=False),
    "packed date and clock": TABLE.assign(Date=DATES.strftime("%Y%m%d"), Time="00:00").to_csv(index=False),
    "intervals": dated("%d.%m.%Y 00:00 - %d.%m.%Y 01:00"),
    "start and end": TABLE.assign(TIMESTAMP_END=DATES.strftime("%Y%m%d0030")).to_csv(
        index_label="TIMESTAMP_START", date_format="%Y%m%d%H%M"
    ),
    "logger's line": f"TOA5,station,CR1000,12,Std.32,CPU:x.CR1,55,T1\n{HEADER}\nTS,V,C,%\n{BODY}",
    "facts on each series": f"{HEADER}\nUnit,,,\nReleased,14-02-2024,14-02-2024,14-02-2024\nNotes,,,\n{BODY}",
    "equal dates twice": TABLE.assign(day=DATES)[["oil", "day", "gas", "coal"]].to_csv(),
    "long": LONG.to_csv(index=False),
    "long by date": LONG.sort_values("date", kind="stable").assign(unit="USD").to_csv(),
    "long with a slip": LONG.to_csv(index=False).replace("oil", "Oil.", 1),
    **{
        form: dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%B %d, %Y")
    },
    **{form: dated(form) for form in ("%d %b %Y", "%d%b%Y", "%a, %d %b %Y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ")},
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(opened, way):
    same(opened(SAVED[way]))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(opened, suffix, module):
    same(opened(module.compress(CSV.encode()), f"table.csv.{suffix}"))
    with pytest.raises(DataError, match="damaged"):
        opened(module.compress(CSV.encode())[:-20], f"table.csv.{suffix}")


def test_zip(opened):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", CSV)
    same(opened(packed.getvalue(), "table.zip"))


def test_binary_formats(tmp_path):
    TABLE.to_parquet(tmp_path / "a.parquet")
    TABLE.reset_index().to_feather(tmp_path / "a.feather")
    LONG.astype({"fuel": "category"}).to_parquet(tmp_path / "long.parquet")
    TABLE.to_excel(tmp_path / "a.xlsx", startrow=3, startcol=2)
    for name in ("a.parquet", "a.feather", "long.parquet", "a.xlsx"):
        same(read(tmp_path / name))
    np.save(tmp_path / "a.npy", TABLE.to_numpy())
    same(read(tmp_path / "a.npy"), pd.DataFrame(TABLE.to_numpy()))


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]], dtype=object))
    with pytest.raises(DataError, match="not an array of numbers"):
        read(tmp_path / "a.npy")


def test_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Fuel prices"]}).to_excel(book, sheet_name="cover", index=False)
        TABLE.to_excel(book, sheet_name="prices")
        (-TABLE).to_excel(book, sheet_name="losses")
    with pytest.raises(DataError, match=r"'prices', 'losses'.*`sheet`"):
        read(tmp_path / "a.xlsx")
    same(read(tmp_path / "a.xlsx", sheet="prices"))
    same(read(tmp_path / "a.xlsx", sheet="3"), -TABLE)


@pytest.mark.parametrize("name", ["öl", "€", "T (°C)", "São Paulo", "Côte d’Ivoire"])
def test_text_from_windows(opened, name):
    for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16"):
        same(opened(CSV.replace("oil", name).encode(encoding)), TABLE.rename(columns={"oil": name}))
        assert opened(f"{CSV[:-1]}\n{name}".encode(encoding), encoding=encoding).shape == (40, 3)


def test_other_encodings_are_declared(opened):
    text = CSV.replace("oil", "原油、").encode("shift_jis")
    with pytest.raises(DataError, match="`encoding`"):
        opened(text)
    assert opened(text, encoding="shift_jis").columns[0] == "原油、"


@pytest.mark.parametrize(
    ("form", "frequency"),
    [("%Y-%m", "MS"), ("%Y%m", "MS"), ("%YM%m", "MS"), ("%b-%y", "MS"), ("%b %Y", "MS"), ("%m/%d/%y", "MS"),
     ("%d/%m/%Y", "QS"), ("%m/%Y", "MS"), ("%Y:%m", "MS"), ("%Y.%m", "MS"),
     ("%G-W%V", "W-MON")],
)  # fmt: skip
def test_months_and_weeks(opened, form, frequency):
    table = TABLE.set_axis(pd.date_range("1967-01-01", periods=40, freq=frequency, name="date"))
    same(opened(table.to_csv(date_format=form)), table)


@pytest.mark.parametrize("form", ["%YQ%q", "%Y-Q%q", "Q%q %Y"])
def test_quarters(opened, form):
    quarters = pd.period_range("1999Q3", periods=40, freq="Q")
    same(opened(TABLE.set_axis(quarters.strftime(form)).to_csv()), TABLE.set_axis(quarters.to_timestamp()))


def test_times_of_day(opened):
    times = pd.date_range("2021-03-13 23:50", periods=40, freq="min")
    table = TABLE.set_axis(times)
    same(opened(table.assign(Date=times.strftime("%d/%m/%Y"), Time=times.strftime("%H:%M")).to_csv(index=False)), table)
    same(opened(table.to_csv(date_format="%H:%M:%S")), table.set_axis(times - times[0].normalize()))
    same(opened("time oil gas coal\n" + table.to_csv(header=False).replace(",", " ")), table)


def test_spaces_in_times_do_not_split_a_file_with_tabs(opened):
    table = pd.concat([TABLE.add_suffix(f" {k}") for k in range(3)], axis=1).shift(1, freq="h")
    same(opened(table.assign(state="on").to_csv(sep="\t")), table)


def test_a_rate_gives_rows_their_times(opened):
    timed = TABLE.set_axis(pd.to_timedelta(np.arange(40) * 4, "ms"))
    same(opened(TABLE.to_csv(index=False), rate=250), timed)
    same(opened(TABLE.reset_index(drop=True).to_csv(), rate=250), timed)
    same(opened(CSV, rate=250, time=False), timed)
    trials = opened(TABLE.assign(trial=np.repeat([1, 2], 20)).to_csv(index=False), rate=250)
    same(trials.loc[2], timed[20:].set_axis(timed.index[:20]))


def test_hours(opened):
    times = pd.date_range("2021-03-13 18:00", periods=40, freq="h")
    table = TABLE.set_axis(times)
    for hours in ({"Hour": times.hour}, {"Time": times.strftime("%H.%M.%S")}):
        same(opened(table.assign(Date=times.date, **hours).to_csv(index=False)), table)
    same(opened(table.set_axis([f"{k}:00:00" for k in range(40)]).to_csv()), table.set_axis(times - times[0]))


def test_the_end_of_summer_time_keeps_the_order(opened):
    table = TABLE.set_axis(pd.date_range("2021-10-30 23:00", periods=40, freq="10min", tz="Europe/Paris"))
    same(opened(table.to_csv()), table)
    local = opened(table.tz_localize(None).to_csv())
    assert local.index.is_monotonic_increasing
    np.testing.assert_array_equal(local, table)
    np.testing.assert_array_equal(opened(table.tz_localize(None)[::-1].to_csv()), table)
    np.testing.assert_array_equal(opened(table.tz_localize(None).assign(run="a").to_csv()), table)


@pytest.mark.parametrize("name", ["Day", "millis", "Elapsed Time (s)", "Time_hr", "Relative Time"])
def test_uneven_elapsed_time_is_no_series(opened, name):
    table = TABLE.set_axis(np.random.default_rng(1001).integers(1, 9, 40).cumsum())
    same(opened(table.to_csv(index_label=name)), table)
    series = TABLE.reset_index(drop=True).rename(columns={"oil": name})
    same(opened(series.to_csv(index=False)), series)


def test_times_as_programs_write_them(opened):
    rounded = TABLE.set_axis((np.arange(40) / 256).round(3))
    same(opened(rounded.to_csv(header=False)), rounded.set_axis([1, 2, 3], axis=1))
    same(opened("% a log\n% " + rounded.to_csv(sep=" ", index_label="time")), rounded)
    elapsed = TABLE.set_axis(pd.to_timedelta(np.arange(40) * 5, "h"))
    same(opened(elapsed.to_csv()), elapsed)
    weeks = TABLE.set_axis(pd.period_range("2020-01-06", periods=40, freq="W"))
    same(opened(weeks.to_csv()), weeks.to_timestamp())
    quarters = pd.period_range("2000Q1", periods=40, freq="Q")
    text = TABLE.assign(Year=quarters.year, Quarter=quarters.strftime("Q%q")).to_csv(index=False)
    same(opened(text), TABLE.set_axis(quarters.to_timestamp()))


def test_series_with_dates_of_their_own_are_not_mixed(opened):
    table = TABLE.assign(day=DATES.delete(9).append(DATES[-1:] + pd.Timedelta(days=1)))
    text = table[["oil", "day", "gas", "coal"]].to_csv()
    with pytest.raises(DataError, match=r"'day', line 11.*`time`"):
        opened(text)
    same(opened(text, time="date"))


@pytest.mark.parametrize("code", [-99, -999, -9999, -999.9, 9999, 9.96921e36, -3.4e38])
def test_sentinel_codes(opened, code):
    table = TABLE / 1000
    table.iloc[[3, 4, 20], 1] = np.nan
    text = table.fillna(code).to_csv()
    same(frame := opened(text), table)
    assert "Taken as missing" in frame.attrs["notes"][0]
    same(opened(text, missing=False), table.fillna(code))


def test_nines_that_may_be_values_stay(opened):
    table = TABLE.assign(
        oil=np.linspace(-999, 50, 40).round(), gas=[9999, *range(20, 9000, 231)], coal=1e31 * TABLE.coal
    )
    same(opened(table.to_csv()), table)
    table = TABLE.assign(oil=[999, *TABLE.oil[1:] / 1000], gas=[999, *TABLE.gas[1:]])
    same(opened(table.to_csv()), table)


def test_headers_of_decimals(opened):
    table = pd.DataFrame(
        np.random.default_rng(1002).normal(size=(40, 12)), columns=[f"{400 + k / 4}" for k in range(12)]
    )
    same(opened(table.to_csv(index=False)), table)
    few = table.iloc[:, :3]
    same(opened(few.to_csv()), few)
    with pytest.raises(DataError, match="names or values"):
        opened(few.to_csv(index=False))
    same(opened(few.to_csv(index=False), header=1), few)


@pytest.mark.parametrize(
    ("time", "label"), [("date", "TRANSFORM"), ("date", "T-code"), ("date", "'Tranform:"), ("sasdate", "Código")]
)
def test_the_label_of_the_codes_may_vary(opened, time, label):
    frame = opened(f"{time},oil,gas,coal\n{label},5,1,2\n{BODY}")
    assert frame.attrs["transform"] == {"oil": "log-diff", "gas": "none", "coal": "diff"}


def test_other_digits_under_the_header_are_no_codes(opened):
    assert not opened(f"{HEADER}\nDecimals,2,2,2\n{BODY}").attrs["transform"]


def test_numbered_notes_below_years(opened):
    table = TABLE.set_axis(range(1980, 2020))
    same(opened(table.to_csv(index_label="Year") + "\nNotes:\n1,Provisional,,\n"), table)


def test_ambiguous_dates_and_numbers_ask(opened):
    text = TABLE[:8].to_csv(date_format="%d/%m/%Y")
    with pytest.raises(DataError, match="dayfirst"):
        opened(text)
    same(opened(text, dayfirst=True), TABLE[:8])
    with pytest.raises(DataError, match="has the day first"):
        opened(dated("%d/%m/%Y"), dayfirst=False)
    text = "a;b\n1,234;5,678\n2,345;9,876\n7,345;1,876\n"
    with pytest.raises(DataError, match="decimal="):
        opened(text)
    assert opened(text, decimal=",").iloc[0, 0] == 1.234
    assert opened(text, decimal=".").iloc[0, 0] == 1234


def test_missing_values(opened):
    frame = opened("a,b\n1.5,NA\n.,2.5\n#N/A,7.0\n-99,\n4.5,x\n3,8\n", missing="7,-99,x")
    np.testing.assert_array_equal(frame.T, [[1.5, np.nan, np.nan, np.nan, 4.5, 3], [np.nan, 2.5, *[np.nan] * 3, 8]])
    assert opened("Missing values are -999.\n" + CSV.replace(ROWS[2], "2019-12-04,-999,1,2")).isna().sum().sum() == 1


def test_series_that_start_late(opened):
    table = TABLE.copy()
    table.iloc[:30, 1:] = table.iloc[:2, 0] = np.nan
    same(opened(table.to_csv()), table)
    same(opened(table.to_csv().replace(",,\n", "\n")), table)


def test_series_that_start_below_the_first_lines(opened):
    assert opened("a,b,c\n" + "1.5,,\n2.5,,\n1.2,,\n" * 200 + "1,2,3\n").shape == (601, 3)


def test_aligned_names_with_spaces(opened):
    assert list(opened("date  crude oil  gas  hard coal\n" + BODY.replace(",", "   "))) == [
        "crude oil",
        "gas",
        "hard coal",
    ]


def test_headers_of_numbers(opened):
    plain = pd.DataFrame(TABLE.to_numpy())
    same(opened(plain.to_csv(index=False, header=False)), plain)
    same(opened(plain.to_csv(index=False)), plain.rename(columns=str))
    same(opened(plain.to_csv()), plain.rename(columns=str))
    same(opened(plain.round().to_csv(index=False, header=False, float_format="%d")), plain.round())
    assert len(opened(plain.to_csv(index=False), header=False)) == 41
    for names in (["1", "5", "10"], ["3M", "1Y", "10Y"]):
        same(opened(TABLE.set_axis(names, axis=1).to_csv()), TABLE.set_axis(names, axis=1))
    assert list(opened(plain.to_csv(index=False, header=["3M", "1Y", "10Y"]))) == ["3M", "1Y", "10Y"]
    np.savetxt(text := io.StringIO(), plain, header="oil gas coal")
    same(opened(text.getvalue()), plain.set_axis(NAMES, axis=1))


def test_headers_of_several_rows(opened):
    columns = pd.MultiIndex.from_tuples([("Close", "A"), ("Close", "B"), ("Open", "A")], names=["Price", "Ticker"])
    text, names = TABLE.set_axis(columns, axis=1).to_csv(), ["Close A", "Close B", "Open A"]
    same(opened(text), TABLE.set_axis(names, axis=1))
    same(opened(text.replace("Close,Close", "Close,")), TABLE.set_axis(names, axis=1))
    assert list(opened(text, columns="Close *")) == names[:2]
    assert list(opened(f"{HEADER}\n,a,b,c\n{BODY}", header="1,2")) == ["oil a", "gas b", "coal c"]
    assert len(opened(SAVED["second table"], header=45)) == 2


def test_transform_codes(opened):
    frame = opened(f"{HEADER}\nfactors,1,0,1\nTransform:,5,1,7\n{BODY}", exclude="gas")
    same(frame, TABLE[["oil", "coal"]])
    assert frame.attrs["transform"] == {"oil": "log-diff", "coal": "pct-diff"}


def test_long_tables(opened):
    both = pd.concat([LONG.assign(market="spot"), LONG.assign(market="future", price=-LONG.price)])
    frame = opened(both.to_csv(index=False))
    np.testing.assert_array_equal(frame[["gas spot", "coal future"]], TABLE[["gas", "coal"]] * [1, -1])
    same(opened(LONG.to_csv(), columns=["coal", "oil"]), TABLE[["coal", "oil"]])
    numbered = LONG.assign(fuel=LONG.fuel.map({"oil": 7, "gas": 31, "coal": 12}))
    same(opened(numbered.to_csv(index=False)), TABLE.set_axis([7, 31, 12], axis=1))
    text = LONG.assign(volume=LONG.price.abs()).to_csv(index=False)
    with pytest.raises(DataError, match=r"`value`.*`recording`"):
        opened(text)
    same(opened(text, value="price"))
    assert opened(text, recording="fuel").loc["gas"].shape == (40, 2)
    with pytest.raises(DataError, match=r"'oil' has two values at 2019-12-02.*lines 2 and 122"):
        opened(LONG.to_csv(index=False) + "2019-12-02,oil,1\n")


def test_recordings(opened, tmp_path):
    values = pd.DataFrame(TABLE.to_numpy(), columns=NAMES)
    time, trial = np.tile(np.arange(10) / 4, 4), np.repeat([3, 5, 8, 9], 10)
    both = values.assign(t=time, trial=trial)
    for table in (values.assign(Time=time), values.assign(trial=trial), both, both.sort_values(["t", "trial"])):
        frame = opened(table.to_csv(index=False))
        np.testing.assert_array_equal(frame, values)
        assert frame.groupby(level=0).size().tolist() == [10] * 4
    TABLE.to_csv(tmp_path / "one.csv")
    TABLE.iloc[:9, ::-1].to_csv(tmp_path / "two.csv")
    same(read([tmp_path / "one.csv", tmp_path / "two.csv"]).loc["two"], TABLE[:9])


def test_series_named_like_times_stay_series(opened):
    table = pd.DataFrame(TABLE.to_numpy(), columns=["T", "time", "run"])
    same(opened(table.to_csv(index=False)), table)
    counts = pd.DataFrame(np.random.default_rng(1).poisson(3, (40, 3)), columns=["a", "time", "run"])
    same(opened(counts.to_csv(index=False)), counts)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no data"),
        ("a;b\n950;1.204\n1.310;2.677\n870;3.001\n", {}, "'1.310'.*decimal="),
        ("year,a,b\n" + "".join(f"{1990 + k},1.5,2.5\n" for k in range(9)) + "1999,1.5 p,:\n", {}, "line 11: '1.5 p'"),
        (dated("%d. März %Y"), {}, "line 2.*time=False"),
        (CSV.replace(ROWS[7], "2019-12-11,1,2"), {}, "Line 9 has 3 cells"),
        (HEADER, {}, "no rows"),
        (CSV.replace(ROWS[0], "2019-12-02,about 5,1,2"), {}, "'oil', line 2: 'about 5' is not a number"),
        ("a,b\n1.5,oops\n" + "1.1,2.5\n" * 9, {}, "'b', line 2: 'oops'"),
        ("a,b\n" + "1.1,2.5\n" * 9 + "1.5,oops\n", {}, "'b', line 11: 'oops'"),
        ("a,b\n" + "1.1,2.5\n" * 9 + "oops,oops\n1,2\n", {}, "'a', line 11: 'oops'"),
        ("Title\n\n" + CSV.replace(ROWS[7], "\n2019-12-11,1,5k,2"), {}, "'gas', line 12: '5k'"),
        (CSV.replace(ROWS[7], '2019-12-11,1,"5,5",2'), {}, "line 9: '5,5'.*decimal"),
        (CSV.replace(ROWS[7], "2019-12-11,1,2,-inf"), {}, "'coal', line 9: the value is infinite"),
        (CSV.replace(ROWS[7], "2019-12-11,1,2,3,4"), {}, "Line 9 has 5 cells"),
        (CSV.replace(ROWS[7], '2019-12-11,1,2,"3'), {}, "[Ll]ine 9"),
        (CSV.replace("2019-12-11", "2019-13-11"), {}, "line 9: '2019-13-11' is not a time"),
        (CSV.replace("2019-12-11", ""), {}, "line 9: the time is missing"),
        ("1.5 2.5 3.5\n4.5 5.5\n" + "1.1 2.2 3.3\n" * 3, {}, "Line 2 has 2 cells"),
        (TABLE.set_axis(range(1970, 2010)).T.to_csv(index=False), {}, "sideways"),
        (CSV, {"columns": "oil,gaz"}, "'gaz'.*Did you mean 'gas'"),
        (CSV, {"time": "day"}, "`time` names 'day'"),
        (CSV, {"exclude": NAMES}, "no column of numbers"),
        (CSV, {"rate": 250}, "times or gaps of their own"),
        (CSV, {"rate": 0}, "rows per second"),
        (CSV, {"header": 0}, "counted from 1"),
        (CSV, {"header": 99}, "no data below line 99"),
        (CSV, {"encoding": "nonsense"}, "nonsense"),
        (CSV, {"dayfirst": "no"}, "dayfirst must"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_bad_input_names_the_place_and_the_cause(opened, text, options, message):
    with pytest.raises(DataError, match=message):
        opened(text, **options)


def test_files_that_cannot_be_opened(tmp_path, opened):
    for path in (tmp_path / "absent.csv", tmp_path / "absent.parquet", tmp_path):
        with pytest.raises(DataError, match="cannot be read"):
            read(path)
    for suffix in ("parquet", "xlsx", "npy", "zip", "gz", "feather"):
        for content in (CSV, ""):
            with pytest.raises(DataError, match=f"table.{suffix}"):
                opened(content, f"table.{suffix}")


@st.composite
def tables(draw):
    """Any names and values, with missing cells, on a clock that proves whether the day comes first."""
    names = draw(
        st.lists(
            st.from_regex(r"x[a-zé]{1,4}([ ,;\"][A-Z]{1,3})?", fullmatch=True), min_size=1, max_size=5, unique=True
        )
    )
    rows, rng = draw(st.integers(8, 40)), np.random.default_rng(draw(st.integers(0, 2**32)))
    values = rng.normal(draw(st.sampled_from([0, 5])), size=(rows, len(names))) * 10.0 ** draw(st.integers(-9, 9))
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    start = pd.Timestamp(draw(st.integers(1900, 2040)), draw(st.integers(1, 12)), 13)
    step = draw(st.sampled_from(["s", "15min", "h", "D", "7D"]))
    return pd.DataFrame(values, pd.date_range(start, periods=rows, freq=step, name="date"), names)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    tables(),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), (",", ",")]),
    st.fixed_dictionaries(
        {
            "na_rep": st.sampled_from(["", "NA", "#N/A", "."]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "date_format": st.sampled_from([None, "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]),
        }
    ),
    st.sampled_from(["", "\ufeff", "Daily readings\n\n"]),
    st.sampled_from(["", "\nSource: an agency\n"]),
    st.sampled_from([1, -1]),
)
def test_any_table_comes_back_however_it_is_saved(tmp_path_factory, table, marks, style, above, below, direction):
    text = table[::direction].to_csv(sep=marks[0], decimal=marks[1], **style)
    (path := tmp_path_factory.getbasetemp() / "saved.csv").write_bytes((above + text + below).encode())
    same(read(path), table)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(tables(), st.integers(0, 99))
def test_long_rows_in_any_order_give_the_wide_table(tmp_path_factory, table, seed):
    table = table.assign(other=1.5)
    long = table.reset_index().melt("date").sample(frac=1, random_state=seed)
    long.to_csv(path := tmp_path_factory.getbasetemp() / "long.csv", index=False)
    same(read(path).sort_index(axis=1), table.sort_index(axis=1))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 40), st.text(',;\t "\n.-:/#0a', max_size=3)), max_size=4))
def test_damage_gives_a_table_or_a_message(tmp_path_factory, edits):
    text = CSV[:300]
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_text(text)
    try:
        assert not np.isinf(read(path).to_numpy()).any()
    except DataError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    "wrong", ["31.02.2024", "29.02.2023", "01.13.2024", *map("31.{:02}.2024".format, (4, 6, 9, 11))]
)
def test_a_day_that_does_not_exist_is_refused_among_sound_ones(tmp_path, wrong):
    days = [*pd.date_range("2022-01-01", periods=400).strftime("%d.%m.%Y"), wrong, "01.03.2025"]
    (path := tmp_path / "days.csv").write_text("day;a;b\n" + "".join(f"{day};1,5;2,25\n" for day in days))
    with pytest.raises(DataError, match=wrong):
        read(path)


def test_a_parquet_file_keeps_its_index_and_its_transforms(tmp_path):
    times = pd.date_range("2024-01-01", periods=50, freq="h", tz="Europe/Oslo", name="time")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), times, ["a", "b"])
    table.attrs["transform"] = {"a": "diff"}
    table.to_parquet(path := tmp_path / "coded.parquet")
    found = read(path)
    assert found.equals(table) and found.attrs["transform"] == {"a": "diff"}


def test_decimal_commas_read_exactly_over_many_blocks_and_columns(tmp_path, monkeypatch):
    monkeypatch.setattr("tvnets.io.text.BLOCK", 1)
    monkeypatch.setattr("tvnets.io.text.BLOCK_COLUMN", 500)
    times = pd.date_range("2024-01-01", periods=1200, freq="h", name="time")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1200, 20)), times).add_prefix("s")
    table.iloc[::7, 3] = np.nan
    table.iloc[:, -1] = 1000.0 + np.arange(1200) * 7919 % 997
    written = table.assign(s19=table.s19.map(lambda value: f"{value / 1000:.3f}"))  # 1.234, with a thousands mark
    written.to_csv(path := tmp_path / "commas.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    found = read(path)
    assert found.index.tolist() == times.tolist()
    np.testing.assert_array_equal(found, table)


@pytest.mark.parametrize("options", [{}, {"missing": "gone"}])
def test_columns_with_decimal_commas_do_not_sway_their_neighbours(opened, options):
    index = pd.date_range("2020", periods=900, freq="h", name="date")
    table = pd.DataFrame(np.random.default_rng(1000).normal(0, 2000, (900, 90)).round(2), index).add_prefix("s")
    table.iloc[:300, 3] = table.iloc[5, 40] = np.nan
    cells = table.map("{:.2f}".format, na_action="ignore").apply(lambda column: column.str.replace(".", ","))
    cells.iloc[5, 40], cells.iloc[7, 80], table.iloc[7, 80] = "n/a", "1.234,5", 1234.5
    same(opened(cells.to_csv(sep=";"), **options), table)
    cells.iloc[7, 81] = "1,2,3"
    with pytest.raises(DataError, match="Column 's81', line 9: '1,2,3' is not a number"):
        opened(cells.to_csv(sep=";"), **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(40, 3), (40, 97), (40, 120), (40_000, 3)])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_parquet_gives_floats_that_can_be_changed(tmp_path, shape, dtype):
    index = pd.MultiIndex.from_product(
        [["a", "b"], pd.date_range("1970", periods=shape[0] // 2)], names=["run", "date"]
    )
    table = pd.DataFrame(np.random.default_rng(1000).normal(0, 2000, shape), index).add_prefix("s").astype(dtype)
    for part in (table, table.loc["a"]):
        part.to_parquet(tmp_path / "a.parquet")
        same(found := read(tmp_path / "a.parquet"), part)
        found.iloc[0, 0] = 0.5
