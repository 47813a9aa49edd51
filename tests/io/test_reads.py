"""How often a fit reads long data, and how much of it is copied."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import simulate
from tvnets.data import panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver
from tvnets.io import file_source as files
from tvnets.io import text
from tvnets.io.tables import as_table
from tvnets.preprocessing import prepare

ROWS = 40_000
PLAIN = pd.DataFrame(simulate.stationary(4, ROWS, 2, noise="heavy", random_state=1004).data.round(6)).add_prefix("s")
UNTIDY = PLAIN.assign(
    s0=PLAIN.s0.cumsum(), s1=PLAIN.s1.mask(PLAIN.index % 997 == 5, 1e4), **dict.fromkeys("vwxyz", 1.0)
)
GAPPY = PLAIN.mask(np.random.default_rng(1004).random(PLAIN.shape) < 0.05)
RUNS = PLAIN.assign(run=np.repeat(["x", "y"], ROWS // 2))


@pytest.fixture(autouse=True)
def long_for_its_samples(monkeypatch):
    monkeypatch.setattr(files, "LARGE", 0)
    monkeypatch.setattr(text, "CHUNK", 100_000)
    monkeypatch.setattr(prepare, "SAMPLE_CELLS", 2**16)
    monkeypatch.setattr(panel, "SAMPLE_CELLS", 2**15)


@pytest.mark.parametrize("options", [{"lags": 2}, {"factors": "auto"}], ids=["given", "automatic"])
@pytest.mark.parametrize(("frame", "reads"), [(PLAIN, 3), (UNTIDY, 3), (GAPPY, 4), (RUNS, 4)])
def test_reads_of_a_parquet_file_with_one_row_group(tmp_path, monkeypatch, frame, reads, options):
    frame.to_parquet(path := tmp_path / "a.parquet")
    read, frames = [], files._batches
    monkeypatch.setattr(files, "_batches", lambda file, groups: read.extend(groups or []) or frames(file, groups))
    streamed, loaded = tvnets.fit(path, **options), tvnets.fit(tvnets.read(path), **options)
    assert read == [0] * reads
    np.testing.assert_array_equal(streamed.coef, loaded.coef)
    context, values = streamed.context, frame.select_dtypes("number").to_numpy()
    np.testing.assert_array_equal(context.preview, values[::20])
    np.testing.assert_array_equal(context.tail, values[-256:])


def test_a_csv_file_is_parsed_twice(tmp_path, monkeypatch):
    UNTIDY.to_csv(path := tmp_path / "a.csv")
    parsed, sheet = [], files._sheet
    monkeypatch.setattr(files, "_sheet", lambda *parts: parsed.append(len(parts[2])) or sheet(*parts))
    np.testing.assert_allclose(tvnets.fit(path).coef, tvnets.fit(UNTIDY).coef, atol=1e-10)
    assert sum(parsed) / path.stat().st_size == pytest.approx(2, abs=0.1)


def test_a_short_stretch_of_a_file_is_read_once_and_fitted_as_in_memory(tmp_path, monkeypatch):
    GAPPY.to_parquet(path := tmp_path / "a.parquet")
    stretches = [as_table(data).panel.between(5000, 7000) for data in (path, GAPPY)]
    read, frames = [], files._batches
    monkeypatch.setattr(files, "_batches", lambda file, groups: read.extend(groups) or frames(file, groups))
    streamed, loaded = (fit_em(rows, 2, default_solver(0.05)) for rows in stretches)
    assert read == [0]
    np.testing.assert_array_equal(streamed.moments.scatter, loaded.moments.scatter)


def test_an_array_that_needs_no_treatment_is_not_copied(monkeypatch):
    monkeypatch.setattr(panel, "BLOCK_CELLS", 2**16)
    values = np.random.default_rng(1004).normal(size=(200_000, 30))
    tvnets.fit(values[:9000], lags=1)  # loads the kernels
    tracemalloc.start()
    try:
        tvnets.fit(values, lags=1, n_jobs=1)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 3
    finally:
        tracemalloc.stop()
