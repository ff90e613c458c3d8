"""`dmp.snippets`: a few windows that are typical of a series."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from dmp.analysis.comparison import GROUP_MEMBERS, covering
from dmp.api.pairwise import Collection, check_keywords
from dmp.api.records import times_of
from dmp.api.request import request
from dmp.api.watching import as_one_job
from dmp.arguments import whole_number
from dmp.errors import InputError
from dmp.io import Length, Series
from dmp.io.window import MIN_WINDOW
from dmp.model.members import Members, Name

# The rank of MPdist, as in `mpdist`.
FRACTION = 0.05
# In a long series only so many groups of pieces are candidates, so that the cost grows with the length.
CANDIDATE_GROUPS = 1024 // GROUP_MEMBERS


@dataclass(frozen=True)
class Snippet:
    """The window at `row`, which is the most like a `share` of the series: the `stretches` (start, stop)."""

    row: int
    time: Any
    share: float
    stretches: tuple[tuple[int, int], ...]
    member: Name | None


def snippets(series: Any, window: Length, count: int = 3, **keywords: Any) -> list[Snippet]:
    """Up to `count` typical windows, each the one that best covers what those before it leave.

    The series is cut into pieces of one window. Pieces compare by the MPdist of their halves, so that it
    does not matter where in a pattern a piece begins.

    Args:
        series: Whatever `join` takes.
        window: A count of points, or a duration: one period of the patterns, or a few.
        count: The most snippets to return.
        keywords: Those of `join` from `columns` to `mask`, and `normalize`, `flat`, `client` and `progress`.
    """
    count = whole_number("count", count, 0)
    check_keywords("snippets", keywords)
    asked = request(series, window, **keywords)
    opened, points = asked.inputs["series"], asked.join.rules.window
    pieces = _pieces(opened, points)
    if points < 2 * MIN_WINDOW or len(pieces) < 2:
        raise InputError(
            f"Snippets need a window of at least {2 * MIN_WINDOW} points, and a series of two windows."
        )
    rules = {name: value for name, value in keywords.items() if name in ("normalize", "flat", "client")}
    loaded = Collection.of(request(replace(opened, members=pieces), points // 2, **rules))
    groups = loaded.groups()
    chosen = groups[:: -(-len(groups) // CANDIDATE_GROUPS)]
    candidates = np.concatenate(chosen)
    mpdists = np.full((len(candidates), len(pieces)), np.inf)
    pairs = [(a, b) for a in chosen for b in groups if b not in chosen or a.start <= b.start]
    with as_one_job("Snippets", "Comparing", 1, asked.progress):
        for (a, b), (found, _) in zip(pairs, loaded.compared(pairs, FRACTION, asked.client), strict=True):
            for own, other, distances in [(a, b, found), (b, a, found.T)][: 1 + (b in chosen)]:
                mpdists[candidates.searchsorted(own), other.start : other.stop] = distances
    is_matched = np.isfinite(mpdists).any(axis=1)
    mpdists[np.flatnonzero(is_matched), candidates[is_matched]] = 0
    mpdists[np.diff(pieces.bounds)[candidates] < points] = np.inf
    picked, owner = covering(mpdists, count)
    rows, lengths = pieces.bounds[candidates[picked]].tolist(), np.diff(pieces.bounds)
    return [
        Snippet(
            row,
            time,
            float(lengths[owner == rank].sum() / lengths[owner >= 0].sum()),
            _stretches(pieces, (owner == rank).tolist()),
            opened.members.name_at(row) if opened.members else None,
        )
        for rank, (row, time) in enumerate(zip(rows, times_of(opened, rows), strict=True))
    ]


def _pieces(series: Series, window: int) -> Members:
    """What is left at the end of a member goes with its last piece."""
    spans = series.members.spans if series.members else [range(series.points)]
    starts = [start for span in spans for start in span[: max(len(span) - window + 1, 1) : window]]
    return Members(range(len(starts)), [*starts, series.points])


def _stretches(pieces: Members, covered: list[bool]) -> tuple[tuple[int, int], ...]:
    runs = (list(run) for is_covered, run in groupby(range(len(covered)), covered.__getitem__) if is_covered)
    return tuple((int(pieces.bounds[run[0]]), int(pieces.bounds[run[-1] + 1])) for run in runs)
