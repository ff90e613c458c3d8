"""A series, whatever it came from."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import Sliceable, read_floats, reading
from dmp.io.footprint import Footprint, footprint
from dmp.io.spool import Spool
from dmp.io.times import Times


@dataclass(frozen=True, eq=False)
class Series:
    """A time series: real numbers shaped (point,) or (point, dimension). It was loaded from `file`."""

    array: Sliceable
    names: tuple[str, ...] | None = None
    time: Times | None = None
    file: str | None = None

    def __post_init__(self) -> None:
        if self.time is not None and self.time.array.shape != (self.points,):
            raise InputError(
                f"The series has {self.points:,} points, but its times have shape {self.time.array.shape}."
            )

    @property
    def points(self) -> int:
        return self.array.shape[0]

    @property
    def ndim(self) -> int:
        return len(self.array.shape)

    @property
    def dimensions(self) -> int:
        return self.array.shape[1] if self.ndim == 2 else 1

    @property
    def portable(self) -> bool:
        """Whether it pickles small, and a worker that receives it can read the points itself."""
        return self._footprint.portable

    @property
    def paths(self) -> tuple[str, ...]:
        """The absolute paths and URLs that it is read from."""
        return tuple(sorted(self._footprint.paths | ({self.file} if self.file else set())))

    def read(self, start: int, stop: int) -> NDArray[np.float64]:
        """A fresh array shaped (point, dimension), with NaN for missing values."""
        with reading(self.file) if self.file else nullcontext():
            # A spool's slices are fresh already.
            points = slice(start, stop)
            values = self.array[points] if isinstance(self.array, Spool) else read_floats(self.array, points)
            return values.reshape(-1, self.dimensions)

    @cached_property
    def _footprint(self) -> Footprint:
        return footprint((self.array, self.time))
