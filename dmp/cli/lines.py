"""A profile as flat tables, a chunk of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedRandom
from itertools import product
from math import prod
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from dmp.io.zones import in_zone

# The cells of one table: 32 MiB.
CHUNK_CELLS = 2**22
# The times that are mapped into memory at once: 32 MiB.
SLAB_POINTS = 2**22
_SIDES = ("", "left_", "right_")
_AXES = {"subspace_size": "d", "neighbor": "k"}

Column = tuple[str, Any]


@contextmanager
def lines_of(dataset: xr.Dataset) -> Iterator["Lines"]:
    with TemporaryFile() as scratch:
        yield Lines(dataset, scratch)


class Lines:
    """Each line has a row, its time, the series at its first point, and its neighbours with their times."""

    def __init__(self, dataset: xr.Dataset, scratch: BufferedRandom) -> None:
        self._dataset = dataset
        partner = "against_time" if "against" in dataset else "time"
        self._partners = _Lookup(dataset[partner], scratch) if partner in dataset.coords else None
        self.names = _distinct([name for name, _ in self._columns(0, 1)], self._series_span())
        self.date_format = _date_format(
            [dataset[name] for name in ("time", "against_time") if name in dataset]
        )

    def __iter__(self) -> Iterator[pd.DataFrame]:
        rows, step = self._dataset.sizes["row"], CHUNK_CELLS // len(self.names) + 1
        for start in range(0, max(rows, 1), step):
            cells = (values for _, values in self._columns(start, min(start + step, rows)))
            yield pd.DataFrame(dict(zip(self.names, cells, strict=True)), copy=False)

    def _columns(self, start: int, stop: int) -> Iterator[Column]:
        dataset = self._dataset
        yield "row", np.arange(start, stop)
        if "member" in dataset.coords:
            yield "member", _members(dataset, "member", np.arange(start, stop))
        if "time" in dataset.coords:
            yield "time", _zoned(_read(dataset["time"], start, stop), dataset["time"])
        yield from zip(self._series_names(), _flat(_read(dataset["series"], start, stop)), strict=True)
        for side in (side for side in _SIDES if f"{side}index" in dataset):
            distance, index = (
                _flat(_read(dataset[side + kind], start, stop)) for kind in ("distance", "index")
            )
            for at, ending in enumerate(_endings(dataset[f"{side}index"])):
                yield f"{side}distance{ending}", distance[at]
                yield f"{side}index{ending}", index[at]
                if (partners := "against_member" if "against" in dataset else "member") in dataset.coords:
                    yield f"{side}neighbor_member{ending}", _members(dataset, partners, index[at])
                if self._partners:
                    yield f"{side}neighbor_time{ending}", self._partners.at(index[at])

    def _series_names(self) -> list[str]:
        series = self._dataset["series"]
        if series.ndim == 1:
            return [series.attrs.get("long_name") or "series"]
        names = series.indexes.get("dimension", [""] * series.shape[1])
        return [name or f"series_{at}" for at, name in enumerate(names)]

    def _series_span(self) -> range:
        first = 1 + len({"member", "time"} & self._dataset.coords.keys())
        return range(first, first + len(self._series_names()))


class _Lookup:
    """Times by index. Neighbours lie anywhere, so the times are copied to where one can be read alone."""

    def __init__(self, times: xr.DataArray, file: BufferedRandom) -> None:
        self._times, self._file = times, file
        for slab in _slabs(times):
            file.write(slab.view(np.uint8).data)
        file.flush()

    def at(self, index: NDArray[np.int64]) -> Any:
        """Missing where the index is -1."""
        dtype, slab_of = self._times.dtype, index // SLAB_POINTS
        found = np.zeros(len(index), dtype)
        for slab in np.flatnonzero(np.bincount(slab_of + 1)[1:]).tolist():
            start, here = slab * SLAB_POINTS, np.flatnonzero(slab_of == slab)
            points = min(SLAB_POINTS, len(self._times) - start)
            mapped = np.memmap(self._file, dtype, "r", start * dtype.itemsize, points)
            found[here] = mapped[index[here] - start]
        if dtype.kind == "i":
            return pd.arrays.IntegerArray(found, index < 0)
        found[index < 0] = None
        return _zoned(found, self._times)


def _members(dataset: xr.Dataset, name: str, rows: NDArray[np.int64]) -> Any:
    """Missing where the row is -1."""
    numbers = dataset[f"{name}_start"].to_numpy().searchsorted(rows, "right") - 1
    return pd.Categorical.from_codes(numbers, dataset.indexes[name])


def _read(array: xr.DataArray, start: int, stop: int) -> NDArray[Any]:
    return array.variable[start:stop].compute(scheduler="synchronous").values


def _slabs(times: xr.DataArray) -> Iterator[NDArray[Any]]:
    return (_read(times, start, start + SLAB_POINTS) for start in range(0, len(times), SLAB_POINTS))


def _flat(block: NDArray[Any]) -> NDArray[Any]:
    """Shaped (column, row)."""
    return block.reshape(len(block), prod(block.shape[1:])).T


def _endings(array: xr.DataArray) -> list[str]:
    """_d2_k1 is the nearest neighbour in a subspace of two dimensions."""
    axes = [[f"_{_AXES[str(axis)]}{at + 1}" for at in range(array.sizes[axis])] for axis in array.dims[1:]]
    return ["".join(parts) for parts in product(*axes)]


def _zoned(values: NDArray[Any], times: xr.DataArray) -> Any:
    zone = times.attrs.get("time_zone")
    return in_zone(values, zone) if zone else values


def _distinct(names: list[str], series: range) -> list[str]:
    """The profile's names are fixed, so a column of the series gives way."""
    taken = {name for at, name in enumerate(names) if at not in series}
    for at in series:
        while names[at] in taken:
            names[at] = f"series_{names[at]}"
        taken.add(names[at])
    return names


def _date_format(clocks: list[xr.DataArray]) -> str | None:
    """Left alone, pandas spells the dates of each chunk as briefly as it can, and so differently."""
    if any("time_zone" in times.attrs for times in clocks):
        return None
    digits = 0
    for slab in (slab for times in clocks if times.dtype.kind == "M" for slab in _slabs(times)):
        ticks = slab[~np.isnat(slab)].view(np.int64)
        digits = max(digits, next(count for count in (0, 6, 9) if not (ticks % 10 ** (9 - count)).any()))
    return {0: "%Y-%m-%d %H:%M:%S", 6: "%Y-%m-%d %H:%M:%S.%f"}.get(digits)
