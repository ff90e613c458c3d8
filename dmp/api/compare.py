"""`dmp.compare`: how the members of a collection are alike, and which are not."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any

import numpy as np

from dmp.analysis import Finding
from dmp.analysis.comparison import oddness
from dmp.analysis.search import Search
from dmp.analysis.spacing import Scored, Spacing, Taken
from dmp.api.pairwise import Collection, check_keywords
from dmp.api.reading import Reading
from dmp.api.records import Match
from dmp.api.request import request
from dmp.api.watching import as_one_job
from dmp.arguments import share, whole_number
from dmp.errors import InputError, warn_caller
from dmp.io import Length
from dmp.io.labels import FILE
from dmp.io.listing import listed_files, lists_paths
from dmp.kernels.rules import Floats
from dmp.model.members import Name

if TYPE_CHECKING:
    import pandas as pd
    from bokeh.models import Column

# Their distances then take 800 MB.
MAX_MEMBERS = 10_000
# The windows that are given for an odd member.
ODD_WINDOWS = 3


@dataclass(frozen=True)
class Consensus:
    """A window that has a match within `radius` in every other member. `matches` are those, nearest first."""

    member: Name
    row: int
    time: Any
    radius: float
    matches: tuple[Match, ...]


@dataclass(frozen=True)
class Outlier:
    """A member, with its median MPdist to the others, and its `windows` that are farthest from any of theirs.

    `score` is about 1 for a usual member: the greater of that `distance` and the first window's, each as a
    multiple of its median over all members.
    """

    member: Name
    score: float
    distance: float
    windows: tuple[Match, ...]


class Comparison:
    """What one pass over the pairs of a collection has found."""

    def __init__(self, collection: Collection, mpdists: Floats, nearest: Floats, radius: Floats) -> None:
        self._join, self._members = collection.join, collection.members
        self._reading = Reading(collection.join, collection.arrays, collection.arrays, False, True)
        self._mpdists, self._nearest, self._radius = mpdists, nearest, radius

    @property
    def window(self) -> int:
        return self._join.rules.window

    @property
    def members(self) -> dict[Name, slice]:
        """The rows of each member, by name."""
        return self._members.rows(self.window)

    @property
    def distances(self) -> "pd.DataFrame":
        """The MPdist between each two members. It is inf for one that has no valid window."""
        import pandas as pd

        names = pd.Index(self._members.names, name="member")
        return pd.DataFrame(self._mpdists, names, names, copy=True)

    def consensus(self, count: int = 1) -> list[Consensus]:
        """The windows with the least radius that reaches every member. None overlaps another's matches."""
        count, taken, found = whole_number("count", count, 0), Taken(self.window), list[Consensus]()
        rows = np.flatnonzero(np.isfinite(self._radius))
        while len(found) < count and len(rows):
            row = int(rows[self._radius[rows].round(9).argmin()])
            matches = self._matches(row, self._radius[row], None)
            last = matches[-1]
            found.append(Consensus(self._members.name_at(row), row, last.time, last.distance, tuple(matches)))
            for each in (row, *(match.neighbor for match in matches)):
                taken.add(each)
            rows = rows[taken.clear(rows)]
        return found

    def outliers(self, count: int = 3) -> list[Outlier]:
        """The members that are least like the rest, throughout or in one place, oddest first."""
        spans = list(self.members.values())
        farthest = np.where(np.isfinite(self._nearest), self._nearest, -np.inf)
        typical, scores = oddness(
            self._mpdists, np.array([farthest[rows].max(initial=-np.inf) for rows in spans])
        )
        order = np.argsort(-scores, kind="stable")[: whole_number("count", count, 0)]
        found = []
        for at in order[np.isfinite(scores[order])].tolist():
            rows = spans[at].start + np.flatnonzero(np.isfinite(farthest[spans[at]]))
            chosen = Spacing(ODD_WINDOWS, self.window).choose(Scored(rows, -farthest[rows])).row.tolist()
            windows = tuple(self._matches(row, farthest[row], 2)[0] for row in chosen)
            found.append(Outlier(self._members.names[at], float(scores[at]), float(typical[at]), windows))
        return found

    def plot(self, *, title: str = "Comparison", out: Any = None) -> "Column":
        """A Bokeh page of the distances, with like members side by side. `out` saves it."""
        from dmp.plot.comparison import comparison_page

        return comparison_page(self._mpdists, self._members.names, self.window, title, out)

    def __repr__(self) -> str:
        return f"<dmp.Comparison: {len(self._members):,} members, window {self.window}>"

    def _matches(self, row: int, within: float, count: int | None) -> list[Match]:
        """The nearest window of each other member, with its true distance."""
        joined, members = self._reading.joined, self._members
        rules, query = replace(joined.rules, exclusion=None), joined.series(row, row + self.window)
        # The pass's own distances have been rounded.
        reach = within * (1 + 1e-6) + 1e-4 * math.sqrt(self.window) * rules.normalize
        search = Search.checked(query, rules, count, reach, members.longest, members)
        rows, distances = search.choose(
            search.among(joined.series, range(joined.rows), joined.continuity.breaks)
        )
        found = partial(Finding, row, dimensions=tuple(range(joined.dimensions)))
        others = members.of(rows) != members.of(row)
        return self._reading.matches(list(map(found, rows[others].tolist(), distances[others].tolist())))


