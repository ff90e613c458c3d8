"""Files and folders, by kind."""

import os
from pathlib import Path

import numpy as np

from dmp.errors import InputError
from dmp.io.arrays import NpyFile, reading
from dmp.io.columns import Column, Matrix, Table
from dmp.io.objects import open_object


def locate(path: str | os.PathLike[str]) -> str:
    """A name for the file that holds in any working directory."""
    name = os.fspath(path).removeprefix("file://")
    # Unlike pathlib, this leaves a name such as ~draft.csv alone.
    return name if "://" in name else str(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111


def open_file(path: str) -> Matrix | Table:
    with reading(path):
        if "://" in path or Path(path).is_dir():
            return _open_zarr(path)
        return {".npy": _open_npy, ".npz": _open_npz}.get(Path(path).suffix.lower(), _open_text)(path)


def _open_npy(path: str) -> Matrix:
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"{path} is not a whole .npy file of numbers.") from error
    return Matrix(NpyFile(path, mapped.shape, mapped.dtype))


def _open_npz(path: str) -> Matrix | Table:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except ValueError as error:
        raise InputError(f"{path} is not a whole .npz file of numbers.") from error
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if [array.ndim for array in arrays.values()] == [2]:
        return Matrix(arrays.popitem()[1])
    return Table([Column(array) for array in arrays.values()], tuple(arrays), from_file=True)


def _open_zarr(path: str) -> Matrix | Table:
    import zarr

    try:
        node = zarr.open(path, mode="r")
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"{path} is not a Zarr array or group.") from error
    return open_object(node)


def _open_text(path: str) -> Table:
    from dmp.io.text import read_text

    return read_text(path)
