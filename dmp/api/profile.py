"""The result of a join."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from dmp import analysis
from dmp.analysis.options import distance_limit
from dmp.analysis.weights import checked_weights, steered
from dmp.api.reading import Reading
from dmp.api.records import ArcRegimes, Chain, Family, Match, Subspace
from dmp.arguments import Rows, flag
from dmp.engines.destinations.base import Record
from dmp.engines.registry import stored_engine
from dmp.errors import InputError
from dmp.io import Length, Place, Span
from dmp.kernels.rules import Floats, Integers
from dmp.model.join import Join
from dmp.model.layout import Array, Arrays
from dmp.model.members import Name
from dmp.model.memory import MemoryArrays

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr
    from bokeh.models import Column
    from numpy.typing import ArrayLike

    from dmp.api.explorer import Explorer


class Profile:
    """For each row, the distance to its nearest neighbour and that neighbour's index.

    Arrays are read-only and shaped (row[, subspace size][, neighbour]). Stored ones load on first use.
    """

    def __init__(self, join: Join, arrays: Arrays, complete: bool, record: Record | None = None) -> None:
        self._join, self._arrays, self._complete, self._record = join, arrays, complete, record
        self._recall = stored_engine(join.parameters, record).recall(record)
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
    def members(self) -> dict[Name, slice] | None:
        """The rows of each member of a collection, by name."""
        members = self._join.layout.series.members
        return members.rows(self.window) if members else None

    @property
    def complete(self) -> bool:
        """False for the best so far of a job that had not finished."""
        return self._complete

    @property
    def recall(self) -> float | None:
        """Of a join by trees, the estimated share of rows that have their true nearest neighbours."""
        return self._recall.estimate if self._recall else None

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that define the answer, as plain JSON."""
        return self._join.parameters

    def motifs(
        self,
        count: int = 10,
        *,
        max_distance: float | None = None,
        separation: Length | None = None,
        dimensions: int | None = None,
        weights: "ArrayLike | None" = None,
    ) -> list[Match]:
        """The nearest pairs, with no two windows closer than `separation` (by default, a window).

        `dimensions` is the size of their subspace, by default that of minimum description length.
        A complete exact profile gives the nearest of all such pairs, and searches the series where it must.
        Any other gives those among its own neighbours. So do `weights`, from 0 to 1 for each row:
        the lower a window's, the less its pairs are wanted, and at 0 not at all.
        """
        choose = partial(
            analysis.motifs, count=count, separation=self._apart(separation), dimensions=dimensions
        )
        joined, limit = self._joined(), distance_limit(max_distance)
        if weights is None or (steering := checked_weights(joined, weights)).min(initial=1) == 1:
            return self._reading.matches(choose(joined, max_distance=max_distance))
        return self._reading.matches(steered(joined, steering, choose, limit=limit))

    def families(self, count: int = 3, *, dimensions: int | None = None) -> list[Family]:
        """Sets of windows that each repeat one pattern, closest pair first. None repeats an earlier one.

        A family takes in the windows nearest to its centre, up to where their distances jump.
        """
        found = analysis.families(self._joined(), count, dimensions=dimensions)
        chains = (self._reading.chain(tuple(each.rows.tolist())) for each in found)
        return [
            Family(chain.rows, chain.times, each.center, each.radius)
            for each, chain in zip(found, chains, strict=True)
        ]

    def occurrences(
        self,
        motif: Match,
        count: int | None = None,
        *,
        max_distance: float | None = None,
        separation: Length | None = None,
    ) -> list[Match]:
        """Every window within `max_distance` of a motif's (by default, twice its distance), nearest first.

        In an AB-join they are the windows of the first series that are near the motif's neighbour.
        """
        found = analysis.occurrences(
            self._joined(),
            self._reading.finding(motif),
            count,
            max_distance=max_distance,
            separation=self._apart(separation),
        )
        return self._reading.matches(found)

    def discords(
        self,
        count: int = 10,
        *,
        separation: Length | None = None,
        dimensions: int | None = None,
        weights: "ArrayLike | None" = None,
    ) -> list[Match]:
        """The rows farthest from their neighbours, no two closer than `separation` (by default, a window).

        `dimensions` is the size of their subspace, by default all.
        Those of an approximate profile are checked against the series, so they are exact too.
        With `weights`, from 0 to 1 for each row, rows are ranked by weight times the profile's own distance.
        """
        choose = partial(
            analysis.discords, count=count, separation=self._apart(separation), dimensions=dimensions
        )
        joined = self._joined()
        if weights is None or (steering := checked_weights(joined, weights)).min(initial=1) == 1:
            return self._reading.discords(choose(joined))
        return self._reading.discords(steered(joined, steering, choose, limit=None))

    def regimes(
        self, count: int = 2, *, separation: Length | None = None, dimensions: int | None = None
    ) -> ArcRegimes:
        """Cut the series into up to `count` stretches that each behave in their own way, by FLUSS.

        No regime is shorter than `separation` (by default, five windows). `curve` is the arc curve.
        """
        found = analysis.boundaries(
            self._joined(), count, separation=self._apart(separation), dimensions=dimensions
        )
        return ArcRegimes(
            self._reading.regimes(found), partial(analysis.arc_curve, self._joined(), dimensions)
        )

    def chains(
        self,
        count: int = 1,
        *,
        separation: Length | None = None,
        dimensions: int | None = None,
        anchor: Place | None = None,
    ) -> list[Chain]:
        """The longest runs of a pattern that drifts each time it recurs. It needs `sides=True`.

        No window of one chain is closer to one of another than `separation` (by default, a window).
        With an `anchor`, a row or its time, the one chain is that which begins there.
        """
        if not self._join.layout.sides:
            raise InputError("Chains need each row's nearest on both sides; join the series with sides=True.")
        left, right = (partial(self._reading.indices, name) for name in ("left_index", "right_index"))
        if anchor is not None:
            row = self._reading.clock.row("anchor", anchor)
            return [
                self._reading.chain(analysis.anchored_chain(self._joined(), left, right, row, dimensions))
            ]
        found = analysis.chains(
            self._joined(), left, right, count, separation=self._apart(separation), dimensions=dimensions
        )
        return [self._reading.chain(rows) for rows in found]

    def classify(
        self, labels: "ArrayLike", *, rows: Span | None = None, dimensions: int | None = None
    ) -> "np.ma.MaskedArray[Any, Any]":
        """The commonest label of each row's neighbours, masked if none has one.

        `labels` has one value for each window of the series that the neighbours lie in, or for each point,
        in which case a window takes that of its first. A tie goes to the nearer neighbour.
        `rows` chooses a part, as a slice or a pair (start, stop) of rows or times.
        """
        neighbors = partial(self._reading.indices, "index")
        return analysis.classify(
            self._joined(), neighbors, labels, rows=self._span(rows), dimensions=dimensions
        )

    def subspace(self, row: int, k: int) -> Subspace:
        """The k + 1 dimensions behind column `k` of a row: names if they have any, or else positions."""
        return self._reading.named(analysis.subspace(self._joined(), row, k))

    def plot(
        self,
        count: int | None = None,
        *,
        occurrences: int = 8,
        rows: Span | None = None,
        columns: str | int | Sequence[str | int] | None = None,
        dimensions: int | None = None,
        panels: str | Sequence[str] | None = None,
        title: str = "Matrix profile",
        out: "str | PathLike[str] | None" = None,
    ) -> "Column":
        """A Bokeh page that marks `count` motifs and discords, by default 3 and 10. `out` saves it.

        `occurrences` is the most windows shown of a motif.
        `rows` is a slice or a pair (start, stop), of rows or times, to look at closely.
        `panels` chooses among "series", "profile", "dimensions", "arcs", "motifs", "discords" and "matrix".
        """
        from dmp.api.plotting import caveats, marked_page
        from dmp.plot.subject import Subject
        from dmp.plot.view import View

        subject = Subject(self._join.rules, self._join.layout, self._arrays)
        shown = {"rows": self._span(rows), "columns": columns, "dimensions": dimensions, "panels": panels}
        view = View.checked(subject, count=count, occurrences=occurrences, title=title, out=out, **shown)
        joined = self._joined()
        return marked_page(joined, subject, view, caveats(joined, self.recall, complete=self._complete))

    def view(
        self, port: int = 0, *, title: str = "Matrix profile", progress: bool | None = None
    ) -> "Explorer":
        """Serve a page on 127.0.0.1 in which to zoom, compare windows and search. Port 0 is any.

        It reads the profile once, and follows a store that is still being written.
        """
        from dmp.api.explorer import Explorer

        return Explorer([self], port, title, progress)

    def to_xarray(self) -> "xr.Dataset":
        """The profile with its series. A complete store's is lazy: the way to read part of a long one."""
        from dmp.api.export import to_xarray

        layout = self._join.layout
        fixed = {} if self._complete else {name: self._load(name) for name in layout.outputs}
        return to_xarray(self._join, self._arrays, fixed)

    def to_pandas(self) -> "pd.DataFrame":
        """One line for each row, indexed by its time if the series has times."""
        from dmp.api.export import to_pandas

        layout = self._join.layout
        return to_pandas(layout, self._arrays, {name: self._load(name) for name in layout.outputs})

    def save(self, store: "str | PathLike[str]", *, overwrite: bool = False) -> None:
        """Write the profile and its series as the store that `join(..., store=)` would have made.

        `overwrite` replaces a dmp store that is there. An unfinished profile makes a store that resumes.
        """
        from dmp.engines.destinations.saving import save
        from dmp.store.location import folder_at

        if not self.rows:
            raise InputError("The stream has no window yet, so there is no profile to save.")
        if self._complete and not self._joined().complete:
            raise InputError("The stream has dropped the rows before its history; give it a store= instead.")
        how = {"complete": self._complete, "overwrite": flag("overwrite", overwrite)}
        save(folder_at(store), self._join, self._arrays, self._record, **how)

    def __repr__(self) -> str:
        shape = self._join.layout.outputs["distance"].shape
        recall = "" if self.recall is None else f", recall {self.recall:.1%}"
        state = "" if self._complete else ", partial"
        return f"<dmp.Profile: shape {shape}, window {self.window}{recall}{state}>"

    def _repr_html_(self) -> str:
        from dmp.plot.subject import summary

        return summary(self._join.layout, self._join.rules, complete=self._complete)

    def _load(self, name: str) -> Array:
        outputs = self._join.layout.outputs
        if name not in outputs:
            raise AttributeError(f"The profile has no {name}, since it was not joined with sides=True.")
        if name not in self._loaded:
            # A job may move on between two reads, as trees can even once they are complete,
            # and leave an index that is not its distance's.
            names = [name] if self._complete and not self._recall else list(outputs)
            for key, array in zip(names, self._arrays.read(names, 0, self.rows), strict=True):
                array.flags.writeable = False
                self._loaded[key] = array
        return self._loaded[name]

    @property
    def _reading(self) -> Reading:
        loaded = self._loaded.keys() >= self._join.layout.outputs.keys()
        outputs = MemoryArrays(self._loaded) if loaded else self._arrays
        # An engine that ended in an exact join is certain of every row.
        approximate = self._recall is not None and self._recall.bound < 1
        return Reading(self._join, self._arrays, outputs, approximate, self._complete)

    def _apart(self, separation: Length | None) -> int | None:
        return self._reading.clock.points("separation", separation, 1)

    def _span(self, rows: Span | None) -> Rows | None:
        found = self._reading.clock.rows(rows, self.rows)
        return None if rows is None else slice(found.start, found.stop)

    def _joined(self) -> analysis.Joined:
        return self._reading.joined
