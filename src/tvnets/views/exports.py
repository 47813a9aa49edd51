"""Files for other programs."""

import codecs
import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tvnets.core.errors import DataError
from tvnets.results.atomic import FilePath, replacing
from tvnets.results.comparison import Comparison
from tvnets.results.group import Group
from tvnets.views.tables import Result, edge_table

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # what a spreadsheet would run


def export(result: Result, path: FilePath, kind: str | None = None) -> None:
    """Write the edges as .csv (of all kinds, unless one is named), or one kind's graph as .graphml or .gexf."""
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        write_csv(edge_table(result, kind), path)
    elif suffix in (".graphml", ".gexf"):
        from tvnets.views.graphs import write_gexf, write_graphml

        if isinstance(result, Comparison):
            raise DataError("A graph file holds one side of a comparison. Export one of its networks, or write a .csv.")
        result = result.common if isinstance(result, Group) else result
        with replacing(path) as file:
            (write_gexf if suffix == ".gexf" else write_graphml)(result, kind or "granger", file)
    else:
        raise DataError(f"Cannot tell a format from the name {path}. End it in .csv, .graphml or .gexf.")


def write_picture(chart: Any, path: FilePath) -> None:
    """Save an Altair chart as PNG, SVG or PDF, by the suffix."""
    form = Path(path).suffix.lower()[1:]
    if form not in ("png", "svg", "pdf"):
        raise DataError(f"Cannot tell a format from the name {path}. End it in .png, .svg or .pdf.")
    import vl_convert

    spec = chart.to_dict(validate=False)
    picture = getattr(vl_convert, f"vegalite_to_{form}")(spec, **({"scale": 2} if form == "png" else {}))
    with replacing(path) as file:
        file.write(picture.encode() if form == "svg" else picture)


def write_csv(table: pd.DataFrame, path: FilePath) -> None:
    """Arrow formats numbers many times faster than pandas does, and keeps every digit."""
    columns, names = [_cells(column) for _, column in table.items()], [_text(name) for name in table.columns]
    texts = [pa.array(names, pa.string()), *(cells for cells in columns if cells.type == pa.string())]
    with replacing(path) as file:
        if not all(pc.all(pc.string_is_ascii(cells), min_count=0).as_py() for cells in texts):
            file.write(codecs.BOM_UTF8)  # without which Excel reads Zürich as ZÃ¼rich
        pyarrow.csv.write_csv(pa.table(columns, names=names), file)


def _cells(column: pd.Series) -> Any:
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    codes, distinct = pd.factorize(column)
    texts = distinct.astype(str) if column.dtype.kind == "M" else distinct  # dates then lose their 00:00:00
    return pa.array([_text(value) for value in texts], pa.string()).take(pa.array(codes, mask=codes < 0))


def cell_text(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _text(value: object) -> str:
    """A leading apostrophe keeps a name like =1+1 from being run as a formula."""
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) else text
