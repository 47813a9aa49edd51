"""The spillover table with its margins, for a paper: as CSV, Excel or LaTeX."""

import re
from pathlib import Path

import pandas as pd

from tvnets.core.errors import DataError
from tvnets.results.atomic import FilePath, replacing
from tvnets.results.connectedness import Connectedness
from tvnets.views.exports import cell_text, write_csv

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[*"}  # after a line's end they would be read as its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def export(shares: Connectedness, path: FilePath) -> None:
    writers = {".csv": _write_csv, ".xlsx": _write_excel, ".tex": _write_latex}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise DataError(f"Cannot tell a format from the name {path}. End it in .csv, .xlsx or .tex.")
    tables = {}
    for band, part in {"all": shares, **shares.bands}.items():
        for end, found in (("", part), (", low", part.low), (", high", part.high)):
            if found:
                tables[band + end] = found.spillover_table()
    writers[suffix](tables, path)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One under another, with a column that tells them apart if there are several."""
    parts = []
    for name, table in tables.items():
        parts.append(part := table.reset_index(drop=True))
        part.insert(0, "target", table.index.tolist(), allow_duplicates=True)
        if len(tables) > 1:
            part.insert(0, "table", name, allow_duplicates=True)
    return pd.concat(parts, ignore_index=True)


def _write_csv(tables: dict[str, pd.DataFrame], path: FilePath) -> None:
    write_csv(_stacked(tables), path)


def _write_excel(tables: dict[str, pd.DataFrame], path: FilePath) -> None:
    """Every digit is kept, and one decimal is shown."""
    from openpyxl import Workbook

    table, book = _stacked(tables), Workbook()
    sheet, labels = book.active, 1 + (len(tables) > 1)
    sheet.title, sheet.freeze_panes = "Spillovers", "BC"[labels - 1] + "2"
    for row, values in enumerate([table.columns, *table.itertuples(index=False)], 1):
        for column, value in enumerate(values, 1):
            if row == 1 or column <= labels:
                # openpyxl takes any text that starts with = for a formula, unless it is told the type afterwards.
                sheet.cell(row, column, _NOT_IN_XML.sub(" ", cell_text(value))).data_type = "s"
            elif not pd.isna(value):
                sheet.cell(row, column, value).number_format = "0.0"
    sheet.column_dimensions["AB"[labels - 1]].width = 16
    with replacing(path) as file:
        book.save(file)


def _write_latex(tables: dict[str, pd.DataFrame], path: FilePath) -> None:
    """One tabular, with the rules of the booktabs package, and a heading over each table if there are several."""
    columns = next(iter(tables.values())).columns
    lines = [rf"\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\toprule", _line(["", *map(_latex, columns)])]
    for name, table in tables.items():
        lines.append(r"\midrule")
        if len(tables) > 1:
            lines.append(rf"\multicolumn{{{len(columns) + 1}}}{{l}}{{\textit{{{_latex(name)}}}}} \\")
        rows = [_line([_latex(label), *map(_number, values)]) for label, *values in table.itertuples()]
        lines += [*rows[:-3], r"\midrule", *rows[-3:]]
    with replacing(path) as file:
        file.write("\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""]).encode())


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex(name: object) -> str:
    return " ".join(_NOT_IN_XML.sub(" ", cell_text(name)).split()).translate(_LATEX)


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:z.1f}".replace("-", "$-$")
