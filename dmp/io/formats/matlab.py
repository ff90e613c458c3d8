"""MATLAB's files: through SciPy up to version 7, and through h5py, by slices, from 7.3.

Each vector is a column. Time is a matrix's longer axis. A number with a name such as `fs` is the rate.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from dmp.errors import InputError
from dmp.io.arrays import FileArray, Sliceable
from dmp.io.formats import File, Source, optional
from dmp.io.formats.hdf5_links import datasets_under, opened
from dmp.io.paths import open_bytes
from dmp.io.tables import Matrix, file_of_channels
from dmp.io.times import Times, rate_times

_RATE = re.compile(r"fs|s_?rate|sfreq|samp(le|ling)_?(rate|freq(uency)?)", re.IGNORECASE)
_NUMERIC = re.compile(rb"double|single|logical|u?int\d+")


@dataclass(frozen=True)
class Variable(FileArray):
    """A dataset of version 7.3, with time along its `axis`."""

    name: str
    axis: int

    def __getitem__(self, points: slice) -> Any:
        with opened(self.path) as root:
            values = root[self.name][:, points].T if self.axis else root[self.name][points]
        return values.reshape(-1, *self.shape[1:])


def open_file(file: File) -> Source:
    with open_bytes(file.path) as content:
        is_hdf5 = matfile_version(content)[0] == 2
        variables = dict(_in_hdf5(file.path) if is_hdf5 else _within(loadmat(content, simplify_cells=True)))
    rates = {name: float(array[:][0]) for name, array in variables.items() if _is_rate(name, array)}
    part = file.part.strip("/")
    channels = [
        (name, array, _times_of(name, array.shape[0], rates))
        for name, array in variables.items()
        if array.shape[0] > 1 and (not part or f"{name}/".startswith(f"{part}/"))
    ]
    if not channels:
        raise InputError(
            f"{file.path} holds no vector or matrix of numbers{f' at {part!r}' if part else ''}."
        )
    if len(channels) == 1 and len(channels[0][1].shape) == 2:
        return Matrix(channels[0][1], None, channels[0][2])
    return file_of_channels(channels)


def _is_rate(name: str, array: Sliceable) -> bool:
    return array.shape == (1,) and bool(_RATE.fullmatch(name.rpartition("/")[2]))


def _times_of(name: str, points: int, rates: Mapping[str, float]) -> Times | None:
    """By the rate in the variable's own struct, or else the file's only one."""
    beside = {rate for other, rate in rates.items() if other.rpartition("/")[0] == name.rpartition("/")[0]}
    found = beside or set(rates.values())
    return rate_times(found.pop(), points) if len(found) == 1 else None


def _within(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Sliceable]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _within(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | int | float) and not name.startswith("__"):
            array = np.atleast_1d(value)
            if array.dtype.kind in "biufc" and array.size and array.ndim <= 2:
                yield prefix + name, array.T if array.shape[-1] > array.shape[0] else array


def _in_hdf5(path: str) -> Iterator[tuple[str, Sliceable]]:
    optional("h5py", "MATLAB 7.3", "instruments")
    with opened(path) as root:
        for name, dataset in datasets_under(root, "/", path)[0].items():
            is_numeric = _NUMERIC.fullmatch(np.bytes_(dataset.attrs.get("MATLAB_class", b"")))
            if is_numeric and dataset.ndim == 2 and not name.lstrip("/").startswith("#"):
                # HDF5 has the axes in the reverse of MATLAB's order.
                axis, (narrow, long) = int(dataset.shape[1] >= dataset.shape[0]), sorted(dataset.shape)
                shape = (long,) if narrow == 1 else (long, narrow)
                yield name.lstrip("/"), Variable(path, shape, dataset.dtype, name, axis)
