"""The clock of a series that a profile holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dmp.io import Clock, Times
from dmp.model.layout import Array, Arrays, Layout


@dataclass(frozen=True)
class _HeldTimes:
    """The times among a profile's arrays, read only where they are sliced."""

    arrays: Arrays
    shape: tuple[int]
    dtype: np.dtype[Any]

    def __getitem__(self, points: slice) -> Array:
        wanted = range(self.shape[0])[points]
        return self.arrays.read(["time"], wanted.start, wanted.stop)[0]


def clock_of(layout: Layout, arrays: Arrays) -> Clock:
    series = layout.series
    if series.time_dtype is None:
        return Clock()
    return Clock(Times(_HeldTimes(arrays, (series.points,), np.dtype(series.time_dtype)), series.time_zone))
