"""Files and folders, by kind. A reader's libraries are imported only when it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from dmp.errors import InputError
from dmp.io.arrays import reading
from dmp.io.columns import Clock
from dmp.io.header import Keys
from dmp.io.locations import is_folder, rewindable, split_part, suffix
from dmp.io.npy import open_npy, open_npz
from dmp.io.objects import open_object
from dmp.io.series import Series

EXCEL = {".xlsx", ".xlsm"}
HDF5 = {".h5", ".hdf5", ".hdf", ".he5"}
NETCDF = {".nc", ".nc4", ".cdf", ".netcdf"}
PARQUET = {".parquet", ".parq", ".pq"}


class Source(Protocol):
    def select(self, columns: Keys, time: Clock) -> Series: ...


@contextmanager
def open_file(path: str) -> Iterator[Source]:
    """The series that are selected from a file stay readable after it is closed."""
    with reading(path):
        path, part = split_part(path, EXCEL | HDF5 | NETCDF)
    with reading(path):
        if suffix(path) in EXCEL:
            from dmp.io.excel import open_excel

            yield open_excel(path, part)
        elif (source := _open_binary(path, part)) is not None:
            yield source
        else:
            from dmp.io.decoding import decoded
            from dmp.io.text import open_text

            with rewindable(path) as file, decoded(file, path) as text:
                yield open_text(text, path)


def _open_binary(path: str, part: str) -> Source | None:
    kind = suffix(path)
    # One partition of a Parquet folder is a Parquet folder too.
    if kind in PARQUET or (
        PARQUET & set(map(suffix, path.split("/"))) and is_folder(path) and kind != ".zarr"
    ):
        from dmp.io.parquet import ParquetSource

        return ParquetSource(path)
    if is_folder(path):
        return _open_zarr(path)
    if kind in HDF5 | NETCDF:
        from dmp.io.hdf5 import open_hdf5, open_netcdf

        return open_hdf5(path, part) if kind in HDF5 else open_netcdf(path, part)
    reader = {".npy": open_npy, ".npz": open_npz}.get(kind)
    return reader(path) if reader else None


def _open_zarr(path: str) -> Source:
    import zarr

    try:
        node = zarr.open(path, mode="r")
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{path} is not a Zarr array or group.") from error
    return open_object(node)
