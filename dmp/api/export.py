"""A profile as xarray and pandas objects."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import pandas as pd

from dmp.io import in_zone
from dmp.model.join import Join
from dmp.model.layout import TIME_OF, Array, Arrays, Layout, Spec
from dmp.model.memory import MemoryArrays

if TYPE_CHECKING:
    import xarray as xr

# Stored chunks are gathered into Dask chunks of about this size.
LAZY_CHUNK_BYTES = 2**24


def to_xarray(join: Join, arrays: Arrays, loaded: Mapping[str, Array]) -> "xr.Dataset":
    import xarray as xr

    layout, labels = join.layout, join.layout.labels
    variables = {
        name: (spec.axes, loaded[name] if name in loaded else _whole(arrays, name, spec), labels.get(name))
        for name, spec in layout.specs.items()
    }
    coordinates: dict[str, Any] = {
        name: variables.pop(name) for name in TIME_OF.values() if name in variables
    }
    if "time" in coordinates:
        coordinates["row_time"] = ("row", coordinates["time"][1][: layout.rows], labels.get("time"))
    if members := layout.series.members:
        coordinates |= {"member": list(members.names), "member_start": ("member", members.bounds[:-1])}
    if layout.against and (members := layout.against.members):
        coordinates["against_member"] = list(members.names)
        coordinates["against_member_start"] = "against_member", members.bounds[:-1]
    if layout.series.ndim == 2:
        coordinates["subspace_size"] = np.arange(1, join.dimensions + 1)
        if layout.series.columns:
            coordinates["dimension"] = list(layout.series.columns)
    # As text, since NetCDF attributes cannot nest.
    return xr.Dataset(
        variables, coordinates, {"window": layout.window, "parameters": json.dumps(join.parameters)}
    )


def to_pandas(layout: Layout, arrays: Arrays, outputs: Mapping[str, Array]) -> pd.DataFrame:
    """With further axes, columns have further levels: `frame["distance"]` is shaped like the array."""
    timed = layout.series.time_dtype is not None
    index = row_times(layout, arrays, 0, layout.rows) if timed else pd.RangeIndex(layout.rows, name="row")
    if members := layout.series.members:
        index = pd.MultiIndex.from_arrays(
            [pd.Index(members.names, name="member")[members.of(np.arange(layout.rows))], index]
        )
    spec = layout.outputs["distance"]
    if len(spec.axes) == 1:
        return pd.DataFrame(outputs, index)
    frames = {}
    for name, array in outputs.items():
        # A side has only the first neighbour.
        sizes = dict(zip(spec.axes[1:], (*array.shape[1:], 1), strict=False))
        labels = [
            range(1, size + 1) if axis == "subspace_size" else range(size) for axis, size in sizes.items()
        ]
        columns = pd.MultiIndex.from_product(labels, names=list(sizes))
        frames[name] = pd.DataFrame(array.reshape(layout.rows, -1), index, columns)
    return pd.concat(frames, axis=1, names=["array"])


def row_times(layout: Layout, arrays: Arrays, start: int, stop: int) -> "pd.Index[Any]":
    return in_zone(arrays.read(["time"], start, stop)[0], layout.series.time_zone).rename("time")


def _whole(arrays: Arrays, name: str, spec: Spec) -> Any:
    if isinstance(arrays, MemoryArrays):
        return arrays.read([name], 0, spec.shape[0])[0]
    import dask.array

    from dmp.store.reader import StoredArrays

    assert isinstance(arrays, StoredArrays)
    chunk = spec.chunk * max(1, LAZY_CHUNK_BYTES // spec.chunk_bytes)
    lazy = _LazyArray(arrays, name, spec.shape, np.dtype(spec.dtype))
    chunks = (chunk, *spec.shape[1:])
    return dask.array.from_array(
        lazy, chunks, name=f"read-{name}-{uuid4().hex}", fancy=False, meta=spec.filled(0)
    )


@dataclass(frozen=True)
class _LazyArray:
    """Enough of an array for Dask. Reading through dmp, and not through Zarr, keeps the store's checks."""

    arrays: Arrays
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        picked = range(self.shape[0])[first]
        if isinstance(picked, int):
            return self.arrays.read([self.name], picked, picked + 1)[0][(0, *rest)]
        low, high = sorted((picked[0], picked[-1])) if picked else (0, -1)
        return self.arrays.read([self.name], low, high + 1)[0][(slice(None, None, picked.step), *rest)]
