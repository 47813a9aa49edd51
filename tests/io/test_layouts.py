"""Tables as statistical offices, vendors and loggers lay them out."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError, read
from tvnets.io.tables import as_table

NAMES = ["oil", "gas", "coal"]
DATES = pd.bdate_range("2019-12-02", periods=40, name="date")
TABLE = pd.DataFrame(np.random.default_rng(1000).normal(100, 9, (40, 3)).round(2), DATES, NAMES)
BODY = TABLE.to_csv(header=False)
YEARS = TABLE.set_axis(range(1980, 2020))


@pytest.fixture
def saved(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def same(found, expected=TABLE):
    assert list(found.columns) == list(expected.columns)
    assert list(found.index) == list(expected.index)
    np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())


@pytest.mark.parametrize("form", ["{}", "X{}", "{0} [YR{0}]"])
def test_years_across_the_columns(saved, form):
    late = YEARS.copy()
    late.iloc[:25, 1:] = np.nan
    across = late.rename(index=form.format).T.rename_axis("fuel").reset_index()
    across.insert(1, "code", ["O", "G", "C"])
    across.insert(0, "unit", "USD")
    text = "Source,An agency\n\n" + across.to_csv(index=False, na_rep="..").replace("\n", ",\n") + "\nLast updated\n"
    for data in (saved(text), across, across.iloc[:, [0, 1, 2, *range(42, 2, -1)]]):
        same(read(data), late)
    same(read(saved(text), series="code", columns="C,O"), late[["coal", "oil"]].set_axis(["C", "O"], axis=1))


def test_flags_beside_the_years(saved):
    late = YEARS.copy()
    late.iloc[0, 1] = np.nan
    cells = late.T.map(lambda value: ": c" if np.isnan(value) else f"{value} {'p' * (value > 100)}")
    same(read(saved(cells.to_csv(sep="\t", index_label="geo"))), late)
    rows = [["TIME", *late.index], *([name, *YEARS[name]] for name in NAMES)]
    lines = [f"{row[0]}," + ",,".join(map(str, row[1:])) + (",p" if k else ",") for k, row in enumerate(rows)]
    same(read(saved("\n".join(lines))), YEARS)


def test_utf_16_without_its_mark(tmp_path):
    TABLE.to_csv(tmp_path / "a.tsv", sep="\t", encoding="utf-16-le")
    same(read(tmp_path / "a.tsv"))


def test_groups_above_few_columns(saved):
    for top in ("Group,Energy\ndate,oil", ",Energy\ndate,oil", "date,oil\nunit,USD"):
        same(read(saved(f"{top}\n{TABLE.oil.to_csv(header=False)}")), TABLE[["oil"]])
    blocks = TABLE.assign(gas=None, again=DATES)[["oil", "gas", "again", "coal"]].to_csv(header=False)
    same(
        read(saved(f"A,,,B,\nDate,Last,,Date,Last\n{blocks}")),
        TABLE[["oil", "coal"]].set_axis(["A Last", "B Last"], axis=1),
    )


def test_dates_across_the_columns(saved):
    same(read(TABLE.T), TABLE)
    places = pd.DataFrame({"state": [None, "North", "South"], "country": ["A", "B", "B"], "lat": [1.5, 2.5, 3.5]})
    across = pd.concat([places, TABLE.set_axis(DATES.strftime("%m/%d/%y")).T.reset_index(drop=True)], axis=1)
    same(read(saved(across.to_csv(index=False))), TABLE.set_axis(["A", "North B", "South B"], axis=1))


def test_series_named_like_years_stay_in_their_columns(saved):
    table = pd.concat([TABLE, -TABLE], axis=1).set_axis(list(map(str, range(2001, 2007))), axis=1)
    same(read(saved(table.to_csv())), table)
    with pytest.raises(DataError, match=r"transpose=True.*transpose=False"):
        read(path := saved(table.to_csv(index=False)))
    assert read(path, transpose=False).shape == (40, 6) and read(path, transpose=True).shape == (6, 40)


def test_any_table_can_be_transposed(saved):
    plain = TABLE.reset_index(drop=True)
    same(read(saved(plain.T.to_csv(header=False)), transpose=True), plain)
    same(read(plain.T, transpose=True), plain)
    np.testing.assert_array_equal(read(plain.T.to_numpy(), transpose=True), plain)


def test_trials_in_mne_s_order_are_not_taken_sideways(tmp_path):
    trials = tvnets.simulate.stationary(12, 800, random_state=1000).data.reshape(20, 40, 12)
    np.save(tmp_path / "a.npy", trials.swapaxes(1, 2))
    for data in (trials.swapaxes(1, 2), tmp_path / "a.npy", np.random.default_rng(0).normal(size=(9, 4, 99))):
        with pytest.raises(DataError, match="transpose=True"):
            as_table(data)
    table = as_table(tmp_path / "a.npy", read_options={"transpose": True})
    np.testing.assert_array_equal(table.panel.source.values, trials)
    assert as_table(tmp_path / "a.npy", read_options={"transpose": False}).panel.source.shape == (20, 12, 40)
    assert as_table(trials[:, :6]).panel.source.shape == (20, 6, 12)


def test_a_file_for_each_series_is_joined_on_its_dates(saved):
    expected = TABLE.copy()
    expected.iloc[:5, 0] = expected.iloc[20, 2] = np.nan
    paths = [saved(expected[name].dropna()[::-1].to_csv(), f"{name}.csv") for name in NAMES]
    same(read(paths), expected)
    same(read(paths, exclude="gas"), expected[["oil", "coal"]])
    with pytest.raises(DataError, match="'twice' has several rows at 2019-12-02"):
        read([paths[0], saved(TABLE.gas.iloc[[0, *range(40)]].to_csv(), "twice.csv")])
    undated = [saved(TABLE[name].to_csv(index=False), f"{name}.csv") for name in NAMES]
    same(read(undated), TABLE.reset_index(drop=True))


def test_a_file_for_each_ticker(saved):
    quotes = {name: TABLE[[name]].set_axis(["Close"], axis=1).assign(Open=TABLE.oil, unit="USD") for name in NAMES}
    labelled = [saved(quotes[name].assign(ticker=name).to_csv(), f"{k}.csv") for k, name in enumerate(NAMES)]
    same(read(labelled, value="Close"))
    same(read([saved(quotes[name].to_csv(), f"{name}.csv") for name in NAMES], value="Close"))
    assert list(read(labelled, value="Open,Close"))[:3] == ["Open oil", "Close oil", "Open gas"]
    assert read(labelled).shape == (120, 2)


def test_tickers_that_were_listed_at_different_times(saved):
    quotes = {"X.A": TABLE.oil[:24], "X.B": TABLE.gas[20:], "Y": TABLE.coal}
    paths = [saved(close.rename("Close").to_csv(), f"{name}.csv") for name, close in quotes.items()]
    same(read(paths, value="Close"), pd.DataFrame(quotes))
    assert "`value`" in read(paths).attrs["notes"][-1]
    assert read([TABLE[:21], TABLE[20:]], value="oil").shape == (41, 1)


def test_months_are_joined_whichever_day_dates_them():
    first, last = (TABLE.set_axis(pd.date_range("2020", periods=40, freq=freq)) for freq in ("MS", "BME"))
    same(read([first[["oil"]], last[["gas", "coal"]]]), first)


def test_a_subject_may_be_what_was_measured(saved):
    long = pd.concat({"PRICE": TABLE, "RENT": -TABLE}, names=["SUBJECT"]).rename_axis(columns="fuel").stack()
    path = saved(long.rename("Value").to_csv())
    with pytest.raises(DataError, match=r"series='SUBJECT,fuel'.*recording='SUBJECT'"):
        read(path)
    np.testing.assert_array_equal(read(path, series="SUBJECT,fuel")["RENT gas"], -TABLE.gas)
    same(read(path, recording="SUBJECT").loc["PRICE"])
    same(read(saved(path.read_text().replace("PRICE", "s1").replace("RENT", "s2"))).loc["s1"])
    same(read(saved(long[["PRICE"]].rename("Value").to_csv())))


def test_decimal_commas_after_labels(saved):
    long = TABLE.shift(9, freq="h").rename_axis(columns="fuel").stack().rename("value").reset_index()
    for labels in ({}, {"site": "North Gate", "unit": "kg", "by": "hand"}):
        text = long.assign(**labels)[["date", "fuel", *labels, "value"]].to_csv(sep=";", decimal=",", index=False)
        same(read(saved(text)), TABLE.shift(9, freq="h"))


def test_vendors_headers(saved):
    facts = ".DESC,One,Two,Three\n.MAG,0,0,0\n.GRP,P1,P2,P2\n.GEO,111,111,134\n"
    for options in ({}, {"header": 1}):
        same(read(saved(f"02-Dec-19 *D,oil,gas,coal\n{facts}{BODY}"), **options))
    same(read(saved(f"1980 *Y,oil,gas,coal\n{facts}{YEARS.to_csv(header=False)}")), YEARS)
    top = "Start Date,2019-12-02,,\nEnd Date,,,\n,,,\n,oil,gas,coal\n{}Dates,PX_LAST,PX_LAST,PX_LAST\n"
    late = TABLE.assign(gas=np.nan, coal=np.nan)
    for between in ("", ",,,\n", "Since,9/12/1990,1/2/2015,3/4/1998\n"):
        same(read(saved(top.format(between) + late.to_csv(header=False, na_rep="#N/A N/A"))), late)
        same(read(saved(top.format(between) + BODY.removeprefix("2019-12-02"))), TABLE[1:])


@pytest.mark.parametrize("position", ["40.10 100.20 1500 m version 1", "40.10 100.20 1500"])
def test_a_station_s_preamble(saved, position):
    times = pd.date_range("2021-02-14 23:40", periods=40, freq="min")
    rows = zip(times.strftime("%Y %j %m %d %H %M"), BODY.splitlines(), strict=True)
    text = "".join(f" {time} {row[11:].replace(',', '  ')}\n" for time, row in rows)
    for options in ({}, {"header": False}):
        found = read(saved(f" Hilltop\n {position}\n{text}"), **options)
        same(found, TABLE.set_axis(times).set_axis([6, 7, 8], axis=1))


def test_unanswered_prompts(saved):
    table = TABLE.copy()
    table.iloc[[4, 9]] = np.nan
    answered = (DATES + pd.to_timedelta(np.arange(40), unit="min")).where(table.oil.notna())
    same(read(saved(table.assign(answered=answered)[["answered", *NAMES]].to_csv(na_rep="NA"))), table)
    table = table.set_axis(answered)
    same(read(saved(table.to_csv(na_rep="NA"))), table.dropna())


@pytest.mark.parametrize("code", [-200, -1, -32768, 65535, -888])
def test_a_logger_s_own_code_for_missing(saved, code):
    table = TABLE.copy()
    table.iloc[[3, 4, 20], 1] = table.iloc[7, 2] = np.nan
    same(read(saved(table.fillna(code).to_csv())), table)


@pytest.mark.parametrize("codes", [(-99, -88), (-999, -998), (-7999, 9999), (-9999, -99)])
def test_several_codes_in_one_series(saved, codes):
    table, written = TABLE.copy(), TABLE.copy()
    table.iloc[[3, 4, 9, 20], 1] = np.nan
    written.iloc[[3, 4, 9, 20], 1] = codes[0], *[codes[1]] * 3
    same(read(saved(written.to_csv())), table)


def test_real_extremes_stay(saved):
    rows, counts = np.arange(40), np.random.default_rng(1).poisson(9, 40)
    table = pd.DataFrame(
        {
            "one crash": np.where(rows == 9, -200, TABLE.oil),
            "price cap": np.where(rows % 9, TABLE.oil, 9000),
            "price floor": np.where(rows % 9, 10 * (TABLE.oil - 95), -500),
            "off": np.where(rows % 9, TABLE.oil, 0),
            "net": np.where(rows % 9, counts, -1),
            "switch": np.where(rows % 9, counts % 2, -10),
        },
        DATES,
    )
    same(read(saved(table.to_csv())), table)


def test_codes_follow_the_values_that_were_read(saved, tmp_path):
    frame = read(saved(f"date,oil,gas,coal\nTransform:,5,2,4\n{BODY}"))
    codes = {"oil": "log-diff", "gas": "diff", "coal": "log"}
    frame.to_parquet(tmp_path / "a.parquet")
    for kept in (frame, frame[10:].astype("float32"), frame.reset_index(), [frame, frame], tmp_path / "a.parquet"):
        assert as_table(kept).codes == codes
    for derived in (np.log(frame).diff(), frame.pct_change().reset_index(), frame - frame.mean()):
        assert not as_table(derived).codes
    assert as_table(frame.assign(oil=frame.oil.diff())[["oil", "gas"]]).codes == {"gas": "diff"}
    growth = frame.pct_change()
    assert not tvnets.Tracker().partial_fit(growth)._stream.settings.codes
    growth.attrs["transform"]["gas"] = "none"
    assert as_table(growth).codes == {"gas": "none"}


@pytest.mark.parametrize("kind", ["timestamp[s][pyarrow]", "date32[pyarrow]"])
def test_dates_that_arrow_holds(kind):
    frame = TABLE.set_axis(DATES.astype(kind))[::-1]
    same(found := read(frame))
    assert isinstance(found.index, pd.DatetimeIndex)
    same(read(frame.reset_index()))


def test_sparse_columns_beside_dates():
    same(read(TABLE.astype(pd.SparseDtype(float)).reset_index()))


def test_a_folder_of_parts_is_read_in_order(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    for part in range(14):
        TABLE[3 * part : 3 * part + 3].to_parquet(tmp_path / f"part.{part}.parquet", index=False)
    same(read(tmp_path), TABLE.reset_index(drop=True))
    TABLE.assign(run=np.repeat([2, 10], 20)).to_parquet(tmp_path / "runs", partition_cols=["run"])
    same(read(tmp_path / "runs").loc[10], TABLE[20:])


def test_a_hidden_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="prices")
        (-TABLE).to_excel(book, sheet_name="cache")
        book.sheets["cache"].sheet_state = "veryHidden"
    same(read(tmp_path / "a.xlsx"))
    same(read(tmp_path / "a.xlsx", sheet="cache"), -TABLE)
