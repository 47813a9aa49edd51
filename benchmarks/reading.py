"""Reading files, beside pandas and PyArrow, and a pass over a file on disk, beside the same pass in memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
from harness import Row, seconds

import tvnets
from tvnets.core.threads import using_threads
from tvnets.fitting.passes import accumulate
from tvnets.io import file_source as files
from tvnets.io.tables import as_table


def _table(rows: int, n_series: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(rows, n_series)).round(6)
    return pd.DataFrame(values, pd.date_range("2000-01-01", periods=rows, freq="min", name="time")).add_prefix("s")


def _formats(table: pd.DataFrame, folder: Path) -> Iterator[tuple[str, Path, str, object]]:
    table.to_csv(path := folder / "plain.csv")
    yield "CSV", path, "pandas", partial(pd.read_csv, path, index_col=0, parse_dates=True)
    one_thread = pyarrow.csv.ReadOptions(use_threads=False)
    yield "CSV", path, "PyArrow", lambda: pyarrow.csv.read_csv(folder / "plain.csv", one_thread).to_pandas()
    form = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
    table.to_csv(path := folder / "german.csv", **form)
    told = partial(pd.read_csv, path, index_col=0, parse_dates=True, **form)
    yield "CSV with decimal commas", path, "pandas, told the format", told
    table.to_csv(path := folder / "spaced.txt", sep=" ", index=False, header=False)
    yield "spaced text", path, "NumPy", partial(np.loadtxt, path)
    table.to_parquet(path := folder / "plain.parquet")
    arrow = partial(pyarrow.parquet.read_table, path, use_threads=False)
    yield "Parquet", path, "PyArrow", lambda: arrow().to_pandas(use_threads=False)


def run(quick: bool) -> Iterator[Row]:
    budget = 0.05 if quick else 1.0
    pyarrow.set_cpu_count(1)
    with TemporaryDirectory() as name, using_threads(1):
        folder = Path(name)
        for rows, n_series in [(2_000, 10)] if quick else [(5_000, 12), (1_000, 2_000), (200_000, 50)]:
            table, size = _table(rows, n_series), f"{n_series:,} series × {rows:,} rows"
            for kind, path, peer, work in _formats(table, folder):
                yield Row(
                    f"read {kind}", size, seconds(partial(tvnets.read, path), budget), peer, seconds(work, budget)
                )
        in_memory = seconds(partial(accumulate, as_table(table).panel, 2), budget)
        for kind, path in (("CSV", folder / "plain.csv"), ("Parquet", folder / "plain.parquet")):
            with patch.object(files, "LARGE", 0):
                on_disk = seconds(partial(accumulate, as_table(path).panel, 2), budget)
            yield Row(f"a pass over {kind} on disk, 2 lags", size, on_disk, "in memory", in_memory)
