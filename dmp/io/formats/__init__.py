"""File formats. Each is a module of this package with a function `open_file`, and a line in `FORMATS`.

That function takes a `File` and returns a `Source`: usually a `Matrix` or a `Table` of `dmp.io.tables`.
A module, and so its libraries, are imported only when a file needs them.
"""

import importlib
import os
from typing import Any, NamedTuple, Protocol

from dmp.errors import InputError
from dmp.io.names import Key, Keys
from dmp.io.options import Options
from dmp.io.paths import exists, files_in, is_folder, is_url, is_zarr, suffix
from dmp.io.series import Series
from dmp.io.tables import TimeKey


class Format(NamedTuple):
    """A kind of file. If it `has_parts` a path may go on inside it, and if it `is_text` it takes `read=`."""

    module: str
    suffixes: tuple[str, ...] = ()
    has_parts: bool = False
    is_text: bool = False


PARQUET = Format("parquet", (".parquet", ".parq", ".pq"))
ZARR = Format("zarr")  # Any other folder.
WFDB = Format("wfdb", (".hea",))
CSV = Format("csv", is_text=True)  # Any other file.
FORMATS = (
    PARQUET,
    Format("excel", (".xlsx", ".xlsm"), has_parts=True, is_text=True),
    Format("hdf5", (".h5", ".hdf5", ".hdf", ".he5"), has_parts=True),
    Format("netcdf", (".nc", ".nc4", ".cdf", ".netcdf"), has_parts=True),
    Format("npy", (".npy",)),
    Format("npz", (".npz",)),
    Format("matlab", (".mat",), has_parts=True),
    Format("audio", (".wav", ".flac")),
    Format("edf", (".edf", ".bdf")),
    WFDB,
    Format("miniseed", (".mseed", ".miniseed", ".msd")),
)


class Source(Protocol):
    """An opened file or object, from whose columns a series can be chosen."""

    def select(self, columns: Keys, time: TimeKey, by: Key | None = None) -> Series: ...


class File(NamedTuple):
    """A file to be read. `plant.h5/pump/flow` has the `path` plant.h5 and the `part` pump/flow."""

    format: Format
    path: str
    part: str
    options: Options

    def open(self) -> Source:
        source: Source = importlib.import_module(f"{__name__}.{self.format.module}").open_file(self)
        return source


def identify(path: str, options: Options) -> File:
    by_suffix, steps = (
        {each: kind for kind in FORMATS for each in kind.suffixes},
        path.replace(os.sep, "/").split("/"),
    )
    for count in range(1, len(steps)):
        kind = by_suffix.get(suffix(file := "/".join(steps[:count])))
        if kind and kind.has_parts and not is_folder(file):
            return File(kind, file, "/".join(steps[count:]), options)
    kind = by_suffix.get(suffix(path), CSV)
    if kind != PARQUET and is_folder(path):
        is_partition = suffix(path) != ".zarr" and any(suffix(step) in PARQUET.suffixes for step in steps)
        kind = PARQUET if is_partition or (not is_zarr(path) and _has_partitions(path)) else ZARR
    # A record goes by its name, or by that of its file of signals.
    elif (
        suffix(path) in ("", ".dat")
        and not is_url(path)
        and exists(header := f"{path.removesuffix('.dat')}.hea")
    ):
        kind, path = (WFDB, header) if suffix(path) or not exists(path) else (kind, path)
    return File(kind, path, "", options)


def _has_partitions(folder: str) -> bool:
    return any("/" in name and suffix(name) in PARQUET.suffixes for name in files_in(folder))


def optional(module: str, kind: str, extra: str = "files") -> Any:
    """Import a library that only some kinds of file need."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"{kind} files need {module.partition('.')[0]}; run pip install '.[{extra}]' in a clone of dmp."
        ) from None
