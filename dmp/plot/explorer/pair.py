"""The explorer's card: the window that is picked, over another, sensor by sensor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dmp.plot import colors, gallery
from dmp.plot.explorer.address import Address
from dmp.plot.gallery import Windows
from dmp.plot.lines import BINS
from dmp.plot.style import captioned, text
from dmp.plot.subject import Mark, Subject
from dmp.plot.timeline import when
from dmp.plot.view import MAX_COLUMNS

_HINT = "Click anywhere on a line to see that window over its nearest neighbour."


def picked(subject: Subject, address: Address, size: int, columns: Sequence[int]) -> tuple[range, Any]:
    """The points of the address's window, and its card. Its neighbour is by default the profile's."""
    row, shape = address.row, address.shape
    if row is None:
        return range(0), text(f'<span style="color: {colors.MUTED}">{_HINT}</span>', margin=12)
    is_match = shape and (address.list, address.neighbor) == ("matches", shape.start)
    if shape and is_match and row + len(shape) <= subject.layout.series.points:
        match = range(row, row + len(shape))
        return match, _match_card(subject, match, shape, columns)
    return range(row, row + subject.rules.window), _neighbor_card(subject, row, address.neighbor, size)


def _neighbor_card(subject: Subject, row: int, chosen: int | None, size: int) -> Any:
    """A motif's partner, or one from an old address, need not be the nearest."""
    least, nearest = (array[0, size - 1] for array in subject.nearest(range(row, row + 1)))
    if (neighbor := int(nearest) if chosen is None else chosen) < 0:
        why = "It touches a missing value or a gap, or no partner has been found for it."
        return captioned(text(), f"Row {row:,} has no neighbour", why)
    mark = Mark((row, neighbor), 0)
    shown = Windows(subject.windows(mark), range(subject.dimensions), subject.labels(), subject.rules)
    distance = shown.distance(size)
    is_nearest = neighbor == nearest or distance <= least
    own, other = (when(subject, *place) for place in subject.placed(mark))
    title = (
        f"The window, over {'its neighbour' if is_nearest else 'another'} in grey: distance {distance:.4g}"
    )
    where = " in the second series" * (not subject.rules.self_join)
    return _card(shown, title, [own, f"{'nearest' if is_nearest else 'other'}{where}: {other}"])


def _match_card(subject: Subject, match: range, shape: range, columns: Sequence[int]) -> Any:
    windows = [subject.points("series", each) for each in (match, shape)]
    shown = Windows(windows, columns, subject.labels(), replace(subject.rules, window=len(shape)))
    places = [when(subject, "series", match.start), f"shape: {when(subject, 'series', shape.start)}"]
    return _card(shown, "The match, over the shape in grey", places)


def _card(shown: Windows, title: str, notes: list[str]) -> Any:
    return gallery.overlay(
        shown.worst_first(), title, notes, colors.DISCORD, is_motif=False, bins=BINS, most=MAX_COLUMNS
    )