def compare(collection: Any, window: Length, *, fraction: float = 0.05, **keywords: Any) -> Comparison:
    """Compare every member of a collection with every other, in one pass over their pairs of windows.

    Args:
        collection: A dict or list of series, files that are each a member, or a table with `by`.
        window: A count of points, or a duration.
        fraction: That of `mpdist`.
        keywords: Those of `join` from `columns` to `mask`, and `normalize`, `flat`, `client` and `progress`.
    """
    fraction = share("fraction", fraction)
    check_keywords("compare", keywords)
    if keywords.get("by") is None and listed_files(collection):
        keywords["by"] = FILE
    elif isinstance(collection, list | tuple) and not lists_paths(collection) and keywords.get("by") is None:
        collection = dict(enumerate(collection)) if all(map(np.ndim, collection)) else collection
    asked = request(collection, window, **keywords)
    members = asked.join.layout.series.members
    if not members or len(members) < 2:
        raise InputError(
            "A comparison needs two members or more; name the column of members with by=, or give a dict."
        )
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"The collection has {len(members):,} members, and a comparison takes {MAX_MEMBERS:,}."
        )
    loaded = Collection.of(asked)
    mpdists = np.full((len(members), len(members)), np.inf)
    nearest, radius = np.full((2, asked.join.layout.rows), [[np.inf], [-np.inf]])
    pairs = list(combinations_with_replacement(loaded.groups(), 2))
    with as_one_job("Comparison", "Comparing", 1, asked.progress):
        for (a, b), (found, reaches) in zip(
            pairs, loaded.compared(pairs, fraction, asked.client), strict=True
        ):
            mpdists[a.start : a.stop, b.start : b.stop], mpdists[b.start : b.stop, a.start : a.stop] = (
                found,
                found.T,
            )
            for reach in reaches:
                rows = slice(reach.start, reach.start + len(reach.nearest))
                nearest[rows], radius[rows] = (
                    np.minimum(nearest[rows], reach.nearest),
                    np.maximum(radius[rows], reach.radius),
                )
    _warn_of_unmatched(mpdists, loaded)
    np.fill_diagonal(mpdists, 0)
    # As among motifs, a flat window is no pattern.
    radius[loaded.join.block(loaded.arrays, "series", range(len(radius))).flat().all(axis=1)] = np.inf
    return Comparison(loaded, mpdists, nearest, radius)


def _warn_of_unmatched(mpdists: Floats, collection: Collection) -> None:
    members = collection.members
    is_long = np.diff(members.bounds) >= collection.join.rules.window  # The others have had a warning.
    if len(lost := np.flatnonzero(is_long & ~np.isfinite(mpdists).any(axis=1))):
        others = f", and nor have {len(lost) - 1:,} more" if len(lost) > 1 else ""
        warn_caller(f"The member {members.names[lost[0]]!r} has no window that can be compared{others}.")
