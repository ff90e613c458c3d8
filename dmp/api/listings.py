"""A profile's findings, as the lines of the explorer's table."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from dmp import analysis
from dmp.analysis import Finding, Joined
from dmp.analysis.search import Search
from dmp.api.reading import Reading
from dmp.api.records import Match
from dmp.errors import InputError
from dmp.kernels.rules import Floats, Rules
from dmp.plot import colors
from dmp.plot.explorer.source import Listed, Listing, Query
from dmp.plot.overview import Overview
from dmp.plot.page import blamed_for, discord_flag, motif_flags
from dmp.plot.subject import Mark
from dmp.plot.track import Flag

# The windows of one family that are marked.
MAX_MARKED = 500


class Listings:
    """The explorer's `Explored`: one profile, as it was when its `overview` was made."""

    def __init__(self, reading: Reading, overview: Overview, notes: str) -> None:
        self.overview, self.notes = overview, notes
        self._reading, self._subject = reading, overview.subject
        self._cached = lru_cache(32)(self._listed)

    def listed(self, query: Query) -> Listing:
        return self._cached(query)

    def _listed(self, query: Query) -> Listing:
        kinds: dict[str, Callable[[Joined, Query], Iterator[Listed]]] = {
            "discords": self._discords,
            "motifs": self._motifs,
            "families": self._families,
            "regimes": self._regimes,
            "matches": self._matches,
        }
        warnings: list[str] = []
        try:
            lines = list(kinds[query.kind](replace(self._reading.joined, warn=warnings.append), query))
        except InputError as error:
            return Listing([], str(error))
        # A series has times, members and columns throughout or not at all.
        used = {name for line in lines for name, cell in line.cells.items() if cell is not None}
        lines = [line._replace(cells={k: v for k, v in line.cells.items() if k in used}) for line in lines]
        return Listing(lines, " ".join(dict.fromkeys(warnings)) or ("" if lines else f"No {query.kind}."))

    def _discords(self, joined: Joined, query: Query) -> Iterator[Listed]:
        found = analysis.discords(joined, query.count, dimensions=query.size)
        for rank, (each, match) in enumerate(zip(found, self._reading.matches(found), strict=True)):
            mark = _mark(each)
            size = query.size or self._subject.size_of(mark)
            blamed = blamed_for(self._subject, mark)
            flag = discord_flag(self._subject, rank, mark, blamed, size)
            culprits = match.dimensions and self._reading.named(blamed)
            yield Listed(_cells(flag.name, match, culprits=_listed(culprits)), [flag], *mark.rows)

    def _motifs(self, joined: Joined, query: Query) -> Iterator[Listed]:
        found = analysis.motifs(joined, query.count, dimensions=query.size)
        for rank, (each, match) in enumerate(zip(found, self._reading.matches(found), strict=True)):
            mark = _mark(each)
            flags = motif_flags(
                self._subject, "series", rank, mark, query.size or self._subject.size_of(mark)
            )
            yield Listed(
                _cells(flags[0].name, match, dimensions=_listed(match.dimensions)), flags, *mark.rows
            )

    def _families(self, joined: Joined, query: Query) -> Iterator[Listed]:
        for rank, family in enumerate(analysis.families(joined, query.count, dimensions=query.size)):
            name, others = f"F{rank + 1}", family.rows[family.rows != family.center].tolist()
            center = Flag(name, family.center, joined.rules.window, colors.of_motif(rank))
            flags = [center, *(center._replace(name="", row=row) for row in others[:MAX_MARKED])]
            cells = self._place(name, family.center) | {"windows": len(family.rows), "radius": family.radius}
            cells["rows"] = " ".join(map(str, family.rows.tolist()))
            yield Listed(cells, flags, family.center if joined.rules.self_join else None)

    def _regimes(self, joined: Joined, query: Query) -> Iterator[Listed]:
        found = self._reading.regimes(analysis.boundaries(joined, query.count, dimensions=query.size))
        for rank, each in enumerate(found):
            flag = Flag(f"R{rank + 1}", each.start, each.stop - each.start, colors.of_motif(rank))
            cells = self._place(flag.name, each.start) | {"stop": each.stop, "crossings": each.crossings}
            yield Listed(cells, [flag])

    def _matches(self, joined: Joined, query: Query) -> Iterator[Listed]:
        shape, continuity = query.shape, joined.continuity
        if not shape:
            raise InputError("Choose 'Drag to find a shape', and drag over one.")

        def read(start: int, stop: int) -> Floats:
            return joined.series(start, stop)[:, list(query.columns)]

        if not np.isfinite(points := read(shape.start, shape.stop)).all():
            raise InputError("The shape has a missing value, so nothing can match it.")
        rules = Rules(len(shape), None, normalize=joined.rules.normalize, flat=joined.rules.flat)
        search = Search.checked(points, rules, query.count + 1, None, None, continuity.members)
        starts = range(self._subject.layout.series.points - len(shape) + 1)
        rows, distances = search.choose(search.among(read, starts, continuity.breaks))
        others = [
            each for each in zip(rows.tolist(), distances.tolist(), strict=True) if each[0] != shape.start
        ]
        for rank, (row, distance) in enumerate(others[: query.count]):
            flag = Flag(f"S{rank + 1}", row, len(shape), colors.of_motif(0), query.columns)
            yield Listed(
                self._place(flag.name, row) | {"distance": distance},
                [flag],
                row,
                shape.start,
            )

    def _place(self, name: str, row: int) -> dict[str, Any]:
        (time,) = self._reading.chain((row,)).times
        return {"name": name, "member": self._reading.member("series", row), "row": row, "time": time}


def _mark(found: Finding) -> Mark:
    return Mark((found.row, found.neighbor), found.distance, found.dimensions)


def _cells(name: str, match: Match, **dimensions: str | None) -> dict[str, Any]:
    own = {key: getattr(match, key) for key in ("member", "row", "time", "distance")}
    other = {key: getattr(match, key) for key in ("neighbor_member", "neighbor", "neighbor_time")}
    return {"name": name} | own | dimensions | other


def _listed(names: tuple[object, ...] | None) -> str | None:
    return ", ".join(map(str, names)) if names else None
