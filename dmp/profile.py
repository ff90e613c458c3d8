"""The result of a join."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from dmp import analysis
from dmp.engines.join import Join
from dmp.kernels.rules import Floats, Integers
from dmp.store.layout import TIME_OF, Array, Arrays
from dmp.store.memory import MemoryArrays

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Subspace = tuple[str, ...] | tuple[int, ...]


@dataclass(frozen=True)
class Match:
    """A window and its nearest neighbour.

    `time` is that of the row's first point: a `pandas.Timestamp`, a number, or None if there are no times.
    `neighbor_time` is the neighbour's, which in an AB-join is a time of the second series.
    `dimensions` is the subspace of the match, and None for a series shaped (point,).
    """

    row: int
    neighbor: int
    distance: float
    time: Any
    neighbor_time: Any
    dimensions: Subspace | None


class Profile:
    """For each row, the distance to its nearest neighbour and that neighbour's index.

    Arrays are read-only and shaped (row[, subspace size][, neighbour]). Stored ones load on first use.
    """

    def __init__(self, join: Join, arrays: Arrays, complete: bool) -> None:
        self._join, self._arrays, self._complete = join, arrays, complete
        self._loaded: dict[str, Array] = {}

    @property
    def distance(self) -> Floats:
        """inf where a row has no neighbour."""
        return self._load("distance")

    @property
    def index(self) -> Integers:
        """-1 where a row has no neighbour."""
        return self._load("index")

    @property
    def left_distance(self) -> Floats:
        return self._load("left_distance")

    @property
    def left_index(self) -> Integers:
        return self._load("left_index")

    @property
    def right_distance(self) -> Floats:
        return self._load("right_distance")

    @property
    def right_index(self) -> Integers:
        return self._load("right_index")

    @property
    def window(self) -> int:
        return self._join.layout.window

    @property
    def rows(self) -> int:
        return self._join.layout.rows

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the series' columns, if it had any."""
        return self._join.layout.series.columns

    @property
    def complete(self) -> bool:
        """False for the best so far of a job that had not finished."""
        return self._complete

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        return self._join.parameters

    def motifs(
        self,
        count: int,
        *,
        max_distance: float | None = None,
        separation: int | None = None,
        dimensions: int | None = None,
    ) -> list[Match]:
        """The nearest pairs, with no two windows closer than `separation` (by default, a window).

        `dimensions` is the size of their subspace, by default that of minimum description length.
        """
        found = analysis.motifs(
            self._joined(), count, max_distance=max_distance, separation=separation, dimensions=dimensions
        )
        return self._matches(found)

    def discords(
        self, count: int, *, separation: int | None = None, dimensions: int | None = None
    ) -> list[Match]:
        """The rows farthest from their neighbours, no two closer than `separation` (by default, a window).

        `dimensions` is the size of their subspace, by default all.
        """
        return self._matches(
            analysis.discords(self._joined(), count, separation=separation, dimensions=dimensions)
        )

    def subspace(self, row: int, k: int) -> Subspace:
        """The k + 1 dimensions behind column `k` of a row: names if they have any, or else positions."""
        return self._named(analysis.subspace(self._joined(), row, k))

    def to_xarray(self) -> "xr.Dataset":
        """The profile with its series. A complete store's is lazy: the way to read part of a long one."""
        from dmp.export import to_xarray

        layout = self._join.layout
        fixed = {} if self._complete else {name: self._load(name) for name in layout.outputs}
        return to_xarray(self._join, self._arrays, fixed)

    def to_pandas(self) -> "pd.DataFrame":
        """One line for each row, indexed by its time if the series has times."""
        from dmp.export import to_pandas

        layout = self._join.layout
        return to_pandas(layout, self._arrays, {name: self._load(name) for name in layout.outputs})

    def __repr__(self) -> str:
        shape = self._join.layout.outputs["distance"].shape
        return f"<dmp.Profile: shape {shape}, window {self.window}{'' if self._complete else ', partial'}>"

    def _load(self, name: str) -> Array:
        outputs = self._join.layout.outputs
        if name not in outputs:
            raise AttributeError(f"The profile has no {name}, since it was not joined with sides=True.")
        if name not in self._loaded:
            # A running job may move on between two reads, and leave an index that is not its distance's.
            names = [name] if self._complete else list(outputs)
            for key, array in zip(names, self._arrays.read(names, 0, self.rows), strict=True):
                array.flags.writeable = False
                self._loaded[key] = array
        return self._loaded[name]

    def _joined(self) -> analysis.Joined:
        join = self._join
        series, against = (partial(join.points, self._arrays, name) for name in ("series", "against"))
        partners = None if join.rules.self_join else against
        return analysis.Joined(join.rules, self.rows, join.dimensions, self._nearest, series, partners)

    def _nearest(self, start: int, stop: int) -> tuple[Floats, Integers]:
        names = ("distance", "index")
        source = MemoryArrays(self._loaded) if self._loaded.keys() >= set(names) else self._arrays
        shape = (stop - start, self._join.dimensions, -1)
        distance, index = (array.reshape(shape)[..., 0] for array in source.read(names, start, stop))
        return distance, index

    def _matches(self, findings: Iterable[analysis.Finding]) -> list[Match]:
        has_subspace = self._join.layout.series.ndim == 2
        return [
            Match(
                row,
                neighbor,
                distance,
                self._time("series", row),
                self._time(self._join.layout.partner, neighbor),
                self._named(subspace) if has_subspace else None,
            )
            for row, neighbor, distance, subspace in findings
        ]

    def _named(self, positions: Sequence[int]) -> Subspace:
        return tuple(self.columns[at] for at in positions) if self.columns else tuple(positions)

    def _time(self, name: str, row: int) -> Any:
        outline = self._join.layout.outlines[name]
        if outline.time_dtype is None:
            return None
        import pandas as pd

        time = pd.Index(self._arrays.read([TIME_OF[name]], row, row + 1)[0]).tolist()[0]
        return time.tz_localize("UTC").tz_convert(outline.time_zone) if outline.time_zone else time
