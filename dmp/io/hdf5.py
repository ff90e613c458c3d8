"""HDF5 through h5py, as it is stored; NetCDF through xarray, which decodes its times, scales and gaps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io.arrays import FileArray
from dmp.io.columns import Column, Matrix, Table, table_of
from dmp.io.locations import is_url, open_bytes, optional
from dmp.io.objects import open_object, open_variables


@dataclass(frozen=True)
class Hdf5Array(FileArray):
    """Opened anew for each slice, so that it can be sent to a worker and holds no lock on its file."""

    name: str

    def __getitem__(self, points: slice) -> Any:
        with _opened(self.path) as file:
            dataset = file[self.name]
            return (dataset.asstr() if self.dtype.kind == "O" else dataset)[points]


def open_hdf5(path: str, part: str) -> Matrix | Table:
    h5py = optional("h5py", "HDF5")
    with _opened(path) as file:
        if "_NCProperties" in file.attrs:
            return open_netcdf(path, part)
        if part and part not in file:
            raise InputError(f"{path} holds no group or variable {part!r}.")
        node = file[part or "/"]
        names = [node.name] if isinstance(node, h5py.Dataset) else []
        if not names:
            node.visit(names.append)
        group = node if isinstance(node, h5py.Group) else file
        datasets = {name: group[name] for name in names if getattr(group[name], "shape", None)}
        arrays = {
            name: Hdf5Array(path, found.shape, _dtype(found, h5py), found.name)
            for name, found in datasets.items()
        }
    if len(arrays) == 1:
        (array,) = arrays.values()
        if array.dtype.names:
            return table_of(array)
        if len(array.shape) == 2:
            return Matrix(array)
    labels = tuple(name.lstrip("/") for name in arrays)
    return Table([Column(array) for array in arrays.values()], labels, from_file=True)


def open_netcdf(path: str, part: str) -> Matrix | Table:
    import xarray as xr

    with open_bytes(path) as file:
        is_classic = file.read(3) == b"CDF"
    source = open_bytes(path) if is_url(path) else path
    options: dict[str, Any] = {"cache": False, "decode_coords": "all", "decode_timedelta": False}
    if is_classic:
        groups = {"/": xr.open_dataset(source, engine="scipy", mmap=False, **options)}
    else:
        for module in ("h5netcdf", "h5py"):
            optional(module, "NetCDF")
        groups = xr.open_groups(source, engine="h5netcdf", phony_dims="sort", **options)
    tree = xr.DataTree.from_dict(groups)  # A group inherits the times of those above it.
    variables = {
        f"{node.path}/{name}".lstrip("/"): node[str(name)] for node in tree.subtree for name in node.data_vars
    }
    if not is_url(path):
        for group in groups.values():
            group.close()  # xarray opens a path again when it is read.
    if part in variables:
        return open_object(_time_first(variables[part]))
    prefix = f"{part.rstrip('/')}/".lstrip("/")
    inside = {name.removeprefix(prefix): each for name, each in variables.items() if name.startswith(prefix)}
    if part and not inside:
        raise InputError(f"{path} holds no group or variable {part!r}.")
    return open_variables({name: _time_first(variable) for name, variable in inside.items()})


def _time_first(variable: Any) -> Any:
    """A station's record is often shaped (station, time), or (time, 1, 1) when it is cut from a grid."""
    variable = variable.squeeze(drop=True)
    dated = [axis for axis in variable.dims if variable[axis].dtype.kind == "M"]
    return variable.transpose(*dated, ...)


def _dtype(dataset: Any, h5py: Any) -> np.dtype[Any]:
    return np.dtype(object if h5py.check_string_dtype(dataset.dtype) else dataset.dtype)


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    with open_bytes(path) as content, optional("h5py", "HDF5").File(content) as file:
        yield file
