"""HDF5 and NetCDF datasets whose values lie in other files are read as h5py reads them, or refused."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dmp
from dmp.io import open_series
from tests.io.conftest import values
from tests.support import walk

LEVEL = walk(40)


def virtual(file, name="level", target="source.h5"):
    layout = h5py.VirtualLayout((40,), float)
    for half in (slice(20), slice(20, 40)):
        layout[half] = h5py.VirtualSource(target, "level", (40,))[half]
    file.create_virtual_dataset(name, layout)


def nested(file):
    with h5py.File("middle.h5", "w") as middle:
        virtual(middle)
    virtual(file, target="middle.h5")


KINDS = {
    "virtual": virtual,
    "renamed": lambda file: virtual(file, "flow"),
    "moved": lambda file: virtual(file, target="/moved/away/source.h5"),
    "nested": nested,
    "link": lambda file: file.update(level=h5py.ExternalLink("source.h5", "level")),
    "linked group": lambda file: file.update(pump=h5py.ExternalLink("source.h5", "/")),
    "storage": lambda file: file.create_dataset("level", (40,), float, external=[("source.raw", 0, 320)]),
}


@pytest.fixture(autouse=True)
def _sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LEVEL.tofile("source.raw")
    with h5py.File("source.h5", "w") as file:
        file["level"] = LEVEL


def write(path, kind):
    with h5py.File(path, "w") as file:
        KINDS[kind](file)
    return path


@pytest.mark.parametrize("name", ["a.h5", "a.nc"])
@pytest.mark.parametrize("kind", KINDS)
def test_other_files_are_followed_from_a_path_and_never_read_as_zeros(
    tmp_path, monkeypatch, upload, kind, name
):
    path = write(tmp_path / name, kind)
    with pytest.raises(dmp.InputError, match=r"refers to .*cannot be followed from a URL"):
        dmp.join(upload(path), 8)
    if (kind, name) == ("linked group", "a.nc"):
        pytest.importorskip("h5netcdf", "1.9")  # An earlier one fails on it, with an error.
    if kind != "storage":  # HDF5 looks for that in the working directory.
        monkeypatch.chdir("/")
    assert_array_equal(open_series(path).read(5, 30)[:, 0], LEVEL[5:30])
    (tmp_path / "source.h5").unlink()
    (tmp_path / "source.raw").write_bytes(LEVEL[:30].tobytes())
    with pytest.raises(dmp.InputError, match=r"refers to .*source.*missing or cut short"):
        dmp.join(path, 8)


def test_a_virtual_dataset_that_grows_with_its_source(tmp_path):
    layout, whole = h5py.VirtualLayout((40,), float, maxshape=(None,)), slice(h5py.h5s.UNLIMITED)
    layout[whole] = h5py.VirtualSource("source.h5", "level", (40,), maxshape=(None,))[whole]
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("level", layout)
    assert_array_equal(values(open_series(path))[:, 0], LEVEL)


def test_a_source_that_is_short_or_absent_or_its_own_source_is_refused(tmp_path):
    path = write(tmp_path / "a.h5", "virtual")
    with h5py.File("source.h5", "w") as file:
        file["level"] = LEVEL[:30]
    with pytest.raises(dmp.InputError, match="cut short"):
        dmp.join(path, 8)
    h5py.File("source.h5", "w").close()
    with pytest.raises(dmp.InputError, match=r"'level' in source\.h5"):
        dmp.join(path, 8)
    write("source.h5", "virtual")
    with pytest.raises(dmp.InputError, match="refers to"):
        dmp.join(path, 8)


def test_a_files_own_dataset_needs_none_of_its_links(tmp_path, upload):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["level"], file["other"] = 2 * LEVEL, h5py.ExternalLink("source.h5", "level")
        file["lost"] = h5py.ExternalLink("absent.h5", "level")
    for source in (path, upload(path)):
        assert_array_equal(values(open_series(source))[:, 0], 2 * LEVEL)
    for series in (open_series(path, columns="other"), open_series(path / "other")):
        assert_array_equal(values(series)[:, 0], LEVEL)


def test_a_virtual_dataset_within_one_file_is_read_at_a_url(tmp_path, upload):
    with h5py.File(path := tmp_path / "source.h5", "a") as file:
        virtual(file, "view", ".")
    assert_array_equal(values(open_series(upload(path), columns="view"))[:, 0], LEVEL)


def test_a_file_that_is_open_for_writing_is_read():
    with h5py.File("source.h5", "a") as file:
        file.flush()
        assert_array_equal(values(open_series("source.h5"))[:, 0], LEVEL)
        assert file["level"][0] == LEVEL[0]
        code = "from dmp.io import open_series; print(open_series('source.h5').read(0, 1)[0, 0])"
        assert np.float64(subprocess.check_output([sys.executable, "-c", code])) == LEVEL[0]
