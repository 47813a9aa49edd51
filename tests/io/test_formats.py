"""The files and objects of other programs, and the sampling rates that they bring."""

import sys
from types import SimpleNamespace

import edfio
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.io import savemat

import tvnets
from tvnets import DataError, read
from tvnets.io.tables import as_table

NAMES = ["C3", "C4", "Oz"]
DATA = tvnets.simulate.stationary(3, 600, random_state=1000).data
SECONDS = pd.to_timedelta(np.arange(600) * 5, unit="ms")


def same(found, index=SECONDS, names=NAMES, tolerance=0.0):
    assert list(found.columns) == names and list(found.index) == list(index)
    np.testing.assert_allclose(found, DATA, atol=tolerance)


@pytest.mark.parametrize("rate", [0.5, 300, 1017.25])
def test_the_rate_stays_with_the_result(rate, tmp_path):
    tvnets.fit([DATA[:200], DATA[200:]], lags=1, read_options={"rate": rate}).save(tmp_path / "result.npz")
    assert tvnets.load(tmp_path / "result.npz").context.sampling_rate == rate
    assert tvnets.fit(np.array(DATA), lags=1).context.sampling_rate is None


def test_stata_and_spss(tmp_path, monkeypatch):
    months = pd.date_range("1970", periods=600, freq="MS")
    table = pd.DataFrame(DATA, columns=NAMES).assign(month=months, mood=(DATA[:, 0] > 0) + 1)
    labels = {"mood": {1: "low", 2: "high"}}
    table.to_stata(tmp_path / "a.dta", convert_dates={"month": "tm"}, value_labels=labels)
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels)
    for name in ("a.dta", "a.sav"):
        found = read(tmp_path / name)
        assert found.pop("mood").tolist() == table.mood.tolist()
        same(found, months)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match=r"tvnets\[spss\]"):
        read(tmp_path / "a.sav")


def test_matlab(tmp_path):
    def opened(variables, **options):
        savemat(tmp_path / "a.mat", variables)
        return read(tmp_path / "a.mat", **options)

    labels = np.array(NAMES, dtype=object)
    same(opened({"x": DATA, "small": np.eye(3)}), range(600), [0, 1, 2])
    same(opened({"x": DATA, "Fs": 200, "labels": labels}))
    same(opened(dict(zip(NAMES, DATA.T, strict=True)) | {"t": np.arange(600) / 4}), np.arange(600) / 4)
    same(opened({"EEG": {"data": DATA.T, "times": np.arange(600) * 5.0, "srate": 200.0, "names": labels}}))
    with pytest.raises(DataError, match="transpose=True"):
        opened({"x": DATA.T})
    same(opened({"x": DATA.T, "labels": labels}, transpose=True, rate=200))
    with pytest.raises(DataError, match=r"'x', 'y'.*`sheet`"):
        opened({"x": -DATA, "y": DATA})
    same(opened({"x": -DATA, "y": DATA}, sheet="y"), range(600), [0, 1, 2])
    same(opened(dict(zip(NAMES, DATA.T, strict=True)) | {"small": np.eye(3)}), range(600))
    channels = np.array([(name,) for name in NAMES], [("labels", object)])
    same(opened({"EEG": {"data": DATA.T, "srate": 200.0, "chanlocs": channels}}))
    trials = np.array([DATA[:200].T, DATA[200:].T, None], dtype=object)[:2]
    found = opened({"data": {"trial": trials, "label": labels, "fsample": 200}})
    same(found, [(0, time) for time in SECONDS[:200]] + [(1, time) for time in SECONDS[:400]])
    np.testing.assert_array_equal(opened({"x": DATA.reshape(6, 100, 3).T}, transpose=True), DATA)


@pytest.mark.parametrize(("file", "signal"), [(edfio.Edf, edfio.EdfSignal), (edfio.Bdf, edfio.BdfSignal)])
def test_edf_and_bdf(tmp_path, file, signal):
    signals = [signal(values, 200, label=name) for name, values in zip(NAMES, DATA.T, strict=True)]
    others = [signal(DATA[:30, 0], 10, label="Pulse"), signal(np.arange(600.0) // 599, 200, label="Status")]
    path = tmp_path / f"a.{file.__name__}"
    file([*signals, *others], annotations=[edfio.EdfAnnotation(1, None, "go")]).write(path)
    same(found := read(path), tolerance=1e-3)
    assert "'Pulse', 'Status'" in found.attrs["notes"][0]
    assert read(path, columns="Pulse").index[1] == pd.Timedelta("100ms")
    with pytest.raises(DataError, match="one rate"):
        read(path, columns="Pulse,C3")
    file([*signals, *(signal(DATA[:30, 0], 10, label=f"slow {k}") for k in range(4))]).write(path)
    same(read(path), tolerance=1e-3)
    assert list(read(path, exclude="C3,C4,Oz,slow 0")) == ["slow 1", "slow 2", "slow 3"]


@pytest.mark.parametrize("suffix", ["dta", "sav", "mat", "edf", "bdf"])
def test_a_file_that_is_not_what_its_suffix_says(tmp_path, suffix):
    for content in ("", "a,b\n1,2\n" * 99):
        (tmp_path / f"a.{suffix}").write_text(content)
        with pytest.raises(DataError, match=f"a.{suffix}: The file is damaged"):
            read(tmp_path / f"a.{suffix}")


class Channels(SimpleNamespace):
    """The members of MNE's `Raw` and `Epochs` that are used."""

    def get_data(self, **_):
        return self.values

    def get_channel_types(self):
        return ["eeg"] * 4 + ["stim"]


def test_mne():
    values = np.column_stack([DATA, DATA[:, :2]])
    about = {"ch_names": [*NAMES, "Fz", "STI"], "info": {"sfreq": 200.0, "bads": ["Fz"]}}
    raw = Channels(values=values.T, times=np.arange(600) / 200, n_times=600, **about)
    same(read(raw))
    assert as_table([raw, raw]).recording_starts.tolist() == [0, 600]
    table = as_table(Channels(values=values.reshape(6, 100, 5).swapaxes(1, 2), times=np.arange(-20, 80) / 200, **about))
    np.testing.assert_array_equal(table.panel.source.values, DATA.reshape(6, 100, 3))
    assert table.times[20] == pd.Timedelta(0) and list(table.names) == NAMES
