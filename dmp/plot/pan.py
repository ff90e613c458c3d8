"""The page of a scan: the series, and under it each row's distance at every window."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from bokeh.models import Column, FixedTicker
from bokeh.palettes import Inferno256
from bokeh.plotting import figure

from dmp.plot.extremes import Extremes
from dmp.plot.findings import Marked, findings_page
from dmp.plot.maps import distance_hover, scale_for
from dmp.plot.style import color_bar
from dmp.plot.subject import Subject
from dmp.plot.track import Track

BINS, MAX_LABELS = 2**11, 8


def pan_page(subjects: Sequence[Subject], marks: Sequence[Marked], title: str, out: Path | None) -> Column:
    """`subjects` are by ascending window."""
    windows, span = [each.rules.window for each in subjects], range(subjects[0].layout.series.points)

    def heat_map(track: Track) -> figure:
        bins = [Extremes(span, BINS) for _ in subjects]
        for subject, extremes in zip(subjects, bins, strict=True):
            for rows in subject.chunks(subject.rows_of("series"), subject.dimensions):
                extremes.add(rows.start, subject.distances(rows)[:, -1:] / np.sqrt(subject.rules.window))
        highest = np.array([each.high[:, 0] for each in bins])
        image = track.timeline.evenly(highest, bins[0].starts, span.stop, np.fmax, axis=1)
        plot = track.panel("Distance over √window", 220, y_range=(-0.5, len(bins) - 0.5))
        left, right = track.timeline.x([span.start, span.stop])
        scale = scale_for(image, Inferno256, saturated=0)
        drawn = plot.image(
            [image], x=left, y=-0.5, dw=right - left, dh=len(bins), color_mapper=scale, name="pan"
        )
        labelled = list(range(0, len(bins), -(-len(bins) // MAX_LABELS)))
        plot.yaxis.update(ticker=FixedTicker(ticks=labelled), axis_label="window")
        plot.yaxis.major_label_overrides = {at: f"{windows[at]:,}" for at in labelled}
        plot.add_layout(color_bar(scale, height=7, width=220, location="right"), "below")
        plot.add_tools(distance_hover(drawn))
        return plot

    words = f"{len(span):,} points, at {len(windows):,} windows from {windows[0]:,} to {windows[-1]:,}."
    return findings_page(subjects[0], None, marks, title, words, out, heat_map)
