"""Arrays that are read a slice at a time, and views of their columns that copy nothing."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError


class Sliceable(Protocol):
    """An array as the readers need it: what NumPy, Zarr and xarray share with the classes below."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, points: slice, /) -> Any: ...


def is_a(value: object, module: str, name: str) -> bool:
    """`isinstance`, without the import: a library that is not loaded has made no objects."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def read_floats(array: Sliceable, points: slice) -> NDArray[np.float64]:
    """A fresh float64 copy, with NaN for what is masked."""
    block = array[points]
    values = np.array(block, np.float64, order="C")
    if is_a(block, "numpy.ma", "MaskedArray"):
        values[np.ma.getmaskarray(block)] = np.nan
    return values


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Name the file in whatever goes wrong: each decoder has errors of its own for damaged bytes."""
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) and (error.filename == path or "://" in path):
            raise InputError(f"There is no file {path}.") from None
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}.") from error


def real_numbers(array: Sliceable, label: str, first: int = 0) -> Sliceable:
    """The array, if it holds nothing but real numbers and missing values. It starts at point `first`."""
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "OUST":
        kind = {"c": "complex numbers", "M": "times", "m": "durations"}.get(array.dtype.kind, "records")
        raise InputError(f"{label} holds {kind}, but a series is made of real numbers.")
    cells = np.asarray(array[:], object)
    strays = [(at, cell) for at, cell in np.ndenumerate(cells) if not _is_number_or_missing(cell)]
    if strays:
        # One bad cell turns a whole column of a file into text, so name the one that is to blame.
        at, cell = next((stray for stray in strays if not _reads_as_number(stray[1])), strays[0])
        kind = "the text " if isinstance(cell, str) else ""
        point = first + at[0]
        raise InputError(f"{label} holds {kind}{cell!r:.60} at point {point}, where a real number belongs.")
    return cells.astype(np.float64)


def spells_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _reads_as_number(cell: object) -> bool:
    return spells_number(cell.replace(",", ".") if isinstance(cell, str) else cell)


def _is_number_or_missing(cell: object) -> bool:
    return cell is None or isinstance(cell, Real | Decimal | np.bool_)


@dataclass(frozen=True)
class FileArray(ABC):
    """An array that any process can read from `path`."""

    path: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @abstractmethod
    def __getitem__(self, points: slice) -> Any: ...


class DaskArray:
    """A Dask array whose slices are computed where they are read, unless a cluster already holds them."""

    def __init__(self, array: Any) -> None:
        if np.isnan(array.shape).any():
            raise InputError("The Dask array's length is unknown; call its compute_chunk_sizes() first.")
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __getitem__(self, points: slice) -> Any:
        block = self.array[points]
        futures = sys.modules["distributed"].futures_of(block) if "distributed" in sys.modules else []
        return block.compute(scheduler=futures[0].client if futures else "synchronous")


class ColumnView:
    """One column of a two-dimensional array, or a list of them."""

    def __init__(self, array: Sliceable, positions: int | list[int]) -> None:
        self.array, self.positions, self.dtype = array, positions, array.dtype
        self.shape = (array.shape[0], *np.shape(positions))

    def __getitem__(self, points: slice) -> Any:
        return np.asanyarray(self.array[points])[:, self.positions]


class FieldView:
    """One field of an array of records."""

    def __init__(self, array: Sliceable, name: str) -> None:
        self.array, self.name = array, name
        self.shape, self.dtype = (*array.shape, *array.dtype[name].shape), array.dtype[name].base

    def __getitem__(self, points: slice) -> Any:
        return self.array[points][self.name]


class StackedColumns:
    """One-dimensional arrays of one length, side by side."""

    dtype = np.dtype(np.float64)

    def __init__(self, arrays: list[Sliceable]) -> None:
        self.arrays, self.shape = arrays, (arrays[0].shape[0], len(arrays))

    def __getitem__(self, points: slice) -> Any:
        return np.stack([read_floats(array, points) for array in self.arrays], axis=1)
