"""What the analyses return.

A time is that of a window's first point: a `pandas.Timestamp`, a number, or None if there are no times.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dmp.io import Series, in_zone
from dmp.kernels.rules import Integers
from dmp.model.layout import CHUNK_VALUES, Array
from dmp.model.members import Name

Subspace = tuple[str, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Match:
    """A window of the series, and the window that it is `distance` from.

    In an AB-join, `neighbor` and `neighbor_time` are of the second series.
    `dimensions` is the subspace of the match, and None for a series shaped (point,).
    In a collection, `member` and `neighbor_member` name those that the two windows lie in.
    """

    row: int
    neighbor: int
    distance: float
    time: Any
    neighbor_time: Any
    dimensions: Subspace | None
    member: Name | None = field(default=None, compare=False)
    neighbor_member: Name | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Regime:
    """The points from `start` up to `stop`, which behave alike. `time` is that of the first.

    `crossings` says how sharply it begins: 0 if no row has its neighbour on the other side of `start`,
    and 1 if as many do as by chance. It is None for the first regime.
    """

    start: int
    stop: int
    time: Any
    crossings: float | None


@dataclass(frozen=True)
class Chain:
    """Rows in order, of which each is the nearest earlier window to the next, and that its nearest later."""

    rows: tuple[int, ...]
    times: tuple[Any, ...]


def times_at(read: Callable[[int, int], Array], points: Integers, zone: str | None) -> list[Any]:
    """The times of some points, as records hold them. With a `zone`, `read` gives instants in UTC."""
    if not len(points):
        return []
    distinct, places = np.unique(points, return_inverse=True)
    by_chunk = np.split(distinct, 1 + np.flatnonzero(np.diff(distinct // CHUNK_VALUES)))
    times = np.concatenate([read(int(at[0]), int(at[-1]) + 1)[at - at[0]] for at in by_chunk])
    return list(in_zone(times[places], zone).tolist())


def times_of(series: Series, points: ArrayLike) -> list[Any]:
    wanted = np.asarray(points, np.int64)
    return times_at(series.time.read, wanted, series.time.zone) if series.time else [None] * len(wanted)
