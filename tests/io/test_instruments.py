"""The formats of instruments, each written by its own library."""

import datetime
import sys
import warnings

import edfio
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import soundfile

import dmp
from dmp.io import open_series, window_points
from tests.support import walk

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import obspy
    import wfdb

VALUES = (walk(2560, 2) * 10).round()
START = pd.Timestamp("2025-03-01 08:00")


def write_wav(folder):
    soundfile.write(folder / "a.wav", VALUES / 2**15, 256, "PCM_24")
    return folder / "a.wav", 1, 2**15, pd.Timedelta(0)


def write_edf(folder):
    ranges = {"physical_range": (-(2**15), 2**15 - 1)}
    signals = [
        edfio.EdfSignal(VALUES[:, k], 256, label=name, **ranges) for k, name in enumerate(["Fp1", "Fp2"])
    ]
    slow = edfio.EdfSignal(VALUES[:10, 0], 1, label="Temp", **ranges)
    recording = edfio.Recording(startdate=START.date())
    notes = [edfio.EdfAnnotation(1, None, "Lights off")]
    edfio.Edf([*signals, slow], recording=recording, starttime=datetime.time(8), annotations=notes).write(
        folder / "a.edf"
    )
    return folder / "a.edf", "Fp2", 1, START


def write_wfdb(folder):
    scales = {"adc_gain": [200, 200], "baseline": [0, 0], "fmt": ["212", "212"]}
    with warnings.catch_warnings(action="ignore"):  # It calls what pandas deprecates.
        wfdb.wrsamp(
            "a", 256, ["mV"] * 2, ["MLII", "V5"], d_signal=VALUES.astype(int), write_dir=folder, **scales
        )
    return folder / "a.dat", "V5", 200, pd.Timedelta(0)


def trace(values, channel, first=0):
    start = obspy.UTCDateTime(str(START)) + first / 256
    return obspy.Trace(
        values.astype(np.int32), {"channel": channel, "sampling_rate": 256, "starttime": start}
    )


def write_miniseed(folder):
    obspy.Stream([trace(VALUES[:, 0], "HHN"), trace(VALUES[:, 1], "HHZ")]).write(
        folder / "a.mseed", reclen=256
    )
    return folder / "a.mseed", "HHZ", 1, START.tz_localize("UTC")


def write_matlab(folder):
    scipy.io.savemat(
        folder / "a.mat", {"run": {"x": VALUES[:, 0], "y": VALUES[:, 1:], "Fs": 256, "note": "ok"}}
    )
    return folder / "a.mat", "run/y", 1, pd.Timedelta(0)


def write_matlab_73(folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        for name, values in {"data": VALUES.T, "fs": np.array([[256.0]])}.items():
            file.create_dataset(name, data=values).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("note", data=np.ones((9, 1), np.uint16)).attrs["MATLAB_class"] = np.bytes_("char")
    with (folder / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return folder / "a.mat", 1, 1, pd.Timedelta(0)


WRITERS = [write_wav, write_edf, write_wfdb, write_miniseed, write_matlab, write_matlab_73]


@pytest.mark.parametrize("write", WRITERS)
def test_channels_are_columns_and_the_rate_gives_times(write, tmp_path):
    path, column, scale, start = write(tmp_path)
    series = open_series(path, columns=column)
    for first, stop in ((0, 2560), (701, 1333), (2559, 2600)):
        np.testing.assert_allclose(series.read(first, stop) * scale, VALUES[first:stop, 1:], atol=1e-9)
    assert series.portable or write is write_matlab
    profile = dmp.join(path, "250ms", columns=column)
    (found,) = profile.discords(1)
    assert (profile.window, found.time) == (64, start + pd.Timedelta(found.row * 3906250, "ns"))


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_damaged_file_is_named(write, tmp_path):
    path, column, *_ = write(tmp_path)
    path.write_bytes(path.read_bytes()[:11])
    with pytest.raises(dmp.InputError, match=r"a\.[a-z]+"):
        dmp.join(path, 64, columns=column)


@pytest.mark.parametrize(
    ("write", "library"),
    [(write_wav, "soundfile"), (write_edf, "edfio"), (write_wfdb, "wfdb"), (write_miniseed, "obspy")],
)
def test_a_file_that_needs_the_extra_says_so(write, library, tmp_path, monkeypatch):
    path = write(tmp_path)[0]
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(dmp.InputError, match=rf"need {library}; run pip install '\.\[instruments\]'"):
        dmp.join(path, 64)


def test_channels_of_two_rates_are_not_joined(tmp_path):
    with pytest.raises(dmp.InputError, match="one sampling rate"):
        dmp.join(write_edf(tmp_path)[0], 8, columns="all")


def test_a_gap_between_traces_is_missing(tmp_path):
    obspy.Stream([trace(VALUES[:900, 0], "Z"), trace(VALUES[1000:, 0], "Z", 1000)]).write(
        tmp_path / "a.mseed"
    )
    expected = VALUES[:, :1].copy()
    expected[900:1000] = np.nan
    np.testing.assert_array_equal(open_series(tmp_path / "a.mseed").read(0, 2560), expected)


def test_real_files(data):
    (only,) = obspy.read(data / "files/test.mseed")
    np.testing.assert_array_equal(open_series(data / "files/test.mseed").read(0, 10**6)[:, 0], only.data)
    for name, variable in {"penguinshort": "penguinshort", "toy_data": "data"}.items():
        path = data / f"files/{name}.mat"
        np.testing.assert_array_equal(open_series(path).read(0, 10**6), scipy.io.loadmat(path)[variable])


def test_a_fast_signal_of_a_wfdb_record_keeps_its_rate(tmp_path):
    (tmp_path / "two.hea").write_text(
        "two 2 10 50\ntwo.dat 16x4 1 16 0 0 0 0 fast\ntwo.dat 16 1 16 0 0 0 0 slow\n"
    )
    frames = np.arange(250, dtype="<i2").reshape(50, 5)
    frames.tofile(tmp_path / "two.dat")
    fast, slow = (open_series(tmp_path / "two.hea", columns=name) for name in ("fast", "slow"))
    assert fast.read(3, 191).ravel().tolist() == frames[:, :4].ravel()[3:191].tolist()
    assert (window_points("1s", fast), window_points("1s", slow)) == (40, 10)
