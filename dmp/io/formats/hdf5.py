"""HDF5 through h5py, as it is stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.io.arrays import FileArray
from dmp.io.formats import File, Source, optional
from dmp.io.formats.hdf5_links import check_sources, datasets_under, node_at, opened
from dmp.io.tables import file_of_arrays


@dataclass(frozen=True)
class Hdf5Array(FileArray):
    """A dataset. Its file is opened for each slice, so that it can be sent to a worker and holds no lock."""

    name: str

    def __getitem__(self, points: slice) -> Any:
        with opened(self.path) as root:
            dataset = node_at(root, self.name, self.path)
            check_sources(dataset, self.path, points)
            return (dataset.asstr() if self.dtype.kind == "O" else dataset)[points]


def open_file(file: File) -> Source:
    h5py, arrays = optional("h5py", "HDF5"), {}
    with opened(file.path) as root:
        if "_NCProperties" in root.attrs:
            from dmp.io.formats import netcdf

            return netcdf.open_file(file)
        own, linked = datasets_under(root, file.part or "/", file.path)
        for name, dataset in (own | linked).items():
            dtype = np.dtype(object if h5py.check_string_dtype(dataset.dtype) else dataset.dtype)
            label = name.removeprefix(f"/{file.part.strip('/')}/").lstrip("/")
            arrays[label] = Hdf5Array(file.path, dataset.shape, dtype, name)
    # A file's own datasets come first, and beside them those of other files must be asked for.
    return file_of_arrays(arrays, aside=frozenset(range(len(own), len(arrays)) if own else ()))
