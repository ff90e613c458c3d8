"""A Zarr array or group."""

import zarr

from dmp.errors import InputError
from dmp.io.formats import File, Source
from dmp.io.objects import open_object


def open_file(file: File) -> Source:
    try:
        node = zarr.open(file.path, mode="r")
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{file.path} is not a Zarr array or group.") from error
    return open_object(node)
