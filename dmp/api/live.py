"""What the live pages of a stream and of a monitor show. A page's thread never waits for an append."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from threading import Lock

import numpy as np

from dmp.analysis.subspace import telling_dimensions
from dmp.api.records import Anomaly
from dmp.engines.stream.lifecycle import OpenStream
from dmp.engines.stream.top_pairs import TopPair
from dmp.io import in_zone
from dmp.kernels.distance import culprits
from dmp.kernels.rules import Floats
from dmp.model.join import Join
from dmp.model.layout import SeriesMetadata
from dmp.plot import colors, gallery
from dmp.plot.extremes import trace_of
from dmp.plot.findings import CLOSE_BINS, Marked, score_title
from dmp.plot.live import Finding, Glance, LivePage
from dmp.plot.page import profile_title
from dmp.plot.server import serving
from dmp.plot.subject import labels_of
from dmp.plot.timeline import Timeline
from dmp.plot.track import Flag

DISCORDS, ALERT_CARDS = 5, 6
# A monitor's page has so many of the last points, or fewer if their values would be more than the second.
RECENT_POINTS, RECENT_VALUES = 2**16, 2**22


def serve(
    title: str, points: Callable[[], int], look: Callable[[], Glance | None], port: int
) -> AbstractContextManager[str]:
    return serving(lambda tab: LivePage(title, points, look).fill(tab), port)


def settled_points(stream: OpenStream) -> int:
    return stream.appender.settled.points if stream.appender else 0


def glance_at(stream: OpenStream) -> Glance | None:
    """A row may be one append ahead of the points."""
    if not stream.appender:
        return None
    join, (buffer, points, (motif, farthest)) = stream.appender.join, stream.appender.settled
    rules, rows = join.rules, max(points - join.rules.window + 1, 0)
    first = 0 if rules.history is None else max(rows - rules.history, 0)
    distance = buffer.partials[0].distance[first - buffer.first_row : rows - buffer.first_row, -1, 0].copy()
    # The farthest of all may have left the history.
    discords = [farthest] if farthest else []
    for row in _farthest_rows(distance, first, [each.row for each in discords], rules.window):
        discords.append(TopPair.of(join, buffer, row))
    facts = {"points": f"{points:,}", "window": f"{rules.window:,}"}
    facts |= {} if rules.history is None else {"history": f"{rules.history:,}"}
    for kind, pair in (("motif", motif), ("discord", farthest)):
        facts |= {kind: f"{pair.distance:.4g} at {_when(join, pair, 0)}"} if pair else {}
    findings = [_finding(join, f"D{rank}", pair) for rank, pair in enumerate(discords, 1)]
    findings += [_finding(join, "M1", motif)] if motif else []
    values, title = (
        buffer.values_from(first)[: points - first],
        profile_title(join.dimensions, join.dimensions),
    )
    return Glance(
        facts, labels_of(join.layout.series), rules.window, first, values, title, distance, None, findings
    )


def _farthest_rows(distance: Floats, first: int, taken: list[int], window: int) -> Iterator[int]:
    left = np.where(np.isfinite(distance), distance, 0)
    while len(left) and len(taken) < DISCORDS:
        for row in taken[-1:]:
            left[max(row - first - window + 1, 0) : max(row - first + window, 0)] = 0
        if not left[at := int(left.argmax())]:
            return
        taken.append(first + at)
        yield first + at


def _finding(join: Join, name: str, pair: TopPair) -> Finding:
    rules, is_motif = join.rules, name[0] == "M"
    dimensions = telling_dimensions(pair.own, pair.other, join.dimensions, rules)
    shown = gallery.Windows([pair.own, pair.other], dimensions, labels_of(join.layout.series), rules)
    color, rows = colors.of_motif(0), [pair.row, pair.neighbor][: 1 + rules.self_join]
    if not is_motif:
        color, rows, shown = colors.DISCORD, [pair.row], shown.worst_first()
        dimensions = culprits(pair.own, pair.other, dimensions, rules)
    flags = [
        Flag(name, row, rules.window, color, dimensions or None, (join.dimensions, pair.distance))
        for row in rows
    ]
    title = f"{name}  {'Motif' if is_motif else 'Discord'}, distance {pair.distance:.3g}"
    notes = [_when(join, pair, 0), f"nearest: {_when(join, pair, 1)}"]
    return Finding(
        (name, *pair[:3]), flags, partial(gallery.overlay, shown, title, notes, color, is_motif=is_motif)
    )


def _when(join: Join, pair: TopPair, side: int) -> str:
    times, zone = pair.times[side], join.layout.metadata[join.layout.partner if side else "series"].time_zone
    return _place(None if times is None else in_zone(times, zone)[0], pair.neighbor if side else pair.row)


def _place(time: object, row: int) -> str:
    return ("" if time is None else f"{time}, ") + f"row {row:,}"


class RecentAlerts:
    """A monitor's last points, with their scores and alerts."""

    def __init__(self, series: SeriesMetadata, window: int, threshold: float) -> None:
        self._labels, self._window, self._threshold = labels_of(series), window, threshold
        self._most = min(RECENT_POINTS, RECENT_VALUES // series.dimensions)
        self._parts, self._alerts = deque[Floats](), deque[tuple[Marked, str]]()
        self.points = self._held = self._count = 0
        self._lock = Lock()

    def add(
        self, stop: int, values: Floats, scores: Floats, alerts: Sequence[tuple[Anomaly, tuple[int, ...]]]
    ) -> None:
        """The points up to `stop`, and each new alert with the positions of its sensors."""
        with self._lock:
            self._parts.append(np.column_stack([values, scores]))
            self._held += len(scores)
            while self._held - len(self._parts[0]) >= self._most:
                self._held -= len(self._parts.popleft())
            for alert, sensors in alerts:
                self._count += 1
                words = f"{alert.kind}, score {alert.score:.3g}"
                place = _place(alert.time, alert.start)
                self._alerts.append(
                    (Marked(f"A{self._count}", alert.start, alert.stop, words, sensors), place)
                )
            while len(self._alerts) > 1 and self._alerts[0][0].stop <= stop - self._held:
                self._alerts.popleft()
            self.points = stop

    def glance(self) -> Glance:
        with self._lock:
            parts, alerts, points, count = (
                list(self._parts),
                list(self._alerts)[::-1],
                self.points,
                self._count,
            )
        held = np.concatenate(parts)
        span, findings = range(points - len(held), points), []
        for age, (mark, place) in enumerate(each for each in alerts if each[0].stop > span.start):
            near = mark.surroundings(self._window, span)
            trace = trace_of(
                held[near.start - span.start : near.stop - span.start, mark.sensors[0]],
                near.start,
                CLOSE_BINS,
            )
            card = partial(mark.card, trace, Timeline(), self._labels, place) if age < ALERT_CARDS else None
            findings.append(Finding((mark.name, near), [mark.flag(age)], card))
        facts = {"points": f"{points:,}", "alerts": f"{count:,}"} | (
            {"last alert": alerts[0][1]} if alerts else {}
        )
        curve = score_title(self._threshold), held[:, -1], self._threshold
        return Glance(facts, self._labels, self._window, span.start, held[:, :-1], *curve, findings)
