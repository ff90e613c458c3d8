"""The pictures of one profile."""

from collections.abc import Sequence
from typing import Any

from bokeh.models import Column

from dmp.kernels.distance import culprits
from dmp.plot import colors, gallery, maps
from dmp.plot.detail import ADVICE, hold_wholes
from dmp.plot.digest import Digest, Lane, digest
from dmp.plot.document import document
from dmp.plot.gallery import Windows
from dmp.plot.lines import Line, Stack, points_of
from dmp.plot.pooling import PooledMatrix
from dmp.plot.subject import Mark, Subject, describe
from dmp.plot.timeline import when
from dmp.plot.track import Flag, Track
from dmp.plot.view import View

USUAL_COLUMNS = 4


def page(
    subject: Subject, view: View, motifs: Sequence[Mark], discords: Sequence[Mark], *, notes: Sequence[str]
) -> Column:
    """Draw what is asked for, and write it to `view.out` if that is given. `notes` end the caption."""
    caption = describe(subject.layout, subject.rules)
    if len(view.rows) < subject.layout.rows:
        caption += f" Rows {view.rows[0]:,} to {view.rows[-1]:,} are shown."
    blamed = [blamed_for(subject, mark) for mark in discords]
    columns = view.columns or telling_columns(
        [*blamed, *(mark.dimensions for mark in motifs)], subject.dimensions, USUAL_COLUMNS
    )
    if len(columns) < subject.dimensions and "series" in view.panels:
        order = ", the first discord's culprit first" * bool(discords and not view.columns)
        caption += f" {len(columns)} of the {subject.dimensions:,} columns are drawn{order}."
    pictures = _pictures(subject, view, columns, motifs, list(zip(discords, blamed, strict=True)))
    return document(view.title, " ".join([caption, *notes]), pictures, view.out)


def blamed_for(subject: Subject, discord: Mark) -> tuple[int, ...]:
    own, other = subject.windows(discord)[:2]
    return culprits(own, other, discord.dimensions, subject.rules)


def telling_columns(ranked: Sequence[Sequence[int]], dimensions: int, most: int) -> list[int]:
    """The first column of each finding comes before the second of any."""
    turns = sorted((rank, order, at) for order, own in enumerate(ranked) for rank, at in enumerate(own))
    return list(dict.fromkeys([*(at for *_, at in turns), *range(dimensions)]))[:most]


def profile_title(size: int, dimensions: int) -> str:
    return (
        "Distance to the nearest neighbour"
        if dimensions == 1
        else f"Distance, in {size} of {dimensions} dimensions"
    )


def motif_flags(subject: Subject, name: str, rank: int, mark: Mark, size: int) -> list[Flag]:
    """Those in one input. Only a motif's pair is named."""
    plain = Flag("", 0, subject.rules.window, colors.of_motif(rank), mark.dimensions or None)
    named = plain._replace(name=f"M{rank + 1}", dot=(size, mark.distance))
    return [
        (named if k < 2 else plain)._replace(row=row)
        for k, (where, row) in enumerate(subject.placed(mark))
        if where == name
    ]


def discord_flag(subject: Subject, rank: int, mark: Mark, blamed: tuple[int, ...], size: int) -> Flag:
    return Flag(
        f"D{rank + 1}",
        mark.rows[0],
        subject.rules.window,
        colors.DISCORD,
        blamed or None,
        (size, mark.distance),
    )


def places_of(subject: Subject, mark: Mark) -> list[str]:
    """Where a pair lies, in words."""
    own, other = subject.placed(mark)[:2]
    return [
        when(subject, *own),
        f"{'against' if other[0] == 'against' else 'nearest'}: {when(subject, *other)}",
    ]


