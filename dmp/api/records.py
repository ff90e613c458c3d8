"""What the analyses return.

A time is that of a window's first point: a `pandas.Timestamp`, a number, or None if there are no times.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dmp.io import Series, in_zone
from dmp.kernels.rules import Floats, Integers
from dmp.model.layout import CHUNK_VALUES, Array
from dmp.model.members import Name

Subspace = tuple[str, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Match:
    """A window of the series, and the window that it is `distance` from.

    In an AB-join, `neighbor` and `neighbor_time` are of the second series.
    `dimensions` is the subspace of the match, and None for a series shaped (point,).
    In a collection, `member` and `neighbor_member` name those that the two windows lie in.
    `window` is the length of each, in points. A discord's `culprits` are those of its `dimensions` that
    keep it from its neighbour, worst first.
    """

    row: int
    neighbor: int
    distance: float
    time: Any
    neighbor_time: Any
    dimensions: Subspace | None
    member: Name | None = field(default=None, compare=False)
    neighbor_member: Name | None = field(default=None, compare=False)
    window: int | None = field(default=None, compare=False)
    culprits: Subspace | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Regime:
    """The points from `start` up to `stop`, which behave alike. `time` is that of the first.

    From `dmp.regimes`, `score` is the evidence for a change at `start`, where 1 is enough.
    From a profile, `crossings` says how sharply it begins: 0 if no row has its neighbour on the other side
    of `start`, and 1 if as many do as by chance. Both are None for the first regime.
    """

    start: int
    stop: int
    time: Any
    crossings: float | None
    score: float | None = field(default=None, compare=False)
    member: Name | None = field(default=None, compare=False)


class ArcRegimes(list[Regime]):
    """The regimes of a profile, in order."""

    def __init__(self, regimes: Iterable[Regime] = (), curve: Callable[[], Floats] | None = None) -> None:
        super().__init__(regimes)
        self._curve = curve

    @cached_property
    def curve(self) -> Floats:
        """At each row, the arcs that cross it as a share of those that would by chance."""
        assert self._curve
        return self._curve()

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # Or a pickle would hold the whole profile.


@dataclass(frozen=True)
class Chain:
    """Rows in order, of which each is the nearest earlier window to the next, and that its nearest later."""

    rows: tuple[int, ...]
    times: tuple[Any, ...]


@dataclass(frozen=True)
class Family:
    """The windows at `rows`, in order, which are all within `radius` of the one at `center`."""

    rows: tuple[int, ...]
    times: tuple[Any, ...]
    center: int
    radius: float


@dataclass(frozen=True)
class Anomaly:
    """The points from `start` up to `stop`, whose highest `score` is this. `time` is that of the first.

    `kind` says what is odd: their "level", the "change" from one to the next, their "shape", or the
    "relation" of two sensors. `dimensions` are the sensors to blame, worst first: names if they have any.
    """

    start: int
    stop: int
    time: Any
    score: float
    kind: str
    dimensions: Subspace
    member: Name | None = None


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
