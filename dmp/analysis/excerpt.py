"""Chosen windows of a series, packed into a shorter series that the kernels can search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dmp.analysis.joined import READ_POINTS, Joined, Reader, by_block
from dmp.kernels.block import Block
from dmp.kernels.rules import Flags, Floats, Integers, Rules
from dmp.model.continuity import Continuity


class Piece(NamedTuple):
    """Windows of an excerpt, from `place` on. `rows` has the row of each, or -1 if it is left out."""

    place: int
    rows: Integers
    points: Floats
    member: Integers | None = None

    def block(self, window: int) -> Block:
        whole = Block.of(self.place, self.points, window)
        return whole._replace(valid=whole.valid & (self.rows >= 0)[:, None], member=self.member)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The `rows` of a series (None for all), as the windows at `places` among `length` consecutive ones.

    Long stretches between the rows are cut short, but never so short that a pair enters the exclusion zone
    or the history. So the rules of the series' join hold for the excerpt's.
    `wanted` takes a piece's rows and points, and may leave more windows out.
    """

    series: Reader
    window: int
    length: int
    rows: Integers | None = None
    places: Integers | None = None
    wanted: Callable[[Integers, Floats], Flags] | None = None
    continuity: Continuity = Continuity()  # noqa: RUF009

    @classmethod
    def of(cls, series: Reader, rows: Integers, rules: Rules, continuity: Continuity) -> Self:
        """From one unbroken row or more, in any order."""
        rows = np.unique(rows)
        longest = max(rules.window, (rules.exclusion or 0) + 1, (rules.history or 0) + 1)
        places = np.minimum(np.diff(rows, prepend=rows[0]), longest).cumsum()
        return cls(series, rules.window, int(places[-1]) + 1, rows, places, continuity=continuity)

    @classmethod
    def whole(cls, joined: Joined, *, of_partners: bool = False) -> Self:
        if of_partners:
            return cls(
                joined.partners,
                joined.rules.window,
                joined.partner_rows,
                continuity=joined.partner_continuity,
            )
        return cls(joined.series, joined.rules.window, joined.rows, continuity=joined.continuity)

    def places_of(self, rows: Integers) -> Integers:
        return rows if self.rows is None or self.places is None else self.places[self.rows.searchsorted(rows)]

    def between(self, first: int, last: int) -> range:
        """The places of the rows from `first` to `last`."""
        if self.rows is None or self.places is None:
            return range(max(first, 0), min(last + 1, self.length))
        places = self.places[self.rows.searchsorted(first) : self.rows.searchsorted(last, "right")]
        return range(places[0], places[-1] + 1) if len(places) else range(0)

    def read(self, start: int, stop: int) -> Piece:
        stop = min(stop, self.length)
        if self.rows is None or self.places is None:
            rows, points = np.arange(start, stop), self.series(start, stop + self.window - 1)
            owners = rows
            if self.continuity:
                rows = np.where(self.continuity.unbroken(range(start, stop), self.window), rows, -1)
        else:
            places = np.arange(start, stop + self.window - 1)
            latest = self.places.searchsorted(places, "right") - 1
            past = places - self.places[latest]
            owners = self.rows[latest[: stop - start]]
            rows = np.where(past[: stop - start], -1, owners)
            points = self._gather(self.rows[latest] + past)
        rows = np.where(self.wanted(rows, points), rows, -1) if self.wanted else rows
        return Piece(
            start, rows, points, members.of(owners) if (members := self.continuity.members) else None
        )

    def _gather(self, points: Integers) -> Floats:
        groups = (points[some] for some in by_block(points, READ_POINTS))
        return np.concatenate([self.series(int(at[0]), int(at[-1]) + 1)[at - at[0]] for at in groups])
