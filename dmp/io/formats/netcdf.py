"""NetCDF through xarray, which decodes its times, scales and missing values."""

from typing import Any

import xarray as xr

from dmp.errors import InputError
from dmp.io.formats import File, Source, optional
from dmp.io.formats.hdf5_links import check_links
from dmp.io.objects import open_object, open_variables
from dmp.io.paths import is_url, open_bytes


def open_file(file: File) -> Source:
    path, part = file.path, file.part
    with open_bytes(path) as content:
        is_classic = content.read(3) == b"CDF"
    source = open_bytes(path) if is_url(path) else path
    options: dict[str, Any] = {"cache": False, "decode_coords": "all", "decode_timedelta": False}
    if is_classic:
        groups = {"/": xr.open_dataset(source, engine="scipy", mmap=False, **options)}
    else:
        for module in ("h5netcdf", "h5py"):
            optional(module, "NetCDF")
        check_links(path)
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