def _pictures(
    subject: Subject,
    view: View,
    columns: Sequence[int],
    motifs: Sequence[Mark],
    blamed: Sequence[tuple[Mark, tuple[int, ...]]],
) -> list[Any]:
    """Panels that a join has no use for are left out: the heat map of one dimension, an AB-join's arcs."""
    wanted, discords = view.panels, [mark for mark, _ in blamed]
    # Motifs and discords may come from subspaces of different sizes, and then each has its own profile.
    motif_size, discord_size = (
        view.size or (subject.size_of(marks[0]) if marks else 0) for marks in (motifs, discords)
    )
    sizes = sorted({motif_size, discord_size} - {0}) or [subject.dimensions]
    pool = PooledMatrix(subject, view.rows, sizes[-1]) if "matrix" in wanted else None
    marks = [*motifs, *(mark._replace(rows=mark.rows[:1]) for mark in discords)]
    found = digest(subject, view.rows, columns, sizes, marks, pool)
    stacks = {
        name: Stack(Track(found.timelines[name], span, subject.rules.window), ADVICE)
        for name, span in found.spans.items()
    }
    lines, own = _lines(subject, found, stacks, wanted), stacks["series"]
    if "dimensions" in wanted and subject.dimensions > 1:
        own.plots.append(maps.heat_map(own.track, found))
    if "arcs" in wanted and subject.rules.self_join:
        own.plots.append(maps.arcs(own.track, found, motifs))
    odd = [discord_flag(subject, rank, *each, discord_size) for rank, each in enumerate(blamed)]
    for name, stack in stacks.items():
        alike = (motif_flags(subject, name, rank, mark, motif_size) for rank, mark in enumerate(motifs))
        stack.mark([*odd * (name == "series"), *(flag for flags in alike for flag in flags)])
        stack.part_members(subject.layout.metadata[name].members, stack.track.span)

    parts = [stack.layout() for stack in stacks.values() if stack.plots]
    for name, some in (("motifs", motifs), ("discords", discords)):
        if name in wanted and some:
            parts.append(_cards(subject, some, own.track, are_motifs=name == "motifs"))
    if pool:
        pool.add_sample()
        parts.append(maps.matrix(pool, own.track, stacks[subject.layout.partner].track))
    wholes = {}
    for key, line in lines.items() if found.wholes else ():
        name = key.name if isinstance(key, Lane) else "series"
        wholes[line] = points_of(
            found.wholes[key], found.timelines[name], subject.layout.metadata[name].members
        )
    hold_wholes(parts, wholes)
    return parts


def _lines(
    subject: Subject, found: Digest, stacks: dict[str, Stack], wanted: frozenset[str]
) -> dict[Lane | int, Line]:
    lines: dict[Lane | int, Line] = {}
    for lane, trace in found.lanes.items() if "series" in wanted else ():
        metadata, height = subject.layout.metadata[lane.name], max(160 * len(stacks) // len(found.lanes), 70)
        prefix = "Second series: " if lane.name == "against" and metadata.columns else ""
        lines[lane] = stacks[lane.name].add_line(
            prefix + subject.label(*lane), height, "value", dimension=lane.dimension
        )
        lines[lane].show(trace, members=metadata.members)
    for size, trace in found.profiles.items() if "profile" in wanted else ():
        height = 150 if len(found.profiles) == 1 else 100
        lines[size] = stacks["series"].add_line(
            profile_title(size, subject.dimensions), height, "distance", size=size
        )
        lines[size].show(trace, members=subject.layout.series.members)
    return lines


def _cards(subject: Subject, marks: Sequence[Mark], track: Track, *, are_motifs: bool) -> Any:
    shown = [
        Windows(subject.windows(mark), mark.dimensions, subject.labels(), subject.rules) for mark in marks
    ]
    bins, cards = gallery.bins_for(shown), []
    for rank, (mark, windows) in enumerate(zip(marks, shown, strict=True)):
        if are_motifs:
            color, title = colors.of_motif(rank), f"M{rank + 1}  Motif, {len(mark.rows)} windows"
        else:
            color, title, windows = colors.DISCORD, f"D{rank + 1}  Discord", windows.worst_first()
        title += f", distance {mark.distance:.3g}"
        card = gallery.overlay(
            windows, title, places_of(subject, mark), color, is_motif=are_motifs, bins=bins
        )
        cards.append(gallery.leading_to(card, Flag("", mark.rows[0], subject.rules.window, color), track))
    return gallery.grid(cards)
