"""Many files as one series, in the order of time, or as the members of a collection."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from dmp.errors import InputError, warn_caller
from dmp.io.batches import FileMap, Reader, read_files
from dmp.io.concatenation import Concatenated, Part, end_to_end, with_like_times
from dmp.io.labels import FILE, Labels, members_of
from dmp.io.pace import known_ticks
from dmp.io.paths import by_number
from dmp.io.series import Series
from dmp.io.times import regular_times
from dmp.io.zones import in_zone

# A file's first and last times are sought among so many points at each end.
_END_POINTS = 64


def open_recording(files: list[str], reader: Reader, workers: FileMap | None, *, is_list: bool) -> Series:
    """The input's order, which a mask follows, is that of the list if the user gave one."""
    given = read_files(files, reader, workers)
    labelled = [part for part in given if part.series.labels]
    are_members = reader.by == FILE and not labelled
    given = with_like_times(given, are_members=are_members)
    times = given[0].series.time
    order = sorted(range(len(given)), key=lambda at: by_number(given[at].label))
    if times:
        spans = [_span(part) for part in given]
        if all(spans):
            order.sort(key=lambda at: spans[at][0])
            if reader.by is None:
                _warn_of_overlaps([(given[at], *spans[at]) for at in order], times.zone)
    parts = [given[at] for at in order]
    series = end_to_end(parts, are_members=are_members)
    if is_list and order != sorted(order):
        if not times and reader.by is None:
            _warn_if_unnumbered(parts)
        starts = [0, *accumulate(len(part.points) for part in given)]
        numbers = regular_times(0, 1, series.points)
        places = Concatenated([(numbers, range(starts[at], starts[at + 1])) for at in order], np.int64)
        series = replace(series, places=places)
    if are_members:
        members = members_of((part.label for part in parts), [len(part.points) for part in parts])
        return replace(series, members=members)
    return replace(series, labels=_labels(parts)) if labelled else series


def _span(part: Part) -> tuple[Any, ...]:
    """Its first and last times, unless an end has none."""
    assert part.series.time
    ends = [
        part.series.time.read(end.start, end.stop)
        for end in (part.points[:_END_POINTS], part.points[-_END_POINTS:])
    ]
    first, last = (end[known_ticks(end)[0]] for end in ends)
    return (first[0], last[-1]) if len(first) and len(last) else ()


def _warn_of_overlaps(spans: list[tuple[Any, ...]], zone: str | None) -> None:
    latest: Iterator[Any] = accumulate(spans, lambda a, b: max(a, b, key=itemgetter(2)))
    overlaps = [
        (before, after) for before, after in zip(latest, spans[1:], strict=False) if after[1] <= before[2]
    ]
    if overlaps:
        (before, _, end), (after, start, _) = overlaps[0]
        start, end = in_zone(np.array([start, end]), zone)
        others = f", and so do {len(overlaps) - 1:,} more files" if len(overlaps) > 1 else ""
        warn_caller(
            f"{after.label} overlaps {before.label}{others}: it begins at {start}, and that ends at {end}. "
            'Every point is kept; if the files are different series, say by="file".'
        )


def _warn_if_unnumbered(parts: list[Part]) -> None:
    """The order of names is evident only where they differ in their numbers."""
    if any(re.sub(r"\d+", "", a.label) != re.sub(r"\d+", "", b.label) for a, b in pairwise(parts)):
        shown = ", ".join(part.label for part in parts[:4]) + ", ..." * (len(parts) > 4)
        warn_caller(f"The files have no times, so they are read in the order of their names: {shown}.")


def _labels(parts: list[Part]) -> Labels:
    import pandas as pd

    joined = Labels("")
    for part in parts:
        if not (labels := part.series.labels):
            raise InputError(f"The columns change: {part.label} has none named {FILE!r}, as other files do.")
        for start in part.points[:: 2**18]:
            codes, found = pd.factorize(labels.codes[start : min(start + 2**18, part.points.stop)])
            joined.add_coded(codes, [labels.names[code] for code in found])
    return joined
