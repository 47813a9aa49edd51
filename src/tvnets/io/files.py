"""Opens a file by its suffix. A new format needs a reader here, and a line in `READERS`."""

from __future__ import annotations

import csv
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.limits import check_memory
from tvnets.io.heading import find_heading, head_length
from tvnets.io.matlab import read_matlab
from tvnets.io.options import Options
from tvnets.io.sheet import Sheet, of_text, text_columns
from tvnets.io.signals import read_edf
from tvnets.io.text import STREAM, read_text

Content: TypeAlias = Sheet | pd.DataFrame | list[pd.DataFrame] | np.ndarray[Any, Any]
"""What a reader returns. Roles and formats are worked out afterwards, alike for all."""
Reader: TypeAlias = Callable[[Path, Options], Content]

PARQUET = (".parquet", ".pq")
MOST_BLOCKS = 100  # with more, pandas warns that a frame is fragmented
UNREAD = (".npz", ".pkl", ".pickle", ".json", ".h5", ".hdf5", ".nc", ".rds", ".rda")
DAMAGE = (EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, CalamineError)
DAMAGED = "The file is damaged, or is not what its suffix says ({}). Export it again, or correct the suffix."


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one message that starts with its name."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except UnicodeError:
        raise DataError(
            f"{path}: The file is not text in the expected encoding. Name its encoding in `encoding`, such as "
            "'cp1252' or 'shift_jis', or save it as UTF-8."
        ) from None
    except OSError as error:
        raise DataError(f"{path}: The file cannot be read ({error.strerror or error}). Check its name.") from None
    except DAMAGE as error:
        raise DataError(f"{path}: {DAMAGED.format(error)}") from None


def open_file(path: Path, options: Options) -> Content:
    path.stat()
    return _read_folder(path) if path.is_dir() else READERS.get(path.suffix.lower(), read_text)(path, options)


def _guarded(reader: Reader) -> Reader:
    """For a library that has no error of its own for a damaged file, and raises whatever its parser runs into."""

    def read(path: Path, options: Options) -> Content:
        try:
            return reader(path, options)
        except (DataError, MemoryError, PermissionError):
            raise
        except Exception as error:
            raise DataError(DAMAGED.format(error)) from None

    return read


def _refuse(path: Path, _: Options) -> Content:
    raise DataError(f"{path.suffix.lower()} files are not read. Save the table as CSV, Parquet, Excel or .npy.")


def _read_parquet(path: Path, _: Options) -> pd.DataFrame:
    """As `pandas.read_parquet`, which takes up to twice as long by treating the file as a data set."""
    with pq.ParquetFile(path) as file:
        check_memory(24 * file.metadata.num_rows * file.metadata.num_columns, "Holding the file in memory", STREAM)
        table = file.read()
    frame = table.to_pandas(split_blocks=table.num_columns < MOST_BLOCKS)  # a column in its own block is not copied
    frame.attrs = json.loads((table.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return frame


def files_in(path: Path) -> list[Path]:
    """The files of a folder in the order of their numbers, without hidden ones. Any other path has none."""
    found = [one for one in path.iterdir() if one.is_file() and one.name[0] not in "._~"] if path.is_dir() else []
    return sorted(found, key=lambda one: _by_number(one.name))


def _by_number(name: str) -> list[int | str]:
    return [int(run) if k % 2 else run for k, run in enumerate(re.split(r"(\d+)", name))]


def _read_folder(path: Path) -> pd.DataFrame:
    """The parts of one Parquet table. Arrow would put part.10 before part.2."""
    from pyarrow.dataset import dataset

    parts = dataset(path, format="parquet", schema=pa.schema([])).files
    if not parts or any(Path(part).suffix.lower() not in (*PARQUET, ".parq", "") for part in parts):
        raise DataError("A folder cannot be read unless it holds only the parts of a Parquet table. Name its files.")
    parts.sort(key=_by_number)
    table = dataset(parts, format="parquet", partitioning="hive", partition_base_dir=path.as_posix())
    check_memory(24 * table.count_rows() * len(table.schema), "Holding the folder in memory", "Open it with Dask.")
    return table.to_table().to_pandas()


def _read_stata(path: Path, _: Options) -> pd.DataFrame:
    return pd.read_stata(path, convert_categoricals=False)  # a rating with labelled values stays a number


def _read_spss(path: Path, options: Options) -> pd.DataFrame:
    try:
        from pyreadstat import read_sav
    except ImportError:
        raise DataError("SPSS files need an extra package. Install it with: pip install 'tvnets[spss]'") from None
    return read_sav(path, encoding=options.encoding, dates_as_pandas_datetime=True)[0]


def _read_feather(path: Path, _: Options) -> pd.DataFrame:
    return pd.read_feather(path)


def _read_array(path: Path, _: Options) -> Content:
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))  # which cannot hold pickles
    except ValueError as error:
        raise DataError(f"This is not an array of numbers ({error}). Save one with numpy.save.") from None


def _read_workbook(path: Path, options: Options) -> Sheet:
    """The sheet asked for, or else the only one that holds a table."""
    with CalamineWorkbook.from_path(path) as book:
        names, wanted = book.sheet_names, options.sheet
        if wanted is not None:
            by_text = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
            if str(wanted) not in by_text:
                raise DataError(
                    f"There is no sheet {wanted!r}. Give `sheet` a number from 1, or one of {listed(names)}."
                )
            names = [by_text[str(wanted)]]
        hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != SheetVisibleEnum.Visible}
        tables, faults = {}, []
        for name in names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            try:
                tables[name] = rows, find_heading(_as_text(rows[: head_length(options)]), options)
            except DataError as error:
                faults.append(error)
    if not tables:
        raise faults[0]
    tables = {name: table for name, table in tables.items() if name not in hidden} or tables
    # A cover sheet can hold a few numbers too.
    longest = max(len(rows) for rows, _ in tables.values())
    tables = {name: table for name, table in tables.items() if 10 * len(table[0]) > longest}
    if len(tables) > 1:
        raise DataError(f"Several sheets hold a table: {listed(tables)}. Name one in `sheet`.")
    [(name, (rows, heading))] = tables.items()
    sheet = of_text(
        text_columns(_as_text(rows[heading.first :]), heading, heading.first + 1), heading, heading.first + 1
    )
    return sheet.noting(f"The table is on the sheet {name!r}.") if len(names) > 1 else sheet


def _as_text(rows: list[list[Any]]) -> list[list[str]]:
    """Text gives every format one way through. A float's text reads back exactly."""
    return [
        [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip() for cell in row] for row in rows
    ]


READERS: dict[str, Reader] = {
    **dict.fromkeys(UNREAD, _refuse),
    **dict.fromkeys(PARQUET, _read_parquet),
    **dict.fromkeys((".feather", ".arrow"), _read_feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".sav", ".zsav"), _guarded(_read_spss)),
    **dict.fromkeys((".edf", ".bdf"), _guarded(read_edf)),
    ".dta": _guarded(_read_stata),
    ".mat": _guarded(read_matlab),
    ".npy": _read_array,
}
"""Any other suffix is delimited text."""
