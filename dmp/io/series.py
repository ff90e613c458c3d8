"""A series, whatever it came from."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmp.errors import InputError
from dmp.io.arrays import Sliceable, read_floats, reading
from dmp.io.clock import Clock
from dmp.io.footprint import Footprint, footprint
from dmp.io.labels import Labels
from dmp.io.spool import Spool
from dmp.io.times import Times
from dmp.model.members import Members


@dataclass(frozen=True, eq=False)
class Series:
    """A time series: real numbers shaped (point,) or (point, dimension).

    It was loaded from `file`, or from many `files`. A collection has `members`, or while it is being opened
    the `labels` that they are made from. If points were moved, `places` has the number of each in the input.
    `breaks` flags each point that follows a gap, and `keywords` are those by which it was cleaned.
    """

    array: Sliceable
    names: tuple[str, ...] | None = None
    time: Times | None = None
    file: str | None = None
    files: tuple[str, ...] = ()
    members: Members | None = None
    labels: Labels | None = None
    places: Sliceable | None = None
    breaks: Sliceable | None = None
    keywords: Mapping[str, Any] = field(default_factory=dict)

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
        return tuple(sorted(self._footprint.paths.union(self.files, [self.file] if self.file else [])))

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.time, self.members)

    @property
    def read_breaks(self) -> Callable[[int, int], NDArray[np.bool_]] | None:
        breaks = self.breaks
        return None if breaks is None else lambda start, stop: breaks[start:stop]

    def arranged(self, given: NDArray[Any]) -> NDArray[Any]:
        """An array with an entry for each point, from the input's order into that of the series."""
        return given if self.places is None else given[self.places[:]]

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
