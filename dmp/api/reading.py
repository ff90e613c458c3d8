"""A profile's arrays as the analyses read them, and their findings as users receive them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import dask.config
import numpy as np
from dask.system import CPU_COUNT

from dmp.analysis import Finding, Joined
from dmp.analysis.regimes import Boundary
from dmp.api.clock import clock_of
from dmp.api.records import Chain, Match, Regime, Subspace, times_at
from dmp.arguments import whole_number
from dmp.engines.exact.sizes import tile_side
from dmp.errors import InputError
from dmp.io import Clock
from dmp.kernels.distance import culprits
from dmp.kernels.rules import Floats, Integers
from dmp.model.join import Join
from dmp.model.layout import TIME_OF, Array, Arrays
from dmp.model.members import Name
from dmp.model.memory import MemoryArrays


@dataclass(frozen=True)
class Reading:
    """`outputs` has the distances and indices, which may be loaded where the series in `inputs` are not."""

    join: Join
    inputs: Arrays
    outputs: Arrays
    approximate: bool
    complete: bool

    @property
    def joined(self) -> Joined:
        join, layout = self.join, self.join.layout
        series, against = (partial(join.points, self.inputs, name) for name in ("series", "against"))
        against_rows = layout.against.points - layout.window + 1 if layout.against else 0
        # A stream with a history and no store has dropped its early rows.
        kept = self.inputs.arrays.get("distance") if isinstance(self.inputs, MemoryArrays) else None
        dropped = kept is not None and len(kept) < layout.rows
        return Joined(
            join.rules,
            layout.rows,
            join.dimensions,
            self._nearest,
            series,
            against=against if layout.against else None,
            against_rows=against_rows,
            approximate=self.approximate,
            complete=self.complete and not dropped,
            tile=tile_side(max(layout.rows, against_rows), layout.window, join.dimensions, 1),
            threads=dask.config.get("num_workers", None) or CPU_COUNT,
            names=layout.series.columns,
            continuity=join.continuity(self.inputs, "series"),
            against_continuity=join.continuity(self.inputs, layout.partner),
        )

    @property
    def clock(self) -> Clock:
        """That of the first series, by which durations and dates are read."""
        return clock_of(self.join.layout, self.inputs)

    def indices(self, name: str, start: int, stop: int) -> Integers:
        """Part of an array of indices, shaped (row, subspace size, neighbour)."""
        return self._read([name], start, stop)[0]

    def matches(self, findings: Sequence[Finding]) -> list[Match]:
        times = self._times("series", (found.row for found in findings))
        neighbor_times = self._times(self.join.layout.partner, (found.neighbor for found in findings))
        has_subspace = self.join.layout.series.ndim == 2
        return [
            Match(
                *found[:3],
                time,
                neighbor_time,
                self.named(found.dimensions) if has_subspace else None,
                self.member("series", found.row),
                self.member(self.join.layout.partner, found.neighbor),
                self.join.rules.window,
            )
            for found, time, neighbor_time in zip(findings, times, neighbor_times, strict=True)
        ]

    def discords(self, findings: Sequence[Finding]) -> list[Match]:
        """As `matches`, with the dimensions to blame."""
        matches = self.matches(findings)
        if self.join.layout.series.ndim == 1:
            return matches
        joined = self.joined
        blamed = (culprits(*joined.windows(*each[:2]), each.dimensions, joined.rules) for each in findings)
        return [replace(each, culprits=self.named(own)) for each, own in zip(matches, blamed, strict=True)]

    def finding(self, match: object) -> Finding:
        """The inverse of `matches`, for a record that a user hands back."""
        if not isinstance(match, Match):
            raise InputError(
                f"The motif must be one of the records that motifs() returns, not {match!r:.60}."
            )
        joined, known = self.joined, list(self.named(range(self.join.dimensions)))
        if strays := [name for name in match.dimensions or () if name not in known]:
            raise InputError(f"The motif has the dimension {strays[0]!r}, which this profile lacks.")
        return Finding(
            whole_number("The motif's row", match.row, 0, joined.rows - 1),
            whole_number("The motif's neighbor", match.neighbor, 0, joined.partner_rows - 1),
            match.distance,
            tuple(known.index(name) for name in match.dimensions or ()),
        )

    def regimes(self, boundaries: Sequence[Boundary]) -> list[Regime]:
        starts = [0, *(boundary.row for boundary in boundaries)]
        spans = pairwise([*starts, self.join.layout.series.points])
        crossings = [None, *(boundary.crossings for boundary in boundaries)]
        return [
            Regime(*span, time, share, member=self.member("series", span[0]))
            for span, time, share in zip(spans, self._times("series", starts), crossings, strict=True)
        ]

    def chain(self, rows: tuple[int, ...]) -> Chain:
        return Chain(rows, tuple(self._times("series", rows)))

    def member(self, name: str, row: int) -> Name | None:
        members = self.join.layout.metadata[name].members
        return members.name_at(row) if members else None

    def named(self, positions: Sequence[int]) -> Subspace:
        columns = self.join.layout.series.columns
        return tuple(columns[at] for at in positions) if columns else tuple(positions)

    def _nearest(self, start: int, stop: int) -> tuple[Floats, Integers]:
        distance, index = self._read(["distance", "index"], start, stop)
        return distance[..., 0], index[..., 0]

    def _read(self, names: Sequence[str], start: int, stop: int) -> list[Array]:
        shape = (stop - start, self.join.dimensions, -1)
        return [array.reshape(shape) for array in self.outputs.read(names, start, stop)]

    def _times(self, name: str, rows: Iterable[int]) -> list[Any]:
        metadata, wanted = self.join.layout.metadata[name], np.fromiter(rows, np.int64)
        if metadata.time_dtype is None:
            return [None] * len(wanted)
        return times_at(lambda *span: self.inputs.read([TIME_OF[name]], *span)[0], wanted, metadata.time_zone)
