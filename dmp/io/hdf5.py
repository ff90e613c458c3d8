"""HDF5 through h5py, as it is stored; NetCDF through xarray, which decodes its times, scales and gaps."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.errors import InputError
from dmp.io.arrays import FileArray
from dmp.io.columns import Column, Matrix, Table, table_of
from dmp.io.hdf5_links import check_sources, external_links, node_at, opened
from dmp.io.locations import is_url, open_bytes, optional
from dmp.io.objects import open_object, open_variables


@dataclass(frozen=True)
class Hdf5Array(FileArray):
    """Opened anew for each slice, so that it can be sent to a worker and holds no lock on its file."""

    name: str

    def __getitem__(self, points: slice) -> Any:
        with opened(self.path) as file:
            dataset = node_at(file, self.name, self.path)
            check_sources(dataset, self.path, points)
            return (dataset.asstr() if self.dtype.kind == "O" else dataset)[points]


def open_hdf5(path: str, part: str) -> Matrix | Table:
    h5py = optional("h5py", "HDF5")
    with opened(path) as file:
        if "_NCProperties" in file.attrs:
            return open_netcdf(path, part)
        own, linked = _datasets(file, part or "/", path)
        found = own | linked
        arrays = {
            name.removeprefix(f"/{part.strip('/')}/"): Hdf5Array(path, each.shape, _dtype(each, h5py), name)
            for name, each in found.items()
        }
    if len(arrays) == 1:
        (array,) = arrays.values()
        if array.dtype.names:
            return table_of(array)
        if len(array.shape) == 2:
            return Matrix(array)
    labels = tuple(name.lstrip("/") for name in arrays)
    # A file's own datasets come first, and beside them those of other files must be asked for.
    aside = frozenset(range(len(own), len(arrays)) if own else ())
    return Table([Column(array) for array in arrays.values()], labels, from_file=True, aside=aside)


def _datasets(file: Any, part: str, path: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those at or under `part`, by their whole names: its own, and those that external links lead to."""
    node, whole = node_at(file, part, path), f"/{part.strip('/')}".rstrip("/")
    if not hasattr(node, "visititems"):
        return {whole: node} if getattr(node, "shape", None) else {}, {}
    nodes: dict[str, Any] = {}
    node.visititems(nodes.__setitem__)
    own = {f"{whole}/{name}": each for name, each in nodes.items() if getattr(each, "shape", None)}
    linked: dict[str, Any] = {}
    for link in external_links(node) if node.id.fileno == file.id.fileno else ():
        with suppress(InputError) if own else nullcontext():
            linked |= _datasets(file, f"{whole}/{link}", path)[0]
    return own, linked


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
        with opened(path) as file:
            for link in external_links(file):
                node_at(file, link, path)
            own, linked = _datasets(file, "/", path)
            for dataset in (own | linked).values():
                check_sources(dataset, path)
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
