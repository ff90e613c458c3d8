"""The pictures of one profile."""

from collections.abc import Sequence
from typing import Any

from bokeh.models import Column, Row
from bokeh.plotting import figure

from dmp.plot import colors, gallery, maps
from dmp.plot.digest import Digest, digest
from dmp.plot.document import document
from dmp.plot.lines import Flag, Track, linked
from dmp.plot.pooling import PooledMatrix
from dmp.plot.subject import Mark, Subject, describe
from dmp.plot.view import View

USUAL_COLUMNS = 4


def page(
    subject: Subject, view: View, motifs: Sequence[Mark], discords: Sequence[Mark], *, notes: Sequence[str]
) -> Column:
    """Draw what is asked for, and write it to `view.out` if that is given. `notes` end the caption."""
    caption = describe(subject.layout, subject.rules)
    if len(view.rows) < subject.layout.rows:
        caption += f" Rows {view.rows[0]:,} to {view.rows[-1]:,} are shown."
    return document(
        view.title, " ".join([caption, *notes]), _pictures(subject, view, motifs, discords), view.out
    )


def _pictures(subject: Subject, view: View, motifs: Sequence[Mark], discords: Sequence[Mark]) -> list[Any]:
    """Panels that a join has no use for are left out: the heat map of one dimension, an AB-join's arcs."""
    wanted, window = view.panels, subject.rules.window
    columns = view.columns or _telling_columns(subject, [*motifs, *discords])
    # Motifs and discords may come from subspaces of different sizes, and then each has its own profile.
    motif_size, discord_size = (
        view.size or (subject.size_of(marks[0]) if marks else 0) for marks in (motifs, discords)
    )
    sizes = sorted({motif_size, discord_size} - {0}) or [subject.dimensions]
    pool = PooledMatrix(subject, view.rows, sizes[-1]) if "matrix" in wanted else None
    marks = [*motifs, *(mark._replace(rows=mark.rows[:1]) for mark in discords)]
    found = digest(subject, view.rows, columns, sizes, marks, pool)
    tracks = {}
    for name, span in found.spans.items():
        flags = [
            *_motif_flags(subject, name, motifs, motif_size),
            *_discord_flags(name, discords, discord_size),
        ]
        tracks[name] = Track(found.timelines[name], span, window, flags)
    track = tracks["series"]

    stacks = {
        name: _lanes(subject, found, name, tracks[name]) if "series" in wanted else [] for name in tracks
    }
    if "profile" in wanted:
        stacks["series"] += _profiles(subject, found, track)
    for name, stack in stacks.items():
        if stack:
            tracks[name].name_flags(stack[0])
        if stack and (members := subject.layout.metadata[name].members):
            tracks[name].part_members(stack, members)
    if "dimensions" in wanted and subject.dimensions > 1:
        stacks["series"].append(maps.heat_map(track, found))
    if "arcs" in wanted and subject.rules.self_join:
        stacks["series"].append(maps.arcs(track, found, motifs))

    parts = [linked(stack, tracks[name]) for name, stack in stacks.items() if stack]
    if "motifs" in wanted and motifs:
        parts.append(gallery.motifs(subject, motifs, track))
    if "discords" in wanted and discords:
        parts.append(gallery.discords(subject, discords, track))
    if pool:
        pool.add_sample()
        parts.append(Row(maps.matrix(pool, track, tracks[subject.layout.partner]), margin=(14, 0, 0, 0)))
    return parts


def _lanes(subject: Subject, found: Digest, name: str, track: Track) -> list[figure]:
    lanes = {lane.dimension: trace for lane, trace in found.lanes.items() if lane.name == name}
    prefix = "Second series: " if name == "against" and subject.layout.metadata[name].columns else ""
    height = max(190 // len(lanes), 70)
    return [track.series(prefix + subject.label(name, k), trace, height) for k, trace in lanes.items()]


def _profiles(subject: Subject, found: Digest, track: Track) -> list[figure]:
    def title(size: int) -> str:
        within = f", in {size} of the {subject.dimensions} dimensions" if subject.dimensions > 1 else ""
        return f"Distance to the nearest neighbour{within}"

    height = 150 if len(found.profiles) == 1 else 100
    return [track.profile(title(size), trace, height, size) for size, trace in found.profiles.items()]


def _motif_flags(subject: Subject, name: str, marks: Sequence[Mark], size: int) -> list[Flag]:
    """Those in one input. Only a motif's pair is named."""
    return [
        Flag(
            f"M{rank + 1}" if k < 2 else "",
            row,
            colors.of_motif(rank),
            (size, mark.distance) if k < 2 else None,
        )
        for rank, mark in enumerate(marks)
        for k, (where, row) in enumerate(subject.placed(mark))
        if where == name
    ]


def _discord_flags(name: str, marks: Sequence[Mark], size: int) -> list[Flag]:
    return [
        Flag(f"D{rank + 1}", mark.rows[0], colors.DISCORD, (size, mark.distance))
        for rank, mark in enumerate(marks)
        if name == "series"
    ]


def _telling_columns(subject: Subject, marks: Sequence[Mark]) -> list[int]:
    """A few, with those of the findings first."""
    ranked = dict.fromkeys([*(k for mark in marks for k in mark.dimensions), *range(subject.dimensions)])
    return sorted(list(ranked)[:USUAL_COLUMNS])
