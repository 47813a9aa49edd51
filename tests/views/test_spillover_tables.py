import numpy as np
import openpyxl
import pandas as pd
import pytest

import tvnets

NAMES = ["=1+1", r"[S&P_500 \input{x}", ("a", 1)]


@pytest.fixture(scope="module")
def network():
    data = tvnets.simulate.stationary(3, 300, random_state=1000).data
    return tvnets.fit(pd.DataFrame(data, columns=pd.Index(NAMES, tupleize_cols=False)))


def test_the_margins_add_up(network):
    shares = network.connectedness()
    table = shares.spillover_table().to_numpy()
    body = table[:3, :3]
    np.testing.assert_allclose(table[:3, 3], 100 - body.diagonal())
    np.testing.assert_allclose(table[3:, :3], [body.sum(0) - body.diagonal(), body.sum(0), body.sum(0) - 100])
    np.testing.assert_allclose(table[3:, 3], [300 - body.trace(), shares.total, np.nan])


def test_every_format_has_the_numbers_and_keeps_names_as_text(network, tmp_path):
    shares = network.connectedness(periods=[5], interval=True)
    for suffix in ("csv", "xlsx", "tex"):
        shares.export(tmp_path / f"table.{suffix}")
    expected = shares.bands["5-inf"].high.spillover_table()
    for table in (pd.read_csv(tmp_path / "table.csv"), pd.read_excel(tmp_path / "table.xlsx", engine="calamine")):
        np.testing.assert_allclose(table[table["table"] == "5-inf, high"].iloc[:, 2:], expected)
    assert openpyxl.load_workbook(tmp_path / "table.xlsx").active["C1"].data_type == "s"
    text = (tmp_path / "table.tex").read_text()
    assert "\n" + r"{[}S\&P\_500 \textbackslash{}input\{x\} & " + f"{shares.table.iloc[1, 0]:.1f} & " in text
    with pytest.raises(tvnets.DataError, match="xlsx"):
        shares.export(tmp_path / "table.docx")
